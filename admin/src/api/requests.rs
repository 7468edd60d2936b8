//! Run, retry, cancel, backfill, succeed, discard and skip. Each is a row of `tickline_requests`, which a scanner carries out.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use tickline_core::column::{Cell, Column, Shape, words};
use tickline_core::definition::JobId;
use tickline_core::vocabulary::{Action, Word};
use tickline_store::admin::{Json as AnyJson, Request, RequestFields};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::job_fields::check_storable;
use super::jobs::{JobPath, no_job};
use super::runs::no_run;
use crate::Admin;
use crate::access::{Caller, Role};
use crate::extract::{Body, Path, Query};
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};
use crate::write::{Writer, entry};

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(list_requests, create_request))
        .routes(routes!(get_request))
        .routes(routes!(run_job))
        .routes(routes!(retry_run))
        .routes(routes!(cancel_run))
        .routes(routes!(succeed_run))
        .routes(routes!(discard_run))
        .routes(routes!(skip_job))
        .routes(routes!(replay_dead_letters))
        .routes(routes!(discard_dead_letters))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    line: Option<String>,
    /// `pending`, `done` or `refused`.
    state: Option<String>,
}

/// List requests, the latest first
#[utoipa::path(get, path = "/requests", tag = "requests", params(Filter, Paging), responses((status = 200, description = "Requests", body = Page<Request>)))]
async fn list_requests(Query(filter): Query<Filter>, lister: Lister) -> Paged<Request> {
    let (lines, state) = (lister.caller.listing(filter.line)?, filter.state.as_deref());
    if state.is_some_and(|state| !matches!(state, "pending" | "done" | "refused")) {
        return Err(Problem::invalid("state", "a request's state is pending, done or refused"));
    }
    paged(lister.store.list_requests(lines.as_deref(), state, lister.position()?, lister.limit()?).await?)
}

/// Read a request, to learn its outcome
#[utoipa::path(get, path = "/requests/{id}", tag = "requests", params(("id" = u64, Path)), responses((status = 200, description = "The request", body = Request)))]
async fn get_request(State(admin): State<Admin>, caller: Caller, Path(id): Path<u64>) -> Result<Json<Request>> {
    // Ids are easy to guess, so a refusal must not name the line.
    let is_own = |request: &Request| caller.lines.as_ref().is_none_or(|lines| lines.contains(&request.line));
    let request = admin.store.request(id).await?.filter(is_own);
    request.map(Json).ok_or_else(|| Problem::not_found(format_args!("request {id}")))
}

/// Make any request, such as a backfill
#[utoipa::path(post, path = "/requests", tag = "requests", request_body = RequestFields, responses((status = 202, description = "The request", body = Request)))]
async fn create_request(writer: Writer, Body(fields): Body<RequestFields>) -> Result<Response> {
    submit(writer, fields).await
}

/// How to run a job. Other fields are ignored.
#[derive(Deserialize, ToSchema)]
struct RunOptions {
    /// JSON in place of the job's payload, for this run alone. Its workflow's later steps can read it too.
    payload: Option<AnyJson>,
    /// Why. It is kept with the request and in the audit.
    note: Option<String>,
    /// A past fire time. The job and those after it in its workflow run again for that time.
    fire_at: Option<DateTime<Utc>>,
    /// Run every job of the workflow, from its first.
    #[serde(default)]
    whole_workflow: bool,
}

/// Run a job now, under a new key
#[utoipa::path(post, path = "/jobs/{line}/{name}/run", tag = "jobs", params(("line" = String, Path), ("name" = String, Path)),
    request_body = Option<RunOptions>, responses((status = 202, description = "The request", body = Request)))]
async fn run_job(writer: Writer, Path((line, name)): JobPath, body: Result<Body<RunOptions>>) -> Result<Response> {
    writer.caller.needs_line(Role::Operator, &line)?;
    let RunOptions { payload, note, fire_at, whole_workflow } = body?.0;
    let request = about(Action::Run, JobId { line, name }, None);
    submit(writer, RequestFields { payload, note, fire_at, whole_workflow, ..request }).await
}

/// Which occurrences to skip.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Skip {
    /// By default, now.
    from_at: Option<DateTime<Utc>>,
    /// The last fire time to skip. Without it, one occurrence is skipped.
    to_at: Option<DateTime<Utc>>,
    note: Option<String>,
}

/// Skip a job's next occurrence, or those of a range
#[utoipa::path(post, path = "/jobs/{line}/{name}/skip", tag = "jobs", params(("line" = String, Path), ("name" = String, Path)),
    request_body = Option<Skip>, responses((status = 202, description = "The request", body = Request)))]
async fn skip_job(writer: Writer, Path((line, name)): JobPath, body: Result<Body<Skip>>) -> Result<Response> {
    writer.caller.needs_line(Role::Operator, &line)?;
    let Skip { from_at, to_at, note } = body?.0;
    submit(writer, RequestFields { from_at, to_at, note, ..about(Action::Skip, JobId { line, name }, None) }).await
}

/// How to retry a run.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Retry {
    /// Use the job's present definition, not the one that the run had.
    #[serde(default)]
    latest: bool,
    /// JSON in place of its payload.
    payload: Option<AnyJson>,
    note: Option<String>,
}

/// Retry a failed, cancelled or skipped run, under its own key
#[utoipa::path(post, path = "/runs/{key}/retry", tag = "runs", params(("key" = String, Path)), request_body = Option<Retry>, responses((status = 202, description = "The request", body = Request)))]
async fn retry_run(writer: Writer, Path(key): Path<String>, body: Result<Body<Retry>>) -> Result<Response> {
    let job = writer.caller.run(Role::Operator, &key)?;
    let Retry { latest, payload, note } = body?.0;
    submit(writer, RequestFields { latest, payload, note, ..about(Action::Retry, job, Some(key)) }).await
}

/// Why a request is made. Other fields are ignored.
#[derive(Deserialize, ToSchema)]
struct Noted {
    /// It is kept with the request and in the audit.
    note: Option<String>,
}

/// Cancel a run
#[utoipa::path(post, path = "/runs/{key}/cancel", tag = "runs", params(("key" = String, Path)), request_body = Option<Noted>, responses((status = 202, description = "The request", body = Request)))]
async fn cancel_run(writer: Writer, Path(key): Path<String>, body: Result<Body<Noted>>) -> Result<Response> {
    // Released callers may send any body here, and a cancel must not fail for it.
    of_run(writer, Action::Cancel, key, body.or(Ok(Body(Noted { note: None })))).await
}

/// Mark a run as succeeded, so that its workflow goes on
#[utoipa::path(post, path = "/runs/{key}/succeed", tag = "runs", params(("key" = String, Path)), request_body = Option<Noted>, responses((status = 202, description = "The request", body = Request)))]
async fn succeed_run(writer: Writer, Path(key): Path<String>, body: Result<Body<Noted>>) -> Result<Response> {
    of_run(writer, Action::Succeed, key, body).await
}

/// Take a failed run off the dead letters
#[utoipa::path(post, path = "/runs/{key}/discard", tag = "runs", params(("key" = String, Path)), request_body = Option<Noted>, responses((status = 202, description = "The request", body = Request)))]
async fn discard_run(writer: Writer, Path(key): Path<String>, body: Result<Body<Noted>>) -> Result<Response> {
    of_run(writer, Action::Discard, key, body).await
}

async fn of_run(writer: Writer, action: Action, key: String, body: Result<Body<Noted>>) -> Result<Response> {
    let job = writer.caller.run(Role::Operator, &key)?;
    submit(writer, RequestFields { note: body?.0.note, ..about(action, job, Some(key)) }).await
}

/// Which dead letters to replay or discard.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Replay {
    line: String,
    /// Only this job's.
    name: Option<String>,
    /// Only those with a fire time from here on.
    from_at: Option<DateTime<Utc>>,
    to_at: Option<DateTime<Utc>>,
    /// For a retry: use the job's present definition, not the one that the run had.
    #[serde(default)]
    latest: bool,
    note: Option<String>,
}

/// Replay dead letters in bulk
#[utoipa::path(post, path = "/dead-letters/replay", tag = "runs", request_body = Replay, responses((status = 202, description = "The request", body = Request)))]
async fn replay_dead_letters(writer: Writer, Body(which): Body<Replay>) -> Result<Response> {
    submit(writer, which.request(Action::Retry)).await
}

/// Discard dead letters in bulk; the history keeps them
#[utoipa::path(post, path = "/dead-letters/discard", tag = "runs", request_body = Replay, responses((status = 202, description = "The request", body = Request)))]
async fn discard_dead_letters(writer: Writer, Body(which): Body<Replay>) -> Result<Response> {
    submit(writer, which.request(Action::Discard)).await
}

impl Replay {
    fn request(self, action: Action) -> RequestFields {
        let Self { line, name, from_at, to_at, latest, note } = self;
        RequestFields { action: action.to_string(), line, name, from_at, to_at, latest, note, ..Default::default() }
    }
}

fn about(action: Action, job: JobId, run_key: Option<String>) -> RequestFields {
    RequestFields { action: action.to_string(), line: job.line, name: Some(job.name), run_key, ..Default::default() }
}

async fn submit(writer: Writer, mut new: RequestFields) -> Result<Response> {
    let unknown = || Problem::invalid("action", format!("action is one of {}", words::<Action>().join(", ")));
    let action = Action::parse(&new.action).ok_or_else(unknown)?;
    let job_of_run = new.run_key.as_deref().map(|key| writer.caller.run(Role::Operator, key)).transpose()?;
    writer.caller.needs_line(Role::Operator, &new.line)?;
    check_storable("from_at", new.from_at)?;
    check_storable("to_at", new.to_at)?;
    check_storable("fire_at", new.fire_at)?;
    if let Some(payload) = &new.payload {
        let checked = Column::new("payload", Shape::Json).check(&Cell::Text(payload.0.get().to_owned()));
        checked.map_err(|fault| Problem::invalid("payload", fault.text))?;
    }
    if let Some((key, job)) = new.run_key.as_ref().zip(job_of_run) {
        if job.line != new.line || new.name.get_or_insert_with(|| job.name.clone()) != &job.name {
            return Err(Problem::invalid("run_key", "run_key belongs to another line or job than the request names"));
        }
        writer.store.run(key).await?.ok_or_else(|| no_run(key))?;
    }
    if let (Action::Run | Action::Backfill | Action::Skip, Some(name)) = (action, &new.name) {
        let job = JobId::new(&new.line, name);
        writer.store.job(&job).await?.ok_or_else(|| no_job(&job))?;
    }
    let mut writing = writer.begin().await?;
    let request = writing.insert_request(&new, writer.caller.lines.as_deref()).await?;
    let mut detail = format!("request {}", request.id);
    detail.extend(new.run_key.map(|key| format!(" for {key}")));
    detail.extend(new.payload.map(|_| ", with a payload"));
    detail.extend(new.note.map(|note| format!(": {note}")));
    let entry = entry(&format!("request.{}", new.action), &new.line, new.name.as_deref(), Some(detail));
    writer.commit(writing, entry, StatusCode::ACCEPTED, request).await
}
