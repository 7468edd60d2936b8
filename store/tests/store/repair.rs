//! Lost records, dead workers and zombies.

use tickline_core::vocabulary::State;
use tickline_schemas::{Heartbeat, Marker, Outcome, Report};

use crate::attempts::one_run;
use crate::worker::from;
use crate::world::{LINE, World, at, labels, time};

#[tokio::test]
async fn a_run_that_never_reached_the_gate_is_sent_again_and_fires_once() {
    let mut w = World::new().await;
    w.job("j", &format!("run_at = {}", at(30))).await;
    w.nothing_at(0).await;
    let mut lost = std::mem::take(&mut w.delayed);
    assert_eq!(labels(&w.runs_at(30).await), ["j@30"]);
    w.delayed.append(&mut lost);
    w.nothing_at(31).await;
}

#[tokio::test]
async fn a_released_run_that_nobody_claimed_is_delivered_again() {
    let (mut w, run) = one_run("max_attempts = 1").await;
    w.jump_to(20);
    assert_eq!(w.store.take_back_unclaimed(LINE, time(-1), w.now).await.unwrap(), []);
    w.store.take_back_unclaimed(LINE, time(10), w.now).await.unwrap();
    let again = w.run_at(20).await;
    assert_eq!((again.key, again.attempt, again.delivery), (run.key, 1, 2));
}

#[tokio::test]
async fn a_run_that_never_left_its_dispatcher_goes_again_at_once_and_only_once() {
    let (mut w, run) = one_run("max_attempts = 1").await;
    let unsent = [tickline_schemas::Delivery { key: run.key.clone(), delivery: run.delivery }];
    w.jump_to(4);
    assert_eq!(w.store.take_back_unsent(&unsent, w.now).await.unwrap().len(), 1);
    let again = w.run_at(4).await;
    assert_eq!((again.key, again.attempt, again.delivery), (run.key, 1, 2));
    assert_eq!(w.store.take_back_unsent(&unsent, w.now).await.unwrap(), [], "the next delivery is not the caller's");
}

#[tokio::test]
async fn the_fifth_death_of_its_worker_fails_a_run() {
    let (mut w, mut run) = one_run("max_attempts = 1").await;
    for death in 1..=5 {
        let (worker, since) = (format!("w{death}"), (death - 1) * 60);
        w.start_on(&worker, &run).await;
        w.beat(&worker, &[&run]).await;
        assert!(w.silence_until(since + 9).await.is_empty());
        let silent = tickline_store::LineWorkers { line: LINE.into(), any_silent: true };
        assert_eq!(w.store.lines_with_workers(w.now).await.unwrap(), [silent]);
        assert_eq!(w.silence_until(since + 10).await, [worker]);
        if death < 5 {
            run = w.run_at(since + 60).await;
            assert_eq!(run.attempt, 1);
        }
    }
    assert_eq!(w.history("j").await, ["0 failed worker_lost"]);
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_attempt_history WHERE outcome = 'worker_lost'").await, "5");
}

#[tokio::test]
async fn neither_an_outage_nor_a_clock_set_back_is_taken_for_a_dead_worker() {
    let (mut w, run) = one_run("max_attempts = 1").await;
    w.start(&run).await;
    w.beat("w1", &[&run]).await;
    w.track_until(1).await;
    w.jump_to(500);
    assert!(w.store.take_back_from_silent(LINE, w.now).await.unwrap().0.is_empty());
    assert!(w.silence_until(509).await.is_empty(), "the grace period starts again after the outage");
    w.report(LINE, &Report { heartbeat: Some(Heartbeat { at: time(-120), ..w.heartbeat(&[]) }), ..from("w1") }).await;
    assert!(w.silence_until(518).await.is_empty());
    assert_eq!(w.history("j").await, ["0 running"]);
    assert_eq!(w.silence_until(519).await, ["w1"]);
}

#[tokio::test]
async fn a_step_back_of_the_databases_clock_kills_no_worker_and_hides_no_death() {
    let (mut w, run) = one_run("max_attempts = 1").await;
    w.start(&run).await;
    w.beat("w1", &[&run]).await;
    w.track_until(3).await;
    let beat = Heartbeat { at: time(4), ..w.heartbeat(&[&run]) };
    w.now = time(-3_600);
    w.report(LINE, &Report { heartbeat: Some(beat), ..from("w1") }).await;
    w.report(LINE, &Report { marker: Some(Marker { at: time(4), partitions: 1 }), ..Report::default() }).await;
    assert!(w.store.take_back_from_silent(LINE, w.now).await.unwrap().0.is_empty());
    assert!(w.silence_until(-3_591).await.is_empty());
    assert_eq!(w.silence_until(-3_590).await, ["w1"]);
}

#[tokio::test]
async fn the_tracker_has_seen_only_as_far_as_its_slowest_partition() {
    let w = World::new().await;
    let unseen = tickline_core::Time::UNIX_EPOCH;
    for (partition, partitions, marked, seen) in [(0, 2, 9, unseen), (1, 2, 5, time(5)), (0, 1, 10, time(10))] {
        let report = Report { marker: Some(Marker { at: time(marked), partitions }), ..Report::default() };
        w.store.fold_reports(LINE, &[(partition, &report)], time(10)).await.unwrap();
        assert_eq!(w.store.seen_until(LINE).await.unwrap(), seen);
    }
}

#[tokio::test]
async fn a_zombie_is_fenced_and_told_to_stop_but_its_success_counts() {
    let (mut w, old) = one_run("max_attempts = 1").await;
    w.start(&old).await;
    w.silence_until(10).await;
    let new = w.run_at(15).await;
    w.start_on("w2", &new).await;
    w.beat("w1", &[&old]).await;
    assert!(w.told_to_stop(&old) && !w.told_to_stop(&new));
    w.start(&old).await;
    w.end(&old, Outcome::FailedPermanently).await;
    assert_eq!(w.show(&old.key, "state, worker").await, "running w2");
    w.end(&old, Outcome::Succeeded).await;
    w.report(LINE, &Report { finished: vec![w.ending(&new, Outcome::Failed)], ..from("w2") }).await;
    assert_eq!(w.show(&old.key, "state, worker").await, "succeeded w1");
}

#[tokio::test]
async fn a_heartbeat_makes_up_for_a_lost_start_and_for_a_lost_end() {
    let (mut w, run) = one_run("max_attempts = 1").await;
    w.beat("w1", &[&run]).await;
    assert_eq!(w.history("j").await, ["0 running"]);
    w.jump_to(3);
    w.beat("w1", &[]).await;
    assert_eq!(w.history("j").await, ["0 waiting lost_in_transit"]);
    assert_eq!(w.run_at(3).await.delivery, 2);
}

#[tokio::test]
async fn the_runs_of_a_deleted_job_are_withdrawn_before_their_time() {
    let mut w = World::new().await;
    w.job("gone", "schedule = '@every 100ms', starts_at = NOW() + INTERVAL 5 SECOND").await;
    w.job("kept", &format!("run_at = {}", at(50))).await;
    w.store.plan_due(LINE, None, 10, crate::world::HORIZON, w.now).await.unwrap();
    w.delete("gone").await;
    assert_eq!(w.store.sweep_orphans(LINE, State::Sent, &mut None, w.now).await.unwrap().len(), 200);
    let states = "SELECT DISTINCT name, state, reason FROM tickline_run_history ORDER BY name";
    assert_eq!(w.sql(states).await, ["gone cancelled job_deleted", "kept sent -"]);
}
