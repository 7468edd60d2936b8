//! The failed runs that an alert route has not counted, and what has become of those that it has.

use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::run::Run;
use tickline_core::vocabulary::Reason;
use tickline_schemas::key;

use super::deadlines::of_job;
use crate::Result;
use crate::alerts::Trouble;
use crate::db::{Builder, Clauses, Named, Raw, Session, sql, unions};
use crate::ledger::row::{self, COLUMNS};

/// A run that has failed for good.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Failure {
    pub line: String,
    pub name: String,
    pub run_key: String,
    pub fire_at: Time,
    pub finished_at: Time,
    pub reason: Option<String>,
    pub error: Option<String>,
}

/// Selects, by line, those written from `written_from` on that ended at `ended_from` or later. A fan-out counts once.
pub(crate) fn uncounted(route: &str, lines: &[&str], written_from: Time, ended_from: Time) -> Builder {
    let mut select = Builder::new("SELECT r.line, r.name, r.run_key, r.fire_at, r.finished_at, r.reason, r.error");
    select
        .push(" FROM tickline_runs r FORCE INDEX (by_state)")
        .bind(" LEFT JOIN tickline_alert_failures f ON f.run_key = r.run_key AND f.route = ", route)
        .bind_list(" WHERE r.state = 'failed' AND r.line IN ", lines)
        .bind(" AND r.due_at >= ", written_from)
        .bind(" AND r.kind = 'job' AND r.finished_at >= ", ended_from)
        .push(" AND NOT r.discarded AND NOT (f.finished_at <=> r.finished_at) ORDER BY r.line");
    select
}

/// A run that ended well.
#[derive(Clone, Debug)]
pub struct Success {
    pub job: JobId,
    pub fire_at: Time,
    pub finished_at: Time,
}

impl Session {
    /// For each job, the successes among so many of its last ended runs whose fire times are from the given one to `until`.
    pub(crate) async fn successes(
        &mut self,
        jobs: &[(JobId, Time)],
        among: usize,
        until: Time,
    ) -> Result<Vec<Success>> {
        let select = |(job, from): &(JobId, Time)| {
            let rest =
                sql!("kind = 'job' AND fire_at BETWEEN {} AND {} ORDER BY fire_at DESC LIMIT {}", from, until, among);
            sql!(
                "SELECT line, name, fire_at, COALESCE(finished_at, due_at) AS finished_at FROM ({}) r \
                 WHERE state IN ('succeeded', 'delivered') OR reason = {}",
                of_job(Raw("line, name, fire_at, finished_at, due_at, state, reason"), job, false, rest),
                Reason::NothingToDo
            )
        };
        let mut found = Vec::new();
        for statement in unions(jobs.iter().map(select)) {
            for row in self.fetch(statement).await? {
                let (fire_at, finished_at) = (row.named("fire_at")?, row.named("finished_at")?);
                found.push(Success { job: row.job_id()?, fire_at, finished_at });
            }
        }
        Ok(found)
    }

    /// For each trouble, the runs of its occurrences, reruns included, and whether each is discarded.
    pub(crate) async fn runs_in_trouble(&mut self, troubles: &[Trouble]) -> Result<Vec<Vec<(Run, bool)>>> {
        let select = |(index, trouble): (usize, &Trouble)| {
            let columns = sql!("{} AS place, discarded AS is_discarded, {}", index, COLUMNS);
            if trouble.occurrences > 1 {
                let (first, last, most) = (trouble.fire_at, trouble.last_fire_at, 2 * trouble.occurrences);
                let rest = sql!("kind = 'job' AND fire_at BETWEEN {} AND {} LIMIT {}", first, last, most);
                return of_job(columns, &trouble.job(), false, rest);
            }
            // By key, which steps over the children of a fan-out.
            let plain = trouble.job().key(trouble.fire_at);
            let rerun = plain.clone() + key::manual_suffix(0).trim_end_matches('0');
            sql!(
                "SELECT {} FROM tickline_runs FORCE INDEX (PRIMARY) \
                 WHERE kind = 'job' AND (run_key IN ({}, {}) OR run_key BETWEEN {} AND {})",
                columns,
                trouble.subject,
                plain,
                format!("{rerun}0"),
                format!("{rerun}:")
            )
        };
        let mut found = vec![Vec::new(); troubles.len()];
        for statement in unions(troubles.iter().enumerate().map(select)) {
            for row in self.fetch(statement).await? {
                found[row.named::<u32>("place")? as usize].push((row::read(&row)?, row.named("is_discarded")?));
            }
        }
        Ok(found)
    }
}
