//! The loop that judges deadlines. It needs MySQL alone.

use std::time::Duration;

use anyhow::Result;
use chrono::TimeDelta;
use tickline_core::Time;
use tickline_service::{Context, RepeatedTask};
use tickline_store::alerts::UnscannedCursors;

use crate::round::{BUSY_PAUSE, ROUND};

/// How long a verdict waits for workers' reports that are behind: after its deadline, and after this process has
/// started, when a success of an hour ago may still lie in Kafka.
const PATIENCE: TimeDelta = TimeDelta::seconds(30);
const UNSCANNED_EVERY: TimeDelta = TimeDelta::seconds(2);

pub(crate) struct Deadlines {
    started_at: Time,
    unscanned: UnscannedCursors,
    unscanned_at: Time,
}

impl Deadlines {
    pub(crate) fn new(now: Time) -> Self {
        Self { started_at: now, unscanned: UnscannedCursors::default(), unscanned_at: now }
    }
}

impl RepeatedTask for Deadlines {
    const WHAT: &'static str = "judging deadlines";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        let (store, now) = (&context.store, context.store.now());
        if now - self.unscanned_at >= UNSCANNED_EVERY {
            self.unscanned_at = now;
            store.watch_unscanned_jobs(&mut self.unscanned, now).await?;
        }
        let patience_until = if now - self.started_at < PATIENCE { Time::UNIX_EPOCH } else { now - PATIENCE };
        Ok(if store.judge_deadlines(patience_until, store.now()).await? { BUSY_PAUSE } else { ROUND })
    }
}
