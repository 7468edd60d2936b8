//! What the admin role reads and writes. These records are the API's too, so their fields and comments are public.

pub use crate::config::bulk::BulkAction;
pub use crate::config::change::{Change, ChangeEntry, Reply, Writing};
pub use crate::config::erase::{ErasedCounts, Erasure, KeptData, NotErased};
pub use crate::config::requests::{Request, RequestFields};
pub use crate::config::sessions::PersonSession;
pub use crate::config::silences::{ALERT_EVENTS, Silence};
pub use crate::config::tokens::Token;
pub use crate::db::checks::{Privilege, Server};
pub use crate::ledger::logs::{Log, LogPosition};
pub use crate::ledger::queues::Ahead;
pub use crate::ledger::reads::lists::{RunFilter, RunPosition};
pub use crate::ledger::reads::runs::{Attempt, Run, RunProgress, RunSummary};
pub use crate::ledger::reads::trends::{ExportedJobs, JobMetrics, MAX_JOBS_WITH_METRICS, Trend, TrendRun};
pub use crate::queries::calendars::{CalendarDay, CalendarEntry};
pub use crate::queries::charts::Point;
pub use crate::queries::evidence::{Evidence, Holdup, Wait};
pub use crate::queries::jobs::{JobFilter, JobSummary, JobVersion, StoredJob};
pub use crate::queries::limits::Limit;
pub use crate::queries::lines::{Health, LineHealth, LineSettings};
pub use crate::queries::upcoming::Upcoming;
pub use crate::queries::workers::Worker;
pub use crate::queries::workflows::{Workflow, WorkflowRoot, WorkflowStep};
pub use crate::queries::{Json, Lines, Slice};
