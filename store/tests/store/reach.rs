//! Which lines a request reaches, in a workflow that crosses lines.

use tickline_schemas::{Outcome, Run};

use crate::world::{World, at, key, labels};

/// `shop/gate` has succeeded, and `bank/pay`, which depends on it, is running.
async fn paying() -> (World, Run) {
    let mut w = World::new().await;
    w.job("gate", "schedule = '@hourly'").await;
    w.sql(
        r#"INSERT INTO tickline_jobs SET line = 'bank', name = 'pay', handler = 'work', depends_on = '["shop/gate"]'"#,
    )
    .await;
    let gate = w.run_at(0).await;
    w.succeed(&[gate]).await;
    let pay = w.run_at(1).await;
    w.start(&pay).await;
    (w, pay)
}

fn cancels() -> [String; 2] {
    [format!("action = 'cancel', run_key = '{}'", key("gate", 0)), "action = 'cancel', name = 'gate'".to_owned()]
}

#[tokio::test]
async fn a_cancel_leaves_another_lines_step_alone_and_says_so() {
    let (mut w, pay) = paying().await;
    for cancel in cancels() {
        let outcome = w.request(&cancel).await;
        assert!(!w.told_to_stop(&pay), "{cancel}");
        assert!(outcome.starts_with("refused") && outcome.contains("other lines were left alone"), "{outcome}");
    }
    for action in ["cancel", "retry"] {
        let outcome = w.request(&format!("action = '{action}', run_key = '{}', also_lines = '*'", pay.key)).await;
        assert_eq!(outcome, format!("refused line shop has no run {}", pay.key));
    }
}

#[tokio::test]
async fn a_cancel_that_is_for_both_lines_stops_the_step_and_is_in_its_lines_audit() {
    for (cancel, lines) in cancels().iter().zip(["*", "other, bank"]) {
        let (mut w, pay) = paying().await;
        let outcome = w.request(&format!("{cancel}, also_lines = '{lines}', requested_by = 'token:ops'")).await;
        assert_eq!((outcome.as_str(), w.told_to_stop(&pay)), ("done cancelled 1 run", true));
        assert_eq!(
            w.one("SELECT line, changed_by, action FROM tickline_changes").await,
            "bank token:ops request.cancel"
        );
    }
}

#[tokio::test]
async fn a_backfill_neither_runs_nor_replays_another_lines_job() {
    let (mut w, pay) = paying().await;
    w.end(&pay, Outcome::Failed).await;
    let range = format!("action = 'backfill', from_at = {}", at(-3_600));
    w.sql(&format!("INSERT INTO tickline_requests SET line = 'bank', name = 'pay', {range}")).await;
    assert_eq!(labels(&w.runs_at(2).await), ["pay@0"], "the parent's line has not asked for its run");
    w.end(&Run { delivery: 2, ..pay }, Outcome::Failed).await;

    let outcome = w.request(&format!("name = 'gate', {range}")).await;
    assert!(outcome.starts_with("done backfilled 1 run;") && outcome.contains("left alone"), "{outcome}");
    let gate = w.run_at(2).await;
    w.succeed(&[gate]).await;
    assert_eq!(labels(&w.runs_at(3).await), ["pay@-3600"], "a parent's success has its ordinary effect, and no more");
}
