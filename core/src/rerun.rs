//! A manual run for a given fire time, or of a whole workflow: which jobs take part, and for which of their times.
//!
//! Every run of it has a key of its own, so a handler that writes once for each key does its work again.

use std::collections::{BTreeMap, BTreeSet};

use tickline_schemas::key;

use crate::Time;
use crate::definition::JobId;
use crate::job::Version;
use crate::request::{Outcome, Request, runs};
use crate::run::Run;
use crate::timetable::TICK;
use crate::vocabulary::Source;
use crate::workflow::{Awaited, Graph, Occurrence};

impl Request {
    /// Whether it is a `run` that makes the runs of its workflow's jobs all at once.
    pub fn is_rerun(&self) -> bool {
        self.fire_at.is_some() || self.whole_workflow
    }

    /// Each job that takes part, with its fire time. `has_run` says whether the named job has a run for `fire_at`.
    pub fn rerun_times(&mut self, workflow: &Graph, has_run: bool, now: Time) -> Result<Vec<(JobId, Time)>, Outcome> {
        let (named, at) = (self.job(), self.fire_at.unwrap_or(now));
        if at > now {
            return Err(Outcome::Refused(format!("{at} has not come yet; a run is for a fire time that has")));
        }
        let is_scheduled = workflow.fires_at(&named, at);
        if self.fire_at.is_some() && !has_run && !is_scheduled && workflow.has_times(&named) {
            let before = workflow.last_fire_time(&named, at).map(|at| format!("; the one before it is {}", shown(at)));
            let next = workflow.fire_times(&named, at + TICK, now, 1).pop();
            let after = next.map(|at| format!("; the one after it is {}", shown(at)));
            let nearest: String = before.into_iter().chain(after).collect();
            return Err(Outcome::Refused(format!("{} is no fire time of job {named}{nearest}", shown(at))));
        }
        let upwards = self.whole_workflow;
        // What lies beyond a job that is out of reach follows that job's run in the ordinary way.
        let may_take = |job: &JobId| !self.within_reach([job]).is_empty();
        Ok(workflow.members((named, at), upwards, is_scheduled, now, may_take).into_iter().collect())
    }

    /// The parents' occurrences that a rerun's later steps wait for, and that it does not run again.
    pub fn stand_ins(&self, workflow: &Graph, times: &[(JobId, Time)]) -> BTreeSet<(JobId, Time)> {
        let later = times.iter().filter(|(job, _)| self.whole_workflow || *job != self.job());
        let awaited = later.flat_map(|(job, at)| workflow.awaited_times(job, *at));
        awaited.filter(|(parent, _)| times.iter().all(|(job, _)| job != parent)).collect()
    }

    /// Has the answer say that a parent has no run to stand in for it.
    pub fn lacks_stand_in(&mut self, parent: &JobId, at: Time) {
        self.remark(&format!(
            "{parent} has no run for {}, so the steps that need its success are skipped: add --whole-workflow (in SQL \
             and the API, `whole_workflow`) to run it too, unless it is paused or of another line",
            shown(at)
        ));
    }

    /// The run of one job of a rerun. Those that it starts from do not wait for their parents.
    pub fn rerun(&mut self, version: &Version, fire_at: Time, now: Time) -> Run {
        let is_named = version.id == self.job();
        let is_first = if self.whole_workflow { version.policy.parents.is_empty() } else { is_named };
        let source = if is_first { Source::Manual } else { Source::Backfill };
        let mut run = version.immediate_run(fire_at, &key::manual_suffix(self.id), source, now);
        run.give_workflow_payload(self.payload.as_deref().filter(|_| version.id.line == self.line));
        if is_named {
            self.payload.iter().for_each(|payload| run.give_payload(payload));
            self.run_key = Some(run.key.clone());
        }
        self.runs += 1;
        run
    }

    /// The answer to a `run`.
    pub fn ran(&self) -> Outcome {
        let key = self.run_key.as_deref().unwrap_or_default();
        Outcome::Done(match self.runs {
            0 | 1 => format!("created {key}"),
            all => format!("created {key}, and {} of other jobs of its workflow", runs(all - 1)),
        })
    }
}

impl Graph {
    /// The active jobs whose runs follow that of `start`, and with `upwards` those that they wait for too.
    fn members(
        &self,
        start: (JobId, Time),
        upwards: bool,
        is_scheduled: bool,
        now: Time,
        mut may_take: impl FnMut(&JobId) -> bool,
    ) -> BTreeMap<JobId, Time> {
        let mut children = BTreeMap::<&JobId, Vec<&JobId>>::new();
        for (child, node) in &self.nodes {
            node.parents.iter().for_each(|parent| children.entry(parent).or_default().push(child));
        }
        let (mut members, mut next) = (BTreeMap::from([start.clone()]), vec![start]);
        while let Some((job, at)) = next.pop() {
            let below = children.get(&job).into_iter().flatten();
            let mut found: Vec<_> = below
                .filter_map(|child| Some(((*child).clone(), self.time_after(child, &job, at, is_scheduled, now)?)))
                .collect();
            if upwards {
                found.extend(self.awaited_times(&job, at));
            }
            for (job, at) in found {
                if self.nodes.get(&job).is_some_and(|node| node.is_active)
                    && !members.contains_key(&job)
                    && may_take(&job)
                {
                    members.insert(job.clone(), at);
                    next.push((job, at));
                }
            }
        }
        members
    }

    /// The fire time of the run of `child` that waits for that of `parent` at `at`, if it has come.
    fn time_after(&self, child: &JobId, parent: &JobId, at: Time, is_scheduled: bool, now: Time) -> Option<Time> {
        if self.nodes.get(child)?.is_step() {
            return (!is_scheduled || !self.has_times(child) || self.fires_at(child, at)).then_some(at);
        }
        let own = self.fire_times(child, at, now, 1).pop()?;
        self.awaited_times(child, own).contains(&(parent.clone(), at)).then_some(own)
    }

    fn awaited_times(&self, job: &JobId, fire_at: Time) -> Vec<(JobId, Time)> {
        let Some(node) = self.nodes.get(job) else { return Vec::new() };
        let own = Occurrence { job: job.clone(), fire_at, suffix: String::new() };
        let time = |awaited| match awaited {
            Awaited::Exactly(parent) => (parent.job, parent.fire_at),
            Awaited::LastStored(job) => (job, fire_at),
        };
        self.awaited(&own, &node.parents, node.is_step()).into_iter().map(time).collect()
    }
}

/// As a request takes it.
pub(crate) fn shown(time: Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true)
}
