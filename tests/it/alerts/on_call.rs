//! Who is told what: deadlines, owners and tags, streaks, silences, calendars and PagerDuty.

use serde_json::Value;
use tickline_devstack::testing::eventually;

use super::receivers::{ROUTING_KEY, Receivers};
use super::watching::{QUICK, serve};
use crate::rig::{PATIENCE, Rig};

const PUBLIC_URL: &str = "public_url = 'https://tickline.example.com/ops'\n";

/// Waits until a PagerDuty route has sent as many events as `expected` has, and compares them in any order.
async fn expect_pages(receivers: &Receivers, route: &str, expected: &[&str]) {
    let pages = || {
        let prefix = format!("tickline/{route}/");
        let label = |page: &Value| format!("{} {}", page["event_action"], page["dedup_key"]).replace(&prefix, "");
        Vec::from_iter(receivers.pages(route).iter().map(|page| label(page).replace('"', "")))
    };
    let what = format!("{expected:?}");
    let mut found = eventually(&what, PATIENCE, async || Some(pages()).filter(|all| all.len() >= expected.len())).await;
    let mut expected = expected.to_vec();
    found.sort();
    expected.sort_unstable();
    assert_eq!(found, expected);
}

/// Ends a new run of the job `a/NAME` in a millisecond of its own, and returns its key.
async fn end(rig: &Rig, name: &str, state: &str) -> String {
    let now = rig.value("SELECT DATE_FORMAT(UTC_TIMESTAMP(3), '%Y-%m-%dT%H:%i:%s.%f')").await;
    let (at, key) = (&now[..23], format!("a/{name}@{}Z", &now[..23]));
    rig.sql(&format!(
        "INSERT INTO tickline_runs SET run_key = '{key}', line = 'a', name = '{name}', fire_at = '{at}', \
         state = '{state}', is_open = 0, due_at = '{at}', finished_at = '{at}'; DO SLEEP(0.002)"
    ))
    .await;
    key
}

async fn cli(rig: &Rig, args: &str) -> String {
    let output =
        tokio::process::Command::from(rig.command(&args.split(' ').collect::<Vec<_>>())).output().await.unwrap();
    assert!(output.status.success(), "{args}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn a_deadline_pages_its_owner_with_no_service_but_a_tracker_and_is_resolved_by_a_rerun() {
    let (rig, receivers) = tokio::join!(Rig::new(), Receivers::start());
    let settings = [
        PUBLIC_URL.to_owned(),
        receivers.route("pager", "pagerduty", "tags = ['money']"),
        receivers.route("ann", "webhook", &format!("{QUICK}\nowners = ['ann']")),
        receivers.route("chat", "slack", "events = ['deadline_missed']\nowners = ['ann']"),
    ];
    let tracker = serve(&rig, &settings.concat(), "tracker");
    rig.until("SELECT COUNT(*) FROM tickline_alert_routes", "3").await;
    receivers.refuse(true);
    rig.sql(
        r#"INSERT INTO tickline_jobs (line, name, handler, run_at, deadline, owner, tags) VALUES
           ('a', 'month end', 'h', NOW(3), '1s', 'ann', '["eu", "money"]'), ('a', 'other', 'h', NOW(3), '1s', 'bob', NULL)"#,
    )
    .await;
    rig.until(
        "SELECT last_error FROM tickline_alert_routes WHERE route = 'pager'",
        "refused with HTTP 429: too many events for ***",
    )
    .await;
    receivers.refuse(false);
    expect_pages(&receivers, "pager", &["trigger deadline_missed/a/month end"]).await;
    let (page, link) = (receivers.pages("pager").remove(0), "https://tickline.example.com/ops/#/jobs/a/month%20end");
    assert_eq!((&page["payload"]["custom_details"]["owner"], &page["links"][0]["href"]), (&"ann".into(), &link.into()));
    let chat = eventually("the chat", PATIENCE, async || receivers.posts("chat").pop()).await.body;
    assert!(chat.contains(&format!("check the scanners (owner: ann)\\n  {link}")), "{chat}");

    let key = page["payload"]["custom_details"]["subject"].as_str().unwrap();
    rig.sql(&format!(
        "INSERT INTO tickline_runs (run_key, line, name, fire_at, source, state, is_open, due_at, finished_at) \
         SELECT '{key}#manual-7', line, name, run_at, 'manual', 'succeeded', 0, NOW(3), NOW(3) FROM tickline_jobs \
         WHERE owner = 'ann'"
    ))
    .await;
    let both = ["trigger deadline_missed/a/month end", "resolve deadline_missed/a/month end"];
    expect_pages(&receivers, "pager", &both).await;
    let alerts =
        eventually("the webhook", PATIENCE, async || Some(receivers.alerts("ann")).filter(|all| all.len() >= 2)).await;
    let told = |alert: &Value| format!("{} {} {}", alert["status"], alert["count"], alert["examples"][0]["owner"]);
    assert_eq!(alerts.iter().map(told).collect::<Vec<_>>(), [r#""firing" 1 "ann""#, r#""resolved" 1 "ann""#]);
    assert_eq!(rig.value("SELECT COUNT(*) FROM tickline_missed_deadlines").await, "2");
    assert!(!tracker.output().contains(ROUTING_KEY));
}

#[tokio::test]
async fn a_job_pages_from_its_alert_after_on_and_is_resolved_when_none_of_its_failures_stands() {
    let (rig, receivers) = tokio::join!(Rig::new(), Receivers::start());
    rig.sql(
        "INSERT INTO tickline_lines (line) VALUES ('a'); INSERT INTO tickline_jobs (line, name, handler, alert_after) \
         VALUES ('a', 'flaky', 'h', 3), ('a', 'twice', 'h', 1), ('a', 'retried', 'h', 1)",
    )
    .await;
    let _tracker = serve(
        &rig,
        &(PUBLIC_URL.to_owned() + &receivers.route("pager", "pagerduty", "events = ['run_failed']")),
        "tracker",
    );
    rig.until("SELECT COUNT(*) FROM tickline_alert_routes", "1").await;
    for state in ["failed", "failed", "succeeded", "failed", "skipped", "failed"] {
        end(&rig, "flaky", state).await;
    }
    let (first, retried) = (end(&rig, "twice", "failed").await, end(&rig, "retried", "failed").await);
    let mut expected = vec!["trigger run_failed/a/twice", "trigger run_failed/a/retried"];
    expect_pages(&receivers, "pager", &expected).await;
    let link = format!(
        "https://tickline.example.com/ops/#/runs/{}",
        first.replace('/', "%2F").replace('@', "%40").replace(':', "%3A")
    );
    assert!(receivers.pages("pager").iter().any(|page| page["links"][0]["href"] == link), "{link}");

    // Retention must not break a streak.
    rig.sql("DELETE FROM tickline_runs WHERE name = 'flaky' AND state = 'failed'").await;
    end(&rig, "flaky", "failed").await;
    let second = end(&rig, "twice", "failed").await;
    expected.extend(["trigger run_failed/a/flaky", "trigger run_failed/a/twice"]);
    expect_pages(&receivers, "pager", &expected).await;

    rig.sql(&format!("UPDATE tickline_runs SET discarded = 1 WHERE run_key = '{second}'")).await;
    rig.until("SELECT COUNT(*) FROM tickline_alert_troubles WHERE name = 'twice'", "1").await;
    rig.sql(&format!("UPDATE tickline_runs SET state = 'succeeded' WHERE run_key = '{retried}'")).await;
    end(&rig, "flaky", "succeeded").await;
    expected.extend(["resolve run_failed/a/retried", "resolve run_failed/a/flaky"]);
    expect_pages(&receivers, "pager", &expected).await;
    rig.sql(&format!("UPDATE tickline_runs SET discarded = 1 WHERE run_key = '{first}'")).await;
    expected.push("resolve run_failed/a/twice");
    expect_pages(&receivers, "pager", &expected).await;
    assert_eq!(rig.value("SELECT COUNT(*) FROM tickline_alert_troubles").await, "0");
}

#[tokio::test]
async fn a_silence_needs_no_restart_and_what_still_holds_at_its_end_is_told_then() {
    let (rig, receivers) = tokio::join!(Rig::new(), Receivers::start());
    let settings = receivers.route("pager", "pagerduty", "events = ['run_failed', 'job_invalid']");
    let _services = serve(&rig, &settings, "scanner,tracker");
    rig.until("SELECT COUNT(*) FROM tickline_alert_routes", "1").await;
    assert!(cli(&rig, "silence add a --tag old --for 1h --note moving").await.starts_with("added silence 1, until"));
    let listed = cli(&rig, "silence list").await;
    assert!(listed.contains("cli:") && listed.contains("moving"), "{listed}");
    rig.sql(
        r#"INSERT INTO tickline_jobs (line, name, handler, schedule, tags) VALUES ('a', 'typo', 'h', '61 * * * *', '["old"]'),
           ('a', 'broken', 'h', NULL, '["old"]'), ('a', 'mended', 'h', NULL, '["old"]'), ('a', 'loud', 'h', '61 * * * *', NULL)"#,
    )
    .await;
    for name in ["broken", "mended"] {
        end(&rig, name, "failed").await;
    }
    rig.until("SELECT COUNT(*) FROM tickline_alert_troubles", "2").await;
    end(&rig, "mended", "succeeded").await;
    rig.until("SELECT COUNT(*) FROM tickline_alert_troubles", "1").await;
    expect_pages(&receivers, "pager", &["trigger job_invalid/a/loud"]).await;
    assert_eq!(rig.value("SELECT subject FROM tickline_alert_conditions WHERE NOT told").await, "typo");

    assert_eq!(cli(&rig, "silence end 1").await, "ended silence 1\n");
    let all = ["trigger job_invalid/a/loud", "trigger job_invalid/a/typo", "trigger run_failed/a/broken"];
    expect_pages(&receivers, "pager", &all).await;
}

#[tokio::test]
async fn a_calendar_in_use_is_told_30_days_before_it_runs_out_and_resolved_when_it_is_extended() {
    let (rig, receivers) = tokio::join!(Rig::new(), Receivers::start());
    rig.sql(
        "INSERT INTO tickline_calendars (name, valid_until) SELECT name, UTC_DATE() + INTERVAL days DAY FROM (SELECT \
           'bank' name, 30 days UNION SELECT 'long', 32 UNION SELECT 'unused', 1 UNION SELECT 'ending', 9) c; \
         INSERT INTO tickline_jobs (line, name, handler, schedule, calendar, ends_at) VALUES \
           ('a', 'pay', 'h', '@daily', 'bank', NULL), ('a', 'bill', 'h', '@daily', 'bank', NULL), \
           ('b', 'far', 'h', '@daily', 'long', NULL), ('b', 'brief', 'h', '@daily', 'ending', NOW() + INTERVAL 1 DAY)",
    )
    .await;
    let route = |name, lines| receivers.route(name, "pagerduty", &format!("events = ['calendar_expiring']\n{lines}"));
    let _tracker = serve(&rig, &(route("only-b", "lines = ['b']") + &route("only-a", "lines = ['a']")), "tracker");
    expect_pages(&receivers, "only-a", &["trigger calendar_expiring//bank"]).await;
    let summary = receivers.pages("only-a")[0]["payload"]["summary"].to_string();
    assert!(summary.contains("1 calendar is running out: bank: its last day is 2"), "{summary}");
    rig.sql("UPDATE tickline_calendars SET valid_until = valid_until + INTERVAL 1 YEAR WHERE name = 'bank'").await;
    expect_pages(&receivers, "only-a", &["trigger calendar_expiring//bank", "resolve calendar_expiring//bank"]).await;
    assert!(receivers.posts("only-b").is_empty());
}
