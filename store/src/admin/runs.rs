//! One run, with its attempts.

use chrono::{DateTime, Utc};

use super::{Json, Slice, starting_with, when};
use crate::session::Session;
use crate::sql::{Sql, sql};
use crate::{Result, Store};

record! {
    /// A run, without its payload and result.
    RunSummary {
        key: String = "run_key",
        line: String,
        name: String,
        handler: String,
        /// The version of the job that it runs.
        version: u32,
        /// `waiting`, `sent`, `released`, `running`, `retrying`, `succeeded`, `failed`, `skipped`, `cancelled` or `delivered`.
        state: String = "CASE state WHEN 'queued' THEN 'released' WHEN 'joining' THEN 'running' ELSE state END",
        /// A stable code for why it waits, or ended as it did.
        reason: Option<String>,
        error: Option<String>,
        /// The line of `error` that says what went wrong: its first, or the last that a command printed.
        cause: Option<String> = "error",
        /// `schedule`, `run_at`, `workflow`, `manual` or `backfill`.
        source: String,
        /// `job`, or for a child: `shard`, `broadcast`, `subtask` or `reduce`.
        kind: String,
        parent_key: Option<String>,
        shard: Option<u32>,
        /// How many children it has.
        children: Option<u32>,
        attempts: u32 = "failures + (state IN ('running', 'joining', 'succeeded', 'delivered'))",
        worker: Option<String>,
        /// It has been told to stop, and has not yet.
        stopping: bool = "stopping IS NOT NULL",
        fire_at: DateTime<Utc>,
        /// When it may start: the fire time plus jitter, or the time of a replay.
        release_at: DateTime<Utc>,
        released_at: Option<DateTime<Utc>>,
        started_at: Option<DateTime<Utc>>,
        finished_at: Option<DateTime<Utc>>,
        /// When the next attempt is due.
        retry_at: Option<DateTime<Utc>> = "IF(state = 'retrying', due_at, NULL)",
        /// The last fire time of the skipped stretch that this run stands for.
        skipped_until: Option<DateTime<Utc>>,
        /// How many occurrences it stands for: more than one in a skipped stretch.
        occurrences: u32,
    }
}

impl RunSummary {
    fn with_cause(self) -> Self {
        Self { cause: self.error.as_deref().map(tickline_core::failure::cause), ..self }
    }
}

/// A run.
#[derive(Debug, serde::Serialize, utoipa::ToSchema)]
pub struct Run {
    #[serde(flatten)]
    pub summary: RunSummary,
    pub payload: Option<Json>,
    pub result: Option<Json>,
    /// The id of its OpenTelemetry trace.
    pub trace_id: String,
    /// The trace in your viewer, if the server knows one.
    pub trace_url: Option<String>,
}

record! {
    /// One execution of a run by a worker.
    Attempt {
        attempt: u32,
        /// Rises each time that the run is sent. It names the attempt's log.
        delivery: u32,
        worker: String,
        /// `running`, `succeeded`, or the reason for which it ended.
        outcome: String,
        started_at: Option<DateTime<Utc>>,
        finished_at: Option<DateTime<Utc>>,
        error: Option<String>,
    }
}

impl Store {
    /// Without its trace, which the caller adds.
    pub async fn run(&self, key: &str) -> Result<Option<Run>> {
        let mut session = self.session().await?;
        let select = sql!("SELECT {}, result FROM tickline_runs WHERE run_key = {}", RunSummary::columns(), key);
        let Some((summary, result)) = session.row::<(RunSummary, Option<Json>)>(select).await? else { return Ok(None) };
        let summary = summary.with_cause();
        let select = match tickline_schemas::key::nearest_subtask(key) {
            Some((parent, position)) if summary.kind != "job" => {
                sql!(
                    "SELECT payload FROM tickline_subtasks WHERE run_key = {} AND position = {} LIMIT 1",
                    parent,
                    position
                )
            }
            _ => sql!(
                "SELECT payload FROM tickline_versions WHERE line = {} AND name = {} AND version = {}",
                summary.line,
                summary.name,
                summary.version
            ),
        };
        let payload = session.row(select).await?.flatten();
        Ok(Some(Run { summary, payload, result, trace_id: String::new(), trace_url: None }))
    }

    /// The latest first.
    pub async fn attempts(
        &self,
        key: &str,
        before: Option<(u32, String)>,
        limit: usize,
    ) -> Result<Slice<Attempt, (u32, String)>> {
        let earlier = when(before, |(delivery, worker)| {
            sql!("(delivery < {} OR (delivery = {} AND worker < {}))", delivery, delivery, worker)
        });
        // The attempt that is running, or that succeeded, is on the run's own row.
        let select = sql!(
            "(SELECT {} FROM tickline_attempts WHERE run_key = {} AND {} ORDER BY delivery DESC, worker DESC LIMIT {}) \
             UNION ALL (SELECT failures + 1, delivery, worker, state, started_at, finished_at, NULL FROM tickline_runs \
             WHERE run_key = {} AND state IN ('running', 'succeeded') AND worker IS NOT NULL AND {}) \
             ORDER BY delivery DESC, worker DESC",
            Attempt::columns(),
            key,
            earlier,
            limit + 1,
            key,
            earlier
        );
        let attempts = self.session().await?.rows(select).await?;
        Ok(Slice::of(attempts, limit, |attempt: &Attempt| (attempt.delivery, attempt.worker.clone())))
    }

    /// The shards, subtasks and reduce steps below a run, at any depth, by key.
    pub async fn runs_below(
        &self,
        key: &str,
        after: Option<String>,
        limit: usize,
    ) -> Result<Slice<RunSummary, String>> {
        // `#manual`, the one suffix that is no child's, sorts before `#n`.
        let select = sql!(
            "SELECT {} FROM tickline_runs FORCE INDEX (PRIMARY) WHERE run_key LIKE {} AND run_key > {} \
             AND kind <> 'job' ORDER BY run_key LIMIT {}",
            RunSummary::columns(),
            starting_with(&format!("{key}#")),
            after.unwrap_or_else(|| format!("{key}#n")),
            limit + 1
        );
        let runs = self.session().await?.rows(select).await?.into_iter().map(RunSummary::with_cause).collect();
        Ok(Slice::of(runs, limit, |run: &RunSummary| run.key.clone()))
    }
}

impl Session {
    /// In the order of `keys`, less those that are gone.
    pub(super) async fn summaries(&mut self, keys: &[&str]) -> Result<Vec<RunSummary>> {
        let select = |keys: Sql| {
            sql!("SELECT {} FROM tickline_runs FORCE INDEX (PRIMARY) WHERE run_key IN {}", RunSummary::columns(), keys)
        };
        let mut runs: Vec<RunSummary> = self.rows_in(keys, select).await?;
        runs.sort_by_cached_key(|run| keys.iter().position(|key| *key == run.key));
        Ok(runs.into_iter().map(RunSummary::with_cause).collect())
    }
}
