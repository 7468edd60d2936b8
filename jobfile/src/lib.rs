//! Tickline's job files (internal): TOML whose keys are the columns of the users' tables.
//!
//! `input` turns bytes into text, `read` and `values` turn text into records, `rules` checks them offline, `plan`
//! compares them with the database, and `write` turns records into text again.

pub mod difference;
pub mod input;
pub mod plan;
pub mod read;
pub mod rules;
mod values;
pub mod write;

use tickline_core::definition::JobId;
use tickline_store::declared::{Record, Table};

/// The tables that have sections of their own. A calendar's days are lists in its section.
const SECTIONS: [Table; 4] = [Table::Lines, Table::Calendars, Table::Limits, Table::Jobs];
/// A calendar's lists of days, and whether those are working days.
const DAY_LISTS: [(&str, bool); 2] = [("holidays", false), ("working_days", true)];
pub const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

fn section(table: Table) -> &'static str {
    match table {
        Table::Lines => "line",
        Table::Calendars => "calendar",
        Table::CalendarDays => "calendar day",
        Table::Limits => "limit",
        Table::Jobs => "job",
    }
}

/// Such as `job billing/nightly`.
fn label(record: &Record) -> String {
    let part = |name| record.text(name).map(str::to_owned).or_else(|| record.cells.get(name).map(write::cell));
    let key: Vec<String> = record.table.key().iter().filter_map(|column| part(column.name)).collect();
    format!("{} {}", section(record.table), key.join("/"))
}

pub fn job_id(job: &Record) -> JobId {
    JobId::new(job.text("line").unwrap_or_default(), job.text("name").unwrap_or_default())
}

/// The text of a `depends_on` that names these jobs, spaced as MySQL's `JSON_ARRAY` does it.
pub fn name_list(names: &[String]) -> String {
    let quoted: Vec<String> = names.iter().map(|name| json_string(name)).collect();
    format!("[{}]", quoted.join(", "))
}

pub fn json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
