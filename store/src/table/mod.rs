//! Reads and writes of single tables, from which the operations are put together.

pub(crate) mod attempts;
pub(crate) mod calendars;
pub(crate) mod dependencies;
pub(crate) mod jobs;
pub(crate) mod limits;
pub(crate) mod lines;
pub(crate) mod logs;
mod passes;
pub(crate) mod run_columns;
pub(crate) mod runs;
mod set_aside;
pub(crate) mod subtasks;
pub(crate) mod versions;
pub(crate) mod workers;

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
