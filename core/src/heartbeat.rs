//! What a worker's heartbeat, or the lack of one, says about the worker and the runs that it holds.
//!
//! Silence is measured by how far the tracker has read, never by the clock alone, so that an outage of Kafka or the
//! tracker's own lag is not taken for a dead worker.

use std::collections::{BTreeMap, HashSet};

use chrono::TimeDelta;
use tickline_schemas::{Claim, ClockAnswer, Control, Delivery, Heartbeat, WorkerState};

use crate::Time;
use crate::attempt::{self, Attempt};
use crate::run::Run;
use crate::vocabulary::{Reason, State};

/// For a worker that has claimed runs and never sent a heartbeat.
const DEFAULT_GRACE: TimeDelta = TimeDelta::seconds(10);

/// What the tracker last heard of a worker.
#[derive(Clone, Debug, Default)]
pub struct Worker {
    pub id: String,
    pub is_live: bool,
    /// It went silent, as opposed to saying goodbye.
    pub lost: bool,
    pub drain_wanted: bool,
    pub grace_ms: i64,
    /// By the worker's own clock.
    pub beat_at: Time,
    pub seen_at: Time,
}

/// A run that a worker has claimed, as read without a lock.
#[derive(Clone, Debug)]
pub struct Held {
    pub key: String,
    pub worker: String,
    pub since: Time,
    pub stopping: bool,
}

/// What follows from a heartbeat.
#[derive(Debug, Default)]
pub struct Heard {
    /// It must be stored. Otherwise it repeats an earlier one.
    pub is_news: bool,
    /// For this worker alone.
    pub answer: Option<Control>,
    /// Those of the runs that were taken back.
    pub attempts: Vec<Attempt>,
    /// What the worker lists and must stop.
    pub unwanted: Vec<Delivery>,
}

/// A heartbeat's time as it is stored.
pub fn stored_time(beat: &Heartbeat) -> Time {
    Time::from_timestamp_millis(beat.at.timestamp_millis()).unwrap_or(beat.at)
}

/// The runs that [`hear`] needs. Where a worker's list and the ledger agree there is nothing to do.
pub fn disputed_keys<'a>(worker: &str, beat: &'a Heartbeat, held: &'a [Held]) -> Vec<&'a str> {
    let listed: HashSet<&str> = beat.runs.iter().map(|run| run.key.as_str()).collect();
    let owned = held.iter().filter(|held| held.worker == worker);
    let agreed: HashSet<&str> = owned.clone().filter(|held| !held.stopping).map(|held| held.key.as_str()).collect();
    let unlisted = owned.map(|held| held.key.as_str()).filter(|key| !listed.contains(key));
    unlisted.chain(listed.difference(&agreed).copied()).collect()
}

/// Takes back at once what the worker holds and does not list, since its reports are in order.
pub fn hear(
    worker: &str,
    beat: &Heartbeat,
    known: Option<&Worker>,
    runs: &mut BTreeMap<String, Run>,
    now: Time,
) -> Heard {
    // Two heartbeats can share a millisecond, and the last of all must not be taken for a repetition.
    let is_new = known.is_none_or(|known| stored_time(beat) > known.beat_at) || beat.state == WorkerState::Offline;
    let mut heard = Heard { is_news: is_new || known.is_some_and(|known| known.lost), ..Heard::default() };
    if !is_new {
        return heard;
    }
    let drain = known.is_some_and(|known| known.drain_wanted) && beat.state == WorkerState::Online;
    let clock = beat.clock_wanted.then_some(ClockAnswer { asked_at: beat.at, now });
    heard.answer = (drain || clock.is_some()).then(|| Control { drain, clock, ..Control::default() });
    let listed: HashSet<&str> = beat.runs.iter().map(|run| run.key.as_str()).collect();
    for run in runs.values_mut().filter(|run| run.state.is_held() && run.worker.as_deref() == Some(worker)) {
        if !listed.contains(run.key.as_str()) {
            heard.attempts.extend(attempt::take_back(run, Reason::LostInTransit, now));
        }
    }
    for listed in &beat.runs {
        let Some(run) = runs.get_mut(&listed.key) else { continue };
        if attempt::is_unwanted(run, listed.delivery) {
            heard.unwanted.push(listed.clone());
        } else if run.state == State::Released {
            // Kafka lost the claim, and the run is alive: without this it would be sent again.
            let claim = Claim { key: listed.key.clone(), delivery: listed.delivery, at: now };
            attempt::claim(run, worker, &claim, State::Running, now);
        }
    }
    heard
}

/// How far the tracker has read a line's reports.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// Every report that Kafka acknowledged before this time has been applied.
    pub seen_until: Time,
    /// Kafka has taken reports since this time, so a worker's silence counts from here at the earliest.
    pub steady_since: Time,
}

impl Progress {
    /// Whether the worker has been silent for its whole grace period.
    pub fn finds_silent(self, worker: &Worker) -> bool {
        self.is_past(worker.seen_at, TimeDelta::milliseconds(worker.grace_ms))
    }

    /// Whether a run that `owner` claimed at `since` must be taken back. A claim is a sign of life too, also from a
    /// worker that is offline or has never sent a heartbeat.
    pub fn finds_abandoned(self, owner: Option<&Worker>, since: Time) -> bool {
        match owner {
            Some(worker) => !worker.is_live && self.is_past(since, TimeDelta::milliseconds(worker.grace_ms)),
            None => self.is_past(since, DEFAULT_GRACE),
        }
    }

    fn is_past(self, since: Time, grace: TimeDelta) -> bool {
        since.max(self.steady_since) + grace <= self.seen_until
    }
}
