//! Tokens.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tickline_core::duration;
use tickline_store::admin::Token;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Admin;
use crate::access::{Caller, Role, check_line_name, hash_of, new_secret};
use crate::extract::{Body, Path};
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};
use crate::write::{Writer, global_entry};

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(get_caller))
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
        .merge(crate::sign_on::api::routes())
}

/// Say who is calling
#[utoipa::path(get, path = "/me", tag = "access", responses((status = 200, description = "The caller", body = Caller)))]
async fn get_caller(caller: Caller) -> Json<Caller> {
    Json(caller)
}

/// List tokens
#[utoipa::path(get, path = "/tokens", tag = "access", params(Paging), responses((status = 200, description = "Tokens", body = Page<Token>)))]
async fn list_tokens(lister: Lister) -> Paged<Token> {
    lister.caller.needs_everything()?;
    paged(lister.store.list_tokens(lister.position()?, lister.limit()?).await?)
}

/// A token to create.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenFields {
    /// Changes are recorded under it.
    pub name: String,
    pub role: Role,
    /// All lines by default.
    pub lines: Option<Vec<String>>,
    /// A duration such as `90d`; never by default.
    pub expires_after: Option<String>,
    /// False denies it payloads, scripts, results, logs and runs' errors. By default it has what the caller has.
    pub payloads: Option<bool>,
}

/// A new token.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct CreatedToken {
    #[serde(flatten)]
    pub token: Token,
    /// It is not stored, so it is null in an answer that an `Idempotency-Key` repeats.
    pub secret: Option<String>,
}

/// Create a token
#[utoipa::path(post, path = "/tokens", tag = "access", request_body = TokenFields, responses((status = 201, description = "The token and its secret", body = CreatedToken)))]
async fn create_token(writer: Writer, Body(fields): Body<TokenFields>) -> Result<Response> {
    writer.caller.needs_everything()?;
    if !writer.caller.create_tokens {
        return Err(Problem::forbidden(
            "a token would outlast your session, so creating one needs a grant with `create_tokens = true`",
        ));
    }
    let TokenFields { name, role, mut lines, expires_after, payloads } = fields;
    let payloads = payloads.unwrap_or(writer.caller.payloads);
    if payloads && !writer.caller.payloads {
        return Err(Problem::forbidden("the token is denied payloads, so it cannot create one that reads them"));
    }
    let is_plain = |c: char| c.is_alphanumeric() || "-_.@".contains(c);
    if !(1..=100).contains(&name.chars().count()) || !name.chars().all(is_plain) || name.starts_with('.') {
        return Err(Problem::invalid("name", "a token's name is 1 to 100 letters, digits or -_.@, with no dot first"));
    }
    if let Some(lines) = &mut lines {
        lines.sort();
        lines.dedup();
        lines.iter().try_for_each(|line| check_line_name(line))?;
        if !(1..=500).contains(&lines.len()) {
            return Err(Problem::invalid("lines", "lines names 1 to 500 lines; leave it out for all"));
        }
    }
    let lifetime = expires_after.as_deref().map(duration::parse).transpose();
    let lifetime = lifetime.map_err(|error| Problem::invalid("expires_after", format!("expires_after: {error}")))?;
    let (created_by, created_at) = (writer.caller.name.clone(), writer.store.now());
    let expires_at = lifetime.map(|lifetime| created_at + lifetime);
    let token = Token { name, role: role.as_str().to_owned(), lines, payloads, created_by, created_at, expires_at };
    let secret = new_secret(payloads);
    let mut writing = writer.begin().await?;
    let taken = format!("token {} exists; revoke it, or choose another name", token.name);
    writing.insert_token(&token, &hash_of(&secret)).await.map_err(Problem::if_duplicate(taken))?;
    let reach = token.lines.as_ref().map_or_else(|| "all lines".to_owned(), |lines| lines.join(", "));
    let denied = if payloads { "" } else { ", without payloads" };
    let entry = global_entry("token.create", format!("{}: {} of {reach}{denied}", token.name, token.role));
    writer.commit(writing, entry, StatusCode::CREATED, CreatedToken { token: token.clone(), secret: None }).await?;
    Ok((StatusCode::CREATED, Json(CreatedToken { token, secret: Some(secret) })).into_response())
}

/// Revoke a token, at once
#[utoipa::path(delete, path = "/tokens/{name}", tag = "access", params(("name" = String, Path)), responses((status = 204, description = "Revoked")))]
async fn revoke_token(writer: Writer, Path(name): Path<String>) -> Result<Response> {
    writer.caller.needs_everything()?;
    let mut writing = writer.begin().await?;
    if !writing.delete_token(&name).await? {
        return Err(Problem::not_found(format_args!("token {name}")));
    }
    writer.commit(writing, global_entry("token.revoke", name), StatusCode::NO_CONTENT, ()).await
}
