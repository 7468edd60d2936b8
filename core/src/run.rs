//! A run's row, and the moves between its states that several rules share.

use chrono::TimeDelta;
use tickline_schemas::{Delivery, key, limits};
use xxhash_rust::xxh3::xxh3_64;

use crate::Time;
use crate::definition::JobId;
use crate::policy::{MISFIRE_AFTER, jittered_backoff};
use crate::queue::NO_TENANT;
use crate::vocabulary::{Kind, Queue, Reason, Slot, Source, State};

/// A run that is still `sent` this long before its release has missed the gate.
const RESEND_LEAD: TimeDelta = TimeDelta::milliseconds(700);
const FIRST_RESEND: TimeDelta = TimeDelta::seconds(2);
const RESEND_CAP: TimeDelta = TimeDelta::seconds(30);
/// How long a run waits for a worker that has its handler.
pub const HANDLER_WAIT: TimeDelta = TimeDelta::minutes(10);
/// A waiting run is looked at this long after a deadline, when that has surely passed.
const PAST_DEADLINE: TimeDelta = TimeDelta::milliseconds(100);

/// One occurrence of a job, or one child of a fan-out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    pub key: String,
    pub job: JobId,
    pub fire_at: Time,
    /// The fire time plus jitter; for a run that was asked for, the time of asking.
    pub release_at: Time,
    pub source: Source,
    pub kind: Kind,
    pub version: u32,
    pub definition_hash: u64,
    pub handler: String,
    /// The size of its payload and script.
    pub bytes: u32,
    pub priority: i32,
    pub tenant: Option<String>,
    /// Stands for its routing key.
    pub route: Option<u64>,
    /// The routing key that an edit has just taken from it, whose next run must be called. It is not stored.
    pub left_route: Option<u64>,

    pub state: State,
    /// When it next needs attention, or since when it has been out. Once it is final, retention counts from here.
    pub due_at: Option<Time>,
    /// If it has not started by then, it is a misfire.
    pub stale_at: Option<Time>,
    pub expires_at: Option<Time>,
    /// Since when no worker has had its handler.
    pub waiting_since: Option<Time>,
    /// It has been released once, so edits of the job no longer reach it.
    pub was_released: bool,
    /// An operator brought it back, so it no longer needs its job.
    pub replayed: bool,
    /// It has had a slot: for a routing key, a shared limit, or room on a worker.
    pub limited: bool,
    /// Set while it waits for a limit or a worker, and for nothing else.
    pub queue: Option<Queue>,
    /// No later occurrence of its job is out, and under an overlap policy none can be while this one waits.
    pub is_next: bool,
    /// Its end matters to other runs.
    pub settles: bool,
    pub delivery: u32,
    /// Attempts used up.
    pub failures: u32,
    /// Those of `failures` that came before the last replay.
    pub forgiven: u32,
    pub deaths: u32,
    /// Resends and hand-backs in a row, for their backoff.
    pub waits: u32,

    pub parent_key: Option<String>,
    pub shard: Option<u32>,
    pub shards: Option<u32>,
    /// How many children it has or will have, apart from a reduce step.
    pub children: Option<u32>,
    /// How many of a map step's subtasks are runs by now.
    pub expanded: Option<u32>,
    pub reduce: Option<String>,
    /// The last fire time of the skipped stretch that this row stands for.
    pub skipped_until: Option<Time>,
    /// How many occurrences it stands for: more than one in a skipped stretch.
    pub occurrences: u32,

    /// It was told to stop, and is cancelled for this reason when it has.
    pub stopping: Option<Reason>,
    pub reason: Option<Reason>,
    pub worker: Option<String>,
    /// JSON: every worker that this part of a broadcast has been meant for. One that was taken for dead may still run it.
    pub meant_for: Option<String>,
    pub released_at: Option<Time>,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    pub error: Option<String>,
    /// Written with a success. It is large, so it is read only where it is needed.
    pub result: Option<String>,
    /// JSON: `done`, `total` and perhaps a `note`.
    pub progress: Option<String>,
    /// Like the result, it is read only where it is needed. It counts only while it has a size.
    pub checkpoint: Option<String>,
    pub checkpoint_bytes: u32,
    /// What an operator gave it in place of its job's payload. It is read only where it is needed.
    pub payload: Option<String>,
    /// What was given to the manual run that it is, or follows from. It is read only where it is needed.
    pub workflow_payload: Option<String>,
    /// At least the size of those two, its own or those of the run that it is a child of. 0 if it has neither.
    pub given_bytes: u32,
    /// It has failed, and is no dead letter any more.
    pub discarded: bool,
}

/// Compared field by field.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReleaseOrder<'a> {
    release_at: Time,
    fire_at: Time,
    key: &'a str,
}

impl Run {
    /// A blank run, still to be bound to a version of its job.
    pub fn new(job: JobId, key: String, fire_at: Time, source: Source) -> Self {
        Self { key, job, fire_at, release_at: fire_at, source, delivery: 1, occurrences: 1, ..Self::default() }
    }

    /// Its present delivery, as workers name it.
    pub fn as_delivery(&self) -> Delivery {
        Delivery { key: self.key.clone(), delivery: self.delivery }
    }

    /// Of the runs that may go, the least goes first.
    pub fn release_order(&self) -> ReleaseOrder<'_> {
        ReleaseOrder { release_at: self.release_at, fire_at: self.fire_at, key: &self.key }
    }

    /// Whether an edit or a pause of the job still applies to it.
    pub fn follows_job(&self) -> bool {
        !self.was_released
            && !self.replayed
            && self.kind == Kind::Job
            && matches!(self.source, Source::Schedule | Source::RunAt | Source::Workflow)
    }

    /// Whether it ended only because its job no longer had this occurrence. Planning may bring it back.
    pub fn is_withdrawn(&self) -> bool {
        use Reason::{JobChanged, JobDeleted, JobInvalid, JobPaused, NonWorkingDay};
        self.state == State::Cancelled
            && self.follows_job()
            && matches!(self.reason, Some(JobChanged | JobPaused | JobDeleted | JobInvalid | NonWorkingDay))
    }

    /// The misfire deadline, if a worker should enforce it.
    ///
    /// A run whose successor is over a minute away has none: with the workers gone it is the one that fires once
    /// when they return, and the gate skips its successors.
    pub fn misfire_deadline(&self) -> Option<Time> {
        self.stale_at.filter(|stale_at| *stale_at <= self.release_at + MISFIRE_AFTER * 2)
    }

    /// After this time a worker must not start it.
    pub fn start_by(&self) -> Option<Time> {
        self.misfire_deadline().into_iter().chain(self.expires_at).min()
    }

    /// Makes it a run of another definition. What it has done so far was other work.
    pub fn redefine(&mut self, version: u32, hash: u64) {
        if hash != self.definition_hash {
            (self.progress, self.checkpoint_bytes) = (None, 0);
        }
        (self.version, self.definition_hash) = (version, hash);
    }

    /// Has it run with `payload`. What it has done so far was other work.
    pub fn give_payload(&mut self, payload: &str) {
        (self.payload, self.progress, self.checkpoint_bytes) = (Some(payload.to_owned()), None, 0);
        self.given_bytes = self.given_bytes.saturating_add(payload.len() as u32);
    }

    /// Lets its handler see what was given to the manual run of its workflow.
    pub fn give_workflow_payload(&mut self, payload: Option<&str>) {
        self.workflow_payload = payload.map(str::to_owned);
        self.given_bytes += payload.map_or(0, str::len) as u32;
    }

    /// Whether it is a later step of a rerun. Where the rerun has no run of a parent, an earlier run stands in.
    pub fn is_rerun_step(&self) -> bool {
        self.source == Source::Backfill && !key::manual_part(&self.key).is_empty()
    }

    /// Stands for its tenant.
    pub fn tenant_id(&self) -> u64 {
        // Odd and with the top bit clear, so that it is neither `ALL_TENANTS` nor `NO_TENANT`.
        self.tenant.as_ref().map_or(NO_TENANT, |tenant| (xxh3_64(tenant.as_bytes()) >> 1) | 1)
    }

    /// Whether it waits for a limit or a worker, and for nothing else. The first release says so by the reason alone.
    pub fn is_in_queue(&self) -> bool {
        self.state == State::Waiting && (self.queue.is_some() || self.reason == Some(Reason::Throttled))
    }

    /// How it stands to its routing key, the shared limits and the workers' room.
    pub fn slot(&self) -> Option<Slot> {
        use Reason::{Overlap, Snoozed, WaitingForParent};
        match self.state {
            _ if !self.limited => None,
            _ if self.is_in_queue() => Some(Slot::Throttled),
            State::Released | State::Queued => Some(Slot::Unstarted),
            State::Running => Some(Slot::Running),
            _ if self.route.is_none() => None,
            State::Waiting if matches!(self.reason, Some(Overlap | Snoozed | WaitingForParent)) => Some(Slot::Left),
            State::Sent | State::Waiting => Some(Slot::Behind),
            _ => Some(Slot::Left),
        }
    }

    /// Whether its present state has consequences, apart from those for jobs that depend on its job.
    pub fn needs_settling(&self) -> bool {
        let stopped_on_its_way = self.state == State::Cancelled && self.was_released;
        self.stopping.is_some()
            || self.state == State::Joining
            || (self.state.is_final() && (self.settles || self.parent_key.is_some() || stopped_on_its_way))
    }

    /// Whether its present state may give admission something to do: for itself, or with the slot that it has left.
    pub fn wakes_admission(&self) -> bool {
        let has_time = matches!(self.state, State::Waiting | State::Retrying) && self.due_at.is_some();
        has_time || (self.limited && !matches!(self.state, State::Sent | State::Released))
    }

    /// Marks it as on its way to the gate, and sets when to send it again.
    pub fn send(&mut self, now: Time) {
        self.state = State::Sent;
        self.reason = None;
        let patience = jittered_backoff(&self.key, FIRST_RESEND, self.waits, RESEND_CAP);
        self.due_at = Some((self.release_at - RESEND_LEAD).max(now + patience));
    }

    /// Keeps it in MySQL. With no `until`, something else must wake it.
    pub fn wait(&mut self, reason: Option<Reason>, until: Option<Time>) {
        self.state = State::Waiting;
        self.reason = reason;
        self.due_at = until;
        self.queue = None;
    }

    /// Has it wait until it is woken, until `recheck`, or until it can no longer start.
    pub fn park(&mut self, reason: Reason, recheck: Option<Time>) {
        let no_handler = self.waiting_since.filter(|_| reason == Reason::NoHandler).map(|since| since + HANDLER_WAIT);
        let deadlines = [self.expires_at, self.stale_at.filter(|_| !self.was_released), no_handler];
        self.wait(Some(reason), deadlines.into_iter().flatten().map(|at| at + PAST_DEADLINE).chain(recheck).min());
    }

    /// Has admission look at it by `time`, if it waits. An earlier look stays.
    pub fn look_by(&mut self, time: Time) {
        if self.state == State::Waiting {
            self.due_at = Some(self.due_at.map_or(time, |at| at.min(time)));
        }
    }

    /// Has it wait for a limit or a worker, in the order of [`crate::queue`].
    pub fn enqueue(&mut self, reason: Reason, queue: Queue) {
        self.park(reason, None);
        (self.queue, self.limited) = (Some(queue), true);
    }

    /// Hands it to the workers, no earlier than `release_at`.
    pub fn release(&mut self, now: Time) {
        self.state = State::Released;
        self.was_released = true;
        (self.reason, self.queue) = (None, None);
        self.due_at = Some(self.release_at.max(now));
        self.released_at = self.due_at;
    }

    /// Takes it from the workers, and fences what they may still say of it, but for a success.
    pub fn hand_back(&mut self, reason: Reason, until: Time) {
        self.wait(Some(reason), Some(until));
        self.delivery += 1;
        if self.kind != Kind::Broadcast {
            self.worker = None;
        }
    }

    /// Ends it.
    pub fn end(&mut self, state: State, reason: Option<Reason>, now: Time) {
        self.state = state;
        self.reason = reason;
        (self.stopping, self.discarded) = (None, false);
        self.finished_at = Some(now);
        // Kept at least until its fire time, or planning would make a cancelled occurrence again.
        self.due_at = Some(now.max(self.fire_at));
    }

    /// Ends it for `reason`, with a sentence for people.
    pub fn end_because(&mut self, state: State, reason: Reason, error: impl Into<String>, now: Time) {
        self.end(state, Some(reason), now);
        self.error = Some(limits::cut_text(error.into(), limits::ERROR_BYTES));
    }

    /// Ends it because `expires_after` has passed: a dead letter if it was ever tried.
    pub fn expire(&mut self, now: Time) {
        match self.started_at {
            Some(_) => self.end(State::Failed, Some(Reason::Expired), now),
            None => self.end_because(State::Skipped, Reason::Expired, "it did not start within expires_after", now),
        }
    }

    /// Ends it as a misfire.
    pub fn misfire(&mut self, now: Time) {
        self.end_because(State::Skipped, Reason::Misfire, "it was over a minute late", now);
    }

    /// Cancels it: at once, or when its handler or its children have stopped. False if there was nothing to do.
    pub fn stop(&mut self, reason: Reason, now: Time) -> bool {
        // An unclaimed run may in fact have started. What must not overlap it waits for its worker's word.
        let is_awaited = reason == Reason::Replaced || (self.route.is_some() && self.worker.is_some());
        let unconfirmed = self.state == State::Released && is_awaited;
        if self.state.is_final() {
            return false;
        } else if self.state.is_held() || self.state == State::Joining || unconfirmed {
            return self.stopping.replace(reason) != Some(reason);
        }
        self.end(State::Cancelled, Some(reason), now);
        true
    }

    /// Opens an ended run again, due now, with a fresh set of attempts. Its children, if any, are reopened apart.
    pub fn reopen(&mut self, now: Time) {
        let release_at = now.max(self.fire_at);
        self.expires_at = self.expires_at.map(|at| release_at + (at - self.release_at));
        self.release_at = release_at;
        (self.stale_at, self.waiting_since, self.finished_at, self.error) = (None, None, None, None);
        (self.forgiven, self.deaths, self.waits, self.is_next) = (self.failures, 0, 0, false);
        self.hand_back(Reason::Snoozed, self.release_at);
        (self.reason, self.discarded) = (None, false);
        self.was_released = self.children.is_some();
        if self.was_released {
            self.state = State::Joining;
        }
    }

    /// As [`Self::reopen`], but as an ordinary occurrence, which a pause or a deletion of its job reaches.
    pub fn resume(&mut self, now: Time) {
        self.reopen(now);
        self.replayed = false;
    }
}
