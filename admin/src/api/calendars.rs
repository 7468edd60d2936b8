//! Calendars. All lines share them, so anyone may read them, and only an admin of all lines may write them.

use std::collections::{BTreeMap, HashSet};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use tickline_core::column::WEEKDAYS;
use tickline_core::table::{Change, Table};
use tickline_store::admin::{CalendarDay, CalendarEntry};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::cells;
use super::invalidated::Invalidated;
use crate::Admin;
use crate::extract::{Body, Path};
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};
use crate::write::{Writer, global_entry};

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(list_calendars)).routes(routes!(get_calendar, put_calendar, delete_calendar))
}

/// A calendar.
#[derive(Serialize, ToSchema)]
struct Calendar {
    #[serde(flatten)]
    entry: CalendarEntry,
    days: Vec<CalendarDay>,
    /// Only in the answer to a write that has made jobs invalid.
    #[serde(skip_serializing_if = "Option::is_none")]
    invalidated: Option<Invalidated>,
}

/// A calendar to store.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CalendarFields {
    /// If given, the same as in the path.
    name: Option<String>,
    /// From `mon` to `sun`; Monday to Friday by default.
    weekdays: Option<Vec<String>>,
    valid_until: Option<NaiveDate>,
    description: Option<String>,
    #[serde(default)]
    days: Vec<CalendarDay>,
}

/// List calendars
#[utoipa::path(get, path = "/calendars", tag = "calendars", params(Paging), responses((status = 200, description = "Calendars", body = Page<CalendarEntry>)))]
async fn list_calendars(lister: Lister) -> Paged<CalendarEntry> {
    paged(lister.store.list_calendars(lister.position()?, lister.limit()?).await?)
}

/// Read a calendar with its days
#[utoipa::path(get, path = "/calendars/{name}", tag = "calendars", params(("name" = String, Path)), responses((status = 200, description = "The calendar", body = Calendar)))]
async fn get_calendar(State(admin): State<Admin>, Path(name): Path<String>) -> Result<Json<Calendar>> {
    let (entry, days) = admin.store.calendar(&name).await?.ok_or_else(|| no_calendar(&name))?;
    Ok(Json(Calendar { entry, days, invalidated: None }))
}

/// Create or replace a calendar and all its days
#[utoipa::path(put, path = "/calendars/{name}", tag = "calendars", params(("name" = String, Path)), request_body = CalendarFields,
    responses((status = 200, description = "The calendar", body = Calendar)))]
async fn put_calendar(
    writer: Writer,
    Path(name): Path<String>,
    Body(fields): Body<CalendarFields>,
) -> Result<Response> {
    writer.caller.needs_everything()?;
    let weekdays = fields.weekdays.unwrap_or_else(|| WEEKDAYS[..5].iter().map(|day| (*day).to_owned()).collect());
    let mut seen = HashSet::new();
    if fields.name.is_some_and(|given| given != name) {
        return Err(Problem::invalid("name", "name differs from the one in the path"));
    } else if let Some(twice) = fields.days.iter().find(|day| !seen.insert(day.day)) {
        return Err(Problem::invalid("days", format!("days has {} twice; keep one", twice.day)));
    }
    let entry = CalendarEntry { name, weekdays, valid_until: fields.valid_until, description: fields.description };
    let mut records = vec![cells::checked_record(Table::Calendars, &entry)?];
    for day in &fields.days {
        let mut record = cells::checked_record(Table::CalendarDays, day)?;
        record.set("calendar", &entry.name);
        records.push(record);
    }
    let (mut writing, mut stored) = (writer.begin().await?, BTreeMap::new());
    for table in [Table::Calendars, Table::CalendarDays] {
        stored.extend(writing.records(table, &[&entry.name]).await?.into_iter().map(|row| (row.key(), row)));
    }
    let mut changes = Vec::new();
    for record in records {
        let old = stored.remove(&record.key());
        changes.push(Change::to(record, old));
    }
    changes.extend(stored.into_values().map(Change::Delete));
    let review = writing.review(&changes, Vec::new()).await?;
    writing.write(&changes, &review).await?;
    let calendar = Calendar { entry, days: fields.days, invalidated: Invalidated::of(&review) };
    writer.commit(writing, None, StatusCode::OK, calendar).await
}

/// Delete a calendar that no job uses
#[utoipa::path(delete, path = "/calendars/{name}", tag = "calendars", params(("name" = String, Path)), responses((status = 204, description = "Deleted")))]
async fn delete_calendar(writer: Writer, Path(name): Path<String>) -> Result<Response> {
    writer.caller.needs_everything()?;
    let mut writing = writer.begin().await?;
    if !writing.delete_calendar(&name).await? {
        return Err(no_calendar(&name));
    } else if writing.calendar_is_used(&name).await? {
        return Err(Problem::conflict(
            "in_use",
            format!("jobs use calendar {name}, and would become invalid; change them first"),
        ));
    }
    writer.commit(writing, global_entry("calendar.delete", name), StatusCode::NO_CONTENT, ()).await
}

fn no_calendar(name: &str) -> Problem {
    Problem::not_found(format_args!("calendar {name}"))
}
