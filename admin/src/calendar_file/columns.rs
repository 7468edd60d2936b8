//! Which column of a table says what: by its heading where that is known, and otherwise by its values.

use super::dates::Spans;
use super::sheet::Row;
use super::words::{self, Words};
use super::{DayKind, FileHints, quoted};

const DATE: &[&str] =
    &["date", "dates", "day", "days", "start", "from", "begin", "datum", "fecha", "日期", "时间", "开始", "起始"];
const END: &[&str] = &["end", "until", "till", "through", "last day", "last date", "enddate", "结束", "截止", "终止"];
/// Only as the whole heading: `Return to work` and `Moved to` end no range.
const TO: &[&str] = &["to", "to date", "date to"];
const MAKE_UP: &[&str] = &["make up", "makeup", "working", "workday", "workdays", "补班", "補班", "上班"];
/// Dates that are about the row, and not about the day.
const BOOKKEEPING: &[&str] = &["created", "updated", "modified", "added", "exported", "更新", "创建", "修改", "发布"];
const KIND: &[&str] = &["kind", "type", "category", "类型", "類型", "类别", "性质"];
const NAME: &[&str] =
    &["name", "holiday", "description", "summary", "subject", "title", "event", "名称", "名稱", "节日", "节假日"];
const NOTE: &[&str] = &["note", "notes", "comment", "remark", "remarks", "备注", "備註", "说明"];
const IS_WORKING: &[&str] =
    &["working", "work", "workday", "isworkday", "isworking", "business", "open", "上班", "补班", "工作日"];
const IS_OFF: &[&str] = &["day off", "off day", "is off", "isoffday", "closed", "休息", "放假"];
const IS_HOLIDAY: &[&str] = &["holiday", "isholiday", "节假日", "假日"];

/// How a column tells holidays from working days.
#[derive(Clone, Copy)]
pub(super) enum KindColumn {
    Labels,
    IsWorking,
    IsOff,
    /// A no is a make-up day in some tables, and an ordinary weekend in others.
    IsHoliday,
}

pub(super) struct Columns {
    pub(super) start: usize,
    pub(super) end: Option<usize>,
    /// The working days that make up for the row's holiday.
    pub(super) make_up: Option<usize>,
    pub(super) kind: Option<(usize, KindColumn)>,
    pub(super) name: Option<usize>,
    pub(super) note: Option<usize>,
}

/// Whether a row names a column of dates.
pub(super) fn is_header(row: &Row, hints: &FileHints) -> bool {
    let names_dates = |cell: &String| match &hints.date_column {
        Some(wanted) => is_same(cell, wanted),
        None => cell.chars().count() <= 30 && (Words::of(cell).have(DATE) || Words::of(cell).have(MAKE_UP)),
    };
    // A row of data whose date is misspelt, such as `1 Jnu 2027,New Year's Day`, is no header.
    let is_data =
        |cell: &String| cell.starts_with(|c: char| c.is_ascii_digit()) && cell.matches(char::is_numeric).count() > 4;
    !row.has_date() && row.cells.iter().any(names_dates) && !row.cells.iter().any(is_data)
}

impl Columns {
    pub(super) fn of(header: Option<&Row>, rows: &[&Row], hints: &FileHints) -> Result<Self, String> {
        let table = Table { header, rows };
        let width = rows.iter().chain(&header).map(|row| row.cells.len()).max().unwrap_or(0);
        let holds_dates = |column: &usize| {
            let dates = table.values(*column).filter(|cell| Spans::of(cell).is_some()).count();
            dates > 0 && 2 * dates >= table.values(*column).count()
        };
        let (dated, others): (Vec<usize>, Vec<usize>) = (0..width).partition(holds_dates);
        // A column under such a heading is kept even if its dates cannot be read, so that they are reported.
        let has_digits = |column: &usize| table.values(*column).any(|cell| cell.matches(char::is_numeric).count() > 1);
        let numeric: Vec<usize> = (0..width).filter(has_digits).collect();
        let is_to = |column: &usize| Words::of(table.heading(*column)).are(TO);
        let end = table.headed(&numeric, END).or_else(|| numeric.iter().copied().find(is_to));
        let make_up = table.headed(&dated, MAKE_UP).or_else(|| {
            let is_chinese_date = |column: &usize| table.values(*column).any(|cell| cell.contains('月'));
            table.headed(&numeric, MAKE_UP).filter(is_chinese_date)
        });
        // A `make-up holiday` is not worked.
        let make_up = make_up.filter(|column| words::kind_of_label(table.heading(*column)) != Ok(DayKind::Holiday));
        let is_spoken_for = |column: &usize| [end, make_up].contains(&Some(*column));
        let starts: Vec<usize> = dated.iter().copied().filter(|column| !is_spoken_for(column)).collect();
        let start = match (&hints.date_column, starts.as_slice()) {
            (Some(wanted), _) => {
                (0..width).find(|column| is_same(table.heading(*column), wanted)).ok_or_else(|| {
                    format!("no column is headed {}: give --date-column a heading of the file", quoted(wanted))
                })?
            }
            (None, [only]) if !Words::of(table.heading(*only)).have(BOOKKEEPING) => *only,
            (None, []) => {
                let rest = Vec::from_iter(numeric.iter().copied().filter(|column| !is_spoken_for(column)));
                let any = || make_up.or(end).or(table.headed(&others, DATE));
                table.headed(&rest, DATE).or_else(any).or(rest.first().copied()).unwrap_or(0)
            }
            (None, _) => table.choose_among(&starts)?,
        };
        let others = Vec::from_iter(others.into_iter().filter(|column| *column != start && !is_spoken_for(column)));
        let kind = if hints.kind.is_some() { None } else { table.kind(&others)? };
        let is_text = |column: &usize| {
            Some(*column) != kind.map(|(column, _)| column)
                && table
                    .values(*column)
                    .any(|cell| words::yes_or_no(cell).is_none() && cell.contains(char::is_alphabetic))
        };
        let texts = Vec::from_iter(others.into_iter().filter(is_text));
        let unheaded = texts.iter().copied().filter(|column| !Words::of(table.heading(*column)).have(KIND));
        let most_varied = || unheaded.rev().max_by_key(|column| table.values(*column).map(str::len).max());
        let name = NAME.iter().find_map(|word| table.headed(&texts, &[word])).or_else(most_varied);
        Ok(Self { start, end: end.filter(|end| *end != start), make_up, kind, name, note: table.headed(&texts, NOTE) })
    }
}

struct Table<'a> {
    header: Option<&'a Row>,
    rows: &'a [&'a Row],
}

impl Table<'_> {
    fn heading(&self, column: usize) -> &str {
        self.header.map_or("", |header| header.cell(column))
    }

    fn values(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().map(move |row| row.cell(column)).filter(|cell| !cell.is_empty())
    }

    fn headed(&self, among: &[usize], phrases: &[&str]) -> Option<usize> {
        among.iter().copied().find(|column| Words::of(self.heading(*column)).have(phrases))
    }

    fn choose_among(&self, starts: &[usize]) -> Result<usize, String> {
        let of_days = starts.iter().copied().filter(|column| !Words::of(self.heading(*column)).have(BOOKKEEPING));
        if let [only] = of_days.collect::<Vec<_>>()[..] {
            return Ok(only);
        }
        let line = self.header.or(self.rows.first().copied()).map_or(1, |row| row.line);
        let headings = starts.iter().map(|column| quoted(self.heading(*column))).collect::<Vec<_>>().join(", ");
        Err(match self.header {
            Some(_) => {
                format!("line {line}: it is unclear which dates are the days, of {headings}: give --date-column")
            }
            None => format!("line {line}: several columns have dates: add a header, such as `start,end,name`"),
        })
    }

    fn kind(&self, among: &[usize]) -> Result<Option<(usize, KindColumn)>, String> {
        let all =
            |column: usize, fits: fn(&str) -> bool| self.values(column).count() > 0 && self.values(column).all(fits);
        let most = |column: usize, fits: fn(&str) -> bool| {
            2 * self.values(column).filter(|cell| fits(cell)).count() > self.values(column).count()
        };
        let is_flag: fn(&str) -> bool = |cell| words::yes_or_no(cell).is_some();
        let is_label: fn(&str) -> bool = |cell| cell.len() <= 16 && words::kind_of_label(cell).is_ok();
        let flags = Vec::from_iter(among.iter().copied().filter(|column| most(*column, is_flag)));
        let meanings = [
            (words::NOT_WORKING, KindColumn::IsOff),
            (IS_OFF, KindColumn::IsOff),
            (IS_WORKING, KindColumn::IsWorking),
            (IS_HOLIDAY, KindColumn::IsHoliday),
        ];
        // Only as the whole heading: `Reminder on/off` says nothing of the day.
        let off = flags.iter().find(|column| Words::of(self.heading(**column)).are(&["off"]));
        let flag = off.map(|column| (*column, KindColumn::IsOff)).or_else(|| {
            meanings.into_iter().find_map(|(phrases, meaning)| Some((self.headed(&flags, phrases)?, meaning)))
        });
        let by_values = || {
            let is_name = |column: &usize| Words::of(self.heading(*column)).have(NAME);
            among.iter().copied().rfind(|column| !is_name(column) && most(*column, is_label))
        };
        let labels = || self.headed(among, KIND).or_else(by_values).map(|column| (column, KindColumn::Labels));
        let unknown = flags.iter().find(|column| all(**column, is_flag) && self.rows.len() > 1);
        match (flag.or_else(labels), unknown) {
            (None, Some(column)) => Err(format!(
                "line {}: column {} says yes or no, but not to what: head it `working` or `day off`, or give --kind",
                self.rows[0].line,
                column + 1
            )),
            (found, _) => Ok(found),
        }
    }
}

fn is_same(heading: &str, wanted: &str) -> bool {
    super::plain(heading) == super::plain(wanted)
}
