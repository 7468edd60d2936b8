//! What the admin role reads and writes. These records are the API's too, so their fields and comments are public.

pub use crate::config::change::{Change, ChangeEntry, Reply, Writing};
pub use crate::config::requests::{Request, RequestFields};
pub use crate::config::tokens::*;
pub use crate::db::checks::{Privilege, Server};
pub use crate::ledger::logs::{Log, LogPosition};
pub use crate::ledger::queues::Ahead;
pub use crate::ledger::reads::lists::*;
pub use crate::ledger::reads::runs::{Attempt, Run, RunProgress, RunSummary};
pub use crate::queries::calendars::*;
pub use crate::queries::charts::Point;
pub use crate::queries::evidence::{Evidence, Holdup, Wait};
pub use crate::queries::jobs::*;
pub use crate::queries::limits::Limit;
pub use crate::queries::lines::{Health, LineHealth, LineSettings};
pub use crate::queries::workers::Worker;
pub use crate::queries::workflows::{Workflow, WorkflowRoot, WorkflowStep};
pub use crate::queries::{Json, Lines, Slice};
pub use crate::config::bulk::*;
pub use crate::queries::upcoming::*;
pub use crate::config::silences::*;
pub use crate::config::erase::*;
pub use crate::ledger::reads::trends::*;
