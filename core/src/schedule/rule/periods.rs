//! Searches a rule period by period, from any time on. A period is one year, month, week, day, hour, minute or second.

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use rrule::Frequency;

use super::Problem;
use super::dates::Dates;
use super::text::Given;
use crate::Time;
use crate::schedule::LAST_SECOND;

pub(super) const DAY: i64 = 86_400;
/// A search looks at this many days, or shorter periods. The calendar repeats itself after 146,097 days.
const MAX_STEPS: i64 = 150_000;

/// All times here are wall-clock seconds since 1970.
#[derive(Debug)]
pub(super) struct Periods {
    length: Length,
    interval: i64,
    start: i64,
    dates: Dates,
    /// For the hour, the minute and the second.
    clock: [Hand; 3],
    /// BYSETPOS.
    positions: Vec<i32>,
}

#[derive(Debug)]
enum Length {
    Months(i64),
    /// One such period begins at `origin`.
    Seconds {
        length: i64,
        origin: i64,
    },
}

/// A part of the time of day.
#[derive(Debug)]
struct Hand {
    seconds: i64,
    turn: i64,
    /// Where a period is longer than this unit: the values at which it fires. Otherwise a single 0.
    fires_at: Vec<u8>,
    /// Where it is not: the values that a period may have, or none for all.
    limit: Vec<u8>,
}

/// From one period to the next, if they are a day long or shorter.
pub(super) fn step_seconds(rule: &Given) -> Option<i64> {
    let length = match rule.get_freq() {
        Frequency::Yearly | Frequency::Monthly | Frequency::Weekly => return None,
        Frequency::Daily => DAY,
        Frequency::Hourly => 3_600,
        Frequency::Minutely => 60,
        Frequency::Secondly => 1,
    };
    Some(length * i64::from(rule.get_interval()))
}

impl Periods {
    pub(super) fn new(rule: &Given, start: NaiveDateTime) -> Result<Self, Problem> {
        let (frequency, interval) = (rule.get_freq(), i64::from(rule.get_interval()));
        let length = match (frequency, step_seconds(rule)) {
            (_, Some(step)) => Length::Seconds { length: step / interval, origin: 0 },
            (Frequency::Yearly, _) => Length::Months(12),
            (Frequency::Monthly, _) => Length::Months(1),
            // 5 January 1970 was a Monday.
            _ => Length::Seconds {
                length: 7 * DAY,
                origin: (4 + i64::from(rule.get_week_start().num_days_from_monday())) * DAY,
            },
        };
        let hand = |unit, seconds, turn, given: &[u8], of_start: u32| match given {
            _ if frequency >= unit => Hand { seconds, turn, fires_at: vec![0], limit: given.to_vec() },
            [] => Hand { seconds, turn, fires_at: vec![of_start as u8], limit: Vec::new() },
            _ => Hand { seconds, turn, fires_at: given.to_vec(), limit: Vec::new() },
        };
        let clock = [
            hand(Frequency::Hourly, 3_600, 24, rule.get_by_hour(), start.hour()),
            hand(Frequency::Minutely, 60, 60, rule.get_by_minute(), start.minute()),
            hand(Frequency::Secondly, 1, 60, rule.get_by_second(), start.second()),
        ];
        // Its seconds drift against the clock, so the next match can be more steps away than a search takes.
        if frequency == Frequency::Secondly && 60 % interval != 0 && !clock[2].limit.is_empty() {
            let reason = "with BYSECOND, FREQ=SECONDLY needs an INTERVAL that divides 60";
            return Err(Problem::RuleTooCostly(reason.to_owned()));
        }
        let (dates, positions) = (Dates::new(rule, start.date())?, rule.get_by_set_pos().to_vec());
        Ok(Self { length, interval, start: start.and_utc().timestamp(), dates, clock, positions })
    }

    /// The first match at or after `from`, which is a whole second.
    pub(super) fn first_from(&self, from: NaiveDateTime) -> Option<NaiveDateTime> {
        let first = self.length.period_at(self.start)?;
        let (mut from, mut steps) = (from.and_utc().timestamp().max(self.start), 0);
        while steps < MAX_STEPS {
            let period = self.length.period_at(from)?;
            let period = period + (first - period).rem_euclid(self.interval);
            let begin = self.length.begin_of(period).filter(|begin| *begin <= LAST_SECOND)?;
            let end = self.length.begin_of(period + 1)?.min(LAST_SECOND + 1);
            steps += 1.max((end - begin) / DAY);
            let is_wanted = |at: &i64| date_at(*at).is_some_and(|date| self.dates.include(date));
            let days: Vec<i64> = (begin..end).step_by(DAY as usize).filter(is_wanted).collect();
            let after_this = |unit: i64| end.max((begin.div_euclid(unit) + 1) * unit);
            from = match self.clock.iter().find(|hand| !hand.allows(begin)) {
                _ if days.is_empty() => after_this(DAY),
                Some(hand) => after_this(hand.seconds),
                None => match self.first_within(&days, from) {
                    Some(found) => return Time::from_timestamp(found, 0).map(|found| found.naive_utc()),
                    None => end,
                },
            };
        }
        None
    }

    /// A period's times are each of its `days` at each time of day. They can be millions, so they are never listed.
    fn first_within(&self, days: &[i64], from: i64) -> Option<i64> {
        let count = days.len() * self.clock.iter().map(|hand| hand.fires_at.len()).product::<usize>();
        let nth = |mut index: usize| {
            let mut offset = 0;
            for Hand { seconds, fires_at, .. } in self.clock.iter().rev() {
                offset += i64::from(fires_at[index % fires_at.len()]) * seconds;
                index /= fires_at.len();
            }
            days[index] + offset
        };
        if self.positions.is_empty() {
            let (mut low, mut high) = (0, count);
            while low < high {
                let middle = low.midpoint(high);
                if nth(middle) < from { low = middle + 1 } else { high = middle }
            }
            return (low < count).then(|| nth(low));
        }
        let index = |position: &i32| match position.unsigned_abs() as usize {
            place if *position > 0 => (place <= count).then(|| place - 1),
            place => count.checked_sub(place),
        };
        self.positions.iter().filter_map(index).map(nth).filter(|at| *at >= from).min()
    }
}

impl Length {
    fn period_at(&self, at: i64) -> Option<i64> {
        Some(match self {
            Self::Months(months) => {
                let date = date_at(at)?;
                (i64::from(date.year()) * 12 + i64::from(date.month0())).div_euclid(*months)
            }
            Self::Seconds { length, origin } => (at - origin).div_euclid(*length),
        })
    }

    fn begin_of(&self, period: i64) -> Option<i64> {
        Some(match self {
            Self::Months(months) => {
                let (year, month0) = ((period * months).div_euclid(12), (period * months).rem_euclid(12));
                let first = NaiveDate::from_ymd_opt(year.try_into().ok()?, month0 as u32 + 1, 1)?;
                first.and_time(NaiveTime::MIN).and_utc().timestamp()
            }
            Self::Seconds { length, origin } => origin + period * length,
        })
    }
}

impl Hand {
    fn allows(&self, at: i64) -> bool {
        self.limit.is_empty() || self.limit.contains(&(at.div_euclid(self.seconds).rem_euclid(self.turn) as u8))
    }
}

fn date_at(at: i64) -> Option<NaiveDate> {
    Time::from_timestamp(at, 0).map(|at| at.date_naive())
}
