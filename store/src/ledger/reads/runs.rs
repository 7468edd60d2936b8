//! One run, with its attempts.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use tickline_core::failure;
use utoipa::ToSchema;

use super::occurrences::SHOWN_STATE;
use crate::db::{Builder, Clauses, Session};
use crate::queries::{Json, Slice};
use crate::{Result, Store};

/// A run, without its payload and result.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, FromRow)]
pub struct RunSummary {
    #[sqlx(rename = "run_key")]
    pub key: String,
    pub line: String,
    pub name: String,
    pub handler: String,
    /// The version of the job that it runs.
    pub version: u32,
    /// `waiting`, `sent`, `released`, `running`, `retrying`, `succeeded`, `failed`, `skipped`, `cancelled` or `delivered`.
    pub state: String,
    /// A stable code for why it waits, or ended as it did.
    pub reason: Option<String>,
    pub error: Option<String>,
    /// The line of `error` that says what went wrong: its first, or the last that a command printed.
    #[sqlx(skip)]
    pub cause: Option<String>,
    /// `schedule`, `run_at`, `workflow`, `manual` or `backfill`.
    pub source: String,
    /// `job`, or for a child: `shard`, `broadcast`, `subtask` or `reduce`.
    pub kind: String,
    pub parent_key: Option<String>,
    pub shard: Option<u32>,
    /// How many children it has.
    pub children: Option<u32>,
    pub attempts: u32,
    pub worker: Option<String>,
    /// It has been told to stop, and has not yet.
    pub stopping: bool,
    pub fire_at: DateTime<Utc>,
    /// When it may start: the fire time plus jitter, or the time of a replay.
    pub release_at: DateTime<Utc>,
    pub released_at: Option<DateTime<Utc>>,
    pub started_at: Option<DateTime<Utc>>,
    pub finished_at: Option<DateTime<Utc>>,
    /// When the next attempt is due.
    pub retry_at: Option<DateTime<Utc>>,
    /// The last fire time of the skipped stretch that this run stands for.
    pub skipped_until: Option<DateTime<Utc>>,
    /// How many occurrences it stands for: more than one in a skipped stretch.
    pub occurrences: u32,
    /// Among runs that wait for a worker or a limit, higher starts first.
    #[serde(default)]
    pub priority: i32,
    pub tenant: Option<String>,
    #[sqlx(json(nullable))]
    pub progress: Option<RunProgress>,
    /// It has failed, and has been taken off the dead letters.
    #[serde(default)]
    pub discarded: bool,
}

/// How far a run has come, as its handler last said.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RunProgress {
    pub done: u64,
    pub total: u64,
    pub note: Option<String>,
}

/// A run.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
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

/// One execution of a run by a worker.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, FromRow)]
pub struct Attempt {
    pub attempt: u32,
    /// Rises each time that the run is sent. It names the attempt's log.
    pub delivery: u32,
    pub worker: String,
    /// `running`, `succeeded`, or the reason for which it ended.
    pub outcome: String,
    pub started_at: Option<DateTime<Utc>>,
    pub finished_at: Option<DateTime<Utc>>,
    pub error: Option<String>,
    /// How many bytes it has logged. Null if it has no log.
    pub logged_bytes: Option<u64>,
}

impl Store {
    /// Without its trace, which the caller adds.
    pub async fn run(&self, key: &str) -> Result<Option<Run>> {
        let mut session = self.session().await?;
        let Some(summary) = session.summaries(&[key]).await?.pop() else { return Ok(None) };
        let payload = match tickline_schemas::key::nearest_subtask(key) {
            Some((parent, position)) if summary.kind != "job" => {
                let select = "SELECT payload FROM tickline_subtasks WHERE run_key = ? AND position = ? LIMIT 1";
                sqlx::query(select).bind(parent).bind(position)
            }
            _ => {
                let select = "SELECT payload FROM tickline_versions WHERE line = ? AND name = ? AND version = ?";
                sqlx::query(select).bind(&summary.line).bind(&summary.name).bind(summary.version)
            }
        };
        let result = sqlx::query("SELECT result FROM tickline_run_history WHERE run_key = ?").bind(key);
        let json = |stored: Option<Option<sqlx::types::Json<Json>>>| stored.flatten().map(|json| json.0);
        let (payload, result) = (json(session.value(payload).await?), json(session.value(result).await?));
        let given = session.given_to(&[key]).await?.payload(key).and_then(|text| serde_json::from_str(text).ok());
        let payload = given.or(payload);
        Ok(Some(Run { summary, payload, result, trace_id: String::new(), trace_url: None }))
    }

    /// The latest first.
    pub async fn attempts(
        &self,
        key: &str,
        before: Option<(u32, String)>,
        limit: usize,
    ) -> Result<Slice<Attempt, (u32, String)>> {
        // The attempt that is running, or that succeeded, is on the run's own row.
        let sources = [
            "SELECT attempt, delivery, worker, outcome, started_at, finished_at, error FROM tickline_attempts WHERE TRUE",
            "SELECT CAST(failures + 1 AS UNSIGNED), delivery, worker, state, started_at, finished_at, NULL FROM tickline_runs \
             WHERE state IN ('running', 'succeeded') AND worker IS NOT NULL",
        ];
        let mut select = Builder::new("SELECT a.*, (SELECT CAST(end_offset AS UNSIGNED) FROM tickline_logs l");
        select.bind(" WHERE l.delivery = a.delivery AND l.run_key = ", key).push(") AS logged_bytes FROM (");
        select.union(&sources, |select, source| {
            select.push(source).bind(" AND run_key = ", key);
            if let Some((delivery, worker)) = &before {
                select.bind(" AND (delivery < ", delivery).bind(" OR delivery = ", delivery);
                select.bind(" AND worker < ", worker).push(")");
            }
            select.page("delivery DESC, worker DESC", limit);
        });
        let attempts =
            self.session().await?.all(select.push(") a").page("delivery DESC, worker DESC", limit).build()).await?;
        Ok(Slice::of(attempts, limit, |attempt: &Attempt| (attempt.delivery, attempt.worker.clone())))
    }
}

impl Session {
    /// In the order of `keys`, less those that are gone. There must be no more of them than a page holds.
    pub(crate) async fn summaries(&mut self, keys: &[&str]) -> Result<Vec<RunSummary>> {
        let mut runs = self.read_summaries(select_summaries().bind_list(" WHERE run_key IN ", keys)).await?;
        runs.sort_by_cached_key(|run| keys.iter().position(|key| *key == run.key));
        Ok(runs)
    }

    async fn read_summaries(&mut self, select: &mut Builder) -> Result<Vec<RunSummary>> {
        let with_cause = |run: RunSummary| RunSummary { cause: run.error.as_deref().map(failure::cause), ..run };
        Ok(self.all(select.build()).await?.into_iter().map(with_cause).collect())
    }
}

fn select_summaries() -> Builder {
    Builder::new(format!(
        "SELECT run_key, line, name, handler, version, {SHOWN_STATE} AS state, reason, error, source, kind, parent_key, \
         shard, children, worker, fire_at, release_at, released_at, started_at, finished_at, skipped_until, occurrences, \
         CAST(failures + (state IN ('running', 'joining', 'succeeded', 'delivered')) - (reason <=> 'marked_succeeded') \
           + (reason <=> 'nothing_to_do') AS UNSIGNED) AS attempts, \
         stopping IS NOT NULL AS stopping, IF(state = 'retrying', due_at, NULL) AS retry_at, \
         priority, tenant, progress, discarded \
         FROM tickline_runs FORCE INDEX (PRIMARY)"
    ))
}
