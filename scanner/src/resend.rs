//! Sends again the runs that near their time and have not passed the gate.

use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::TimeDelta;
use tickline_core::vocabulary::State;
use tickline_service::{Context, Lanes, LineTask, RepeatedTask, observe};
use tickline_store::BATCH_ROWS;

use crate::plan::{announce, publish};

const POLL_EVERY: Duration = Duration::from_millis(250);
/// No run is sent again sooner than this after it was first sent.
const IDLE_POLL_EVERY: Duration = Duration::from_secs(1);
/// How long a long queue's first run must stay first before the queue counts as stuck, and not merely as busy.
const STUCK_AFTER: Duration = Duration::from_millis(700);
/// A database that takes longer over one batch is overloaded, and the gate is more likely slow than stuck. A long queue
/// then rests for some times the excess, since each run that is sent again costs as much as its release.
const SLOW_BATCH: Duration = Duration::from_millis(250);
const REST_PER_EXCESS: u32 = 8;
/// The records may be lost all the same, so a third of the time always goes to sending them.
const MOST_REST_PER_BATCH: u32 = 2;

pub(crate) struct Poll(Lanes<Resend>);

impl Poll {
    pub(crate) fn new(horizon: TimeDelta) -> Self {
        Self(Lanes::new(Resend { horizon, first: None }))
    }
}

impl RepeatedTask for Poll {
    const WHAT: &'static str = "looking for overdue runs";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        let lines = context.store.lines_with(&[State::Sent]).await?;
        for (line, _, due_at) in &lines {
            if due_at.is_some_and(|at| at <= context.store.now()) {
                self.0.wake(context, line);
            }
        }
        Ok(if lines.is_empty() { IDLE_POLL_EVERY } else { POLL_EVERY })
    }
}

#[derive(Clone)]
struct Resend {
    horizon: TimeDelta,
    /// The first overdue run, and when to believe that it is stuck.
    first: Option<(String, Instant)>,
}

impl LineTask for Resend {
    const WHAT: &'static str = "sending runs again";

    async fn run(&mut self, context: &Context, line: &str) -> Result<bool> {
        let store = &context.store;
        let mut keys = store.overdue(line, BATCH_ROWS + 1, store.now()).await?;
        // In a burst the gate is behind but moving, and sending its queue again would only slow it.
        if keys.len() > BATCH_ROWS {
            match &self.first {
                Some((key, stuck_at)) if *key == keys[0] && *stuck_at > Instant::now() => return Ok(false),
                Some((key, _)) if *key == keys[0] => {}
                _ => {
                    self.first = Some((keys.swap_remove(0), Instant::now() + STUCK_AFTER));
                    return Ok(false);
                }
            }
        }
        let (next, began) = (keys.get(BATCH_ROWS).cloned(), Instant::now());
        keys.truncate(BATCH_ROWS);
        let resent = store.resend(line, &keys, store.now()).await?;
        self.first = next.map(|next| (next, Instant::now() + rest_after(began.elapsed())));
        observe::changed(&resent.ended);
        if !resent.changed.is_empty() {
            // Here and not by the usual planning, as these very runs may be using up the line's budget.
            announce(context, store.replan(line, &resent.changed, self.horizon, store.now()).await?).await?;
        }
        if !resent.outbound.is_empty() {
            tracing::info!(line, runs = resent.outbound.len(), "sending runs again that have not reached a dispatcher");
        }
        publish(context, resent.outbound).await?;
        Ok(self.first.is_some())
    }
}

fn rest_after(batch: Duration) -> Duration {
    (batch.saturating_sub(SLOW_BATCH) * REST_PER_EXCESS).min(batch * MOST_REST_PER_BATCH)
}
