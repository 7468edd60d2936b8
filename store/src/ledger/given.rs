//! The payloads that operators gave to runs. A fan-out's children have no copy: they look up to their parent.

use std::collections::HashMap;

use tickline_core::run::Run;
use tickline_schemas::key;

use crate::Result;
use crate::db::{Session, by_name, sql};

/// By key: a run's own payload, and its workflow's.
pub(crate) struct Given(HashMap<String, (Option<String>, Option<String>)>);

impl Given {
    /// What the run has in place of its job's payload, or of the one that its map step emitted.
    pub(crate) fn payload(&self, run_key: &str) -> Option<&str> {
        for key in key::lineage(run_key) {
            let own = self.0.get(key).and_then(|(payload, _)| payload.as_deref());
            if own.is_some() || key::is_subtask(key) {
                return own;
            }
        }
        None
    }

    pub(crate) fn workflow_payload(&self, run_key: &str) -> Option<&str> {
        self.0.get(key::lineage(run_key).last()?)?.1.as_deref()
    }
}

impl Session {
    /// Reads nothing where none of `runs` was given a payload.
    pub(crate) async fn given(&mut self, runs: &[&Run]) -> Result<Given> {
        self.given_to(&super::keys(runs.iter().copied().filter(|run| run.given_bytes > 0))).await
    }

    pub(crate) async fn given_to(&mut self, keys: &[&str]) -> Result<Given> {
        let mut keys: Vec<&str> = keys.iter().flat_map(|key| key::lineage(key)).collect();
        keys.sort_unstable();
        keys.dedup();
        let from = sql!("FROM tickline_runs FORCE INDEX (PRIMARY) WHERE given_bytes > 0");
        let select = |keys| sql!("SELECT run_key, payload, workflow_payload {} AND run_key IN {}", from, keys);
        let rows: Vec<(String, Option<String>, Option<String>)> =
            self.map_in(&keys, select, by_name!(run_key, payload, workflow_payload)).await?;
        Ok(Given(rows.into_iter().map(|(key, own, of_workflow)| (key, (own, of_workflow))).collect()))
    }
}
