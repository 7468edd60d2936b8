//! What has happened: the overview's charts, and the record of changes.

use axum::Json;
use axum::extract::State;
use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use tickline_store::admin::{Change, Point};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::runs::OfJob;
use crate::Admin;
use crate::access::Caller;
use crate::extract::Query;
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};

const MAX_LINES: usize = 50;

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(get_stats)).routes(routes!(list_changes))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Window {
    /// Only this line. By default, the first 50 that the token is for.
    line: Option<String>,
    /// `1h` (the default), `6h`, `24h` or `7d`.
    window: Option<String>,
}

/// Ended runs over time. A step in which none ended has no point.
#[derive(Serialize, ToSchema)]
struct Stats {
    from: DateTime<Utc>,
    step_seconds: i64,
    steps: i32,
    series: Vec<Series>,
    /// There are more lines than the 50 that are here.
    truncated: bool,
}

#[derive(Serialize, ToSchema)]
struct Series {
    line: String,
    points: Vec<Point>,
}

/// Throughput, failures and lateness by line
#[utoipa::path(get, path = "/stats", tag = "lines", params(Window), responses((status = 200, description = "The series", body = Stats)))]
async fn get_stats(State(admin): State<Admin>, caller: Caller, Query(query): Query<Window>) -> Result<Json<Stats>> {
    let (minutes, steps) = match query.window.as_deref().unwrap_or("1h") {
        "1h" => (1, 60),
        "6h" => (5, 72),
        "24h" => (20, 72),
        "7d" => (120, 84),
        _ => return Err(Problem::invalid("window", "window is 1h, 6h, 24h or 7d")),
    };
    let mut lines = match caller.listing(query.line)? {
        Some(lines) => lines,
        None => admin.store.lines().await?.into_iter().map(|line| line.name).collect(),
    };
    let truncated = lines.len() > MAX_LINES;
    lines.truncate(MAX_LINES);
    let (step, now) = (TimeDelta::minutes(minutes), admin.store.now());
    let from = now.duration_trunc(step).unwrap_or(now) - step * (steps - 1);
    let mut series: Vec<Series> = Vec::new();
    for (line, point) in admin.store.chart(&lines, from, step).await? {
        match series.last_mut() {
            Some(last) if last.line == line => last.points.push(point),
            _ => series.push(Series { line, points: vec![point] }),
        }
    }
    Ok(Json(Stats { from, step_seconds: step.num_seconds(), steps, series, truncated }))
}

/// List who changed what, the latest first
#[utoipa::path(get, path = "/changes", tag = "access", params(OfJob, Paging), responses((status = 200, description = "Changes", body = Page<Change>)))]
async fn list_changes(Query(of): Query<OfJob>, lister: Lister) -> Paged<Change> {
    of.check()?;
    let lines = lister.caller.listing(of.line)?;
    paged(lister.store.changes(lines.as_deref(), of.name.as_deref(), lister.position()?, lister.limit()?).await?)
}
