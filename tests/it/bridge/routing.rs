//! The ten routing strategies, over three executors and two bridges.

use std::collections::BTreeSet;

use chrono::Utc;
use futures_util::future::join_all;
use serde_json::json;

use super::site::{Job, Shop};

pub(super) async fn first_failover_and_last_keep_to_one_executor(shop: &Shop<'_>) {
    for (route, expected) in [("FIRST", "aaa"), ("FAILOVER", "aaa"), ("LAST", "ccc")] {
        let job = shop.job(route, "echo", json!({"route": route})).await;
        job.run_times(3).await;
        assert_eq!(job.calls.executors(), expected, "{route}");
    }
}

pub(super) async fn round_takes_turns(shop: &Shop<'_>) {
    let job = shop.job("round", "echo", json!({"route": "ROUND"})).await;
    job.run_times(7).await;
    assert!("abcabcabc".contains(&job.calls.executors()), "{}", job.calls.executors());
}

pub(super) async fn random_reaches_all_in_no_order(shop: &Shop<'_>) {
    let job = shop.job("random", "echo", json!({"route": "RANDOM"})).await;
    let is_mixed = |seen: String| {
        ["a", "b", "c"].iter().all(|name| seen.contains(name))
            && ["aa", "bb", "cc"].iter().any(|two| seen.contains(two))
    };
    while !is_mixed(job.calls.executors()) {
        // Chance gets this far once in ten billion times.
        assert!(job.calls.executors().len() < 60, "{}", job.calls.executors());
        job.run_times(1).await;
    }
}

pub(super) async fn consistent_hash_spreads_jobs_and_keeps_each_in_place(shop: &Shop<'_>) {
    let place = async |number| {
        let job = shop.job(&format!("hash-{number}"), "echo", json!({"route": "CONSISTENT_HASH"})).await;
        job.run_times(3).await;
        job.calls.executors()
    };
    let places: BTreeSet<String> = join_all((0..14).map(place)).await.into_iter().collect();
    assert!(places.len() > 1 && places.iter().all(|place| ["aaa", "bbb", "ccc"].contains(&&**place)), "{places:?}");
}

/// The job has run on `a` longest ago, and on `b` least often and last.
async fn with_a_past<'a>(shop: &'a Shop<'_>, name: &str, route: &str) -> Job<'a> {
    let job = shop.job(name, "echo", json!({"route": route})).await;
    for executor in [0, 0, 0, 2, 2, 2, 1] {
        job.run_on(&shop.executors[executor]).await.ends("succeeded").await;
    }
    assert_eq!(job.calls.executors(), "aaacccb");
    job
}

pub(super) async fn least_frequently_used_goes_by_counts(shop: &Shop<'_>) {
    // The counts start anew each day, so a try that spans midnight proves nothing.
    for name in ["least-often", "least-often-again"] {
        let day = Utc::now().date_naive();
        let job = with_a_past(shop, name, "LEAST_FREQUENTLY_USED").await;
        job.run_times(2).await;
        if Utc::now().date_naive() == day {
            return assert_eq!(&job.calls.executors()[7..], "bb");
        }
    }
}

pub(super) async fn least_recently_used_goes_by_age(shop: &Shop<'_>) {
    let job = with_a_past(shop, "least-lately", "LEAST_RECENTLY_USED").await;
    job.run_times(4).await;
    assert_eq!(&job.calls.executors()[7..], "acba");
}

pub(super) async fn busyover_takes_the_first_idle_executor(shop: &Shop<'_>) {
    let job = shop.job("busyover", "hold", json!({"route": "BUSYOVER"})).await;
    let mut runs = Vec::new();
    for call in 1..=3 {
        runs.push(job.run().await);
        job.calls.reach(&format!("start {call}")).await;
    }
    job.run().await.ends("failed handler_failed").await;

    job.calls.release(2);
    runs[1].ends("succeeded").await;
    runs.push(job.run().await);
    job.calls.reach("start 4").await;
    job.calls.release_all();
    join_all(runs.iter().map(|run| run.ends("succeeded"))).await;
    assert_eq!(job.calls.executors(), "abcb");
}

pub(super) async fn a_broadcast_gives_each_executor_its_index_and_the_total(shop: &Shop<'_>) {
    let job = shop.job("broadcast", "echo", json!({"route": "SHARDING_BROADCAST"})).await;
    job.run_times(1).await;
    assert_eq!(job.calls.shards(), ["0/3 a", "1/3 b", "2/3 c"]);
}

pub(super) async fn a_failed_shard_is_retried_alone(shop: &Shop<'_>) {
    let job = shop.job("flaky-shards", "flaky", json!({"route": "SHARDING_BROADCAST"})).await;
    job.set("max_attempts = 3, backoff = '100ms'").await;
    job.run_times(1).await;
    let mut shards = job.calls.shards();
    assert_eq!(shards.len(), 5, "two calls fail: {shards:?}");
    shards.dedup();
    assert_eq!(shards, ["0/3 a", "1/3 b", "2/3 c"]);
}

pub(super) async fn a_job_with_shards_gets_their_index_and_total(shop: &Shop<'_>) {
    let job = shop.job("shards", "echo", json!({"route": "LAST"})).await;
    job.set("shards = 4").await;
    job.run_times(1).await;
    assert_eq!(job.calls.shards(), ["0/4 c", "1/4 c", "2/4 c", "3/4 c"]);
}
