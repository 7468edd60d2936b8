//! Tickline's job files (internal): TOML whose keys are the columns of the users' tables.
//!
//! `input` turns bytes into text, `read` and `values` turn text into records, `rules` checks them offline, `plan`
//! compares them with the database, and `write` turns records into text again, as for `export`.

pub mod difference;
mod export;
pub mod input;
pub mod plan;
pub mod read;
pub mod rules;
mod values;
pub mod write;

use tickline_core::column::Column;
pub use tickline_core::column::WEEKDAYS;
use tickline_core::table::{Record, Table};

pub use self::export::Export;

/// A job's key that lists the columns which the file leaves as they are stored, since its writer could not see them.
const WITHHELD: &str = "withheld";
/// The columns that a token can be denied.
const USERS_DATA: [&str; 2] = ["payload", "script"];

/// What may be shown to whoever asks.
#[derive(Clone, Copy)]
pub struct Sight<'a> {
    /// `None` for all.
    pub lines: Option<&'a [String]>,
    /// Whether payloads and scripts may.
    pub payloads: bool,
}

/// The tables that have sections of their own. A calendar's days are lists in its section.
const SECTIONS: [Table; 4] = [Table::Lines, Table::Calendars, Table::Limits, Table::Jobs];
/// A calendar's lists of days, and whether those are working days.
const DAY_LISTS: [(&str, bool); 2] = [("holidays", false), ("working_days", true)];
/// A section's keys stand in the order of the columns, but a job's begin with these and end with the long ones.
const FIRST_KEYS: &str = "line name handler description owner managed_by schedule dialect timezone run_at run_at_ms \
                          starts_at ends_at calendar depends_on";

fn columns_in_order(table: Table) -> Vec<&'static Column> {
    let mut columns = Vec::from_iter(table.columns());
    if table == Table::Jobs {
        let place = |column: &Column| FIRST_KEYS.split(' ').position(|key| key == column.name).unwrap_or(usize::MAX);
        columns.sort_by_cached_key(|column| (place(column), column.is_large()));
    }
    columns
}

fn section(table: Table) -> &'static str {
    match table {
        Table::Lines => "line",
        Table::Calendars => "calendar",
        Table::CalendarDays => "calendar day",
        Table::Limits => "limit",
        Table::Jobs => "job",
    }
}

/// Such as `job billing/nightly`, or `limit billing/report for each tenant`.
pub fn label(record: &Record) -> String {
    let part = |name| record.text(name).map(str::to_owned).or_else(|| record.cells.get(name).map(write::cell));
    let path = record.table.key().iter().filter(|column| column.name != "each_tenant");
    let key: Vec<String> = path.filter_map(|column| part(column.name)).collect();
    let whose = if record.is_on("each_tenant") { " for each tenant" } else { "" };
    format!("{} {}{whose}", section(record.table), key.join("/"))
}

/// The text of a `depends_on` that names these jobs, spaced as MySQL's `JSON_ARRAY` does it.
pub fn name_list(names: &[String]) -> String {
    let quoted: Vec<String> = names.iter().map(|name| json_string(name)).collect();
    format!("[{}]", quoted.join(", "))
}

pub fn json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
