//! Killed executors and bridges, and results that come elsewhere, late or twice.

use futures_util::future::join_all;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tickline_devstack::testing::eventually;

use super::executor::{Executor, Library, next_port};
use super::relay::Relay;
use super::site::{App, Job, Site, post};
use crate::rig::PATIENCE;

/// As in a long garbage collection of `a`, the first of three executors.
async fn a_pause_moves_only_failover(app: &App<'_>, a: &Executor) {
    let job = async |route| app.job(&format!("paused-{route}"), "echo", json!({"route": route})).await;
    let (first, broadcast, failover) = (job("FIRST").await, job("SHARDING_BROADCAST").await, job("FAILOVER").await);
    // FAILOVER would pass over a JVM that is slow with its first request.
    app.job("warm-up", "echo", json!({"route": "SHARDING_BROADCAST"})).await.run_times(1).await;
    first.run_times(1).await;
    a.process.signal(Signal::SIGSTOP);
    let thaw = async {
        failover.run_times(1).await;
        a.process.signal(Signal::SIGCONT);
    };
    tokio::join!(first.run_times(1), broadcast.run_times(1), thaw);
    assert_eq!([first.calls.executors(), failover.calls.executors()], ["aa", "b"]);
    assert_eq!(broadcast.calls.shards(), ["0/3 a", "1/3 b", "2/3 c"]);
}

pub(super) async fn a_killed_executors_runs_go_to_another(site: &Site) {
    let app = site.app("mortal").await;
    let bridge = app.bridge(next_port(), &["--executor-grace", "25s", "--executor-expiry", "45s"]).await;
    let [a, _b, _c] = ["a", "b", "c"].map(|name| app.executor(name, &bridge.admin()));
    bridge.until_executors("mortal", 3).await;
    a_pause_moves_only_failover(&app, &a).await;

    let hashed = async |number| app.job(&format!("moved-{number}"), "echo", json!({"route": "CONSISTENT_HASH"})).await;
    let hashed: Vec<Job> = join_all((0..8).map(hashed)).await;
    join_all(hashed.iter().map(|job| job.run_times(1))).await;
    let single = app.job("orphan", "hold", json!({"route": "FIRST"})).await;
    let shards = app.job("orphan-shards", "hold", json!({"route": "SHARDING_BROADCAST"})).await;
    let (run, broadcast) = (single.run().await, shards.run().await);
    eventually("three shards", PATIENCE, async || (shards.calls.shards().len() == 3).then_some(())).await;
    single.calls.reach("start 1").await;

    drop(a);
    single.calls.release_all();
    shards.calls.release_all();
    let failover = app.job("failover", "echo", json!({"route": "FAILOVER"})).await;
    failover.run_times(1).await;
    assert_eq!(failover.calls.executors(), "b");
    for job in &hashed {
        job.run_times(1).await;
        assert!(["ab", "ac", "bb", "cc"].contains(&&*job.calls.executors()), "{}", job.calls.executors());
    }

    // Neither job has a second attempt, so the loss has used none.
    assert_eq!(run.message().await, "call 2 got orphan");
    assert_eq!(single.calls.executors(), "ab");
    broadcast.ends("succeeded").await;
    let mut calls = shards.calls.shards();
    assert!(["0/3 b", "0/3 c"].contains(&&*calls.remove(1)), "{:?}", shards.calls.shards());
    assert_eq!(calls, ["0/3 a", "1/3 b", "2/3 c"]);

    let after = app.job("fewer-shards", "echo", json!({"route": "SHARDING_BROADCAST"})).await;
    after.run_times(1).await;
    assert_eq!(after.calls.shards(), ["0/2 b", "1/2 c"]);
    bridge.until_executors("mortal", 2).await;
}

pub(super) async fn a_killed_bridges_runs_go_on_under_another(site: &Site) {
    let app = site.app("handed-over").await;
    let (first, second_port) = (app.bridge(next_port(), &[]).await, next_port());
    let admins = vec![first.admin(), format!("http://127.0.0.1:{second_port}/xxl-job-admin")];
    let balancer = Relay::start(&app.token, &["registry", "callback"], admins.clone()).await;
    let admins = if site.stage.library == Library::Python { balancer.admin.clone() } else { admins.join(",") };
    let _executor = app.executor("a", &admins);
    let job = app.job("inherited", "hold", json!({})).await;
    let mut runs = Vec::new();
    for call in 1..=3 {
        runs.push(job.run().await);
        job.calls.reach(&format!("start {call}")).await;
    }
    let _second = app.bridge(second_port, &[]).await;
    app.until_bridges_online(2).await;

    // This result reaches the second bridge while the run is still the first one's.
    drop(first);
    job.calls.release(1);
    assert_eq!(runs[0].message().await, "call 1 got inherited");

    tokio::join!(runs[1].until_deliveries(2), runs[2].until_deliveries(2));
    runs[2].logs("holding inherited").await;
    runs[2].cancel().await;
    job.calls.reach("stopped 3").await;
    job.calls.release_all();
    assert_eq!(runs[1].message().await, "call 2 got inherited");
    let deliveries = runs[1].attempts("outcome, log LIKE '%holding inherited%released inherited%' IS TRUE").await;
    assert_eq!(deliveries, "worker_lost 0, succeeded 1");
    assert_eq!(job.run().await.message().await, "call 4 got inherited");
}

pub(super) async fn a_result_that_no_bridge_took_counts_when_it_comes(site: &Site) {
    let (app, port) = (site.app("late").await, next_port());
    let bridge = app.bridge(port, &[]).await;
    let executor = app.executor("a", &bridge.admin());
    let job = app.job("belated", "hold", json!({})).await;
    let run = job.run().await;
    job.calls.reach("start 1").await;

    drop(bridge);
    job.calls.release_all();
    let has_tried = async || match site.stage.library {
        Library::Java(_) => {
            let mut folders = ["callbacklog", "callbacklogs"].iter();
            folders.find_map(|folder| std::fs::read_dir(executor.logs.join(folder)).ok()?.next()).map(drop)
        }
        Library::Python => {
            executor.process.output().split_once("Job finished")?.1.contains("Connection error").then_some(())
        }
    };
    eventually("the executor to try its result", PATIENCE, has_tried).await;
    let _bridge = app.bridge(port, &[]).await;
    assert_eq!(run.message().await, "call 1 got belated");
    assert_eq!(job.calls.events(), ["start 1 a", "end 1 a"]);
}

/// The executor's results stop at the relay, and the test hands them on.
pub(super) async fn a_repeated_or_forged_result_ends_no_other_run(site: &Site) {
    let app = site.app("repeated").await;
    let (one, other) = tokio::join!(app.bridge(next_port(), &[]), app.bridge(next_port(), &[]));
    let relay = Relay::start(&app.token, &["registry"], vec![one.admin()]).await;
    let _executor = app.executor("a", &relay.admin);
    let send_to_both = async |token: &str, result: &Value, code: i64| {
        for bridge in [&one, &other] {
            assert_eq!(post(&bridge.admin(), "api/callback", token, &json!([result])).await, Some(code));
        }
    };
    let altered = |result: &Value| serde_json::from_str::<Value>(&result.to_string().replace("got", "lost")).unwrap();

    let job = app.job("twice", "echo", json!({})).await;
    let first = job.run().await;
    let result = relay.hears("callback", "call 1 got").await;
    send_to_both("another-token", &altered(&result), 500).await;
    send_to_both(&app.token, &result, 200).await;
    assert_eq!(first.message().await, "call 1 got twice");

    let second = job.run().await;
    let next_result = relay.hears("callback", "call 2 got").await;
    send_to_both(&app.token, &altered(&result), 200).await;
    send_to_both(&app.token, &next_result, 200).await;
    assert_eq!(second.message().await, "call 2 got twice");
    assert_eq!(first.attempts("outcome, result").await, "succeeded \"call 1 got twice\"");
}
