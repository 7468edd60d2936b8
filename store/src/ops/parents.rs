//! Reads the runs that a batch's workflow runs wait for, and their results.

use std::collections::{HashMap, HashSet};

use serde_json::value::RawValue;
use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::job::Version;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Kind, Reason, RunIf, Source, State};
use tickline_core::workflow::{Awaited, Graph, Occurrence, Readiness};
use tickline_schemas::{self as wire, limits};

use crate::Result;
use crate::db::Session;
use crate::ledger::Filter;

/// What the workflow's payload and the results of all parents may add to one record, beside the largest payload and script.
const RESULTS_BYTES: usize = 384 * 1024;

#[derive(Default)]
pub(super) struct Parents {
    graph: Graph,
    /// By the child's key.
    awaited: HashMap<String, (RunIf, Vec<Result<Occurrence, JobId>>)>,
    runs: HashMap<String, Run>,
    results: HashMap<String, String>,
    /// The keys of the clean-ups that were made for a skip whose occurrence an edit or a pause has since taken away.
    lapsed: HashSet<String>,
}

impl Parents {
    pub(super) async fn read(session: &mut Session, batch: &[(&Run, &Version)], now: Time) -> Result<Self> {
        let children: Vec<_> = batch.iter().filter(|(_, version)| !version.policy.parents.is_empty()).collect();
        let is_step =
            |version: &Version| version.definition.schedule.is_none() && version.definition.once_at().is_none();
        // Which run a job with times of its own waits for depends on the schedules of all its ancestors.
        let scheduled = children.iter().filter(|(_, version)| !is_step(version));
        let parents: Vec<JobId> = scheduled.flat_map(|(_, version)| version.policy.parents.clone()).collect();
        let mut this = Self { graph: session.graph(parents, now).await?, ..Self::default() };
        for (run, version) in children {
            let mut awaited = Vec::new();
            for parent in this.graph.awaited(&Occurrence::of(run), &version.policy.parents, is_step(version)) {
                let parent = match parent {
                    Awaited::Exactly(occurrence) => Ok(occurrence),
                    Awaited::LastStored(job) => last_stored(session, &job, run.fire_at).await?.ok_or(job),
                };
                match parent {
                    // A manual run waits for nothing, and is told of those parents that have a run for its time.
                    Ok(parent) if run.source == Source::Manual => {
                        awaited.extend(session.in_rerun(run, &parent).await?.map(Ok))
                    }
                    Err(_) if run.source == Source::Manual => {}
                    Ok(parent) if run.is_rerun_step() => {
                        awaited.push(Ok(session.in_rerun(run, &parent).await?.unwrap_or(parent)));
                    }
                    Ok(parent) if !is_step(version) => awaited.push(Ok(session.mended(run, parent).await?)),
                    parent => awaited.push(parent),
                }
            }
            this.awaited.insert(run.key.clone(), (version.policy.run_if, awaited));
        }
        let awaited: Vec<Occurrence> =
            this.awaited.values().flat_map(|(_, parents)| parents).flatten().cloned().collect();
        let keys: Vec<String> = awaited.iter().map(Occurrence::key).collect();
        this.runs = read_upstream(session, &mut this.graph, awaited, Graph::needed_for, now).await?;
        this.results = session.results(&keys).await?;
        for (run, version) in
            batch.iter().filter(|(run, version)| version.policy.run_if == RunIf::AllEnded && run.kind == Kind::Job)
        {
            this.read_above_clean_up(session, run, is_step(version), now).await?;
        }
        Ok(this)
    }

    async fn read_above_clean_up(&mut self, session: &mut Session, run: &Run, is_step: bool, now: Time) -> Result<()> {
        let awaited = self.awaited.get(&run.key).into_iter().flat_map(|(_, parents)| parents);
        let parents: Vec<Occurrence> = awaited.flatten().cloned().collect();
        self.runs.extend(read_upstream(session, &mut self.graph, parents.clone(), Graph::hidden_by, now).await?);
        let above = self.graph.with_hidden(parents, &self.runs);
        let reasons = above.keys().filter_map(|key| self.runs.get(key)?.reason);
        if is_step
            && run.source == Source::Workflow
            && reasons.collect::<Vec<_>>().contains(&Reason::SkipRequested)
            && !session.graph([run.job.clone()], now).await?.still_fires_at(&run.job, run.fire_at)
        {
            self.lapsed.insert(run.key.clone());
        }
        Ok(())
    }

    pub(super) fn readiness(&self, run: &Run, now: Time) -> Readiness {
        // A run that has started once has met its parents, which retention may have removed since.
        let must_ask = run.kind == Kind::Job && (!run.was_released || run.state.is_final()) && run.started_at.is_none();
        if must_ask && self.lapsed.contains(&run.key) {
            let why = "its workflow no longer has this occurrence".to_owned();
            return Readiness::Never(State::Skipped, Reason::ConditionNotMet, why);
        }
        let awaited = self.awaited.get(&run.key).filter(|_| must_ask && run.source != Source::Manual);
        awaited.map_or(Readiness::Ready, |(run_if, parents)| self.graph.readiness(*run_if, parents, &self.runs, now))
    }

    /// Adds each parent's result and state to a run's message.
    pub(super) fn tell(&self, message: &mut wire::Run, now: Time) {
        let Some((_, parents)) = self.awaited.get(&message.key) else { return };
        let room = RESULTS_BYTES - message.workflow_payload.as_ref().map_or(0, |payload| payload.get().len());
        for parent in parents {
            let (job, state) = match parent {
                Ok(parent) => {
                    let result =
                        self.results.get(&parent.key()).and_then(|text| RawValue::from_string(text.clone()).ok());
                    let result = limits::cut_result(result.unwrap_or_default(), room / parents.len());
                    message.parents.insert(parent.job.to_string(), result);
                    (&parent.job, self.graph.shown_state(parent, &self.runs, now))
                }
                Err(job) => (job, State::Skipped),
            };
            message.parent_states.insert(job.to_string(), state.to_string());
        }
    }
}

impl Session {
    /// `parent`, or if that has ended without success its last rerun, unless `child` has a run of its own in that.
    async fn mended(&mut self, child: &Run, parent: Occurrence) -> Result<Occurrence> {
        if !self.runs(&[parent.key()]).await?.iter().any(|run| run.state.is_unsuccessful()) {
            return Ok(parent);
        }
        let Some(last) = self.last_run_for(&parent.job, parent.fire_at).await?.as_ref().map(Occurrence::of) else {
            return Ok(parent);
        };
        let own = Occurrence { suffix: last.suffix.clone(), ..Occurrence::of(child) };
        Ok(if self.runs(&[own.key()]).await?.is_empty() { last } else { parent })
    }

    /// The run that stands for `parent` in the rerun that `child` is part of: the rerun's own, or else the last one.
    pub(crate) async fn in_rerun(&mut self, child: &Run, parent: &Occurrence) -> Result<Option<Occurrence>> {
        let own = Occurrence { suffix: Occurrence::of(child).suffix, ..parent.clone() };
        if self.runs(&[own.key()]).await?.is_empty() {
            return Ok(self.last_run_for(&parent.job, parent.fire_at).await?.as_ref().map(Occurrence::of));
        }
        Ok(Some(own))
    }
}

/// Reads the runs, and adds to `graph` the jobs, that tell whether `next` have runs or will get them.
///
/// It goes up only as far as `above` leads, so a step costs the same however long its workflow is.
pub(super) async fn read_upstream(
    session: &mut Session,
    graph: &mut Graph,
    mut next: Vec<Occurrence>,
    above: fn(&Graph, &Occurrence, &HashMap<String, Run>) -> Vec<Occurrence>,
    now: Time,
) -> Result<HashMap<String, Run>> {
    let (mut runs, mut asked) = (HashMap::new(), HashSet::new());
    while !next.is_empty() {
        next.retain(|occurrence| asked.insert(occurrence.key()));
        // A job is read before its run: an occurrence that is planned in between is then found in one of them.
        let jobs: Vec<JobId> =
            next.iter().map(|one| &one.job).filter(|job| !graph.nodes.contains_key(job)).cloned().collect();
        graph.nodes.extend(session.nodes(&jobs, now).await?.nodes);
        let keys: Vec<String> = next.iter().map(Occurrence::key).collect();
        runs.extend(session.runs(&keys).await?.into_iter().map(|run| (run.key.clone(), run)));
        next = next.iter().flat_map(|occurrence| above(graph, occurrence, &runs)).collect();
    }
    Ok(runs)
}

async fn last_stored(session: &mut Session, job: &JobId, until: Time) -> Result<Option<Occurrence>> {
    let found = session.recent_runs(job, Filter::FiredBy(until)).await?;
    Ok(found.iter().max_by_key(|run| run.fire_at).map(Occurrence::of))
}
