//! `tickline_subtasks`: what map steps have emitted.

use std::collections::HashMap;

use tickline_core::attempt::execution;
use tickline_core::run::Run;
use tickline_schemas::{Finished, ResultsPage, ResultsRequest, Subtasks, key, limits};

use crate::db::{Raw, Session, by_name, joined, list, sql};
use crate::{BATCH_ROWS, Result};

/// A page of results stays well inside one Kafka record.
const PAGE_BYTES: usize = limits::RECORD_BYTES / 2;

impl Session {
    pub(crate) async fn stage_subtasks(&mut self, worker: &str, emitted: &Subtasks) -> Result<()> {
        let execution = execution(worker, emitted.delivery);
        let rows = (emitted.first..limits::SUBTASKS).zip(&emitted.items).map(|(position, item)| {
            // Cut, it fails as a handler that no worker has; refused, it would have its map step run for ever.
            let fits = item.handler.chars().count() <= limits::NAME_CHARS;
            let handler = limits::cut_text(item.handler.clone(), if fits { usize::MAX } else { limits::NAME_CHARS });
            sql!("({},{},{},{},{})", emitted.key, position, execution, handler, item.payload.get())
        });
        let head = Raw("INSERT INTO tickline_subtasks (run_key, position, execution, handler, payload)");
        self.insert(head, rows.collect(), Raw("ON DUPLICATE KEY UPDATE position = position")).await
    }

    /// Drops every other execution's subtasks, if all of this one's have arrived. Returns whether they have.
    pub(crate) async fn adopt_subtasks(&mut self, worker: &str, success: &Finished) -> Result<bool> {
        let (key, execution) = (&success.key, execution(worker, success.delivery));
        let count =
            sql!("SELECT COUNT(*) FROM tickline_subtasks WHERE run_key = {} AND execution = {}", key, execution);
        if self.value(count).await? != Some(success.subtasks.unwrap_or(0)) {
            return Ok(false);
        }
        self.execute(sql!("DELETE FROM tickline_subtasks WHERE run_key = {} AND execution <> {}", key, execution))
            .await?;
        Ok(true)
    }

    /// The position, handler and size of a map step's subtasks from `first` on.
    pub(crate) async fn subtasks_from(
        &mut self,
        parent: &Run,
        first: u32,
        limit: usize,
    ) -> Result<Vec<(u32, String, u32)>> {
        let select = sql!(
            "SELECT position, handler, LENGTH(payload) AS bytes FROM tickline_subtasks WHERE run_key = {} AND position >= {} \
             ORDER BY position LIMIT {}",
            parent.key,
            first,
            limit
        );
        self.map(select, by_name!(position, handler, bytes)).await
    }

    /// The payloads of those runs that have a subtask's: subtasks, and the reduce steps of subtasks.
    pub(crate) async fn subtask_payloads(&mut self, runs: &[&Run]) -> Result<HashMap<String, String>> {
        let sources: Vec<_> = runs.iter().filter_map(|run| Some((&run.key, key::nearest_subtask(&run.key)?))).collect();
        let mut payloads = HashMap::new();
        for batch in sources.chunks(BATCH_ROWS) {
            let wanted =
                batch.iter().map(|(_, (parent, position))| sql!("(run_key = {} AND position = {})", parent, position));
            let statement =
                sql!("SELECT run_key, position, payload FROM tickline_subtasks WHERE {}", joined(wanted, " OR "));
            let found: Vec<(String, u32, String)> = self.map(statement, by_name!(run_key, position, payload)).await?;
            let found: HashMap<_, _> =
                found.iter().map(|(parent, at, payload)| ((parent.as_str(), *at), payload)).collect();
            payloads.extend(batch.iter().filter_map(|(key, at)| Some(((*key).clone(), (*found.get(at)?).clone()))));
        }
        Ok(payloads)
    }

    pub(crate) async fn results_page(&mut self, request: &ResultsRequest) -> Result<ResultsPage> {
        let mut page = ResultsPage { key: request.key.clone(), first: request.first, results: Vec::new() };
        let Some(parent) = self.runs(&[&request.key]).await?.pop().and_then(|reduce| reduce.parent_key) else {
            return Ok(page);
        };
        // MySQL spends as long on a key that does not exist as on one that does.
        let count = self.runs(&[&parent]).await?.pop().and_then(|map| map.children).unwrap_or(0);
        let keys: Vec<String> = (request.first..count).take(BATCH_ROWS).map(|at| key::subtask(&parent, at)).collect();
        if keys.is_empty() {
            return Ok(page);
        }
        let select = sql!(
            "SELECT run_key, COALESCE(LENGTH(result), 4) AS bytes FROM tickline_runs WHERE run_key IN {}",
            list(&keys)
        );
        let sizes: HashMap<String, u32> = self.map(select, by_name!(run_key, bytes)).await?.into_iter().collect();
        let mut bytes = 0;
        let fits = |key: &&str| {
            bytes += sizes.get(*key).map_or(PAGE_BYTES + 1, |size| *size as usize);
            bytes <= PAGE_BYTES
        };
        let keys: Vec<&str> = keys.iter().map(String::as_str).take_while(fits).collect();
        let mut results = self.results(&keys).await?;
        let json = |text| serde_json::value::RawValue::from_string(text).ok();
        page.results = keys.iter().map(|key| results.remove(*key).and_then(json).unwrap_or_default()).collect();
        Ok(page)
    }
}
