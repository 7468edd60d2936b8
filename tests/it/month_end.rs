//! The example `month_end`, as a payments team would live through it.

use serde_json::Value;
use tickline_devstack::testing::eventually;

use crate::alerts::receivers::Receivers;
use crate::job_kinds::{load, workers};
use crate::operate::tickline;
use crate::rig::{PATIENCE, Rig};

/// 02:00 in Shanghai on 11 October 2025.
const FIRE_AT: &str = "2025-10-10T18:00:00.000Z";
const STEPS: &str = "SELECT name, state, COALESCE(result, reason) FROM tickline_run_history \
                     WHERE kind = 'job' AND fire_at = '2025-10-10 18:00' AND run_key NOT LIKE '%#%' ORDER BY name";

/// Waits for a page with this action, and for a trigger this class.
async fn page(receivers: &Receivers, action: &str, class: Option<&str>) -> Value {
    let is_it = |page: &Value| page["event_action"] == action && page["payload"]["class"].as_str() == class;
    eventually(action, PATIENCE, async || receivers.pages("pager").into_iter().find(is_it)).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_shard_pages_and_once_it_is_marked_the_report_follows_under_the_same_fire_time() {
    let (rig, receivers) = (Rig::new().await, Receivers::start().await);
    let route = receivers.route("pager", "pagerduty", "tags = ['settlement']");
    std::fs::write(rig.dir.path().join("alerts.toml"), format!("public_url = 'https://tickline.test'\n{route}"))
        .unwrap();
    let mut serve = rig.command(&["serve", "--listen", "127.0.0.1:0", "--config", "alerts.toml"]);
    serve.env("NO_PROXY", "127.0.0.1");
    let _services = rig.spawn(serve);
    let worker = workers(&rig, "month_end", "finance", 1).await.remove(0);
    rig.until("SELECT COUNT(*) FROM tickline_alert_routes", "1").await;
    load(&rig, "month_end").await;

    let aside = r#"clean-up succeeded "cleaned up after a settlement that failed", hold-payouts succeeded "payouts are on hold""#;
    rig.until(STEPS, &format!("{aside}, report skipped parent_failed, settle failed child_failed")).await;
    assert_eq!(
        rig.value("SELECT COUNT(DISTINCT fire_at) FROM tickline_run_history WHERE source = 'backfill'").await,
        "1"
    );
    let paged = page(&receivers, "trigger", Some("run_failed")).await;
    assert_eq!(paged["payload"]["custom_details"]["owner"], "payments", "{paged}");
    assert!(paged["links"][0]["href"].as_str().unwrap().starts_with("https://tickline.test/"), "{paged}");

    let shard = format!("finance/settle@{FIRE_AT}#shard-2");
    tickline(&rig, &["run", "succeed", &shard, "--note", "settled by hand"]).await.success();
    rig.until(STEPS, &format!(r#"{aside}, report succeeded "the report for October 2025", settle succeeded NULL"#))
        .await;
    assert_eq!(page(&receivers, "resolve", None).await["dedup_key"], paged["dedup_key"]);
    assert!(tickline(&rig, &["job", "changes", "finance/settle"]).await.success().contains("request.succeed"));

    tickline(&rig, &["job", "run", "finance/report", "--fire-at", FIRE_AT, "--wait"]).await.success();
    let reports = "SELECT COUNT(*) FROM tickline_run_history WHERE result LIKE '%report for October 2025%'";
    assert_eq!(rig.value(reports).await, "2");

    worker.stop().await;
    tickline(&rig, &["job", "update", "finance/settle", "--deadline", "1s"]).await.success();
    tickline(&rig, &["job", "run", "finance/settle"]).await.success();
    page(&receivers, "trigger", Some("deadline_missed")).await;
}
