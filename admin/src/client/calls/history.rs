//! A job's trend, and erasing its history.

use axum::http::Method;
use tickline_core::definition::JobId;
use tickline_store::admin::{Erasure, Trend};

use crate::api::trends::LastRuns;
use crate::client::{Call, encode};

calls! {
    trend(id: &JobId, runs: Option<usize>) -> Trend = GET ["jobs", id.line, id.name, "trend"] query(LastRuns { runs });
    erase_job(id: &JobId) -> Erasure = POST ["jobs", id.line, id.name, "erase"];
}
