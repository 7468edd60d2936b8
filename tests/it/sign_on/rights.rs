//! People in several groups.

use serde_json::{Value, json};

use super::agent::Agent;
use super::site::Site;
use crate::operate::tickline;

#[tokio::test(flavor = "multi_thread")]
async fn a_right_on_one_line_gives_nothing_on_another() {
    let site = Site::start("http").await;
    site.add_jobs().await;
    // She operates billing, and views all lines without payloads.
    let mut bea = Agent::signed_in(&site, "bea").await;
    let child = |parent: &str| json!({ "line": "billing", "name": "child", "handler": "h", "depends_on": [parent] });
    for (call, body, status) in [
        ("POST jobs/reports/nightly/run", Value::Null, 403),
        ("POST jobs/reports/nightly/run?line=billing", Value::Null, 403),
        ("POST jobs", json!({ "line": "reports", "name": "new", "handler": "h" }), 403),
        ("POST jobs", child("reports/nightly"), 403),
        ("POST bulk-actions", json!({ "action": "pause", "line": "reports" }), 403),
        ("POST silences", json!({ "tag": "any", "ends_at": "2037-01-01T00:00:00Z" }), 403),
        ("PATCH jobs/billing/nightly", json!({ "script": "true" }), 403),
        ("POST jobs", child("nightly"), 201),
        ("POST jobs/billing/nightly/run", Value::Null, 202),
    ] {
        let (found, answer) = bea.call(&call.replace(' ', " api/v1/"), body).await;
        assert_eq!(found, status, "{call}: {answer}");
    }
    let asked = site.rig.value("SELECT requested_by, also_lines FROM tickline_requests").await;
    assert!(
        asked.starts_with("user:bea@example.com ") && !asked.contains('*') && !asked.contains("reports"),
        "{asked}"
    );
    let (_, bulk) = bea.call("POST api/v1/bulk-actions", json!({ "action": "pause", "q": "nightly" })).await;
    site.rig.until("SELECT COUNT(finished_at) FROM tickline_bulk_actions", "1").await;
    assert_eq!(site.rig.value("SELECT line FROM tickline_jobs WHERE paused").await, "billing", "{bulk}");

    assert_eq!(bea.get("api/v1/jobs/billing/nightly").await.1["payload"], "of billing");
    for path in ["jobs/reports/nightly", "jobs/reports/nightly?line=billing", "export", "export?line=billing,reports"] {
        let (status, answer) = bea.get(&format!("api/v1/{path}")).await;
        let answer = answer.to_string();
        assert!(status == 200 && answer.contains("withheld") && !answer.contains("of reports"), "{path}: {answer}");
    }
    assert_eq!(bea.get("api/v1/jobs?q=nightly").await.1["items"].as_array().unwrap().len(), 2);

    // He administers billing, and operates reports.
    let mut cy = Agent::signed_in(&site, "cy").await;
    for (call, body, status) in [
        ("PATCH jobs/billing/nightly", json!({ "script": "true" }), 200),
        ("PATCH jobs/reports/nightly", json!({ "script": "true" }), 403),
        ("PATCH jobs/reports/nightly", json!({ "owner": "cy" }), 200),
        ("PATCH lines/billing", json!({ "retention": "3d" }), 200),
        ("PATCH lines/reports", json!({ "retention": "3d" }), 403),
        ("GET jobs?line=other", Value::Null, 403),
        ("GET sessions", Value::Null, 403),
        ("DELETE sessions/bea@example.com?line=billing", Value::Null, 403),
    ] {
        let (found, answer) = cy.call(&call.replace(' ', " api/v1/"), body).await;
        assert_eq!(found, status, "{call}: {answer}");
    }

    // A token would outlast the session, so even an admin of all lines needs leave to make one.
    let token = json!({ "name": "ci", "role": "admin" });
    let (status, refusal) = Agent::signed_in(&site, "ada").await.call("POST api/v1/tokens", token.clone()).await;
    assert!(status == 403 && refusal.to_string().contains("create_tokens"), "{refusal}");
    assert_eq!(Agent::signed_in(&site, "kim").await.call("POST api/v1/tokens", token).await.0, 201);
    assert!(tickline(&site.rig, &["token", "list"]).await.success().contains("user:kim@example.com"));
}
