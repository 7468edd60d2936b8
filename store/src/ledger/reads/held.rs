//! The runs that workers have claimed.

use tickline_core::Time;

use crate::Result;
use crate::session::Session;
use crate::sql::sql;

#[derive(sqlx::FromRow)]
pub(crate) struct Held {
    pub(crate) key: String,
    pub(crate) worker: String,
    pub(crate) since: Time,
    pub(crate) stopping: bool,
}

impl Session {
    pub(crate) async fn held_runs(&mut self, line: &str) -> Result<Vec<Held>> {
        self.all(sql!(
            "SELECT run_key AS `key`, COALESCE(worker, '') AS worker, due_at AS since, stopping IS NOT NULL AS stopping \
             FROM tickline_runs FORCE INDEX (by_state) WHERE state IN ('queued', 'running') AND line = {}",
            line
        ))
        .await
    }
}
