//! Jobs and their versions, for operators.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use tickline_core::calendar::Calendar;
use tickline_core::definition::{Definition, JobId};
use tickline_core::plan::JobRow;

use super::{Json, Lines, SCAN_ROWS, Slice, Writing, among, starting_with, when};
use crate::session::Session;
use crate::sql::{Sql, list, sql};
use crate::table::jobs::Read;
use crate::{Result, Store};

record! {
    /// A job in a list.
    JobSummary {
        line: String,
        name: String,
        handler: String,
        schedule: Option<String>,
        timezone: String,
        run_at: Option<DateTime<Utc>>,
        run_at_ms: Option<i64>,
        depends_on: Option<Vec<String>>,
        paused: bool,
        /// `new`, `scheduled`, `done` or `invalid`.
        state: String,
        next_fire_at: Option<DateTime<Utc>> = "IF(next_fire_at < NOW(3), COALESCE((SELECT r.fire_at \
            FROM tickline_runs r FORCE INDEX (by_job) WHERE r.line = j.line AND r.name = j.name AND r.is_open = 1 \
            AND r.fire_at > NOW(3) ORDER BY r.line, r.name, r.is_open, r.fire_at LIMIT 1), next_fire_at), \
            COALESCE(next_fire_at, IF(state = 'scheduled' AND plan_from >= '2038-01-19', plan_from, NULL)))",
        /// Why it is invalid.
        error: Option<String>,
        owner: Option<String>,
        /// The state of its latest run that has ended.
        last_state: Option<String> = "(SELECT r.state FROM tickline_runs r FORCE INDEX (by_job) \
            WHERE r.line = j.line AND r.name = j.name AND r.is_open = 0 AND r.fire_at <= NOW(3) AND r.kind = 'job' \
            AND (r.state <> 'cancelled' OR r.committed OR r.replayed \
              OR r.reason NOT IN ('job_changed', 'job_paused', 'job_deleted', 'job_invalid', 'non_working_day') \
              OR (r.reason <> 'job_changed' AND r.finished_at > r.release_at + INTERVAL 10 SECOND)) \
            ORDER BY r.line DESC, r.name DESC, r.is_open DESC, r.fire_at DESC LIMIT 1)",
    }
}

record! {
    /// A definition that a job has had.
    JobVersion {
        version: u32,
        created_at: DateTime<Utc>,
        /// The job's columns, less the payload and those at their defaults.
        definition: Json,
        payload: Option<Json>,
    }
}

/// Which jobs to list.
#[derive(Default)]
pub struct JobFilter<'a> {
    pub lines: Lines<'a>,
    pub prefix: Option<&'a str>,
    pub state: Option<&'a str>,
    pub paused: Option<bool>,
}

/// A job's whole row.
pub type StoredJob = JobRow;

impl Store {
    /// By line, then by name.
    pub async fn list_jobs(
        &self,
        filter: &JobFilter<'_>,
        after: Option<(String, String)>,
        limit: usize,
    ) -> Result<Slice<JobSummary, (String, String)>> {
        let mut session = self.session().await?;
        let mut lines = among(filter.lines);
        if filter.prefix.is_some() && filter.lines.is_none() {
            // With the lines spelled out, a prefix is a range of the primary key in each.
            let all: Vec<String> = session.rows(sql!("SELECT line FROM tickline_jobs GROUP BY line")).await?;
            lines = sql!("line IN {}", list(all));
        }
        let range = sql!(
            "FROM tickline_jobs j FORCE INDEX (PRIMARY) WHERE {} AND {} AND {}",
            lines,
            when(filter.prefix, |prefix| sql!("name LIKE {}", starting_with(prefix))),
            when(after, |(line, name)| sql!("(line > {} OR (line = {} AND name > {}))", line, line, name))
        );
        let mut last: Option<(String, String)> = None;
        if filter.state.is_some() || filter.paused.is_some() {
            last = session
                .row(sql!("SELECT line, name {} ORDER BY line, name LIMIT 1 OFFSET {}", range, SCAN_ROWS))
                .await?;
        }
        let select = sql!(
            "SELECT {} {} AND {} AND {} AND {} ORDER BY line, name LIMIT {}",
            JobSummary::columns(),
            range,
            when(last.as_ref(), |(line, name)| sql!("(line < {} OR (line = {} AND name <= {}))", line, line, name)),
            when(filter.state, |state| sql!("state = {}", state)),
            when(filter.paused, |paused| sql!("(paused <> 0) = {}", paused)),
            limit + 1
        );
        let slice =
            Slice::of(session.rows(select).await?, limit, |job: &JobSummary| (job.line.clone(), job.name.clone()));
        Ok(Slice { next: slice.next.or(last), items: slice.items })
    }

    pub async fn job(&self, id: &JobId) -> Result<Option<StoredJob>> {
        self.session().await?.whole_job(id).await
    }

    /// The latest first.
    pub async fn job_versions(&self, id: &JobId, before: Option<u32>, limit: usize) -> Result<Slice<JobVersion, u32>> {
        let select = sql!(
            "SELECT {} FROM tickline_versions FORCE INDEX (PRIMARY) WHERE line = {} AND name = {} AND {} \
             ORDER BY version DESC LIMIT {}",
            JobVersion::columns(),
            id.line,
            id.name,
            when(before, |version| sql!("version < {}", version)),
            limit + 1
        );
        Ok(Slice::of(self.session().await?.rows(select).await?, limit, |version: &JobVersion| version.version))
    }

    /// The calendar that `definition` names, if it exists.
    pub async fn calendar_of(&self, definition: &Definition) -> Result<Option<Arc<Calendar>>> {
        self.session().await?.calendar_of(definition).await
    }
}

impl Session {
    pub(super) async fn whole_job(&mut self, id: &JobId) -> Result<Option<StoredJob>> {
        let Some(mut job) = self.jobs(&id.line, &[&id.name], Read::Whole).await?.pop() else { return Ok(None) };
        // The column next_fire_at stands still between scans, while runs that were planned ahead fire, and ends in 2038.
        let select = sql!("SELECT {} FROM tickline_jobs j WHERE {}", JobSummary::columns(), is(id));
        if let Some(summary) = self.row::<JobSummary>(select).await? {
            (job.status.error, job.status.next_fire_at) = (summary.error, summary.next_fire_at);
        }
        Ok(Some(job))
    }

    pub(super) async fn calendar_of(&mut self, definition: &Definition) -> Result<Option<Arc<Calendar>>> {
        Ok(self.calendars(definition.calendar.as_deref().as_slice()).await?.of(definition))
    }
}

impl Writing {
    /// Waits a few seconds at most for another writer.
    pub async fn lock_job(&mut self, id: &JobId) -> Result<Option<StoredJob>> {
        match self.session.row::<bool>(sql!("SELECT 1 FROM tickline_jobs WHERE {} FOR UPDATE", is(id))).await? {
            Some(_) => self.session.whole_job(id).await,
            None => Ok(None),
        }
    }

    pub async fn pause_job(&mut self, id: &JobId, paused: bool) -> Result<()> {
        self.session.execute(sql!("UPDATE tickline_jobs SET paused = {} WHERE {}", paused, is(id))).await.map(drop)
    }
}

fn is(id: &JobId) -> Sql {
    sql!("line = {} AND name = {}", id.line, id.name)
}
