//! The routes that make the requests `run`, `succeed`, `discard` and `skip`.

use crate::support::{Api, escaped, key_ago};

const ASKED: &str = "SELECT action, name, payload, note, fire_at IS NOT NULL, whole_workflow, to_at IS NOT NULL \
                     FROM tickline_requests ORDER BY id DESC LIMIT 1";

async fn with_a_failed_run() -> (Api, String) {
    let (api, key) = (Api::start().await, key_ago("a/j", 30));
    api.sql("INSERT INTO tickline_jobs (line, name, handler, schedule) VALUES ('a', 'j', 'h', '@daily')").await;
    api.add_run(&key, "failed", "").await;
    (api, format!("runs/{}", escaped(&key)))
}

#[tokio::test]
async fn each_route_stores_all_that_it_was_given_and_the_audit_has_the_note_but_not_the_payload() {
    let (api, run) = with_a_failed_run().await;
    for (route, body, stored) in [
        (
            "jobs/a/j/run",
            r#"{"payload": [123456789012345678901234567890]}"#,
            "run j [123456789012345678901234567890] NULL 0 0 0",
        ),
        ("jobs/a/j/run", r#"{"fire_at": "2025-01-01T00:00:00Z", "whole_workflow": true}"#, "run j NULL NULL 1 1 0"),
        ("jobs/a/j/skip", r#"{"to_at": "2037-01-01T00:00:00Z", "note": "closed"}"#, "skip j NULL closed 0 0 1"),
        ("jobs/a/j/skip", "", "skip j NULL NULL 0 0 0"),
        (&format!("{run}/succeed"), r#"{"note": "by hand"}"#, "succeed j NULL by hand 0 0 0"),
        (&format!("{run}/discard"), "", "discard j NULL NULL 0 0 0"),
        (&format!("{run}/cancel"), "not JSON", "cancel j NULL NULL 0 0 0"),
        ("dead-letters/discard", r#"{"line": "a"}"#, "discard NULL NULL NULL 0 0 0"),
        (&format!("{run}/retry"), r#"{"payload": "secret", "note": "mended"}"#, r#"retry j "secret" mended 0 0 0"#),
    ] {
        api.ok(&format!("POST {route}"), body).await;
        assert_eq!(api.value(ASKED).await, stored);
    }
    let audited = api.value("SELECT detail FROM tickline_changes ORDER BY id DESC LIMIT 1").await;
    assert!(audited.ends_with(", with a payload: mended") && !audited.contains("secret"), "{audited}");
}

#[tokio::test]
async fn a_request_that_cannot_be_meant_is_refused_and_not_stored() {
    let (api, _) = with_a_failed_run().await;
    let deep = format!(r#"{{"payload": {}{}}}"#, "[".repeat(65), "]".repeat(65));
    let long = format!(r#"{{"note": "{}"}}"#, "n".repeat(1_001));
    for (route, body, status, words) in [
        ("jobs/a/j/run", deep.as_str(), 422, "levels"),
        ("jobs/a/j/run", &long, 422, "1000 characters"),
        ("jobs/a/j/skip", r#"{"until": "2037-01-01T00:00:00Z"}"#, 422, "until"),
        ("jobs/a/typo/skip", "", 404, "typo"),
        ("requests", r#"{"line": "a", "action": "retry", "payload": 1}"#, 422, "payload goes only with run"),
        ("requests", r#"{"line": "a", "action": "stop"}"#, 422, "succeed, discard, skip"),
    ] {
        let answer = api.call(&format!("POST {route}"), body).await;
        assert!(answer.status == status && answer.text.contains(words), "{route}: {}", answer.text);
    }
    assert_eq!(api.value("SELECT COUNT(*) FROM tickline_requests").await, "0");
}
