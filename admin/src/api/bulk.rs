//! Pause, resume, run, cancel, replay or discard for many jobs at once.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tickline_core::selection::{Bulk, Verb};
use tickline_core::vocabulary::Word;
use tickline_store::Store;
use tickline_store::admin::{BulkAction, ChangeEntry};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::OfLine;
use super::dead_letters::check_group;
use super::job_fields::check_storable;
use super::jobs::Matching;
use super::runs::check_times;
use crate::Admin;
use crate::access::{Caller, Role};
use crate::extract::{Body, Path, Query};
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};
use crate::write::Writer;

const MAX_NOTE_CHARS: usize = 1_000;

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(list_bulk_actions, start_bulk_action))
        .routes(routes!(get_bulk_action))
        .routes(routes!(continue_bulk_action))
        .routes(routes!(stop_bulk_action))
}

/// What to do, and to which jobs. A job must meet every filter that is given.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BulkFields {
    /// `pause`, `resume`, `run`, `cancel`, `replay` or `discard`.
    pub action: String,
    pub line: Option<String>,
    /// The whole name.
    pub name: Option<String>,
    /// Any part of the name, in any letter case. With a slash, also any part of `line/name`.
    pub q: Option<String>,
    /// What the name starts with.
    pub prefix: Option<String>,
    pub tag: Option<String>,
    pub owner: Option<String>,
    pub handler: Option<String>,
    pub tenant: Option<String>,
    /// In place of a filter: every job of the token's lines.
    #[serde(default)]
    pub everything: bool,
    /// For `replay` and `discard`: only dead letters with a fire time from here on.
    pub from_at: Option<DateTime<Utc>>,
    pub to_at: Option<DateTime<Utc>>,
    /// For `replay` and `discard`: only the dead letters of the group with this `id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// For `replay`: use each job's present definition, not the one that the run had.
    #[serde(default)]
    pub latest: bool,
    /// Only count, and change nothing.
    #[serde(default)]
    pub dry_run: bool,
    /// Why, in up to 1,000 characters. It is kept in the audit, and with each request.
    pub note: Option<String>,
}

impl BulkFields {
    fn checked(self, caller: &Caller) -> Result<Bulk> {
        let Self {
            action,
            line,
            name,
            q,
            prefix,
            tag,
            owner,
            handler,
            tenant,
            everything,
            from_at,
            to_at,
            group,
            latest,
            note,
            ..
        } = self;
        let unknown = || Problem::invalid("action", "action is pause, resume, run, cancel, replay or discard");
        let verb = Verb::parse(&action).ok_or_else(unknown)?;
        let matching = Matching { q, prefix, tag, owner, handler, tenant };
        let filters = matching.fields().into_iter().chain([("line", &line), ("name", &name), ("group", &group)]);
        let filters: Vec<_> = filters.filter_map(|(field, value)| Some((field, value.as_ref()?))).collect();
        // As from a script whose variable is not set. To pass over it would widen the action.
        if let Some((field, _)) = filters.iter().find(|(_, value)| value.is_empty()) {
            return Err(Problem::invalid(field, format!("{field} is empty; give it a value, or leave it out")));
        } else if filters.is_empty() && !everything {
            let detail = "with no filter this would take every job; name a line, a tag, an owner, a handler or a part \
                          of a name, or say `everything` (on the command line, --everything)";
            return Err(Problem::invalid("everything", detail));
        } else if latest && verb != Verb::Replay {
            return Err(Problem::invalid("latest", "latest goes only with replay"));
        } else if group.is_some() && !verb.takes_dead_letters() {
            return Err(Problem::invalid("group", "group goes only with replay and discard"));
        } else if note.as_ref().is_some_and(|note| note.chars().count() > MAX_NOTE_CHARS) {
            return Err(Problem::invalid("note", "a note has at most 1,000 characters"));
        }
        for (field, time) in [("from_at", from_at), ("to_at", to_at)] {
            if time.is_some() && !verb.takes_dead_letters() {
                return Err(Problem::invalid(field, format!("{field} goes only with replay and discard")));
            }
            check_storable(field, time)?;
        }
        check_times(from_at, to_at)?;
        let selection = matching.select(caller, line, name)?;
        group.iter().try_for_each(|group| check_group(caller, &selection, group))?;
        Ok(Bulk { verb, selection, reach: caller.lines.clone(), from: from_at, to: to_at, group, latest, note })
    }
}

/// Act on many jobs at once, or count them in a dry run
#[utoipa::path(post, path = "/bulk-actions", tag = "bulk", request_body = BulkFields, responses(
    (status = 200, description = "It is done, or was a dry run", body = BulkAction),
    (status = 202, description = "It goes on", body = BulkAction)))]
async fn start_bulk_action(writer: Writer, Body(fields): Body<BulkFields>) -> Result<Response> {
    writer.caller.needs(Role::Operator)?;
    let is_dry = fields.dry_run;
    let bulk = fields.checked(&writer.caller)?;
    writer.store.read_clock().await?;
    let now = writer.store.now();
    if is_dry {
        return Ok(Json(writer.store.dry_run(&bulk, &writer.caller.name, now).await?).into_response());
    }
    let mut writing = writer.begin().await?;
    let action = writing.start_bulk_action(&bulk, now).await?;
    let mut detail = format!("bulk action {}: {}", action.id.unwrap_or_default(), action.selection);
    detail.extend(bulk.note.map(|note| format!("; note: {note}")));
    let line = bulk.selection.lines.filter(|lines| lines.len() == 1).and_then(|mut lines| lines.pop());
    let entry = ChangeEntry { action: format!("bulk.{}", action.action), line, name: None, detail: Some(detail) };
    let status = if action.finished_at.is_some() { StatusCode::OK } else { StatusCode::ACCEPTED };
    writer.commit(writing, entry, status, action).await
}

/// List the bulk actions that keep within the token's lines, the latest first
#[utoipa::path(get, path = "/bulk-actions", tag = "bulk", params(OfLine, Paging), responses((status = 200, description = "Bulk actions", body = Page<BulkAction>)))]
async fn list_bulk_actions(Query(of): Query<OfLine>, lister: Lister) -> Paged<BulkAction> {
    let lines = lister.caller.listing(of.line)?;
    paged(lister.store.list_bulk_actions(lines.as_deref(), lister.position()?, lister.limit()?).await?)
}

/// Read a bulk action, to learn how far it has come
#[utoipa::path(get, path = "/bulk-actions/{id}", tag = "bulk", params(("id" = u64, Path)), responses((status = 200, description = "The action", body = BulkAction)))]
async fn get_bulk_action(State(admin): State<Admin>, caller: Caller, Path(id): Path<u64>) -> Result<Json<BulkAction>> {
    own_action(&admin.store, &caller, id).await.map(Json)
}

/// Do a bulk action's next batch, if that is due
///
/// The `admin` role does this by itself. The command line calls it, so that it needs no server.
#[utoipa::path(post, path = "/bulk-actions/{id}/continue", tag = "bulk", params(("id" = u64, Path)), responses((status = 200, description = "The action", body = BulkAction)))]
async fn continue_bulk_action(writer: Writer, Path(id): Path<u64>) -> Result<Json<BulkAction>> {
    writer.caller.needs(Role::Operator)?;
    own_action(&writer.store, &writer.caller, id).await?;
    writer.store.continue_bulk_action(id, writer.store.now()).await?;
    own_action(&writer.store, &writer.caller, id).await.map(Json)
}

/// Stop a bulk action; what it has done stays, and the requests that it has made are still carried out
#[utoipa::path(post, path = "/bulk-actions/{id}/stop", tag = "bulk", params(("id" = u64, Path)), responses((status = 200, description = "The action, which may have ended by itself", body = BulkAction)))]
async fn stop_bulk_action(writer: Writer, Path(id): Path<u64>) -> Result<Response> {
    writer.caller.needs(Role::Operator)?;
    own_action(&writer.store, &writer.caller, id).await?;
    let mut writing = writer.begin().await?;
    let Some(action) = writing.stop_bulk_action(id, writer.store.now()).await? else {
        writing.commit(None, None).await?;
        return Ok(Json(own_action(&writer.store, &writer.caller, id).await?).into_response());
    };
    let line = writer.caller.lines.clone().filter(|lines| lines.len() == 1).and_then(|mut lines| lines.pop());
    let detail = Some(format!("bulk action {id}: {}; jobs by then: {}", action.selection, action.jobs));
    let entry = ChangeEntry { action: "bulk.stop".to_owned(), line, name: None, detail };
    writer.commit(writing, entry, StatusCode::OK, action).await
}

/// Ids are easy to guess, so a refusal must not name the lines.
async fn own_action(store: &Store, caller: &Caller, id: u64) -> Result<BulkAction> {
    let action = store.bulk_action(id, caller.lines.as_deref()).await?;
    action.ok_or_else(|| Problem::not_found(format_args!("bulk action {id}")))
}
