//! What is kept beside a run: its attempts.

use tickline_core::attempt::Attempt;

use crate::Result;
use crate::db::{Raw, Session, sql};

impl Session {
    /// An attempt that is already there stays as it is.
    pub(crate) async fn insert_attempts(&mut self, attempts: &[Attempt]) -> Result<()> {
        let rows = attempts.iter().map(|a| {
            sql!(
                "({},{},{},{},{},{},{},{},{})",
                a.key,
                a.delivery,
                a.worker,
                a.number,
                a.outcome,
                a.started_at,
                a.finished_at,
                a.error,
                a.result
            )
        });
        let head = "INSERT INTO tickline_attempts \
                    (run_key, delivery, worker, attempt, outcome, started_at, finished_at, error, result)";
        self.insert(Raw(head), rows.collect(), Raw("ON DUPLICATE KEY UPDATE attempt = attempt")).await
    }
}
