use proptest::prelude::*;
use tickline_core::attempt::{MAX_DEATHS, claim, finish, take_back};
use tickline_core::definition::{Definition, JobId};
use tickline_core::policy::Policy;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Reason, Source, State};
use tickline_schemas::{Claim, Finished, Outcome};

use crate::{seeded, time};

const OUTCOMES: [Outcome; 8] = [
    Outcome::Succeeded,
    Outcome::Failed,
    Outcome::TimedOut,
    Outcome::Snoozed,
    Outcome::Returned,
    Outcome::Cancelled,
    Outcome::NoHandler,
    Outcome::Busy,
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn reports_in_any_order_are_fenced_count_once_and_never_undo_a_success(
        events in prop::collection::vec((0..12_usize, 0..3_u32, prop::sample::select(&["a", "b"][..])), 1..60),
    ) {
        let policy = Policy::of("l", &Definition { max_attempts: Some(3), ..Definition::default() }).unwrap();
        let mut run = Run::new(JobId::new("l", "j"), "k".into(), time(0), Source::RunAt);
        for (seconds, (event, age, worker)) in (0..).zip(events) {
            let now = time(seconds);
            if matches!(run.state, State::Waiting | State::Retrying) {
                run.release(now);
            }
            let (before, delivery) = (run.clone(), run.delivery.saturating_sub(age).max(1));
            let apply = |run: &mut Run| match OUTCOMES.get(event) {
                Some(&outcome) => {
                    let report = Finished { delivery, outcome, started_at: Some(now), at: now, ..Finished::default() };
                    finish(run, worker, &report, Some(&policy), now);
                }
                None if event < 11 => {
                    let state = if event == 8 { State::Queued } else { State::Running };
                    claim(run, worker, &Claim { key: "k".into(), delivery, at: now }, state, now);
                }
                None if run.state.is_held() && run.delivery == delivery => drop(take_back(run, Reason::WorkerLost, now)),
                None => {}
            };
            apply(&mut run);
            if before.state == State::Succeeded || (event > 0 && delivery < before.delivery) {
                prop_assert_eq!(&run, &before);
            }
            prop_assert!(event > 0 || run.state == State::Succeeded);
            prop_assert!(run.state.is_final() || run.state.is_out() || run.delivery > before.delivery);
            prop_assert!(run.failures <= 3 && run.deaths <= MAX_DEATHS);
            let once = run.clone();
            apply(&mut run);
            prop_assert_eq!(&run, &once);
        }
    }
}

/// Starts the run at `now`, and ends that execution with `outcome`.
fn execute(run: &mut Run, outcome: Outcome, now: tickline_core::Time) {
    let policy = Policy::of("l", &Definition { max_attempts: Some(3), ..Definition::default() }).unwrap();
    run.release(now);
    let delivery = run.delivery;
    claim(run, "a", &Claim { key: "k".into(), delivery, at: now }, State::Running, now);
    let report = Finished { delivery, outcome, started_at: Some(now), at: now, ..Finished::default() };
    finish(run, "a", &report, Some(&policy), now);
}

#[test]
fn a_run_that_a_fallback_keeps_declining_backs_off_and_fails_after_ten_minutes() {
    let mut run = Run::new(JobId::new("l", "j"), "k".into(), time(0), Source::RunAt);
    let (mut now, mut executions) = (time(0), 0);
    while !run.state.is_final() && executions < 200 {
        now = run.due_at.filter(|_| !run.is_in_queue()).unwrap_or(now);
        execute(&mut run, Outcome::NoHandler, now);
        executions += 1;
    }
    assert_eq!((run.state, run.reason, run.failures), (State::Failed, Some(Reason::NoHandler), 0));
    assert!((time(600)..time(700)).contains(&now), "{now}");
}

#[test]
fn an_attempt_that_is_not_declined_ends_the_wait_for_a_handler() {
    let mut run = Run::new(JobId::new("l", "j"), "k".into(), time(0), Source::RunAt);
    execute(&mut run, Outcome::NoHandler, time(0));
    execute(&mut run, Outcome::Failed, time(10));
    execute(&mut run, Outcome::NoHandler, time(900));
    assert_eq!((run.state, run.waiting_since), (State::Waiting, Some(time(900))));
}
