//! Workflows: the jobs that `depends_on` joins.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use tickline_store::admin::{Workflow, WorkflowRoot};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::OfLine;
use super::jobs::{JobPath, no_job};
use crate::Admin;
use crate::access::{Caller, Role};
use crate::extract::{Path, Query};
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::Result;

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(list_workflows)).routes(routes!(get_workflow))
}

/// List the jobs that workflows start from
#[utoipa::path(get, path = "/workflows", tag = "jobs", params(OfLine, Paging), responses((status = 200, description = "Roots", body = Page<WorkflowRoot>)))]
async fn list_workflows(Query(of): Query<OfLine>, lister: Lister) -> Paged<WorkflowRoot> {
    let (lines, readable) = (lister.caller.listing(of.line)?, lister.caller.lines.as_deref());
    paged(lister.store.workflow_roots(lines.as_deref(), readable, lister.position()?, lister.limit()?).await?)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Occurrence {
    /// Show the occurrence of this run. By default, that of the job's latest.
    run_key: Option<String>,
}

/// Read the workflow that a job is part of, with its runs for one occurrence
#[utoipa::path(get, path = "/jobs/{line}/{name}/workflow", tag = "jobs", params(("line" = String, Path), ("name" = String, Path), Occurrence),
    responses((status = 200, description = "The workflow", body = Workflow)))]
async fn get_workflow(
    State(admin): State<Admin>,
    caller: Caller,
    Path(path): JobPath,
    Query(shown): Query<Occurrence>,
) -> Result<Json<Workflow>> {
    let id = caller.job(Role::Viewer, path)?;
    shown.run_key.as_ref().map(|key| caller.run(Role::Viewer, key)).transpose()?;
    let workflow = admin.store.workflow(&id, shown.run_key.as_deref(), caller.lines.as_deref()).await?;
    if workflow.steps.is_empty() {
        return Err(no_job(&id));
    }
    Ok(Json(workflow))
}
