//! When a job fires: its schedule within its zone, its bounds and its calendar.

use std::sync::Arc;

use chrono::{NaiveDate, NaiveTime, TimeDelta};

use crate::Time;
use crate::calendar::{Calendar, CalendarExpired};
use crate::check::Fault;
use crate::definition::Definition;
use crate::excerpt::excerpt;
use crate::schedule::{Schedule, ScheduleError, Zone, parse_timezone};

/// Fire times are whole milliseconds.
pub const TICK: TimeDelta = TimeDelta::milliseconds(1);

/// A search gives up after this many non-working days in a row that had a fire time.
const MAX_DAYS_OFF: usize = 3_700;

/// What makes a job fire.
#[derive(Clone, Debug)]
pub enum Trigger {
    /// A request, or its parents.
    None,
    Once(Time),
    /// Cron, or a fixed rate.
    Recurring(Schedule),
    /// This long after its last run has ended.
    FixedDelay(TimeDelta),
}

/// A job's fire times.
#[derive(Clone, Debug)]
pub struct Timetable {
    pub trigger: Trigger,
    zone: Zone,
    starts_at: Option<Time>,
    ends_at: Option<Time>,
    calendar: Option<Arc<Calendar>>,
}

impl Timetable {
    /// `calendar` is the one that the definition names, if it exists.
    pub fn of(definition: &Definition, calendar: Option<Arc<Calendar>>) -> Result<Self, Fault> {
        let of = |column| move |error: ScheduleError| Fault::new(column, error);
        let zone = definition.timezone.as_deref().map(parse_timezone).transpose();
        let zone = zone.map_err(|error| Fault::new("timezone", error))?.unwrap_or_else(Zone::utc);
        let dialect = definition.dialect.as_deref().map(|text| text.trim_end().parse());
        let dialect = dialect.transpose().map_err(of("dialect"))?;
        let trigger = match (&definition.schedule, definition.once_at()) {
            (Some(_), Some(_)) => {
                return Err(Fault::new("schedule", "schedule and run_at are both set; set one of them to NULL"));
            }
            (Some(text), None) => match Schedule::parse(text, dialect).map_err(of("schedule"))? {
                Schedule::FixedDelay(delay) => Trigger::FixedDelay(delay),
                schedule => Trigger::Recurring(schedule),
            },
            // A session without strict mode stores a bad date as zero, which must not read as long overdue.
            (None, Some(at)) if at <= Time::UNIX_EPOCH => {
                return Err(Fault::new("run_at", "run_at is the zero date; give a time between 1970 and 2038"));
            }
            (None, Some(at)) => Trigger::Once(at),
            (None, None) => Trigger::None,
        };
        if let (Some(name), None) = (&definition.calendar, &calendar) {
            let text = format!("calendar {} does not exist; add it to tickline_calendars", excerpt(name));
            return Err(Fault::new("calendar", text));
        }
        Ok(Self { trigger, zone, starts_at: definition.starts_at, ends_at: definition.ends_at, calendar })
    }

    /// The first occurrence at or after `from`. With a fixed delay, the first instant at which a run may start.
    pub fn first_from(&self, from: Time) -> Result<Option<Time>, CalendarExpired> {
        let mut from = from.max(self.starts_at.unwrap_or(from));
        for _ in 0..MAX_DAYS_OFF {
            let Some(at) = self.bare_first_from(from).filter(|at| self.ends_at.is_none_or(|end| *at <= end)) else {
                break;
            };
            if self.calendar.as_ref().map_or(Ok(true), |calendar| calendar.is_working(self.day_of(at)))? {
                return Ok(Some(at));
            }
            from = self.day_of(at).succ_opt().map_or(at, |day| self.start_of(day)).max(at + TICK);
        }
        Ok(None)
    }

    /// As [`Self::first_from`], by the trigger alone.
    pub fn bare_first_from(&self, from: Time) -> Option<Time> {
        match &self.trigger {
            Trigger::None => None,
            Trigger::Once(at) => Some(*at).filter(|at| *at >= from),
            Trigger::Recurring(schedule) => {
                schedule.next_after(from - TimeDelta::nanoseconds(1), &self.zone, self.starts_at)
            }
            Trigger::FixedDelay(_) => Some(from),
        }
    }

    /// The last occurrence in `floor..=at`.
    pub fn latest_between(&self, floor: Time, at: Time) -> Option<Time> {
        let schedule = match &self.trigger {
            Trigger::Once(once) => return Some(*once).filter(|once| (floor..=at).contains(once)),
            Trigger::Recurring(schedule) => schedule,
            Trigger::None | Trigger::FixedDelay(_) => return None,
        };
        let floor = floor.max(self.starts_at.unwrap_or(floor));
        let mut at = at.min(self.ends_at.unwrap_or(at));
        for _ in 0..MAX_DAYS_OFF {
            let found = schedule.latest_between(floor, at, &self.zone, self.starts_at)?;
            if self.is_working_at(found) {
                return Some(found);
            }
            at = self.start_of(self.day_of(found)).min(found) - TICK;
        }
        None
    }

    /// Whether `at` is an occurrence.
    pub fn occurs_at(&self, at: Time) -> bool {
        self.first_from(at) == Ok(Some(at))
    }

    /// False on a day that the calendar has off, or does not reach.
    pub fn is_working_at(&self, at: Time) -> bool {
        self.calendar.as_ref().is_none_or(|calendar| calendar.is_working(self.day_of(at)) == Ok(true))
    }

    fn day_of(&self, at: Time) -> NaiveDate {
        self.zone.clock_at(at).date_naive()
    }

    /// Midnight, or the end of the gap in a zone whose clocks skip it.
    fn start_of(&self, day: NaiveDate) -> Time {
        self.zone.reaches(day.and_time(NaiveTime::MIN))
    }
}
