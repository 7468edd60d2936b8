//! axum's extractors, failing with a [`Problem`].

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use crate::guard;
use crate::problem::{Problem, Result};

pub(crate) struct Path<T>(pub(crate) T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|error| Problem::malformed(error.body_text()))
    }
}

pub(crate) struct Query<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|error| Problem::malformed(error.body_text()))
    }
}

/// A JSON body. No body reads as `{}`, which needs no content type: some routes once took no body, and ignored it.
pub(crate) struct Body<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let media_type = guard::text(request.headers(), "content-type").and_then(|value| value.split(';').next());
        let is_json =
            media_type.is_some_and(|name| matches!(name.trim(), "application/json" | "application/merge-patch+json"));
        let bytes = Bytes::from_request(request, state).await.map_err(|error| Problem::malformed(error.body_text()))?;
        if !matches!(&*bytes, b"" | b"{}") && !is_json {
            let detail = "send JSON, with `Content-Type: application/json`";
            return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "not_json", detail));
        }
        parse(if bytes.is_empty() { b"{}" } else { &bytes }).map(Self)
    }
}

/// Names the field that is wrong.
pub(crate) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    let not_json = |error| Problem::malformed(format!("the body is not JSON: {error}"));
    let mut reader = serde_json::Deserializer::from_slice(json);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let (field, error) = (error.path().to_string(), error.into_inner());
        let text = error.to_string();
        let text = text.rsplit_once(" at line ").map_or(text.as_str(), |(text, _)| text);
        match field.as_str() {
            _ if !error.is_data() => not_json(error),
            "." => Problem::invalid(text.split('`').nth(1).unwrap_or_default(), text),
            field => Problem::invalid(field, format!("{field}: {text}")),
        }
    })?;
    reader.end().map_err(not_json)?;
    Ok(value)
}
