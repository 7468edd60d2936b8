//! An operator's retry: which definition it runs, what it is refused for, and what still reaches it.

use tickline_schemas::Outcome;

use crate::attempts::one_run;
use crate::workflows::diamond;
use crate::world::{World, at, key, labels};

fn retry(name: &str, seconds: i64) -> String {
    format!("action = 'retry', run_key = '{}'", key(name, seconds))
}

/// The diamond, whose first job has failed.
async fn failed_diamond() -> World {
    let mut w = diamond().await;
    let a = w.run_at(10).await;
    w.end(&a, Outcome::Failed).await;
    w.nothing_at(11).await;
    w
}

#[tokio::test]
async fn the_retry_of_a_step_whose_parent_failed_is_refused_and_names_the_parent() {
    let mut w = failed_diamond().await;
    let outcome = w.request(&retry("b", 10)).await;
    assert!(outcome.starts_with("refused") && outcome.contains(&format!("{} did not", key("a", 10))), "{outcome}");
    w.request(&retry("a", 10)).await;
    assert_eq!(w.request(&retry("b", 10)).await, format!("done retried 1 run; it waits for {}", key("a", 10)));
}

#[tokio::test]
async fn a_paused_step_does_not_run_when_its_parent_is_retried() {
    let backfill = format!("action = 'backfill', name = 'a', from_at = {}", at(0));
    for (before, wanted) in [
        (vec![retry("b", 10)], "10 skipped job_paused"),
        (vec![retry("a", 10), retry("b", 10)], "10 cancelled job_paused"),
        (vec![backfill], "10 skipped job_paused"),
    ] {
        let mut w = failed_diamond().await;
        for request in &before {
            w.request(request).await;
        }
        if before[0].contains("backfill") {
            let a = w.run_at(11).await;
            w.end(&a, Outcome::Failed).await;
            w.work().await;
        }
        w.edit("b", "paused = TRUE").await;
        w.request(&retry("a", 10)).await;
        let a = w.run_at(12).await;
        w.succeed(&[a]).await;
        assert_eq!(labels(&w.runs_at(13).await), ["c@10"], "{before:?}");
        assert_eq!(w.history("b").await, [wanted], "{before:?}");
    }
}

#[tokio::test]
async fn a_run_that_is_retried_before_its_time_still_obeys_its_job() {
    for (change, wanted) in [
        ("UPDATE tickline_jobs SET payload = '2'", &["2"][..]),
        ("UPDATE tickline_jobs SET paused = TRUE", &[]),
        ("DELETE FROM tickline_jobs", &[]),
    ] {
        let mut w = World::new().await;
        w.job("j", &format!("run_at = {}, payload = '1'", at(30))).await;
        w.request(&format!("action = 'cancel', run_key = '{}'", key("j", 30))).await;
        let outcome = w.request(&retry("j", 30)).await;
        assert_eq!(w.status("j").await, "scheduled");
        w.sql(change).await;
        w.nothing_at(1).await;
        assert_eq!(w.runs_at(30).await.iter().map(|run| run.payload.get()).collect::<Vec<_>>(), wanted, "{change}");
        assert_eq!(outcome, "done retried 1 run; it waits for its fire time");
    }
}

#[tokio::test]
async fn a_retry_says_that_it_runs_the_old_script_and_latest_runs_the_new_one() {
    for request in [retry("j", 0), "action = 'retry'".to_owned()] {
        let (mut w, run) = one_run("script = 'old'").await;
        w.end(&run, Outcome::Failed).await;
        w.edit("j", "script = 'new', handler = 'mended', max_attempts = 2").await;
        let outcome = w.request(&request).await;
        assert!(outcome.starts_with("done retried 1 run; ") && outcome.contains("--latest"), "{outcome}");
        let old = w.run_at(0).await;
        assert_eq!(old.script.as_deref(), Some("old"));
        w.end(&old, Outcome::Failed).await;

        assert_eq!(w.request(&format!("{request}, latest = TRUE")).await, "done retried 1 run");
        let new = w.run_at(0).await;
        assert_eq!((&new.key, new.script.as_deref(), new.handler.as_str()), (&run.key, Some("new"), "mended"));
        w.end(&new, Outcome::Failed).await;
        assert_eq!(w.show(&run.key, "version, state").await, "2 retrying");
    }
}

#[tokio::test]
async fn latest_reaches_the_failed_shards_alone() {
    let mut w = World::new().await;
    w.job("j", "run_at = NOW(), shards = 2, payload = '1'").await;
    let shards = w.runs_at(0).await;
    w.succeed(&shards[..1]).await;
    w.end(&shards[1], Outcome::Failed).await;
    w.edit("j", "payload = '2', shards = 5").await;
    w.work().await;
    w.request(&format!("{}, latest = TRUE", retry("j", 0))).await;
    let again = w.run_at(0).await;
    assert_eq!((again.shard, again.shards, again.payload.get()), (Some(1), Some(2), "2"));
    w.succeed(&[again]).await;
    w.work().await;
    assert_eq!(w.history("j").await, ["0 succeeded"]);
}

#[tokio::test]
async fn latest_never_falls_back_on_the_old_definition_of_a_deleted_or_invalid_job() {
    let mut w = World::new().await;
    for name in ["broken", "deleted", "kept"] {
        w.job(name, "run_at = NOW()").await;
    }
    for run in w.runs_at(0).await {
        w.end(&run, Outcome::Failed).await;
    }
    w.delete("deleted").await;
    w.edit("broken", "timezone = 'Mars'").await;
    for (name, why) in [("deleted", "refused there is no job"), ("broken", "refused job shop/broken is invalid")] {
        let outcome = w.request(&format!("{}, latest = TRUE", retry(name, 0))).await;
        assert!(outcome.starts_with(why), "{outcome}");
    }
    let outcome = w.request("action = 'retry', latest = TRUE").await;
    assert!(outcome.starts_with("done retried 1 run; ") && outcome.ends_with("stay failed"), "{outcome}");
    assert_eq!(labels(&w.take()), ["kept@0"]);
}
