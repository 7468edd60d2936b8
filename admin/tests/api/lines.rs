//! How a line is doing, from the runs that wait in it.

use chrono::TimeDelta;
use serde_json::json;

use crate::support::{Api, key_ago};

const LATER: &str = "due_at = NOW(3) + INTERVAL 5 SECOND";

#[tokio::test]
async fn a_run_that_should_have_started_is_backlog_whatever_it_waits_for() {
    let api = Api::start().await;
    let bouncing = "waiting_since = fire_at, due_at = NOW(3)";
    // A line, the state and the columns of its run of a minute ago, its backlog and health, and whom the gauges blame.
    let cases = [
        (
            "handler",
            "waiting",
            format!("reason = 'no_handler', waiting_since = fire_at, {LATER}"),
            1,
            "no_handler",
            "workers",
        ),
        ("offered-again", "released", bouncing.into(), 1, "no_handler", "workers"),
        ("busy", "waiting", format!("reason = 'worker_busy', released_at = fire_at, {LATER}"), 1, "backlog", "workers"),
        ("claimed", "queued", "worker = 'w'".into(), 1, "backlog", "workers"),
        ("unreleased", "sent", LATER.into(), 1, "backlog", "dispatcher"),
        ("unadmitted", "retrying", "failures = 1".into(), 1, "backlog", "dispatcher"),
        ("paused", "waiting", "reason = 'line_paused'".into(), 1, "paused", ""),
        ("early", "released", "due_at = NOW(3) + INTERVAL 1 HOUR".into(), 0, "healthy", ""),
        ("backing-off", "retrying", "due_at = NOW(3) + INTERVAL 1 HOUR".into(), 0, "healthy", ""),
        ("throttled", "waiting", "reason = 'throttled', due_at = NULL".into(), 0, "healthy", ""),
    ];
    for (line, state, columns, backlog, health, blamed) in cases {
        api.ok(&format!("PATCH lines/{line}"), &json!({ "paused": line == "paused" }).to_string()).await;
        api.add_worker(line, "w", "other").await;
        api.add_run(&key_ago(&format!("{line}/j"), 60), state, &format!(", {columns}")).await;
        let found = api.ok(&format!("GET lines/{line}"), "").await;
        assert_eq!((&found["backlog"], &found["health"]), (&json!(backlog), &json!(health)), "{found}");
        assert_eq!(found["backlog_since"].is_string(), backlog > 0, "{found}");

        let (now, long) = (api.store.now(), TimeDelta::seconds(30));
        let vitals = &api.store.vitals(now).await.unwrap()[line];
        let waits = (vitals.waiting_for_workers > long, vitals.waiting_for_dispatcher > long);
        assert_eq!(waits, (blamed == "workers", blamed == "dispatcher"), "{line}");
        let mut route = api.store.lock_route("test").await.unwrap().unwrap();
        assert_eq!(route.overdue_lines(&[line], now - long).await.unwrap().len(), backlog, "{line}");
        route.commit("", None).await.unwrap();
    }
    assert_eq!(api.ok("POST lines/early/pause", "").await["health"], "paused");
    assert_eq!(api.ok("POST lines/paused/resume", "").await["health"], "backlog");
}
