//! Jobs that depend on others: which runs belong together, and what a run is waiting for.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::TimeDelta;
use tickline_schemas::key;

use crate::Time;
use crate::condition::{self, Fate};
use crate::definition::JobId;
use crate::run::Run;
use crate::timetable::{Timetable, Trigger};
use crate::vocabulary::{Reason, RunIf, State};

/// A search for a fire time that several schedules share gives up after this many rounds.
const MAX_ROUNDS: usize = 2_000;
/// A step's run appears moments after its parents' end. After this long it is not coming: the step is newer than they.
const STEP_PATIENCE: TimeDelta = TimeDelta::minutes(1);

/// A job, as far as workflows care.
#[derive(Clone, Debug)]
pub struct Node {
    pub parents: Vec<JobId>,
    /// `None` when the job's timing is invalid.
    pub timetable: Option<Timetable>,
    /// Neither paused nor invalid.
    pub is_active: bool,
    pub is_paused: bool,
    /// Occurrences from here on have no run yet, and will get one.
    pub unplanned_from: Option<Time>,
}

impl Node {
    /// Whether it runs after its parents, and at no time of its own.
    pub fn is_step(&self) -> bool {
        !self.parents.is_empty() && self.timetable.as_ref().is_some_and(|own| matches!(own.trigger, Trigger::None))
    }

    pub(crate) fn has_fixed_times(&self) -> bool {
        self.timetable.as_ref().is_some_and(|own| matches!(own.trigger, Trigger::Once(_) | Trigger::Recurring(_)))
    }
}

/// Some jobs with all their ancestors that exist.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: BTreeMap<JobId, Node>,
}

/// One run of a job, which may not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occurrence {
    pub job: JobId,
    pub fire_at: Time,
    /// What a manual run adds to the key. Its descendants share it.
    pub suffix: String,
}

impl Occurrence {
    pub fn of(run: &Run) -> Self {
        Self { job: run.job.clone(), fire_at: run.fire_at, suffix: key::manual_part(&run.key).to_owned() }
    }

    /// The same fire time in another job.
    pub fn in_job(&self, job: &JobId) -> Self {
        Self { job: job.clone(), ..self.clone() }
    }

    pub fn key(&self) -> String {
        self.job.key(self.fire_at) + &self.suffix
    }
}

/// Which run of a parent a child waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Awaited {
    Exactly(Occurrence),
    /// The parent has no times that can be computed: its last stored run at or before the child's.
    LastStored(JobId),
}

/// What a run's parents allow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    Waiting(String),
    Never(State, Reason, String),
}

impl Graph {
    /// `id`, and every job reached from it through steps, as far as they are `wanted`.
    fn upstream<'a>(&'a self, id: &'a JobId, wanted: impl Fn(&JobId) -> bool) -> BTreeSet<&'a JobId> {
        let (mut found, mut next) = (BTreeSet::new(), vec![id]);
        while let Some(id) = next.pop() {
            if wanted(id) && found.insert(id) {
                next.extend(self.nodes.get(id).filter(|node| node.is_step()).iter().flat_map(|node| &node.parents));
            }
        }
        found
    }

    /// Those of the jobs that `id` takes its fire times from. A job that is no step is its own root.
    fn root_timetables(&self, id: &JobId) -> Option<Vec<&Timetable>> {
        let fixed = |root: &JobId| self.nodes.get(root).filter(|node| node.has_fixed_times())?.timetable.as_ref();
        let roots =
            self.upstream(id, |_| true).into_iter().filter(|id| !self.nodes.get(*id).is_some_and(Node::is_step));
        roots.map(fixed).collect::<Option<Vec<_>>>().filter(|roots| !roots.is_empty())
    }

    /// The first `limit` fire times of `id` in `from..=until`: for a step, those that all its roots have.
    pub fn fire_times(&self, id: &JobId, from: Time, until: Time, limit: usize) -> Vec<Time> {
        let (roots, mut times, mut from) = (self.root_timetables(id).unwrap_or_default(), Vec::new(), from);
        let first_from = |root: &Timetable, from| root.first_from(from).ok().flatten().filter(|at| *at <= until);
        while let Some(at) = agree(&roots, from, first_from).filter(|_| times.len() < limit) {
            times.push(at);
            from = at + crate::timetable::TICK;
        }
        times
    }

    /// Whether its fire times can be computed.
    pub(crate) fn has_times(&self, id: &JobId) -> bool {
        self.root_timetables(id).is_some()
    }

    /// The last fire time of `id` at or before `until`.
    pub(crate) fn last_fire_time(&self, id: &JobId, until: Time) -> Option<Time> {
        agree(&self.root_timetables(id)?, until, |root, at| root.latest_between(Time::UNIX_EPOCH, at))
    }

    /// The run of each parent that `child` waits for.
    pub fn awaited(&self, child: &Occurrence, parents: &[JobId], child_is_step: bool) -> Vec<Awaited> {
        let latest = |parent: &JobId| self.last_fire_time(parent, child.fire_at);
        let awaited = |parent: &JobId| match (!child_is_step).then(|| latest(parent)) {
            None => Awaited::Exactly(child.in_job(parent)),
            Some(Some(fire_at)) => Awaited::Exactly(Occurrence { job: parent.clone(), fire_at, suffix: String::new() }),
            Some(None) => Awaited::LastStored(parent.clone()),
        };
        parents.iter().map(awaited).collect()
    }

    /// What [`Self::is_coming`] must know beside `occurrence`: its parents' occurrences, if it is a step's with no run.
    pub fn needed_for(&self, occurrence: &Occurrence, runs: &HashMap<String, Run>) -> Vec<Occurrence> {
        let step = self.nodes.get(&occurrence.job).filter(|node| node.is_step() && stored(runs, occurrence).is_none());
        step.iter().flat_map(|step| &step.parents).map(|parent| occurrence.in_job(parent)).collect()
    }

    /// The occurrences above a step's that has not run, and so says nothing of whether they have ended.
    pub fn hidden_by(&self, occurrence: &Occurrence, runs: &HashMap<String, Run>) -> Vec<Occurrence> {
        let has_not_run = stored(runs, occurrence).is_none_or(|run| run.state.is_final() && !run.was_released);
        let step = self.nodes.get(&occurrence.job).filter(|node| node.is_step() && has_not_run);
        step.iter().flat_map(|step| &step.parents).map(|parent| occurrence.in_job(parent)).collect()
    }

    /// `parents`, and all that they [hide](Self::hidden_by).
    pub fn with_hidden(
        &self,
        mut parents: Vec<Occurrence>,
        runs: &HashMap<String, Run>,
    ) -> BTreeMap<String, Occurrence> {
        let mut found = BTreeMap::new();
        while let Some(occurrence) = parents.pop() {
            if found.insert(occurrence.key(), occurrence.clone()).is_none() {
                parents.extend(self.hidden_by(&occurrence, runs));
            }
        }
        found
    }

    /// Whether `id` would get a run for `at` as the jobs are now. A skip is recorded ahead, and can outlast that.
    pub fn still_fires_at(&self, id: &JobId, at: Time) -> bool {
        let is_active = |job: &JobId| self.nodes.get(job).is_some_and(|node| node.is_active);
        self.upstream(id, |_| true).into_iter().all(is_active) && (!self.has_times(id) || self.fires_at(id, at))
    }

    pub(crate) fn fires_at(&self, id: &JobId, at: Time) -> bool {
        !self.fire_times(id, at, at, 1).is_empty()
    }

    /// Whether an occurrence that has no run yet will get one.
    pub fn is_coming(&self, occurrence: &Occurrence, runs: &HashMap<String, Run>, now: Time) -> bool {
        let mut is_moving = false;
        let has_no_run = |job: &JobId| stored(runs, &occurrence.in_job(job)).is_none();
        for job in self.upstream(&occurrence.job, has_no_run) {
            let Some(node) = self.nodes.get(job).filter(|node| node.is_active) else { return false };
            if node.is_step() {
                let parents = node.parents.iter().filter_map(|parent| stored(runs, &occurrence.in_job(parent)));
                let is_recent =
                    |run: &Run| !run.state.is_final() || run.due_at.is_some_and(|end| now < end + STEP_PATIENCE);
                is_moving |= parents.into_iter().any(is_recent);
            } else if occurrence.suffix.is_empty()
                && node.has_fixed_times()
                && node.unplanned_from.is_some_and(|from| from <= occurrence.fire_at)
                && node.timetable.as_ref().is_some_and(|own| own.occurs_at(occurrence.fire_at))
            {
                is_moving = true;
            } else {
                return false;
            }
        }
        is_moving
    }

    /// Adds up the parents. A parent without an occurrence is given as its job alone.
    pub fn readiness(
        &self,
        run_if: RunIf,
        parents: &[Result<Occurrence, JobId>],
        runs: &HashMap<String, Run>,
        now: Time,
    ) -> Readiness {
        let of_parent = |parent: &Result<Occurrence, JobId>| match parent {
            Ok(parent) => (parent.key(), self.fate(parent, runs, now)),
            Err(job) => (job.to_string(), Fate::NeverRan),
        };
        let mut fates: Vec<(String, Fate)> = parents.iter().map(of_parent).collect();
        // A step is skipped as soon as it cannot run. A clean-up below it must still wait for what goes on above.
        if run_if == RunIf::AllEnded {
            let all = self.with_hidden(parents.iter().flatten().cloned().collect(), runs);
            fates.extend(all.into_iter().map(|(key, occurrence)| (key, self.fate(&occurrence, runs, now))));
        }
        condition::judge(run_if, &fates)
    }

    /// What a child's handler is told of a parent's run.
    pub fn shown_state(&self, parent: &Occurrence, runs: &HashMap<String, Run>, now: Time) -> State {
        match stored(runs, parent) {
            Some(run) => run.state.shown(),
            None if self.is_coming(parent, runs, now) => State::Waiting,
            None => State::Skipped,
        }
    }

    fn fate(&self, parent: &Occurrence, runs: &HashMap<String, Run>, now: Time) -> Fate {
        match stored(runs, parent) {
            Some(run) => Fate::of(run),
            None if self.is_coming(parent, runs, now) => Fate::Open,
            None => Fate::Missing,
        }
    }
}

/// Whether a run ended for its parents' sake alone, so that a parent's later end can reopen it.
fn was_blocked(run: &Run) -> bool {
    use Reason::{ConditionNotMet, ParentCancelled, ParentFailed, ParentNotRun};
    run.state.is_final() && matches!(run.reason, Some(ParentFailed | ParentCancelled | ParentNotRun | ConditionNotMet))
}

/// Tells the run of the job `node` how one of its parents' runs has ended. Admission judges it anew if that may matter.
pub fn unblock(run: &mut Run, node: &Node, parent: Fate, now: Time) {
    // A failure must get through the steps that it skips, for one below them may be waiting for it.
    let is_news = parent == Fate::Succeeded || (parent == Fate::Failed && run.reason != Some(Reason::ParentFailed));
    if !was_blocked(run) || !is_news {
        return;
    }
    if node.is_active {
        run.resume(now);
    } else if parent == Fate::Succeeded && run.reason != Some(Reason::ConditionNotMet) {
        let reason = if node.is_paused { Reason::JobPaused } else { Reason::JobInvalid };
        run.end_because(State::Skipped, reason, "its job was not active when its parent succeeded", now);
    }
}

fn stored<'a>(runs: &'a HashMap<String, Run>, occurrence: &Occurrence) -> Option<&'a Run> {
    runs.get(&occurrence.key()).filter(|run| !run.is_withdrawn())
}

/// Moves `at` by `step` for one timetable after another, until none moves it.
pub(crate) fn agree(
    timetables: &[&Timetable],
    mut at: Time,
    step: impl Fn(&Timetable, Time) -> Option<Time>,
) -> Option<Time> {
    for _ in 0..if timetables.is_empty() { 0 } else { MAX_ROUNDS } {
        let before = at;
        for timetable in timetables {
            at = step(timetable, at)?;
        }
        if at == before {
            return Some(at);
        }
    }
    None
}
