//! Whether a flood in one line held up the others.
//!
//! It asks for an order and not for a time, so a slow machine makes no finding.

use super::{Breach, Case, Verdict};
use crate::evidence::Probe;
use crate::flood;
use crate::load::QUIET_LINE;
use crate::report::stamp;
use crate::schedule::Kind;

/// A probe that was due before a quarter of a flood had started must be done before the last of the flood starts.
pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    for fault in case.evidence.faults.iter().filter(|fault| fault.kind == Kind::Flood && fault.alone) {
        let prefix = format!("{QUIET_LINE}/{}", flood::prefix(fault.began));
        let calls: Vec<_> = case.evidence.executions.iter().filter(|call| call.job.starts_with(&prefix)).collect();
        let Some(last) = calls.last() else { continue };
        let early = fault.began..=calls[calls.len() / 4].started;
        let waited = |probe: &&Probe| early.contains(&probe.due) && probe.done.is_none_or(|done| done > last.started);
        for probe in case.evidence.probes.iter().filter(waited) {
            verdict.report(Breach::HeldUp, format!("{probe:?} waited for the flood of {}", stamp(fault.began)));
        }
    }
}

#[test]
fn a_probe_that_waits_behind_another_lines_flood_is_found() {
    use crate::evidence::{Evidence, Execution, Struck};

    let held_up = |done| {
        let job = |index: i64| format!("{QUIET_LINE}/{}{index}", flood::prefix(100));
        let call = |index| Execution { job: job(index), started: 200 + 100 * index, ..Execution::default() };
        let evidence = Evidence {
            faults: vec![Struck { kind: Kind::Flood, alone: true, began: 100, ended: 1_000, election: None }],
            executions: (0..8).map(call).collect(),
            probes: vec![Probe { line: "l", written: 300, due: 300, done }],
            ..Evidence::default()
        };
        super::check(&evidence).count(Breach::HeldUp)
    };
    assert_eq!([Some(850), Some(950), None].map(held_up), [0, 1, 1]);
}
