//! Takes back the runs that no worker will finish.

use chrono::TimeDelta;
use tickline_core::heartbeat::Worker;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Reason, State};
use tickline_core::{Time, attempt};

use crate::db::Session;
use crate::ledger::RunCursor;
use crate::{BATCH_ROWS, Result, Store};

/// A worker that started a run in its last moment has reported so within this time.
const REPORT_DELAY: TimeDelta = TimeDelta::seconds(2);

impl Store {
    /// Marks a line's silent workers offline and takes back their runs. Returns the workers, and the runs.
    pub async fn take_back_from_silent(&self, line: &str, now: Time) -> Result<(Vec<String>, Vec<Run>)> {
        let mut session = self.begin().await?;
        let progress = session.progress(line).await?;
        let held = session.held_runs(line).await?;
        let mut ids = session.live_workers(line).await?;
        ids.extend(held.iter().map(|held| held.worker.clone()));
        // Only suspects are locked: the others' rows are busy with their reports.
        let mut workers = session.workers(line, &ids).await?;
        let is_suspect = |worker: &mut Worker| !worker.is_live || progress.finds_silent(worker);
        let suspects: Vec<String> = workers.extract_if(.., is_suspect).map(|worker| worker.id).collect();
        workers.append(&mut session.lock_workers(line, &suspects).await?);
        let mut lost = Vec::new();
        for worker in workers.iter_mut().filter(|worker| worker.is_live && progress.finds_silent(worker)) {
            worker.is_live = false;
            lost.push(worker.id.clone());
        }
        session.mark_lost(line, &lost).await?;

        let is_abandoned =
            |id: &str, since| progress.finds_abandoned(workers.iter().find(|worker| worker.id == id), since);
        let keys: Vec<String> =
            held.into_iter().filter(|held| is_abandoned(&held.worker, held.since)).map(|held| held.key).collect();
        let still = |run: &Run| {
            run.state.is_held() && is_abandoned(run.worker.as_deref().unwrap_or_default(), run.due_at.unwrap_or(now))
        };
        Ok((lost, take_back(session, &keys, still, Reason::WorkerLost, now).await?))
    }

    /// Takes back a batch of the runs that were released before `before` and never claimed.
    ///
    /// The caller knows that the workers have read all that was published by then, and that their reports are in.
    pub async fn take_back_unclaimed(&self, line: &str, before: Time, now: Time) -> Result<Vec<Run>> {
        let mut session = self.begin().await?;
        let keys = session.due_keys(line, State::Released, before, BATCH_ROWS).await?;
        let still = |run: &Run| run.state == State::Released && run.due_at.is_some_and(|at| at <= before);
        take_back(session, &keys, still, Reason::LostInTransit, now).await
    }

    /// Ends those of a line's next unclaimed runs that no worker may start any more. `after` is where the walk goes on.
    pub async fn expire_unclaimed(&self, line: &str, after: &mut Option<RunCursor>, now: Time) -> Result<Vec<Run>> {
        let mut session = self.begin().await?;
        let deadline = session.progress(line).await?.seen_until - REPORT_DELAY;
        let keys = session.expired(line, deadline, after).await?;
        let runs = session.change_runs(&keys, |run| run.state == State::Released, |run| run.expire(now)).await?;
        session.commit().await.map(|()| runs)
    }
}

async fn take_back(
    mut session: Session,
    keys: &[String],
    still: impl Fn(&Run) -> bool,
    reason: Reason,
    now: Time,
) -> Result<Vec<Run>> {
    let mut attempts = Vec::new();
    let runs = session.change_runs(keys, still, |run| attempts.extend(attempt::take_back(run, reason, now))).await?;
    session.insert_attempts(&attempts).await?;
    session.commit().await.map(|()| runs)
}
