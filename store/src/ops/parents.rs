//! Reads the runs that a batch's workflow runs wait for, and their results.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::value::RawValue;
use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::job::Version;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Kind, Source};
use tickline_core::workflow::{Awaited, Graph, Occurrence, Readiness};
use tickline_schemas::{Json, limits};

use crate::Result;
use crate::db::Session;
use crate::ledger::Filter;

/// What the results of all parents may add to one record, beside the largest payload and script.
const RESULTS_BYTES: usize = 384 * 1024;

#[derive(Default)]
pub(super) struct Parents {
    graph: Graph,
    /// By the child's key.
    awaited: HashMap<String, Vec<Result<Occurrence, JobId>>>,
    runs: HashMap<String, Run>,
    results: HashMap<String, String>,
}

impl Parents {
    pub(super) async fn read(session: &mut Session, batch: &[(&Run, &Version)], now: Time) -> Result<Self> {
        // A manual run is an order to run now, whatever the parents did.
        let children: Vec<_> = batch
            .iter()
            .filter(|(run, version)| !version.policy.parents.is_empty() && run.source != Source::Manual)
            .collect();
        let is_step =
            |version: &Version| version.definition.schedule.is_none() && version.definition.once_at().is_none();
        // Which run a job with times of its own waits for depends on the schedules of all its ancestors.
        let scheduled = children.iter().filter(|(_, version)| !is_step(version));
        let parents: Vec<JobId> = scheduled.flat_map(|(_, version)| version.policy.parents.clone()).collect();
        let mut this = Self { graph: session.graph(parents, now).await?, ..Self::default() };
        for (run, version) in children {
            let mut awaited = Vec::new();
            for parent in this.graph.awaited(&Occurrence::of(run), &version.policy.parents, is_step(version)) {
                awaited.push(match parent {
                    Awaited::Exactly(occurrence) => Ok(occurrence),
                    Awaited::LastStored(job) => last_stored(session, &job, run.fire_at).await?.ok_or(job),
                });
            }
            this.awaited.insert(run.key.clone(), awaited);
        }
        let awaited: Vec<Occurrence> = this.awaited.values().flatten().flatten().cloned().collect();
        let keys: Vec<String> = awaited.iter().map(Occurrence::key).collect();
        this.runs = read_upstream(session, &mut this.graph, awaited, now).await?;
        this.results = session.results(&keys).await?;
        Ok(this)
    }

    pub(super) fn readiness(&self, run: &Run, now: Time) -> Readiness {
        // A run that has started once has met its parents, which retention may have removed since.
        let must_ask = run.kind == Kind::Job && (!run.was_released || run.state.is_final()) && run.started_at.is_none();
        let awaited = self.awaited.get(&run.key).filter(|_| must_ask);
        awaited.map_or(Readiness::Ready, |parents| self.graph.readiness(parents, &self.runs, now))
    }

    pub(super) fn results(&self, run: &Run) -> BTreeMap<String, Json> {
        let parents = self.awaited.get(&run.key).map_or(&[][..], Vec::as_slice);
        let result = |parent: &Occurrence| {
            let stored = self.results.get(&parent.key()).and_then(|text| RawValue::from_string(text.clone()).ok());
            (parent.job.to_string(), limits::cut_result(stored.unwrap_or_default(), RESULTS_BYTES / parents.len()))
        };
        parents.iter().flatten().map(result).collect()
    }
}

/// Reads the runs, and adds to `graph` the jobs, that tell whether `next` have runs or will get them.
///
/// It goes up only through steps that have no run yet, so a step costs the same however long its workflow is.
pub(super) async fn read_upstream(
    session: &mut Session,
    graph: &mut Graph,
    mut next: Vec<Occurrence>,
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
        next = next.iter().flat_map(|occurrence| graph.needed_for(occurrence, &runs)).collect();
    }
    Ok(runs)
}

async fn last_stored(session: &mut Session, job: &JobId, until: Time) -> Result<Option<Occurrence>> {
    let found = session.recent_runs(job, Filter::FiredBy(until)).await?;
    Ok(found.iter().max_by_key(|run| run.fire_at).map(Occurrence::of))
}
