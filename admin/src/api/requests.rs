//! Run now, retry, cancel, backfill and replay. Each is a row of `tickline_requests`, which a scanner carries out.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tickline_core::definition::JobId;
use tickline_core::vocabulary::{Action, Word};
use tickline_store::admin::{Request, RequestFields};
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
        .routes(routes!(replay_dead_letters))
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

/// Run a job now, under a new key
#[utoipa::path(post, path = "/jobs/{line}/{name}/run", tag = "jobs", params(("line" = String, Path), ("name" = String, Path)),
    responses((status = 202, description = "The request", body = Request)))]
async fn run_job(writer: Writer, Path((line, name)): JobPath) -> Result<Response> {
    submit(writer, about(Action::Run, JobId { line, name }, None)).await
}

/// How to retry a run.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Retry {
    /// Use the job's present definition, not the one that the run had.
    #[serde(default)]
    pub(crate) latest: bool,
}

/// Retry a failed, cancelled or skipped run, under its own key
#[utoipa::path(post, path = "/runs/{key}/retry", tag = "runs", params(("key" = String, Path)), request_body = Option<Retry>, responses((status = 202, description = "The request", body = Request)))]
async fn retry_run(writer: Writer, Path(key): Path<String>, body: Result<Body<Retry>>) -> Result<Response> {
    let job = writer.caller.run(Role::Operator, &key)?;
    submit(writer, RequestFields { latest: body?.0.latest, ..about(Action::Retry, job, Some(key)) }).await
}

/// Cancel a run
#[utoipa::path(post, path = "/runs/{key}/cancel", tag = "runs", params(("key" = String, Path)), responses((status = 202, description = "The request", body = Request)))]
async fn cancel_run(writer: Writer, Path(key): Path<String>) -> Result<Response> {
    let job = writer.caller.run(Role::Operator, &key)?;
    submit(writer, about(Action::Cancel, job, Some(key))).await
}

/// Which dead letters to replay.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    pub line: String,
    /// Only this job's.
    pub name: Option<String>,
    /// Only those with a fire time from here on.
    pub from_at: Option<DateTime<Utc>>,
    pub to_at: Option<DateTime<Utc>>,
    /// For a retry: use the job's present definition, not the one that the run had.
    #[serde(default)]
    pub latest: bool,
}

/// Replay dead letters in bulk
#[utoipa::path(post, path = "/dead-letters/replay", tag = "runs", request_body = Replay, responses((status = 202, description = "The request", body = Request)))]
async fn replay_dead_letters(
    writer: Writer,
    Body(Replay { line, name, from_at, to_at, latest }): Body<Replay>,
) -> Result<Response> {
    submit(
        writer,
        RequestFields { action: Action::Retry.to_string(), line, name, run_key: None, from_at, to_at, latest },
    )
    .await
}

fn about(action: Action, job: JobId, run_key: Option<String>) -> RequestFields {
    RequestFields { action: action.to_string(), line: job.line, name: Some(job.name), run_key, ..Default::default() }
}

async fn submit(writer: Writer, mut new: RequestFields) -> Result<Response> {
    let action = Action::parse(&new.action)
        .ok_or_else(|| Problem::invalid("action", "action is run, retry, cancel or backfill"))?;
    writer.caller.needs_line(Role::Operator, &new.line)?;
    check_storable("from_at", new.from_at)?;
    check_storable("to_at", new.to_at)?;
    if let Some(key) = &new.run_key {
        let job = writer.caller.run(Role::Operator, key)?;
        if job.line != new.line || new.name.get_or_insert_with(|| job.name.clone()) != &job.name {
            return Err(Problem::invalid("run_key", "run_key belongs to another line or job than the request names"));
        }
        writer.store.run(key).await?.ok_or_else(|| no_run(key))?;
    }
    if let (Action::Run | Action::Backfill, Some(name)) = (action, &new.name) {
        let job = JobId::new(&new.line, name);
        writer.store.job(&job).await?.ok_or_else(|| no_job(&job))?;
    }
    let mut writing = writer.begin().await?;
    let request = writing.insert_request(&new, writer.caller.lines.as_deref()).await?;
    let detail = format!("request {}{}", request.id, new.run_key.map(|key| format!(" for {key}")).unwrap_or_default());
    let entry = entry(&format!("request.{}", new.action), &new.line, new.name.as_deref(), Some(detail));
    writer.commit(writing, entry, StatusCode::ACCEPTED, request).await
}
