//! Removes what is older than its line's retention, in bounded steps.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;
use tickline_core::Time;
use tickline_core::plan::JobRow;
use tickline_core::run::Run;
use tickline_core::vocabulary::{JobState, Kind, Source, State};

use crate::config::jobs::Read;
use crate::config::versions::any_version;
use crate::db::{Session, by_name, list, no_zero_date, sql};
use crate::ledger::{Filter, keys, names};
use crate::{BATCH_ROWS, Result, Store};

/// For what belongs to no line: records that were set aside, and requests to a line that does not exist.
const DEFAULT_RETENTION: TimeDelta = TimeDelta::days(7);
/// However short the retention, a recurring job's present version is looked at no more often than this.
const LASTING_REVIEW: TimeDelta = TimeDelta::minutes(5);

impl Store {
    /// Removes a batch of a line's runs in `state` that ended before `cutoff`, with their attempts, their logs and
    /// their spent one-shot jobs. Returns how many it looked at.
    pub async fn purge_runs(&self, line: &str, state: State, cutoff: Time, now: Time) -> Result<usize> {
        let old = self.uncommitted_reads().await?.due_keys(line, state, cutoff, BATCH_ROWS).await?;
        let mut session = self.begin().await?;
        let mut runs = session.try_lock_runs(&old).await?;
        runs.retain(|run| run.state.is_final() && run.due_at.is_some_and(|at| at <= cutoff));
        let (spent, mut needed) = spent_one_shots(&mut session, line, &runs).await?;
        needed.extend(still_needed(&mut session, &runs, cutoff, now).await?);
        let (kept, gone): (Vec<&Run>, Vec<&Run>) = runs.iter().partition(|run| needed.contains(&run.key));

        if session.remove_runs(line, &gone).await? {
            let spent: Vec<&JobRow> = spent.iter().filter(|job| gone.iter().any(|run| is_run_of(run, job))).collect();
            let spent: Vec<&str> = spent.iter().map(|job| job.id.name.as_str()).collect();
            let delete = |names| {
                sql!("DELETE j FROM tickline_jobs j FORCE INDEX (PRIMARY) WHERE line = {} AND name IN {}", line, names)
            };
            session.execute_in(&spent, delete).await?;
        }
        session.keep_runs(kept, now).await?;
        session.commit().await?;
        Ok(runs.len())
    }

    /// Each line that has versions, with the time at which one was longest ago found to be needed.
    pub async fn lines_with_versions(&self) -> Result<Vec<(String, Time)>> {
        let select = "SELECT line, MIN(reviewed_at) AS at FROM tickline_versions GROUP BY line";
        self.session().await?.map(select, by_name!(line, at)).await
    }

    /// Of a batch of versions not reviewed since `cutoff`, removes those that no job and no run has any more.
    /// Returns how many it looked at.
    pub async fn purge_versions(&self, line: &str, cutoff: Time, now: Time) -> Result<usize> {
        let mut session = self.begin().await?;
        let select = sql!(
            "SELECT name, version FROM tickline_versions FORCE INDEX (by_review) \
             WHERE line = {} AND reviewed_at <= {} ORDER BY reviewed_at LIMIT {}",
            line,
            cutoff,
            BATCH_ROWS
        );
        let old: Vec<(String, u32)> = session.map(select, by_name!(name, version)).await?;
        let old: Vec<(&str, u32)> = old.iter().map(|(name, number)| (name.as_str(), *number)).collect();
        let all_names: Vec<&str> = old.iter().map(|(name, _)| *name).collect();
        let jobs = session.jobs(line, &all_names, Read::Timing).await?;
        let current: HashMap<&str, u32> = jobs.iter().map(|job| (job.id.name.as_str(), job.status.version)).collect();
        // A row that has not been planned yet may be a REPLACE, which goes on from the last version.
        let is_current = |(name, number): &(&str, u32)| current.get(name).is_some_and(|own| *own == 0 || own == number);
        let past: Vec<&str> = old.iter().filter(|version| !is_current(version)).map(|(name, _)| *name).collect();
        let used = session.versions_in_use(line, &past).await?;
        let (kept, gone): (Vec<_>, Vec<_>) =
            old.iter().partition(|old| is_current(old) || used.contains(&(old.0.to_owned(), old.1)));
        let recurring = jobs.iter().filter(|job| job.definition.schedule.is_some());
        let recurring: HashSet<(&str, u32)> = recurring.map(|job| (job.id.name.as_str(), job.status.version)).collect();
        let (lasting, others): (Vec<_>, Vec<_>) = kept.into_iter().partition(|kept| recurring.contains(kept));
        // A one-shot's is needed at least until it has fired.
        let much_later = now.max(cutoff + LASTING_REVIEW);
        let last_shot = jobs.iter().filter_map(|job| job.definition.once_at()).max();
        for (versions, at) in [(lasting, much_later), (others, last_shot.unwrap_or(now).clamp(now, much_later))] {
            if !versions.is_empty() {
                let review = sql!(
                    "UPDATE tickline_versions FORCE INDEX (PRIMARY) SET reviewed_at = {} WHERE line = {} AND ({})",
                    at,
                    line,
                    any_version(&versions)
                );
                session.execute(review).await?;
            }
        }
        if !gone.is_empty() {
            let delete = sql!(
                "DELETE v FROM tickline_versions v FORCE INDEX (PRIMARY) WHERE line = {} AND ({})",
                line,
                any_version(&gone)
            );
            session.execute(delete).await?;
            // The scanner may have taken one of them up again meanwhile, for a job that was inserted anew.
            let names: Vec<&str> = gone.iter().map(|(name, _)| *name).collect();
            let back = session.jobs(line, &names, Read::Timing).await?;
            if back
                .iter()
                .any(|job| job.status.version == 0 || gone.contains(&(job.id.name.as_str(), job.status.version)))
            {
                return Ok(0);
            }
        }
        session.commit().await?;
        Ok(old.len())
    }

    /// Removes a batch each of old requests, departed workers and records that were set aside.
    pub async fn purge_leftovers(&self, now: Time) -> Result<()> {
        let retentions: HashMap<String, Option<TimeDelta>> =
            self.lines().await?.into_iter().map(|line| (line.name, line.retention)).collect();
        let cutoff = |line: &str| Some(now - retentions.get(line).copied().unwrap_or(Some(DEFAULT_RETENTION))?);
        let mut session = self.session().await?;
        session.purge_undone_ends(now).await?;
        let ended =
            sql!("SELECT state, line FROM tickline_requests WHERE state IN ('done', 'refused') GROUP BY state, line");
        let groups: Vec<(String, String)> = session.map(ended, by_name!(state, line)).await?;
        for (state, line) in groups {
            let oldest = sql!(
                "SELECT id, {} AS at FROM tickline_requests WHERE state = {} AND line = {} ORDER BY id LIMIT {}",
                no_zero_date("finished_at"),
                state,
                line,
                10 * BATCH_ROWS
            );
            let oldest: Vec<(u64, Option<Time>)> = session.map(oldest, by_name!(id, at)).await?;
            let ids: Vec<u64> = oldest.into_iter().filter(|(_, at)| *at < cutoff(&line)).map(|(id, _)| id).collect();
            for ids in ids.chunks(BATCH_ROWS) {
                // The rows are the users', whose locks we never wait for.
                let rows =
                    |ids: &[u64]| sql!("FROM tickline_requests r FORCE INDEX (PRIMARY) WHERE id IN {}", list(ids));
                let mut removal = self.begin().await?;
                let free: Vec<u64> = removal.values(sql!("SELECT id {} FOR UPDATE SKIP LOCKED", rows(ids))).await?;
                removal.execute(sql!("DELETE r {}", rows(&free))).await?;
                removal.commit().await?;
            }
        }
        let departed =
            sql!("SELECT line, MIN(seen_at) AS at FROM tickline_heartbeats WHERE state = 'offline' GROUP BY line");
        let departed: Vec<(String, Time)> = session.map(departed, by_name!(line, at)).await?;
        for (line, oldest) in departed {
            if let Some(cutoff) = cutoff(&line).filter(|cutoff| oldest < *cutoff) {
                let delete = sql!(
                    "DELETE FROM tickline_heartbeats WHERE state = 'offline' AND line = {} AND seen_at < {} LIMIT {}",
                    line,
                    cutoff,
                    BATCH_ROWS
                );
                session.execute(delete).await?;
            }
        }
        session
            .execute(sql!(
                "DELETE FROM tickline_set_aside WHERE seen_at < {} LIMIT {}",
                now - DEFAULT_RETENTION,
                10 * BATCH_ROWS
            ))
            .await
            .map(drop)
    }
}

fn is_run_of(run: &Run, job: &JobRow) -> bool {
    run.job == job.id && is_one_shots_own(run) && job.definition.once_at() == Some(run.fire_at)
}

fn is_one_shots_own(run: &Run) -> bool {
    run.kind == Kind::Job && matches!(run.source, Source::RunAt | Source::Backfill)
}

/// A one-shot's run is the only memory that it has fired, so the two go together or not at all.
///
/// Returns the jobs that are locked and may go, and the keys of the runs whose jobs may not.
async fn spent_one_shots(session: &mut Session, line: &str, runs: &[Run]) -> Result<(Vec<JobRow>, HashSet<String>)> {
    let own: Vec<&Run> = runs.iter().filter(|run| is_one_shots_own(run)).collect();
    let names = names(own.clone());
    let locked: HashSet<String> = session.try_lock_jobs(line, &names).await?.into_iter().collect();
    let busy = session.busy_jobs(line, &names).await?;
    let (spent, staying): (Vec<JobRow>, Vec<JobRow>) =
        session.jobs(line, &names, Read::Timing).await?.into_iter().partition(|job| {
            // A job that a file manages would be applied, and fired, again.
            let is_spent = job.status.state == JobState::Done && job.definition.managed_by.is_none();
            is_spent && locked.contains(&job.id.name) && !busy.contains(&job.id.name)
        });
    let needed = own.iter().filter(|run| staying.iter().any(|job| is_run_of(run, job)));
    Ok((spent, needed.map(|run| run.key.clone()).collect()))
}

/// The keys of the children whose parent stays, and of the last run of each job that others wait for.
async fn still_needed(session: &mut Session, runs: &[Run], cutoff: Time, now: Time) -> Result<HashSet<String>> {
    let parents = session.runs(&runs.iter().filter_map(|run| run.parent_key.as_deref()).collect::<Vec<_>>()).await?;
    let staying = parents.iter().filter(|parent| !parent.state.is_final() || parent.due_at > Some(cutoff));
    let staying: HashSet<&str> = keys(staying).into_iter().collect();
    let children = runs.iter().filter(|run| run.parent_key.as_deref().is_some_and(|parent| staying.contains(parent)));
    let mut needed: HashSet<String> = children.map(|run| run.key.clone()).collect();
    for job in session.parents_among(&runs.iter().map(|run| &run.job).collect::<Vec<_>>()).await? {
        needed.extend(session.last_ended_runs(&job, Filter::FiredBy(now), 1).await?.pop().map(|last| last.key));
    }
    Ok(needed)
}
