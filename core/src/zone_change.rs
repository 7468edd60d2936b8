//! What becomes of a job's plan when new zone data moves its fire times.
//!
//! Nothing records which data a job was planned with. Its stored times are compared with its timetable instead, so a
//! job that the change does not touch is left alone, and going back to older data works in the same way.

use std::sync::Arc;

use chrono::TimeDelta;

use crate::Time;
use crate::calendar::Calendar;
use crate::plan::JobRow;
use crate::timetable::{Timetable, Trigger};
use crate::vocabulary::JobState;

/// A run that is due sooner than this has passed the gate, and fires at its old time.
const RELEASED_WITHIN: TimeDelta = TimeDelta::seconds(2);

/// Whether the job must be planned again, although its row has not changed.
pub fn has_moved(row: &JobRow, calendar: Option<Arc<Calendar>>, now: Time) -> bool {
    is_exposed(row)
        && Timetable::of(&row.definition, calendar).is_ok_and(|times| replan_from(row, &times, now).is_some())
}

/// Where to plan from, if the stored times are not the timetable's.
///
/// That is in the past if the next occurrence has moved there. It then goes by the misfire policy, and is not lost.
pub(crate) fn replan_from(row: &JobRow, timetable: &Timetable, now: Time) -> Option<Time> {
    if !is_exposed(row) || !matches!(timetable.trigger, Trigger::Recurring(_)) {
        return None;
    }
    let (soon, unplanned) = (now + RELEASED_WITHIN, row.status.plan_from?);
    let next = row.status.next_fire_at.filter(|at| *at > soon);
    if timetable.occurs_at(unplanned) && next.is_none_or(|next| timetable.first_from(soon) == Ok(Some(next))) {
        return None;
    }
    let old = next.map_or(unplanned, |next| next.min(unplanned));
    let later = timetable.first_from(old).ok().flatten();
    // The occurrence that `old` stood for is the nearest one, and no clock has ever moved by more than a day.
    let reach = later.map_or(TimeDelta::MAX, |later| later - old).min(TimeDelta::days(1));
    Some(timetable.latest_between(old - reach, old).unwrap_or(old).min(now))
}

fn is_exposed(row: &JobRow) -> bool {
    row.definition.timezone.is_some() && row.status.state == JobState::Scheduled && row.status.plan_from.is_some()
}
