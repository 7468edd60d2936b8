//! The tables that users write, column by column, for `tickline apply` and `tickline export`.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use tickline_core::Time;

use self::Shape::{Date, Flag, Instant, Number, Text};
use crate::columns::{Columns, FromColumn, FromRow};
use crate::session::{Session, batches};
use crate::sql::{Literal, Raw, Sql, joined, list, sql};
use crate::{Error, Result, Store};

/// Small enough that a page of the largest payloads arrives within a statement's time.
const PAGE_ROWS: usize = 200;

/// A value that is not NULL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Text(String),
    Number(i64),
    Flag(bool),
    Instant(Time),
    Date(NaiveDate),
}

/// Which kind of [`Cell`] a column holds. Text has at most this many characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Text(usize),
    Number,
    Flag,
    Instant,
    Date,
}

#[derive(Debug)]
pub struct Column {
    pub name: &'static str,
    pub shape: Shape,
    /// As MySQL prints it; `None` is NULL.
    default: Option<&'static str>,
}

impl Column {
    pub fn default(&self) -> Option<Cell> {
        self.cell(self.default?)
    }

    fn cell(&self, text: &str) -> Option<Cell> {
        match self.shape {
            Text(_) => Some(Cell::Text(text.to_owned())),
            Number => FromColumn::parse(text).map(Cell::Number),
            Flag => FromColumn::parse(text).map(Cell::Flag),
            Instant => FromColumn::parse(text).map(Cell::Instant),
            Date => FromColumn::parse(text).map(Cell::Date),
        }
    }
}

const fn column(name: &'static str, shape: Shape) -> Column {
    Column { name, shape, default: None }
}

const fn column_or(name: &'static str, shape: Shape, default: &'static str) -> Column {
    Column { name, shape, default: Some(default) }
}

/// Text that only its size in bytes limits.
const LONG: Shape = Text(usize::MAX);

const LINES: &[Column] = &[
    column("line", Text(63)),
    column("description", LONG),
    column_or("retention", Text(40), "7d"),
    column_or("partitions", Number, "12"),
    column_or("track_results", Flag, "1"),
    column_or("log_bytes", Number, "65536"),
    column_or("paused", Flag, "0"),
];
const CALENDARS: &[Column] = &[
    column("name", Text(191)),
    column("description", LONG),
    column_or("weekdays", LONG, "mon,tue,wed,thu,fri"),
    column("valid_until", Date),
];
const CALENDAR_DAYS: &[Column] =
    &[column("calendar", Text(191)), column("day", Date), column_or("working", Flag, "0"), column("description", LONG)];
const LIMITS: &[Column] = &[
    column("line", Text(63)),
    column("handler", Text(191)),
    column("rate", Number),
    column_or("per", Text(40), "1s"),
    column("burst", Number),
    column("concurrency", Number),
];
const JOBS: &[Column] = &[
    column("line", Text(63)),
    column("name", Text(191)),
    column("handler", Text(191)),
    column("description", LONG),
    column("owner", Text(255)),
    column("managed_by", Text(255)),
    column("schedule", Text(255)),
    column("dialect", Text(20)),
    column_or("timezone", Text(100), "UTC"),
    column("run_at", Instant),
    column("starts_at", Instant),
    column("ends_at", Instant),
    column("calendar", Text(191)),
    column("depends_on", LONG),
    column("jitter", Text(40)),
    column("timeout", Text(40)),
    column_or("max_attempts", Number, "1"),
    column("backoff", Text(40)),
    column("expires_after", Text(40)),
    column_or("misfire", Text(20), "fire_once"),
    column_or("overlap", Text(20), "allow"),
    column("routing_key", Text(255)),
    column("shards", Number),
    column_or("broadcast", Flag, "0"),
    column_or("paused", Flag, "0"),
    column("payload", LONG),
    column("script", LONG),
];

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
    /// The columns that are the user's, key first.
    pub fn columns(self) -> &'static [Column] {
        self.layout().1
    }

    pub fn key(self) -> &'static [Column] {
        &self.columns()[..self.layout().2]
    }

    fn name(self) -> Raw {
        Raw(self.layout().0)
    }

    fn layout(self) -> (&'static str, &'static [Column], usize) {
        match self {
            Self::Lines => ("tickline_lines", LINES, 1),
            Self::Calendars => ("tickline_calendars", CALENDARS, 1),
            Self::CalendarDays => ("tickline_calendar_days", CALENDAR_DAYS, 2),
            Self::Limits => ("tickline_limits", LIMITS, 2),
            Self::Jobs => ("tickline_jobs", JOBS, 2),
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

    /// What the table holds in `column` for this record.
    pub fn value(&self, column: &Column) -> Option<Cell> {
        self.cells.get(column.name).cloned().or_else(|| column.default())
    }

    pub fn text(&self, column: &str) -> Option<&str> {
        if let Some(Cell::Text(text)) = self.cells.get(column) { Some(text) } else { None }
    }

    pub fn number(&self, column: &str) -> Option<i64> {
        if let Some(Cell::Number(number)) = self.cells.get(column) { Some(*number) } else { None }
    }

    pub fn instant(&self, column: &str) -> Option<Time> {
        if let Some(Cell::Instant(at)) = self.cells.get(column) { Some(*at) } else { None }
    }

    pub fn is_on(&self, column: &str) -> bool {
        self.cells.get(column) == Some(&Cell::Flag(true))
    }

    pub fn set(&mut self, column: &'static str, text: impl Into<String>) {
        self.cells.insert(column, Cell::Text(text.into()));
    }

    fn matcher(&self) -> Sql {
        joined(self.table.key().iter().map(|key| sql!("`{}` <=> {}", Raw(key.name), self.value(key))), " AND ")
    }
}

/// One write.
#[derive(Clone, Debug)]
pub enum Change {
    Create(Record),
    Update { from: Record, to: Record },
    Delete(Record),
}

/// Reads and writes in one transaction. Dropping it changes nothing.
pub struct Edit {
    session: Session,
    lock: Raw,
}

impl Store {
    /// What this reads by name stays locked until it ends.
    pub async fn edit(&self) -> Result<Edit> {
        Ok(Edit { session: self.begin().await?, lock: Raw("FOR UPDATE") })
    }

    /// Locks nothing, so it needs no right but SELECT.
    pub async fn preview(&self) -> Result<Edit> {
        Ok(Edit { session: self.begin().await?, lock: Raw("") })
    }
}

impl Edit {
    /// The rows whose first column is among `values`.
    pub async fn records(&mut self, table: Table, values: &[&str]) -> Result<Vec<Record>> {
        let (first, lock) = (Raw(table.columns()[0].name), self.lock);
        let rows =
            self.session.rows_in(values, |values| sql!("{} WHERE {} IN {} {}", select(table), first, values, lock));
        Ok(records(table, rows.await?))
    }

    pub async fn jobs(&mut self, line: &str, names: &[&str]) -> Result<Vec<Record>> {
        let (head, lock) = (select(Table::Jobs), self.lock);
        let rows =
            self.session.rows_in(names, |names| sql!("{} WHERE line = {} AND name IN {} {}", head, line, names, lock));
        Ok(records(Table::Jobs, rows.await?))
    }

    /// Those of the calendars that exist. It locks none: a team may use calendars that it cannot write.
    pub async fn calendar_names(&mut self, names: &[&str]) -> Result<Vec<String>> {
        self.session.rows_in(names, |names| sql!("SELECT name FROM tickline_calendars WHERE name IN {}", names)).await
    }

    /// Those of the jobs that exist, unlocked.
    pub async fn job_names(&mut self, line: &str, names: &[&str]) -> Result<Vec<String>> {
        let select = |names| sql!("SELECT name FROM tickline_jobs WHERE line = {} AND name IN {}", line, names);
        self.session.rows_in(names, select).await
    }

    /// The line and name of each job with this `managed_by`, unlocked.
    pub async fn jobs_managed_by(&mut self, manager: &str) -> Result<Vec<(String, String)>> {
        self.session.rows(sql!("SELECT line, name FROM tickline_jobs WHERE managed_by = {}", manager)).await
    }

    /// All of a table but the jobs', in the order of its key, unlocked.
    pub async fn all(&mut self, table: Table) -> Result<Vec<Record>> {
        let rows = self.session.rows(sql!("{} ORDER BY {}", select(table), names(table.key()))).await?;
        Ok(records(table, rows))
    }

    /// The jobs in `lines` (with none, in every line) and of `manager`, in the order of their key, unlocked.
    pub async fn all_jobs(&mut self, lines: &[String], manager: Option<&str>) -> Result<Vec<Record>> {
        let in_lines = if lines.is_empty() { sql!("TRUE") } else { sql!("line IN {}", list(lines)) };
        let managed = manager.map_or(sql!("TRUE"), |manager| sql!("managed_by = {}", manager));
        let mut jobs: Vec<Record> = Vec::new();
        loop {
            let after = jobs.last().map_or(sql!("TRUE"), |last| {
                let (line, name) = (last.text("line"), last.text("name"));
                sql!("(line > {} OR (line = {} AND name > {}))", line, line, name)
            });
            let filter = joined([&in_lines, &managed, &after], " AND ");
            let page = sql!("{} WHERE {} ORDER BY line, name LIMIT {}", select(Table::Jobs), filter, PAGE_ROWS);
            let page = records(Table::Jobs, self.session.rows(page).await?);
            if page.is_empty() {
                return Ok(jobs);
            }
            jobs.extend(page);
        }
    }

    /// Makes all of `changes`, or none. An update writes only the columns that differ.
    pub async fn commit(mut self, changes: &[Change]) -> Result<()> {
        let mut created: BTreeMap<Table, Vec<Sql>> = BTreeMap::new();
        for change in changes {
            let statement = match change {
                Change::Create(record) => {
                    let values = list(record.table.columns().iter().map(|column| record.value(column)));
                    created.entry(record.table).or_default().push(values);
                    continue;
                }
                Change::Update { from, to } => {
                    let changed = to.table.columns().iter().filter(|column| from.value(column) != to.value(column));
                    let sets = changed.map(|column| sql!("`{}` = {}", Raw(column.name), to.value(column)));
                    sql!("UPDATE {} SET {} WHERE {}", to.table.name(), joined(sets, ","), from.matcher())
                }
                Change::Delete(record) => sql!("DELETE FROM {} WHERE {}", record.table.name(), record.matcher()),
            };
            self.session.execute(statement).await?;
        }
        for (table, rows) in created {
            for batch in batches(rows) {
                let insert =
                    sql!("INSERT INTO {} ({}) VALUES {}", table.name(), names(table.columns()), joined(batch, ","));
                self.session.execute(insert).await?;
            }
        }
        self.session.commit().await
    }
}

fn names(columns: &[Column]) -> Sql {
    joined(columns.iter().map(|column| sql!("`{}`", Raw(column.name))), ",")
}

fn select(table: Table) -> Sql {
    sql!("SELECT {} FROM {}", names(table.columns()), table.name())
}

/// Every column of a row, as text.
struct Texts(Vec<Option<String>>);

impl FromRow for Texts {
    fn read(columns: &mut Columns<'_>) -> Result<Self> {
        let mut texts = Vec::new();
        loop {
            match columns.next() {
                Err(Error::Database(sqlx::Error::ColumnIndexOutOfBounds { .. })) => return Ok(Self(texts)),
                text => texts.push(text?),
            }
        }
    }
}

fn records(table: Table, rows: Vec<Texts>) -> Vec<Record> {
    let record = |Texts(texts)| {
        let set = table.columns().iter().zip(texts).filter(|(column, text)| text.as_deref() != column.default);
        Record { table, cells: set.filter_map(|(column, text)| Some((column.name, column.cell(&text?)?))).collect() }
    };
    rows.into_iter().map(record).collect()
}

impl Literal for Cell {
    fn write(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => text.write(out),
            Self::Number(number) => number.write(out),
            Self::Flag(flag) => flag.write(out),
            Self::Instant(at) => at.write(out),
            Self::Date(day) => day.write(out),
        }
    }
}
