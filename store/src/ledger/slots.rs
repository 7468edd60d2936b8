//! The runs that wait for a limit or count against one. A slot is written with its run, so it cannot leak.

use tickline_core::limit::{Allowance, Usage};
use tickline_core::run::Run;
use tickline_core::vocabulary::Slot;

use super::keys;
use crate::db::{Raw, Session, by_name, sql};
use crate::{BATCH_ROWS, Result};

impl Session {
    pub(crate) async fn usage(&mut self, line: &str) -> Result<Vec<Usage>> {
        let select = sql!(
            "SELECT handler, SUM(phase = 'unstarted') AS unstarted, SUM(phase = 'running') AS running \
             FROM tickline_slots WHERE phase IN ('unstarted', 'running') AND line = {} GROUP BY handler",
            line
        );
        self.map(select, by_name!(Usage { handler, unstarted, running })).await
    }

    /// The longest-waiting throttled runs, as many as there is room for.
    pub(crate) async fn throttled_keys(&mut self, line: &str, allowance: &Allowance) -> Result<Vec<String>> {
        let handlers: Vec<String> = self
            .values(sql!(
                "SELECT handler FROM tickline_slots WHERE phase = {} AND line = {} GROUP BY phase, line, handler",
                Slot::Throttled,
                line
            ))
            .await?;
        let mut keys = Vec::new();
        for handler in handlers.iter().filter(|handler| allowance.room(handler) > 0) {
            let statement = sql!(
                "SELECT run_key FROM tickline_slots FORCE INDEX (by_phase) WHERE phase = {} AND line = {} AND handler = {} \
                 ORDER BY release_at, run_key LIMIT {}",
                Slot::Throttled,
                line,
                handler,
                BATCH_ROWS.min(allowance.room(handler) as usize)
            );
            keys.append(&mut self.values(statement).await?);
        }
        Ok(keys)
    }

    pub(super) async fn write_slots(&mut self, runs: &[Run]) -> Result<()> {
        let row =
            |run: &Run| Some(sql!("({},{},{},{},{})", run.key, run.job.line, run.handler, run.slot()?, run.release_at));
        let head = Raw("INSERT INTO tickline_slots (run_key, line, handler, phase, release_at)");
        let tail = Raw("ON DUPLICATE KEY UPDATE phase = VALUES(phase), handler = VALUES(handler)");
        self.insert(head, runs.iter().filter_map(row).collect(), tail).await?;
        let freed = keys(runs.iter().filter(|run| run.limited && run.slot().is_none()));
        self.delete_by_key(Raw("tickline_slots"), &freed).await
    }
}
