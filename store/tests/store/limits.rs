//! `tickline_limits`.

use tickline_core::vocabulary::State;
use tickline_schemas::Outcome;

use crate::world::{World, labels};

/// Ten one-shots for `work` under `limit`, all due.
async fn backlog(limit: &str) -> World {
    let mut w = World::new().await;
    w.sql(&format!("INSERT INTO tickline_limits SET line = 'shop', {limit}")).await;
    for index in 0..10 {
        w.job(&index.to_string(), "run_at = NOW()").await;
    }
    w
}

#[tokio::test]
async fn a_concurrency_is_never_exceeded_and_no_kind_of_end_leaks_a_slot() {
    let mut w = backlog("handler = 'work', concurrency = 2").await;
    let runs = w.runs_at(0).await;
    assert_eq!(labels(&runs), ["0@0", "1@0"]);
    assert_eq!(w.history("9").await, ["0 waiting throttled"]);
    w.sql("INSERT INTO tickline_jobs SET line = 'shop', name = 'free', handler = 'other', run_at = NOW()").await;
    assert_eq!(w.run_at(1).await.name, "free");
    w.start(&runs[0]).await;
    w.end(&runs[1], Outcome::Failed).await;
    let third = w.run_at(1).await;
    assert_eq!((third.name.as_str(), third.attempt), ("2", 1));
    w.request("action = 'cancel', name = '2'").await;
    assert_eq!(w.run_at(1).await.name, "3");
    w.silence_until(20).await;
    assert_eq!(w.run_at(30).await.name, "0", "the dead worker's run has its slot back");
    w.sql("DELETE FROM tickline_limits").await;
    w.nothing_at(30).await;
    w.beat("w2", &[]).await;
    assert_eq!(w.runs_at(30).await.len(), 6);
}

#[tokio::test]
async fn a_rate_counts_from_the_handlers_start() {
    let mut w = backlog("rate = 2, burst = 3").await;
    let first = w.runs_at(0).await;
    assert_eq!(first.len(), 3);
    w.nothing_at(100).await;
    w.succeed(&first).await;
    w.nothing_at(100).await;
    let second = w.runs_at(101).await;
    assert_eq!(second.len(), 2);
    w.sql("UPDATE tickline_limits SET rate = NULL, burst = NULL, concurrency = 3").await;
    assert_eq!(w.runs_at(101).await.len(), 1);
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_rate_buckets").await, "0");
}

#[tokio::test]
async fn a_limit_holds_for_dispatchers_that_admit_at_once() {
    let mut w = backlog("concurrency = 3").await;
    w.scan().await;
    w.gate().await;
    for wanted in [3, 0] {
        let admit = async || w.store.admit("shop", &mut Default::default(), w.now).await.unwrap().outbound.len();
        let (a, b, c) = tokio::join!(admit(), admit(), admit());
        assert_eq!(a + b + c, wanted);
    }
}

#[tokio::test]
async fn shards_count_one_by_one_and_an_edit_reaches_a_throttled_run() {
    let mut w = World::new().await;
    w.sql("INSERT INTO tickline_limits SET line = 'shop', concurrency = 0").await;
    w.job("plain", "run_at = NOW()").await;
    w.job("sharded", "run_at = NOW(), shards = 4").await;
    w.nothing_at(0).await;
    w.edit("plain", "payload = '2'").await;
    w.nothing_at(1).await;
    w.sql("UPDATE tickline_limits SET concurrency = 3").await;
    let runs = w.runs_at(2).await;
    assert_eq!(labels(&runs), ["plain@0", "sharded@0#shard-0", "sharded@0#shard-1"]);
    assert_eq!(runs[0].payload.get(), "2");
}

#[tokio::test]
async fn a_deleted_jobs_throttled_runs_are_withdrawn_although_the_limit_lets_none_go() {
    let mut w = World::new().await;
    w.sql("INSERT INTO tickline_limits SET line = 'shop', concurrency = 0").await;
    w.job("kept", "run_at = NOW(), shards = 600").await;
    w.job("plain", "run_at = NOW()").await;
    w.job("timed", "run_at = NOW(), expires_after = '1h'").await;
    w.nothing_at(0).await;
    w.sql("DELETE FROM tickline_jobs WHERE name <> 'kept'").await;
    let mut cursor = None;
    for _ in 0..2 {
        w.store.sweep_orphans("shop", State::Waiting, &mut cursor, w.now).await.unwrap();
    }
    assert_eq!([w.history("plain").await, w.history("timed").await], [["0 cancelled job_deleted"]; 2]);
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_slots").await, "600");
}
