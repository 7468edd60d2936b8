//! Runs, to read.

use axum::Json;
use axum::extract::State;
use chrono::{DateTime, Datelike, Utc};
use serde::{Deserialize, Serialize};
use tickline_core::definition::JobId;
use tickline_core::selection::Selection;
use tickline_core::vocabulary::{self, Word};
use tickline_store::admin::{Attempt, ChildCounts, Log, Order, Run, RunFilter, RunSummary};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::jobs::Matching;
use crate::Admin;
use crate::access::{Caller, Role};
use crate::extract::{Path, Query};
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(list_runs))
        .routes(routes!(get_run))
        .routes(routes!(list_attempts))
        .routes(routes!(list_logs))
        .routes(routes!(list_children))
        .routes(routes!(count_children))
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OfJob {
    pub line: Option<String>,
    /// Only this job of the line.
    pub name: Option<String>,
}

impl OfJob {
    pub(super) fn check(&self) -> Result<()> {
        match (&self.line, &self.name) {
            (None, Some(_)) => Err(Problem::invalid("line", "name needs a line")),
            _ => Ok(()),
        }
    }
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct InState {
    /// Runs whose time has not come are listed only under `waiting` and `sent`.
    pub(crate) state: Option<String>,
}

/// What a search asks of a run itself.
#[derive(Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RunSearch {
    /// Only those with a fire time from here on.
    pub from_at: Option<DateTime<Utc>>,
    /// Only those with a fire time up to here.
    pub to_at: Option<DateTime<Utc>>,
    /// Only those that this worker has, or had last.
    pub worker: Option<String>,
}

pub(super) fn check_times(from_at: Option<DateTime<Utc>>, to_at: Option<DateTime<Utc>>) -> Result<()> {
    for (field, time) in [("from_at", from_at), ("to_at", to_at)] {
        if time.is_some_and(|time| !(0..=9999).contains(&time.year())) {
            return Err(Problem::invalid(field, format!("{field} is a time up to the year 9999")));
        }
    }
    match from_at.zip(to_at) {
        Some((from, to)) if to < from => Err(Problem::invalid("to_at", "to_at is before from_at; swap them")),
        _ => Ok(()),
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Sorting {
    /// `newest` (the default) or `oldest`.
    sort: Option<String>,
}

impl Sorting {
    pub(super) fn order(&self) -> Result<Order> {
        match self.sort.as_deref().unwrap_or_default() {
            "" | "newest" => Ok(Order::Newest),
            "oldest" => Ok(Order::Oldest),
            _ => Err(Problem::invalid("sort", "sort is newest or oldest")),
        }
    }
}

fn public_state(text: Option<String>) -> Result<Option<vocabulary::State>> {
    let is_public =
        |state: &vocabulary::State| !matches!(state, vocabulary::State::Queued | vocabulary::State::Joining);
    let unknown = || {
        let states: Vec<_> = vocabulary::State::ALL.iter().copied().filter(is_public).map(Word::as_str).collect();
        Problem::invalid("state", format!("a run's state is one of {}", states.join(", ")))
    };
    text.map(|text| Word::parse(&text).filter(is_public).ok_or_else(unknown)).transpose()
}

/// List runs
///
/// A job's come by fire time, without their children. Those of many jobs come by their last change.
#[utoipa::path(get, path = "/runs", tag = "runs", params(OfJob, Matching, RunSearch, InState, Sorting, Paging), responses((status = 200, description = "Runs", body = Page<RunSummary>)))]
async fn list_runs(
    Query(of): Query<OfJob>,
    Query(matching): Query<Matching>,
    Query(search): Query<RunSearch>,
    Query(wanted): Query<InState>,
    Query(sorting): Query<Sorting>,
    lister: Lister,
) -> Paged<RunSummary> {
    let (state, order) = (public_state(wanted.state)?, sorting.order()?);
    list(&lister, &RunFilter { state, order, ..search.filter(&lister.caller, of, matching)? }).await
}

impl RunSearch {
    pub(super) fn filter(self, caller: &Caller, of: OfJob, matching: Matching) -> Result<RunFilter> {
        of.check()?;
        check_times(self.from_at, self.to_at)?;
        let selection = Selection { name: of.name, ..matching.select(caller, of.line, None)? };
        let worker = self.worker.filter(|worker| !worker.is_empty());
        Ok(RunFilter { selection, from: self.from_at, to: self.to_at, worker, ..RunFilter::default() })
    }
}

pub(super) async fn list(lister: &Lister, filter: &RunFilter) -> Paged<RunSummary> {
    let (before, limit) = (lister.position()?, lister.limit()?);
    paged(match (filter.selection.lines.as_deref(), &filter.selection.name) {
        (Some([line]), Some(name)) => lister.store.runs_of(&JobId::new(line, name), filter, before, limit).await?,
        _ => lister.store.list_runs(filter, before, limit).await?,
    })
}

/// Read a run
#[utoipa::path(get, path = "/runs/{key}", tag = "runs", params(("key" = String, Path)), responses((status = 200, description = "The run", body = Run)))]
async fn get_run(State(admin): State<Admin>, caller: Caller, Path(key): Path<String>) -> Result<Json<Run>> {
    caller.run(Role::Viewer, &key)?;
    let mut run = admin.store.run(&key).await?.ok_or_else(|| no_run(&key))?;
    run.trace_id = tickline_core::trace::trace_id(&key);
    run.trace_url = admin.options.trace_url.as_ref().map(|template| template.replace("{trace_id}", &run.trace_id));
    Ok(Json(run))
}

/// List a run's attempts, the latest first
#[utoipa::path(get, path = "/runs/{key}/attempts", tag = "runs", params(("key" = String, Path), Paging),
    responses((status = 200, description = "Attempts", body = Page<Attempt>)))]
async fn list_attempts(Path(key): Path<String>, lister: Lister) -> Paged<Attempt> {
    lister.caller.run(Role::Viewer, &key)?;
    paged(lister.store.attempts(&key, lister.position()?, lister.limit()?).await?)
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct After {
    /// To follow a run: the `delivery` of the latest log that you have. Only what is new since then is listed.
    pub(crate) after_delivery: Option<u32>,
    /// That log's `bytes`.
    pub(crate) after_bytes: Option<u64>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct OfDelivery {
    /// Only the log of the attempt that has this `delivery`.
    delivery: Option<u32>,
}

/// List the logs of a run's attempts, the latest first; one grows while its attempt runs
#[utoipa::path(get, path = "/runs/{key}/logs", tag = "runs", params(("key" = String, Path), Paging, After, OfDelivery),
    responses((status = 200, description = "Logs", body = Page<Log>)))]
async fn list_logs(
    Path(key): Path<String>,
    lister: Lister,
    Query(after): Query<After>,
    Query(only): Query<OfDelivery>,
) -> Paged<Log> {
    lister.caller.run(Role::Viewer, &key)?;
    if after.after_bytes.is_some() && after.after_delivery.is_none() {
        return Err(Problem::invalid("after_delivery", "after_bytes needs an after_delivery"));
    }
    let after = (after.after_delivery.unwrap_or(0), after.after_bytes.unwrap_or(0));
    let after = after.max((only.delivery.unwrap_or(0), 0));
    let before = only.delivery.map(|only| only.saturating_add(1)).into_iter().chain(lister.position()?).min();
    paged(lister.store.logs(&key, after, before, lister.limit()?).await?)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ChildState {
    /// Only those in this state.
    state: Option<String>,
}

/// List the shards, subtasks and reduce steps below a run
///
/// Its own come first, by number, and then those of each of them. More than 20,000 come by key.
#[utoipa::path(get, path = "/runs/{key}/children", tag = "runs", params(("key" = String, Path), ChildState, Paging),
    responses((status = 200, description = "Runs", body = Page<RunSummary>)))]
async fn list_children(Path(key): Path<String>, Query(wanted): Query<ChildState>, lister: Lister) -> Paged<RunSummary> {
    lister.caller.run(Role::Viewer, &key)?;
    paged(lister.store.runs_below(&key, public_state(wanted.state)?, lister.position()?, lister.limit()?).await?)
}

/// Count the runs below a run, by state
#[utoipa::path(get, path = "/runs/{key}/children/counts", tag = "runs", params(("key" = String, Path)),
    responses((status = 200, description = "The counts", body = ChildCounts)))]
async fn count_children(
    State(admin): State<Admin>,
    caller: Caller,
    Path(key): Path<String>,
) -> Result<Json<ChildCounts>> {
    caller.run(Role::Viewer, &key)?;
    Ok(Json(admin.store.count_runs_below(&key).await?))
}

pub(super) fn no_run(key: &str) -> Problem {
    Problem::not_found(format_args!("run {key}; runs are removed after their line's retention"))
}
