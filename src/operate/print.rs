//! Tables and records for a terminal.

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;
use tickline_admin::client::Reply;
use tickline_store::admin::RunProgress;
use unicode_width::UnicodeWidthStr;

const MAX_ERROR_CHARS: usize = 80;

pub(super) fn line(text: &str) -> Result<()> {
    crate::stdout::print(&format!("{text}\n"))
}

/// Users' text must not be able to steer the terminal.
pub(crate) fn harmless(text: &str) -> String {
    let shown = |c: char| {
        if c.is_control() && !matches!(c, '\n' | '\t') { c.escape_default().to_string() } else { c.to_string() }
    };
    text.chars().map(shown).collect()
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::Bool(yes) => if *yes { "yes" } else { "no" }.to_owned(),
        Value::String(text) => harmless(text),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(","),
        other => harmless(&other.to_string()),
    }
}

/// Such as `9/25 copying`.
fn progress(RunProgress { done, total, note }: RunProgress) -> String {
    harmless(format!("{done}/{total} {}", note.unwrap_or_default()).trim_end()).replace(['\n', '\t'], " ")
}

pub(super) struct Column<T> {
    pub(super) heading: &'static str,
    pub(super) fields: fn(&T) -> Vec<Value>,
}

/// Columns by their fields, as in `columns!(Run: summary.key, result | payload)`.
///
/// `a | b` shows the first of those that is set, under the name of the first.
macro_rules! columns {
    ($type:ty: $($($($field:ident).+)|+),+) => {
        &[$($crate::operate::print::Column {
            heading: stringify!($($($field).+)|+),
            fields: |item: &$type| vec![$(serde_json::json!(item.$($field).+)),+],
        }),+]
    };
}
pub(super) use columns;

pub(super) fn table<T>(items: &[Reply<T>], columns: &[Column<T>]) -> Result<()> {
    let heading =
        |column: &Column<T>| Some(column.heading.split('|').next()?.rsplit('.').next()?.trim().to_uppercase());
    let cell = |item: &Reply<T>, column: &Column<T>| {
        let value = (column.fields)(&item.value).into_iter().find(|value| !value.is_null());
        if column.heading == "progress"
            && let Some(found) = value.clone().and_then(|value| serde_json::from_value::<RunProgress>(value).ok())
        {
            // A note would push the error out of sight.
            return progress(RunProgress { note: None, ..found });
        }
        let (cell, is_error) = (text(&value.unwrap_or_default()), column.heading.starts_with("error"));
        let cell = if is_error { tickline_core::failure::gist(&cell) } else { cell }.replace(['\n', '\t'], " ");
        match cell.char_indices().nth(MAX_ERROR_CHARS).filter(|_| is_error) {
            Some((end, _)) => format!("{}…", &cell[..end]),
            None => cell,
        }
    };
    let rows = items.iter().map(|item| columns.iter().map(|column| cell(item, column)).collect());
    aligned(&std::iter::once(columns.iter().filter_map(heading).collect()).chain(rows).collect::<Vec<_>>())
}

pub(super) fn array<T>(items: &[Reply<T>]) -> Result<()> {
    line(&format!("[{}]", items.iter().map(|item| item.json.as_str()).collect::<Vec<_>>().join(",")))
}

/// An object's fields that are set, in its own order. Users' JSON stays as they wrote it.
pub(super) fn record(json: &str) -> Result<()> {
    let mut rows = Vec::new();
    for (name, value) in serde_json::from_str::<IndexMap<String, &RawValue>>(json)? {
        match (name.as_str(), value.get()) {
            (_, "null") => {}
            ("payload" | "result", json) => rows.push(vec![name, harmless(json)]),
            ("progress", json) => rows.push(vec![name, progress(serde_json::from_str(json)?)]),
            (_, json) => rows.push(vec![name, text(&serde_json::from_str(json)?)]),
        }
    }
    aligned(&rows)
}

pub(super) fn aligned(rows: &[Vec<String>]) -> Result<()> {
    let width = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let padded = |row: &Vec<String>| {
        let cells =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    crate::stdout::print(&rows.iter().map(padded).collect::<String>())
}
