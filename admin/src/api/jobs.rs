//! Jobs, their versions, and `why`, to read.

use axum::Json;
use axum::extract::State;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tickline_core::definition::JobId;
use tickline_core::selection::Selection;
use tickline_core::vocabulary::{JobState, Word};
use tickline_store::admin::{JobFilter, JobSummary, JobVersion};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::job_fields::{self, Job};
use crate::Admin;
use crate::access::{Caller, Role};
use crate::extract::{Path, Query};
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};
use crate::why::{self, Why};

/// Each may hold a payload of 256 KiB.
const MAX_VERSIONS: usize = 20;
/// More than any name, owner, handler or tenant has.
const MAX_FILTER_CHARS: usize = 255;

pub(super) type JobPath = Path<(String, String)>;

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(list_jobs))
        .routes(routes!(get_job))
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
    /// Whether it has a run that has fired and has not ended.
    pub open: Option<bool>,
    /// `name` (the default: by line, then by name), `-name` (the other way) or `next_fire` (the soonest first).
    pub sort: Option<String>,
}

/// List jobs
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
    let filter = JobFilter { selection: &selection, state, paused: search.paused, open: search.open };
    let (store, limit) = (&lister.store, lister.limit()?);
    match search.sort.as_deref().unwrap_or_default() {
        sort @ ("" | "name" | "-name") => {
            paged(store.list_jobs(&filter, sort == "-name", lister.position()?, limit).await?)
        }
        "next_fire" => paged(store.list_jobs_by_next_fire(&filter, lister.position()?, limit).await?),
        _ => Err(Problem::invalid("sort", "sort is name, -name or next_fire")),
    }
}

/// Read a job
#[utoipa::path(get, path = "/jobs/{line}/{name}", tag = "jobs", params(("line" = String, Path), ("name" = String, Path)),
    responses((status = 200, description = "The job", body = Job)))]
async fn get_job(State(admin): State<Admin>, caller: Caller, Path(path): JobPath) -> Result<Json<Job>> {
    let id = caller.job(Role::Viewer, path)?;
    Ok(Json(admin.store.job(&id).await?.ok_or_else(|| no_job(&id))?.into()))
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

pub(super) fn no_job(id: &JobId) -> Problem {
    Problem::not_found(format_args!("job {id}"))
}
