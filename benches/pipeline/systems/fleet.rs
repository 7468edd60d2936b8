//! `tickline serve` and unlike workers, all from one program, so that the first release can stand in for it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use chrono::{SubsecRound, TimeDelta, Utc};
use tickline_core::Time;
use tokio::process::Child;

use super::tickline::{LINE, Services, Setup, empty_tables};
use crate::bed::{Bed, POLL, literal};
use crate::calls::{Call, distinct_runs};
use crate::endpoint::{Endpoint, Task};
use crate::load::{Audit, batches, listed, name};
use crate::workloads::Bench;

/// The handler of a job that names no other.
pub(crate) const CALL: &str = "call";
/// How long a backlog gets to settle. One that takes longer is measured as it is.
const SETTLING: Duration = Duration::from_secs(60);
/// Counting a backlog takes processor time from the scheduler.
const SETTLING_POLL: Duration = Duration::from_secs(1);

/// A one-shot.
pub(crate) struct Job {
    pub(crate) task: Task,
    pub(crate) handler: String,
    pub(crate) tenant: Option<String>,
    pub(crate) priority: i32,
}

impl Job {
    pub(crate) fn new(group: &str, job: u32, millis: u32) -> Self {
        let task = Task { group: group.to_owned(), job, millis };
        Self { task, handler: CALL.to_owned(), tenant: None, priority: 0 }
    }

    pub(crate) fn payload(&self) -> String {
        serde_json::json!(self.task).to_string()
    }
}

pub(crate) struct Fleet<'a> {
    workers: Vec<Child>,
    services: Services<'a>,
    bed: &'a Bed,
    pub(crate) endpoint: Endpoint,
    /// The longest that [`Self::wait_for`] waits.
    cap: TimeDelta,
}

impl<'a> Fleet<'a> {
    /// With no workers yet.
    pub(crate) async fn start(bench: &Bench<'a>) -> Result<Self> {
        empty_tables(bench).await?;
        let mut services = Services::start(bench, Setup::default())?;
        services.open_line(LINE).await?;
        let endpoint = Endpoint::start().await?;
        Ok(Self { workers: Vec::new(), services, bed: bench.bed, endpoint, cap: bench.sizes.cap })
    }

    /// Returns the number that the worker's calls have, without waiting for it to be online.
    pub(crate) fn spawn_worker(&mut self, slots: u32, handlers: &[impl AsRef<str>]) -> Result<usize> {
        let number = self.workers.len();
        let (mut command, url) = (self.services.own_command(), self.endpoint.url(number));
        // At `warn`, each worker would say that its calls are not signed.
        command.args(["worker", "--line", LINE, "--log", "error"]).arg(format!("--concurrency={slots}"));
        command.args(handlers.iter().map(|handler| format!("--http={}={url}", handler.as_ref())));
        self.workers.push(command.env("NO_PROXY", "*").spawn()?);
        Ok(number)
    }

    /// Waits until every worker is online, and returns when the last of them came online.
    pub(crate) async fn online(&mut self) -> Result<Time> {
        self.services.wait_for_workers(LINE, self.workers.len()).await?;
        let latest = format!("SELECT MAX(started_at) FROM tickline_workers WHERE line = '{LINE}'");
        self.bed.time(latest).await?.context("no worker is online")
    }

    /// Inserts `count` jobs that are due at once, and returns their fire time.
    pub(crate) async fn add(&self, count: u32, job: impl Fn(u32) -> Job) -> Result<Time> {
        let (due, first) = (Utc::now().trunc_subsecs(3), job(0));
        // The first release lacks these columns, so they are named only for jobs that use them.
        let is_ranked = first.tenant.is_some() || first.priority != 0;
        let columns = if is_ranked { ", tenant, priority" } else { "" };
        let row = |index| {
            let job = job(index);
            let tenant = job.tenant.as_ref().map_or("DEFAULT".to_owned(), |tenant| format!("'{tenant}'"));
            let rank = if is_ranked { format!(",{tenant},{}", job.priority) } else { String::new() };
            let (group, name, payload) = (&job.task.group, name(job.task.job), job.payload());
            format!("('{LINE}','{group}-{name}','{}','{payload}',{},'catch_up'{rank})", job.handler, literal(due))
        };
        for indexes in batches(0..count) {
            let into = format!("tickline_jobs (line, name, handler, payload, run_at, misfire{columns})");
            self.bed.execute(format!("INSERT INTO {into} VALUES {}", listed(indexes, row))).await?;
        }
        Ok(due)
    }

    /// Waits until the condition holds of a group's calls or the cap has passed, and returns those calls.
    pub(crate) async fn wait_for(&mut self, group: &str, holds: impl Fn(&[Call]) -> bool) -> Result<Vec<Call>> {
        let deadline = Utc::now() + self.cap;
        loop {
            self.ensure_alive()?;
            let calls = self.endpoint.calls(group);
            if holds(&calls) || Utc::now() >= deadline {
                return Ok(calls);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// As [`Self::wait_for`], until this many of a group's runs have started.
    pub(crate) async fn wait_for_starts(&mut self, group: &str, runs: u32) -> Result<Vec<Call>> {
        self.wait_for(group, |calls| distinct_runs(calls) >= runs as usize).await
    }

    /// Waits until a backlog is planned and waits in MySQL, or [`SETTLING`] has passed. Returns how many runs wait.
    pub(crate) async fn settle(&mut self, group: &str, runs: u32) -> Result<usize> {
        let began = Instant::now();
        let count = |table, state| format!("SELECT COUNT(*) FROM {table} WHERE line = '{LINE}' AND state = '{state}'");
        loop {
            self.ensure_alive()?;
            let is_planned = self.bed.count(count("tickline_jobs", "new")).await? == 0;
            // One with no reason has yet to be looked at for the first time, which is no cost of a release.
            let waiting = self.bed.count(count("tickline_run_history", "waiting") + " AND reason IS NOT NULL").await?;
            // Some are always on their way to a worker.
            let has_settled = is_planned && waiting + self.endpoint.calls(group).len() >= runs as usize * 95 / 100;
            if has_settled || began.elapsed() >= SETTLING {
                let verdict = if has_settled { "settled" } else { "NOT SETTLED" };
                println!("  {waiting} of {runs} runs wait after {} s: {verdict}", began.elapsed().as_secs());
                return Ok(waiting);
            }
            tokio::time::sleep(SETTLING_POLL).await;
        }
    }

    /// Of duplicates only, since a backlog need not be worked off.
    pub(crate) fn audit(&mut self) -> Result<Audit> {
        self.ensure_alive()?;
        let calls = self.endpoint.all_calls();
        Ok(Audit { lost: 0, duplicated: calls.len() - distinct_runs(&calls) })
    }

    fn ensure_alive(&mut self) -> Result<()> {
        for worker in &mut self.workers {
            if let Some(status) = worker.try_wait()? {
                bail!("a worker has ended ({status})");
            }
        }
        self.services.ensure_alive()
    }
}
