//! Finds a page of the runs of many jobs, in the order of their last change.
//!
//! The first runs of each state and line usually fill it. If they do not, the filter is rare, and the few jobs that
//! it can mean are quicker to find than their runs.

use std::time::Instant;

use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::selection::Selection;
use tickline_core::vocabulary::State;

use super::{Group, Order, RunFilter, RunPosition, fires_between};
use crate::config::by_line;
use crate::db::{Named, Raw, Session, Sql, by_name, list, sql, unions};
use crate::queries::jobs::search::{
    PAGE_PATIENCE, STRETCH_ROWS, Walk, all_of, job_condition, milestone, name_condition,
};
use crate::queries::{SCAN_ROWS, Slice};
use crate::{BATCH_ROWS, Result};

/// While runs are being found, stretches up to this long are quicker than a look at every job.
const HOPEFUL_ROWS: usize = 9 * SCAN_ROWS;
const FEW_JOBS: usize = 1_000;

pub(super) struct Listing<'a> {
    pub(super) filter: &'a RunFilter,
    pub(super) states: Vec<State>,
    /// Runs that ended ahead of their fire time are left out until then.
    pub(super) until: Time,
    pub(super) before: Option<RunPosition>,
    pub(super) limit: usize,
}

/// A group, and how far it has been read.
type Reading = (Group, Option<RunPosition>);

impl Listing<'_> {
    pub(super) async fn read(&self, session: &mut Session) -> Result<Slice<RunPosition, RunPosition>> {
        let (began, mut found) = (Instant::now(), Vec::new());
        let groups = session.groups(&self.states, self.filter.selection.lines.as_deref()).await?;
        let mut unread = groups.into_iter().map(|group| (group, self.before.clone())).collect();
        let (mut rows, mut has_looked_for_jobs) = (SCAN_ROWS, false);
        loop {
            unread = self.read_on(session, unread, rows, &mut found).await?;
            let hopeful_rows = if found.len() > self.limit { 3 * HOPEFUL_ROWS } else { HOPEFUL_ROWS };
            if unread.is_empty() || (has_looked_for_jobs && began.elapsed() >= PAGE_PATIENCE) {
                break;
            } else if !has_looked_for_jobs && (found.is_empty() || rows >= hopeful_rows) {
                if let Some(jobs) = few_jobs(session, &self.filter.selection).await? {
                    return Ok(Slice::of(self.of_jobs(session, &jobs).await?, self.limit, Clone::clone));
                }
                has_looked_for_jobs = true;
            }
            rows = (rows * 3).min(STRETCH_ROWS);
        }
        // Behind here, some group has not been read.
        let order = self.filter.order;
        let reached = unread.into_iter().filter_map(|(_, reached)| reached).min_by(|a, b| order.compare(a, b));
        found.retain(|position| reached.as_ref().is_none_or(|reached| order.compare(position, reached).is_le()));
        let page = Slice::of(found, self.limit, Clone::clone);
        Ok(Slice { next: page.next.or(reached), ..page })
    }

    /// Reads about `rows` further in all. Returns the groups that may still have a run for the page.
    async fn read_on(
        &self,
        session: &mut Session,
        unread: Vec<Reading>,
        rows: usize,
        found: &mut Vec<RunPosition>,
    ) -> Result<Vec<Reading>> {
        // For a very long page, each group first gives about its share.
        let share = (self.limit * 3 / 2 / unread.len().max(1)).max(BATCH_ROWS);
        let (wanted, order) = (self.limit.clamp(20, share) + 1, self.filter.order);
        let milestone = milestone(wanted, rows / unread.len().max(1));
        // The key has the fire time, so the index alone answers a filter that asks for nothing else.
        let time_of = |at: Time| JobId::default().key(at).replace("/@", "");
        let in_time = self.filter.to.map(|to| sql!("SUBSTRING_INDEX(run_key, '@', -1) < {}", time_of(to) + "$"));
        let not_early = self.filter.from.map(|from| sql!("SUBSTRING_INDEX(run_key, '@', -1) >= {}", time_of(from)));
        let test = all_of([in_time, not_early, Some(self.filter.test())]);
        // A run that has ended is due no earlier than its fire time. Nor can one behind a full page get onto it.
        let (earliest, latest) = match (order, found.get(self.limit).and_then(|(at, _)| *at)) {
            (Order::Newest, end) => (self.filter.from.max(end), self.until),
            (Order::Oldest, end) => (self.filter.from, end.map_or(self.until, |end| end.min(self.until))),
        };
        let earliest = earliest.unwrap_or_default();
        let select = |(index, (group, reached)): (usize, &Reading)| {
            sql!(
                "SELECT {} AS reading, due_at, run_key, ({}) IS TRUE AS meets FROM tickline_runs r FORCE INDEX (by_state) \
                 WHERE state = {} AND line = {} AND {} AND {} AND ({} OR {}) ORDER BY {} LIMIT {}",
                index,
                test,
                group.state,
                group.line,
                all_of([group.state.is_final().then(|| sql!("due_at BETWEEN {} AND {}", earliest, latest))]),
                behind(reached.as_ref(), order),
                test,
                milestone,
                self.sorting(),
                wanted
            )
        };
        let mut read: Vec<Vec<RunPosition>> = vec![Vec::new(); unread.len()];
        for statement in unions(unread.iter().enumerate().map(select)) {
            for row in session.fetch(statement).await? {
                let position: RunPosition = (row.named("due_at")?, row.named("run_key")?);
                found.extend(row.named::<bool>("meets")?.then(|| position.clone()));
                read[row.named::<u32>("reading")? as usize].push(position);
            }
            self.keep_a_page(found);
        }
        let furthest = |read: Vec<RunPosition>| {
            (read.len() == wanted).then(|| read.into_iter().max_by(|a, b| order.compare(a, b))).flatten()
        };
        let is_on_page = |at: &RunPosition| found.get(self.limit).is_none_or(|last| order.compare(at, last).is_lt());
        let go_on = |((group, _), read): (Reading, _)| Some((group, Some(furthest(read).filter(is_on_page)?)));
        Ok(unread.into_iter().zip(read).filter_map(go_on).collect())
    }

    fn sorting(&self) -> Sql {
        sql!("due_at {}, run_key {}", self.filter.order.direction(), self.filter.order.direction())
    }

    async fn of_jobs(&self, session: &mut Session, jobs: &[JobId]) -> Result<Vec<RunPosition>> {
        let mut found = Vec::new();
        for (line, names) in by_line(jobs) {
            let select = |names| {
                sql!(
                    "SELECT due_at, run_key FROM tickline_runs r FORCE INDEX (by_job) WHERE line = {} AND name IN {} \
                     AND is_open IN (0, 1) AND {} AND state IN {} AND (is_open OR due_at <= {}) AND {} AND {} \
                     ORDER BY {} LIMIT {}",
                    line,
                    names,
                    fires_between(self.filter.from, self.filter.to),
                    list(&self.states),
                    self.until,
                    behind(self.before.as_ref(), self.filter.order),
                    self.filter.test(),
                    self.sorting(),
                    self.limit + 1
                )
            };
            found.append(&mut session.map_in(&names, select, by_name!(due_at, run_key)).await?);
            self.keep_a_page(&mut found);
        }
        Ok(found)
    }

    /// With one more, which tells whether another page follows. A run that changed between two reads may be in both.
    fn keep_a_page(&self, found: &mut Vec<RunPosition>) {
        found.sort_unstable_by(|a, b| self.filter.order.compare(a, b));
        let mut seen = std::collections::HashSet::new();
        found.retain(|(_, key)| seen.insert(key.clone()));
        found.truncate(self.limit + 1);
    }
}

/// The runs that are listed later. One with no `due_at` counts as the oldest.
fn behind(position: Option<&RunPosition>, order: Order) -> Sql {
    match (position, order) {
        (None, _) => sql!("TRUE"),
        (Some((None, key)), Order::Newest) => sql!("due_at IS NULL AND run_key < {}", key),
        (Some((None, key)), Order::Oldest) => sql!("(due_at IS NOT NULL OR due_at IS NULL AND run_key > {})", key),
        (Some((at, key)), Order::Newest) => {
            sql!("(due_at IS NULL OR due_at < {} OR due_at = {} AND run_key < {})", at, at, key)
        }
        (Some((at, key)), Order::Oldest) => sql!("(due_at > {} OR due_at = {} AND run_key > {})", at, at, key),
    }
}

/// All the jobs whose runs can meet `selection`, if they are few.
async fn few_jobs(session: &mut Session, selection: &Selection) -> Result<Option<Vec<JobId>>> {
    let jobs = if selection.is_whole_lines() {
        return Ok(None);
    } else if selection.tag.is_some() || selection.owner.is_some() {
        let condition = job_condition(&Selection { handler: None, tenant: None, ..selection.clone() });
        session.find_jobs(&condition, None, FEW_JOBS, PAGE_PATIENCE).await?
    } else {
        // A version outlives its job for as long as a run has it. Its JSON is our own, so it is written in one way.
        let has = |field: &str, value: &Option<String>| {
            let text = format!("\"{field}\":{}", serde_json::Value::from(value.as_deref()?));
            Some(sql!("INSTR(CAST(definition AS BINARY), CAST({} AS BINARY))", text))
        };
        let mut condition = name_condition(selection);
        condition.push(sql!(" AND {}", all_of([has("handler", &selection.handler), has("tenant", &selection.tenant)])));
        let versions = Raw("tickline_versions FORCE INDEX (PRIMARY)");
        session.walk_by_job(Walk::Forwards(versions), &condition, None, FEW_JOBS, PAGE_PATIENCE).await?
    };
    Ok(jobs.next.is_none().then_some(jobs.items))
}
