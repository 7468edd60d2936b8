//! Workflows: the jobs that `depends_on` joins, with their runs for one occurrence.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use tickline_core::definition::JobId;
use tickline_core::workflow::{Graph, Occurrence};
use tickline_core::{Time, policy};
use utoipa::ToSchema;

use super::pairing::Part;
use super::{Lines, SCAN_ROWS, Slice};
use crate::admin::RunSummary;
use crate::config::by_line;
use crate::config::jobs::Read;
use crate::db::{Builder, Clauses, Named, Session};
use crate::ledger::reads::occurrences::Counted;
use crate::{Result, Store};

const MAX_STEPS: usize = 200;

/// The jobs that are joined to one job, through lines that the caller may read.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Workflow {
    /// The occurrence whose runs are shown.
    pub fire_at: Option<DateTime<Utc>>,
    pub steps: Vec<WorkflowStep>,
    /// It has more than 200 jobs, and only the nearest are here.
    pub truncated: bool,
}

/// A job of a workflow.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct WorkflowStep {
    pub line: String,
    pub name: String,
    pub paused: bool,
    /// Each as `line/name`.
    pub parents: Vec<String>,
    /// Its run for the occurrence. Of a job with a schedule of its own, the run that was waited for, or the first that waits.
    pub run: Option<RunSummary>,
}

/// A job that others depend on, and that depends on none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, FromRow)]
pub struct WorkflowRoot {
    pub line: String,
    pub name: String,
}

impl Store {
    /// The jobs that others depend on and that depend on none, by line and name.
    ///
    /// A workflow that enters `lines` from outside is given by its first jobs among the `readable` lines.
    pub async fn workflow_roots(
        &self,
        lines: Lines<'_>,
        readable: Lines<'_>,
        after: Option<(String, String)>,
        limit: usize,
    ) -> Result<Slice<WorkflowRoot, (String, String)>> {
        let mut select = Builder::new(
            "SELECT line, name, EXISTS (SELECT 1 FROM tickline_jobs j WHERE j.line = p.line AND j.name = p.name \
               AND COALESCE(JSON_LENGTH(j.depends_on), 0) = 0) AS is_root FROM (\
             SELECT parent_line AS line, parent_name AS name FROM tickline_dependencies FORCE INDEX (by_parent) WHERE TRUE",
        );
        select.among("parent_line", lines).after(["parent_line", "parent_name"], after.as_ref());
        select.push(" GROUP BY parent_line, parent_name").page("parent_line, parent_name", limit);
        select.push(") p ORDER BY line, name");
        let mut session = self.session().await?;
        let position = |job: &WorkflowRoot| (job.line.clone(), job.name.clone());
        let parents =
            session.map(select.build(), |row| Ok((WorkflowRoot::from_row(row)?, row.named::<bool>("is_root")?)));
        let own = Slice::of(parents.await?, limit, |(job, _)| position(job));
        let mut roots = match lines {
            Some(lines) => session.roots_outside(lines, readable, self.now()).await?,
            None => BTreeSet::new(),
        };
        roots.retain(|job| after < Some(position(job)) && own.next.as_ref().is_none_or(|end| position(job) <= *end));
        roots.extend(own.items.into_iter().filter_map(|(job, is_root)| is_root.then_some(job)));
        let slice = Slice::of(Vec::from_iter(roots), limit, position);
        Ok(Slice { next: slice.next.or(own.next), ..slice })
    }

    /// With no `run`, shows the occurrence of the latest run of `job`.
    pub async fn workflow(&self, job: &JobId, run: Option<&str>, lines: Lines<'_>) -> Result<Workflow> {
        let (mut session, now) = (self.session().await?, self.now());
        let (members, truncated) = session.joined_to(job, lines).await?;
        let shown = match run {
            Some(key) => session.run_with(Some(key.to_owned())).await?,
            None => session.latest_run(job, Counted::Owed, now).await?,
        };
        let (fire_at, mut parts) = (shown.as_ref().map(|run| run.fire_at), BTreeMap::new());
        if let Some(run) = shown {
            let first = match members.contains_key(&run.job) {
                true if run.parent_key.is_none() => Part::of(run),
                true => session.part(Occurrence::of(&run)).await?,
                false => session.part(Occurrence::of(&run).in_job(job)).await?,
            };
            let mut edges = Vec::new();
            for (child, member) in &members {
                edges.extend(member.parents.iter().filter(|up| members.contains_key(up)).map(|up| (up, child)));
            }
            let graph = session.graph(Vec::from_iter(members.keys().cloned()), now).await?;
            parts = session.parts_with(&graph, first, edges).await?;
        }
        let keys: Vec<&str> = parts.values().filter_map(|part| Some(part.run.as_ref()?.key.as_str())).collect();
        let runs = session.summaries(&keys).await?;
        let step = |(id, member): (&JobId, &Member)| WorkflowStep {
            line: id.line.clone(),
            name: id.name.clone(),
            paused: member.paused,
            parents: member.parents.iter().filter(|up| members.contains_key(up)).map(JobId::to_string).collect(),
            run: runs.iter().find(|run| run.line == id.line && run.name == id.name).cloned(),
        };
        Ok(Workflow { fire_at, steps: members.iter().map(step).collect(), truncated })
    }
}

struct Member {
    parents: Vec<JobId>,
    paused: bool,
}

pub(super) fn covers(lines: Lines<'_>, job: &JobId) -> bool {
    lines.is_none_or(|lines| lines.contains(&job.line))
}

impl Session {
    /// Where the workflows start that enter `lines` from others, going up through `readable` lines alone.
    async fn roots_outside(
        &mut self,
        lines: &[String],
        readable: Lines<'_>,
        now: Time,
    ) -> Result<BTreeSet<WorkflowRoot>> {
        let mut select = Builder::new("SELECT DISTINCT line, name FROM tickline_dependencies FORCE INDEX (PRIMARY)");
        select.bind_list(" WHERE line IN ", lines).bind_list(" AND parent_line NOT IN ", lines);
        let mut next = self.job_ids(select.bind(" LIMIT ", SCAN_ROWS as u64).build()).await?;
        let graph = self.graph(next.clone(), now).await?;
        let (mut seen, mut roots) = (BTreeSet::new(), BTreeSet::new());
        while let Some(job) = next.pop() {
            let Some(node) = graph.nodes.get(&job).filter(|_| seen.insert(job.clone())) else { continue };
            let before = next.len();
            next.extend(node.parents.iter().filter(|up| covers(readable, up) && graph.nodes.contains_key(up)).cloned());
            if next.len() == before {
                roots.insert(WorkflowRoot { line: job.line, name: job.name });
            }
        }
        Ok(roots)
    }

    /// The parts that belong with `first`, along `edges` from parent to child.
    async fn parts_with(
        &mut self,
        graph: &Graph,
        first: Part,
        mut edges: Vec<(&JobId, &JobId)>,
    ) -> Result<BTreeMap<JobId, Part>> {
        let mut parts = BTreeMap::from([(first.occurrence.job.clone(), first)]);
        loop {
            edges.retain(|(parent, child)| !(parts.contains_key(parent) && parts.contains_key(child)));
            // Upwards first: a child waits for one run of its parent, while several may wait for one.
            let up = edges.iter().position(|(_, child)| parts.contains_key(child));
            let Some(index) = up.or_else(|| edges.iter().position(|(parent, _)| parts.contains_key(parent))) else {
                return Ok(parts);
            };
            let (parent, child) = edges.remove(index);
            let found = match parts.get(child) {
                Some(known) => self.awaited_by(graph, known, parent).await?,
                None => self.following(graph, &parts[parent], child).await?,
            };
            parts.extend(found.map(|part| (part.occurrence.job.clone(), part)));
        }
    }

    /// Also says whether it stopped short.
    async fn joined_to(&mut self, job: &JobId, lines: Lines<'_>) -> Result<(BTreeMap<JobId, Member>, bool)> {
        let (mut members, mut truncated) = (BTreeMap::new(), false);
        let (mut asked, mut next) = (BTreeSet::from([job.clone()]), vec![job.clone()]);
        while !next.is_empty() {
            let mut neighbours: Vec<JobId> = Vec::new();
            for (line, names) in by_line(&next) {
                for row in self.jobs(line, &names, Read::Timing).await? {
                    let parents = policy::parents(line, &row.definition).unwrap_or_default();
                    neighbours.extend(parents.iter().cloned());
                    members.insert(row.id, Member { parents, paused: row.definition.paused });
                }
                let mut select =
                    Builder::new("SELECT DISTINCT line, name FROM tickline_dependencies FORCE INDEX (by_parent)");
                select.bind(" WHERE parent_line = ", line).bind_list(" AND parent_name IN ", &names);
                select.among("line", lines).bind(" LIMIT ", MAX_STEPS as u64 + 1);
                neighbours.append(&mut self.job_ids(select.build()).await?);
            }
            neighbours.retain(|job| covers(lines, job) && asked.insert(job.clone()));
            let room = MAX_STEPS.saturating_sub(members.len());
            truncated |= neighbours.len() > room;
            neighbours.truncate(room);
            next = neighbours;
        }
        Ok((members, truncated))
    }
}
