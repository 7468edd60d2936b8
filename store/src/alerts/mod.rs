//! What alerts remember. Each route has a row, and one process at a time works on it.

mod deadlines;
mod facts;
mod pages;
mod shares;
mod troubles;
mod watched;

use chrono::TimeDelta;
use sqlx::FromRow;
use tickline_core::Time;
use tickline_core::definition::JobId;

pub use deadlines::UnscannedCursors;
pub use facts::{CalendarUser, ExpiringCalendar, Finding, Labels};
pub use pages::Page;
pub use shares::Shares;
pub use troubles::{KnownJob, Trouble};
pub(crate) use watched::is_watched;

use crate::db::{Raw, Session, Sql, by_name, joined, sql};
use crate::ledger::reads::failures;
pub use crate::ledger::reads::failures::{Failure, Success};
use crate::{BATCH_ROWS, Result, Store};

/// The most failures of one line that are taken at once.
const MAX_FAILURES: usize = 2_000;
/// Long enough for a route to read them that was away while others went on.
const KEEP_MISSES: TimeDelta = TimeDelta::days(7);
const REVIEW_AFTER: TimeDelta = TimeDelta::days(1);

/// A transaction that holds one route's row.
pub struct LockedRoute {
    session: Session,
    route: String,
    /// What the last round left; empty in the first.
    pub state: String,
}

/// Something that a route has found wrong.
#[derive(Clone, Debug, PartialEq, Eq, FromRow)]
pub struct Condition {
    /// Empty for what belongs to no line.
    pub line: String,
    pub subject: String,
    pub told: bool,
    /// Since when the facts have differed from what was told.
    pub differs_since: Option<Time>,
}

impl Store {
    /// `None` if another process has locked the route.
    pub async fn lock_route(&self, route: &str) -> Result<Option<LockedRoute>> {
        let mut session = self.begin().await?;
        let lock = sqlx::query("SELECT state FROM tickline_alert_routes WHERE route = ? FOR UPDATE SKIP LOCKED");
        let mut state = session.value(lock.bind(route)).await?;
        let exists = sqlx::query("SELECT 1 FROM tickline_alert_routes WHERE route = ?").bind(route);
        if state.is_none() && session.value::<bool>(exists).await?.is_none() {
            let insert = sqlx::query("INSERT IGNORE INTO tickline_alert_routes (route, state) VALUES (?, '')");
            state = (session.execute(insert.bind(route)).await? == 1).then(String::new);
        }
        match state {
            Some(state) => Ok(Some(LockedRoute { session, route: route.to_owned(), state })),
            None => session.commit().await.map(|()| None),
        }
    }

    /// Records that a service's machine is `offset_ms` ahead of the database.
    pub async fn note_clock_drift(&self, host: &str, offset_ms: i64, now: Time) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO tickline_clock_drifts (host, offset_ms, seen_at) VALUES (?, ?, ?) \
             ON DUPLICATE KEY UPDATE offset_ms = VALUES(offset_ms), seen_at = VALUES(seen_at)",
        );
        self.session().await?.execute(upsert.bind(host).bind(offset_ms).bind(now)).await.map(drop)
    }

    /// Forgets a batch each of runs that are gone, jobs that are mended, old drifts and old misses.
    /// True if there may be more.
    pub async fn purge_alert_notes(&self, now: Time) -> Result<bool> {
        let mut session = self.session().await?;
        let old = sqlx::query(
            "SELECT route, run_key, (SELECT 1 FROM tickline_run_history r WHERE r.run_key = f.run_key) IS NULL AS is_gone \
             FROM tickline_alert_failures f FORCE INDEX (by_review) WHERE review_at <= ? LIMIT ?",
        );
        let old: Vec<(String, String, bool)> =
            session.map(old.bind(now).bind(BATCH_ROWS as u64), by_name!(route, run_key, is_gone)).await?;
        let those = |is_gone: bool| {
            let notes = old.iter().filter(|(.., gone)| *gone == is_gone);
            any(notes.map(|(route, key, _)| sql!("(route = {} AND run_key = {})", route, key)))
        };
        if !old.is_empty() {
            let delete = sql!("DELETE FROM tickline_alert_failures WHERE review_at <= {} AND {}", now, those(true));
            session.execute(delete).await?;
            let keep =
                sql!("UPDATE tickline_alert_failures SET review_at = {} WHERE {}", now + REVIEW_AFTER, those(false));
            session.execute(keep).await?;
        }

        let mended = sqlx::query(
            "SELECT i.line, i.name, i.times FROM tickline_invalid_jobs i \
             LEFT JOIN tickline_jobs j ON j.line = i.line AND j.name = i.name \
             WHERE j.state IS NULL OR j.state <> 'invalid' LIMIT ?",
        );
        let mended: Vec<(String, String, u64)> =
            session.map(mended.bind(BATCH_ROWS as u64), by_name!(line, name, times)).await?;
        if !mended.is_empty() {
            // The count keeps the note of a job that has turned invalid again since.
            let rows = mended
                .iter()
                .map(|(line, name, times)| sql!("(line = {} AND name = {} AND times = {})", line, name, times));
            session.execute(sql!("DELETE FROM tickline_invalid_jobs WHERE {}", any(rows))).await?;
        }
        let delete = sqlx::query("DELETE FROM tickline_clock_drifts WHERE seen_at < ?");
        session.execute(delete.bind(now - REVIEW_AFTER)).await?;
        let delete = "DELETE FROM tickline_missed_deadlines WHERE noted_at <";
        let delete = sql!("{} {} ORDER BY noted_at LIMIT {}", Raw(delete), now - KEEP_MISSES, BATCH_ROWS);
        let misses = session.execute(delete).await?;
        Ok(old.len().max(mended.len()) == BATCH_ROWS || misses == BATCH_ROWS as u64)
    }
}

impl Session {
    /// In the transaction that marks them as invalid.
    pub(crate) async fn note_invalid_jobs(&mut self, jobs: &[(JobId, String)]) -> Result<()> {
        let rows = jobs.iter().map(|(job, _)| sql!("({},{})", job.line, job.name)).collect();
        let head = Raw("INSERT INTO tickline_invalid_jobs (line, name)");
        self.insert(head, rows, Raw("ON DUPLICATE KEY UPDATE times = times + 1")).await
    }
}

impl LockedRoute {
    /// Takes failed runs of `lines` that this route has not counted: those written from `written_from` on that ended
    /// at `ended_from` or later. A fan-out counts once, as its parent.
    pub async fn take_failures(
        &mut self,
        lines: &[&str],
        written_from: Time,
        ended_from: Time,
        now: Time,
    ) -> Result<Shares<Failure>> {
        let select = |lines: &[&str]| failures::uncounted(&self.route, lines, written_from, ended_from);
        let failures = self.session.in_shares(lines, MAX_FAILURES, select, |run: &Failure| &run.line).await?;
        let row = |run: &Failure| sql!("({},{},{},{})", self.route, run.run_key, run.finished_at, now + REVIEW_AFTER);
        let head = Raw("INSERT INTO tickline_alert_failures (route, run_key, finished_at, review_at)");
        let tail = Raw("ON DUPLICATE KEY UPDATE finished_at = VALUES(finished_at), review_at = VALUES(review_at)");
        self.session.insert(head, failures.rows.iter().map(row).collect(), tail).await?;
        Ok(failures)
    }

    /// The route's conditions of one kind.
    pub async fn conditions(&mut self, event: &str) -> Result<Vec<Condition>> {
        let select = sqlx::query("SELECT * FROM tickline_alert_conditions WHERE route = ? AND event = ?");
        self.session.all(select.bind(&self.route).bind(event)).await
    }

    /// Writes the conditions in `changed`, and removes those in `over`.
    pub async fn save_conditions(&mut self, event: &str, changed: &[Condition], over: &[Condition]) -> Result<()> {
        let row =
            |c: &Condition| sql!("({},{},{},{},{},{})", self.route, event, c.line, c.subject, c.told, c.differs_since);
        let head = Raw("INSERT INTO tickline_alert_conditions (route, event, line, subject, told, differs_since)");
        let tail = Raw("ON DUPLICATE KEY UPDATE told = VALUES(told), differs_since = VALUES(differs_since)");
        self.session.insert(head, changed.iter().map(row).collect(), tail).await?;
        for batch in over.chunks(BATCH_ROWS) {
            let those = any(batch.iter().map(|c| sql!("(line = {} AND subject = {})", c.line, c.subject)));
            let delete = sql!(
                "DELETE FROM tickline_alert_conditions WHERE route = {} AND event = {} AND {}",
                self.route,
                event,
                those
            );
            self.session.execute(delete).await?;
        }
        Ok(())
    }

    /// Unlocks the route. `last_error` is there for people to read.
    pub async fn commit(mut self, state: &str, last_error: Option<&str>) -> Result<()> {
        if state != self.state {
            let update = sqlx::query("UPDATE tickline_alert_routes SET state = ?, last_error = ? WHERE route = ?");
            self.session.execute(update.bind(state).bind(last_error).bind(&self.route)).await?;
        }
        self.session.commit().await
    }
}

fn any(conditions: impl Iterator<Item = Sql>) -> Sql {
    sql!("({})", joined(conditions.chain([sql!("FALSE")]), " OR "))
}
