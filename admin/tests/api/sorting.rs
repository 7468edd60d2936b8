//! The orders of lists, and telling a one-shot that is done from one whose run is not.

use crate::search::numbers;
use crate::support::{Api, key_ago};

#[tokio::test]
async fn jobs_are_sorted_by_name_either_way_and_by_their_next_fire_time_under_any_filter() {
    let api = Api::start().await;
    // More jobs than a first look reads, with ties, and with no time for one in seven. The soonest are in the last line.
    api.sql(&format!(
        "INSERT INTO tickline_jobs (line, name, handler, owner, state, next_fire_at, scan_at) \
         SELECT line, CONCAT('job-', i), 'h', CONCAT('team-', i % 400), 'scheduled', t, t - INTERVAL 30 SECOND FROM (\
           SELECT i, IF(i < 5500, 'a', 'b') line, IF(i % 7, TIMESTAMP '2037-01-02 00:00:00' \
             + INTERVAL (i * 37 % 900 - i DIV 5990 * 900) MINUTE, NULL) t FROM {} WHERE i < 6000) jobs",
        numbers()
    ))
    .await;
    let by_time = "ORDER BY next_fire_at IS NULL, next_fire_at, line, name";
    for (query, rest) in [
        ("sort=-name&owner=team-7", "WHERE owner = 'team-7' ORDER BY line DESC, name DESC".to_owned()),
        ("sort=next_fire&owner=team-7", format!("WHERE owner = 'team-7' {by_time}")),
        ("sort=next_fire&line=b&q=99", format!("WHERE line = 'b' AND name LIKE '%99%' {by_time}")),
    ] {
        let expected = api.value(&format!("SELECT name FROM tickline_jobs {rest}")).await;
        assert_eq!(api.all(&format!("jobs?{query}"), "name").await.join(", "), expected, "{query}");
    }
    let (mut names, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = api.ok(&format!("GET jobs?sort=next_fire&limit=500{cursor}"), "").await;
        names.extend(page["items"].as_array().unwrap().iter().map(|job| job["name"].as_str().unwrap().to_owned()));
        let Some(next) = page["next_cursor"].as_str() else { break };
        cursor = format!("&cursor={next}");
    }
    assert!(names.join(", ") == api.value(&format!("SELECT name FROM tickline_jobs {by_time}")).await);
    assert_eq!(api.call(&format!("GET jobs?sort=name{cursor}"), "").await.json["field"], "cursor");
    assert_eq!(api.call("GET jobs?sort=size", "").await.json["field"], "sort");
}

#[tokio::test]
async fn the_oldest_runs_first_are_the_newest_first_the_other_way_round() {
    let api = Api::start().await;
    let at = |job: &str, second: u32| format!("{job}@2026-01-01T00:00:0{second}.000Z");
    for second in 0..8 {
        api.add_run(&at("a/j", second), if second % 3 == 0 { "succeeded" } else { "failed" }, "").await;
        api.add_run(&at("b/k", second), "failed", ", tenant = 'shop'").await;
        api.add_run(&at("b/held", second), "waiting", if second < 4 { ", due_at = NULL" } else { "" }).await;
    }
    for parent in ["", "#manual-7", "#manual-70"].map(|end| at("a/j", 3) + end) {
        if parent.contains('#') {
            api.add_run(&parent, "failed", "").await;
        }
        for shard in 0..25 {
            let child = format!(", kind = 'shard', parent_key = '{parent}'");
            api.add_run(&format!("{parent}#shard-{shard}"), "succeeded", &child).await;
        }
    }
    let times = "from_at=2026-01-01T00:00:02Z&to_at=2026-01-01T00:00:05Z";
    for (list, count) in [
        ("runs?".to_owned(), 93),
        ("runs?state=waiting".to_owned(), 8),
        ("runs?line=a&name=j".to_owned(), 10),
        ("runs?line=a&name=j&state=succeeded".to_owned(), 3),
        (format!("runs?line=a&name=j&{times}"), 6),
        ("dead-letters?".to_owned(), 15),
        (format!("dead-letters?tenant=shop&{times}"), 4),
    ] {
        let mut oldest = api.all(&format!("{list}&sort=oldest"), "key").await;
        oldest.reverse();
        assert_eq!((oldest.len(), oldest), (count, api.all(&list, "key").await), "{list}");
    }
    assert_eq!(api.call("GET runs?sort=name", "").await.json["field"], "sort");
}

#[tokio::test]
async fn a_one_shot_whose_run_has_not_ended_is_told_from_one_that_is_done() {
    let api = Api::start().await;
    for (job, state, ago, of_run) in [
        ("a/ended", "done", 9, "succeeded"),
        ("a/held", "done", 9, "waiting"),
        ("b/out", "done", 9, "queued"),
        ("b/soon", "scheduled", -3600, "sent"),
    ] {
        let (line, name) = job.split_once('/').unwrap();
        api.sql(&format!(
            "INSERT INTO tickline_jobs SET line = '{line}', name = '{name}', handler = 'h', state = '{state}'"
        ))
        .await;
        api.add_run(&key_ago(job, ago), of_run, "").await;
    }
    assert_eq!(api.all("jobs", "open_state").await, ["null", "waiting", "released", "null"]);
    for sort in ["name", "next_fire"] {
        assert_eq!(api.all(&format!("jobs?sort={sort}&open=true"), "name").await, ["held", "out"]);
        assert_eq!(api.all(&format!("jobs?sort={sort}&state=done&open=false"), "name").await, ["ended"]);
    }
}

#[tokio::test]
async fn workers_that_are_gone_are_listed_by_state_the_last_heard_first() {
    let api = Api::start().await;
    for id in 0..7 {
        api.add_worker("a", &id.to_string(), "h").await;
    }
    api.sql(
        "UPDATE tickline_heartbeats SET state = 'offline', lost = worker = '6', \
         seen_at = NOW() - INTERVAL (worker % 3) HOUR WHERE worker > '0'",
    )
    .await;
    assert_eq!(api.all("workers?state=offline", "id").await, ["3", "4", "1", "5", "2"]);
    assert_eq!(api.all("workers?state=lost", "id").await, ["6"]);
    assert_eq!(api.all("workers?state=online&all=true", "id").await, ["0"]);
    assert_eq!(api.call("GET workers?state=gone", "").await.json["field"], "state");
}
