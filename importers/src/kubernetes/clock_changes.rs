//! Finds the schedules that Kubernetes and Tickline fire differently when the clocks change.
//!
//! Kubernetes fires whenever the clock shows a match: never in a skipped hour, and twice in a repeated one.

use std::collections::HashMap;
use std::iter::successors;

use chrono::{TimeDelta, Utc};
use tickline_core::Time;
use tickline_core::schedule::{Schedule, Zone};

/// Dates and weekdays repeat after 28 years.
const WEEKS_AHEAD: i64 = 28 * 53;
const SECOND: TimeDelta = TimeDelta::seconds(1);

/// The instants at which each zone's clock changes.
#[derive(Default)]
pub(super) struct ClockChanges(HashMap<String, Vec<Time>>);

impl ClockChanges {
    pub(super) fn matter_to(&mut self, schedule: &Schedule, zone: &Zone) -> bool {
        let changes = self.0.entry(zone.name().to_owned()).or_insert_with(|| coming(zone));
        changes.iter().any(|&at| {
            let (before, after) = (offset(zone, at - SECOND), offset(zone, at));
            // What the clock skips or repeats, read as UTC.
            let stretch = at + before.min(after)..at + before.max(after);
            let first = schedule.next_after(stretch.start - SECOND, &Zone::utc(), None);
            let Some(first) = first.filter(|first| stretch.contains(first)) else { return false };
            let next_from = |from: Time| schedule.next_after(from - SECOND, zone, None);
            if after < before {
                return next_from(at) != Some(first - after);
            }
            next_from(at) != schedule.next_after(stretch.end - SECOND, &Zone::utc(), None).map(|next| next - after)
                && next_from(at) == Some(at)
        })
    }
}

fn offset(zone: &Zone, at: Time) -> TimeDelta {
    TimeDelta::seconds(zone.clock_at(at).offset().local_minus_utc().into())
}

fn coming(zone: &Zone) -> Vec<Time> {
    let today = Utc::now().date_naive().and_time(chrono::NaiveTime::MIN).and_utc();
    let weeks = (0..WEEKS_AHEAD).map(|week| today + TimeDelta::weeks(week));
    let changing = weeks.filter(|start| offset(zone, *start) != offset(zone, *start + TimeDelta::weeks(1)));
    let change = |start: Time| {
        let mut quarters = successors(Some(start), |at| Some(*at + TimeDelta::minutes(15)));
        quarters.find(|at| offset(zone, *at) != offset(zone, start))
    };
    changing.filter_map(change).collect()
}
