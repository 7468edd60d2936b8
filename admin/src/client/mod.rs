//! The API's client. [`calls`] says what can be asked, in the types that the handlers take and give.

pub mod calls;

use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::http::{Method, Request, header};
use axum::response::Response;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tickline_store::Store;
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

use crate::access::Caller;
use crate::page::{MAX_LIMIT, Page, Paging};
use crate::problem::{Problem, Result};
use crate::{Admin, Options, api};

/// Carries a request to the API. Its URI has only a path and a query: the host and the token are the transport's.
pub type Transport = BoxCloneSyncService<Request<Body>, Response, Problem>;

pub struct Client(pub Transport);

/// A request whose answer is an `R`.
pub struct Call<R> {
    method: Method,
    path: String,
    query: String,
    body: String,
    reply: PhantomData<R>,
}

pub struct Reply<R> {
    pub value: R,
    /// As it came, with any field that this version does not know. Empty for a 204, whose value is read from null.
    pub json: String,
}

impl Client {
    /// Calls the handlers in this process, with every right: whoever has the database's password has them anyway.
    /// Changes are recorded under `who`.
    pub fn local(store: Store, options: Options, who: &str) -> Self {
        let routes =
            api::routes(&Admin { store, options: Arc::new(options) }).layer(Extension(Caller::unrestricted(who)));
        Self(Transport::new(routes.into_service::<Body>().map_err(|never| match never {})))
    }

    pub async fn send<R: DeserializeOwned>(&self, call: Call<R>) -> Result<Reply<R>> {
        Reply::read(self.exchange(&call, &call.query).await?)
    }

    /// The first `limit` items of a list, and whether it may have more.
    pub async fn list<T: DeserializeOwned>(&self, call: &Call<Page<T>>, limit: usize) -> Result<(Vec<Reply<T>>, bool)> {
        let (mut items, mut cursor) = (Vec::new(), None);
        loop {
            let paging = encode(&Paging { cursor, limit: Some(MAX_LIMIT.min(limit - items.len())) });
            let json = self.exchange(call, &format!("{paging}&{}", call.query)).await?;
            let page: Page<Box<RawValue>> = Reply::read(json)?.value;
            items.extend(page.items.iter().map(|item| Reply::read(item.get().to_owned())).collect::<Result<Vec<_>>>()?);
            cursor = page.next_cursor;
            if cursor.is_none() || items.len() >= limit {
                return Ok((items, cursor.is_some()));
            }
        }
    }

    async fn exchange<R>(&self, call: &Call<R>, query: &str) -> Result<String> {
        let request = Request::builder().method(&call.method).uri(format!("/api/v1/{}?{query}", call.path));
        let request = request.header(header::CONTENT_TYPE, "application/json").body(Body::from(call.body.clone()));
        let response = self.0.clone().oneshot(request.map_err(|error| Problem::malformed(error.to_string()))?).await?;
        let is_success = response.status().is_success();
        let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.map_err(Problem::internal)?;
        let json = String::from_utf8(body.into()).map_err(Problem::internal)?;
        if is_success { Ok(json) } else { Err(Reply::read(json)?.value) }
    }
}

impl<R> Call<R> {
    fn new(method: Method, segments: &[&dyn Display]) -> Self {
        // In a path a plus sign is no space.
        let escape = |segment: &&dyn Display| {
            url::form_urlencoded::byte_serialize(segment.to_string().as_bytes()).collect::<String>().replace('+', "%20")
        };
        let path = segments.iter().map(escape).collect::<Vec<_>>().join("/");
        Self { method, path, query: String::new(), body: String::new(), reply: PhantomData }
    }

    /// The last segment of its path, such as `dead-letters`.
    pub fn subject(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

impl<R: DeserializeOwned> Reply<R> {
    fn read(json: String) -> Result<Self> {
        let value = serde_json::from_str(if json.is_empty() { "null" } else { &json }).map_err(Problem::internal)?;
        Ok(Self { value, json })
    }
}

fn encode(query: &impl Serialize) -> String {
    serde_urlencoded::to_string(query).expect("a query is a struct of plain values")
}
