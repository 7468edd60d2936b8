//! Runs that have passed the gate in bulk, while their rows still say `sent`.

use std::collections::HashSet;

use chrono::TimeDelta;
use tickline_schemas::{Outcome, Run};
use tickline_store::Traffic;

use crate::world::{LINE, World, at, delivery, labels, text, time};

/// Releases a one-shot for each of `names` at 30 s.
async fn flood(names: &[&str]) -> (World, Vec<Run>) {
    let mut w = World::new().await;
    w.traffic = Traffic::Heavy;
    for name in names {
        w.job(name, &format!("run_at = {}, max_attempts = 2", at(30))).await;
    }
    w.nothing_at(0).await;
    w.nothing_at(29).await;
    let runs = w.runs_at(30).await;
    assert_eq!(runs.len(), names.len());
    assert_eq!(w.one("SELECT DISTINCT state FROM tickline_runs").await, "sent");
    (w, runs)
}

#[tokio::test]
async fn they_are_neither_sent_again_nor_passed_again() {
    let (mut w, runs) = flood(&["a", "it's \"quoted\" \\", "对账"]).await;
    w.nothing_at(34).await;
    for run in &runs {
        for traffic in [Traffic::Usual, Traffic::Heavy] {
            assert!(w.store.release_at_gate(LINE, &[delivery(run)], traffic, w.now).await.unwrap().released.is_empty());
        }
    }
}

#[tokio::test]
async fn their_rows_follow_five_seconds_later_and_keep_what_has_happened_since() {
    let (mut w, runs) = flood(&["done", "failed", "started", "untouched"]).await;
    w.succeed(&runs[..1]).await;
    w.end(&runs[1], Outcome::Failed).await;
    w.start(&runs[2]).await;
    let rows = format!("SELECT state, committed, released_at = {} FROM tickline_runs ORDER BY name", at(30));
    w.jump_to(34);
    w.copy_bulk_releases().await;
    assert_eq!(w.sql(&rows).await, ["succeeded 1 1", "retrying 1 1", "running 1 1", "sent 0 -"]);
    w.jump_to(35);
    w.copy_bulk_releases().await;
    assert_eq!(w.sql(&rows).await, ["succeeded 1 1", "retrying 1 1", "running 1 1", "released 1 1"]);
    assert_eq!(w.store.next_bulk_release(w.now).await.unwrap(), None);
}

#[tokio::test]
async fn one_that_was_never_published_is_taken_back_and_comes_again() {
    let (mut w, runs) = flood(&["lost"]).await;
    w.jump_to(37);
    w.copy_bulk_releases().await;
    assert_eq!(w.store.take_back_unclaimed(LINE, time(31), w.now).await.unwrap().len(), 1);
    let again = w.run_at(37).await;
    assert_eq!((&again.key, again.delivery), (&runs[0].key, 2));
}

#[tokio::test]
async fn a_cancel_reaches_the_worker_and_only_the_others_may_still_be_published() {
    let (mut w, runs) = flood(&["cancelled", "kept"]).await;
    w.request(&format!("action = 'cancel', run_key = {}", text(&runs[0].key))).await;
    assert!(w.told_to_stop(&runs[0]));
    w.jump_to(34);
    let kept = w.store.renew_release(&runs.iter().map(delivery).collect(), w.now).await.unwrap();
    assert_eq!(kept, HashSet::from([delivery(&runs[1])]));
    w.jump_to(38);
    w.copy_bulk_releases().await;
    assert!(w.store.take_back_unclaimed(LINE, time(32), w.now).await.unwrap().is_empty());
    assert_eq!(w.history("kept").await, ["30 released"]);
}

#[tokio::test]
async fn a_fixed_delay_still_waits_for_its_last_run() {
    let mut w = World::new().await;
    w.traffic = Traffic::Heavy;
    w.job("j", "schedule = '@fixed_delay 1s'").await;
    assert_eq!(labels(&w.runs_at(0).await), ["j@0"]);
    w.nothing_at(20).await;
}

#[tokio::test]
async fn an_edit_that_makes_later_runs_wait_counts_the_one_that_has_passed() {
    for edit in ["schedule = '@fixed_delay 1s'", "overlap = 'queue'"] {
        let mut w = World::new().await;
        w.traffic = Traffic::Heavy;
        w.job("j", "schedule = '@every 10s'").await;
        let first = w.run_at(0).await;
        assert_eq!(w.show(&first.key, "state").await, "sent");
        w.edit("j", edit).await;
        w.nothing_at(1).await;
        w.nothing_at(12).await;
        w.succeed(&[first]).await;
        // A run of the old schedule does not wake a fixed delay, which looks again after 5 s.
        assert_eq!(w.runs_at(17).await.len(), 1, "{edit}");
    }
}

#[tokio::test]
async fn a_lost_run_among_them_is_sent_again_once_their_results_have_had_time_to_come() {
    let (mut w, runs) = flood(&["done"]).await;
    w.job("lost", &format!("run_at = {}", at(33))).await;
    w.store.plan_due(LINE, None, 10, TimeDelta::seconds(60), w.now).await.unwrap();
    assert_eq!(w.store.overdue(LINE, 10, time(31)).await.unwrap(), [""; 0]);
    w.succeed(&runs).await;
    assert_eq!(w.store.overdue(LINE, 10, time(34)).await.unwrap(), [""; 0]);
    assert_eq!(w.store.overdue(LINE, 10, time(35)).await.unwrap().len(), 1);
    w.jump_to(35);
    w.copy_bulk_releases().await;
    assert_eq!(w.store.overdue(LINE, 10, time(33)).await.unwrap().len(), 1);
}

#[tokio::test]
async fn their_rows_wait_for_a_tracker_that_is_behind_but_not_for_one_that_has_stopped() {
    let (mut w, runs) = flood(&["reported", "untouched"]).await;
    w.succeed(&runs[..1]).await;
    w.sql(&format!("UPDATE tickline_runs SET due_at = {} WHERE name = 'reported'", at(35))).await;
    for (now, state) in [(39, "sent"), (41, "released")] {
        w.jump_to(now);
        w.copy_bulk_releases().await;
        assert_eq!(w.show(&runs[1].key, "state").await, state);
    }
}

#[tokio::test]
async fn one_that_was_planned_late_or_by_the_first_release_is_copied_all_the_same() {
    for is_old in [false, true] {
        let mut w = World::new().await;
        w.traffic = Traffic::Heavy;
        w.jump_to(20);
        w.job("late", &format!("run_at = {}", at(0))).await;
        let run = w.run_at(20).await;
        w.sql(&format!("UPDATE tickline_passes SET last_due_at = NULL WHERE {is_old}")).await;
        assert_eq!(w.show(&run.key, "state").await, "sent");
        w.jump_to(25);
        w.copy_bulk_releases().await;
        assert_eq!(w.show(&run.key, "state").await, "released");
    }
}
