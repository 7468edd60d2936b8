//! What will fire next.

use serde::{Deserialize, Serialize};
use tickline_core::definition::JobId;
use tickline_core::{Time, duration};
use tickline_store::admin::{Slice, Upcoming};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::jobs::Matching;
use crate::Admin;
use crate::extract::Query;
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::Problem;

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(list_upcoming))
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Outlook {
    /// How far ahead to look, such as `30m` or `7d`. An hour by default.
    pub within: Option<String>,
    pub line: Option<String>,
    /// The whole name.
    pub name: Option<String>,
}

/// The end of the first page's time, so that later pages do not chase it, and the last occurrence that was listed.
type Position = (Time, Time, String, String);

/// List what will fire, by time, line and name
///
/// It leaves out paused jobs and lines, invalid jobs, and occurrences that were skipped or cancelled ahead.
#[utoipa::path(get, path = "/upcoming", tag = "jobs", params(Outlook, Matching, Paging), responses((status = 200, description = "Occurrences", body = Page<Upcoming>)))]
async fn list_upcoming(
    Query(outlook): Query<Outlook>,
    Query(matching): Query<Matching>,
    lister: Lister,
) -> Paged<Upcoming> {
    let selection = matching.select(&lister.caller, outlook.line, outlook.name)?;
    let within = duration::parse(outlook.within.as_deref().unwrap_or("1h"));
    let within = within.map_err(|error| Problem::invalid("within", format!("within: {error}")))?;
    let (position, limit) = (lister.position::<Position>()?, lister.limit()?);
    lister.store.read_clock().await?;
    let now = lister.store.now();
    let until = position.as_ref().map_or(now + within, |(until, ..)| (now + within).min(*until));
    let after = position.map(|(_, at, line, name)| (at.min(until), JobId { line, name }));
    let Slice { items, next } = lister.store.upcoming(&selection, until, after, limit, now).await?;
    paged(Slice { items, next: next.map(|(at, job)| (until, at, job.line, job.name)) })
}
