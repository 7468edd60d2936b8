//! Misfires, overlap, fixed delays and paused lines.

use tickline_schemas::{Outcome, Run};

use crate::worker::WORKER;
use crate::world::{World, at, labels, time};

#[tokio::test]
async fn each_misfire_policy_accounts_for_every_occurrence_of_an_outage() {
    let mut w = World::new().await;
    for policy in ["fire_once", "skip", "catch_up"] {
        w.job(policy, &format!("schedule = '@every 200s', misfire = '{policy}'")).await;
    }
    let runs = w.runs_at(0).await;
    w.succeed(&runs).await;
    let runs = w.runs_at(700).await;
    assert_eq!(labels(&runs), ["catch_up@200", "catch_up@400", "catch_up@600", "fire_once@600"]);
    assert_eq!(w.history("fire_once").await, ["0 succeeded", "200..400 skipped misfire", "600 released"]);
    assert_eq!(w.history("skip").await, ["0 succeeded", "200..600 skipped misfire"]);
}

#[tokio::test]
async fn misfire_also_covers_runs_that_were_planned_and_reach_the_gate_late() {
    let mut w = World::new().await;
    for policy in ["fire_once", "skip", "catch_up"] {
        w.job(policy, &format!("schedule = '10,20 0 * * * *', misfire = '{policy}'")).await;
    }
    w.nothing_at(0).await;
    assert_eq!(labels(&w.runs_at(300).await), ["catch_up@10", "catch_up@20", "fire_once@20"]);
    assert_eq!(w.history("skip").await, ["10 skipped misfire", "20 skipped misfire"]);
}

#[tokio::test]
async fn a_long_catch_up_takes_several_passes_and_misses_nothing() {
    let mut w = World::new().await;
    w.job("j", "schedule = '@every 1s', misfire = 'catch_up'").await;
    w.jump_to(700);
    assert_eq!(labels(&w.runs_at(700).await), (0..=700).map(|at| format!("j@{at}")).collect::<Vec<_>>());
}

#[tokio::test]
async fn runs_do_not_pile_up_while_workers_are_away() {
    let mut w = World::new().await;
    w.job("often", "schedule = '@every 30s'").await;
    w.job("rare", "schedule = '@every 90s'").await;
    w.job("sharded", "schedule = '@every 90s', shards = 1").await;
    w.job("eager", "schedule = '@every 90s', misfire = 'catch_up'").await;
    let mut waiting = Vec::new();
    for seconds in (0..=180).step_by(30) {
        w.track_until(seconds).await;
        waiting.extend(w.runs_at(seconds).await);
    }
    let of = |name: &str| waiting.iter().filter(|run| run.name == name).cloned().collect::<Vec<Run>>();
    assert_eq!(labels(&of("often")), ["often@0", "often@30", "often@60"]);
    assert_eq!((of("rare").len(), of("sharded").len(), of("eager").len()), (1, 1, 3));
    assert_eq!(w.history("rare").await[..3], ["0 released", "90 skipped misfire", "180 skipped misfire"]);
    assert_eq!(of("rare")[0].start_by, None, "it is the one that fires once");
    for run in of("often") {
        assert!(run.start_by.is_some_and(|by| by < w.now));
        w.end(&run, Outcome::Expired).await;
    }
    assert_eq!(labels(&w.runs_at(210).await), ["often@210"]);
    assert!(w.history("often").await[..7].iter().all(|row| row.ends_with("skipped misfire")));
}

#[tokio::test]
async fn a_worker_whose_clock_is_ahead_cannot_make_a_run_misfire() {
    let mut w = World::new().await;
    w.job("j", "schedule = '@every 30s'").await;
    let run = w.run_at(0).await;
    assert!(run.start_by.is_some());
    w.end(&run, Outcome::Expired).await;
    assert_eq!(w.run_at(1).await.key, run.key);
}

/// A job that fires every ten seconds, and its first run, started.
async fn overlapping(policy: &str) -> (World, Run) {
    let mut w = World::new().await;
    w.job("j", &format!("schedule = '@every 10s', overlap = '{policy}'")).await;
    let first = w.run_at(0).await;
    w.start(&first).await;
    (w, first)
}

#[tokio::test]
async fn overlap_allow_runs_side_by_side() {
    let (mut w, _) = overlapping("allow").await;
    assert_eq!(labels(&w.runs_at(10).await), ["j@10"]);
}

#[tokio::test]
async fn overlap_skip_decides_only_on_what_the_tracker_has_caught_up_with() {
    let (mut w, first) = overlapping("skip").await;
    w.nothing_at(10).await;
    assert_eq!(w.history("j").await[1], "10 waiting overlap");
    w.track_until(11).await;
    w.nothing_at(11).await;
    assert_eq!(w.history("j").await[1], "10 skipped overlap");

    w.jump_to(19);
    let in_time = w.ending(&first, Outcome::Succeeded);
    w.nothing_at(20).await;
    w.end_with(&first, in_time).await;
    let third = w.run_at(21).await;

    w.nothing_at(30).await;
    w.jump_to(32);
    w.succeed(&[third]).await;
    w.nothing_at(32).await;
    assert_eq!(w.history("j").await[2..4], ["20 succeeded", "30 skipped overlap"]);
}

#[tokio::test]
async fn overlap_skip_skips_nothing_for_an_occurrence_that_is_undecided_itself() {
    let (mut w, first) = overlapping("skip").await;
    w.nothing_at(10).await;
    w.jump_to(15);
    let unseen = w.ending(&first, Outcome::Succeeded);
    w.nothing_at(20).await;
    assert_eq!(w.history("j").await[1..3], ["10 waiting overlap", "20 waiting overlap"]);
    w.end_with(&first, unseen).await;
    w.run_at(21).await;
    assert_eq!(w.history("j").await[..3], ["0 succeeded", "10 skipped overlap", "20 released"]);
}

#[tokio::test]
async fn overlap_skip_waits_for_a_worker_whose_reports_are_behind_the_markers() {
    let (mut w, first) = overlapping("skip").await;
    w.beat(WORKER, &[&first]).await;
    w.jump_to(8);
    let delayed = w.ending(&first, Outcome::Succeeded);
    w.track_until(11).await;
    w.nothing_at(11).await;
    w.end_with(&first, delayed).await;
    let second = w.run_at(12).await;

    w.start(&second).await;
    w.track_until(21).await;
    w.beat(WORKER, &[&second]).await;
    w.nothing_at(21).await;
    assert_eq!(w.history("j").await[..3], ["0 succeeded", "10 running", "20 skipped overlap"]);
}

#[tokio::test]
async fn overlap_queue_runs_one_at_a_time_in_order() {
    let (mut w, mut run) = overlapping("queue").await;
    w.nothing_at(25).await;
    for next in [10, 20] {
        w.succeed(&[run]).await;
        run = w.run_at(25).await;
        assert_eq!(run.fire_at, time(next));
    }
}

#[tokio::test]
async fn a_run_from_before_an_overlap_policy_makes_way_as_it_ends() {
    let (mut w, first) = overlapping("allow").await;
    w.edit("j", "overlap = 'queue'").await;
    w.nothing_at(1).await;
    w.nothing_at(12).await;
    w.succeed(&[first]).await;
    assert_eq!(w.run_at(12).await.fire_at, time(10));
}

#[tokio::test]
async fn overlap_replace_starts_once_the_earlier_run_has_stopped() {
    let (mut w, first) = overlapping("replace").await;
    w.nothing_at(10).await;
    assert!(w.told_to_stop(&first));
    w.end(&first, Outcome::Cancelled).await;
    w.run_at(10).await;
    assert_eq!(w.history("j").await[..2], ["0 cancelled replaced", "10 released"]);
}

#[tokio::test]
async fn a_fixed_delay_counts_from_the_end_of_the_last_run_whatever_that_end_was() {
    let mut w = World::new().await;
    w.job("j", "schedule = '@fixed_delay 10s'").await;
    let first = w.run_at(0).await;
    w.nothing_at(100).await;
    w.end(&first, Outcome::Failed).await;
    w.nothing_at(100).await;
    w.edit("j", "payload = '2'").await;
    w.nothing_at(109).await;
    let second = w.run_at(110).await;
    w.edit("j", "schedule = '@fixed_delay 1h'").await;
    w.nothing_at(115).await;
    w.succeed(&[second]).await;
    w.nothing_at(3_714).await;
    w.run_at(3_715).await;
    assert_eq!(w.history("j").await, ["0 failed handler_failed", "110 succeeded", "3715 released"]);
}

#[tokio::test]
async fn a_paused_line_skips_its_schedules_and_keeps_the_rest_for_later() {
    let mut w = World::new().await;
    w.job("tick", "schedule = '@every 20s', max_attempts = 2").await;
    w.job("once", &format!("run_at = {}", at(20))).await;
    let first = w.run_at(0).await;
    w.end(&first, Outcome::Failed).await;
    w.sql("UPDATE tickline_lines SET paused = TRUE").await;
    w.sql("INSERT INTO tickline_jobs SET line = 'other', name = 'free', handler = 'work', run_at = NOW()").await;
    assert_eq!(labels(&w.runs_at(20).await), ["free@0"]);
    assert_eq!(w.history("tick").await[..2], ["0 retrying handler_failed", "20 skipped line_paused"]);
    assert_eq!(w.history("once").await, ["20 waiting line_paused"]);
    w.sql("UPDATE tickline_lines SET paused = FALSE").await;
    assert_eq!(labels(&w.runs_at(30).await), ["tick@0", "once@20"]);
}

#[tokio::test]
async fn overlap_replace_leaves_what_an_operator_has_queued() {
    let (mut w, first) = overlapping("replace").await;
    w.request("action = 'run', name = 'j'").await;
    w.nothing_at(10).await;
    w.end(&first, Outcome::Cancelled).await;
    assert!(w.run_at(10).await.key.contains("#manual-"));
}

#[tokio::test]
async fn a_fixed_delay_holds_after_an_edit_that_withdrew_many_runs() {
    let mut w = World::new().await;
    w.job("j", "schedule = '@every 2s'").await;
    let first = w.run_at(0).await;
    w.jump_to(1);
    w.edit("j", "schedule = '@fixed_delay 10s'").await;
    w.succeed(&[first]).await;
    w.nothing_at(9).await;
    w.run_at(11).await;
}
