//! The checker can fail: each test spoils clean evidence in one way.

mod features;
mod requests;

use std::collections::BTreeSet;

use super::recovery::time_to_recover;
use super::{Breach, check};
use crate::evidence::{Checkpoint, Ending, Evidence, Execution, Probe, Row, Struck};
use crate::job::{Calendar, Edit, Job, Millis, Rule, Timing};
use crate::schedule::{Kind, Role, Server};
use crate::sdk::{MIXED_LINE, Sdk};
use crate::small_line::{DRAIN_TIMEOUT, EXPORT, SMALL_LINE};

const TIMES: [Millis; 4] = [10_000, 20_000, 30_000, 40_000];
const DEPLOY: Kind = Kind::Restart(Role::Worker);
const KILL: Kind = Kind::Kill(Role::Worker);
const RULE: Rule =
    Rule { timing: Timing::Every { period: 10_000, from: 10_000 }, until: Some(40_000), paused: false, revision: 0 };

/// One job whose four runs went well.
fn clean() -> Evidence {
    let mut evidence = Evidence::default();
    add_job(&mut evidence, "tick");
    evidence
}

fn add_job(evidence: &mut Evidence, name: &str) {
    add_job_in(evidence, "l", name);
}

fn add_job_in(evidence: &mut Evidence, line: &'static str, name: &str) {
    let job = Job { edits: vec![Edit { sent: 0, acked: 1, rule: Some(RULE) }], ..Job::new(line, name, RULE.timing) };
    evidence.versions.insert(job.id(), vec![0]);
    for fire_at in TIMES {
        let (key, job) = (format!("{name}@{fire_at}"), job.id());
        evidence.effects.insert(key.clone(), 1);
        evidence.executions.push(Execution {
            key: key.clone(),
            job: job.clone(),
            fire_at,
            started: fire_at,
            ended: Some((fire_at + 5, Ending::Succeeded)),
            ..Execution::default()
        });
        let (kind, state) = ("job".into(), "succeeded".into());
        evidence.history.push(Row { key, job, fire_at, kind, state, finished_at: Some(fire_at + 5), ..Row::default() });
    }
    evidence.jobs.push(job);
}

/// The breaches that the checker finds after `spoil`.
fn after(spoil: impl FnOnce(&mut Evidence)) -> Vec<Breach> {
    let mut evidence = clean();
    spoil(&mut evidence);
    evidence.executions.sort_by_key(|call| call.started);
    let breaches: BTreeSet<_> = check(&evidence).findings.iter().map(|finding| finding.breach).collect();
    breaches.into_iter().collect()
}

/// Makes the last run one that never reached a handler.
fn end_last(evidence: &mut Evidence, state: &str, reason: &str, at: Millis) {
    evidence.executions.pop();
    let row = &mut evidence.history[3];
    evidence.effects.remove(&row.key);
    (row.state, row.reason, row.finished_at) = (state.into(), reason.into(), Some(at));
}

fn lose_last(evidence: &mut Evidence) {
    end_last(evidence, "", "", 0);
    evidence.history.pop();
}

fn repeat_last(evidence: &mut Evidence) -> &mut Execution {
    let again = Execution { started: 45_000, delivery: 2, ..evidence.executions[3].clone() };
    evidence.executions.push(again);
    &mut evidence.executions[4]
}

/// An edit that a scanner has read.
fn edit(evidence: &mut Evidence, at: Millis, rule: Option<Rule>) {
    evidence.jobs[0].edits.push(Edit { sent: at - 1, acked: at, rule });
    evidence.versions.get_mut("l/tick").unwrap().push(at - 1);
}

fn fault(kind: Kind, began: Millis, ended: Millis) -> Struck {
    Struck { kind, alone: true, began, ended, election: None }
}

/// Ends the first call with `ending`, and has its run succeed in another call, of 3 ms.
fn repeat_first(evidence: &mut Evidence, ending: Ending, started: Millis) {
    let ended = Some((started + 3, Ending::Succeeded));
    let again = Execution { started, ended, delivery: 2, ..evidence.executions[0].clone() };
    evidence.executions[0].ended = Some((10_005, ending));
    evidence.executions.push(again);
}

/// The breaches after `spoil` and a fault of `kind`, when two jobs of the small line share a routing key.
///
/// Unspoilt, their first runs take 10,000 to 10,005 and 10,010 to 10,015, on different workers.
fn routed(kind: Kind, spoil: impl FnOnce(&mut Evidence)) -> Vec<Breach> {
    after(|evidence| {
        *evidence = Evidence::default();
        for name in ["tick", "tock"] {
            add_job_in(evidence, SMALL_LINE, name);
        }
        evidence.jobs.iter_mut().for_each(|job| job.routing_key = Some("key"));
        for call in &mut evidence.executions[4..] {
            call.worker = "other".into();
            (call.started, call.ended) = (call.fire_at + 10, Some((call.fire_at + 15, Ending::Succeeded)));
        }
        evidence.faults.push(fault(kind, 9_000, 11_000));
        spoil(evidence);
    })
}

fn checkpoint(run: &str, step: u32) -> Checkpoint {
    Checkpoint { run: run.into(), delivery: 1, step }
}

/// The breaches after a fault of `kind`, when a call has saved step 2, has tried step 3, and its retry gets `given`.
fn resuming(kind: Kind, given: Option<Checkpoint>) -> Vec<Breach> {
    after(|evidence| {
        repeat_last(evidence).resumed = given;
        let first = &mut evidence.executions[3];
        first.ended = Some((40_005, Ending::Failed));
        first.tried = (1..=3).map(|step| (40_001, checkpoint("tick@40000", step))).collect();
        first.saved = Some(checkpoint("tick@40000", 2));
        evidence.faults.push(fault(kind, 40_002, 41_000));
    })
}

#[test]
fn clean_evidence_has_no_finding() {
    let verdict = check(&clean());
    assert_eq!((verdict.findings.len(), verdict.runs, verdict.occurrences, verdict.duplicates), (0, 4, 4, 0));
}

#[test]
fn a_lost_run_is_reported_whatever_the_faults() {
    assert_eq!(after(lose_last), [Breach::Missed]);
    let killed = |evidence: &mut Evidence| {
        lose_last(evidence);
        evidence.faults.push(fault(Kind::KillBoth(Role::Scanner), 0, 50_000));
    };
    assert_eq!(after(killed), [Breach::Missed]);
}

#[test]
fn a_run_one_millisecond_early_is_reported() {
    assert_eq!(after(|evidence| evidence.executions[1].started -= 1), [Breach::Early]);
}

#[test]
fn a_doubled_a_missing_and_a_stray_effect_are_reported() {
    for (key, count) in [("tick@10000", 2), ("tick@10000", 0), ("other", 1)] {
        assert_eq!(after(|evidence| evidence.effects.extend([(key.into(), count)])), [Breach::Effects]);
    }
}

#[test]
fn a_stuck_run_and_an_exit_are_reported() {
    assert_eq!(after(|evidence| evidence.history[0].state = "running".into()), [Breach::NotFinal]);
    assert_eq!(after(|evidence| evidence.exits.push("tracker-0 ended".into())), [Breach::Exit]);
}

#[test]
fn a_history_that_the_handlers_contradict_is_reported() {
    assert_eq!(after(|evidence| evidence.executions[0].ended = None), [Breach::Misrecorded]);
    assert_eq!(after(|evidence| drop(evidence.history.pop())), [Breach::Misrecorded]);
}

#[test]
fn a_duplicate_needs_a_harsh_fault_and_the_same_key() {
    let with = |kind, key: &str| {
        after(|evidence| {
            repeat_last(evidence).key = key.into();
            evidence.faults.push(fault(kind, 40_002, 41_000));
        })
    };
    assert_eq!(with(Kind::Kill(Role::Worker), "tick@40000"), []);
    assert_eq!(with(Kind::Restart(Role::Worker), "tick@40000"), [Breach::NeedlessDuplicate]);
    assert!(with(Kind::Kill(Role::Worker), "another").contains(&Breach::OtherKey));
}

#[test]
fn a_retry_is_no_duplicate() {
    let retried = |evidence: &mut Evidence| {
        repeat_last(evidence);
        evidence.executions[3].ended = Some((40_005, Ending::Failed));
    };
    assert_eq!(after(retried), []);
}

#[test]
fn an_edit_must_be_obeyed_from_two_seconds_ahead() {
    let moved = Timing::Every { period: 7_000, from: 10_000 };
    let rules = [
        Rule { paused: true, ..RULE },
        Rule { revision: 1, ..RULE },
        Rule { timing: moved, until: Some(37_000), ..RULE },
    ];
    for rule in rules.map(Some).into_iter().chain([None]) {
        assert_eq!(after(|evidence| edit(evidence, 38_000, rule)), [Breach::Disobeyed], "{rule:?}");
        assert_eq!(after(|evidence| edit(evidence, 38_001, rule)), [], "{rule:?}");
    }
}

#[test]
fn both_definitions_firing_and_neither_are_reported() {
    let racing = |spoil: fn(&mut Evidence)| {
        after(|evidence| {
            edit(evidence, 39_500, Some(Rule { revision: 1, ..RULE }));
            evidence.faults.push(fault(Kind::Kill(Role::Dispatcher), 39_000, 41_000));
            spoil(evidence);
        })
    };
    assert_eq!(racing(|evidence| evidence.executions[3].revision = 1), []);
    assert_eq!(racing(|evidence| repeat_last(evidence).revision = 1), [Breach::BothOrNeither]);
    assert_eq!(racing(|evidence| end_last(evidence, "cancelled", "job_changed", 39_600)), [Breach::BothOrNeither]);
    assert_eq!(racing(lose_last), [Breach::BothOrNeither]);
}

#[test]
fn an_unread_edit_is_excused_only_if_the_scanner_had_no_chance_to_read_it() {
    let unread = |probe_done| {
        after(|evidence| {
            lose_last(evidence);
            evidence.jobs[0].edits.push(Edit { sent: 33_000, acked: 33_001, rule: Some(Rule { revision: 1, ..RULE }) });
            edit(evidence, 45_000, Some(Rule { revision: 2, ..RULE }));
            evidence.probes.push(Probe { line: "l", written: 35_000, due: 35_000, done: Some(probe_done) });
        })
    };
    assert_eq!(unread(46_000), []);
    assert_eq!(unread(36_000), [Breach::Missed]);
}

#[test]
fn a_skip_a_cancel_or_a_failure_needs_a_true_reason() {
    let endings = [("skipped", "misfire"), ("skipped", "overlap"), ("skipped", ""), ("cancelled", "replaced")];
    let more = [("failed", "handler_failed"), ("failed", "worker_lost"), ("skipped", "parent_failed")];
    for (state, reason) in endings.into_iter().chain(more) {
        assert_eq!(after(|evidence| end_last(evidence, state, reason, 41_000)), [Breach::Unexplained], "{reason}");
    }
    let late = |misfire| {
        after(|evidence| {
            evidence.jobs[0].misfire = misfire;
            end_last(evidence, "skipped", "misfire", 101_000);
        })
    };
    assert_eq!((late("skip"), late("catch_up")), (vec![], vec![Breach::Unexplained]));
}

#[test]
fn a_misfire_has_an_effect_only_if_its_reports_were_deleted() {
    let misfired = |kind, at, was_started, effects| {
        after(|evidence| {
            evidence.jobs[0].misfire = "skip";
            let row = &mut evidence.history[3];
            (row.state, row.reason) = ("skipped".into(), "misfire".into());
            (row.finished_at, row.was_started) = (Some(101_000), was_started);
            evidence.effects.insert(row.key.clone(), effects);
            evidence.faults.push(fault(kind, at, at + 200));
        })
    };
    assert_eq!(misfired(Kind::TopicsDeleted, 41_000, false, 1), []);
    assert_eq!(misfired(Kind::TopicsDeleted, 41_000, false, 2), [Breach::Effects], "twice");
    assert_eq!(misfired(Kind::TopicsDeleted, 41_000, true, 1), [Breach::Effects], "the ledger knew of the start");
    assert_eq!(misfired(Kind::TopicsDeleted, 1_000, false, 1), [Breach::Effects], "long before it ran");
    assert_eq!(misfired(Kind::TopicsDeleted, 102_000, false, 1), [Breach::Effects], "after it was skipped");
    assert_eq!(
        misfired(Kind::ServerCrash(Server::Kafka), 41_000, false, 1),
        [Breach::Effects],
        "a crash loses nothing"
    );
}

#[test]
fn a_run_on_a_day_off_is_reported() {
    let calendar = |day| Some(Calendar { name: "days", working_days: [day].into() });
    assert_eq!(after(|evidence| evidence.jobs[0].calendar = calendar(0)), []);
    assert_eq!(after(|evidence| evidence.jobs[0].calendar = calendar(1)), [Breach::Disobeyed]);
}

#[test]
fn a_success_without_its_subtasks_is_reported() {
    assert_eq!(after(|evidence| evidence.jobs[0].task.subtasks = 2), [Breach::Missed]);
}

#[test]
fn an_overlap_and_a_step_before_its_parent_are_reported() {
    let overlapping = |evidence: &mut Evidence| {
        evidence.jobs[0].overlap = "queue";
        evidence.executions[0].ended = Some((20_001, Ending::Succeeded));
    };
    let hasty = |evidence: &mut Evidence| {
        add_job(evidence, "step");
        evidence.jobs[1].parents.push("l/tick".into());
    };
    assert_eq!((after(overlapping), after(hasty)), (vec![Breach::Order], vec![Breach::Order]));
}

#[test]
fn a_priority_or_a_tenant_that_is_not_the_jobs_is_reported() {
    assert_eq!(after(|evidence| evidence.executions[0].priority = 1), [Breach::Disobeyed]);
    assert_eq!(after(|evidence| evidence.executions[0].tenant = Some("shop".into())), [Breach::Disobeyed]);
    assert_eq!(after(|evidence| evidence.history[0].priority = 1), [Breach::Misrecorded]);
    assert_eq!(after(|evidence| evidence.history[0].tenant = "shop".into()), [Breach::Misrecorded]);
}

#[test]
fn runs_over_a_tenants_limit_or_over_the_shared_one_are_reported() {
    let at_once = |tenants: &[&'static str]| {
        after(|evidence| {
            for (index, &tenant) in tenants.iter().enumerate() {
                add_job(evidence, &format!("export-{index}"));
                evidence.jobs[index + 1].tenant = Some(tenant);
                let first = (index + 1) * TIMES.len();
                evidence.history[first..].iter_mut().for_each(|row| row.tenant = tenant.into());
                for call in &mut evidence.executions[first..] {
                    (call.handler, call.tenant) = (EXPORT.into(), Some(tenant.into()));
                }
            }
        })
    };
    assert_eq!(at_once(&["a", "a", "b"]), []);
    assert_eq!(at_once(&["a", "a", "a"]), [Breach::Order]);
    assert_eq!(at_once(&["a", "a", "b", "b"]), [Breach::Order]);
}

#[test]
fn a_swap_in_a_routing_key_needs_a_harsh_fault() {
    let swap = |evidence: &mut Evidence| {
        let first = &mut evidence.executions[0];
        (first.started, first.ended) = (10_020, Some((10_025, Ending::Succeeded)));
    };
    assert_eq!(routed(DEPLOY, |_| {}), []);
    assert_eq!(routed(DEPLOY, swap), [Breach::Order]);
    assert_eq!(routed(KILL, swap), []);
}

#[test]
fn a_failed_run_lets_later_ones_of_its_key_pass_but_a_drained_one_does_not() {
    let again = |ending, started| routed(DEPLOY, |evidence| repeat_first(evidence, ending, started));
    assert_eq!(again(Ending::Failed, 10_020), []);
    assert_eq!(again(Ending::Stopped, 10_006), []);
    assert_eq!(again(Ending::Stopped, 10_020), [Breach::Order]);
}

#[test]
fn an_overlap_in_a_routing_key_is_reported_unless_a_run_may_have_been_given_up_on() {
    assert_eq!(routed(DEPLOY, |evidence| repeat_first(evidence, Ending::Failed, 10_012)), [Breach::Order]);
    let until = |end| routed(KILL, |evidence| evidence.executions[0].ended = Some((end, Ending::Succeeded)));
    assert_eq!(until(10_012), [Breach::Order]);
    assert_eq!(until(17_000), []);
}

#[test]
fn a_stopped_call_may_start_again_only_after_the_small_lines_drain_timeout() {
    let stopped = |line, kind, began| {
        after(|evidence| {
            *evidence = Evidence::default();
            add_job_in(evidence, line, "tick");
            repeat_first(evidence, Ending::Stopped, 10_020);
            evidence.faults.push(fault(kind, began, 11_000));
        })
    };
    let in_time = 10_005 - DRAIN_TIMEOUT;
    assert_eq!(stopped(SMALL_LINE, DEPLOY, in_time), []);
    assert_eq!(stopped(SMALL_LINE, DEPLOY, in_time + 1), [Breach::NeedlessDuplicate]);
    assert_eq!(stopped(SMALL_LINE, Kind::Restart(Role::Tracker), in_time), [Breach::NeedlessDuplicate]);
    assert_eq!(stopped("l", DEPLOY, in_time), [Breach::NeedlessDuplicate]);
}

#[test]
fn losing_an_acknowledged_checkpoint_needs_a_harsh_fault() {
    for step in [2, 3] {
        assert_eq!(resuming(DEPLOY, Some(checkpoint("tick@40000", step))), []);
    }
    for given in [None, Some(checkpoint("tick@40000", 1))] {
        assert_eq!(resuming(DEPLOY, given.clone()), [Breach::Checkpoint]);
        assert_eq!(resuming(KILL, given), []);
    }
}

#[test]
fn a_checkpoint_that_the_run_never_tried_to_save_is_reported_whatever_the_faults() {
    for given in [checkpoint("tick@40000", 4), checkpoint("tick@30000", 2)] {
        assert_eq!(resuming(KILL, Some(given)), [Breach::Checkpoint]);
    }
}

#[test]
fn an_sdk_that_ran_none_of_the_mixed_lines_shared_runs_is_reported() {
    let mixed = |spoil: fn(&mut Evidence)| {
        after(|evidence| {
            add_job_in(evidence, MIXED_LINE, "shared");
            evidence.executions.iter_mut().zip(Sdk::ALL.into_iter().cycle()).for_each(|(call, sdk)| call.sdk = sdk);
            spoil(evidence);
        })
    };
    assert_eq!(mixed(|_| {}), []);
    assert_eq!(mixed(|evidence| evidence.executions[7].sdk = Sdk::Java), [Breach::IdleSdk]);
    assert_eq!(mixed(|evidence| evidence.jobs[1].task.aborts = true), [Breach::IdleSdk]);
    assert!(mixed(|evidence| evidence.jobs[1].broadcast = true).contains(&Breach::IdleSdk));
}

#[test]
fn a_surviving_twin_does_not_hide_the_time_to_recover() {
    // Every other probe is the dead one's, and waits until 17 s.
    let done = |due: Millis| if due % 1_000 == 0 && due >= 10_000 { due.max(17_000) } else { due + 100 };
    let probe = |due| Probe { line: "l", written: due, due, done: Some(done(due)) };
    let mut probes: Vec<Probe> = (0..40).map(|index| probe(index * 500)).collect();
    let kill = fault(Kind::Kill(Role::Dispatcher), 10_000, 10_050);
    assert_eq!(time_to_recover(&kill, &probes), Some(7_000));
    assert_eq!(time_to_recover(&fault(Kind::Cut(Server::Kafka), 10_000, 15_000), &probes), Some(2_000));
    assert_eq!(time_to_recover(&fault(Kind::Restart(Role::Scanner), 1_000, 2_000), &probes), Some(100));
    probes[22].done = None;
    assert_eq!(time_to_recover(&kill, &probes), None);
}
