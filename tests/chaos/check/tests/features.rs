//! Fixed delays, jitter, timeouts, rates, calendars and conditions, kept and then broken.

use super::{KILL, RULE, TIMES, add_job, after, edit, end_last, fault, lose_last, repeat_first};
use crate::check::Breach;
use crate::evidence::{Ending, Evidence, Probe};
use crate::job::{Calendar, Edit, MAX_ATTEMPTS, Millis, Rule, Timing};
use crate::rust_line::{FICKLE, HANGS, RATES};

/// The breaches after `spoil`, when each run is due a fixed delay after the end of the last.
fn delayed(spoil: impl FnOnce(&mut Evidence)) -> Vec<Breach> {
    after(|evidence| {
        evidence.jobs[0].edits[0].rule = Some(Rule { timing: Timing::Delay { delay: 9_995, from: 10_000 }, ..RULE });
        evidence.history.iter_mut().for_each(|row| row.version = 1);
        spoil(evidence);
    })
}

#[test]
fn a_fixed_delay_counts_exactly_from_the_end_of_the_last_run_unless_the_job_was_edited() {
    let ending = |at, version| {
        delayed(|evidence| (evidence.history[0].finished_at, evidence.history[1].version) = (Some(at), version))
    };
    assert_eq!((ending(10_005, 1), ending(10_004, 2)), (vec![], vec![]));
    for (at, version) in [(10_004, 1), (10_006, 1), (10_006, 2)] {
        assert_eq!(ending(at, version), [Breach::Pace]);
    }
    assert_eq!(delayed(|evidence| evidence.executions[0].ended = Some((20_001, Ending::Succeeded))), [Breach::Pace]);
}

#[test]
fn a_fixed_delay_that_stops_or_outlives_its_job_is_reported() {
    let stopped = |written| {
        delayed(|evidence| {
            lose_last(evidence);
            evidence.probes.push(Probe { line: "l", written, due: written, done: Some(written) });
        })
    };
    assert_eq!((stopped(70_000), stopped(70_001)), (vec![], vec![Breach::Missed]));
    let ended = |evidence: &mut Evidence| {
        let rule = evidence.jobs[0].rule().map(|rule| Rule { until: Some(39_000), ..rule });
        edit(evidence, 35_000, rule);
    };
    assert_eq!(delayed(ended), [Breach::Disobeyed]);
}

#[test]
fn runs_that_ignore_their_jitter_are_reported() {
    let late_by = |delay: Millis| {
        after(|evidence| {
            let (call, row) = (evidence.executions[0].clone(), evidence.history[0].clone());
            *evidence = Evidence { jobs: evidence.jobs.clone(), ..Evidence::default() };
            evidence.jobs[0].jitter = Some(4_000);
            evidence.jobs[0].edits[0].rule = Some(Rule { until: Some(80_000), ..RULE });
            for fire_at in (1..=8).map(|index| index * 10_000) {
                let (mut call, mut row, key) = (call.clone(), row.clone(), format!("tick@{fire_at}"));
                (call.key, call.fire_at, call.started) = (key.clone(), fire_at, fire_at + delay);
                (row.key, row.fire_at) = (key.clone(), fire_at);
                evidence.effects.insert(key, 1);
                evidence.executions.push(call);
                evidence.history.push(row);
            }
        })
    };
    assert_eq!((late_by(100), late_by(99)), (vec![], vec![Breach::Pace]));
}

#[test]
fn an_attempt_must_have_its_whole_timeout_and_only_a_job_with_one_may_time_out() {
    let retried_at = |started| {
        after(|evidence| {
            (evidence.jobs[0].timeout, evidence.jobs[0].task.failures) = (Some(1_000), 1);
            (evidence.executions[0].handler, evidence.executions[0].attempt) = (HANGS.into(), 1);
            repeat_first(evidence, Ending::Stopped, started);
            evidence.executions[4].attempt = 2;
        })
    };
    assert_eq!((retried_at(11_000), retried_at(10_999)), (vec![], vec![Breach::Pace]));
    let timed_out = |timeout, attempts| {
        after(|evidence| {
            (evidence.jobs[0].timeout, evidence.history[3].attempts) = (timeout, attempts);
            end_last(evidence, "failed", "timed_out", 45_000);
        })
    };
    assert_eq!(timed_out(Some(1_000), MAX_ATTEMPTS), []);
    assert_eq!(timed_out(Some(1_000), 1), [Breach::Unexplained]);
    assert_eq!(timed_out(None, MAX_ATTEMPTS), [Breach::Unexplained]);
}

#[test]
fn runs_over_a_rate_are_reported_whatever_the_faults_but_not_those_that_a_stall_has_bunched() {
    // Six runs at each fire time, which are released `gap` apart and all start with the last.
    let six = |handler: &str, tenants: [&'static str; 2], gap: Millis| {
        after(|evidence| {
            evidence.faults.push(fault(KILL, 0, 50_000));
            for index in 0..6 {
                add_job(evidence, &format!("paced-{index}"));
                let (tenant, first) = (tenants[index % 2], (index + 1) * TIMES.len());
                evidence.jobs[index + 1].tenant = Some(tenant);
                for row in &mut evidence.history[first..] {
                    (row.tenant, row.released_at) = (tenant.into(), Some(row.fire_at + index as Millis * gap));
                }
                for call in &mut evidence.executions[first..] {
                    (call.handler, call.tenant) = (handler.into(), Some(tenant.into()));
                    call.started += 5 * gap;
                }
            }
        })
    };
    let [shared, each] = RATES.map(|rate| rate.handler);
    assert_eq!((six(shared, ["a", "b"], 200), six(shared, ["a", "b"], 100)), (vec![], vec![Breach::Pace]));
    assert_eq!((six(each, ["a", "b"], 0), six(each, ["a", "a"], 0)), (vec![], vec![Breach::Pace]));
}

#[test]
fn a_new_holiday_must_be_obeyed_and_its_removal_must_bring_the_runs_back() {
    let edited = |edits: &[(Millis, bool)], spoil: fn(&mut Evidence)| {
        after(|evidence| {
            let job = &mut evidence.jobs[0];
            job.calendar = Some(Calendar { name: "days", working_days: [0].into() });
            let edit = |&(at, paused)| Edit { sent: at - 1, acked: at, rule: Some(Rule { paused, ..RULE }) };
            job.edits.extend(edits.iter().map(edit));
            spoil(evidence);
        })
    };
    let withdraw: fn(&mut Evidence) = |evidence| end_last(evidence, "cancelled", "non_working_day", 32_100);
    assert_eq!(edited(&[(32_000, true)], withdraw), []);
    assert_eq!(edited(&[(32_000, true)], |_| {}), [Breach::Disobeyed]);
    let and_back = [(32_000, true), (37_000, false), (45_000, true)];
    assert_eq!(edited(&and_back, |_| {}), []);
    assert_eq!(edited(&and_back, withdraw), [Breach::BothOrNeither]);
    assert_eq!(edited(&and_back[..2], lose_last), [Breach::Missed]);
}

#[test]
fn a_late_run_may_be_withdrawn_with_a_stale_time_but_only_by_an_edit_of_that_kind() {
    let withdrawn = |reason, deleted_at| {
        after(|evidence| {
            edit(evidence, deleted_at, None);
            end_last(evidence, "cancelled", reason, 42_000);
        })
    };
    assert_eq!(withdrawn("job_deleted", 62_000), []);
    assert_eq!(withdrawn("job_paused", 62_000), [Breach::BothOrNeither]);
    assert_eq!(withdrawn("job_deleted", 73_000), [Breach::BothOrNeither]);
}

#[test]
fn a_schedule_owes_nothing_before_its_insert() {
    let inserted = |acked| {
        after(|evidence| {
            evidence.jobs[0].edits[0].acked = acked;
            evidence.effects.remove(&evidence.history.remove(0).key);
            evidence.executions.remove(0);
        })
    };
    assert_eq!((inserted(10_001), inserted(10_000)), (vec![], vec![Breach::Missed]));
}

#[test]
fn nothing_to_do_and_giving_up_need_a_handler_that_said_so() {
    for (state, reason, ending) in
        [("skipped", "nothing_to_do", Ending::NothingToDo), ("failed", "failed_permanently", Ending::GaveUp)]
    {
        assert_eq!(after(|evidence| end_parent(evidence, state, reason, ending)), []);
        assert_eq!(after(|evidence| end_parent(evidence, state, reason, Ending::Failed)), [Breach::Unexplained]);
    }
}

fn end_parent(evidence: &mut Evidence, state: &str, reason: &str, ending: Ending) {
    evidence.jobs[0].handler = FICKLE;
    evidence.executions[3].ended = Some((40_005, ending));
    (evidence.history[3].state, evidence.history[3].reason) = (state.into(), reason.into());
    if ending != Ending::Succeeded {
        evidence.effects.remove("tick@40000");
    }
}

#[test]
fn a_step_runs_if_and_only_if_its_condition_is_met_and_not_before() {
    let succeeded = ("succeeded", "", Ending::Succeeded);
    let failed = ("failed", "failed_permanently", Ending::GaveUp);
    let idle = ("skipped", "nothing_to_do", Ending::NothingToDo);
    // The step has one occurrence, which starts at a time or is skipped for a reason.
    let step = |run_if, (state, reason, ending), fate: Result<Millis, &str>| {
        after(|evidence| {
            end_parent(evidence, state, reason, ending);
            add_job(evidence, "step");
            let job = &mut evidence.jobs[1];
            (job.parents, job.run_if) = (vec!["l/tick".into()], run_if);
            job.edits[0].rule = Some(Rule::new(Timing::Once(40_000)));
            evidence.executions.drain(4..7);
            evidence.history.drain(4..7).for_each(|row| _ = evidence.effects.remove(&row.key));
            match fate {
                Ok(started) => evidence.executions[4].started = started,
                Err(reason) => {
                    evidence.executions.pop();
                    evidence.effects.remove("step@40000");
                    (evidence.history[4].state, evidence.history[4].reason) = ("skipped".into(), reason.into());
                }
            }
        })
    };
    let (unmet, blocked) = (Some("condition_not_met"), Some("parent_failed"));
    let table = [
        ("all_succeeded", [None, blocked, unmet]),
        ("any_succeeded", [None, blocked, unmet]),
        ("any_failed", [unmet, None, unmet]),
        ("all_ended", [None, None, None]),
    ];
    for (run_if, skips) in table {
        for (parent, skip) in [succeeded, failed, idle].into_iter().zip(skips) {
            let expected = if skip.is_none() { vec![] } else { vec![Breach::Order] };
            assert_eq!(step(run_if, parent, Ok(40_005)), expected, "{run_if} {parent:?}");
            assert_eq!(step(run_if, parent, Ok(40_004)), [Breach::Order], "{run_if} {parent:?}");
            for reason in [unmet, blocked] {
                let expected = if reason == skip { vec![] } else { vec![Breach::Unexplained] };
                assert_eq!(step(run_if, parent, Err(reason.unwrap())), expected, "{run_if} {parent:?} {reason:?}");
            }
        }
    }
}
