//! Lines, how they are doing, and their limits.

use chrono::{DateTime, TimeDelta, Utc};
use tickline_core::Time;

use super::workers::LIVE;
use super::{Lines, Slice, Writing, among, when};
use crate::ledger::reads::backlog::{Lack, Load, UNSTARTED};
use crate::session::Session;
use crate::sql::sql;
use crate::{Error, Result, Store};

/// Counting stops here, so that a flood costs a page no more than this.
const COUNT_CAP: u32 = 500;
/// Runs that have waited for longer are more than a passing queue.
const BACKLOG_PATIENCE: TimeDelta = TimeDelta::seconds(10);
/// A scanner that keeps up stays seconds ahead.
pub(super) const SCANNER_PATIENCE: TimeDelta = TimeDelta::seconds(10);

record! {
    /// A line's settings.
    LineSettings {
        line: String,
        paused: bool,
        /// How long ended runs are kept, such as `7d`.
        retention: String,
        partitions: i32,
        /// How much of each attempt's log is kept: its start and its end.
        log_bytes: i32,
        track_results: bool,
        description: Option<String>,
    }
}

/// The first thing that keeps a line from its work, or `healthy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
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
#[derive(Debug, serde::Serialize, utoipa::ToSchema)]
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

record! {
    /// A limit that holds across the cluster.
    Limit {
        line: String,
        /// Null for the whole line.
        handler: Option<String>,
        /// Starts in each `per`.
        rate: Option<i32>,
        per: String,
        burst: Option<i32>,
        concurrency: Option<i32>,
    }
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
        let wanted = sql!("{} AND {}", among(lines), when(after, |line| sql!("line > {}", line)));
        let select = sql!(
            "(SELECT line FROM tickline_lines WHERE {} ORDER BY line LIMIT {}) \
             UNION (SELECT line FROM tickline_jobs WHERE {} GROUP BY line ORDER BY line LIMIT {}) ORDER BY line",
            wanted,
            limit + 1,
            wanted,
            limit + 1
        );
        let names = Slice::of(session.rows(select).await?, limit, String::clone);
        let mut items = Vec::new();
        for line in &names.items {
            items.push(session.health(line, self.now()).await?);
        }
        Ok(Slice { items, next: names.next })
    }

    /// By line, then by handler.
    pub async fn list_limits(
        &self,
        lines: Lines<'_>,
        after: Option<(String, String)>,
        limit: usize,
    ) -> Result<Slice<Limit, (String, String)>> {
        let select = sql!(
            "SELECT {} FROM tickline_limits WHERE {} AND {} ORDER BY line, scope LIMIT {}",
            Limit::columns(),
            among(lines),
            when(after, |(line, scope)| sql!("(line > {} OR (line = {} AND scope > {}))", line, line, scope)),
            limit + 1
        );
        let position = |limit: &Limit| (limit.line.clone(), limit.handler.clone().unwrap_or_default());
        Ok(Slice::of(self.session().await?.rows(select).await?, limit, position))
    }
}

impl Session {
    async fn line_settings(&mut self, line: &str) -> Result<LineSettings> {
        // A line without a row has the table's defaults.
        let select = sql!(
            "SELECT {} FROM tickline_lines WHERE line = {} UNION ALL SELECT {}, 0, '7d', 12, 65536, 1, NULL",
            LineSettings::columns(),
            line,
            line
        );
        self.row(select).await?.ok_or(Error::Database(sqlx::Error::RowNotFound))
    }

    pub(super) async fn health(&mut self, line: &str, now: Time) -> Result<LineHealth> {
        let settings = self.line_settings(line).await?;
        let select = sql!(
            "SELECT (SELECT COUNT(*) FROM tickline_heartbeats WHERE state = 'online' AND line = {} AND {}), \
             EXISTS (SELECT 1 FROM tickline_jobs WHERE line = {}), \
             (SELECT planned_until FROM tickline_line_status WHERE line = {}), \
             (SELECT topic_error FROM tickline_line_status WHERE line = {})",
            line,
            LIVE,
            line,
            line,
            line
        );
        type Row = (u32, bool, Option<Time>, Option<String>);
        let (workers, has_jobs, planned_until, topic_error): Row = self.row(select).await?.unwrap_or_default();
        let planning = !has_jobs || planned_until.is_some_and(|until| until > now - SCANNER_PATIENCE);
        let Load { running, failed } = self.load(line, COUNT_CAP).await?;
        let backlogs = self.backlogs(&UNSTARTED.map(|state| (line.to_owned(), state)), COUNT_CAP, now).await?;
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

    /// The limits that apply to a handler.
    pub(super) async fn limits_on(&mut self, line: &str, handler: &str) -> Result<Vec<Limit>> {
        self.rows(sql!(
            "SELECT {} FROM tickline_limits WHERE line = {} AND scope IN ('', {})",
            Limit::columns(),
            line,
            handler
        ))
        .await
    }
}

impl Writing {
    /// Makes the line if it is new.
    pub async fn lock_line(&mut self, line: &str) -> Result<LineSettings> {
        let upsert = sql!("INSERT INTO tickline_lines (line) VALUES ({}) ON DUPLICATE KEY UPDATE line = line", line);
        self.session.execute(upsert).await?;
        self.session.line_settings(line).await
    }

    pub async fn update_line(&mut self, to: &LineSettings) -> Result<LineHealth> {
        let update = sql!(
            "UPDATE tickline_lines SET paused = {}, retention = {}, partitions = {}, track_results = {}, \
             description = {}, log_bytes = {} WHERE line = {}",
            to.paused,
            to.retention,
            to.partitions,
            to.track_results,
            to.description,
            to.log_bytes,
            to.line
        );
        self.session.execute(update).await?;
        self.session.health(&to.line, self.now).await
    }

    pub async fn put_limit(&mut self, limit: &Limit) -> Result<()> {
        let values = sql!(
            "rate = {}, per = {}, burst = {}, concurrency = {}",
            limit.rate,
            limit.per,
            limit.burst,
            limit.concurrency
        );
        let upsert = sql!(
            "INSERT INTO tickline_limits SET line = {}, handler = {}, {} ON DUPLICATE KEY UPDATE {}",
            limit.line,
            limit.handler,
            values,
            values
        );
        self.session.execute(upsert).await.map(drop)
    }

    /// False if there was none.
    pub async fn delete_limit(&mut self, line: &str, handler: Option<&str>) -> Result<bool> {
        let delete =
            sql!("DELETE FROM tickline_limits WHERE line = {} AND scope = {}", line, handler.unwrap_or_default());
        Ok(self.session.execute(delete).await? > 0)
    }
}
