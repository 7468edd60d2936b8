//! Changing the `depends_on` of several jobs at once, so that a workflow is never half edited.

use std::collections::{BTreeMap, BTreeSet};

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tickline_core::check::{self, Fault};
use tickline_core::definition::{Definition, JobId};
use tickline_core::table::{Change, Record};
use tickline_store::admin::names_in;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::invalidated::Invalidated;
use super::job_writes::Mistaken;
use super::jobs::no_job;
use super::rights;
use crate::Admin;
use crate::access::{Caller, Role};
use crate::extract::{Body, Query};
use crate::problem::{Problem, Result};
use crate::write::Writer;

const MAX_JOBS: usize = 500;

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(edit_dependencies))
}

/// New parents for some jobs.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct DependencyEdit {
    /// Up to 500, each once.
    jobs: Vec<NewParents>,
    /// Only check, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

/// A job, and what it is to depend on.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewParents {
    line: String,
    name: String,
    /// Its `depends_on` as you read it. If it has other parents by now, the answer is 412.
    was: Vec<String>,
    /// With none, its `run_if` is reset too.
    depends_on: Vec<String>,
}

/// What an edit has done, or would do.
#[derive(Serialize, ToSchema)]
struct DependencyOutcome {
    saved: bool,
    /// How many of the jobs get another `depends_on`.
    changed: usize,
    /// Only a dry run has any, since a write is refused for the first.
    faults: Vec<JobFault>,
    invalidated: Option<Invalidated>,
}

/// Why an edited job would be invalid.
#[derive(Serialize, ToSchema)]
struct JobFault {
    line: String,
    name: String,
    field: String,
    error: String,
}

impl JobFault {
    fn of(caller: &Caller, JobId { line, name }: JobId, fault: Fault) -> Self {
        Self { line, name, field: fault.column.to_owned(), error: rights::within_sight(caller, fault.text) }
    }
}

impl NewParents {
    /// `None` if the job has these already.
    fn change(&self, from: Record) -> Result<Option<Change>> {
        let (id, job) = (from.job_id(), Definition::of(&from));
        let stored = job.depends_on.clone().map_or(Vec::new(), names_in);
        let parents = |names: &[String]| BTreeSet::from_iter(names.iter().map(|name| JobId::parse_in(&id.line, name)));
        if parents(&stored) != parents(&self.was) {
            let detail = format!(
                "someone has changed the parents of {id} since you read them; read them again, and redo your change"
            );
            return Err(Problem::new(StatusCode::PRECONDITION_FAILED, "changed", detail));
        }
        let new = match self.depends_on.as_slice() {
            names if names == stored => return Ok(None),
            [] => Definition { depends_on: None, run_if: None, ..job },
            names => Definition { depends_on: Some(serde_json::Value::from(names).to_string()), ..job },
        };
        Ok(Some(Change::Update { to: new.record(&id), from }))
    }
}

/// Change the parents of several jobs in one transaction, or check that in a dry run
#[utoipa::path(post, path = "/dependencies", tag = "jobs", request_body = DependencyEdit,
    responses((status = 200, description = "It is saved, or was a dry run", body = DependencyOutcome)))]
async fn edit_dependencies(
    writer: Writer,
    Query(query): Query<Mistaken>,
    Body(edit): Body<DependencyEdit>,
) -> Result<Response> {
    query.refuse("put it in the body")?;
    let caller = &writer.caller;
    let with_id = |job: NewParents| Ok((caller.job(Role::Operator, (job.line.clone(), job.name.clone()))?, job));
    let count = edit.jobs.len();
    let wanted = edit.jobs.into_iter().map(with_id).collect::<Result<BTreeMap<_, _>>>()?;
    if wanted.len() != count || !(1..=MAX_JOBS).contains(&count) {
        return Err(Problem::invalid("jobs", format!("jobs has 1 to {MAX_JOBS} jobs, each once")));
    }
    let mut writing = writer.begin_unless(edit.dry_run).await?;
    let stored = writing.jobs(&Vec::from_iter(wanted.keys())).await?;
    let mut stored: BTreeMap<JobId, Record> = stored.into_iter().map(|job| (job.job_id(), job)).collect();
    let mut changes = Vec::new();
    for (id, parents) in &wanted {
        changes.extend(parents.change(stored.remove(id).ok_or_else(|| no_job(id))?)?);
    }
    changes.iter().try_for_each(|change| rights::to_name_parents(caller, change))?;
    let mut review = writing.review(&changes, Vec::new()).await?;
    let first_fault = |job: &Record| {
        let (id, own) = (job.job_id(), check::record(job));
        let fault = own.into_iter().chain(review.faults.remove(&id).unwrap_or_default()).next()?;
        Some(JobFault::of(caller, id, fault))
    };
    let faults: Vec<JobFault> = changes.iter().map(Change::record).filter_map(first_fault).collect();
    if let Some(JobFault { line, name, field, error }) = faults.first().filter(|_| !edit.dry_run) {
        return Err(Problem::invalid(field, format!("{line}/{name}: {error}")));
    }
    // An edit that is refused for its own faults stops no other line's jobs.
    let invalidated = match faults.is_empty() {
        true => Invalidated::permitted(&review, caller)?,
        false => Invalidated::seen_by(&review, caller),
    };
    let outcome = DependencyOutcome { saved: !edit.dry_run, changed: changes.len(), faults, invalidated };
    if edit.dry_run {
        writing.commit(None, None).await?;
        return Ok(Json(outcome).into_response());
    }
    writing.write(&changes, &review).await?;
    writer.commit(writing, None, StatusCode::OK, outcome).await
}
