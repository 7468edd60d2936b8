//! Deadlines, against a plain count of what did not succeed in time.

use std::collections::HashMap;

use chrono::TimeDelta;
use proptest::prelude::*;
use tickline_core::Time;
use tickline_core::deadline::{GRACE, RUNS_AT_ONCE, Verdict, Watch};
use tickline_core::definition::{Definition, JobId};
use tickline_core::run::Run;
use tickline_core::timetable::Timetable;
use tickline_core::vocabulary::{Reason, Source, State};
use tickline_core::workflow::{Graph, Node};

use crate::{seeded, time};

const DEADLINE: i64 = 30;

fn job() -> JobId {
    JobId::new("l", "j")
}

/// The job fires every second, and is planned up to `planned`.
fn graph(planned: i64) -> Graph {
    let timetable = Timetable::of(&Definition { schedule: Some("* * * * * *".into()), ..Definition::default() }, None);
    let unplanned_from = Some(time(planned));
    let node =
        Node { parents: Vec::new(), timetable: timetable.ok(), is_active: true, is_paused: false, unplanned_from };
    Graph { nodes: [(job(), node)].into() }
}

fn run(at: i64, state: State, reason: Option<Reason>, took: i64) -> Run {
    let finished_at = state.is_final().then(|| time(at + took));
    Run { state, reason, finished_at, ..Run::new(job(), job().key(time(at)), time(at), Source::Schedule) }
}

/// Reads of `runs` what the store would.
fn judge(graph: &Graph, runs: &[Run], from: Time, now: Time) -> Verdict {
    let next = |ended| runs.iter().filter(move |run| run.state.is_final() == ended && run.fire_at >= from);
    let stretch = runs.iter().filter(|run| run.fire_at < from && run.skipped_until >= Some(from));
    let runs = next(true).take(RUNS_AT_ONCE).chain(next(false).take(RUNS_AT_ONCE)).chain(stretch).collect();
    let (deadline, edited_at) = (TimeDelta::seconds(DEADLINE), time(0));
    Watch { job: &job(), graph, deadline, from, edited_at, heard_until: now, now, runs }.judge(&HashMap::new())
}

/// The ledger of some pieces of history, the first second that is not planned, and the seconds that miss.
fn history(pieces: &[(u8, i64)]) -> (Vec<Run>, i64, Vec<i64>) {
    let (mut runs, mut first, mut missed) = (Vec::new(), 0, Vec::new());
    for (kind, length) in pieces {
        let seconds = first..first + length;
        let (state, reason, took, misses) = match kind {
            0 => (State::Succeeded, None, DEADLINE, false),
            1 => (State::Succeeded, None, DEADLINE + 1, true),
            2 => (State::Running, None, 0, true),
            3 => (State::Failed, Some(Reason::HandlerFailed), 1, true),
            4 => (State::Cancelled, Some(Reason::JobPaused), 0, false),
            5 => (State::Skipped, Some(Reason::Overlap), 0, true),
            6 => (State::Skipped, Some(Reason::Misfire), 0, true),
            _ => (State::Skipped, Some(Reason::JobChanged), 0, false),
        };
        match kind {
            6.. => runs.push(Run { skipped_until: Some(time(seconds.end - 1)), ..run(first, state, reason, took) }),
            _ => runs.extend(seconds.clone().map(|at| run(at, state, reason, took))),
        }
        first = seconds.end;
        missed.extend(seconds.filter(|_| misses));
    }
    (runs, first, missed)
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 48, ..seeded() })]

    #[test]
    fn each_miss_is_found_once_and_never_early_however_seldom_one_looks(
        pieces in prop::collection::vec((0..8u8, 1..70i64), 0..8),
        pauses in prop::collection::vec(1..400i64, 1..5),
    ) {
        let (runs, planned, missed) = history(&pieces);
        let (graph, mut from, mut due_at, mut now, mut told) = (graph(planned), time(0), time(0), 0, Vec::new());
        for pause in pauses {
            now += pause;
            while due_at <= time(now) {
                let verdict = judge(&graph, &runs, from, time(now));
                for miss in verdict.misses {
                    let seconds = (miss.fire_at - time(0)).num_seconds()..=(miss.last_fire_at - time(0)).num_seconds();
                    prop_assert_eq!(seconds.clone().count(), miss.occurrences as usize);
                    told.extend(seconds);
                }
                (from, due_at) = (verdict.from, verdict.due_at.unwrap());
            }
            let last = now - DEADLINE - GRACE.num_seconds();
            let expected: Vec<i64> = missed.iter().copied().chain(planned..=last).filter(|at| *at <= last).collect();
            prop_assert_eq!(&told, &expected);
        }
    }
}

fn misses_of_the_first(runs: &[Run]) -> usize {
    judge(&graph(1_000), runs, time(0), time(100)).misses.len()
}

#[test]
fn a_run_that_had_nothing_to_do_or_no_cause_to_run_alerts_no_one() {
    for reason in [Reason::NothingToDo, Reason::ConditionNotMet] {
        assert_eq!(misses_of_the_first(&[run(0, State::Skipped, Some(reason), 90)]), 0);
    }
    assert_eq!(misses_of_the_first(&[run(0, State::Skipped, Some(Reason::ParentFailed), 1)]), 1);
}

#[test]
fn a_rerun_or_a_backfill_counts_only_if_it_was_asked_for_before_the_deadline() {
    let asked = |source, at, state| {
        let key = job().key(time(0)) + if source == Source::Manual { "#manual-1" } else { "" };
        Run { key, source, release_at: time(at), ..run(0, state, None, at) }
    };
    for source in [Source::Manual, Source::Backfill] {
        assert_eq!(misses_of_the_first(&[asked(source, DEADLINE, State::Running)]), 1);
        assert_eq!(misses_of_the_first(&[asked(source, DEADLINE + 1, State::Running)]), 0);
    }
    let failed = run(0, State::Failed, None, 1);
    assert_eq!(misses_of_the_first(&[failed.clone(), asked(Source::Manual, 5, State::Succeeded)]), 0);
    assert_eq!(misses_of_the_first(&[failed, asked(Source::Manual, 5, State::Failed)]), 1);
}

#[test]
fn a_skip_misses_its_deadline_unless_the_job_has_been_paused_since() {
    let skipped = [run(0, State::Skipped, Some(Reason::SkipRequested), -60)];
    assert_eq!(misses_of_the_first(&skipped), 1);
    let mut paused = graph(1_000);
    paused.nodes.values_mut().for_each(|node| node.is_active = false);
    assert!(judge(&paused, &skipped, time(0), time(100)).misses.is_empty());
}
