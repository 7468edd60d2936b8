//! Each request with what it should leave, and then spoilt.

use super::{DEPLOY, KILL, RULE, TIMES, add_job, after, end_last, fault, repeat_last};
use crate::check::{Breach, Seen, check};
use crate::evidence::{Ending, Evidence, Execution, Row};
use crate::job::{MAX_ATTEMPTS, Millis, Rule};
use crate::request::{Answer, Request, Verb};
use crate::schedule::Kind;

const LAST: Millis = TIMES[3];

/// A request for the last run, which was sent and answered at `at`.
fn ask(evidence: &mut Evidence, verb: Verb, at: Millis, runs: usize) -> &mut Request {
    let answer = Some(Answer { seen: at, runs, run_key: None, outcome: String::new() });
    evidence.requests.push(Request { id: 7, sent: at, answer, ..Request::naming(verb, &evidence.history[3]) });
    evidence.requests.last_mut().unwrap()
}

/// Adds a successful run of the request 7, like the one at `index`.
fn add_manual(evidence: &mut Evidence, index: usize, started: Millis) {
    let key = format!("{}#manual-7", evidence.history[index].key);
    let ended = Some((started + 5, Ending::Succeeded));
    evidence.executions.push(Execution { key: key.clone(), started, ended, ..evidence.executions[index].clone() });
    evidence.history.push(Row { key: key.clone(), ..evidence.history[index].clone() });
    evidence.effects.insert(key, 1);
}

fn ask_to_run(evidence: &mut Evidence, verb: Verb, runs: usize) -> &mut Request {
    let request = ask(evidence, verb, 50_000, runs);
    request.answer.as_mut().unwrap().run_key = Some("tick@40000#manual-7".into());
    request.times = request.times.filter(|_| verb == Verb::Rerun);
    request
}

/// Has the last run fail all its attempts.
fn doom_last(evidence: &mut Evidence) {
    let call = Execution { ended: Some((LAST + 5, Ending::Failed)), ..evidence.executions[3].clone() };
    evidence.jobs[0].task.failures = MAX_ATTEMPTS;
    end_last(evidence, "failed", "handler_failed", LAST + 5);
    evidence.history[3].attempts = MAX_ATTEMPTS;
    evidence.executions.extend((1..=MAX_ATTEMPTS).map(|attempt| Execution { attempt, ..call.clone() }));
}

/// Has the doomed run succeed in one more attempt.
fn mend_last(evidence: &mut Evidence, revision: u32) {
    let (attempt, ended) = (MAX_ATTEMPTS + 1, Some((51_005, Ending::Succeeded)));
    evidence.executions.push(Execution { attempt, revision, started: 51_000, ended, ..evidence.executions[3].clone() });
    (evidence.history[3].state, evidence.history[3].reason) = ("succeeded".into(), String::new());
    evidence.effects.insert(evidence.history[3].key.clone(), 1);
}

#[test]
fn a_request_without_an_answer_is_reported() {
    assert_eq!(after(|evidence| ask(evidence, Verb::Cancel, 50_000, 0).answer = None), [Breach::NotFinal]);
}

#[test]
fn a_run_that_was_asked_for_must_exist_once_and_have_its_payload() {
    let run = |is_asked: bool, is_made: bool, revision| {
        after(|evidence| {
            if is_asked {
                ask_to_run(evidence, Verb::Run, 1).revision = Some(9);
            }
            if is_made {
                add_manual(evidence, 3, 50_000);
                evidence.executions[4].revision = revision;
            }
        })
    };
    assert_eq!(run(true, true, 9), []);
    for (is_asked, is_made, revision) in [(true, true, 0), (true, false, 9), (false, true, 0)] {
        assert_eq!(run(is_asked, is_made, revision), [Breach::Request]);
    }
}

#[test]
fn a_rerun_must_have_every_step_and_each_must_follow_the_reruns_own_parent() {
    let rerun = |step_starts: Option<Millis>| {
        after(|evidence| {
            add_job(evidence, "step");
            evidence.jobs[1].parents.push("l/tick".into());
            evidence.executions[4..].iter_mut().for_each(|call| call.started += 5);
            ask_to_run(evidence, Verb::Rerun, 2);
            add_manual(evidence, 3, 50_000);
            step_starts.into_iter().for_each(|at| add_manual(evidence, 7, at));
        })
    };
    assert_eq!(rerun(Some(50_005)), []);
    assert_eq!(rerun(Some(50_004)), [Breach::Order]);
    assert_eq!(rerun(None), [Breach::Request]);
}

#[test]
fn a_dead_letter_runs_again_if_and_only_if_it_was_retried_or_backfilled() {
    for verb in [Verb::Retry, Verb::Backfill] {
        let retried = |asked: Option<Millis>, has_run: bool| {
            after(|evidence| {
                doom_last(evidence);
                asked.into_iter().for_each(|at| _ = ask(evidence, verb, at, 1));
                has_run.then(|| mend_last(evidence, 0));
            })
        };
        assert_eq!((retried(Some(50_000), true), retried(None, false)), (vec![], vec![]));
        for (asked, has_run) in [(Some(50_000), false), (Some(52_000), true), (None, true)] {
            assert_eq!(retried(asked, has_run), [Breach::Request]);
        }
    }
}

#[test]
fn only_a_step_of_the_databases_clock_excuses_a_refusal() {
    let refused = |kind| {
        after(|evidence| {
            doom_last(evidence);
            ask(evidence, Verb::Succeed, 50_000, 0);
            evidence.faults.push(fault(kind, 45_000, 55_000));
        })
    };
    assert_eq!((refused(Kind::StepBack), refused(KILL)), (vec![], vec![Breach::Request]));
}

#[test]
fn a_retry_must_carry_the_payload_that_it_was_given() {
    let carrying = |revision| {
        after(|evidence| {
            doom_last(evidence);
            ask(evidence, Verb::Retry, 50_000, 1).revision = Some(9);
            mend_last(evidence, revision);
        })
    };
    assert_eq!((carrying(9), carrying(0)), (vec![], vec![Breach::Request]));
}

#[test]
fn a_backfill_must_run_each_occurrence_of_its_range_once_and_no_other() {
    let backfilled = |times, spoil: fn(&mut Evidence)| {
        after(|evidence| {
            evidence.jobs[0].edits[0].rule = Some(Rule { paused: true, ..RULE });
            ask(evidence, Verb::Backfill, 0, 4).times = Some(times);
            spoil(evidence);
        })
    };
    assert_eq!(backfilled((TIMES[0], LAST), |_| {}), []);
    assert_eq!(backfilled((TIMES[0], LAST), super::lose_last), [Breach::Request]);
    assert_eq!(backfilled((TIMES[0], LAST), |evidence| _ = repeat_last(evidence)), [Breach::NeedlessDuplicate]);
    assert_eq!(backfilled((TIMES[1], LAST), |_| {}), [Breach::Disobeyed]);
}

#[test]
fn a_cancel_or_a_skip_must_be_obeyed_from_two_seconds_ahead_and_needs_a_request() {
    for (verb, state, reason) in
        [(Verb::Cancel, "cancelled", "cancel_requested"), (Verb::Skip, "skipped", "skip_requested")]
    {
        let obeyed = |evidence: &mut Evidence| {
            ask(evidence, verb, 38_000, 1);
            end_last(evidence, state, reason, 38_000);
        };
        assert_eq!(after(obeyed), []);
        assert_eq!(after(|evidence| end_last(evidence, state, reason, 38_000)), [Breach::Unexplained]);
        for runs in [0, 1] {
            assert_eq!(after(|evidence| _ = ask(evidence, verb, 38_000, runs)), [Breach::Request]);
        }
        assert_eq!(after(|evidence| _ = ask(evidence, verb, 38_001, 0)), []);
    }
}

#[test]
fn a_late_cancel_may_lose_to_a_success_but_a_skip_that_was_granted_may_not() {
    assert_eq!(after(|evidence| _ = ask(evidence, Verb::Cancel, 39_000, 1)), []);
    assert_eq!(after(|evidence| _ = ask(evidence, Verb::Skip, 39_000, 1)), [Breach::Request]);
    let ignored = |evidence: &mut Evidence| {
        ask(evidence, Verb::Cancel, 41_000, 1);
        evidence.history[3].state = "running".into();
    };
    assert_eq!(after(ignored), [Breach::NotFinal, Breach::Request]);
}

#[test]
fn a_cancel_must_stop_the_handler_before_a_drain_would() {
    let stopped = |at: Option<Millis>, kind| {
        after(|evidence| {
            let call = Execution { ended: at.map(|at| (at, Ending::Stopped)), ..evidence.executions[3].clone() };
            ask(evidence, Verb::Cancel, 41_000, 1);
            end_last(evidence, "cancelled", "cancel_requested", 41_000);
            evidence.executions.push(call);
            evidence.faults.push(fault(kind, 41_000, 42_000));
        })
    };
    assert_eq!(stopped(Some(61_000), DEPLOY), []);
    for at in [Some(61_001), None] {
        assert_eq!((stopped(at, DEPLOY), stopped(at, KILL)), (vec![Breach::Request], vec![]));
    }
}

#[test]
fn a_mark_and_a_discard_must_go_with_their_requests() {
    let dead_letter = |verb, is_asked: bool, is_done: bool| {
        after(|evidence| {
            doom_last(evidence);
            is_asked.then(|| ask(evidence, verb, 50_000, 1));
            let row = &mut evidence.history[3];
            match verb {
                Verb::Succeed if is_done => (row.state, row.reason) = ("succeeded".into(), "marked_succeeded".into()),
                _ => row.discarded = is_done,
            }
        })
    };
    for verb in [Verb::Succeed, Verb::Discard] {
        assert_eq!(dead_letter(verb, true, true), []);
        assert_eq!(dead_letter(verb, true, false), [Breach::Request]);
    }
    assert_eq!(dead_letter(Verb::Discard, false, true), [Breach::Request]);
    assert_eq!(dead_letter(Verb::Succeed, false, true), [Breach::Effects, Breach::Misrecorded]);
}

#[test]
fn only_a_request_that_did_something_counts_as_a_case() {
    let mut evidence = super::clean();
    assert!(Seen::ALL.iter().all(|(seen, _)| check(&evidence).cases(*seen) == 0));
    for runs in [0, 1] {
        ask(&mut evidence, Verb::Cancel, 39_000, runs);
        assert_eq!(check(&evidence).cases(Seen::Request(Verb::Cancel)), runs);
    }
}
