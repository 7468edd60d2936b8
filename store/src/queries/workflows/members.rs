//! Finds the jobs of a workflow.
//!
//! `tickline_dependencies` tells which jobs to read. It lags behind an edit, so their own rows say how they are joined.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use sqlx::FromRow;
use tickline_core::definition::{Definition, JobId};
use tickline_core::policy;

use super::covers;
use crate::Result;
use crate::config::by_line;
use crate::db::{Named, Raw, Session, Sql, list, sql};
use crate::queries::Lines;

const MAX_STEPS: usize = 500;
/// A line with no more edges than these is read whole, which saves a long workflow a statement for each level.
const FEW_EDGES: usize = 3_000;

#[derive(FromRow)]
pub(super) struct Member {
    /// Only those that are members too.
    #[sqlx(skip)]
    pub(super) parents: Vec<JobId>,
    pub(super) depends_on: Option<String>,
    pub(super) paused: bool,
    pub(super) state: String,
    pub(super) error: Option<String>,
    pub(super) handler: String,
    pub(super) schedule: Option<String>,
    pub(super) run_if: String,
}

pub(super) struct Members {
    pub(super) jobs: BTreeMap<JobId, Member>,
    /// Only the nearest are here.
    pub(super) truncated: bool,
}

/// The edges that have been read, each in both directions.
pub(super) struct Edges<'a> {
    readable: Lines<'a>,
    is_read_whole: HashMap<String, bool>,
    neighbours: BTreeMap<JobId, BTreeSet<JobId>>,
}

impl<'a> Edges<'a> {
    pub(super) fn within(readable: Lines<'a>) -> Self {
        Self { readable, is_read_whole: HashMap::new(), neighbours: BTreeMap::new() }
    }

    /// The jobs that are joined to `job` through readable lines. There are none if it does not exist.
    pub(super) async fn members(&mut self, session: &mut Session, job: &JobId) -> Result<Members> {
        let (mut asked, mut rows, mut next) = (BTreeSet::from([job.clone()]), BTreeMap::new(), vec![job.clone()]);
        while !next.is_empty() {
            let found = self.spread(session, next, &mut asked).await?;
            let read = session.member_rows(&found).await?;
            let named = read.iter().flat_map(|(_, member)| &member.parents).cloned();
            next = self.take_new(named, &mut asked);
            rows.extend(read);
        }
        let mut neighbours = BTreeMap::<&JobId, Vec<&JobId>>::new();
        for (child, member) in &rows {
            for parent in member.parents.iter().filter(|parent| rows.contains_key(parent)) {
                neighbours.entry(child).or_default().push(parent);
                neighbours.entry(parent).or_default().push(child);
            }
        }
        let (mut joined, mut next) = (BTreeSet::new(), VecDeque::from([job]));
        while let Some(job) = next.pop_front().filter(|_| joined.len() < MAX_STEPS) {
            if joined.insert(job.clone()) {
                next.extend(neighbours.get(job).into_iter().flatten());
            }
        }
        rows.retain(|job, _| joined.contains(job));
        let is_member: BTreeSet<JobId> = rows.keys().cloned().collect();
        rows.values_mut().for_each(|member| member.parents.retain(|parent| is_member.contains(parent)));
        Ok(Members { jobs: rows, truncated: asked.len() > MAX_STEPS })
    }

    /// `level`, and the jobs that edges lead to from there, the nearest first.
    async fn spread(
        &mut self,
        session: &mut Session,
        mut level: Vec<JobId>,
        asked: &mut BTreeSet<JobId>,
    ) -> Result<Vec<JobId>> {
        let mut found = Vec::new();
        while !level.is_empty() {
            self.read_around(session, &level).await?;
            let around = level.iter().filter_map(|job| self.neighbours.get(job)).flatten().cloned();
            let next = self.take_new(around, asked);
            found.append(&mut level);
            level = next;
        }
        Ok(found)
    }

    /// One more than a workflow holds tells that it is cut off.
    fn take_new(&self, jobs: impl Iterator<Item = JobId>, asked: &mut BTreeSet<JobId>) -> Vec<JobId> {
        jobs.filter(|job| asked.len() <= MAX_STEPS && covers(self.readable, job) && asked.insert(job.clone())).collect()
    }

    async fn read_around(&mut self, session: &mut Session, jobs: &[JobId]) -> Result<()> {
        for (line, names) in by_line(jobs) {
            if !self.is_read_whole.contains_key(line) {
                let is_all = self.read(session, sql!("line = {}", line), sql!("parent_line = {}", line)).await?;
                self.is_read_whole.insert(line.to_owned(), is_all);
            }
            if !self.is_read_whole[line] {
                let up = sql!("line = {} AND name IN {}", line, list(&names));
                self.read(session, up, sql!("parent_line = {} AND parent_name IN {}", line, list(&names))).await?;
            }
        }
        Ok(())
    }

    /// Returns whether these were all.
    async fn read(&mut self, session: &mut Session, of_children: Sql, of_parents: Sql) -> Result<bool> {
        for (index, condition) in [("PRIMARY", of_children), ("by_parent", of_parents)] {
            let from = sql!("FROM tickline_dependencies FORCE INDEX ({}) WHERE {}", Raw(index), condition);
            let select = sql!("SELECT line, name, parent_line, parent_name {} LIMIT {}", from, FEW_EDGES + 1);
            let rows = session.fetch(select).await?;
            for row in &rows {
                let (child, parent) = (row.job_id()?, JobId::new(row.named("parent_line")?, row.named("parent_name")?));
                self.neighbours.entry(child.clone()).or_default().insert(parent.clone());
                self.neighbours.entry(parent).or_default().insert(child);
            }
            if rows.len() > FEW_EDGES {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Session {
    /// Each with all the parents that it names.
    async fn member_rows(&mut self, jobs: &[JobId]) -> Result<Vec<(JobId, Member)>> {
        let head = Raw("SELECT line, name, depends_on, paused, state, error, handler, schedule, run_if \
            FROM tickline_jobs FORCE INDEX (PRIMARY)");
        let read = |row: &sqlx::mysql::MySqlRow| {
            let (job, member) = (row.job_id()?, Member::from_row(row)?);
            let named = Definition { depends_on: member.depends_on.clone(), ..Definition::default() };
            let parents = policy::parents(&job.line, &named).unwrap_or_default();
            Ok((job, Member { parents, ..member }))
        };
        let mut rows = Vec::new();
        for (line, names) in by_line(jobs) {
            let select = |names| sql!("{} WHERE line = {} AND name IN {}", head, line, names);
            rows.append(&mut self.map_in(&names, select, read).await?);
        }
        Ok(rows)
    }
}
