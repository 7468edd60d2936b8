//! Whether each delivery began from a checkpoint of its own run, and from one that was recent enough.

use super::{Breach, Case, Verdict};
use crate::evidence::Execution;

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    for calls in case.calls_by_key.values() {
        for (index, call) in calls.iter().enumerate() {
            verdict.resumed += usize::from(call.resumed.is_some());
            if let Some(flaw) = flaw(case, call, &calls[..index]) {
                verdict.report(Breach::Checkpoint, format!("{flaw}: {call:?}; after {:?}", &calls[..index]));
            }
        }
    }
}

fn flaw(case: &Case, call: &Execution, earlier: &[&Execution]) -> Option<&'static str> {
    if let Some(resumed) = &call.resumed {
        let mut tried = earlier.iter().flat_map(|other| &other.tried);
        if !tried.any(|(at, checkpoint)| checkpoint == resumed && *at <= call.started) {
            return Some("no call of the run had tried to save its checkpoint");
        }
    }
    // Each call goes on from its checkpoint, so a later checkpoint has a higher step.
    let acknowledged = earlier.iter().filter_map(|other| other.saved.as_ref()).map(|saved| saved.step).max();
    let is_behind = call.resumed.as_ref().map(|resumed| resumed.step) < acknowledged;
    (is_behind && !case.is_disturbed(call.fire_at, call.started)).then_some("an acknowledged checkpoint was lost")
}
