//! Ended runs, added up by the minute.
//!
//! They are found by `due_at`, which is when the end was written, and dated by when it happened.

use tickline_core::Time;
use tickline_core::run::Run;
use tickline_core::vocabulary::State;

use crate::Result;
use crate::db::{Builder, Clauses, Session, list, sql};

/// What each state adds to, in a query on a table with `state` and `occurrences`.
pub(crate) const SUMS: &str = "\
    CAST(SUM(IF(state IN ('succeeded', 'delivered'), occurrences, 0)) AS UNSIGNED) AS succeeded, \
    CAST(SUM(IF(state = 'failed', occurrences, 0)) AS UNSIGNED) AS failed, \
    CAST(SUM(IF(state IN ('skipped', 'cancelled'), occurrences, 0)) AS UNSIGNED) AS not_run";

/// The runs of one line that ended in one minute. A fan-out counts once, and the lateness is that of its children.
#[derive(sqlx::FromRow)]
pub(crate) struct Minute {
    pub(crate) line: String,
    pub(crate) minute_at: Time,
    pub(crate) succeeded: u64,
    pub(crate) failed: u64,
    pub(crate) not_run: u64,
    /// How many first attempts the lateness is of.
    pub(crate) timed: u64,
    pub(crate) lateness_sum_ms: u64,
    pub(crate) lateness_max_ms: u64,
}

/// The time that [`Session::ends_by_minute`] dates an ended run by. One that was cancelled ahead is missed at its time.
pub(crate) fn ended_at(run: &Run) -> Time {
    run.finished_at.or(run.due_at).map_or(run.fire_at, |at| at.max(run.fire_at))
}

impl Session {
    /// Whether `lines` have more than `most` ends in `from..until`. It reads the index alone.
    pub(crate) async fn has_more_ends(&mut self, lines: &[String], from: Time, until: Time, most: u32) -> Result<bool> {
        let mut select = Builder::new("SELECT 1");
        ends(&mut select, lines, from, until).bind(" LIMIT 1 OFFSET ", most);
        Ok(self.value::<bool>(select.build()).await?.is_some())
    }

    /// Adds up the ends of `lines` in `from..until`.
    pub(crate) async fn ends_by_minute(&mut self, lines: &[String], from: Time, until: Time) -> Result<Vec<Minute>> {
        let mut select = Builder::new(format!(
            "SELECT line, minute_at, {SUMS}, CAST(COUNT(late) AS UNSIGNED) AS timed, \
               CAST(COALESCE(SUM(late), 0) AS UNSIGNED) AS lateness_sum_ms, \
               CAST(COALESCE(MAX(late), 0) AS UNSIGNED) AS lateness_max_ms \
             FROM (SELECT line, state, IF(kind = 'job', occurrences, 0) AS occurrences, \
               CAST(DATE_FORMAT(GREATEST(COALESCE(finished_at, due_at), fire_at), '%Y-%m-%d %H:%i:00') AS DATETIME) \
                 AS minute_at, \
               IF(state IN ('succeeded', 'failed') AND failures <= (state = 'failed') AND children IS NULL, \
                 GREATEST(TIMESTAMPDIFF(MICROSECOND, release_at, started_at) DIV 1000, 0), NULL) AS late"
        ));
        ends(&mut select, lines, from, until).push(") ended GROUP BY line, minute_at");
        self.all(select.build()).await
    }
}

fn ends<'a>(select: &'a mut Builder, lines: &[String], from: Time, until: Time) -> &'a mut Builder {
    select
        .push(" FROM tickline_runs FORCE INDEX (by_state)")
        .push(sql!(" WHERE state IN {}", list(State::FINAL)).0)
        .bind_list(" AND line IN ", lines)
        .bind(" AND due_at >= ", from)
        .bind(" AND due_at < ", until)
}
