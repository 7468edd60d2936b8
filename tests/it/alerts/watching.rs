//! Alerts from running services.

use std::collections::BTreeSet;

use serde::de::IgnoredAny;
use tickline_devstack::testing::eventually;
use tickline_store::Store;
use tickline_worker::Context;

use super::receivers::{Receivers, TOKEN};
use crate::rig::{Notes, PATIENCE, Process, Rig, Running};

pub(super) const QUICK: &str = "every = '4s'\nafter = '2s'";

pub(super) fn serve(rig: &Rig, settings: &str, roles: &str) -> Process {
    std::fs::write(rig.dir.path().join("alerts.toml"), settings).unwrap();
    let mut command = rig.command(&["serve", "--listen", "127.0.0.1:0", "--config", "alerts.toml", "--role", roles]);
    command.env("NO_PROXY", "127.0.0.1");
    rig.spawn(command)
}

/// Writes `count` (at most 10,000) runs that failed `ago` seconds ago.
async fn fail(rig: &Rig, name: &str, count: usize, ago: u32) {
    let at = format!("NOW(3) - INTERVAL {ago} SECOND");
    rig.sql(&format!(
        "INSERT INTO tickline_runs (run_key, line, name, release_at, source, version, definition_hash, handler, state, \
           is_open, due_at, finished_at) \
         WITH RECURSIVE n AS (SELECT 0 i UNION ALL SELECT i + 1 FROM n WHERE i < 99) \
         SELECT CONCAT('a/{name}-', a.i, '-', b.i), 'a', '{name}', {at}, 'manual', 1, 1, 'h', 'failed', 0, {at}, {at} \
         FROM n a, n b LIMIT {count}"
    ))
    .await;
}

#[tokio::test]
async fn ten_thousand_failures_are_a_few_messages_sent_once_through_refusals_restarts_and_late_commits() {
    let (rig, receivers) = tokio::join!(Rig::new(), Receivers::start());
    let settings = receivers.route("all", "webhook", QUICK);
    rig.sql("INSERT INTO tickline_lines (line) VALUES ('a')").await;
    fail(&rig, "before-alerts", 7, 60).await;
    receivers.refuse(true);
    let first = serve(&rig, &settings, "tracker");
    rig.until("SELECT COUNT(*) FROM tickline_alert_routes", "1").await;
    fail(&rig, "flood", 10_000, 0).await;
    rig.until("SELECT last_error LIKE '%HTTP 503%' FROM tickline_alert_routes", "1").await;
    assert!(!first.output().contains(TOKEN));
    assert!(!rig.value("SELECT state, last_error FROM tickline_alert_routes").await.contains(TOKEN));
    first.stop().await;

    fail(&rig, "while-down", 20, 0).await;
    receivers.refuse(false);
    let _both = [serve(&rig, &settings, "tracker"), serve(&rig, &settings, "tracker")];
    let total = || receivers.alerts("all").iter().map(|alert| alert["count"].as_u64().unwrap()).sum::<u64>();
    eventually("the failures to be told", PATIENCE, async || (total() >= 10_020).then_some(())).await;

    // Retention moves the clock of runs that it keeps; a replay fails anew; a slow transaction commits an old time.
    rig.sql("UPDATE tickline_runs SET due_at = NOW(3) WHERE name IN ('while-down', 'before-alerts')").await;
    rig.sql("UPDATE tickline_runs SET due_at = NOW(3), finished_at = NOW(3) WHERE name = 'flood' LIMIT 1").await;
    fail(&rig, "slow", 2, 6).await;
    eventually("the late failures to be told", PATIENCE, async || (total() >= 10_023).then_some(())).await;
    assert_eq!(total(), 10_023);
    let (refused, accepted): (Vec<_>, Vec<_>) = receivers.posts("all").into_iter().partition(|post| post.refused);
    assert_eq!(
        (&refused[0].headers["webhook-id"], &refused[0].body),
        (&accepted[0].headers["webhook-id"], &accepted[0].body)
    );
    assert!(accepted.len() <= 6, "{} messages", accepted.len());
}

#[tokio::test]
async fn a_refused_address_is_named_and_the_others_get_each_mail_once() {
    let (rig, receivers) = tokio::join!(Rig::new(), Receivers::start());
    let settings = receivers.route("team", "mail", QUICK).replace("'b@", "'gone@example.com', 'b@");
    rig.sql("INSERT INTO tickline_lines (line) VALUES ('a')").await;
    let _serve = serve(&rig, &settings, "tracker");
    rig.until("SELECT COUNT(*) FROM tickline_alert_routes", "1").await;
    let delivered = || receivers.delivered.lock().unwrap().clone();
    for (name, mails) in [("first", 2), ("second", 4)] {
        fail(&rig, name, 1, 0).await;
        eventually("the mail", PATIENCE, async || (delivered().len() >= mails).then_some(())).await;
    }
    rig.until("SELECT last_error LIKE 'gone@example.com %no such user%' FROM tickline_alert_routes", "1").await;
    assert_eq!(delivered(), ["a@example.com", "b@example.com"].repeat(2));
    assert!(receivers.mail.lock().unwrap().contains("a/second"));
}

#[tokio::test]
async fn each_condition_is_told_to_its_lines_route_once_and_so_is_its_end() {
    let (rig, receivers) = tokio::join!(Rig::new(), Receivers::start());
    let settings = receivers.route("all", "webhook", QUICK)
        + &receivers.route("only-b", "webhook", &format!("{QUICK}\nlines = ['b']"));
    rig.sql(
        "INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('a', 'due', 'note', NOW(3)); \
         INSERT INTO tickline_jobs (line, name, handler, schedule) VALUES ('b', 'typo', 'note', '61 * * * *'); \
         INSERT INTO tickline_heartbeats (line, worker, state, host, client, handlers, concurrency, running, stuck, \
           grace_ms, clock_offset_ms, beat_at) VALUES ('b', 'w', 'online', 'slow-host', '', '[]', 1, 0, 0, 9000000, -900, NOW())",
    )
    .await;
    let _serve = serve(&rig, &settings, "scanner,dispatcher,tracker");
    let store = Store::connect(rig.database.url()).await.unwrap();
    store.note_clock_drift("fast-host", 2_000, store.now() + chrono::TimeDelta::hours(1)).await.unwrap();
    let told = |route, status: &str| {
        let alerts = receivers.alerts(route).into_iter().filter(|alert| alert["status"] == status);
        let name = |alert: serde_json::Value| format!("{} {} {}", alert["line"], alert["event"], alert["count"]);
        let mut names: Vec<String> = alerts.map(|alert| name(alert).replace('"', "")).collect();
        names.sort();
        names
    };
    let all = ["a no_worker 1", "a run_overdue 1", "b clock_drift 1", "b job_invalid 1", "null clock_drift 1"];
    let wait = async |status| {
        let is_told = || told("all", status).len() >= 5 && told("only-b", status).len() >= 2;
        eventually(status, PATIENCE, async || is_told().then_some(())).await;
    };
    wait("firing").await;

    let _worker = Running::start(Notes::default().on(rig.worker("a")));
    rig.sql(
        "UPDATE tickline_jobs SET schedule = '1 1 29 2 *' WHERE name = 'typo'; DELETE FROM tickline_clock_drifts; \
         UPDATE tickline_heartbeats SET clock_offset_ms = 3 WHERE line = 'b'",
    )
    .await;
    wait("resolved").await;
    for status in ["firing", "resolved"] {
        assert_eq!(told("all", status), all);
        assert_eq!(told("only-b", status), all[2..4]);
    }
    store.purge_alert_notes(store.now()).await.unwrap();
    assert_eq!(rig.value("SELECT COUNT(*) FROM tickline_invalid_jobs").await, "0");
}

#[tokio::test]
async fn only_a_last_attempt_is_told_and_its_error_mentions_nobody() {
    let (rig, receivers) = tokio::join!(Rig::new(), Receivers::start());
    let kinds = ["slack", "wecom", "feishu"];
    let settings = kinds.map(|kind| receivers.route(kind, kind, "events = ['run_failed']")).concat();
    let _serve = serve(&rig, &settings, "scanner,dispatcher,tracker");
    let _worker = Running::start(rig.worker("a").handler("flaky", async |run: Context, _: IgnoredAny| {
        anyhow::ensure!(
            run.name() == "mended" && run.attempt() == 2,
            "<!channel> <@all>\n<at user_id=\"all\"></at> & 单"
        );
        Ok(())
    }));
    rig.until("SELECT COUNT(*) FROM tickline_alert_routes", "3").await;
    rig.sql(
        "INSERT INTO tickline_jobs (line, name, handler, run_at, max_attempts, backoff) \
         VALUES ('a', 'mended', 'flaky', NOW(3), 2, '100ms'), ('a', 'broken', 'flaky', NOW(3), 2, '100ms')",
    )
    .await;
    for (kind, kept) in kinds.into_iter().zip(["&lt;!channel&gt;", "＜@all＞ ＜at", "＜/at＞ & 单"]) {
        let body = eventually(kind, PATIENCE, async || receivers.posts(kind).pop()).await.body;
        assert!(body.contains("[Tickline] a: 1 run failed\\n- a/broken@") && body.contains(kept), "{body}");
        assert!(!body.contains('<'), "{body}");
    }

    let store = Store::connect(rig.database.url()).await.unwrap();
    let noted = async |days| {
        store.purge_alert_notes(store.now() + chrono::TimeDelta::days(days)).await.unwrap();
        BTreeSet::from_iter(rig.rows("SELECT route FROM tickline_alert_failures").await).len()
    };
    assert_eq!(noted(2).await, 3);
    rig.sql("DELETE FROM tickline_runs").await;
    assert_eq!(noted(4).await, 0);
}

#[tokio::test]
async fn the_note_of_an_invalid_job_goes_with_the_job_even_without_a_route() {
    let rig = Rig::new().await;
    let _services = rig.serve(&[]);
    rig.sql("INSERT INTO tickline_jobs (line, name, handler, schedule) VALUES ('a', 'j', 'h', 'at noon')").await;
    rig.until("SELECT name FROM tickline_invalid_jobs", "j").await;
    rig.sql("DELETE FROM tickline_jobs").await;
    rig.until("SELECT COUNT(*) FROM tickline_invalid_jobs", "0").await;
}
