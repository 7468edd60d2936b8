//! What goes into the machine, and what comes out.

use std::sync::Arc;
use std::time::Duration;

use tickline_bus::Record;
use tickline_schemas::{Json, Outcome, Report, ResultsPage, Run, Subtask, Time};

/// Names a delivery within this worker. Ids rise in the order of arrival.
pub(crate) type RunId = u64;
/// Consecutive subtasks, and the index of the first.
pub(crate) type Chunk = (u32, Vec<Subtask>);

/// The time since the worker began, on a clock that is never set.
pub(super) type Moment = Duration;

#[derive(Clone, Copy, Default)]
pub(crate) struct Now {
    pub(crate) moment: Moment,
    pub(crate) wall: Time,
}

pub(crate) enum Event {
    /// From the runs topic. No more come until these are committed or declined.
    Records(Vec<Record>),
    /// The outcome of [`Action::Commit`].
    Committed(Result<(), String>),
    /// The partitions of the runs topic that are the worker's now.
    Assigned(Vec<u32>),
    /// The worker has left its group.
    IntakeClosed,
    /// From the control topic, while it is being read up to its end.
    OldControl(Record),
    Control(Record),
    /// Kafka has all of the last [`Action::Send`].
    Acknowledged,
    /// A piece of a log, with the number of bytes before it.
    Logged(RunId, u64, String),
    /// So many steps of so many are done, with a note.
    Progressed(RunId, u64, u64, String),
    /// The handler goes on when the next [`Action::Send`] is acknowledged.
    Saved(RunId, Json),
    /// The map step goes on when the next [`Action::Send`] is acknowledged.
    Emitted(RunId, Chunk),
    /// A reduce step wants the page that starts at this index.
    ResultsWanted(RunId, u32),
    /// A handler that was told to stop has this long to clean up.
    CleaningUp(RunId, Duration),
    Ended(RunId, Ending),
    Leave,
    /// Leave, and wait no longer for handlers or for Kafka.
    Hurry,
}

/// `W` is a handler that has its payload, and waits to be started.
pub(crate) enum Action<W> {
    /// Write these to the events topic, in order, each until it is acknowledged.
    Send(Vec<Report>),
    /// Commit the offsets of the last records.
    Commit,
    /// Leave the last records to their partitions' next owner.
    Decline,
    Start(RunId, Arrival, W),
    Stop(RunId, StopReason),
    /// Say what handlers have logged since the last time, and how far they have come.
    CollectLogs,
    /// Give this page to the reduce step that waits for it.
    Results(ResultsPage),
    /// End the claim that is under way, and leave the group.
    CloseIntake,
    /// The worker's life is over, and Kafka has not heard of so many runs' ends.
    Exit(usize),
}

/// A run as it came.
pub(crate) struct Arrival {
    pub(crate) run: Arc<Run>,
    pub(crate) event: String,
    pub(crate) traceparent: Option<String>,
    /// It came by the control topic, so it has no offset.
    pub(crate) is_direct: bool,
    /// Its record says that it may be handed back for another worker.
    pub(crate) is_movable: bool,
}

/// Why a handler is told to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopReason {
    /// It ran past the job's `timeout`.
    TimedOut,
    /// The run was cancelled or replaced.
    Cancelled,
    /// The worker is leaving. The run goes to another and uses no attempt.
    Draining,
}

/// How a delivery ended.
#[derive(Default)]
pub(crate) struct Ending {
    pub(crate) outcome: Outcome,
    pub(crate) result: Option<Json>,
    pub(crate) error: Option<String>,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) fan_out: Option<FanOut>,
    pub(crate) nothing_to_do: bool,
}

/// What a map step has emitted, once it has succeeded.
pub(crate) struct FanOut {
    pub(crate) count: u32,
    pub(crate) unreported: Option<Chunk>,
    pub(crate) reduce: Option<String>,
}

impl Ending {
    pub(crate) fn of(outcome: Outcome) -> Self {
        Self { outcome, ..Self::default() }
    }

    pub(crate) fn because(outcome: Outcome, error: impl Into<String>) -> Self {
        Self { outcome, error: Some(error.into()), ..Self::default() }
    }

    pub(crate) fn stopped(reason: StopReason, run: &Run) -> Self {
        match reason {
            StopReason::TimedOut => {
                let limit = Duration::from_millis(run.timeout_ms.unwrap_or_default());
                Self::because(Outcome::TimedOut, format!("the handler ran past its timeout of {limit:?}"))
            }
            StopReason::Cancelled => Self::because(Outcome::Cancelled, "the run was cancelled while it ran"),
            StopReason::Draining => Self::because(Outcome::Returned, "the worker left before the handler had ended"),
        }
    }
}

/// For the wire. A user's "never" may be too long for its reader to add to a time, so 30 years is the most.
pub(super) fn millis(duration: Duration) -> u64 {
    duration.min(Duration::from_secs(30 * 365 * 24 * 3600)).as_millis() as u64
}
