//! Calendars, for operators.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use tickline_core::calendar::warning;
use utoipa::ToSchema;

use super::Slice;
use crate::admin::Writing;
use crate::config::calendars::StoredDay;
use crate::db::{Builder, Clauses, Session};
use crate::{Result, Store};

const SELECT: &str = r#"SELECT name, CAST(valid_until AS CHAR) AS valid_until, description,
    IF(weekdays = '', '[]', CONCAT('["', REPLACE(weekdays, ',', '","'), '"]')) AS weekdays,
    EXISTS (SELECT 1 FROM tickline_jobs j WHERE j.calendar = c.name AND j.state <> 'done') AS is_used
    FROM tickline_calendars c WHERE TRUE"#;

/// A calendar, without its days.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, FromRow)]
#[schema(as = CalendarSummary)]
pub struct CalendarEntry {
    pub name: String,
    /// The usual working days, from `mon` to `sun`.
    #[sqlx(json)]
    pub weekdays: Vec<String>,
    /// The last day that it speaks for.
    #[sqlx(try_from = "StoredDay")]
    pub valid_until: Option<NaiveDate>,
    pub description: Option<String>,
    /// Set from 30 days before `valid_until` on, if a job that is not done uses it.
    #[sqlx(skip)]
    #[serde(default)]
    pub warning: Option<String>,
}

#[derive(FromRow)]
struct StoredCalendar {
    #[sqlx(flatten)]
    entry: CalendarEntry,
    is_used: bool,
}

impl StoredCalendar {
    fn on(self, today: NaiveDate) -> CalendarEntry {
        CalendarEntry { warning: warning(self.entry.valid_until, today).filter(|_| self.is_used), ..self.entry }
    }
}

/// A holiday, or a make-up working day.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, FromRow)]
#[serde(deny_unknown_fields)]
pub struct CalendarDay {
    #[sqlx(try_from = "StoredDay")]
    pub day: NaiveDate,
    #[serde(default)]
    pub working: bool,
    pub description: Option<String>,
}

impl Store {
    /// By name.
    pub async fn list_calendars(&self, after: Option<String>, limit: usize) -> Result<Slice<CalendarEntry, String>> {
        let mut select = Builder::new(SELECT);
        let select = select.bind_some(" AND name > ", after).page("name", limit).build();
        let stored: Vec<StoredCalendar> = self.session().await?.all(select).await?;
        let all = stored.into_iter().map(|stored| stored.on(self.now().date_naive())).collect();
        Ok(Slice::of(all, limit, |calendar: &CalendarEntry| calendar.name.clone()))
    }

    pub async fn calendar(&self, name: &str) -> Result<Option<(CalendarEntry, Vec<CalendarDay>)>> {
        let mut session = self.session().await?;
        let calendar = session.calendar_entry(name, self.now().date_naive()).await?;
        let days = sqlx::query(
            "SELECT CAST(d.day AS CHAR) AS day, working, description FROM tickline_calendar_days d \
             WHERE calendar = ? ORDER BY d.day",
        );
        Ok(calendar.zip(Some(session.all(days.bind(name)).await?)))
    }
}

impl Session {
    async fn calendar_entry(&mut self, name: &str, today: NaiveDate) -> Result<Option<CalendarEntry>> {
        let stored: Option<StoredCalendar> =
            self.first(Builder::new(SELECT).bind(" AND name = ", name).build()).await?;
        Ok(stored.map(|stored| stored.on(today)))
    }
}

impl Writing {
    /// As this transaction has left it.
    pub async fn calendar_entry(&mut self, name: &str, today: NaiveDate) -> Result<Option<CalendarEntry>> {
        self.session.calendar_entry(name, today).await
    }

    /// False if there was none.
    pub async fn delete_calendar(&mut self, name: &str) -> Result<bool> {
        self.session.execute(sqlx::query("DELETE FROM tickline_calendar_days WHERE calendar = ?").bind(name)).await?;
        Ok(self.session.execute(sqlx::query("DELETE FROM tickline_calendars WHERE name = ?").bind(name)).await? > 0)
    }

    pub async fn calendar_is_used(&mut self, name: &str) -> Result<bool> {
        let select = sqlx::query("SELECT 1 FROM tickline_jobs WHERE calendar = ? LIMIT 1").bind(name);
        Ok(self.session.value::<bool>(select).await?.is_some())
    }
}
