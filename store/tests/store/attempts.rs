//! What workers' reports do to a run.

use tickline_schemas::{Finished, Heartbeat, LogChunk, Outcome, Report, Run, Undecodable, WorkerState};

use crate::worker::{from, json};
use crate::world::{LINE, World, labels, time};

const ATTEMPTS: &str = "SELECT attempt, outcome, worker FROM tickline_attempt_history ORDER BY delivery, outcome";

/// A one-shot with `columns` set, and its run.
pub(crate) async fn one_run(columns: &str) -> (World, Run) {
    let mut w = World::new().await;
    w.job("j", &format!("run_at = NOW(), {columns}")).await;
    let run = w.run_at(0).await;
    (w, run)
}

#[tokio::test]
async fn failures_are_retried_with_a_doubling_backoff_until_the_attempts_are_used_up() {
    let (mut w, first) = one_run("max_attempts = 3, backoff = '100s'").await;
    w.end(&first, Outcome::Failed).await;
    assert_eq!(w.history("j").await, ["0 retrying handler_failed"]);
    w.nothing_at(99).await;
    let second = w.run_at(125).await;
    w.end(&second, Outcome::Panicked).await;
    w.nothing_at(324).await;
    let third = w.run_at(375).await;
    assert_eq!((&third.key, third.attempt, third.delivery), (&first.key, 3, 3));
    w.end_with(&third, Finished { error: Some("é".repeat(5_000)), ..w.ending(&third, Outcome::TimedOut) }).await;
    w.nothing_at(10_000).await;
    assert_eq!(w.show(&first.key, "state, reason, attempts, RIGHT(error, 5)").await, "failed timed_out 3 [cut]");
    assert_eq!(w.sql(ATTEMPTS).await, ["1 handler_failed w1", "2 panicked w1", "3 timed_out w1"]);
}

#[tokio::test]
async fn a_permanent_failure_is_not_retried() {
    for (outcome, reason) in [(Outcome::FailedPermanently, "failed_permanently"), (Outcome::BadPayload, "bad_payload")]
    {
        let (mut w, run) = one_run("max_attempts = 5").await;
        w.end(&run, outcome).await;
        w.nothing_at(100).await;
        assert_eq!(w.history("j").await, [format!("0 failed {reason}")]);
    }
}

#[tokio::test]
async fn snoozing_draining_and_a_busy_worker_use_no_attempt() {
    let (mut w, run) = one_run("max_attempts = 1").await;
    w.end_with(&run, Finished { retry_after_ms: Some(30_000), ..w.ending(&run, Outcome::Snoozed) }).await;
    w.nothing_at(29).await;
    let run = w.run_at(30).await;
    w.end(&run, Outcome::Returned).await;
    let run = w.run_at(30).await;
    w.end(&run, Outcome::Busy).await;
    assert_eq!(w.history("j").await, ["0 waiting worker_busy"]);
    let run = w.run_at(31).await;
    assert_eq!((run.attempt, run.delivery), (1, 4));
}

#[tokio::test]
async fn a_run_waits_ten_minutes_for_its_handler_to_be_deployed() {
    let (mut w, mut run) = one_run("max_attempts = 1").await;
    for seconds in [300, 599, 610] {
        w.beat("w1", &[]).await;
        w.end(&run, Outcome::NoHandler).await;
        assert_eq!(w.history("j").await, ["0 waiting no_handler"]);
        run = w.run_at(seconds).await;
    }
    w.end(&run, Outcome::NoHandler).await;
    assert!(
        w.show(&run.key, "state, reason, error")
            .await
            .starts_with("failed no_handler no worker had the handler `work`")
    );
}

#[tokio::test]
async fn expires_after_ends_a_run_wherever_it_waits() {
    let mut w = World::new().await;
    for name in ["refused", "retried", "unclaimed"] {
        w.job(name, "run_at = NOW(), expires_after = '30s', max_attempts = 9, backoff = '1m'").await;
    }
    w.job("late", "run_at = NOW() - INTERVAL 31 SECOND, expires_after = '30s'").await;
    let runs = w.runs_at(0).await;
    assert_eq!((runs.len(), runs[0].start_by), (3, Some(time(30))));
    w.end(&runs[1], Outcome::Failed).await;
    w.jump_to(40);
    w.end(&runs[0], Outcome::Expired).await;
    assert!(w.store.expire_unclaimed(LINE, &mut None, w.now).await.unwrap().is_empty(), "its start may be unread");
    w.track_until(41).await;
    w.store.expire_unclaimed(LINE, &mut None, w.now).await.unwrap();
    assert_eq!(
        w.sql("SELECT name, state, reason FROM tickline_run_history ORDER BY name").await,
        ["late skipped expired", "refused skipped expired", "retried failed expired", "unclaimed skipped expired"]
    );
}

#[tokio::test]
async fn reports_that_are_applied_twice_change_nothing() {
    let (mut w, first) = one_run("max_attempts = 3").await;
    let log = |run: &Run, offset, text: &str| LogChunk::new(&run.key, run.delivery, offset, text);
    let mut reports = vec![
        Report { heartbeat: Some(w.heartbeat(&[])), ..from("w1") },
        Report { queued: vec![w.claim(&first)], ..from("w1") },
        Report { started: vec![w.claim(&first)], logs: vec![log(&first, 0, "一")], ..from("w1") },
        Report { logs: vec![log(&first, 3, "二")], finished: vec![w.ending(&first, Outcome::Failed)], ..from("w1") },
    ];
    for (report, state) in reports.iter().zip(["released", "released", "running", "retrying"]) {
        w.report(LINE, report).await;
        assert_eq!(w.show(&first.key, "state").await, state);
    }
    let second = w.run_at(5).await;
    let success = Finished { result: Some(json("7")), ..w.ending(&second, Outcome::Succeeded) };
    for next in
        [Report { started: vec![w.claim(&second)], ..from("w1") }, Report { finished: vec![success], ..from("w1") }]
    {
        w.report(LINE, &next).await;
        reports.push(next);
        let all: Vec<_> = reports.iter().map(|report| (0, report)).collect();
        assert_eq!(w.store.fold_reports(LINE, &all, w.now).await.unwrap().runs, []);
    }
    let attempts = w.sql("SELECT attempt, outcome, result, log FROM tickline_attempt_history ORDER BY delivery").await;
    assert_eq!(attempts, ["1 handler_failed - 一二", "2 succeeded 7 -"]);
}

#[tokio::test]
async fn a_large_result_is_cut_and_marked() {
    let (mut w, run) = one_run("max_attempts = 1").await;
    w.succeed_with(&run, &format!("\"{}\"", "y".repeat(100_000))).await;
    assert_eq!(w.one("SELECT JSON_EXTRACT(result, '$.bytes') FROM tickline_attempt_history").await, "100002");
}

#[tokio::test]
async fn a_worker_speaks_only_of_its_own_lines_runs() {
    let (mut w, run) = one_run("max_attempts = 1").await;
    w.report("sho", &Report { finished: vec![w.ending(&run, Outcome::Succeeded)], ..from("w1") }).await;
    assert_eq!(w.history("j").await, ["0 released"]);
}

#[tokio::test]
async fn a_delete_withdraws_a_pending_retry_and_lets_a_running_attempt_end() {
    let mut w = World::new().await;
    for name in ["retrying", "running"] {
        w.job(name, "run_at = NOW(), max_attempts = 2").await;
    }
    let runs = w.runs_at(0).await;
    w.end(&runs[0], Outcome::Failed).await;
    w.start(&runs[1]).await;
    w.sql("DELETE FROM tickline_jobs").await;
    assert_eq!(labels(&w.runs_at(10).await), [""; 0]);
    assert!(!w.told_to_stop(&runs[1]));
    w.succeed(&runs[1..]).await;
    assert_eq!(
        [w.history("retrying").await, w.history("running").await],
        [["0 cancelled job_deleted"], ["0 succeeded"]]
    );
}

#[tokio::test]
async fn workers_are_listed_answered_and_told_to_drain() {
    let mut w = World::new().await;
    let beat = |heartbeat| Report { heartbeat: Some(heartbeat), ..from("w1") };
    let first = w.report(LINE, &beat(Heartbeat { clock_wanted: true, ..w.heartbeat(&[]) })).await;
    assert_eq!(first.controls[0].clock.unwrap().now, w.now);
    w.sql("UPDATE tickline_heartbeats SET drain_wanted = TRUE").await;
    for (seconds, state, shown) in [
        (1, WorkerState::Online, "online"),
        (2, WorkerState::Draining, "draining"),
        (2, WorkerState::Offline, "offline"),
    ] {
        w.jump_to(seconds);
        let folded = w.report(LINE, &beat(Heartbeat { state, ..w.heartbeat(&[]) })).await;
        assert_eq!(folded.controls.iter().any(|control| control.drain), state == WorkerState::Online);
        assert_eq!(w.one("SELECT state, lost, handlers FROM tickline_workers").await, format!(r#"{shown} 0 ["work"]"#));
    }
}

#[tokio::test]
async fn an_undecodable_record_is_kept_once() {
    let mut w = World::new().await;
    let record =
        Undecodable { topic: "t".into(), partition: 1, offset: 2, error: "no JSON".into(), value: "\0'".into() };
    w.report(LINE, &Report { undecodable: vec![record.clone()], ..from("w1") }).await;
    w.store.set_aside(&[record], w.now).await.unwrap();
    assert_eq!(w.one("SELECT topic, record_offset, value FROM tickline_undecodable_records").await, "t 2 \0'");
}
