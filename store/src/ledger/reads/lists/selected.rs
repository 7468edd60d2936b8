//! The runs that a bulk action is for: those under way, or the dead letters. They are what its requests would find.

use std::time::Duration;

use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::selection::Bulk;
use tickline_core::vocabulary::{State, Word};

use super::{IS_DEAD_LETTER, fires_between, is_of_job};
use crate::Result;
use crate::db::{Raw, Session, Sql, by_name, list, sql};
use crate::queries::Slice;
use crate::queries::jobs::search::{Condition, Walk, all_of, behind, name_condition};

/// `at` is when the action was asked for. What has fired or failed since is no reason for a request.
fn condition(bulk: &Bulk, at: Time) -> Condition {
    let own = if bulk.verb.takes_dead_letters() {
        let times = fires_between(bulk.from, bulk.to);
        sql!("{} AND release_at <= {} AND finished_at <= {} AND {}", IS_DEAD_LETTER, at, at, times)
    } else {
        sql!("is_open = 1 AND fire_at <= {} AND kind = 'job' AND stopping IS NULL", at)
    };
    let Condition { range, test } = name_condition(&bulk.selection);
    Condition { range, test: all_of([Some(own), Some(test), is_of_job(&bulk.selection)]) }
}

/// A query for those runs, from its `FROM` on.
fn by_state(bulk: &Bulk, at: Time) -> Sql {
    let is_taken =
        |state: &&State| if bulk.verb.takes_dead_letters() { **state == State::Failed } else { !state.is_final() };
    let states = list(State::ALL.iter().filter(is_taken));
    sql!("FROM tickline_runs r FORCE INDEX (by_state) WHERE state IN {} AND {}", states, condition(bulk, at).whole())
}

impl Session {
    /// For each line that has such runs: its name, how many jobs have them, and how many they are.
    pub(crate) async fn count_selected_runs(&mut self, bulk: &Bulk, at: Time) -> Result<Vec<(String, u64, u64)>> {
        let counts = Raw("COUNT(DISTINCT name) AS jobs, COUNT(*) AS runs");
        let select = sql!("SELECT line, {} {} GROUP BY line ORDER BY line", counts, by_state(bulk, at));
        self.map(select, by_name!(line, jobs, runs)).await
    }

    /// Up to `wanted` jobs that have such runs, by line and name.
    pub(crate) async fn jobs_with_selected_runs(
        &mut self,
        bulk: &Bulk,
        at: Time,
        after: Option<JobId>,
        wanted: usize,
        patience: Duration,
    ) -> Result<Slice<JobId, JobId>> {
        if !bulk.verb.takes_dead_letters() {
            // A backlog can be too long to read again for each batch, and its runs move from state to state.
            let runs = Raw("tickline_runs r FORCE INDEX (by_job)");
            let Condition { range, test } = condition(bulk, at);
            let condition = Condition { range: sql!("{} AND is_open = 1", range), test };
            return self.walk_by_job(Walk::Forwards(runs), &condition, after, wanted, patience).await;
        }
        let select = sql!(
            "SELECT line, name {} AND {} GROUP BY line, name ORDER BY line, name LIMIT {}",
            by_state(bulk, at),
            behind(after.as_ref()),
            wanted
        );
        let items = self.job_ids(select).await?;
        Ok(Slice { next: items.last().filter(|_| items.len() == wanted).cloned(), items })
    }
}
