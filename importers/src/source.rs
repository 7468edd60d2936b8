//! Reads another scheduler's MySQL tables, as of one instant, and never writes.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::TryStreamExt;
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Executor, MySqlConnection, Row as _};

use crate::draft::MAX_ENTRIES;

/// Of all that is read.
const MAX_MIB: usize = 256;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(120);
const NO_ANSWER: &str = "MySQL did not answer in time";
const BEGIN: &str = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ; \
                     START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY; SHOW TABLES";

pub(crate) struct Source {
    connection: MySqlConnection,
    pub(crate) database: String,
    tables: Vec<String>,
    bytes_read: usize,
}

impl Source {
    pub(crate) async fn connect(url: &str) -> Result<Self> {
        let url = url.strip_prefix("jdbc:").unwrap_or(url);
        tickline_store::parse_url(url).context("only MySQL and MariaDB can be read")?;
        let options = tickline_store::connect_options(url).await?;
        let database = options.get_database().unwrap_or_default();
        let (host, port, user) = (options.get_host(), options.get_port(), options.get_username());
        let failed =
            |cause: String| anyhow!("cannot connect to MySQL at {host}:{port} as {user}: {cause}; check the URL");
        let attempt = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await;
        let attempt = attempt.map_err(|_| failed("no answer".into()))?;
        let mut connection = attempt.map_err(|error| failed(error.to_string()))?;
        let tables = tokio::time::timeout(READ_TIMEOUT, connection.fetch_all(BEGIN)).await.context(NO_ANSWER)??;
        let tables = tables.iter().map(|row| row.try_get_unchecked(0)).collect::<Result<_, _>>()?;
        Ok(Self { connection, database: database.to_owned(), tables, bytes_read: 0 })
    }

    /// The table that has this name in any letter case.
    pub(crate) fn table(&self, name: &str) -> Result<&String> {
        let exact = self.tables.iter().find(|table| *table == name);
        exact.or_else(|| self.tables.iter().find(|table| table.eq_ignore_ascii_case(name))).with_context(|| {
            format!("database {} has no table {name} that this user may read; check the URL", self.database)
        })
    }

    /// Every row of [`Self::table`].
    pub(crate) async fn rows(&mut self, table: &str) -> Result<Vec<Row>> {
        let select = format!("SELECT * FROM `{}`", self.table(table)?.replace('`', "``"));
        let rows = tokio::time::timeout(READ_TIMEOUT, self.read(select)).await.context(NO_ANSWER);
        rows.flatten().with_context(|| format!("cannot read {table}"))
    }

    async fn read(&mut self, select: String) -> Result<Vec<Row>> {
        let remedy = "copy a part of the jobs to another database, and import that";
        let beyond = self.connection.fetch_all(AssertSqlSafe(format!("{select} LIMIT 1 OFFSET {MAX_ENTRIES}"))).await?;
        ensure!(beyond.is_empty(), "it has over {MAX_ENTRIES} rows; {remedy}");
        let (mut rows, mut result) = (Vec::new(), self.connection.fetch(AssertSqlSafe(select)));
        while let Some(row) = result.try_next().await? {
            let row = Row::new(&row)?;
            self.bytes_read += row.0.values().map(Vec::len).sum::<usize>();
            ensure!(self.bytes_read <= MAX_MIB << 20, "the tables hold over {MAX_MIB} MiB; {remedy}");
            rows.push(row);
        }
        Ok(rows)
    }
}

/// The values of a row by their columns' names in lower case. NULL, empty and absent are all alike.
pub(crate) struct Row(HashMap<String, Vec<u8>>);

impl Row {
    fn new(row: &MySqlRow) -> Result<Self> {
        let mut values = HashMap::new();
        for column in row.columns() {
            let value: Option<Vec<u8>> = row.try_get_unchecked(column.ordinal())?;
            values.insert(column.name().to_ascii_lowercase(), value.unwrap_or_default());
        }
        Ok(Self(values))
    }

    pub(crate) fn has(&self, column: &str) -> bool {
        self.0.contains_key(column)
    }

    pub(crate) fn bytes(&self, column: &str) -> &[u8] {
        self.0.get(column).map_or(&[], Vec::as_slice)
    }

    /// The connection's character set is UTF-8, whatever the table's is.
    pub(crate) fn text(&self, column: &str) -> &str {
        str::from_utf8(self.bytes(column)).unwrap_or_default()
    }

    pub(crate) fn number(&self, column: &str) -> i64 {
        self.text(column).trim().parse().unwrap_or_default()
    }

    pub(crate) fn is_on(&self, column: &str) -> bool {
        matches!(self.bytes(column), b"1" | b"true" | b"TRUE" | b"Y" | b"T" | [1])
    }
}
