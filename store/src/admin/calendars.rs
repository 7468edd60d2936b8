//! Calendars, for operators.

use chrono::NaiveDate;

use super::{Slice, Writing, when};
use crate::sql::sql;
use crate::{Result, Store};

record! {
    /// A calendar, without its days.
    #[schema(as = CalendarSummary)]
    CalendarEntry {
        name: String,
        /// The usual working days, from `mon` to `sun`.
        weekdays: Vec<String> = r#"IF(weekdays = '', '[]', CONCAT('["', REPLACE(weekdays, ',', '","'), '"]'))"#,
        /// The last day that it speaks for.
        valid_until: Option<NaiveDate>,
        description: Option<String>,
    }
}

record! {
    /// A holiday, or a make-up working day.
    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    CalendarDay {
        day: NaiveDate,
        #[serde(default)]
        working: bool,
        description: Option<String>,
    }
}

impl Store {
    /// By name.
    pub async fn list_calendars(&self, after: Option<String>, limit: usize) -> Result<Slice<CalendarEntry, String>> {
        let select = sql!(
            "SELECT {} FROM tickline_calendars WHERE {} ORDER BY name LIMIT {}",
            CalendarEntry::columns(),
            when(after, |name| sql!("name > {}", name)),
            limit + 1
        );
        Ok(Slice::of(self.session().await?.rows(select).await?, limit, |calendar: &CalendarEntry| {
            calendar.name.clone()
        }))
    }

    pub async fn calendar(&self, name: &str) -> Result<Option<(CalendarEntry, Vec<CalendarDay>)>> {
        let mut session = self.session().await?;
        let select = sql!("SELECT {} FROM tickline_calendars WHERE name = {}", CalendarEntry::columns(), name);
        let Some(calendar) = session.row(select).await? else { return Ok(None) };
        let select = sql!(
            "SELECT {} FROM tickline_calendar_days WHERE calendar = {} ORDER BY day",
            CalendarDay::columns(),
            name
        );
        Ok(Some((calendar, session.rows(select).await?)))
    }
}

impl Writing {
    /// False if there was none.
    pub async fn delete_calendar(&mut self, name: &str) -> Result<bool> {
        self.session.execute(sql!("DELETE FROM tickline_calendar_days WHERE calendar = {}", name)).await?;
        Ok(self.session.execute(sql!("DELETE FROM tickline_calendars WHERE name = {}", name)).await? > 0)
    }

    pub async fn calendar_is_used(&mut self, name: &str) -> Result<bool> {
        Ok(self
            .session
            .row::<bool>(sql!("SELECT 1 FROM tickline_jobs WHERE calendar = {} LIMIT 1", name))
            .await?
            .is_some())
    }
}
