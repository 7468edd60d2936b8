//! `tickline_jobs`. Its rows are the users', so they are locked only with `SKIP LOCKED`.

use tickline_core::definition::{Definition, JobId};
use tickline_core::plan::{JobRow, Status};
use tickline_core::vocabulary::JobState;
use tickline_core::{Time, check};

use crate::Result;
use crate::columns::{Columns, FromRow};
use crate::session::{Session, batches};
use crate::sql::{Raw, Sql, joined, sql};

const COLUMNS: Raw = Raw("schedule, run_at, timezone, dialect, starts_at, ends_at, calendar, jitter, timeout, \
    max_attempts, backoff, expires_after, misfire, overlap, routing_key, shards, broadcast, depends_on, paused, \
    state, next_fire_at, scan_at, plan_from, planned_version, planned_hash, planned_calendar, planned_graph");
const TEXTS: Raw = Raw("payload, script, description, owner, managed_by");
const NO_TEXTS: Raw = Raw("NULL, NULL, NULL, owner, managed_by");

/// The size of a job's large columns, in a query on its table.
pub(crate) const BYTES: Raw =
    Raw("COALESCE(LENGTH(payload), 0) + COALESCE(LENGTH(script), 0) + COALESCE(LENGTH(description), 0)");

/// How to read jobs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Read {
    /// Whole, and locked; a row that someone else has locked is left out.
    Locked,
    Whole,
    /// Without the large columns, so not fit for hashing.
    Timing,
}

impl FromRow for JobId {
    fn read(columns: &mut Columns<'_>) -> Result<Self> {
        Ok(Self { line: columns.next()?, name: columns.next()? })
    }
}

impl FromRow for JobRow {
    fn read(c: &mut Columns<'_>) -> Result<Self> {
        let unless = |text: String, default: &str| (text != default).then_some(text);
        let id = JobId::read(c)?;
        let definition = Definition {
            handler: c.next()?,
            payload: c.next()?,
            script: c.next()?,
            description: c.next()?,
            owner: c.next()?,
            managed_by: c.next()?,
            schedule: c.next()?,
            run_at: c.next()?,
            timezone: unless(c.next()?, "UTC"),
            dialect: c.next()?,
            starts_at: c.next()?,
            ends_at: c.next()?,
            calendar: c.next()?,
            jitter: c.next()?,
            timeout: c.next()?,
            max_attempts: Some(c.next()?).filter(|attempts| *attempts != 1),
            backoff: c.next()?,
            expires_after: c.next()?,
            misfire: unless(c.next()?, "fire_once"),
            overlap: unless(c.next()?, "allow"),
            routing_key: c.next()?,
            shards: c.next()?,
            broadcast: c.next()?,
            depends_on: c.next()?,
            paused: c.next()?,
        };
        let status = Status {
            state: c.next::<Option<_>>()?.unwrap_or(JobState::New),
            next_fire_at: c.next()?,
            error: None,
            scan_at: c.next()?,
            plan_from: c.next()?,
            version: c.next()?,
            hash: c.next()?,
            calendar_hash: c.next()?,
            graph_hash: c.next()?,
        };
        Ok(Self { id, definition, status })
    }
}

impl Session {
    pub(crate) async fn jobs(&mut self, line: &str, names: &[&str], read: Read) -> Result<Vec<JobRow>> {
        let texts = if read == Read::Timing { NO_TEXTS } else { TEXTS };
        let lock = Raw(if read == Read::Locked { "FOR UPDATE SKIP LOCKED" } else { "" });
        self.rows_in(names, |names| select(texts, sql!("line = {} AND name IN {} {}", line, names, lock))).await
    }

    /// The first `count` jobs of any line that meet `condition`, whole.
    pub(crate) async fn first_jobs(&mut self, condition: Sql, count: usize) -> Result<Vec<JobRow>> {
        self.rows(select(TEXTS, sql!("{} ORDER BY line, name LIMIT {}", condition, count))).await
    }

    /// Locks those of the jobs that nobody else has, and returns their names.
    pub(crate) async fn try_lock_jobs(&mut self, line: &str, names: &[&str]) -> Result<Vec<String>> {
        self.rows_in(names, |names| {
            sql!(
                "SELECT name FROM tickline_jobs FORCE INDEX (PRIMARY) WHERE line = {} AND name IN {} \
                 FOR UPDATE SKIP LOCKED",
                line,
                names
            )
        })
        .await
    }

    /// Writes the scanner's columns of jobs that this transaction has locked.
    pub(crate) async fn save_job_statuses(&mut self, line: &str, statuses: &[(&str, &Status)]) -> Result<()> {
        let topic_error = if statuses.is_empty() { None } else { self.topic_error(line).await? };
        for batch in batches(statuses.iter().map(|(name, status)| status_row(name, status)).collect()) {
            self.execute(sql!(
                "UPDATE (SELECT '' n, '' s, NULL f, NULL e, NULL a, NULL p, 0 v, 0 h, 0 c, 0 g UNION ALL {}) planned \
                 STRAIGHT_JOIN tickline_jobs j FORCE INDEX (PRIMARY) ON j.line = {} AND j.name = planned.n \
                 SET j.state = s, j.next_fire_at = f, j.error = COALESCE(e, {}), j.scan_at = a, j.plan_from = p, \
                 j.planned_version = v, j.planned_hash = h, j.planned_calendar = c, j.planned_graph = g",
                joined(batch, " UNION ALL "),
                line,
                topic_error
            ))
            .await?;
        }
        Ok(())
    }

    /// Asks the scanner to look at jobs now. It keeps the time of an edit that is still waiting for it.
    pub(crate) async fn wake_jobs(&mut self, line: &str, names: &[&str], now: Time) -> Result<()> {
        let locked = self.try_lock_jobs(line, names).await?;
        let locked: Vec<&str> = locked.iter().map(String::as_str).collect();
        let wake = |names| {
            sql!(
                "UPDATE tickline_jobs FORCE INDEX (PRIMARY) SET scan_at = {} \
                 WHERE line = {} AND name IN {} AND (scan_at IS NULL OR scan_at > {})",
                now,
                line,
                names,
                now
            )
        };
        self.execute_in(&locked, wake).await.map(drop)
    }
}

/// Selects what a [`JobRow`] reads. `condition` may end in further clauses.
fn select(texts: Raw, condition: Sql) -> Sql {
    sql!(
        "SELECT line, name, handler, {}, {} FROM tickline_jobs FORCE INDEX (PRIMARY) WHERE {}",
        texts,
        COLUMNS,
        condition
    )
}

fn status_row(name: &str, status: &Status) -> Sql {
    let end_of_timestamps = check::last_timestamp();
    sql!(
        "SELECT {},{},{},{},{},{},{},{},{},{}",
        name,
        status.state,
        status.next_fire_at.filter(|at| *at <= end_of_timestamps),
        status.error,
        status.scan_at.map(|at| at.min(end_of_timestamps)),
        status.plan_from,
        status.version,
        status.hash,
        status.calendar_hash,
        status.graph_hash
    )
}
