//! A schedule's next fire times, before any job has it.

use axum::Json;
use axum::extract::State;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tickline_core::definition::Definition;
use tickline_core::timetable::{TICK, Timetable, Trigger};
use tickline_core::vocabulary::{DayOff, Word};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::job_fields;
use crate::Admin;
use crate::extract::Query;
use crate::problem::{Problem, Result};

pub(super) fn routes() -> OpenApiRouter<Admin> {
    OpenApiRouter::new().routes(routes!(preview_schedule))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Timing {
    schedule: String,
    timezone: Option<String>,
    dialect: Option<String>,
    calendar: Option<String>,
    /// `skip`, `next` or `previous`.
    day_off: Option<String>,
    working_day: Option<i64>,
    starts_at: Option<DateTime<Utc>>,
    ends_at: Option<DateTime<Utc>>,
    /// Now by default.
    after: Option<DateTime<Utc>>,
    /// 5 by default.
    #[param(minimum = 1, maximum = 100)]
    count: Option<usize>,
}

/// Fire times.
#[derive(Serialize, ToSchema)]
struct Preview {
    times: Vec<DateTime<Utc>>,
    /// What the times alone do not tell.
    note: Option<String>,
}

/// Show a schedule's next fire times
#[utoipa::path(get, path = "/schedule-preview", tag = "jobs", params(Timing), responses((status = 200, description = "The times", body = Preview)))]
async fn preview_schedule(State(admin): State<Admin>, Query(timing): Query<Timing>) -> Result<Json<Preview>> {
    let Timing { schedule, timezone, dialect, calendar, day_off, working_day, starts_at, ends_at, after, count } =
        timing;
    let count = Some(count.unwrap_or(5)).filter(|count| (1..=100).contains(count));
    let count = count.ok_or_else(|| Problem::invalid("count", "count is 1 to 100"))?;
    for (field, time) in [("after", after), ("starts_at", starts_at), ("ends_at", ends_at)] {
        job_fields::check_storable(field, time)?;
    }
    let day_off = day_off.filter(|word| word != DayOff::Skip.as_str());
    let of_calendar = day_off.as_ref().map(|_| "day_off").or(working_day.map(|_| "working_day"));
    if let Some(field) = of_calendar.filter(|_| calendar.is_none()) {
        return Err(Problem::invalid(field, format!("{field} needs a calendar")));
    }
    let job = Definition {
        schedule: Some(schedule),
        timezone,
        dialect,
        calendar,
        day_off,
        working_day,
        starts_at,
        ends_at,
        ..Definition::default()
    };
    let timetable = Timetable::of(&job, admin.store.calendar_of(&job).await?)?;
    let mut from = after.unwrap_or_else(|| admin.store.now()) + TICK;
    tickline_core::check::fires(&job, &timetable, from)?;
    let mut preview = Preview { times: Vec::new(), note: None };
    let mut step = TICK;
    if let Trigger::FixedDelay(delay) = timetable.trigger {
        step = delay;
        preview.note = Some("Each delay counts from the end of a run, so these are the earliest times.".to_owned());
    }
    while preview.times.len() < count {
        match timetable.first_from(from) {
            Ok(Some(at)) => {
                preview.times.push(at);
                from = at + step;
            }
            ended => {
                preview.note = Some(
                    ended.map_or_else(|expired| expired.to_string(), |_| "The schedule has no later time.".to_owned()),
                );
                break;
            }
        }
    }
    Ok(Json(preview))
}
