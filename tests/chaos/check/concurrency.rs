//! Whether more handlers ran at once than an overlap rule, a routing key or a limit allows.

use super::{Breach, Case, Verdict, group};
use crate::evidence::Execution;
use crate::job::{LIMITED, Millis};
use crate::small_line::{EXPORT, EXPORTS_IN_ALL, EXPORTS_OF_A_TENANT};

/// A released run counts as lost after 6 s, so one that ends this soon after its fire time was not given up on.
const PROMPT: Millis = 5_000;

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    let job = |call: &Execution| case.jobs.get(&call.job);
    let all = &case.evidence.executions;

    let kept = || all.iter().filter(|call| was_kept(case, call));
    let exclusive = group(kept(), |call| (job(call)?.overlap != "allow").then_some(&call.job));
    let routed_to_a_worker = group(all, |call| Some((job(call)?.routing_key?, &call.worker)));
    for calls in exclusive.values().chain(routed_to_a_worker.values()) {
        at_most(1, calls, verdict);
    }
    let limited: Vec<_> = kept().filter(|call| call.handler == LIMITED.0).collect();
    at_most(LIMITED.1, &limited, verdict);

    let counted = || all.iter().filter(|call| was_counted(case, call));
    for calls in group(counted(), |call| job(call)?.routing_key).values() {
        at_most(1, calls, verdict);
    }
    let exports: Vec<_> = counted().filter(|call| call.handler == EXPORT).collect();
    at_most(EXPORTS_IN_ALL, &exports, verdict);
    for calls in group(exports, |call| job(call)?.tenant).values() {
        at_most(EXPORTS_OF_A_TENANT, calls, verdict);
    }
}

/// A worker that was given up on may still be running, and no limit counts that.
fn was_kept(case: &Case, call: &Execution) -> bool {
    let calls = case.calls(&call.key);
    calls.iter().all(|other| other.delivery == call.delivery && other.worker == call.worker)
        && !case.evidence.deaths.contains_key(&call.key)
}

/// Whether the ledger must have had the run as out during the whole call. With no fault near, that is every call,
/// retried and drained ones too.
fn was_counted(case: &Case, call: &Execution) -> bool {
    let Some((end, _)) = call.ended else { return false };
    !case.is_disturbed(call.fire_at, end) || (end < call.fire_at + PROMPT && was_kept(case, call))
}

/// `calls` are in order of their start.
fn at_most(most: usize, calls: &[&Execution], verdict: &mut Verdict) {
    let mut running: Vec<(Millis, &Execution)> = Vec::new();
    for (end, call) in calls.iter().filter_map(|call| Some((call.ended?.0, *call))) {
        running.retain(|(end, _)| *end > call.started);
        running.push((end, call));
        if running.len() > most {
            verdict.report(Breach::Order, format!("over {most} at once: {running:?}"));
        }
    }
}
