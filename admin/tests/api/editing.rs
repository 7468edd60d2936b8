//! Trying a write before making it, and writing back what was read.

use serde_json::json;

use crate::support::{Api, send};

const TABLES: &str = "CHECKSUM TABLE tickline_jobs, tickline_changes, tickline_replies";

#[tokio::test]
async fn a_dry_run_answers_as_the_write_would_and_writes_nothing() {
    let api = Api::start().await;
    let nightly = r#"{"handler": "h", "schedule": "0 2 * * *"}"#;
    for (name, job) in [("a", nightly), ("b", nightly), ("step", r#"{"handler": "h", "depends_on": ["a", "b"]}"#)] {
        api.ok(&format!("PUT jobs/x/{name}"), job).await;
    }
    api.store_versions("x").await;
    for (route, body, status, invalidated) in [
        ("POST jobs", r#"{"line": "x", "name": "a", "handler": "h"}"#, 409, None),
        ("PATCH jobs/x/a", r#"{"run_at": "2037-01-01T00:00:00Z"}"#, 422, None),
        ("PATCH jobs/x/a", r#"{"depends_on": ["step"]}"#, 422, None),
        ("DELETE jobs/x/ghost", "", 404, None),
        ("PATCH jobs/x/a", r#"{"schedule": "0 3 * * *"}"#, 200, Some("step")),
        ("PUT jobs/x/a", nightly, 200, None),
        ("DELETE jobs/x/b", "", 200, Some("step")),
        ("DELETE jobs/x/step", "", 204, None),
    ] {
        let before = api.value(TABLES).await;
        let dry = api.call(&format!("{route}/dry-run"), body).await;
        assert_eq!(api.value(TABLES).await, before, "{route}");
        assert_eq!((dry.status, dry.json["invalidated"]["jobs"][0]["name"].as_str()), (status, invalidated), "{route}");
        let real = api.call(route, body).await;
        for field in ["invalidated", "revision", "schedule", "detail"] {
            assert_eq!((real.status, &real.json[field]), (status, &dry.json[field]), "{route}");
        }
    }
    assert_eq!(api.call("DELETE jobs/x/a?dry_run=true", "").await.status, 400, "it must not be taken for a write");
}

#[tokio::test]
async fn a_dry_run_gives_the_fire_times_and_says_what_they_do_not() {
    let api = Api::start().await;
    for (timing, times, code) in [
        (r#""schedule": "@daily""#, 5, None),
        (r#""schedule": "@fixed_delay 1h""#, 5, Some("fixed_delay")),
        (r#""schedule": "@daily", "ends_at": "2020-01-01T00:00:00Z""#, 0, Some("ended")),
        (r#""run_at": "2037-01-01T09:00:00+13:00""#, 1, None),
        (r#""run_at": "2020-01-01T00:00:00Z""#, 1, Some("past")),
        (r#""owner": "ada""#, 0, Some("no_time")),
    ] {
        let job = format!(r#"{{"line": "x", "name": "j", "handler": "h", {timing}}}"#);
        let preview = api.ok("POST jobs/dry-run", &job).await["preview"].take();
        assert_eq!((preview["times"].as_array().unwrap().len(), preview["code"].as_str()), (times, code), "{timing}");
    }
    let ended = api.ok("GET schedule-preview?schedule=@daily&ends_at=2020-01-01T00:00:00Z", "").await;
    assert_eq!(json!([ended["times"], ended["code"]]), json!([[], "ended"]));
}

#[tokio::test]
async fn a_payload_of_json_null_survives_a_copy_an_edit_and_a_version() {
    let api = Api::start().await;
    let stored = async || api.value("SELECT name, payload FROM tickline_jobs ORDER BY name").await;
    api.sql("INSERT INTO tickline_jobs (line, name, handler, payload) VALUES ('x', 'a', 'h', 'null')").await;
    api.store_versions("x").await;
    let mut job = api.ok("GET jobs/x/a", "").await;
    job["name"] = json!("copy");
    assert_eq!(api.ok("POST jobs", &job.to_string()).await["null_payload"], true);
    api.ok("PATCH jobs/x/a", r#"{"owner": "ada"}"#).await;
    assert_eq!(stored().await, "a null, copy null");

    job["payload"] = json!(7);
    api.ok("PUT jobs/x/copy", &job.to_string()).await;
    assert_eq!(api.ok("PATCH jobs/x/a", r#"{"payload": null}"#).await.get("null_payload"), None);
    assert_eq!(stored().await, "a NULL, copy 7");
    api.store_versions("x").await;
    assert_eq!(api.all("jobs/x/a/versions", "null_payload").await, ["null", "true"]);
    let denied = api.call_as(&api.denied_token().await, "PATCH jobs/x/copy", r#"{"null_payload": true}"#).await;
    assert_eq!(denied.status, 403);
}

#[tokio::test]
async fn an_empty_calendar_that_sql_has_stored_is_shown_and_can_be_cleared() {
    let api = Api::start().await;
    api.sql("INSERT INTO tickline_jobs SET line = 'x', name = 'a', handler = 'h', schedule = '@daily', calendar = ''")
        .await;
    assert_eq!(api.ok("GET jobs/x/a", "").await["calendar"], "");
    api.ok("PATCH jobs/x/a", r#"{"calendar": null}"#).await;
    assert_eq!(api.value("SELECT calendar FROM tickline_jobs").await, "NULL");
}

#[tokio::test]
async fn a_calendar_is_not_written_over_when_it_has_changed_or_was_meant_to_be_new() {
    let api = Api::start().await;
    let put = async |(header, value): (&str, &str), body: &str| {
        send(api.request("PUT calendars/c", body).bearer_auth(&api.token).header(header, value)).await
    };
    let days = r#"{"weekdays": ["tue", "mon"], "days": [{"day": "2037-01-02"}, {"day": "2037-01-01"}]}"#;
    assert_eq!(put(("if-match", "*"), days).await.status, 412);
    let first = put(("if-none-match", "*"), days).await.json["revision"].as_str().unwrap().to_owned();
    assert_eq!(put(("if-none-match", "*"), "{}").await.json["code"], "exists");
    assert_eq!(api.ok("GET calendars/c", "").await["revision"], first);
    assert_eq!(put(("if-match", &first), days).await.status, 200);
    api.sql("UPDATE tickline_calendar_days SET working = TRUE").await;
    assert_eq!(put(("if-match", &first), "{}").await.json["code"], "changed");
    assert_eq!(api.value("SELECT COUNT(*) FROM tickline_calendar_days").await, "2");
}
