//! The tables that users write, their rows, and changes to them. A job's columns are in [`crate::definition`].

use std::collections::BTreeMap;

use crate::column::Shape::{Date, Duration, Flag, Line, Long, Name, Number, Weekdays};
use crate::column::{Cell, Column};
use crate::definition::{self, JobId};

pub(crate) const LINE: Column = Column::new("line", Line).required();
pub(crate) const NAME: Column = Column::new("name", Name).required();
const DESCRIPTION: Column = Column::new("description", Long);

const LINES: &[Column] = &[
    LINE,
    DESCRIPTION,
    Column::new("retention", Duration).or("7d"),
    Column::new("partitions", Number(1, 1000)).or("12"),
    Column::new("track_results", Flag).or("1"),
    Column::new("log_bytes", Number(65_536, 4_194_304)).or("65536"),
    Column::new("paused", Flag),
];
const CALENDARS: &[Column] =
    &[NAME, DESCRIPTION, Column::new("weekdays", Weekdays).or("mon,tue,wed,thu,fri"), Column::new("valid_until", Date)];
const CALENDAR_DAYS: &[Column] =
    &[Column::new("calendar", Name), Column::new("day", Date).required(), Column::new("working", Flag), DESCRIPTION];
const LIMITS: &[Column] = &[
    LINE,
    Column::new("handler", Name),
    Column::new("each_tenant", Flag),
    Column::new("rate", Number(1, i32::MAX)),
    Column::new("per", Duration)
        .or("1s")
        .refusing(is_no_period, r#"must be 1 to 9999 of one unit, such as "1s" or "5m""#),
    Column::new("burst", Number(1, i32::MAX)),
    Column::new("concurrency", Number(0, i32::MAX)),
];

fn is_no_period(cell: &Cell) -> bool {
    let Cell::Text(text) = cell else { return true };
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    text.len() - unit.len() > 4 || text.starts_with('0') || !["ms", "s", "m", "h", "d"].contains(&unit)
}

/// In the order of writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    Lines,
    Calendars,
    CalendarDays,
    Limits,
    Jobs,
}

impl Table {
    pub fn name(self) -> &'static str {
        self.layout().0
    }

    /// The columns that are the user's, key first.
    pub fn columns(self) -> &'static [Column] {
        self.layout().1
    }

    pub fn column(self, name: &str) -> Option<&'static Column> {
        self.columns().iter().find(|column| column.name == name)
    }

    pub fn key(self) -> &'static [Column] {
        &self.columns()[..self.layout().2]
    }

    fn layout(self) -> (&'static str, &'static [Column], usize) {
        match self {
            Self::Lines => ("tickline_lines", LINES, 1),
            Self::Calendars => ("tickline_calendars", CALENDARS, 1),
            Self::CalendarDays => ("tickline_calendar_days", CALENDAR_DAYS, 2),
            Self::Limits => ("tickline_limits", LIMITS, 3),
            Self::Jobs => ("tickline_jobs", definition::KEY_AND_COLUMNS, 2),
        }
    }
}

/// What tells a record from all others.
pub type Key = (Table, Vec<Option<Cell>>);

/// One row. A column that it does not have is at its default.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub table: Table,
    pub cells: BTreeMap<&'static str, Cell>,
}

impl Record {
    pub fn new(table: Table) -> Self {
        Self { table, cells: BTreeMap::new() }
    }

    pub fn key(&self) -> Key {
        (self.table, self.table.key().iter().map(|column| self.value(column)).collect())
    }

    /// For a row of the jobs.
    pub fn job_id(&self) -> JobId {
        JobId::new(self.text("line").unwrap_or_default(), self.text("name").unwrap_or_default())
    }

    /// What the table holds in `column` for this record.
    pub fn value(&self, column: &Column) -> Option<Cell> {
        self.cells.get(column.name).cloned().or_else(|| column.default_cell())
    }

    pub fn text(&self, column: &str) -> Option<&str> {
        if let Some(Cell::Text(text)) = self.cells.get(column) { Some(text) } else { None }
    }

    pub fn is_on(&self, column: &str) -> bool {
        self.cells.get(column) == Some(&Cell::Flag(true))
    }

    pub fn set(&mut self, column: &'static str, text: impl Into<String>) {
        self.cells.insert(column, Cell::Text(text.into()));
    }

    /// The columns in which `other` holds something else.
    pub fn differences(&self, other: &Self) -> impl Iterator<Item = &'static Column> {
        self.table.columns().iter().filter(|column| self.value(column) != other.value(column))
    }
}

/// One write.
#[derive(Clone, Debug)]
pub enum Change {
    Create(Record),
    Update { from: Record, to: Record },
    Delete(Record),
}

impl Change {
    /// What makes a row `to`, given what is stored under its key.
    pub fn to(to: Record, stored: Option<Record>) -> Self {
        match stored {
            Some(from) => Self::Update { from, to },
            None => Self::Create(to),
        }
    }

    /// The row as it is written, or as it was if it is deleted.
    pub fn record(&self) -> &Record {
        let (Self::Create(record) | Self::Update { to: record, .. } | Self::Delete(record)) = self;
        record
    }
}
