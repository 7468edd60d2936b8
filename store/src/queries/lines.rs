//! Lines, and how they are doing.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use tickline_core::Time;
use tickline_core::table::{Record, Table};
use utoipa::ToSchema;

use super::workers::LIVE;
use super::{Lines, Slice};
use crate::admin::Writing;
use crate::db::{Builder, Clauses, Session};
use crate::ledger::reads::backlog::{Lack, Load, UNSTARTED};
use crate::ledger::reads::lists::Group;
use crate::{Result, Store};

/// Counting stops here, so that a flood costs a page no more than this.
const COUNT_CAP: u32 = 500;
/// Runs that have waited for longer are more than a passing queue.
const BACKLOG_PATIENCE: TimeDelta = TimeDelta::seconds(10);
/// A scanner that keeps up stays seconds ahead.
pub(super) const SCANNER_PATIENCE: TimeDelta = TimeDelta::seconds(10);

/// A line's settings.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, FromRow)]
pub struct LineSettings {
    pub line: String,
    pub paused: bool,
    /// How long ended runs are kept, such as `7d`.
    pub retention: String,
    pub partitions: i32,
    /// How much of each attempt's log is kept: its start and its end.
    pub log_bytes: i32,
    pub track_results: bool,
    pub description: Option<String>,
}

/// The first thing that keeps a line from its work, or `healthy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Paused,
    NoTopics,
    NoScanner,
    NoWorker,
    NoHandler,
    Backlog,
    Healthy,
}

/// A line, and how it is doing. Counts of runs stop at 500.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Line)]
pub struct LineHealth {
    #[serde(flatten)]
    pub settings: LineSettings,
    pub health: Health,
    /// Workers that take runs.
    pub workers: u32,
    pub running: u32,
    /// Runs that should have started, and wait for a worker, a handler, a dispatcher or the end of a pause.
    pub backlog: u32,
    /// Since when the oldest of them has waited.
    pub backlog_since: Option<DateTime<Utc>>,
    /// Dead letters. A fan-out counts once.
    pub failed: u32,
    /// False while the line has jobs and no scanner keeps up with them.
    pub planning: bool,
    /// Why its Kafka topics could not be made.
    pub topic_error: Option<String>,
}

#[derive(FromRow)]
struct Status {
    workers: u32,
    has_jobs: bool,
    planned_until: Option<Time>,
    topic_error: Option<String>,
}

impl Store {
    /// By name. A line whose first job no scanner has seen yet is among them.
    pub async fn list_lines(
        &self,
        lines: Lines<'_>,
        after: Option<String>,
        limit: usize,
    ) -> Result<Slice<LineHealth, String>> {
        let mut session = self.session().await?;
        let mut select = Builder::new("SELECT DISTINCT line FROM (");
        select.union(&["tickline_lines", "tickline_jobs"], |select, table| {
            select.push(format!("SELECT line FROM {table} WHERE TRUE")).among("line", lines);
            select.bind_some(" AND line > ", after.as_ref()).push(" GROUP BY line").page("line", limit);
        });
        let names =
            Slice::of(session.values(select.push(") known ORDER BY line").build()).await?, limit, String::clone);
        let mut items = Vec::new();
        for line in &names.items {
            items.push(session.health(line, self.now()).await?);
        }
        Ok(Slice { items, next: names.next })
    }
}

impl Session {
    async fn line_settings(&mut self, line: &str) -> Result<LineSettings> {
        // A line without a row has the table's defaults.
        let select = sqlx::query(
            "SELECT line, paused, retention, partitions, log_bytes, track_results, description FROM tickline_lines \
             WHERE line = ? UNION ALL SELECT ?, 0, '7d', 12, 65536, 1, NULL",
        );
        self.one(select.bind(line).bind(line)).await
    }

    pub(super) async fn health(&mut self, line: &str, now: Time) -> Result<LineHealth> {
        let settings = self.line_settings(line).await?;
        let mut select =
            Builder::new(format!("SELECT (SELECT CAST(COUNT(*) AS UNSIGNED) FROM tickline_heartbeats WHERE {LIVE}"));
        select
            .bind(" AND line = ", line)
            .bind(") AS workers, EXISTS (SELECT 1 FROM tickline_jobs WHERE line = ", line)
            .push(") AS has_jobs, planned_until, topic_error FROM (SELECT 1) one_row")
            .bind(" LEFT JOIN tickline_line_status s ON s.line = ", line);
        let Status { workers, has_jobs, planned_until, topic_error } = self.one(select.build()).await?;
        let planning = !has_jobs || planned_until.is_some_and(|until| until > now - SCANNER_PATIENCE);
        let Load { running, failed } = self.load(line, COUNT_CAP).await?;
        let backlogs =
            self.backlogs(&UNSTARTED.map(|state| Group { line: line.to_owned(), state }), COUNT_CAP, now).await?;
        let backlog = backlogs.iter().map(|backlog| backlog.runs).sum::<u32>().min(COUNT_CAP);
        let backlog_since = backlogs.iter().map(|backlog| backlog.since).min();
        let faults = [
            (Health::Paused, settings.paused),
            (Health::NoTopics, topic_error.is_some()),
            (Health::NoScanner, !planning),
            (Health::NoWorker, settings.track_results && workers == 0),
            (Health::NoHandler, backlogs.iter().any(|backlog| backlog.lack == Lack::Handler)),
            (Health::Backlog, backlog_since.is_some_and(|since| now - since > BACKLOG_PATIENCE)),
        ];
        let health = faults.into_iter().find(|(_, applies)| *applies).map_or(Health::Healthy, |(fault, _)| fault);
        Ok(LineHealth { settings, health, workers, running, backlog, backlog_since, failed, planning, topic_error })
    }
}

impl Writing {
    /// Makes the line if it is new.
    pub async fn lock_line(&mut self, line: &str) -> Result<Record> {
        let upsert = sqlx::query("INSERT INTO tickline_lines (line) VALUES (?) ON DUPLICATE KEY UPDATE line = line");
        self.session.execute(upsert.bind(line)).await?;
        Ok(self.records(Table::Lines, &[line]).await?.pop().ok_or(sqlx::Error::RowNotFound)?)
    }

    /// With this transaction's changes.
    pub async fn line_health(&mut self, line: &str) -> Result<LineHealth> {
        self.session.health(line, self.now).await
    }
}
