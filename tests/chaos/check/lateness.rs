//! How late a fault made the timed jobs' handlers start.

use super::Case;
use crate::evidence::{Ending, Evidence, Execution, Struck};
use crate::job::{Job, Millis};
use crate::timed::is_timed;

/// The worst of each sort of start, and its job. `None` if there was no such start.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Lateness<'a> {
    /// Of runs that wait only for their time.
    pub(crate) plain: Option<(Millis, &'a str)>,
    /// Of runs that wait for a tracker to hear of another call's end, from that end or their time if that is later.
    pub(crate) dependent: Option<(Millis, &'a str)>,
    /// Of runs that a lost worker had in hand, from the fault.
    pub(crate) in_hand: Option<(Millis, &'a str)>,
}

/// For each fault that struck alone, the starts from its beginning until the next fault's.
///
/// The time of an outage itself does not count.
pub(crate) fn of_faults(evidence: &Evidence) -> Vec<(&Struck, Lateness<'_>)> {
    let case = Case::new(evidence);
    let of = |fault: &Struck| {
        let next = evidence.faults.iter().map(|other| other.began).filter(|at| *at > fault.began).min();
        let from = if fault.kind.is_outage() { fault.ended } else { fault.began };
        let mut worst = Lateness::default();
        for call in &evidence.executions {
            if !(from..next.unwrap_or(Millis::MAX)).contains(&call.started) {
                continue;
            }
            let Some(job) = case.jobs.get(&call.job).filter(|job| is_timed(job)) else { continue };
            let before = case.calls(&call.key).iter().rfind(|other| other.started < call.started);
            let is_retry = before.is_some_and(|before| matches!(before.ended, Some((_, Ending::Failed))));
            // A worker may die between its claim and the handler's start.
            let was_taken_back = evidence.deaths.contains_key(&call.key) && call.delivery > 1 && !is_retry;
            let is_in_hand = was_taken_back || before.is_some_and(|before| before.ended.is_none());
            // A duplicate of a run that has been done keeps nobody waiting.
            if before.is_some() && !is_retry && !is_in_hand {
                continue;
            }
            let due = call.fire_at.max(job.edits[0].acked).max(from);
            let (sort, ready) = match awaited(&case, job, call) {
                _ if is_in_hand => (&mut worst.in_hand, from),
                Some(end) => (&mut worst.dependent, due.max(end)),
                None => (&mut worst.plain, due),
            };
            *sort = (*sort).max(Some((call.started - ready, call.job.as_str())));
        }
        worst
    };
    evidence.faults.iter().filter(|fault| fault.alone).map(|fault| (fault, of(fault))).collect()
}

/// The last end that `call` had to wait for: of a parent, of a failed attempt, of an earlier stage of its MapReduce,
/// or of the run ahead in its queue.
fn awaited(case: &Case, job: &Job, call: &Execution) -> Option<Millis> {
    let is_queued = job.overlap == "queue" || job.routing_key.is_some();
    let is_awaited = |other: &&&Execution| {
        let is_earlier_stage = other.job != call.job || other.handler != call.handler || other.key == call.key;
        (other.fire_at == call.fire_at && is_earlier_stage) || (is_queued && other.fire_at < call.fire_at)
    };
    let calls = job.parents.iter().chain([&call.job]).filter_map(|job| case.calls_by_job.get(job.as_str())).flatten();
    calls.filter(is_awaited).filter_map(|other| Some(other.ended?.0)).filter(|end| *end <= call.started).max()
}

#[test]
fn a_step_is_late_from_its_parents_end_and_a_dead_workers_run_is_counted_apart() {
    use crate::job::Timing;
    use crate::schedule::{Kind, Role};

    let job = |name: &str| Job::new("l", name, Timing::Every { period: 1_000, from: 0 });
    let call = |name: &str, fire_at: Millis, started: Millis, ends: bool| Execution {
        key: format!("{name}@{fire_at}"),
        job: format!("l/{name}"),
        fire_at,
        started,
        ended: ends.then_some((started + 100, Ending::Succeeded)),
        ..Execution::default()
    };
    let fault = |kind, alone, began| Struck { kind, alone, began, ended: began + 3_000, election: None };
    let evidence = Evidence {
        jobs: vec![job("timed-root"), Job { parents: vec!["l/timed-root".into()], ..job("timed-step") }, job("other")],
        faults: vec![fault(Kind::Kill(Role::Worker), true, 1_050), fault(Kind::Abort, false, 20_000)],
        executions: vec![
            call("timed-root", 1_000, 1_010, false),
            call("timed-root", 2_000, 2_700, true),
            call("timed-step", 2_000, 3_200, true),
            call("timed-root", 1_000, 12_050, true),
            call("timed-step", 1_000, 12_200, true),
            call("other", 2_000, 15_000, true),
            call("timed-root", 19_000, 25_000, true),
        ],
        ..Evidence::default()
    };
    let found: Vec<_> = of_faults(&evidence).into_iter().map(|(_, lateness)| lateness).collect();
    let (root, step) = ("l/timed-root", "l/timed-step");
    assert_eq!(
        found,
        [Lateness { plain: Some((700, root)), dependent: Some((400, step)), in_hand: Some((11_000, root)) }]
    );
}
