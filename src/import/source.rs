//! Reads another scheduler's MySQL tables, as of one instant, and never writes.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::TryStreamExt;
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Executor, MySqlConnection, Row as _};

use super::draft::MAX_ENTRIES;

/// Of all that is read.
const MAX_MIB: usize = 256;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct Source {
    connection: MySqlConnection,
    pub(super) database: String,
    tables: Vec<String>,
    bytes_read: usize,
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
        let mut source = Self { connection, database: database.to_owned(), tables: Vec::new(), bytes_read: 0 };
        source.query("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ".into()).await?;
        source.query("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY".into()).await?;
        for row in source.query("SHOW TABLES".into()).await? {
            source.tables.push(row.try_get_unchecked(0)?);
        }
        Ok(source)
    }

    /// The table that has this name in any letter case.
    pub(super) fn table(&self, name: &str) -> Option<&String> {
        let exact = self.tables.iter().find(|table| *table == name);
        exact.or_else(|| self.tables.iter().find(|table| table.eq_ignore_ascii_case(name)))
    }

    /// Every row of [`Self::table`].
    pub(super) async fn rows(&mut self, table: &str) -> Result<Vec<Row>> {
        let name = self.table(table).with_context(|| {
            format!("database {} has no table {table} that this user may read; check the URL", self.database)
        })?;
        let quoted = format!("`{}`", name.replace('`', "``"));
        let rows = tokio::time::timeout(READ_TIMEOUT, self.read(&quoted)).await.context("MySQL did not answer in time");
        rows.flatten().with_context(|| format!("cannot read {table}"))
    }

    async fn read(&mut self, table: &str) -> Result<Vec<Row>> {
        let remedy = "copy a part of the jobs to another database, and import that";
        let beyond = self.query(format!("SELECT 1 FROM {table} LIMIT 1 OFFSET {MAX_ENTRIES}")).await?;
        ensure!(beyond.is_empty(), "it has over {MAX_ENTRIES} rows; {remedy}");
        let (mut rows, mut result) =
            (Vec::new(), self.connection.fetch(AssertSqlSafe(format!("SELECT * FROM {table}"))));
        while let Some(row) = result.try_next().await? {
            let row = Row::new(&row)?;
            self.bytes_read += row.0.values().map(Vec::len).sum::<usize>();
            ensure!(self.bytes_read <= MAX_MIB << 20, "the tables hold over {MAX_MIB} MiB; {remedy}");
            rows.push(row);
        }
        Ok(rows)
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
