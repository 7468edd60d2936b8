//! Reads another scheduler's MySQL tables, as of one instant, and never writes.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Executor, MySqlConnection, Row as _};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct Source {
    connection: MySqlConnection,
    pub(super) database: String,
    tables: Vec<String>,
}

impl Source {
    pub(super) async fn connect(url: &str) -> Result<Self> {
        let options = tickline_store::parse_url(url.strip_prefix("jdbc:").unwrap_or(url))
            .context("only MySQL and MariaDB can be read")?;
        let database = options.get_database().unwrap_or_default();
        let (host, port, user) = (options.get_host(), options.get_port(), options.get_username());
        let failed =
            |cause: String| anyhow!("cannot connect to MySQL at {host}:{port} as {user}: {cause}; check the URL");
        let attempt = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await;
        let connection = attempt.map_err(|_| failed("no answer".into()))?.map_err(|error| failed(error.to_string()))?;
        let mut source = Self { connection, database: database.to_owned(), tables: Vec::new() };
        source.query("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ".into()).await?;
        source.query("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY".into()).await?;
        for row in source.query("SHOW TABLES".into()).await? {
            source.tables.push(row.try_get_unchecked(0)?);
        }
        Ok(source)
    }

    /// Every row of the table that has this name in any letter case.
    pub(super) async fn rows(&mut self, table: &str) -> Result<Vec<Row>> {
        let exact = self.tables.iter().find(|name| *name == table);
        let found = exact.or_else(|| self.tables.iter().find(|name| name.eq_ignore_ascii_case(table)));
        let name = found.with_context(|| {
            format!("database {} has no table {table} that this user may read; check the URL", self.database)
        })?;
        let rows = self.query(format!("SELECT * FROM `{}`", name.replace('`', "``"))).await;
        rows.with_context(|| format!("cannot read {table}"))?.iter().map(Row::new).collect()
    }

    async fn query(&mut self, statement: String) -> Result<Vec<MySqlRow>> {
        let pending = self.connection.fetch_all(AssertSqlSafe(statement));
        Ok(tokio::time::timeout(READ_TIMEOUT, pending).await.context("MySQL did not answer in time")??)
    }
}

/// The values of a row by their columns' names in lower case. NULL, empty and absent are all alike.
pub(super) struct Row(HashMap<String, Vec<u8>>);

impl Row {
    fn new(row: &MySqlRow) -> Result<Self> {
        let mut values = HashMap::new();
        for column in row.columns() {
            let value: Option<Vec<u8>> = row.try_get_unchecked(column.ordinal())?;
            values.insert(column.name().to_ascii_lowercase(), value.unwrap_or_default());
        }
        Ok(Self(values))
    }

    pub(super) fn has(&self, column: &str) -> bool {
        self.0.contains_key(column)
    }

    pub(super) fn bytes(&self, column: &str) -> &[u8] {
        self.0.get(column).map_or(&[], Vec::as_slice)
    }

    /// The connection's character set is UTF-8, whatever the table's is.
    pub(super) fn text(&self, column: &str) -> &str {
        str::from_utf8(self.bytes(column)).unwrap_or_default()
    }

    pub(super) fn number(&self, column: &str) -> i64 {
        self.text(column).trim().parse().unwrap_or_default()
    }

    pub(super) fn is_on(&self, column: &str) -> bool {
        matches!(self.bytes(column), b"1" | b"true" | b"TRUE" | b"Y" | b"T" | [1])
    }
}
