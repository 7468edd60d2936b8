//! Removes ended runs, with all that is kept beside them.

use std::collections::HashSet;

use tickline_core::Time;
use tickline_core::run::Run;

use super::keys;
use crate::Result;
use crate::db::{Named, Raw, Session, by_name, list, sql};

const SUBTASKS_AT_ONCE: u64 = 5_000;

impl Session {
    /// `runs` must be locked. Returns false if they stay for now, as they have too many subtasks for one transaction.
    pub(crate) async fn remove_runs(&mut self, line: &str, runs: &[&Run]) -> Result<bool> {
        let tried = keys(runs.iter().copied().filter(|run| run.was_released || run.delivery > 1));
        // Looking for each run's rows costs even where the line has none.
        let any = |table| {
            sql!("EXISTS (SELECT 1 FROM {} WHERE run_key LIKE {}) AS {}", Raw(table), format!("{line}/%"), Raw(table))
        };
        let select =
            sql!("SELECT {}, {}, {}", any("tickline_subtasks"), any("tickline_attempts"), any("tickline_logs"));
        let has_rows = self.fetch(select).await?.pop().ok_or(sqlx::Error::RowNotFound)?;
        let subtasks =
            sql!("DELETE FROM tickline_subtasks WHERE run_key IN {} LIMIT {}", list(&tried), SUBTASKS_AT_ONCE);
        if has_rows.named("tickline_subtasks")? && self.execute(subtasks).await? >= SUBTASKS_AT_ONCE {
            return Ok(false);
        }
        for table in ["tickline_attempts", "tickline_logs"] {
            self.delete_by_key(Raw(table), if has_rows.named(table)? { &tried } else { &[] }).await?;
        }
        self.delete_by_key(Raw("tickline_runs"), &keys(runs.iter().copied())).await.map(|()| true)
    }

    /// Starts the retention of ended runs, which must be locked, anew.
    pub(crate) async fn keep_runs(&mut self, runs: Vec<&Run>, now: Time) -> Result<()> {
        self.note_undone_ends(&runs).await?;
        let postpone =
            |keys| sql!("UPDATE tickline_runs FORCE INDEX (PRIMARY) SET due_at = {} WHERE run_key IN {}", now, keys);
        self.execute_in(&keys(runs), postpone).await.map(drop)
    }

    /// Each name and version that a run of these jobs has.
    pub(crate) async fn versions_in_use(&mut self, line: &str, names: &[&str]) -> Result<HashSet<(String, u32)>> {
        let from = sql!("FROM tickline_runs FORCE INDEX (by_job) WHERE line = {}", line);
        let select = |names| sql!("SELECT DISTINCT name, version {} AND name IN {}", from, names);
        self.map_in(names, select, by_name!(name, version)).await
    }

    /// Deletes the rows of some runs from a table whose primary key starts with `run_key`.
    pub(super) async fn delete_by_key(&mut self, table: Raw, keys: &[&str]) -> Result<()> {
        // Only this form takes an index hint, and a scan of a small table would wait for others' rows.
        let delete = |keys| sql!("DELETE t FROM {} t FORCE INDEX (PRIMARY) WHERE run_key IN {}", table, keys);
        self.execute_in(keys, delete).await.map(drop)
    }
}
