//! Dead letters, one by one and by the way in which they failed.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use tickline_core::selection::Selection;
use tickline_core::vocabulary;
use tickline_store::admin::{DeadLetterGroups, RunFilter, RunSummary, is_group_by_error};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::jobs::Matching;
use super::runs::{self, OfJob, RunSearch, Sorting};
use crate::Admin;
use crate::access::Caller;
use crate::extract::Query;
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};

const MAX_GROUP_BYTES: usize = 64;

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(list_dead_letters)).routes(routes!(group_dead_letters))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct InGroup {
    /// Only those of the group with this `id`.
    group: Option<String>,
}

/// List dead letters: the runs that failed for good and were not discarded
#[utoipa::path(get, path = "/dead-letters", tag = "runs", params(OfJob, Matching, RunSearch, InGroup, Sorting, Paging), responses((status = 200, description = "Runs", body = Page<RunSummary>)))]
async fn list_dead_letters(
    Query(of): Query<OfJob>,
    Query(matching): Query<Matching>,
    Query(search): Query<RunSearch>,
    Query(only): Query<InGroup>,
    Query(sorting): Query<Sorting>,
    lister: Lister,
) -> Paged<RunSummary> {
    let filter = RunFilter { order: sorting.order()?, ..dead(search.filter(&lister.caller, of, matching)?) };
    let Some(group) = only.group.filter(|group| !group.is_empty()) else { return runs::list(&lister, &filter).await };
    check_group(&lister.caller, &filter.selection, &group)?;
    paged(lister.store.dead_letters_in_group(&filter, &group, lister.position()?, lister.limit()?).await?)
}

/// Count the latest dead letters by the way in which they failed
#[utoipa::path(get, path = "/dead-letters/groups", tag = "runs", params(OfJob, Matching, RunSearch), responses((status = 200, description = "The groups", body = DeadLetterGroups)))]
async fn group_dead_letters(
    State(admin): State<Admin>,
    caller: Caller,
    Query(of): Query<OfJob>,
    Query(matching): Query<Matching>,
    Query(search): Query<RunSearch>,
) -> Result<Json<DeadLetterGroups>> {
    let filter = dead(search.filter(&caller, of, matching)?);
    Ok(Json(admin.store.dead_letter_groups(&filter, caller.payloads).await?))
}

fn dead(filter: RunFilter) -> RunFilter {
    RunFilter { state: Some(vocabulary::State::Failed), dead_letters: true, ..filter }
}

pub(super) fn check_group(caller: &Caller, selection: &Selection, group: &str) -> Result<()> {
    if group.len() > MAX_GROUP_BYTES {
        Err(Problem::invalid("group", "group is the id of one of /dead-letters/groups"))
    } else if is_group_by_error(group) && !caller.sees_payloads_of(selection.lines.as_deref()) {
        Err(Problem::forbidden("this group goes by errors, which the token is denied; take one of its own groups"))
    } else {
        Ok(())
    }
}
