//! Runs as their handlers saw them, and the arithmetic of how well they were placed. It knows no scheduler.

use std::collections::HashSet;

use chrono::TimeDelta;
use tickline_core::Time;

/// One start of a handler, by the benchmark's clock.
#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) key: String,
    /// Its job's number within its group.
    pub(crate) job: u32,
    pub(crate) worker: usize,
    pub(crate) started: Time,
    pub(crate) ended: Option<Time>,
}

/// A worker's slots, and since when they could have been in use.
pub(crate) struct Slots {
    pub(crate) count: u32,
    pub(crate) since: Time,
}

pub(crate) fn distinct_runs<'a>(calls: impl IntoIterator<Item = &'a Call>) -> usize {
    calls.into_iter().map(|call| &call.key).collect::<HashSet<_>>().len()
}

/// When a job first started, or `cut_off` if it never did. A wait that ends there is a lower bound.
pub(crate) fn start_of(job: u32, calls: &[Call], cut_off: Time) -> Time {
    calls.iter().filter(|call| call.job == job).map(|call| call.started).min().unwrap_or(cut_off)
}

/// How long a run waited after the first slot came free. If none did, it took an idle slot, and all its wait counts.
pub(crate) fn wait_after_free_slot(due: Time, started: Time, calls: &[Call]) -> TimeDelta {
    let freed = calls.iter().filter_map(|call| call.ended).filter(|ended| (due..=started).contains(ended));
    started - freed.min().unwrap_or(due)
}

/// The slot time on offer until `end`, over the handler time of a backlog of `runs`. It is 1 if no slot ever idles.
///
/// Runs that have not ended count as long as the mean of the others, which gives a lower bound.
pub(crate) fn stretch(slots: &[Slots], end: Time, runs: u32, calls: &[Call]) -> Option<f64> {
    let offered = |slots: &Slots| f64::from(slots.count) * (end - slots.since).as_seconds_f64().max(0.0);
    let lengths: Vec<f64> =
        calls.iter().filter_map(|call| Some((call.ended? - call.started).as_seconds_f64())).collect();
    let needed = lengths.iter().sum::<f64>() / lengths.len() as f64 * f64::from(runs);
    (!lengths.is_empty()).then(|| slots.iter().map(offered).sum::<f64>() / needed)
}
