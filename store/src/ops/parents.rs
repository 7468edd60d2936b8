//! Reads the runs that a batch's workflow runs wait for, and their results.

use std::collections::{BTreeMap, HashMap};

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
        let parents: Vec<JobId> = children.iter().flat_map(|(_, version)| version.policy.parents.clone()).collect();
        // The graph is read before the runs: an occurrence that is planned in between is then found in one of them.
        let mut this = Self { graph: session.graph(parents, now).await?, ..Self::default() };
        let (mut keys, mut parent_keys) = (Vec::new(), Vec::new());
        for (run, version) in children {
            let is_step = version.definition.schedule.is_none() && version.definition.once_at().is_none();
            let mut awaited = Vec::new();
            for parent in this.graph.awaited(&Occurrence::of(run), &version.policy.parents, is_step) {
                awaited.push(match parent {
                    Awaited::Exactly(occurrence) => Ok(occurrence),
                    Awaited::LastStored(job) => last_stored(session, &job, run.fire_at).await?.ok_or(job),
                });
            }
            keys.extend(awaited.iter().flatten().flat_map(|parent| this.graph.keys_to_read(parent)));
            parent_keys.extend(awaited.iter().flatten().map(Occurrence::key));
            this.awaited.insert(run.key.clone(), awaited);
        }
        this.runs = session.runs(&keys).await?.into_iter().map(|run| (run.key.clone(), run)).collect();
        this.results = session.results(&parent_keys).await?;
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

async fn last_stored(session: &mut Session, job: &JobId, until: Time) -> Result<Option<Occurrence>> {
    let found = session.recent_runs(job, Filter::FiredBy(until)).await?;
    Ok(found.iter().max_by_key(|run| run.fire_at).map(Occurrence::of))
}
