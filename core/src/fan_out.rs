//! A parent run, its children, and how their ends add up to its own.

use std::collections::{BTreeSet, HashMap};

use chrono::TimeDelta;
use tickline_schemas::key;

use crate::Time;
use crate::run::{HANDLER_WAIT, Run};
use crate::vocabulary::{Kind, Reason, State};

const LOOK_FOR_WORKER: TimeDelta = TimeDelta::seconds(1);

/// Turns an occurrence into a parent of `count` shards, and returns them.
pub fn shard(parent: &mut Run, count: u32, now: Time) -> Vec<Run> {
    begin(parent, count, now);
    (0..count).map(|index| child(parent, Kind::Shard, key::shard(&parent.key, index), Some(index), now)).collect()
}

/// Turns an occurrence into a parent of one run for each worker, or fails it when there is none.
pub fn broadcast(parent: &mut Run, workers: &[&str], now: Time) -> Vec<Run> {
    if workers.is_empty() {
        parent.was_released = true;
        let why = format!("no live worker has the handler `{}`", parent.handler);
        parent.end_because(State::Failed, Reason::NoWorker, why, now);
        return Vec::new();
    }
    let mut children = shard(parent, u32::try_from(workers.len()).unwrap_or(u32::MAX), now);
    for (child, worker) in children.iter_mut().zip(workers) {
        child.kind = Kind::Broadcast;
        assign(child, worker);
    }
    children
}

fn assign(part: &mut Run, worker: &str) {
    let mut workers = workers_of(part);
    workers.insert(worker.to_owned());
    (part.worker, part.meant_for) = (Some(worker.to_owned()), Some(serde_json::json!(workers).to_string()));
}

/// The workers that have run this part of a broadcast, or still may. The first release notes only the present one.
fn workers_of(part: &Run) -> BTreeSet<String> {
    let noted: Vec<String> =
        part.meant_for.as_deref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    noted.into_iter().chain(part.worker.clone()).collect()
}

/// The keys of all runs of the broadcast that `part` is one of.
pub fn part_keys(part: &Run) -> Vec<String> {
    let parent = part.parent_key.as_deref().unwrap_or_default();
    (0..part.shards.unwrap_or(0)).map(|index| key::shard(parent, index)).collect()
}

/// Gives a broadcast's run whose worker has left to one of the `able` workers, and returns true; or else has it wait,
/// or ends it. `parts` are all runs of that broadcast.
pub fn rehome(part: &mut Run, parts: &[&Run], able: &[&str], now: Time) -> bool {
    let mut loads = HashMap::<String, usize>::new();
    for worker in parts.iter().filter(|other| other.key != part.key).flat_map(|other| workers_of(other)) {
        *loads.entry(worker).or_default() += 1;
    }
    let load = |worker: &&&str| loads.get(**worker).copied().unwrap_or(0);
    // Only at an operator's word does a worker get a second run of one broadcast.
    if let Some(worker) = able.iter().min_by_key(load).filter(|worker| part.replayed || load(worker) == 0) {
        assign(part, worker);
        (part.waiting_since, part.error) = (None, None);
        return true;
    }
    let why = "the worker that it was for is no longer online";
    let has_failed = part.deaths > 0 || part.failures > part.forgiven;
    // Excusing the last of them would fail the occurrence, and in a deploy the next worker is about to come.
    let is_needed = able.is_empty() && (part.replayed || !parts.iter().any(|other| other.state.is_success()));
    if is_needed && now < *part.waiting_since.get_or_insert(now) + HANDLER_WAIT {
        part.wait(Some(Reason::WorkerGone), Some(now + LOOK_FOR_WORKER));
        part.error = Some(format!("{why}, and it waits for another"));
    } else {
        let state = if has_failed || part.replayed { State::Failed } else { State::Skipped };
        part.end_because(state, Reason::WorkerGone, why, now);
    }
    false
}

/// The run of a map step's subtask.
pub fn subtask(parent: &Run, index: u32, handler: String, bytes: u32, now: Time) -> Run {
    Run {
        handler,
        bytes,
        expires_at: None,
        ..child(parent, Kind::Subtask, key::subtask(&parent.key, index), Some(index), now)
    }
}

fn begin(parent: &mut Run, children: u32, now: Time) {
    parent.release(now);
    (parent.state, parent.children, parent.started_at) = (State::Joining, Some(children), Some(now));
}

fn child(parent: &Run, kind: Kind, key: String, shard: Option<u32>, now: Time) -> Run {
    Run {
        kind,
        shard,
        shards: parent.children,
        parent_key: Some(parent.key.clone()),
        version: parent.version,
        definition_hash: parent.definition_hash,
        handler: parent.handler.clone(),
        bytes: parent.bytes,
        given_bytes: parent.given_bytes,
        priority: parent.priority,
        tenant: parent.tenant.clone(),
        replayed: parent.replayed,
        release_at: now,
        due_at: Some(now),
        expires_at: parent.expires_at,
        ..Run::new(parent.job.clone(), key, parent.fire_at, parent.source)
    }
}

/// How the children of one parent have ended, once all have.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub succeeded: u32,
    /// Runs of a broadcast whose worker left before it had done them.
    pub excused: u32,
    /// Those of `succeeded` that found nothing to do. Subtasks are not among them: their map step did find something.
    pub idle: u32,
    pub failed: u32,
    pub cancelled: u32,
    /// The reduce step is among them.
    pub reduced: bool,
    pub last_end: Option<Time>,
}

impl Tally {
    /// Adds `count` children that ended alike.
    pub fn add(&mut self, kind: Kind, state: State, reason: Option<Reason>, count: u32) {
        self.reduced |= kind == Kind::Reduce;
        let is_idle = reason == Some(Reason::NothingToDo);
        self.idle += if is_idle && kind != Kind::Subtask { count } else { 0 };
        *match state {
            _ if state.is_success() || is_idle => &mut self.succeeded,
            State::Skipped if reason == Some(Reason::WorkerGone) => &mut self.excused,
            State::Cancelled => &mut self.cancelled,
            _ => &mut self.failed,
        } += count;
    }
}

/// Ends a parent whose children have all ended, or returns the reduce step that must run first.
pub fn join(parent: &mut Run, tally: &Tally, now: Time) -> Option<Run> {
    let total = tally.succeeded + tally.failed + tally.cancelled;
    let unfinished = parent.expanded.is_some_and(|expanded| Some(expanded) < parent.children)
        || (parent.reduce.is_some() && !tally.reduced);
    if let Some(reason) = parent.stopping.filter(|_| unfinished || total > tally.succeeded) {
        parent.end(State::Cancelled, Some(reason), now);
    } else if parent.children.is_some_and(|children| total + tally.excused < children) {
        parent.end_because(State::Failed, Reason::ChildFailed, "some of its child runs are no longer kept", now);
    } else if tally.failed > 0 {
        let why = format!("{} of its {total} child runs failed", tally.failed);
        parent.end_because(State::Failed, Reason::ChildFailed, why, now);
    } else if tally.cancelled > 0 {
        let why = format!("{} of its {total} child runs were cancelled", tally.cancelled);
        parent.end_because(State::Cancelled, Reason::ChildFailed, why, now);
    } else if tally.succeeded == 0 && tally.excused > 0 {
        parent.end_because(State::Failed, Reason::NoWorker, "every worker left before it had done its run", now);
    } else if let Some(handler) = parent.reduce.clone().filter(|_| !tally.reduced) {
        return Some(Run {
            handler,
            expires_at: None,
            ..child(parent, Kind::Reduce, key::reduce(&parent.key), None, now)
        });
    } else {
        match tally.idle > 0 && (tally.reduced || tally.idle == tally.succeeded) {
            true => parent.end(State::Skipped, Some(Reason::NothingToDo), now),
            false => parent.end(State::Succeeded, None, now),
        }
        parent.error = None;
    }
    parent.finished_at = tally.last_end.or(parent.finished_at);
    None
}
