//! The queue of runs whose change has consequences that have not been drawn yet.

use tickline_core::run::Run;

use crate::db::{Raw, Session, by_name, list, sql};
use crate::{BATCH_ROWS, Result};

impl Session {
    pub(crate) async fn settle_later(&mut self, runs: Vec<&Run>) -> Result<()> {
        self.raised.extend((!runs.is_empty()).then(|| self.store.signals.settle.clone()));
        let rows = runs.iter().map(|run| sql!("({},{})", run.job.line, run.key)).collect();
        self.insert(Raw("INSERT INTO tickline_unsettled (line, run_key)"), rows, Raw("")).await
    }

    /// Takes a batch off a line's queue, and returns its runs' keys. The caller has the line's duty to settle.
    pub(crate) async fn take_unsettled(&mut self, line: &str) -> Result<Vec<String>> {
        let queue =
            sql!("SELECT id, run_key FROM tickline_unsettled WHERE line = {} ORDER BY id LIMIT {}", line, BATCH_ROWS);
        let entries: Vec<(u64, String)> = self.map(queue, by_name!(id, run_key)).await?;
        let (ids, keys): (Vec<u64>, Vec<String>) = entries.into_iter().unzip();
        self.execute(sql!("DELETE u FROM tickline_unsettled u FORCE INDEX (PRIMARY) WHERE id IN {}", list(ids)))
            .await?;
        Ok(keys)
    }
}
