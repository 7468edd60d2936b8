//! Recurrence rules of RFC 5545, in wall-clock time.
//!
//! The `rrule` crate reads a rule and chooses its days. Its iterator always starts at the rule's beginning, cannot be
//! stopped between two matches, and holds a whole period in memory. So `periods` steps through INTERVAL itself.

mod dates;
mod periods;
mod text;

use std::sync::Arc;

use chrono::{Datelike, NaiveDateTime, SubsecRound};
use rrule::Frequency;

use self::periods::Periods;
use self::text::{Parts, Until};
use super::placing::whole_second_from;
use super::{NANOSECOND, Problem, Zone};
use crate::Time;

/// The end of a counted rule is found by counting, each time that it is read.
const MAX_COUNT: u32 = 10_000;
const MAX_COUNTED_YEARS: i32 = 400;
/// Far from the ends of what a time can hold, so that any zone's clock can show it.
const MAX_START_YEAR: i32 = 10_000;

/// A recurrence rule, bound to its start and its zone. It fires on whole seconds.
#[derive(Clone, Debug)]
pub struct Rule {
    periods: Arc<Periods>,
    zone: Zone,
    /// From COUNT, or an UNTIL in local time.
    last: Option<NaiveDateTime>,
    /// From an UNTIL in UTC.
    pub(super) until: Option<Time>,
    pub(super) follows_elapsed_time: bool,
}

impl Rule {
    /// `text` is what follows `RRULE:`.
    pub(super) fn parse(text: &str, zone: &Zone, starts_at: Option<Time>) -> Result<Self, Problem> {
        let parts = Parts::read(text)?;
        let start = match (starts_at, parts.need_for_a_start()) {
            (Some(at), _) if at.year().abs() > MAX_START_YEAR => {
                return Err(Problem::Rule(format!("it starts in the year {}; correct starts_at", at.year())));
            }
            // Rounded up, or the first occurrence would lie before the job's start.
            (Some(at), _) => whole_second_from(zone.clock_at(at.trunc_subsecs(3)).naive_local()),
            (None, Some(need)) => return Err(Problem::RuleWithoutStart(need)),
            (None, None) => Time::UNIX_EPOCH.naive_utc(),
        };
        let given = &parts.rule;
        let is_open = |unit, values: &[u8]| given.get_freq() >= unit && values.is_empty();
        let is_paced =
            is_open(Frequency::Hourly, given.get_by_hour()) || is_open(Frequency::Minutely, given.get_by_minute());
        let mut rule = Self {
            periods: Arc::new(Periods::new(given, start)?),
            zone: zone.clone(),
            last: if let Some(Until::Local(last)) = parts.until { Some(last) } else { None },
            until: if let Some(Until::Instant(until)) = parts.until { Some(until) } else { None },
            follows_elapsed_time: given.get_by_hour().len() == 24
                || (is_paced && periods::step_seconds(given).is_some_and(|step| step < periods::DAY)),
        };
        let first = rule.wall_time_from(start).ok_or(Problem::RuleNeverFires)?;
        rule.last = given.get_count().map(|count| rule.last_of(count, first)).transpose()?.or(rule.last);
        Ok(rule)
    }

    /// Whether it has a COUNT or an UNTIL.
    pub(crate) fn is_finite(&self) -> bool {
        self.last.is_some() || self.until.is_some()
    }

    pub(super) fn wall_time_from(&self, from: NaiveDateTime) -> Option<NaiveDateTime> {
        let is_in_time = |found: &NaiveDateTime| {
            self.last.is_none_or(|last| *found <= last) && self.until.is_none_or(|end| self.zone.reaches(*found) <= end)
        };
        self.periods.first_from(whole_second_from(from)).filter(is_in_time)
    }

    fn last_of(&self, count: u32, first: NaiveDateTime) -> Result<NaiveDateTime, Problem> {
        let too_many = |limit| Problem::RuleTooCostly(format!("COUNT={count} {limit}; use UNTIL or ends_at instead"));
        if count > MAX_COUNT {
            return Err(too_many(format!("is over {MAX_COUNT}")));
        }
        let next = |last: NaiveDateTime| {
            self.wall_time_from(last + NANOSECOND).filter(|next| next.year() - first.year() <= MAX_COUNTED_YEARS)
        };
        let last = (1..count).try_fold(first, |last, _| next(last));
        last.ok_or_else(|| too_many(format!("takes over {MAX_COUNTED_YEARS} years")))
    }
}
