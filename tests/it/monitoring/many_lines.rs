//! What many lines with no worker cost a process, and another line.

use super::{address, answers, command};
use crate::rig::{Notes, Rig, Running};

#[tokio::test(flavor = "multi_thread")]
async fn lines_with_unclaimed_runs_cost_no_threads_and_a_lost_run_is_still_found_among_them() {
    let rig = Rig::new().await;
    rig.sql(
        "INSERT INTO tickline_lines (line, partitions) \
         WITH RECURSIVE n AS (SELECT 1 i UNION ALL SELECT i + 1 FROM n WHERE i < 40) SELECT CONCAT('l', i), 1 FROM n; \
         INSERT INTO tickline_jobs (line, name, handler, run_at) SELECT line, 'unclaimed', 'note', NOW(3) FROM tickline_lines",
    )
    .await;
    // The runtime would start a thread for each of the machine's cores.
    let serve = rig.spawn(command(&rig, &["serve"], &[("TOKIO_WORKER_THREADS", "2")]));
    let metrics = format!("http://{}/metrics", address(&serve, "listen").await);
    let _worker = Running::start(Notes::default().on(rig.worker("shop")));
    rig.warm_up("shop", 1).await;
    rig.until(
        "SELECT COUNT(*) FROM tickline_runs WHERE state = 'released' AND due_at < NOW() - INTERVAL 8 SECOND",
        "40",
    )
    .await;
    rig.sql(
        "UPDATE tickline_runs SET state = 'released', is_open = 1, worker = NULL, due_at = NOW(3) - INTERVAL 9 SECOND \
         WHERE line = 'shop'",
    )
    .await;
    answers(&metrics, 200, r#"tickline_consumer_lag{consumer="workers",line="l1"} "#).await;
    rig.until("SELECT state, delivery > 1 FROM tickline_runs WHERE line = 'shop'", "succeeded 1").await;
    let threads = std::fs::read_dir(format!("/proc/{}/task", serve.id())).unwrap().count();
    assert!(threads < 100, "{threads} threads");
}
