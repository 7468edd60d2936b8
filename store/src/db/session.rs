//! One borrowed connection, with or without a transaction.

use std::sync::Arc;
use std::time::Instant;

use sqlx::mysql::MySqlRow;
use sqlx::pool::PoolConnection;
use sqlx::{Execute, Executor, MySql, MySqlPool};
use tokio::sync::Notify;

use super::pools::STATEMENT_TIMEOUT;
use super::sql::{Literal, Raw, Sql, joined, list, sql};
use crate::{BATCH_ROWS, Error, Result, Store};

/// Well under the smallest default `max_allowed_packet`.
const STATEMENT_BYTES: usize = 4 << 20;
/// `FIELD` walks its list for each row.
const ROWS_PER_UPDATE: usize = 50;

/// Safe to drop at any point: a connection that is inside a statement or a transaction is closed, not pooled, and
/// the server rolls back.
pub(crate) struct Session {
    connection: Option<PoolConnection<MySql>>,
    pub(crate) store: Store,
    /// When the statement was sent whose answer has not been read.
    unanswered_since: Option<Instant>,
    in_transaction: bool,
    /// Those of the store's signals that a commit sends.
    pub(crate) raised: Vec<Arc<Notify>>,
}

impl Store {
    /// A session in which each statement commits by itself.
    pub(crate) async fn session(&self) -> Result<Session> {
        self.session_from(&self.pool).await
    }

    /// A session that also sees what is not committed, for hints that a transaction checks afterwards.
    ///
    /// Where runs change quickly, a consistent read looks up the row behind each index entry that it passes, and
    /// holds up the purge of the dead ones, which makes the next such read slower still.
    pub(crate) async fn uncommitted_reads(&self) -> Result<Session> {
        self.session_from(&self.uncommitted).await
    }

    /// A session to keep, whose connection closes with it.
    pub(crate) async fn session_apart(&self) -> Result<Session> {
        let mut session = self.session_from(&self.pools.presence).await?;
        session.connection.iter_mut().for_each(PoolConnection::close_on_drop);
        Ok(session)
    }

    async fn session_from(&self, pool: &MySqlPool) -> Result<Session> {
        let connection = Some(self.pools.acquire(pool).await?);
        Ok(Session {
            connection,
            store: self.clone(),
            raised: Vec::new(),
            unanswered_since: None,
            in_transaction: false,
        })
    }

    /// A transaction under READ COMMITTED.
    pub(crate) async fn begin(&self) -> Result<Session> {
        let mut session = self.session().await?;
        session.in_transaction = true;
        session.execute(sql!("BEGIN")).await?;
        Ok(session)
    }
}

impl Session {
    pub(crate) async fn commit(mut self) -> Result<()> {
        self.execute(sql!("COMMIT")).await?;
        self.in_transaction = false;
        self.raised.iter().for_each(|signal| signal.notify_one());
        Ok(())
    }

    /// Returns how many rows matched.
    pub(crate) async fn execute<'q>(&mut self, statement: impl Execute<'q, MySql> + 'q) -> Result<u64> {
        let pending = self.enter()?.execute(statement);
        let outcome = tokio::time::timeout(STATEMENT_TIMEOUT, pending).await.map_err(|_| Error::Timeout)?;
        Ok(self.leave(outcome)?.rows_affected())
    }

    pub(crate) async fn fetch<'q>(&mut self, statement: impl Execute<'q, MySql> + 'q) -> Result<Vec<MySqlRow>> {
        let pending = self.enter()?.fetch_all(statement);
        let outcome = tokio::time::timeout(STATEMENT_TIMEOUT, pending).await.map_err(|_| Error::Timeout)?;
        self.leave(outcome)
    }

    /// Runs `statement` on each batch of `values`, given as an `IN` list.
    pub(crate) async fn execute_in(
        &mut self,
        values: &[impl AsRef<str>],
        statement: impl Fn(Sql) -> Sql,
    ) -> Result<u64> {
        let mut matched = 0;
        for batch in lists(values) {
            matched += self.execute(statement(batch)).await?;
        }
        Ok(matched)
    }

    /// Runs `head rows… tail` in as many statements as the rows' number and size call for.
    pub(crate) async fn insert(&mut self, head: impl Literal, rows: Vec<Sql>, tail: impl Literal) -> Result<()> {
        for batch in batches(rows) {
            self.execute(sql!("{} VALUES {} {}", head, joined(batch, ","), tail)).await?;
        }
        Ok(())
    }

    /// Gives each of some rows its own values for `columns`. A row is named by its `key`, among those that meet `scope`.
    ///
    /// A join with a table of the values takes MySQL a third longer.
    pub(crate) async fn update_each(
        &mut self,
        table: Raw,
        scope: Sql,
        key: Raw,
        columns: &[&'static str],
        mut rows: Vec<(&str, Vec<Sql>)>,
    ) -> Result<()> {
        rows.sort_unstable_by_key(|(key, _)| *key);
        let statements = rows.chunks(ROWS_PER_UPDATE).map(|rows| {
            let keys = joined(rows.iter().map(|(key, _)| key), ",");
            let assignments = columns.iter().enumerate().map(|(index, column)| {
                let (mut values, first) = (rows.iter().map(|(_, cells)| &cells[index]), &rows[0].1[index]);
                match values.clone().all(|value| value.0 == first.0) {
                    true => sql!("{} = {}", Raw(column), first),
                    false => sql!("{} = ELT(FIELD({},{}),{})", Raw(column), key, keys, joined(&mut values, ",")),
                }
            });
            sql!("UPDATE {} SET {} WHERE {} AND {} IN ({})", table, joined(assignments, ","), scope, key, keys)
        });
        for batch in batches(statements.collect()) {
            self.execute(joined(batch, ";")).await?;
        }
        Ok(())
    }

    fn enter(&mut self) -> Result<&mut sqlx::MySqlConnection> {
        self.unanswered_since = Some(Instant::now());
        self.connection.as_deref_mut().ok_or(Error::Database(sqlx::Error::PoolClosed))
    }

    fn leave<T>(&mut self, outcome: sqlx::Result<T>) -> Result<T> {
        if matches!(outcome, Ok(_) | Err(sqlx::Error::Database(_))) {
            self.unanswered_since = None;
        }
        let outcome = outcome.map_err(Error::from);
        if outcome.as_ref().is_err_and(Error::is_from_unfit_server) {
            self.store.pools.note_fitness(false);
        }
        outcome
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let is_spoiled = self.unanswered_since.is_some() || self.in_transaction;
        let Some(connection) = self.connection.take_if(|_| is_spoiled) else { return };
        match self.unanswered_since.zip(tokio::runtime::Handle::try_current().ok()) {
            Some((sent_at, runtime)) => {
                drop(runtime.spawn(self.store.pools.clone().close_when_idle(connection, sent_at)))
            }
            None => drop(connection.detach()),
        }
    }
}

/// `values` as `IN` lists of one batch each. Sorted, so that locks are taken in order.
pub(crate) fn lists(values: &[impl AsRef<str>]) -> Vec<Sql> {
    let mut values: Vec<&str> = values.iter().map(AsRef::as_ref).collect();
    values.sort_unstable();
    values.dedup();
    values.chunks(BATCH_ROWS).map(list).collect()
}

/// Splits rows into groups that each fit one statement.
fn batches(rows: Vec<Sql>) -> Vec<Vec<Sql>> {
    let (mut batches, mut bytes) = (Vec::<Vec<Sql>>::new(), 0);
    for row in rows {
        bytes += row.0.len();
        match batches.last_mut() {
            Some(batch) if batch.len() < BATCH_ROWS && bytes <= STATEMENT_BYTES => batch.push(row),
            _ => {
                bytes = row.0.len();
                batches.push(vec![row]);
            }
        }
    }
    batches
}
