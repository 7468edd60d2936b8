//! The schedulers, behind what the workloads need of them. Each starts from empty tables and ends when dropped.

pub(crate) mod db_scheduler;
pub(crate) mod first_release;
pub(crate) mod fleet;
pub(crate) mod java;
pub(crate) mod quartz;
pub(crate) mod sdk;
pub(crate) mod tickline;

use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::TimeDelta;
use tickline_core::Time;

use crate::bed::POLL;
use crate::load::{Audit, Load, Start};
use crate::process::Processes;

/// What has not moved for this long is lost. It is well beyond the time in which Tickline takes a run back.
const STALL: Duration = Duration::from_secs(45);

pub(crate) trait Scheduler {
    /// How long before their first fire time this many jobs are inserted.
    fn notice(&self, jobs: u32) -> TimeDelta;

    /// Inserts the jobs from a client that the scheduler knows nothing of, and returns when they are committed.
    async fn add(&self, load: &Load) -> Result<()>;

    /// Returns when the scheduler has done what it does once for new jobs.
    async fn taken_in(&self) -> Result<()> {
        Ok(())
    }

    /// The starts since the last call.
    async fn starts(&mut self) -> Result<Vec<Start>>;

    /// How many runs before `until`, all of which have started, have no result in MySQL yet.
    async fn unrecorded(&self, until: Time) -> Result<usize>;

    /// How many runs before `until` the history lacks as successes. A system that keeps none lacks none.
    async fn missing_from_history(&self, _load: &Load, _until: Time) -> Result<usize> {
        Ok(0)
    }

    fn processes(&self) -> Processes;

    /// Waits until every run before `until` has started and has its result in MySQL, or nothing moves any more.
    /// Adds to `starts`, and returns how many results never came.
    async fn drain(&mut self, load: &Load, until: Time, starts: &mut Vec<Start>) -> Result<usize> {
        let unstarted = async || {
            starts.append(&mut self.starts().await?);
            // An audit takes processor time from the scheduler, so there is none while a count tells enough.
            Ok(match load.due_before(until).saturating_sub(starts.len()) {
                0 => load.audit(starts, until).lost,
                at_least => at_least,
            })
        };
        count_down(unstarted).await?;
        count_down(async || self.unrecorded(until).await).await
    }

    /// To follow [`Self::drain`], with what that returned.
    async fn audit(&self, load: &Load, until: Time, starts: &[Start], unrecorded: usize) -> Result<Audit> {
        let audit = load.audit(starts, until);
        Ok(Audit { lost: audit.lost.max(unrecorded).max(self.missing_from_history(load, until).await?), ..audit })
    }
}

/// A scheduler that keeps orders' timeouts, with the statements that an application would send it.
pub(crate) trait Shop: Scheduler {
    /// Each order's id, and the time of its timeout.
    fn place(orders: &[(u32, Time)]) -> String;

    fn cancel(id: u32) -> String;

    fn postpone(id: u32, to: Time) -> String;
}

/// Polls until the count is 0 or has stalled, and returns it.
pub(crate) async fn count_down(mut count: impl AsyncFnMut() -> Result<usize>) -> Result<usize> {
    let mut asked = Instant::now();
    let (mut left, mut moved) = (count().await?, asked);
    while left > 0 && moved.elapsed() < STALL {
        // A long count takes processor time from the scheduler.
        tokio::time::sleep(POLL.max(asked.elapsed() * 10).min(STALL / 10)).await;
        asked = Instant::now();
        let before = std::mem::replace(&mut left, count().await?);
        if left != before {
            moved = Instant::now();
        }
    }
    Ok(left)
}
