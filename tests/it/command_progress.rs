//! A command's progress and checkpoints.

use tickline_devstack::testing::eventually;

use crate::command_worker::{add, worker};
use crate::operate::tickline;
use crate::rig::{PATIENCE, Rig};

const PROGRESS: &str = "SELECT state, progress_done, progress_total, progress_note FROM tickline_run_history";

#[tokio::test(flavor = "multi_thread")]
async fn a_command_that_is_drained_at_step_9_of_25_goes_on_from_there_on_another_worker() {
    let rig = Rig::new().await;
    // Only a run that starts from nothing stops at step 9.
    let steps = r#"steps=from=$(cat "$TICKLINE_CHECKPOINT_FILE")
        for step in $(seq $((${from:-0} + 1)) 25); do
            echo $step >>steps
            echo $step >"$TICKLINE_CHECKPOINT_FILE"
            echo "$step 25 for $TICKLINE_TENANT at $TICKLINE_PRIORITY" >>"$TICKLINE_PROGRESS_FILE"
            if [ $step = 9 ] && [ -z "$from" ]; then sleep 600; fi
        done"#;
    let start = || worker(&rig, &[steps], &["--drain-timeout", "100ms"]);
    let (_services, first) = (rig.serve(&[]), start());
    add(&rig, "export", "steps", ", tenant = '$(店) 7', priority = -5").await;
    rig.until(PROGRESS, "running 9 25 for $(店) 7 at -5").await;
    first.stop().await;

    let _second = start();
    rig.until(PROGRESS, "succeeded 25 25 for $(店) 7 at -5").await;
    let each_once: String = (1..=25).map(|step| format!("{step}\n")).collect();
    assert_eq!(std::fs::read_to_string(rig.dir.path().join("steps")).unwrap(), each_once);
    assert_eq!(rig.value("SELECT attempts, priority, tenant FROM tickline_run_history").await, "1 -5 $(店) 7");

    let key = rig.value("SELECT run_key FROM tickline_run_history").await;
    for (args, expected) in [
        (["run", "show", key.as_str()], "progress 25/25 for $(店) 7 at -5"),
        (["run", "list", "orders"], "-5 $(店) 7 25/25"),
    ] {
        let shown = tickline(&rig, &args).await.success();
        assert!(shown.split_whitespace().collect::<Vec<_>>().join(" ").contains(expected), "{shown}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_checkpoint_that_is_written_on_term_reaches_the_next_worker() {
    let rig = Rig::new().await;
    let late = r#"late=f=$TICKLINE_CHECKPOINT_FILE
        if [ -s "$f" ]; then cat "$f" >"$TICKLINE_RUN_RESULT_FILE"; exit; fi
        trap 'echo "[9]" >"$f"; exit' TERM; sleep 600 & touch ready; wait"#;
    let start = || worker(&rig, &[late], &["--drain-timeout", "100ms"]);
    let (_services, first) = (rig.serve(&[]), start());
    add(&rig, "late", "late", "").await;
    eventually("the trap to be set", PATIENCE, async || rig.dir.path().join("ready").exists().then_some(())).await;
    first.stop().await;
    let _second = start();
    rig.until("SELECT state, result FROM tickline_run_history", "succeeded [9]").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_spoilt_file_leaves_the_last_checkpoint_in_place_and_the_log_says_why() {
    let rig = Rig::new().await;
    let spoil = r#"spoil=f=$TICKLINE_CHECKPOINT_FILE
        case $TICKLINE_ATTEMPT in
            1) echo '{"step": 9}' >"$f" ;;
            2) printf '{"step": 1' >"$f" ;;
            3) : >"$f" ;;
            4) seq 100000 | tr -d '\n' >"$f.new"; mv "$f.new" "$f" ;;
            5) mkfifo "$f.new"; mv "$f.new" "$f" ;;
            6) echo half way >"$TICKLINE_PROGRESS_FILE" ;;
            7) cat "$f" >"$TICKLINE_RUN_RESULT_FILE"; exit ;;
        esac; exit 1"#;
    let _processes = (rig.serve(&[]), worker(&rig, &[spoil], &[]));
    add(&rig, "spoil", "spoil", ", max_attempts = 7, backoff = '10ms'").await;
    rig.until("SELECT state, result FROM tickline_run_history", r#"succeeded {"step": 9}"#).await;
    for (attempt, words) in [
        (2, "TICKLINE_CHECKPOINT_FILE was not saved, so the last checkpoint stays: it is not JSON"),
        (3, "it is empty"),
        (4, "it is over 64 KiB"),
        (5, "it is not a plain file"),
        (6, "TICKLINE_PROGRESS_FILE was ignored: its last line is not DONE TOTAL"),
    ] {
        let log = rig.value(&format!("SELECT log FROM tickline_attempt_history WHERE attempt = {attempt}")).await;
        assert!(log.contains(words), "{attempt}: {log}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tenant_that_no_variable_can_hold_fails_the_run_with_its_cause() {
    let rig = Rig::new().await;
    let _processes = (rig.serve(&[]), worker(&rig, &["any=true"], &[]));
    add(&rig, "odd", "any", r", tenant = 'a\0b', max_attempts = 3").await;
    rig.until("SELECT state, attempts, error LIKE '%tenant%NUL%' FROM tickline_run_history", "failed 1 1").await;
}
