//! What the alert routes have found wrong, and not yet found right again.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use tickline_core::Time;
use utoipa::ToSchema;

use super::jobs::search::all_of;
use super::{Lines, Slice};
use crate::db::{Named, Raw, Session, list, sql};
use crate::{Result, Store};

/// A route that is this far behind another has been taken out of the settings. Its row stays.
const REMOVED_AFTER: TimeDelta = TimeDelta::minutes(10);
/// Each has the columns of [`Alert`], and a `place` that orders the alerts of one event.
const SOURCES: [Raw; 2] = [
    Raw("SELECT route, event, subject AS place, line, name, subject, run_key, began_at AS first_at, occurrences, \
         detail AS error, told FROM tickline_alert_troubles FORCE INDEX (PRIMARY) WHERE raised"),
    Raw("SELECT route, event, CONCAT(line, '/', subject) AS place, NULLIF(line, '') AS line, \
         IF(event = 'job_invalid', subject, NULL) AS name, subject, NULL AS run_key, NULL AS first_at, \
         CAST(1 AS UNSIGNED) AS occurrences, NULL AS error, told FROM tickline_alert_conditions"),
];

/// Something that is wrong now.
#[derive(Debug, Serialize, ToSchema, FromRow)]
pub struct Alert {
    /// Such as `run_failed`.
    pub event: String,
    /// Null for a calendar, or a service's clock.
    pub line: Option<String>,
    /// The job, if it concerns one.
    pub name: Option<String>,
    /// What it is about, such as an occurrence's key, a job, a calendar or a host. It may be empty.
    pub subject: String,
    pub run_key: Option<String>,
    /// When the run failed or the deadline passed. Other events keep no time.
    pub first_at: Option<DateTime<Utc>>,
    pub occurrences: u32,
    /// What went wrong with the run or the deadline.
    pub error: Option<String>,
    /// The routes that have told of it.
    #[sqlx(skip)]
    pub routes: Vec<String>,
    /// False if none has: it is silenced, no route takes it, or it has not yet lasted long enough.
    pub told: bool,
}

/// A route of the alert settings, as its row shows it.
#[derive(Debug, Serialize, ToSchema)]
pub struct AlertRoute {
    pub name: String,
    pub created_at: DateTime<Utc>,
    /// When it last looked for what is wrong, which it does every few seconds.
    pub checked_at: Option<DateTime<Utc>>,
    /// Its last message was not delivered.
    pub failing: bool,
    /// Why not. Only an admin of all lines who may see payloads is told.
    pub last_error: Option<String>,
}

/// A part of what the alerts keep in a route's `state`.
#[derive(Deserialize)]
struct Looked {
    looked_at: Time,
}

impl Store {
    /// By event, then by subject.
    pub async fn firing_alerts(
        &self,
        lines: Lines<'_>,
        event: Option<&str>,
        after: Option<(String, String)>,
        limit: usize,
    ) -> Result<Slice<Alert, (String, String)>> {
        let (mut session, mut found) = (self.session().await?, BTreeMap::<(String, String), Alert>::new());
        let tests = all_of([
            lines.map(|lines| sql!("line IN {}", list(lines))),
            event.map(|event| sql!("event = {}", event)),
            after.map(|(event, place)| sql!("(event > {} OR event = {} AND place > {})", event, event, place)),
        ]);
        for route in session.alert_routes().await? {
            for source in SOURCES {
                let rest = sql!("ORDER BY event, place LIMIT {}", limit + 1);
                let select = sql!("SELECT * FROM ({}) a WHERE route = {} AND {} {}", source, route.name, tests, rest);
                for (place, alert) in
                    session.map(select, |row| Ok((row.named("place")?, Alert::from_row(row)?))).await?
                {
                    let told = alert.told;
                    let known = found.entry((alert.event.clone(), place)).or_insert(alert);
                    known.told |= told;
                    known.routes.extend(told.then(|| route.name.clone()));
                }
            }
        }
        let page = Slice::of(Vec::from_iter(found), limit, |(position, _)| position.clone());
        Ok(Slice { items: page.items.into_iter().map(|(_, alert)| alert).collect(), next: page.next })
    }

    /// By name.
    pub async fn alert_routes(&self, after: Option<String>, limit: usize) -> Result<Slice<AlertRoute, String>> {
        let mut routes = self.session().await?.alert_routes().await?;
        routes.retain(|route| after.as_ref().is_none_or(|after| route.name > *after));
        Ok(Slice::of(routes, limit, |route| route.name.clone()))
    }
}

impl Session {
    async fn alert_routes(&mut self) -> Result<Vec<AlertRoute>> {
        let select = "SELECT route, created_at, state, last_error FROM tickline_alert_routes ORDER BY route";
        let read = |row: &sqlx::mysql::MySqlRow| {
            let last_error: Option<String> = row.named("last_error")?;
            let checked_at = serde_json::from_str(row.named("state")?).ok().map(|state: Looked| state.looked_at);
            let (name, created_at) = (row.named("route")?, row.named("created_at")?);
            Ok(AlertRoute { name, created_at, checked_at, failing: last_error.is_some(), last_error })
        };
        let mut routes = self.map(select, read).await?;
        let alive_at = |route: &AlertRoute| route.checked_at.unwrap_or(route.created_at).max(route.created_at);
        let latest = routes.iter().map(alive_at).max();
        routes.retain(|route| Some(alive_at(route) + REMOVED_AFTER) >= latest);
        Ok(routes)
    }
}
