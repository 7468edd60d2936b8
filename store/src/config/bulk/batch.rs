//! Which jobs a bulk action has something to do for, and one batch of doing it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::selection::{Bulk, Verb};
use tickline_core::vocabulary::Action;

use crate::admin::{RequestFields, RunPosition, Writing};
use crate::config::by_line;
use crate::db::{Raw, Session, Sql, by_name, list, sql};
use crate::queries::Slice;
use crate::queries::jobs::search::{Condition, all_of, job_condition};
use crate::{BATCH_ROWS, Result};

/// A batch looks for its jobs for this long. It locks none meanwhile.
const PATIENCE: Duration = Duration::from_secs(1);
/// A line's requests are carried out in order, so one that a user makes meanwhile waits for no more than these.
const REQUESTS_AT_ONCE: usize = 200;

/// How far an action has come. Its JSON is stored.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    /// The last job that was looked at.
    pub(super) after: Option<(String, String)>,
    /// In a group of dead letters, the last run that was looked at, and the jobs so far.
    pub(super) last_run: Option<RunPosition>,
    pub(super) job_hashes: BTreeSet<u64>,
    pub(super) has_seen_all: bool,
    /// Jobs that someone else had locked, which each batch tries again.
    pub(super) locked: Vec<(String, String)>,
    /// Those whose outcome has not been counted.
    pub(super) requests: Vec<u64>,
    pub(super) last_outcome_at: Option<Time>,
    pub(super) jobs: u64,
    pub(super) runs: u64,
    pub(super) refused: u64,
    pub(super) refusal: Option<String>,
}

impl Progress {
    pub(super) fn has_jobs_left(&self) -> bool {
        !self.has_seen_all || !self.locked.is_empty()
    }

    pub(super) fn is_finished(&self) -> bool {
        !self.has_jobs_left() && self.requests.is_empty()
    }
}

impl Session {
    /// `None` for a verb that goes by the jobs' runs.
    async fn job_targets(&mut self, bulk: &Bulk) -> Result<Option<Condition>> {
        let mut condition = job_condition(&self.with_lines_spelled_out(&bulk.selection).await?);
        let can_run = sql!("{} AND NOT paused AND state <> 'invalid'", condition.whole());
        condition.push(match bulk.verb {
            Verb::Pause => sql!(" AND NOT paused"),
            Verb::Resume => sql!(" AND paused"),
            // A step follows the run of a job above it. With a request of its own it would also run at once, out of order.
            Verb::Run => {
                let followers = self.steps_below(can_run).await?;
                let not_those =
                    |(line, names): (&str, Vec<&str>)| Some(sql!("NOT (line = {} AND name IN {})", line, list(names)));
                sql!(
                    " AND NOT paused AND state <> 'invalid' AND {}",
                    all_of(by_line(&followers).into_iter().map(not_those))
                )
            }
            Verb::Cancel | Verb::Replay | Verb::Discard => return Ok(None),
        });
        Ok(Some(condition))
    }

    /// The steps that a manual run of the jobs which meet `condition` reaches.
    async fn steps_below(&mut self, condition: Sql) -> Result<BTreeSet<JobId>> {
        let select = sql!(
            "SELECT DISTINCT d.parent_line AS line, d.parent_name AS name FROM tickline_dependencies d \
             WHERE (SELECT {} FROM tickline_jobs p WHERE p.line = d.parent_line AND p.name = d.parent_name)",
            condition
        );
        let (mut steps, mut next) = (BTreeSet::new(), self.job_ids(select).await?);
        while !next.is_empty() {
            let edges = self.edges_from(&next.iter().collect::<Vec<_>>()).await?;
            let children: Vec<JobId> = edges.into_iter().map(|(_, child)| child).collect();
            let nodes = self.nodes(&children, self.store.now()).await?.nodes.into_iter();
            let following = nodes.filter(|(_, node)| node.is_step() && node.is_active).map(|(job, _)| job);
            next = following.filter(|job| steps.insert(job.clone())).collect();
        }
        Ok(steps)
    }

    /// How many jobs an action that is asked for `at` has something to do for, and how many runs.
    pub(super) async fn count_targets(&mut self, bulk: &Bulk, at: Time) -> Result<(u64, u64)> {
        let Some(condition) = self.job_targets(bulk).await? else {
            let lines = self.count_selected_runs(bulk, at).await?;
            return Ok(lines.iter().fold((0, 0), |all, (_, jobs, runs)| (all.0 + jobs, all.1 + runs)));
        };
        let count = sql!("SELECT COUNT(*) FROM tickline_jobs j FORCE INDEX (PRIMARY) WHERE {}", condition.whole());
        let jobs = self.value(count).await?.unwrap_or(0);
        Ok((jobs, if bulk.verb == Verb::Run { jobs } else { 0 }))
    }

    /// Up to `wanted` of those jobs, by line and name.
    pub(super) async fn targets(
        &mut self,
        bulk: &Bulk,
        at: Time,
        after: Option<JobId>,
        wanted: usize,
    ) -> Result<Slice<JobId, JobId>> {
        match self.job_targets(bulk).await? {
            Some(condition) => self.find_jobs(&condition, after, wanted, PATIENCE).await,
            None => self.jobs_with_selected_runs(bulk, at, after, wanted, PATIENCE).await,
        }
    }

    /// Adds up the requests that have ended. One that retention has removed counts for nothing.
    pub(super) async fn count_outcomes(&mut self, progress: &mut Progress) -> Result<()> {
        if progress.requests.is_empty() {
            return Ok(());
        }
        let select = sql!(
            "SELECT id, state, runs, outcome, finished_at FROM tickline_requests WHERE id IN {} ORDER BY id",
            list(std::mem::take(&mut progress.requests))
        );
        type Outcome = (u64, String, u64, Option<String>, Option<Time>);
        let outcomes: Vec<Outcome> = self.map(select, by_name!(id, state, runs, outcome, finished_at)).await?;
        for (id, state, runs, outcome, finished_at) in outcomes {
            progress.last_outcome_at = progress.last_outcome_at.max(finished_at);
            match state.as_str() {
                "pending" => progress.requests.push(id),
                "refused" => {
                    progress.refused += 1;
                    progress.refusal = progress.refusal.take().or(outcome);
                }
                _ => progress.runs += runs,
            }
        }
        Ok(())
    }
}

impl Writing {
    pub(super) async fn next_batch(&mut self, bulk: &Bulk, at: Time, progress: &mut Progress) -> Result<()> {
        self.session.count_outcomes(progress).await?;
        let Some(action) = bulk.verb.request() else {
            let mut jobs: Vec<JobId> = progress.locked.drain(..).map(|(line, name)| JobId { line, name }).collect();
            let room = BATCH_ROWS.saturating_sub(jobs.len());
            jobs.append(&mut self.next_targets(bulk, at, room, progress).await?);
            return self.set_paused(bulk, &jobs, progress).await;
        };
        let is_by_line = bulk.verb.takes_dead_letters() && bulk.selection.is_whole_lines() && bulk.group.is_none();
        if is_by_line && !progress.has_seen_all {
            for (line, jobs, _) in self.session.count_selected_runs(bulk, at).await? {
                progress.requests.push(self.ask(bulk, action, line, None, None).await?);
                progress.jobs += jobs;
            }
            progress.has_seen_all = true;
        }
        // No more are made than the scanners have room for, so none at all pile up while the scanners are away.
        if progress.requests.len() <= REQUESTS_AT_ONCE / 2 && !progress.has_seen_all {
            let room = REQUESTS_AT_ONCE - progress.requests.len();
            if let Some(group) = &bulk.group {
                return self.ask_for_group((bulk, group), action, at, room, progress).await;
            }
            for JobId { line, name } in self.next_targets(bulk, at, room, progress).await? {
                progress.requests.push(self.ask(bulk, action, line, Some(name), None).await?);
                progress.jobs += 1;
            }
        }
        Ok(())
    }

    async fn next_targets(
        &mut self,
        bulk: &Bulk,
        at: Time,
        room: usize,
        progress: &mut Progress,
    ) -> Result<Vec<JobId>> {
        if progress.has_seen_all || room == 0 {
            return Ok(Vec::new());
        }
        let after = progress.after.clone().map(|(line, name)| JobId { line, name });
        let Slice { items, next } = self.session.targets(bulk, at, after, room).await?;
        progress.has_seen_all = next.is_none();
        let reached = next.or_else(|| items.last().cloned()).map(|job| (job.line, job.name));
        progress.after = reached.or(progress.after.take());
        Ok(items)
    }

    /// Writes the one column, as the route for a single job does. The scanner then stores a version and plans again.
    async fn set_paused(&mut self, bulk: &Bulk, jobs: &[JobId], progress: &mut Progress) -> Result<()> {
        let Some(condition) = self.session.job_targets(bulk).await? else { return Ok(()) };
        let (table, paused) = (Raw("tickline_jobs FORCE INDEX (PRIMARY)"), bulk.verb == Verb::Pause);
        for (line, mut names) in by_line(jobs) {
            // Tested again, since a job may have changed after it was found.
            let these = |names| sql!("line = {} AND name IN {} AND {}", line, names, condition.test);
            let ours = self.session.try_lock_jobs(line, &names).await?;
            let update = |names| sql!("UPDATE {} SET paused = {} WHERE {}", table, paused, these(names));
            progress.jobs += self.session.execute_in(&ours, update).await?;
            names.retain(|name| !ours.iter().any(|ours| ours == name));
            let select = |names| sql!("SELECT line, name FROM {} WHERE {}", table, these(names));
            progress.locked.append(&mut self.session.map_in(&names, select, by_name!(line, name)).await?);
        }
        Ok(())
    }

    pub(super) async fn ask(
        &mut self,
        bulk: &Bulk,
        action: Action,
        line: String,
        name: Option<String>,
        run_key: Option<String>,
    ) -> Result<u64> {
        let (from_at, to_at) = if run_key.is_some() { (None, None) } else { (bulk.from, bulk.to) };
        let fields = RequestFields {
            action: action.to_string(),
            line,
            name,
            run_key,
            from_at,
            to_at,
            latest: bulk.latest,
            note: bulk.note.clone(),
            ..RequestFields::default()
        };
        Ok(self.insert_request(&fields, bulk.reach.as_deref()).await?.id)
    }
}
