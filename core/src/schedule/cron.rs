//! Cron in a time zone: the daylight-saving rule.
//!
//! A fixed time of day fires once: right after a gap that swallows it, and the first time in a repeated stretch.
//! A schedule that follows elapsed time fires whenever the clock shows a match: never in a gap, and both times in a
//! repeated stretch.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use super::expression::Expression;
use super::wall_clock::WallClock;
use super::zone::Shown;
use super::{Dialect, LAST_SECOND, Problem, Zone};

const SECOND: TimeDelta = TimeDelta::seconds(1);

/// A parsed cron expression. It fires on whole seconds, from 1970 on.
#[derive(Clone, Debug)]
pub struct Cron {
    wall_clock: Arc<WallClock>,
    follows_elapsed_time: bool,
}

impl Cron {
    pub(super) fn parse(text: &str, dialect: Option<Dialect>) -> Result<Self, Problem> {
        let expression = Expression::parse(text, dialect)?;
        let follows_elapsed_time = expression.follows_elapsed_time;
        Ok(Self { wall_clock: Arc::new(WallClock::new(expression)?), follows_elapsed_time })
    }

    /// Bisects with the forward search, so the two cannot disagree, and a year takes at most 25 halvings.
    pub(super) fn latest_between(&self, floor: DateTime<Utc>, at: DateTime<Utc>, zone: &Zone) -> Option<DateTime<Utc>> {
        let next = |second| self.next_after_second(second, zone).filter(|next| *next <= at);
        let mut latest = next(floor.timestamp() - i64::from(floor.timestamp_subsec_nanos() == 0))?;
        // No occurrence lies between `clear` and `at`. The first probe settles the usual case of a single one.
        let (mut probe, mut clear) = (latest.timestamp(), at.timestamp());
        while latest.timestamp() < clear {
            match next(probe) {
                Some(later) => latest = later,
                None => clear = probe,
            }
            probe = latest.timestamp().midpoint(clear);
        }
        Some(latest)
    }

    pub(super) fn next_after_second(&self, second: i64, zone: &Zone) -> Option<DateTime<Utc>> {
        let after = DateTime::from_timestamp(second.clamp(-1, LAST_SECOND), 0)?;
        let local = zone.clock_at(after).naive_local();
        let mut from = local + SECOND;
        let last_year = self.wall_clock.last_year(from);
        let search = |from| self.wall_clock.first_from(from, last_year);

        if let Shown::Twice(fold) = zone.shows(local) {
            let within = |from| search(from).filter(|found| *found < fold.end);
            if after < fold.set_back {
                if let Some(found) = within(from) {
                    return Some(fold.first(found));
                }
                from = fold.start;
            }
            if self.follows_elapsed_time
                && let Some(found) = within(from)
            {
                return Some(fold.second(found));
            }
            from = fold.end;
        }
        loop {
            let found = search(from)?;
            match zone.shows(found) {
                Shown::Never(gap_end) if self.follows_elapsed_time => from = zone.clock_at(gap_end).naive_local(),
                Shown::Once(at) | Shown::Never(at) => return Some(at),
                Shown::Twice(fold) => return Some(fold.first(found)),
            }
        }
    }
}
