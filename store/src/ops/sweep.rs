//! Finds the changes that no row announced to the scanner: of calendars, of parents, hidden edits and deletions.

use std::collections::BTreeSet;

use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::plan::{JobRow, calendar_hash, graph_hash};
use tickline_core::run::Run;
use tickline_core::vocabulary::{Reason, State};

use crate::config::by_line;
use crate::config::jobs::{self, Read};
use crate::db::{Named, Sql, by_name, sql};
use crate::ledger::{Batch, RunCursor, names};
use crate::{BATCH_ROWS, Result, Store, keep_a_batch_of};

/// Where a slow walk over a table goes on. The default is the start.
#[derive(Clone, Debug, Default)]
pub struct SweepCursor(JobId);

impl SweepCursor {
    fn condition(&self) -> Sql {
        sql!("(line > {} OR (line = {} AND name > {}))", self.0.line, self.0.line, self.0.name)
    }

    fn opposite(&self) -> Sql {
        sql!("(line < {} OR (line = {} AND name <= {}))", self.0.line, self.0.line, self.0.name)
    }

    fn advance(&mut self, last: Option<&JobId>) {
        self.0 = last.cloned().unwrap_or_default();
    }
}

impl Store {
    /// Jobs that were planned with a calendar as it no longer is.
    pub async fn jobs_with_edited_calendars(&self) -> Result<Vec<JobId>> {
        let mut session = self.session().await?;
        let statement = sql!(
            "SELECT calendar, planned_calendar FROM tickline_jobs WHERE calendar IS NOT NULL \
             GROUP BY calendar, planned_calendar"
        );
        let planned: Vec<(String, u64)> = session.map(statement, by_name!(calendar, planned_calendar)).await?;
        let calendars = session.calendars(&planned.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>()).await?;
        let mut jobs = Vec::new();
        for (name, hash) in
            planned.iter().filter(|(name, hash)| calendar_hash(calendars.named(name).as_deref()) != *hash)
        {
            let statement = sql!(
                "SELECT line, name FROM tickline_jobs FORCE INDEX (by_calendar) \
                 WHERE calendar = {} AND planned_calendar = {} AND planned_version > 0 LIMIT {}",
                name,
                hash,
                BATCH_ROWS
            );
            jobs.append(&mut session.job_ids(statement).await?);
        }
        Ok(jobs)
    }

    /// Of the next jobs with parents, those that a change elsewhere in their graph has made valid or invalid.
    pub async fn sweep_dependents(&self, cursor: &mut SweepCursor, now: Time) -> Result<Vec<JobId>> {
        let mut session = self.session().await?;
        let statement = sql!(
            "SELECT line, name FROM tickline_dependencies WHERE {} GROUP BY line, name ORDER BY line, name LIMIT {}",
            cursor.condition(),
            BATCH_ROWS
        );
        let dependents: Vec<JobId> = session.job_ids(statement).await?;
        cursor.advance(dependents.get(BATCH_ROWS - 1));
        let errors = session.graph(dependents.clone(), now).await?.faults(&dependents, now);
        let mut changed = Vec::new();
        for (line, names) in by_line(&dependents) {
            let rows = session.jobs(line, &names, Read::Timing).await?;
            let differs = |row: &&JobRow| graph_hash(errors.get(&row.id).map(String::as_str)) != row.status.graph_hash;
            changed.extend(rows.iter().filter(differs).map(|row| row.id.clone()));
            // Checked again under the lock, as the job may be inserted again at any moment.
            for gone in names.iter().filter(|name| !rows.iter().any(|row| row.id.name == **name)) {
                let mut cleanup = self.begin().await?;
                let edges =
                    sql!("SELECT 1 FROM tickline_dependencies WHERE line = {} AND name = {} FOR UPDATE", line, gone);
                cleanup.fetch(edges).await?;
                if cleanup.jobs(line, &[gone], Read::Timing).await?.is_empty() {
                    cleanup.replace_edges(line, &[(gone, Vec::new())]).await?;
                }
                cleanup.commit().await?;
            }
        }
        Ok(changed)
    }

    /// Of the next jobs, those whose edit went unannounced because it also wrote `scan_at`, and those whose
    /// fire times new zone data has moved. On its way it forgets the watched jobs that are gone.
    pub async fn sweep_jobs(&self, cursor: &mut SweepCursor, now: Time) -> Result<Vec<JobId>> {
        let mut session = self.session().await?;
        let from = cursor.condition();
        let statement = sql!(
            "SELECT line, name, {} AS bytes FROM tickline_jobs FORCE INDEX (PRIMARY) WHERE {} ORDER BY line, name LIMIT {}",
            *jobs::BYTES,
            from,
            BATCH_ROWS
        );
        let mut next: Vec<(JobId, u32)> =
            session.map(statement, |row| Ok((row.job_id()?, row.named("bytes")?))).await?;
        let found = next.len();
        keep_a_batch_of(&mut next, |(_, bytes)| *bytes as usize);
        cursor.advance(next.last().map(|(id, _)| id).filter(|_| found == BATCH_ROWS || next.len() < found));
        let is_last = cursor.0 == JobId::default();
        let passed = if is_last { from.clone() } else { sql!("{} AND {}", from, cursor.opposite()) };
        session.forget_unwatched_jobs(passed).await?;
        let mut rows = session.first_jobs(from, next.len()).await?;
        rows.retain(|row| row.status.scan_at.is_none_or(|at| at > now));
        let calendars = session.calendars_of(&rows).await?;
        let has_moved = |row: &JobRow| tickline_core::zone_change::has_moved(row, calendars.of(&row.definition), now);
        rows.retain(|row| row.definition.hash(&row.id) != row.status.hash || has_moved(row));
        Ok(rows.into_iter().map(|row| row.id).collect())
    }

    /// Withdraws the unreleased runs and pending retries of deleted jobs, among a line's next runs in `state`.
    ///
    /// The gate would do it at their time; this shows it in the history sooner. `after` is where the walk goes on.
    pub async fn sweep_orphans(
        &self,
        line: &str,
        state: State,
        after: &mut Option<RunCursor>,
        now: Time,
    ) -> Result<Vec<Run>> {
        let mut session = self.begin().await?;
        let (orphans, mut batch) = (session.orphans(line, state, after).await?, Batch::default());
        batch.lock(&mut session, &orphans).await?;
        // Looked up again under the locks: the job may be back, and planned with these very runs.
        let names = names(batch.runs.values());
        let back: BTreeSet<JobId> =
            session.jobs(line, &names, Read::Timing).await?.into_iter().map(|row| row.id).collect();
        for run in batch.runs.values_mut().filter(|run| run.state == state && !back.contains(&run.job)) {
            run.end(State::Cancelled, Some(Reason::JobDeleted), now);
        }
        let ended = batch.save(&mut session).await?;
        session.commit().await?;
        Ok(ended)
    }
}
