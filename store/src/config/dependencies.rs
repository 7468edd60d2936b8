//! The graph of `depends_on`: upwards from the jobs' rows, and downwards through `tickline_dependencies`.

use std::collections::{BTreeSet, HashSet};

use sqlx::mysql::MySqlRow;
use tickline_core::definition::JobId;
use tickline_core::plan::JobRow;
use tickline_core::timetable::Timetable;
use tickline_core::vocabulary::JobState;
use tickline_core::workflow::{Graph, Node};
use tickline_core::{Time, policy};

use crate::Result;
use crate::config::by_line;
use crate::config::calendars::Calendars;
use crate::config::jobs::Read;
use crate::db::{Named, Raw, Session, sql};

impl Session {
    /// `jobs` and all their ancestors.
    pub(crate) async fn graph(&mut self, jobs: impl IntoIterator<Item = JobId>, now: Time) -> Result<Graph> {
        let rows = self.with_ancestors(jobs.into_iter().collect()).await?;
        self.graph_of(&rows, now).await
    }

    /// `jobs` alone.
    pub(crate) async fn nodes(&mut self, jobs: &[JobId], now: Time) -> Result<Graph> {
        let rows = self.job_rows(jobs).await?;
        self.graph_of(&rows, now).await
    }

    async fn graph_of(&mut self, rows: &[JobRow], now: Time) -> Result<Graph> {
        let calendars = self.calendars_of(rows).await?;
        Ok(Graph { nodes: rows.iter().map(|row| (row.id.clone(), node(row, &calendars, now))).collect() })
    }

    async fn job_rows(&mut self, jobs: &[JobId]) -> Result<Vec<JobRow>> {
        let mut rows = Vec::new();
        for (line, names) in by_line(jobs) {
            rows.append(&mut self.jobs(line, &names, Read::Timing).await?);
        }
        Ok(rows)
    }

    /// The rows of `jobs` and of all their ancestors, without the large columns.
    pub(crate) async fn with_ancestors(&mut self, jobs: BTreeSet<JobId>) -> Result<Vec<JobRow>> {
        let (mut rows, mut next, mut asked) = (Vec::<JobRow>::new(), Vec::from_iter(jobs.clone()), jobs);
        while !next.is_empty() {
            let known = rows.len();
            rows.append(&mut self.job_rows(&next).await?);
            let parents =
                rows[known..].iter().flat_map(|row| policy::parents(&row.id.line, &row.definition).unwrap_or_default());
            next = parents.filter(|parent| asked.insert(parent.clone())).collect();
        }
        Ok(rows)
    }

    /// Each `(parent, child)` whose parent is among `jobs`.
    pub(crate) async fn edges_from(&mut self, jobs: &[&JobId]) -> Result<Vec<(JobId, JobId)>> {
        let mut edges = Vec::new();
        for (line, names) in by_line(jobs.iter().copied()) {
            // Most lines have no workflow, and should not pay for a list of names.
            let any = sql!("SELECT 1 FROM tickline_dependencies WHERE parent_line = {} LIMIT 1", line);
            if names.len() > 20 && self.value::<bool>(any).await?.is_none() {
                continue;
            }
            let select = |names| {
                sql!(
                    "SELECT parent_line, parent_name, line, name FROM tickline_dependencies \
                     WHERE parent_line = {} AND parent_name IN {}",
                    line,
                    names
                )
            };
            edges.append(&mut self.map_in(&names, select, edge).await?);
        }
        Ok(edges)
    }

    /// Those of `jobs` that another job depends on.
    pub(crate) async fn parents_among(&mut self, jobs: &[&JobId]) -> Result<HashSet<JobId>> {
        Ok(self.edges_from(jobs).await?.into_iter().map(|(parent, _)| parent).collect())
    }

    /// `start`, and every job below it.
    pub(crate) async fn with_descendants(&mut self, start: BTreeSet<JobId>) -> Result<BTreeSet<JobId>> {
        let (mut found, mut next) = (start.clone(), Vec::from_iter(start));
        while !next.is_empty() {
            let edges = self.edges_from(&next.iter().collect::<Vec<_>>()).await?;
            next = edges.into_iter().map(|(_, child)| child).filter(|child| found.insert(child.clone())).collect();
        }
        Ok(found)
    }

    /// Gives each of a line's jobs the parents listed with it, and no others.
    pub(crate) async fn replace_edges(&mut self, line: &str, jobs: &[(&str, Vec<JobId>)]) -> Result<()> {
        let names: Vec<&str> = jobs.iter().map(|(name, _)| *name).collect();
        let delete = |names| {
            sql!(
                "DELETE d FROM tickline_dependencies d FORCE INDEX (PRIMARY) WHERE line = {} AND name IN {}",
                line,
                names
            )
        };
        self.execute_in(&names, delete).await?;
        let rows = jobs.iter().flat_map(|(name, parents)| {
            parents.iter().map(move |parent| sql!("({},{},{},{})", line, name, parent.line, parent.name))
        });
        let head = Raw("INSERT IGNORE INTO tickline_dependencies (line, name, parent_line, parent_name)");
        self.insert(head, rows.collect(), Raw("")).await
    }
}

fn edge(row: &MySqlRow) -> Result<(JobId, JobId)> {
    Ok((JobId { line: row.named("parent_line")?, name: row.named("parent_name")? }, row.job_id()?))
}

fn node(row: &JobRow, calendars: &Calendars, now: Time) -> Node {
    let status = &row.status;
    let unscanned_since =
        if status.version == 0 { Some(Time::UNIX_EPOCH) } else { status.scan_at.filter(|at| *at <= now) };
    Node {
        parents: policy::parents(&row.id.line, &row.definition).unwrap_or_default(),
        timetable: Timetable::of(&row.definition, calendars.of(&row.definition)).ok(),
        is_active: !row.definition.paused && status.state != JobState::Invalid,
        is_paused: row.definition.paused,
        unplanned_from: status.plan_from.into_iter().chain(unscanned_since).min(),
    }
}
