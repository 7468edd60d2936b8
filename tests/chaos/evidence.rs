//! Everything that a trial leaves for the checker.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::job::{Job, Millis};
use crate::request::Request;
use crate::schedule::Kind;
use crate::sdk::Sdk;

#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    pub(crate) jobs: Vec<Job>,
    pub(crate) requests: Vec<Request>,
    pub(crate) faults: Vec<Struck>,
    pub(crate) probes: Vec<Probe>,
    /// What handlers wrote down, in order of their start.
    pub(crate) executions: Vec<Execution>,
    /// How many effects each key has.
    pub(crate) effects: HashMap<String, u32>,
    pub(crate) history: Vec<Row>,
    /// How often each run was taken back from a silent worker.
    pub(crate) deaths: HashMap<String, u32>,
    /// The times of each job's edits that a scanner has stored as versions.
    pub(crate) versions: HashMap<String, Vec<Millis>>,
    /// Processes that ended, or did not, against what the harness asked of them.
    pub(crate) exits: Vec<String>,
    /// The mixed line had no workers on the other SDKs.
    pub(crate) has_only_rust: bool,
}

/// A fault as it happened.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Struck {
    pub(crate) kind: Kind,
    pub(crate) alone: bool,
    pub(crate) began: Millis,
    pub(crate) ended: Millis,
    /// How long Kafka took to give a lost broker's partitions new leaders, if it did before the broker was back.
    pub(crate) election: Option<Millis>,
}

/// A one-shot whose way through the system was timed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Probe {
    pub(crate) line: &'static str,
    pub(crate) written: Millis,
    pub(crate) due: Millis,
    /// When the history was first seen to show it as final.
    pub(crate) done: Option<Millis>,
}

/// One call of a handler, or a duplicate that a worker answered from its memory of successes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Execution {
    pub(crate) key: String,
    /// `line/name`.
    pub(crate) job: String,
    pub(crate) fire_at: Millis,
    pub(crate) handler: String,
    pub(crate) shard: Option<u32>,
    pub(crate) attempt: u32,
    pub(crate) delivery: u32,
    pub(crate) revision: u32,
    pub(crate) priority: i32,
    pub(crate) tenant: Option<String>,
    pub(crate) worker: String,
    pub(crate) sdk: Sdk,
    pub(crate) started: Millis,
    /// `None` if its process died first.
    pub(crate) ended: Option<(Millis, Ending)>,
    /// The checkpoint that it was given.
    pub(crate) resumed: Option<Checkpoint>,
    /// Each checkpoint that it began to save, and when.
    pub(crate) tried: Vec<(Millis, Checkpoint)>,
    /// The last of those that was acknowledged.
    pub(crate) saved: Option<Checkpoint>,
}

/// What a handler saves after a step. It names its origin, so that it cannot pass for another run's or delivery's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(crate) run: String,
    pub(crate) delivery: u32,
    pub(crate) step: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Succeeded,
    /// It returned an error, so another call is asked for.
    Failed,
    /// It said that another call would not help.
    GaveUp,
    NothingToDo,
    /// The worker dropped it.
    Stopped,
}

/// A row of `tickline_run_history`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    pub(crate) key: String,
    /// `line/name`.
    pub(crate) job: String,
    pub(crate) fire_at: Millis,
    pub(crate) kind: String,
    pub(crate) parent_key: Option<String>,
    pub(crate) shard: Option<u32>,
    pub(crate) shards: Option<u32>,
    pub(crate) state: String,
    /// Empty for none.
    pub(crate) reason: String,
    #[expect(dead_code, reason = "findings show it, through Debug")]
    pub(crate) error: Option<String>,
    pub(crate) version: u32,
    pub(crate) attempts: u32,
    pub(crate) released_at: Option<Millis>,
    pub(crate) finished_at: Option<Millis>,
    pub(crate) skipped_until: Option<Millis>,
    pub(crate) priority: i64,
    /// Empty for none.
    pub(crate) tenant: String,
    pub(crate) discarded: bool,
    /// Whether the ledger has heard of a start.
    pub(crate) was_started: bool,
}

impl Row {
    pub(crate) fn is_final(&self) -> bool {
        matches!(self.state.as_str(), "succeeded" | "failed" | "skipped" | "cancelled")
    }

    pub(crate) fn succeeded(&self) -> bool {
        self.state == "succeeded"
    }

    /// Whether it is said to have ended because of an edit.
    pub(crate) fn is_withdrawn(&self) -> bool {
        matches!(self.state.as_str(), "cancelled" | "skipped")
            && matches!(self.reason.as_str(), "job_changed" | "job_paused" | "job_deleted" | "non_working_day")
    }
}
