//! A schedule's next fire times, before any job has it.

use axum::Json;
use axum::extract::State;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tickline_core::Time;
use tickline_core::definition::Definition;
use tickline_core::timetable::{TICK, Timetable, Trigger};
use tickline_core::vocabulary::{DayOff, Word};
use tickline_store::Store;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::job_fields;
use crate::Admin;
use crate::extract::Query;
use crate::problem::{Problem, Result};

const DEFAULT_COUNT: usize = 5;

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
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Preview {
    pub times: Vec<DateTime<Utc>>,
    /// What the times alone do not tell.
    pub note: Option<String>,
    /// Which note that is.
    pub code: Option<PreviewCode>,
}

/// What there is to say about a preview's times.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PreviewCode {
    FixedDelay,
    Ended,
    CalendarEnds,
    Past,
    NoTime,
}

impl Preview {
    pub(super) async fn of_job(store: &Store, job: &Definition) -> Result<Self> {
        let timetable = Timetable::of(job, store.calendar_of(job).await?)?;
        Ok(Self::of(&timetable, store.now() + TICK, DEFAULT_COUNT))
    }

    fn of(timetable: &Timetable, mut from: Time, count: usize) -> Self {
        let noted = |times, code, note: &str| Self { times, note: Some(note.to_owned()), code: Some(code) };
        let delay = match timetable.trigger {
            Trigger::None => return noted(Vec::new(), PreviewCode::NoTime, "It has no time of its own."),
            Trigger::Once(at) if at < from => {
                return noted(vec![at], PreviewCode::Past, "That time has passed. If it is new, the job runs at once.");
            }
            Trigger::Once(at) => return Self { times: vec![at], note: None, code: None },
            Trigger::FixedDelay(delay) => Some(delay),
            Trigger::Recurring(_) => None,
        };
        let mut times = Vec::new();
        while times.len() < count {
            match timetable.first_from(from) {
                Ok(Some(at)) => {
                    times.push(at);
                    from = at + delay.unwrap_or(TICK);
                }
                Ok(None) => return noted(times, PreviewCode::Ended, "The schedule has no later time."),
                Err(expired) => return noted(times, PreviewCode::CalendarEnds, &expired.to_string()),
            }
        }
        let earliest = "Each delay counts from the end of a run, so these are the earliest times.";
        match delay {
            Some(_) => noted(times, PreviewCode::FixedDelay, earliest),
            None => Self { times, note: None, code: None },
        }
    }
}

/// Show a schedule's next fire times
#[utoipa::path(get, path = "/schedule-preview", tag = "jobs", params(Timing), responses((status = 200, description = "The times", body = Preview)))]
async fn preview_schedule(State(admin): State<Admin>, Query(timing): Query<Timing>) -> Result<Json<Preview>> {
    let Timing { schedule, timezone, dialect, calendar, day_off, working_day, starts_at, ends_at, after, count } =
        timing;
    let count = Some(count.unwrap_or(DEFAULT_COUNT)).filter(|count| (1..=100).contains(count));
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
    let from = after.unwrap_or_else(|| admin.store.now()) + TICK;
    tickline_core::check::fires(&job, &timetable, from)?;
    Ok(Json(Preview::of(&timetable, from, count)))
}
