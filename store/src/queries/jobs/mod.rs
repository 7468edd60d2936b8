//! Jobs and their versions, for operators.

pub(crate) mod search;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use tickline_core::calendar::Calendar;
use tickline_core::definition::{Definition, JobId};
use tickline_core::plan::JobRow;
use tickline_core::selection::Selection;
use utoipa::ToSchema;

use self::search::{PAGE_PATIENCE, job_condition};
use super::{Json, Slice};
use crate::admin::Writing;
use crate::config::by_line;
use crate::config::jobs::Read;
use crate::db::{Builder, Clauses, Session, no_zero_date, sql};
use crate::ledger::reads::occurrences;
use crate::{Result, Store};

const FROM_JOBS: &str = "FROM tickline_jobs j FORCE INDEX (PRIMARY) WHERE TRUE";

/// A job in a list.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, FromRow)]
pub struct JobSummary {
    pub line: String,
    pub name: String,
    pub handler: String,
    pub schedule: Option<String>,
    pub timezone: String,
    pub run_at: Option<DateTime<Utc>>,
    pub run_at_ms: Option<i64>,
    #[sqlx(try_from = "Names")]
    pub depends_on: Option<Vec<String>>,
    pub paused: bool,
    /// `new`, `scheduled`, `done` or `invalid`.
    pub state: String,
    pub next_fire_at: Option<DateTime<Utc>>,
    /// Why it is invalid.
    pub error: Option<String>,
    pub owner: Option<String>,
    #[sqlx(try_from = "Names")]
    pub tags: Option<Vec<String>>,
    /// The state of its latest run that has ended.
    pub last_state: Option<String>,
}

/// What a user wrote in `depends_on` or `tags`. Anything but names makes that job invalid, and must not fail the whole list.
#[derive(sqlx::Type)]
#[sqlx(transparent)]
struct Names(Option<String>);

impl From<Names> for Option<Vec<String>> {
    fn from(Names(json): Names) -> Self {
        json.map(|json| serde_json::from_str(&json).unwrap_or_default())
    }
}

/// A definition that a job has had.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, FromRow)]
pub struct JobVersion {
    pub version: u32,
    pub created_at: DateTime<Utc>,
    /// The job's columns, less the payload and those at their defaults.
    #[sqlx(json)]
    pub definition: Json,
    #[sqlx(json(nullable))]
    pub payload: Option<Json>,
}

/// Which jobs to list.
pub struct JobFilter<'a> {
    pub selection: &'a Selection,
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
        let mut condition = job_condition(&session.with_lines_spelled_out(filter.selection).await?);
        condition.push(filter.state.map(|state| sql!(" AND state = {}", state)).unwrap_or_default());
        condition.push(filter.paused.map(|paused| sql!(" AND (paused <> 0) = {}", paused)).unwrap_or_default());
        let after = after.map(|(line, name)| JobId { line, name });
        let found = session.find_jobs(&condition, after, limit + 1, PAGE_PATIENCE).await?;
        let page = Slice::of(found.items, limit, JobId::clone);
        let mut items = Vec::new();
        if !page.items.is_empty() {
            let mut select = summaries();
            select.push(" AND (FALSE");
            for (line, names) in by_line(&page.items) {
                select.bind(" OR line = ", line).bind_list(" AND name IN ", names);
            }
            items = session.all(select.push(") ORDER BY line, name").build()).await?;
        }
        Ok(Slice { items, next: page.next.or(found.next).map(|job| (job.line, job.name)) })
    }

    pub async fn job(&self, id: &JobId) -> Result<Option<StoredJob>> {
        self.session().await?.whole_job(id).await
    }

    /// The latest first.
    pub async fn job_versions(&self, id: &JobId, before: Option<u32>, limit: usize) -> Result<Slice<JobVersion, u32>> {
        let mut select = Builder::new("SELECT version, created_at, definition, payload FROM tickline_versions");
        of_job(select.push(" FORCE INDEX (PRIMARY) WHERE TRUE"), id).bind_some(" AND version < ", before);
        let versions = self.session().await?.all(select.page("version DESC", limit).build()).await?;
        Ok(Slice::of(versions, limit, |version: &JobVersion| version.version))
    }

    /// The calendar that `definition` names, if it exists.
    pub async fn calendar_of(&self, definition: &Definition) -> Result<Option<Arc<Calendar>>> {
        self.session().await?.calendar_of(definition).await
    }
}

impl Session {
    pub(in crate::queries) async fn whole_job(&mut self, id: &JobId) -> Result<Option<StoredJob>> {
        let Some(mut job) = self.jobs(&id.line, &[&id.name], Read::Whole).await?.pop() else { return Ok(None) };
        // The column next_fire_at stands still between scans, while runs that were planned ahead fire, and ends in 2038.
        if let Some(summary) = self.first::<JobSummary>(of_job(&mut summaries(), id).build()).await? {
            (job.status.error, job.status.next_fire_at) = (summary.error, summary.next_fire_at);
        }
        Ok(Some(job))
    }

    pub(in crate::queries) async fn calendar_of(&mut self, definition: &Definition) -> Result<Option<Arc<Calendar>>> {
        Ok(self.calendars(definition.calendar.as_deref().as_slice()).await?.of(definition))
    }
}

impl Writing {
    /// Waits a few seconds at most for another writer.
    pub async fn lock_job(&mut self, id: &JobId) -> Result<Option<StoredJob>> {
        let mut lock = Builder::new(format!("SELECT 1 {FROM_JOBS}"));
        match self.session.value::<bool>(of_job(&mut lock, id).push(" FOR UPDATE").build()).await? {
            Some(_) => self.session.whole_job(id).await,
            None => Ok(None),
        }
    }
}

fn summaries() -> Builder {
    Builder::new(format!(
        "SELECT line, name, handler, schedule, timezone, {} AS run_at, run_at_ms, depends_on, paused, state, error, owner, \
         tags, {} AS last_state, IF(next_fire_at < NOW(3), COALESCE({}, next_fire_at), COALESCE(next_fire_at, \
         IF(state = 'scheduled' AND plan_from >= '2038-01-19', plan_from, NULL))) AS next_fire_at {FROM_JOBS}",
        no_zero_date("run_at").0,
        occurrences::last_state_of_job(),
        occurrences::NEXT_FIRE_TIME_OF_JOB
    ))
}

fn of_job<'a>(select: &'a mut Builder, id: &JobId) -> &'a mut Builder {
    select.bind(" AND line = ", &id.line).bind(" AND name = ", &id.name)
}
