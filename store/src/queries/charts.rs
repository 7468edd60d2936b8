//! `tickline_minutes`: ended runs, counted once by the minute so that charts need not read them.
//!
//! A mark moves along the runs' `due_at`. Whoever changes an ended run notes the old end in `tickline_undone_ends`, and
//! the counting takes it off again, so the counts stay those of the history.

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use tickline_core::Time;
use tickline_core::run::Run;
use tickline_core::timetable::TICK;
use tickline_core::vocabulary::{Kind, State};

use crate::db::{Builder, Clauses, Named, Raw, Session, sql};
use crate::ledger::reads::ends::{Minute, SUMS, ended_at};
use crate::{BATCH_ROWS, Result, Store};

pub(crate) const KEEP_MINUTES: TimeDelta = TimeDelta::days(8);
/// A run's end bears the time at which its transaction began, so counting stays this far behind.
const SETTLING: TimeDelta = TimeDelta::seconds(5);
/// How far back counting starts, at first or after a pause.
const REACH: TimeDelta = TimeDelta::days(1);
const MINUTE: TimeDelta = TimeDelta::minutes(1);
const LINES_PER_STATEMENT: usize = 100;
const RUNS_PER_STATEMENT: u32 = 100_000;

/// The runs of a line that ended in one step of a chart.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema, FromRow)]
pub struct Point {
    pub at: DateTime<Utc>,
    /// Succeeded or delivered.
    pub succeeded: u64,
    pub failed: u64,
    /// Skipped or cancelled.
    pub not_run: u64,
    /// From the due time to the start, over a sample of first attempts.
    pub lateness_mean_ms: Option<u64>,
    pub lateness_max_ms: Option<u64>,
    /// How many attempts that sample has. For the mean of several steps, divide their `lateness_sum_ms` by their `timed`.
    pub timed: u64,
    pub lateness_sum_ms: u64,
}

impl Store {
    /// Counts the next stretch of ended runs. Returns whether there is more to count at once.
    pub async fn count_ended_runs(&self, now: Time) -> Result<bool> {
        let mut session = self.begin().await?;
        let lock = "SELECT counted_until FROM tickline_minutes_mark WHERE id = 1 FOR UPDATE SKIP LOCKED";
        // The mark holds whole milliseconds.
        let end = now.duration_trunc(TICK).unwrap_or(now) - SETTLING;
        let Some(mark) = session.value::<Time>(lock).await?.filter(|mark| *mark < end) else {
            return session.commit().await.map(|()| false);
        };
        if session.take_off_undone_ends(mark).await? {
            return session.commit().await.map(|()| true);
        }
        let (from, mut until) = (mark.max(end - REACH), end);
        let mut lines: Vec<String> =
            session.groups(&State::FINAL, None).await?.into_iter().map(|group| group.line).collect();
        lines.sort_unstable();
        lines.dedup();
        for lines in lines.chunks(LINES_PER_STATEMENT) {
            while until - from > TICK && session.has_more_ends(lines, from, until, RUNS_PER_STATEMENT).await? {
                until = from + TimeDelta::milliseconds(((until - from).num_milliseconds() + 3) / 4);
            }
        }
        for lines in lines.chunks(LINES_PER_STATEMENT) {
            let minutes = session.ends_by_minute(lines, from, until).await?;
            session.add_minutes(&minutes).await?;
        }
        // An end that was undone meanwhile may or may not be in these counts, so they are rolled back and made again.
        let undone = sqlx::query("SELECT 1 FROM tickline_undone_ends WHERE due_at >= ? AND due_at < ? LIMIT 1");
        if session.value::<bool>(undone.bind(from).bind(until)).await?.is_some() {
            return Ok(true);
        }
        let advance = sqlx::query("UPDATE tickline_minutes_mark SET counted_until = ? WHERE id = 1");
        session.execute(advance.bind(until)).await?;
        session.commit().await?;
        Ok(until < end)
    }

    /// The steps of `lines` since `from` in which any run ended, in order.
    pub async fn chart(&self, lines: &[String], from: Time, step: TimeDelta) -> Result<Vec<(String, Point)>> {
        let mut select = Builder::new(
            "SELECT line, step_at AS at, CAST(SUM(succeeded) AS UNSIGNED) AS succeeded, \
               CAST(SUM(failed) AS UNSIGNED) AS failed, CAST(SUM(not_run) AS UNSIGNED) AS not_run, \
               CAST(SUM(lateness_sum_ms) DIV NULLIF(SUM(timed), 0) AS UNSIGNED) AS lateness_mean_ms, \
               CAST(SUM(timed) AS UNSIGNED) AS timed, CAST(SUM(lateness_sum_ms) AS UNSIGNED) AS lateness_sum_ms, \
               CAST(IF(SUM(timed) > 0, MAX(lateness_max_ms), NULL) AS UNSIGNED) AS lateness_max_ms",
        );
        select
            .bind(" FROM (SELECT m.*, minute_at - INTERVAL (TIMESTAMPDIFF(MINUTE, ", from)
            .bind(", minute_at) MOD ", step.num_minutes())
            .bind_list(") MINUTE AS step_at FROM tickline_minutes m FORCE INDEX (PRIMARY) WHERE line IN ", lines)
            .bind(" AND minute_at >= ", from)
            // A step in which only shards ended has lateness, and no counts.
            .push(") steps GROUP BY line, step_at")
            .push(
                " HAVING SUM(steps.succeeded + steps.failed + steps.not_run + steps.timed) > 0 ORDER BY line, step_at",
            );
        self.session().await?.map(select.build(), |row| Ok((row.named("line")?, Point::from_row(row)?))).await
    }
}

impl Session {
    /// Must go with every write that changes the state or the `due_at` of an ended run. `runs` are as they were before.
    pub(crate) async fn note_undone_ends(&mut self, runs: &[&Run]) -> Result<()> {
        let is_charted = |run: &Run| {
            run.state.is_final()
                && run.kind == Kind::Job
                && run.due_at.is_some_and(|at| at < ended_at(run) + KEEP_MINUTES)
        };
        let rows = runs.iter().filter(|run| is_charted(run)).map(|run| {
            let minute = ended_at(run).duration_trunc(MINUTE).ok();
            sql!("({},{},{},{},{})", run.job.line, minute, run.due_at, run.state, run.occurrences)
        });
        let head = Raw("INSERT INTO tickline_undone_ends (line, minute_at, due_at, state, occurrences)");
        self.insert(head, rows.collect(), Raw("")).await
    }

    /// Removes a batch of the notes that no admin role has taken, and that are too old for any chart.
    pub(crate) async fn purge_undone_ends(&mut self, now: Time) -> Result<()> {
        let delete = sqlx::query("DELETE FROM tickline_undone_ends WHERE due_at < ? ORDER BY due_at LIMIT 5000");
        self.execute(delete.bind(now - KEEP_MINUTES)).await.map(drop)
    }

    /// Takes a batch of notes; those from `mark` on were never counted. Returns whether there may be more.
    async fn take_off_undone_ends(&mut self, mark: Time) -> Result<bool> {
        let first = sqlx::query("SELECT id FROM tickline_undone_ends ORDER BY id LIMIT ?");
        let ids: Vec<u64> = self.values(first.bind(BATCH_ROWS as u64)).await?;
        if ids.is_empty() {
            return Ok(false);
        }
        let mut update = Builder::new(format!("UPDATE (SELECT line, minute_at, {SUMS}"));
        update.bind_list(" FROM tickline_undone_ends WHERE id IN ", &ids).bind(" AND due_at < ", mark).push(
            " GROUP BY line, minute_at) u STRAIGHT_JOIN tickline_minutes m ON m.line = u.line AND m.minute_at = u.minute_at \
             SET m.succeeded = m.succeeded - LEAST(m.succeeded, u.succeeded), \
             m.failed = m.failed - LEAST(m.failed, u.failed), m.not_run = m.not_run - LEAST(m.not_run, u.not_run)",
        );
        self.execute(update.build()).await?;
        let mut delete = Builder::new("DELETE u FROM tickline_undone_ends u FORCE INDEX (PRIMARY)");
        self.execute(delete.bind_list(" WHERE id IN ", &ids).build()).await?;
        Ok(ids.len() == BATCH_ROWS)
    }

    async fn add_minutes(&mut self, minutes: &[Minute]) -> Result<()> {
        for minutes in minutes.chunks(BATCH_ROWS) {
            let mut upsert = Builder::new(
                "INSERT INTO tickline_minutes (line, minute_at, succeeded, failed, not_run, timed, lateness_sum_ms, \
                 lateness_max_ms) ",
            );
            upsert.push_values(minutes, |mut row, m| {
                row.push_bind(&m.line).push_bind(m.minute_at);
                for count in [m.succeeded, m.failed, m.not_run, m.timed, m.lateness_sum_ms, m.lateness_max_ms] {
                    row.push_bind(count);
                }
            });
            upsert.push(
                " ON DUPLICATE KEY UPDATE succeeded = succeeded + VALUES(succeeded), failed = failed + VALUES(failed), \
                 not_run = not_run + VALUES(not_run), timed = timed + VALUES(timed), \
                 lateness_sum_ms = lateness_sum_ms + VALUES(lateness_sum_ms), \
                 lateness_max_ms = GREATEST(lateness_max_ms, VALUES(lateness_max_ms))",
            );
            self.execute(upsert.build()).await?;
        }
        Ok(())
    }
}
