//! What all bridges know, as a function of the notes that they have written to one ordered topic.
//!
//! A bridge writes a note, reads up to it, and acts only on the state that results. So the topic's order settles every
//! race between bridges, and a note that is written twice or late changes nothing.
//!
//! An executor kills by `jobId`. A bridge sends a kill only for an execution that is [cut](End::Cut) here, and the
//! `jobId` of such an execution is never handed out again. So however late a kill arrives, it reaches no other run.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::registry::Registry;
use super::route::Usage;
use super::wire::Verdict;

/// Far above XXL-JOB's own, and exact as a JavaScript number.
pub(super) const LOG_IDS: RangeInclusive<i64> = 1 << 52..=(1 << 53) - 1;
pub(super) const JOB_IDS: RangeInclusive<i32> = 1 << 30..=i32::MAX;
/// The memory for executions that have ended, whose runs may yet come to ask.
const ENDED_BYTES: usize = 32 << 20;
/// With more jobs than this, the turns and threads of the least recent half are forgotten.
const MAX_JOBS: usize = 20_000;

/// One call of a handler in an executor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Execution {
    pub(super) log_id: i64,
    pub(super) job_id: i32,
    /// In milliseconds. It picks the folder of the executor's log.
    pub(super) log_time: i64,
    pub(super) address: String,
    pub(super) job: String,
    pub(super) shard: Option<u32>,
    /// The [attempt](super::job::Job::work) that it is for.
    pub(super) work: u64,
    /// How many executions of that attempt were lost before it.
    pub(super) losses: u32,
    /// The offset up to which its bridge had read when it chose the executor. It orders a job's executions.
    pub(super) seen: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Note {
    Registered {
        app: String,
        address: String,
        at: i64,
    },
    Removed {
        app: String,
        address: String,
    },
    /// Opens an execution. It is void if its bridge had not seen the job's previous such note.
    Reserved {
        execution: Execution,
        delivery: u32,
    },
    /// A delivery holds the execution, unless a later one does. It repeats the execution, as old notes are deleted.
    Held {
        execution: Execution,
        delivery: u32,
        is_sent: bool,
    },
    /// A delivery gives up its attempt's execution, unless a later one holds it.
    GivenUp {
        work: u64,
        delivery: u32,
        cause: Cause,
    },
    /// Ends an execution, whoever holds it.
    Ended {
        log_id: i64,
        end: End,
    },
    /// Reading it back shows that Kafka works, and that all earlier notes are in.
    Mark,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum End {
    Result(Verdict),
    /// No result counts any more.
    Cut(Cause),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Cause {
    Stopped,
    Covered,
    Lost,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) execution: Execution,
    /// The latest delivery that has held it.
    pub(super) holder: u32,
    /// The executor may have been told to run it.
    pub(super) is_sent: bool,
    /// The offset of its holder's last note.
    pub(super) renewed: i64,
    pub(super) end: Option<End>,
}

impl Entry {
    pub(super) fn needs_kill(&self) -> bool {
        self.is_sent && matches!(self.end, Some(End::Cut(_)))
    }

    fn bytes(&self) -> usize {
        let message = if let Some(End::Result(verdict)) = &self.end { verdict.message.len() } else { 0 };
        256 + self.execution.address.len() + self.execution.job.len() + message
    }
}

#[derive(Default)]
struct JobState {
    /// The offset after its last `Reserved`, void or not, so that one who began to read later judges the next alike.
    reserved_until: i64,
    usage: Usage,
    /// Pairs of an address and a `jobId` whose thread is free, and which no kill can be on its way to.
    spare: Vec<(String, i32)>,
    /// As `seen` and `log_id`.
    open: BTreeSet<(i64, i64)>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) registry: Registry,
    next_offset: i64,
    entries: HashMap<i64, Entry>,
    /// The latest execution of each attempt.
    latest: HashMap<u64, i64>,
    jobs: HashMap<String, JobState>,
    /// Oldest first.
    ended: VecDeque<i64>,
    ended_bytes: usize,
}

impl State {
    pub(super) fn apply(&mut self, offset: i64, note: Note) {
        if offset < self.next_offset {
            // The topic was made anew.
            self.jobs.values_mut().for_each(|job| job.reserved_until = 0);
        }
        self.next_offset = offset + 1;
        match note {
            Note::Registered { app, address, at } => self.registry.add(app, address, at),
            Note::Removed { app, address } => self.registry.remove(&app, &address),
            Note::Reserved { execution, delivery } => {
                let job = self.jobs.entry(execution.job.clone()).or_default();
                if std::mem::replace(&mut job.reserved_until, offset + 1) <= execution.seen {
                    self.hold(execution, delivery, false, offset);
                }
            }
            Note::Held { execution, delivery, is_sent } => self.hold(execution, delivery, is_sent, offset),
            Note::GivenUp { work, delivery, cause } => {
                if let Some(entry) = self.latest(work).filter(|entry| entry.holder <= delivery) {
                    self.end(entry.execution.log_id, End::Cut(cause));
                }
            }
            Note::Ended { log_id, end } => self.end(log_id, end),
            Note::Mark => {}
        }
        self.forget();
    }

    /// The `seen` of an execution that is planned on this state.
    pub(super) fn seen(&self) -> i64 {
        self.next_offset
    }

    pub(super) fn entry(&self, log_id: i64) -> Option<&Entry> {
        self.entries.get(&log_id)
    }

    pub(super) fn latest(&self, work: u64) -> Option<&Entry> {
        self.entry(*self.latest.get(&work)?)
    }

    pub(super) fn usage(&self, job: &str) -> Option<&Usage> {
        self.jobs.get(job).map(|job| &job.usage)
    }

    pub(super) fn open(&self) -> impl Iterator<Item = &Entry> {
        self.jobs.values().flat_map(|job| &job.open).filter_map(|(_, log_id)| self.entry(*log_id))
    }

    /// Oldest first. A job's shards are not in one another's way.
    pub(super) fn open_of(&self, job: &str, shard: Option<u32>) -> impl Iterator<Item = &Execution> {
        let open = self.jobs.get(job).into_iter().flat_map(|job| &job.open);
        let executions = open.filter_map(|(_, log_id)| Some(&self.entry(*log_id)?.execution));
        executions.filter(move |execution| execution.shard == shard)
    }

    /// The job's earlier executions on the same executor that have not ended.
    pub(super) fn ahead_of(&self, own: &Execution) -> Vec<i64> {
        let earlier = self.open_of(&own.job, own.shard).take_while(|other| other.log_id != own.log_id);
        earlier.filter(|other| other.address == own.address).map(|other| other.log_id).collect()
    }

    /// A `jobId` for the job's next execution at `address`: a spare one, or else one of `dice` that is not in use.
    pub(super) fn job_id(&self, job: &str, address: &str, mut dice: impl FnMut() -> i32) -> i32 {
        let mut spare = self.jobs.get(job).into_iter().flat_map(|job| job.spare.iter().rev());
        if let Some((_, id)) = spare.find(|(own, _)| own == address) {
            return *id;
        }
        loop {
            let id = dice();
            let spare = self.jobs.values().flat_map(|job| &job.spare).map(|(_, id)| *id);
            if spare.chain(self.open().map(|entry| entry.execution.job_id)).all(|taken| taken != id) {
                return id;
            }
        }
    }

    fn hold(&mut self, execution: Execution, delivery: u32, is_sent: bool, offset: i64) {
        if let Some(entry) = self.entries.get_mut(&execution.log_id) {
            if entry.end.is_none() && entry.holder <= delivery {
                (entry.holder, entry.is_sent, entry.renewed) = (delivery, entry.is_sent || is_sent, offset);
            }
            return;
        }
        let job = self.jobs.entry(execution.job.clone()).or_default();
        job.usage.retain(|address| self.registry.has(address));
        job.usage.note(&execution.address, execution.log_time);
        job.spare.retain(|(address, id)| *id != execution.job_id && self.registry.has(address));
        job.open.insert((execution.seen, execution.log_id));
        self.latest.insert(execution.work, execution.log_id);
        self.entries
            .insert(execution.log_id, Entry { execution, holder: delivery, is_sent, renewed: offset, end: None });
    }

    fn end(&mut self, log_id: i64, end: End) {
        let Some(entry) = self.entries.get_mut(&log_id).filter(|entry| entry.end.is_none()) else { return };
        entry.end = Some(end);
        let job = self.jobs.entry(entry.execution.job.clone()).or_default();
        job.open.remove(&(entry.execution.seen, log_id));
        if !entry.needs_kill() {
            job.spare.push((entry.execution.address.clone(), entry.execution.job_id));
        }
        self.ended.push_back(log_id);
        self.ended_bytes += entry.bytes();
    }

    fn forget(&mut self) {
        while self.ended_bytes > ENDED_BYTES {
            let Some(entry) = self.ended.pop_front().and_then(|log_id| self.entries.remove(&log_id)) else { break };
            self.ended_bytes -= entry.bytes();
            if self.latest.get(&entry.execution.work) == Some(&entry.execution.log_id) {
                self.latest.remove(&entry.execution.work);
            }
        }
        if self.jobs.len() > MAX_JOBS {
            let mut ages: Vec<i64> = self.jobs.values().map(|job| job.reserved_until).collect();
            let median = *ages.select_nth_unstable(self.jobs.len() / 2).1;
            self.jobs.retain(|_, job| job.reserved_until > median || !job.open.is_empty());
        }
    }
}

#[cfg(test)]
mod tests;
