//! Succeed, discard, skip, and a payload for one run.

use tickline_schemas::Outcome;

use crate::world::{DAY, World, at, key, labels};

#[tokio::test]
async fn a_marked_shard_ends_its_run_and_the_workflow_goes_on_under_the_same_fire_time() {
    let mut w = World::new().await;
    w.job("settle", "schedule = '10 0 * * * *', shards = 3").await;
    w.job("report", r#"depends_on = '["settle"]'"#).await;
    w.nothing_at(0).await;
    let shards = w.runs_at(10).await;
    w.start(&shards[0]).await;
    let mark = |index: usize| format!("action = 'succeed', run_key = '{}'", shards[index].key);
    assert!(w.request(&mark(0)).await.contains("is under way; cancel it"));
    w.succeed(&shards[..1]).await;
    assert!(w.request(&mark(0)).await.contains("has already succeeded"));
    for shard in &shards[1..] {
        w.end(shard, Outcome::Failed).await;
    }
    w.nothing_at(20).await;

    assert_eq!(w.request(&mark(1)).await, format!("done marked {} as succeeded", shards[1].key));
    assert_eq!(w.show(&key("settle", 10), "state, error").await, "failed 1 of its 3 child runs failed");
    w.request(&mark(2)).await;
    assert_eq!(labels(&w.take()), ["report@10"]);
    assert_eq!(w.show(&shards[2].key, "state, reason, attempts").await, "succeeded marked_succeeded 1");
    let attempts = format!("SELECT outcome FROM tickline_attempt_history WHERE run_key = '{}'", shards[2].key);
    assert_eq!(w.sql(&attempts).await, ["handler_failed"], "a mark is no attempt");
}

#[tokio::test]
async fn a_marked_run_that_waited_for_a_limit_or_a_retry_never_starts() {
    let mut w = World::new().await;
    w.sql("INSERT INTO tickline_limits (line, concurrency) VALUES ('shop', 1)").await;
    for name in ["a", "b", "c"] {
        w.job(name, &format!("run_at = {}, max_attempts = 2, backoff = '1m'", at(0))).await;
    }
    let a = w.run_at(0).await;
    w.request(&format!("action = 'succeed', run_key = '{}'", key("b", 0))).await;
    w.end(&a, Outcome::Failed).await;
    w.request(&format!("action = 'succeed', run_key = '{}'", a.key)).await;
    let c = w.run_at(1).await;
    assert_eq!(c.name, "c");
    w.succeed(&[c]).await;
    w.nothing_at(600).await;
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_slots").await, "0");
}

#[tokio::test]
async fn a_discarded_run_stays_in_the_history_and_out_of_a_replay_until_it_is_retried_by_its_key() {
    let mut w = World::new().await;
    let rows: Vec<String> = (0..520).map(|n| format!("('shop', 'j{n}', 'work', {})", at(0))).collect();
    w.sql(&format!("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES {}", rows.join(","))).await;
    let runs = w.runs_at(0).await;
    let finished = runs.iter().map(|run| w.ending(run, Outcome::Failed)).collect();
    w.report("shop", &tickline_schemas::Report { finished, ..crate::worker::from("w1") }).await;
    w.jump_to(5);

    let one = format!("run_key = '{}'", key("j7", 0));
    assert_eq!(w.request(&format!("action = 'discard', {one}")).await, "done discarded 1 run");
    assert!(w.request(&format!("action = 'discard', {one}")).await.contains("already been discarded"));
    assert_eq!(w.request("action = 'discard', name = 'j8'").await, "done discarded 1 run");
    assert_eq!(w.request("action = 'discard'").await, "done discarded 518 runs");
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_run_history WHERE state = 'failed' AND discarded").await, "520");
    assert_eq!(w.request("action = 'retry'").await, "done retried 0 runs");

    w.request(&format!("action = 'retry', {one}")).await;
    let again = w.run_at(6).await;
    w.end(&again, Outcome::Failed).await;
    assert_eq!(w.show(&again.key, "state, discarded").await, "failed 0");
}

#[tokio::test]
async fn a_skip_takes_the_next_occurrence_whether_or_not_it_has_been_planned() {
    let mut w = World::new().await;
    w.job("j", "schedule = '10 0 * * * *'").await;
    w.nothing_at(0).await;
    let skip = "action = 'skip', name = 'j', requested_by = 'ada', note = 'the bank is closed'";
    assert_eq!(w.request(skip).await, "done skipped the occurrence at 2030-01-07T00:00:10Z");
    assert_eq!(w.request(skip).await, "done skipped the occurrence at 2030-01-07T01:00:10Z");
    assert!(w.show(&key("j", 3_610), "error").await.ends_with("of ada: the bank is closed"));
    w.edit("j", "payload = '2'").await;
    for seconds in [10, 3_580, 3_610, 7_180] {
        w.nothing_at(seconds).await;
    }
    w.run_at(7_210).await;
    assert_eq!(w.history("j").await, ["10 skipped skip_requested", "3610 skipped skip_requested", "7210 released"]);
}

#[tokio::test]
async fn a_range_far_ahead_is_recorded_one_by_one_outlasts_retention_and_a_retry_undoes_a_skip() {
    let mut w = World::new().await;
    w.job("j", "schedule = '0 12 * * *'").await;
    w.job("step", r#"depends_on = '["j"]'"#).await;
    w.nothing_at(0).await;
    let range = format!("action = 'skip', name = 'j', from_at = {}, to_at = {}", at(100 * DAY), at(103 * DAY));
    assert!(w.request(&range).await.starts_with("done skipped 3 occurrences, from 2030-04-17T12:00:00Z to"));
    assert!(w.request(&range).await.contains("no occurrence left"));
    let noon = |day: i64| day * DAY + DAY / 2;
    w.request(&format!("action = 'retry', run_key = '{}'", key("j", noon(101)))).await;
    w.edit("j", "payload = '2', misfire = 'skip'").await;
    w.nothing_at(1).await;
    assert!(w.delayed.is_empty(), "a run that is months away waits in MySQL");

    w.jump_to(100 * DAY);
    let state = tickline_core::vocabulary::State::Skipped;
    w.store.purge_runs("shop", state, w.now, w.now).await.unwrap();
    w.nothing_at(noon(100)).await;
    let undone = w.run_at(noon(101)).await;
    assert_eq!(undone.payload.get(), "2");
    w.succeed(&[undone]).await;
    assert_eq!(labels(&w.runs_at(noon(101)).await), [format!("step@{}", noon(101))]);
    w.nothing_at(noon(102)).await;
    assert_eq!(w.show(&key("step", noon(102)), "state, reason").await, "skipped parent_not_run");
    w.run_at(noon(103)).await;
}

#[tokio::test]
async fn one_step_or_a_one_shot_can_be_skipped_and_what_cannot_is_refused_with_the_remedy() {
    let mut w = World::new().await;
    w.job("j", "schedule = '10 0 * * * *'").await;
    w.job("step", r#"depends_on = '["j"]'"#).await;
    w.job("once", &format!("run_at = {}", at(500))).await;
    w.job("delay", &format!("schedule = '@fixed_delay 1h', starts_at = {}", at(DAY))).await;
    w.job("often", &format!("schedule = '@every 1s', starts_at = {}", at(DAY))).await;
    w.nothing_at(0).await;
    for name in ["step", "once"] {
        assert!(w.request(&format!("action = 'skip', name = '{name}'")).await.starts_with("done"));
    }
    assert!(w.request("action = 'skip', name = 'delay'").await.contains("pause it instead"));
    assert!(
        w.request(&format!("action = 'skip', name = 'often', to_at = {}", at(2 * DAY))).await.contains("at most 10000")
    );
    w.nothing_at(9).await;
    assert!(w.request("action = 'skip', name = 'j'").await.contains("already on its way to a worker; cancel it"));
    let j = w.run_at(10).await;
    w.succeed(&[j]).await;
    w.nothing_at(480).await;
    w.nothing_at(510).await;
    assert_eq!(
        (w.history("once").await, w.status("once").await),
        (vec!["500 skipped skip_requested".into()], "done".into())
    );
}

#[tokio::test]
async fn a_payload_given_to_a_retry_is_for_that_run_alone_and_the_history_shows_it() {
    let mut w = World::new().await;
    w.job("j", "schedule = '@every 100s', shards = 2, payload = '1', max_attempts = 2").await;
    let shards = w.runs_at(0).await;
    for shard in &shards {
        w.end(shard, Outcome::FailedPermanently).await;
    }
    w.nothing_at(1).await;
    w.request(&format!("action = 'retry', run_key = '{}', payload = '\"mended\"'", shards[0].key)).await;
    let one = w.run_at(1).await;
    w.end(&one, Outcome::Failed).await;
    let one = w.run_at(10).await;
    assert_eq!((one.payload.get(), w.show(&one.key, "given_payload").await.as_str()), (r#""mended""#, r#""mended""#));
    w.succeed(&[one]).await;
    w.nothing_at(11).await;

    w.request(&format!("action = 'retry', run_key = '{}', payload = '2'", key("j", 0))).await;
    let other = w.run_at(11).await;
    assert_eq!((other.shard, other.payload.get()), (Some(1), "2"));
    assert_eq!(w.store.run(&other.key).await.unwrap().unwrap().payload.unwrap().0.get(), "2");
    assert_eq!(w.runs_at(100).await[0].payload.get(), "1");
}

#[tokio::test]
async fn an_undone_skip_keeps_a_given_payload_through_an_edit_and_heeds_a_pause() {
    let mut w = World::new().await;
    w.job("j", "schedule = '@every 100s'").await;
    w.run_at(0).await;
    w.request(&format!("action = 'skip', name = 'j', to_at = {}", at(300))).await;
    let undo = |seconds| format!("action = 'retry', run_key = '{}', payload = '7'", key("j", seconds));
    w.request(&undo(100)).await;
    w.request(&undo(200)).await;
    w.jump_to(90);
    w.edit("j", "payload = '2'").await;
    w.nothing_at(91).await;
    assert_eq!(w.run_at(100).await.payload.get(), "7");
    w.edit("j", "paused = TRUE").await;
    assert!(w.request(&undo(300)).await.contains("undo the skip once the job is active"));
    w.nothing_at(200).await;
}
