//! Business calendars: a weekday mask, with holidays and make-up working days.

use std::collections::BTreeMap;
use std::iter::successors;

use chrono::{Datelike, NaiveDate};

use crate::column::WEEKDAYS;
use crate::excerpt::excerpt;

/// A calendar in use is warned of from this many days before its `valid_until`.
pub const WARNING_DAYS: i64 = 30;

/// Which days are working days. Its dates are local dates in the zone of the job that uses it.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Calendar {
    pub name: String,
    /// The usual working weekdays; bit 0 is Monday.
    pub weekdays: u8,
    /// The last day that the calendar speaks for.
    pub valid_until: Option<NaiveDate>,
    /// Exceptions to `weekdays`: `false` is a holiday, `true` a make-up working day.
    pub days: BTreeMap<NaiveDate, bool>,
}

/// A calendar was asked about a day after its `valid_until`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "calendar {} is valid until {valid_until}, so it cannot tell whether {day} is a working day: \
     add the coming holidays to tickline_calendar_days and extend tickline_calendars.valid_until",
    excerpt(.calendar)
)]
pub struct CalendarExpired {
    pub calendar: String,
    pub valid_until: NaiveDate,
    pub day: NaiveDate,
}

/// What to tell of a calendar that jobs use, if it runs out soon or has run out.
pub fn warning(valid_until: Option<NaiveDate>, today: NaiveDate) -> Option<String> {
    let last = valid_until.filter(|last| (*last - today).num_days() <= WARNING_DAYS)?;
    Some(format!("{} out on {last}", if last < today { "ran" } else { "runs" }))
}

/// The bits of [`Calendar::weekdays`], for the text of that column.
pub fn weekday_bits(names: &str) -> u8 {
    WEEKDAYS.iter().rev().fold(0, |bits, day| (bits << 1) | u8::from(names.contains(day)))
}

impl Calendar {
    /// Fails after `valid_until`, because a guess from the weekday would run jobs on holidays not yet entered.
    pub fn is_working(&self, day: NaiveDate) -> Result<bool, CalendarExpired> {
        if let Some(valid_until) = self.valid_until.filter(|last| day > *last) {
            return Err(CalendarExpired { calendar: self.name.clone(), valid_until, day });
        }
        Ok(self.is_listed_as_working(day))
    }

    /// Whether `day` is its month's `nth` working day, where -1 is the last. It fails only if a day after `valid_until`
    /// could change the answer.
    pub(crate) fn is_nth_working(&self, day: NaiveDate, nth: i32) -> Result<bool, CalendarExpired> {
        if !self.is_working(day)? {
            return Ok(false);
        }
        let step = |day: &NaiveDate| if nth > 0 { day.pred_opt() } else { day.succ_opt() };
        let mut count = 0;
        for other in successors(Some(day), step).take_while(|other| other.month() == day.month()) {
            count += u32::from(self.is_working(other)?);
            if count > nth.unsigned_abs() {
                break;
            }
        }
        Ok(count == nth.unsigned_abs())
    }

    /// Whether any month has `count` working days, or may have, by the usual weekdays.
    pub(crate) fn has_month_of(&self, count: u32) -> bool {
        let in_month_of = |day: &NaiveDate| {
            let days = (1..=31).filter_map(|number| day.with_day(number));
            days.filter(|day| self.is_listed_as_working(*day)).count() as u32
        };
        let usual = self.weekdays.count_ones();
        count <= 4 * usual + usual.min(3)
            || self.days.iter().any(|(day, working)| *working && in_month_of(day) >= count)
    }

    /// The first working day at or after `day`. The error names the first day that would have to be guessed.
    pub(crate) fn working_from(&self, day: NaiveDate) -> Result<Option<NaiveDate>, CalendarExpired> {
        let found = match self.weekdays {
            0 => self.days.range(day..).find_map(|(day, working)| working.then_some(*day)),
            _ => day.iter_days().find(|day| self.is_listed_as_working(*day)),
        };
        let beyond = self.valid_until.and_then(|last| last.succ_opt()).map(|beyond| beyond.max(day));
        let Some(first) = found.into_iter().chain(beyond).min() else { return Ok(None) };
        self.is_working(first).map(|_| Some(first))
    }

    /// The last day at or before `day` that is known to be a working day.
    pub(crate) fn working_until(&self, day: NaiveDate) -> Option<NaiveDate> {
        let day = self.valid_until.map_or(day, |last| last.min(day));
        match self.weekdays {
            0 => self.days.range(..=day).rev().find_map(|(day, working)| working.then_some(*day)),
            _ => successors(Some(day), NaiveDate::pred_opt).find(|day| self.is_listed_as_working(*day)),
        }
    }

    fn is_listed_as_working(&self, day: NaiveDate) -> bool {
        let usual = self.weekdays & (1 << day.weekday().num_days_from_monday()) != 0;
        self.days.get(&day).copied().unwrap_or(usual)
    }
}
