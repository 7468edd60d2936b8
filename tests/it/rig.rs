//! A private installation for one test: its own schema and topic prefix, real processes, and workers on the SDK.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions};
use sqlx::mysql::MySqlPoolOptions;
use sqlx::{AssertSqlSafe, Executor, MySqlPool, Row};
use tempfile::TempDir;
use tickline_bus::{Outgoing, Publisher, Settings};
use tickline_devstack::testing::{self, TestDatabase, eventually};
use tickline_schemas::Topics;
use tickline_worker::{Context, Worker};
use tokio_util::sync::CancellationToken;

/// For conditions that take seconds on an idle machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Rig {
    pub(crate) database: TestDatabase,
    pub(crate) pool: MySqlPool,
    pub(crate) brokers: String,
    pub(crate) topics: Topics,
    pub(crate) dir: TempDir,
    spawned: AtomicUsize,
}

/// `tickline`, out of reach of the developer's own server and login.
pub(crate) fn program() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tickline"));
    command
        .env_remove("TICKLINE_SERVER")
        .env_remove("TICKLINE_TOKEN")
        .env("XDG_CONFIG_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

impl Rig {
    /// With the tables in place, and nothing running.
    pub(crate) async fn new() -> Self {
        let (database, brokers) = tokio::join!(testing::database(), testing::brokers());
        tickline_store::migrate(database.url()).await.unwrap();
        let pool = MySqlPoolOptions::new().acquire_timeout(PATIENCE).connect(database.url()).await.unwrap();
        let (topics, dir) = (Topics::new(&testing::unique("t")), TempDir::new().unwrap());
        Self { database, pool, brokers, topics, dir, spawned: AtomicUsize::new(0) }
    }

    /// `tickline ARGS`, set up for this installation.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = program();
        command.args(args).current_dir(self.dir.path()).stdin(Stdio::null());
        command.env("TICKLINE_DATABASE_URL", self.database.url()).env("TICKLINE_KAFKA_BROKERS", &self.brokers);
        command.env("TICKLINE_TOPIC_PREFIX", self.topics.prefix());
        command
    }

    pub(crate) fn spawn(&self, command: Command) -> Process {
        Process::spawn(command, self.dir.path().join(format!("{}.log", self.spawned.fetch_add(1, Ordering::Relaxed))))
    }

    /// `tickline serve ARGS` on a free port.
    pub(crate) fn serve(&self, args: &[&str]) -> Process {
        self.spawn(self.command(&[&["serve", "--listen", "127.0.0.1:0"], args].concat()))
    }

    /// A worker for `line`, still to be given handlers and [started](Running::start).
    pub(crate) fn worker(&self, line: &str) -> Worker {
        Worker::new(line, &self.brokers).topic_prefix(self.topics.prefix())
    }

    /// Makes a line, and waits until so many workers are online on it and a run has come all the way through.
    ///
    /// The run asks for the handler `note`.
    pub(crate) async fn warm_up(&self, line: &str, workers: usize) {
        self.sql(&format!("INSERT IGNORE INTO tickline_lines (line) VALUES ('{line}')")).await;
        let online = format!("SELECT COUNT(*) FROM tickline_workers WHERE line = '{line}' AND state = 'online'");
        self.until(&online, &workers.to_string()).await;
        let name = testing::unique("warm-up");
        self.sql(&format!(
            "INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('{line}', '{name}', 'note', NOW(3))"
        ))
        .await;
        self.until(&format!("SELECT state FROM tickline_run_history WHERE name = '{name}'"), "succeeded").await;
    }

    /// Writes a record to a topic's first partition. It outwaits a stall, as one that was sent again could be there twice.
    pub(crate) async fn publish(&self, topic: String, value: Vec<u8>) {
        let mut settings = Settings::new(&self.brokers);
        settings.properties.insert("message.timeout.ms".into(), PATIENCE.as_millis().to_string());
        let publisher = Publisher::new(&settings).unwrap();
        publisher.send(Outgoing { topic, key: None, partition: Some(0), value, headers: Vec::new() }).await.unwrap();
    }

    /// Runs one or more statements, in a UTC session.
    pub(crate) async fn sql(&self, statements: &str) {
        self.pool.execute(AssertSqlSafe(statements)).await.unwrap_or_else(|error| panic!("{statements:.300}: {error}"));
    }

    /// Each row as its values with spaces between them, and `NULL` for none.
    pub(crate) async fn rows(&self, query: &str) -> Vec<String> {
        let rows = self.pool.fetch_all(AssertSqlSafe(query)).await.unwrap_or_else(|error| panic!("{query}: {error}"));
        let text = |row: &sqlx::mysql::MySqlRow| {
            let values = (0..row.len()).map(|index| row.get_unchecked::<Option<&str>, _>(index).unwrap_or("NULL"));
            values.collect::<Vec<_>>().join(" ")
        };
        rows.iter().map(text).collect()
    }

    /// The [rows](Self::rows), with `, ` between them.
    pub(crate) async fn value(&self, query: &str) -> String {
        self.rows(query).await.join(", ")
    }

    /// Waits until the query's [value](Self::value) is `expected`.
    pub(crate) async fn until(&self, query: &str, expected: &str) {
        let started = Instant::now();
        loop {
            let value = self.value(query).await;
            if value == expected {
                return;
            }
            assert!(started.elapsed() < PATIENCE, "{query}\ngives    {value:.2000}\nand not  {expected}");
            tokio::time::sleep((started.elapsed() / 20).clamp(Duration::from_millis(25), Duration::from_millis(250)))
                .await;
        }
    }

    /// Drops every table and view of this installation.
    pub(crate) async fn drop_tables(&self) {
        let tables = "SELECT IF(table_type = 'VIEW', 'DROP VIEW', 'DROP TABLE'), table_name \
                      FROM information_schema.tables WHERE table_schema = DATABASE()";
        self.sql(&self.rows(tables).await.join(";")).await;
    }

    /// Deletes every topic of this installation.
    pub(crate) fn delete_topics(&self) {
        let admin: AdminClient<_> = ClientConfig::new().set("bootstrap.servers", &self.brokers).create().unwrap();
        let Ok(metadata) = admin.inner().fetch_metadata(None, Duration::from_secs(20)) else { return };
        let prefix = format!("{}.", self.topics.prefix());
        let own: Vec<&str> =
            metadata.topics().iter().map(|topic| topic.name()).filter(|name| name.starts_with(&prefix)).collect();
        let delete = || {
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            drop(runtime.block_on(admin.delete_topics(&own, &AdminOptions::new())));
        };
        std::thread::scope(|scope| drop(scope.spawn(delete)));
    }
}

impl Drop for Rig {
    /// All tests share one small broker.
    fn drop(&mut self) {
        self.delete_topics();
    }
}

/// A child process. Dropping it kills it, and shows its output if the test is failing.
pub(crate) struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub(crate) fn spawn(mut command: Command, log: PathBuf) -> Self {
        let file = File::create(&log).unwrap();
        Self { child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(), log }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// Its standard output and error so far.
    pub(crate) fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Waits for a line of output that holds `text`, and returns it.
    pub(crate) async fn says(&self, text: &str) -> String {
        let found = async || self.output().lines().find(|line| line.contains(text)).map(str::to_owned);
        eventually(&format!("the output `{text}`"), PATIENCE, found).await
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.id().cast_signed()), signal).unwrap();
    }

    pub(crate) async fn exit(&mut self) -> ExitStatus {
        eventually("the process to exit", PATIENCE, async || self.child.try_wait().unwrap()).await
    }

    /// Sends SIGTERM, and expects a clean exit.
    pub(crate) async fn stop(mut self) {
        self.signal(Signal::SIGTERM);
        assert!(self.exit().await.success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let output = self.output();
            let lines: Vec<&str> = output.lines().collect();
            eprintln!("--- {}\n{}", self.log.display(), lines[lines.len().saturating_sub(40)..].join("\n"));
        }
    }
}

/// A worker at work in the test's own process.
pub(crate) struct Running {
    leave: CancellationToken,
    task: tokio::task::JoinHandle<Result<(), tickline_worker::Error>>,
}

impl Running {
    pub(crate) fn start(worker: Worker) -> Self {
        let leave = CancellationToken::new();
        Self { task: tokio::spawn(worker.run_until(leave.clone().cancelled_owned())), leave }
    }

    pub(crate) async fn drain(self) {
        self.leave.cancel();
        self.task.await.unwrap().unwrap();
    }
}

/// One start of a handler.
#[derive(Clone, Debug)]
pub(crate) struct Start {
    pub(crate) key: String,
    pub(crate) name: String,
    pub(crate) payload: String,
    pub(crate) worker: String,
    pub(crate) fire_at: DateTime<Utc>,
    pub(crate) at: DateTime<Utc>,
}

/// What handlers saw, apart from warm-ups.
#[derive(Clone, Default)]
pub(crate) struct Notes(Arc<Mutex<Vec<Start>>>);

impl Notes {
    pub(crate) fn note(&self, run: &Context) {
        if !run.name().starts_with("warm-up") {
            let (key, name, payload, worker) =
                (run.key().into(), run.name().into(), run.raw_payload().into(), run.worker_id().into());
            self.0.lock().unwrap().push(Start { key, name, payload, worker, fire_at: run.fire_at(), at: Utc::now() });
        }
    }

    /// Gives `worker` the handler `note`, which does only that.
    pub(crate) fn on(&self, worker: Worker) -> Worker {
        let notes = self.clone();
        worker.handler("note", move |run: Context, _: serde::de::IgnoredAny| {
            notes.note(&run);
            async { anyhow::Ok(()) }
        })
    }

    pub(crate) fn all(&self) -> Vec<Start> {
        self.0.lock().unwrap().clone()
    }

    /// The starts of one job.
    pub(crate) fn of(&self, name: &str) -> Vec<Start> {
        self.all().into_iter().filter(|start| start.name == name).collect()
    }
}
