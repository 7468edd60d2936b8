//! Clears bulk releases away, and writes them to the runs that have no result by then.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Notify;

use crate::{Context, RepeatedTask, Role};

/// Often enough to see every bulk release before it is due.
const POLL_EVERY: Duration = Duration::from_secs(4);
const WHILE_ANOTHER_COPIES: Duration = Duration::from_millis(250);

/// Scanners and trackers both repeat it. Until it is done, a scanner takes such runs for overdue, and a tracker does not
/// see that one was lost.
pub struct Floods;

impl RepeatedTask for Floods {
    const WHAT: &'static str = "recording bulk releases";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        let store = &context.store;
        // What a dead dispatcher has released will have no result, so there is nothing to wait for.
        let is_urgent = context.twins.since_death(Role::Dispatcher).is_some();
        Ok(match store.next_bulk_release(store.now()).await? {
            None => POLL_EVERY,
            Some((_, due_at)) if due_at > store.now() && !is_urgent => store.time_until(due_at).min(POLL_EVERY),
            Some((id, _)) if store.copy_bulk_release(id).await? => Duration::ZERO,
            Some(_) => WHILE_ANOTHER_COPIES,
        })
    }

    fn waker(&self, context: &Context) -> Arc<Notify> {
        context.twins.on_death()
    }
}
