//! The trial's MySQL: a source, and a semi-synchronous replica if the trial has a failover.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sqlx::mysql::{MySqlConnectOptions, MySqlRow, MySqlSslMode};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, Row};
use tickline_devstack::{Mysql, MysqlOptions};

use crate::host::{self, Host};
use crate::job::{Millis, sleep};

const REPLICATION: [&str; 6] = [
    "--plugin-load=semisync_source.so;semisync_replica.so;mysql_clone.so",
    "--gtid-mode=ON",
    "--enforce-gtid-consistency=ON",
    "--rpl-semi-sync-source-enabled=ON",
    "--rpl-semi-sync-replica-enabled=ON",
    // Or it would go on without the replica after 10 s, and a failover could lose commits.
    "--rpl-semi-sync-source-timeout=86400000",
];
/// Changes nothing, but goes through the binary log like any commit.
const LOGGED: &str = "CREATE DATABASE IF NOT EXISTS tickline";
const CATCH_UP_SECONDS: u32 = 300;

pub(crate) struct Database {
    pub(crate) source: Mysql,
    replica: Option<Mysql>,
    dir: PathBuf,
    /// How many failovers there have been.
    generation: u32,
    has_host: bool,
    /// Each server is a copy of the one before, so all have the first one's accounts.
    root: MySqlConnectOptions,
}

impl Database {
    pub(crate) async fn start(dir: &Path, has_replica: bool, has_host: bool) -> Result<Self> {
        let mut source = launch(dir, 0, has_replica, has_host).await;
        if has_replica {
            source = source.context("a failover needs MySQL 8.0.26 or later; set TICKLINE_MYSQLD=micromamba");
        }
        let source = source?;
        let root = source.root_url().parse::<MySqlConnectOptions>()?.ssl_mode(MySqlSslMode::Disabled);
        let mut database = Self { source, replica: None, dir: dir.to_owned(), generation: 0, has_host, root };
        if has_replica {
            database.add_replica().await?;
        }
        Ok(database)
    }

    pub(crate) fn host(&self) -> Result<Host> {
        Host::of(&folder(&self.dir, self.generation))
    }

    /// Returns once the source has committed something, and so the replica has all earlier commits.
    pub(crate) async fn commit(&self) -> Result<()> {
        self.ask(&self.source, LOGGED).await.map(drop)
    }

    /// The source's clock.
    pub(crate) async fn time(&self) -> Result<Millis> {
        let rows = self.ask(&self.source, crate::ledger::CLOCK).await?;
        Ok(rows[0].get_unchecked(0))
    }

    /// Fails unless every commit waits for the replica, which is what the promises assume of a failover.
    pub(crate) async fn ensure_semi_synchronous(&self) -> Result<()> {
        self.commit().await?;
        let rows = self.ask(&self.source, "SHOW STATUS LIKE 'Rpl_semi_sync_source_status'").await?;
        ensure!(rows[0].get_unchecked::<String, _>(1) == "ON", "MySQL's commits do not wait for its replica");
        Ok(())
    }

    /// Makes the replica the source, once it has applied all that it received. The old source must be dead.
    pub(crate) async fn promote(&mut self) -> Result<()> {
        let replica = self.replica.take().context("MySQL has no replica")?;
        let status = self.ask(&replica, "STOP REPLICA IO_THREAD; SHOW REPLICA STATUS").await?;
        self.wait_for(&replica, &status[0].get_unchecked::<String, _>("Retrieved_Gtid_Set")).await?;
        let take_over = "STOP REPLICA; RESET REPLICA ALL; \
            SET GLOBAL sync_binlog = 1, GLOBAL innodb_flush_log_at_trx_commit = 1; SET GLOBAL read_only = OFF";
        self.ask(&replica, take_over).await?;
        self.source = replica;
        self.generation += 1;
        Ok(())
    }

    /// Copies the source, which goes on working. A former source will not do: it may have commits that nobody saw.
    pub(crate) async fn add_replica(&mut self) -> Result<()> {
        if let Some(former) = self.generation.checked_sub(1) {
            fs::remove_dir_all(folder(&self.dir, former).join("data"))?;
        }
        let home = folder(&self.dir, self.generation + 1);
        fs::create_dir_all(&home)?;
        let data = home.canonicalize()?.join("data").display().to_string().replace('\'', "''");
        self.ask(&self.source, &format!("CLONE LOCAL DATA DIRECTORY = '{data}'")).await?;
        let replica = launch(&self.dir, self.generation + 1, true, self.has_host).await?;
        // A replica is never killed, so it can spare the shared disk its flushes.
        let follow = format!(
            "SET GLOBAL rpl_semi_sync_source_enabled = OFF, GLOBAL read_only = ON, GLOBAL sync_binlog = 0, \
             GLOBAL innodb_flush_log_at_trx_commit = 2; \
             CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {}, SOURCE_USER = 'root', \
             SOURCE_PASSWORD = '{}', SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1, SOURCE_CONNECT_RETRY = 1, \
             SOURCE_RETRY_COUNT = 86400; START REPLICA",
            self.source.port(),
            sqlx::ConnectOptions::to_url_lossy(&self.root).password().unwrap_or_default(),
        );
        self.ask(&replica, &follow).await?;
        let done = self.ask(&self.source, "SELECT @@GLOBAL.gtid_executed").await?;
        self.wait_for(&replica, &done[0].get_unchecked::<String, _>(0)).await?;
        self.replica = Some(replica);
        self.ask(&self.source, "SET GLOBAL rpl_semi_sync_source_enabled = ON").await?;
        self.ensure_semi_synchronous().await
    }

    /// Waits until the source commits again. MySQL may wait for room, or may give up and need a restart.
    ///
    /// Returns whether it did need one.
    pub(crate) async fn revive(&mut self) -> Result<bool> {
        let is_dead = self.commit().await.is_err();
        if is_dead {
            self.source.kill();
            self.source.restart().await?;
        }
        Ok(is_dead)
    }

    async fn wait_for(&self, replica: &Mysql, transactions: &str) -> Result<()> {
        let wait = format!("SELECT WAIT_FOR_EXECUTED_GTID_SET('{transactions}', {CATCH_UP_SECONDS})");
        let timed_out: i64 = self.ask(replica, &wait).await?[0].get_unchecked(0);
        ensure!(timed_out == 0, "the replica has not caught up in {CATCH_UP_SECONDS} s; see its server.log");
        Ok(())
    }

    async fn ask(&self, server: &Mysql, statements: &str) -> Result<Vec<MySqlRow>> {
        let asked = async {
            let mut connection = MySqlConnection::connect_with(&self.root.clone().port(server.port())).await?;
            let rows = sqlx::raw_sql(AssertSqlSafe(statements.to_owned())).fetch_all(&mut connection).await?;
            connection.close().await.map(|()| rows)
        };
        tokio::select! {
            rows = asked => rows.with_context(|| format!("MySQL refused: {statements:.50}")),
            () = sleep(2_000 * Millis::from(CATCH_UP_SECONDS)) => anyhow::bail!("MySQL has not answered: {statements:.50}"),
        }
    }
}

async fn launch(dir: &Path, generation: u32, replicates: bool, has_host: bool) -> Result<Mysql> {
    let mut args = vec![format!("--server-id={}", generation + 1)];
    args.extend(REPLICATION.into_iter().filter(|_| replicates).map(str::to_owned));
    // Relative, as the loader would split a path at its spaces.
    let preload = has_host.then(|| format!("../{}", host::LIBRARY));
    Mysql::start_preloaded(&folder(dir, generation), MysqlOptions { args, ..MysqlOptions::default() }, preload).await
}

fn folder(dir: &Path, generation: u32) -> PathBuf {
    dir.join(if generation == 0 { "mysql".to_owned() } else { format!("mysql-{generation}") })
}
