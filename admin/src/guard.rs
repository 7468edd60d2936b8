//! What every request passes before it reaches a handler.

use std::net::IpAddr;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::Admin;
use crate::access::{Caller, hash_of};
use crate::problem::{Problem, Result};

/// Room for the largest payload and script, however they are escaped.
const MAX_BODY: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// Refuses what needs no database to refuse, and tells browsers to trust nothing else.
pub(crate) async fn screen(State(admin): State<Admin>, request: Request, next: Next) -> Response {
    let declared = text(request.headers(), "content-length").and_then(|length| length.parse::<u64>().ok());
    let mut response = if declared.is_some_and(|length| length > MAX_BODY as u64) {
        too_large().into_response()
    } else if admin.options.open_on_loopback && is_foreign(&request) {
        let detail = "`tickline dev` answers only its own console and programs on this machine, at a loopback address";
        Problem::new(StatusCode::FORBIDDEN, "cross_site", detail).into_response()
    } else {
        next.run(request).await
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Finds the caller. There are no cookies, so another site cannot borrow a browser's rights.
pub(crate) async fn authenticate(State(admin): State<Admin>, mut request: Request, next: Next) -> Result<Response> {
    let refused = |detail| Problem::new(StatusCode::UNAUTHORIZED, "unauthenticated", detail);
    let bearer = text(request.headers(), header::AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
    let caller = match bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Some((_, secret)) => {
            let hash = hash_of(secret.trim());
            let token = admin.store.token(&hash).await?;
            Caller::of(token.ok_or_else(|| refused("the token is unknown, revoked or expired"))?, hash)
        }
        None if admin.options.open_on_loopback => Caller::unrestricted("dev"),
        None => return Err(refused("send `Authorization: Bearer TOKEN`; `tickline token create` makes a token")),
    };
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

pub(crate) async fn read_body(body: Body) -> Result<Bytes> {
    let too_slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "too_slow", "the body did not arrive in 30 s");
    let body = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, MAX_BODY)).await.map_err(too_slow)?;
    body.map_err(|_| too_large())
}

fn too_large() -> Problem {
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", "a body has at most 1 MiB, and a payload at most 256 KiB")
}

/// The host gives away a name that was rebound to loopback, and the other two headers a page of another site.
fn is_foreign(request: &Request) -> bool {
    let headers = request.headers();
    let Some(host) = text(headers, "host").filter(|host| is_loopback(host)) else { return true };
    let other_origin = headers.get("origin").is_some_and(|origin| *origin != format!("http://{host}"));
    let other_site = headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
    // A link from elsewhere may open the console, which changes nothing by itself.
    other_origin || (other_site && request.uri().path() != "/")
}

fn is_loopback(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

pub(crate) fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
