//! How large a request's body may be, and how long it may take to arrive.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};

use crate::problem::{Problem, Result};

/// Room for the largest payload and script, however they are escaped.
const MAX_BYTES: usize = 1 << 20;
/// Of a job file that crosses the network. Working on one takes many times its size, in a process that others share.
pub(crate) const MAX_FILE_BYTES: usize = 4 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

/// Among the extensions of a request that the command line makes in its own process.
#[derive(Clone)]
pub(crate) struct InProcess;

/// Whether the route takes or gives a whole job file.
pub(crate) fn is_for_a_file(uri: &Uri) -> bool {
    matches!(uri.path(), "/api/v1/apply" | "/api/v1/export")
}

/// Refuses a body from the network by its declared length.
pub(crate) fn check_length(uri: &Uri, length: u64) -> Result<()> {
    if length > limit(uri, false) as u64 { Err(too_large(uri)) } else { Ok(()) }
}

pub(crate) async fn read(parts: &Parts, body: Body) -> Result<Bytes> {
    let limit = limit(&parts.uri, parts.extensions.get::<InProcess>().is_some());
    let too_slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "too_slow", "the body did not arrive in 30 s");
    let body = tokio::time::timeout(TIMEOUT, axum::body::to_bytes(body, limit)).await.map_err(too_slow)?;
    body.map_err(|_| too_large(&parts.uri))
}

fn limit(uri: &Uri, is_in_process: bool) -> usize {
    match (is_for_a_file(uri), is_in_process) {
        (true, true) => tickline_jobfile::input::MAX_BYTES,
        (true, false) => MAX_FILE_BYTES,
        (false, _) => MAX_BYTES,
    }
}

fn too_large(uri: &Uri) -> Problem {
    let detail = match is_for_a_file(uri) {
        true => "a server takes a job file of at most 4 MiB; split it, or apply it with the database's URL",
        false => "a body has at most 1 MiB, and a payload at most 256 KiB",
    };
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail)
}
