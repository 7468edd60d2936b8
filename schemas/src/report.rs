//! What workers tell the tracker.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Delivery, Json, Time};

/// A batch of one worker's events: the value of a record on a line's events topic, keyed by `worker`.
///
/// The fields apply in the order given here. Applying a report twice changes nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// Names one life of one worker: a restarted process takes a new id. At most 191 characters.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub worker: String,
    /// Runs that the worker owns, and that wait there for their turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub queued: Vec<Claim>,
    /// Runs that the worker owns, and whose handlers start as soon as this report is acknowledged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub started: Vec<Claim>,
    /// What handlers have logged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<LogChunk>,
    /// How far handlers have come.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub progress: Vec<Progress>,
    /// What handlers want the next delivery of their runs to know.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checkpoints: Vec<Checkpoint>,
    /// What map steps have emitted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subtasks: Vec<Subtasks>,
    /// Runs that the worker is done with, whether or not it started them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub finished: Vec<Finished>,
    /// Pages that reduce steps ask for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results_wanted: Vec<ResultsRequest>,
    /// Records that were no runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undecodable: Vec<Undecodable>,
    /// The worker's sign of life. Its first report has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heartbeat: Option<Heartbeat>,
    /// Only in the tracker's reports to itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub marker: Option<Marker>,
}

/// A worker takes a delivery for itself.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    /// The run's key.
    pub key: String,
    /// The run's `delivery`.
    pub delivery: u32,
    /// When.
    pub at: Time,
}

/// A piece of an attempt's log.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LogChunk {
    /// The run's key.
    pub key: String,
    /// The run's `delivery`.
    pub delivery: u32,
    /// How many bytes of the log come before this piece.
    pub offset: u32,
    /// Added to `offset`, once a log has outgrown that field's 32 bits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset_excess: Option<u64>,
    /// The text, with its line ends.
    pub text: String,
}

impl LogChunk {
    /// The piece that has `start` bytes of the log before it.
    pub fn new(key: &str, delivery: u32, start: u64, text: &str) -> Self {
        let offset = u32::try_from(start).unwrap_or(u32::MAX);
        let offset_excess = Some(start - u64::from(offset)).filter(|excess| *excess > 0);
        Self { key: key.into(), delivery, offset, offset_excess, text: text.into() }
    }

    /// How many bytes of the log come before it, kept small enough to add to.
    pub fn start(&self) -> u64 {
        u64::from(self.offset) + self.offset_excess.unwrap_or(0).min(1 << 62)
    }
}

/// How far a handler has come, for people. It replaces the last.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    /// The run's key.
    pub key: String,
    /// The run's `delivery`.
    pub delivery: u32,
    /// How many steps are done.
    pub done: u64,
    /// How many there are; 0 if that is not known.
    #[serde(default)]
    pub total: u64,
    /// What it is doing, cut at 1 KiB.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

/// Where the next delivery of a run can go on. It replaces the last.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Checkpoint {
    /// The run's key.
    pub key: String,
    /// The run's `delivery`.
    pub delivery: u32,
    /// Any JSON. One over 64 KiB is ignored.
    pub value: Json,
}

/// Consecutive subtasks of a map step. They run only if this delivery is the one that succeeds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Subtasks {
    /// The map step's key.
    pub key: String,
    /// The map step's `delivery`.
    pub delivery: u32,
    /// The index of the first item, from 0.
    pub first: u32,
    /// The subtasks.
    pub items: Vec<Subtask>,
}

/// A piece of work for any worker of the line.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Subtask {
    /// What to run.
    pub handler: String,
    /// Its JSON.
    pub payload: Json,
}

/// How a delivery ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Finished {
    /// The run's key.
    pub key: String,
    /// The run's `delivery`.
    pub delivery: u32,
    /// How it ended.
    pub outcome: Outcome,
    /// When the handler started, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When it ended.
    pub at: Time,
    /// What the handler returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
    /// What went wrong, for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// With `failed` or `snoozed`: wait this long in place of the job's backoff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
    /// With `succeeded`: how many subtasks this delivery emitted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subtasks: Option<u32>,
    /// With `succeeded`: the handler to run, with the same payload, when all subtasks have succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reduce: Option<String>,
    /// With `succeeded`: the handler found nothing to do. The run is skipped, with the steps that need its success.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nothing_to_do: bool,
}

/// The ways in which a delivery ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The handler did its work.
    Succeeded,
    /// The handler failed for good: no retry.
    FailedPermanently,
    /// The payload does not fit the handler: no retry.
    BadPayload,
    /// The handler panicked. It counts as a failure.
    Panicked,
    /// The handler ran past `timeout_ms`. It counts as a failure.
    TimedOut,
    /// The handler asked to be run again later. It uses no attempt.
    Snoozed,
    /// The run was stopped, or never started, because a control message said so.
    Cancelled,
    /// The worker is leaving and hands the run back. It uses no attempt.
    Returned,
    /// The worker cannot start the run soon, and leaves it to another. It uses no attempt.
    Busy,
    /// The worker lacks the handler. It uses no attempt.
    NoHandler,
    /// `start_by` had passed.
    Expired,
    /// The handler failed, and the run is retried while it has attempts left. An unknown outcome reads as this one.
    #[default]
    #[serde(other)]
    Failed,
}

/// A reduce step asks for subtasks' results. The answer comes on the control topic; ask again if it does not.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ResultsRequest {
    /// The reduce step's key.
    pub key: String,
    /// The index of the first subtask wanted.
    pub first: u32,
}

/// A record that could not be read.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Undecodable {
    /// Its topic.
    pub topic: String,
    /// Its partition.
    pub partition: i32,
    /// Its offset.
    pub offset: i64,
    /// Why it could not be read.
    pub error: String,
    /// Its value as text, cut at 64 KiB.
    pub value: String,
}

/// A worker's registration and sign of life.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Heartbeat {
    /// The worker's own clock, uncorrected.
    pub at: Time,
    /// Where the worker is in its life.
    pub state: WorkerState,
    /// The handlers that it has. `*` stands for any name, and `#!` for scripts.
    pub handlers: Vec<String>,
    /// How many runs it can run at once.
    pub concurrency: u32,
    /// Every delivery that it has reported as queued or started, up to and including this report, and not as finished.
    /// The tracker takes back what is missing here.
    pub runs: Vec<Delivery>,
    /// After this long with no heartbeat, the worker counts as dead.
    pub grace_ms: u64,
    /// Its host, for people.
    #[serde(default)]
    pub host: String,
    /// Its library and version, for people.
    #[serde(default)]
    pub client: String,
    /// How many handlers were told to stop and have not.
    #[serde(default)]
    pub stuck: u32,
    /// Asks for a `clock` message on the control topic.
    #[serde(default)]
    pub clock_wanted: bool,
    /// How far its clock is ahead of the database's, once it knows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock_offset_ms: Option<i64>,
    /// How many runs it wants. A line's backlog waits in MySQL, in order, only if one of its workers states this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capacity: Option<Capacity>,
}

/// What a worker can take.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Capacity {
    /// The most runs that it wants at once, those that it is running included.
    pub runs: u32,
    /// The same for each of the heartbeat's `handlers` that has a limit of its own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub handlers: BTreeMap<String, u32>,
    /// The partitions through which a run reaches it at once. With none, it gets runs on the control topic.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<u32>,
    /// Its slots have lately been full, so it should get no more than it has room for.
    #[serde(default)]
    pub full: bool,
}

/// Where a worker is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorkerState {
    /// It takes runs.
    #[default]
    Online,
    /// It finishes what it has and takes no more.
    Draining,
    /// It has left.
    Offline,
}

/// Whoever reads a marker has read all that its partition had acknowledged by that time.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Marker {
    /// The database's time, just before sending.
    pub at: Time,
    /// How many partitions the topic had.
    pub partitions: u32,
}
