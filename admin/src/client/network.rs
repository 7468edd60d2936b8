//! Carries calls to a server, and tells its answers from those of anything else that may be at its address.

use std::error::Error;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::http::{HeaderMap, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use url::Url;

use crate::api::{VERSION_HEADER, body};
use crate::guard::text;
use crate::problem::{Problem, Result};

/// How long a read waits for a server that has answered before, so that following a run outlasts a restart.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(500);
const UNREACHABLE: &str = "unreachable";

/// A server, and the token for it.
pub struct Remote {
    http: reqwest::Client,
    url: Url,
    token: Option<String>,
    has_answered: OnceLock<()>,
}

impl Remote {
    /// `http` must follow no redirect, and `url` must end in a slash.
    pub fn new(http: reqwest::Client, url: Url, token: Option<String>) -> Self {
        Self { http, url, token, has_answered: OnceLock::new() }
    }

    pub(super) async fn carry(&self, request: Request<Bytes>) -> Result<Response> {
        // A server that refuses a body hangs up, which the sender may notice before it can read why.
        body::check_length(request.uri(), request.body().len() as u64)?;
        let (may_repeat, started) = (request.method().is_safe() && self.has_answered.get().is_some(), Instant::now());
        loop {
            match self.exchange(&request).await {
                Err(problem) if problem.code == UNREACHABLE && may_repeat && started.elapsed() < PATIENCE => {
                    tokio::time::sleep(PAUSE).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn exchange(&self, request: &Request<Bytes>) -> Result<Response> {
        let mut pending = self.http.request(request.method().clone(), self.address_of(request)?);
        if let Some(token) = &self.token {
            pending = pending.bearer_auth(token);
        }
        let failed = |error| self.failure(&error, request);
        let pending = pending.headers(request.headers().clone()).body(request.body().clone());
        let answer = pending.send().await.map_err(failed)?;
        self.recognise(answer.status(), answer.headers(), request)?;
        self.has_answered.get_or_init(|| ());
        let (status, body) = (answer.status(), answer.bytes().await.map_err(failed)?);
        if status.is_success() { Ok((status, body).into_response()) } else { Err(self.refusal(status, &body)) }
    }

    /// URLs resolve `.` and `..`, however they are escaped, and the call would then be about something else.
    fn address_of(&self, request: &Request<Bytes>) -> Result<Url> {
        let path = format!("{}{}", self.url.path().trim_end_matches('/'), request.uri().path());
        let mut url = self.url.clone();
        url.set_path(&path);
        url.set_query(request.uri().query());
        if url.path() != path {
            return Err(Problem::malformed("no URL can hold the name `.` or `..`; use the database's URL for it"));
        }
        Ok(url)
    }

    /// Refuses an answer that is not the API's, so that a proxy's 404 never passes for a missing job.
    fn recognise(&self, status: StatusCode, headers: &HeaderMap, request: &Request<Bytes>) -> Result<()> {
        let url = &self.url;
        let media_type = text(headers, "content-type").and_then(|value| value.split(';').next());
        let has_version = headers.contains_key(VERSION_HEADER);
        let (code, remedy) = match (status.as_u16(), media_type) {
            (300..=399, _) => {
                let to = text(headers, header::LOCATION.as_str()).and_then(|to| url.join(to).ok());
                let to = to.map_or("another address".to_owned(), |to| to[..url::Position::AfterPath].to_owned());
                let detail = format!(
                    "{url} redirects to {to}, and a token never follows a redirect; give --server the address that \
                     Tickline itself answers at, with no sign-in page before it"
                );
                return Err(Problem::new(StatusCode::BAD_GATEWAY, "redirected", detail));
            }
            (200..=299, Some("application/json")) if !has_version => {
                return Err(self.older("does not name its version"));
            }
            (_, Some("application/problem+json")) => return Ok(()),
            _ if has_version => return Ok(()),
            (502..=504, _) => (UNREACHABLE, format!("a proxy cannot reach the server{}", doubt(request))),
            (413, _) => ("not_tickline", "raise the proxy's limit on the size of a request".to_owned()),
            (401 | 403 | 407, _) => ("not_tickline", "a proxy refused the call; have it let /api through".to_owned()),
            _ => ("not_tickline", "check the address, and that the server there has the admin role".to_owned()),
        };
        let kind = media_type.unwrap_or("no content type");
        let detail = format!("{url} answered {status} with {kind}, which is not Tickline's API; {remedy}");
        Err(Problem::new(StatusCode::BAD_GATEWAY, code, detail))
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> Problem {
        match serde_json::from_slice::<Problem>(body) {
            Ok(problem) if problem.detail.starts_with("there is no such route") => self.older("lacks this call"),
            Ok(problem) => problem,
            Err(_) => {
                let detail = format!("{} answered {status}, but not as Tickline's API does; check any proxy", self.url);
                Problem::new(StatusCode::BAD_GATEWAY, "not_tickline", detail)
            }
        }
    }

    fn older(&self, sign: &str) -> Problem {
        let detail = format!(
            "{} {sign}, so it is older than this tickline, or is no Tickline; upgrade the server, or use the \
             database's URL",
            self.url
        );
        Problem::new(StatusCode::BAD_GATEWAY, "older_server", detail)
    }

    fn failure(&self, error: &reqwest::Error, request: &Request<Bytes>) -> Problem {
        let causes = std::iter::successors(Some(error as &dyn Error), |cause| (*cause).source());
        let (url, cause) = (&self.url, causes.last().map(ToString::to_string).unwrap_or_default());
        // The TLS library has no types for its errors.
        let says = |words: &[&str]| error.is_connect() && words.iter().any(|word| cause.contains(word));
        let (code, detail) = if says(&["certificate"]) {
            let remedy = "if your own authority signed it, give that authority's PEM file as --server-ca. It must also \
                          be current, and be for this host";
            ("untrusted", format!("the certificate of {url} is not trusted; {remedy} ({cause})"))
        } else if says(&["wrong version number", "packet length too long", "record layer failure"]) {
            ("not_tls", format!("{url} does not speak TLS; check the port, or write http:// for a server without it"))
        } else if error.is_connect() {
            (
                UNREACHABLE,
                format!("cannot reach {url}: {cause}; check the address, and that `tickline serve` runs there"),
            )
        } else {
            let hint =
                if url.scheme() == "http" && self.has_answered.get().is_none() { "; it may need https://" } else { "" };
            (UNREACHABLE, format!("no answer came from {url}: {cause}{hint}{}", doubt(request)))
        };
        Problem::new(StatusCode::BAD_GATEWAY, code, detail)
    }
}

/// A server finishes a write that has begun, even if its answer is lost.
fn doubt(request: &Request<Bytes>) -> &'static str {
    if request.method().is_safe() { "" } else { ". The change may have been made; look before you repeat it" }
}
