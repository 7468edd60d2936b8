//! What services tell workers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Delivery, Json, RunEvent, Time};

/// The value of a record on a line's control topic, which every worker of the line reads from its beginning.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Control {
    /// The one worker that this is for; absent when it is for all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
    /// Stop each of these deliveries and any earlier one of its run, and do not start them if they come later.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cancel: Vec<Delivery>,
    /// A run for this worker: its part of a broadcast, or one that was placed on it. It is reported like any other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<RunEvent>,
    /// Finish what is running, and leave.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub drain: bool,
    /// The answer to a heartbeat's `clock_wanted`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock: Option<ClockAnswer>,
    /// The answer to `results_wanted`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results: Option<ResultsPage>,
}

/// The database's time, at some instant between the sending of a heartbeat and the arrival of this answer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ClockAnswer {
    /// The heartbeat's `at`.
    pub asked_at: Time,
    /// The database's time.
    pub now: Time,
}

/// Results of consecutive subtasks. The last page ends at the reduce step's `shards`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ResultsPage {
    /// The reduce step's key.
    pub key: String,
    /// The index of the first result.
    pub first: u32,
    /// The results, `null` for a subtask that returned none. Empty when they are no longer kept.
    pub results: Vec<Json>,
}
