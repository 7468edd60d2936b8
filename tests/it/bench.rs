//! The benchmark's verdicts. It has no test harness of its own, so its pure modules are compiled here too.

#[allow(dead_code)]
#[path = "../../benches/pipeline/calls.rs"]
mod calls;
#[allow(dead_code)]
#[path = "../../benches/pipeline/load.rs"]
mod load;
#[allow(dead_code)]
#[path = "../../benches/pipeline/orders.rs"]
mod orders;
#[allow(dead_code)]
#[path = "../../benches/pipeline/rules.rs"]
mod rules;

use calls::{Call, Slots, distinct_runs, start_of, stretch, wait_after_free_slot};
use chrono::TimeDelta;
use load::{Load, Start};
use orders::{Action, Orders};
use rules::{Backlog, Search, Spread, fell_behind, percentile};
use tickline_core::Time;

#[test]
fn percentiles_go_by_nearest_rank_and_a_median_lies_between_the_middle_two() {
    let values: Vec<f64> = (1..=200).map(f64::from).collect();
    assert_eq!([0.5, 0.99, 1.0].map(|share| percentile(&values, share).unwrap()), [100.0, 198.0, 200.0]);
    assert_eq!(percentile(&[], 0.5), None);
    let spread = Spread::of([9.0, 1.0, 4.0, 2.0].into_iter()).unwrap();
    assert_eq!((spread.min, spread.median, spread.max), (1.0, 3.0, 9.0));
}

#[test]
fn a_rate_is_not_held_if_any_kind_of_work_stays_behind_at_its_end() {
    let fine = Backlog { results: 0.3, planning: 0.0, retention: 2.0 };
    let ending_in = |last: Backlog| fell_behind(&[[fine; 9].as_slice(), &[last; 3]].concat());
    assert_eq!(ending_in(fine), None);
    assert_eq!(ending_in(Backlog { results: 1.1, ..fine }), Some("results"));
    assert_eq!(ending_in(Backlog { planning: 3.1, ..fine }), Some("planning"));
    assert_eq!(ending_in(Backlog { retention: 3.1, ..fine }), Some("retention"));
    assert_eq!(fell_behind(&[Backlog { results: 5.0, ..fine }, fine, fine, fine]), None);
}

#[test]
fn the_search_closes_in_on_the_limit_from_either_side_and_never_claims_more() {
    for first in [500.0, 3_000.0, 20_000.0] {
        let mut search = Search::new(first, 1.5);
        for _ in 0..12 {
            search.advance(search.rate <= 4_000.0, search.rate.min(4_000.0));
        }
        assert!(search.is_within(1.05) && (3_800.0..=4_000.0).contains(&search.held.unwrap()), "from {first}");
    }
}

#[test]
fn the_audit_finds_a_lost_run_a_doubled_one_and_one_that_nothing_asked_for() {
    let time = |seconds| Time::UNIX_EPOCH + TimeDelta::seconds(seconds);
    let load = Load::recurring(2, TimeDelta::seconds(10), time(0));
    let audit = |runs: &[(u32, i64)]| {
        let starts: Vec<Start> = runs.iter().map(|&(job, at)| Start { job, fire_at: time(at), at: time(at) }).collect();
        let audit = load.audit(&starts, time(15));
        (audit.lost, audit.duplicated)
    };
    assert_eq!(audit(&[(0, 0), (1, 5), (0, 10), (1, 15)]), (0, 0));
    assert_eq!(audit(&[(0, 0), (0, 10), (1, 15)]), (1, 0));
    assert_eq!(audit(&[(0, 0), (1, 5), (1, 5), (0, 10)]), (0, 1));
    assert_eq!(audit(&[(0, 0), (1, 6), (0, 10)]), (1, 1));
}

#[test]
fn an_order_is_owed_its_last_timeout_unless_it_was_cancelled() {
    let at = |second| Time::UNIX_EPOCH + TimeDelta::seconds(second);
    let orders = Orders::new(100, &(at(1_000)..at(1_200)));
    let mut pending: std::collections::HashMap<u32, Time> = orders.stock.iter().copied().collect();
    let (mut placed, mut cancelled, mut postponed) = (0, Vec::new(), Vec::new());
    for step in &orders.steps {
        match step.action {
            Action::Place { times_out_at } => placed += usize::from(pending.insert(step.id, times_out_at).is_none()),
            Action::Cancel => cancelled.push((step.id, pending.remove(&step.id).unwrap())),
            Action::Postpone { to } => postponed.push((step.id, pending.insert(step.id, to).unwrap())),
        }
    }
    assert_eq!([placed, cancelled.len(), postponed.len()].map(|count| (count + 500) / 1_000), [20, 14, 2]);
    let mut fired: Vec<(u32, Time)> = pending.into_iter().filter(|(_, time)| *time < at(1_200)).collect();
    let audit = |fired: &[(u32, Time)]| {
        let starts = Vec::from_iter(fired.iter().map(|&(job, fire_at)| Start { job, fire_at, at: fire_at }));
        let audit = orders.audit(&starts, at(1_200));
        (audit.lost, audit.duplicated)
    };
    assert_eq!(audit(&fired), (0, 0));
    fired.pop();
    fired.extend([fired[0], cancelled[0], postponed[0]]);
    assert_eq!(audit(&fired), (1, 3));
}

fn second(second: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::seconds(second)
}

fn call(job: u32, started: i64, ended: Option<i64>) -> Call {
    Call { key: job.to_string(), job, worker: 0, started: second(started), ended: ended.map(second) }
}

#[test]
fn a_run_waits_until_its_first_start_or_until_the_cut_off() {
    let calls = [call(0, 4, None), call(0, 2, None), call(1, 3, None)];
    assert_eq!([0, 1, 2].map(|job| start_of(job, &calls, second(30))), [2, 3, 30].map(second));
    assert_eq!(distinct_runs(&calls), 2);
}

#[test]
fn an_urgent_run_waits_from_the_first_slot_that_came_free_after_it_was_due() {
    let calls = [call(0, 0, Some(9)), call(1, 0, Some(12)), call(2, 0, Some(14)), call(3, 0, None)];
    let wait = |started| wait_after_free_slot(second(10), second(started), &calls).num_seconds();
    assert_eq!([11, 12, 15].map(wait), [1, 0, 3]);
}

#[test]
fn a_backlog_is_stretched_by_the_time_that_slots_were_idle() {
    let slots = [Slots { count: 1, since: second(0) }, Slots { count: 2, since: second(2) }];
    let shared = [call(0, 0, Some(2)), call(1, 2, Some(4)), call(2, 2, Some(4)), call(3, 2, Some(4))];
    assert_eq!(stretch(&slots, second(4), 4, &shared), Some(1.0));
    let alone = [call(0, 0, Some(2)), call(1, 2, Some(4)), call(2, 4, Some(6)), call(3, 6, Some(8))];
    assert_eq!(stretch(&slots, second(8), 4, &alone), Some(2.5));
    assert_eq!(stretch(&slots, second(6), 4, &alone[..3]), Some(1.75));
    assert_eq!(stretch(&slots, second(6), 4, &[]), None);
}
