use serde_json::json;

use crate::support::{Api, escaped, key_ago};

#[tokio::test]
async fn jobs_are_paged_by_prefix_and_by_a_rare_state_without_gaps() {
    let api = Api::start().await;
    let rows: Vec<String> = (0..6_000).map(|n| format!("('{}', 'job-{n:04}', 'h')", ["a", "b"][n % 2])).collect();
    api.sql(&format!("INSERT INTO tickline_jobs (line, name, handler) VALUES {}, ('a', 'job_%', 'h')", rows.join(",")))
        .await;
    api.sql(
        "UPDATE tickline_jobs SET state = 'invalid' WHERE name IN ('job-0002', 'job-3999', 'job-4001', 'job-5999')",
    )
    .await;
    let expected: Vec<String> =
        [10, 12, 14, 16, 18, 11, 13, 15, 17, 19].iter().map(|n| format!("job-{n:04}")).collect();
    assert_eq!(api.all("jobs?prefix=job-001", "name").await, expected);
    assert_eq!(api.all("jobs?prefix=job_", "name").await, ["job_%"]);
    assert_eq!(api.all("jobs?state=invalid", "name").await, ["job-0002", "job-3999", "job-4001", "job-5999"]);
    assert_eq!(api.ok("GET jobs?state=done", "").await, json!({ "items": [], "next_cursor": null }));
    assert_eq!(api.call("GET jobs?cursor=x", "").await.json["field"], "cursor");
}

#[tokio::test]
async fn runs_are_paged_in_order_around_children_namesakes_and_ties() {
    let api = Api::start().await;
    let at = |second: u32| format!("a/j@2026-01-01T00:00:0{second}.000Z");
    let mut own: Vec<String> = (0..6).map(at).chain([at(3) + "#manual-7", at(3) + "#manual-70"]).collect();
    own.sort_by(|a, b| b.cmp(a));
    for key in &own {
        api.add_run(key, "failed", "").await;
    }
    for parent in [at(3), at(3) + "#manual-7"] {
        for shard in 0..30 {
            api.add_run(
                &format!("{parent}#shard-{shard}"),
                "failed",
                &format!(", kind = 'shard', parent_key = '{parent}'"),
            )
            .await;
        }
    }
    api.add_run("a/j@2026-01-01T00:00:04@2026-01-01T00:00:00.000Z", "succeeded", "").await;
    api.add_run("a/j@2037-01-01T00:00:00.000Z", "sent", "").await;
    for second in 0..4 {
        api.add_run(
            &format!("b/k@2026-01-01T00:00:0{second}.000Z"),
            "waiting",
            if second < 3 { ", due_at = NULL" } else { "" },
        )
        .await;
    }
    api.add_run("b/k@2026-01-01T00:00:09.000Z", "waiting", ", due_at = NULL").await;

    assert_eq!(api.all("runs?line=a&name=j", "key").await, own);
    assert_eq!(api.all("dead-letters", "key").await, own);
    assert_eq!(api.all("runs?line=a&name=j&state=sent", "key").await, ["a/j@2037-01-01T00:00:00.000Z"]);
    let by_sql = "SELECT run_key FROM tickline_runs WHERE is_open = 0 ORDER BY due_at DESC, run_key DESC";
    assert_eq!(api.all("runs", "key").await.join(", "), api.value(by_sql).await);
    assert_eq!(api.all("runs?state=waiting", "key").await.len(), 5);
    assert_eq!(api.all(&format!("runs/{}/children", escaped(&at(3))), "parent_key").await, vec![at(3); 30]);
}

#[tokio::test]
async fn a_run_shows_its_attempts_logs_result_and_trace() {
    let api = Api::start().await;
    let key = "a/j@2026-01-01T00:00:00.000Z";
    api.add_run(key, "succeeded", ", delivery = 5, failures = 4, worker = 'w', result = '[12345678901234567890123]'")
        .await;
    for n in 1..5 {
        api.sql(&format!(
            "INSERT INTO tickline_attempts SET run_key = '{key}', delivery = {n}, attempt = {n}, worker = 'w', outcome = 'handler_failed'; \
             INSERT INTO tickline_logs (run_key, delivery, end_offset, log) VALUES ('{key}', {n}, 5, '<i>{n}')"
        ))
        .await;
    }
    let path = format!("runs/{}", escaped(key));
    let run = api.call(&format!("GET {path}"), "").await;
    assert!(run.text.contains(r#""result":[12345678901234567890123]"#), "{}", run.text);
    assert_eq!(run.json["trace_url"], format!("http://viewer.test/trace/{}", tickline_core::trace::trace_id(key)));
    assert_eq!(api.all(&format!("{path}/attempts"), "attempt").await, ["5", "4", "3", "2", "1"]);
    assert_eq!(api.all(&format!("{path}/logs"), "text").await, ["<i>4", "<i>3", "<i>2", "<i>1"]);
    assert_eq!(api.all(&format!("{path}/logs?after_delivery=3&after_bytes=2"), "text").await, ["<i>4", ">3"]);
    assert_eq!(api.call(&format!("GET {path}/logs?after_bytes=2"), "").await.json["field"], "after_delivery");
}

#[tokio::test]
async fn the_charts_count_each_ended_run_once_however_many_processes_count() {
    let api = Api::start().await;
    api.ok("PATCH lines/a", "{}").await;
    for (n, (seconds, state)) in
        [(600, "succeeded"), (600, "failed"), (300, "succeeded"), (300, "skipped"), (90, "running")]
            .into_iter()
            .enumerate()
    {
        api.add_run(
            &key_ago(&format!("a/j{n}"), seconds),
            state,
            &format!(", started_at = fire_at + INTERVAL {n} SECOND"),
        )
        .await;
    }
    let count = async || while api.store.count_ended_runs(api.store.now()).await.unwrap() {};
    tokio::join!(count(), count());
    count().await;
    for window in ["1h", "7d"] {
        let stats = api.ok(&format!("GET stats?window={window}"), "").await;
        let all = |field: &str| {
            stats["series"][0]["points"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(|point| point[field].as_u64())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            ["succeeded", "failed", "not_run"].map(|field| all(field).iter().sum::<u64>()),
            [2, 1, 1],
            "{stats}"
        );
        assert_eq!(all("lateness_max_ms").last(), Some(&2_000));
    }
}

#[tokio::test]
async fn the_next_fire_time_moves_on_between_scans() {
    let api = Api::start().await;
    api.sql("INSERT INTO tickline_jobs (line, name, handler, next_fire_at) VALUES ('a', 'j', 'h', '2026-01-01')").await;
    for (year, state) in [(2026, "running"), (2036, "sent"), (2037, "sent")] {
        api.add_run(&format!("a/j@{year}-01-01T00:00:00.000Z"), state, "").await;
    }
    assert_eq!(api.all("jobs", "next_fire_at").await, ["2036-01-01T00:00:00Z"]);
}

#[tokio::test]
async fn workers_limits_and_lines_are_paged_without_gaps() {
    let api = Api::start().await;
    let (lines, names) = (["a", "b", "c", "d"], ["it's", "单?"]);
    for (line, name) in lines.into_iter().flat_map(|line| names.map(|name| (line, name))) {
        api.add_worker(line, &name.replace('\'', "''"), "h").await;
        api.ok(&format!("PUT limits/{line}?handler={}", escaped(name)), r#"{"rate": 1}"#).await;
        api.ok(&format!("PATCH lines/{line}"), "{}").await;
    }
    assert_eq!(api.all("workers", "id").await, names.repeat(4));
    assert_eq!(api.all("limits", "handler").await, names.repeat(4));
    assert_eq!(api.all("lines", "line").await, lines);
}

#[tokio::test]
async fn a_calendar_with_dates_that_do_not_exist_can_still_be_read_and_used() {
    let api = Api::start().await;
    api.sql(
        "SET @mode = @@sql_mode, sql_mode = ''; INSERT INTO tickline_calendars (name, valid_until) VALUES ('c', '2037-00-00'); \
         INSERT INTO tickline_calendar_days (calendar, day) VALUES ('c', '0000-00-00'); SET sql_mode = @mode; \
         INSERT INTO tickline_jobs (line, name, handler, schedule, calendar) VALUES ('a', 'j', 'h', '@daily', 'c')",
    )
    .await;
    let calendar = api.ok("GET calendars/c", "").await;
    assert_eq!([&calendar["valid_until"], &calendar["days"][0]["day"]], ["1970-01-01"; 2]);
    api.ok("GET jobs/a/j/why", "").await;
}

#[tokio::test]
async fn a_run_shows_its_priority_tenant_and_progress_alone_and_in_lists() {
    let api = Api::start().await;
    let (plain, busy) = (key_ago("a/j", 20), key_ago("a/j", 10));
    api.add_run(&plain, "running", "").await;
    api.add_run(&busy, "running", r#", priority = -5, tenant = '店', progress = '{"done":9,"total":25}'"#).await;
    let run = api.ok(&format!("GET runs/{}", escaped(&busy)), "").await;
    assert_eq!(
        json!([run["priority"], run["tenant"], run["progress"]]),
        json!([-5, "店", { "done": 9, "total": 25, "note": null }])
    );
    assert_eq!(api.all("runs?line=a&name=j", "priority").await, ["-5", "0"]);
    assert_eq!(api.all("runs?line=a&name=j", "progress").await, [run["progress"].to_string(), "null".to_owned()]);
}
