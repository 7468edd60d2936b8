use serde_json::json;

use crate::support::{Api, escaped, send};

#[tokio::test]
async fn a_job_keeps_its_name_and_its_payload_to_the_byte_through_every_write() {
    let api = Api::start().await;
    let (name, payload) = (r"<b>单/a'b\ %2F+#?", r#"{"z": 12345678901234567890123, "a": [1.10, "<script>'"]}"#);
    let path = format!("jobs/a/{}", escaped(name));
    let body =
        format!(r#"{{"line": "a", "name": {}, "handler": "h", "payload": {payload}, "timeout": "5m"}}"#, json!(name));
    assert_eq!(api.call("POST jobs", &body).await.status, 201);
    assert_eq!(api.call("POST jobs", &body).await.json["code"], "exists");
    api.ok(&format!("PATCH {path}"), r#"{"schedule": "@daily", "timeout": null}"#).await;
    api.ok(&format!("POST {path}/pause"), "").await;
    let read = api.call(&format!("GET {path}"), "").await;
    assert!(read.text.contains(payload), "{}", read.text);
    assert_eq!(api.ok(&format!("PUT {path}"), &read.text).await, read.json);
    let row = api.value("SELECT name, payload, schedule, timeout, paused FROM tickline_jobs").await;
    assert_eq!(row, format!("{name} {payload} @daily NULL 1"));
    api.ok(&format!("DELETE {path}"), "").await;
    assert_eq!(api.call(&format!("GET {path}"), "").await.status, 404);
    assert_eq!(
        api.value("SELECT changed_by, action, detail FROM tickline_changes WHERE line = 'a' ORDER BY id").await,
        "token:root job.create NULL, token:root job.update schedule, timeout, token:root job.pause NULL, \
         token:root job.update , token:root job.delete NULL"
    );
}

#[tokio::test]
async fn a_bad_job_is_refused_with_its_field_and_nothing_is_written() {
    let api = Api::start().await;
    let cases = [
        (json!({ "schedule": "61 * * * *" }), "schedule", "61"),
        (json!({ "schedule": "0 0 30 2 *" }), "schedule", "never fire"),
        (json!({ "schedule": "@daily", "run_at": "2030-01-01T00:00:00Z" }), "schedule", "both"),
        (json!({ "schedule": "@daily", "timezone": "Asia/Shangai" }), "timezone", "Asia/Shanghai"),
        (json!({ "schedule": "@daily", "calendar": "cn" }), "calendar", "does not exist"),
        (json!({ "starts_at": "2030-01-01T00:00:00Z" }), "starts_at", "needs a schedule"),
        (json!({ "run_at": "2040-01-01T00:00:00Z" }), "run_at", "2038"),
        (json!({ "run_at_ms": 1_900_000_000 }), "run_at_ms", "in seconds"),
        (json!({ "run_at_ms": 1_900_000_000_000_000_i64 }), "run_at_ms", "9999"),
        (json!({ "run_at_ms": 1_900_000_000_000_i64, "run_at": "2030-01-01T00:00:00Z" }), "run_at_ms", "both"),
        (json!({ "run_at_ms": 1_900_000_000_000_i64, "schedule": "@daily" }), "schedule", "run_at_ms"),
        (json!({ "timeout": "5M" }), "timeout", "5M"),
        (json!({ "overlap": "never" }), "overlap", "allow, skip"),
        (json!({ "max_attempts": "three" }), "max_attempts", "expected"),
        (json!({ "shedule": "@daily" }), "shedule", "unknown field"),
        (json!({ "handler": null }), "handler", "required"),
        (json!({ "payload": "x".repeat(300_000) }), "payload", "256 KiB"),
        (json!({ "name": "n".repeat(192) }), "name", "191"),
        (json!({ "line": "Billing" }), "line", "lower-case"),
        (json!({ "depends_on": ["b"] }), "depends_on", "cycle"),
        (json!({ "depends_on": ["ghost"] }), "depends_on", "does not exist"),
    ];
    for (fields, field, hint) in cases {
        let mut body = json!({ "line": "a", "name": "b", "handler": "h" });
        body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let answer = api.call("POST jobs", &body.to_string()).await;
        assert_eq!((answer.status, answer.json["field"].as_str()), (422, Some(field)), "{}", answer.text);
        assert!(answer.text.contains(hint), "{}", answer.text);
    }
    assert_eq!(api.call("POST jobs", "{").await.json["code"], "malformed");
    assert_eq!(api.value("SELECT COUNT(*) FROM tickline_jobs").await, "0");
}

#[tokio::test]
async fn a_write_from_a_stale_revision_is_refused() {
    let api = Api::start().await;
    let revision = api.ok("PUT jobs/a/b", r#"{"handler": "h"}"#).await["revision"].to_string();
    let edit = |owner: &str| {
        api.request("PATCH jobs/a/b", &json!({ "owner": owner }).to_string())
            .bearer_auth(&api.token)
            .header("if-match", &revision)
    };
    assert_eq!((send(edit("first")).await.status, send(edit("second")).await.status), (200, 412));
    assert_eq!(api.value("SELECT owner FROM tickline_jobs").await, "first");
}

#[tokio::test]
async fn calls_with_one_idempotency_key_write_once_even_at_the_same_moment() {
    let api = Api::start().await;
    let keyed =
        |route, body, key| send(api.request(route, body).bearer_auth(&api.token).header("idempotency-key", key));
    let create = || keyed("POST jobs", r#"{"line": "a", "name": "b", "handler": "h"}"#, "one");
    let (first, second) = tokio::join!(create(), create());
    assert_eq!((first.status, second.status, &first.text), (201, 201, &second.text));
    let run = || keyed("POST jobs/a/b/run", "", "two");
    let (first, second, third) = tokio::join!(run(), run(), run());
    assert_eq!((first.status, &first.text, &first.text), (202, &second.text, &third.text));
    assert_eq!(run().await.headers["idempotent-replayed"], "true");
    assert_eq!(api.value("SELECT action, requested_by FROM tickline_requests").await, "run token:root");
    assert_eq!(keyed("POST jobs/a/b/pause", "", "two").await.json["code"], "idempotency_key_reused");

    let other = api.new_token("other", "operator", None).await;
    send(api.request("POST jobs/a/b/run", "").bearer_auth(other).header("idempotency-key", "two")).await;
    assert_eq!(api.value("SELECT COUNT(*) FROM tickline_requests").await, "2");

    let secret = keyed("POST tokens", r#"{"name": "ci", "role": "viewer"}"#, "three").await.json["secret"].to_string();
    let kept = api.value("SELECT body FROM tickline_replies UNION ALL SELECT hash FROM tickline_tokens UNION ALL SELECT detail FROM tickline_changes").await;
    assert!(secret.starts_with("\"tkl_") && !kept.contains(&secret[5..60]));
}

#[tokio::test]
async fn the_preview_follows_the_zone_and_the_calendar_up_to_its_end() {
    let api = Api::start().await;
    let calendar = json!({ "valid_until": "2027-01-05", "days": [{ "day": "2027-01-01" }, { "day": "2027-01-02", "working": true }] });
    api.ok("PUT calendars/cn", &calendar.to_string()).await;
    let preview = api
        .ok("GET schedule-preview?schedule=0+9+*+*+*&timezone=Asia/Shanghai&calendar=cn&after=2026-12-31T12:00:00Z", "")
        .await;
    assert_eq!(preview["times"], json!(["2027-01-02T01:00:00Z", "2027-01-04T01:00:00Z", "2027-01-05T01:00:00Z"]));
    assert!(preview["note"].as_str().unwrap().contains("valid until 2027-01-05"));
}
