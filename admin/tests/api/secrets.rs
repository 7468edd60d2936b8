//! Tokens that are denied payloads, and erasing through the API.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::access::{KEY, Route, populated};
use crate::support::{Api, escaped, send};

const SECRET: &str = "hunter2";
const JOB: &str = r#"{"handler": "h", "payload": {"password": "hunter2"}, "script": "login hunter2"}"#;
const STORED: &str = "SELECT payload, script FROM tickline_jobs WHERE name = 'j'";

impl Api {
    pub(crate) async fn denied_token(&self) -> String {
        let created = self.ok("POST tokens", r#"{"name": "blind", "role": "admin", "payloads": false}"#).await;
        created["secret"].as_str().unwrap().to_owned()
    }

    pub(crate) async fn store_versions(&self, line: &str) {
        self.store.plan_due(line, None, 10, TimeDelta::zero(), self.store.now() + TimeDelta::seconds(1)).await.unwrap();
    }
}

#[tokio::test]
async fn no_route_shows_a_planted_secret_to_a_token_that_is_denied_payloads() {
    let (api, routes) = populated().await;
    api.ok("PUT jobs/theirs/secret", JOB).await;
    api.store_versions("theirs").await;
    let (quoted, shard) = (format!("'\"{SECRET}\"'"), format!("{KEY}#shard-0"));
    api.add_run(&shard, "failed", &format!(", kind = 'shard', parent_key = '{KEY}'")).await;
    api.sql(&format!(
        "UPDATE tickline_runs SET version = 2, error = '{SECRET}', result = {quoted}, checkpoint = {quoted}, \
         payload = {quoted}, workflow_payload = {quoted}, given_bytes = 9, \
         progress = '{{\"done\": 1, \"total\": 2, \"note\": \"{SECRET}\"}}'; \
         UPDATE tickline_requests SET payload = {quoted}; \
         INSERT INTO tickline_logs SET run_key = '{KEY}', delivery = 1, end_offset = 7, log = '{SECRET}'; \
         INSERT INTO tickline_attempts SET run_key = '{KEY}', delivery = 1, worker = 'w', attempt = 1, \
         outcome = 'failed', error = '{SECRET}', result = {quoted}; \
         UPDATE tickline_alert_troubles SET detail = '{SECRET}'; UPDATE tickline_alert_routes SET last_error = '{SECRET}'; \
         UPDATE tickline_lines SET paused = FALSE"
    ))
    .await;
    let token = api.denied_token().await;
    let why = "GET jobs/theirs/secret/why?at=2026-01-01T00:00:01Z";
    let mut telling = Vec::new();
    for call in routes.iter().map(|route| route.call.as_str()).filter(|call| call.starts_with("GET")).chain([why]) {
        let (full, denied) = (api.call(call, "").await, api.call_as(&token, call, "").await);
        assert!(denied.status == 200 && !denied.text.contains(SECRET), "{call}: {}", denied.text);
        // These two have null in its place: such a token's groups do not go by errors, and it is told no route's.
        if full.text.contains(SECRET) && !call.ends_with("/groups") && !call.ends_with("/alert-routes") {
            let mark = if call.ends_with("/export") { "withheld = [" } else { "\"withheld\":[" };
            assert!(denied.text.contains(mark), "{call}: {}", denied.text);
            telling.push(call.rsplit('/').next().unwrap().split('?').next().unwrap());
        }
    }
    let expected = "secret versions why workflow runs attempts logs children dead-letters alerts 1 export";
    for route in expected.split(' ').chain([escaped(KEY).as_str()]) {
        assert!(telling.contains(&route), "{route} had nothing to hide: {telling:?}");
    }
    for Route { call, body, .. } in routes.iter().filter(|route| !route.call.starts_with("GET")) {
        let answer = api.call_as(&token, call, body).await;
        assert!(answer.status < 500 && !answer.text.contains(SECRET), "{call}: {}", answer.text);
    }
}

#[tokio::test]
async fn every_field_that_holds_any_json_has_a_name_that_is_withheld() {
    fn names(value: &Value, found: &mut Vec<String>) {
        let holds_any =
            |schema: &Value| schema.to_string().contains("/AnyJson\"") && !schema.to_string().contains("properties");
        let properties = value["properties"].as_object().into_iter().flatten();
        found.extend(properties.filter(|(_, schema)| holds_any(schema)).map(|(name, _)| name.clone()));
        let below = value.as_object().into_iter().flat_map(|object| object.values());
        below.chain(value.as_array().into_iter().flatten()).for_each(|value| names(value, found));
    }
    let (api, mut found) = (Api::start().await, Vec::new());
    names(&send(api.request("GET /api/openapi.json", "")).await.json, &mut found);
    assert!(found.len() > 4);
    // A version's definition is an object of columns, which are judged one by one.
    found.retain(|name| {
        name != "definition" && !["payload", "result", "checkpoint"].iter().any(|end| name.ends_with(end))
    });
    assert_eq!(found, [""; 0]);
}

#[tokio::test]
async fn a_token_that_is_denied_payloads_saves_a_job_without_losing_what_it_did_not_see() {
    let api = Api::start().await;
    let token = api.denied_token().await;
    let create = || api.request("POST jobs", &JOB.replacen('{', r#"{"line": "a", "name": "j", "#, 1));
    for is_replayed in [false, true] {
        let created = send(create().bearer_auth(&token).header("idempotency-key", "k")).await;
        assert_eq!((created.status, created.headers.contains_key("idempotent-replayed")), (201, is_replayed));
        assert_eq!(created.json["withheld"], json!(["payload", "script"]));
    }
    let stored = api.value(STORED).await;
    assert_eq!(stored.matches(SECRET).count(), 2);
    let read = api.call_as(&token, "GET jobs/a/j", "").await.text;
    for (route, body, status) in [
        ("PUT jobs/a/j", read.as_str(), 200),
        ("PATCH jobs/a/j", &read, 200),
        ("PUT jobs/a/j", r#"{"handler": "h", "owner": "ada", "payload": null}"#, 200),
        ("PUT jobs/a/j", JOB, 403),
        ("PATCH jobs/a/j", r#"{"payload": 1}"#, 403),
        ("PATCH jobs/a/j", r#"{"payload": null}"#, 403),
        ("PATCH jobs/a/j", r#"{"\u0073cript": null}"#, 403),
    ] {
        let answer = api.call_as(&token, route, body).await;
        assert_eq!(
            (answer.status, api.value(STORED).await),
            (status, stored.clone()),
            "{route} {body}: {}",
            answer.text
        );
    }
    assert_eq!(api.call("PUT jobs/a/j", &read).await.status, 422, "nor does another token wipe it with that answer");

    let bare = api.call_as(&token, "PUT jobs/a/bare", r#"{"handler": "h"}"#).await.json;
    assert_eq!((bare.get("payload"), bare.get("withheld")), (Some(&Value::Null), None));
    api.sql("INSERT INTO tickline_requests SET id = 9007199254740993, line = 'a', name = 'j', action = 'run'").await;
    assert!(api.call_as(&token, "GET requests", "").await.text.contains(r#""id":9007199254740993"#));
}

#[tokio::test]
async fn a_token_that_is_denied_payloads_makes_none_that_sees_more_and_the_first_release_does_not_know_it() {
    let api = Api::start().await;
    let token = api.denied_token().await;
    assert_eq!(api.call_as(&token, "GET me", "").await.json["payloads"], false);
    let more = r#"{"name": "more", "role": "viewer", "payloads": true}"#;
    assert_eq!(api.call_as(&token, "POST tokens", more).await.status, 403);
    let child = api.call_as(&token, "POST tokens", r#"{"name": "child", "role": "viewer"}"#).await.json;
    assert_eq!(api.call_as(child["secret"].as_str().unwrap(), "GET me", "").await.json["payloads"], false);
    assert_eq!(api.all("tokens", "payloads").await, ["false", "false", "true"]);
    let as_first_release =
        format!("SELECT name FROM tickline_tokens WHERE hash IN (SHA2('{token}', 256), SHA2('{}', 256))", api.token);
    assert_eq!(api.value(&as_first_release).await, "root");
}

#[tokio::test]
async fn erasing_is_recorded_and_reaches_the_answer_that_an_idempotency_key_repeats() {
    let api = Api::start().await;
    assert_eq!(api.call("POST jobs/a/j/erase", "").await.status, 404);
    let put = || api.request("PUT jobs/a/j", JOB).bearer_auth(&api.token).header("idempotency-key", "k");
    assert!(send(put()).await.text.contains(SECRET));
    api.store_versions("a").await;
    api.ok("PUT jobs/a/j", r#"{"handler": "h"}"#).await;
    assert_eq!(api.call("POST jobs/a/j/erase", "").await.json["code"], "unplanned");
    api.store_versions("a").await;
    assert_eq!(api.call("POST jobs/a/j/erase", r#"{"dry_run": true}"#).await.status, 422);
    assert_eq!(api.call("POST jobs/a/j/erase?dry_run=true", "").await.status, 400);

    let erased = api.ok("POST jobs/a/j/erase", "").await["erased"].take();
    assert_eq!(json!([erased["versions"], erased["replies"]]), json!([1, 1]));
    let (repeated, versions) = (send(put()).await, api.call("GET jobs/a/j/versions", "").await);
    assert!(repeated.status == 201 && !(repeated.text + &versions.text).contains(SECRET));
    assert!(versions.json["items"][1]["definition"]["erased_at"].is_string());
    assert_eq!(api.value(STORED).await, "NULL NULL", "the repeated call was not carried out again");
    let change = api.ok("GET changes?line=a&name=j", "").await["items"][0].take();
    assert_eq!(
        json!([change["changed_by"], change["action"], change["detail"]]),
        json!(["token:root", "job.erase", "erased 1 version, 1 stored answer"])
    );
}
