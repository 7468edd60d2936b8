//! Whether what a step's parents had done met its `run_if`.

use super::Case;
use crate::evidence::{Ending, Execution, Row};
use crate::job::{Job, MAX_ATTEMPTS, Millis};
use crate::request::{Verb, made_by};

/// Whether the parents of the run of `row` allowed it to start at `at`.
pub(super) fn is_met(case: &Case, job: &Job, row: &Row, at: Millis) -> bool {
    let mut parents = parents(case, job, row);
    match job.run_if {
        "all_ended" => parents.all(|parent| parent.is_some_and(|parent| had_ended(case, parent, at))),
        "any_failed" => parents.flatten().any(|parent| has_failed(parent) && had_ended(case, parent, at)),
        "any_succeeded" => parents.flatten().any(|parent| had_succeeded(case, parent, at)),
        _ => parents.all(|parent| parent.is_some_and(|parent| had_succeeded(case, parent, at))),
    }
}

/// Whether a step was rightly kept from running, and for the reason that its row gives.
pub(super) fn explains(case: &Case, job: &Job, row: &Row) -> bool {
    let any = |is: fn(&Row) -> bool| parents(case, job, row).flatten().any(is);
    let is_unneeded = |parent: &Row| matches!(&*parent.reason, "nothing_to_do" | "condition_not_met");
    !is_met(case, job, row, Millis::MAX)
        && match &*row.reason {
            "parent_failed" => any(has_failed),
            "condition_not_met" => !any(has_failed) && (job.run_if == "any_failed" || any(is_unneeded)),
            _ => true,
        }
}

/// The steps of a run that was asked for follow that run, and not the schedule's.
fn parents<'a>(case: &'a Case, job: &'a Job, row: &'a Row) -> impl Iterator<Item = Option<&'a Row>> {
    job.parents.iter().map(|parent| match made_by(&row.key) {
        Some(request) => case.made_by(request).iter().copied().find(|other| other.job == *parent),
        None => case.occurrence(parent, row.fire_at),
    })
}

fn has_failed(row: &Row) -> bool {
    row.state == "failed" || row.reason == "parent_failed"
}

fn had_succeeded(case: &Case, row: &Row, at: Millis) -> bool {
    let succeeded = |call: &&Execution| matches!(call.ended, Some((end, Ending::Succeeded)) if end <= at);
    row.succeeded()
        && (case.calls(&row.key).iter().any(succeeded) || case.requests(row, Verb::Succeed).any(|own| own.sent <= at))
}

/// A step that did not run has ended when all above it have.
fn had_ended(case: &Case, row: &Row, at: Millis) -> bool {
    let calls = case.calls(&row.key);
    let was_last = |call: &&Execution| match call.ended {
        Some((end, Ending::Failed)) => end <= at && call.attempt >= MAX_ATTEMPTS,
        Some((end, ending)) => end <= at && ending != Ending::Stopped,
        None => false,
    };
    let above = |job: &&Job| parents(case, job, row).flatten().all(|parent| had_ended(case, parent, at));
    row.reason == "worker_lost"
        || calls.iter().any(was_last)
        || (calls.is_empty() && row.is_final() && case.jobs.get(&row.job).is_some_and(above))
}
