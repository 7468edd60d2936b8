//! Searches, `upcoming` and bulk actions from the command line.

use serde_json::Value;

use crate::operate::tickline;
use crate::rig::Rig;

async fn out(rig: &Rig, line: &str) -> String {
    tickline(rig, &line.split(' ').collect::<Vec<_>>()).await.success()
}

/// One field of each item that a command lists.
async fn listed(rig: &Rig, line: &str, field: &str) -> String {
    let items: Vec<Value> = serde_json::from_str(&out(rig, &format!("{line} --json")).await).unwrap();
    items.iter().map(|item| item[field].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn jobs_are_found_foreseen_and_paused_in_bulk_with_no_server() {
    let rig = Rig::new().await;
    out(&rig, "job create reports/Daily --handler h --run-at +20m --owner bob --tags eu").await;
    out(&rig, "job create billing/daily-close --handler g --run-at +10m --owner ada").await;
    let orders: Vec<String> = (0..1_100).map(|n| format!("('orders', 'close-{n}', 'close')")).collect();
    rig.sql(&format!("INSERT INTO tickline_jobs (line, name, handler) VALUES {}", orders.join(","))).await;

    assert_eq!(listed(&rig, "job list -q DAILY", "name").await, "daily-close Daily");
    assert_eq!(listed(&rig, "job list --search reports/daily --owner bob --tag eu", "name").await, "Daily");
    assert_eq!(listed(&rig, "upcoming", "name").await, "daily-close Daily");
    assert_eq!(listed(&rig, "upcoming --within 15m", "name").await, "daily-close");
    assert!(out(&rig, "upcoming reports/Daily").await.contains("bob"));

    let refused = tokio::process::Command::from(rig.command(&["bulk", "pause"])).output().await.unwrap();
    assert!(refused.status.code() == Some(2) && String::from_utf8_lossy(&refused.stderr).contains("--everything"));
    assert_eq!(out(&rig, "bulk pause --owner bob --dry-run").await, "would pause 1 job\n  reports/Daily\n");
    assert_eq!(out(&rig, "bulk pause -q close --note audit").await, "paused 1101 jobs\n");
    assert_eq!(listed(&rig, "upcoming", "name").await, "Daily");
    let begun = out(&rig, "bulk resume orders --no-wait").await;
    assert!(begun.starts_with("bulk action 2 has resumed 500 jobs so far, up to orders/close-"), "{begun}");
    assert_eq!(out(&rig, "bulk continue 2").await, "resumed 1100 jobs\n");
    assert_eq!(listed(&rig, "bulk list", "state").await, "done done");
    assert_eq!(rig.value("SELECT name FROM tickline_jobs WHERE paused").await, "daily-close");
}

#[tokio::test]
async fn a_teams_jobs_are_run_and_their_dead_letters_found_replayed_and_discarded() {
    let rig = Rig::new().await;
    let _server = rig.serve(&[]);
    let _worker = rig.spawn(rig.command(&["worker", "--line", "shop", "--command", "fail=false"]));
    for (name, owner) in [("a", "ada"), ("b", "ada"), ("c", "bob")] {
        out(&rig, &format!("job create shop/{name} --handler fail --owner {owner} --tenant of-{name}")).await;
    }
    rig.until("SELECT COUNT(*) FROM tickline_workers WHERE state = 'online'", "1").await;
    let attempts = "SELECT name, state, attempts FROM tickline_run_history ORDER BY name";
    assert_eq!(out(&rig, "bulk run --handler fail").await, "created 3 runs for 3 jobs\n");
    rig.until(attempts, "a failed 1, b failed 1, c failed 1").await;
    assert_eq!(listed(&rig, "run dead-letters --owner bob", "name").await, "c");
    assert_eq!(listed(&rig, "run list --tenant of-b --from -1h --to +1m", "name").await, "b");
    assert_eq!(listed(&rig, "run list --to -1h", "name").await, "");

    assert_eq!(out(&rig, "bulk discard --owner ada").await, "discarded 2 dead letters of 2 jobs\n");
    assert_eq!(listed(&rig, "run dead-letters", "name").await, "c");
    assert_eq!(out(&rig, "bulk replay --everything").await, "replayed 1 dead letter of 1 job\n");
    rig.until(attempts, "a failed 1, b failed 1, c failed 2").await;
    let audit = "SELECT action FROM tickline_changes WHERE action NOT LIKE 'job.%' ORDER BY id";
    assert_eq!(rig.value(audit).await, "bulk.run, bulk.discard, bulk.replay");
}
