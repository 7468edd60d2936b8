//! Jobs and their versions, for operators.

mod by_next_fire;
pub(crate) mod search;

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use tickline_core::Time;
use tickline_core::calendar::Calendar;
use tickline_core::definition::{Definition, JobId};
use tickline_core::plan::JobRow;
use tickline_core::selection::Selection;
use utoipa::ToSchema;

use self::search::{Condition, JOBS, PAGE_PATIENCE, Walk, job_condition};
use super::{Json, Slice};
use crate::admin::Writing;
use crate::config::by_line;
use crate::config::jobs::Read;
use crate::db::{Builder, Clauses, Raw, Session, Sql, no_zero_date, sql};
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
    /// The state of its oldest run that has fired and has not ended. A one-shot is `done` as soon as it has fired.
    pub open_state: Option<String>,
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
    /// Only if the payload is the JSON value `null`, as opposed to there being none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub null_payload: bool,
}

/// Which jobs to list.
pub struct JobFilter<'a> {
    pub selection: &'a Selection,
    pub state: Option<&'a str>,
    pub paused: Option<bool>,
    /// Whether it has a run that has fired and has not ended.
    pub open: Option<bool>,
}

/// A job's whole row.
pub type StoredJob = JobRow;

impl Store {
    /// By line and then by name, or with `backwards` the other way.
    pub async fn list_jobs(
        &self,
        filter: &JobFilter<'_>,
        backwards: bool,
        after: Option<(String, String)>,
        limit: usize,
    ) -> Result<Slice<JobSummary, (String, String)>> {
        let mut session = self.session().await?;
        let condition = session.condition_of(filter, false).await?;
        let walk = if backwards { Walk::Backwards(JOBS) } else { Walk::Forwards(JOBS) };
        let after = after.map(|(line, name)| JobId { line, name });
        let found = session.walk_by_job(walk, &condition, after, limit + 1, PAGE_PATIENCE).await?;
        let page = Slice::of(found.items, limit, JobId::clone);
        let items = session.job_summaries(&page.items).await?;
        Ok(Slice { items, next: page.next.or(found.next).map(|job| (job.line, job.name)) })
    }

    /// The soonest first, and those with no time last. Ties go by line and name.
    pub async fn list_jobs_by_next_fire(
        &self,
        filter: &JobFilter<'_>,
        after: Option<(Time, String, String)>,
        limit: usize,
    ) -> Result<Slice<JobSummary, (Time, String, String)>> {
        let mut session = self.session().await?;
        let condition = session.condition_of(filter, true).await?;
        let after = after.map(|(at, line, name)| (at, JobId { line, name }));
        let found = session.soonest_jobs(&condition, after, limit + 1).await?;
        let page = Slice::of(found, limit, |(at, job)| (*at, job.line.clone(), job.name.clone()));
        let jobs: Vec<JobId> = page.items.into_iter().map(|(_, job)| job).collect();
        Ok(Slice { items: session.job_summaries(&jobs).await?, next: page.next })
    }

    pub async fn job(&self, id: &JobId) -> Result<Option<StoredJob>> {
        self.session().await?.whole_job(id).await
    }

    /// The latest first.
    pub async fn job_versions(&self, id: &JobId, before: Option<u32>, limit: usize) -> Result<Slice<JobVersion, u32>> {
        let mut select = Builder::new(
            "SELECT version, created_at, definition, payload, JSON_TYPE(payload) <=> 'NULL' AS null_payload \
             FROM tickline_versions FORCE INDEX (PRIMARY) WHERE TRUE",
        );
        of_job(&mut select, id).bind_some(" AND version < ", before);
        let versions = self.session().await?.all(select.page("version DESC", limit).build()).await?;
        Ok(Slice::of(versions, limit, |version: &JobVersion| version.version))
    }

    /// The calendar that `definition` names, if it exists.
    pub async fn calendar_of(&self, definition: &Definition) -> Result<Option<Arc<Calendar>>> {
        self.session().await?.calendar_of(definition).await
    }
}

impl Session {
    /// Its lines are spelled out if `always`, or if that narrows the read.
    async fn condition_of(&mut self, filter: &JobFilter<'_>, always: bool) -> Result<Condition> {
        let mut selection = self.with_lines_spelled_out(filter.selection).await?;
        if selection.lines.is_none() && (always || filter.open == Some(true)) {
            selection.lines = Some(self.lines_with_jobs().await?);
        }
        let mut condition = job_condition(&selection);
        condition.push(filter.state.map(|state| sql!(" AND state = {}", state)).unwrap_or_default());
        condition.push(filter.paused.map(|paused| sql!(" AND (paused <> 0) = {}", paused)).unwrap_or_default());
        condition.push(match filter.open {
            Some(true) => sql!(" AND {}", occurrences::job_has_open_run(&selection.lines.unwrap_or_default())),
            Some(false) => sql!(" AND {} IS NULL", Sql(occurrences::open_state_of_job())),
            None => Sql::default(),
        });
        Ok(condition)
    }

    /// In the order of `jobs`, less those that are gone.
    async fn job_summaries(&mut self, jobs: &[JobId]) -> Result<Vec<JobSummary>> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let mut select = summaries();
        select.push(" AND (FALSE");
        for (line, names) in by_line(jobs) {
            select.bind(" OR line = ", line).bind_list(" AND name IN ", names);
        }
        let found: Vec<JobSummary> = self.all(select.push(")").build()).await?;
        let mut found: HashMap<_, _> = found.into_iter().map(|job| (JobId::new(&job.line, &job.name), job)).collect();
        Ok(jobs.iter().filter_map(|job| found.remove(job)).collect())
    }

    pub(in crate::queries) async fn whole_job(&mut self, id: &JobId) -> Result<Option<StoredJob>> {
        let Some(mut job) = self.jobs(&id.line, &[&id.name], Read::Whole).await?.pop() else { return Ok(None) };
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
    /// Waits a few seconds at most for another writer. A preview only reads.
    pub async fn lock_job(&mut self, id: &JobId) -> Result<Option<StoredJob>> {
        let mut lock = Builder::new(format!("SELECT 1 {FROM_JOBS}"));
        match self.session.value::<bool>(of_job(&mut lock, id).push(" ").push(self.lock.0).build()).await? {
            Some(_) => self.session.whole_job(id).await,
            None => Ok(None),
        }
    }
}

fn summaries() -> Builder {
    Builder::new(format!(
        "SELECT line, name, handler, schedule, timezone, {} AS run_at, run_at_ms, depends_on, paused, state, error, owner, \
         tags, {} AS last_state, {} AS open_state, {} AS next_fire_at {FROM_JOBS}",
        no_zero_date("run_at").0,
        occurrences::last_state_of_job(),
        occurrences::open_state_of_job(),
        next_fire_time().0
    ))
}

/// The column stands still between scans, while runs that were planned ahead fire, and it ends in 2038.
fn next_fire_time() -> Sql {
    sql!(
        "IF(next_fire_at < NOW(3), COALESCE({}, next_fire_at), COALESCE(next_fire_at, \
         IF(state = 'scheduled' AND plan_from >= '2038-01-19', plan_from, NULL)))",
        Raw(occurrences::NEXT_FIRE_TIME_OF_JOB)
    )
}

fn of_job<'a>(select: &'a mut Builder, id: &JobId) -> &'a mut Builder {
    select.bind(" AND line = ", &id.line).bind(" AND name = ", &id.name)
}
