//! A session from its beginning to its end.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use chrono::{DateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};
use tickline_store::Store;
use tickline_store::admin::PersonSession;

use super::cookies::Kind;
use super::person::Person;
use super::{Client, SignOn};
use crate::Admin;
use crate::access::{Caller, hash_of, person_name};
use crate::guard::{self, unauthenticated};
use crate::problem::Result;
use crate::rights::{Grant, Rights};
use crate::write::global_entry;

const SECRET_PREFIX: &str = "tkl_s_";
/// A page of another origin cannot send a header of its own choice, since no answer here allows CORS.
const CONSOLE_HEADER: &str = "tickline-console";

/// A session that has just begun.
#[derive(Serialize, Deserialize)]
pub struct NewSession {
    /// The secret, to be sent as a bearer token.
    pub token: String,
    pub name: String,
    pub rights: Vec<crate::Right>,
    pub expires_at: DateTime<Utc>,
}

/// Whether `secret` is a session's, and not a token's.
pub(crate) fn is_session(secret: &str) -> bool {
    secret.starts_with(SECRET_PREFIX)
}

/// The secret in the console's cookie, if it is the console that calls.
pub(crate) fn of_console(admin: &Admin, headers: &HeaderMap) -> Option<String> {
    let is_own = guard::text(headers, "sec-fetch-site").is_none_or(|site| site == "same-origin");
    let secret: String = admin.sign_on().ok()?.cookies.get(headers, Kind::Session)?;
    (is_own && headers.contains_key(CONSOLE_HEADER) && is_session(&secret)).then_some(secret)
}

pub(super) async fn begin(store: &Store, sign_on: &SignOn, person: Person, client: Client) -> Result<NewSession> {
    let (Person { name, subject, groups }, created_at) = (person, store.now().trunc_subsecs(3));
    let (token, expires_at) =
        (format!("{SECRET_PREFIX}{}", hex::encode(rand::random::<[u8; 32]>())), created_at + sign_on.lifetime);
    let rights = Rights::of(&sign_on.grants_of(&groups)).map(|rights| rights.0).unwrap_or_default();
    let (issuer, client) = (sign_on.settings.issuer.to_string(), client.as_str().to_owned());
    let detail = format!("{client}, as subject {subject}, in {}", groups.join(", "));
    let session = PersonSession { id: 0, name, issuer, subject, groups, client, created_at, expires_at };
    let mut writing = store.write_as(&person_name(&session.name)).await?;
    writing.insert_session(&session, &hash_of(&token)).await?;
    writing.commit(global_entry("session.begin", detail), None).await?;
    Ok(NewSession { token, name: session.name, rights, expires_at })
}

/// The person behind a session, with what today's settings give their groups.
pub(crate) async fn caller(admin: &Admin, secret: &str, is_write: bool, about: Option<&str>) -> Result<Caller> {
    let ended = || unauthenticated("the session has expired or was ended; sign in again, or run `tickline login`");
    let (sign_on, hash) = (admin.sign_on().map_err(|_| ended())?, hash_of(secret));
    let holds = |session: &PersonSession| {
        session.issuer == *sign_on.settings.issuer && admin.store.now() < session.created_at + sign_on.lifetime
    };
    let session = admin.store.person_session(&hash).await?.filter(holds).ok_or_else(ended)?;
    let grants: Vec<&Grant> = sign_on.grants_of(&session.groups);
    let rights =
        Rights::of(&grants).ok_or_else(|| unauthenticated("your groups have lost their rights; sign in again"))?;
    let create_tokens = grants.iter().any(|grant| grant.create_tokens);
    Ok(Caller::person(&session.name, hash, rights, create_tokens, is_write, about))
}

/// Needs no rights, and succeeds for a session that has already ended.
pub(super) async fn logout(State(admin): State<Admin>, headers: HeaderMap) -> Result<Response> {
    let in_cookie = of_console(&admin, &headers);
    let secret = guard::bearer(&headers).or(in_cookie.as_deref()).filter(|secret| is_session(secret));
    let secret =
        secret.ok_or_else(|| unauthenticated("send the session that is to end; a token is revoked instead"))?;
    if let Some(session) = admin.store.person_session(&hash_of(secret)).await? {
        let mut writing = admin.store.write_as(&person_name(&session.name)).await?;
        let has_ended = writing.delete_session(session.id).await?;
        let entry = has_ended.then(|| global_entry("session.end", format!("{}: signed out", session.name)));
        writing.commit(entry, None).await?;
    }
    let cleared = in_cookie.and(admin.sign_on().ok()).map(|sign_on| sign_on.cookies.clear(Kind::Session));
    Ok((StatusCode::NO_CONTENT, AppendHeaders(cleared), ()).into_response())
}
