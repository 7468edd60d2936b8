//! Whether a run may still go to a worker, by what its job and its line say now.

use std::sync::Arc;

use chrono::TimeDelta;

use crate::Time;
use crate::calendar::Calendar;
use crate::definition::Definition;
use crate::fleet::Fleet;
use crate::limit::Limit;
use crate::policy::{MISFIRE_AFTER, Policy};
use crate::run::Run;
use crate::timetable::Timetable;
use crate::vocabulary::{Reason, Source, State};

/// The gate decides no earlier than this before a release, so that a change committed by then is obeyed.
pub const MAX_LEAD: TimeDelta = TimeDelta::milliseconds(1_900);

/// A dispatcher publishes a run within this time of its release, or never: by [`LOST_AFTER`] it may be another's.
pub const PUBLISH_WITHIN: TimeDelta = TimeDelta::seconds(3);
/// A released run that is not in Kafka after this long is not going to be.
pub const LOST_AFTER: TimeDelta = TimeDelta::seconds(6);
/// The same, just after a dispatcher has died. A live one that is as slow as this may then have a run repeated.
const LOST_AFTER_A_DEATH: TimeDelta = TimeDelta::milliseconds(750);

/// How old a release must be before its run may count as lost, `since_death` after a dispatcher was found dead.
/// That one has released nothing for later than [`MAX_LEAD`] after its death, so later runs get their usual time.
pub fn lost_after(since_death: Option<TimeDelta>) -> TimeDelta {
    since_death.map_or(LOST_AFTER, |since| (since - MAX_LEAD).clamp(LOST_AFTER_A_DEATH, LOST_AFTER))
}

/// How a run stands to its job's row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Current,
    /// The job or its calendar was edited, and the scanner has not caught up.
    Changed,
    Gone,
}

impl Standing {
    /// `job` is the row's definition and its hash, and `calendar` the one that it names.
    pub fn of(run: &Run, job: &Definition, hash: u64, calendar: Option<Arc<Calendar>>) -> Self {
        let is_day_off = || !Timetable::of(job, calendar).is_ok_and(|timetable| timetable.is_working_at(run.fire_at));
        let is_changed = hash != run.definition_hash || (job.calendar.is_some() && is_day_off());
        if run.follows_job() && is_changed { Self::Changed } else { Self::Current }
    }
}

/// What the gate knows of a line's room.
pub struct Room<'a> {
    pub limits: &'a [Limit],
    pub fleet: &'a Fleet,
    pub tracks_results: bool,
    /// Hundreds of runs a second come through. Placing costs more than dealing, so one full worker is no reason for it.
    pub is_heavy: bool,
}

/// Has a run of `job` wait for admission, which decides at the fire time itself, unless it can simply be dealt.
/// Returns whether it waits.
pub fn holds_back(run: &mut Run, job: Option<&Definition>, room: &Room<'_>, now: Time) -> bool {
    let Some((job, policy)) = job.and_then(|job| Some((job, Policy::of(&run.job.line, job).ok()?))) else {
        run.wait(None, Some(run.release_at));
        return true;
    };
    let (need, fleet) = (policy.need(&run.handler), room.fleet);
    let is_limited = room.limits.iter().any(|limit| limit.covers(need.handler));
    let is_crowded = if room.is_heavy { fleet.is_saturated() } else { fleet.is_pressed() };
    let is_ordered = policy.is_guarded() || (job.routing_key.is_some() && room.tracks_results);
    if !(is_ordered || is_limited || is_crowded || fleet.must_place(run, need)) {
        return false;
    }
    // A backlog joins its queue here. Admission would write each run once more, and urgent ones would wait for that.
    if (is_crowded || room.is_heavy) && run.release_at <= now && !is_ordered && !fleet.lacks(need) {
        run.enqueue(if is_limited { Reason::Throttled } else { Reason::WorkerBusy }, need.queue);
    } else {
        run.wait(None, Some(run.release_at));
    }
    true
}

/// A job's oldest kind of run that workers have left unstarted for over a minute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Backlog {
    None,
    /// Workers will skip what is waiting.
    Expiring,
    /// Workers will run what is waiting.
    Lasting,
}

impl Backlog {
    /// What `run` adds to its job's backlog, given that the tracker has seen every start up to `seen_until`.
    pub fn of(run: &Run, seen_until: Time) -> Self {
        let stalled = run.state == State::Released
            && run.source == Source::Schedule
            && run.started_at.is_none()
            && run.due_at.is_some_and(|since| since + MISFIRE_AFTER < seen_until);
        match run.misfire_deadline() {
            _ if !stalled => Self::None,
            Some(_) => Self::Expiring,
            None => Self::Lasting,
        }
    }
}

/// What the gate knows beside the run.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    pub standing: Standing,
    pub line_paused: bool,
    pub backlog: Backlog,
    pub now: Time,
}

/// The gate's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Go,
    /// The run was ended or put to wait, and must be saved.
    Stopped,
    /// The run is left as it is for the scanner. Only the scanner withdraws an edited job's runs: were the gate to do
    /// it, an edit that is undone at once would lose them unnoticed.
    Replan,
}

/// Applies the checks that every release goes through.
pub fn check(run: &mut Run, facts: Facts) -> Verdict {
    let now = facts.now;
    let piles_up = run.follows_job()
        && run.stale_at.is_some()
        && (facts.backlog == Backlog::Lasting
            || (facts.backlog == Backlog::Expiring && run.misfire_deadline().is_some()));
    if facts.standing == Standing::Gone && !run.replayed {
        run.end(State::Cancelled, Some(Reason::JobDeleted), now);
    } else if facts.standing == Standing::Changed && run.follows_job() {
        return Verdict::Replan;
    } else if facts.line_paused && run.follows_job() && run.source == Source::Schedule {
        run.end(State::Skipped, Some(Reason::LinePaused), now);
    } else if facts.line_paused {
        run.wait(Some(Reason::LinePaused), Some(run.release_at));
    } else if run.expires_at.is_some_and(|at| at < now) {
        run.expire(now);
    } else if !run.was_released && run.stale_at.is_some_and(|at| at < now) {
        run.misfire(now);
    } else if piles_up {
        let why = "an earlier run has waited over a minute for a worker";
        run.end_because(State::Skipped, Reason::Misfire, why, now);
    } else {
        return Verdict::Go;
    }
    Verdict::Stopped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_dead_dispatcher_can_have_released_is_given_up_sooner() {
        assert_eq!(lost_after(None), LOST_AFTER);
        for since in (0..12_000).step_by(50).map(TimeDelta::milliseconds) {
            let (wait, last_release_age) = (lost_after(Some(since)), since - MAX_LEAD);
            assert!((LOST_AFTER_A_DEATH..=LOST_AFTER).contains(&wait));
            assert!(wait == LOST_AFTER || wait >= last_release_age, "a later release is given up at {since}");
            assert!(last_release_age < LOST_AFTER_A_DEATH || wait <= last_release_age, "its last waits at {since}");
        }
    }
}
