//! The runs that this worker holds, from their claim to their end.

use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use tickline_schemas::limits::{ERROR_BYTES, cut_text};
use tickline_schemas::{Claim, Finished, Json, LogChunk, Outcome, ResultsRequest, Run, Subtasks, Time};
use tokio::sync::oneshot;

use super::clock::Clock;
use super::outbox::{BatchNumber, Outbox, listed_len};
use super::{Engine, RunId, after};
use crate::execution::{Ending, Execution};
use crate::handler::Call;
use crate::output::{Chunk, Log};
use crate::{Context, StopReason, lock};

/// A handler that is still there this long after it should have been dropped is blocking its thread.
const STUCK_AFTER: Duration = Duration::from_secs(3);
/// A run that was reported as started is handed back if slow handlers keep it from a slot for this long.
const ANNOUNCED_WAIT: Duration = Duration::from_secs(1);
/// A producer that times out on a slow broker may write a record twice, seconds apart. So many are known again.
const SPENT_DELIVERIES: usize = 100_000;

pub(super) enum Phase {
    /// For a slot, a token or a key.
    Waiting,
    /// It has its turn, and waits for its `started` to be acknowledged and its offset committed.
    Starting(BatchNumber),
    Running(Time, Instant),
    /// Its end is reported, but its handler goes on. It keeps its slot and its keys.
    Stuck,
}

pub(super) struct Held {
    pub(super) context: Context,
    pub(super) phase: Phase,
    /// Its offset is committed, or it has none.
    pub(super) claimed: bool,
    /// It was reported as started while it waited for a slot: in which batch, and when.
    pub(super) announced: Option<(BatchNumber, Instant)>,
    /// Those who wait for a page of results, by its first index.
    pub(super) readers: Vec<(u32, oneshot::Sender<Vec<Json>>)>,
    call: Option<Call>,
    lane: usize,
    /// Its timeout; once it is told to stop, when it counts as stuck.
    alarm: Option<Instant>,
}

impl Held {
    pub(super) fn new(context: Context, call: Call, lane: usize, claimed: bool) -> Self {
        Self {
            context,
            phase: Phase::Waiting,
            claimed,
            announced: None,
            readers: Vec::new(),
            call: Some(call),
            lane,
            alarm: None,
        }
    }

    pub(super) fn claim(&self, clock: &Clock) -> Claim {
        let run = &self.context.0.run;
        Claim { key: run.key.clone(), delivery: run.delivery, at: clock.now_for(run.fire_at) }
    }

    fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Running(..))
    }

    fn report_log(&self, take: fn(&mut Log) -> Vec<(u64, String)>, outbox: &mut Outbox) {
        for (offset, text) in take(&mut lock(&self.context.0.log)) {
            outbox.log(LogChunk::new(self.context.key(), self.context.delivery(), offset, &text));
        }
    }

    fn report_subtasks(&self, (first, items): Chunk, outbox: &mut Outbox) {
        outbox.subtasks(Subtasks { key: self.context.key().into(), delivery: self.context.delivery(), first, items });
    }
}

impl Engine {
    /// The ids of the runs that pass `test`, oldest first.
    pub(super) fn select(&self, test: impl Fn(&Held) -> bool) -> Vec<RunId> {
        self.runs.iter().filter(|(_, held)| test(held)).map(|(id, _)| *id).collect()
    }

    pub(super) fn identity(&self, run: &Run) -> u64 {
        self.identities.hasher().hash_one((&run.key, run.delivery))
    }

    pub(super) fn has_expired(&self, run: &Run) -> bool {
        run.start_by.is_some_and(|start_by| self.clock.now() > start_by)
    }

    pub(super) fn is_stuck(&self, key: &str) -> bool {
        self.stuck.iter().filter_map(|id| self.runs.get(id)).any(|held| held.context.key() == key)
    }

    /// Reports `started` for each run whose turn has come.
    pub(super) fn grant_turns(&mut self, now: Instant) {
        while let Some(id) = self.turns.grant(now) {
            if self.runs.get(&id).is_some_and(|held| self.has_expired(&held.context.0.run)) {
                self.end(id, Ending::of(Outcome::Expired));
            } else if let Some(held) = self.runs.get_mut(&id) {
                held.phase = Phase::Starting(match held.announced {
                    Some((batch, _)) => batch,
                    None => self.outbox.started(held.claim(&self.clock)),
                });
                self.starting.push(id);
            }
        }
    }

    /// Starts the handlers of the runs whose claims are complete.
    pub(super) fn launch_claimed(&mut self, now: Instant) {
        for id in std::mem::take(&mut self.starting) {
            let Some(held @ Held { phase: Phase::Starting(batch), .. }) = self.runs.get(&id) else { continue };
            if !held.claimed || !self.outbox.is_acknowledged(*batch) {
                self.starting.push(id);
            } else if self.has_expired(&held.context.0.run) {
                // The claim took long, as in an outage.
                self.end(id, Ending::of(Outcome::Expired));
            } else {
                self.launch(id, now);
            }
        }
    }

    fn launch(&mut self, id: RunId, now: Instant) {
        let Some(held) = self.runs.get_mut(&id) else { return };
        let Some(call) = held.call.take() else { return };
        let (context, cleanup_time) = (held.context.clone(), self.handlers[held.lane].cleanup_time);
        held.phase = Phase::Running(self.clock.now_for(context.fire_at()), now);
        self.set_alarm(id, context.timeout().map(|timeout| after(now, timeout)));
        self.turns.launched(id);
        let execution = Execution { context, call, cleanup_time, store: self.worker.store.clone() };
        self.runtime.spawn(execution.into_task(id, self.events.clone(), self.telemetry.clone()));
    }

    /// Tells a running handler to stop, unless it has been told.
    pub(super) fn stop(&mut self, id: RunId, reason: StopReason) {
        let Some(held) = self.runs.get(&id).filter(|held| held.is_running()) else { return };
        let shared = &held.context.0;
        if shared.reason().is_none() {
            shared.request_stop(reason);
            let cleanup =
                if shared.needs_cleanup_time() { self.handlers[held.lane].cleanup_time } else { Duration::ZERO };
            self.set_alarm(id, Some(after(Instant::now() + STUCK_AFTER, cleanup)));
        }
    }

    pub(super) fn ring_alarms(&mut self, now: Instant) {
        while let Some(&(_, id)) = self.alarms.first().filter(|(at, _)| *at <= now) {
            self.alarms.pop_first();
            let Some(held) = self.runs.get(&id) else { continue };
            let Some(reason) = held.context.0.reason() else {
                self.stop(id, StopReason::TimedOut);
                continue;
            };
            let advice = "the handler did not stop and may still be running; move blocking work to spawn_blocking";
            tracing::error!(run.key = held.context.key(), "{advice}");
            let mut ending = Ending::stopped(reason, &held.context);
            ending.error = ending.error.map(|why| format!("{why}; {advice}"));
            self.report_end_of(id, ending);
            self.runs.entry(id).and_modify(|held| held.phase = Phase::Stuck);
            self.stuck.insert(id);
            self.heartbeat_at = now;
        }
    }

    /// Once a second: sends logs, and gives up waiting runs that are too late, or were wrongly said to start.
    pub(super) fn sweep(&mut self, now: Instant) {
        // While Kafka is behind, logs wait where their size is bounded.
        if !self.outbox.is_backed_up() {
            let running = self.runs.values().filter(|held| held.is_running());
            running.for_each(|held| held.report_log(Log::take_if_due, &mut self.outbox));
        }
        for id in self.select(|held| matches!(held.phase, Phase::Waiting) && self.has_expired(&held.context.0.run)) {
            self.end(id, Ending::of(Outcome::Expired));
        }
        if !self.turns.is_full_of_handlers() {
            return;
        }
        let is_overdue = |held: &Held| held.announced.is_some_and(|(_, at)| now > at + ANNOUNCED_WAIT);
        for id in self.select(|held| matches!(held.phase, Phase::Waiting) && is_overdue(held)) {
            self.end(id, Ending::of(Outcome::Busy));
        }
    }

    pub(super) fn take_subtasks(&mut self, id: RunId, chunk: Chunk, reply: oneshot::Sender<()>) {
        if let Some(held) = self.runs.get(&id).filter(|held| held.is_running()) {
            held.report_subtasks(chunk, &mut self.outbox);
            self.outbox.confirm(reply);
        }
    }

    pub(super) fn ask_for_results(&mut self, id: RunId, first: u32, reply: oneshot::Sender<Vec<Json>>) {
        let Some(held) = self.runs.get_mut(&id).filter(|held| held.is_running()) else { return };
        held.readers.retain(|(_, reader)| !reader.is_closed());
        held.readers.push((first, reply));
        self.outbox.results_wanted(ResultsRequest { key: held.context.key().into(), first });
    }

    /// Reports the run's end, unless that was done when it got stuck, and frees what it holds.
    pub(super) fn end(&mut self, id: RunId, ending: Ending) {
        if !self.stuck.remove(&id) {
            self.report_end_of(id, ending);
        } else if let Some(held) = self.runs.get(&id) {
            tracing::info!(run.key = held.context.key(), "the handler that did not stop has ended");
        }
        self.forget(id);
    }

    pub(super) fn forget(&mut self, id: RunId) {
        self.set_alarm(id, None);
        self.turns.remove(id);
        if let Some(held) = self.runs.remove(&id) {
            let identity = self.identity(&held.context.0.run);
            if matches!(held.phase, Phase::Running(..) | Phase::Stuck) {
                self.spent.push_back(identity);
            } else {
                self.identities.remove(&identity);
            }
            if self.spent.len() > SPENT_DELIVERIES
                && let Some(oldest) = self.spent.pop_front()
            {
                self.identities.remove(&oldest);
            }
            self.listed_bytes -= listed_len(held.context.key());
        }
    }

    fn report_end_of(&mut self, id: RunId, ending: Ending) {
        let Some(held) = self.runs.get(&id) else { return };
        let (context, mut started_at, mut fan_out) = (held.context.clone(), None, None);
        if let Phase::Running(at, since) = held.phase {
            started_at = Some(at);
            let now = Instant::now();
            self.pace.note(now - since, now);
            held.report_log(Log::take, &mut self.outbox);
        }
        if ending.outcome == Outcome::Succeeded {
            let mut emitted = lock(&context.0.emitted);
            if let Some(chunk) = emitted.take_chunk() {
                held.report_subtasks(chunk, &mut self.outbox);
            }
            fan_out =
                Some((emitted.count, emitted.reduce.take())).filter(|(count, reduce)| *count > 0 || reduce.is_some());
        }
        self.report_ending(&context.0.run, started_at, ending, fan_out);
    }

    /// `fan_out` is a map step's number of subtasks and its reduce handler.
    pub(super) fn report_ending(
        &mut self,
        run: &Run,
        started_at: Option<Time>,
        ending: Ending,
        fan_out: Option<(u32, Option<String>)>,
    ) {
        let Ending { outcome, result, error, retry_after } = ending;
        let error = error.map(|error| cut_text(error, ERROR_BYTES));
        match outcome {
            Outcome::Failed
            | Outcome::FailedPermanently
            | Outcome::BadPayload
            | Outcome::Panicked
            | Outcome::TimedOut => {
                tracing::warn!(run.key = run.key, run.attempt = run.attempt, ?outcome, error, "the attempt failed");
            }
            _ => tracing::debug!(run.key = run.key, run.attempt = run.attempt, ?outcome, "the delivery ended"),
        }
        let (subtasks, reduce) = fan_out.unzip();
        let at = self.clock.now_for(run.fire_at);
        self.outbox.finished(Finished {
            key: run.key.clone(),
            delivery: run.delivery,
            outcome,
            started_at,
            // The clock may have been set back or corrected meanwhile.
            at: started_at.map_or(at, |started_at| at.max(started_at)),
            result,
            error,
            retry_after_ms: retry_after.map(super::millis),
            subtasks,
            reduce: reduce.flatten(),
        });
    }

    fn set_alarm(&mut self, id: RunId, at: Option<Instant>) {
        let Some(held) = self.runs.get_mut(&id) else { return };
        if let Some(old) = std::mem::replace(&mut held.alarm, at) {
            self.alarms.remove(&(old, id));
        }
        self.alarms.extend(at.map(|at| (at, id)));
    }
}
