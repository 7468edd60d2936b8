//! Takes back the runs that no worker will finish.
//!
//! Everything here goes by how far the tracker has read, never by the clock alone, so that an outage of Kafka or the
//! tracker's own lag is not taken for a dead worker or a lost run.

use chrono::TimeDelta;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Reason, State};
use tickline_core::{Time, attempt};

use crate::session::Session;
use crate::sql::{Raw, sql};
use crate::table::lines::Progress;
use crate::table::runs::{Batch, RunCursor, borrowed};
use crate::table::workers::{DEFAULT_GRACE, Worker};
use crate::{BATCH_ROWS, Result, Store};

/// A worker that started a run in its last moment has reported so within this time.
const REPORT_DELAY: TimeDelta = TimeDelta::seconds(2);

impl Store {
    /// Marks a line's silent workers offline and takes back their runs. Returns the workers, and the runs.
    pub async fn take_back_from_silent(&self, line: &str, now: Time) -> Result<(Vec<String>, Vec<Run>)> {
        let mut session = self.begin().await?;
        let Progress { seen_until, steady_since } = session.progress(line).await?;
        let is_past = |since: Time, grace: TimeDelta| since.max(steady_since) + grace <= seen_until;
        let held = session.held_runs(line).await?;
        let live =
            sql!("SELECT worker FROM tickline_heartbeats WHERE state IN ('online', 'draining') AND line = {}", line);
        let mut ids: Vec<String> = session.rows(live).await?;
        ids.extend(held.iter().map(|held| held.worker.clone()));
        // Only suspects are locked: the others' rows are busy with their reports.
        let mut workers = session.workers(line, &borrowed(&ids)).await?;
        let is_suspect = |worker: &mut Worker| !worker.is_live || is_past(worker.seen_at, worker.grace);
        let suspects: Vec<String> = workers.extract_if(.., is_suspect).map(|worker| worker.id).collect();
        workers.append(&mut session.lock_workers(line, &borrowed(&suspects)).await?);
        let mut lost = Vec::new();
        for worker in workers.iter_mut().filter(|worker| worker.is_live && is_past(worker.seen_at, worker.grace)) {
            worker.is_live = false;
            lost.push(worker.id.clone());
        }
        let mark = |ids| {
            sql!(
                "UPDATE tickline_heartbeats FORCE INDEX (PRIMARY) SET state = 'offline', lost = 1 WHERE line = {} AND worker IN {}",
                line,
                ids
            )
        };
        session.execute_in(&borrowed(&lost), mark).await?;

        // A claim is a sign of life too, also from a worker that is offline or has never sent a heartbeat.
        let is_abandoned = |id: &str, since: Time| match workers.iter().find(|worker| worker.id == id) {
            Some(worker) => !worker.is_live && is_past(since, worker.grace),
            None => is_past(since, DEFAULT_GRACE),
        };
        let keys: Vec<&str> =
            held.iter().filter(|held| is_abandoned(&held.worker, held.since)).map(|held| held.key.as_str()).collect();
        let still = |run: &Run| {
            run.state.is_held() && is_abandoned(run.worker.as_deref().unwrap_or_default(), run.due_at.unwrap_or(now))
        };
        let runs = take_back(&mut session, &keys, still, Reason::WorkerLost, now).await?;
        session.commit().await?;
        Ok((lost, runs))
    }

    /// Takes back a batch of the runs that were released before `before` and never claimed.
    ///
    /// The caller knows that the workers have passed all that was published by then, and that their reports are in.
    pub async fn take_back_unclaimed(&self, line: &str, before: Time, now: Time) -> Result<Vec<Run>> {
        let mut session = self.begin().await?;
        let keys = session.due_keys(line, State::Released, before, BATCH_ROWS).await?;
        let still = |run: &Run| run.state == State::Released && run.due_at.is_some_and(|at| at <= before);
        let runs = take_back(&mut session, &borrowed(&keys), still, Reason::LostInTransit, now).await?;
        session.commit().await?;
        Ok(runs)
    }

    /// Ends those of a line's next unclaimed runs that no worker may start any more. `after` is where the walk goes on.
    pub async fn expire_unclaimed(&self, line: &str, after: &mut Option<RunCursor>, now: Time) -> Result<Vec<Run>> {
        let mut session = self.begin().await?;
        let deadline = session.progress(line).await?.seen_until - REPORT_DELAY;
        let next: Vec<(String, Option<Time>)> =
            session.walk_runs(Raw("r.expires_at"), line, State::Released, after).await?;
        let keys: Vec<&str> =
            next.iter().filter(|(.., at)| at.is_some_and(|at| at < deadline)).map(|(key, _)| key.as_str()).collect();
        let mut batch = Batch::default();
        batch.lock(&mut session, &keys).await?;
        batch.runs_mut().filter(|run| run.state == State::Released).for_each(|run| run.expire(now));
        let runs = batch.save(&mut session).await?;
        session.commit().await?;
        Ok(runs)
    }
}

async fn take_back(
    session: &mut Session,
    keys: &[&str],
    still: impl Fn(&Run) -> bool,
    reason: Reason,
    now: Time,
) -> Result<Vec<Run>> {
    let mut batch = Batch::default();
    batch.lock(session, keys).await?;
    let attempts: Vec<_> =
        batch.runs_mut().filter(|run| still(run)).filter_map(|run| attempt::take_back(run, reason, now)).collect();
    session.insert_attempts(&attempts).await?;
    batch.save(session).await
}
