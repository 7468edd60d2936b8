//! What is kept beside a run: its attempts and their logs.

use tickline_core::attempt::Attempt;
use tickline_schemas::{LogChunk, limits};

use crate::Result;
use crate::session::Session;
use crate::sql::{Raw, sql};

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

    /// A piece that is already there is not added again.
    pub(crate) async fn append_logs(&mut self, chunks: Vec<&LogChunk>) -> Result<()> {
        let rows = chunks.into_iter().filter_map(|chunk| {
            // The slack is for the mark that ends a log which its worker has cut.
            let room = (limits::LOG_BYTES + 64).checked_sub(chunk.offset as usize)?;
            let text = limits::cut_text(chunk.text.clone(), room);
            Some(sql!("({},{},{},{})", chunk.key, chunk.delivery, chunk.offset as usize + text.len(), text))
        });
        let tail = "ON DUPLICATE KEY UPDATE log = IF(VALUES(end_offset) > end_offset, CONCAT(log, VALUES(log)), log), \
                    end_offset = GREATEST(end_offset, VALUES(end_offset))";
        self.insert(Raw("INSERT INTO tickline_logs (run_key, delivery, end_offset, log)"), rows.collect(), Raw(tail))
            .await
    }
}
