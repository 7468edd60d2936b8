//! How the gate's release is recorded: on each run's row, or on a busy line as one row of `tickline_passes` for the
//! whole batch. A run that ends within seconds then has its release and its result written together.
//!
//! The gate writes that row while it holds its runs' locks, and whoever locks a `sent` run looks for one afterwards. So
//! every transaction sees the run as released, and only reads without a lock see it as `sent` for a few more seconds.

use std::collections::{BTreeMap, HashMap};

use chrono::TimeDelta;
use sqlx::FromRow;
use tickline_core::Time;
use tickline_core::run::Run;
use tickline_core::vocabulary::State;

use super::keys;
use super::row::TIME_BYTES;
use crate::db::{Raw, Session, Sql, by_name, list, sql};
use crate::{Result, Store};

/// By then most of its runs have their results. It is under `LOST_AFTER`, so no lost run is found later for it.
const COPY_AFTER: TimeDelta = TimeDelta::seconds(5);
/// A tracker counts as behind if its last result was this old when it wrote it, and it did so within the second time.
const TRACKER_LAG: TimeDelta = TimeDelta::seconds(2);
const TRACKER_AT_WORK: TimeDelta = TimeDelta::seconds(5);
/// The longest that a copy waits for such a tracker.
const LONGEST_WAIT: TimeDelta = TimeDelta::seconds(60);

/// How the gate records a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    /// On each run's row.
    Usual,
    /// In one row for the batch, which [`Store::copy_bulk_release`] must later copy to the runs.
    Heavy,
}

#[derive(FromRow)]
struct BulkRelease {
    passed_at: Time,
    /// Each run's key and delivery.
    #[sqlx(json)]
    runs: Vec<(String, u32)>,
}

impl Store {
    /// The bulk release that is next to be copied to its runs' rows, and when.
    ///
    /// It leaves out those whose results a tracker is still working its way to. Copying would only slow that down.
    pub async fn next_bulk_release(&self, now: Time) -> Result<Option<(u64, Time)>> {
        let mut session = self.session().await?;
        let mut behind: Vec<String> = Vec::new();
        loop {
            let select = sql!(
                "SELECT id, SUBSTRING_INDEX(first_key, '/', 1) AS line, GREATEST(passed_at, last_release_at) AS at \
                 FROM tickline_passes HAVING (line IN {}) IS NOT TRUE ORDER BY at LIMIT 1",
                list(&behind)
            );
            let next: Option<(u64, String, Time)> = session.map(select, by_name!(id, line, at)).await?.pop();
            let Some((id, line, at)) = next else { return Ok(None) };
            if now < at + COPY_AFTER || now > at + LONGEST_WAIT || !session.is_tracker_behind(&line, now).await? {
                return Ok(Some((id, at + COPY_AFTER)));
            }
            behind.push(line);
        }
    }

    /// Writes `released` to those of its runs that still say `sent`, and removes it. False if another process is
    /// doing that, or has done it.
    pub async fn copy_bulk_release(&self, id: u64) -> Result<bool> {
        let mut session = self.begin().await?;
        let release = sql!("FROM tickline_passes WHERE id = {}", id);
        let lock =
            sql!("SELECT SUBSTRING_INDEX(first_key, '/', 1) AS line, last_due_at {} FOR UPDATE SKIP LOCKED", release);
        let Some((line, last_due_at)): Option<(String, Option<Time>)> =
            session.map(lock, by_name!(line, last_due_at)).await?.pop()
        else {
            return session.commit().await.map(|()| false);
        };
        let is_needed = match last_due_at {
            Some(until) => !session.due_keys(&line, State::Sent, until, 1).await?.is_empty(),
            None => true,
        };
        if is_needed {
            let BulkRelease { passed_at, runs } = session.one(sql!("SELECT passed_at, runs {}", release)).await?;
            let mut by_delivery = BTreeMap::<u32, Vec<&str>>::new();
            runs.iter().for_each(|(key, delivery)| by_delivery.entry(*delivery).or_default().push(key));
            for (delivery, keys) in by_delivery {
                session.release_rows(&keys, sql!("state = 'sent' AND delivery = {}", delivery), passed_at).await?;
            }
        }
        session.execute(sql!("DELETE FROM tickline_passes WHERE id = {}", id)).await?;
        session.commit().await.map(|()| true)
    }
}

impl Session {
    /// What [`Run::release`] does, to `sent` runs that must be locked, far more cheaply than writing them back.
    pub(crate) async fn release_runs(&mut self, runs: &[Run], traffic: Traffic, now: Time) -> Result<()> {
        // Other runs wait for one that settles, and read its row without a lock.
        let (in_bulk, singly): (Vec<&Run>, Vec<&Run>) =
            runs.iter().partition(|run| traffic == Traffic::Heavy && !run.settles);
        if let Some(Bounds { keys, times }) = Bounds::of(in_bulk.iter().copied()) {
            let members: Vec<(&str, u32)> = in_bulk.iter().map(|run| (run.key.as_str(), run.delivery)).collect();
            let members = serde_json::to_string(&members).unwrap_or_default();
            let last_due_at = in_bulk.iter().filter_map(|run| run.due_at).max();
            let row = sql!("({},{},{},{},{},{},{})", keys.0, keys.1, times.0, times.1, last_due_at, now, members);
            let head = "INSERT INTO tickline_passes \
                        (first_key, last_key, first_release_at, last_release_at, last_due_at, passed_at, runs)";
            self.insert(Raw(head), vec![row], Raw("")).await?;
        }
        self.release_rows(&keys(singly), sql!("TRUE"), now).await
    }

    /// In a subquery, with the line from another table, MySQL would read that line's whole history.
    async fn is_tracker_behind(&mut self, line: &str, now: Time) -> Result<bool> {
        let select = sql!(
            "SELECT finished_at + INTERVAL {} SECOND < due_at FROM tickline_runs FORCE INDEX (by_state) \
             WHERE state = 'succeeded' AND line = {} AND due_at BETWEEN {} AND {} ORDER BY due_at DESC LIMIT 1",
            TRACKER_LAG.num_seconds(),
            line,
            now - TRACKER_AT_WORK,
            now
        );
        Ok(self.value::<Option<bool>>(select).await?.flatten().unwrap_or(false))
    }

    pub(crate) async fn has_bulk_releases(&mut self, line: &str) -> Result<bool> {
        let select = sql!("SELECT 1 FROM tickline_passes WHERE first_key LIKE {} LIMIT 1", format!("{line}/%"));
        Ok(self.value::<bool>(select).await?.is_some())
    }

    /// Locks the runs with these keys, and returns those that have not been released.
    pub(crate) async fn lock_unreleased(&mut self, keys: &[String]) -> Result<Vec<Run>> {
        let (released, others): (Vec<Run>, Vec<Run>) =
            self.lock_runs(keys).await?.into_iter().partition(|run| run.state == State::Released);
        // The rows of a bulk release still say `sent`, and an edit may make later runs wait for these, by reads without a lock.
        self.save_runs(&released).await?;
        Ok(others)
    }

    async fn release_rows(&mut self, keys: &[&str], condition: Sql, now: Time) -> Result<()> {
        let release = |keys| {
            sql!(
                "UPDATE tickline_runs FORCE INDEX (PRIMARY) SET state = 'released', committed = 1, \
                 due_at = GREATEST(release_at, CAST({} AS DATETIME(3))), released_at = due_at, \
                 spare = SUBSTRING(spare, 1 + {}) WHERE run_key IN {} AND {}",
                now,
                TIME_BYTES,
                keys,
                condition
            )
        };
        self.execute_in(keys, release).await.map(drop)
    }

    /// Marks as released those of `runs`, which must be locked, that were released in bulk.
    pub(super) async fn apply_bulk_releases(&mut self, runs: &mut [Run]) -> Result<()> {
        let is_sent = |run: &Run| run.state == State::Sent;
        let Some(Bounds { keys, times }) = Bounds::of(runs.iter().filter(|run| is_sent(run))) else { return Ok(()) };
        // Joined to itself, or MySQL would fetch the list of every row that it rejects.
        let select = sql!(
            "SELECT p.passed_at, p.runs FROM tickline_passes b STRAIGHT_JOIN tickline_passes p FORCE INDEX (PRIMARY) \
             ON p.id = b.id WHERE b.last_key >= {} AND b.first_key <= {} AND b.last_release_at >= {} \
             AND b.first_release_at <= {}",
            keys.0,
            keys.1,
            times.0,
            times.1
        );
        let releases: Vec<BulkRelease> = self.all(select).await?;
        let mut released = HashMap::new();
        for BulkRelease { passed_at, runs } in &releases {
            released.extend(runs.iter().map(|(key, delivery)| ((key.as_str(), *delivery), *passed_at)));
        }
        for run in runs.iter_mut().filter(|run| is_sent(run)) {
            if let Some(at) = released.get(&(run.key.as_str(), run.delivery)).copied() {
                run.release(at);
            }
        }
        Ok(())
    }
}

/// The first and the last of some runs' keys, and of their release times.
struct Bounds<'a> {
    keys: (&'a str, &'a str),
    times: (Time, Time),
}

impl<'a> Bounds<'a> {
    fn of(runs: impl Iterator<Item = &'a Run> + Clone) -> Option<Self> {
        let (keys, times) = (runs.clone().map(|run| run.key.as_str()), runs.map(|run| run.release_at));
        Some(Self { keys: (keys.clone().min()?, keys.max()?), times: (times.clone().min()?, times.max()?) })
    }
}
