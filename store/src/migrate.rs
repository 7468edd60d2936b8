//! Creates and upgrades the tables, and checks that they suit this program.

use sqlx::{AssertSqlSafe, Connection, Executor};
use tickline_migrations::{ALL, Migration};

use crate::columns::{Columns, FromRow};
use crate::error::NO_SUCH_TABLE;
use crate::sql::{Raw, Sql, sql};
use crate::{Error, Result, Store, connect};

const BOOKKEEPING: &str = "CREATE TABLE IF NOT EXISTS tickline_migrations (
  version INT UNSIGNED NOT NULL PRIMARY KEY,
  name VARCHAR(100) NOT NULL,
  oldest_reader INT UNSIGNED NOT NULL,
  applied_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin";
const APPLIED: &str = "SELECT COALESCE(MAX(version), 0), COALESCE(MAX(oldest_reader), 0) FROM tickline_migrations";
/// Each is looked for by itself, so that one which was passed over is still applied.
const VERSIONS: &str = "SELECT version FROM tickline_migrations";
/// Locks are named server-wide, in at most 64 characters.
const LOCK: &str = "SELECT GET_LOCK(SHA2(CONCAT('tickline.', DATABASE()), 224), 600)";
const KNOWN: u32 = ALL[ALL.len() - 1].version;

/// Applies what is missing, and returns its names. Safe to run twice, or from several places at once.
pub async fn migrate(url: &str) -> Result<Vec<&'static str>> {
    let mut connection = connect::connect_once(&connect::options(url)?).await?;
    if !Columns::of(&connection.fetch_one(LOCK).await?).next::<bool>()? {
        return Err(Error::Setup("another `tickline migrate` has been running for ten minutes; wait for it".into()));
    }
    connection.execute("SET SESSION autocommit = 1").await?;
    connection.execute(BOOKKEEPING).await?;
    let (applied, oldest_reader) = <(u32, u32)>::read(&mut Columns::of(&connection.fetch_one(APPLIED).await?))?;
    check_not_too_new(applied, oldest_reader)?;
    let mut names = Vec::new();
    let done = connection.fetch_all(VERSIONS).await?;
    let done = done.iter().map(|row| Columns::of(row).next()).collect::<Result<Vec<u32>>>()?;
    for migration in ALL.iter().filter(|migration| !done.contains(&migration.version)) {
        for statement in migration.statements() {
            let Err(error) = connection.execute(statement).await.map_err(Error::from) else { continue };
            if !error.is_already_added() {
                return Err(Error::Setup(format!(
                    "migration {} stopped: {error}. Tickline needs MySQL 8.0.23+ or MariaDB 10.6+, and the privileges \
                     that `tickline grants --only migrate` prints; run `tickline migrate` again once that is so",
                    migration.version
                )));
            }
        }
        connection.execute(AssertSqlSafe(record(migration).0)).await?;
        names.push(migration.name);
    }
    connection.close().await?;
    Ok(names)
}

/// Everything that [`migrate`] would run on an empty database, for a DBA to read or to run.
pub fn migration_script() -> String {
    let parts = ALL.iter().map(|migration| format!("\n{}\n{};\n", migration.sql, record(migration).0));
    format!("{BOOKKEEPING};\n{}", parts.collect::<String>())
}

impl Store {
    pub(crate) async fn check_schema(&self) -> Result<()> {
        let (applied, oldest_reader) = match self.session().await?.row(sql!("{}", Raw(APPLIED))).await {
            Err(error) if error.number() == Some(NO_SUCH_TABLE) => (0, 0),
            outcome => outcome?.unwrap_or((0, 0)),
        };
        // First, as `tickline migrate` is no remedy for tables that are too new.
        check_not_too_new(applied, oldest_reader)?;
        if applied < KNOWN {
            return Err(Error::Setup(format!(
                "the database has schema version {applied} and this program needs {KNOWN}; run `tickline migrate`"
            )));
        }
        let done: Vec<u32> = self.session().await?.rows(sql!("{}", Raw(VERSIONS))).await?;
        if let Some(Migration { version, .. }) = ALL.iter().find(|migration| !done.contains(&migration.version)) {
            return Err(Error::Setup(format!("the database lacks migration {version}; run `tickline migrate`")));
        }
        Ok(())
    }
}

fn check_not_too_new(applied: u32, oldest_reader: u32) -> Result<()> {
    if oldest_reader > KNOWN {
        return Err(Error::Setup(format!(
            "the database has schema version {applied}, which is too new for this program ({KNOWN}); upgrade tickline"
        )));
    }
    Ok(())
}

fn record(migration: &Migration) -> Sql {
    sql!(
        "INSERT IGNORE INTO tickline_migrations (version, name, oldest_reader) VALUES ({}, {}, {})",
        migration.version,
        migration.name,
        migration.oldest_reader
    )
}
