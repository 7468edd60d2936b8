//! Errors, as RFC 9457 has them.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::remarks::Remarks;

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    /// The HTTP status.
    pub status: u16,
    /// The name of that status.
    pub title: String,
    /// A stable word to branch on.
    pub code: String,
    /// The cause and the remedy, for people.
    pub detail: String,
    /// The field or the column that is wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The places in a job file that are wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problems: Option<Box<Remarks>>,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, code: &str, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default().to_owned();
        Self {
            status: status.as_u16(),
            title,
            code: code.to_owned(),
            detail: detail.into(),
            field: None,
            problems: None,
        }
    }

    pub(crate) fn malformed(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "malformed", detail)
    }

    pub(crate) fn invalid(field: &str, detail: impl Into<String>) -> Self {
        let field = Some(field.to_owned()).filter(|field| !field.is_empty());
        Self { field, ..Self::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid", detail) }
    }

    pub(crate) fn not_found(what: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", format!("there is no {what}"))
    }

    pub(crate) fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", detail)
    }

    pub(crate) fn conflict(code: &str, detail: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, code, detail)
    }

    /// For the error of an insert: `detail` is what to say if its key is taken.
    pub(crate) fn if_duplicate(detail: String) -> impl FnOnce(tickline_store::Error) -> Self {
        |error| if error.is_duplicate() { Self::conflict("exists", detail) } else { error.into() }
    }

    pub(crate) fn internal(error: impl std::fmt::Display) -> Self {
        tracing::error!(%error, "an API call failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", "the call failed; the server's log has the cause")
    }
}

impl From<tickline_store::Error> for Problem {
    fn from(error: tickline_store::Error) -> Self {
        if let Some(refusal) = error.refusal() {
            // A constraint's name starts with its column, and MySQL's own messages quote theirs.
            let field = refusal.split('\'').rev().nth(1).or(refusal.split(' ').next()).unwrap_or_default();
            return Self::invalid(if field == "job" { "" } else { field }, refusal.clone());
        } else if error.is_conflict() {
            return Self::conflict("busy", "another transaction holds what this call needs; try again");
        }
        tracing::warn!(%error, "an API call could not use the database");
        let detail = "the database cannot be used just now; try again, or run `tickline doctor`";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "database_unavailable", detail)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, axum::Json(self)).into_response();
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl From<tickline_core::check::Fault> for Problem {
    fn from(fault: tickline_core::check::Fault) -> Self {
        Self::invalid(fault.column, fault.text)
    }
}
