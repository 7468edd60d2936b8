//! Cursor paging.

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tickline_store::Store;
use tickline_store::admin::Slice;
use utoipa::{IntoParams, ToSchema};

use crate::Admin;
use crate::access::Caller;
use crate::extract::Query;
use crate::problem::{Problem, Result};

const DEFAULT_LIMIT: usize = 50;
pub(crate) const MAX_LIMIT: usize = 500;

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Paging {
    /// The `next_cursor` of the page before.
    pub(crate) cursor: Option<String>,
    /// The most items to return, 50 by default.
    #[param(minimum = 1, maximum = 500)]
    pub(crate) limit: Option<usize>,
}

/// A caller who asks for a page of a list.
pub(crate) struct Lister {
    pub(crate) caller: Caller,
    pub(crate) store: Store,
    paging: Paging,
}

impl FromRequestParts<Admin> for Lister {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, admin: &Admin) -> Result<Self> {
        let Query(paging) = Query::from_request_parts(parts, admin).await?;
        Ok(Self { caller: Caller::from_request_parts(parts, admin).await?, store: admin.store.clone(), paging })
    }
}

impl Lister {
    pub(crate) fn limit(&self) -> Result<usize> {
        let limit = Some(self.paging.limit.unwrap_or(DEFAULT_LIMIT)).filter(|limit| (1..=MAX_LIMIT).contains(limit));
        limit.ok_or_else(|| Problem::invalid("limit", format!("limit is 1 to {MAX_LIMIT}")))
    }

    pub(crate) fn position<P: DeserializeOwned>(&self) -> Result<Option<P>> {
        let decode = |cursor| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(cursor).ok()?).ok();
        let foreign = || Problem::invalid("cursor", "cursor is not a next_cursor of this list; start again without it");
        self.paging.cursor.as_ref().map(|cursor| decode(cursor).ok_or_else(foreign)).transpose()
    }
}

/// A part of a list.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Null at the end of the list. A page with a cursor may be short, or even empty.
    pub next_cursor: Option<String>,
}

pub(crate) type Paged<T> = Result<Json<Page<T>>>;

pub(crate) fn paged<T, P: Serialize>(slice: Slice<T, P>) -> Paged<T> {
    let next = slice.next.map(|position| serde_json::to_vec(&position)).transpose().map_err(Problem::internal)?;
    Ok(Json(Page { items: slice.items, next_cursor: next.map(|json| URL_SAFE_NO_PAD.encode(json)) }))
}
