//! The harness's own connection to MySQL. It reads only the views that users read.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use sqlx::mysql::{MySqlPoolOptions, MySqlRow};
use sqlx::{AssertSqlSafe, MySqlPool, Row as _};

use crate::evidence::Row;
use crate::job::{Millis, now, sleep};
use crate::request::Answer;

const PATIENCE: Millis = 300_000;
pub(crate) const CLOCK: &str = "SELECT CAST(UNIX_TIMESTAMP(NOW(3)) * 1000 AS SIGNED)";
const FINAL: &str = "('succeeded', 'failed', 'skipped', 'cancelled')";

pub(crate) struct Ledger {
    pool: MySqlPool,
    url: String,
}

impl Ledger {
    pub(crate) fn new(url: &str) -> Result<Self> {
        let options = MySqlPoolOptions::new().max_connections(9).acquire_timeout(Duration::from_secs(2));
        Ok(Self { pool: options.connect_lazy(url)?, url: url.to_owned() })
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    /// Repeats `statement` until MySQL acknowledges it. Returns two times between which it was committed.
    pub(crate) async fn write(&self, statement: &str) -> Result<(Millis, Millis)> {
        let sent = now();
        self.rows(statement).await?;
        Ok((sent, now() + 1))
    }

    /// The database's clock, which a fault may have stepped.
    pub(crate) async fn time(&self) -> Result<Millis> {
        number(&self.rows(CLOCK).await?[0], 0).context("MySQL did not tell the time")
    }

    pub(crate) async fn online_workers(&self) -> Result<usize> {
        self.count("tickline_workers WHERE state = 'online'").await
    }

    pub(crate) async fn effects_made(&self) -> Result<usize> {
        self.count("effects").await
    }

    pub(crate) async fn open_runs(&self) -> Result<usize> {
        self.count(&format!("tickline_run_history WHERE state NOT IN {FINAL}")).await
    }

    /// Those of a line's jobs that have a final run.
    pub(crate) async fn ended(&self, line: &str, names: &[String]) -> Result<Vec<String>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        // The state is compared here, or MySQL may choose to read the line's whole history by its state.
        let query = format!(
            "SELECT name, state IN {FINAL} FROM tickline_run_history WHERE line = '{line}' AND name IN ('{}')",
            names.join("','")
        );
        Ok(self.rows(&query).await?.iter().filter(|row| number(row, 1) == Some(1)).map(|row| text(row, 0)).collect())
    }

    /// `None` while the request is pending.
    pub(crate) async fn answer(&self, request: u32) -> Result<Option<Answer>> {
        let query =
            format!("SELECT runs, run_key, outcome FROM tickline_requests WHERE id = {request} AND state <> 'pending'");
        Ok(self.rows(&query).await?.first().map(|row| Answer {
            seen: now() + 1,
            runs: row.get_unchecked::<u32, _>(0) as usize,
            run_key: row.get_unchecked(1),
            outcome: text(row, 2),
        }))
    }

    pub(crate) async fn next_fire_at(&self, line: &str, name: &str) -> Result<Option<Millis>> {
        let query =
            format!("SELECT {} FROM tickline_jobs WHERE line = '{line}' AND name = '{name}'", millis("next_fire_at"));
        Ok(self.rows(&query).await?.first().and_then(|row| number(row, 0)))
    }

    /// A job's runs from a fire time on, the earliest first.
    pub(crate) async fn runs_of(&self, line: &str, name: &str, from: Millis) -> Result<Vec<Row>> {
        self.runs(&format!("WHERE line = '{line}' AND name = '{name}' AND {} >= {from} ORDER BY 3", millis("fire_at")))
            .await
    }

    pub(crate) async fn history(&self) -> Result<Vec<Row>> {
        self.runs("").await
    }

    async fn runs(&self, which: &str) -> Result<Vec<Row>> {
        let query = format!(
            "SELECT run_key, CONCAT(line, '/', name), {}, kind, parent_key, shard, shards, state, reason, error, \
             attempts, {}, {}, priority, tenant, version, {}, discarded, started_at IS NOT NULL \
             FROM tickline_run_history {which}",
            millis("fire_at"),
            millis("finished_at"),
            millis("skipped_until"),
            millis("released_at"),
        );
        let read = |row: &MySqlRow| Row {
            key: text(row, 0),
            job: text(row, 1),
            fire_at: number(row, 2).unwrap_or_default(),
            kind: text(row, 3),
            parent_key: row.get_unchecked(4),
            shard: row.get_unchecked(5),
            shards: row.get_unchecked(6),
            state: text(row, 7),
            reason: text(row, 8),
            error: row.get_unchecked(9),
            attempts: row.get_unchecked(10),
            finished_at: number(row, 11),
            skipped_until: number(row, 12),
            priority: number(row, 13).unwrap_or_default(),
            tenant: text(row, 14),
            version: row.get_unchecked(15),
            released_at: number(row, 16),
            discarded: number(row, 17) == Some(1),
            was_started: number(row, 18) == Some(1),
        };
        Ok(self.rows(&query).await?.iter().map(read).collect())
    }

    pub(crate) async fn effects(&self) -> Result<HashMap<String, u32>> {
        self.keys("effects").await
    }

    pub(crate) async fn deaths(&self) -> Result<HashMap<String, u32>> {
        self.keys("tickline_attempt_history WHERE outcome = 'worker_lost'").await
    }

    pub(crate) async fn versions(&self) -> Result<HashMap<String, Vec<Millis>>> {
        let query = format!("SELECT CONCAT(line, '/', name), {} FROM tickline_job_versions", millis("created_at"));
        let mut versions = HashMap::<_, Vec<_>>::new();
        for row in self.rows(&query).await? {
            versions.entry(text(&row, 0)).or_default().extend(number(&row, 1));
        }
        Ok(versions)
    }

    async fn keys(&self, from: &str) -> Result<HashMap<String, u32>> {
        let mut counts = HashMap::new();
        for row in self.rows(&format!("SELECT run_key FROM {from}")).await? {
            *counts.entry(text(&row, 0)).or_default() += 1;
        }
        Ok(counts)
    }

    async fn count(&self, from: &str) -> Result<usize> {
        let rows = self.rows(&format!("SELECT COUNT(*) FROM {from}")).await?;
        Ok(number(&rows[0], 0).unwrap_or_default().try_into()?)
    }

    /// Rides out a restart of MySQL and a wait for a lock. A deadlock is an error: Tickline must never cause a user one.
    async fn rows(&self, statement: &str) -> Result<Vec<MySqlRow>> {
        let deadline = now() + PATIENCE;
        loop {
            match sqlx::raw_sql(AssertSqlSafe(statement.to_owned())).fetch_all(&self.pool).await {
                Err(error) if now() < deadline && may_pass(&error) => sleep(100).await,
                outcome => return outcome.with_context(|| format!("MySQL refused: {statement:.300}")),
            }
        }
    }
}

fn may_pass(error: &sqlx::Error) -> bool {
    let state = error.as_database_error().and_then(|error| error.code());
    state.is_none_or(|state| ["08", "70", "HY"].iter().any(|class| state.starts_with(class)))
}

fn millis(column: &str) -> String {
    format!("CAST(UNIX_TIMESTAMP({column}) * 1000 AS SIGNED)")
}

fn text(row: &MySqlRow, index: usize) -> String {
    row.get_unchecked::<Option<String>, _>(index).unwrap_or_default()
}

fn number(row: &MySqlRow, index: usize) -> Option<i64> {
    row.get_unchecked(index)
}
