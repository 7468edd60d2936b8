//! The jobs that a write makes invalid without writing them, such as the dependents of a deleted job.

use std::fmt;

use serde::{Deserialize, Serialize};
use tickline_core::definition::JobId;
use tickline_core::review::Review;
use utoipa::ToSchema;

use super::rights;
use crate::access::{Caller, Role};
use crate::problem::{Problem, Result};

const MAX_NAMED: usize = 100;

/// Other jobs that this write has made invalid. They do not run until the cause is mended.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Invalidated {
    pub count: usize,
    /// The first 100.
    pub jobs: Vec<InvalidJob>,
}

/// A job that has become invalid.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct InvalidJob {
    pub line: String,
    pub name: String,
    pub error: String,
}

/// The answer to a deletion that has made other jobs invalid.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Deleted {
    pub invalidated: Invalidated,
}

impl Invalidated {
    /// Those in lines that the caller may read, or `None` if there are none.
    pub(super) fn seen_by(review: &Review, caller: &Caller) -> Option<Self> {
        let seen = || review.invalidated.iter().filter(|(job, _)| caller.needs_line(Role::Viewer, &job.line).is_ok());
        let shown =
            |(JobId { line, name }, error)| InvalidJob { line, name, error: rights::within_sight(caller, error) };
        let jobs = seen().take(MAX_NAMED).cloned().map(shown).collect();
        Some(Self { count: seen().count(), jobs }).filter(|all| all.count > 0)
    }

    /// As [`Self::seen_by`], but refuses a write that would stop the jobs of a line that the caller cannot operate.
    pub(super) fn permitted(review: &Review, caller: &Caller) -> Result<Option<Self>> {
        let mut lines = review.invalidated.iter().map(|(job, _)| &job.line);
        match lines.find(|line| caller.needs_line(Role::Operator, line).is_err()) {
            None => Ok(Self::seen_by(review, caller)),
            Some(line) => Err(Problem::forbidden(format!(
                "jobs of line {line} depend on this one and would become invalid, and the token is not for that line; \
                 have them changed first, or use a token for both lines"
            ))),
        }
    }
}

/// A sentence, and then a line for each job.
impl fmt::Display for Invalidated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "this makes {} other job{} invalid:", self.count, if self.count == 1 { "" } else { "s" })?;
        self.jobs.iter().try_for_each(|InvalidJob { line, name, error }| write!(f, "\n  {line}/{name}: {error}"))?;
        match self.count.saturating_sub(self.jobs.len()) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}
