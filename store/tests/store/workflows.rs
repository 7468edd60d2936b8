//! Jobs that depend on others.

use tickline_schemas::Outcome;

use crate::world::{World, at, key, labels};

/// `a`, hourly at 10 s, then `b` and `c`, then `d`, then `e`.
pub(crate) async fn diamond() -> World {
    let mut w = World::new().await;
    w.job("a", "schedule = '10 0 * * * *'").await;
    for (name, parents) in [("b", r#""a""#), ("c", r#""a""#), ("d", r#""b", "shop/c""#), ("e", r#""d""#)] {
        w.job(name, &format!("depends_on = '[{parents}]'")).await;
    }
    w.nothing_at(0).await;
    w
}

/// Lets every run succeed, and returns the jobs of each round.
pub(crate) async fn rounds(w: &mut World) -> Vec<String> {
    let mut rounds = Vec::new();
    loop {
        w.work().await;
        let runs = w.take();
        if runs.is_empty() {
            return rounds;
        }
        rounds.push(runs.iter().map(|run| run.name.as_str()).collect());
        w.succeed(&runs).await;
    }
}

#[tokio::test]
async fn a_failed_parent_skips_its_descendants_and_its_retry_releases_them() {
    let mut w = diamond().await;
    let a = w.run_at(10).await;
    w.succeed(&[a]).await;
    let middle = w.runs_at(11).await;
    w.succeed_with(&middle[0], r#"{"rows": 3}"#).await;
    w.nothing_at(12).await;
    assert_eq!(w.history("d").await, ["10 waiting waiting_for_parent"]);
    w.end(&middle[1], Outcome::Failed).await;
    w.nothing_at(13).await;
    assert_eq!([w.history("d").await, w.history("e").await], [["10 skipped parent_failed"]; 2]);

    w.jump_to(1_000);
    w.request(&format!("action = 'retry', run_key = '{}'", key("c", 10))).await;
    let c = w.run_at(1_000).await;
    w.succeed(&[c]).await;
    let d = w.run_at(1_000).await;
    let results: Vec<String> = d.parents.iter().map(|(job, result)| format!("{job} {result}")).collect();
    assert_eq!(results, [r#"shop/b {"rows": 3}"#, "shop/c null"]);
    w.succeed(&[d]).await;
    assert_eq!(rounds(&mut w).await, ["e"]);
}

#[tokio::test]
async fn a_manual_run_takes_its_descendants_along() {
    let mut w = diamond().await;
    w.request("action = 'run', name = 'a'").await;
    assert_eq!(rounds(&mut w).await, ["a", "bc", "d", "e"]);
    w.request("action = 'run', name = 'd'").await;
    assert_eq!(rounds(&mut w).await, ["d", "e"]);
}

#[tokio::test]
async fn a_backfill_of_any_member_covers_the_whole_workflow_in_order() {
    let mut w = diamond().await;
    let outcome = w.request(&format!("action = 'backfill', name = 'c', from_at = {}", at(-7_200))).await;
    assert!(outcome.starts_with("done backfilled 10 runs"), "{outcome}");
    assert_eq!(rounds(&mut w).await, ["aa", "bcbc", "dd", "ee"]);
}

#[tokio::test]
async fn a_cancel_of_the_first_run_covers_what_follows_it() {
    let mut w = diamond().await;
    let a = w.run_at(10).await;
    w.succeed(std::slice::from_ref(&a)).await;
    let middle = w.runs_at(11).await;
    assert_eq!(w.request(&format!("action = 'cancel', run_key = '{}'", a.key)).await, "done cancelled 2 runs");
    assert!(middle.iter().all(|run| w.told_to_stop(run)));
    assert_eq!([w.history("d").await, w.history("e").await], [["10 cancelled parent_cancelled"]; 2]);
}

#[tokio::test]
async fn a_step_joins_parents_of_other_lines_at_the_fire_times_that_they_share() {
    let mut w = World::new().await;
    w.job("a", "schedule = '@every 100s'").await;
    w.sql("INSERT INTO tickline_jobs SET line = 'bank', name = 'b', handler = 'work', schedule = '@every 200s'").await;
    w.job("c", r#"depends_on = '["a", "bank/b"]'"#).await;
    for (seconds, wanted) in [(0, &["ab", "c"][..]), (100, &["a"]), (200, &["ab", "c"])] {
        w.jump_to(seconds);
        assert_eq!(rounds(&mut w).await, wanted);
    }
    assert_eq!(w.history("c").await, ["0 succeeded", "200 succeeded"]);
}

#[tokio::test]
async fn a_scheduled_child_waits_for_its_parents_latest_occurrence() {
    let mut w = World::new().await;
    w.job("import", "schedule = '0 * * * *'").await;
    w.job("report", r#"schedule = '5 * * * *', depends_on = '["import"]'"#).await;
    let import = w.run_at(0).await;
    w.nothing_at(300).await;
    assert_eq!(
        w.show(&key("report", 300), "reason, error").await,
        format!("waiting_for_parent it waits for {}", import.key)
    );
    w.succeed(&[import]).await;
    assert_eq!(rounds(&mut w).await, ["report"]);

    let import = w.run_at(3_600).await;
    w.end(&import, Outcome::Failed).await;
    w.nothing_at(3_900).await;
    assert_eq!(w.history("report").await[1], "3900 skipped parent_failed");
    w.edit("report", "misfire = 'skip'").await;
    w.jump_to(5_000);
    w.request("action = 'retry', name = 'import'").await;
    let import = w.run_at(5_000).await;
    w.succeed(&[import]).await;
    w.work().await;
    assert_eq!(labels(&w.runs_at(5_001).await), ["report@3900"]);
}

#[tokio::test]
async fn a_scheduled_child_of_a_job_without_times_goes_by_its_last_run() {
    let mut w = World::new().await;
    w.job("import", "").await;
    w.job("report", r#"schedule = '@every 100s', depends_on = '["import"]'"#).await;
    w.nothing_at(0).await;
    w.jump_to(50);
    w.request("action = 'run', name = 'import'").await;
    assert_eq!(rounds(&mut w).await, ["import"]);
    w.run_at(100).await;
    assert_eq!(w.history("report").await, ["0 skipped parent_not_run", "100 released"]);
}

#[tokio::test]
async fn a_broken_graph_makes_its_jobs_invalid_with_the_path_until_it_is_mended() {
    let mut w = World::new().await;
    w.job("x", r#"depends_on = '["y"]'"#).await;
    w.job("y", r#"depends_on = '["x"]'"#).await;
    w.job("orphan", r#"depends_on = '["late"]'"#).await;
    w.job("two", "schedule = '0 2 * * *'").await;
    w.job("three", "schedule = '0 3 * * *'").await;
    w.job("never", r#"depends_on = '["two", "three"]'"#).await;
    w.nothing_at(0).await;
    assert_eq!(w.status("x").await, "invalid depends_on has a cycle: shop/x -> shop/y -> shop/x");
    assert!(w.status("orphan").await.ends_with("does not exist: shop/orphan -> shop/late"));
    assert!(
        w.status("never").await.contains("never share a fire time: shop/never -> shop/three; shop/never -> shop/two")
    );

    w.job("late", "").await;
    w.edit("y", "depends_on = NULL").await;
    w.edit("three", "schedule = '0 2,3 * * *'").await;
    w.nothing_at(1).await;
    assert_eq!(w.one("SELECT DISTINCT state FROM tickline_jobs").await, "scheduled");
    w.sql("DELETE FROM tickline_jobs WHERE name IN ('late', 'x', 'never')").await;
    w.nothing_at(2).await;
    assert!(w.status("orphan").await.starts_with("invalid"));
    assert_eq!(w.sql("SELECT name FROM tickline_dependencies").await, ["orphan"]);
}

#[tokio::test]
async fn an_error_too_long_for_its_column_is_cut_and_blocks_nothing() {
    let mut w = World::new().await;
    let parents: Vec<String> = (0..100).map(|index| format!("{index}{}", "名".repeat(150))).collect();
    for parent in &parents {
        w.job(parent, "").await;
    }
    let child = "子".repeat(191);
    w.job(&child, &format!("depends_on = '{}'", serde_json::to_string(&parents).unwrap())).await;
    w.nothing_at(0).await;
    assert!(w.status(&child).await.ends_with("[cut]"));
}

#[tokio::test]
async fn a_step_follows_a_parent_that_ended_before_the_scanner_saw_the_step() {
    let mut w = World::new().await;
    w.job("a", "run_at = NOW()").await;
    let a = w.run_at(0).await;
    w.job("b", r#"depends_on = '["a"]'"#).await;
    w.jump_to(1);
    w.succeed(&[a]).await;
    assert_eq!(labels(&w.runs_at(500).await), ["b@0"]);
}

#[tokio::test]
async fn an_edit_reaches_a_step_that_waits() {
    let mut w = diamond().await;
    let a = w.run_at(10).await;
    w.succeed(&[a]).await;
    let middle = w.runs_at(10).await;
    w.succeed(&middle[..1]).await;
    w.nothing_at(11).await;
    w.edit("d", "payload = '2', scan_at = scan_at").await;
    w.succeed(&middle[1..]).await;
    w.work().await;
    assert_eq!(w.run_at(13).await.payload.get(), "2");
}

#[tokio::test]
async fn each_end_of_a_parent_signals_settling_and_each_new_step_admission() {
    let is_raised = |signal: &tokio::sync::Notify| std::pin::pin!(signal.notified()).enable();
    let mut w = diamond().await;
    let signals = w.store.signals.clone();
    let mut runs = w.runs_at(10).await;
    for _ in 0..2 {
        let _earlier = (is_raised(&signals.settle), is_raised(&signals.admit));
        w.start(&runs[0]).await;
        assert!(!is_raised(&signals.settle) && !is_raised(&signals.admit));
        w.succeed(&runs).await;
        assert!(is_raised(&signals.settle));
        w.settle().await;
        assert!(is_raised(&signals.admit));
        runs = w.runs_at(10).await;
    }
}
