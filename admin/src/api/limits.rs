//! Rates and concurrencies that hold across the cluster.

use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use tickline_core::table::Table;
use tickline_store::admin::{ChangeEntry, Limit};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::OfLine;
use crate::Admin;
use crate::access::Role;
use crate::extract::{Body, Path, Query};
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};
use crate::write::{Writer, entry};

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(list_limits)).routes(routes!(put_limit, delete_limit))
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(crate) struct OfHandler {
    /// The limit of this handler. By default, that of the whole line.
    pub(crate) handler: Option<String>,
    /// With true, the limit that each tenant has to itself. By default, the one that all runs share.
    pub(crate) each_tenant: Option<bool>,
}

/// A rate, a concurrency, or both.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LimitFields {
    /// Starts in each `per`.
    pub rate: Option<i32>,
    /// `1s` by default.
    pub per: Option<String>,
    pub burst: Option<i32>,
    pub concurrency: Option<i32>,
}

/// List limits
#[utoipa::path(get, path = "/limits", tag = "limits", params(OfLine, Paging), responses((status = 200, description = "Limits", body = Page<Limit>)))]
async fn list_limits(Query(of): Query<OfLine>, lister: Lister) -> Paged<Limit> {
    paged(
        lister
            .store
            .list_limits(lister.caller.listing(of.line)?.as_deref(), lister.position()?, lister.limit()?)
            .await?,
    )
}

/// Set a limit
#[utoipa::path(put, path = "/limits/{line}", tag = "limits", params(("line" = String, Path), OfHandler), request_body = LimitFields,
    responses((status = 200, description = "The limit", body = Limit)))]
async fn put_limit(
    writer: Writer,
    Path(line): Path<String>,
    Query(of): Query<OfHandler>,
    Body(fields): Body<LimitFields>,
) -> Result<Response> {
    writer.caller.needs_line(Role::Admin, &line)?;
    let LimitFields { rate, per, burst, concurrency } = fields;
    let handler = of.handler.filter(|handler| !handler.is_empty());
    let (each_tenant, per) = (of.each_tenant.unwrap_or_default(), per.unwrap_or_else(|| "1s".to_owned()));
    let limit = Limit { line, handler, each_tenant, rate, per, burst, concurrency };
    super::cells::checked_record(Table::Limits, &limit)?;
    let mut writing = writer.begin().await?;
    writing.put_limit(&limit).await?;
    let entry = entry("limit.set", &limit.line, None, serde_json::to_string(&limit).ok());
    writer.commit(writing, entry, StatusCode::OK, limit).await
}

/// Remove a limit
#[utoipa::path(delete, path = "/limits/{line}", tag = "limits", params(("line" = String, Path), OfHandler), responses((status = 204, description = "Removed")))]
async fn delete_limit(writer: Writer, Path(line): Path<String>, Query(of): Query<OfHandler>) -> Result<Response> {
    writer.caller.needs_line(Role::Admin, &line)?;
    let mut writing = writer.begin().await?;
    let each_tenant = of.each_tenant.unwrap_or_default();
    if !writing.delete_limit(&line, of.handler.as_deref(), each_tenant).await? {
        let kind = if each_tenant { "limit for each tenant" } else { "shared limit" };
        return Err(Problem::not_found(format_args!("such {kind} on line {line}; list its limits")));
    }
    let detail = ChangeEntry::limit_detail(of.handler, each_tenant);
    writer.commit(writing, entry("limit.delete", &line, None, detail), StatusCode::NO_CONTENT, ()).await
}
