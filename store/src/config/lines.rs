//! `tickline_lines`, and what Tickline keeps for each line.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use sqlx::FromRow;
use tickline_core::heartbeat::Progress;
use tickline_core::{Time, duration};
use tickline_schemas::Marker;
use tickline_schemas::limits::LOG_BYTES;

use crate::db::{Raw, Session, by_name, list, sql};
use crate::{Result, Store};

const COLUMNS: Raw = Raw("line AS name, paused, retention, partitions, track_results, log_bytes");
/// Markers that come further apart than this tell of an outage.
const MARKER_GAP: TimeDelta = TimeDelta::seconds(4);
/// Two trackers' readings of the database's clock differ by less. A time further ahead is from before a step back.
const AHEAD: TimeDelta = TimeDelta::seconds(2);

/// A line's settings.
#[derive(Clone, Debug, PartialEq, Eq, FromRow)]
pub struct Line {
    pub name: String,
    pub paused: bool,
    /// `None` when it is too long to count: then nothing is removed.
    #[sqlx(try_from = "Retention")]
    pub retention: Option<TimeDelta>,
    #[sqlx(try_from = "i32")]
    pub partitions: u32,
    pub track_results: bool,
    /// How much of each attempt's log is kept.
    #[sqlx(try_from = "i32")]
    pub log_bytes: u32,
}

impl Line {
    /// What a run's record says of its log: nothing, unless the line keeps more than usual.
    pub(crate) fn raised_log_bytes(&self) -> Option<u32> {
        Some(self.log_bytes).filter(|bytes| *bytes as usize > LOG_BYTES)
    }
}

#[derive(sqlx::Type)]
#[sqlx(transparent)]
struct Retention(String);

impl From<Retention> for Option<TimeDelta> {
    fn from(text: Retention) -> Self {
        duration::parse(&text.0).ok()
    }
}

impl Store {
    /// Every line.
    pub async fn lines(&self) -> Result<Vec<Line>> {
        self.session().await?.all(sql!("SELECT {} FROM tickline_lines ORDER BY line", COLUMNS)).await
    }

    /// Brings a line into being, with the default settings unless a user has given it others.
    pub async fn ensure_line(&self, line: &str) -> Result<()> {
        let mut session = self.session().await?;
        // An insert would wait for a user who has the row locked.
        if session.fetch(sqlx::query("SELECT 1 FROM tickline_lines WHERE line = ?").bind(line)).await?.is_empty() {
            session.execute(sqlx::query("INSERT IGNORE INTO tickline_lines (line) VALUES (?)").bind(line)).await?;
        }
        Ok(())
    }

    /// Notes that every occurrence of these lines before `until` has its run. So it is on the lines that have no job
    /// left, or a job that came back would catch up on the time that it was deleted.
    pub async fn mark_planned(&self, lines: &[&str], until: Time) -> Result<()> {
        let mut session = self.session().await?;
        let select = sql!(
            "SELECT line FROM tickline_line_status s \
             WHERE (SELECT 1 FROM tickline_jobs j WHERE j.line = s.line LIMIT 1) IS NULL"
        );
        let empty: Vec<String> = session.values(select).await?;
        let lines: BTreeSet<&str> = lines.iter().copied().chain(empty.iter().map(String::as_str)).collect();
        let rows = lines.iter().map(|line| sql!("({},{})", line, until)).collect();
        let head = Raw("INSERT INTO tickline_line_status (line, planned_until)");
        session.insert(head, rows, Raw("ON DUPLICATE KEY UPDATE planned_until = VALUES(planned_until)")).await
    }

    /// Does `work` in a transaction that holds one of a line's duties, unless another process holds that.
    pub(crate) async fn on_duty<T: Default>(
        &self,
        line: &str,
        duty: &str,
        work: impl AsyncFnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        let mut session = self.begin().await?;
        let select = sql!("SELECT 1 FROM tickline_turns WHERE line = {} AND duty = {}", line, duty);
        let insert = sql!("INSERT IGNORE INTO tickline_turns (line, duty) VALUES ({}, {})", line, duty);
        let is_ours = !session.fetch(sql!("{} FOR UPDATE SKIP LOCKED", select)).await?.is_empty()
            || (session.fetch(select).await?.is_empty() && session.execute(insert).await? == 1);
        let done = if is_ours { work(&mut session).await? } else { T::default() };
        session.commit().await.map(|()| done)
    }

    /// The time up to which the tracker has applied all of a line's reports.
    pub async fn seen_until(&self, line: &str) -> Result<Time> {
        Ok(self.session().await?.progress(line).await?.seen_until)
    }
}

impl Session {
    /// A line that has no row yet is not paused, and tracks results.
    pub(crate) async fn line(&mut self, line: &str) -> Result<Line> {
        let stored = self.first(sql!("SELECT {} FROM tickline_lines WHERE line = {}", COLUMNS, line)).await?;
        Ok(stored.unwrap_or(Line {
            name: line.into(),
            paused: false,
            retention: None,
            partitions: 1,
            track_results: true,
            log_bytes: LOG_BYTES as u32,
        }))
    }

    pub(crate) async fn planned_until(&mut self, line: &str) -> Result<Option<Time>> {
        Ok(self.value(sql!("SELECT planned_until FROM tickline_line_status WHERE line = {}", line)).await?.flatten())
    }

    pub(crate) async fn progress(&mut self, line: &str) -> Result<Progress> {
        let statement = sql!(
            "SELECT MIN(seen_until) AS seen_until, MAX(steady_since) AS steady_since FROM tickline_progress \
             WHERE line = {} HAVING COUNT(*) >= MAX(partitions)",
            line
        );
        Ok(self.map(statement, by_name!(Progress { seen_until, steady_since })).await?.pop().unwrap_or_default())
    }

    /// Forgets how far the partitions were read, if the database's clock has been set back since. Beside that progress,
    /// every heartbeat from now on would look old, and its worker dead.
    pub(crate) async fn forget_later_progress(
        &mut self,
        line: &str,
        partitions: BTreeSet<i32>,
        now: Time,
    ) -> Result<()> {
        if partitions.is_empty() {
            return Ok(());
        }
        let later = sql!(
            "FROM tickline_progress WHERE line = {} AND partition_index IN {} AND seen_until > {}",
            line,
            list(partitions),
            now + AHEAD
        );
        if !self.fetch(sql!("SELECT 1 {}", later)).await?.is_empty() {
            self.execute(sql!("DELETE {}", later)).await?;
        }
        Ok(())
    }

    /// Applies a partition's markers, given in the order in which they were read.
    pub(crate) async fn save_markers(&mut self, line: &str, markers: &[(i32, Marker)], now: Time) -> Result<()> {
        let markers: Vec<_> = markers.iter().filter(|(_, marker)| marker.at <= now + AHEAD).collect();
        let Some((_, last)) = markers.last() else { return Ok(()) };
        let rows = markers.iter().map(|(index, m)| sql!("({},{},{},{},{})", line, index, m.partitions, m.at, m.at));
        let statement = sql!(
            "INSERT INTO tickline_progress (line, partition_index, partitions, seen_until, steady_since) VALUES {} \
             ON DUPLICATE KEY UPDATE partitions = VALUES(partitions), \
             steady_since = IF(VALUES(seen_until) > seen_until + INTERVAL {} SECOND, VALUES(seen_until), steady_since), \
             seen_until = GREATEST(seen_until, VALUES(seen_until))",
            crate::db::joined(rows, ","),
            MARKER_GAP.num_seconds()
        );
        self.execute(statement).await?;
        // The topic may have been made again with fewer partitions. Looked up first, because the delete also waits for
        // the row after its range, which is another line's.
        let gone = sql!("FROM tickline_progress WHERE line = {} AND partition_index >= {}", line, last.partitions);
        if !self.fetch(sql!("SELECT 1 {} LIMIT 1", gone)).await?.is_empty() {
            self.execute(sql!("DELETE {}", gone)).await?;
        }
        Ok(())
    }
}
