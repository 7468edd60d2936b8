//! Dry runs of a job's writes. They have routes of their own, because a server of the first release would pass over
//! a parameter, and write.

use axum::response::Response;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::invalidated::Deleted;
use super::job_fields::{Job, JobFields, NamedJob};
use super::job_writes::{self, Trial};
use super::jobs::JobPath;
use crate::Admin;
use crate::extract::{Body, Path};
use crate::problem::Result;
use crate::write::Writer;

const DRY: Trial = Trial { dry_run: true };

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(try_create_job)).routes(routes!(try_put_job, try_update_job, try_delete_job))
}

/// Answer as creating a job would, and write nothing
#[utoipa::path(post, path = "/jobs/dry-run", tag = "jobs", request_body = NamedJob,
    responses((status = 200, description = "The job as it would be", body = Job)))]
async fn try_create_job(writer: Writer, Body(body): Body<JobFields>) -> Result<Response> {
    job_writes::create(writer, DRY, body).await
}

/// Answer as creating or replacing a job would, and write nothing
#[utoipa::path(put, path = "/jobs/{line}/{name}/dry-run", tag = "jobs", request_body = JobFields,
    params(("line" = String, Path), ("name" = String, Path), ("If-Match" = Option<String>, Header, description = "The job's revision")),
    responses((status = 200, description = "The job as it would be", body = Job)))]
async fn try_put_job(writer: Writer, Path(path): JobPath, Body(body): Body<JobFields>) -> Result<Response> {
    job_writes::replace(writer, DRY, path, body).await
}

/// Answer as changing some fields of a job would, and write nothing
#[utoipa::path(patch, path = "/jobs/{line}/{name}/dry-run", tag = "jobs", request_body = JobFields,
    params(("line" = String, Path), ("name" = String, Path), ("If-Match" = Option<String>, Header, description = "The job's revision")),
    responses((status = 200, description = "The job as it would be", body = Job)))]
async fn try_update_job(writer: Writer, Path(path): JobPath, Body(body): Body<JobFields>) -> Result<Response> {
    job_writes::update(writer, DRY, path, body).await
}

/// Answer as deleting a job would, and delete nothing
#[utoipa::path(delete, path = "/jobs/{line}/{name}/dry-run", tag = "jobs",
    params(("line" = String, Path), ("name" = String, Path), ("If-Match" = Option<String>, Header, description = "The job's revision")),
    responses((status = 204, description = "No other job would become invalid"), (status = 200, description = "These would", body = Deleted)))]
async fn try_delete_job(writer: Writer, Path(path): JobPath) -> Result<Response> {
    job_writes::delete(writer, DRY, path).await
}
