//! Sessions, as an admin sees and ends them.

use axum::http::StatusCode;
use axum::response::Response;
use tickline_store::admin::PersonSession;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Admin;
use crate::access::PERSON_PREFIX;
use crate::extract::Path;
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};
use crate::write::{Writer, global_entry};

pub(crate) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(list_sessions)).routes(routes!(end_sessions))
}

/// List the sessions of people who have signed in, the latest first
#[utoipa::path(get, path = "/sessions", tag = "access", params(Paging), responses((status = 200, description = "Sessions", body = Page<PersonSession>)))]
async fn list_sessions(lister: Lister) -> Paged<PersonSession> {
    lister.caller.needs_everything()?;
    paged(lister.store.list_sessions(lister.position()?, lister.limit()?).await?)
}

/// End all sessions of a person, at once
#[utoipa::path(delete, path = "/sessions/{name}", tag = "access", params(("name" = String, Path)), responses((status = 204, description = "Ended")))]
async fn end_sessions(writer: Writer, Path(name): Path<String>) -> Result<Response> {
    writer.caller.needs_everything()?;
    let mut writing = writer.begin().await?;
    let mut count = writing.delete_sessions_of(&name).await?;
    // As it is copied from the audit.
    if let (0, Some(bare)) = (count, name.strip_prefix(PERSON_PREFIX)) {
        count = writing.delete_sessions_of(bare).await?;
    }
    if count == 0 {
        return Err(Problem::not_found(format_args!("session of {name}; `tickline session list` has the names")));
    }
    writer
        .commit(writing, global_entry("session.end", format!("{name}: all {count}")), StatusCode::NO_CONTENT, ())
        .await
}
