//! `tickline_jobs`. Its rows are the users', so they are locked only with `SKIP LOCKED`.

use std::sync::LazyLock;

use sqlx::mysql::MySqlRow;
use sqlx::{Column as _, Execute, MySql, Row};
use tickline_core::column::{self, Column};
use tickline_core::definition::{Definition, JobId};
use tickline_core::plan::{JobRow, Status};
use tickline_core::vocabulary::{JobState, Word};
use tickline_core::{Time, check};

use crate::Result;
use crate::config::declared::names;
use crate::db::{Named, Raw, Session, Sql, joined, lists, sql};

const KEY_AND_STATUS: Raw = Raw("line, name, state, next_fire_at, scan_at, plan_from, planned_version, planned_hash, \
    planned_calendar, planned_graph");
const STATUS_COLUMNS: &[&str] = &[
    "state",
    "next_fire_at",
    "error",
    "scan_at",
    "plan_from",
    "planned_version",
    "planned_hash",
    "planned_calendar",
    "planned_graph",
];
static ALL_COLUMNS: LazyLock<Sql> = LazyLock::new(|| names(Definition::COLUMNS));
static SMALL_COLUMNS: LazyLock<Sql> =
    LazyLock::new(|| names(Definition::COLUMNS.iter().filter(|column| !column.is_large())));

/// The size of a job's large columns, in a query on its table.
pub(crate) static BYTES: LazyLock<Sql> = LazyLock::new(|| {
    let large = Definition::COLUMNS.iter().filter(|column| column.is_large());
    joined(large.map(|column| sql!("COALESCE(LENGTH(`{}`), 0)", Raw(column.name))), " + ")
});

/// How to read jobs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Read {
    /// Whole, and locked; a row that someone else has locked is left out.
    Locked,
    Whole,
    /// Without the large columns, so not fit for hashing.
    Timing,
}

impl Session {
    /// The jobs that a statement's `line` and `name` stand for.
    pub(crate) async fn job_ids<'q>(&mut self, statement: impl Execute<'q, MySql> + 'q) -> Result<Vec<JobId>> {
        self.map(statement, Named::job_id).await
    }

    pub(crate) async fn jobs(&mut self, line: &str, names: &[&str], read: Read) -> Result<Vec<JobRow>> {
        let columns = if read == Read::Timing { &SMALL_COLUMNS } else { &ALL_COLUMNS };
        let lock = Raw(if read == Read::Locked { "FOR UPDATE SKIP LOCKED" } else { "" });
        let mut jobs = Vec::new();
        for names in lists(names) {
            jobs.append(&mut self.select_jobs(columns, sql!("line = {} AND name IN {} {}", line, names, lock)).await?);
        }
        Ok(jobs)
    }

    /// The first `count` jobs of any line that meet `condition`, whole.
    pub(crate) async fn first_jobs(&mut self, condition: Sql, count: usize) -> Result<Vec<JobRow>> {
        self.select_jobs(&ALL_COLUMNS, sql!("{} ORDER BY line, name LIMIT {}", condition, count)).await
    }

    /// `condition` may end in further clauses.
    async fn select_jobs(&mut self, columns: &Sql, condition: Sql) -> Result<Vec<JobRow>> {
        let select =
            sql!("SELECT {}, {} FROM tickline_jobs FORCE INDEX (PRIMARY) WHERE {}", KEY_AND_STATUS, columns, condition);
        let rows = self.fetch(select).await?;
        // Each name is looked up once for all the rows.
        let place = |column: &'static Column| Some((column, rows.first()?.try_column(column.name).ok()?.ordinal()));
        let places: Vec<_> = Definition::COLUMNS.iter().filter_map(place).collect();
        rows.iter().map(|row| job_row(row, &places)).collect()
    }

    /// Locks those of the jobs that nobody else has, and returns their names.
    pub(crate) async fn try_lock_jobs(&mut self, line: &str, names: &[impl AsRef<str>]) -> Result<Vec<String>> {
        let from = sql!("FROM tickline_jobs FORCE INDEX (PRIMARY) WHERE line = {}", line);
        let select = |names| sql!("SELECT name {} AND name IN {} FOR UPDATE SKIP LOCKED", from, names);
        self.map_in(names, select, |row| row.named("name")).await
    }

    /// Writes the scanner's columns of jobs that this transaction has locked.
    pub(crate) async fn save_job_statuses(&mut self, line: &str, statuses: &[(&str, &Status)]) -> Result<()> {
        let topic_error = if statuses.is_empty() { None } else { self.topic_error(line).await? };
        let rows = statuses.iter().map(|(name, status)| (*name, status_cells(status, topic_error.as_deref())));
        let table = Raw("tickline_jobs FORCE INDEX (PRIMARY)");
        self.update_each(table, sql!("line = {}", line), Raw("name"), STATUS_COLUMNS, rows.collect()).await
    }

    /// Asks the scanner to look at jobs now. It keeps the time of an edit that is still waiting for it.
    pub(crate) async fn wake_jobs(&mut self, line: &str, names: &[impl AsRef<str>], now: Time) -> Result<()> {
        let locked = self.try_lock_jobs(line, names).await?;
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

/// Users can write every column, so no value in any of them may fail the read.
fn job_row(row: &MySqlRow, places: &[(&Column, usize)]) -> Result<JobRow> {
    let mut definition = Definition::default();
    for (column, place) in places {
        if let Some(cell) = row.try_get_unchecked::<Option<&str>, _>(*place)?.and_then(|text| column.read(text)) {
            definition.set(column, Some(cell));
        }
    }
    let time = |name: &str| row.named::<Option<&str>>(name).map(|text| text.map(column::instant));
    let status = Status {
        // Whatever else a user has written there has also marked the job for the scanner, which writes over it.
        state: JobState::parse(row.named::<&str>("state")?.trim_end()).unwrap_or(JobState::New),
        next_fire_at: time("next_fire_at")?,
        error: None,
        scan_at: time("scan_at")?,
        plan_from: time("plan_from")?,
        version: row.named("planned_version")?,
        hash: row.named("planned_hash")?,
        calendar_hash: row.named("planned_calendar")?,
        graph_hash: row.named("planned_graph")?,
    };
    Ok(JobRow { id: row.job_id()?, definition, status })
}

/// In the order of [`STATUS_COLUMNS`].
fn status_cells(status: &Status, topic_error: Option<&str>) -> Vec<Sql> {
    let end_of_timestamps = check::last_timestamp();
    vec![
        sql!("{}", status.state),
        sql!("{}", status.next_fire_at.filter(|at| *at <= end_of_timestamps)),
        sql!("{}", status.error.as_deref().or(topic_error)),
        sql!("{}", status.scan_at.map(|at| at.min(end_of_timestamps))),
        sql!("{}", status.plan_from),
        sql!("{}", status.version),
        sql!("{}", status.hash),
        sql!("{}", status.calendar_hash),
        sql!("{}", status.graph_hash),
    ]
}
