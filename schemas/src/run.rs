//! A run, as it travels to a worker.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Json, Time};

/// The `content-type` header of a run's record: a CloudEvent in structured mode.
pub const CONTENT_TYPE: &str = "application/cloudevents+json";
/// The header that carries the run's W3C trace context.
pub const TRACEPARENT_HEADER: &str = "traceparent";
/// The header of a record whose run a full worker answers with `busy`, so that another can take it.
pub const MOVABLE_HEADER: &str = "tickline-movable";

/// A run as a CloudEvents 1.0 event: the value of a record on a line's runs topic.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunEvent {
    /// Always `1.0`.
    pub specversion: String,
    /// Differs for each delivery. To tell duplicates, use `data.key`.
    pub id: String,
    /// `/tickline/LINE`.
    pub source: String,
    /// Always `tickline.run`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The job's name.
    pub subject: String,
    /// The fire time.
    pub time: Time,
    /// Always `application/json`.
    pub datacontenttype: String,
    /// What to run.
    pub data: Run,
}

impl From<Run> for RunEvent {
    fn from(run: Run) -> Self {
        Self {
            specversion: "1.0".into(),
            id: format!("{}:{}", run.key, run.delivery),
            source: format!("/tickline/{}", run.line),
            kind: "tickline.run".into(),
            subject: run.name.clone(),
            time: run.fire_at,
            datacontenttype: "application/json".into(),
            data: run,
        }
    }
}

/// One delivery of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// The idempotency key. It is opaque, and the same across redeliveries and retries.
    pub key: String,
    /// The job's line.
    pub line: String,
    /// The job's name.
    pub name: String,
    /// What to run.
    pub handler: String,
    /// The job's or the subtask's JSON, unchanged; `null` when it has none.
    pub payload: Json,
    /// The scheduled time, before jitter.
    pub fire_at: Time,
    /// Counts from 1, and rises only after a failure.
    pub attempt: u32,
    /// The fencing token: it rises each time that the run is handed to workers again. Every report repeats it.
    pub delivery: u32,
    /// The handler is stopped after this long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    /// A worker that cannot start the run by this time, on the database's clock, reports `expired` instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_by: Option<Time>,
    /// Runs that share it start one after another, in the order of their records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub routing_key: Option<String>,
    /// The index, from 0, of a shard, of a broadcast's run or of a subtask.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<u32>,
    /// How many such runs there are. A reduce step has the number of subtasks here, and no `shard`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shards: Option<u32>,
    /// The results of the jobs that this one depends on, by `line/name`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parents: BTreeMap<String, Json>,
    /// The state of each job that this one depends on, by `line/name`: `succeeded`, `failed`, `skipped` or `cancelled`.
    /// Under `any_failed` or `any_succeeded` it may be a state of a run that has not ended, such as `running`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parent_states: BTreeMap<String, String>,
    /// The payload that was given to the manual run that this run is, or follows from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow_payload: Option<Json>,
    /// The job's stored script. A worker runs it only if its operator allowed scripts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// How much of the log its line keeps, if that is more than 64 KiB. One report need not carry more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_bytes: Option<u32>,
    /// Among the runs that wait at a worker, higher starts first. Absent for 0.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub priority: i32,
    /// Whom the job is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// What an earlier delivery of this run saved last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Json>,
}

fn is_zero(number: &i32) -> bool {
    *number == 0
}

/// Names one delivery of a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    /// The run's key.
    pub key: String,
    /// The run's `delivery`.
    pub delivery: u32,
}
