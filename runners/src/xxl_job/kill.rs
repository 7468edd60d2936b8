//! Killing executions, among them the orphans: those whose runs ended while no bridge held them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Shared;
use super::state::{Cause, End, Execution, Note};

const TRY_EVERY: Duration = Duration::from_secs(2);
const SWEEP_EVERY: Duration = Duration::from_secs(10);
/// Sweeps are counted, and not time, so that an outage of Kafka makes no orphans.
const ORPHAN_AFTER_SWEEPS: u32 = 12;

impl Shared {
    /// Ends an execution, whoever holds it.
    pub(super) async fn cut(self: &Arc<Self>, log_id: i64, cause: Cause) {
        self.board.write(Note::Ended { log_id, end: End::Cut(cause) }).await;
        self.kill(log_id).await;
    }

    /// Does nothing unless all bridges agree that the execution is cut. Waits for the first try only.
    pub(super) async fn kill(self: &Arc<Self>, log_id: i64) {
        let entry = self.board.read(|state| state.entry(log_id).filter(|entry| entry.needs_kill()).cloned());
        if let Some(entry) = entry
            && self.executors.kill(&entry.execution).await.is_err()
        {
            tokio::spawn(self.clone().kill_again(entry.execution));
        }
    }

    pub(super) fn kill_later(self: &Arc<Self>, log_id: i64) {
        let bridge = self.clone();
        tokio::spawn(async move { bridge.kill(log_id).await });
    }

    /// For an execution that another bridge may have cut, and died before its kill. A second kill does no harm.
    pub(super) fn kill_once_more(self: &Arc<Self>, log_id: i64) {
        let may_be_running = self.board.read(|state| {
            state.entry(log_id).is_some_and(|entry| entry.needs_kill() && state.registry.has(&entry.execution.address))
        });
        if may_be_running {
            self.kill_later(log_id);
        }
    }

    async fn kill_again(self: Arc<Self>, execution: Execution) {
        let since = Instant::now();
        loop {
            sleep(TRY_EVERY).await;
            let Err(error) = self.executors.kill(&execution).await else { return };
            if since.elapsed() >= self.options.executor_grace {
                let (Execution { address, job, .. }, error) = (execution, format!("{error:#}"));
                return tracing::warn!(
                    address,
                    job,
                    error,
                    "cannot kill an execution; it goes on if its executor lives"
                );
            }
        }
    }

    pub(super) async fn kill_orphans(self: &Arc<Self>) -> Infallible {
        // By an execution's id and its holder's last note, how many sweeps have seen no newer one.
        let mut unchanged = HashMap::<(i64, i64), u32>::new();
        loop {
            sleep(SWEEP_EVERY).await;
            if !unchanged.is_empty() {
                self.board.write(Note::Mark).await;
            }
            unchanged.keys().for_each(|(log_id, _)| self.kill_once_more(*log_id));
            unchanged = self.board.read(|state| {
                let open = state.open().map(|entry| (entry.execution.log_id, entry.renewed));
                open.map(|open| (open, unchanged.get(&open).map_or(0, |sweeps| sweeps + 1))).collect()
            });
            for (&(log_id, _), _) in unchanged.iter().filter(|(_, sweeps)| **sweeps >= ORPHAN_AFTER_SWEEPS) {
                tracing::info!(log_id, "ending an execution that no bridge holds");
                self.board.write(Note::Ended { log_id, end: End::Cut(Cause::Stopped) }).await;
                self.kill_later(log_id);
            }
        }
    }
}
