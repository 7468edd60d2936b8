//! Lines.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use tickline_core::table::{Change, Table};
use tickline_store::admin::LineHealth;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Admin;
use crate::access::{Caller, Role};
use crate::extract::{Body, Path};
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};
use crate::write::{Writer, entry};

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(list_lines))
        .routes(routes!(get_line, update_line))
        .routes(routes!(pause_line))
        .routes(routes!(resume_line))
}

/// List lines, and how each is doing
#[utoipa::path(get, path = "/lines", tag = "lines", params(Paging), responses((status = 200, description = "Lines", body = Page<LineHealth>)))]
async fn list_lines(lister: Lister) -> Paged<LineHealth> {
    paged(lister.store.list_lines(lister.caller.lines.as_deref(), lister.position()?, lister.limit()?).await?)
}

/// Read a line
#[utoipa::path(get, path = "/lines/{line}", tag = "lines", params(("line" = String, Path)), responses((status = 200, description = "The line", body = LineHealth)))]
async fn get_line(State(admin): State<Admin>, caller: Caller, Path(line): Path<String>) -> Result<Json<LineHealth>> {
    caller.needs_line(Role::Viewer, &line)?;
    existing(&admin.store, &line).await.map(Json)
}

/// The settings to change.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LineFields {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused: Option<bool>,
    /// How long ended runs are kept, such as `30d`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub track_results: Option<bool>,
    /// How much of each attempt's log is kept, from 65536 to 4194304.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_bytes: Option<i32>,
    /// Empty for none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// Change a line's settings, or make the line ahead of its first job
#[utoipa::path(patch, path = "/lines/{line}", tag = "lines", params(("line" = String, Path)), request_body = LineFields,
    responses((status = 200, description = "The line", body = LineHealth)))]
async fn update_line(writer: Writer, Path(line): Path<String>, Body(fields): Body<LineFields>) -> Result<Response> {
    writer.caller.needs_line(Role::Admin, &line)?;
    let detail = serde_json::to_string(&fields).ok();
    change(writer, &line, fields, "line.update", detail).await
}

/// Pause a line; its runs wait
#[utoipa::path(post, path = "/lines/{line}/pause", tag = "lines", params(("line" = String, Path)), responses((status = 200, description = "The line", body = LineHealth)))]
async fn pause_line(writer: Writer, Path(line): Path<String>) -> Result<Response> {
    set_paused(writer, &line, true).await
}

/// Resume a line
#[utoipa::path(post, path = "/lines/{line}/resume", tag = "lines", params(("line" = String, Path)), responses((status = 200, description = "The line", body = LineHealth)))]
async fn resume_line(writer: Writer, Path(line): Path<String>) -> Result<Response> {
    set_paused(writer, &line, false).await
}

async fn set_paused(writer: Writer, line: &str, paused: bool) -> Result<Response> {
    writer.caller.needs_line(Role::Operator, line)?;
    // A mistyped name must not pass for a pause.
    existing(&writer.store, line).await?;
    let fields = LineFields { paused: Some(paused), ..LineFields::default() };
    change(writer, line, fields, if paused { "line.pause" } else { "line.resume" }, None).await
}

async fn change(writer: Writer, line: &str, new: LineFields, action: &str, detail: Option<String>) -> Result<Response> {
    let mut named = serde_json::to_value(new).map_err(Problem::internal)?;
    named["line"] = line.into();
    let given = super::cells::checked_record(Table::Lines, named)?;
    let mut writing = writer.begin().await?;
    let from = writing.lock_line(line).await?;
    let mut to = from.clone();
    to.cells.extend(given.cells);
    if to.text("description") == Some("") {
        to.cells.remove("description");
    }
    writing.write_unrecorded(&[Change::Update { from, to }]).await?;
    let health = writing.line_health(line).await?;
    writer.commit(writing, entry(action, line, None, detail), StatusCode::OK, health).await
}

async fn existing(store: &tickline_store::Store, line: &str) -> Result<LineHealth> {
    let found = store.list_lines(Some(&[line.to_owned()]), None, 1).await?.items.pop();
    found.ok_or_else(|| Problem::not_found(format_args!("line {line}")))
}
