//! Whether handlers started on time, once, after their parents, and with their job's priority and tenant.

use std::collections::BTreeSet;

use super::{Breach, Case, Seen, Verdict, conditions, group};
use crate::evidence::{Ending, Execution, Struck};
use crate::job::{Job, Millis};
use crate::report::stamp;
use crate::request::made_by;
use crate::rust_line::HANGS;
use crate::schedule::{Kind, Role};
use crate::small_line::{DRAIN_TIMEOUT, SMALL_LINE};

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    verdict.runs = case.calls_by_key.len();
    verdict.passed_on = case.calls_by_key.values().filter(|calls| calls[0].delivery > 1).count();
    verdict.drained = case.evidence.executions.iter().filter(|call| was_drained(case, call)).count();
    for call in &case.evidence.executions {
        if call.started < call.fire_at {
            verdict.report(Breach::Early, format!("by {} ms: {call:?}", call.fire_at - call.started));
        }
        if case.rows.get(call.key.as_str()).is_none_or(|row| (&row.job, row.fire_at) != (&call.job, call.fire_at)) {
            verdict.report(Breach::Misrecorded, format!("the history lacks {call:?}"));
        }
        let job = case.jobs.get(&call.job);
        if job.is_some_and(|job| job.priority != call.priority || job.tenant != call.tenant.as_deref()) {
            verdict.report(Breach::Disobeyed, format!("the priority or the tenant is not its job's: {call:?}"));
        }
        if let Some((job, row)) = job.zip(case.rows.get(call.key.as_str())) {
            verdict.saw(Seen::RanOnCondition, (job.run_if != "all_succeeded").into());
            if !conditions::is_met(case, job, row, call.started) {
                verdict.report(Breach::Order, format!("{call:?} started before {:?} met {}", job.parents, job.run_if));
            }
        }
    }
    for key in case.evidence.effects.keys().filter(|key| case.calls(key).is_empty()) {
        verdict.report(Breach::Effects, format!("{key} has an effect that no handler made"));
    }
    check_duplicates(case, verdict);
    case.evidence.jobs.iter().filter(|job| job.broadcast).for_each(|job| check_reach(case, job, verdict));
}

fn check_duplicates(case: &Case, verdict: &mut Verdict) {
    for calls in case.calls_by_key.values() {
        // Each call that returned an error, timed out, or was stopped by a drain asks for one more.
        let asked = |call: &&&Execution| {
            // With no timeout, a handler that never returns outlasts any drain.
            let is_endless = case.jobs.get(&call.job).is_some_and(|job| job.timeout.is_none());
            let hung = call.handler == HANGS && (is_endless || calls.iter().any(|later| later.attempt > call.attempt));
            matches!(call.ended, Some((_, Ending::Failed))) || hung || was_drained(case, call)
        };
        let duplicates = calls.len() - 1 - calls[..calls.len() - 1].iter().filter(asked).count();
        verdict.duplicates += duplicates;
        if duplicates > 0 && !case.is_disturbed(calls[0].started, calls[calls.len() - 1].started) {
            verdict.report(Breach::NeedlessDuplicate, format!("{calls:?}"));
        }
    }
    // The work is told apart by what the handler was given, not by the key.
    let by_work = group(&case.evidence.executions, |call| {
        let is_broadcast = case.jobs.get(&call.job)?.broadcast;
        let part = if is_broadcast { Err(&call.worker) } else { Ok(call.shard) };
        Some((&call.job, call.fire_at, &call.handler, part, made_by(&call.key)))
    });
    for calls in by_work.values().filter(|calls| calls.iter().any(|call| call.key != calls[0].key)) {
        verdict.report(Breach::OtherKey, format!("{calls:?}"));
    }
}

/// Whether the call outlasted the drain timeout of a leaving worker. Only the small line's is short enough for that.
fn was_drained(case: &Case, call: &Execution) -> bool {
    let Some((at, Ending::Stopped)) = call.ended else { return false };
    let stopped_it = |fault: &Struck| {
        matches!(fault.kind, Kind::Restart(Role::Worker) | Kind::ScaleUp(Role::Worker) | Kind::ScaleDown(Role::Worker))
            && (fault.began + DRAIN_TIMEOUT..=fault.ended).contains(&at)
    };
    case.jobs.get(&call.job).is_some_and(|job| job.line == SMALL_LINE) && case.evidence.faults.iter().any(stopped_it)
}

/// With no fault about, a worker gets every broadcast between its first and its last.
fn check_reach(case: &Case, job: &Job, verdict: &mut Verdict) {
    let id = job.id();
    let (Some(calls), Some(rows)) = (case.calls_by_job.get(id.as_str()), case.occurrences.get(id.as_str())) else {
        return;
    };
    for (worker, calls) in group(calls.iter().copied(), |call| Some(&call.worker)) {
        let reached: BTreeSet<Millis> = calls.iter().map(|call| call.fire_at).collect();
        // From its first start, as a late occurrence may have found a worker that a punctual later one could not.
        let (first, last) = (calls[0].started, reached.last().copied().unwrap_or_default());
        for (at, row) in rows.iter().filter(|(at, _)| (first..last).contains(at) && !reached.contains(at)) {
            if row.reason != "misfire" && !case.is_disturbed(*at, row.finished_at.unwrap_or(*at)) {
                verdict.report(Breach::Missed, format!("{id} at {} did not reach {worker}: {row:?}", stamp(*at)));
            }
        }
    }
}
