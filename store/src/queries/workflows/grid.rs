//! A workflow's steps, each with its runs for several occurrences.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::Serialize;
use tickline_core::definition::JobId;
use tickline_core::run::Run;
use utoipa::ToSchema;

use super::members::{Edges, Members};
use crate::ledger::reads::occurrences::Counted;
use crate::ledger::reads::order::Order;
use crate::queries::pairing::Part;
use crate::queries::{Lines, Slice};
use crate::{Result, Store};

/// A workflow's jobs, and what became of them in some of its occurrences.
#[derive(Debug, Serialize, ToSchema)]
pub struct Grid {
    /// Each comes after its parents.
    pub steps: Vec<GridStep>,
    /// It has more than 500 jobs, and only the nearest are here.
    pub truncated: bool,
}

/// A job of a workflow.
#[derive(Debug, Serialize, ToSchema)]
pub struct GridStep {
    pub line: String,
    pub name: String,
}

/// One run of the job that was asked about, and the runs that belong with it.
#[derive(Debug, Serialize, ToSchema)]
pub struct GridOccurrence {
    pub run_key: String,
    pub fire_at: DateTime<Utc>,
    /// `schedule`, `run_at`, `workflow`, `manual` or `backfill`.
    pub source: String,
    /// In the order of `steps`, with null for a step that has no run.
    pub runs: Vec<Option<GridRun>>,
}

/// A step's run, in brief.
#[derive(Debug, Serialize, ToSchema)]
pub struct GridRun {
    pub key: String,
    pub state: String,
    pub reason: Option<String>,
    pub started_at: Option<DateTime<Utc>>,
    pub finished_at: Option<DateTime<Utc>>,
}

impl GridRun {
    fn of(Run { key, state, reason, started_at, finished_at, .. }: Run) -> Self {
        Self {
            key,
            state: state.shown().to_string(),
            reason: reason.map(|word| word.to_string()),
            started_at,
            finished_at,
        }
    }
}

impl Store {
    /// The occurrences are the runs of `job`, the latest first.
    pub async fn workflow_grid(
        &self,
        job: &JobId,
        lines: Lines<'_>,
        before: Option<String>,
        limit: usize,
    ) -> Result<(Grid, Slice<GridOccurrence, String>)> {
        let (mut session, now) = (self.session().await?, self.now());
        let members = Edges::within(lines).members(&mut session, job).await?;
        let graph = session.graph(Vec::from_iter(members.jobs.keys().cloned()), now).await?;
        // `$` sorts after the `#` of a manual run at that very time.
        let before = before.unwrap_or_else(|| job.key(now) + "$");
        let keys = session.keys_from(job, Counted::Owed, Order::Newest, Some(before), limit).await?;
        let mut runs = session.runs(&keys.items).await?;
        runs.sort_by(|a, b| b.key.cmp(&a.key));
        let (steps, mut items) = (parents_first(&members), Vec::new());
        for run in runs {
            let (run_key, fire_at, source) = (run.key.clone(), run.fire_at, run.source.to_string());
            let mut parts = session.parts_with(&graph, &members, Part::of(run)).await?;
            let runs = steps.iter().map(|step| parts.remove(step)?.run.map(GridRun::of)).collect();
            items.push(GridOccurrence { run_key, fire_at, source, runs });
        }
        let steps = steps.into_iter().cloned().map(|JobId { line, name }| GridStep { line, name }).collect();
        Ok((Grid { steps, truncated: members.truncated }, Slice { items, next: keys.next }))
    }
}

/// Otherwise by name. A cycle, which SQL can make, is cut where it is entered.
fn parents_first(members: &Members) -> Vec<&JobId> {
    let (mut ordered, mut entered) = (Vec::new(), BTreeSet::new());
    let mut next: Vec<(&JobId, bool)> = members.jobs.keys().rev().map(|job| (job, false)).collect();
    while let Some((job, has_parents_placed)) = next.pop() {
        if has_parents_placed {
            ordered.push(job);
        } else if entered.insert(job) {
            next.push((job, true));
            next.extend(members.jobs[job].parents.iter().rev().map(|parent| (parent, false)));
        }
    }
    ordered
}
