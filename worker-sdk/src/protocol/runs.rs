//! The runs that this worker holds, from their claim to their end.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use tickline_schemas::limits::{ERROR_BYTES, cut_text};
use tickline_schemas::{Delivery, Finished, Outcome, Run, Subtasks, Time};

use super::clock::Clock;
use super::demand::Demand;
use super::messages::{Action, Arrival, Chunk, Ending, Moment, Now, RunId, StopReason, millis};
use super::outbox::{BatchNumber, Outbox, listed_len};
use super::pace::Pace;
use super::slots::Slots;

/// A handler that is still there this long after it should have been dropped is blocking its thread.
const STUCK_AFTER: Duration = Duration::from_secs(3);
/// A run that was reported as started is handed back if slow handlers keep it from a slot for this long.
const ANNOUNCED_WAIT: Duration = Duration::from_secs(1);
/// A movable run is handed back when handlers have kept it from a slot for this long. It is over the demand's lead.
const PATIENCE: Duration = Duration::from_millis(600);
/// How often waits and the demand are looked at, while they can change.
const LOOK_EVERY: Duration = Duration::from_millis(50);
/// A producer that times out on a slow broker may write a record twice, seconds apart. So many are known again.
const SPENT_DELIVERIES: usize = 100_000;
/// A heartbeat lists every run, and must fit one record.
const LISTED_BYTES: usize = 700 << 10;
/// What the longest key of a real job adds to a heartbeat.
const LONGEST_LISTED: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// For a slot, a token or a key.
    Waiting,
    /// It has its slot, and waits for its `started` to be acknowledged and its offset committed.
    Starting(BatchNumber),
    Running(Time, Moment),
    /// Its end is reported, but its handler goes on. It keeps its slot and its keys.
    Stuck,
}

struct Held<W> {
    run: Arc<Run>,
    phase: Phase,
    /// Until its handler starts.
    work: Option<(Arrival, W)>,
    /// It was reported as started while it waited for a slot: in which batch, and when.
    announced: Option<(BatchNumber, Moment)>,
    told_to_stop: Option<StopReason>,
    /// Its timeout; once it is told to stop, when it counts as stuck.
    alarm: Option<Moment>,
}

pub(super) struct Runs<W> {
    pub(super) clock: Clock,
    pub(super) outbox: Outbox,
    pub(super) actions: Vec<Action<W>>,
    slots: Slots,
    pace: Pace,
    pub(super) demand: Demand,
    /// The last run that came could be handed back, so the next probably can too.
    gets_movable: bool,
    look_at: Moment,
    held: BTreeMap<RunId, Held<W>>,
    last_id: RunId,
    uncommitted: BTreeSet<RunId>,
    starting: Vec<RunId>,
    stuck: BTreeSet<RunId>,
    alarms: BTreeSet<(Moment, RunId)>,
    /// A hash of the key and delivery of each held run, and of those in `spent`.
    identities: HashSet<u64>,
    /// The latest deliveries whose handlers have run, oldest first.
    spent: VecDeque<u64>,
    /// What the held runs add to a heartbeat.
    listed_bytes: usize,
}

impl<W> Runs<W> {
    pub(super) fn new(worker: String, slots: Slots, lanes: usize) -> Self {
        Self {
            clock: Clock::default(),
            outbox: Outbox::new(worker),
            actions: Vec::new(),
            slots,
            pace: Pace::default(),
            demand: Demand::new(lanes),
            gets_movable: false,
            look_at: Moment::ZERO,
            held: BTreeMap::new(),
            last_id: 0,
            uncommitted: BTreeSet::new(),
            starting: Vec::new(),
            stuck: BTreeSet::new(),
            alarms: BTreeSet::new(),
            identities: HashSet::new(),
            spent: VecDeque::new(),
            listed_bytes: 0,
        }
    }

    pub(super) fn set_time(&mut self, now: Now) {
        // A longer gap is the process standing still, which is no handler's doing.
        let passed = now.moment.saturating_sub(self.now()).min(2 * LOOK_EVERY);
        let share = self.slots.pass_time(passed, now.moment);
        self.demand.pass_time(now.moment, if self.gets_movable { share } else { 0.0 }, self.slots.has_free_slot());
        (self.clock.now, self.outbox.now) = (now, now.moment);
        self.pace.set_time(now.moment);
        self.outbox.is_busy = self.pace.is_busy();
    }

    /// How many more runs the worker should take.
    pub(super) fn room(&self) -> usize {
        let listable = LISTED_BYTES.saturating_sub(self.listed_bytes) / LONGEST_LISTED;
        let overflow = if self.gets_movable && self.demand.reads_on() { self.slots.overflow_room() } else { 0 };
        self.slots.room(self.pace.ahead(), self.now()).max(overflow).min(listable)
    }

    /// The most runs that the worker wants: of one lane, if that has limits of its own, or else in all.
    pub(super) fn wanted(&self, lane: Option<usize>) -> Option<usize> {
        let Some(lane) = lane else {
            let slots = self.slots.concurrency().saturating_sub(self.stuck.len());
            // Dealt runs fill each slot as it comes free, so the best run of all must be waiting here by then.
            return Some(slots.saturating_add(self.demand.ahead(None, slots).max(self.demand.is_clogged().into())));
        };
        self.slots.wanted(lane, |slots| self.demand.ahead(Some(lane), slots), self.now())
    }

    /// Hands back the runs that another worker might start sooner. Returns whether it was time to look.
    pub(super) fn look(&mut self) -> bool {
        if self.now() < self.look_at || !self.gets_movable {
            return false;
        }
        self.look_at = self.now() + LOOK_EVERY;
        if !self.demand.is_fast() {
            self.demand.note_waiting(self.slots.waiting(), self.slots.concurrency());
            let mut overdue = self.select(|_, held| {
                held.phase == Phase::Waiting && held.work.as_ref().is_some_and(|(arrival, _)| arrival.is_movable)
            });
            overdue.retain(|id| self.slots.kept_for(*id) >= PATIENCE);
            for id in overdue {
                self.demand.note_full();
                self.end(id, Ending::of(Outcome::Busy));
            }
        }
        true
    }

    pub(super) fn wake_at(&self) -> Option<Moment> {
        let alarm = self.alarms.first().map(|(at, _)| *at);
        let look = (self.gets_movable && !(self.held.is_empty() && self.demand.is_at_rest())).then_some(self.look_at);
        [alarm, look, self.slots.next_token(self.now()), self.pace.fades_at()].into_iter().flatten().min()
    }

    /// What a heartbeat lists: all whose end has not been reported.
    pub(super) fn listed(&self) -> Vec<Delivery> {
        let live = self.held.values().filter(|held| held.phase != Phase::Stuck);
        live.map(|held| Delivery { key: held.run.key.clone(), delivery: held.run.delivery }).collect()
    }

    pub(super) fn stuck(&self) -> usize {
        self.stuck.len()
    }

    pub(super) fn have_all_ended(&self) -> bool {
        self.held.len() == self.stuck.len()
    }

    pub(super) fn running(&self, id: RunId) -> Option<Arc<Run>> {
        self.held.get(&id).filter(|held| matches!(held.phase, Phase::Running(..))).map(|held| held.run.clone())
    }

    /// Whether this very delivery is held, or has lately run.
    pub(super) fn knows(&self, run: &Run) -> bool {
        self.identities.contains(&self.identity(run))
    }

    /// Whether the run would wait too long here: its handler's queue is full, or its last delivery is stuck.
    pub(super) fn is_busy_for(&self, run: &Run, lane: usize) -> bool {
        self.slots.is_crowded(lane) || self.stuck.iter().any(|id| self.held[id].run.key == run.key)
    }

    /// Claims a run: as `started` if it gets a slot, and else as `queued`.
    pub(super) fn add(&mut self, arrival: Arrival, lane: usize, work: W) {
        self.last_id += 1;
        let (id, run, is_direct, is_movable) =
            (self.last_id, arrival.run.clone(), arrival.is_direct, arrival.is_movable);
        self.gets_movable = is_movable || (is_direct && self.gets_movable);
        // The event, the payload's text and the payload's value.
        self.slots.add(id, &run, lane, 3 * arrival.event.len(), is_direct);
        self.identities.insert(self.identity(&run));
        self.listed_bytes += listed_len(&run.key);
        self.uncommitted.extend((!is_direct).then_some(id));
        let work = Some((arrival, work));
        self.held
            .insert(id, Held { run, phase: Phase::Waiting, work, announced: None, told_to_stop: None, alarm: None });
        self.grant_slots();
        let Some(held) = self.held.get_mut(&id).filter(|held| held.phase == Phase::Waiting) else { return };
        let claim = self.clock.claim(&held.run);
        // Behind quick handlers a slot is moments away, and a second report would cost more than that.
        let is_near = if is_movable { self.slots.waiting() <= self.pace.ahead() } else { !is_direct };
        if is_near && self.pace.ahead() > 0 && self.slots.lacks_only_a_slot(id) {
            held.announced = Some((self.outbox.started(claim), self.clock.now.moment));
        } else {
            self.outbox.queued(claim);
        }
    }

    /// Without its offset committed a run is not ours. It is left out of heartbeats, so the tracker takes it back.
    pub(super) fn settle_claim(&mut self, committed: Result<(), String>) {
        let ids = std::mem::take(&mut self.uncommitted);
        if let Err(error) = committed {
            tracing::warn!(error, runs = ids.len(), "dropping runs that could not be claimed; they will come again");
            self.outbox.hurry_heartbeat();
            ids.into_iter().for_each(|id| self.forget(id));
        }
    }

    /// Reports `started` for each run that gets a slot.
    pub(super) fn grant_slots(&mut self) {
        while let Some(id) = self.slots.grant(self.now()) {
            let Some(held) = self.held.get_mut(&id) else { continue };
            if self.clock.has_expired(&held.run) {
                self.end(id, Ending::of(Outcome::Expired));
            } else {
                let announced = held.announced.map(|(batch, _)| batch);
                held.phase =
                    Phase::Starting(announced.unwrap_or_else(|| self.outbox.started(self.clock.claim(&held.run))));
                self.starting.push(id);
            }
        }
    }

    /// Starts the handlers of the runs whose claims are complete.
    pub(super) fn start_claimed(&mut self) {
        let now = self.now();
        for id in std::mem::take(&mut self.starting) {
            let Some(held) = self.held.get_mut(&id) else { continue };
            let is_reported = matches!(held.phase, Phase::Starting(batch) if self.outbox.is_acknowledged(batch));
            if !is_reported || self.uncommitted.contains(&id) {
                self.starting.push(id);
            } else if self.clock.has_expired(&held.run) {
                // The claim took long, as in an outage.
                self.end(id, Ending::of(Outcome::Expired));
            } else if let Some((arrival, work)) = held.work.take() {
                held.phase = Phase::Running(self.clock.time_for(&held.run), now);
                self.set_alarm(id, arrival.run.timeout_ms.map(|timeout| now + Duration::from_millis(timeout)));
                self.slots.launched(id);
                self.actions.push(Action::Start(id, arrival, work));
            }
        }
    }

    /// Of the runs that are `meant`, ends those with no handler yet as `outcome`, and tells the others to stop.
    pub(super) fn stop_all(&mut self, meant: impl Fn(&Run) -> bool, outcome: Outcome, reason: StopReason) {
        self.end_all(outcome, |_, held| held.work.is_some() && meant(&held.run));
        for id in self.select(|_, held| meant(&held.run)) {
            self.stop(id, reason);
        }
    }

    pub(super) fn return_waiting(&mut self) {
        self.end_all(Outcome::Returned, |_, held| held.phase == Phase::Waiting);
    }

    /// Puts off the moment at which a handler that was told to stop counts as stuck.
    pub(super) fn allow_cleanup(&mut self, id: RunId, time: Duration) {
        if self.running(id).is_some() {
            self.set_alarm(id, Some(time.saturating_add(self.now() + STUCK_AFTER)));
        }
    }

    pub(super) fn ring_alarms(&mut self) {
        while let Some(&(_, id)) = self.alarms.first().filter(|(at, _)| *at <= self.now()) {
            self.alarms.pop_first();
            let held = &self.held[&id];
            let Some(reason) = held.told_to_stop else {
                self.stop(id, StopReason::TimedOut);
                continue;
            };
            let advice = "the handler did not stop and may still be running; move blocking work to spawn_blocking";
            tracing::error!(run.key = held.run.key, "{advice}");
            let mut ending = Ending::stopped(reason, &held.run);
            ending.error = ending.error.map(|why| format!("{why}; {advice}"));
            self.report_end(&held.run.clone(), held.phase, ending);
            self.held.entry(id).and_modify(|held| held.phase = Phase::Stuck);
            self.stuck.insert(id);
            self.outbox.hurry_heartbeat();
        }
    }

    /// Gives up waiting runs that are too late, or were wrongly said to start.
    pub(super) fn sweep(&mut self) {
        self.end_all(Outcome::Expired, |clock, held| held.phase == Phase::Waiting && clock.has_expired(&held.run));
        if self.slots.is_full_of_handlers() {
            self.end_all(Outcome::Busy, |clock, held| {
                held.phase == Phase::Waiting
                    && held.announced.is_some_and(|(_, at)| clock.now.moment > at + ANNOUNCED_WAIT)
            });
        }
    }

    /// Reports the run's end, unless that was done when it got stuck, and frees what it holds.
    pub(super) fn end(&mut self, id: RunId, ending: Ending) {
        let Some(held) = self.held.get(&id) else { return };
        if let (Phase::Running(_, since), Some(lane)) = (held.phase, self.slots.lane_of(id)) {
            self.demand.note_end(lane, self.clock.now.moment - since);
        }
        if self.stuck.remove(&id) {
            tracing::info!(run.key = held.run.key, "the handler that did not stop has ended");
        } else {
            self.report_end(&held.run.clone(), held.phase, ending);
        }
        self.forget(id);
    }

    /// Answers a run that the worker does not take.
    pub(super) fn refuse(&mut self, run: &Run, ending: Ending) {
        self.report_end(run, Phase::Waiting, ending);
    }

    pub(super) fn report_subtasks(&mut self, run: &Run, (first, items): Chunk) {
        self.outbox.subtasks(Subtasks { key: run.key.clone(), delivery: run.delivery, first, items });
    }

    fn report_end(&mut self, run: &Run, phase: Phase, ending: Ending) {
        use Outcome::{BadPayload, Failed, FailedPermanently, Panicked, TimedOut};
        let Ending { outcome, result, error, retry_after, mut fan_out, nothing_to_do } = ending;
        let error = error.map(|error| cut_text(error, ERROR_BYTES));
        if matches!(outcome, Failed | FailedPermanently | BadPayload | Panicked | TimedOut) {
            tracing::warn!(run.key = run.key, run.attempt = run.attempt, ?outcome, error, "the attempt failed");
        } else {
            tracing::debug!(run.key = run.key, run.attempt = run.attempt, ?outcome, "the delivery ended");
        }
        let (mut started_at, mut at) = (None, self.clock.time_for(run));
        if let Phase::Running(time, since) = phase {
            self.pace.note(self.now() - since);
            // The clock may have been set back or corrected meanwhile.
            (started_at, at) = (Some(time), at.max(time));
        }
        if let Some(chunk) = fan_out.as_mut().and_then(|fan_out| fan_out.unreported.take()) {
            self.report_subtasks(run, chunk);
        }
        let (subtasks, reduce) = fan_out.map_or((None, None), |fan_out| (Some(fan_out.count), fan_out.reduce));
        let (key, delivery, retry_after_ms) = (run.key.clone(), run.delivery, retry_after.map(millis));
        let end = Finished {
            key,
            delivery,
            outcome,
            started_at,
            at,
            result,
            error,
            retry_after_ms,
            subtasks,
            reduce,
            nothing_to_do,
        };
        self.outbox.finished(end);
    }

    /// Tells a running handler to stop, unless it has been told.
    fn stop(&mut self, id: RunId, reason: StopReason) {
        if let Some(held @ Held { phase: Phase::Running(..), told_to_stop: None, .. }) = self.held.get_mut(&id) {
            held.told_to_stop = Some(reason);
            self.actions.push(Action::Stop(id, reason));
            self.allow_cleanup(id, Duration::ZERO);
        }
    }

    fn forget(&mut self, id: RunId) {
        self.set_alarm(id, None);
        self.slots.remove(id);
        let Some(held) = self.held.remove(&id) else { return };
        self.listed_bytes -= listed_len(&held.run.key);
        let identity = self.identity(&held.run);
        let forgotten = if held.work.is_some() {
            Some(identity)
        } else {
            self.spent.push_back(identity);
            (self.spent.len() > SPENT_DELIVERIES).then(|| self.spent.pop_front()).flatten()
        };
        if let Some(identity) = forgotten {
            self.identities.remove(&identity);
        }
    }

    fn end_all(&mut self, outcome: Outcome, test: impl Fn(&Clock, &Held<W>) -> bool) {
        self.select(test).into_iter().for_each(|id| self.end(id, Ending::of(outcome)));
    }

    /// Oldest first.
    fn select(&self, test: impl Fn(&Clock, &Held<W>) -> bool) -> Vec<RunId> {
        self.held.iter().filter(|(_, held)| test(&self.clock, held)).map(|(id, _)| *id).collect()
    }

    fn set_alarm(&mut self, id: RunId, at: Option<Moment>) {
        let Some(held) = self.held.get_mut(&id) else { return };
        if let Some(old) = std::mem::replace(&mut held.alarm, at) {
            self.alarms.remove(&(old, id));
        }
        self.alarms.extend(at.map(|at| (at, id)));
    }

    fn identity(&self, run: &Run) -> u64 {
        self.identities.hasher().hash_one((&run.key, run.delivery))
    }

    fn now(&self) -> Moment {
        self.clock.now.moment
    }
}
