//! The API's client. [`calls`] says what can be asked, in the types that the handlers take and give.

pub mod calls;
mod network;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::http::{Method, Request, StatusCode, header};
use axum::response::Response;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use tickline_store::Store;
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

pub use self::network::Remote;
use crate::access::Caller;
use crate::api::body::InProcess;
use crate::page::{MAX_LIMIT, Page, Paging};
use crate::problem::{Problem, Result};
use crate::withhold::WITHHELD;
use crate::{Admin, Options, api};

/// Carries a request to the API. Its URI has only a path and a query: the host and the token are the transport's.
type Transport = BoxCloneSyncService<Request<Bytes>, Response, Problem>;

#[derive(Clone)]
pub struct Client(Transport);

/// A request whose answer is an `R`.
pub struct Call<R> {
    method: Method,
    path: String,
    query: String,
    media_type: &'static str,
    body: Bytes,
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
        let routes = api::routes(&Admin { store, options: Arc::new(options) });
        let routes = routes.layer(Extension(Caller::unrestricted(who))).layer(Extension(InProcess));
        let service = routes.into_service::<Body>().map_request(|request: Request<Bytes>| request.map(Body::from));
        Self(Transport::new(service.map_err(|never| match never {})))
    }

    /// Calls a server, with the rights of the token.
    pub fn remote(remote: Remote) -> Self {
        let remote = Arc::new(remote);
        Self(Transport::new(tower::service_fn(move |request| {
            let remote = Arc::clone(&remote);
            async move { remote.carry(request).await }
        })))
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
        let request = request.header(header::CONTENT_TYPE, call.media_type).body(call.body.clone());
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
        let (query, body) = (String::new(), Bytes::new());
        Self { method, path, query, media_type: "application/json", body, reply: PhantomData }
    }

    /// The last segment of its path, such as `dead-letters`.
    pub fn subject(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

impl<R: DeserializeOwned> Reply<R> {
    /// Whether fields of it are left out, since the token is denied payloads.
    pub fn has_withheld(&self) -> bool {
        let fields = serde_json::from_str::<BTreeMap<String, IgnoredAny>>(&self.json);
        fields.is_ok_and(|fields| fields.contains_key(WITHHELD))
    }

    fn read(json: String) -> Result<Self> {
        let unreadable = |error| {
            let detail =
                format!("the server's answer cannot be read ({error}); use a tickline of the server's version");
            Problem::new(StatusCode::BAD_GATEWAY, "unreadable", detail)
        };
        let value = serde_json::from_str(if json.is_empty() { "null" } else { &json }).map_err(unreadable)?;
        Ok(Self { value, json })
    }
}

fn encode(query: &impl Serialize) -> String {
    serde_urlencoded::to_string(query).expect("a query is a struct of plain values")
}
