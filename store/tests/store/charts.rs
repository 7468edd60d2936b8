//! The charts' counts, beside the history that they sum up.

use chrono::TimeDelta;
use tickline_core::vocabulary::State;
use tickline_schemas::Outcome;

use crate::world::{LINE, World, at, time};

async fn counting() -> World {
    let mut w = World::new().await;
    w.sql("INSERT INTO tickline_minutes_mark (id, counted_until) VALUES (1, '1970-01-01')").await;
    w
}

/// Counts at that time, and gives each minute as `minute: succeeded failed not-run`.
async fn chart_at(w: &mut World, seconds: i64) -> Vec<String> {
    w.jump_to(seconds);
    while w.store.count_ended_runs(w.now).await.unwrap() {}
    let points = w.store.chart(&[LINE.to_owned()], time(0), TimeDelta::minutes(1)).await.unwrap();
    let points = points.into_iter().map(|(_, point)| point);
    points.map(|p| format!("{}: {} {} {}", (p.at - time(0)).num_minutes(), p.succeeded, p.failed, p.not_run)).collect()
}

async fn fail_all(w: &mut World, seconds: i64) {
    for run in w.runs_at(seconds).await {
        w.end(&run, Outcome::Failed).await;
    }
    w.work().await;
}

#[tokio::test]
async fn replayed_dead_letters_count_once_and_as_they_ended_last() {
    let mut w = counting().await;
    for name in ["a", "b", "c"] {
        w.job(name, "run_at = NOW()").await;
    }
    fail_all(&mut w, 0).await;
    assert_eq!(chart_at(&mut w, 120).await, ["0: 0 3 0"]);
    w.request("action = 'retry'").await;
    assert_eq!(chart_at(&mut w, 130).await, ["0: 0 0 0"], "the lateness of their first attempts stays");
    let runs = w.take();
    w.succeed(&runs[..2]).await;
    w.end(&runs[2], Outcome::Failed).await;
    assert_eq!(chart_at(&mut w, 140).await, ["0: 0 0 0", "2: 2 1 0"]);
}

#[tokio::test]
async fn a_failure_that_is_replayed_before_it_was_counted_takes_no_other_along() {
    let mut w = counting().await;
    w.job("early", "run_at = NOW()").await;
    w.job("late", &format!("run_at = {}", at(20))).await;
    fail_all(&mut w, 0).await;
    assert_eq!(chart_at(&mut w, 15).await, ["0: 0 1 0"]);
    fail_all(&mut w, 20).await;
    w.jump_to(21);
    w.request("action = 'retry', name = 'late'").await;
    let runs = w.take();
    w.succeed(&runs).await;
    assert_eq!(chart_at(&mut w, 40).await, ["0: 1 1 0"]);
}

#[tokio::test]
async fn a_job_with_failed_shards_is_one_failure() {
    let mut w = counting().await;
    w.job("wide", "run_at = NOW(), shards = 8").await;
    fail_all(&mut w, 0).await;
    assert_eq!(w.history("wide").await, ["0 failed child_failed"]);
    assert_eq!(chart_at(&mut w, 10).await, ["0: 0 1 0"]);
    assert_eq!(w.store.list_lines(None, None, 1).await.unwrap().items[0].failed, 1);
}

#[tokio::test]
async fn a_skipped_stretch_counts_each_of_its_occurrences() {
    let mut w = counting().await;
    w.jump_to(300);
    w.job("often", "schedule = '*/10 * * * *', misfire = 'skip'").await;
    w.work().await;
    w.nothing_at(26 * 600 + 300).await;
    assert_eq!(w.history("often").await, ["600..15600 skipped misfire"]);
    assert_eq!(chart_at(&mut w, 26 * 600 + 310).await, ["265: 0 0 26"]);
}

#[tokio::test]
async fn a_run_that_retention_keeps_is_not_counted_again() {
    let mut w = counting().await;
    w.job("filed", "run_at = NOW(), managed_by = 'jobs.toml'").await;
    fail_all(&mut w, 0).await;
    assert_eq!(chart_at(&mut w, 10).await, ["0: 0 1 0"]);
    assert_eq!(w.store.purge_runs(LINE, State::Failed, time(100), time(3_700)).await.unwrap(), 1);
    assert_eq!(chart_at(&mut w, 3_710).await, ["0: 0 1 0"]);
}
