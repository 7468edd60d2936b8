//! Searching for jobs and runs, and what will fire.

use serde_json::{Value, json};

use crate::support::{Api, escaped, send};

/// A table `n` of the numbers `i` from 0 to 99,999, for a statement's `FROM`.
pub(crate) fn numbers() -> String {
    let digits: Vec<String> = (0..10).map(|digit| format!("SELECT {digit} d")).collect();
    let digits = format!("({})", digits.join(" UNION ALL "));
    format!(
        "(SELECT a.d + 10 * b.d + 100 * c.d + 1000 * e.d + 10000 * f.d i \
         FROM {digits} a, {digits} b, {digits} c, {digits} e, {digits} f) n"
    )
}

async fn teams() -> Api {
    let api = Api::start().await;
    api.sql(
        r#"INSERT INTO tickline_jobs (line, name, handler, owner, tenant, tags) VALUES
           ('billing', 'Daily-Report', 'report', 'ada', NULL, '["month-end", "eu"]'),
           ('billing', 'ÜBERWEISUNG', 'pay', 'bob', 't1', '["month-end-2", "\\u5355"]'),
           ('billing', '100%_done!', 'pay', 'bobby', NULL, '["a\\"b", "50%"]'),
           ('reports', 'daily', 'report', 'bob', NULL, NULL),
           ('reports', 'eu/daily', 'report', NULL, 't1', '["eu"]')"#,
    )
    .await;
    api
}

#[tokio::test]
async fn jobs_are_found_by_any_part_of_a_name_in_any_case_and_by_their_columns() {
    let api = teams().await;
    for (field, value, expected) in [
        ("q", "AILY", "Daily-Report daily eu/daily"),
        ("q", "überw", "ÜBERWEISUNG"),
        ("q", "uberw", ""),
        ("q", "%", "100%_done!"),
        ("q", "_", "100%_done!"),
        ("q", "e!", "100%_done!"),
        ("q", "' OR '1", ""),
        ("q", "billing", ""),
        ("q", "Reports/DAI", "daily"),
        ("q", "EU/d", "eu/daily"),
        ("q", "reports/eu/daily", "eu/daily"),
        ("name", "daily", "daily"),
        ("owner", "bob", "ÜBERWEISUNG daily"),
        ("handler", "pay", "100%_done! ÜBERWEISUNG"),
        ("tenant", "t1", "ÜBERWEISUNG eu/daily"),
        ("tag", "month-end", "Daily-Report"),
        ("tag", "month%", ""),
        ("tag", "EU", ""),
        ("tag", "单", "ÜBERWEISUNG"),
        ("tag", "a\"b", "100%_done!"),
        ("tag", "50%", "100%_done!"),
        ("owner", "", "100%_done! Daily-Report ÜBERWEISUNG daily eu/daily"),
    ] {
        let found = api.all(&format!("jobs?stray=1&{field}={}", escaped(value)), "name").await;
        assert_eq!(found.join(" "), expected, "{field}={value}");
    }
    let both = api.ok("GET jobs?tag=eu&owner=ada", "").await;
    assert_eq!(both["items"].as_array().map(Vec::len), Some(1));
    assert_eq!(json!([both["items"][0]["owner"], both["items"][0]["tags"]]), json!(["ada", ["month-end", "eu"]]));
    assert_eq!(api.call(&format!("GET jobs?q={}", "x".repeat(256)), "").await.json["field"], "q");

    let token = api.new_token("narrow", "viewer", Some("reports")).await;
    let own = send(api.request("GET jobs?q=billing/&limit=9", "").bearer_auth(&token)).await;
    assert_eq!(own.json["items"], json!([]));
}

#[tokio::test]
async fn runs_and_dead_letters_are_found_by_their_job_their_tenant_and_their_time() {
    let api = teams().await;
    let key = |job: &str, day: u32| format!("{job}@2026-01-0{day}T00:00:00.000Z");
    let runs = [
        (key("billing/Daily-Report", 1), "failed", ", handler = 'old'"),
        (key("billing/Daily-Report", 2), "failed", ", discarded = TRUE"),
        (key("billing/Daily-Report", 3), "succeeded", ", tenant = 't2', worker = 'w'"),
        (key("reports/daily", 4), "failed", ", tenant = 't2'"),
        (key("reports/deleted-daily", 5), "failed", ""),
        (key("reports/other", 6), "running", ""),
    ];
    for (key, state, more) in &runs {
        api.add_run(key, state, more).await;
    }
    let (second, third) = ("2026-01-02T00:00:00Z", "2026-01-03T00:00:00Z");
    for (path, days) in [
        ("runs?q=DAILY".to_owned(), "54321"),
        ("runs?q=reports/d".to_owned(), "54"),
        ("runs?owner=bob".to_owned(), "4"),
        ("runs?tag=eu&state=failed".to_owned(), "21"),
        ("runs?handler=old".to_owned(), "1"),
        ("runs?tenant=t2".to_owned(), "43"),
        ("runs?worker=w".to_owned(), "3"),
        (format!("runs?from_at={second}&to_at={third}"), "32"),
        (format!("runs?from_at={third}"), "6543"),
        (format!("runs?line=billing&name=Daily-Report&to_at={second}"), "21"),
        (format!("runs?line=billing&name=Daily-Report&from_at={second}"), "32"),
        ("runs?line=billing&name=Daily-Report&tenant=t2".to_owned(), "3"),
        ("runs?line=billing&name=Daily-Report&owner=bob".to_owned(), ""),
        ("dead-letters".to_owned(), "541"),
        ("dead-letters?owner=ada".to_owned(), "1"),
        ("dead-letters?line=billing&name=Daily-Report".to_owned(), "1"),
        (format!("dead-letters?tenant=t2&from_at={second}"), "4"),
    ] {
        let found: String = api.all(&path, "fire_at").await.iter().map(|at| &at[9..10]).collect();
        assert_eq!(found, days, "{path}");
    }
    assert_eq!(api.call(&format!("GET runs?from_at={third}&to_at={second}"), "").await.json["field"], "to_at");
}

/// The oldest runs are far more rows down than a first look reads.
#[tokio::test]
async fn a_rare_run_in_a_long_history_is_on_the_first_page() {
    let api = Api::start().await;
    api.sql(&format!(
        r#"INSERT INTO tickline_runs (run_key, line, name, fire_at, due_at, state, is_open, handler, tenant, worker)
           SELECT CONCAT(line, '/', name, '@', DATE_FORMAT(t, '%Y-%m-%dT%H:%i:%s.000Z')), line, name, t, t,
             IF(i % 3, 'succeeded', 'failed'), 0, IF(i < 8, 'rare', 'h'), IF(i < 8, '店"', NULL), IF(i % 2000 = 1, 'w', NULL)
           FROM (SELECT i, IF(i % 2, 'a', 'b') line, IF(i < 8, 'Rare', CONCAT('job-', i % 50)) name,
             TIMESTAMP '2026-01-01 00:00:00' + INTERVAL i DIV 2 SECOND t FROM {} WHERE i < 30000) runs;
           INSERT INTO tickline_jobs (line, name, handler, owner, tags) VALUES ('a', 'Rare', 'new', 'ada', '["x"]');
           INSERT INTO tickline_versions (line, name, version, hash, definition, reviewed_at)
           SELECT DISTINCT line, name, 1, 0, IF(handler = 'h', '{{"handler":"h"}}', '{{"handler":"rare","tenant":"店\\""}}'), NOW()
           FROM tickline_runs"#,
        numbers()
    ))
    .await;
    for (query, condition) in [
        ("q=rAR".to_owned(), "name = 'Rare'"),
        ("handler=rare".to_owned(), "name = 'Rare'"),
        (format!("tenant={}", escaped("店\"")), "name = 'Rare'"),
        ("owner=ada".to_owned(), "name = 'Rare' AND line = 'a'"),
        ("tag=x&state=failed".to_owned(), "name = 'Rare' AND line = 'a' AND state = 'failed'"),
        ("q=rare&from_at=2026-01-01T00:00:02Z".to_owned(), "name = 'Rare' AND fire_at >= '2026-01-01 00:00:02'"),
        ("worker=w".to_owned(), "worker = 'w'"),
        ("to_at=2026-01-01T00:00:04Z".to_owned(), "fire_at <= '2026-01-01 00:00:04'"),
        ("q=nothing".to_owned(), "FALSE"),
    ] {
        let by_sql = format!("SELECT run_key FROM tickline_runs WHERE {condition} ORDER BY due_at DESC, run_key DESC");
        assert_eq!(api.all(&format!("runs?{query}"), "key").await.join(", "), api.value(&by_sql).await, "{query}");
        let first = api.ok(&format!("GET runs?{query}"), "").await;
        assert!(first["items"] != json!([]) || first["next_cursor"].is_null(), "{query}");
    }
}

/// The job has 12,000 runs, and all that failed are far from the latest. Its neighbour's name starts like its keys.
#[tokio::test]
async fn a_jobs_rare_state_is_found_whole_and_dead_letters_are_counted_behind_failed_shards() {
    let api = Api::start().await;
    api.sql(&format!(
        "INSERT INTO tickline_lines (line) VALUES ('a');
         INSERT INTO tickline_runs (run_key, line, name, fire_at, due_at, state, kind, is_open, handler)
         SELECT CONCAT('a/', name, '@', DATE_FORMAT(t, '%Y-%m-%dT%H:%i:%s.000Z'), IF(i >= 12000, '#shard-0', '')), 'a',
           name, t, t, IF(i < 130 OR i >= 12000, 'failed', 'succeeded'), IF(i >= 12000, 'shard', 'job'), 0, 'h'
         FROM (SELECT i, IF(i < 10, 'j@1', 'j') name, TIMESTAMP '2026-01-01 00:00:00' + INTERVAL i SECOND t
           FROM {} WHERE i < 13000) runs",
        numbers()
    ))
    .await;
    let by_sql = "SELECT run_key FROM tickline_runs WHERE name = 'j' AND state = 'failed' AND kind = 'job' \
                  ORDER BY run_key DESC";
    let found = api.all("runs?line=a&name=j&state=failed", "key").await;
    assert_eq!((found.len(), found.join(", ")), (120, api.value(by_sql).await));
    let none = api.ok("GET runs?line=a&name=j&state=cancelled", "").await;
    assert_eq!(none, json!({ "items": [], "next_cursor": null }));
    assert_eq!(api.ok("GET lines", "").await["items"][0]["failed"], 130);
}

#[tokio::test]
async fn upcoming_is_filtered_and_paged_in_time_order_within_the_tokens_lines() {
    let api = Api::start().await;
    api.sql(
        r#"SET @t = CAST(FROM_UNIXTIME(UNIX_TIMESTAMP() + 600) AS DATETIME);
           INSERT INTO tickline_lines (line, paused) VALUES ('idle', TRUE);
           INSERT INTO tickline_jobs (line, name, handler, schedule, starts_at, run_at, run_at_ms, paused, owner, tags) VALUES
           ('a', 'often', 'h', '@every 20m', @t, NULL, NULL, 0, 'ada', NULL),
           ('b', 'once', 'h', NULL, NULL, @t, NULL, 0, NULL, '["x"]'),
           ('a', 'millis', 'g', NULL, NULL, NULL, UNIX_TIMESTAMP(@t) * 1000 + 1, 0, NULL, NULL),
           ('a', 'far', 'h', NULL, NULL, NULL, 2300000000000, 0, NULL, NULL),
           ('a', 'past', 'h', NULL, NULL, @t - INTERVAL 1 DAY, NULL, 0, NULL, NULL),
           ('a', 'paused', 'h', '@every 1m', NULL, NULL, NULL, 1, NULL, NULL),
           ('a', 'broken', 'h', 'no cron', NULL, NULL, NULL, 0, NULL, NULL),
           ('a', 'manual', 'h', NULL, NULL, NULL, NULL, 0, NULL, NULL),
           ('idle', 'held', 'h', '@every 1m', NULL, NULL, NULL, 0, NULL, NULL)"#,
    )
    .await;
    for (query, expected) in [
        ("", "often once millis often often"),
        ("?within=15m", "often once millis"),
        ("?within=5m", ""),
        ("?line=b", "once"),
        ("?tag=x", "once"),
        ("?owner=ada&within=31m", "often often"),
        ("?handler=g", "millis"),
        ("?q=FAR&within=36500d", "far"),
        ("?line=a&name=millis", "millis"),
        ("?line=idle", ""),
    ] {
        assert_eq!(api.all(&format!("upcoming{query}"), "name").await.join(" "), expected, "{query}");
    }
    assert_eq!(api.call("GET upcoming?within=soon", "").await.json["field"], "within");
    let token = api.new_token("narrow", "viewer", Some("b")).await;
    let own = send(api.request("GET upcoming", "").bearer_auth(&token)).await.json;
    assert_eq!(own["items"].as_array().map(Vec::len), Some(1));
    assert_eq!(json!([own["items"][0]["line"], own["items"][0]["tags"]]), json!(["b", ["x"]]));
}

/// No scanner has seen them, so their rows tell nothing of their times.
#[tokio::test]
async fn upcoming_finds_the_earliest_behind_a_crowd_of_jobs_that_fire_together() {
    let api = Api::start().await;
    api.sql(&format!(
        "INSERT INTO tickline_jobs (line, name, handler, schedule) \
         SELECT 'a', CONCAT('job-', 10000 + i), 'h', '0 0 0 1 1 ? 2036' FROM {} WHERE i < 31000; \
         INSERT INTO tickline_jobs (line, name, handler, schedule, timezone) VALUES \
         ('z', 'east', 'h', '0 0 0 1 1 ? 2036', 'Asia/Tokyo'), ('z', 'later', 'h', '0 0 0 2 1 ? 2036', 'UTC'); \
         INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('z', 'first', 'h', '2035-06-01')",
        numbers()
    ))
    .await;
    let names =
        |page: &Value| Vec::from_iter(page["items"].as_array().unwrap().iter().map(|item| item["name"].clone()));
    let first = api.ok("GET upcoming?within=9000d&limit=3", "").await;
    assert_eq!(names(&first), ["first", "east", "job-10000"]);
    let cursor = first["next_cursor"].as_str().unwrap();
    let second = api.ok(&format!("GET upcoming?within=9000d&limit=2&cursor={cursor}"), "").await;
    assert_eq!(names(&second), ["job-10001", "job-10002"]);
    assert_eq!(api.ok("GET upcoming", "").await, json!({ "items": [], "next_cursor": null }));
}
