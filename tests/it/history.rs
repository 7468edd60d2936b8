//! Trends, a job's metrics, erasing, and a token without payloads, on all the services and a worker.

use serde_json::Value;
use tickline_devstack::testing::eventually;
use tickline_worker::Context;

use crate::browser::Browser;
use crate::operate::{address, tickline};
use crate::rig::{Notes, PATIENCE, Rig, Running};

#[tokio::test(flavor = "multi_thread")]
async fn a_leaked_password_is_withheld_and_then_erased_while_the_trend_and_the_metrics_go_on() {
    let rig = Rig::new().await;
    let server = rig.serve(&[]);
    let login = async |run: Context, payload: Value| {
        run.log(format!("logging in with {payload}"));
        anyhow::ensure!(payload["password"].is_null(), "{payload} was refused");
        anyhow::Ok(())
    };
    let _worker = Running::start(Notes::default().on(rig.worker("pay")).handler("login", login));
    let (browser, ()) = tokio::join!(Browser::start(&rig), rig.warm_up("pay", 1));
    let home = format!("http://{}", address(&server).await);
    let run = async |line: &str| tickline(&rig, &line.split(' ').collect::<Vec<_>>()).await.success();
    let states = "SELECT state FROM tickline_run_history WHERE name = 'j' ORDER BY fire_at";
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let metrics_until = async |what: &str, holds: &dyn Fn(&str) -> bool| {
        let scrape = async || client.get(format!("{home}/metrics")).send().await.unwrap().text().await.unwrap();
        eventually(what, PATIENCE, async || Some(scrape().await).filter(|text| holds(text))).await
    };

    run(r#"job create pay/j --handler login --metrics --payload {"password":"hunter2"}"#).await;
    run("job run pay/j").await;
    rig.until(states, "failed").await;

    let token = run("token create ada --role operator --no-payloads").await;
    assert!(run("token list --json").await.contains(r#""payloads":false"#));
    browser.open(&format!("{home}/#/jobs/pay/j/edit")).await;
    browser.type_into("//input[@id='token']", &format!("{}\n", token.trim())).await;
    browser.has("//*[@id='field-payload'][@disabled]").await;
    browser.type_into("//*[@id='field-description']", "Logs in").await;
    browser.press("Save").await;
    browser.has("//*[@aria-label='Versions'][contains(., 'Logs in')]").await;
    browser.has("//*[@aria-label='Why'][contains(., 'Withheld')]").await;
    browser.picture("job-without-payloads").await;
    browser.press("Open the run").await;
    browser.has("//*[@aria-label='Attempts'][contains(., 'Withheld')]").await;
    browser.has("//main[not(contains(., 'hunter2'))]").await;
    assert_eq!(browser.errors().await, Vec::<Value>::new());
    assert!(run("job show pay/j").await.contains("hunter2"), "the form kept the payload that it did not show");

    run("job update pay/j --payload {}").await;
    rig.until("SELECT MAX(version) FROM tickline_job_versions WHERE name = 'j'", "3").await;
    let unconfirmed = rig.command(&["job", "erase", "pay/j"]).output().unwrap();
    assert_eq!(unconfirmed.status.code(), Some(2));
    let erased = run("job erase pay/j --yes").await;
    assert_eq!(erased, "erased: 2 versions, 1 run, 1 attempt, 1 log\nkept:   the present version 3\n");
    run("job run pay/j").await;
    rig.until(states, "failed, succeeded").await;
    let trend = run("job trend pay/j").await;
    assert!(trend.contains("1 succeeded (50%), 1 failed") && trend.contains("median"), "{trend}");

    let ended = rig.value("SELECT UNIX_TIMESTAMP(MAX(finished_at)) FROM tickline_runs WHERE name = 'j'").await;
    let series = r#"tickline_job_last_success_timestamp_seconds{line="pay",name="j"} "#;
    let has_success = |text: &str| {
        text.lines().filter_map(|line| line.strip_prefix(series)).any(|value| value.parse::<f64>() == ended.parse())
    };
    let metrics = metrics_until("the last success", &has_success).await;
    assert!(metrics.contains(r#"tickline_job_last_duration_seconds{line="pay",name="j"} "#), "{metrics}");
    assert!(metrics.contains("tickline_job_metrics_capped 0") && !metrics.contains("warm-up"), "{metrics}");
    run("job delete pay/j").await;
    metrics_until("the job's series to go", &|text| text.contains("_capped") && !text.contains(r#"name="j""#)).await;
}
