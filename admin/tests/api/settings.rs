use serde_json::json;

use crate::support::Api;

#[tokio::test]
async fn a_line_keeps_the_settings_that_a_change_does_not_name_and_each_change_is_recorded_once() {
    let api = Api::start().await;
    let row = "SELECT paused, track_results, description FROM tickline_lines";
    api.ok("PATCH lines/a", r#"{"description": "Money", "track_results": false}"#).await;
    assert_eq!(api.ok("POST lines/a/pause", "").await["health"], "paused");
    assert_eq!(api.value(row).await, "1 0 Money");
    api.ok("POST lines/a/resume", "").await;
    api.ok("PATCH lines/a", r#"{"description": ""}"#).await;
    assert_eq!(api.value(row).await, "0 0 NULL");
    assert_eq!(
        api.value("SELECT action FROM tickline_changes WHERE line = 'a' ORDER BY id").await,
        "line.update, line.pause, line.resume, line.update"
    );
}

#[tokio::test]
async fn lines_limits_and_drains_become_the_rows_that_services_read() {
    let api = Api::start().await;
    assert_eq!(api.call("POST lines/a/pause", "").await.status, 404);
    api.ok("PATCH lines/a", r#"{"retention": "30d"}"#).await;
    api.ok("POST lines/a/pause", "").await;
    assert_eq!(api.call("PATCH lines/a", r#"{"partitions": 0}"#).await.json["detail"], "partitions is 1 to 1000");
    assert_eq!(api.value("SELECT paused, retention, partitions FROM tickline_lines").await, "1 30d 12");
    assert_eq!(api.ok("PATCH lines/a", r#"{"log_bytes": 1048576}"#).await["log_bytes"], 1_048_576);
    let refused = api.call("PATCH lines/a", r#"{"log_bytes": 1}"#).await;
    assert_eq!(refused.json["detail"], "log_bytes is 65536 to 4194304");
    assert_eq!(api.value("SELECT log_bytes FROM tickline_lines").await, "1048576");

    for (path, body) in [
        ("a", r#"{"rate": 5}"#),
        ("a", r#"{"concurrency": 2}"#),
        ("a?handler=h", r#"{"rate": 9}"#),
        ("b", r#"{"rate": 1}"#),
    ] {
        api.ok(&format!("PUT limits/{path}"), body).await;
    }
    api.ok("DELETE limits/b", "").await;
    assert_eq!(api.call("PUT limits/a", "{}").await.status, 422);
    assert_eq!(
        api.value("SELECT line, handler, rate, concurrency FROM tickline_limits ORDER BY handler").await,
        "a NULL NULL 2, a h 9 NULL"
    );

    api.add_worker("a", "w1", "h").await;
    api.add_worker("a", "w2", "h").await;
    api.sql("UPDATE tickline_heartbeats SET state = 'offline', lost = 1 WHERE worker = 'w2'").await;
    api.ok("POST workers/a/w1/drain", "").await;
    assert_eq!(api.call("POST workers/a/w2/drain", "").await.json["code"], "gone");
    assert_eq!(api.all("workers", "drain_wanted").await, ["true"]);
    assert_eq!(api.all("workers?all=true", "state").await, ["online", "lost"]);
}

#[tokio::test]
async fn a_shared_limit_and_one_for_each_tenant_are_set_paged_and_removed_apart() {
    let api = Api::start().await;
    // The first page of three ends between the two limits of the handler.
    for (query, concurrency) in [
        ("handler=h&each_tenant=true", 9),
        ("handler=h&each_tenant=true", 4),
        ("handler=h", 3),
        ("each_tenant=true", 2),
        ("each_tenant=false", 1),
    ] {
        api.ok(&format!("PUT limits/a?{query}"), &json!({ "concurrency": concurrency }).to_string()).await;
    }
    assert_eq!(api.all("limits", "concurrency").await, ["1", "2", "3", "4"]);
    assert_eq!(api.all("limits", "each_tenant").await, ["false", "true", "false", "true"]);

    api.ok("DELETE limits/a?handler=h&each_tenant=true", "").await;
    api.ok("DELETE limits/a", "").await;
    assert_eq!(api.all("limits", "concurrency").await, ["2", "3"]);
    assert_eq!(api.call("DELETE limits/a?handler=h&each_tenant=true", "").await.status, 404);
    let removed = "SELECT detail FROM tickline_changes WHERE action = 'limit.delete' ORDER BY id";
    assert_eq!(api.value(removed).await, "h for each tenant, NULL");
}

#[tokio::test]
async fn a_calendar_is_replaced_whole_and_is_not_deleted_from_under_a_job() {
    let api = Api::start().await;
    api.ok("PUT calendars/cn", r#"{"days": [{"day": "2027-01-01"}]}"#).await;
    let stored = api
        .ok("PUT calendars/cn", r#"{"weekdays": ["mon", "sat"], "days": [{"day": "2027-02-07", "working": true}]}"#)
        .await;
    assert_eq!(stored["days"], json!([{ "day": "2027-02-07", "working": true, "description": null }]));
    api.ok("PUT jobs/a/b", r#"{"handler": "h", "schedule": "@daily", "calendar": "cn"}"#).await;
    assert_eq!(api.call("DELETE calendars/cn", "").await.json["code"], "in_use");
    assert_eq!(api.ok("GET calendars/cn", "").await, stored);
}
