//! Tickline's wire types, topic names and run keys.
//!
//! Internal: its Rust interface may change in any version. The JSON that it reads and writes may not, and readers
//! ignore fields that they do not know.

mod control;
pub mod key;
pub mod limits;
mod log;
mod report;
mod run;
mod topics;

pub use control::{ClockAnswer, Control, ResultsPage};
pub use log::Log;
pub use report::{
    Capacity, Checkpoint, Claim, Finished, Heartbeat, LogChunk, Marker, Outcome, Progress, Report, ResultsRequest,
    Subtask, Subtasks, Undecodable, WorkerState,
};
pub use run::{CONTENT_TYPE, Delivery, MOVABLE_HEADER, Run, RunEvent, TRACEPARENT_HEADER};
pub use topics::{Topics, is_line_name, line_name_for};

/// JSON kept as its text, so that large integers, key order and spacing arrive as they were written.
pub type Json = Box<serde_json::value::RawValue>;

/// An instant. On the wire it is RFC 3339 in UTC.
pub type Time = chrono::DateTime<chrono::Utc>;
