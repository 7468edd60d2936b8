//! What is below a run: its children, and its attempts with their logs.

use serde_json::json;

use crate::search::numbers;
use crate::support::{Api, escaped};

const KEY: &str = "a/单-1#task-2@2026-01-01T00:00:00.000Z";

#[tokio::test]
async fn children_come_by_number_and_are_filtered_and_counted_by_state() {
    let api = Api::start().await;
    api.add_run(KEY, "joining", "").await;
    let own = [0, 1, 2, 10, 11, 100].map(|n| format!("#task-{n}")).into_iter().chain(["#reduce".to_owned()]);
    let deeper = ["#task-2#task-9", "#task-2#task-10", "#task-2#reduce", "#task-10#task-0"].map(str::to_owned);
    let keys: Vec<String> = own.chain(deeper).map(|end| format!("{KEY}{end}")).collect();
    for key in &keys {
        let (parent, part) = key.rsplit_once('#').unwrap();
        let state = match part {
            "task-10" => "failed",
            "reduce" => "queued",
            _ => "succeeded",
        };
        api.add_run(key, state, &format!(", kind = 'subtask', parent_key = '{parent}'")).await;
    }
    let children = format!("runs/{}/children", escaped(KEY));
    assert_eq!(api.all(&children, "key").await, keys);
    assert_eq!(api.all(&format!("{children}?state=failed"), "key").await, [keys[3].as_str(), &keys[8]]);
    assert_eq!(api.all(&format!("{children}?state=released"), "key").await, [keys[6].as_str(), &keys[9]]);
    let counts = json!({ "total": 11, "states": { "failed": 2, "released": 2, "succeeded": 7 }, "truncated": false });
    assert_eq!(api.ok(&format!("GET {children}/counts"), "").await, counts);
}

#[tokio::test]
async fn very_many_children_come_by_key_and_their_count_says_that_it_is_cut_off() {
    let api = Api::start().await;
    api.sql(&format!(
        "INSERT INTO tickline_runs (run_key, parent_key, kind, state) SELECT CONCAT('{KEY}#task-', i), '{KEY}', \
         'subtask', IF(i IN (2, 3, 10, 100), 'failed', 'succeeded') FROM {} WHERE i <= 20000",
        numbers()
    ))
    .await;
    let children = format!("runs/{}/children", escaped(KEY));
    let failed = [10, 100, 2, 3].map(|n| format!("{KEY}#task-{n}"));
    assert_eq!(api.all(&format!("{children}?state=failed"), "key").await, failed);
    let counts = api.ok(&format!("GET {children}/counts"), "").await;
    assert_eq!(json!([counts["total"], counts["truncated"]]), json!([20_000, true]));
}

#[tokio::test]
async fn each_of_many_attempts_has_its_own_log_which_can_be_followed_alone() {
    let api = Api::start().await;
    api.add_run(KEY, "running", ", delivery = 48, failures = 23, worker = 'w'").await;
    for n in 1..=24 {
        let set = format!("SET run_key = '{KEY}', delivery = {}", 2 * n);
        if n < 24 {
            api.sql(&format!("INSERT INTO tickline_attempts {set}, worker = 'w', attempt = {n}, outcome = 'failed'"))
                .await;
        }
        if n != 2 {
            api.sql(&format!("INSERT INTO tickline_logs {set}, end_offset = 6, log = 'log {n:02}'")).await;
        }
    }
    let run = format!("runs/{}", escaped(KEY));
    let sizes = api.all(&format!("{run}/attempts"), "logged_bytes").await;
    assert_eq!(sizes, [vec!["6"; 22], vec!["null", "6"]].concat());
    let numbers: Vec<String> = (1..=24).rev().filter(|n| *n != 2).map(|n| n.to_string()).collect();
    assert_eq!(api.all(&format!("{run}/logs"), "attempt").await, numbers);
    for (query, texts) in [
        ("delivery=6", &["log 03"][..]),
        ("delivery=4", &[]),
        ("delivery=6&after_delivery=6&after_bytes=4", &["03"]),
        ("delivery=6&after_delivery=6&after_bytes=6", &[]),
        ("delivery=6&after_delivery=2&after_bytes=6", &["log 03"]),
    ] {
        assert_eq!(api.all(&format!("{run}/logs?{query}"), "text").await, texts, "{query}");
    }
}
