//! Turns records into a job file's text.

use chrono::SecondsFormat;
use tickline_core::column::{Cell, Column, Shape};
use tickline_core::table::{Record, Table};

use crate::{DAY_LISTS, columns_in_order, name_list, section};

/// A value as TOML.
pub(crate) fn cell(cell: &Cell) -> String {
    match cell {
        Cell::Text(text) => string(text),
        Cell::Number(number) => number.to_string(),
        Cell::Flag(flag) => flag.to_string(),
        Cell::Instant(at) => at.to_rfc3339_opts(SecondsFormat::AutoSi, true),
        Cell::Date(day) => day.to_string(),
    }
}

pub fn string(text: &str) -> String {
    // Reading a file changes a bare carriage return, and a byte-order mark that starts a line. JSON's escapes are
    // TOML's too.
    if text.contains(['\r', '\u{feff}']) {
        return crate::json_string(text).replace('\u{feff}', "\\uFEFF").replace('\u{7f}', "\\u007F");
    }
    toml::Value::from(text).to_string()
}

/// A column's value as TOML.
pub(crate) fn value(column: &Column, value: &Cell) -> String {
    let list = |items: Vec<String>| format!("[{}]", items.join(", "));
    match (column.shape, value) {
        (Shape::Weekdays, Cell::Text(days)) => list(days.split_terminator(',').map(string).collect()),
        // Spaced in any other way it stays text, so that applying it changes no byte.
        (Shape::Names, Cell::Text(text)) => match serde_json::from_str::<Vec<String>>(text) {
            Ok(names) if name_list(&names) == *text => list(names.iter().map(|name| string(name)).collect()),
            _ => string(text),
        },
        _ => cell(value),
    }
}

/// One section, after an empty line. A calendar takes its own from among `days`.
pub fn entry(record: &Record, days: &[Record]) -> String {
    let mut text = format!("\n[[{}]]\n", section(record.table));
    for column in columns_in_order(record.table) {
        if let Some(cell) = record.cells.get(column.name) {
            text += &format!("{} = {}\n", column.name, value(column, cell));
        }
    }
    for (key, working) in DAY_LISTS.into_iter().filter(|_| record.table == Table::Calendars) {
        let own = days.iter().filter(|day| day.text("calendar") == record.text("name"));
        let lines: String = own.filter(|day| day.is_on("working") == working).filter_map(day_line).collect();
        if !lines.is_empty() {
            text += &format!("{key} = [\n{lines}]\n");
        }
    }
    text
}

fn day_line(day: &Record) -> Option<String> {
    let date = cell(day.cells.get("day")?);
    Some(match day.text("description") {
        Some(description) => format!("  {{ day = {date}, description = {} }},\n", string(description)),
        None => format!("  {date},\n"),
    })
}

/// `text` as comment lines, which can hold no control character.
pub fn comment(text: &str) -> String {
    let plain = |line: &str| line.replace(|c: char| c.is_control() && c != '\t', " ");
    text.lines().map(|line| format!("# {}", plain(line)).trim_end().to_owned() + "\n").collect()
}
