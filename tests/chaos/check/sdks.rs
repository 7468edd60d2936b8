//! Whether every SDK had a share of the mixed line.

use super::{Breach, Case, Verdict};
use crate::evidence::Execution;
use crate::sdk::{MIXED_LINE, Sdk};

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    if case.evidence.has_only_rust || !case.evidence.jobs.iter().any(|job| job.line == MIXED_LINE) {
        return;
    }
    // A broadcast or an aimed abort would reach even a worker that the others had shut out of the group.
    let is_shared = |call: &&Execution| {
        case.jobs.get(&call.job).is_some_and(|job| job.line == MIXED_LINE && !job.broadcast && !job.task.aborts)
    };
    for sdk in Sdk::ALL {
        let share = case.evidence.executions.iter().filter(|call| call.sdk == sdk).filter(is_shared).count();
        verdict.shares.push((sdk, share));
        if share == 0 {
            verdict.report(Breach::IdleSdk, format!("the {sdk} workers ran none of the runs of {MIXED_LINE}"));
        }
    }
}
