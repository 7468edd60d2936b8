//! The MySQL and the Kafka that every system is measured on.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection, MySqlPool, Row};
use tempfile::TempDir;
use tickline_core::Time;
use tickline_devstack::{KafkaOptions, MysqlOptions, Stack};

/// The compiler and the collector that Kafka's own start script chooses. The development stack's serial collector
/// stops the broker for 25 to 60 ms at a time.
const KAFKA_JVM: &[&str] = &[
    "-Xms512m",
    "-XX:TieredStopAtLevel=4",
    "-XX:-UseSerialGC",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
];
const BUFFER_POOL_MIB: u32 = 4_096;
const REDO_CAPACITY: &str = "2G";
const PATIENCE: Duration = Duration::from_secs(90);
pub(crate) const POLL: Duration = Duration::from_millis(100);

/// Dropping it kills the servers and removes their data.
pub(crate) struct Bed {
    pool: MySqlPool,
    stack: Stack,
    _dir: TempDir,
}

impl Bed {
    pub(crate) async fn start() -> Result<Self> {
        // Not the system's temporary folder, which may be in memory and so make commits free.
        let dir = TempDir::new_in(output_dir())?;
        let args = vec![
            format!("--innodb-buffer-pool-size={BUFFER_POOL_MIB}M"),
            // With more, the pool cannot take every size that `history` gives it.
            "--loose-innodb-buffer-pool-instances=1".to_owned(),
            format!("--loose-innodb-redo-log-capacity={REDO_CAPACITY}"),
        ];
        let kafka = KafkaOptions {
            jvm_args: KAFKA_JVM.iter().map(|arg| (*arg).to_owned()).collect(),
            ..KafkaOptions::default()
        };
        let stack = Stack::start_with(dir.path(), MysqlOptions { args, ..MysqlOptions::default() }, kafka).await?;
        Ok(Self { pool: MySqlPool::connect(&stack.database_url()).await?, stack, _dir: dir })
    }

    pub(crate) fn description(&self) -> String {
        let cores = std::thread::available_parallelism().map_or(0, usize::from);
        let version = self.stack.mysql.version();
        format!("{cores} cores; {version}, durable, buffer pool {BUFFER_POOL_MIB} MiB, redo log {REDO_CAPACITY}")
    }

    pub(crate) fn database_url(&self) -> String {
        self.stack.database_url()
    }

    pub(crate) fn brokers(&self) -> String {
        self.stack.brokers()
    }

    pub(crate) fn mysql_pid(&self) -> u32 {
        self.stack.mysql.pid().unwrap_or_default()
    }

    pub(crate) fn kafka_pid(&self) -> u32 {
        self.stack.kafka.broker_pid(0).unwrap_or_default()
    }

    /// Drops every table, and the binary logs, which would otherwise grow by tens of gigabytes.
    pub(crate) async fn clear(&self) -> Result<()> {
        let mut root = MySqlConnection::connect(&self.stack.mysql.root_url()).await?;
        root.execute("DROP DATABASE tickline; CREATE DATABASE tickline").await?;
        root.execute("FLUSH BINARY LOGS; PURGE BINARY LOGS BEFORE NOW()").await?;
        Ok(root.close().await?)
    }

    /// A connection whose writes bypass the binary log, for rows that are no part of what is measured.
    pub(crate) async fn loader(&self) -> Result<MySqlConnection> {
        let mut root = MySqlConnection::connect(&format!("{}/tickline", self.stack.mysql.root_url())).await?;
        root.execute("SET sql_log_bin = 0").await?;
        Ok(root)
    }

    /// Writes out what a bulk load left in memory, so that this does not happen during the measurement.
    pub(crate) async fn flush(&self) -> Result<()> {
        let mut root = self.loader().await?;
        root.execute("FLUSH TABLES tickline_jobs, tickline_versions, tickline_runs FOR EXPORT; UNLOCK TABLES").await?;
        root.execute("ANALYZE TABLE tickline_jobs, tickline_versions, tickline_runs").await?;
        Ok(root.close().await?)
    }

    /// With `None`, to its usual size.
    pub(crate) async fn resize_pool(&self, mib: Option<u32>) -> Result<()> {
        let bytes = u64::from(mib.unwrap_or(BUFFER_POOL_MIB)) << 20;
        self.loader().await?.execute(AssertSqlSafe(format!("SET GLOBAL innodb_buffer_pool_size = {bytes}"))).await?;
        let is_resized = async || {
            let pages = self.status("Innodb_buffer_pool_pages_total").await?;
            Ok((pages << 14).abs_diff(bytes) < bytes / 10)
        };
        wait_until("the buffer pool had its new size", is_resized).await
    }

    /// The size of all tables with their indexes, as of the last [`Self::flush`].
    pub(crate) async fn stored_mib(&self) -> Result<u32> {
        let select = "SELECT CAST(SUM(clustered_index_size + sum_of_other_index_sizes) DIV 64 AS SIGNED) \
                      FROM mysql.innodb_table_stats WHERE database_name = DATABASE()";
        Ok(self.loader().await?.fetch_one(select).await?.try_get::<i64, _>(0)?.try_into()?)
    }

    /// One statement, or several with semicolons between them.
    pub(crate) async fn execute(&self, statement: String) -> Result<()> {
        Ok(self.pool.execute(AssertSqlSafe(statement)).await.map(drop)?)
    }

    pub(crate) async fn count(&self, query: String) -> Result<usize> {
        Ok(self.pool.fetch_one(AssertSqlSafe(query)).await?.try_get::<i64, _>(0)?.try_into()?)
    }

    pub(crate) async fn time(&self, query: String) -> Result<Option<Time>> {
        Ok(self.pool.fetch_one(AssertSqlSafe(query)).await?.try_get(0)?)
    }

    /// How many statements clients have sent, this one included.
    pub(crate) async fn statements(&self) -> Result<u64> {
        self.status("Questions").await
    }

    /// How many rows and index entries MySQL has asked its storage engines for, over all sessions.
    pub(crate) async fn rows_read(&self) -> Result<u64> {
        let mut sum = 0;
        for row in self.pool.fetch_all("SHOW GLOBAL STATUS LIKE 'Handler_read_%'").await? {
            sum += row.try_get::<String, _>(1)?.parse::<u64>().context("cannot read MySQL's Handler_read counters")?;
        }
        Ok(sum)
    }

    async fn status(&self, name: &str) -> Result<u64> {
        let row = self.pool.fetch_one(AssertSqlSafe(format!("SHOW GLOBAL STATUS LIKE '{name}'"))).await?;
        row.try_get::<String, _>(1)?.parse().with_context(|| format!("cannot read MySQL's {name}"))
    }
}

/// `bench` in Cargo's target folder.
pub(crate) fn output_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("bench")
}

pub(crate) fn literal(time: Time) -> String {
    time.format("'%F %T%.3f'").to_string()
}

pub(crate) async fn sleep_until(time: Time) {
    tokio::time::sleep((time - Utc::now()).to_std().unwrap_or_default()).await;
}

pub(crate) async fn wait_until(what: &str, mut holds: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !holds().await? {
        ensure!(began.elapsed() < PATIENCE, "waited in vain until {what}");
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}
