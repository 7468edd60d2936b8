//! A process's connections: whose they are, how they are set up, and when they are given up.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sqlx::mysql::{MySqlConnectOptions, MySqlPoolOptions};
use sqlx::pool::PoolConnection;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, MySql, MySqlPool};

use super::connect;
use crate::Result;

// With the one connection that looks for abandoned writes, these add up to the manual's 21.
const FOR_SERVICES: u32 = 10;
const FOR_UNCOMMITTED_READS: u32 = 2;
/// How many connections the HTTP API has.
pub const API_CONNECTIONS: u32 = 5;
const FOR_MONITORING: u32 = 2;
const FOR_PRESENCE: u32 = 1;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// A cut connection gives no error of its own.
pub(crate) const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that has been idle for longer may meet `wait_timeout` in mid-use.
const MAX_IDLE: Duration = Duration::from_secs(4);
/// After a failover the old primary may go on answering, and only a new connection finds the new one.
const MAX_AGE: Duration = Duration::from_secs(10);
const LOOK_FOR_WRITES_EVERY: Duration = Duration::from_secs(2);
const CHOOSE_CA_AT_MOST_EVERY: Duration = Duration::from_secs(2);

/// The short timeouts free the locks of a service that is frozen or cut off, and end a statement on the server before
/// [`STATEMENT_TIMEOUT`] gives it up. The first comment is run by MySQL alone, and the second by MariaDB.
const SESSION_SETUP: &str = "SET NAMES utf8mb4 COLLATE utf8mb4_bin, time_zone = '+00:00', \
    autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', \
    sql_safe_updates = 0, innodb_lock_wait_timeout = 3, lock_wait_timeout = 3, \
    wait_timeout = 6, net_read_timeout = 6, net_write_timeout = 6 \
    /*!80000 , max_execution_time = 9500 */ /*M! , max_statement_time = 9.5 */";
/// MySQL has no time limit for these. An account with no further rights sees only its own.
const LONG_WRITE: &str = "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND time >= 8 \
    AND LEFT(info, 200) REGEXP '^(COMMIT|(INSERT|UPDATE|DELETE).*tickline_)' LIMIT 1";

/// One pool for each kind of user, so that none can take another's connections. They connect on first use.
pub(crate) struct Pools {
    pub(crate) services: MySqlPool,
    pub(crate) uncommitted: MySqlPool,
    pub(crate) api: MySqlPool,
    pub(crate) monitoring: MySqlPool,
    pub(crate) presence: MySqlPool,
    fitness: Arc<Mutex<Fitness>>,
    looking_for_writes: tokio::sync::Mutex<()>,
    url: String,
    chose_ca_at: tokio::sync::Mutex<Option<Instant>>,
}

/// What is known of the server behind the address.
#[derive(Default)]
struct Fitness {
    was_unfit: bool,
    /// Connections that were made before this are not used again.
    retired_at: Option<Instant>,
}

impl Pools {
    pub(crate) fn new(url: &str, options: &MySqlConnectOptions) -> Self {
        let fitness = Arc::default();
        let pool = |size, isolation| pool(options.clone(), size, isolation, Arc::clone(&fitness));
        Self {
            services: pool(FOR_SERVICES, "READ COMMITTED"),
            uncommitted: pool(FOR_UNCOMMITTED_READS, "READ UNCOMMITTED"),
            api: pool(API_CONNECTIONS, "READ COMMITTED"),
            monitoring: pool(FOR_MONITORING, "READ COMMITTED"),
            presence: pool(FOR_PRESENCE, "READ COMMITTED"),
            fitness,
            looking_for_writes: tokio::sync::Mutex::default(),
            url: url.to_owned(),
            chose_ca_at: tokio::sync::Mutex::default(),
        }
    }

    /// A connection of `pool`, also once the server has a certificate from another CA of the bundle.
    pub(crate) async fn acquire(&self, pool: &MySqlPool) -> Result<PoolConnection<MySql>> {
        match pool.acquire().await {
            Err(sqlx::Error::Tls(_)) => Box::pin(self.choose_ca_again()).await?,
            outcome => return Ok(outcome?),
        }
        Ok(pool.acquire().await?)
    }

    async fn choose_ca_again(&self) -> Result<()> {
        let mut chose_at = self.chose_ca_at.lock().await;
        if chose_at.is_none_or(|at| at.elapsed() >= CHOOSE_CA_AT_MOST_EVERY) {
            let options = connect::options(&self.url).await;
            *chose_at = Some(Instant::now());
            let options = without_setup(options?);
            for pool in [&self.services, &self.uncommitted, &self.api, &self.monitoring, &self.presence] {
                pool.set_connect_options(options.clone());
            }
        }
        Ok(())
    }

    pub(crate) async fn close(&self) {
        tokio::join!(self.services.close(), self.uncommitted.close(), self.api.close(), self.monitoring.close());
    }

    /// Retires every connection when one finds a server that cannot be written to. It does so once more when that is
    /// over, since those that were made meanwhile may have reached the same server.
    pub(crate) fn note_fitness(&self, is_fit: bool) {
        let mut fitness = lock(&self.fitness);
        if std::mem::replace(&mut fitness.was_unfit, !is_fit) || !is_fit {
            fitness.retired_at = Some(Instant::now());
        }
    }

    /// Closes a connection whose statement nobody waits for, once the server has ended that statement.
    ///
    /// A server does not notice a closed connection in mid-statement. So this one keeps its place in its pool until
    /// then, or each new try would add one more there.
    pub(crate) async fn close_when_idle(self: Arc<Self>, mut connection: PoolConnection<MySql>, sent_at: Instant) {
        connection.close_on_drop();
        let is_cut_off = async {
            tokio::time::sleep_until((sent_at + STATEMENT_TIMEOUT).into()).await;
            while self.has_long_write().await {
                tokio::time::sleep(LOOK_FOR_WRITES_EVERY).await;
            }
        };
        tokio::select! {
            _ = connection.ping() => {}
            () = is_cut_off => {}
        }
        drop(connection.detach());
    }

    /// Tells a server that is stuck in a write, as on a full disk, from one that is gone.
    async fn has_long_write(&self) -> bool {
        let _one_at_a_time = self.looking_for_writes.lock().await;
        let look = async {
            let mut connection = self.services.connect_options().connect().await?;
            let found = connection.fetch_optional(LONG_WRITE).await?;
            connection.close().await.map(|()| found.is_some())
        };
        matches!(tokio::time::timeout(LOOK_FOR_WRITES_EVERY, look).await, Ok(Ok(true)))
    }
}

fn pool(options: MySqlConnectOptions, size: u32, isolation: &'static str, fitness: Arc<Mutex<Fitness>>) -> MySqlPool {
    MySqlPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(CONNECT_TIMEOUT)
        .acquire_slow_level(log::LevelFilter::Off)
        .idle_timeout(MAX_IDLE / 2)
        .max_lifetime(MAX_AGE)
        .test_before_acquire(false)
        .before_acquire(move |_, about| {
            let is_retired = lock(&fitness).retired_at.is_some_and(|at| at.elapsed() <= about.age);
            Box::pin(async move { Ok(about.idle_for < MAX_IDLE && !is_retired) })
        })
        .after_connect(move |connection, _| {
            let setup = format!("SET SESSION TRANSACTION ISOLATION LEVEL {isolation}; {SESSION_SETUP}");
            Box::pin(async move { connection.execute(AssertSqlSafe(setup)).await.map(drop) })
        })
        .connect_lazy_with(without_setup(options))
}

/// The driver's own setup would be one more statement for each of these short-lived connections.
fn without_setup(options: MySqlConnectOptions) -> MySqlConnectOptions {
    options.set_names(false).timezone(None).pipes_as_concat(false).no_engine_substitution(false)
}

fn lock(fitness: &Mutex<Fitness>) -> MutexGuard<'_, Fitness> {
    fitness.lock().unwrap_or_else(PoisonError::into_inner)
}
