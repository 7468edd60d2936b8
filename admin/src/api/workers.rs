//! Workers.

use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use tickline_store::admin::Worker;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Admin;
use crate::access::Role;
use crate::extract::{Path, Query};
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};
use crate::write::{Writer, entry};

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(list_workers)).routes(routes!(drain_worker))
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Filter {
    pub(crate) line: Option<String>,
    /// Also those that are offline or lost.
    pub(crate) all: Option<bool>,
    /// Only those that are `online`, `draining`, `offline` or `lost`. The last two come by `seen_at`, the latest first.
    pub(crate) state: Option<String>,
}

/// List workers
#[utoipa::path(get, path = "/workers", tag = "workers", params(Filter, Paging), responses((status = 200, description = "Workers", body = Page<Worker>)))]
async fn list_workers(Query(filter): Query<Filter>, lister: Lister) -> Paged<Worker> {
    let (lines, all) = (lister.caller.listing(filter.line)?, filter.all.unwrap_or_default());
    let (store, lines, limit) = (&lister.store, lines.as_deref(), lister.limit()?);
    match filter.state.as_deref() {
        state @ (None | Some("online" | "draining")) => {
            paged(store.list_workers(lines, all, state, lister.position()?, limit).await?)
        }
        Some(state @ ("offline" | "lost")) => {
            paged(store.list_gone_workers(lines, state == "lost", lister.position()?, limit).await?)
        }
        _ => Err(Problem::invalid("state", "a worker's state is online, draining, offline or lost")),
    }
}

/// Ask a worker to finish its runs and take no more; it hears at its next heartbeat
#[utoipa::path(post, path = "/workers/{line}/{id}/drain", tag = "workers", params(("line" = String, Path), ("id" = String, Path)),
    responses((status = 202, description = "The worker", body = Worker)))]
async fn drain_worker(writer: Writer, Path((line, id)): Path<(String, String)>) -> Result<Response> {
    writer.caller.needs_line(Role::Operator, &line)?;
    let mut writing = writer.begin().await?;
    let worker = writing.want_drain(&line, &id).await?;
    let worker = worker.ok_or_else(|| Problem::not_found(format_args!("worker {id} on line {line}")))?;
    if matches!(worker.state.as_str(), "offline" | "lost") {
        return Err(Problem::conflict(
            "gone",
            format!("worker {id} is {}, so there is nothing to drain", worker.state),
        ));
    }
    writer.commit(writing, entry("worker.drain", &line, None, Some(id)), StatusCode::ACCEPTED, worker).await
}
