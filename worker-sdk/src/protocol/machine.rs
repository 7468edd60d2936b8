//! One worker's life: what each event leads to, each record's answer, heartbeats, and leaving.

use std::collections::HashMap;
use std::time::Duration;

use tickline_bus::Record;
use tickline_schemas::{
    Capacity, Checkpoint, Heartbeat, LogChunk, Outcome, Progress, ResultsRequest, Run, Undecodable, WorkerState,
};

use super::cancels::Cancels;
use super::messages::{Action, Arrival, Ending, Event, Moment, Now, RunId, StopReason, millis};
use super::outbox::BatchNumber;
use super::records;
use super::runs::Runs;
use super::slots::{Limits, Slots};

const SWEEP_EVERY: Duration = Duration::from_secs(1);
/// A change of capacity brings the next heartbeat forward, but no nearer to the last than this.
const BEATS_APART: Duration = Duration::from_millis(200);
/// How long an idle worker still waits for Kafka, if no result depends on it.
const FAREWELL_WAIT: Duration = Duration::from_secs(6);

/// Reads a payload for the handler of a lane, or says why it does not fit.
type Prepare<W> = Box<dyn Fn(usize, &str) -> Result<W, String>>;

pub(crate) struct Config<W> {
    pub(crate) id: String,
    pub(crate) host: String,
    pub(crate) concurrency: usize,
    pub(crate) drain_timeout: Duration,
    pub(crate) grace: Duration,
    /// Each handler has a lane, which is its index here.
    pub(crate) limits: Vec<Limits>,
    /// The names of the first lanes.
    pub(crate) names: Vec<String>,
    pub(crate) fallback_lane: Option<usize>,
    pub(crate) script_lane: Option<usize>,
    pub(crate) prepare: Prepare<W>,
}

/// Call [`handle`](Self::handle) for what has happened, then [`advance`](Self::advance) and carry out its actions. Then
/// wait for the next event, or until [`wake_at`](Self::wake_at).
pub(crate) struct Machine<W> {
    config: Config<W>,
    lanes: HashMap<String, usize>,
    runs: Runs<W>,
    cancels: Cancels,
    /// Runs that have not had their answer: from the partitions, and from the control topic.
    offered: Option<Vec<Result<Arrival, Undecodable>>>,
    direct: Vec<Arrival>,
    partitions: Vec<u32>,
    /// What the last heartbeat said, and when.
    told: (Capacity, Moment),
    /// The batch that has the answers to the last records.
    commit_after: Option<BatchNumber>,
    sweep_at: Moment,
    state: WorkerState,
    /// While draining, until when handlers may run. Once offline, until when Kafka may take the last reports.
    deadline: Moment,
    intake_closed: bool,
    said_offline: bool,
}

impl<W> Machine<W> {
    pub(crate) fn new(config: Config<W>) -> Self {
        Self {
            lanes: config.names.iter().cloned().zip(0..).collect(),
            runs: Runs::new(config.id.clone(), Slots::new(config.concurrency, &config.limits), config.limits.len()),
            config,
            cancels: Cancels::default(),
            offered: None,
            direct: Vec::new(),
            partitions: Vec::new(),
            told: Default::default(),
            commit_after: None,
            sweep_at: Moment::ZERO,
            state: WorkerState::Online,
            deadline: Moment::ZERO,
            intake_closed: false,
            said_offline: false,
        }
    }

    pub(crate) fn handle(&mut self, event: Event, now: Now) {
        self.runs.set_time(now);
        match event {
            Event::Records(offered) => self.offered = Some(offered.into_iter().map(records::run).collect()),
            Event::Committed(outcome) => self.runs.settle_claim(outcome),
            Event::Assigned(partitions) => {
                self.partitions = partitions;
                self.announce_capacity();
            }
            Event::IntakeClosed => self.intake_closed = true,
            Event::OldControl(record) => self.obey(&record, true, now),
            Event::Control(record) => self.obey(&record, false, now),
            Event::Acknowledged => self.runs.outbox.acknowledge(),
            Event::Logged(id, offset, text) => {
                let Some(run) = self.runs.running(id) else { return };
                self.runs.outbox.log(LogChunk::new(&run.key, run.delivery, offset, &text));
            }
            Event::Progressed(id, done, total, note) => {
                let Some(run) = self.runs.running(id) else { return };
                self.runs.outbox.progress(Progress { key: run.key.clone(), delivery: run.delivery, done, total, note });
            }
            Event::Saved(id, value) => {
                let Some(run) = self.runs.running(id) else { return };
                self.runs.outbox.checkpoint(Checkpoint { key: run.key.clone(), delivery: run.delivery, value });
            }
            Event::Emitted(id, chunk) => {
                let Some(run) = self.runs.running(id) else { return };
                self.runs.report_subtasks(&run, chunk);
                self.runs.outbox.hurry();
            }
            Event::ResultsWanted(id, first) => {
                let Some(run) = self.runs.running(id) else { return };
                self.runs.outbox.results_wanted(ResultsRequest { key: run.key.clone(), first });
            }
            Event::CleaningUp(id, time) => self.runs.allow_cleanup(id, time),
            Event::Ended(id, ending) => self.runs.end(id, ending),
            Event::Leave => self.leave(now.moment),
            Event::Hurry => {
                self.leave(now.moment);
                self.deadline = now.moment;
            }
        }
    }

    /// Does all that has become possible.
    pub(crate) fn advance(&mut self, now: Now) -> Vec<Action<W>> {
        self.runs.set_time(now);
        if self.has_left(now.moment) {
            return vec![Action::Exit(self.runs.outbox.unreported_endings())];
        }
        if self.commit_after.take_if(|batch| self.runs.outbox.is_acknowledged(*batch)).is_some() {
            self.runs.actions.push(Action::Commit);
        }
        if self.state == WorkerState::Draining && now.moment >= self.deadline {
            self.runs.stop_all(|_| true, Outcome::Returned, StopReason::Draining);
        }
        self.runs.ring_alarms();
        self.runs.grant_slots();
        if now.moment >= self.sweep_at {
            self.sweep_at = now.moment + SWEEP_EVERY;
            self.runs.sweep();
            // While Kafka is behind, logs wait where their size is bounded.
            self.runs.actions.extend((!self.runs.outbox.is_backed_up()).then_some(Action::CollectLogs));
        }
        self.runs.start_claimed();
        self.runs.grant_slots();
        self.answer_arrivals();
        if self.runs.look() {
            self.announce_capacity();
        }
        if self.state == WorkerState::Draining && self.runs.have_all_ended() {
            let until = if self.runs.outbox.unreported_endings() > 0 { self.deadline } else { now.moment };
            self.enter(WorkerState::Offline, until.max(now.moment + FAREWELL_WAIT));
        }
        self.send(now);
        std::mem::take(&mut self.runs.actions)
    }

    /// How many records to take now.
    pub(crate) fn room(&self) -> usize {
        if self.state == WorkerState::Online && !self.runs.outbox.is_backed_up() { self.runs.room() } else { 0 }
    }

    /// When to advance, if nothing happens before.
    pub(crate) fn wake_at(&self) -> Moment {
        // A drain that is past its deadline waits for the handlers that it has stopped.
        let is_ahead = self.state == WorkerState::Offline || self.deadline > self.runs.clock.now.moment;
        let deadline = is_ahead.then_some(self.deadline);
        let moments = [self.runs.outbox.due(), self.runs.wake_at(), self.runs.clock.unsure_until(), deadline];
        moments.into_iter().flatten().fold(self.sweep_at, Moment::min)
    }

    /// False once the run's end is reported, even if its handler goes on.
    pub(crate) fn is_running(&self, id: RunId) -> bool {
        self.runs.running(id).is_some()
    }

    /// Of an old message for all workers, a drain or a run has had its moment. Only cancels outlive theirs.
    fn obey(&mut self, record: &Record, is_old: bool, now: Now) {
        let Some(message) = records::control(record, &self.config.id) else { return };
        let is_current = message.worker.is_some() || !is_old;
        if let Some(answer) = message.clock.filter(|_| message.worker.is_some()) {
            self.runs.clock.learn(answer, now.wall);
        }
        if !message.cancel.is_empty() {
            message.cancel.iter().for_each(|cancel| self.cancels.add(cancel));
            let is_cancelled = |run: &Run| self.cancels.covers(&run.key, run.delivery);
            self.runs.stop_all(is_cancelled, Outcome::Cancelled, StopReason::Cancelled);
        }
        self.direct.extend(message.run.filter(|_| is_current).map(|event| records::direct(event, record)));
        self.runs.actions.extend(message.results.map(Action::Results));
        if message.drain && is_current {
            self.leave(now.moment);
        }
    }

    /// Answers what has arrived, unless that takes a `start_by` and the clock's first answer is still awaited.
    fn answer_arrivals(&mut self) {
        let mut arrivals = self.offered.iter().flatten().flatten().chain(&self.direct);
        if self.state != WorkerState::Online {
            self.runs.actions.extend(self.offered.take().map(|_| Action::Decline));
        } else if self.runs.clock.unsure_until().is_some() && arrivals.any(|arrival| arrival.run.start_by.is_some()) {
            return;
        }
        std::mem::take(&mut self.direct).into_iter().for_each(|arrival| self.answer(arrival));
        let Some(offered) = self.offered.take() else { return };
        for arrival in offered {
            match arrival {
                Ok(arrival) => self.answer(arrival),
                Err(record) => {
                    let Undecodable { partition, offset, error, .. } = &record;
                    tracing::warn!(partition, offset, error, "setting aside a record that is no run");
                    self.runs.outbox.undecodable(record);
                }
            }
        }
        self.commit_after = Some(self.runs.outbox.hurry());
    }

    fn answer(&mut self, arrival: Arrival) {
        if self.runs.knows(&arrival.run) {
            return tracing::debug!(run.key = arrival.run.key, "ignoring a second copy of a delivery");
        }
        match self.examine(&arrival) {
            Ok((lane, work)) => self.runs.add(arrival, lane, work),
            Err(ending) => self.runs.refuse(&arrival.run, *ending),
        }
    }

    /// The run's handler, with the payload read; or why the run ends here.
    fn examine(&self, Arrival { run, is_direct, is_movable, .. }: &Arrival) -> Result<(usize, W), Box<Ending>> {
        if self.cancels.covers(&run.key, run.delivery) {
            return Err(Ending::of(Outcome::Cancelled).into());
        }
        if self.state != WorkerState::Online {
            return Err(Ending::of(Outcome::Returned).into());
        }
        let lane = self.lane_of(run).map_err(|why| Ending::because(Outcome::NoHandler, why))?;
        if self.runs.clock.has_expired(run) {
            return Err(Ending::of(Outcome::Expired).into());
        }
        if (*is_movable || (!is_direct && run.routing_key.is_none())) && self.runs.is_busy_for(run, lane) {
            return Err(Ending::of(Outcome::Busy).into());
        }
        let work = (self.config.prepare)(lane, run.payload.get()).map_err(|why| {
            Ending::because(Outcome::BadPayload, format!("the payload does not fit handler {:?}: {why}", run.handler))
        })?;
        Ok((lane, work))
    }

    fn lane_of(&self, run: &Run) -> Result<usize, String> {
        let id = &self.config.id;
        if run.script.is_some() {
            return self.config.script_lane.ok_or_else(|| {
                format!("the job has a script, and worker {id} runs none; start a worker with --allow-scripts")
            });
        }
        let lane = self.lanes.get(&run.handler).copied().or(self.config.fallback_lane);
        lane.ok_or_else(|| format!("worker {id} has no handler named {:?}", run.handler))
    }

    /// Each handler as a heartbeat lists it, with its lane.
    fn listed_handlers(&self) -> impl Iterator<Item = (&str, usize)> {
        let Config { names, script_lane, fallback_lane, .. } = &self.config;
        let wildcards = [script_lane.map(|lane| ("#!", lane)), fallback_lane.map(|lane| ("*", lane))];
        names.iter().map(String::as_str).zip(0..).chain(wildcards.into_iter().flatten())
    }

    fn capacity(&self) -> Capacity {
        let wanted = |lane| self.runs.wanted(lane).map(|runs| runs.try_into().unwrap_or(u32::MAX));
        let limited = self.listed_handlers().filter_map(|(name, lane)| Some((name.to_owned(), wanted(Some(lane))?)));
        Capacity {
            runs: wanted(None).unwrap_or(0),
            handlers: limited.collect(),
            partitions: if self.runs.demand.is_clogged() { Vec::new() } else { self.partitions.clone() },
            full: self.runs.demand.is_full(),
        }
    }

    /// Brings the next heartbeat forward, if the last has become misleading.
    fn announce_capacity(&mut self) {
        let (new, (old, told_at)) = (self.capacity(), &self.told);
        let is_off = |(new, old): (&u32, &u32)| new.abs_diff(*old) > old / 4;
        let mut counts = new.handlers.values().zip(old.handlers.values()).chain([(&new.runs, &old.runs)]);
        if new.full != old.full || new.partitions != old.partitions || counts.any(is_off) {
            let outbox = &mut self.runs.outbox;
            outbox.heartbeat_at = outbox.heartbeat_at.min(outbox.now.max(*told_at + BEATS_APART));
        }
    }

    /// Sends the open batch if it is due, with a heartbeat after all its events if that is.
    fn send(&mut self, now: Now) {
        if self.runs.outbox.due().is_none_or(|due| due > now.moment) {
            return;
        }
        if self.runs.outbox.heartbeat_at <= now.moment {
            self.told = (self.capacity(), now.moment);
            let handlers = self.listed_handlers().map(|(name, _)| name.to_owned()).collect();
            let Self { config, runs, .. } = self;
            runs.outbox.heartbeat_at = now.moment.saturating_add(config.grace / 5);
            self.said_offline = self.state == WorkerState::Offline;
            let heartbeat = Heartbeat {
                at: now.wall,
                state: self.state,
                handlers,
                concurrency: config.concurrency.try_into().unwrap_or(u32::MAX),
                runs: runs.listed(),
                grace_ms: millis(config.grace),
                host: config.host.clone(),
                client: concat!("tickline-worker/", env!("CARGO_PKG_VERSION")).into(),
                stuck: runs.stuck() as u32,
                clock_wanted: !self.said_offline && runs.clock.ask(),
                clock_offset_ms: runs.clock.offset_ms(),
                capacity: Some(self.told.0.clone()),
            };
            runs.outbox.heartbeat(heartbeat);
        }
        self.runs.actions.push(Action::Send(self.runs.outbox.seal()));
    }

    /// Leaving goes: intake first, then a bounded wait for handlers, and the last heartbeat last.
    fn leave(&mut self, now: Moment) {
        if self.state == WorkerState::Online {
            self.enter(WorkerState::Draining, now.saturating_add(self.config.drain_timeout));
            self.runs.actions.push(Action::CloseIntake);
            self.runs.return_waiting();
            tracing::info!(running = self.runs.listed().len(), "the worker is draining");
        }
    }

    fn has_left(&self, now: Moment) -> bool {
        let is_done = self.said_offline && self.runs.outbox.is_empty() && self.intake_closed;
        self.state == WorkerState::Offline && (is_done || now >= self.deadline)
    }

    fn enter(&mut self, state: WorkerState, deadline: Moment) {
        (self.state, self.deadline) = (state, deadline);
        self.runs.outbox.hurry_heartbeat();
    }
}
