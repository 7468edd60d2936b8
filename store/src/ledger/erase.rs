//! Erases what a job's ended runs hold, and tells which runs have lost what they would need to run again.

use std::collections::{BTreeSet, HashMap, HashSet};

use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::run::Run;
use tickline_core::vocabulary::Kind;
use tickline_schemas::key;

use crate::config::by_line;
use crate::config::erase::{ERASED_TEXT, Erasure, of_job};
use crate::config::versions::ERASED_HASH;
use crate::db::{Named, Raw, Session, Sql, by_name, joined, list, sql};
use crate::{BATCH_ROWS, Result};

const RUNS_AT_ONCE: usize = 200;
const WAS_GIVEN: Raw = Raw("(payload IS NOT NULL OR workflow_payload IS NOT NULL)");

/// An occurrence or a manual run. It decides for all the runs below it.
struct Root {
    run_key: String,
    is_open: bool,
    fire_at: Time,
    /// It has a result or a payload, which later steps of a workflow read.
    hands_on: bool,
    had_payload: bool,
    /// It was given a payload, which the other runs of its workflow have a copy of.
    was_copied: bool,
}

impl Session {
    /// The versions of the job's open runs.
    pub(crate) async fn open_versions(&mut self, job: &JobId) -> Result<Vec<u32>> {
        let from = sql!("FROM tickline_runs FORCE INDEX (by_job) WHERE {} AND is_open = 1", of_job(job));
        self.values(sql!("SELECT DISTINCT version {}", from)).await
    }

    /// Erases a batch of the job's runs whose keys follow `after`. Returns where to go on from.
    pub(crate) async fn erase_runs(
        &mut self,
        job: &JobId,
        after: String,
        erasure: &mut Erasure,
        now: Time,
    ) -> Result<Option<String>> {
        let select = sql!(
            "SELECT run_key, is_open FROM tickline_runs FORCE INDEX (PRIMARY) \
             WHERE run_key > {} AND run_key < {} ORDER BY run_key LIMIT {}",
            after.clone().max(format!("{job}@")),
            format!("{job}A"),
            RUNS_AT_ONCE
        );
        let mut found: Vec<(String, bool)> = self.map(select, by_name!(run_key, is_open)).await?;
        let next = found.get(RUNS_AT_ONCE - 1).map(|(last, ..)| last.clone());
        // A job whose name starts with this one's and an `@` has its runs among them.
        found.retain(|(run_key, ..)| key::job(run_key) == Some((&job.line, &job.name)));
        let ended: Vec<(&str, &str)> =
            found.iter().filter(|(.., is_open)| !is_open).map(|(key, _)| (key.as_str(), root_of(key))).collect();

        // Whatever opens a run again opens its root too, so that lock holds them all.
        let roots = self.lock_roots(&ended.iter().map(|(_, root)| *root).collect::<Vec<_>>()).await?;
        let awaited_from = self.awaited_from(job, now).await?;
        let is_awaited = |root: &Root| root.hands_on && awaited_from.is_some_and(|from| root.fire_at >= from);
        let copied = roots.values().filter(|root| root.was_copied && !root.is_open && !is_awaited(root));
        let copied: Vec<&str> = copied.map(|root| root.run_key.as_str()).collect();
        let in_use = self.erase_copies(job, &copied, erasure, now).await?;
        let (mut open, mut awaited) = ((found.len() - ended.len()) as u64, 0);
        let (mut keys, mut had_payload) = (Vec::new(), Vec::new());
        for (key, root) in ended {
            match roots.get(root) {
                Some(root) if root.is_open => open += 1,
                Some(root) if is_awaited(root) || in_use.contains(key::manual_part(key)) => awaited += 1,
                root => {
                    keys.push(key);
                    had_payload.extend(root.is_some_and(|root| root.had_payload).then_some(key));
                }
            }
        }
        if !keys.is_empty() {
            if !self.erase_beside_runs(list(&keys), erasure).await? {
                return Ok(Some(after));
            }
            erasure.erased.runs += self.erase_rows(list(&keys), list(&had_payload)).await?;
        }
        erasure.kept.open_runs += open;
        erasure.kept.awaited_runs += awaited;
        Ok(next)
    }

    async fn lock_roots(&mut self, keys: &[&str]) -> Result<HashMap<String, Root>> {
        let select = |keys| {
            sql!(
                "SELECT run_key, is_open, fire_at, result IS NOT NULL OR workflow_payload IS NOT NULL AS hands_on, \
                 {} OR definition_hash = {} AS had_payload, \
                 payload IS NOT NULL AND workflow_payload IS NOT NULL AS was_copied \
                 FROM tickline_runs FORCE INDEX (PRIMARY) WHERE run_key IN {} FOR UPDATE",
                WAS_GIVEN,
                ERASED_HASH,
                keys
            )
        };
        let read = by_name!(Root { run_key, is_open, fire_at, hands_on, had_payload, was_copied });
        let roots: Vec<Root> = self.map_in(keys, select, read).await?;
        Ok(roots.into_iter().map(|root| (root.run_key.clone(), root)).collect())
    }

    /// The earliest fire time of the job's runs that a later step may still read, if there is such a step.
    async fn awaited_from(&mut self, job: &JobId, now: Time) -> Result<Option<Time>> {
        let mut steps = self.with_descendants(BTreeSet::from([job.clone()])).await?;
        steps.remove(job);
        if steps.is_empty() {
            return Ok(None);
        }
        let mut times = Vec::new();
        for (line, names) in by_line(&steps) {
            let those = sql!("line = {} AND name IN {}", line, list(names));
            times.push(sql!("SELECT MIN(fire_at) AS at FROM tickline_runs WHERE {} AND is_open = 1", those));
            // A job with times of its own reads the last run before its next one.
            times.push(sql!(
                "SELECT CAST({} AS DATETIME(3)) FROM tickline_jobs WHERE {} AND state <> 'done' \
                 AND (schedule IS NOT NULL OR run_at IS NOT NULL OR run_at_ms IS NOT NULL)",
                now,
                those
            ));
        }
        // Between the end of one step and the run of the next. It is one statement, so that one of them is seen.
        times.extend(by_line(steps.iter().chain([job])).into_iter().map(|(line, names)| {
            sql!(
                "SELECT MIN(r.fire_at) FROM tickline_unsettled u STRAIGHT_JOIN tickline_runs r \
                 ON r.run_key = u.run_key WHERE u.line = {} AND r.name IN {}",
                line,
                list(names)
            )
        }));
        let earliest = sql!("SELECT MIN(at) FROM ({}) times", joined(times, " UNION ALL "));
        let Some(earliest) = self.value::<Option<Time>>(earliest).await?.flatten() else { return Ok(None) };
        let before = sql!(
            "SELECT fire_at FROM tickline_runs FORCE INDEX (by_job) WHERE {} AND is_open = 0 AND fire_at <= {} \
             AND source <> 'manual' ORDER BY fire_at DESC LIMIT 1",
            of_job(job),
            earliest
        );
        Ok(self.value(before).await?.or(Some(earliest)))
    }

    /// Erases the copies that other jobs' runs have of the payloads of these manual runs. Returns the manual parts of
    /// the keys whose copies stay, because a run that has one is open.
    async fn erase_copies(
        &mut self,
        job: &JobId,
        originals: &[&str],
        erasure: &mut Erasure,
        now: Time,
    ) -> Result<HashSet<String>> {
        if originals.is_empty() {
            return Ok(HashSet::new());
        }
        let mut workflow = BTreeSet::from([job.clone()]);
        loop {
            let above = self.graph(workflow.clone(), now).await?.nodes.into_keys();
            let wider = self.with_descendants(above.chain(workflow.clone()).collect()).await?;
            if wider == workflow {
                break;
            }
            workflow = wider;
        }
        workflow.remove(job);
        // The keys of one request's runs end alike. Their times may differ, so this reads the jobs' index entries.
        let endings = list(originals.iter().map(|key| key::manual_part(key).trim_start_matches('#')));
        let mut keys: Vec<String> = Vec::new();
        for other in &workflow {
            let from = sql!("FROM tickline_runs FORCE INDEX (by_job) WHERE {}", of_job(other));
            let select = sql!("SELECT run_key {} AND SUBSTRING_INDEX(run_key, '#', -1) IN {}", from, endings);
            keys.append(&mut self.values(select).await?);
        }
        let mut copies = self.lock_runs(&keys).await?;
        let open = copies.iter().filter(|run| !run.state.is_final());
        let in_use: HashSet<String> = open.map(|run| key::manual_part(&run.key).to_owned()).collect();
        copies.retain(|run| !in_use.contains(key::manual_part(&run.key)));
        let update = |keys| {
            sql!(
                "UPDATE tickline_runs FORCE INDEX (PRIMARY) SET workflow_payload = NULL, definition_hash = {} \
                 WHERE run_key IN {} AND workflow_payload IS NOT NULL",
                ERASED_HASH,
                keys
            )
        };
        erasure.erased.runs += self.execute_in(&super::keys(&copies), update).await?;
        Ok(in_use)
    }

    /// False if there may be more than one transaction should take.
    async fn erase_beside_runs(&mut self, keys: Sql, erasure: &mut Erasure) -> Result<bool> {
        // A map step's first subtask goes first, since its absence tells that the others are not to be used.
        let subtasks = sql!("DELETE FROM tickline_subtasks WHERE run_key IN {} ORDER BY run_key, position", keys);
        let logs = sql!("DELETE FROM tickline_logs WHERE run_key IN {}", keys);
        let attempts = sql!(
            "UPDATE tickline_attempts FORCE INDEX (PRIMARY) SET result = NULL, error = IF(error IS NULL, NULL, {}) \
             WHERE run_key IN {} AND (result IS NOT NULL OR error <> {})",
            ERASED_TEXT,
            keys,
            ERASED_TEXT
        );
        let (erased, mut is_done) = (&mut erasure.erased, true);
        for (statement, count) in
            [(subtasks, &mut erased.subtasks), (logs, &mut erased.logs), (attempts, &mut erased.attempts)]
        {
            let rows = self.execute(sql!("{} LIMIT {}", statement, BATCH_ROWS)).await?;
            *count += rows;
            is_done &= rows < BATCH_ROWS as u64;
        }
        Ok(is_done)
    }

    /// A run that had a payload of its own loses its hash with it, so that it never runs with the job's unasked.
    async fn erase_rows(&mut self, keys: Sql, had_payload: Sql) -> Result<u64> {
        let disown = sql!(
            "UPDATE tickline_runs FORCE INDEX (PRIMARY) SET definition_hash = {} \
             WHERE run_key IN {} AND ({} OR run_key IN {})",
            ERASED_HASH,
            keys,
            WAS_GIVEN,
            had_payload
        );
        self.execute(disown).await?;
        // The errors of a run that never went out, and of a fan-out's parent, are Tickline's own words.
        let may_quote = sql!(
            "(error <> {} AND NOT (state = 'skipped' AND committed = 0 AND delivery = 1) \
             AND NOT (reason <=> 'child_failed'))",
            ERASED_TEXT
        );
        let update = sql!(
            "UPDATE tickline_runs FORCE INDEX (PRIMARY) SET payload = NULL, workflow_payload = NULL, given_bytes = 0, \
             result = NULL, checkpoint = NULL, checkpoint_bytes = 0, progress = NULL, error = IF({}, {}, error) \
             WHERE run_key IN {} \
             AND ({} OR result IS NOT NULL OR checkpoint IS NOT NULL OR progress IS NOT NULL OR {})",
            may_quote,
            ERASED_TEXT,
            keys,
            WAS_GIVEN,
            may_quote
        );
        self.execute(update).await
    }

    /// The keys of those subtasks and reduce steps whose payloads, or whose subtasks' results, are gone.
    pub(crate) async fn without_subtasks(&mut self, runs: &[&Run]) -> Result<HashSet<String>> {
        let sources: Vec<(&str, &str)> =
            runs.iter().flat_map(|run| map_steps_of(run).map(|step| (run.key.as_str(), step))).collect();
        let whole = self.with_subtasks(&sources.iter().map(|(_, step)| *step).collect::<Vec<_>>()).await?;
        Ok(sources.into_iter().filter(|(_, step)| !whole.contains(*step)).map(|(key, _)| key.to_owned()).collect())
    }

    async fn with_subtasks(&mut self, steps: &[&str]) -> Result<HashSet<String>> {
        let select = |keys| sql!("SELECT run_key FROM tickline_subtasks WHERE run_key IN {} AND position = 0", keys);
        self.map_in(steps, select, |row| row.named("run_key")).await
    }

    /// The refusal of a retry of `run`, if it needs something that has been erased.
    pub(crate) async fn erased(&mut self, run: &Run, latest: bool) -> Result<Option<String>> {
        let has_mapped = run.expanded.is_some() && run.children > Some(0);
        let steps: HashSet<&str> = map_steps_of(run).chain(has_mapped.then_some(run.key.as_str())).collect();
        if self.with_subtasks(&Vec::from_iter(steps.iter().copied())).await?.len() < steps.len() {
            return Ok(Some(format!("{} needs subtasks that have been erased; run the job anew", run.key)));
        }
        let select = sql!(
            "SELECT 1 FROM tickline_versions WHERE {} AND version = {} AND hash = {} \
             UNION ALL SELECT 1 FROM tickline_runs WHERE run_key IN {} AND definition_hash = {}",
            of_job(&run.job),
            run.version,
            ERASED_HASH,
            list([run.key.as_str(), root_of(&run.key)]),
            ERASED_HASH
        );
        let is_erased = !latest && self.value::<bool>(select).await?.is_some();
        Ok(is_erased.then(|| {
            format!(
                "the payload or script of {} has been erased; add --latest (in SQL and the API, `latest`) to retry it \
                 with the job's present definition",
                run.key
            )
        }))
    }
}

/// The map steps whose subtasks give a run its payload, or the results that it reduces.
fn map_steps_of(run: &Run) -> impl Iterator<Item = &str> {
    let emitter = key::nearest_subtask(&run.key).filter(|_| run.kind != Kind::Job).map(|(step, _)| step);
    let reduced = run.parent_key.as_deref().filter(|_| run.kind == Kind::Reduce && run.shards > Some(0));
    emitter.into_iter().chain(reduced)
}

/// The key of the occurrence or manual run that a run is, or is below.
fn root_of(run_key: &str) -> &str {
    key::lineage(run_key).last().unwrap_or(run_key)
}
