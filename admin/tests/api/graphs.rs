//! The list of workflows, their steps' own states, and the grid of steps by occurrence.

use serde_json::{Value, json};

use crate::search::numbers;
use crate::support::Api;

/// Each as a name of the line `x` and its parents, as a scanner leaves it.
async fn add_jobs(api: &Api, jobs: &[(&str, &[&str])]) {
    for (name, parents) in jobs {
        let timing =
            if parents.is_empty() { "schedule = '@daily'" } else { &format!("depends_on = '{}'", json!(parents)) };
        api.sql(&format!("INSERT INTO tickline_jobs SET line = 'x', name = '{name}', handler = 'h', {timing}")).await;
    }
    api.store_versions("x").await;
}

#[tokio::test]
async fn a_workflow_is_listed_once_however_many_roots_it_has_or_lacks() {
    let api = Api::start().await;
    add_jobs(&api, &[("a", &[]), ("z", &[]), ("b", &["a", "z"]), ("c", &["b"])]).await;
    add_jobs(&api, &[("orphan", &["ghost"]), ("orphans-step", &["orphan"])]).await;
    add_jobs(&api, &[("ring-1", &["ring-2"]), ("ring-2", &["ring-1"])]).await;
    add_jobs(&api, &[("left", &[]), ("gone", &["left"]), ("y", &[]), ("y-step", &["y"])]).await;
    api.sql("DELETE FROM tickline_jobs WHERE name = 'gone'").await;
    assert_eq!(api.all("workflows", "name").await, ["a", "left", "orphan", "ring-1", "y", "z"]);
    for list in ["workflows?distinct=true", "workflows?distinct=true&line=x"] {
        assert_eq!(api.all(list, "name").await, ["a", "orphan", "ring-1", "y"]);
    }
    let listed = api.ok("GET workflows?distinct=true", "").await["items"].take();
    let first =
        json!({ "line": "x", "name": "a", "roots": ["x/a", "x/z"], "steps": 4, "invalid": 0, "truncated": false });
    assert_eq!(json!([listed[0], listed[2]["roots"], listed[2]["invalid"]]), json!([first, [], 2]));

    let orphan = api.ok("GET jobs/x/orphan/workflow", "").await["steps"][0].take();
    assert_eq!(json!([orphan["state"], orphan["depends_on"], orphan["parents"]]), json!(["invalid", ["ghost"], []]));
    assert!(orphan["error"].as_str().unwrap().contains("ghost"));
}

/// A chain of so many steps from `x/step-0`. On the first three days of 2026, the 100th, 200th and 300th failed.
async fn long_chain(steps: usize) -> Api {
    let (api, numbers) = (Api::start().await, numbers());
    api.sql(&format!(
        r#"INSERT INTO tickline_jobs (line, name, handler, schedule, depends_on) SELECT 'x', CONCAT('step-', i), 'h',
             IF(i, NULL, '@daily'), IF(i, CONCAT('["step-', i - 1, '"]'), NULL) FROM {numbers} WHERE i < {steps};
           INSERT INTO tickline_dependencies SELECT 'x', CONCAT('step-', i + 1), 'x', CONCAT('step-', i)
             FROM {numbers} WHERE i + 1 < {steps};
           INSERT INTO tickline_runs (run_key, line, name, fire_at, due_at, state, is_open, source)
             SELECT CONCAT('x/step-', i, '@2026-01-0', day, 'T00:00:00.000Z'), 'x', CONCAT('step-', i),
               CONCAT('2026-01-0', day), NOW(), IF(i + 1 = day * 100, 'failed', 'succeeded'), 0, IF(i, 'workflow', 'schedule')
             FROM {numbers}, (SELECT 1 day UNION SELECT 2 UNION SELECT 3) days WHERE i < day * 100"#
    ))
    .await;
    api
}

#[tokio::test]
async fn a_grid_has_each_step_after_its_parents_with_its_run_of_each_occurrence() {
    let api = long_chain(300).await;
    let grid = api.ok("GET jobs/x/step-0/workflow/grid?limit=2", "").await;
    let names: Vec<Value> = grid["steps"].as_array().unwrap().iter().map(|step| step["name"].clone()).collect();
    assert_eq!(names, Vec::from_iter((0..300).map(|n| json!(format!("step-{n}")))));
    let rest = format!("GET jobs/x/step-0/workflow/grid?cursor={}", grid["next_cursor"].as_str().unwrap());
    let rest = api.ok(&rest, "").await;
    assert_eq!(json!([rest["next_cursor"], rest["truncated"]]), json!([null, false]));
    for (day, shown) in [(3, &grid["occurrences"][0]), (2, &grid["occurrences"][1]), (1, &rest["occurrences"][0])] {
        assert_eq!(shown["fire_at"], format!("2026-01-0{day}T00:00:00Z"));
        for step in 0..300 {
            let (run, key) = (&shown["runs"][step], format!("x/step-{step}@2026-01-0{day}T00:00:00.000Z"));
            let expected = ((step < day * 100).then_some(key.as_str()), step + 1 == day * 100);
            assert_eq!((run["key"].as_str(), run["state"] == "failed"), expected);
        }
    }
    let graph = api.ok("GET jobs/x/step-150/workflow", "").await;
    assert_eq!(graph["steps"].as_array().unwrap().iter().filter(|step| step["run"].is_object()).count(), 300);
    assert_eq!(api.call("GET jobs/x/step-0/workflow/grid?limit=26", "").await.json["field"], "limit");
    assert_eq!(api.call("GET jobs/x/ghost/workflow/grid", "").await.status, 404);
}

#[tokio::test]
async fn a_workflow_that_is_too_large_shows_its_nearest_jobs_and_says_so() {
    let api = long_chain(3_100).await;
    let graph = api.ok("GET jobs/x/step-3000/workflow", "").await;
    assert_eq!(json!([graph["steps"].as_array().unwrap().len(), graph["truncated"]]), json!([500, true]));
    assert_eq!(api.all("workflows?distinct=true", "roots").await, [r#"["x/step-0"]"#]);
}
