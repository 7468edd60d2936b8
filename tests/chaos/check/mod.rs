//! The checker: a pure comparison of the jobs and their edits, what handlers wrote down, and the history.

mod cases;
mod checkpoints;
mod concurrency;
mod conditions;
mod endings;
mod executions;
mod isolation;
pub(crate) mod lateness;
mod occurrences;
mod pacing;
pub(crate) mod recovery;
mod requests;
mod routing;
mod sdks;
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

pub(crate) use self::cases::Seen;
use crate::evidence::{Evidence, Execution, Row};
use crate::job::{Job, Millis};
use crate::request::{Request, Verb, made_by};
use crate::schedule::Kind;
use crate::sdk::Sdk;

/// A fault explains what happens up to this long after it was undone.
const AFTERMATH: Millis = 30_000;
const MAX_DEATHS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Breach {
    Missed,
    Early,
    NotFinal,
    OtherKey,
    NeedlessDuplicate,
    Effects,
    Disobeyed,
    BothOrNeither,
    Unexplained,
    Misrecorded,
    Order,
    Pace,
    Request,
    Checkpoint,
    HeldUp,
    Exit,
    IdleSdk,
}

impl Breach {
    pub(crate) const ALL: [Self; 17] = [
        Self::Missed,
        Self::Early,
        Self::NotFinal,
        Self::OtherKey,
        Self::NeedlessDuplicate,
        Self::Effects,
        Self::Disobeyed,
        Self::BothOrNeither,
        Self::Unexplained,
        Self::Misrecorded,
        Self::Order,
        Self::Pace,
        Self::Request,
        Self::Checkpoint,
        Self::HeldUp,
        Self::Exit,
        Self::IdleSdk,
    ];

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Missed => "Missed",
            Self::Early => "Early",
            Self::NotFinal => "Left in a state that is not final",
            Self::OtherKey => "Duplicates under another key",
            Self::NeedlessDuplicate => "Duplicates with no fault to explain them",
            Self::Effects => "Effects not exactly once",
            Self::Disobeyed => "Runs against a definition in force for 2 s",
            Self::BothOrNeither => "Both definitions fired, or neither",
            Self::Unexplained => "Unexplained skips, cancels and failures",
            Self::Misrecorded => "The history contradicts the handlers",
            Self::Order => "Dependency, overlap, routing or concurrency broken",
            Self::Pace => "A fixed delay, a jitter, a timeout or a rate not kept",
            Self::Request => "Requests not carried out as answered",
            Self::Checkpoint => "Checkpoints lost or made up",
            Self::HeldUp => "Runs held up by another line's flood",
            Self::Exit => "Exits that no fault asked for",
            Self::IdleSdk => "SDKs that ran nothing",
        }
    }
}

#[derive(Debug)]
pub(crate) struct Finding {
    pub(crate) breach: Breach,
    pub(crate) detail: String,
}

#[derive(Debug, Default)]
pub(crate) struct Verdict {
    pub(crate) findings: Vec<Finding>,
    pub(crate) runs: usize,
    pub(crate) occurrences: usize,
    pub(crate) overlooked: usize,
    /// Runs that are recorded as misfires although they ran, because their reports were in a deleted topic.
    pub(crate) forgotten: usize,
    pub(crate) duplicates: usize,
    /// Runs that were delivered more than once before they first started, as when a worker was full.
    pub(crate) passed_on: usize,
    pub(crate) drained: usize,
    pub(crate) resumed: usize,
    pub(crate) ordered: usize,
    /// How many executions each SDK had, of the mixed line's runs that any of its workers could take.
    pub(crate) shares: Vec<(Sdk, usize)>,
    seen: BTreeMap<Seen, usize>,
}

impl Verdict {
    pub(crate) fn count(&self, breach: Breach) -> usize {
        self.findings.iter().filter(|finding| finding.breach == breach).count()
    }

    pub(crate) fn cases(&self, seen: Seen) -> usize {
        self.seen.get(&seen).copied().unwrap_or(0)
    }

    fn saw(&mut self, seen: Seen, cases: usize) {
        *self.seen.entry(seen).or_default() += cases;
    }

    fn report(&mut self, breach: Breach, detail: String) {
        self.findings.push(Finding { breach, detail });
    }
}

pub(crate) fn check(evidence: &Evidence) -> Verdict {
    let (case, mut verdict) = (Case::new(evidence), Verdict::default());
    evidence.jobs.iter().for_each(|job| occurrences::check(&case, job, &mut verdict));
    evidence.history.iter().for_each(|row| endings::check(&case, row, &mut verdict));
    executions::check(&case, &mut verdict);
    concurrency::check(&case, &mut verdict);
    routing::check(&case, &mut verdict);
    pacing::check(&case, &mut verdict);
    requests::check(&case, &mut verdict);
    checkpoints::check(&case, &mut verdict);
    isolation::check(&case, &mut verdict);
    sdks::check(&case, &mut verdict);
    evidence.exits.iter().for_each(|exit| verdict.report(Breach::Exit, exit.clone()));
    verdict
}

/// The evidence, indexed.
struct Case<'a> {
    evidence: &'a Evidence,
    jobs: HashMap<String, &'a Job>,
    rows: HashMap<&'a str, &'a Row>,
    rows_by_job: HashMap<&'a str, Vec<&'a Row>>,
    rows_by_request: HashMap<u32, Vec<&'a Row>>,
    requests_by_job: HashMap<&'a str, Vec<&'a Request>>,
    /// Each job's own rows by fire time, without children, skipped stretches and the runs that a `run` request made.
    occurrences: HashMap<&'a str, BTreeMap<Millis, &'a Row>>,
    stretches: HashMap<&'a str, Vec<&'a Row>>,
    children: HashMap<&'a str, Vec<&'a Row>>,
    calls_by_key: HashMap<&'a str, Vec<&'a Execution>>,
    calls_by_job: HashMap<&'a str, Vec<&'a Execution>>,
}

impl<'a> Case<'a> {
    fn new(evidence: &'a Evidence) -> Self {
        let (history, calls) = (&evidence.history, &evidence.executions);
        let is_own = |row: &Row| row.kind == "job" && row.skipped_until.is_none() && made_by(&row.key).is_none();
        let own = group(history, |row| is_own(row).then_some(row.job.as_str()));
        let by_time = |rows: Vec<&'a Row>| rows.into_iter().map(|row| (row.fire_at, row)).collect();
        Self {
            evidence,
            jobs: evidence.jobs.iter().map(|job| (job.id(), job)).collect(),
            rows: history.iter().map(|row| (row.key.as_str(), row)).collect(),
            rows_by_job: group(history, |row| Some(row.job.as_str())),
            rows_by_request: group(history, |row| made_by(&row.key)),
            requests_by_job: group(&evidence.requests, |request| Some(request.job.as_str())),
            occurrences: own.into_iter().map(|(job, rows)| (job, by_time(rows))).collect(),
            stretches: group(history, |row| row.skipped_until.map(|_| row.job.as_str())),
            children: group(history, |row| row.parent_key.as_deref()),
            calls_by_key: group(calls, |call| Some(call.key.as_str())),
            calls_by_job: group(calls, |call| Some(call.job.as_str())),
        }
    }

    fn calls(&self, key: &str) -> &[&'a Execution] {
        self.calls_by_key.get(key).map_or(&[], Vec::as_slice)
    }

    fn children(&self, key: &str) -> &[&'a Row] {
        self.children.get(key).map_or(&[], Vec::as_slice)
    }

    fn occurrence(&self, job: &str, fire_at: Millis) -> Option<&'a Row> {
        self.occurrences.get(job)?.get(&fire_at).copied()
    }

    fn made_by(&self, request: u32) -> &[&'a Row] {
        self.rows_by_request.get(&request).map_or(&[], Vec::as_slice)
    }

    /// The requests of one kind that may have changed the run of `row`.
    fn requests(&self, row: &Row, verb: Verb) -> impl Iterator<Item = &'a Request> {
        let all = self.requests_by_job.get(row.job.as_str()).into_iter().flatten().copied();
        all.filter(move |request| request.verb == verb && request.reaches(row.fire_at))
    }

    fn has_met_its_last_death(&self, row: &Row) -> bool {
        self.evidence.deaths.get(&row.key) >= Some(&MAX_DEATHS)
    }

    /// Whether the database's clock may have been set back in `from..=to`, so that it showed some times twice.
    fn is_near_a_step(&self, from: Millis, to: Millis) -> bool {
        let mut steps = self.evidence.faults.iter().filter(|it| matches!(it.kind, Kind::StepForward | Kind::StepBack));
        steps.any(|step| step.began - AFTERMATH <= to && step.ended + AFTERMATH >= from)
    }

    /// Whether a fault other than a graceful one was at work at some time in `from..=to`.
    fn is_disturbed(&self, from: Millis, to: Millis) -> bool {
        let faults = &self.evidence.faults;
        faults.iter().any(|fault| fault.kind.is_harsh() && fault.began <= to && fault.ended + AFTERMATH >= from)
    }
}

fn group<'a, T, K: Hash + Eq>(
    items: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&'a T) -> Option<K>,
) -> HashMap<K, Vec<&'a T>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for item in items {
        if let Some(key) = key(item) {
            groups.entry(key).or_default().push(item);
        }
    }
    groups
}
