//! Creates and upgrades the tables, and checks that they suit this program.

use std::time::{Duration, Instant};

use sqlx::{AssertSqlSafe, Connection, Executor, FromRow, MySqlConnection, Row};
use tickline_migrations::{ALL, Migration};

use super::connect;
use super::error::{LOCK_WAIT_TIMEOUT, NO_SUCH_TABLE};
use super::sql::{Sql, sql};
use crate::{Error, Result, Store};

const BOOKKEEPING: &str = "CREATE TABLE IF NOT EXISTS tickline_migrations (
  version INT UNSIGNED NOT NULL PRIMARY KEY,
  name VARCHAR(100) NOT NULL,
  oldest_reader INT UNSIGNED NOT NULL,
  applied_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin";
/// A new CHECK makes the server copy its table, and the usual `sql_mode` refuses a zero date that a user has stored.
const SESSION_SETUP: &str = "SET SESSION autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'";
const APPLIED: &str = "SELECT version, oldest_reader FROM tickline_migrations";
/// Locks are named server-wide, in at most 64 characters.
const LOCK: &str = "SELECT GET_LOCK(SHA2(CONCAT('tickline.', DATABASE()), 224), 600)";
const KNOWN: u32 = ALL[ALL.len() - 1].version;
/// While a change of a table waits for an open transaction, all who use that table wait behind it. So it steps aside.
const WAIT_BRIEFLY: &str = "SET SESSION lock_wait_timeout = 1";
const STEP_ASIDE_FOR: Duration = Duration::from_secs(2);
const WAIT_FOR_TABLE: Duration = Duration::from_secs(600);

#[derive(FromRow)]
struct Applied {
    version: u32,
    oldest_reader: u32,
}

/// Applies what is missing, and returns its names. Safe to run twice, or from several places at once.
pub async fn migrate(url: &str) -> Result<Vec<&'static str>> {
    let mut connection = connect::connect_once(&connect::options(url).await?).await?;
    let locked = connection.fetch_one(LOCK).await.map_err(|error| match error {
        sqlx::Error::Database(refusal) => Error::Setup(format!(
            "the server refuses GET_LOCK, as some Galera clusters do: {refusal}. Make sure that no other migration is \
             running, and use `tickline migrate --no-lock`"
        )),
        other => other.into(),
    })?;
    if !locked.try_get::<bool, _>(0)? {
        return Err(Error::Setup("another `tickline migrate` has been running for ten minutes; wait for it".into()));
    }
    apply_missing(connection).await
}

/// As [`migrate`], for a server that has no named locks. It must not run in two places at once.
pub async fn migrate_without_lock(url: &str) -> Result<Vec<&'static str>> {
    apply_missing(connect::connect_once(&connect::options(url).await?).await?).await
}

async fn apply_missing(mut connection: MySqlConnection) -> Result<Vec<&'static str>> {
    connection.execute(SESSION_SETUP).await?;
    connection.execute(BOOKKEEPING).await?;
    let applied = connection.fetch_all(APPLIED).await?.iter().map(Applied::from_row).collect::<Result<Vec<_>, _>>()?;
    connection.execute(WAIT_BRIEFLY).await?;
    let mut names = Vec::new();
    for migration in missing(&applied)? {
        for statement in migration.statements() {
            apply(&mut connection, migration, &statement).await?;
        }
        connection.execute(record(migration)).await?;
        names.push(migration.name);
    }
    connection.close().await?;
    Ok(names)
}

async fn apply(connection: &mut MySqlConnection, migration: &Migration, statement: &str) -> Result<()> {
    let began = Instant::now();
    let (error, remedy) = loop {
        let Err(error) = connection.execute(AssertSqlSafe(statement)).await.map_err(Error::from) else { return Ok(()) };
        match error.number() {
            Some(LOCK_WAIT_TIMEOUT) if began.elapsed() < WAIT_FOR_TABLE => tokio::time::sleep(STEP_ASIDE_FOR).await,
            Some(LOCK_WAIT_TIMEOUT) => break (error, "The open transaction that has used the table must end"),
            _ => {
                let needs = "Tickline needs MySQL 8.0.23+ or MariaDB 10.6+, and the privileges that \
                             `tickline grants --only migrate` prints";
                break (error, needs);
            }
        }
    };
    let version = migration.version;
    Err(Error::Setup(format!(
        "migration {version} stopped: {error}. {remedy}; run `tickline migrate` again once that is so"
    )))
}

/// Everything that [`migrate`] would run on an empty database, for a DBA to read or to run.
pub fn migration_script() -> String {
    let steps = ALL.iter().flat_map(|migration| migration.statements().chain([record(migration).0]));
    format!("{SESSION_SETUP};\n\n{BOOKKEEPING};\n{}", steps.map(|step| format!("\n{step};\n")).collect::<String>())
}

impl Store {
    pub(crate) async fn check_schema(&self) -> Result<()> {
        let applied = match self.session().await?.all(APPLIED).await {
            Err(error) if error.number() == Some(NO_SUCH_TABLE) => Vec::new(),
            outcome => outcome?,
        };
        let (missing, newest) = (missing(&applied)?, newest(&applied));
        let problem = match missing.first() {
            None => return Ok(()),
            Some(_) if newest < KNOWN => format!("has schema version {newest} and this program needs {KNOWN}"),
            Some(migration) => format!("lacks migration {}", migration.version),
        };
        Err(Error::Setup(format!("the database {problem}; run `tickline migrate`")))
    }
}

/// Each is looked for by itself, so that one which was left out is still applied. Fails if the tables are too new.
fn missing(applied: &[Applied]) -> Result<Vec<&'static Migration>> {
    if applied.iter().any(|done| done.oldest_reader > KNOWN) {
        return Err(Error::Setup(format!(
            "the database has schema version {}, which is too new for this program ({KNOWN}); upgrade tickline",
            newest(applied)
        )));
    }
    Ok(ALL.iter().filter(|migration| applied.iter().all(|done| done.version != migration.version)).collect())
}

fn newest(applied: &[Applied]) -> u32 {
    applied.iter().map(|done| done.version).max().unwrap_or(0)
}

fn record(migration: &Migration) -> Sql {
    sql!(
        "INSERT IGNORE INTO tickline_migrations (version, name, oldest_reader) VALUES ({}, {}, {})",
        migration.version,
        migration.name,
        migration.oldest_reader
    )
}
