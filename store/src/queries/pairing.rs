//! Which runs of a workflow's jobs belong together: a child's, and those that admission has it wait for.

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

impl Session {
    pub(super) async fn part(&mut self, occurrence: Occurrence) -> Result<Part> {
        Ok(Part { run: self.run_with(Some(occurrence.key())).await?, occurrence })
    }

    /// The part of `parent` that `child` waits for. None if the parent has never run, or `child` is a manual run.
    pub(super) async fn awaited_by(&mut self, graph: &Graph, child: &Part, parent: &JobId) -> Result<Option<Part>> {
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
            let part = self.part(stand_in.unwrap_or(occurrence)).await?;
            // A child that started without it did so under a schedule that the parent no longer has.
            if is_step || part.run.is_some() || !child.run_is(|run| run.started_at.is_some()) {
                return Ok(Some(part));
            }
        }
        Ok(self.latest_run(parent, Counted::Standing, child.occurrence.fire_at).await?.map(Part::of))
    }

    /// The first part of `child` that waits for `parent`, if any does.
    pub(super) async fn following(&mut self, graph: &Graph, parent: &Part, child: &JobId) -> Result<Option<Part>> {
        if is_step(graph, child) {
            return self.part(parent.occurrence.in_job(child)).await.map(Some);
        }
        let from = parent.occurrence.fire_at;
        let unplanned = || {
            let fire_at = graph.fire_times(child, from, Time::MAX_UTC, 1).pop()?;
            Some(Part { occurrence: Occurrence { job: child.clone(), fire_at, suffix: String::new() }, run: None })
        };
        let Some(next) = self.first_planned_run(child, from).await?.map(Part::of).or_else(unplanned) else {
            return Ok(None);
        };
        let awaited = self.awaited_by(graph, &next, &parent.occurrence.job).await?;
        Ok(awaited.is_some_and(|awaited| awaited.occurrence == parent.occurrence).then_some(next))
    }
}

fn is_step(graph: &Graph, job: &JobId) -> bool {
    graph.nodes.get(job).is_some_and(Node::is_step)
}
