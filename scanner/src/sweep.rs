//! Slow walks that notice what changes no job's row: calendars, parents, deletions, and edits that hid themselves.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use chrono::TimeDelta;
use tickline_core::vocabulary::State;
use tickline_service::{Context, RepeatedTask, observe};
use tickline_store::{RunCursor, SweepCursor};

use crate::plan::announce;

const ROUND: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Sweep {
    horizon: TimeDelta,
    round: usize,
    jobs: SweepCursor,
    dependents: SweepCursor,
    orphans: HashMap<(String, State), Option<RunCursor>>,
}

impl Sweep {
    pub(crate) fn new(horizon: TimeDelta) -> Self {
        Self { horizon, ..Self::default() }
    }

    /// One line and state each time, so that the cost does not grow with the number of lines.
    async fn orphans(&mut self, context: &Context) -> Result<()> {
        let store = &context.store;
        let mut queues = store.lines_with(&[State::Sent, State::Waiting, State::Retrying]).await?;
        if !queues.is_empty() {
            let (line, state, _) = queues.swap_remove(self.round / 2 % queues.len());
            let cursor = self.orphans.entry((line.clone(), state)).or_default();
            observe::changed(&store.sweep_orphans(&line, state, cursor, store.now()).await?);
        }
        Ok(())
    }
}

impl RepeatedTask for Sweep {
    const WHAT: &'static str = "sweeping jobs";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        let store = &context.store;
        self.round += 1;
        let mut stale = store.jobs_with_edited_calendars().await?;
        match self.round % 4 {
            0 => stale.append(&mut store.sweep_jobs(&mut self.jobs, store.now()).await?),
            2 => stale.append(&mut store.sweep_dependents(&mut self.dependents, store.now()).await?),
            _ => self.orphans(context).await?,
        }
        let mut lines = BTreeMap::<String, Vec<String>>::new();
        for job in stale {
            lines.entry(job.line).or_default().push(job.name);
        }
        let mut rest = ROUND;
        for (line, names) in lines {
            let planned = store.replan(&line, &names, self.horizon, store.now()).await?;
            if planned.jobs > 0 {
                rest = Duration::ZERO;
            }
            announce(context, planned).await?;
        }
        Ok(rest)
    }
}
