//! Shows changes to the person who is about to make them.

use similar::TextDiff;
use tickline_core::column::Cell;
use tickline_core::table::{Change, Record};

use crate::{columns_in_order, write};

/// An indented line or more for each key that changes.
pub fn show(change: &Change) -> String {
    match change {
        Change::Create(record) => keys(None, record),
        Change::Update { from, to } => keys(Some(from), to),
        Change::Delete(_) => String::new(),
    }
}

fn keys(from: Option<&Record>, to: &Record) -> String {
    let mut text = String::new();
    for column in columns_in_order(to.table).into_iter().skip(to.table.key().len()) {
        let (key, new) = (column.name, to.value(column));
        let old = from.map_or_else(|| column.default_cell(), |from| from.value(column));
        if old == new {
            continue;
        }
        let shown = |cell: &Option<Cell>| cell.as_ref().map_or("(not set)".into(), |cell| write::value(column, cell));
        let (before, after) = (as_text(old.as_ref()), as_text(new.as_ref()));
        text += &if before.contains('\n') || after.contains('\n') {
            format!("    {key}:\n{}", lines(before, after))
        } else if from.is_some() {
            format!("    {key}: {} -> {}\n", shown(&old), shown(&new))
        } else {
            format!("    {key} = {}\n", shown(&new))
        };
    }
    text
}

fn as_text(cell: Option<&Cell>) -> &str {
    if let Some(Cell::Text(text)) = cell { text } else { "" }
}

fn lines(before: &str, after: &str) -> String {
    let difference = TextDiff::from_lines(before, after).unified_diff().context_radius(2).to_string();
    let shown = difference.lines().skip(1).map(|line| if line.starts_with("@@") { " ..." } else { line });
    shown.map(|line| format!("      {line}\n")).collect()
}
