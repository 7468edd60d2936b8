//! What the scanner would call invalid, found before a job is written, with the column at fault.

use std::sync::Arc;

use chrono::TimeDelta;

use crate::Time;
use crate::calendar::Calendar;
use crate::definition::Definition;
use crate::policy::Policy;
use crate::schedule::{Dialect, parse_timezone};
use crate::timetable::{Timetable, Trigger};

/// What is wrong with a job.
#[derive(Debug)]
pub struct Fault {
    pub column: String,
    pub text: String,
}

impl Fault {
    fn new(column: &str, text: impl ToString) -> Self {
        Self { column: column.to_owned(), text: text.to_string() }
    }
}

/// The last instant that a `TIMESTAMP` column holds.
pub fn last_timestamp() -> Time {
    Time::UNIX_EPOCH + TimeDelta::seconds(i32::MAX.into())
}

/// Refuses a time that a `TIMESTAMP` column cannot hold.
pub fn storable(column: &str, at: Time) -> Result<(), Fault> {
    match (1..=last_timestamp().timestamp()).contains(&at.timestamp()) {
        true => Ok(()),
        false => Err(Fault::new(column, format!("{column} must be between 1970 and 2038-01-19"))),
    }
}

/// As [`Policy::of`], whose errors start with their column.
pub fn policy(line: &str, job: &Definition) -> Result<Policy, Fault> {
    Policy::of(line, job).map_err(|text| Fault::new(text.split([' ', ':']).next().unwrap_or_default(), &text))
}

/// As [`Timetable::of`].
pub fn timetable(job: &Definition, calendar: Option<Arc<Calendar>>) -> Result<Timetable, Fault> {
    job.timezone.as_deref().map(parse_timezone).transpose().map_err(|error| Fault::new("timezone", error))?;
    job.dialect.as_deref().map(str::parse::<Dialect>).transpose().map_err(|error| Fault::new("dialect", error))?;
    let column = if job.calendar.is_some() && calendar.is_none() { "calendar" } else { "schedule" };
    Timetable::of(job, calendar).map_err(|text| Fault::new(column, text))
}

/// Refuses a schedule that has no occurrence from `from` on, unless it has simply run its course by then.
pub fn fires(job: &Definition, timetable: &Timetable, from: Time) -> Result<(), Fault> {
    match timetable.first_from(from) {
        Err(expired) => Err(Fault::new("calendar", expired)),
        Ok(None) if matches!(timetable.trigger, Trigger::Recurring(_)) && job.ends_at.is_none_or(|end| end > from) => {
            Err(Fault::new("schedule", "the schedule can never fire; check its days, starts_at, ends_at and calendar"))
        }
        Ok(_) => Ok(()),
    }
}
