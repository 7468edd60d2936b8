//! What `tickline doctor` asks the database.

use super::sql::{Raw, sql};
use crate::{Result, Store};

const SERVER: &str = "SELECT VERSION() AS version, \
    @@global.innodb_flush_log_at_trx_commit IN (1, 3) AND (NOT @@global.log_bin OR @@global.sync_binlog = 1) AS is_durable, \
    @@global.max_allowed_packet AS max_allowed_packet, (SELECT MAX(version) FROM tickline_migrations) AS schema_version";

/// The database server's own settings.
#[derive(Debug, sqlx::FromRow)]
pub struct Server {
    pub version: String,
    /// An acknowledged commit survives a power cut.
    pub is_durable: bool,
    pub max_allowed_packet: u64,
    pub schema_version: u32,
}

/// A right on a table.
#[derive(Debug)]
pub struct Privilege {
    pub verb: &'static str,
    pub table: &'static str,
}

impl Store {
    pub async fn server(&self) -> Result<Server> {
        self.session().await?.one(SERVER).await
    }

    /// Tries each kind of statement on each table, on no row, since grants can come by way of roles and wildcards.
    pub async fn missing_privileges(&self) -> Result<Vec<Privilege>> {
        const DENIED: [u16; 2] = [1142, 1143];
        let mut session = self.session().await?;
        let mut missing = Vec::new();
        for (table, column) in tables() {
            let (t, c) = (Raw(table), Raw(column));
            for (verb, statement) in [
                ("SELECT", sql!("SELECT * FROM {} WHERE FALSE", t)),
                ("INSERT", sql!("INSERT INTO {} ({}) SELECT NULL FROM DUAL WHERE FALSE", t, c)),
                ("UPDATE", sql!("UPDATE {} SET {} = NULL WHERE FALSE", t, c)),
                ("DELETE", sql!("DELETE FROM {} WHERE FALSE", t)),
            ] {
                // A statement that fails in another way has passed the check of rights.
                match session.execute(statement).await {
                    Err(error) if error.number().is_some_and(|number| DENIED.contains(&number)) => {
                        missing.push(Privilege { verb, table })
                    }
                    Err(error) if error.number().is_none_or(|number| number == crate::db::error::NO_SUCH_TABLE) => {
                        return Err(error);
                    }
                    _ => {}
                }
            }
        }
        Ok(missing)
    }
}

/// Each table that the migrations make, with its first column.
pub(super) fn tables() -> impl Iterator<Item = (&'static str, &'static str)> {
    let statements = tickline_migrations::ALL.iter().flat_map(|migration| migration.sql.split(";\n"));
    statements.filter_map(|statement| {
        let (table, columns) = statement.split_once("CREATE TABLE IF NOT EXISTS ")?.1.split_once(" (")?;
        let first = columns.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with("--"))?;
        Some((table, first.split_once(' ')?.0))
    })
}
