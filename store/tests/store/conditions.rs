//! Steps that run after a failure, runs with nothing to do, and reruns of a workflow for a fire time.

use tickline_schemas::{Finished, Outcome, Run};

use crate::workflows::{diamond, rounds};
use crate::world::{World, at, key, labels};

/// `a` and `b`, hourly at 10 s, and a step below both for each condition, named after it.
async fn conditions() -> (World, Vec<Run>) {
    let mut w = World::new().await;
    for root in ["a", "b"] {
        w.job(root, "schedule = '10 0 * * * *'").await;
    }
    for run_if in ["all_succeeded", "all_ended", "any_failed", "any_succeeded"] {
        w.job(run_if, &format!(r#"depends_on = '["a", "b"]', run_if = '{run_if}'"#)).await;
    }
    w.nothing_at(0).await;
    let roots = w.runs_at(10).await;
    (w, roots)
}

fn states(run: &Run) -> Vec<String> {
    run.parent_states.iter().map(|(job, state)| format!("{job} {state}")).collect()
}

impl World {
    async fn find_nothing(&mut self, run: &Run) {
        self.end_with(run, Finished { nothing_to_do: true, ..self.ending(run, Outcome::Succeeded) }).await;
    }
}

#[tokio::test]
async fn each_step_starts_as_soon_as_its_condition_holds_and_sees_its_parents_states() {
    let (mut w, roots) = conditions().await;
    w.start(&roots[1]).await;
    w.end(&roots[0], Outcome::Failed).await;
    let page = w.run_at(11).await;
    assert_eq!(
        (page.name.as_str(), states(&page)),
        ("any_failed", vec!["shop/a failed".into(), "shop/b running".into()])
    );
    assert_eq!(w.history("all_succeeded").await, ["10 skipped parent_failed"]);

    w.succeed(&roots[1..]).await;
    let later = w.runs_at(12).await;
    assert_eq!(labels(&later), ["all_ended@10", "any_succeeded@10"]);
    assert_eq!(states(&later[0]), ["shop/a failed", "shop/b succeeded"]);
}

#[tokio::test]
async fn a_step_for_failures_is_skipped_when_there_is_none_and_so_is_what_follows_it() {
    let (mut w, roots) = conditions().await;
    w.job("after", r#"depends_on = '["any_failed"]'"#).await;
    w.nothing_at(10).await;
    w.succeed(&roots).await;
    assert_eq!(labels(&w.runs_at(11).await), ["all_ended@10", "all_succeeded@10", "any_succeeded@10"]);
    assert_eq!([w.history("any_failed").await, w.history("after").await], [["10 skipped condition_not_met"]; 2]);
}

#[tokio::test]
async fn a_failure_reaches_a_step_through_those_that_it_skips_even_after_a_cancel_and_a_retry() {
    let mut w = diamond().await;
    w.job("page", r#"depends_on = '["e"]', run_if = 'any_failed'"#).await;
    w.job("tidy", r#"depends_on = '["e"]', run_if = 'all_ended'"#).await;
    let a = w.run_at(10).await;
    w.request(&format!("action = 'cancel', run_key = '{}'", a.key)).await;
    assert_eq!(labels(&w.take()), ["tidy@10"]);
    assert_eq!(w.history("page").await, ["10 skipped condition_not_met"]);

    w.request(&format!("action = 'retry', run_key = '{}'", a.key)).await;
    let a = w.run_at(20).await;
    w.end(&a, Outcome::Failed).await;
    assert_eq!(labels(&w.runs_at(21).await), ["page@10"]);
}

#[tokio::test]
async fn a_cancel_leaves_a_waiting_clean_up_to_run() {
    let (mut w, roots) = conditions().await;
    w.end(&roots[0], Outcome::Failed).await;
    w.run_at(11).await;
    w.request("action = 'cancel', name = 'b'").await;
    assert_eq!(labels(&w.take()), ["all_ended@10"]);
}

#[tokio::test]
async fn a_job_with_its_own_schedule_can_wait_for_a_failure_too() {
    let mut w = World::new().await;
    w.job("a", "schedule = '@every 100s'").await;
    w.job("fallback", r#"schedule = '@every 100s', depends_on = '["a"]', run_if = 'any_failed'"#).await;
    let first = w.run_at(0).await;
    w.succeed(&[first]).await;
    w.nothing_at(50).await;
    let second = w.run_at(100).await;
    w.end(&second, Outcome::Failed).await;
    assert_eq!(labels(&w.runs_at(101).await), ["fallback@100"]);
    assert_eq!(w.history("fallback").await[0], "0 skipped condition_not_met");
}

#[tokio::test]
async fn nothing_to_do_skips_what_needs_the_success_and_a_retry_takes_that_up_again() {
    let (mut w, roots) = conditions().await;
    w.find_nothing(&roots[0]).await;
    w.succeed(&roots[1..]).await;
    assert_eq!(labels(&w.runs_at(11).await), ["all_ended@10", "any_succeeded@10"]);
    assert_eq!(w.show(&roots[0].key, "state, reason, attempts, error").await, "skipped nothing_to_do 1 -");
    assert_eq!(
        [w.history("all_succeeded").await, w.history("any_failed").await],
        [["10 skipped condition_not_met"]; 2]
    );

    w.request(&format!("action = 'retry', run_key = '{}'", roots[0].key)).await;
    let again = w.run_at(12).await;
    // The first report, read once more, is no news of this delivery.
    w.find_nothing(&roots[0]).await;
    w.succeed(&[again]).await;
    assert_eq!(labels(&w.runs_at(13).await), ["all_succeeded@10"]);
}

#[tokio::test]
async fn a_sharded_run_has_nothing_to_do_only_if_every_shard_says_so() {
    let mut w = World::new().await;
    w.job("j", "schedule = '@every 100s', shards = 2").await;
    for (seconds, idle) in [(0, 1), (100, 2)] {
        let shards = w.runs_at(seconds).await;
        for shard in &shards[..idle] {
            w.find_nothing(shard).await;
        }
        w.succeed(&shards[idle..]).await;
        w.nothing_at(seconds + 50).await;
    }
    assert_eq!(w.history("j").await[..2], ["0 succeeded", "100 skipped nothing_to_do"]);
}

#[tokio::test]
async fn a_rerun_from_a_step_has_new_keys_and_reads_what_the_other_steps_left() {
    let mut w = diamond().await;
    let a = w.run_at(10).await;
    w.succeed_with(&a, r#""a1""#).await;
    let middle = w.runs_at(10).await;
    w.succeed_with(&middle[0], r#""b1""#).await;
    w.succeed_with(&middle[1], r#""c1""#).await;
    assert_eq!(rounds(&mut w).await, ["d", "e"]);

    w.jump_to(500);
    let outcome = w.request(&format!("action = 'run', name = 'b', fire_at = {}, payload = '[7]'", at(10))).await;
    assert!(outcome.ends_with(", and 2 runs of other jobs of its workflow"), "{outcome}");
    let b = w.run_at(500).await;
    assert!(b.key.starts_with(&(key("b", 10) + "#manual-")), "{}", b.key);
    assert_eq!((b.payload.get(), b.parents["shop/a"].get()), ("[7]", r#""a1""#));
    w.succeed_with(&b, r#""b2""#).await;
    let d = w.run_at(501).await;
    assert_eq!((d.parents["shop/b"].get(), d.parents["shop/c"].get()), (r#""b2""#, r#""c1""#));
    assert_eq!((d.payload.get(), d.workflow_payload.as_ref().unwrap().get()), ("null", "[7]"));
    w.succeed(&[d]).await;
    assert_eq!(rounds(&mut w).await, ["e"]);

    w.jump_to(600);
    w.request(&format!("action = 'run', name = 'c', fire_at = {}", at(10))).await;
    let c = w.run_at(600).await;
    w.succeed(&[c]).await;
    assert_eq!(w.run_at(600).await.parents["shop/b"].get(), r#""b2""#, "the last run of a step stands for it");
}

#[tokio::test]
async fn a_whole_workflow_runs_again_in_order_with_children_that_have_later_times_of_their_own() {
    let mut w = diamond().await;
    w.job("f", r#"schedule = '10 30 * * * *', depends_on = '["e"]'"#).await;
    w.job("paused", r#"depends_on = '["a"]', paused = TRUE"#).await;
    w.nothing_at(1).await;
    w.request(&format!("action = 'run', name = 'd', whole_workflow = TRUE, fire_at = {}", at(-3_590))).await;
    assert_eq!(rounds(&mut w).await, ["a", "bc", "d", "e", "f"]);
    assert_eq!(w.history("f").await, ["-1790 succeeded"]);

    w.request("action = 'run', name = 'd', whole_workflow = TRUE").await;
    assert_eq!(rounds(&mut w).await, ["a", "bc", "d", "e"]);
}

#[tokio::test]
async fn a_rerun_for_a_time_that_the_job_never_had_names_the_nearest() {
    let mut w = diamond().await;
    let refusal = w.request(&format!("action = 'run', name = 'b', fire_at = {}", at(-5_000))).await;
    assert!(refusal.starts_with("refused") && refusal.contains("before it is 2030-01-06T22:00:10Z"), "{refusal}");
    assert!(refusal.contains("after it is 2030-01-06T23:00:10Z"), "{refusal}");
    assert!(w.request(&format!("action = 'run', name = 'b', fire_at = {}", at(10))).await.contains("has not come yet"));
}

#[tokio::test]
async fn a_manual_runs_payload_reaches_its_shards_and_is_visible_to_every_later_step() {
    let mut w = diamond().await;
    w.edit("a", "shards = 2, payload = '\"own\"'").await;
    w.edit("e", "shards = 2").await;
    w.request("action = 'run', name = 'a', payload = '{\"n\": 123456789012345678901234567890}'").await;
    let mut seen = Vec::new();
    for _ in 0..4 {
        let runs = w.runs_at(0).await;
        for run in &runs {
            assert_eq!(run.workflow_payload.as_ref().unwrap().get(), r#"{"n": 123456789012345678901234567890}"#);
            seen.push(format!("{} {:.4}", run.name, run.payload.get()));
        }
        w.succeed(&runs).await;
    }
    assert_eq!(seen, [r#"a {"n""#, r#"a {"n""#, "b null", "c null", "d null", "e null", "e null"]);
    let scheduled = w.runs_at(10).await;
    assert_eq!((scheduled[0].payload.get(), scheduled[0].workflow_payload.is_none()), (r#""own""#, true));
}

const CLEAN_UP: &str = r#"depends_on = '["d"]', run_if = 'all_ended'"#;

#[tokio::test]
async fn a_clean_up_below_a_skipped_step_waits_for_what_still_runs_above_it() {
    for skips in [false, true] {
        let mut w = diamond().await;
        w.job("tidy", CLEAN_UP).await;
        if skips {
            w.request("action = 'skip', name = 'd'").await;
        }
        let a = w.run_at(10).await;
        w.succeed(&[a]).await;
        let middle = w.runs_at(10).await;
        w.end(&middle[0], Outcome::Failed).await;
        w.nothing_at(100).await;
        assert!(w.history("d").await[0].starts_with("10 skipped"));
        w.succeed(&middle[1..]).await;
        assert_eq!(labels(&w.runs_at(200).await), ["tidy@10"]);
    }
}

#[tokio::test]
async fn no_clean_up_follows_a_skip_whose_job_has_since_been_paused_or_moved() {
    for edit in ["paused = TRUE", "schedule = '10 30 * * * *'"] {
        let mut w = diamond().await;
        w.job("tidy", CLEAN_UP).await;
        w.request("action = 'skip', name = 'a'").await;
        w.edit("a", edit).await;
        w.nothing_at(1).await;
        w.nothing_at(10).await;
        assert_eq!(w.history("tidy").await, ["10 skipped condition_not_met"]);
    }
}

#[tokio::test]
async fn discarding_an_old_failure_starts_no_step_that_was_added_since() {
    let mut w = diamond().await;
    let a = w.run_at(10).await;
    w.end(&a, Outcome::Failed).await;
    w.nothing_at(11).await;
    w.job("page", r#"depends_on = '["a"]', run_if = 'any_failed'"#).await;
    w.nothing_at(1_000).await;
    assert_eq!(w.request("action = 'discard'").await, "done discarded 1 run");
    w.nothing_at(1_001).await;
}

#[tokio::test]
async fn a_rerun_neither_overtakes_another_lines_step_nor_shows_it_the_payload() {
    let mut w = World::new().await;
    w.job("a", "schedule = '10 0 * * * *'").await;
    w.sql(r#"INSERT INTO tickline_jobs SET line = 'bank', name = 'b', handler = 'work', depends_on = '["shop/a"]'"#)
        .await;
    w.job("c", r#"depends_on = '["bank/b"]'"#).await;
    w.nothing_at(0).await;
    w.jump_to(10);
    assert_eq!(rounds(&mut w).await, ["a", "b", "c"]);
    w.jump_to(500);
    w.request(&format!("action = 'run', name = 'a', fire_at = {}, payload = '1'", at(10))).await;
    let a = w.run_at(500).await;
    w.succeed(&[a]).await;
    let b = w.run_at(500).await;
    assert!(b.name == "b" && b.workflow_payload.is_none());
    w.succeed(&[b]).await;
    assert_eq!(rounds(&mut w).await, ["c"]);
}

#[tokio::test]
async fn a_child_with_a_later_time_runs_once_after_a_rerun_has_mended_its_parent() {
    for asked_at in [100, 1_820] {
        let mut w = World::new().await;
        w.job("a", "schedule = '10 0 * * * *'").await;
        w.job("f", r#"schedule = '10 30 * * * *', depends_on = '["a"]'"#).await;
        w.nothing_at(0).await;
        let a = w.run_at(10).await;
        w.end(&a, Outcome::Failed).await;
        w.nothing_at(asked_at).await;
        w.request(&format!("action = 'run', name = 'a', fire_at = {}", at(10))).await;
        let a = w.run_at(asked_at).await;
        w.succeed(&[a]).await;
        assert_eq!(labels(&w.runs_at(1_820).await).len(), 1);
    }
}

#[tokio::test]
async fn a_rerun_says_so_when_no_run_is_left_to_stand_for_a_parent() {
    let mut w = diamond().await;
    let outcome = w.request(&format!("action = 'run', name = 'b', fire_at = {}", at(-3_590))).await;
    assert!(outcome.contains("shop/c has no run for 2030-01-06T23:00:10Z") && !outcome.contains("shop/a"), "{outcome}");
}
