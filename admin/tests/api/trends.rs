//! A job's duration and outcome over its last runs.

use serde_json::json;

use crate::support::{Api, key_ago};

fn took(seconds: i64) -> String {
    format!(", started_at = fire_at, finished_at = fire_at + INTERVAL {seconds} SECOND")
}

#[tokio::test]
async fn a_trend_counts_each_ended_occurrence_once_and_sums_up_the_successes() {
    let api = Api::start().await;
    assert_eq!(api.call("GET jobs/a/j/trend", "").await.status, 404);
    api.ok("PUT jobs/a/j", r#"{"handler": "h"}"#).await;
    let empty = api.ok("GET jobs/a/j/trend", "").await;
    assert_eq!(json!([empty["runs"], empty["success_share"], empty["median_ms"]]), json!([[], null, null]));

    for seconds in 1..=20 {
        api.add_run(&key_ago("a/j", 1000 + seconds * 100), "succeeded", &took(seconds)).await;
    }
    let fan_out = key_ago("a/j", 500);
    api.add_run(&fan_out, "failed", &took(99)).await;
    for shard in 0..40 {
        api.add_run(&format!("{fan_out}#shard-{shard}"), "succeeded", &format!(", kind = 'shard' {}", took(50))).await;
    }
    api.add_run(&key_ago("a/j", 400), "skipped", ", reason = 'overlap'").await;
    for seconds in [300, 200, 100] {
        api.add_run(&key_ago("a/j", seconds), "running", "").await;
    }
    api.add_run(&key_ago("a/j", -30), "cancelled", ", reason = 'job_changed'").await;
    api.add_run(&key_ago("a/j@2", 50), "failed", "").await;
    api.ok("DELETE jobs/a/j", "").await;

    let trend = api.ok("GET jobs/a/j/trend", "").await;
    let figures = ["succeeded", "failed", "not_run", "median_ms", "p95_ms", "max_ms"].map(|field| &trend[field]);
    assert_eq!(json!(figures), json!([20, 1, 1, 10_000, 19_000, 20_000]));
    let last = api.ok("GET jobs/a/j/trend?runs=3", "").await;
    let runs = last["runs"].as_array().unwrap().iter().map(|run| json!([run["state"], run["duration_ms"]]));
    assert_eq!(json!(runs.collect::<Vec<_>>()), json!([["skipped", null], ["failed", 99_000], ["succeeded", 1000]]));
    assert_eq!(last["success_share"], 0.5);
    for (query, status) in [("runs=0", 422), ("runs=201", 422), ("limit=5", 400)] {
        assert_eq!(api.call(&format!("GET jobs/a/j/trend?{query}"), "").await.status, status, "{query}");
    }
}
