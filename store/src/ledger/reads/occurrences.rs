//! Finds the runs of one job by their time, without the children of fan-outs.
//!
//! A key starts with its job and goes on with its time, so a job's runs are a stretch of the primary key.

use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Kind, State, Word};
use tickline_schemas::key;

use super::order::Order;
use crate::db::{Builder, Clauses, Named, Session, Sql, list, sql};
use crate::ledger::find::NOT_WITHDRAWN;
use crate::queries::{SCAN_ROWS, Slice};
use crate::{BATCH_ROWS, Result};

/// A run's state as users see it.
pub(crate) const SHOWN_STATE: &str =
    "CASE state WHEN 'queued' THEN 'released' WHEN 'joining' THEN 'running' ELSE state END";

/// In a query on jobs called `j`: the fire time of the job's next run that has been planned.
pub(crate) const NEXT_FIRE_TIME_OF_JOB: &str = "(SELECT r.fire_at FROM tickline_runs r FORCE INDEX (by_job) \
    WHERE r.line = j.line AND r.name = j.name AND r.is_open = 1 AND r.fire_at > NOW(3) \
    ORDER BY r.line, r.name, r.is_open, r.fire_at LIMIT 1)";

/// In a query on jobs called `j`: the state of the job's oldest run that has fired and has not ended.
pub(crate) fn open_state_of_job() -> String {
    format!(
        "(SELECT CONCAT({SHOWN_STATE}) FROM tickline_runs r FORCE INDEX (by_job) WHERE r.line = j.line AND r.name = j.name \
         AND r.is_open = 1 AND r.fire_at <= NOW(3) ORDER BY r.line, r.name, r.is_open, r.fire_at, r.run_key LIMIT 1)"
    )
}

/// In a query on jobs called `j`: whether the job has such a run. Few have, so it reads those of all `lines` at once.
pub(crate) fn job_has_open_run(lines: &[String]) -> Sql {
    let open = State::ALL.iter().filter(|state| !state.is_final());
    // The `IF` keeps the server from making it a join, which could read a line's jobs again for each run.
    sql!(
        "IF((j.line, j.name) IN (SELECT /*+ SUBQUERY(MATERIALIZATION) */ line, name FROM tickline_runs \
         FORCE INDEX (by_state) WHERE state IN {} AND line IN {} AND fire_at <= NOW(3)), TRUE, FALSE)",
        list(open),
        list(lines)
    )
}

/// In a query on jobs called `j`: the state of the job's latest run that has ended.
pub(crate) fn last_state_of_job() -> String {
    format!(
        "(SELECT CONCAT(r.state) FROM tickline_runs r FORCE INDEX (by_job) WHERE r.line = j.line AND r.name = j.name \
         AND r.is_open = 0 AND r.fire_at <= NOW(3) AND r.kind = 'job' AND {} \
         ORDER BY r.line DESC, r.name DESC, r.is_open DESC, r.fire_at DESC LIMIT 1)",
        Counted::Owed.condition()
    )
}

/// Which of a job's runs count. Runs are planned ahead, so an edit, a pause or a deletion leaves some withdrawn.
#[derive(Clone, Copy)]
pub(crate) enum Counted {
    All,
    /// As users see it.
    InState(State),
    /// None that was withdrawn.
    Standing,
    /// Also those that were withdrawn while overdue: they were owed, and did not run.
    Owed,
    /// All but the times that an edit took out of the schedule.
    InSchedule,
}

impl Counted {
    /// For a query on the runs' table.
    pub(crate) fn condition(self) -> String {
        let or_withdrawn = |when| format!("({} OR (reason <> 'job_changed' AND {when})) IS TRUE", NOT_WITHDRAWN.0);
        match self {
            Self::All => "TRUE".to_owned(),
            Self::InState(state) => format!("{SHOWN_STATE} = '{}'", state.as_str()),
            Self::Standing => NOT_WITHDRAWN.0.to_owned(),
            Self::Owed => or_withdrawn("finished_at > release_at + INTERVAL 10 SECOND"),
            Self::InSchedule => or_withdrawn("TRUE"),
        }
    }
}

impl Session {
    /// The job's run with the latest fire time up to `at`.
    pub(crate) async fn latest_run(&mut self, job: &JobId, counted: Counted, at: Time) -> Result<Option<Run>> {
        // `$` sorts after the `#` of a manual run at that very time.
        let key = self.keys_from(job, counted, Order::Newest, Some(job.key(at) + "$"), 1).await?.items.pop();
        self.run_with(key).await
    }

    /// The job's first run from `at` on that was neither asked for nor withdrawn.
    pub(crate) async fn first_planned_run(&mut self, job: &JobId, at: Time) -> Result<Option<Run>> {
        let mut select = Builder::new("SELECT run_key");
        runs_of(&mut select, job).bind(" AND run_key >= ", job.key(at)).bind(" AND name = ", &job.name);
        select.push(format!(" AND kind = 'job' AND source <> 'manual' AND {}", Counted::Standing.condition()));
        let key = self.value(select.push(" ORDER BY run_key LIMIT 1").build()).await?;
        self.run_with(key).await
    }

    /// The job's oldest run that fired by `at` and has not ended. The children of a fan-out sort after it.
    pub(crate) async fn oldest_open_run(&mut self, job: &JobId, at: Time) -> Result<Option<Run>> {
        let select = sqlx::query(
            "SELECT run_key FROM tickline_runs FORCE INDEX (by_job) WHERE line = ? AND name = ? AND is_open = 1 \
             AND fire_at <= ? ORDER BY fire_at, run_key LIMIT 1",
        );
        let key = self.value(select.bind(&job.line).bind(&job.name).bind(at)).await?;
        self.run_with(key).await
    }

    pub(crate) async fn run_with(&mut self, key: Option<String>) -> Result<Option<Run>> {
        Ok(self.runs(key.as_deref().as_slice()).await?.pop())
    }

    /// Walks a job's keys from behind `reached`, and hops over the children of each fan-out.
    pub(crate) async fn keys_from(
        &mut self,
        job: &JobId,
        counted: Counted,
        order: Order,
        mut reached: Option<String>,
        limit: usize,
    ) -> Result<Slice<String, String>> {
        let (mut keys, mut looked_at) = (Vec::new(), 0);
        let batch = if matches!(counted, Counted::InState(_)) { BATCH_ROWS } else { limit.max(20) + 1 };
        while keys.len() <= limit && looked_at < SCAN_ROWS {
            let mut select = Builder::new(format!("SELECT run_key, kind, {}", counted.condition()));
            select.bind(" AND kind = 'job' AND name = ", &job.name).push(" AS counts");
            runs_of(&mut select, job);
            if let Some(key) = reached.take() {
                select.push(" AND run_key ").push(order.behind().0).push_bind(key);
            }
            select.push(" ORDER BY run_key ").push(order.direction().0).bind(" LIMIT ", batch as u64);
            let rows: Vec<(String, Kind, bool)> = self
                .map(select.build(), |row| Ok((row.named("run_key")?, row.word("kind")?, row.named("counts")?)))
                .await?;
            looked_at += batch;
            reached = rows.last().filter(|_| rows.len() == batch).map(|(key, kind, _)| match kind {
                Kind::Job => key.clone(),
                _ => past_children(key, order),
            });
            keys.extend(rows.into_iter().filter_map(|(key, _, counts)| counts.then_some(key)));
            if reached.is_none() {
                break;
            }
        }
        let slice = Slice::of(keys, limit, String::clone);
        Ok(Slice { next: slice.next.or(reached), ..slice })
    }
}

/// The keys that start with `line/name@`. A job whose own name starts like that has its runs among them.
fn runs_of<'a>(select: &'a mut Builder, job: &JobId) -> &'a mut Builder {
    select
        .bind(" FROM tickline_runs FORCE INDEX (PRIMARY) WHERE run_key > ", format!("{job}@"))
        .bind(" AND run_key < ", format!("{job}A"))
}

/// A key between the children of `child`'s occurrence and the run that is listed next.
fn past_children(child: &str, order: Order) -> String {
    let time_starts = child.rfind('@').unwrap_or(0);
    let time_ends = child[time_starts..].find('#').map_or(child.len(), |at| time_starts + at);
    // The occurrence and its manual runs sort before `#n`, and `$` follows `#`.
    let end = if order == Order::Newest { "#n" } else { "$" };
    format!("{}{}{end}", &child[..time_ends], key::manual_part(child))
}
