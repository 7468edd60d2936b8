//! The intervals of `@every` and `@fixed_delay`, and the arithmetic of a fixed rate.

use chrono::{DateTime, NaiveDateTime, TimeDelta, Timelike, Utc};

use super::{NANOSECOND, Problem, Zone};
use crate::duration;

const SHORTEST: TimeDelta = TimeDelta::milliseconds(100);
const SECOND: i128 = 1_000_000_000;

pub(super) fn parse(keyword: &'static str, text: &str) -> Result<TimeDelta, Problem> {
    let interval = duration::parse(text).map_err(|error| Problem::Interval { keyword, error })?;
    if interval < SHORTEST {
        return Err(Problem::ShortInterval(text.to_owned()));
    }
    Ok(interval)
}

pub(super) fn next_after(
    period: TimeDelta,
    anchor: Option<DateTime<Utc>>,
    after: DateTime<Utc>,
) -> Option<DateTime<Utc>> {
    match latest_at(period, anchor, after) {
        Some(latest) => latest.checked_add_signed(period),
        None => Some(first_of(anchor)).filter(|first| *first > after),
    }
}

/// What the zone's clock shows at the first occurrence at which that is `from` or later.
pub(super) fn wall_time_from(
    period: TimeDelta,
    anchor: Option<DateTime<Utc>>,
    from: NaiveDateTime,
    zone: &Zone,
) -> Option<NaiveDateTime> {
    let mut instant = zone.reaches(from);
    loop {
        let at = next_after(period, anchor, instant - NANOSECOND)?;
        let shown = zone.clock_at(at).naive_local();
        if shown >= from {
            return Some(shown);
        }
        // The clock was set back meanwhile.
        instant = at + (from - shown);
    }
}

pub(super) fn latest_at(period: TimeDelta, anchor: Option<DateTime<Utc>>, at: DateTime<Utc>) -> Option<DateTime<Utc>> {
    let (first, at) = (first_of(anchor), without_leap_second(at));
    if at < first || period <= TimeDelta::zero() {
        return None;
    }
    let elapsed = nanoseconds(at - first);
    let whole = elapsed - elapsed % nanoseconds(period);
    first.checked_add_signed(TimeDelta::new((whole / SECOND).try_into().ok()?, (whole % SECOND).try_into().ok()?)?)
}

fn first_of(anchor: Option<DateTime<Utc>>) -> DateTime<Utc> {
    anchor.map_or(DateTime::UNIX_EPOCH, without_leap_second)
}

/// RFC 3339 can write `23:59:60`, but sums and differences with such a time do not undo each other.
fn without_leap_second(at: DateTime<Utc>) -> DateTime<Utc> {
    at.with_nanosecond(at.nanosecond().min(999_999_999)).unwrap_or(at)
}

/// `TimeDelta::num_nanoseconds` overflows after 292 years.
fn nanoseconds(delta: TimeDelta) -> i128 {
    i128::from(delta.num_seconds()) * SECOND + i128::from(delta.subsec_nanos())
}
