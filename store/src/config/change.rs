//! A write by an operator. It commits together with its line in `tickline_changes` and its stored reply.

use std::collections::{BTreeSet, HashSet};

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use tickline_core::Time;
use tickline_core::review::Review;
use tickline_core::table::Change::{Create, Delete, Update};
use tickline_core::table::{self, Record, Table};
use utoipa::ToSchema;

use crate::db::{Builder, Clauses, Raw, Session, sql};
use crate::queries::charts::KEEP_MINUTES;
use crate::queries::{Lines, Slice};
use crate::{BATCH_ROWS, Result, Store};

const KEEP_REPLIES: TimeDelta = TimeDelta::days(1);
const KEEP_CHANGES: TimeDelta = TimeDelta::days(400);

/// A change that was made through the API, the console or the command line.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, FromRow)]
pub struct Change {
    pub id: u64,
    pub changed_at: DateTime<Utc>,
    /// `token:NAME`, `user:NAME`, `cli:USER@HOST` or `dev`.
    pub changed_by: String,
    /// Such as `job.update` or `request.retry`.
    pub action: String,
    pub line: Option<String>,
    /// The job, if it concerns one.
    pub name: Option<String>,
    pub detail: Option<String>,
}

/// What to record of a change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ChangeEntry {
    pub action: String,
    pub line: Option<String>,
    pub name: Option<String>,
    pub detail: Option<String>,
}

impl ChangeEntry {
    /// A calendar has one entry, however many of its days change. A job that becomes invalid has one in its own line.
    pub(crate) fn all_of(changes: &[table::Change], review: &Review) -> Vec<Self> {
        let invalidated = review.invalidated.iter().map(|(job, why)| Self {
            action: "job.invalidate".to_owned(),
            line: Some(job.line.clone()),
            name: Some(job.name.clone()),
            detail: Some(why.clone()),
        });
        let mut seen = HashSet::new();
        changes.iter().map(Self::of).chain(invalidated).filter(|entry| seen.insert(entry.clone())).collect()
    }

    /// The `detail` that tells a limit from the others of its line.
    pub fn limit_detail(handler: Option<String>, each_tenant: bool) -> Option<String> {
        if !each_tenant {
            return handler;
        }
        Some(handler.map_or_else(|| "for each tenant".to_owned(), |handler| format!("{handler} for each tenant")))
    }

    fn of(change: &table::Change) -> Self {
        let text = |column| change.record().text(column).map(str::to_owned);
        let limit = || Self::limit_detail(text("handler"), change.record().is_on("each_tenant"));
        let (action, name, detail) = match (change.record().table, change) {
            (Table::Jobs, Create(_)) => ("job.create", text("name"), None),
            (Table::Jobs, Update { from, to }) => ("job.update", text("name"), Some(changed_columns(from, to))),
            (Table::Jobs, Delete(_)) => ("job.delete", text("name"), None),
            (Table::Lines, Update { from, to }) => ("line.update", None, Some(changed_columns(from, to))),
            (Table::Lines, _) => ("line.update", None, None),
            (Table::Limits, Delete(_)) => ("limit.delete", None, limit()),
            (Table::Limits, _) => ("limit.set", None, limit()),
            (Table::Calendars, Delete(_)) => ("calendar.delete", None, text("name")),
            (Table::Calendars, _) => ("calendar.set", None, text("name")),
            (Table::CalendarDays, _) => ("calendar.set", None, text("calendar")),
        };
        Self { action: action.to_owned(), line: text("line"), name, detail }
    }
}

/// Their names alone: a payload or a script may hold a secret.
fn changed_columns(from: &Record, to: &Record) -> String {
    let names: BTreeSet<&str> = from.differences(to).map(|column| column.name).collect();
    Vec::from_iter(names).join(", ")
}

/// The answer to a write that had an idempotency key.
#[derive(Debug, FromRow)]
pub struct Reply {
    pub id: String,
    pub fingerprint: String,
    pub status: u32,
    pub body: String,
}

/// An open transaction. Dropping it rolls back.
pub struct Writing {
    pub(crate) session: Session,
    /// What ends a read of the rows that it may change.
    pub(crate) lock: Raw,
    pub(crate) by: String,
    pub(crate) now: Time,
}

impl Session {
    pub(crate) async fn record_changes(
        &mut self,
        by: &str,
        entries: impl IntoIterator<Item = ChangeEntry>,
    ) -> Result<()> {
        let row = |ChangeEntry { action, line, name, detail }| {
            let detail = detail.map(|text| tickline_schemas::limits::cut_text(text, 4_000));
            sql!("({},{},{},{},{})", by, action, line, name, detail)
        };
        let head = Raw("INSERT INTO tickline_changes (changed_by, action, line, name, detail)");
        self.insert(head, entries.into_iter().map(row).collect(), Raw("")).await
    }
}

impl Writing {
    /// `entry` is for what [`Self::write`] has not recorded. Fails, and changes nothing, if another write has stored a
    /// reply under the same id.
    pub async fn commit(mut self, entry: impl Into<Option<ChangeEntry>>, reply: Option<Reply>) -> Result<()> {
        self.session.record_changes(&self.by, entry.into()).await?;
        if let Some(Reply { id, fingerprint, status, body }) = reply {
            let insert = sql!(
                "INSERT INTO tickline_replies (id, fingerprint, status, body, created_at) VALUES ({}, {}, {}, {}, {})",
                id,
                fingerprint,
                status,
                body,
                self.now
            );
            self.session.execute(insert).await?;
        }
        self.session.commit().await
    }
}

impl Store {
    /// Starts a change in the name of `by`.
    pub async fn write_as(&self, by: &str) -> Result<Writing> {
        let by = by.chars().take(255).collect();
        Ok(Writing { session: self.begin().await?, lock: Raw("FOR UPDATE"), by, now: self.now() })
    }

    /// For working a change out without making it. It locks nothing, so it needs no right but SELECT.
    pub async fn preview(&self) -> Result<Writing> {
        Ok(Writing { lock: Raw(""), ..self.write_as("").await? })
    }

    pub async fn reply(&self, id: &str) -> Result<Option<Reply>> {
        let select = sqlx::query("SELECT id, fingerprint, status, body FROM tickline_replies WHERE id = ?");
        self.session().await?.first(select.bind(id)).await
    }

    /// The latest first.
    pub async fn changes(
        &self,
        lines: Lines<'_>,
        name: Option<&str>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Slice<Change, u64>> {
        let index = if name.is_some() { "by_job" } else { "by_line" };
        let each: Vec<Option<&String>> = lines.map_or(vec![None], |lines| lines.iter().map(Some).collect());
        let mut select = Builder::new("");
        select.union(&each, |select, line| {
            select.push("SELECT id, changed_at, changed_by, action, line, name, detail FROM tickline_changes");
            select.push(format!(" FORCE INDEX ({}) WHERE TRUE", line.map_or("PRIMARY", |_| index)));
            select.bind_some(" AND line = ", *line).bind_some(" AND name = ", name).bind_some(" AND id < ", before);
            select.page("id DESC", limit);
        });
        let mut changes: Vec<Change> = self.session().await?.all(select.build()).await?;
        changes.sort_by_key(|change| std::cmp::Reverse(change.id));
        Ok(Slice::of(changes, limit, |change| change.id))
    }

    /// Removes a batch of old replies, chart points, changes, bulk actions and sessions. Returns whether there may be more.
    pub async fn prune_admin_tables(&self, now: Time) -> Result<bool> {
        let mut session = self.session().await?;
        let mut has_more = false;
        for (table, column, keep) in [
            ("tickline_replies", "created_at", KEEP_REPLIES),
            ("tickline_minutes", "minute_at", KEEP_MINUTES),
            ("tickline_changes", "changed_at", KEEP_CHANGES),
            ("tickline_bulk_actions", "finished_at", KEEP_CHANGES),
            ("tickline_sessions", "expires_at", TimeDelta::zero()),
        ] {
            let (table, column) = (Raw(table), Raw(column));
            let delete = sql!(
                "DELETE FROM {} WHERE {} < {} ORDER BY {} LIMIT {}",
                table,
                column,
                now - keep,
                column,
                BATCH_ROWS
            );
            has_more |= session.execute(delete).await? == BATCH_ROWS as u64;
        }
        Ok(has_more)
    }
}
