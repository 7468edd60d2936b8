use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use tickline_core::admission::{Admission, Candidate};
use tickline_core::definition::Definition;
use tickline_core::fan_out;
use tickline_core::fleet::{Fleet, Member};
use tickline_core::gate::{Backlog, Facts, Standing};
use tickline_core::job::Version;
use tickline_core::limit::{Allowance, Limit};
use tickline_core::run::Run;
use tickline_core::vocabulary::{Reason, Source, State};
use tickline_core::workflow::Readiness;
use tickline_schemas::Capacity;

use crate::{seeded, time, version};

const NOW: i64 = 100;

fn candidate(run: Run, version: &Version) -> Candidate<'_> {
    let gate = Facts { standing: Standing::Current, line_paused: false, backlog: Backlog::None, now: time(NOW) };
    Candidate { run, version: Some(version), gate, parents: Readiness::Ready, last_end: None }
}

fn due_run(version: &Version, seconds: i64) -> Run {
    version.immediate_run(time(seconds), "", Source::Schedule, time(seconds))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_nothing_holds_is_released_in_order_up_to_the_limit_and_all_else_has_a_reason(
        holds in prop::collection::vec(0..10_u8, 1..30),
        concurrency in 0..8_u32,
    ) {
        let version = version(1, Definition::default());
        let candidates = (0..).zip(&holds).map(|(seconds, hold)| {
            let mut one = candidate(due_run(&version, seconds), &version);
            match hold {
                0 => one.gate.standing = Standing::Gone,
                1 => one.gate.standing = Standing::Changed,
                2 => one.gate.line_paused = true,
                3 => one.parents = Readiness::Waiting("its parent".into()),
                4 => one.parents = Readiness::Never(State::Skipped, Reason::ParentFailed, "its parent".into()),
                5 => one.run.release_at = time(NOW + 1),
                6 => one.version = None,
                _ => {}
            }
            one
        });
        let limit = Limit { concurrency: Some(concurrency), ..Limit::default() };
        let allowance = Allowance::new(vec![limit], &[], time(NOW));
        let decided = Admission { now: time(NOW), allowance, ..Admission::default() }.decide(candidates.collect());

        prop_assert_eq!(decided.runs.len(), holds.len());
        let free = holds.iter().enumerate().filter(|(_, hold)| **hold > 6).map(|(index, _)| index);
        let released = decided.runs.iter().enumerate().filter(|(_, run)| run.state == State::Released);
        prop_assert_eq!(released.map(|(index, _)| index).collect::<Vec<_>>(), free.take(concurrency as usize).collect::<Vec<_>>());
        for run in decided.runs.iter().filter(|run| run.state != State::Released) {
            let is_looked_at_again = run.due_at > Some(time(NOW)) || run.reason == Some(Reason::Throttled);
            prop_assert!(if run.state.is_final() { run.reason.is_some() } else { is_looked_at_again }, "{run:?}");
        }
        prop_assert_eq!(decided.edited_jobs.len(), holds.iter().filter(|hold| **hold == 1).count());
    }

    #[test]
    fn no_run_waits_beside_room_and_no_worker_gets_more_than_it_asked_for(
        workers in prop::collection::vec((0..4_u32, 0..3_u32, any::<bool>()), 1..5),
        runs in 0..15_i64,
    ) {
        let version = version(1, Definition::default());
        let members = workers.iter().enumerate().map(|(id, (runs, _, is_able))| {
            let handlers = [if *is_able { "work" } else { "other" }.to_owned()].into();
            Member::new(id.to_string(), handlers, *runs, Some(Capacity { runs: *runs, ..Capacity::default() }))
        });
        let mut fleet = Fleet::new(members.collect(), true);
        workers.iter().enumerate().for_each(|(id, (_, load, _))| fleet.add_load(&id.to_string(), "work", *load));
        let candidates = (0..runs).map(|seconds| candidate(due_run(&version, seconds), &version)).collect();
        let decided = Admission { now: time(NOW), fleet, is_crowded: true, ..Admission::default() }.decide(candidates);

        let waits = decided.runs.iter().any(Run::is_in_queue);
        prop_assert!(decided.runs.iter().all(|run| run.is_in_queue() || run.worker.is_some()));
        for (id, (most, load, is_able)) in workers.iter().enumerate() {
            let given = decided.runs.iter().filter(|run| run.worker == Some(id.to_string())).count() as u32;
            let room = if *is_able { most.saturating_sub(*load) } else { 0 };
            prop_assert!(given == room || (given < room && !waits), "worker {id} got {given} for its room of {room}");
        }
    }

    #[test]
    fn an_overlap_policy_lets_at_most_one_run_out(
        policy in prop::sample::select(&["skip", "queue", "replace"][..]),
        count in 1..8_i64,
        is_one_out: bool,
    ) {
        let version = version(1, Definition { overlap: Some(policy.into()), ..Definition::default() });
        let due: Vec<Run> = (1..=count).map(|seconds| due_run(&version, seconds)).collect();
        let mut earlier = due_run(&version, 0);
        earlier.release(time(0));
        let open = due.iter().cloned().chain(is_one_out.then(|| earlier.clone())).collect();
        let mut admission = Admission { now: time(NOW), seen_until: time(NOW), open, ..Admission::default() };
        let decided = admission.decide(due.into_iter().map(|run| candidate(run, &version)).collect());

        for (index, run) in decided.runs.iter().enumerate() {
            let held = if policy == "skip" { State::Skipped } else { State::Waiting };
            prop_assert_eq!(run.state, if index == 0 && !is_one_out { State::Released } else { held });
        }
        prop_assert_eq!(decided.replaced.contains(&earlier.key), policy == "replace" && is_one_out);
    }

    #[test]
    fn a_broadcast_runs_at_most_once_on_each_online_worker_and_a_departure_fails_nothing(
        before in prop::collection::btree_set("[a-f]", 1..5),
        after in prop::collection::btree_set("[a-f]", 0..5),
    ) {
        let version = version(1, Definition { broadcast: true, ..Definition::default() });
        let first: Vec<&str> = before.iter().map(String::as_str).collect();
        let parts = fan_out::broadcast(&mut due_run(&version, 0), &first, time(0));
        let member = |id: &String| Member::new(id.clone(), ["work".to_owned()].into(), 1, None);
        let fleet = Fleet::new(after.iter().map(member).collect(), true);
        let mut admission = Admission { now: time(NOW), fleet, parts: parts.clone(), ..Admission::default() };
        let decided = admission.decide(parts.into_iter().map(|part| candidate(part, &version)).collect());

        let (released, others): (Vec<Run>, Vec<Run>) = decided.runs.into_iter().partition(|run| run.state == State::Released);
        let reached: BTreeSet<String> = released.iter().filter_map(|run| run.worker.clone()).collect();
        prop_assert_eq!((released.len(), reached.len()), (before.len().min(after.len()), released.len()));
        prop_assert!(reached.is_subset(&after) && before.intersection(&after).all(|id| reached.contains(id)));
        let rest = if after.is_empty() { State::Waiting } else { State::Skipped };
        prop_assert!(others.iter().all(|run| run.state == rest), "{others:?}");
    }

    #[test]
    fn workers_that_leave_and_come_back_get_one_part_of_a_broadcast_each(
        fleets in prop::collection::vec(prop::collection::btree_set("[a-f]", 1..5), 2..8),
    ) {
        let version = version(1, Definition { broadcast: true, ..Definition::default() });
        let first: Vec<&str> = fleets[0].iter().map(String::as_str).collect();
        let mut parts = fan_out::broadcast(&mut due_run(&version, 0), &first, time(0));
        let mut sent = BTreeMap::new();
        for online in &fleets {
            let members = online.iter().map(|id| Member::new(id.clone(), ["work".to_owned()].into(), 1, None));
            let fleet = Fleet::new(members.collect(), true);
            for part in parts.iter_mut().filter(|part| part.state.is_out() && !fleet.has(part.worker.as_ref().unwrap())) {
                part.hand_back(Reason::WorkerLost, time(NOW));
            }
            let due = parts.iter().filter(|part| part.state == State::Waiting).map(|part| candidate(part.clone(), &version));
            let mut admission = Admission { now: time(NOW), fleet, parts: parts.clone(), ..Admission::default() };
            for part in admission.decide(due.collect()).runs.iter().filter(|part| part.state == State::Released) {
                prop_assert_eq!(&*sent.entry(part.worker.clone()).or_insert(part.shard), &part.shard);
            }
            parts = admission.parts;
        }
        prop_assert!(sent.len() >= first.len());
    }
}
