//! Workflows: the jobs that `depends_on` joins.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use tickline_store::admin::{Grid, GridOccurrence, Workflow, WorkflowRoot};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::OfLine;
use super::jobs::{JobPath, no_job};
use crate::Admin;
use crate::access::{Caller, Role};
use crate::extract::{Path, Query};
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};

const DEFAULT_OCCURRENCES: usize = 10;
const MAX_OCCURRENCES: usize = 25;

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(list_workflows))
        .routes(routes!(get_workflow))
        .routes(routes!(get_workflow_grid))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Roots {
    /// List a workflow that has several roots once, by the first.
    #[serde(default)]
    distinct: bool,
}

/// List the jobs that workflows start from
#[utoipa::path(get, path = "/workflows", tag = "jobs", params(OfLine, Roots, Paging), responses((status = 200, description = "Roots", body = Page<WorkflowRoot>)))]
async fn list_workflows(Query(of): Query<OfLine>, Query(roots): Query<Roots>, lister: Lister) -> Paged<WorkflowRoot> {
    let (lines, readable) = (lister.caller.listing(of.line)?, lister.caller.lines.as_deref());
    paged(
        lister
            .store
            .workflow_roots(lines.as_deref(), readable, roots.distinct, lister.position()?, lister.limit()?)
            .await?,
    )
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

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Occurrences {
    /// How many, 10 by default.
    #[param(minimum = 1, maximum = 25)]
    limit: Option<usize>,
}

/// A workflow's steps by occurrence.
#[derive(Serialize, ToSchema)]
struct WorkflowGrid {
    #[serde(flatten)]
    grid: Grid,
    /// The latest first.
    occurrences: Vec<GridOccurrence>,
    /// Null if there are no earlier ones.
    next_cursor: Option<String>,
}

/// Read the workflow that a job is part of, with its runs for each of that job's latest runs
#[utoipa::path(get, path = "/jobs/{line}/{name}/workflow/grid", tag = "jobs",
    params(("line" = String, Path), ("name" = String, Path), Occurrences,
        ("cursor" = Option<String>, Query, description = "The `next_cursor` of the answer before.")),
    responses((status = 200, description = "The grid", body = WorkflowGrid)))]
async fn get_workflow_grid(
    Path(path): JobPath,
    Query(shown): Query<Occurrences>,
    lister: Lister,
) -> Result<Json<WorkflowGrid>> {
    let id = lister.caller.job(Role::Viewer, path)?;
    let limit = Some(shown.limit.unwrap_or(DEFAULT_OCCURRENCES)).filter(|limit| (1..=MAX_OCCURRENCES).contains(limit));
    let limit = limit.ok_or_else(|| Problem::invalid("limit", format!("limit is 1 to {MAX_OCCURRENCES}")))?;
    let (grid, occurrences) =
        lister.store.workflow_grid(&id, lister.caller.lines.as_deref(), lister.position()?, limit).await?;
    if grid.steps.is_empty() {
        return Err(no_job(&id));
    }
    let Json(Page { items, next_cursor }) = paged(occurrences)?;
    Ok(Json(WorkflowGrid { grid, occurrences: items, next_cursor }))
}
