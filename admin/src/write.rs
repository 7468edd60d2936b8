//! What all writes share: a bounded body, a record of who made them, and `Idempotency-Key`.

use axum::body::Body;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tickline_store::Store;
use tickline_store::admin::{ChangeEntry, Reply, Writing};

use crate::Admin;
use crate::access::{Caller, digest};
use crate::api::body;
use crate::guard;
use crate::problem::{Problem, Result};

/// Of an `Idempotency-Key`.
pub(crate) const MAX_KEY_BYTES: usize = 255;

#[derive(Clone)]
struct Idempotency {
    id: String,
    fingerprint: String,
}

/// Reads a write's body, and answers a repeated write from the stored reply.
pub(crate) async fn once(State(admin): State<Admin>, caller: Caller, request: Request, next: Next) -> Result<Response> {
    if request.method().is_safe() {
        return Ok(next.run(request).await);
    }
    let (mut parts, body) = request.into_parts();
    let body = body::read(&parts, body).await?;
    let Some(key) = parts.headers.get("idempotency-key").map(HeaderValue::as_bytes) else {
        return Ok(next.run(Request::from_parts(parts, Body::from(body))).await);
    };
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
        return Err(Problem::malformed(format!("an Idempotency-Key has 1 to {MAX_KEY_BYTES} characters")));
    }
    let idempotency = Idempotency {
        id: digest(&[caller.id.as_bytes(), key]),
        fingerprint: digest(&[parts.method.as_str().as_bytes(), parts.uri.to_string().as_bytes(), &body]),
    };
    if let Some(response) = replay(&admin.store, &idempotency).await? {
        return Ok(response);
    }
    parts.extensions.insert(idempotency.clone());
    let response = next.run(Request::from_parts(parts, Body::from(body))).await;
    if response.status().is_success() {
        return Ok(response);
    }
    // It may have failed only because its twin committed first.
    Ok(replay(&admin.store, &idempotency).await?.unwrap_or(response))
}

async fn replay(store: &Store, idempotency: &Idempotency) -> Result<Option<Response>> {
    let Some(reply) = store.reply(&idempotency.id).await? else { return Ok(None) };
    if reply.fingerprint != idempotency.fingerprint {
        let detail = "this Idempotency-Key was used for a different call; use a new key for each";
        return Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "idempotency_key_reused", detail));
    }
    let status = u16::try_from(reply.status).ok().and_then(|status| StatusCode::from_u16(status).ok());
    let mut response = respond(status.unwrap_or_default(), reply.body);
    response.headers_mut().insert("idempotent-replayed", HeaderValue::from_static("true"));
    Ok(Some(response))
}

pub(crate) fn respond(status: StatusCode, json: String) -> Response {
    match status {
        StatusCode::NO_CONTENT => status.into_response(),
        _ => (status, [(header::CONTENT_TYPE, "application/json")], json).into_response(),
    }
}

/// A caller who is about to change something.
pub(crate) struct Writer {
    pub(crate) caller: Caller,
    pub(crate) store: Store,
    /// The revision that the caller last read, from `If-Match`.
    revision: Option<String>,
    idempotency: Option<Idempotency>,
}

impl FromRequestParts<Admin> for Writer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, admin: &Admin) -> Result<Self> {
        let caller = Caller::from_request_parts(parts, admin).await?;
        let revision = guard::text(&parts.headers, "if-match").map(|tag| tag.trim_matches('"').to_owned());
        Ok(Self { caller, store: admin.store.clone(), revision, idempotency: parts.extensions.remove() })
    }
}

impl Writer {
    pub(crate) async fn begin(&self) -> Result<Writing> {
        Ok(self.store.write_as(&self.caller.name).await?)
    }

    /// Refuses a write whose `If-Match` is not the `present` revision of `what`, which is `None` if that is gone.
    pub(crate) fn check_revision(&self, what: &str, present: Option<String>) -> Result<()> {
        let Some(wanted) = self.revision.as_deref() else { return Ok(()) };
        if present.is_some_and(|present| wanted == "*" || wanted == present) {
            return Ok(());
        }
        let detail = format!("someone has changed the {what} since you read it; read it again, and redo your change");
        Err(Problem::new(StatusCode::PRECONDITION_FAILED, "changed", detail))
    }

    /// A dry run locks nothing.
    pub(crate) async fn begin_unless(&self, is_dry_run: bool) -> Result<Writing> {
        if is_dry_run { Ok(self.store.preview().await?) } else { self.begin().await }
    }

    /// Commits the change, its record and its reply together, and returns the reply.
    pub(crate) async fn commit(
        self,
        writing: Writing,
        entry: impl Into<Option<ChangeEntry>>,
        status: StatusCode,
        body: impl Serialize,
    ) -> Result<Response> {
        let json = serde_json::to_string(&body).map_err(Problem::internal)?;
        let reply = self.idempotency.map(|Idempotency { id, fingerprint }| Reply {
            id,
            fingerprint,
            status: status.as_u16().into(),
            body: json.clone(),
        });
        writing.commit(entry, reply).await?;
        Ok(respond(status, json))
    }
}

/// The record of a change to a line, or to one of its jobs.
pub(crate) fn entry(action: &str, line: &str, name: Option<&str>, detail: Option<String>) -> ChangeEntry {
    ChangeEntry { action: action.to_owned(), line: Some(line.to_owned()), name: name.map(str::to_owned), detail }
}

/// The record of a change that belongs to no line.
pub(crate) fn global_entry(action: &str, detail: String) -> ChangeEntry {
    ChangeEntry { action: action.to_owned(), detail: Some(detail), ..ChangeEntry::default() }
}
