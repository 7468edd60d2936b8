//! Calendars. All lines share them, so anyone may read them, and only an admin of all lines may write them.

use std::collections::{BTreeMap, HashSet};

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use tickline_core::column::WEEKDAYS;
use tickline_core::table::{Change, Key, Record, Table};
use tickline_store::admin::{CalendarDay, CalendarEntry, ChangeEntry, Writing};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::cells;
use super::invalidated::Invalidated;
use crate::access::digest;
use crate::calendar_file::{CalendarFile, DateOrder, DayKind, FileHints};
use crate::extract::{Body, Path};
use crate::page::{Lister, Page, Paged, Paging, paged};
use crate::problem::{Problem, Result};
use crate::write::{Writer, global_entry};
use crate::{Admin, guard};

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new()
        .routes(routes!(list_calendars))
        .routes(routes!(get_calendar, put_calendar, delete_calendar))
        .routes(routes!(import_calendar))
}

/// A calendar.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Calendar {
    #[serde(flatten)]
    pub entry: CalendarEntry,
    pub days: Vec<CalendarDay>,
    /// Send it as `If-Match`, and a PUT fails if someone else has changed the calendar since.
    #[serde(default)]
    pub revision: String,
    /// Only in the answer to a write that has made jobs invalid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalidated: Option<Invalidated>,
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

/// A file of holidays, and how to read it.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CalendarImport {
    /// The whole file: iCalendar, or CSV.
    pub text: String,
    /// Also delete the calendar's days that the file lacks.
    #[serde(default)]
    pub replace: bool,
    /// Say what would change, and change nothing.
    #[serde(default)]
    pub dry_run: bool,
    /// Unchanged by default. Recurring events are expanded up to it.
    pub valid_until: Option<NaiveDate>,
    /// From `mon` to `sun`. Unchanged by default, or Monday to Friday in a new calendar.
    pub weekdays: Option<Vec<String>>,
    pub date_order: Option<DateOrder>,
    /// The heading of the column to read, if several have dates.
    pub date_column: Option<String>,
    pub kind: Option<DayKind>,
    /// The IANA zone for events whose times are in UTC.
    pub timezone: Option<String>,
}

/// What an import has done, or would do.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct CalendarImported {
    pub dry_run: bool,
    /// Whether the calendar is new.
    pub created: bool,
    pub valid_until: Option<NaiveDate>,
    /// The file's days.
    pub days: Vec<CalendarDay>,
    /// The file's entries that are no days off, such as observances.
    pub left_out: Vec<String>,
    /// Counts of days.
    pub added: usize,
    pub changed: usize,
    pub removed: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalidated: Option<Invalidated>,
}

/// List calendars
#[utoipa::path(get, path = "/calendars", tag = "calendars", params(Paging), responses((status = 200, description = "Calendars", body = Page<CalendarEntry>)))]
async fn list_calendars(lister: Lister) -> Paged<CalendarEntry> {
    paged(lister.store.list_calendars(lister.position()?, lister.limit()?).await?)
}

/// Read a calendar with its days
#[utoipa::path(get, path = "/calendars/{name}", tag = "calendars", params(("name" = String, Path)), responses((status = 200, description = "The calendar", body = Calendar)))]
async fn get_calendar(State(admin): State<Admin>, Path(name): Path<String>) -> Result<Json<Calendar>> {
    // Read first, so that it is never newer than what goes with it.
    let mut reading = admin.store.preview().await?;
    let revision = revision(&stored(&mut reading, &name).await?);
    reading.commit(None, None).await?;
    let (entry, days) = admin.store.calendar(&name).await?.ok_or_else(|| no_calendar(&name))?;
    Ok(Json(Calendar { entry, days, revision, invalidated: None }))
}

/// Create or replace a calendar and all its days
#[utoipa::path(put, path = "/calendars/{name}", tag = "calendars", request_body = CalendarFields,
    params(("name" = String, Path), ("If-Match" = Option<String>, Header, description = "The calendar's revision"),
        ("If-None-Match" = Option<String>, Header, description = "With `*`, only create it")),
    responses((status = 200, description = "The calendar", body = Calendar)))]
async fn put_calendar(
    writer: Writer,
    Path(name): Path<String>,
    headers: HeaderMap,
    Body(fields): Body<CalendarFields>,
) -> Result<Response> {
    writer.caller.needs_everything()?;
    let weekdays = fields.weekdays.unwrap_or_else(usual_weekdays);
    let mut seen = HashSet::new();
    if fields.name.is_some_and(|given| given != name) {
        return Err(Problem::invalid("name", "name differs from the one in the path"));
    } else if let Some(twice) = fields.days.iter().find(|day| !seen.insert(day.day)) {
        return Err(Problem::invalid("days", format!("days has {} twice; keep one", twice.day)));
    }
    let (valid_until, description) = (fields.valid_until, fields.description);
    let mut entry = CalendarEntry { name, weekdays, valid_until, description, warning: None };
    let mut writing = writer.begin().await?;
    let old = stored(&mut writing, &entry.name).await?;
    let exists = old.values().any(|record| record.table == Table::Calendars);
    let taken = format!("calendar {} exists; choose another name", entry.name);
    if exists && guard::text(&headers, "if-none-match") == Some("*") {
        return Err(Problem::conflict("exists", taken));
    }
    writer.check_revision("calendar", exists.then(|| revision(&old)))?;
    let changes = changes_to(&entry, &fields.days, old, true)?;
    let review = writing.review(&changes, Vec::new()).await?;
    writing.write(&changes, &review).await.map_err(Problem::if_duplicate(taken))?;
    let revision = revision(&stored(&mut writing, &entry.name).await?);
    let written = writing.calendar_entry(&entry.name, writer.store.now().date_naive()).await?;
    entry.warning = written.and_then(|written| written.warning);
    let calendar =
        Calendar { entry, days: fields.days, revision, invalidated: Invalidated::seen_by(&review, &writer.caller) };
    writer.commit(writing, None, StatusCode::OK, calendar).await
}

/// Import days from iCalendar or CSV into a calendar, which is created if need be
#[utoipa::path(post, path = "/calendars/{name}/import", tag = "calendars", params(("name" = String, Path)), request_body = CalendarImport,
    responses((status = 200, description = "What changed", body = CalendarImported)))]
async fn import_calendar(
    writer: Writer,
    Path(name): Path<String>,
    Body(import): Body<CalendarImport>,
) -> Result<Response> {
    writer.caller.needs_everything()?;
    let CalendarImport { text, replace, dry_run, valid_until, weekdays, date_order, date_column, kind, timezone } =
        import;
    let today = writer.store.now().date_naive();
    // Read before the calendar is locked, since a large file takes a while.
    let known = writer.store.calendar(&name).await?.and_then(|(entry, _)| entry.valid_until);
    let hints = FileHints { date_order, date_column, kind, timezone, valid_until: valid_until.or(known) };
    let file =
        tokio::task::spawn_blocking(move || CalendarFile::read(&text, &hints)).await.map_err(Problem::internal)?;
    let CalendarFile { days, left_out } = file.map_err(|error| Problem::invalid("text", error.to_string()))?;

    let mut writing = writer.begin().await?;
    let stored = stored(&mut writing, &name).await?;
    let old = writing.calendar_entry(&name, today).await?;
    let created = old.is_none();
    let blank = || CalendarEntry { name, weekdays: usual_weekdays(), valid_until, description: None, warning: None };
    let old = old.unwrap_or_else(blank);
    let entry = CalendarEntry {
        weekdays: weekdays.unwrap_or(old.weekdays),
        valid_until: valid_until.or(old.valid_until),
        ..old
    };
    let changes = changes_to(&entry, &days, stored, replace)?;
    let review = writing.review(&changes, Vec::new()).await?;
    let count = |is_counted: fn(&Change) -> bool| {
        changes.iter().filter(|change| change.record().table == Table::CalendarDays && is_counted(change)).count()
    };
    let added = count(|change| matches!(change, Change::Create(_)));
    let changed =
        count(|change| matches!(change, Change::Update { from, to } if from.differences(to).next().is_some()));
    let removed = count(|change| matches!(change, Change::Delete(_)));
    let mut record: Option<ChangeEntry> = None;
    if !dry_run {
        writing.write_unrecorded(&changes).await?;
        // The jobs that it makes invalid get their records.
        writing.write(&[], &review).await?;
        let detail = format!("{}: {added} added, {changed} changed, {removed} removed", entry.name);
        record = Some(global_entry("calendar.import", detail));
    }
    let (valid_until, invalidated) = (entry.valid_until, Invalidated::seen_by(&review, &writer.caller));
    let imported =
        CalendarImported { dry_run, created, valid_until, days, left_out, added, changed, removed, invalidated };
    writer.commit(writing, record, StatusCode::OK, imported).await
}

fn usual_weekdays() -> Vec<String> {
    WEEKDAYS[..5].iter().map(|day| (*day).to_owned()).collect()
}

/// The calendar's rows, locked.
async fn stored(writing: &mut Writing, name: &str) -> Result<BTreeMap<Key, Record>> {
    let mut stored = BTreeMap::new();
    for table in [Table::Calendars, Table::CalendarDays] {
        stored.extend(writing.records(table, &[name]).await?.into_iter().map(|row| (row.key(), row)));
    }
    Ok(stored)
}

/// What makes the `stored` rows hold `entry` and `days` and, if they `replace` them, nothing else.
fn changes_to(
    entry: &CalendarEntry,
    days: &[CalendarDay],
    mut stored: BTreeMap<Key, Record>,
    replace: bool,
) -> Result<Vec<Change>> {
    let mut records = vec![cells::checked_record(Table::Calendars, entry)?];
    for day in days {
        let mut record = cells::checked_record(Table::CalendarDays, day)?;
        record.set("calendar", &entry.name);
        records.push(record);
    }
    let mut changes = Vec::new();
    for record in records {
        let old = stored.remove(&record.key());
        changes.push(Change::to(record, old));
    }
    changes.extend(stored.into_values().filter(|_| replace).map(Change::Delete));
    Ok(changes)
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

fn revision(stored: &BTreeMap<Key, Record>) -> String {
    let cells = Vec::from_iter(stored.values().map(|record| &record.cells));
    digest(&[format!("{cells:?}").as_bytes()])[..16].to_owned()
}
