//! The runs by which deadlines are judged.

use tickline_core::Time;
use tickline_core::deadline::RUNS_AT_ONCE;
use tickline_core::definition::JobId;
use tickline_core::run::Run;

use crate::Result;
use crate::db::{Literal, Named, Session, Sql, sql, unions};
use crate::ledger::row::{self, COLUMNS};

/// A stretch is the last row before a time that it covers, but for runs that were asked for meanwhile.
const ROWS_BEFORE: usize = 10;

/// Selects `columns` of a job's open or ended runs. `rest` is a condition and further clauses.
pub(super) fn of_job(columns: impl Literal, job: &JobId, is_open: bool, rest: Sql) -> Sql {
    sql!(
        "SELECT {} FROM tickline_runs FORCE INDEX (by_job) WHERE line = {} AND name = {} AND is_open = {} AND {}",
        columns,
        job.line,
        job.name,
        is_open,
        rest
    )
}

impl Session {
    /// For each job and time, what [`tickline_core::deadline::Watch::runs`] asks for.
    pub(crate) async fn runs_from(&mut self, starts: &[(&JobId, Time)]) -> Result<Vec<Vec<Run>>> {
        let selects = |(index, (job, from)): (usize, &(&JobId, Time))| {
            let columns = sql!("{} AS place, {}", index, COLUMNS);
            let next = sql!("kind = 'job' AND fire_at >= {} ORDER BY fire_at LIMIT {}", from, RUNS_AT_ONCE);
            let before = sql!("fire_at < {} ORDER BY fire_at DESC LIMIT {}", from, ROWS_BEFORE);
            let stretch =
                sql!("SELECT * FROM ({}) r WHERE skipped_until >= {}", of_job(&columns, job, false, before), from);
            [of_job(&columns, job, true, next.clone()), of_job(&columns, job, false, next), stretch]
        };
        let mut found = vec![Vec::new(); starts.len()];
        for statement in unions(starts.iter().enumerate().flat_map(selects)) {
            for row in self.fetch(statement).await? {
                found[row.named::<u32>("place")? as usize].push(row::read(&row)?);
            }
        }
        Ok(found)
    }
}
