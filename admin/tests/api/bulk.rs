//! Bulk actions: what is refused, who may see them, and what is recorded.

use std::time::Duration;

use serde_json::json;
use tickline_devstack::testing::eventually;
use tokio_util::sync::CancellationToken;

use crate::search::numbers;
use crate::support::{Api, send};

const PAUSED: &str = "SELECT line, COUNT(*) FROM tickline_jobs WHERE paused GROUP BY line ORDER BY line";
const AUDIT: &str =
    "SELECT changed_by, action, line, detail FROM tickline_changes WHERE action LIKE 'bulk%' ORDER BY id";

/// So many jobs in each of the lines `a` and `b`. Every other one has the tag `x`.
async fn with_jobs(each: usize) -> Api {
    let api = Api::start().await;
    api.sql(&format!(
        r#"INSERT INTO tickline_jobs (line, name, handler, tags) SELECT line, CONCAT('job-', i), 'h', IF(i % 2, NULL, '["x"]')
           FROM {}, (SELECT 'a' line UNION SELECT 'b') two WHERE i < {each}"#,
        numbers()
    ))
    .await;
    api
}

#[tokio::test]
async fn a_selection_that_could_be_wider_than_was_meant_is_refused() {
    let api = with_jobs(2).await;
    for (body, field) in [
        (json!({ "action": "pause" }), "everything"),
        (json!({ "action": "pause", "dry_run": true }), "everything"),
        (json!({ "action": "pause", "line": "a", "tag": "" }), "tag"),
        (json!({ "action": "pause", "line": "a", "tags": ["x"] }), "tags"),
        (json!({ "action": "pause", "line": "a", "from_at": "2026-01-01T00:00:00Z" }), "from_at"),
        (json!({ "action": "run", "line": "a", "latest": true }), "latest"),
        (json!({ "action": "pause", "line": "a", "note": "n".repeat(1001) }), "note"),
        (json!({ "action": "delete", "everything": true }), "action"),
    ] {
        let answer = api.call("POST bulk-actions", &body.to_string()).await;
        assert_eq!((answer.status, &answer.json["field"]), (422, &json!(field)), "{}", answer.text);
    }
    assert_eq!(api.value(PAUSED).await + &api.value(AUDIT).await, "");
    assert_eq!(api.ok("POST bulk-actions", r#"{"action": "pause", "everything": true}"#).await["jobs"], 4);
}

#[tokio::test]
async fn a_dry_run_counts_what_the_action_then_does_once_under_one_record() {
    let api = with_jobs(50).await;
    api.ok("POST jobs/a/job-0/pause", "").await;
    let dry = api.ok("POST bulk-actions", r#"{"action": "pause", "tag": "x", "dry_run": true}"#).await;
    assert_eq!(
        json!([dry["id"], dry["state"], dry["jobs"], dry["sample"][0]]),
        json!([null, "dry_run", 49, "a/job-10"])
    );
    assert_eq!(api.value(PAUSED).await + &api.value(AUDIT).await, "a 1");

    let body = r#"{"action": "pause", "tag": "x", "note": "year's end"}"#;
    let pause = || send(api.request("POST bulk-actions", body).bearer_auth(&api.token).header("idempotency-key", "k"));
    let first = pause().await;
    assert_eq!((first.status, &first.json["state"], &first.json["jobs"]), (200, &json!("done"), &json!(49)));
    assert_eq!(api.value(PAUSED).await, "a 25, b 25");
    api.ok("POST jobs/b/job-0/resume", "").await;
    assert_eq!(pause().await.text, first.text);
    assert_eq!(api.value(PAUSED).await, "a 25, b 24");
    let record = r#"token:root bulk.pause NULL bulk action 1: all lines, tag "x"; note: year's end"#;
    assert_eq!(api.value(AUDIT).await, record);
}

#[tokio::test]
async fn a_token_acts_on_its_own_lines_and_sees_no_action_that_reaches_others() {
    let api = with_jobs(2).await;
    let (operator, viewer) =
        (api.new_token("o", "operator", Some("a")).await, api.new_token("v", "viewer", None).await);
    let call = async |token: &str, route: &str, body: &str| send(api.request(route, body).bearer_auth(token)).await;
    assert_eq!(call(&viewer, "POST bulk-actions", r#"{"action": "pause", "everything": true}"#).await.status, 403);
    assert_eq!(call(&operator, "POST bulk-actions", r#"{"action": "pause", "line": "b"}"#).await.status, 403);
    assert_eq!(call(&operator, "POST bulk-actions", r#"{"action": "run", "q": "-1", "note": "n"}"#).await.status, 202);
    let requests = "SELECT action, line, name, also_lines, requested_by, note FROM tickline_requests";
    assert_eq!(api.value(requests).await, "run a job-1 a token:o n");
    assert_eq!(
        call(&operator, "POST bulk-actions", r#"{"action": "pause", "everything": true}"#).await.json["jobs"],
        2
    );
    assert_eq!(api.value(PAUSED).await, "a 2");
    assert_eq!(api.all("changes?line=a", "action").await, ["bulk.pause", "bulk.run"]);

    api.ok("POST bulk-actions", r#"{"action": "resume", "everything": true}"#).await;
    for route in ["GET bulk-actions/3", "POST bulk-actions/3/stop", "POST bulk-actions/3/continue"] {
        assert_eq!(call(&operator, route, "").await.status, 404, "{route}");
    }
    assert_eq!(call(&operator, "GET bulk-actions", "").await.json["items"].as_array().map(Vec::len), Some(2));
    assert_eq!(api.all("bulk-actions", "action").await, ["resume", "pause", "run"]);
}

#[tokio::test]
async fn the_admin_role_finishes_an_action_whose_caller_has_gone_unless_it_was_stopped() {
    let api = with_jobs(1_200).await;
    let stopped = api.call("POST bulk-actions", r#"{"action": "pause", "line": "a"}"#).await;
    assert_eq!((stopped.status, &stopped.json["state"]), (202, &json!("running")));
    let stopped = api.ok("POST bulk-actions/1/stop", "").await;
    let last = api.value("SELECT CONCAT(line, '/', MAX(name)) FROM tickline_jobs WHERE paused GROUP BY line").await;
    assert_eq!(json!([stopped["state"], stopped["jobs"], stopped["reached"]]), json!(["stopped", 500, last]));
    api.ok("POST bulk-actions", r#"{"action": "pause", "line": "b"}"#).await;

    let stop = CancellationToken::new();
    let _upkeeps = [0, 1].map(|_| tokio::spawn(tickline_admin::upkeep(api.store.clone(), stop.clone())));
    let is_done = async || Some(api.ok("GET bulk-actions/2", "").await).filter(|action| action["state"] == "done");
    assert_eq!(eventually("the action's end", Duration::from_secs(60), is_done).await["jobs"], 1_200);
    stop.cancel();
    assert_eq!(api.value(PAUSED).await, "a 500, b 1200");
    assert_eq!(api.ok("POST bulk-actions/2/stop", "").await["state"], "done");
    assert_eq!(api.all("changes", "action").await[..3], ["bulk.pause", "bulk.stop", "bulk.pause"]);
}
