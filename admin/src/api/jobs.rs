//! Jobs, their versions, and `why`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tickline_core::check;
use tickline_core::definition::{Definition, JobId};
use tickline_core::selection::Selection;
use tickline_core::table::Change;
use tickline_core::vocabulary::{JobState, Word};
use tickline_store::admin::{JobFilter, JobSummary, JobVersion, StoredJob, Writing};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::invalidated::{Deleted, Invalidated};
use super::job_fields::{self, Job, JobFields, NamedJob};
use super::rights;
use crate::Admin;
use crate::access::{Caller, Role};
use crate::extract::{Body, Path, Query};
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};
use crate::why::{self, Why};
use crate::write::{Writer, entry};

/// Each may hold a payload of 256 KiB.
const MAX_VERSIONS: usize = 20;
/// More than any name, owner, handler or tenant has.
const MAX_FILTER_CHARS: usize = 255;

pub(super) type JobPath = Path<(String, String)>;

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(list_jobs, create_job))
        .routes(routes!(get_job, put_job, update_job, delete_job))
        .routes(routes!(pause_job))
        .routes(routes!(resume_job))
        .routes(routes!(list_versions))
        .routes(routes!(explain_job))
}

/// What a search asks of a job beside its line and its whole name.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Matching {
    /// Any part of the name, in any letter case. With a slash, also any part of `line/name`.
    pub q: Option<String>,
    /// What the name starts with.
    pub prefix: Option<String>,
    /// One of the job's tags.
    pub tag: Option<String>,
    pub owner: Option<String>,
    pub handler: Option<String>,
    pub tenant: Option<String>,
}

impl Matching {
    pub(super) fn fields(&self) -> [(&'static str, &Option<String>); 6] {
        let Self { q, prefix, tag, owner, handler, tenant } = self;
        [("q", q), ("prefix", prefix), ("tag", tag), ("owner", owner), ("handler", handler), ("tenant", tenant)]
    }

    /// Within the caller's lines. An empty value, as a form sends for a blank field, asks for nothing.
    pub(super) fn select(self, caller: &Caller, line: Option<String>, name: Option<String>) -> Result<Selection> {
        let is_long = |value: &Option<String>| value.iter().any(|text| text.chars().count() > MAX_FILTER_CHARS);
        if let Some((field, _)) = self.fields().into_iter().chain([("name", &name)]).find(|(_, value)| is_long(value)) {
            return Err(Problem::invalid(field, format!("{field} has at most {MAX_FILTER_CHARS} characters")));
        }
        let given = |value: Option<String>| value.filter(|text| !text.is_empty());
        Ok(Selection {
            lines: caller.listing(line)?,
            name: given(name),
            prefix: given(self.prefix),
            part: given(self.q),
            tag: given(self.tag),
            owner: given(self.owner),
            handler: given(self.handler),
            tenant: given(self.tenant),
        })
    }
}

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Search {
    pub line: Option<String>,
    /// The whole name.
    pub name: Option<String>,
    /// `new`, `scheduled`, `done` or `invalid`.
    pub state: Option<String>,
    pub paused: Option<bool>,
}

/// List jobs, by line and name
#[utoipa::path(get, path = "/jobs", tag = "jobs", params(Search, Matching, Paging), responses((status = 200, description = "Jobs", body = Page<JobSummary>)))]
async fn list_jobs(
    Query(search): Query<Search>,
    Query(matching): Query<Matching>,
    lister: Lister,
) -> Paged<JobSummary> {
    let (selection, state) = (matching.select(&lister.caller, search.line, search.name)?, search.state.as_deref());
    if state.is_some_and(|state| JobState::parse(state).is_none()) {
        return Err(Problem::invalid("state", "a job's state is new, scheduled, done or invalid"));
    }
    let filter = JobFilter { selection: &selection, state, paused: search.paused };
    paged(lister.store.list_jobs(&filter, lister.position()?, lister.limit()?).await?)
}

/// Create a job
#[utoipa::path(post, path = "/jobs", tag = "jobs", request_body = NamedJob, responses((status = 201, description = "The job", body = Job)))]
async fn create_job(writer: Writer, Body(body): Body<JobFields>) -> Result<Response> {
    writer.caller.needs(Role::Operator)?;
    let NamedJob { line, name, fields } = body.try_into()?;
    let id = writer.caller.job(Role::Operator, (line, name))?;
    let new = fields.onto(&id, Definition::default())?;
    let writing = writer.begin().await?;
    save(writer, writing, id, None, new).await
}

/// Read a job
#[utoipa::path(get, path = "/jobs/{line}/{name}", tag = "jobs", params(("line" = String, Path), ("name" = String, Path)),
    responses((status = 200, description = "The job", body = Job)))]
async fn get_job(State(admin): State<Admin>, caller: Caller, Path(path): JobPath) -> Result<Json<Job>> {
    let id = caller.job(Role::Viewer, path)?;
    Ok(Json(admin.store.job(&id).await?.ok_or_else(|| no_job(&id))?.into()))
}

/// Create or replace a job
#[utoipa::path(put, path = "/jobs/{line}/{name}", tag = "jobs", request_body = JobFields,
    params(("line" = String, Path), ("name" = String, Path), ("If-Match" = Option<String>, Header, description = "The job's revision")),
    responses((status = 200, description = "Replaced", body = Job), (status = 201, description = "Created", body = Job)))]
async fn put_job(writer: Writer, Path(path): JobPath, Body(body): Body<JobFields>) -> Result<Response> {
    let id = writer.caller.job(Role::Operator, path)?;
    let new = body.onto(&id, Definition::default())?;
    let mut writing = writer.begin().await?;
    let old = writing.lock_job(&id).await?;
    check_revision(&writer, old.as_ref())?;
    let new = crate::withhold::keep_unseen(&writer.caller, old.as_ref(), new);
    save(writer, writing, id, old, new).await
}

/// Change some fields of a job; null resets one
#[utoipa::path(patch, path = "/jobs/{line}/{name}", tag = "jobs", request_body = JobFields,
    params(("line" = String, Path), ("name" = String, Path), ("If-Match" = Option<String>, Header, description = "The job's revision")),
    responses((status = 200, description = "The job", body = Job)))]
async fn update_job(writer: Writer, Path(path): JobPath, Body(body): Body<JobFields>) -> Result<Response> {
    let id = writer.caller.job(Role::Operator, path)?;
    let mut writing = writer.begin().await?;
    let old = writing.lock_job(&id).await?.ok_or_else(|| no_job(&id))?;
    check_revision(&writer, Some(&old))?;
    let new = body.onto(&id, old.definition.clone())?;
    save(writer, writing, id, Some(old), new).await
}

/// Delete a job; its history stays
#[utoipa::path(delete, path = "/jobs/{line}/{name}", tag = "jobs",
    params(("line" = String, Path), ("name" = String, Path), ("If-Match" = Option<String>, Header, description = "The job's revision")),
    responses((status = 204, description = "Deleted"), (status = 200, description = "Deleted, and other jobs are now invalid", body = Deleted)))]
async fn delete_job(writer: Writer, Path(path): JobPath) -> Result<Response> {
    let id = writer.caller.job(Role::Operator, path)?;
    let mut writing = writer.begin().await?;
    let old = writing.lock_job(&id).await?.ok_or_else(|| no_job(&id))?;
    check_revision(&writer, Some(&old))?;
    let changes = [Change::Delete(old.definition.record(&old.id))];
    let review = writing.review(&changes, Vec::new()).await?;
    let deleted = Invalidated::permitted(&review, &writer.caller)?.map(|invalidated| Deleted { invalidated });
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

/// List a job's versions, the latest first, 20 at most
#[utoipa::path(get, path = "/jobs/{line}/{name}/versions", tag = "jobs", params(("line" = String, Path), ("name" = String, Path), Paging),
    responses((status = 200, description = "Versions", body = Page<JobVersion>)))]
async fn list_versions(Path(path): JobPath, lister: Lister) -> Paged<JobVersion> {
    let id = lister.caller.job(Role::Viewer, path)?;
    paged(lister.store.job_versions(&id, lister.position()?, lister.limit()?.min(MAX_VERSIONS)).await?)
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Moment {
    /// Explain the occurrence at or before this time, not the present.
    pub(crate) at: Option<DateTime<Utc>>,
}

/// Say why a job did or did not run, and what to do
#[utoipa::path(get, path = "/jobs/{line}/{name}/why", tag = "jobs", params(("line" = String, Path), ("name" = String, Path), Moment),
    responses((status = 200, description = "The answer", body = Why)))]
async fn explain_job(
    State(admin): State<Admin>,
    caller: Caller,
    Path(path): JobPath,
    Query(moment): Query<Moment>,
) -> Result<Json<Why>> {
    let id = caller.job(Role::Viewer, path)?;
    job_fields::check_storable("at", moment.at)?;
    admin.store.read_clock().await?;
    let now = admin.store.now();
    if moment.at.is_some_and(|at| at > now) {
        return Err(Problem::invalid("at", "at is in the future; leave it out to ask about the present"));
    }
    let evidence = admin.store.evidence(&id, moment.at, caller.lines.as_deref(), now).await?;
    why::explain(&id, &evidence, moment.at, now).map(Json).ok_or_else(|| no_job(&id))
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
    mut writing: Writing,
    id: JobId,
    old: Option<StoredJob>,
    new: Definition,
) -> Result<Response> {
    let is_new = old.is_none();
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
    writing.write(&changes, &review).await.map_err(Problem::if_duplicate(taken))?;
    let job = Job { invalidated, ..writing.lock_job(&id).await?.ok_or_else(|| no_job(&id))?.into() };
    writer.commit(writing, None, if is_new { StatusCode::CREATED } else { StatusCode::OK }, job).await
}

fn check_revision(writer: &Writer, job: Option<&StoredJob>) -> Result<()> {
    let Some(wanted) = writer.revision.as_deref() else { return Ok(()) };
    if job.is_some_and(|job| wanted == "*" || wanted == job_fields::revision(job)) {
        return Ok(());
    }
    let detail = "someone has changed the job since you read it; read it again, and redo your change";
    Err(Problem::new(StatusCode::PRECONDITION_FAILED, "changed", detail))
}

pub(super) fn no_job(id: &JobId) -> Problem {
    Problem::not_found(format_args!("job {id}"))
}
