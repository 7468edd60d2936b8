//! Whether each occurrence that a job's definitions call for happened, and no other.

use std::collections::BTreeSet;

use super::{Breach, Case, Seen, Verdict, group};
use crate::bulk;
use crate::evidence::{Execution, Row};
use crate::job::{Edit, Job, Millis, Rule, Timing};
use crate::locker::{HOLD, LOCKED};
use crate::report::stamp;
use crate::request::{Verb, made_by};

/// An edit committed this long before a fire time must be obeyed.
pub(super) const NOTICE: Millis = 2_000;
/// A service reads the time before it reads the job. After a fault, the two may be as far apart as a freeze is long.
const READ_DELAY: (Millis, Millis) = (2_000, 20_000);
/// How long a process may stall on a machine that is overloaded.
const STALL: Millis = 30_000;

pub(super) fn check(case: &Case, job: &Job, verdict: &mut Verdict) {
    // Its runs are judged with the pacing.
    if matches!(job.edits[0].rule, Some(Rule { timing: Timing::Delay { .. }, .. })) {
        return;
    }
    let id = job.id();
    let calls = case.calls_by_job.get(id.as_str()).into_iter().flatten().copied();
    let calls = calls.filter(|call| !was_asked_for(case, job, call));
    let calls = group(calls, |call| Some(call.fire_at));
    let mut times: BTreeSet<Millis> = calls.keys().copied().collect();
    for (index, edit) in job.edits.iter().enumerate() {
        let Some(rule) = edit.rule else { continue };
        // A schedule does not reach back before its `INSERT`, which a stall may have held up until after its start.
        let first = match index {
            _ if rule.is_once() => 0,
            0 => edit.acked,
            _ => edit.sent,
        };
        let last = job.edits.get(index + 1).map_or(Millis::MAX, |next| next.acked);
        assert!(last < Millis::MAX || rule.is_once() || rule.until.is_some(), "{id} was never given an end");
        times.extend(rule.times(first, last).filter(|at| job.occurs(edit, *at)));
    }
    verdict.occurrences += times.len();
    count_cases(job, times.len(), verdict);
    for at in times {
        let stretch = || {
            let covers = |row: &&Row| row.fire_at <= at && Some(at) <= row.skipped_until;
            case.stretches.get(id.as_str())?.iter().copied().find(covers)
        };
        let occurrence = Occurrence { case, job, at, row: case.occurrence(&id, at).or_else(stretch) };
        match calls.get(&at) {
            Some(calls) => occurrence.ran(calls, verdict),
            None => occurrence.did_not_run(verdict),
        }
    }
}

/// Whether the call is a request's doing, and is judged with that request.
fn was_asked_for(case: &Case, job: &Job, call: &Execution) -> bool {
    let Some(row) = case.rows.get(call.key.as_str()) else { return false };
    let is_always_paused = job.edits.iter().all(|edit| edit.rule.is_some_and(|rule| rule.paused));
    made_by(&call.key).is_some()
        || (is_always_paused && case.requests(row, Verb::Backfill).any(|request| request.sent <= call.started))
        || case.requests(row, Verb::Retry).any(|request| request.revision == Some(call.revision))
}

fn count_cases(job: &Job, occurrences: usize, verdict: &mut Verdict) {
    match job.edits[0].rule.map(|rule| rule.timing) {
        Some(Timing::Recurrence { .. }) => verdict.saw(Seen::Recurrence, occurrences),
        Some(Timing::Moved { .. }) => verdict.saw(Seen::Moved, occurrences),
        _ if job.working_day.is_some() => verdict.saw(Seen::WorkingDay, occurrences),
        _ => {}
    }
    let (off, on) = match () {
        () if job.calendar.is_some() => (Seen::EditedHoliday, Seen::EditedWorkingDay),
        () if job.name.starts_with(bulk::PREFIX) => (Seen::BulkPaused, Seen::BulkResumed),
        () => return,
    };
    for (edit, next) in job.edits.iter().zip(&job.edits[1..]).skip(1) {
        let Some(rule) = edit.rule else { continue };
        let ruled = Rule { paused: false, ..rule }.times(edit.acked + NOTICE, next.sent);
        verdict.saw(if rule.paused { off } else { on }, ruled.count());
    }
}

struct Occurrence<'a> {
    case: &'a Case<'a>,
    job: &'a Job,
    at: Millis,
    row: Option<&'a Row>,
}

impl Occurrence<'_> {
    fn ran(&self, calls: &[&Execution], verdict: &mut Verdict) {
        let (edits, first) = (&self.job.edits, calls[0]);
        if calls.iter().any(|call| call.revision != first.revision) {
            verdict.report(Breach::BothOrNeither, self.describe(&format!("ran with two definitions: {calls:?}")));
        }
        let (oldest, newest) = self.in_force(first.started);
        let unlocked = edits[oldest].acked + HOLD;
        let was_held = self.job.name == LOCKED && oldest > 0 && (self.at..=first.started).contains(&unlocked);
        verdict.saw(Seen::HeldAtGate, was_held.into());
        let is_carried = |index: &usize| edits[*index].rule.is_some_and(|r| !r.paused && r.revision == first.revision);
        let is_wanted = (oldest..=newest).rfind(is_carried).is_some_and(|carried| {
            // A late run may be owed by one definition and carry a later one.
            let mut from = oldest;
            while carried > oldest && from > 0 && self.was_overlooked(from) {
                from -= 1;
            }
            (from..=carried).any(|index| {
                let edit = &edits[index];
                let had_begun = index == 0 || edit.sent <= self.at || edit.rule.is_some_and(|rule| rule.is_once());
                // A calendar does not say when it was edited, so it rules whatever is still to be released.
                (had_begun || self.job.calendar.is_some()) && self.job.occurs(edit, self.at)
            })
        });
        if !is_wanted {
            verdict.report(Breach::Disobeyed, self.describe(&format!("ran: {first:?}")));
        }
        if let Some(row) = self.row.filter(|row| row.is_withdrawn()) {
            // Once a run has been released, only a DELETE stops it from being sent again.
            let (oldest, newest) = self.in_force(self.decided(row));
            let was_deleted = edits[oldest..=newest].iter().any(|edit| edit.rule.is_none()) || self.is_backdated(row);
            if row.reason != "job_deleted" || !was_deleted {
                verdict.report(Breach::Misrecorded, self.describe("ran, and is recorded as withdrawn"));
            }
        }
    }

    /// Any other ending is judged with its row.
    fn did_not_run(&self, verdict: &mut Verdict) {
        if self.row.is_some_and(|row| !row.is_withdrawn() || self.is_backdated(row)) {
            return;
        }
        let (oldest, newest) = self.in_force(self.row.map_or(self.at, |row| self.decided(row)));
        if !self.job.edits[oldest..=newest].iter().all(|edit| self.job.occurs(edit, self.at)) {
            return;
        }
        let next = self.job.edits.get(newest + 1);
        // Like a `DELETE`, a new holiday leaves no trace of the occurrences that no scanner had planned.
        let erases = |next: &Edit| next.rule.is_none_or(|rule| rule.paused && self.job.calendar.is_some());
        let was_erased =
            self.row.is_none() && next.is_some_and(|next| erases(next) && !self.scanner_kept_up(self.at, next.sent));
        if was_erased || (oldest..=newest).any(|index| self.was_overlooked(index)) {
            verdict.overlooked += 1;
        } else if self.row.is_some() || newest > oldest {
            verdict.report(Breach::BothOrNeither, self.describe("did not run, though every definition has it"));
        } else {
            verdict.report(Breach::Missed, self.describe("has no row and did not run"));
        }
    }

    /// The first and the last of the edits that may rule, if the occurrence was decided by `decided`.
    fn in_force(&self, decided: Millis) -> (usize, usize) {
        let later = &self.job.edits[1..];
        let oldest = later.partition_point(|edit| edit.acked <= self.at - NOTICE);
        (oldest, later.partition_point(|edit| edit.sent <= decided.max(self.at)))
    }

    fn decided(&self, row: &Row) -> Millis {
        let at = row.finished_at.unwrap_or(self.at);
        at + if self.case.is_disturbed(at, at) { READ_DELAY.1 } else { READ_DELAY.0 }
    }

    /// Whether a later edit may have withdrawn the run, through a service that stalled after it had read the time.
    /// That needs no fault, so the edit must be of the kind that the row names.
    fn is_backdated(&self, row: &Row) -> bool {
        let (edits, stamped) = (&self.job.edits[self.in_force(self.at).0..], row.finished_at.unwrap_or(self.at));
        let is_cause = |edit: &Edit| match edit.rule {
            None => row.reason == "job_deleted",
            Some(rule) if rule.paused => matches!(&*row.reason, "job_paused" | "non_working_day"),
            Some(_) => row.reason == "job_changed" && !self.job.occurs(edit, self.at),
        };
        // A row from well before the edit in force should have been brought back by that edit.
        stamped + NOTICE >= edits[0].sent && edits.iter().any(|edit| edit.sent <= stamped + STALL && is_cause(edit))
    }

    /// Whether the edit was overwritten before a scanner could read it. Nothing is left of such a row to obey.
    fn was_overlooked(&self, index: usize) -> bool {
        let (edit, Some(next)) = (&self.job.edits[index], self.job.edits.get(index + 1)) else { return false };
        let mut stored = self.case.evidence.versions.get(&self.job.id()).into_iter().flatten();
        // An edit of a calendar makes no version, but the harness waits until a scanner has read it.
        let was_read = self.job.calendar.is_some() || stored.any(|at| (edit.sent..edit.acked).contains(at));
        !was_read && !self.scanner_kept_up(edit.acked, next.sent)
    }

    /// Whether, with no fault about, a probe of the line was both written and done in `from..to`.
    fn scanner_kept_up(&self, from: Millis, to: Millis) -> bool {
        let mut probes = self.case.evidence.probes.iter().filter(|probe| probe.line == self.job.line);
        !self.case.is_disturbed(from, to)
            && probes.any(|probe| probe.written > from + NOTICE / 2 && probe.done.is_some_and(|done| done < to))
    }

    fn describe(&self, what: &str) -> String {
        let (oldest, newest) = self.in_force(self.at + READ_DELAY.1);
        let show = |edit: &Edit| format!("\n    {} to {}: {:?}", stamp(edit.sent), stamp(edit.acked), edit.rule);
        let edits: String = self.job.edits[oldest.saturating_sub(1)..=newest].iter().map(show).collect();
        format!("{} at {} {what}; row {:?}; edits:{edits}", self.job.id(), stamp(self.at), self.row)
    }
}
