//! What becomes of an occurrence while another of its job has not ended.

use std::collections::HashMap;

use crate::Time;
use crate::run::Run;
use crate::vocabulary::{Overlap, Reason, Source, State};

/// What is known of the job's other runs.
pub struct Others<'a> {
    /// Its first open occurrences, and those that are out. The one being judged, and other jobs', may be among them.
    pub open: &'a [Run],
    /// When the last occurrence that started has ended.
    pub last_end: Option<Time>,
    /// The tracker has every report up to this time.
    pub seen_until: Time,
    /// When each worker made its last heartbeat. After an outage its reports may be far behind `seen_until`.
    pub heard_at: &'a HashMap<String, Time>,
}

impl Others<'_> {
    /// Whether `other`, which is open, may yet turn out not to have been in the way at `time`.
    fn is_in_doubt(&self, other: &Run, time: Time) -> bool {
        if !other.was_released {
            // It is undecided itself, and may be skipped for a run that had ended by `time`.
            return other.follows_job() && other.reason == Some(Reason::Overlap);
        }
        let heard_at = other.worker.as_ref().and_then(|worker| self.heard_at.get(worker));
        let is_unseen = self.seen_until < time || heard_at.is_some_and(|at| *at < time);
        is_unseen && (other.state.is_out() || other.state == State::Joining)
    }
}

/// The decision at the fire time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Go,
    Skip,
    /// Wait until another run ends. Unless it is the first to wait, a run before it will pass the turn on.
    Queue {
        is_first: bool,
    },
    /// The other run may have ended unseen: ask again soon.
    Undecided,
    /// Stop these, and go when no run is ahead any more. What an operator has queued is not among them.
    Replace(Vec<String>),
}

/// Whether `front`, the job's first open occurrences, is too little to judge `run` by.
///
/// In a long queue it is enough: a run sees one that is ahead, or [knows](Run::is_next) that none behind it is out.
pub fn needs_more_than(front: &[Run], run: &Run, policy: Overlap, now: Time) -> bool {
    let is_sure = run.is_next && front.iter().any(|other| other.key == run.key);
    policy_for(run, policy) != Overlap::Queue || !(is_sure || front.iter().any(|other| is_ahead(other, run, now)))
}

/// The waiting occurrence that follows `run`.
pub fn successor<'a>(run: &Run, open: &'a [Run], now: Time) -> Option<&'a Run> {
    let follows = |other: &&Run| other.job == run.job && other.key != run.key && is_waiting(other, now);
    open.iter().filter(follows).min_by_key(|other| (other.fire_at, &other.key))
}

fn is_waiting(run: &Run, now: Time) -> bool {
    run.state == State::Waiting && run.release_at <= now
}

fn is_ahead(other: &Run, run: &Run, now: Time) -> bool {
    let waits_before = is_waiting(other, now) && (other.fire_at, &other.key) < (run.fire_at, &run.key);
    other.job == run.job && other.key != run.key && !other.state.is_final() && (other.was_released || waits_before)
}

/// What an operator asked for is never dropped, and displaces nothing.
fn policy_for(run: &Run, policy: Overlap) -> Overlap {
    if run.follows_job() || policy == Overlap::Allow { policy } else { Overlap::Queue }
}

/// Judges a run that has not been released before.
pub fn judge(run: &Run, policy: Overlap, others: &Others<'_>, now: Time) -> Verdict {
    let ahead: Vec<&Run> = others.open.iter().filter(|other| is_ahead(other, run, now)).collect();
    match policy_for(run, policy) {
        Overlap::Allow => Verdict::Go,
        Overlap::Skip if run.source != Source::Workflow && others.last_end.is_some_and(|end| end > run.release_at) => {
            Verdict::Skip
        }
        _ if ahead.is_empty() => Verdict::Go,
        Overlap::Skip if ahead.iter().all(|other| others.is_in_doubt(other, run.release_at)) => Verdict::Undecided,
        Overlap::Skip => Verdict::Skip,
        Overlap::Queue => Verdict::Queue { is_first: ahead.iter().all(|other| other.was_released || !other.settles) },
        Overlap::Replace => {
            let displaced = ahead.iter().filter(|other| other.was_released || other.follows_job());
            Verdict::Replace(displaced.map(|other| other.key.clone()).collect())
        }
    }
}
