//! `tickline_calendars` and their days.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::NaiveDate;
use tickline_core::calendar::Calendar;
use tickline_core::definition::Definition;
use tickline_core::plan::JobRow;

use crate::Result;
use crate::db::{Session, by_name, sql};

/// A `DATE` of the users', selected as `CAST(… AS CHAR)`. A session without strict mode can store one that does not
/// exist, such as the zero date. It reads as 1970-01-01, since an error here would stop a whole line's planning.
#[derive(sqlx::Type)]
#[sqlx(transparent)]
pub(crate) struct StoredDay(Option<String>);

impl From<StoredDay> for Option<NaiveDate> {
    fn from(day: StoredDay) -> Self {
        day.0.map(|text| text.parse().unwrap_or_default())
    }
}

impl From<StoredDay> for NaiveDate {
    fn from(day: StoredDay) -> Self {
        Option::<Self>::from(day).unwrap_or_default()
    }
}

/// Some calendars, by name.
#[derive(Default)]
pub(crate) struct Calendars(pub(super) BTreeMap<String, Arc<Calendar>>);

impl Calendars {
    pub(crate) fn named(&self, name: &str) -> Option<Arc<Calendar>> {
        self.0.get(name.trim_end()).cloned()
    }

    pub(crate) fn of(&self, definition: &Definition) -> Option<Arc<Calendar>> {
        self.named(definition.calendar.as_ref()?)
    }
}

impl Session {
    pub(crate) async fn calendars_of(&mut self, jobs: &[JobRow]) -> Result<Calendars> {
        self.calendars(&jobs.iter().filter_map(|job| job.definition.calendar.as_deref()).collect::<Vec<_>>()).await
    }

    pub(crate) async fn calendars(&mut self, names: &[&str]) -> Result<Calendars> {
        // One statement, so that it sees a user's transaction whole or not at all.
        let select = |names| {
            sql!(
                "SELECT c.name, CAST(c.weekdays + 0 AS UNSIGNED) AS weekdays, CAST(c.valid_until AS CHAR) AS valid_until, \
                 CAST(d.day AS CHAR) AS day, d.working FROM tickline_calendars c \
                 LEFT JOIN tickline_calendar_days d ON d.calendar = c.name WHERE c.name IN {}",
                names
            )
        };
        let days: Vec<(String, u8, StoredDay, StoredDay, Option<bool>)> =
            self.map_in(names, select, by_name!(name, weekdays, valid_until, day, working)).await?;
        let mut calendars = BTreeMap::new();
        for (name, weekdays, valid_until, day, working) in days {
            let (entry, valid_until) = (calendars.entry(name.trim_end().to_owned()), valid_until.into());
            let calendar = entry.or_insert_with(|| Calendar { name, weekdays, valid_until, days: BTreeMap::new() });
            calendar.days.extend(Option::<NaiveDate>::from(day).zip(working));
        }
        Ok(Calendars(calendars.into_iter().map(|(name, calendar)| (name, Arc::new(calendar))).collect()))
    }
}
