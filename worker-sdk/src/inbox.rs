//! What handlers, intake and signals tell the worker's loop.

use tickline_bus::Record;
use tickline_schemas::Json;
use tokio::sync::{mpsc, oneshot};

use crate::Error;
use crate::protocol::{Chunk, Ending, Event, RunId};

/// Unbounded, but each sender waits for an answer or sends once.
pub(crate) type Inbox = mpsc::UnboundedSender<Message>;

pub(crate) enum Message {
    Event(Event),
    /// Intake offers records, and commits them when it gets the reply.
    Records(Vec<Record>, oneshot::Sender<()>),
    IntakeClosed(Result<(), Error>),
    /// A map step goes on when it hears that these are acknowledged.
    Subtasks(RunId, Chunk, oneshot::Sender<()>),
    /// Likewise for a handler and its checkpoint.
    Checkpoint(RunId, Json, oneshot::Sender<()>),
    ResultsWanted(RunId, u32, oneshot::Sender<Vec<Json>>),
    Ended(RunId, Ending),
}
