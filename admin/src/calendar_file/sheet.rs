//! CSV as a spreadsheet saves it: a table of days, with whatever stands above and below it.

use super::columns::{self, Columns, KindColumn};
use super::dates::{self, Spans};
use super::words::{self, Words};
use super::{DateOrder, DayKind, FileHints, Found, quoted};

const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_COLUMNS: usize = 200;
/// How a row that is no day begins, under or within the table.
const REMARKS: &[&str] = &["total", "note", "notes", "source", "注", "备注", "说明", "合计", "总计"];

pub(super) struct Row {
    pub(super) line: u64,
    pub(super) cells: Vec<String>,
}

impl Row {
    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub(super) fn has_date(&self) -> bool {
        self.cells.iter().any(|cell| Spans::of(cell).is_some())
    }

    fn first(&self) -> &str {
        self.cells.iter().find(|cell| !cell.is_empty()).map_or("", String::as_str)
    }
}

pub(super) fn read(text: &str, hints: &FileHints, found: &mut Found) -> Result<(), String> {
    let rows = rows(text)?;
    let (header, body) = split(&rows, hints)?;
    let is_remark = |row: &Row| !row.has_date() && Words::of(row.first()).begin(REMARKS);
    let body =
        Vec::from_iter(body.iter().filter(|row| !is_remark(row) && header.is_none_or(|top| top.cells != row.cells)));
    let columns = Columns::of(header, &body, hints)?;
    let order = hints.date_order.map_or_else(|| proven_order(&body, &columns), |order| Ok(Some(order)))?;
    for row in body {
        let place = format!("line {}", row.line);
        read_row(row, &columns, order, hints, &place, found).map_err(|error| format!("{place}: {error}"))?;
    }
    Ok(())
}

/// The rows that have something in them, by the separator that brings the most dates to light.
fn rows(text: &str) -> Result<Vec<Row>, String> {
    let readings = SEPARATORS.into_iter().rev().map(|separator| rows_by(text, separator));
    let score = |rows: &Vec<Row>| {
        (rows.iter().filter(|row| row.has_date()).count(), rows.iter().filter(|row| row.cells.len() > 1).count())
    };
    let rows = readings.collect::<Result<Vec<_>, _>>()?.into_iter().max_by_key(score).unwrap_or_default();
    let has_swallowed_a_row = |cell: &String| {
        let mut later_lines = cell.lines().skip(1).map(|line| line.split(|c| SEPARATORS.map(char::from).contains(&c)));
        Spans::of(cell).is_none() && later_lines.any(|mut cells| cells.any(|cell| Spans::of(cell).is_some()))
    };
    match rows.iter().find(|row| row.cells.len() > MAX_COLUMNS || row.cells.iter().any(has_swallowed_a_row)) {
        Some(row) if row.cells.len() > MAX_COLUMNS => {
            Err(format!("line {}: it has over {MAX_COLUMNS} columns", row.line))
        }
        Some(row) => Err(format!("line {}: a quote is not closed, and takes in the rows below; close it", row.line)),
        None => Ok(rows),
    }
}

fn rows_by(text: &str, separator: u8) -> Result<Vec<Row>, String> {
    // The reader takes a quote after a space for text.
    let text = text.replace(&format!("{} \"", char::from(separator)), &format!("{}\"", char::from(separator)));
    let mut reader = csv::ReaderBuilder::new();
    let (mut rows, mut line, mut counted) = (Vec::new(), 1, 0);
    for record in reader.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes()).records() {
        let record = record.map_err(|error| error.to_string())?;
        // A record's own position lies before the empty lines above it.
        let position = record.position().map_or(counted, |position| position.byte() as usize);
        let start = text.len() - text[position..].trim_start_matches('\n').len();
        (line, counted) = (line + text[counted..start].matches('\n').count() as u64, start);
        let mut row = Row { line, cells: record.iter().map(|cell| cell.trim().to_owned()).collect() };
        row.cells.truncate(row.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        let is_comment = row.cell(0).starts_with("```") || (row.cell(0).starts_with('#') && row.cell(0).len() > 1);
        rows.extend((!row.cells.is_empty() && !is_comment).then_some(row));
    }
    Ok(rows)
}

/// The header, if there is one, and the rows below it. Above it may be titles, and details such as an export's date.
fn split<'a>(rows: &'a [Row], hints: &FileHints) -> Result<(Option<&'a Row>, &'a [Row]), String> {
    let first_day = rows.iter().position(|row| Spans::of(row.first()).is_some()).unwrap_or(rows.len());
    let headers = Vec::from_iter((0..first_day).filter(|index| columns::is_header(&rows[*index], hints)));
    // A title or a row of groups may have such a word too. The header has the most cells, and is the lower of two.
    let filled = |index: &usize| rows[*index].cells.iter().filter(|cell| !cell.is_empty()).count();
    let above_data = |index: &usize| rows[..*index].iter().all(|row| is_detail(row) || !row.has_date());
    let known = headers.iter().copied().take(50).filter(above_data).max_by_key(filled);
    if let Some(index) =
        known.filter(|index| filled(index) > 1 || rows.get(index + 1).is_none_or(|row| !is_other_header(row)))
    {
        return Ok((Some(&rows[index]), &rows[index + 1..]));
    }
    let Some(first) = rows.iter().position(|row| row.has_date() && !is_detail(row)) else { return Ok((None, rows)) };
    // What stands above the first date is a header in words that are not known, unless it has a day that is misspelt.
    let column = rows[first].cells.iter().position(|cell| Spans::of(cell).is_some()).unwrap_or(0);
    let looks_like_a_day = |row: &&Row| !is_detail(row) && row.cell(column).matches(char::is_numeric).count() > 4;
    match rows[..first].iter().find(looks_like_a_day) {
        Some(row) => Err(format!(
            "line {}: {} is not a date: correct it or, if it is a title, put a header such as `date,name` under it",
            row.line,
            quoted(row.cell(column))
        )),
        None => Ok((rows[..first].last().filter(|row| row.cells.len() >= rows[first].cells.len()), &rows[first..])),
    }
}

/// Such as `Exported,2026-12-01`.
fn is_detail(row: &Row) -> bool {
    const LABELS: &[&str] = &[
        "exported",
        "export",
        "created",
        "generated",
        "updated",
        "printed",
        "saved",
        "report",
        "period",
        "date",
        "valid",
        "as of",
        "导出",
        "制表",
        "更新",
        "日期",
    ];
    row.first().ends_with([':', '：']) || (Spans::of(row.first()).is_none() && Words::of(row.first()).have(LABELS))
}

fn is_other_header(row: &Row) -> bool {
    row.cells.len() > 1 && !row.cells.iter().any(|cell| cell.contains(char::is_numeric))
}

/// The order of day and month, if a date of the file has only one reading.
fn proven_order(rows: &[&Row], columns: &Columns) -> Result<Option<DateOrder>, String> {
    let mut proof: Option<(DateOrder, u64, &str)> = None;
    for row in rows {
        for cell in [Some(columns.start), columns.end, columns.make_up].into_iter().flatten().map(|at| row.cell(at)) {
            for order in Spans::of(cell).iter().flat_map(Spans::orders) {
                let (known, line, other) = *proof.get_or_insert((order, row.line, cell));
                if known != order {
                    let (this, other) = (quoted(cell), quoted(other));
                    return Err(format!(
                        "line {}: {this} has its day and month in another order than {other} in line {line}; correct one",
                        row.line
                    ));
                }
            }
        }
    }
    Ok(proof.map(|(order, ..)| order))
}

fn read_row(
    row: &Row,
    columns: &Columns,
    order: Option<DateOrder>,
    hints: &FileHints,
    place: &str,
    found: &mut Found,
) -> Result<(), String> {
    let is_filled = |cell: &&str| !Words::of(cell).are(&["", "none", "n a", "无", "無"]);
    let cell = |column: Option<usize>| column.map(|column| row.cell(column)).filter(is_filled);
    let name = cell(columns.name).unwrap_or_default();
    if let Some(make_up) = cell(columns.make_up) {
        dates::read(make_up, order)?.into_iter().try_for_each(|span| found.add(span, DayKind::Working, name, place))?;
        if columns.make_up == Some(columns.start) || cell(Some(columns.start)).is_none() {
            return Ok(());
        }
    }
    let start = cell(Some(columns.start))
        .ok_or_else(|| format!("{} has no date; give it one, or delete the row", quoted(row.first())))?;
    let mut spans = dates::read(start, order)?;
    if let Some(end) = cell(columns.end) {
        // Outlook has the time in the next column.
        let beside = cell(columns.end.map(|column| column + 1)).filter(|next| Spans::of(next).is_none());
        let ends_at_midnight = [Some(end), beside].into_iter().flatten().any(dates::has_midnight);
        spans = match (&spans[..], &dates::read(end, order)?[..]) {
            ([(first, _)], [(_, last)]) if last > first && ends_at_midnight => {
                return Err(format!(
                    "{} ends at midnight, so it is unclear whether that day is included: write the last day with no time",
                    quoted(end)
                ));
            }
            ([(first, _)], [(_, last)]) => vec![(*first, *last)],
            _ => return Err("a start and an end must be one date each".to_owned()),
        };
    }
    let label = columns.kind.and_then(|(column, meaning)| Some((cell(Some(column))?, meaning)));
    let kind = match (hints.kind, label) {
        (Some(kind), _) => kind,
        (None, Some((label, _))) if words::is_observance(label) => {
            found.left_out.push(format!("{place}: {} is no day off", quoted(label)));
            return Ok(());
        }
        (None, Some((label, meaning))) => kind_by(label, meaning)?,
        (None, None) => words::kind_of_name(format!("{name} {}", cell(columns.note).unwrap_or_default()).trim())?,
    };
    spans.into_iter().try_for_each(|span| found.add(span, kind, name, place))
}

fn kind_by(label: &str, meaning: KindColumn) -> Result<DayKind, String> {
    match (meaning, words::yes_or_no(label)) {
        (KindColumn::Labels, _) => words::kind_of_label(label),
        (KindColumn::IsWorking, Some(true)) | (KindColumn::IsOff, Some(false)) => Ok(DayKind::Working),
        (KindColumn::IsWorking, Some(false)) | (_, Some(true)) => Ok(DayKind::Holiday),
        (_, Some(false)) => Err(format!(
            "{} says that this is no holiday, but not whether it is worked: delete the row, or head the column `day off`",
            quoted(label)
        )),
        (_, None) => Err(format!("{} is neither yes nor no; correct it", quoted(label))),
    }
}
