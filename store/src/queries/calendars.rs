//! Calendars, for operators.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use utoipa::ToSchema;

use super::Slice;
use crate::admin::Writing;
use crate::config::calendars::StoredDay;
use crate::db::{Builder, Clauses};
use crate::{Result, Store};

const SELECT: &str = r#"SELECT name, CAST(valid_until AS CHAR) AS valid_until, description,
    IF(weekdays = '', '[]', CONCAT('["', REPLACE(weekdays, ',', '","'), '"]')) AS weekdays FROM tickline_calendars WHERE TRUE"#;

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
        let all =
            self.session().await?.all(select.bind_some(" AND name > ", after).page("name", limit).build()).await?;
        Ok(Slice::of(all, limit, |calendar: &CalendarEntry| calendar.name.clone()))
    }

    pub async fn calendar(&self, name: &str) -> Result<Option<(CalendarEntry, Vec<CalendarDay>)>> {
        let mut session = self.session().await?;
        let calendar = session.first(Builder::new(SELECT).bind(" AND name = ", name).build()).await?;
        let days = sqlx::query(
            "SELECT CAST(d.day AS CHAR) AS day, working, description FROM tickline_calendar_days d \
             WHERE calendar = ? ORDER BY d.day",
        );
        Ok(calendar.zip(Some(session.all(days.bind(name)).await?)))
    }
}

impl Writing {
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
