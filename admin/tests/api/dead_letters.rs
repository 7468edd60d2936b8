//! Dead letters by the way in which they failed.

use serde_json::{Value, json};

use crate::search::numbers;
use crate::support::Api;

/// So many dead letters, a second apart, of three jobs in two lines. One in `rare` lacked a table, and the others a row.
async fn failures(count: usize, rare: usize) -> Api {
    let api = Api::start().await;
    api.sql(&format!(
        "INSERT INTO tickline_runs (run_key, line, name, fire_at, release_at, due_at, finished_at, state, is_open, \
           reason, error) \
         SELECT CONCAT(line, '/', name, '@', DATE_FORMAT(t, '%Y-%m-%dT%H:%i:%s.000Z')), line, name, t, t, t, t, \
           'failed', 0, 'failed', IF(i % {rare}, CONCAT('no row ', i, '\\nin ', name), CONCAT('no table shop_', i)) \
         FROM (SELECT i, IF(i % 3, 'a', 'b') line, CONCAT('job-', i % 3) name, \
           TIMESTAMP '2026-01-01 00:00:00' + INTERVAL i SECOND t FROM {} WHERE i < {count}) runs",
        numbers()
    ))
    .await;
    api
}

fn causes(answer: &Value) -> Value {
    answer["groups"].as_array().unwrap().iter().map(|group| json!([group["cause"], group["count"]])).collect()
}

#[tokio::test]
async fn dead_letters_that_differ_in_numbers_are_one_group_which_can_be_listed_and_replayed() {
    let api = failures(20, 4).await;
    api.sql("UPDATE tickline_runs SET discarded = TRUE WHERE error = 'no table shop_16'").await;
    let all = api.ok("GET dead-letters/groups", "").await;
    assert_eq!(causes(&all), json!([["no row …", 15], ["no table shop_…", 4]]));
    assert_eq!(json!([all["counted"], all["truncated"]]), json!([19, false]));
    let (group, id) = (&all["groups"][1], all["groups"][1]["id"].as_str().unwrap());
    assert_eq!(
        json!([group["lines"], group["job_count"], group["jobs"][0]]),
        json!([["a", "b"], 3, { "line": "b", "name": "job-0", "count": 2 }])
    );
    assert_eq!(
        json!([group["first_at"], group["last_at"], group["error"]]),
        json!(["2026-01-01T00:00:00Z", "2026-01-01T00:00:12Z", "no table shop_12"])
    );
    let errors = ["no table shop_0", "no table shop_4", "no table shop_8", "no table shop_12"];
    assert_eq!(api.all(&format!("dead-letters?group={id}&sort=oldest"), "error").await, errors);
    assert_eq!(api.all(&format!("dead-letters?group={id}&line=b&name=job-0"), "error").await, [errors[3], errors[0]]);
    let of_job = api.ok("GET dead-letters/groups?line=a&name=job-1", "").await;
    assert_eq!(causes(&of_job), json!([["no row …", 5], ["no table shop_…", 1]]));

    let replay = json!({ "action": "replay", "group": id, "line": "a", "note": "mended" });
    assert_eq!(api.ok("POST bulk-actions", &replay.to_string()).await["jobs"], 2);
    assert_eq!(
        api.value("SELECT action, run_key, note FROM tickline_requests ORDER BY run_key").await,
        "retry a/job-1@2026-01-01T00:00:04.000Z mended, retry a/job-2@2026-01-01T00:00:08.000Z mended"
    );
    let record = api.value("SELECT detail FROM tickline_changes WHERE action = 'bulk.replay'").await;
    assert_eq!(record, "bulk action 1: line a, one group of errors; note: mended");
    for body in [json!({ "action": "pause", "group": id }), json!({ "action": "discard", "group": "", "line": "a" })] {
        assert_eq!(api.call("POST bulk-actions", &body.to_string()).await.json["field"], "group");
    }
}

#[tokio::test]
async fn a_count_that_is_cut_off_says_so_and_the_list_and_the_action_still_take_the_whole_group() {
    let api = failures(6_000, 700).await;
    let all = api.ok("GET dead-letters/groups", "").await;
    assert_eq!(json!([causes(&all), all["truncated"]]), json!([[["no row …", 4_993], ["no table shop_…", 7]], true]));
    let id = all["groups"][1]["id"].as_str().unwrap();
    assert_eq!(api.all(&format!("dead-letters?group={id}"), "key").await.len(), 9);
    let dry =
        api.ok("POST bulk-actions", &json!({ "action": "discard", "group": id, "dry_run": true }).to_string()).await;
    assert_eq!(json!([dry["runs"], dry["sample"]]), json!([9, ["a/job-1", "a/job-2", "b/job-0"]]));
}

#[tokio::test]
async fn a_token_that_is_denied_payloads_gets_groups_that_tell_nothing_of_errors() {
    let api = failures(8, 4).await;
    let token = api.denied_token().await;
    let own = api.call_as(&token, "GET dead-letters/groups", "").await.json;
    assert_eq!(causes(&own), json!([[null, 8]]));
    let full = api.ok("GET dead-letters/groups", "").await;
    for (answer, status) in [(own, 200), (full, 403)] {
        let id = answer["groups"][0]["id"].as_str().unwrap();
        let count = json!({ "action": "replay", "group": id, "dry_run": true }).to_string();
        assert_eq!(api.call_as(&token, &format!("GET dead-letters?group={id}"), "").await.status, status);
        assert_eq!(api.call_as(&token, "POST bulk-actions", &count).await.status, status);
    }
}
