//! Writes that make other jobs invalid.

use serde_json::{Value, json};

use crate::support::{Api, send};

/// `bank/pay` waits for `billing/gate` and `billing/rates`, and `bank/receipt` for it.
///
/// A scanner has seen all but `bank/receipt`.
async fn workflow() -> Api {
    let api = Api::start().await;
    api.sql(
        r#"INSERT INTO tickline_jobs (line, name, handler, schedule, depends_on, scan_at) VALUES
             ('billing', 'gate', 'h', '0 2 * * *', NULL, NULL), ('billing', 'rates', 'h', '0 2 * * *', NULL, NULL),
             ('bank', 'pay', 'h', NULL, '["billing/gate", "billing/rates"]', NULL),
             ('bank', 'broken', 'h', NULL, '["billing/gate", "ghost"]', NULL),
             ('bank', 'receipt', 'h', NULL, '["pay"]', NOW());
           INSERT INTO tickline_dependencies (line, name, parent_line, parent_name) VALUES
             ('bank', 'pay', 'billing', 'gate'), ('bank', 'pay', 'billing', 'rates'), ('bank', 'broken', 'billing', 'gate')"#,
    )
    .await;
    api
}

fn named(answer: &Value) -> Vec<&str> {
    answer["invalidated"]["jobs"].as_array().into_iter().flatten().map(|job| job["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn editing_or_deleting_a_parent_names_the_jobs_that_become_invalid_and_tells_their_line() {
    let api = workflow().await;
    let edited = api.ok("PATCH jobs/billing/gate", r#"{"schedule": "0 3 * * *"}"#).await;
    assert_eq!(named(&edited), ["pay", "receipt"]);
    assert!(edited["invalidated"]["jobs"][0]["error"].as_str().unwrap().contains("never share a fire time"));
    let typed: tickline_admin::Job = serde_json::from_str(&edited.to_string()).unwrap();
    assert_eq!(serde_json::to_value(typed).unwrap(), edited);
    assert_eq!(api.ok("PUT jobs/billing/gate", &edited.to_string()).await.get("invalidated"), None);
    assert_eq!(api.ok("PATCH jobs/billing/gate", r#"{"schedule": "0 * * * *"}"#).await.get("invalidated"), None);

    assert_eq!(named(&api.ok("DELETE jobs/billing/gate", "").await), ["pay", "receipt"]);
    assert_eq!(api.call("DELETE jobs/billing/rates", "").await.status, 204);
    let told = "SELECT name, action, changed_by FROM tickline_changes WHERE line = 'bank' ORDER BY id";
    let once = "pay job.invalidate token:root, receipt job.invalidate token:root";
    assert_eq!(api.value(told).await, format!("{once}, {once}"));
}

#[tokio::test]
async fn a_token_for_one_line_cannot_make_another_lines_jobs_invalid() {
    let api = workflow().await;
    let token = api.new_token("billing", "admin", Some("billing")).await;
    let call = |route, body| send(api.request(route, body).bearer_auth(&token));
    let tables = "CHECKSUM TABLE tickline_jobs, tickline_changes";
    let before = api.value(tables).await;
    for (route, body) in [
        ("DELETE jobs/billing/gate", ""),
        ("PATCH jobs/billing/gate", r#"{"schedule": "0 3 * * *"}"#),
        ("PUT jobs/billing/gate", r#"{"handler": "h"}"#),
        ("PATCH jobs/billing/gate", r#"{"depends_on": ["bank/pay"]}"#),
    ] {
        let answer = call(route, body).await;
        assert_eq!(answer.status, 403, "{route}: {}", answer.text);
        assert!(answer.text.contains("line bank") && !answer.text.contains("pay"), "{}", answer.text);
    }
    assert_eq!(api.value(tables).await, before);
    assert_eq!(call("PATCH jobs/billing/gate", r#"{"schedule": "0 2,14 * * *"}"#).await.status, 200);
    assert_eq!(call("POST jobs/billing/gate/pause", "").await.status, 200);
}

#[tokio::test]
async fn a_calendar_that_is_cut_short_names_the_jobs_that_it_stops() {
    let api = Api::start().await;
    api.ok("PUT calendars/cn", "{}").await;
    api.ok("PUT jobs/a/daily", r#"{"handler": "h", "schedule": "@daily", "calendar": "cn"}"#).await;
    let cut = api.ok("PUT calendars/cn", &json!({ "valid_until": "2020-01-01" }).to_string()).await;
    assert_eq!(named(&cut), ["daily"]);
    assert_eq!(api.ok("PUT calendars/cn", "{}").await.get("invalidated"), None);
    assert_eq!(api.value("SELECT COUNT(*) FROM tickline_changes WHERE action = 'calendar.set'").await, "3");
}
