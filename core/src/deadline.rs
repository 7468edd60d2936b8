//! Which occurrences have missed their job's `deadline`.
//!
//! A job's fire times are judged once each, in order. They come from its timetable as well as from its runs, so an
//! occurrence that no service has touched is judged like any other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::TimeDelta;
use tickline_schemas::key;

use crate::definition::JobId;
use crate::run::Run;
use crate::timetable::TICK;
use crate::vocabulary::{Reason, Source, State};
use crate::workflow::{Graph, Occurrence};
use crate::{Time, duration};

/// A verdict waits this long after the deadline, for what happened just in time to be recorded.
pub const GRACE: TimeDelta = TimeDelta::seconds(2);
/// How many of a job's open runs one verdict reads, and how many of its ended ones.
pub const RUNS_AT_ONCE: usize = 50;
const ASK_AGAIN_AFTER: TimeDelta = TimeDelta::seconds(1);
const TIMES_AT_ONCE: usize = 200;

/// An occurrence that has missed its deadline, or several in a row that have no run of their own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Miss {
    /// The key of the first.
    pub key: String,
    /// The run that tells more, if there is one.
    pub run_key: Option<String>,
    pub fire_at: Time,
    pub last_fire_at: Time,
    pub occurrences: u32,
    pub why: String,
}

/// What one look at a job has found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub misses: Vec<Miss>,
    /// The next verdict's [`Watch::from`].
    pub from: Time,
    /// When the next one is due, as far as is known. It has passed if there is more to judge.
    pub due_at: Option<Time>,
}

/// One look at a job that has a deadline.
pub struct Watch<'a> {
    pub job: &'a JobId,
    /// The job and its ancestors.
    pub graph: &'a Graph,
    pub deadline: TimeDelta,
    /// Earlier fire times have been judged.
    pub from: Time,
    /// What succeeded before this may have had another deadline.
    pub edited_at: Time,
    /// Workers' reports up to this time are in, or are no longer waited for.
    pub heard_until: Time,
    pub now: Time,
    /// Of each of the job's [`sources`]: the first [`RUNS_AT_ONCE`] open occurrences from `from` on, as many ended
    /// ones, and any skipped stretch that reaches `from`.
    pub runs: Vec<&'a Run>,
}

/// The jobs whose runs tell which occurrences `job` has: itself, and for a step the jobs that start its workflow.
pub fn sources<'a>(graph: &'a Graph, job: &'a JobId) -> BTreeSet<&'a JobId> {
    let (mut sources, mut seen, mut next) = (BTreeSet::from([job]), BTreeSet::new(), vec![job]);
    while let Some(id) = next.pop() {
        match graph.nodes.get(id).filter(|node| node.is_step()) {
            Some(step) => next.extend(step.parents.iter().filter(|parent| seen.insert(*parent))),
            None => drop(sources.insert(id)),
        }
    }
    sources
}

/// Whether a run leaves nothing to be done for its occurrence.
pub fn is_fulfilled(run: &Run) -> bool {
    let is_needless = matches!(run.reason, Some(Reason::NothingToDo | Reason::ConditionNotMet));
    run.state.is_success() || (run.state == State::Skipped && is_needless)
}

/// Whether a change of the job took the occurrence away.
fn is_called_off(run: &Run) -> bool {
    use Reason::{JobChanged, JobDeleted, JobInvalid, JobPaused, NonWorkingDay};
    run.state.is_final() && matches!(run.reason, Some(JobChanged | JobPaused | JobDeleted | JobInvalid | NonWorkingDay))
}

/// What became of one occurrence.
enum Fate<'a> {
    Fine,
    /// A report that is on its way may say that it succeeded in time.
    Unheard,
    Late(&'a Run),
    /// It is part of this skipped stretch.
    Skipped(&'a Run),
    NoRun(Occurrence),
}

impl Watch<'_> {
    /// The occurrences that are due and have no run. For a step, [`Self::judge`] needs their ancestors' runs.
    pub fn without_runs(&self) -> Vec<Occurrence> {
        let due = self.due_times().0.into_iter().filter(|(at, _)| self.own_runs(*at).all(is_called_off));
        due.flat_map(|(at, suffixes)| suffixes.into_iter().map(move |suffix| self.occurrence(at, suffix))).collect()
    }

    /// `upstream` has, by key, what [`Graph::is_coming`] needs for each of [`Self::without_runs`].
    pub fn judge(&self, upstream: &HashMap<String, Run>) -> Verdict {
        let (times, until) = self.due_times();
        let (mut misses, from, mut is_unbroken) = (Vec::<Miss>::new(), self.from.max(until + TICK), false);
        for (at, suffixes) in times {
            let (key, run, state) = match self.fate(at, &suffixes, upstream) {
                Fate::Fine => {
                    is_unbroken = false;
                    continue;
                }
                Fate::Unheard => {
                    return Verdict { misses, from: at, due_at: Some(self.now + ASK_AGAIN_AFTER) };
                }
                Fate::Late(run) => (run.key.clone(), Some(run), describe(run)),
                Fate::Skipped(stretch) if stretch.job == *self.job => {
                    (self.job.key(at), Some(stretch), describe(stretch))
                }
                Fate::Skipped(stretch) => (self.job.key(at), Some(stretch), format!("{} was skipped", stretch.job)),
                Fate::NoRun(occurrence) if self.is_step() => (occurrence.key(), None, "it waits for a parent".into()),
                Fate::NoRun(occurrence) => (occurrence.key(), None, "it is not planned; check the scanners".into()),
            };
            let why = format!("no success within {}: {state}", duration::format(self.deadline));
            let run_key = run.map(|run| run.key.clone());
            match misses.last_mut().filter(|last| is_unbroken && last.run_key == run_key) {
                Some(last) => (last.last_fire_at, last.occurrences) = (at, last.occurrences + 1),
                None => misses.push(Miss { key, run_key, fire_at: at, last_fire_at: at, occurrences: 1, why }),
            }
            is_unbroken = true;
        }
        let stored = self.runs.iter().flat_map(|run| [Some(run.fire_at), run.skipped_until]).flatten();
        let next = stored.filter(|at| *at >= from).chain(self.graph.fire_times(self.job, from, Time::MAX_UTC, 1)).min();
        let is_cut = until < self.last_due();
        let due_at = if is_cut { Some(from) } else { next }.map(|at| at + self.deadline + GRACE);
        Verdict { misses, from, due_at }
    }

    fn fate(&self, at: Time, suffixes: &BTreeSet<&str>, upstream: &HashMap<String, Run>) -> Fate<'_> {
        let due = at + self.deadline;
        let is_in_time = |run: &Run| run.finished_at.is_none_or(|end| end <= due.max(self.edited_at));
        if self.own_runs(at).any(|run| is_fulfilled(run) && (run.state == State::Skipped || is_in_time(run))) {
            return Fate::Fine;
        }
        let has_lapsed = |run: &Run| {
            let may_be_of_a_skip = matches!(run.reason, Some(Reason::SkipRequested | Reason::ParentNotRun));
            may_be_of_a_skip && key::manual_part(&run.key).is_empty() && !self.graph.still_fires_at(self.job, at)
        };
        let owed =
            self.own_runs(at).filter(|run| !is_called_off(run) && !self.is_afterthought(run) && !has_lapsed(run));
        if let Some(run) = owed.max_by_key(|run| run.release_at) {
            let is_out = self.own_runs(at).any(|run| run.state.is_out() || run.state == State::Joining);
            return if is_out && self.heard_until < due { Fate::Unheard } else { Fate::Late(run) };
        }
        let is_active = self.graph.nodes.get(self.job).is_some_and(|node| node.is_active);
        let covers = |run: &&&Run| run.skipped_until.is_some_and(|last| (run.fire_at..=last).contains(&at));
        let mut stretches = self.runs.iter().filter(covers).filter(|stretch| !is_called_off(stretch));
        if let Some(stretch) = stretches.find(|run| suffixes.contains("") && (run.job == *self.job || is_active)) {
            return Fate::Skipped(stretch);
        }
        let mut occurrences = suffixes.iter().map(|suffix| self.occurrence(at, suffix));
        occurrences.find(|one| self.graph.is_coming(one, upstream, self.now)).map_or(Fate::Fine, Fate::NoRun)
    }

    /// The fire times to judge now, each with what its runs add to their keys, and the time that they are complete to.
    fn due_times(&self) -> (BTreeMap<Time, BTreeSet<&str>>, Time) {
        let mut until = self.last_due().min(self.read_until());
        let planned = self.graph.fire_times(self.job, self.from, until, TIMES_AT_ONCE);
        until = planned.get(TIMES_AT_ONCE - 1).copied().unwrap_or(until);
        let mut times = BTreeMap::from_iter(planned.into_iter().map(|at| (at, BTreeSet::from([""]))));
        // A root's stretch need not begin or end at a time that a step has.
        let telling = self.runs.iter().filter(|run| run.job == *self.job || run.skipped_until.is_none());
        for run in telling.filter(|run| !self.is_afterthought(run)) {
            for at in run.skipped_until.into_iter().chain([run.fire_at]).filter(|at| (self.from..=until).contains(at)) {
                times.entry(at).or_default().insert(key::manual_part(&run.key));
            }
        }
        (times, until)
    }

    fn last_due(&self) -> Time {
        self.now - self.deadline - GRACE
    }

    /// The fire time up to which `runs` is complete.
    fn read_until(&self) -> Time {
        let mut lists = HashMap::<_, Vec<Time>>::new();
        for run in self.runs.iter().filter(|run| run.fire_at >= self.from) {
            lists.entry((&run.job, run.state.is_final())).or_default().push(run.fire_at);
        }
        let full = lists.values().filter(|times| times.len() >= RUNS_AT_ONCE);
        // The last time may have more runs. But a list that has only that time must not stop the watch.
        let ends = full.filter_map(|times| Some((*times.iter().max()? - TICK).max(*times.iter().min()?)));
        ends.min().unwrap_or(Time::MAX_UTC)
    }

    fn own_runs(&self, at: Time) -> impl Iterator<Item = &Run> {
        self.runs
            .iter()
            .copied()
            .filter(move |run| run.job == *self.job && run.fire_at == at && run.skipped_until.is_none())
    }

    /// Whether it was asked for when its deadline had passed. A retry moves the release time, and says so.
    fn is_afterthought(&self, run: &Run) -> bool {
        let is_asked_for = run.source == Source::Backfill || (run.source == Source::Manual && !run.replayed);
        is_asked_for && run.release_at > run.fire_at + self.deadline
    }

    fn is_step(&self) -> bool {
        self.graph.nodes.get(self.job).is_some_and(|node| node.is_step())
    }

    fn occurrence(&self, fire_at: Time, suffix: &str) -> Occurrence {
        Occurrence { job: self.job.clone(), fire_at, suffix: suffix.to_owned() }
    }
}

fn describe(run: &Run) -> String {
    let what = match run.state {
        State::Sent => "it has not been released; check the dispatchers and Kafka",
        State::Released | State::Queued => "no worker has started it",
        State::Running | State::Joining => "it is still running",
        State::Waiting => "it is waiting",
        State::Retrying => "it waits for another attempt",
        State::Failed => "it failed",
        State::Skipped => "it was skipped",
        State::Cancelled => "it was cancelled",
        State::Succeeded | State::Delivered => "it succeeded late",
    };
    run.reason.map_or_else(|| what.to_owned(), |reason| format!("{what} ({reason})"))
}
