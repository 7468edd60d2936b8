use std::collections::BTreeSet;

use proptest::prelude::*;
use tickline_core::definition::{Definition, JobId};
use tickline_core::timetable::Timetable;
use tickline_core::workflow::{Graph, Node};

use crate::{seeded, time};

proptest! {
    #![proptest_config(seeded())]

    /// Job 7 does not exist, and a job without parents runs daily at one of two hours.
    #[test]
    fn a_job_is_valid_exactly_when_its_ancestors_exist_have_no_cycle_and_share_a_time(
        jobs in prop::collection::vec((prop::collection::vec(0..8_usize, 0..3), 1..3_u32), 7),
    ) {
        let id = |index: usize| JobId::new("l", &index.to_string());
        let mut graph = Graph::default();
        for (index, (parents, hour)) in jobs.iter().enumerate() {
            let schedule = parents.is_empty().then(|| format!("0 {hour} * * *"));
            let timetable = Timetable::of(&Definition { schedule, ..Definition::default() }, None).ok();
            let parents = parents.iter().copied().map(id).collect();
            graph.nodes.insert(id(index), Node { parents, timetable, is_active: true, is_paused: false, unplanned_from: None });
        }
        // From the roots down: the hours of each job whose parents all have theirs.
        let mut hours: Vec<Option<BTreeSet<u32>>> = vec![None; 8];
        for (index, (parents, hour)) in jobs.iter().enumerate().cycle().take(49) {
            let above: Option<Vec<_>> = parents.iter().map(|parent| hours[*parent].clone()).collect();
            hours[index] = above.map(|above| above.into_iter().flatten().chain(parents.is_empty().then_some(*hour)).collect());
        }
        let together = graph.faults(graph.nodes.keys(), time(0));
        for (index, hours) in hours.iter().enumerate().take(7) {
            let error = graph.faults([&id(index)], time(0)).remove(&id(index));
            prop_assert_eq!(error.as_ref(), together.get(&id(index)));
            prop_assert_eq!(error.is_none(), hours.as_ref().is_some_and(|hours| hours.len() == 1), "{:?}", error);
        }
    }
}

/// Job 0 has the given parents, and each further job the one before it.
fn faults_of_a_chain(first_parents: &[&str]) -> Vec<String> {
    let (mut graph, id) = (Graph::default(), |name: &str| JobId::new("l", name));
    let mut add = |name: &str, schedule: Option<&str>, parents| {
        let definition = Definition { schedule: schedule.map(str::to_owned), ..Definition::default() };
        let timetable = Timetable::of(&definition, None).ok();
        graph
            .nodes
            .insert(id(name), Node { parents, timetable, is_active: true, is_paused: false, unplanned_from: None });
    };
    add("one", Some("0 1 * * *"), Vec::new());
    add("two", Some("0 2 * * *"), Vec::new());
    add("0", None, first_parents.iter().map(|name| id(name)).collect());
    for index in 1..20_000 {
        add(&index.to_string(), None, vec![id(&(index - 1).to_string())]);
    }
    let mut faults = graph.faults(graph.nodes.keys(), time(0));
    ["1", "19999"].iter().filter_map(|name| faults.remove(&id(name))).collect()
}

#[test]
fn a_very_long_chain_is_checked_whole_and_its_faults_stay_short() {
    assert_eq!(faults_of_a_chain(&["one"]), [""; 0]);
    for (parents, near, far) in [
        (&["gone"][..], "does not exist: l/1 -> l/0 -> l/gone", "l/19980 -> … -> l/gone"),
        (&["1"], "has a cycle: l/1 -> l/0 -> l/1", "has a cycle: l/19999 -> l/19998"),
        (&["one", "two"], "fire time: l/1 -> l/0 -> l/one; l/1 -> l/0 -> l/two.", "… -> l/one; l/19999"),
    ] {
        let faults = faults_of_a_chain(parents);
        assert!(faults[0].contains(near) && faults[1].contains(far) && faults[1].len() < 700, "{faults:?}");
    }
}
