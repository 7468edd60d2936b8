//! Which runs a workflow shows together, and what a line sees of another's part in it.

use crate::support::{Api, escaped, send};

/// `bank/source` at 01:00, then `bank/import` at 02:00 with its step `billing/load`, then `billing/report` at 03:00.
async fn two_lines() -> Api {
    let api = Api::start().await;
    api.sql(
        r#"INSERT INTO tickline_jobs (line, name, handler, schedule, depends_on, payload) VALUES
             ('bank', 'source', 'h', '0 1 * * *', NULL, '"secret"'), ('bank', 'import', 'h', '0 2 * * *', '["source"]', '"secret"'),
             ('billing', 'load', 'h', NULL, '["bank/import"]', NULL), ('billing', 'report', 'h', '0 3 * * *', '["load"]', NULL);
           INSERT INTO tickline_dependencies VALUES ('bank', 'import', 'bank', 'source'),
             ('billing', 'load', 'bank', 'import'), ('billing', 'report', 'billing', 'load');
           INSERT INTO tickline_line_status (line, planned_until) VALUES ('billing', NOW() + INTERVAL 1 HOUR)"#,
    )
    .await;
    api
}

fn key(job: &str, day: u32, hour: u32) -> String {
    format!("{job}@2025-03-{day:02}T{hour:02}:00:00.000Z")
}

/// Adds the runs of one day, from the first job on, in these states.
async fn add_day(api: &Api, day: u32, states: &[&str]) {
    let jobs = [("bank/source", 1), ("bank/import", 2), ("billing/load", 2), ("billing/report", 3)];
    for ((job, hour), state) in jobs.into_iter().zip(states) {
        let ran = if *state == "skipped" { ", reason = 'parent_failed'" } else { ", started_at = fire_at" };
        api.add_run(&key(job, day, hour), state, ran).await;
    }
}

/// The steps by line and name, each as the day and the state of its run.
async fn drawn(api: &Api, path: &str) -> String {
    let workflow = api.ok(&format!("GET jobs/{path}"), "").await;
    let steps = workflow["steps"].as_array().unwrap().iter().map(|step| match step["run"]["fire_at"].as_str() {
        Some(at) => format!("{} {}", &at[9..10], step["run"]["state"].as_str().unwrap()),
        None => "none".to_owned(),
    });
    steps.collect::<Vec<_>>().join(", ")
}

#[tokio::test]
async fn jobs_with_later_schedules_show_the_runs_that_waited_for_each_other() {
    let api = two_lines().await;
    add_day(&api, 1, &["succeeded"; 4]).await;
    add_day(&api, 2, &["succeeded", "succeeded", "succeeded", "failed"]).await;
    let (first, second) = (["1 succeeded"; 4].join(", "), "2 succeeded, 2 succeeded, 2 succeeded, 2 failed");
    for (job, hour) in [("bank/source", 1), ("bank/import", 2), ("billing/load", 2), ("billing/report", 3)] {
        assert_eq!(drawn(&api, &format!("{job}/workflow")).await, second, "{job}");
        assert_eq!(drawn(&api, &format!("{job}/workflow?run_key={}", escaped(&key(job, 1, hour)))).await, first);
    }

    // A run that has not come yet is not yesterday's, and one that an edit withdrew is no occurrence.
    add_day(&api, 3, &["succeeded", "running"]).await;
    api.add_run(&key("bank/source", 3, 9), "cancelled", ", reason = 'job_changed'").await;
    assert_eq!(drawn(&api, "bank/source/workflow").await, "3 running, 3 succeeded, none, none");

    // What has run stays together when a schedule moves.
    api.sql("UPDATE tickline_jobs SET schedule = '30 0 * * *' WHERE name = 'source'").await;
    assert_eq!(drawn(&api, "billing/report/workflow").await, second);

    // Nothing with a schedule waits for a manual run of a job that has one too.
    api.add_run(&(key("bank/source", 4, 1) + "#manual-1"), "succeeded", ", source = 'manual'").await;
    api.add_run(&key("bank/import", 4, 2), "skipped", ", reason = 'parent_not_run'").await;
    assert_eq!(drawn(&api, "bank/source/workflow").await, "none, 4 succeeded, none, none");
}

#[tokio::test]
async fn a_workflow_is_listed_in_each_of_its_lines_by_the_first_job_that_the_caller_may_read() {
    let mut api = two_lines().await;
    for n in 0..4 {
        api.sql(&format!(
            r#"INSERT INTO tickline_jobs (line, name, handler, depends_on) VALUES ('billing', 'own-{n}', 'h', NULL),
                 ('billing', 'step-{n}', 'h', '["own-{n}"]'), ('billing', 'copy-{n}', 'h', '["bank/import"]');
               INSERT INTO tickline_dependencies VALUES ('billing', 'step-{n}', 'billing', 'own-{n}'),
                 ('billing', 'copy-{n}', 'bank', 'import')"#
        ))
        .await;
    }
    let roots = ["source", "own-0", "own-1", "own-2", "own-3"];
    assert_eq!(api.all("workflows?line=billing", "name").await, roots);
    assert_eq!(api.all("workflows", "name").await, roots);
    api.token = api.new_token("narrow", "viewer", Some("billing")).await;
    let own = ["copy-0", "copy-1", "copy-2", "copy-3", "load", "own-0", "own-1", "own-2", "own-3"];
    assert_eq!(api.all("workflows", "name").await, own);
}

#[tokio::test]
async fn a_line_learns_that_its_parent_did_not_succeed_and_nothing_else_of_that_line() {
    let api = two_lines().await;
    add_day(&api, 1, &["failed", "skipped", "skipped", "skipped"]).await;
    api.sql("UPDATE tickline_runs SET error = 'secret', result = '\"secret\"' WHERE line = 'bank'").await;
    api.sql("UPDATE tickline_jobs SET scan_at = NULL").await;
    api.add_worker("bank", "secret", "h").await;
    let why = api.ok("GET jobs/billing/report/why", "").await;
    assert!(why["remedy"].as_str().unwrap().contains(&format!("run retry {}", key("bank/source", 1, 1))), "{why}");

    let token = api.new_token("narrow", "admin", Some("billing")).await;
    let read = async |path: &str| send(api.request(&format!("GET {path}"), "").bearer_auth(&token)).await;
    let why = read("jobs/billing/report/why").await.json;
    let remedy = why["remedy"].as_str().unwrap();
    assert!(remedy.contains(&key("bank/import", 1, 2)) && remedy.contains("line bank"), "{why}");
    let run = format!("runs/{}", escaped(&key("billing/load", 1, 2)));
    let of_jobs = ["load", "report"]
        .map(|job| ["", "/why", "/workflow", "/versions"].map(|end| format!("jobs/billing/{job}{end}")));
    let of_run = ["", "/attempts", "/logs", "/children"].map(|end| format!("{run}{end}"));
    let lists = ["jobs", "runs", "dead-letters", "workflows", "workers", "lines", "stats", "changes", "requests"];
    for path in of_jobs.iter().flatten().chain(&of_run).map(String::as_str).chain(lists) {
        let answer = read(path).await;
        let leaks = answer.text.contains("secret") || answer.text.contains("bank/source");
        assert!(answer.status == 200 && !leaks, "{path}: {}", answer.text);
    }
}
