//! Wall-clock times in a time zone: the daylight-saving rule.
//!
//! A fixed time of day fires once: right after a gap that swallows it, and the first time in a repeated stretch.
//! A schedule that follows elapsed time fires whenever the clock shows a match: never in a gap, and both times in a
//! repeated stretch.

use chrono::{NaiveDateTime, SubsecRound, TimeDelta};

use super::zone::Shown;
use super::{NANOSECOND, Zone};
use crate::Time;

/// A schedule whose matches fall into this many gaps in a row has no others.
const MAX_GAPS: usize = 100;

/// The first fire time strictly after `after`. `search` gives the first matching wall-clock time at or after its own.
pub(super) fn next_after(
    search: impl Fn(NaiveDateTime) -> Option<NaiveDateTime>,
    follows_elapsed_time: bool,
    after: Time,
    zone: &Zone,
) -> Option<Time> {
    let local = zone.clock_at(after).naive_local();
    let mut from = local + NANOSECOND;
    if let Shown::Twice(fold) = zone.shows(local) {
        let within = |from| search(from).filter(|found| *found < fold.end);
        if after < fold.set_back {
            if let Some(found) = within(from) {
                return Some(fold.first(found));
            }
            from = fold.start;
        }
        if follows_elapsed_time && let Some(found) = within(from) {
            return Some(fold.second(found));
        }
        from = fold.end;
    }
    for _ in 0..MAX_GAPS {
        let found = search(from)?;
        match zone.shows(found) {
            Shown::Never(gap_end) if follows_elapsed_time => from = zone.clock_at(gap_end).naive_local(),
            Shown::Once(at) | Shown::Never(at) => return Some(at),
            Shown::Twice(fold) => return Some(fold.first(found)),
        }
    }
    None
}

/// The first whole second at or after `time`.
pub(super) fn whole_second_from(time: NaiveDateTime) -> NaiveDateTime {
    (time + (TimeDelta::seconds(1) - NANOSECOND)).trunc_subsecs(0)
}
