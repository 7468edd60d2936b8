//! XXL-JOB's routing strategies, each as an order of preference among executors.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const DAY_MILLIS: i64 = 24 * 3600 * 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum Route {
    First,
    Last,
    #[default]
    Round,
    Random,
    ConsistentHash,
    LeastFrequentlyUsed,
    LeastRecentlyUsed,
    Failover,
    Busyover,
    ShardingBroadcast,
}

/// Where one job's executions have gone.
#[derive(Default)]
pub(super) struct Usage {
    /// Counts start anew each day, or a new executor would get every run until it had caught up with the old ones.
    day: i64,
    turns: u64,
    executors: BTreeMap<String, Use>,
}

#[derive(Clone, Copy, Default)]
struct Use {
    count: u64,
    last_turn: u64,
}

impl Usage {
    pub(super) fn note(&mut self, address: &str, at_millis: i64) {
        if at_millis / DAY_MILLIS > self.day {
            self.day = at_millis / DAY_MILLIS;
            self.executors.values_mut().for_each(|used| used.count = 0);
        }
        self.turns += 1;
        let used = self.executors.entry(address.to_owned()).or_default();
        *used = Use { count: used.count + 1, last_turn: self.turns };
    }

    pub(super) fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.executors.retain(|address, _| is_kept(address));
    }

    fn of(&self, address: &str) -> Use {
        self.executors.get(address).copied().unwrap_or_default()
    }

    fn last(&self) -> Option<&String> {
        self.executors.iter().max_by_key(|(_, used)| used.last_turn).map(|(address, _)| address)
    }
}

/// What is known of the job that is routed.
pub(super) struct Facts<'a> {
    /// A hash of its name. It settles ties, so that jobs which start together do not all choose alike.
    pub(super) seed: u64,
    /// Random for each run.
    pub(super) dice: u64,
    pub(super) usage: &'a Usage,
    /// The executors on which it has an execution.
    pub(super) busy: &'a [&'a str],
}

/// The executors that may take a run, the best first. Whoever asks passes over those that do not answer.
pub(super) fn rank(route: Route, mut executors: Vec<String>, facts: &Facts<'_>) -> Vec<String> {
    let Facts { seed, dice, usage, busy } = *facts;
    // Rendezvous hashing: an executor's weight does not depend on which others there are.
    let weight = |address: &String, seed: u64| xxh3_64_with_seed(address.as_bytes(), seed);
    executors.sort();
    match route {
        Route::First | Route::Failover | Route::ShardingBroadcast => {}
        Route::Last => executors.reverse(),
        Route::Round => {
            let next = usage.last().map_or(seed, |last| executors.partition_point(|other| other <= last) as u64);
            let next = next.checked_rem(executors.len() as u64).unwrap_or(0);
            executors.rotate_left(next as usize);
        }
        Route::Random => executors.sort_by_cached_key(|address| weight(address, dice)),
        Route::ConsistentHash => executors.sort_by_cached_key(|address| Reverse(weight(address, seed))),
        Route::LeastFrequentlyUsed => {
            executors.sort_by_cached_key(|address| (usage.of(address).count, weight(address, seed)));
        }
        Route::LeastRecentlyUsed => {
            executors.sort_by_cached_key(|address| (usage.of(address).last_turn, weight(address, seed)));
        }
        Route::Busyover => executors.retain(|address| !busy.contains(&address.as_str())),
    }
    executors
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;
    use crate::xxl_job::tests::seeded;

    /// In sorted order.
    fn fleets() -> impl Strategy<Value = Vec<String>> {
        btree_set("http://app-[0-9]{1,2}:9999/", 1..8).prop_map(Vec::from_iter)
    }

    fn ranked(route: Route, fleet: &[String], seed: u64, usage: &Usage) -> Vec<String> {
        rank(route, fleet.iter().rev().cloned().collect(), &Facts { seed, dice: !seed, usage, busy: &[] })
    }

    fn used(fleet: &[String], history: &[Index]) -> (Usage, Vec<String>) {
        let history: Vec<String> = history.iter().map(|index| index.get(fleet).clone()).collect();
        let mut usage = Usage::default();
        history.iter().for_each(|address| usage.note(address, 0));
        (usage, history)
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_route_can_fall_back_on_every_executor(fleet in fleets(), seed: u64, history in vec(any::<Index>(), 0..9)) {
            use Route::*;
            let (usage, _) = used(&fleet, &history);
            let all = [
                First, Last, Round, Random, ConsistentHash, LeastFrequentlyUsed, LeastRecentlyUsed, Failover, Busyover,
                ShardingBroadcast,
            ];
            for route in all {
                let mut order = ranked(route, &fleet, seed, &usage);
                match route {
                    First | Failover | Busyover | ShardingBroadcast => {}
                    Last => order.reverse(),
                    _ => order.sort(),
                }
                prop_assert_eq!(&order, &fleet, "{:?}", route);
                prop_assert!(ranked(route, &[], seed, &usage).is_empty());
            }
        }

        #[test]
        fn round_goes_on_from_the_last_executor_even_if_that_has_left(fleet in fleets(), last: Index, seed: u64) {
            let ((usage, _), at) = (used(&fleet, &[last]), last.index(fleet.len()));
            let expected = [&fleet[at + 1..], &fleet[..=at]].concat();
            prop_assert_eq!(&ranked(Route::Round, &fleet, seed, &usage), &expected);
            let rest = &expected[..expected.len() - 1];
            prop_assert_eq!(ranked(Route::Round, rest, seed, &usage), rest);
        }

        #[test]
        fn the_least_used_executor_is_first(fleet in fleets(), seed: u64, history in vec(any::<Index>(), 0..30)) {
            let (usage, history) = used(&fleet, &history);
            let count = |address: &String| history.iter().filter(|other| *other == address).count();
            prop_assert!(ranked(Route::LeastFrequentlyUsed, &fleet, seed, &usage).iter().map(count).is_sorted());
            let recency = |address: &String| history.iter().rposition(|other| other == address);
            prop_assert!(ranked(Route::LeastRecentlyUsed, &fleet, seed, &usage).iter().map(recency).is_sorted());
        }

        #[test]
        fn a_hashed_job_moves_only_when_its_own_executor_leaves(fleet in fleets(), gone: Index, seed: u64) {
            let without = |mut all: Vec<String>| {
                all.retain(|address| address != gone.get(&fleet));
                all
            };
            let before = ranked(Route::ConsistentHash, &fleet, seed, &Usage::default());
            let after = ranked(Route::ConsistentHash, &without(fleet.clone()), seed, &used(&fleet, &[gone]).0);
            prop_assert_eq!(after, without(before));
        }

        #[test]
        fn many_jobs_reach_every_executor_with_their_first_runs(fleet in fleets()) {
            use Route::*;
            for route in [Round, Random, ConsistentHash, LeastFrequentlyUsed, LeastRecentlyUsed] {
                let firsts = (0..200).map(|seed| ranked(route, &fleet, seed, &Usage::default()).remove(0));
                prop_assert_eq!(firsts.collect::<BTreeSet<_>>().len(), fleet.len(), "{:?}", route);
            }
        }

        #[test]
        fn busyover_passes_over_the_busy(fleet in fleets(), count: Index) {
            let (busy, idle) = fleet.split_at(count.index(fleet.len() + 1));
            let busy: Vec<&str> = busy.iter().map(String::as_str).collect();
            let facts = Facts { seed: 0, dice: 0, usage: &Usage::default(), busy: &busy };
            prop_assert_eq!(rank(Route::Busyover, fleet.clone(), &facts), idle);
        }
    }

    #[test]
    fn counts_start_anew_each_day_and_not_when_a_clock_lags() {
        let mut usage = Usage::default();
        for (address, at) in [("a", 0), ("a", 1), ("b", DAY_MILLIS), ("b", DAY_MILLIS - 1)] {
            usage.note(address, at);
        }
        assert_eq!([usage.of("a").count, usage.of("b").count], [0, 2]);
    }
}
