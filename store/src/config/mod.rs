//! What users and operators write: jobs and their versions, lines, calendars, limits, requests, tokens and sessions.

pub(crate) mod bulk;
pub(crate) mod calendars;
pub(crate) mod change;
pub mod declared;
mod demo;
mod dependencies;
pub(crate) mod erase;
pub(crate) mod jobs;
mod limits;
pub(crate) mod lines;
pub(crate) mod requests;
mod review;
pub(crate) mod sessions;
pub(crate) mod silences;
pub(crate) mod tokens;
pub(crate) mod versions;

use std::collections::BTreeMap;

use tickline_core::definition::JobId;

/// The names of `jobs`, line by line.
pub(crate) fn by_line<'a>(jobs: impl IntoIterator<Item = &'a JobId>) -> BTreeMap<&'a str, Vec<&'a str>> {
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for job in jobs {
        lines.entry(job.line.as_str()).or_default().push(job.name.as_str());
    }
    lines
}
