//! Erasing a job's stored payloads and results.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use tickline_store::admin::{Erasure, NotErased};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::jobs::{JobPath, no_job};
use crate::Admin;
use crate::access::Role;
use crate::extract::{Body, Path, Query};
use crate::problem::{Problem, Result};
use crate::write::Writer;

/// An erasure usually follows an edit at once, which a scanner stores within a moment.
const WAIT_FOR_SCANNER: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(erase_job))
}

/// It cannot be undone, so an option that the caller hopes will narrow it is refused.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoOptions {}

/// Erase a job's stored payloads, scripts, results, errors and logs, but for what is still needed
///
/// It cannot be undone. The job may have been deleted. If it fails midway, call it again.
#[utoipa::path(post, path = "/jobs/{line}/{name}/erase", tag = "jobs", params(("line" = String, Path), ("name" = String, Path)),
    responses((status = 200, description = "What was erased, and what was kept", body = Erasure)))]
async fn erase_job(writer: Writer, Path(path): JobPath, _: Query<NoOptions>, _: Body<NoOptions>) -> Result<Response> {
    let (id, began) = (writer.caller.job(Role::Admin, path)?, Instant::now());
    let erasure = loop {
        match writer.store.erase(&id, &writer.caller.name, writer.store.now()).await? {
            Ok(erasure) => break erasure,
            Err(NotErased::Unknown) => return Err(no_job(&id)),
            Err(NotErased::Unplanned) if began.elapsed() < WAIT_FOR_SCANNER => tokio::time::sleep(LOOK_EVERY).await,
            Err(NotErased::Unplanned) => {
                let detail = format!("no scanner has stored the last edit of {id} yet; erase again when one has");
                return Err(Problem::conflict("unplanned", detail));
            }
        }
    };
    let writing = writer.begin().await?;
    writer.commit(writing, None, StatusCode::OK, erasure).await
}
