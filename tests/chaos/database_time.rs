//! Restates the evidence in the database's time, for a trial in which that clock was stepped.
//!
//! The promises go by the database's clock, and the harness and the handlers write down the true one. A step forward
//! makes runs due at once. After a step back, a time that the clock has already shown stays due, and so do those that
//! a process counts on to before it reads the clock again. Any later time must wait until the clock shows it.

use crate::evidence::{Evidence, Struck};
use crate::job::Millis;
use crate::schedule::Kind;

/// More than a worker's grace, and than any session or timeout that a step might be taken for.
pub(crate) const STEP: Millis = 15_000;
/// How long a process may take to notice a step. It reads the clock each second.
const NOTICED: Millis = 5_000;
/// The same in a storm, where it may be frozen or cut off.
const NOTICED_IN_A_STORM: Millis = 30_000;

/// A stretch of true time in which the database's clock was so far ahead.
struct Stretch {
    from: Millis,
    ahead: Millis,
    /// Until when a process may go on as if it had not ended.
    believed_until: Millis,
}

struct Clock(Vec<Stretch>);

impl Clock {
    fn new(faults: &[Struck]) -> Self {
        let (mut stretches, mut from) = (Vec::new(), 0);
        // One step is undone before the next, so they are in order.
        for fault in faults {
            let ahead = match fault.kind {
                Kind::StepForward => STEP,
                Kind::StepBack => -STEP,
                _ => continue,
            };
            let noticed = if fault.alone { NOTICED } else { NOTICED_IN_A_STORM };
            let stretch = |from, to: Millis, ahead| Stretch { from, ahead, believed_until: to + noticed };
            stretches.extend([stretch(from, fault.began, 0), stretch(fault.began, fault.ended, ahead)]);
            from = fault.ended;
        }
        stretches.push(Stretch { from, ahead: 0, believed_until: Millis::MAX });
        Self(stretches)
    }

    /// The latest time that any process may have believed by the true time `at`.
    fn latest(&self, at: Millis) -> Millis {
        let begun = self.0.iter().filter(|stretch| stretch.from <= at);
        begun.map(|stretch| at.min(stretch.believed_until) + stretch.ahead).max().unwrap_or(at)
    }

    /// The earliest time that any process may believe from the true time `at` on.
    fn earliest(&self, at: Millis) -> Millis {
        let believed = self.0.iter().filter(|stretch| stretch.believed_until >= at);
        believed.map(|stretch| at.max(stretch.from) + stretch.ahead).min().unwrap_or(at)
    }

    /// Whether a time that the database wrote down may be from near a step.
    fn is_doubtful(&self, shown: Millis) -> bool {
        let near = |stretch: &Stretch| (stretch.from - STEP..=stretch.believed_until + STEP).contains(&shown);
        self.0.iter().any(|stretch| stretch.ahead != 0 && near(stretch))
    }
}

/// Neither restatement ever turns back, so what came in order stays so. With no step, nothing changes.
pub(crate) fn restate(evidence: &mut Evidence) {
    let clock = Clock::new(&evidence.faults);
    for call in &mut evidence.executions {
        let ended = call.ended.iter_mut().map(|(at, _)| at);
        for at in ended.chain(call.tried.iter_mut().map(|(at, _)| at)).chain([&mut call.started]) {
            *at = clock.latest(*at);
        }
    }
    for edit in evidence.jobs.iter_mut().flat_map(|job| &mut job.edits) {
        (edit.sent, edit.acked) = (clock.earliest(edit.sent), clock.latest(edit.acked));
    }
    for request in &mut evidence.requests {
        request.sent = clock.earliest(request.sent);
        request.answer.iter_mut().for_each(|answer| answer.seen = clock.latest(answer.seen));
    }
    // A flood is known by its beginning, and is judged only when it is alone.
    for fault in evidence.faults.iter_mut().filter(|fault| fault.kind != Kind::Flood) {
        (fault.began, fault.ended) = (clock.earliest(fault.began), clock.latest(fault.ended));
    }
    // A version is matched with its edit by the millisecond, which near a step cannot be done.
    evidence.versions.values_mut().for_each(|times| times.retain(|at| !clock.is_doubtful(*at)));
}

#[test]
fn a_run_is_due_once_the_databases_clock_has_shown_its_time_and_not_before() {
    let clock = |kind| Clock::new(&[Struck { kind, alone: true, began: 100_000, ended: 130_000, election: None }]);
    let times = [99_000, 101_000, 110_000, 125_000, 131_000, 140_000, 160_000];
    let (forward, back) = (clock(Kind::StepForward), clock(Kind::StepBack));
    assert_eq!(times.map(|at| forward.latest(at)), [99_000, 116_000, 125_000, 140_000, 146_000, 150_000, 160_000]);
    assert_eq!(times.map(|at| back.latest(at)), [99_000, 101_000, 105_000, 110_000, 131_000, 140_000, 160_000]);
    assert_eq!(times.map(|at| back.earliest(at)), [85_000, 86_000, 95_000, 110_000, 116_000, 140_000, 160_000]);
    let steady = clock(Kind::Abort);
    assert_eq!((times.map(|at| steady.latest(at)), times.map(|at| steady.earliest(at))), (times, times));
}
