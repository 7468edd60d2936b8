//! Workflows: the jobs that `depends_on` joins, with their runs for one occurrence.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use tickline_core::definition::JobId;
use tickline_core::policy;
use tickline_schemas::key;

use super::{Lines, RunSummary, Slice, among, when};
use crate::session::Session;
use crate::sql::{list, sql};
use crate::table::by_line;
use crate::table::jobs::Read;
use crate::{Result, Store};

const MAX_STEPS: usize = 200;

/// The jobs that are joined to one job, through lines that the caller may read.
#[derive(Debug, Default, serde::Serialize, utoipa::ToSchema)]
pub struct Workflow {
    /// The occurrence whose runs are shown.
    pub fire_at: Option<DateTime<Utc>>,
    pub steps: Vec<WorkflowStep>,
    /// It has more than 200 jobs, and only the nearest are here.
    pub truncated: bool,
}

/// A job of a workflow.
#[derive(Debug, serde::Serialize, utoipa::ToSchema)]
pub struct WorkflowStep {
    pub line: String,
    pub name: String,
    pub paused: bool,
    /// Each as `line/name`.
    pub parents: Vec<String>,
    /// Its run for the occurrence. For a job with a schedule of its own, the latest at or before it.
    pub run: Option<RunSummary>,
}

impl Store {
    /// The jobs that others depend on and that depend on none, by line and name.
    pub async fn workflow_roots(
        &self,
        lines: Lines<'_>,
        after: Option<(String, String)>,
        limit: usize,
    ) -> Result<Slice<JobId, (String, String)>> {
        let select = sql!(
            "SELECT line, name, EXISTS (SELECT 1 FROM tickline_jobs j WHERE j.line = p.line AND j.name = p.name \
               AND COALESCE(JSON_LENGTH(j.depends_on), 0) = 0) \
             FROM (SELECT parent_line AS line, parent_name AS name FROM tickline_dependencies FORCE INDEX (by_parent) \
               WHERE {} AND {} GROUP BY parent_line, parent_name ORDER BY parent_line, parent_name LIMIT {}) p \
             ORDER BY line, name",
            when(lines, |lines| sql!("parent_line IN {}", list(lines))),
            when(after, |(line, name)| sql!(
                "(parent_line > {} OR (parent_line = {} AND parent_name > {}))",
                line,
                line,
                name
            )),
            limit + 1
        );
        let rows: Vec<(JobId, bool)> = self.session().await?.rows(select).await?;
        let slice = Slice::of(rows, limit, |(job, _)| (job.line.clone(), job.name.clone()));
        let roots = slice.items.into_iter().filter_map(|(job, is_root)| is_root.then_some(job));
        Ok(Slice { items: roots.collect(), next: slice.next })
    }

    /// With no `run`, shows the occurrence of the latest run of `job`.
    pub async fn workflow(&self, job: &JobId, run: Option<&str>, lines: Lines<'_>) -> Result<Workflow> {
        let mut session = self.session().await?;
        let (members, truncated) = session.joined_to(job, lines).await?;
        let shown = match run {
            Some(key) => session.summaries(&[key]).await?.pop(),
            None => session.runs_before(job, None, Some(job.key(self.now()) + "$"), 1).await?.items.pop(),
        };
        let mut workflow = Workflow { fire_at: shown.as_ref().map(|run| run.fire_at), steps: Vec::new(), truncated };
        for (id, member) in &members {
            let mut run = None;
            if let Some(shown) = &shown {
                let key = id.key(shown.fire_at);
                run = session.summaries(&[&format!("{key}{}", key::manual_part(&shown.key))]).await?.pop();
                if run.is_none() && member.is_scheduled {
                    run = session.runs_before(id, None, Some(key + "$"), 1).await?.items.pop();
                }
            }
            let parents = member.parents.iter().filter(|parent| members.contains_key(parent));
            let (line, name, parents) = (id.line.clone(), id.name.clone(), parents.map(JobId::to_string).collect());
            workflow.steps.push(WorkflowStep { line, name, paused: member.paused, parents, run });
        }
        Ok(workflow)
    }

    /// The lines of the jobs that are joined to `job`, or `None` if there are too many jobs to tell.
    pub async fn lines_joined_to(&self, job: &JobId) -> Result<Option<BTreeSet<String>>> {
        let (members, truncated) = self.session().await?.joined_to(job, None).await?;
        Ok((!truncated).then(|| members.into_keys().map(|job| job.line).collect()))
    }
}

struct Member {
    parents: Vec<JobId>,
    paused: bool,
    is_scheduled: bool,
}

impl Session {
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
                    let is_scheduled = row.definition.schedule.is_some() || row.definition.once_at().is_some();
                    members.insert(row.id, Member { parents, paused: row.definition.paused, is_scheduled });
                }
                let select = sql!(
                    "SELECT DISTINCT line, name FROM tickline_dependencies FORCE INDEX (by_parent) \
                     WHERE parent_line = {} AND parent_name IN {} AND {} LIMIT {}",
                    line,
                    list(&names),
                    among(lines),
                    MAX_STEPS + 1
                );
                neighbours.append(&mut self.rows(select).await?);
            }
            neighbours.retain(|job| lines.is_none_or(|lines| lines.contains(&job.line)) && asked.insert(job.clone()));
            let room = MAX_STEPS.saturating_sub(members.len());
            truncated |= neighbours.len() > room;
            neighbours.truncate(room);
            next = neighbours;
        }
        Ok((members, truncated))
    }
}
