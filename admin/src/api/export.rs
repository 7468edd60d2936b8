//! What the database holds, as a job file.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use tickline_jobfile::{Export, Sight};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::apply::off_the_runtime;
use super::body::{InProcess, MAX_FILE_BYTES};
use crate::Admin;
use crate::access::{Caller, Role};
use crate::extract::Query;
use crate::problem::{Problem, Result};

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(export_file))
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Which {
    /// Only these lines, separated by commas, and no calendars. By default, all that the token is for.
    pub(crate) line: Option<String>,
    /// Only the jobs with this `managed_by`.
    pub(crate) managed_by: Option<String>,
}

/// A job file.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Exported {
    /// Its TOML, of 4 MiB at most. A job lists under `withheld` what the token is denied.
    pub text: String,
}

/// Read jobs, lines, limits and calendars as a job file
#[utoipa::path(get, path = "/export", tag = "files", params(Which), responses((status = 200, description = "The file", body = Exported)))]
async fn export_file(
    State(admin): State<Admin>,
    caller: Caller,
    in_process: Option<Extension<InProcess>>,
    Query(Which { line, managed_by }): Query<Which>,
) -> Result<Json<Exported>> {
    let asked = line.map(|lines| lines.split(',').map(str::to_owned).collect::<Vec<_>>());
    asked.iter().flatten().try_for_each(|line| caller.needs_line(Role::Viewer, line))?;
    let is_filtered = asked.is_some() || managed_by.is_some();
    let lines = asked.or(caller.listing(None)?);
    let sight = Sight { lines: lines.as_deref(), payloads: caller.payloads };
    let max_bytes = if in_process.is_some() { usize::MAX } else { MAX_FILE_BYTES };
    let export = Export::read(&admin.store, sight, managed_by.as_deref(), max_bytes).await?.ok_or_else(too_large)?;
    if export.is_empty() && is_filtered {
        let detail = "nothing matches; check the spelling of --line and --managed-by";
        return Err(Problem::new(StatusCode::NOT_FOUND, "not_found", detail));
    }
    let text = off_the_runtime(|| export.into_text()).await?;
    if text.len() > max_bytes { Err(too_large()) } else { Ok(Json(Exported { text })) }
}

fn too_large() -> Problem {
    let detail = format!(
        "the export would be over {} MiB, the most that a server gives; take a part at a time with --line or \
         --managed-by, or use the database's URL",
        MAX_FILE_BYTES >> 20
    );
    Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "too_large", detail)
}
