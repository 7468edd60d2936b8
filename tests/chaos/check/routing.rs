//! Whether the runs of each routing key started in order. That they never overlap is judged with the concurrency.

use super::{Breach, Case, Verdict, group};
use crate::evidence::{Ending, Execution};
use crate::job::Millis;

/// The time for which a run keeps the later runs of its routing key waiting.
#[derive(Debug)]
struct Hold<'a> {
    first: &'a Execution,
    /// When its handler first returned. A run that failed lets others pass, but one that was drained stays first.
    until: Millis,
}

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    let holds: Vec<Hold> = case.calls_by_key.values().filter_map(|calls| hold(case, calls)).collect();
    for (key, mut holds) in group(&holds, |hold| case.jobs.get(&hold.first.job)?.routing_key) {
        // No job with a routing key has jitter, so a run's release time is its fire time.
        holds.sort_by_key(|hold| (hold.first.fire_at, hold.first.key.clone()));
        verdict.ordered += holds.len();
        let mut ahead = holds[0];
        for &hold in &holds[1..] {
            if hold.first.started < ahead.until {
                verdict.report(Breach::Order, format!("in the routing key {key}, {hold:?} passed {ahead:?}"));
            }
            if hold.until > ahead.until {
                ahead = hold;
            }
        }
    }
}

/// `None` if a fault was near, as it may have kept the run from the ledger until later ones had gone.
fn hold<'a>(case: &Case, calls: &[&'a Execution]) -> Option<Hold<'a>> {
    let (until, _) = calls.iter().filter_map(|call| call.ended).find(|(_, ending)| *ending != Ending::Stopped)?;
    (!case.is_disturbed(calls[0].fire_at, until)).then_some(Hold { first: calls[0], until })
}
