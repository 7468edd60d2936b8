//! Turns a job's row into runs, and brings its unreleased runs into line after an edit.

use std::sync::Arc;

use chrono::{DurationRound, TimeDelta};
use tickline_schemas::limits;
use xxhash_rust::xxh3::xxh3_64;

use crate::Time;
use crate::calendar::{Calendar, CalendarExpired};
use crate::definition::{Definition, JobId};
use crate::job::Version;
use crate::policy::MISFIRE_AFTER;
use crate::run::Run;
use crate::timetable::{TICK, Timetable, Trigger};
use crate::vocabulary::{JobState, Misfire, Reason, Source, State};

/// The most runs, and the most bytes of them, that one transaction plans for one job.
const MAX_RUNS: usize = 200;
const MAX_BYTES: usize = 4 << 20;
/// Few enough that jobs which share a phase share a transaction.
const PHASES: u64 = 128;
/// `state` and `next_fire_at` are brought up to date this long after a fire time, when the run itself is out.
const TIDY_AFTER: TimeDelta = TimeDelta::seconds(2);
const OFTEN: TimeDelta = TimeDelta::seconds(45);
/// The end of a fixed delay's run wakes the job; this is for when a user's lock was in the way of that.
const FIXED_DELAY_RECHECK: TimeDelta = TimeDelta::seconds(5);

/// The scanner's columns of a job's row.
#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub state: JobState,
    pub next_fire_at: Option<Time>,
    pub error: Option<String>,
    /// When the job next needs planning; after an edit, the time of the edit.
    pub scan_at: Option<Time>,
    /// Occurrences from here on have no run yet.
    pub plan_from: Option<Time>,
    /// 0 until the row is first planned, and again after a `REPLACE`.
    pub version: u32,
    pub hash: u64,
    pub calendar_hash: u64,
    pub graph_hash: u64,
}

/// A row of `tickline_jobs`.
#[derive(Clone, Debug)]
pub struct JobRow {
    pub id: JobId,
    pub definition: Definition,
    pub status: Status,
}

/// The last stored version of a job, valid or not.
#[derive(Clone, Debug)]
pub struct Previous {
    pub number: u32,
    pub hash: u64,
    pub definition: Definition,
    pub created_at: Time,
}

/// Where a fixed delay counts from.
#[derive(Clone, Copy, Debug, Default)]
pub struct LastRun {
    /// A released run has not ended.
    pub is_open: bool,
    pub ended_at: Option<Time>,
}

/// What planning knows beside the row.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub now: Time,
    pub horizon: TimeDelta,
    pub calendar: Option<Arc<Calendar>>,
    /// What is wrong with `depends_on`.
    pub graph_error: Option<String>,
    /// Needed when the row's hash is not the planned one.
    pub previous: Option<Previous>,
    /// A run of that version was withdrawn because the row was gone. So the row is inserted anew, and not merely
    /// replaced: it is owed nothing from before, and gets a version of its own, which no such run has.
    pub was_deleted: bool,
    /// Every occurrence before this time has been planned, as far as the line and the job's runs tell.
    pub planned_until: Option<Time>,
    /// The job's open runs that follow it. Needed after an edit, and for a fixed delay.
    pub unreleased: Vec<Run>,
    pub last_run: LastRun,
    /// A one-shot's run, if that has ended. Needed where [`may_have_ended`] says so.
    pub ended_one_shot: Option<Run>,
}

/// What to write and send for one job.
#[derive(Clone, Debug)]
pub struct Plan {
    pub status: Status,
    /// When the definition changed, if it must be stored as a new version.
    pub new_version_at: Option<Time>,
    /// `None` when the definition is invalid.
    pub version: Option<Version>,
    /// Stored runs that were rebound or withdrawn.
    pub changed: Vec<Run>,
    /// Runs to create, unless their key exists: see [`revive`].
    pub fresh: Vec<Run>,
    /// Withdrawn occurrences before this time stay withdrawn.
    pub revive_from: Time,
}

/// Stands for a calendar's content; 0 for none.
pub fn calendar_hash(calendar: Option<&Calendar>) -> u64 {
    calendar.map_or(0, |calendar| {
        let days: String = calendar.days.iter().map(|(day, working)| format!("{day}{working}")).collect();
        let until = calendar.valid_until.map(|day| day.to_string()).unwrap_or_default();
        xxh3_64(format!("{} {until} {days}", calendar.weekdays).as_bytes())
    })
}

/// Stands for what is wrong with `depends_on`; 0 for nothing.
pub fn graph_hash(error: Option<&str>) -> u64 {
    error.map_or(0, |error| xxh3_64(error.as_bytes()))
}

/// What to store when the key of `fresh` is taken by `stored`: nothing, unless that was withdrawn and is wanted again.
///
/// A one-shot that was missed during a pause is recorded as such, so that no later edit brings it back.
pub fn revive(stored: &Run, fresh: &Run, revive_from: Time) -> Option<Run> {
    let wanted = fresh.source != Source::Schedule || (!fresh.state.is_final() && fresh.fire_at >= revive_from);
    (wanted && stored.is_withdrawn()).then(|| Run { delivery: stored.delivery + 1, ..fresh.clone() })
}

/// The key of a one-shot's run, if planning must know whether that has ended: the job has had another definition, or
/// it is woken before its time, as it is by a cancel.
pub fn may_have_ended(row: &JobRow, has_previous: bool, now: Time) -> Option<String> {
    let is_woken = |at: &Time| row.status.version > 0 && row.status.plan_from.is_none() && *at > now;
    row.definition.once_at().filter(|at| has_previous || is_woken(at)).map(|at| row.id.key(at))
}

/// Plans one job. `hash` is that of its definition.
pub fn plan(row: &JobRow, hash: u64, mut facts: Facts) -> Plan {
    let (old, now) = (&row.status, facts.now);
    let edited_at = old.scan_at.map_or(now, |at| at.min(now));
    let edited_at = edited_at.duration_trunc(TICK).unwrap_or(edited_at);
    let (number, is_new) = match &facts.previous {
        _ if old.hash == hash && old.version > 0 => (old.version, false),
        Some(previous) if previous.hash == hash && !facts.was_deleted => (previous.number, false),
        previous => (previous.as_ref().map_or(1, |previous| previous.number + 1), true),
    };
    let status = Status {
        state: JobState::Scheduled,
        next_fire_at: None,
        error: None,
        scan_at: None,
        plan_from: None,
        version: number,
        hash,
        calendar_hash: calendar_hash(facts.calendar.as_deref()),
        graph_hash: graph_hash(facts.graph_error.as_deref()),
    };
    let unreleased = std::mem::take(&mut facts.unreleased);
    let edited = (old.hash, old.calendar_hash, old.graph_hash) != (hash, status.calendar_hash, status.graph_hash);
    let plan = Plan {
        status,
        new_version_at: is_new.then_some(edited_at),
        version: None,
        changed: Vec::new(),
        fresh: Vec::new(),
        revive_from: edited_at,
    };
    let planned_through = unreleased.iter().filter(|run| run.source == Source::Schedule).map(|run| run.fire_at).max();
    Planner { row, facts: &facts, edited, edited_at, planned_through, plan }.run(unreleased)
}

/// The job's last time to be planned, up to `latest`. Each job has one in every `period`, at a phase hashed from its
/// name, or jobs that were inserted together would be planned together for ever, and make runs late each time.
fn last_planning_time(job: &JobId, latest: Time, period: TimeDelta) -> Time {
    let period = period.num_milliseconds().max(1);
    let phase = (xxh3_64(job.name.as_bytes()) % PHASES).cast_signed() * period / PHASES.cast_signed();
    latest - TimeDelta::milliseconds((latest.timestamp_millis() - phase).rem_euclid(period))
}

struct Planner<'a> {
    row: &'a JobRow,
    facts: &'a Facts,
    edited: bool,
    edited_at: Time,
    /// The last fire time that was planned before the edit and is still unreleased.
    planned_through: Option<Time>,
    plan: Plan,
}

impl Planner<'_> {
    fn run(mut self, unreleased: Vec<Run>) -> Plan {
        let has_ended = self.one_shot_has_ended();
        let (version, timetable) = match self.validate() {
            Ok(valid) => valid,
            Err(error) => {
                self.withdraw_all(unreleased, Reason::JobInvalid);
                self.invalid(error);
                return self.plan;
            }
        };
        if self.row.definition.paused {
            self.withdraw_all(unreleased, Reason::JobPaused);
            match timetable.trigger {
                Trigger::Once(at) if at > self.facts.now => self.plan.status.scan_at = Some(at),
                Trigger::Once(at) => self.miss_while_paused(&version, &timetable, at),
                _ => {}
            }
        } else {
            let kept = self.carry_over(unreleased, &version, &timetable);
            let cursor = self.cursor(&version, &timetable);
            match timetable.trigger {
                Trigger::None => {}
                Trigger::Once(_) if has_ended => self.plan.status.state = JobState::Done,
                Trigger::Once(at) => self.once(&version, &timetable, at),
                Trigger::Recurring(_) => self.recurring(&version, &timetable, cursor),
                Trigger::FixedDelay(delay) => self.fixed_delay(&version, &timetable, delay, kept),
            }
        }
        self.plan.version = Some(version);
        self.plan
    }

    /// A cancel holds for the order that it was aimed at. A row that is inserted anew, or given that time anew, is
    /// another order, so the cancelled run counts as withdrawn, and comes back.
    fn one_shot_has_ended(&mut self) -> bool {
        let Some(mut run) = self.facts.ended_one_shot.clone().filter(|run| !run.is_withdrawn()) else { return false };
        let is_inserted = self.row.status.version == 0;
        let is_moved = self.old_definition().is_some_and(|old| old.once_at() != self.row.definition.once_at());
        if !(is_inserted || is_moved) || run.state != State::Cancelled || run.children.is_some() {
            return true;
        }
        (run.source, run.was_released, run.replayed) = (Source::RunAt, false, false);
        run.reason = Some(if is_inserted { Reason::JobDeleted } else { Reason::JobChanged });
        self.plan.changed.push(run);
        false
    }

    fn validate(&self) -> Result<(Version, Timetable), String> {
        let (row, status) = (self.row, &self.plan.status);
        let timetable = Timetable::of(&row.definition, self.facts.calendar.clone())?;
        let version = Version::new(row.id.clone(), status.version, status.hash, row.definition.clone())?;
        self.facts.graph_error.clone().map_or(Ok((version, timetable)), Err)
    }

    fn invalid(&mut self, error: String) {
        let error = limits::cut_text(error, limits::ERROR_BYTES);
        (self.plan.status.state, self.plan.status.error) = (JobState::Invalid, Some(error));
    }

    /// The definition that was last planned.
    fn old_definition(&self) -> Option<&Definition> {
        if self.row.status.hash == self.plan.status.hash {
            return Some(&self.row.definition);
        }
        self.facts.previous.as_ref().map(|previous| &previous.definition)
    }

    fn timing_is_kept(&self) -> bool {
        self.old_definition().is_some_and(|old| old.has_timing_of(&self.row.definition))
    }

    /// Where planning stood before the edit. A `REPLACE` wipes that from the row, but the line knows it too.
    fn old_cursor(&self) -> Option<Time> {
        self.old_definition().filter(|old| !old.paused && old.schedule.is_some() && !self.facts.was_deleted)?;
        match &self.facts.previous {
            Some(previous) if self.row.status.version == 0 => Some(self.facts.planned_until?.max(previous.created_at)),
            _ => self.row.status.plan_from,
        }
    }

    /// The old schedule's first unplanned occurrence, if that came before the edit: the scanner was away or behind.
    fn arrears(&self) -> Option<(Timetable, Time)> {
        let cursor = self.old_cursor().filter(|cursor| self.edited && *cursor < self.edited_at)?;
        let old = self.old_definition()?;
        let calendar = self.facts.calendar.clone().filter(|_| old.calendar == self.row.definition.calendar);
        let timetable = Timetable::of(old, calendar).ok().filter(|old| matches!(old.trigger, Trigger::Recurring(_)))?;
        let first = timetable.first_from(cursor).ok().flatten().filter(|first| *first < self.edited_at)?;
        Some((timetable, first))
    }

    fn withdraw_all(&mut self, unreleased: Vec<Run>, reason: Reason) {
        for mut run in unreleased {
            run.end(State::Cancelled, Some(reason), self.facts.now);
            self.plan.changed.push(run);
        }
        if let Some((timetable, first)) = self.arrears() {
            self.skip(&timetable, first, self.edited_at - TICK, reason);
        }
    }

    /// Rebinds the runs that the job still has and withdraws the others. Returns a kept occurrence's fire time.
    fn carry_over(&mut self, unreleased: Vec<Run>, version: &Version, timetable: &Timetable) -> Option<Time> {
        let (now, mut kept) = (self.facts.now, None);
        for mut run in unreleased {
            let went_with_row =
                self.facts.was_deleted && run.source == Source::Schedule && run.fire_at < self.edited_at;
            let wanted = match (run.source, &timetable.trigger) {
                _ if went_with_row || !timetable.is_working_at(run.fire_at) => false,
                (Source::Workflow, Trigger::None) => !version.policy.parents.is_empty(),
                (Source::RunAt, Trigger::Once(at)) => *at == run.fire_at,
                // What fell due before the edit is owed, whatever the schedule says now.
                (Source::Schedule, Trigger::Recurring(_)) => {
                    run.fire_at < self.edited_at || timetable.occurs_at(run.fire_at)
                }
                (Source::Schedule, Trigger::FixedDelay(_)) => self.timing_is_kept(),
                _ => false,
            };
            kept = kept.or(wanted.then_some(run.fire_at));
            if !wanted {
                let reason = match timetable.is_working_at(run.fire_at) {
                    _ if went_with_row => Reason::JobDeleted,
                    true => Reason::JobChanged,
                    false => Reason::NonWorkingDay,
                };
                run.end(State::Cancelled, Some(reason), now);
            } else if run.definition_hash == version.hash && !self.edited {
                continue;
            } else if run.source == Source::Workflow {
                let release_at = run.release_at;
                version.bind(&mut run, release_at);
                run.wait(None, Some(now));
            } else {
                let fires_once = run.stale_at.is_none() && run.fire_at + MISFIRE_AFTER < now;
                version.bind_planned(&mut run, timetable);
                run.stale_at = run.stale_at.filter(|_| !fires_once);
                (run.delivery, run.waits) = (run.delivery + 1, 0);
                // Only admission knows of a payload that was given. And a skip can be undone months ahead.
                match run.given_bytes > 0 || run.fire_at > now + self.facts.horizon * 2 {
                    true => run.wait(None, Some(run.release_at)),
                    false => run.send(now),
                }
            }
            self.plan.changed.push(run);
        }
        kept
    }

    /// Where to plan a recurring job from. Settles the old schedule's arrears if the new one cannot.
    fn cursor(&mut self, version: &Version, timetable: &Timetable) -> Option<Time> {
        if !self.edited {
            return crate::zone_change::replan_from(self.row, timetable, self.facts.now).or(self.row.status.plan_from);
        } else if self.timing_is_kept() {
            return Some(self.old_cursor().map_or(self.edited_at, |cursor| cursor.min(self.edited_at)));
        }
        if let Some((timetable, first)) = self.arrears() {
            let until = self.edited_at - TICK;
            let (rest, _) = self.occurrences(version, &timetable, first, until);
            self.skip(&timetable, rest, until, Reason::JobChanged);
        }
        Some(self.edited_at)
    }

    fn miss_while_paused(&mut self, version: &Version, timetable: &Timetable, at: Time) {
        let mut run = version.planned_run(timetable, at);
        run.end(State::Skipped, Some(Reason::JobPaused), self.facts.now);
        self.plan.fresh.push(run);
        self.plan.status.state = JobState::Done;
    }

    /// A one-shot fires unless its key exists, so no edit but a new `run_at` fires it again.
    fn once(&mut self, version: &Version, timetable: &Timetable, at: Time) {
        let (now, old) = (self.facts.now, &self.row.status);
        let unplanned = self.edited || old.plan_from.is_some();
        let was_paused = self.timing_is_kept() && self.old_definition().is_some_and(|old| old.paused);
        // Its run, missed during a pause, stays missed through later edits too.
        let is_spent = self.timing_is_kept() && old.state == JobState::Done && old.plan_from.is_none() && at <= now;
        if is_spent || (was_paused && at < self.edited_at) {
            self.plan.status.state = JobState::Done;
            if !is_spent {
                self.miss_while_paused(version, timetable, at);
            }
            return;
        }
        if unplanned && at > now + self.facts.horizon {
            self.plan.status.plan_from = Some(at);
        } else if unplanned {
            self.send(version.planned_run(timetable, at));
        }
        self.look_ahead(Some(at).filter(|at| *at > now));
    }

    fn recurring(&mut self, version: &Version, timetable: &Timetable, cursor: Option<Time>) {
        let now = self.facts.now;
        let (rest, next) = match cursor {
            Some(cursor) => self.occurrences(version, timetable, cursor, now + self.facts.horizon),
            None => (now, Ok(None)),
        };
        match next {
            Ok(next) => self.plan.status.plan_from = next,
            Err(expired) => {
                // Kept, so that what is missed until the calendar is extended goes by the misfire policy.
                self.plan.status.plan_from = Some(rest);
                return self.invalid(expired.to_string());
            }
        }
        self.look_ahead(timetable.first_from(now + TICK).ok().flatten());
        let is_fresh = !self.timing_is_kept() || matches!(self.row.status.state, JobState::New | JobState::Invalid);
        let is_over = self.row.definition.ends_at.is_some_and(|end| end < self.edited_at)
            || timetable.rule_has_ended_by(self.edited_at);
        if self.plan.status.state == JobState::Done && self.plan.fresh.is_empty() && is_fresh && !is_over {
            let schedule = self.row.definition.schedule.as_deref().unwrap_or_default();
            self.invalid(format!(
                "schedule `{schedule}` can never fire; check its days, starts_at, ends_at and calendar"
            ));
        }
    }

    fn fixed_delay(&mut self, version: &Version, timetable: &Timetable, delay: TimeDelta, kept: Option<Time>) {
        let (now, last) = (self.facts.now, self.facts.last_run);
        let mut upcoming = kept;
        if kept.is_none() && !last.is_open {
            let after_last = last.ended_at.map(|end| end + delay);
            let still_holds = self.timing_is_kept() && self.row.status.calendar_hash == self.plan.status.calendar_hash;
            let from = match self.row.status.plan_from.filter(|_| still_holds).or(after_last) {
                Some(from) if !self.edited => from,
                from => from.map_or(self.edited_at, |from| from.max(self.edited_at)),
            };
            match timetable.first_from(from) {
                Err(expired) => return self.invalid(expired.to_string()),
                Ok(Some(at)) if at <= now + self.facts.horizon => {
                    self.send(version.planned_run(timetable, at));
                    upcoming = Some(at);
                }
                Ok(later) => {
                    self.plan.status.plan_from = later;
                    return self.look_ahead(later);
                }
            }
        }
        self.plan.status.next_fire_at = upcoming.filter(|at| *at > now);
        self.plan.status.scan_at = Some(upcoming.map_or(now, |at| at.max(now)) + FIXED_DELAY_RECHECK);
    }

    /// Plans `from..=until` under the misfire policy. Returns where it stopped, and the first occurrence from there.
    fn occurrences(
        &mut self,
        version: &Version,
        timetable: &Timetable,
        mut from: Time,
        until: Time,
    ) -> (Time, Result<Option<Time>, CalendarExpired>) {
        let late_until = (self.facts.now - MISFIRE_AFTER - version.policy.jitter - TICK).min(until);
        // What may have a row already must not be counted in a skipped stretch as well. The gate judges its lateness.
        if let Some(through) = self.planned_through.map(|at| at.min(late_until)).filter(|through| from <= *through) {
            from = self.each(version, timetable, from, through).0;
        }
        let has_misfires = version.policy.misfire != Misfire::CatchUp && from <= late_until;
        if let Some(last_late) = has_misfires.then(|| timetable.latest_between(from, late_until)).flatten() {
            if version.policy.misfire == Misfire::FireOnce {
                self.skip(timetable, from, last_late - TICK, Reason::Misfire);
                self.send(Run { stale_at: None, ..version.planned_run(timetable, last_late) });
            } else {
                self.skip(timetable, from, last_late, Reason::Misfire);
            }
            from = last_late + TICK;
        }
        self.each(version, timetable, from, until)
    }

    /// As [`Self::occurrences`], with a run for each however late it is.
    fn each(
        &mut self,
        version: &Version,
        timetable: &Timetable,
        mut from: Time,
        until: Time,
    ) -> (Time, Result<Option<Time>, CalendarExpired>) {
        let mut room = (MAX_BYTES / version.definition.bytes().max(1)).clamp(1, MAX_RUNS);
        loop {
            match timetable.first_from(from) {
                Ok(Some(at)) if at <= until && room > 0 => {
                    self.send(version.planned_run(timetable, at));
                    (from, room) = (at + TICK, room - 1);
                }
                next => return (from, next),
            }
        }
    }

    fn send(&mut self, mut run: Run) {
        run.send(self.facts.now);
        self.plan.fresh.push(run);
    }

    /// Records the occurrences in `from..=until`, if there are any, as one skipped row.
    fn skip(&mut self, timetable: &Timetable, from: Time, until: Time, reason: Reason) {
        let Some(first) = timetable.first_from(from).ok().flatten().filter(|first| *first <= until) else { return };
        let last = timetable.latest_between(first, until).unwrap_or(first);
        // A stretch has a key of its own, so that a backfill of its first occurrence leaves the record whole.
        let key = self.row.id.key(first) + if last > first { "#skipped" } else { "" };
        let mut run = Run::new(self.row.id.clone(), key, first, Source::Schedule);
        (run.version, run.definition_hash) = (self.plan.status.version, self.plan.status.hash);
        run.handler.clone_from(&self.row.definition.handler);
        run.skipped_until = (last > first).then_some(last);
        run.occurrences = crate::stretch::occurrences(timetable, first, last);
        let why = if last > first {
            format!("no occurrence from {first} to {last} was planned in time")
        } else {
            "it was not planned in time".to_owned()
        };
        run.end_because(State::Skipped, reason, why, self.facts.now);
        self.plan.fresh.push(run);
    }

    /// Sets what users read, and when to come back: for the next unplanned occurrence, or to move `next_fire_at` on.
    fn look_ahead(&mut self, upcoming: Option<Time>) {
        let (now, half) = (self.facts.now, self.facts.horizon / 2);
        let (row, status) = (self.row, &mut self.plan.status);
        let latest = status.plan_from.map(|from| from - half);
        // A job that fires often is tidied when it is planned, not after each run.
        let is_often = latest.is_some_and(|at| at <= now + OFTEN);
        let is_recurring = row.definition.schedule.is_some() && !row.definition.is_fixed_delay();
        let to_plan = latest.map(|at| if is_recurring { last_planning_time(&row.id, at, half) } else { at }.max(now));
        let to_tidy = upcoming.filter(|_| !is_often).map(|at| at + TIDY_AFTER);
        status.next_fire_at = upcoming;
        status.scan_at = to_plan.into_iter().chain(to_tidy).min();
        if status.scan_at.is_none() {
            status.state = JobState::Done;
        }
    }
}
