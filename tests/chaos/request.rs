//! A row of `tickline_requests` as the harness made it, and its answer.

use crate::evidence::Row;
use crate::job::Millis;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verb {
    Run,
    /// A `run` of a workflow for a past fire time.
    Rerun,
    Retry,
    Cancel,
    Backfill,
    Skip,
    Succeed,
    Discard,
}

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) id: u32,
    pub(crate) verb: Verb,
    /// `line/name`.
    pub(crate) job: String,
    /// The first and the last fire time that it is for. A `Run` is for none.
    pub(crate) times: Option<(Millis, Millis)>,
    /// Set if it names its one run by the key, and not by the job and the times.
    pub(crate) key: Option<String>,
    /// That of the payload which it gives.
    pub(crate) revision: Option<u32>,
    pub(crate) sent: Millis,
    pub(crate) answer: Option<Answer>,
}

#[derive(Clone, Debug)]
pub(crate) struct Answer {
    /// The request was carried out before this time.
    pub(crate) seen: Millis,
    /// How many runs it touched. A refusal touches none.
    pub(crate) runs: usize,
    pub(crate) run_key: Option<String>,
    #[expect(dead_code, reason = "findings show it, through Debug")]
    pub(crate) outcome: String,
}

impl Request {
    pub(crate) fn new(verb: Verb, job: &str, times: Option<(Millis, Millis)>) -> Self {
        Self { id: 0, verb, job: job.to_owned(), times, key: None, revision: None, sent: 0, answer: None }
    }

    /// For the run of `row`, by its key.
    pub(crate) fn naming(verb: Verb, row: &Row) -> Self {
        Self { key: Some(row.key.clone()), ..Self::around(verb, row) }
    }

    /// For the run of `row`, by its job and its fire time.
    pub(crate) fn around(verb: Verb, row: &Row) -> Self {
        Self::new(verb, &row.job, Some((row.fire_at, row.fire_at)))
    }

    /// Whether it is for that run of its job, and was not answered with nothing done.
    pub(crate) fn reaches(&self, fire_at: Millis) -> bool {
        self.times.is_some_and(|(first, last)| (first..=last).contains(&fire_at))
            && self.answer.as_ref().is_none_or(|answer| answer.runs > 0)
    }
}

/// The id of the `run` request that made the run with this key, if one did.
pub(crate) fn made_by(key: &str) -> Option<u32> {
    key.rsplit_once("#manual-")?.1.parse().ok()
}
