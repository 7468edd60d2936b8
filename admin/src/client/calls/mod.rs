//! A function for each route that the command line uses.

use axum::http::Method;
use serde::Deserialize;
use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_store::admin::{
    Attempt, Change, JobSummary, JobVersion, Limit, LineHealth, Request, Run, RunSummary, Token, Worker,
};

use super::{Call, encode};
use crate::api::jobs::Moment;
use crate::api::limits::OfHandler;
use crate::api::runs::{After, InState};
use crate::api::{OfLine, workers};
use crate::{
    CreatedToken, Deleted, Job, JobFields, LimitFields, LineFields, NamedJob, OfJob, Page, RequestFields, Search,
    TokenFields,
};

macro_rules! calls {
    ($($name:ident($($arg:ident: $type:ty),*) -> $reply:ty =
        $method:ident [$($segment:expr),+] $(query($($query:expr),+))? $(body($body:expr))?;)+) => {$(
        pub fn $name($($arg: $type),*) -> Call<$reply> {
            Call {
                $(query: [$(encode(&$query)),+].join("&"),)?
                $(body: serde_json::to_string(&$body).expect("a body has only text for keys").into(),)?
                ..Call::new(Method::$method, &[$(&$segment),+])
            }
        }
    )+};
}

mod alerts;
mod calendars;
mod files;
mod history;
mod search;
mod sessions;

pub use alerts::*;
pub use calendars::*;
pub use files::*;
pub use history::*;
pub use search::*;
pub use sessions::*;

/// Who the server takes the caller for.
#[derive(Deserialize)]
pub struct Me {
    pub name: String,
    pub role: String,
    pub lines: Option<Vec<String>>,
    pub payloads: bool,
}

/// A [`crate::Why`] as any token gets it, from a server that may know more codes.
#[derive(Deserialize)]
pub struct Verdict {
    pub code: String,
    pub ok: bool,
    /// `None` if it is withheld.
    pub explanation: Option<String>,
    pub remedy: Option<String>,
}

/// What one attempt has logged, as any token gets it.
#[derive(Deserialize)]
pub struct Logged {
    pub delivery: u32,
    pub bytes: u64,
    /// `None` if it is withheld.
    pub text: Option<String>,
}

calls! {
    me() -> Me = GET ["me"];

    job(id: &JobId) -> Job = GET ["jobs", id.line, id.name];
    create_job(job: NamedJob) -> Job = POST ["jobs"] body(job);
    update_job(id: &JobId, fields: JobFields) -> Job = PATCH ["jobs", id.line, id.name] body(fields);
    delete_job(id: &JobId) -> Option<Deleted> = DELETE ["jobs", id.line, id.name];
    pause_job(id: &JobId) -> Job = POST ["jobs", id.line, id.name, "pause"];
    resume_job(id: &JobId) -> Job = POST ["jobs", id.line, id.name, "resume"];
    versions(id: &JobId) -> Page<JobVersion> = GET ["jobs", id.line, id.name, "versions"];
    why(id: &JobId, at: Option<Time>) -> Verdict = GET ["jobs", id.line, id.name, "why"] query(Moment { at });
    changes(of: OfJob) -> Page<Change> = GET ["changes"] query(of);

    run(key: &str) -> Run = GET ["runs", key];
    attempts(key: &str) -> Page<Attempt> = GET ["runs", key, "attempts"];
    children(key: &str) -> Page<RunSummary> = GET ["runs", key, "children"];
    logs_after(key: &str, delivery: u32, bytes: u64) -> Page<Logged> =
        GET ["runs", key, "logs"] query(After { after_delivery: Some(delivery), after_bytes: Some(bytes) });
    create_request(fields: RequestFields) -> Request = POST ["requests"] body(fields);
    request(id: u64) -> Request = GET ["requests", id];

    lines() -> Page<LineHealth> = GET ["lines"];
    line(line: &str) -> LineHealth = GET ["lines", line];
    update_line(line: &str, fields: LineFields) -> LineHealth = PATCH ["lines", line] body(fields);
    pause_line(line: &str) -> LineHealth = POST ["lines", line, "pause"];
    resume_line(line: &str) -> LineHealth = POST ["lines", line, "resume"];
    limits(line: Option<String>) -> Page<Limit> = GET ["limits"] query(OfLine { line });
    put_limit(line: &str, handler: Option<String>, each_tenant: bool, fields: LimitFields) -> Limit =
        PUT ["limits", line] query(OfHandler { handler, each_tenant: each_tenant.then_some(true) }) body(fields);
    delete_limit(line: &str, handler: Option<String>, each_tenant: bool) -> () =
        DELETE ["limits", line] query(OfHandler { handler, each_tenant: each_tenant.then_some(true) });

    workers(line: Option<String>, all: bool) -> Page<Worker> = GET ["workers"] query(workers::Filter { line, all: Some(all), state: None });
    drain_worker(line: &str, id: &str) -> Worker = POST ["workers", line, id, "drain"];

    tokens() -> Page<Token> = GET ["tokens"];
    create_token(fields: TokenFields) -> CreatedToken = POST ["tokens"] body(fields);
    revoke_token(name: &str) -> () = DELETE ["tokens", name];
}
