//! What alerts remember. Each route has a row, and one process at a time has its turn.

mod facts;
mod shares;

use chrono::TimeDelta;
use tickline_core::Time;
use tickline_core::definition::JobId;

pub use facts::Finding;
pub use shares::Shares;

use crate::columns::{Columns, FromRow};
use crate::rows::{Builder, Clauses};
use crate::session::Session;
use crate::sql::{Raw, Sql, joined, sql};
use crate::{BATCH_ROWS, Result, Store};

/// The most failures of one line that are taken at once.
const MAX_FAILURES: usize = 2_000;
const REVIEW_AFTER: TimeDelta = TimeDelta::days(1);

/// A transaction that holds one route's row.
pub struct Turn {
    session: Session,
    route: String,
    /// What the last turn left; empty in the first.
    pub state: String,
}

/// A run that has failed for good.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Failure {
    pub line: String,
    pub run_key: String,
    pub finished_at: Time,
    pub reason: Option<String>,
    pub error: Option<String>,
}

/// Something that a route has found wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    /// Empty for what belongs to no line.
    pub line: String,
    pub subject: String,
    pub told: bool,
    /// Since when the facts have differed from what was told.
    pub differs_since: Option<Time>,
}

impl FromRow for Condition {
    fn read(c: &mut Columns<'_>) -> Result<Self> {
        Ok(Self { line: c.next()?, subject: c.next()?, told: c.next()?, differs_since: c.next()? })
    }
}

impl Store {
    /// Takes a route's turn. `None` if another process has it.
    pub async fn alert_turn(&self, route: &str) -> Result<Option<Turn>> {
        let mut session = self.begin().await?;
        let select = |lock| sql!("SELECT state FROM tickline_alert_routes WHERE route = {} {}", route, Raw(lock));
        let mut state = session.row(select("FOR UPDATE SKIP LOCKED")).await?;
        if state.is_none() && session.row::<String>(select("")).await?.is_none() {
            let insert = sql!("INSERT IGNORE INTO tickline_alert_routes (route, state) VALUES ({}, '')", route);
            state = (session.execute(insert).await? == 1).then(String::new);
        }
        match state {
            Some(state) => Ok(Some(Turn { session, route: route.to_owned(), state })),
            None => session.commit().await.map(|()| None),
        }
    }

    /// Records that a service's machine is `offset_ms` ahead of the database.
    pub async fn note_clock_drift(&self, host: &str, offset_ms: i64, now: Time) -> Result<()> {
        let statement = sql!(
            "INSERT INTO tickline_clock_drifts (host, offset_ms, seen_at) VALUES ({}, {}, {}) \
             ON DUPLICATE KEY UPDATE offset_ms = VALUES(offset_ms), seen_at = VALUES(seen_at)",
            host,
            offset_ms,
            now
        );
        self.session().await?.execute(statement).await.map(drop)
    }

    /// Forgets a batch each of runs that are gone, jobs that are mended, and old drifts. True if there may be more.
    pub async fn purge_alert_notes(&self, now: Time) -> Result<bool> {
        let mut session = self.session().await?;
        let old = sql!(
            "SELECT f.route, f.run_key, (SELECT 1 FROM tickline_runs r WHERE r.run_key = f.run_key) IS NULL \
             FROM tickline_alert_failures f FORCE INDEX (by_review) WHERE review_at <= {} LIMIT {}",
            now,
            BATCH_ROWS
        );
        let old: Vec<(String, String, bool)> = session.rows(old).await?;
        let those = |gone: bool| {
            let rows = old.iter().filter(|row| row.2 == gone);
            any(rows.map(|(route, key, _)| sql!("(route = {} AND run_key = {})", route, key)))
        };
        if !old.is_empty() {
            let delete = sql!("DELETE FROM tickline_alert_failures WHERE review_at <= {} AND {}", now, those(true));
            session.execute(delete).await?;
            let keep =
                sql!("UPDATE tickline_alert_failures SET review_at = {} WHERE {}", now + REVIEW_AFTER, those(false));
            session.execute(keep).await?;
        }

        let mended = sql!(
            "SELECT i.line, i.name, i.times FROM tickline_invalid_jobs i \
             LEFT JOIN tickline_jobs j ON j.line = i.line AND j.name = i.name \
             WHERE j.state IS NULL OR j.state <> 'invalid' LIMIT {}",
            BATCH_ROWS
        );
        let mended: Vec<(JobId, u64)> = session.rows(mended).await?;
        if !mended.is_empty() {
            // The count keeps the note of a job that has turned invalid again since.
            let rows =
                mended.iter().map(|(job, n)| sql!("(line = {} AND name = {} AND times = {})", job.line, job.name, n));
            session.execute(sql!("DELETE FROM tickline_invalid_jobs WHERE {}", any(rows))).await?;
        }
        session.execute(sql!("DELETE FROM tickline_clock_drifts WHERE seen_at < {}", now - REVIEW_AFTER)).await?;
        Ok(old.len().max(mended.len()) == BATCH_ROWS)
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

impl Turn {
    /// Takes failed runs of `lines` that this route has not counted: those written from `written_from` on that ended
    /// at `ended_from` or later. A fan-out counts once, as its parent.
    pub async fn take_failures(
        &mut self,
        lines: &[&str],
        written_from: Time,
        ended_from: Time,
        now: Time,
    ) -> Result<Shares<Failure>> {
        let select = |lines: &[&str]| {
            let mut select = Builder::new(
                "SELECT r.line, r.run_key, r.finished_at, r.reason, r.error FROM tickline_runs r FORCE INDEX (by_state)",
            );
            select
                .bind(" LEFT JOIN tickline_alert_failures f ON f.run_key = r.run_key AND f.route = ", &self.route)
                .bind_list(" WHERE r.state = 'failed' AND r.line IN ", lines)
                .bind(" AND r.due_at >= ", written_from)
                .bind(" AND r.kind = 'job' AND r.finished_at >= ", ended_from)
                .push(" AND NOT (f.finished_at <=> r.finished_at) ORDER BY r.line");
            select
        };
        let failures = self.session.in_shares(lines, MAX_FAILURES, select, |run: &Failure| &run.line).await?;
        let row = |run: &Failure| sql!("({},{},{},{})", self.route, run.run_key, run.finished_at, now + REVIEW_AFTER);
        let head = Raw("INSERT INTO tickline_alert_failures (route, run_key, finished_at, review_at)");
        let tail = Raw("ON DUPLICATE KEY UPDATE finished_at = VALUES(finished_at), review_at = VALUES(review_at)");
        self.session.insert(head, failures.rows.iter().map(row).collect(), tail).await?;
        Ok(failures)
    }

    /// The route's conditions of one kind.
    pub async fn conditions(&mut self, event: &str) -> Result<Vec<Condition>> {
        let select = sql!(
            "SELECT line, subject, told, differs_since FROM tickline_alert_conditions WHERE route = {} AND event = {}",
            self.route,
            event
        );
        self.session.rows(select).await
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

    /// Ends the turn. `last_error` is there for people to read.
    pub async fn commit(mut self, state: &str, last_error: Option<&str>) -> Result<()> {
        if state != self.state {
            let update = sql!(
                "UPDATE tickline_alert_routes SET state = {}, last_error = {} WHERE route = {}",
                state,
                last_error,
                self.route
            );
            self.session.execute(update).await?;
        }
        self.session.commit().await
    }
}

fn any(conditions: impl Iterator<Item = Sql>) -> Sql {
    sql!("({})", joined(conditions.chain([sql!("FALSE")]), " OR "))
}
