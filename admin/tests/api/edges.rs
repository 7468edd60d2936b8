//! Changing the parents of several jobs at once.

use serde_json::{Value, json};

use crate::support::{Answer, Api};

const STORED: &str = "SELECT name, depends_on, run_if FROM tickline_jobs WHERE line = 'x' ORDER BY name";

/// `b` follows `a`, and `c` follows `b`. `other` has times of its own, and `y/last` waits for both `c` and `a`.
async fn chain() -> Api {
    let api = Api::start().await;
    api.sql(
        r#"INSERT INTO tickline_jobs (line, name, handler, schedule, depends_on, run_if) VALUES
             ('x', 'a', 'h', '0 2 * * *', NULL, DEFAULT), ('x', 'other', 'h', '0 3 * * *', NULL, DEFAULT),
             ('x', 'b', 'h', NULL, '["a"]', 'all_ended'), ('x', 'c', 'h', NULL, '["b"]', DEFAULT),
             ('y', 'last', 'h', NULL, '["x/c", "x/a"]', DEFAULT)"#,
    )
    .await;
    api.store_versions("x").await;
    api.store_versions("y").await;
    api
}

fn edge(name: &str, was: &[&str], depends_on: &[&str]) -> Value {
    json!({ "line": "x", "name": name, "was": was, "depends_on": depends_on })
}

async fn edit(api: &Api, dry_run: bool, jobs: &[Value]) -> Answer {
    api.call("POST dependencies", &json!({ "dry_run": dry_run, "jobs": jobs }).to_string()).await
}

#[tokio::test]
async fn an_edge_is_turned_round_in_one_step_whatever_else_has_been_edited_meanwhile() {
    let api = chain().await;
    api.ok("POST jobs/x/c/pause", "").await;
    let turned = [edge("c", &["x/b"], &["a"]), edge("b", &["a"], &["c"]), edge("a", &[], &[])];
    let before = api.value(STORED).await;
    let harmless = json!({ "saved": false, "changed": 2, "faults": [], "invalidated": null });
    assert_eq!(edit(&api, true, &turned).await.json, harmless);
    assert_eq!(api.value(STORED).await, before);
    assert_eq!(edit(&api, false, &turned).await.json["saved"], true);
    let after = r#"a NULL all_succeeded, b ["c"] all_ended, c ["a"] all_succeeded, other NULL all_succeeded"#;
    assert_eq!(api.value(STORED).await, after);
    assert_eq!(api.value("SELECT name FROM tickline_jobs WHERE paused").await, "c");
    let records = "SELECT name, detail FROM tickline_changes WHERE action = 'job.update' ORDER BY name";
    assert_eq!(api.value(records).await, "b depends_on, c depends_on");

    let stale = [edge("other", &[], &["a"]), edge("b", &["a"], &[])];
    assert_eq!(edit(&api, false, &stale).await.json["code"], "changed");
    assert_eq!(api.value(STORED).await, after);
    edit(&api, false, &[edge("b", &["c"], &[])]).await;
    assert!(api.value(STORED).await.contains("b NULL all_succeeded"));
}

#[tokio::test]
async fn a_cycle_or_a_missing_parent_is_reported_and_never_saved() {
    let api = chain().await;
    let before = api.value(STORED).await;
    for (wrong, text) in [(edge("b", &["a"], &["a", "c"]), " -> "), (edge("b", &["a"], &["ghost"]), "does not exist")] {
        let edges = [edge("other", &[], &["a"]), wrong];
        let faults = edit(&api, true, &edges).await.json["faults"].take();
        assert!(faults[0]["name"] == "b" && faults[0]["error"].as_str().unwrap().contains(text), "{faults}");
        assert_eq!(edit(&api, false, &edges).await.json["field"], "depends_on");
    }
    let sound = json!({ "jobs": [edge("other", &[], &["a"])] }).to_string();
    assert_eq!(api.call("POST dependencies?dry_run=true", &sound).await.status, 400);
    assert_eq!(edit(&api, false, &[edge("ghost", &[], &["a"])]).await.status, 404);
    assert_eq!(edit(&api, false, &[edge("a", &[], &[]), edge("a", &[], &[])]).await.json["field"], "jobs");
    assert_eq!(api.value(STORED).await, before);
}

#[tokio::test]
async fn an_edit_names_the_jobs_that_it_would_stop_and_needs_their_lines() {
    let mut api = chain().await;
    let moved = [edge("c", &["b"], &["other"])];
    assert_eq!(edit(&api, true, &moved).await.json["invalidated"]["jobs"][0]["name"], "last");
    api.token = api.new_token("narrow", "operator", Some("x")).await;
    for edges in [moved, [edge("other", &[], &["y/last"])]] {
        for is_dry in [true, false] {
            assert_eq!(edit(&api, is_dry, &edges).await.status, 403);
        }
    }
}
