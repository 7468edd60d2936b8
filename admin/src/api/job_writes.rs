//! Creating, changing, pausing and deleting a job.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use tickline_core::check;
use tickline_core::definition::{Definition, JobId};
use tickline_core::table::Change;
use tickline_store::admin::{StoredJob, Writing};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::invalidated::{Deleted, Invalidated};
use super::job_fields::{self, Job, JobFields, NamedJob};
use super::jobs::{JobPath, no_job};
use super::preview::Preview;
use super::rights;
use crate::Admin;
use crate::access::Role;
use crate::extract::{Body, Path, Query};
use crate::problem::{Problem, Result};
use crate::write::{Writer, entry};

const OWN_ROUTE: &str = "add /dry-run to its path";

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(create_job))
        .routes(routes!(put_job, update_job, delete_job))
        .routes(routes!(pause_job))
        .routes(routes!(resume_job))
}

/// Whether a write is only tried.
#[derive(Clone, Copy)]
pub(super) struct Trial {
    pub(super) dry_run: bool,
}

/// Other routes take `dry_run` in their query, so someone will send it here, and must not get a write for it.
#[derive(Deserialize)]
pub(super) struct Mistaken {
    dry_run: Option<String>,
}

impl Mistaken {
    pub(super) fn refuse(self, remedy: &str) -> Result<Trial> {
        match self.dry_run {
            Some(_) => Err(Problem::malformed(format!("this route takes no dry_run in its query; {remedy}"))),
            None => Ok(Trial { dry_run: false }),
        }
    }
}

/// Create a job
#[utoipa::path(post, path = "/jobs", tag = "jobs", request_body = NamedJob,
    responses((status = 201, description = "The job", body = Job)))]
async fn create_job(writer: Writer, Query(query): Query<Mistaken>, Body(body): Body<JobFields>) -> Result<Response> {
    create(writer, query.refuse(OWN_ROUTE)?, body).await
}

pub(super) async fn create(writer: Writer, trial: Trial, body: JobFields) -> Result<Response> {
    writer.caller.needs(Role::Operator)?;
    let NamedJob { line, name, fields } = body.try_into()?;
    let id = writer.caller.job(Role::Operator, (line, name))?;
    let new = fields.onto(&id, Definition::default())?;
    let writing = writer.begin_unless(trial.dry_run).await?;
    save(writer, trial, writing, id, None, new).await
}

/// Create or replace a job
#[utoipa::path(put, path = "/jobs/{line}/{name}", tag = "jobs", request_body = JobFields,
    params(("line" = String, Path), ("name" = String, Path), ("If-Match" = Option<String>, Header, description = "The job's revision")),
    responses((status = 200, description = "Replaced", body = Job), (status = 201, description = "Created", body = Job)))]
async fn put_job(
    writer: Writer,
    Path(path): JobPath,
    Query(query): Query<Mistaken>,
    Body(body): Body<JobFields>,
) -> Result<Response> {
    replace(writer, query.refuse(OWN_ROUTE)?, path, body).await
}

pub(super) async fn replace(writer: Writer, trial: Trial, path: (String, String), body: JobFields) -> Result<Response> {
    let id = writer.caller.job(Role::Operator, path)?;
    let new = body.onto(&id, Definition::default())?;
    let mut writing = writer.begin_unless(trial.dry_run).await?;
    let old = writing.lock_job(&id).await?;
    check_revision(&writer, old.as_ref())?;
    let new = crate::withhold::keep_unseen(&writer.caller, old.as_ref(), new);
    save(writer, trial, writing, id, old, new).await
}

/// Change some fields of a job; null resets one
#[utoipa::path(patch, path = "/jobs/{line}/{name}", tag = "jobs", request_body = JobFields,
    params(("line" = String, Path), ("name" = String, Path), ("If-Match" = Option<String>, Header, description = "The job's revision")),
    responses((status = 200, description = "The job", body = Job)))]
async fn update_job(
    writer: Writer,
    Path(path): JobPath,
    Query(query): Query<Mistaken>,
    Body(body): Body<JobFields>,
) -> Result<Response> {
    update(writer, query.refuse(OWN_ROUTE)?, path, body).await
}

pub(super) async fn update(writer: Writer, trial: Trial, path: (String, String), body: JobFields) -> Result<Response> {
    let id = writer.caller.job(Role::Operator, path)?;
    let mut writing = writer.begin_unless(trial.dry_run).await?;
    let old = writing.lock_job(&id).await?.ok_or_else(|| no_job(&id))?;
    check_revision(&writer, Some(&old))?;
    let new = body.onto(&id, old.definition.clone())?;
    save(writer, trial, writing, id, Some(old), new).await
}

/// Delete a job; its history stays
#[utoipa::path(delete, path = "/jobs/{line}/{name}", tag = "jobs",
    params(("line" = String, Path), ("name" = String, Path), ("If-Match" = Option<String>, Header, description = "The job's revision")),
    responses((status = 204, description = "Deleted"), (status = 200, description = "Deleted, and other jobs are now invalid", body = Deleted)))]
async fn delete_job(writer: Writer, Path(path): JobPath, Query(query): Query<Mistaken>) -> Result<Response> {
    delete(writer, query.refuse(OWN_ROUTE)?, path).await
}

pub(super) async fn delete(writer: Writer, trial: Trial, path: (String, String)) -> Result<Response> {
    let id = writer.caller.job(Role::Operator, path)?;
    let mut writing = writer.begin_unless(trial.dry_run).await?;
    let old = writing.lock_job(&id).await?.ok_or_else(|| no_job(&id))?;
    check_revision(&writer, Some(&old))?;
    let changes = [Change::Delete(old.definition.record(&old.id))];
    let review = writing.review(&changes, Vec::new()).await?;
    let deleted = Invalidated::permitted(&review, &writer.caller)?.map(|invalidated| Deleted { invalidated });
    if trial.dry_run {
        writing.commit(None, None).await?;
        return Ok(deleted.map_or(StatusCode::NO_CONTENT.into_response(), |deleted| Json(deleted).into_response()));
    }
    writing.write(&changes, &review).await?;
    writer.commit(writing, None, if deleted.is_some() { StatusCode::OK } else { StatusCode::NO_CONTENT }, deleted).await
}

/// Pause a job
#[utoipa::path(post, path = "/jobs/{line}/{name}/pause", tag = "jobs", params(("line" = String, Path), ("name" = String, Path)),
    responses((status = 200, description = "The job", body = Job)))]
async fn pause_job(writer: Writer, Path(path): JobPath) -> Result<Response> {
    set_paused(writer, path, true).await
}

/// Resume a job; it does not catch up
#[utoipa::path(post, path = "/jobs/{line}/{name}/resume", tag = "jobs", params(("line" = String, Path), ("name" = String, Path)),
    responses((status = 200, description = "The job", body = Job)))]
async fn resume_job(writer: Writer, Path(path): JobPath) -> Result<Response> {
    set_paused(writer, path, false).await
}

/// An invalid job can be paused too, so nothing is checked.
async fn set_paused(writer: Writer, path: (String, String), paused: bool) -> Result<Response> {
    let id = writer.caller.job(Role::Operator, path)?;
    let mut writing = writer.begin().await?;
    let old = writing.lock_job(&id).await?.ok_or_else(|| no_job(&id))?;
    let from = old.definition.record(&old.id);
    let to = Definition { paused, ..old.definition }.record(&old.id);
    writing.write_unrecorded(&[Change::Update { from, to }]).await?;
    let job = writing.lock_job(&id).await?.ok_or_else(|| no_job(&id))?;
    let entry = entry(if paused { "job.pause" } else { "job.resume" }, &id.line, Some(&job.id.name), None);
    writer.commit(writing, entry, StatusCode::OK, Job::from(job)).await
}

async fn save(
    writer: Writer,
    trial: Trial,
    mut writing: Writing,
    id: JobId,
    old: Option<StoredJob>,
    new: Definition,
) -> Result<Response> {
    let (is_new, version) = (old.is_none(), old.as_ref().map_or(0, |old| old.status.version));
    // MySQL finds a row by its name with spaces after it too.
    let (id, old) = old.map_or((id, Definition::default()), |old| (old.id, old.definition));
    let changes = [Change::to(new.record(&id), (!is_new).then(|| old.record(&id)))];
    rights::to_make(&writer.caller, &changes[0])?;
    check::record(changes[0].record()).into_iter().next().map_or(Ok(()), Err)?;
    rights::to_name_parents(&writer.caller, &changes[0])?;
    let review = writing.review(&changes, Vec::new()).await?;
    if let Some(fault) = review.faults.get(&id).into_iter().flatten().chain(review.lapsed.get(&id)).next() {
        return Err(Problem::invalid(fault.column, rights::within_sight(&writer.caller, fault.text.clone())));
    }
    let invalidated = Invalidated::permitted(&review, &writer.caller)?;
    let taken = format!("job {id} exists; update it, or choose another name");
    if trial.dry_run {
        let is_taken = is_new && writing.lock_job(&id).await?.is_some();
        writing.commit(None, None).await?;
        if is_taken {
            return Err(Problem::conflict("exists", taken));
        }
        let preview = Some(Preview::of_job(&writer.store, &new).await?);
        return Ok(Json(Job { invalidated, preview, ..Job::unwritten(id, &new, version) }).into_response());
    }
    writing.write(&changes, &review).await.map_err(Problem::if_duplicate(taken))?;
    let job = Job { invalidated, ..writing.lock_job(&id).await?.ok_or_else(|| no_job(&id))?.into() };
    writer.commit(writing, None, if is_new { StatusCode::CREATED } else { StatusCode::OK }, job).await
}

fn check_revision(writer: &Writer, job: Option<&StoredJob>) -> Result<()> {
    writer.check_revision("job", job.map(|job| job_fields::revision(&job.id, &job.definition)))
}
