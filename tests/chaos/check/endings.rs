//! Whether each row of the history is final, has a true reason, and agrees with the handlers and the effects.

use super::{AFTERMATH, Breach, Case, Seen, Verdict, conditions};
use crate::evidence::{Ending, Row, Struck};
use crate::job::{Job, MAX_ATTEMPTS, Millis};
use crate::request::Verb;
use crate::rust_line::{BARE, FICKLE};
use crate::schedule::Kind;

const MISFIRE_AFTER: Millis = 60_000;
/// The history's times may come from a worker, whose clock is left alone while it is under 500 ms off.
const CLOCK_SLACK: Millis = 1_000;

pub(super) fn check(case: &Case, row: &Row, verdict: &mut Verdict) {
    let calls = case.calls(&row.key);
    verdict.saw(Seen::NothingToDo, (row.reason == "nothing_to_do").into());
    verdict.saw(Seen::ConditionNotMet, (row.reason == "condition_not_met").into());
    let was_forgotten = is_forgotten_misfire(case, row);
    verdict.forgotten += usize::from(was_forgotten);
    let mut report = |breach, what: &str| verdict.report(breach, format!("{what}: {row:?}; calls {calls:?}"));
    let Some(job) = case.jobs.get(&row.job) else { return report(Breach::Misrecorded, "there is no such job") };
    let effects = case.evidence.effects.get(&row.key).copied().unwrap_or(0);
    let is_marked = row.reason == "marked_succeeded" && case.requests(row, Verb::Succeed).next().is_some();
    let has_handler = !is_marked && (row.kind != "job" || (job.shards.is_none() && !job.broadcast));
    // The effect may have been committed while the run was being taken away, or before its children failed.
    let was_cut_off = matches!(
        &*row.reason,
        "replaced" | "worker_lost" | "worker_gone" | "job_deleted" | "child_failed" | "cancel_requested" | "timed_out"
    );
    let allowed = match () {
        () if !has_handler || job.handler == BARE => 0..=0,
        () if row.succeeded() => 1..=1,
        () if was_cut_off || was_forgotten || !row.is_final() => 0..=1,
        () => 0..=0,
    };
    if !allowed.contains(&effects) {
        report(Breach::Effects, &format!("{effects} effects"));
    }

    if !calls.is_empty() && (row.priority != i64::from(job.priority) || row.tenant != job.tenant.unwrap_or_default()) {
        report(Breach::Misrecorded, "the priority or the tenant is not its job's");
    }

    if !row.is_final() {
        report(Breach::NotFinal, "it is open");
    } else if !row.succeeded() {
        if !is_explained(case, job, row) {
            report(Breach::Unexplained, "its reason does not hold");
        }
    } else if has_handler && !calls.iter().any(|call| matches!(call.ended, Some((_, Ending::Succeeded)))) {
        report(Breach::Misrecorded, "no handler succeeded");
    } else if row.kind == "job" && !children_are_complete(job, case.children(&row.key)) {
        report(Breach::Missed, &format!("it succeeded with the children {:?}", case.children(&row.key)));
    }
}

/// The limit of "only MySQL must survive": a run whose every report was deleted with its topic, so that the ledger never
/// heard of its start, and which was over a minute late when it came again.
fn is_forgotten_misfire(case: &Case, row: &Row) -> bool {
    let Some(last) = case.calls(&row.key).last() else { return false };
    // Kafka goes on taking records for a while after it has agreed to a deletion.
    let took_its_reports = |fault: &Struck| {
        fault.kind == Kind::TopicsDeleted
            && last.started <= fault.ended + AFTERMATH
            && Some(fault.began) <= row.finished_at
    };
    row.reason == "misfire" && !row.was_started && case.evidence.faults.iter().any(took_its_reports)
}

fn children_are_complete(job: &Job, children: &[&Row]) -> bool {
    let count = match children.first() {
        Some(child) if job.broadcast => child.shards.unwrap_or(0).max(1),
        None if job.broadcast => 1,
        _ => job.shards.unwrap_or(job.task.subtasks),
    };
    let mut found: Vec<Option<u32>> = children.iter().map(|child| child.shard).collect();
    found.sort_unstable();
    let reduce = (job.task.subtasks > 0).then_some(None);
    found.into_iter().eq(reduce.into_iter().chain((0..count).map(Some)))
        && children.iter().all(|child| child.succeeded() || (job.broadcast && child.state == "skipped"))
}

fn is_explained(case: &Case, job: &Job, row: &Row) -> bool {
    let ended = row.finished_at.unwrap_or(row.fire_at);
    let others = || case.occurrences.get(row.job.as_str()).into_iter().flat_map(|rows| rows.values());
    let has_call = |ending| case.calls(&row.key).iter().any(|call| call.ended.is_some_and(|(_, own)| own == ending));
    match (row.state.as_str(), row.reason.as_str()) {
        // Judged against the edits, with the occurrence.
        _ if row.is_withdrawn() => row.kind == "job",
        ("skipped", "misfire") => {
            let is_late = row.skipped_until.unwrap_or(row.fire_at) + MISFIRE_AFTER <= ended + CLOCK_SLACK;
            let may_misfire = job.misfire != "catch_up" && job.rule().is_some_and(|rule| !rule.is_once());
            may_misfire && (is_late || others().any(|other| had_stalled(case, other, row.fire_at, ended)))
        }
        ("skipped", "overlap") => {
            let was_open = |other: &&Row| {
                let last_call = case.calls(&other.key).iter().filter_map(|call| Some(call.ended?.0)).max();
                let is_ahead = other.key != row.key && other.fire_at <= ended && other.reason != "overlap";
                is_ahead && other.finished_at.max(last_call).is_none_or(|end| end + CLOCK_SLACK >= row.fire_at)
            };
            job.overlap == "skip" && others().any(was_open)
        }
        ("cancelled", "replaced") => {
            let is_rival = |other: &&Row| other.key != row.key && other.fire_at.max(row.fire_at) <= ended + CLOCK_SLACK;
            job.overlap == "replace" && others().any(is_rival)
        }
        ("failed", "handler_failed") => {
            let tried = |attempt| case.calls(&row.key).iter().any(|call| call.attempt == attempt);
            job.always_fails() && row.attempts == MAX_ATTEMPTS && (1..=MAX_ATTEMPTS).all(tried)
        }
        // A worker that is stalled may time an attempt out before it has called the handler.
        ("failed", "timed_out") => job.timeout.is_some() && row.attempts == MAX_ATTEMPTS,
        ("failed", "failed_permanently") => job.handler == FICKLE && has_call(Ending::GaveUp),
        ("skipped", "nothing_to_do") => has_call(Ending::NothingToDo),
        ("skipped", "skip_requested") => case.requests(row, Verb::Skip).next().is_some(),
        ("cancelled", "cancel_requested") => case.requests(row, Verb::Cancel).next().is_some(),
        ("failed", "worker_lost") => case.has_met_its_last_death(row) && case.is_disturbed(row.fire_at, ended),
        (_, "parent_failed" | "parent_cancelled" | "parent_not_run" | "condition_not_met") => {
            conditions::explains(case, job, row)
        }
        (_, "child_failed") => case.children(&row.key).iter().any(|child| !child.succeeded()),
        // Whether a worker that stayed was passed over is judged with the executions.
        (_, "worker_gone" | "no_worker") => job.broadcast,
        _ => false,
    }
}

/// Whether `other` had waited over a minute for a worker when a run that was due at `due` was skipped.
fn had_stalled(case: &Case, other: &Row, due: Millis, skipped: Millis) -> bool {
    let stalled = other.fire_at + MISFIRE_AFTER - CLOCK_SLACK;
    // The tracker may hear of the end of that wait late.
    let waited = |until: Millis| until >= stalled && until + MISFIRE_AFTER >= due;
    stalled <= skipped
        && case.calls(&other.key).last().map(|call| call.started).or(other.finished_at).is_none_or(waited)
}
