//! XXL-JOB's blocking strategies, which hold among a job's executions on one executor.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use tickline_worker::Failure;
use tokio::time::{Instant, timeout};

use super::delivery::{Delivery, again};
use super::job::Block;
use super::state::{Cause, Execution};

/// A run with more ahead of it waits in MySQL, so that one job's backlog does not take all the bridge's slots.
const WAIT_HERE_BEHIND: usize = 4;
/// The longest that a run waits at a stretch, here or there. Its execution must not look like an orphan meanwhile.
const LONGEST_WAIT: Duration = Duration::from_secs(45);
/// A longer wait is not taken out of the job's timeout.
const NEGLIGIBLE: Duration = Duration::from_millis(100);

impl Delivery<'_> {
    /// Returns when nothing is in the way of `execution`, or that has ended. A run that is snoozed keeps its place.
    pub(super) async fn take_turn(&self, execution: &Execution) -> Result<()> {
        let (board, address) = (&self.bridge.board, &execution.address);
        let ahead = board.read(|state| state.ahead_of(execution));
        match self.job.payload.block.filter(|_| !ahead.is_empty()) {
            None => Ok(()),
            Some(Block::DiscardLater) => {
                self.run.log(format_args!("Discarded: the job is still running on {address}"));
                self.give_up(Cause::Stopped).await;
                Err(Failure::nothing_to_do().into())
            }
            Some(Block::CoverEarly) => {
                self.run.log(format_args!("Killing the job's earlier execution on {address}"));
                join_all(ahead.into_iter().map(|log_id| self.bridge.cut(log_id, Cause::Covered))).await;
                Ok(())
            }
            Some(Block::SerialExecution) => self.queue(execution, ahead.len()).await,
        }
    }

    async fn queue(&self, execution: &Execution, ahead: usize) -> Result<()> {
        let why = format!("it waits for the job's earlier runs on {}", execution.address);
        self.run.log(format_args!("Queued: {why}"));
        if ahead > WAIT_HERE_BEHIND {
            return Err(again(Duration::from_millis(250 * ahead as u64).min(LONGEST_WAIT), why));
        }
        let patience = self.run.timeout().map_or(LONGEST_WAIT, |timeout| LONGEST_WAIT.min(timeout / 2));
        let since = Instant::now();
        let turn = self.bridge.board.until(|state| {
            let has_ended = state.entry(execution.log_id).is_none_or(|entry| entry.end.is_some());
            (has_ended || state.ahead_of(execution).is_empty()).then_some(())
        });
        // A new delivery has its whole timeout again.
        match timeout(patience, turn).await {
            Ok(()) if self.run.timeout().is_none() || since.elapsed() < NEGLIGIBLE => Ok(()),
            _ => Err(again(Duration::ZERO, why)),
        }
    }
}
