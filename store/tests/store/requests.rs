//! `tickline_requests`.

use tickline_schemas::Outcome;

use crate::attempts::one_run;
use crate::world::{DAY, World, at, key, labels};

#[tokio::test]
async fn run_makes_a_new_key_each_time_even_for_a_paused_job_that_was_never_scanned() {
    let mut w = World::new().await;
    w.job("j", "schedule = '@daily', paused = TRUE, payload = '1'").await;
    w.sql("INSERT INTO tickline_requests (line, name, action) VALUES ('shop', 'j', 'run')").await;
    let id = w.store.pending_requests("shop").await.unwrap()[0];
    assert_eq!(w.store.carry_out(id, w.now).await.unwrap(), [], "it waits for the scanner");
    assert!(w.request("name = 'j', action = 'run'").await.starts_with("done created shop/j@"));
    let mut keys: Vec<String> = w.take().into_iter().map(|run| run.key).collect();
    keys.dedup();
    assert_eq!((keys.len(), w.sql("SELECT run_key FROM tickline_requests ORDER BY run_key").await), (2, keys));
    assert_eq!(w.store.carry_out(id, w.now).await.unwrap(), [], "it is carried out once");
}

#[tokio::test]
async fn a_request_that_makes_no_sense_is_refused_with_the_reason() {
    let (mut w, run) = one_run("max_attempts = 1").await;
    w.succeed(&[run]).await;
    w.job("broken", "schedule = 'often'").await;
    w.job("fast", "schedule = '@every 1s', paused = TRUE").await;
    let own = key("j", 0);
    for (columns, why) in [
        ("name = 'none', action = 'run'".to_owned(), "there is no job shop/none"),
        ("name = 'broken', action = 'run'".to_owned(), "is invalid"),
        ("action = 'retry', run_key = 'x'".to_owned(), "has no run x"),
        (format!("action = 'cancel', name = 'fast', run_key = '{own}'"), "has no run"),
        (format!("action = 'retry', run_key = '{own}'"), "has not failed"),
        (format!("action = 'cancel', run_key = '{own}'"), "has already ended"),
        (format!("action = 'backfill', name = 'fast', from_at = {}", at(-10_000)), "at most 10000 runs"),
        (format!("action = 'backfill', name = 'fast', from_at = {}", at(5)), "has no occurrence"),
    ] {
        let outcome = w.request(&columns).await;
        assert!(outcome.starts_with("refused") && outcome.contains(why), "{columns}: {outcome}");
    }
    w.nothing_at(1).await;
}

#[tokio::test]
async fn a_dead_letter_is_replayed_under_its_key_although_its_job_is_gone() {
    let (mut w, run) = one_run("payload = '[1]', max_attempts = 2").await;
    w.end(&run, Outcome::FailedPermanently).await;
    w.delete("j").await;
    w.jump_to(100);
    assert_eq!(w.request(&format!("action = 'retry', run_key = '{}'", run.key)).await, "done retried 1 run");
    let again = w.run_at(100).await;
    assert_eq!((&again.key, again.payload.get(), again.attempt), (&run.key, "[1]", 2));
    w.end(&again, Outcome::Failed).await;
    assert_eq!(w.history("j").await, ["0 retrying handler_failed"], "it has a fresh set of attempts");
}

#[tokio::test]
async fn a_retry_without_a_key_redoes_only_what_failed_in_its_range() {
    let mut w = World::new().await;
    w.job("j", &format!("schedule = '@every 10s', ends_at = {}", at(30))).await;
    w.job("other", "run_at = NOW() + INTERVAL 10 SECOND").await;
    for run in w.runs_at(30).await {
        w.end(&run, if run.key == key("j", 20) { Outcome::Succeeded } else { Outcome::Failed }).await;
    }
    w.jump_to(40);
    assert_eq!(w.request(&format!("action = 'retry', name = 'j', from_at = {}", at(10))).await, "done retried 2 runs");
    assert_eq!(labels(&w.take()), ["j@10", "j@30"]);
    w.request("action = 'retry'").await;
    assert_eq!(labels(&w.take()), ["j@0", "other@10"]);
}

#[tokio::test]
async fn a_cancel_stops_a_running_handler_and_leaves_the_coming_runs_alone() {
    let mut w = World::new().await;
    w.job("j", "schedule = '@every 10s', max_attempts = 3").await;
    let runs = w.runs_at(10).await;
    w.start(&runs[0]).await;
    assert_eq!(w.request("action = 'cancel', name = 'j'").await, "done cancelled 2 runs");
    assert!(w.told_to_stop(&runs[0]) && w.told_to_stop(&runs[1]));
    assert_eq!(w.history("j").await[..3], ["0 running", "10 cancelled cancel_requested", "20 sent"]);
    w.end(&runs[0], Outcome::Failed).await;
    assert_eq!(labels(&w.runs_at(20).await), ["j@20"]);
    assert_eq!(w.history("j").await[0], "0 cancelled cancel_requested");
}

#[tokio::test]
async fn no_edit_brings_back_a_run_that_an_operator_cancelled() {
    let mut w = World::new().await;
    w.job("j", "schedule = '30 0 * * * *'").await;
    w.nothing_at(0).await;
    w.request(&format!("action = 'cancel', run_key = '{}'", key("j", 30))).await;
    w.edit("j", "payload = '2'").await;
    w.nothing_at(1).await;
    w.nothing_at(30).await;
    assert_eq!(w.history("j").await, ["30 cancelled cancel_requested"]);
}

#[tokio::test]
async fn a_backfill_keeps_the_fire_times_and_passes_over_successes() {
    let mut w = World::new().await;
    w.job("j", "schedule = '@every 100s', misfire = 'skip', payload = '1'").await;
    let run = w.run_at(0).await;
    w.succeed(&[run]).await;
    let run = w.run_at(100).await;
    w.end(&run, Outcome::Failed).await;
    w.nothing_at(370).await;
    let stretch = w.request(&format!("action = 'retry', run_key = '{}#skipped'", key("j", 200))).await;
    assert!(stretch.ends_with("use backfill"), "{stretch}");
    w.edit("j", "payload = '2'").await;
    let outcome = w.request(&format!("action = 'backfill', name = 'j', from_at = {}", at(-100))).await;
    assert_eq!(outcome, "done backfilled 4 runs; 1 had succeeded or were under way");
    let runs = w.take();
    assert_eq!(labels(&runs), ["j@-100", "j@100", "j@200", "j@300"]);
    assert!(runs.iter().all(|run| run.payload.get() == "2" && run.start_by.is_none()));
}

#[tokio::test]
async fn a_backfill_from_the_zero_date_is_carried_out() {
    let mut w = World::new().await;
    w.job("j", "schedule = '@yearly'").await;
    w.sql("SET sql_mode = ''").await;
    assert!(
        w.request("action = 'backfill', name = 'j', from_at = 'soon'").await.starts_with("done backfilled 60 runs")
    );
}

#[tokio::test]
async fn a_cancel_that_stops_nothing_is_refused_and_says_what_will_still_fire() {
    let mut w = World::new().await;
    w.job("daily", "schedule = '0 12 * * *'").await;
    w.job("once", &format!("run_at = {}", at(DAY))).await;
    w.job("step", r#"depends_on = '["daily"]'"#).await;
    w.job("often", "schedule = '@every 50s'").await;
    w.run_at(0).await;
    let tomorrow = format!("from_at = {}, to_at = {}", at(DAY), at(2 * DAY));
    for (columns, wanted) in [
        (format!("name = 'daily', {tomorrow}"), "the occurrence at 2030-01-08 12:00:00 UTC has no run yet"),
        (format!("name = 'step', {tomorrow}"), "the occurrence at 2030-01-08 12:00:00 UTC has no run yet"),
        (format!("name = 'once', {tomorrow}"), "the occurrence at 2030-01-08 00:00:00 UTC has no run yet"),
        ("name = 'once'".to_owned(), "has no run under way"),
        ("name = 'typo'".to_owned(), "there is no job shop/typo"),
    ] {
        let outcome = w.request(&format!("action = 'cancel', {columns}")).await;
        assert!(outcome.starts_with("refused") && outcome.contains(wanted), "{columns}: {outcome}");
    }
    let partly = w.request(&format!("action = 'cancel', name = 'often', to_at = {}", at(DAY))).await;
    assert!(partly.starts_with("done cancelled 2 runs; the occurrence at 2030-01-07 00:01:40 UTC has no"), "{partly}");
}

#[tokio::test]
async fn a_request_on_a_paused_line_says_that_nothing_starts() {
    let (mut w, run) = one_run("max_attempts = 1").await;
    w.end(&run, Outcome::Failed).await;
    w.sql("UPDATE tickline_lines SET paused = TRUE").await;
    for columns in ["action = 'run', name = 'j'", "action = 'retry'"] {
        let outcome = w.request(columns).await;
        assert!(outcome.starts_with("done") && outcome.ends_with("until the line is resumed"), "{outcome}");
    }
    assert_eq!(w.request("action = 'cancel', name = 'j'").await, "done cancelled 2 runs");
}

#[tokio::test]
async fn a_cancelled_one_shot_is_done_and_runs_once_it_is_inserted_or_timed_anew() {
    let insert = format!(
        "REPLACE tickline_jobs SET line = 'shop', name = 'j', handler = 'work', payload = '2', run_at = {}",
        at(30)
    );
    let moves = [40, 30].map(|seconds| format!("UPDATE tickline_jobs SET payload = '2', run_at = {}", at(seconds)));
    // At 29 s the run has passed the gate.
    for cancelled_at in [1, 29] {
        for steps in
            [&["DELETE FROM tickline_jobs".to_owned(), insert.clone()][..], std::slice::from_ref(&insert), &moves]
        {
            let mut w = World::new().await;
            w.job("j", &format!("run_at = {}", at(30))).await;
            w.nothing_at(cancelled_at).await;
            w.request(&format!("action = 'cancel', run_key = '{}'", key("j", 30))).await;
            w.released.clear();
            assert_eq!(w.status("j").await, "done");
            w.edit("j", "payload = '1', timezone = 'Asia/Tokyo'").await;
            w.work().await;
            assert_eq!(
                (w.status("j").await.as_str(), w.history("j").await),
                ("done", vec!["30 cancelled cancel_requested".into()])
            );
            for step in steps {
                w.sql(step).await;
                w.work().await;
            }
            assert_eq!(w.status("j").await, "scheduled");
            assert_eq!(w.run_at(30).await.payload.get(), "2", "{steps:?}");
        }
    }
}

#[tokio::test]
async fn a_one_shot_that_is_inserted_again_runs_if_its_deletion_cancelled_its_retry() {
    let (mut w, run) = one_run("max_attempts = 2").await;
    w.end(&run, Outcome::Failed).await;
    w.delete("j").await;
    w.nothing_at(10).await;
    assert_eq!(w.history("j").await, ["0 cancelled job_deleted"]);
    w.job("j", &format!("run_at = {}", at(0))).await;
    assert_eq!(w.run_at(11).await.key, run.key);
}
