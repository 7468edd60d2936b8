//! How a job's last runs went, for people and for the metrics that a job can opt into.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::run::Run;
use tickline_core::vocabulary::{State, Word};
use utoipa::ToSchema;

use super::occurrences::Counted;
use super::order::Order;
use crate::config::erase::of_job;
use crate::db::{Named, Raw, Session, joined, sql};
use crate::{BATCH_ROWS, Result, Store};

/// The most jobs that export metrics.
pub const MAX_JOBS_WITH_METRICS: usize = 500;
/// Runs that do not count are stepped over in so many further reads, each of at least so many runs.
const FURTHER_READS: usize = 4;
const RUNS_IN_FURTHER_READ: usize = 100;
/// A reading of the metrics looks at so many of a job's runs that workers have ended.
const RUNS_FOR_METRICS: usize = 3;

/// How a job's last ended runs went. A fan-out counts once, and so does a skipped stretch.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Trend {
    /// Those that were `delivered` count too.
    pub succeeded: usize,
    pub failed: usize,
    /// Skipped or cancelled.
    pub not_run: usize,
    /// From 0 to 1, among those that succeeded or failed.
    pub success_share: Option<f64>,
    /// Of the runs that succeeded, as are `p95_ms` and `max_ms`. Each is the duration of one of them.
    pub median_ms: Option<i64>,
    pub p95_ms: Option<i64>,
    pub max_ms: Option<i64>,
    /// The latest fire time first.
    pub runs: Vec<TrendRun>,
}

/// A run in a trend.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TrendRun {
    pub key: String,
    pub fire_at: DateTime<Utc>,
    pub state: String,
    pub reason: Option<String>,
    /// Of its last attempt. For a fan-out, from its start to the end of its last child.
    pub duration_ms: Option<i64>,
}

impl Trend {
    fn of(runs: Vec<Run>) -> Self {
        let succeeded = runs.iter().filter(|run| run.state.is_success());
        let mut durations: Vec<i64> = succeeded.clone().filter_map(duration_ms).collect();
        durations.sort_unstable();
        // By nearest rank.
        let percentile = |percent: usize| durations.get((durations.len() * percent).div_ceil(100).max(1) - 1).copied();
        let (succeeded, failed) = (succeeded.count(), runs.iter().filter(|run| run.state == State::Failed).count());
        let shown = |run: Run| TrendRun {
            duration_ms: duration_ms(&run),
            fire_at: run.fire_at,
            state: run.state.as_str().to_owned(),
            reason: run.reason.map(|reason| reason.as_str().to_owned()),
            key: run.key,
        };
        Self {
            succeeded,
            failed,
            not_run: runs.len() - succeeded - failed,
            success_share: (succeeded + failed > 0).then(|| succeeded as f64 / (succeeded + failed) as f64),
            median_ms: percentile(50),
            p95_ms: percentile(95),
            max_ms: percentile(100),
            runs: runs.into_iter().map(shown).collect(),
        }
    }
}

fn duration_ms(run: &Run) -> Option<i64> {
    Some((run.finished_at? - run.started_at?).num_milliseconds().max(0))
}

/// What a job with `metrics` exports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JobMetrics {
    /// When its last success ended.
    pub succeeded_at: Option<Time>,
    /// When its last run that succeeded or failed ended, and how many milliseconds that took.
    pub last_run: Option<(Time, i64)>,
}

impl JobMetrics {
    fn add(&mut self, run: &Run) {
        self.succeeded_at = self.succeeded_at.max(run.finished_at.filter(|_| run.state.is_success()));
        self.last_run = self.last_run.max(run.finished_at.zip(duration_ms(run)));
    }
}

/// The jobs that export metrics.
#[derive(Clone, Debug, Default)]
pub struct ExportedJobs {
    /// The first by line and name, up to [`MAX_JOBS_WITH_METRICS`].
    pub jobs: Vec<(JobId, JobMetrics)>,
    /// More jobs than that have opted in.
    pub is_capped: bool,
}

impl Store {
    /// Of the job's last `count` ended runs, which must be no more than a page holds.
    pub async fn trend(&self, job: &JobId, count: usize, now: Time) -> Result<Trend> {
        Ok(Trend::of(self.session().await?.last_runs(job, count, State::is_final, now).await?))
    }

    /// Reads each exported job's last runs, and remembers the answer beyond their retention.
    ///
    /// Any number of processes may do so at once: what is remembered only moves forward.
    pub async fn job_metrics(&self, now: Time) -> Result<ExportedJobs> {
        let mut session = self.session().await?;
        let opted_in = sql!(
            "SELECT w.line, w.name FROM tickline_watched_jobs w STRAIGHT_JOIN tickline_jobs j \
             ON j.line = w.line AND j.name = w.name WHERE j.metrics <> 0 ORDER BY w.line, w.name LIMIT {}",
            MAX_JOBS_WITH_METRICS + 1
        );
        let opted_in = session.job_ids(opted_in).await?;
        let mut exported = ExportedJobs { jobs: Vec::new(), is_capped: opted_in.len() > MAX_JOBS_WITH_METRICS };
        let (mut remembered, mut news) = (session.remembered_metrics().await?, Vec::new());
        for job in opted_in.into_iter().take(MAX_JOBS_WITH_METRICS) {
            let (known, read_at) = remembered.remove(&job).unzip();
            let mut metrics = known.unwrap_or_default();
            let has_run = |state: State| state.is_success() || state == State::Failed;
            let mut runs = session.last_runs(&job, RUNS_FOR_METRICS, has_run, now).await?;
            // A success can hide behind these only if all of them have come since the last reading.
            let may_hide_one = runs.len() == RUNS_FOR_METRICS
                && runs.iter().all(|run| !run.state.is_success() && run.finished_at > read_at);
            if may_hide_one {
                runs.extend(session.latest_run(&job, Counted::InState(State::Succeeded), now).await?);
            }
            runs.iter().for_each(|run| metrics.add(run));
            if may_hide_one || metrics != known.unwrap_or_default() {
                let (ended_at, duration_ms) = metrics.last_run.unzip();
                news.push(sql!(
                    "({},{},{},{},{},{})",
                    job.line,
                    job.name,
                    metrics.succeeded_at,
                    ended_at,
                    duration_ms,
                    now
                ));
            }
            exported.jobs.push((job, metrics));
        }
        let head = "INSERT INTO tickline_job_metrics (line, name, succeeded_at, ended_at, duration_ms, read_at)";
        // The assignments run in order, so the duration's still sees the old end.
        let tail = "ON DUPLICATE KEY UPDATE read_at = VALUES(read_at), \
            succeeded_at = IF(succeeded_at IS NULL OR VALUES(succeeded_at) > succeeded_at, VALUES(succeeded_at), succeeded_at), \
            duration_ms = IF(ended_at IS NULL OR VALUES(ended_at) > ended_at, VALUES(duration_ms), duration_ms), \
            ended_at = IF(ended_at IS NULL OR VALUES(ended_at) > ended_at, VALUES(ended_at), ended_at)";
        session.insert(Raw(head), news, Raw(tail)).await?;
        for gone in Vec::from_iter(remembered.keys()).chunks(BATCH_ROWS) {
            let those = joined(gone.iter().map(|job| sql!("({})", of_job(job))), " OR ");
            session.execute(sql!("DELETE FROM tickline_job_metrics WHERE {}", those)).await?;
        }
        Ok(exported)
    }
}

impl Session {
    /// The job's last `count` runs in a state that `counts`, without their children, the latest fire time first.
    async fn last_runs(&mut self, job: &JobId, count: usize, counts: fn(State) -> bool, now: Time) -> Result<Vec<Run>> {
        // `$` sorts after the `#` of a manual run at that very time.
        let (mut runs, mut before, mut limit) = (Vec::new(), Some(job.key(now) + "$"), count);
        for _ in 0..=FURTHER_READS {
            let keys = self.keys_from(job, Counted::Owed, Order::Newest, before, limit).await?;
            runs.extend(self.runs(&keys.items).await?.into_iter().filter(|run| counts(run.state)));
            (before, limit) = (keys.next, count.max(RUNS_IN_FURTHER_READ));
            if before.is_none() || runs.len() >= count {
                break;
            }
        }
        runs.sort_unstable_by(|a, b| b.key.cmp(&a.key));
        runs.truncate(count);
        Ok(runs)
    }

    /// Each with the time of the reading that wrote it.
    async fn remembered_metrics(&mut self) -> Result<HashMap<JobId, (JobMetrics, Time)>> {
        let select = sql!("SELECT line, name, succeeded_at, ended_at, duration_ms, read_at FROM tickline_job_metrics");
        let rows = self.map(select, |row| {
            let (ended_at, duration_ms): (Option<Time>, Option<i64>) =
                (row.named("ended_at")?, row.named("duration_ms")?);
            let metrics = JobMetrics { succeeded_at: row.named("succeeded_at")?, last_run: ended_at.zip(duration_ms) };
            Ok((row.job_id()?, (metrics, row.named("read_at")?)))
        });
        Ok(rows.await?.into_iter().collect())
    }
}
