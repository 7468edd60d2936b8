//! The fire times of a job whose occurrences move off their calendar's days off.
//!
//! A working day is the *target* of some *sources*: itself, and the days off beside it. What moves is the wall-clock time
//! that the schedule names, so a clock change on the source day leaves no trace, and one on the target day is obeyed.

use std::iter::successors;
use std::ops::RangeInclusive;

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

use super::{MAX_DAYS_OFF, TICK, Timetable};
use crate::Time;
use crate::calendar::{Calendar, CalendarExpired};
use crate::schedule::{self, NANOSECOND, Schedule};

const DAY: TimeDelta = TimeDelta::days(1);
/// An occurrence that is further than this from a working day is dropped.
const MAX_MOVE: TimeDelta = TimeDelta::days(366);

pub(super) struct Moved<'a> {
    pub(super) times: &'a Timetable,
    pub(super) schedule: &'a Schedule,
    pub(super) calendar: &'a Calendar,
    /// To the next working day, and not to the previous one.
    pub(super) is_forward: bool,
}

impl Moved<'_> {
    pub(super) fn first_from(&self, from: Time) -> Result<Option<Time>, CalendarExpired> {
        let from = self.times.not_before_start(from);
        let Some((at, target)) = self.first_known(from)? else { return Ok(None) };
        // The calendar's last working day may also get occurrences from beyond its end, at an earlier time of day.
        if !self.is_forward
            && let Err(expired) = self.calendar.working_from(target + DAY)
        {
            // Cron has the same times on each of its days.
            let different = if matches!(self.schedule, Schedule::Cron(_)) { 1 } else { usize::MAX };
            let mut beyond = self.sources_in(expired.day..=target + MAX_MOVE).take(different);
            if let Some(day) = beyond.find(|day| self.landing(*day, target, from).is_some_and(|other| other < at)) {
                return Err(CalendarExpired { day, ..expired });
            }
        }
        Ok(Some(at))
    }

    pub(super) fn latest_between(&self, floor: Time, at: Time) -> Option<Time> {
        schedule::latest_by(floor, at, |from| Some(self.first_known(from).ok()??.0))
    }

    /// Where the schedule's occurrence at `at` would go, if it is on a day off.
    pub(super) fn destination(&self, at: Time) -> Result<Option<Time>, CalendarExpired> {
        let Some(wall) = self.wall_time_from(self.times.zone.passes_from(at)) else { return Ok(None) };
        let target = match self.is_forward {
            true => self.calendar.working_from(wall.date())?,
            false => self.calendar.working_until(wall.date()),
        };
        Ok(target.map(|target| self.times.zone.reaches(target.and_time(wall.time()))))
    }

    /// Whether other days off would move an occurrence to `at`.
    pub(super) fn could_land_at(&self, at: Time) -> bool {
        let target = self.times.day_of(at);
        let within_reach = if self.is_forward { target - MAX_MOVE..=target } else { target..=target + MAX_MOVE };
        self.sources_in(within_reach).any(|source| self.landing(source, target, at) == Some(at))
    }

    /// The first fire time that the calendar's days make certain, and its target.
    fn first_known(&self, from: Time) -> Result<Option<(Time, NaiveDate)>, CalendarExpired> {
        let (times, from) = (self.times, self.times.not_before_start(from));
        // A time in a gap that ends at midnight fires on the next day.
        let mut day = times.day_of(from - TICK);
        for _ in 0..if times.is_before_end(from) { MAX_DAYS_OFF } else { 0 } {
            let target = if self.is_forward { self.next_target(day)? } else { self.previous_target(day)? };
            let Some(target) = target else { break };
            let is_wanted = times.is_wanted(target);
            if is_wanted != Ok(false) {
                let landings =
                    self.sources_in(self.stretch_of(target)).filter_map(|day| self.landing(day, target, from));
                match landings.min() {
                    Some(at) if times.is_before_end(at) => return is_wanted.map(|_| Some((at, target))),
                    Some(_) => break,
                    None => {}
                }
            }
            day = target + DAY;
        }
        Ok(None)
    }

    /// The first working day from `day` on that may get an occurrence, when they move forward.
    fn next_target(&self, day: NaiveDate) -> Result<Option<NaiveDate>, CalendarExpired> {
        let Some(source) = self.source_from(*self.stretch_of(day).start()) else { return Ok(None) };
        match self.calendar.working_from(source.max(day)) {
            Err(expired) if !self.times.is_before_end(self.times.start_of(expired.day)) => Ok(None),
            found => found,
        }
    }

    /// The same, when they move back.
    fn previous_target(&self, day: NaiveDate) -> Result<Option<NaiveDate>, CalendarExpired> {
        let first = self.calendar.working_from(day).unwrap_or_else(|expired| Some(expired.day));
        let Some(source) = first.and_then(|first| self.source_from(first)) else { return Ok(None) };
        self.calendar.is_working(source)?;
        Ok(self.calendar.working_until(source))
    }

    /// `target`, with the days off whose occurrences move to it, as far as the calendar reaches.
    fn stretch_of(&self, target: NaiveDate) -> RangeInclusive<NaiveDate> {
        if self.is_forward {
            let first = self.calendar.working_until(target - DAY).map_or(NaiveDate::MIN, |before| before + DAY);
            return first.max(target - MAX_MOVE)..=target;
        }
        let after = self.calendar.working_from(target + DAY).unwrap_or_else(|expired| Some(expired.day));
        target..=after.map_or(NaiveDate::MAX, |after| after - DAY).min(target + MAX_MOVE)
    }

    fn sources_in(&self, days: RangeInclusive<NaiveDate>) -> impl Iterator<Item = NaiveDate> {
        let (first, last) = days.into_inner();
        let next = move |day: &NaiveDate| (*day < last).then(|| self.source_from(*day + DAY))?;
        successors(self.source_from(first), next).take_while(move |day| *day <= last)
    }

    /// The first day from `day` on that the schedule names.
    fn source_from(&self, day: NaiveDate) -> Option<NaiveDate> {
        self.wall_time_from(day.and_time(NaiveTime::MIN)).map(|wall| wall.date())
    }

    /// The first time from `from` on at which an occurrence of `source` fires on `target`.
    fn landing(&self, source: NaiveDate, target: NaiveDate, from: Time) -> Option<Time> {
        let times = self.times;
        // A fixed rate that stays where it is knows nothing of clocks.
        if source == target && matches!(self.schedule, Schedule::Every(_)) {
            return times.bare_first_from(from.max(times.start_of(target))).filter(|at| times.day_of(*at) == target);
        }
        let (shift, midnight) = (target - source, source.and_time(NaiveTime::MIN));
        let search = |from: NaiveDateTime| {
            let wall = self.wall_time_from((from - shift).max(midnight));
            wall.filter(|wall| wall.date() == source).map(|wall| wall + shift)
        };
        self.schedule.place(search, from - NANOSECOND, &times.zone)
    }

    /// The schedule's first wall-clock time at or after `from`, within the job's start and end.
    fn wall_time_from(&self, from: NaiveDateTime) -> Option<NaiveDateTime> {
        let Timetable { zone, starts_at, ends_at, .. } = self.times;
        let from = starts_at.map_or(from, |start| from.max(zone.passes_from(start)));
        let wall = self.schedule.wall_time_from(from, zone, *starts_at)?;
        ends_at.is_none_or(|end| zone.reaches(wall) <= end).then_some(wall)
    }
}
