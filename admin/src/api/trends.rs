//! A job's duration and outcome over its last runs.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use tickline_store::admin::Trend;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::jobs::{JobPath, no_job};
use crate::Admin;
use crate::access::{Caller, Role};
use crate::extract::{Path, Query};
use crate::problem::{Problem, Result};

const DEFAULT_RUNS: usize = 30;
const MAX_RUNS: usize = 200;

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(get_trend))
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(crate) struct LastRuns {
    /// How many of its last ended runs to take, 30 by default.
    #[param(minimum = 1, maximum = 200)]
    pub(crate) runs: Option<usize>,
}

/// Show a job's duration and outcome over its last runs
#[utoipa::path(get, path = "/jobs/{line}/{name}/trend", tag = "jobs", params(("line" = String, Path), ("name" = String, Path), LastRuns),
    responses((status = 200, description = "The trend", body = Trend)))]
async fn get_trend(
    State(admin): State<Admin>,
    caller: Caller,
    Path(path): JobPath,
    Query(last): Query<LastRuns>,
) -> Result<Json<Trend>> {
    let id = caller.job(Role::Viewer, path)?;
    let count = Some(last.runs.unwrap_or(DEFAULT_RUNS)).filter(|count| (1..=MAX_RUNS).contains(count));
    let count = count.ok_or_else(|| Problem::invalid("runs", format!("runs is 1 to {MAX_RUNS}")))?;
    let trend = admin.store.trend(&id, count, admin.store.now()).await?;
    if trend.runs.is_empty() && !admin.store.knows(&id).await? {
        return Err(no_job(&id));
    }
    Ok(Json(trend))
}
