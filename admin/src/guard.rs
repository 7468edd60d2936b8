//! What every request passes before it reaches a handler.

use std::net::IpAddr;

use axum::extract::rejection::RawPathParamsRejection;
use axum::extract::{RawPathParams, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::Admin;
use crate::access::{Caller, hash_of};
use crate::api::body;
use crate::problem::{Problem, Result};
use crate::sign_on::session;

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
    let mut response = if let Err(too_large) = body::check_length(request.uri(), declared.unwrap_or(0)) {
        too_large.into_response()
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

/// Finds the caller: by a token or a session in the header, or else by the console's cookie.
pub(crate) async fn authenticate(
    State(admin): State<Admin>,
    params: Result<RawPathParams, RawPathParamsRejection>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let headers = request.headers();
    let caller = match bearer(headers).map(str::to_owned).or_else(|| session::of_console(&admin, headers)) {
        Some(secret) if session::is_session(&secret) => {
            let (is_write, line) = (!request.method().is_safe(), line_in_question(params.ok(), request.uri()));
            session::caller(&admin, &secret, is_write, line.as_deref()).await?
        }
        Some(secret) => {
            let hash = hash_of(&secret);
            let token = admin.store.token(&hash).await?;
            Caller::of(token.ok_or_else(|| unauthenticated("the token is unknown, revoked or expired"))?, hash)
        }
        None if admin.options.open_on_loopback => Caller::unrestricted("dev"),
        None => {
            return Err(unauthenticated("send `Authorization: Bearer TOKEN`; `tickline token create` makes a token"));
        }
    };
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = text(headers, header::AUTHORIZATION.as_str())?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

pub(crate) fn unauthenticated(detail: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthenticated", detail)
}

/// The line that a call names in its path, in a run's key or in its query.
fn line_in_question(params: Option<RawPathParams>, uri: &Uri) -> Option<String> {
    let in_path = params.iter().flatten().find_map(|(name, value)| match name {
        "line" => Some(value),
        "key" => Some(tickline_schemas::key::job(value)?.0),
        _ => None,
    });
    let mut query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    in_path.map(str::to_owned).or_else(|| Some(query.find(|(name, _)| name == "line")?.1.into_owned()))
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
