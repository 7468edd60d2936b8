//! When a job fires: its schedule within its zone, its bounds and its calendar.

mod moved;

use std::sync::Arc;

use chrono::{Datelike, NaiveDate, NaiveTime, TimeDelta};

use self::moved::Moved;
use crate::Time;
use crate::calendar::{Calendar, CalendarExpired};
use crate::check::Fault;
use crate::definition::Definition;
use crate::excerpt::excerpt;
use crate::schedule::{NANOSECOND, Schedule, ScheduleError, Zone, parse_timezone};
use crate::vocabulary::{DayOff, Word};

/// Fire times are whole milliseconds.
pub const TICK: TimeDelta = TimeDelta::milliseconds(1);

/// A search gives up after this many days in a row on which the calendar kept the job from firing.
const MAX_DAYS_OFF: usize = 3_700;

/// What makes a job fire.
#[derive(Clone, Debug)]
pub enum Trigger {
    /// A request, or its parents.
    None,
    Once(Time),
    /// Cron, a recurrence rule, or a fixed rate.
    Recurring(Schedule),
    /// This long after its last run has ended.
    FixedDelay(TimeDelta),
}

/// What a calendar did to a time of the schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CalendarEffect {
    /// It is on a day off, and nothing fires in its place.
    Dropped,
    MovedTo(Time),
    /// `fires_at` is the job's first fire time in that month, if it has one that the calendar can tell.
    NotTheWorkingDay {
        wanted: i32,
        fires_at: Option<Time>,
    },
}

/// A job's fire times.
#[derive(Clone, Debug)]
pub struct Timetable {
    pub trigger: Trigger,
    zone: Zone,
    starts_at: Option<Time>,
    ends_at: Option<Time>,
    calendar: Option<Arc<Calendar>>,
    day_off: DayOff,
    working_day: Option<i32>,
}

impl Timetable {
    /// `calendar` is the one that the definition names, if it exists. If it names none, `day_off` and `working_day`
    /// do nothing.
    pub fn of(definition: &Definition, calendar: Option<Arc<Calendar>>) -> Result<Self, Fault> {
        let of = |column| move |error: ScheduleError| Fault::new(column, error);
        let zone = definition.timezone.as_deref().map(parse_timezone).transpose();
        let zone = zone.map_err(|error| Fault::new("timezone", error))?.unwrap_or_else(Zone::utc);
        let dialect = definition.dialect.as_deref().map(|text| text.trim_end().parse());
        let dialect = dialect.transpose().map_err(of("dialect"))?;
        let Definition { starts_at, ends_at, .. } = *definition;
        let trigger = match (&definition.schedule, definition.once_at()) {
            (Some(_), Some(_)) => {
                return Err(Fault::new("schedule", "schedule and run_at are both set; set one of them to NULL"));
            }
            (Some(text), None) => {
                match Schedule::parse_from(text, dialect, &zone, starts_at).map_err(of("schedule"))? {
                    Schedule::FixedDelay(delay) => Trigger::FixedDelay(delay),
                    schedule => Trigger::Recurring(schedule),
                }
            }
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
        let (day_off, working_day) = (day_off(definition, &trigger)?, working_day(definition, calendar.as_deref())?);
        Ok(Self { trigger, zone, starts_at, ends_at, calendar, day_off, working_day })
    }

    /// The first occurrence at or after `from`. With a fixed delay, the first instant at which a run may start.
    pub fn first_from(&self, from: Time) -> Result<Option<Time>, CalendarExpired> {
        if let Some(moved) = self.moved() {
            return moved.first_from(from);
        }
        let mut from = self.not_before_start(from);
        for _ in 0..MAX_DAYS_OFF {
            let Some(at) = self.bare_first_from(from).filter(|at| self.is_before_end(*at)) else { break };
            if self.is_wanted(self.day_of(at))? {
                return Ok(Some(at));
            }
            from = self.day_of(at).succ_opt().map_or(at, |day| self.start_of(day)).max(at + TICK);
        }
        Ok(None)
    }

    /// Whether its rule's COUNT or UNTIL has been reached before `at`.
    pub fn rule_has_ended_by(&self, at: Time) -> bool {
        matches!(&self.trigger, Trigger::Recurring(Schedule::Rule(rule)) if rule.is_finite())
            && self.bare_first_from(at).is_none()
    }

    /// As [`Self::first_from`], by the trigger alone.
    pub fn bare_first_from(&self, from: Time) -> Option<Time> {
        match &self.trigger {
            Trigger::None => None,
            Trigger::Once(at) => Some(*at).filter(|at| *at >= from),
            Trigger::Recurring(schedule) => schedule.next_after(from - NANOSECOND, &self.zone, self.starts_at),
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
        let floor = self.not_before_start(floor);
        let mut at = at.min(self.ends_at.unwrap_or(at));
        if let Some(moved) = self.moved() {
            return moved.latest_between(floor, at);
        }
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

    /// Whether the calendar still lets the job fire at `at`. False on a day off, on another day than the `working_day`,
    /// where an occurrence is no longer moved to, and where the calendar cannot tell.
    ///
    /// On a good day, a time that the schedule could never give is let through: the calendar is not what rules it out.
    pub fn is_working_at(&self, at: Time) -> bool {
        let is_wanted = self.is_wanted(self.day_of(at)) == Ok(true);
        self.moved().map_or(is_wanted, |moved| self.occurs_at(at) || (is_wanted && !moved.could_land_at(at)))
    }

    /// Why the job does not fire at `at`, a time of its schedule. `None` if it does fire, if `at` is no such time within
    /// the job's start and end, or if the calendar cannot tell.
    pub fn calendar_effect(&self, at: Time) -> Option<CalendarEffect> {
        let is_scheduled = self.bare_first_from(self.not_before_start(at)) == Some(at) && self.is_before_end(at);
        if !is_scheduled || self.occurs_at(at) || self.is_wanted(self.day_of(at)).is_err() {
            return None;
        }
        let destination = self.moved().map_or(Ok(None), |moved| moved.destination(at)).ok()?;
        if let Some(to) = destination.filter(|to| self.occurs_at(*to)) {
            return Some(CalendarEffect::MovedTo(to));
        }
        let Some(wanted) = self.working_day else { return Some(CalendarEffect::Dropped) };
        let month = self.day_of(at).with_day(1)?;
        let first = self.first_from(self.start_of(month)).ok().flatten();
        let fires_at = first.filter(|first| self.day_of(*first).with_day(1) == Some(month));
        Some(CalendarEffect::NotTheWorkingDay { wanted, fires_at })
    }

    /// Whether it may fire on days that its schedule does not name.
    pub(crate) fn can_move(&self) -> bool {
        self.day_off != DayOff::Skip
    }

    pub(crate) fn counts_working_days(&self) -> bool {
        self.working_day.is_some()
    }

    /// Whether the two keep to different working days of one calendar, so that no holiday brings them together.
    pub(crate) fn keeps_apart_from(&self, other: &Self) -> bool {
        let differ = |(one, other): (i32, i32)| one != other && one.signum() == other.signum();
        self.working_day.zip(other.working_day).is_some_and(differ)
            && self.zone.name() == other.zone.name()
            && self.calendar.as_ref().zip(other.calendar.as_ref()).is_some_and(|(one, other)| one.name == other.name)
    }

    fn moved(&self) -> Option<Moved<'_>> {
        let (Trigger::Recurring(schedule), Some(calendar)) = (&self.trigger, &self.calendar) else { return None };
        self.can_move().then_some(Moved { times: self, schedule, calendar, is_forward: self.day_off == DayOff::Next })
    }

    /// Whether the calendar and `working_day` let the job fire on `day`.
    fn is_wanted(&self, day: NaiveDate) -> Result<bool, CalendarExpired> {
        match (&self.calendar, self.working_day) {
            (None, _) => Ok(true),
            (Some(calendar), None) => calendar.is_working(day),
            (Some(calendar), Some(nth)) => calendar.is_nth_working(day, nth),
        }
    }

    fn not_before_start(&self, at: Time) -> Time {
        at.max(self.starts_at.unwrap_or(at))
    }

    fn is_before_end(&self, at: Time) -> bool {
        self.ends_at.is_none_or(|end| at <= end)
    }

    fn day_of(&self, at: Time) -> NaiveDate {
        self.zone.clock_at(at).date_naive()
    }

    /// Midnight, or the end of the gap in a zone whose clocks skip it.
    fn start_of(&self, day: NaiveDate) -> Time {
        self.zone.reaches(day.and_time(NaiveTime::MIN))
    }
}

fn day_off(job: &Definition, trigger: &Trigger) -> Result<DayOff, Fault> {
    let Some(text) = job.day_off.as_deref().map(str::trim_end) else { return Ok(DayOff::Skip) };
    let text = match (DayOff::parse(text), trigger) {
        (Some(DayOff::Next | DayOff::Previous), Trigger::FixedDelay(_)) => {
            "day_off must be skip with @fixed_delay, which has no times to move; it waits for a working day".to_owned()
        }
        (Some(day_off), _) => return Ok(day_off),
        (None, _) => format!("day_off {} is unknown: use skip, next or previous", excerpt(text)),
    };
    Err(Fault::new("day_off", text))
}

fn working_day(job: &Definition, calendar: Option<&Calendar>) -> Result<Option<i32>, Fault> {
    let Some(nth) = job.working_day else { return Ok(None) };
    let count = nth.unsigned_abs();
    let text = match calendar {
        _ if !(1..=31).contains(&count) => "working_day must be 1 to 31, or -1 to -31".to_owned(),
        Some(calendar) if !calendar.has_month_of(count as u32) => format!(
            "working_day {nth} can never fire: no month of calendar {} has {count} working days; -1 is the last",
            excerpt(&calendar.name)
        ),
        _ => return Ok(Some(nth as i32)),
    };
    Err(Fault::new("working_day", text))
}
