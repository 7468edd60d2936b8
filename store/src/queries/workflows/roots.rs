//! The list of workflows, by the jobs that they start from.

use std::collections::BTreeSet;
use std::time::Instant;

use serde::Serialize;
use tickline_core::Time;
use tickline_core::definition::JobId;
use utoipa::ToSchema;

use super::covers;
use super::members::{Edges, Members};
use crate::db::{Builder, Clauses, Named, Session};
use crate::queries::jobs::search::PAGE_PATIENCE;
use crate::queries::{Lines, SCAN_ROWS, Slice};
use crate::{Result, Store};

/// Of a job called `p`: it exists, and has no parent, or is invalid, as it is if its parents are gone or in a cycle.
const MAY_BE_ROOT: &str = "EXISTS (SELECT 1 FROM tickline_jobs j WHERE j.line = p.line AND j.name = p.name \
    AND (COALESCE(JSON_LENGTH(j.depends_on), 0) = 0 OR j.state = 'invalid' \
      OR NOT EXISTS (SELECT 1 FROM tickline_dependencies d JOIN tickline_jobs up \
        ON up.line = d.parent_line AND up.name = d.parent_name WHERE d.line = j.line AND d.name = j.name)))";
/// A page looks at so many jobs that others depend on, for each of its items.
const PARENTS_FOR_EACH: usize = 40;

/// A job that others depend on, and that depends on none that exists. A cycle with no such job is listed by its first.
#[derive(Debug, Serialize, ToSchema)]
pub struct WorkflowRoot {
    pub line: String,
    pub name: String,
    /// All the jobs that its workflow starts from, each as `line/name`.
    pub roots: Vec<String>,
    /// How many jobs its workflow has.
    pub steps: usize,
    /// How many of those are invalid.
    pub invalid: usize,
    /// The workflow has more than 500 jobs, and only the nearest are counted.
    pub truncated: bool,
}

impl WorkflowRoot {
    fn of(JobId { line, name }: JobId, workflow: &Members) -> Self {
        let roots = workflow.jobs.keys().filter(|job| is_surely_root(job, workflow)).map(JobId::to_string).collect();
        let invalid = workflow.jobs.values().filter(|job| job.state == "invalid").count();
        Self { line, name, roots, steps: workflow.jobs.len(), invalid, truncated: workflow.truncated }
    }
}

impl Store {
    /// By line and name. With `distinct`, only the first root of each workflow.
    ///
    /// A workflow that enters `lines` from outside is given by its first jobs among the `readable` lines.
    pub async fn workflow_roots(
        &self,
        lines: Lines<'_>,
        readable: Lines<'_>,
        distinct: bool,
        after: Option<(String, String)>,
        limit: usize,
    ) -> Result<Slice<WorkflowRoot, (String, String)>> {
        let mut session = self.session().await?;
        let candidates = session.roots(lines, readable, after, (limit * PARENTS_FOR_EACH).min(SCAN_ROWS)).await?;
        let (mut edges, mut workflows, mut items) = (Edges::within(readable), Vec::<Members>::new(), Vec::new());
        let (began, mut reached) = (Instant::now(), candidates.next);
        for root in candidates.items {
            let known = workflows.iter().position(|workflow| workflow.jobs.contains_key(&root));
            if known.is_none() {
                workflows.push(edges.members(&mut session, &root).await?);
            }
            let workflow = &workflows[known.unwrap_or(workflows.len() - 1)];
            items.extend(is_listed(&root, workflow, lines, distinct).then(|| WorkflowRoot::of(root.clone(), workflow)));
            if items.len() > limit || began.elapsed() >= PAGE_PATIENCE {
                reached = Some(root);
                break;
            }
        }
        let page = Slice::of(items, limit, |root| (root.line.clone(), root.name.clone()));
        Ok(Slice { next: page.next.or(reached.map(|job| (job.line, job.name))), ..page })
    }
}

fn is_listed(root: &JobId, workflow: &Members, lines: Lines<'_>, distinct: bool) -> bool {
    let Some(member) = workflow.jobs.get(root) else { return false };
    // Its steps are out of sight, or have just been deleted.
    if workflow.jobs.len() == 1 && member.depends_on.is_none() {
        return !distinct;
    }
    let mut parents = workflow.jobs.values().flat_map(|job| &job.parents).filter(|job| covers(lines, job));
    match first_listed(workflow, lines) {
        Some(first) => member.parents.is_empty() && (!distinct || root <= first),
        None if workflow.truncated => member.parents.is_empty(),
        None => parents.all(|parent| root <= parent),
    }
}

/// The first root that is in `lines`, or above a job that is.
fn first_listed<'a>(workflow: &'a Members, lines: Lines<'_>) -> Option<&'a JobId> {
    let (mut above, mut next) =
        (BTreeSet::new(), Vec::from_iter(workflow.jobs.keys().filter(|job| covers(lines, job))));
    while let Some(job) = next.pop() {
        if above.insert(job) {
            next.extend(&workflow.jobs[job].parents);
        }
    }
    above.into_iter().find(|job| is_surely_root(job, workflow))
}

/// In a workflow that is cut off, a job may only seem to have no parents.
fn is_surely_root(job: &JobId, workflow: &Members) -> bool {
    let member = &workflow.jobs[job];
    member.parents.is_empty() && (!workflow.truncated || member.depends_on.is_none())
}

impl Session {
    /// The possible roots among the next `most` jobs of `lines` that others depend on, and those outside that sort among them.
    async fn roots(
        &mut self,
        lines: Lines<'_>,
        readable: Lines<'_>,
        after: Option<(String, String)>,
        most: usize,
    ) -> Result<Slice<JobId, JobId>> {
        let mut select = Builder::new(format!(
            "SELECT line, name, {MAY_BE_ROOT} AS is_root FROM (\
             SELECT parent_line AS line, parent_name AS name FROM tickline_dependencies FORCE INDEX (by_parent) WHERE TRUE",
        ));
        select.among("parent_line", lines).after(["parent_line", "parent_name"], after.as_ref());
        select.push(" GROUP BY parent_line, parent_name").page("parent_line, parent_name", most);
        select.push(") p ORDER BY line, name");
        let parents = self.map(select.build(), |row| Ok((row.job_id()?, row.named::<bool>("is_root")?))).await?;
        let own = Slice::of(parents, most, |(job, _)| job.clone());
        let mut roots = match lines {
            Some(lines) => self.roots_outside(lines, readable, self.store.now()).await?,
            None => BTreeSet::new(),
        };
        let after = after.map(|(line, name)| JobId { line, name });
        roots.retain(|job| after.as_ref() < Some(job) && own.next.as_ref().is_none_or(|end| job <= end));
        roots.extend(own.items.into_iter().filter_map(|(job, is_root)| is_root.then_some(job)));
        Ok(Slice { items: Vec::from_iter(roots), next: own.next })
    }

    /// Where the workflows start that enter `lines` from others, going up through `readable` lines alone.
    async fn roots_outside(&mut self, lines: &[String], readable: Lines<'_>, now: Time) -> Result<BTreeSet<JobId>> {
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
                roots.insert(job);
            }
        }
        Ok(roots)
    }
}
