//! What the tables' constraints and the scanner would refuse, found before a row is written and with no server.

use chrono::TimeDelta;

use crate::Time;
use crate::column::Cell;
use crate::definition::Definition;
use crate::policy::Policy;
use crate::table::{Record, Table};
use crate::timetable::{Timetable, Trigger};

/// Pairs of a job's columns of which only one may be set.
const CLASHES: [(&str, &str); 6] = [
    ("schedule", "run_at"),
    ("schedule", "run_at_ms"),
    ("run_at_ms", "run_at"),
    ("routing_key", "shards"),
    ("routing_key", "broadcast"),
    ("shards", "broadcast"),
];
/// Columns of a job that need another, which the second text names for people.
const NEEDS: [(&str, &str, &str); 6] = [
    ("starts_at", "schedule", "a schedule"),
    ("ends_at", "schedule", "a schedule"),
    ("calendar", "schedule", "a schedule"),
    ("day_off", "calendar", "a calendar"),
    ("working_day", "calendar", "a calendar"),
    ("run_if", "depends_on", "depends_on"),
];

/// What is wrong with a row.
#[derive(Clone, Debug)]
pub struct Fault {
    pub column: &'static str,
    pub cause: Cause,
    /// For people. It names the column.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Value,
    NotJson,
    /// It cannot be set together with this other column.
    Clash(&'static str),
}

impl Fault {
    pub fn new(column: &'static str, text: impl ToString) -> Self {
        Self { column, cause: Cause::Value, text: text.to_string() }
    }
}

/// What the scanner writes to a job's `error`.
impl From<Fault> for String {
    fn from(fault: Fault) -> Self {
        fault.text
    }
}

/// What is wrong with one row taken alone: at most one fault for each column.
pub fn record(record: &Record) -> Vec<Fault> {
    let mut faults = Vec::new();
    for column in record.table.columns() {
        faults.extend(match record.cells.get(column.name) {
            Some(cell) => column.check(cell).err(),
            None => column.is_required.then(|| Fault::new(column.name, format!("{} is required", column.name))),
        });
    }
    let has = |column: &str| record.cells.get(column).is_some_and(|cell| *cell != Cell::Flag(false));
    let between_columns = match record.table {
        Table::Jobs => job(record, has),
        Table::Limits if !has("rate") && !has("concurrency") => {
            vec![Fault::new("rate", "rate or concurrency is needed")]
        }
        _ => Vec::new(),
    };
    for fault in between_columns {
        if faults.iter().all(|known| known.column != fault.column) {
            faults.push(fault);
        }
    }
    faults
}

fn job(record: &Record, has: impl Fn(&str) -> bool) -> Vec<Fault> {
    let (mut faults, job) = (Vec::new(), Definition::of(record));
    for (one, other) in CLASHES.into_iter().filter(|(one, other)| has(one) && has(other)) {
        let text = format!("{one} and {other} are both set; keep one");
        faults.push(Fault { column: one, cause: Cause::Clash(other), text });
    }
    for (column, _, needed) in NEEDS.into_iter().filter(|(_, other, _)| !has(other)) {
        // A column at its default needs nothing.
        let is_set = Table::Jobs.column(column).is_some_and(|column| job.get(column).is_some());
        faults.extend(is_set.then(|| Fault::new(column, format!("{column} needs {needed}"))));
    }
    if job.starts_at.zip(job.ends_at).is_some_and(|(start, end)| end < start) {
        faults.push(Fault::new("ends_at", "ends_at is before starts_at"));
    }
    faults.extend(Policy::of(&record.job_id().line, &job).err());
    // The answer must not change as time passes, so the schedule need only have fired at some time.
    // A rule counts from its start.
    let starts_at = job.starts_at.filter(|_| job.schedule.as_deref().is_some_and(|text| text.contains('=')));
    let unbounded = Definition { starts_at, ends_at: None, calendar: None, ..job };
    faults.extend(Timetable::of(&unbounded, None).and_then(|times| fires(&unbounded, &times, Time::UNIX_EPOCH)).err());
    faults
}

/// The last instant that a `TIMESTAMP` column holds.
pub fn last_timestamp() -> Time {
    Time::UNIX_EPOCH + TimeDelta::seconds(i32::MAX.into())
}

/// Refuses a time that a `TIMESTAMP` column cannot hold.
pub fn storable(column: &'static str, at: Time) -> Result<(), Fault> {
    match (1..=last_timestamp().timestamp()).contains(&at.timestamp()) {
        true => Ok(()),
        false => Err(Fault::new(column, format!("{column} must be between 1970 and 2038-01-19"))),
    }
}

/// Refuses a schedule that has no occurrence from `from` on, unless it has simply run its course by then.
pub fn fires(job: &Definition, timetable: &Timetable, from: Time) -> Result<(), Fault> {
    match timetable.first_from(from) {
        Err(expired) => Err(Fault::new("calendar", expired)),
        Ok(None) if timetable.rule_has_ended_by(from) => Ok(()),
        Ok(None) if matches!(timetable.trigger, Trigger::Recurring(_)) && job.ends_at.is_none_or(|end| end > from) => {
            Err(Fault::new("schedule", "the schedule can never fire; check its days, starts_at, ends_at and calendar"))
        }
        Ok(_) => Ok(()),
    }
}
