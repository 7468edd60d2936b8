//! `tickline_silences`: times in which some alerts are held back.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use tickline_core::Time;
use utoipa::ToSchema;

use crate::admin::Writing;
use crate::db::{Builder, Clauses, Session, sql};
use crate::queries::{Lines, Slice};
use crate::{Result, Store};

/// The names of the events that alerts have.
pub const ALERT_EVENTS: [&str; 7] =
    ["run_failed", "deadline_missed", "run_overdue", "no_worker", "job_invalid", "calendar_expiring", "clock_drift"];
/// The audit outlasts this.
const KEEP_ENDED: TimeDelta = TimeDelta::days(90);

/// For a time, it holds back the alerts that match all of `line`, `name`, `tag`, `owner` and `event` that are set.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema, FromRow)]
pub struct Silence {
    pub id: u64,
    pub line: Option<String>,
    /// A job of that line.
    pub name: Option<String>,
    pub tag: Option<String>,
    pub owner: Option<String>,
    pub event: Option<String>,
    pub note: Option<String>,
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
    pub created_by: String,
    pub created_at: DateTime<Utc>,
    /// Who ended it before its time.
    pub ended_by: Option<String>,
}

impl Store {
    /// The latest first: those of `lines`, and those that are for all lines.
    pub async fn list_silences(
        &self,
        lines: Lines<'_>,
        with_ended: bool,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Slice<Silence, u64>> {
        let mut select = Builder::new("SELECT * FROM tickline_silences WHERE (line IS NULL OR TRUE");
        select.among("line", lines).push(")").bind_some(" AND ends_at > ", (!with_ended).then(|| self.now()));
        select.bind_some(" AND id < ", before).page("id DESC", limit);
        Ok(Slice::of(self.session().await?.all(select.build()).await?, limit, |silence: &Silence| silence.id))
    }
}

impl Session {
    pub(crate) async fn silences_at(&mut self, now: Time) -> Result<Vec<Silence>> {
        self.all(sql!("SELECT * FROM tickline_silences WHERE ends_at > {} AND starts_at <= {}", now, now)).await
    }
}

impl Writing {
    /// How many silences of a line, or of those for all lines, have not ended.
    pub async fn count_silences(&mut self, line: Option<&str>) -> Result<u64> {
        let count = sql!("SELECT COUNT(*) FROM tickline_silences WHERE ends_at > {} AND line <=> {}", self.now, line);
        Ok(self.session.value(count).await?.unwrap_or_default())
    }

    /// Returns its id. It also removes a few that ended long ago, which is what keeps the table small.
    pub async fn insert_silence(&mut self, silence: &Silence) -> Result<u64> {
        let old =
            sql!("DELETE FROM tickline_silences WHERE ends_at < {} ORDER BY ends_at LIMIT 10", self.now - KEEP_ENDED);
        self.session.execute(old).await?;
        let Silence { line, name, tag, owner, event, note, starts_at, ends_at, created_at, .. } = silence;
        let insert = sql!(
            "INSERT INTO tickline_silences (line, name, tag, owner, event, note, starts_at, ends_at, created_at, created_by) \
             VALUES ({}, {})",
            sql!("{}, {}, {}, {}, {}, {}", line, name, tag, owner, event, note),
            sql!("{}, {}, {}, {}", starts_at, ends_at, created_at, self.by)
        );
        self.session.execute(insert).await?;
        Ok(self.session.value("SELECT LAST_INSERT_ID()").await?.unwrap_or_default())
    }

    /// Locks it.
    pub async fn silence(&mut self, id: u64) -> Result<Option<Silence>> {
        self.session.first(sql!("SELECT * FROM tickline_silences WHERE id = {} {}", id, self.lock)).await
    }

    pub async fn end_silence(&mut self, id: u64, at: Time) -> Result<()> {
        let update = sql!("UPDATE tickline_silences SET ends_at = {}, ended_by = {} WHERE id = {}", at, self.by, id);
        self.session.execute(update).await.map(drop)
    }
}
