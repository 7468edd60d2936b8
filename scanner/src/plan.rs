//! Plans each line's new, edited and due jobs.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::TimeDelta;
use tickline_core::Time;
use tickline_service::records::{Parcel, acknowledged};
use tickline_service::{Context, Lanes, LineTask, RepeatedTask, observe};
use tickline_store::{BATCH_ROWS, Outbound, Planned, ScanCursor};
use tokio::sync::{Notify, watch};

use crate::budget::Budget;

/// A job that is due at once waits half of this, on average, to be noticed.
const POLL_EVERY: Duration = Duration::from_millis(50);
/// An application that has inserted one such job is likely to insert more, so for a while the scanner looks oftener.
const EAGER_POLL_EVERY: Duration = Duration::from_millis(5);
const EAGER_FOR: TimeDelta = TimeDelta::seconds(10);
const MARK_EVERY: Duration = Duration::from_secs(2);
/// A line whose oldest due job is no older than this is being kept up with.
const KEEPING_UP: TimeDelta = TimeDelta::seconds(1);

/// Finds the lines that have jobs to plan, in one statement however many there are.
pub(crate) struct Poll {
    lanes: Lanes<Plan>,
    horizon: TimeDelta,
    known: HashSet<String>,
    new_line: Arc<Notify>,
    marked: Instant,
    last_urgent: watch::Receiver<Time>,
}

impl Poll {
    pub(crate) fn new(horizon: TimeDelta, new_line: Arc<Notify>) -> Self {
        let ((urgent, last_urgent), budget) = (watch::channel(Time::UNIX_EPOCH), Budget::default());
        let plan = Plan { horizon, cursor: None, limit: BATCH_ROWS, has_backlog: false, budget, urgent };
        Self { lanes: Lanes::new(plan), horizon, known: HashSet::new(), new_line, marked: Instant::now(), last_urgent }
    }
}

impl RepeatedTask for Poll {
    const WHAT: &'static str = "looking for due jobs";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        let began = Instant::now();
        let lines = context.store.lines_to_plan().await?;
        // With many lines, or a busy database, looking oftener would cost more than it gains.
        let eager = (began.elapsed() * 5).clamp(EAGER_POLL_EVERY, POLL_EVERY);
        let now = context.store.now();
        for (line, due_at) in &lines {
            if !self.known.contains(line) {
                self.known.insert(line.clone());
                self.new_line.notify_one();
            }
            if due_at.is_some_and(|at| at <= now) {
                self.lanes.wake(context, line);
            }
        }
        if self.marked.elapsed() >= MARK_EVERY {
            let current = lines.iter().filter(|(_, due_at)| due_at.is_none_or(|at| at > now - KEEPING_UP));
            let current: Vec<&str> = current.map(|(line, _)| line.as_str()).collect();
            // A job comes due half a horizon before its next unplanned occurrence.
            context.store.mark_planned(&current, now + self.horizon.min(Budget::SHORT_HORIZON) / 2).await?;
            self.marked = Instant::now();
        }
        Ok(if now < *self.last_urgent.borrow() + EAGER_FOR { eager } else { POLL_EVERY })
    }
}

#[derive(Clone)]
struct Plan {
    horizon: TimeDelta,
    cursor: Option<ScanCursor>,
    /// Jobs that make many runs each fill a transaction early, so fewer are locked the next time.
    limit: usize,
    /// The last batch was full. A transaction keeps only one of MySQL's cores busy, so two then run at a time.
    has_backlog: bool,
    budget: Budget,
    /// When a run was last planned that only the wait for a poll had made late.
    urgent: watch::Sender<Time>,
}

impl LineTask for Plan {
    const WHAT: &'static str = "planning jobs";

    async fn run(&mut self, context: &Context, line: &str) -> Result<bool> {
        let store = &context.store;
        let Some(horizon) = self.budget.horizon(store, line, self.horizon).await? else { return Ok(false) };
        let (now, limit, cursor) = (store.now(), self.limit, self.cursor.as_ref());
        let beyond = if self.has_backlog { store.scan_past(line, cursor, limit, now).await? } else { None };
        let plan = |after| store.plan_due(line, after, limit, horizon, now);
        let (first, second) = tokio::join!(plan(cursor), async { Some(plan(Some(beyond.as_ref()?)).await) });
        self.has_backlog = true;
        // What one batch has committed is published even if the other failed.
        let mut outcome = Ok(());
        for planned in std::iter::once(first).chain(second) {
            outcome = outcome.and(self.take(context, planned).await);
        }
        outcome.map(|()| self.cursor.is_some())
    }
}

impl Plan {
    /// The cursor follows the batches only up to the first that was not full, so that it skips no job that was left.
    async fn take(&mut self, context: &Context, planned: tickline_store::Result<Planned>) -> Result<()> {
        let follows_full_batch = std::mem::take(&mut self.has_backlog);
        let mut planned = planned?;
        let now = context.store.now();
        self.budget.spend(planned.jobs, planned.outbound.iter().map(|run| run.release_at), now);
        if planned.jobs < BATCH_ROWS && planned.outbound.iter().any(|run| run.release_at <= now) {
            self.urgent.send_replace(now);
        }
        if follows_full_batch {
            let is_crowded = planned.outbound.len() > 2 * BATCH_ROWS;
            self.limit = if is_crowded { planned.jobs + 8 } else { self.limit * 2 }.min(BATCH_ROWS);
            self.has_backlog = planned.jobs == BATCH_ROWS;
            self.cursor = planned.more.take();
        }
        announce(context, planned).await
    }
}

/// Logs what planning found, and publishes its runs.
pub(crate) async fn announce(context: &Context, planned: Planned) -> Result<()> {
    for (job, error) in &planned.invalid {
        tracing::warn!(%job, error, "job is invalid");
    }
    observe::changed(&planned.ended);
    publish(context, planned.outbound).await
}

/// Publishes runs that are committed as `sent`. What Kafka does not take is sent again from MySQL.
pub(crate) async fn publish(context: &Context, runs: Vec<Outbound>) -> Result<()> {
    let (now, mut sent) = (context.store.now(), Vec::new());
    for run in runs {
        tracing::debug!(run.key = run.run.key, delivery = run.run.delivery, "run sent");
        observe::spans::scanned(&run.run, now);
        sent.push(context.publisher.send(Parcel::of(run)?.delayed(&context.kafka.topics, now)));
    }
    acknowledged(sent).await
}
