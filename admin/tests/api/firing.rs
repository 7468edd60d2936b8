//! The alerts that are firing, and the figures of the charts.

use serde_json::json;

use crate::support::Api;

impl Api {
    /// It last looked so many minutes ago.
    pub(crate) async fn add_alert_route(&self, route: &str, minutes: i64) {
        let state = json!({ "looked_at": chrono::Utc::now() - chrono::TimeDelta::minutes(minutes) });
        let columns = format!("route = '{route}', state = '{state}', created_at = '2026-01-01'");
        self.sql(&format!("INSERT INTO tickline_alert_routes SET {columns}")).await;
    }

    pub(crate) async fn add_trouble(&self, route: &str, key: &str, told: bool) {
        let (line, name) = tickline_schemas::key::job(key).unwrap();
        self.sql(&format!(
            "INSERT INTO tickline_alert_troubles SET route = '{route}', event = 'run_failed', subject = '{key}', \
             run_key = subject, line = '{line}', name = '{name}', fire_at = '2026-01-01', last_fire_at = fire_at, \
             began_at = fire_at, review_at = fire_at, occurrences = 1, detail = 'disk full', raised = TRUE, told = {told}"
        ))
        .await;
    }
}

#[tokio::test]
async fn an_alert_is_listed_once_with_the_routes_that_have_told_of_it() {
    let mut api = Api::start().await;
    let key = |job: &str| format!("{job}@2026-01-01T00:00:00.000Z");
    for (route, minutes) in [("chat", 60), ("mail", 61), ("removed", 600)] {
        api.add_alert_route(route, minutes).await;
        api.add_trouble(route, &key("a/both"), true).await;
    }
    for (route, job) in [("chat", "a/silenced"), ("chat", "a/unraised"), ("removed", "a/old"), ("mail", "b/theirs")] {
        api.add_trouble(route, &key(job), job != "a/silenced").await;
    }
    api.sql(
        "UPDATE tickline_alert_troubles SET raised = FALSE, told = FALSE WHERE name = 'unraised'; \
         UPDATE tickline_alert_routes SET last_error = 'refused' WHERE route = 'mail'; \
         INSERT INTO tickline_alert_conditions (route, event, line, subject, told) VALUES \
           ('chat', 'no_worker', 'a', '', 1), ('chat', 'no_worker', 'b', '', 1), \
           ('mail', 'job_invalid', 'a', 'broken', 1), ('chat', 'clock_drift', '', 'box', 1)",
    )
    .await;
    assert_eq!(api.all("alerts", "line").await, ["null", "a", "a", "b", "a", "a", "b"]);
    assert_eq!(api.all("alerts?event=run_failed", "routes").await, [r#"["chat","mail"]"#, "[]", r#"["mail"]"#]);
    assert!(api.ok("GET alerts?event=run_failed", "").await["items"][0]["first_at"].is_string());
    assert_eq!(api.all("alert-routes", "last_error").await, ["null", "refused"]);
    assert_eq!(api.call("GET alerts?event=fire", "").await.json["field"], "event");

    api.token = api.new_token("narrow", "admin", Some("a")).await;
    assert_eq!(api.all("alerts", "name").await, ["broken", "null", "both", "silenced"]);
    assert_eq!(api.all("alerts", "told").await, ["true", "true", "true", "false"]);
    assert_eq!(api.all("alert-routes", "failing").await, ["false", "true"]);
    assert_eq!(api.all("alert-routes", "last_error").await, ["null", "null"]);
}

#[tokio::test]
async fn the_same_runs_add_up_to_the_same_lateness_in_every_window() {
    let api = Api::start().await;
    api.ok("PUT jobs/a/j", r#"{"handler": "h"}"#).await;
    api.ok("PATCH lines/a", "{}").await;
    // Many runs of which few were timed, a few late ones, and a minute in which only shards ended.
    api.sql(
        "INSERT INTO tickline_minutes \
         SELECT 'a', DATE_FORMAT(NOW(), '%Y-%m-%d %H:%i') - INTERVAL ago MINUTE, runs, 0, 0, timed, late, late \
         FROM (SELECT 2 ago, 90 runs, 3 timed, 10 late UNION SELECT 3, 2, 2, 9000 UNION SELECT 4, 0, 8, 700) minutes",
    )
    .await;
    for window in ["1h", "6h", "24h", "7d"] {
        let stats = api.ok(&format!("GET stats?window={window}"), "").await;
        let points = stats["series"][0]["points"].as_array().unwrap();
        let sum = |field| points.iter().map(|point| point[field].as_u64().unwrap()).sum::<u64>();
        assert_eq!((sum("timed"), sum("lateness_sum_ms")), (13, 9_710), "{window}");
    }
}
