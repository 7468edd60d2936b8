//! The failed runs that an alert route has not counted.

use tickline_core::Time;

use crate::db::{Builder, Clauses};

/// A run that has failed for good.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Failure {
    pub line: String,
    pub run_key: String,
    pub finished_at: Time,
    pub reason: Option<String>,
    pub error: Option<String>,
}

/// Selects, by line, those written from `written_from` on that ended at `ended_from` or later. A fan-out counts once.
pub(crate) fn uncounted(route: &str, lines: &[&str], written_from: Time, ended_from: Time) -> Builder {
    let mut select = Builder::new("SELECT r.line, r.run_key, r.finished_at, r.reason, r.error");
    select
        .push(" FROM tickline_runs r FORCE INDEX (by_state)")
        .bind(" LEFT JOIN tickline_alert_failures f ON f.run_key = r.run_key AND f.route = ", route)
        .bind_list(" WHERE r.state = 'failed' AND r.line IN ", lines)
        .bind(" AND r.due_at >= ", written_from)
        .bind(" AND r.kind = 'job' AND r.finished_at >= ", ended_from)
        .push(" AND NOT (f.finished_at <=> r.finished_at) ORDER BY r.line");
    select
}
