//! How a job's runs are treated: everything in a definition but its fire times, checked.

use chrono::TimeDelta;
use tickline_schemas::limits;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::check::Fault;
use crate::column;
use crate::definition::{Definition, JobId};
use crate::excerpt::excerpt;
use crate::fleet::Need;
use crate::vocabulary::{Misfire, Overlap, Queue, RunIf, Word};

/// An occurrence that is later than this is a misfire.
pub const MISFIRE_AFTER: TimeDelta = TimeDelta::minutes(1);

const DEFAULT_BACKOFF: TimeDelta = TimeDelta::seconds(1);
const BACKOFF_CAP: TimeDelta = TimeDelta::hours(1);
const MAX_PARENTS: usize = 100;

/// How many runs an occurrence becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    One,
    Shards(u32),
    Broadcast,
}

/// The checked settings of one version of a job.
#[derive(Clone, Debug)]
pub struct Policy {
    pub jitter: TimeDelta,
    pub timeout: Option<TimeDelta>,
    pub max_attempts: u32,
    pub backoff: TimeDelta,
    pub expires_after: Option<TimeDelta>,
    pub misfire: Misfire,
    pub overlap: Overlap,
    pub spread: Spread,
    pub parents: Vec<JobId>,
    pub run_if: RunIf,
    pub deadline: Option<TimeDelta>,
    /// The handler in whose place a script runs.
    scripted: Option<String>,
}

impl Policy {
    /// The error names the column, its value and what is allowed.
    pub fn of(line: &str, definition: &Definition) -> Result<Self, Fault> {
        if let Some(payload) = &definition.payload {
            column::json("payload", payload)?;
        }
        if let Some(tags) = &definition.tags {
            column::names("tags", tags)?;
        }
        let spread = match (definition.shards, definition.broadcast) {
            (Some(shards), _) => Spread::Shards(count("shards", shards, limits::SHARDS)?),
            (None, true) => Spread::Broadcast,
            (None, false) => Spread::One,
        };
        Ok(Self {
            jitter: span("jitter", &definition.jitter)?.unwrap_or_default(),
            timeout: positive_span("timeout", &definition.timeout)?,
            max_attempts: count("max_attempts", definition.max_attempts.unwrap_or(1), u32::MAX)?,
            backoff: span("backoff", &definition.backoff)?.unwrap_or(DEFAULT_BACKOFF),
            expires_after: positive_span("expires_after", &definition.expires_after)?,
            misfire: word("misfire", &definition.misfire)?.unwrap_or(Misfire::FireOnce),
            overlap: word("overlap", &definition.overlap)?.unwrap_or(Overlap::Allow),
            spread,
            parents: parents(line, definition)?,
            run_if: word("run_if", &definition.run_if)?.unwrap_or(RunIf::AllSucceeded),
            deadline: positive_span("deadline", &definition.deadline)?,
            scripted: definition.script.as_ref().map(|_| definition.handler.clone()),
        })
    }

    /// What a run of this job needs of a worker. A subtask may have another `handler` than its job.
    pub fn need<'a>(&self, handler: &'a str) -> Need<'a> {
        Need { handler, queue: if self.scripted.as_deref() == Some(handler) { Queue::Script } else { Queue::Handler } }
    }

    /// Whether more than the job's row decides if an occurrence may start, so that it is decided at the fire time.
    pub fn is_guarded(&self) -> bool {
        self.overlap != Overlap::Allow || self.spread != Spread::One || !self.parents.is_empty()
    }

    /// The wait after a run's `failures`th failure: doubling up to an hour, plus up to a quarter.
    pub fn backoff_after(&self, key: &str, failures: u32) -> TimeDelta {
        jittered_backoff(key, self.backoff, failures.saturating_sub(1), BACKOFF_CAP.max(self.backoff))
    }
}

/// A duration in `0..=max` that is the same wherever it is computed.
pub fn hashed_delay(key: &str, round: u32, max: TimeDelta) -> TimeDelta {
    let millis = xxh3_64_with_seed(key.as_bytes(), round.into()) % (max.num_milliseconds().unsigned_abs() + 1);
    TimeDelta::milliseconds(millis.cast_signed())
}

/// `first` doubled `doublings` times, at most `cap`, plus up to a quarter so that runs that failed together part.
pub fn jittered_backoff(key: &str, first: TimeDelta, doublings: u32, cap: TimeDelta) -> TimeDelta {
    let wait = first.checked_mul(1 << doublings.min(30)).map_or(cap, |wait| wait.min(cap));
    wait + hashed_delay(key, doublings + 1, wait / 4)
}

/// The jobs that `depends_on` names, each once.
pub fn parents(line: &str, definition: &Definition) -> Result<Vec<JobId>, Fault> {
    let Some(text) = &definition.depends_on else { return Ok(Vec::new()) };
    let refuse = |what: String| Err(Fault::new("depends_on", format!("depends_on names {what}")));
    let names = column::names("depends_on", text)?;
    let mut parents: Vec<JobId> = names.iter().map(|name| JobId::parse_in(line, name)).collect();
    parents.sort();
    parents.dedup();
    if let Some(long) = parents.iter().find(|parent| parent.name.chars().count() > limits::NAME_CHARS) {
        return refuse(format!("{}, but a name has at most 191 characters", excerpt(&long.name)));
    }
    if parents.len() > MAX_PARENTS {
        return refuse(format!("{} jobs; at most {MAX_PARENTS} are allowed", parents.len()));
    }
    Ok(parents)
}

fn count(column: &'static str, value: i64, max: u32) -> Result<u32, Fault> {
    let fits = u32::try_from(value).ok().filter(|value| (1..=max).contains(value));
    fits.ok_or_else(|| Fault::new(column, format!("{column} is {value}; 1 to {max} are allowed")))
}

fn span(column: &'static str, text: &Option<String>) -> Result<Option<TimeDelta>, Fault> {
    text.as_deref().map(|text| column::span(column, text)).transpose()
}

fn positive_span(column: &'static str, text: &Option<String>) -> Result<Option<TimeDelta>, Fault> {
    match span(column, text)? {
        Some(span) if span.is_zero() => {
            Err(Fault::new(column, format!("{column} is zero, which no run can meet; use NULL for no limit")))
        }
        span => Ok(span),
    }
}

pub(crate) fn word<W: Word>(column: &'static str, text: &Option<String>) -> Result<Option<W>, Fault> {
    let Some(text) = text else { return Ok(None) };
    column::choice(column, text, &column::words::<W>()).map(|()| W::parse(text.trim_end()))
}
