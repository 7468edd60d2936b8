//! `tickline serve` and an SDK worker.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use chrono::{TimeDelta, Utc};
use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use sqlx::{AssertSqlSafe, Executor};
use tickline_core::Time;
use tickline_schemas::Topics;
use tokio::process::{Child, Command};

use super::{Scheduler, Shop};
use crate::bed::{Bed, literal, wait_until};
use crate::journal::Journal;
use crate::ledger;
use crate::load::{Load, Start, listed, name};
use crate::options::System;
use crate::orders::order_name;
use crate::process::Processes;
use crate::rules::Backlog;
use crate::worker::HANDLER;
use crate::workloads::Bench;

/// The line that is measured.
pub(crate) const LINE: &str = "bench";

/// Departures from the defaults.
#[derive(Clone, Copy, Default)]
pub(crate) struct Setup {
    pub(crate) retention: Option<TimeDelta>,
    pub(crate) horizon: Option<TimeDelta>,
    pub(crate) process_per_role: bool,
    /// The tables are not emptied of the history that was loaded into them.
    pub(crate) keeps_history: bool,
    /// The worker is on this SDK, and not on Rust's.
    pub(crate) sdk: Option<System>,
}

/// The services, on topics that nothing has used before.
pub(crate) struct Services<'a> {
    bed: &'a Bed,
    binary: PathBuf,
    children: Vec<(&'static str, Child)>,
    topics: Topics,
    sdk: Option<System>,
}

impl<'a> Services<'a> {
    pub(crate) fn start(bench: &Bench<'a>, setup: Setup) -> Result<Self> {
        let topics = Topics::new(&format!("bench{}", Utc::now().timestamp_millis()));
        let mut services =
            Self { bed: bench.bed, binary: bench.binary.clone(), children: Vec::new(), topics, sdk: setup.sdk };
        let names: &[&str] = if setup.process_per_role { &["scanner", "dispatcher", "tracker"] } else { &["serve"] };
        for name in names {
            let mut command = services.own_command();
            command.args(["serve", "--listen", "127.0.0.1:0", "--log", "warn"]);
            command.args(setup.process_per_role.then(|| format!("--role={name}")));
            command.args(setup.horizon.map(|horizon| format!("--horizon={}s", horizon.num_seconds())));
            services.children.push((name, command.spawn()?));
        }
        Ok(services)
    }

    /// The services' own program, with their settings.
    pub(super) fn own_command(&self) -> Command {
        self.command(&self.binary)
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env("TICKLINE_DATABASE_URL", self.bed.database_url()).kill_on_drop(true);
        command.env("TICKLINE_KAFKA_BROKERS", self.bed.brokers()).env("TICKLINE_TOPIC_PREFIX", self.topics.prefix());
        command
    }

    pub(crate) fn processes(&self) -> Processes {
        self.children.iter().map(|(name, child)| (*name, child.id().unwrap_or_default())).collect()
    }

    pub(crate) fn ensure_alive(&mut self) -> Result<()> {
        for (name, child) in &mut self.children {
            if let Some(status) = child.try_wait()? {
                bail!("{name} has ended ({status})");
            }
        }
        Ok(())
    }

    pub(crate) async fn wait_for_topics(&mut self, lines: &[String]) -> Result<()> {
        let client: BaseConsumer = ClientConfig::new().set("bootstrap.servers", self.bed.brokers()).create()?;
        let of_line = |line: &String| [self.topics.runs(line), self.topics.events(line), self.topics.control(line)];
        let wanted: Vec<String> = lines.iter().flat_map(of_line).collect();
        wait_until("the lines had topics", async || {
            self.ensure_alive()?;
            let cluster = tokio::task::block_in_place(|| client.fetch_metadata(None, Duration::from_secs(30)))?;
            Ok(wanted.iter().all(|name| cluster.topics().iter().any(|topic| topic.name() == name)))
        })
        .await
    }

    /// Creates the line if need be, and returns once the tracker has heard from its new worker.
    pub(crate) async fn worker(&mut self, line: &str) -> Result<Journal> {
        self.open_line(line).await?;
        let journal = match self.sdk {
            Some(sdk) => Journal::spawn(self.command(&super::sdk::program(sdk)).arg(line)).await?,
            None => Journal::spawn(self.command(&std::env::current_exe()?).args(["--worker", line])).await?,
        };
        self.wait_for_workers(line, 1).await?;
        Ok(journal)
    }

    /// Creates the line if need be, and returns once it has its topics.
    pub(super) async fn open_line(&mut self, line: &str) -> Result<()> {
        self.bed.execute(format!("INSERT IGNORE INTO tickline_lines (line) VALUES ('{line}')")).await?;
        self.wait_for_topics(&[line.to_owned()]).await
    }

    pub(super) async fn wait_for_workers(&mut self, line: &str, workers: usize) -> Result<()> {
        wait_until("the workers were online", async || {
            self.ensure_alive()?;
            Ok(self.bed.count(format!("SELECT COUNT(*) FROM tickline_workers WHERE line = '{line}'")).await? >= workers)
        })
        .await
    }
}

pub(crate) struct Tickline<'a> {
    pub(crate) services: Services<'a>,
    bed: &'a Bed,
    worker: Journal,
    retention: Option<TimeDelta>,
}

impl<'a> Tickline<'a> {
    pub(crate) async fn start(bench: &Bench<'a>, setup: Setup) -> Result<Self> {
        match setup.keeps_history {
            true => {
                bench.bed.loader().await?.execute(AssertSqlSafe(ledger::keep_only_history(LINE))).await.map(drop)?
            }
            false => empty_tables(bench).await?,
        }
        Self::on_present_tables(bench, setup).await
    }

    pub(crate) async fn on_present_tables(bench: &Bench<'a>, setup: Setup) -> Result<Self> {
        if let Some(seconds) = setup.retention.map(|retention| retention.num_seconds()) {
            let line = format!("INSERT INTO tickline_lines (line, retention) VALUES ('{LINE}', '{seconds}s')");
            bench.bed.execute(line).await?;
        }
        let mut services = Services::start(bench, setup)?;
        Ok(Self { worker: services.worker(LINE).await?, services, bed: bench.bed, retention: setup.retention })
    }

    async fn next_planning(&self) -> Result<Option<Time>> {
        self.bed.time(format!("SELECT MIN(scan_at) FROM tickline_jobs WHERE line = '{LINE}'")).await
    }

    /// `unstarted` runs are due at `now` and have not started.
    pub(crate) async fn backlog(&self, unstarted: usize, rate: f64, now: Time) -> Result<Backlog> {
        let behind = |due: Option<Time>| due.map_or(0.0, |due| (now - due).as_seconds_f64().max(0.0));
        let unplanned = self.next_planning().await?;
        let oldest = self.bed.time(ledger::oldest_result(LINE)).await?;
        Ok(Backlog {
            results: behind(self.bed.time(ledger::oldest_out(LINE)).await?).max(unstarted as f64 / rate),
            planning: behind(unplanned),
            retention: behind(oldest.zip(self.retention).map(|(ended, kept)| ended + kept)),
        })
    }
}

impl Shop for Tickline<'_> {
    fn place(orders: &[(u32, Time)]) -> String {
        let row = |(id, at): &(u32, Time)| format!("('{LINE}','{}','{HANDLER}',{})", order_name(*id), literal(*at));
        let rows = orders.iter().map(row).collect::<Vec<_>>().join(",");
        format!("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES {rows}")
    }

    fn cancel(id: u32) -> String {
        format!("DELETE FROM tickline_jobs WHERE line = '{LINE}' AND name = '{}'", order_name(id))
    }

    fn postpone(id: u32, to: Time) -> String {
        let name = order_name(id);
        format!("UPDATE tickline_jobs SET run_at = {} WHERE line = '{LINE}' AND name = '{name}'", literal(to))
    }
}

impl Scheduler for Tickline<'_> {
    /// Time for the scanner to plan them.
    fn notice(&self, jobs: u32) -> TimeDelta {
        TimeDelta::milliseconds(3_000 + i64::from(jobs) / 4)
    }

    async fn add(&self, load: &Load) -> Result<()> {
        insert_jobs(self.bed, LINE, load).await
    }

    async fn taken_in(&self) -> Result<()> {
        wait_until("the jobs were planned", async || Ok(self.next_planning().await?.is_none_or(|at| at > Utc::now())))
            .await
    }

    async fn starts(&mut self) -> Result<Vec<Start>> {
        self.services.ensure_alive()?;
        self.worker.take().await
    }

    async fn unrecorded(&self, until: Time) -> Result<usize> {
        self.bed.count(ledger::count_out(LINE, until)).await
    }

    async fn missing_from_history(&self, load: &Load, until: Time) -> Result<usize> {
        let fired = load.start..until;
        if self.retention.is_some() {
            return self.bed.count(ledger::count_ended_otherwise(LINE, &fired)).await;
        }
        Ok(load.due_before(until).saturating_sub(self.bed.count(ledger::count_succeeded(LINE, &fired)).await?))
    }

    fn processes(&self) -> Processes {
        let others = [("worker", self.worker.pid()), ("mysql", self.bed.mysql_pid()), ("kafka", self.bed.kafka_pid())];
        self.services.processes().into_iter().chain(others).collect()
    }
}

/// The measured program makes the tables, since another build may have other migrations.
pub(crate) async fn empty_tables(bench: &Bench<'_>) -> Result<()> {
    bench.bed.clear().await?;
    let binary = &bench.binary;
    let output = Command::new(binary).arg("migrate").env("TICKLINE_DATABASE_URL", bench.bed.database_url()).output();
    let output = output.await.with_context(|| format!("cannot start {}", binary.display()))?;
    ensure!(output.status.success(), "cannot migrate: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

pub(crate) async fn insert_jobs(bed: &Bed, line: &str, load: &Load) -> Result<()> {
    for jobs in load.batches() {
        bed.execute(insert_statement(line, load, jobs)).await?;
    }
    Ok(())
}

/// Recurring jobs catch up, so that a late run cannot be skipped and taken for a lost one.
pub(crate) fn insert_statement(line: &str, load: &Load, jobs: Range<u32>) -> String {
    let (columns, schedule) = match load.period {
        Some(period) => ("schedule, misfire, starts_at", format!("'@every {}s','catch_up',", period.num_seconds())),
        None => ("run_at", String::new()),
    };
    let row = |job| format!("('{line}','{}','{HANDLER}',{schedule}{})", name(job), literal(load.first_fire(job)));
    format!("INSERT INTO tickline_jobs (line, name, handler, {columns}) VALUES {}", listed(jobs, row))
}
