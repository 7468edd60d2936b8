//! Brings the rows of a flood's runs up to date, once the flood has reached its workers.

use std::time::Duration;

use anyhow::Result;

use crate::{Context, RepeatedTask};

/// Often enough to see every bulk release before it is due.
const POLL_EVERY: Duration = Duration::from_secs(4);
const WHILE_ANOTHER_COPIES: Duration = Duration::from_millis(250);

/// Scanners and trackers both repeat it. Until it is done, a scanner takes the gate for late and plans nothing for the
/// line, and a tracker does not see that a run was lost.
pub struct Floods;

impl RepeatedTask for Floods {
    const WHAT: &'static str = "recording a flood's releases";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        let store = &context.store;
        Ok(match store.next_bulk_release().await? {
            None => POLL_EVERY,
            Some((_, due_at)) if due_at > store.now() => store.time_until(due_at).min(POLL_EVERY),
            Some((id, _)) if store.copy_bulk_release(id).await? => Duration::ZERO,
            Some(_) => WHILE_ANOTHER_COPIES,
        })
    }
}
