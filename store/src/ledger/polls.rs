//! The cheap questions that services poll with: which lines have work, and since when.

use chrono::TimeDelta;
use tickline_core::Time;
use tickline_core::vocabulary::{Slot, State};

use super::reads::lists::Group;
use crate::db::{Named, Session, Sql, by_name, joined, list, no_zero_date, sql};
use crate::{Result, Store};

/// How a line's workers are doing.
#[derive(Debug, PartialEq, Eq, sqlx::FromRow)]
pub struct LineWorkers {
    pub line: String,
    /// One of them has been silent for half its grace period.
    pub any_silent: bool,
}

impl Store {
    /// Each line that has jobs, with the time at which one next needs planning.
    pub async fn lines_to_plan(&self) -> Result<Vec<(String, Option<Time>)>> {
        let select = sql!("SELECT line, {} AS at FROM tickline_jobs GROUP BY line", no_zero_date("MIN(scan_at)"));
        self.session().await?.map(select, by_name!(line, at)).await
    }

    /// For each of `states`, each line that has runs in it, with their earliest `due_at`.
    pub async fn lines_with(&self, states: &[State]) -> Result<Vec<(String, State, Option<Time>)>> {
        let select = earliest(states, &sql!("TRUE"));
        self.uncommitted_reads()
            .await?
            .map(select, |row| Ok((row.named("line")?, row.word("state")?, row.named("at")?)))
            .await
    }

    /// A line that has runs and is not among `known`.
    pub async fn unlisted_line(&self, known: &[&str]) -> Result<Option<String>> {
        let others = if known.is_empty() { sql!("TRUE") } else { sql!("line NOT IN {}", list(known)) };
        let select = sql!("SELECT line FROM tickline_runs FORCE INDEX (by_job) WHERE {} LIMIT 1", others);
        self.uncommitted_reads().await?.value(select).await
    }

    /// Each line that is not paused and has runs to admit, or a bucket to review, with the time; a line may repeat.
    pub async fn lines_to_admit(&self, now: Time) -> Result<Vec<(String, Time)>> {
        let with = |phase: Slot| {
            let slots = sql!("SELECT 1 FROM tickline_slots s FORCE INDEX (by_phase) WHERE s.phase = {}", phase);
            let select = sql!("SELECT line, {} FROM tickline_lines l", now);
            sql!("{} WHERE ({} LIMIT 1) AND ({} AND s.line = l.line LIMIT 1)", select, slots, slots)
        };
        let statement = sql!(
            "SELECT line, CAST(at AS DATETIME(6)) AS at FROM (\
               SELECT line, at FROM ({}) due UNION ALL {} UNION ALL {} \
               UNION ALL SELECT DISTINCT line, {} FROM tickline_rate_buckets FORCE INDEX (by_review) \
                 WHERE review_at <= {}) work \
             WHERE at IS NOT NULL AND line NOT IN (SELECT line FROM tickline_lines WHERE paused <> 0)",
            earliest(&[State::Waiting, State::Retrying], &sql!("TRUE")),
            with(Slot::Throttled),
            with(Slot::Left),
            now,
            now + TimeDelta::milliseconds(1)
        );
        self.session().await?.map(statement, by_name!(line, at)).await
    }

    /// The lines that have runs to settle.
    pub async fn lines_to_settle(&self) -> Result<Vec<String>> {
        self.session().await?.values("SELECT line FROM tickline_unsettled GROUP BY line").await
    }

    /// The lines that have a worker which is not offline.
    pub async fn lines_with_workers(&self, now: Time) -> Result<Vec<LineWorkers>> {
        let statement = sql!(
            "SELECT line, MAX(seen_at + INTERVAL (grace_ms * 500) MICROSECOND < {}) AS any_silent \
             FROM tickline_heartbeats WHERE state IN ('online', 'draining') GROUP BY line",
            now
        );
        self.session().await?.all(statement).await
    }

    /// False where plain consumers do a line's work, and report nothing.
    pub async fn tracks_results(&self, line: &str) -> Result<bool> {
        Ok(self.session().await?.line(line).await?.track_results)
    }

    /// How many of a line's runs are in the delay buckets, counted no further than `cap`.
    pub async fn count_sent(&self, line: &str, cap: usize) -> Result<usize> {
        self.uncommitted_reads().await?.count_sent(line, sql!("TRUE"), cap).await
    }

    /// Whether a success has been recorded on the line since `time`.
    pub async fn has_succeeded_since(&self, line: &str, time: Time) -> Result<bool> {
        let from = sql!("FROM tickline_runs FORCE INDEX (by_state) WHERE state = 'succeeded' AND line = {}", line);
        let select = sql!("SELECT 1 {} AND due_at BETWEEN {} AND {} LIMIT 1", from, time, self.now().max(time));
        Ok(self.uncommitted_reads().await?.value::<bool>(select).await?.is_some())
    }

    /// Whether at least `runs` of a line's runs should have passed the gate by `time`, and nothing has been written of
    /// them: the gate is behind or, where it releases in bulk, the tracker.
    pub async fn is_behind(&self, line: &str, runs: usize, time: Time) -> Result<bool> {
        Ok(self.uncommitted_reads().await?.count_sent(line, sql!("due_at <= {}", time), runs).await? == runs)
    }
}

impl Session {
    /// Each of `states` in which each of `lines` has runs.
    pub(crate) async fn occupied(&mut self, states: &[State], lines: &[&str]) -> Result<Vec<Group>> {
        self.map(earliest(states, &sql!("line IN {}", list(lines))), Group::read).await
    }

    async fn count_sent(&mut self, line: &str, condition: Sql, cap: usize) -> Result<usize> {
        let count = sql!(
            "SELECT COUNT(*) FROM (SELECT 1 FROM tickline_runs FORCE INDEX (by_state) \
             WHERE state = 'sent' AND line = {} AND {} LIMIT {}) sent",
            line,
            condition,
            cap
        );
        Ok(self.value::<u32>(count).await?.unwrap_or(0) as usize)
    }
}

/// Selects the line, the state and the earliest `due_at`, for each of `states` and each line that has such runs and
/// meets `lines`.
///
/// It asks line by line: with `GROUP BY`, MySQL reads every run whenever its statistics are off.
fn earliest(states: &[State], lines: &Sql) -> Sql {
    let select = |state: &State| match state {
        // Those that have no `due_at` come first in the index, and only MIN() steps over them.
        State::Waiting => sql!(
            "SELECT line, {} AS state, MIN(due_at) AS at FROM tickline_runs r WHERE r.state = {} AND {} \
             GROUP BY r.state, line",
            state,
            state,
            lines
        ),
        _ => sql!(
            "SELECT line, {} AS state, (SELECT COALESCE(r.due_at, TIMESTAMP '9999-12-31 00:00:00') FROM tickline_runs r \
             FORCE INDEX (by_state) WHERE r.state = {} AND r.line = l.line \
             ORDER BY r.state, r.line, r.due_at LIMIT 1) AS at FROM tickline_lines l WHERE {} HAVING at IS NOT NULL",
            state,
            state,
            lines
        ),
    };
    joined(states.iter().map(select), " UNION ALL ")
}
