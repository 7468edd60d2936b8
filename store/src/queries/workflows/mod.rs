//! Workflows: the jobs that `depends_on` joins, with their runs for one occurrence.

pub(crate) mod grid;
mod members;
pub(crate) mod roots;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tickline_core::definition::JobId;
use tickline_core::workflow::{Graph, Occurrence};
use utoipa::ToSchema;

use self::members::{Edges, Member, Members};
use super::Lines;
use super::pairing::{Known, Part};
use crate::admin::RunSummary;
use crate::db::Session;
use crate::ledger::reads::occurrences::Counted;
use crate::{Result, Store};

/// The jobs that are joined to one job, through lines that the caller may read.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Workflow {
    /// The occurrence whose runs are shown.
    pub fire_at: Option<DateTime<Utc>>,
    pub steps: Vec<WorkflowStep>,
    /// It has more than 500 jobs, and only the nearest are here.
    pub truncated: bool,
}

/// A job of a workflow.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct WorkflowStep {
    pub line: String,
    pub name: String,
    pub paused: bool,
    /// The job's: `new`, `scheduled`, `done` or `invalid`.
    pub state: String,
    /// Why the job is invalid.
    pub error: Option<String>,
    pub handler: String,
    pub schedule: Option<String>,
    pub run_if: String,
    /// As the job has it, with parents that are missing or out of sight too.
    pub depends_on: Vec<String>,
    /// Those among the steps, each as `line/name`.
    pub parents: Vec<String>,
    /// Its run for the occurrence. Of a job with a schedule of its own, the run that was waited for, or the first that waits.
    pub run: Option<RunSummary>,
}

impl Store {
    /// With no `run`, shows the occurrence of the latest run of `job`.
    pub async fn workflow(&self, job: &JobId, run: Option<&str>, lines: Lines<'_>) -> Result<Workflow> {
        let (mut session, now) = (self.session().await?, self.now());
        let members = Edges::within(lines).members(&mut session, job).await?;
        let shown = match run {
            Some(key) => session.run_with(Some(key.to_owned())).await?,
            None => session.latest_run(job, Counted::Owed, now).await?,
        };
        let (fire_at, mut parts) = (shown.as_ref().map(|run| run.fire_at), BTreeMap::new());
        if let Some(run) = shown {
            let first = match members.jobs.contains_key(&run.job) {
                true if run.parent_key.is_none() => Part::of(run),
                true => session.part(&mut Known::default(), Occurrence::of(&run)).await?,
                false => session.part(&mut Known::default(), Occurrence::of(&run).in_job(job)).await?,
            };
            let graph = session.graph(Vec::from_iter(members.jobs.keys().cloned()), now).await?;
            parts = session.parts_with(&graph, &members, first).await?;
        }
        let keys: Vec<&str> = parts.values().filter_map(|part| Some(part.run.as_ref()?.key.as_str())).collect();
        let runs = session.summaries(&keys).await?;
        let mut runs: HashMap<_, _> = runs.into_iter().map(|run| (JobId::new(&run.line, &run.name), run)).collect();
        let step = |(id, member): (JobId, Member)| {
            let Member { parents, depends_on, paused, state, error, handler, schedule, run_if } = member;
            let depends_on = depends_on.map_or(Vec::new(), names_in);
            let (run, parents) = (runs.remove(&id), parents.iter().map(JobId::to_string).collect());
            let JobId { line, name } = id;
            WorkflowStep { line, name, paused, state, error, handler, schedule, run_if, depends_on, parents, run }
        };
        Ok(Workflow { fire_at, steps: members.jobs.into_iter().map(step).collect(), truncated: members.truncated })
    }
}

/// The names in a `depends_on`. What is no list of names stays in sight, as one.
pub fn names_in(depends_on: String) -> Vec<String> {
    serde_json::from_str(&depends_on).unwrap_or_else(|_| vec![depends_on])
}

pub(super) fn covers(lines: Lines<'_>, job: &JobId) -> bool {
    lines.is_none_or(|lines| lines.contains(&job.line))
}

impl Session {
    /// The parts that belong with `first`, along the edges between `members`.
    async fn parts_with(&mut self, graph: &Graph, members: &Members, first: Part) -> Result<BTreeMap<JobId, Part>> {
        let mut children = BTreeMap::<&JobId, Vec<&JobId>>::new();
        for (child, member) in &members.jobs {
            member.parents.iter().for_each(|parent| children.entry(parent).or_default().push(child));
        }
        let (mut known, mut parts, mut found) = (Known::for_steps_of(graph), BTreeMap::new(), Some(first));
        // The edges to follow from the parts so far, each as a child and its parent.
        let (mut upwards, mut downwards) = (BTreeSet::new(), BTreeSet::new());
        loop {
            if let Some(part) = found.take() {
                if let Some((job, member)) = members.jobs.get_key_value(&part.occurrence.job) {
                    let is_open = |other: &&JobId| !parts.contains_key(*other);
                    upwards.extend(member.parents.iter().filter(is_open).map(|parent| (job, parent)));
                    let below = children.get(job).into_iter().flatten().copied();
                    downwards.extend(below.filter(is_open).map(|child| (child, job)));
                }
                parts.insert(part.occurrence.job.clone(), part);
            }
            // Upwards first: a child waits for one run of its parent, while several may wait for one.
            let Some((child, parent)) = upwards.pop_first().or_else(|| downwards.pop_first()) else { return Ok(parts) };
            found = match (parts.get(child), parts.get(parent)) {
                (Some(child), None) => self.awaited_by(graph, &mut known, child, parent).await?,
                (None, Some(parent)) => self.following(graph, &mut known, parent, child).await?,
                _ => None,
            };
        }
    }
}
