//! Which runs of a workflow's jobs belong together: a child's, and those that admission has it wait for.

use std::collections::{BTreeSet, HashMap};

use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::run::Run;
use tickline_core::vocabulary::Source;
use tickline_core::workflow::{Awaited, Graph, Node, Occurrence};

use crate::Result;
use crate::db::Session;
use crate::ledger::reads::occurrences::Counted;

/// One job's part in one go of a workflow.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub(super) occurrence: Occurrence,
    pub(super) run: Option<Run>,
}

impl Part {
    pub(super) fn of(run: Run) -> Self {
        Self { occurrence: Occurrence::of(&run), run: Some(run) }
    }

    pub(super) fn run_is(&self, condition: impl FnOnce(&Run) -> bool) -> bool {
        self.run.as_ref().is_some_and(condition)
    }
}

/// The runs that have been read. Steps share their fire time, so the runs of all `steps` are read with the first.
#[derive(Default)]
pub(super) struct Known {
    steps: BTreeSet<JobId>,
    runs: HashMap<String, Option<Run>>,
}

impl Known {
    pub(super) fn for_steps_of(graph: &Graph) -> Self {
        let steps = graph.nodes.iter().filter(|(_, node)| node.is_step()).map(|(job, _)| job.clone());
        Self { steps: steps.collect(), runs: HashMap::new() }
    }
}

impl Session {
    pub(super) async fn part(&mut self, known: &mut Known, occurrence: Occurrence) -> Result<Part> {
        let key = occurrence.key();
        if !known.runs.contains_key(&key) {
            let keys = match known.steps.contains(&occurrence.job) {
                true => known.steps.iter().map(|step| occurrence.in_job(step).key()).collect(),
                false => vec![key.clone()],
            };
            let runs = self.runs(&keys).await?;
            known.runs.extend(keys.into_iter().map(|key| (key, None)));
            known.runs.extend(runs.into_iter().map(|run| (run.key.clone(), Some(run))));
        }
        Ok(Part { run: known.runs.get(&key).cloned().flatten(), occurrence })
    }

    /// The part of `parent` that `child` waits for. None if the parent has never run, or `child` is a manual run.
    pub(super) async fn awaited_by(
        &mut self,
        graph: &Graph,
        known: &mut Known,
        child: &Part,
        parent: &JobId,
    ) -> Result<Option<Part>> {
        if child.run_is(|run| run.source == Source::Manual) {
            return Ok(None);
        }
        let is_step = is_step(graph, &child.occurrence.job);
        let awaited = graph.awaited(&child.occurrence, std::slice::from_ref(parent), is_step).pop();
        if let Some(Awaited::Exactly(occurrence)) = awaited {
            let stand_in = match child.run.as_ref().filter(|run| run.is_rerun_step()) {
                Some(run) => self.in_rerun(run, &occurrence).await?,
                None => None,
            };
            let part = self.part(known, stand_in.unwrap_or(occurrence)).await?;
            // A child that started without it did so under a schedule that the parent no longer has.
            if is_step || part.run.is_some() || !child.run_is(|run| run.started_at.is_some()) {
                return Ok(Some(part));
            }
        }
        Ok(self.latest_run(parent, Counted::Standing, child.occurrence.fire_at).await?.map(Part::of))
    }

    /// The first part of `child` that waits for `parent`, if any does.
    pub(super) async fn following(
        &mut self,
        graph: &Graph,
        known: &mut Known,
        parent: &Part,
        child: &JobId,
    ) -> Result<Option<Part>> {
        if is_step(graph, child) {
            return self.part(known, parent.occurrence.in_job(child)).await.map(Some);
        }
        let from = parent.occurrence.fire_at;
        let unplanned = || {
            let fire_at = graph.fire_times(child, from, Time::MAX_UTC, 1).pop()?;
            Some(Part { occurrence: Occurrence { job: child.clone(), fire_at, suffix: String::new() }, run: None })
        };
        let Some(next) = self.first_planned_run(child, from).await?.map(Part::of).or_else(unplanned) else {
            return Ok(None);
        };
        let awaited = self.awaited_by(graph, known, &next, &parent.occurrence.job).await?;
        Ok(awaited.is_some_and(|awaited| awaited.occurrence == parent.occurrence).then_some(next))
    }
}

fn is_step(graph: &Graph, job: &JobId) -> bool {
    graph.nodes.get(job).is_some_and(Node::is_step)
}
