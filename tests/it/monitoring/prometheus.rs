//! The dashboard and the rules, against a real Prometheus.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tickline_devstack::testing::eventually;
use tickline_worker::{Context, Failure};

use super::{address, answers, command, get};
use crate::rig::{Notes, PATIENCE, Process, Rig, Running};

fn deployed(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("deploy").join(path)
}

/// From PATH, or from where `scripts/setup test` unpacks it.
fn program(name: &str) -> Command {
    let folder = |variable, below| std::env::var_os(variable).map(|path| PathBuf::from(path).join(below));
    let cache =
        folder("TICKLINE_CACHE_DIR", "").or(folder("XDG_CACHE_HOME", "tickline")).or(folder("HOME", ".cache/tickline"));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(cache.map(|cache| cache.join("prometheus/usr/bin")));
    let found = folders.map(|folder| folder.join(name)).find(|path| path.exists());
    Command::new(found.unwrap_or_else(|| panic!("there is no {name}: run scripts/setup test")))
}

struct Prometheus {
    base: String,
    _process: Process,
}

impl Prometheus {
    async fn start(rig: &Rig, targets: &[String]) -> Self {
        let config = json!({
            "global": {"scrape_interval": "3s", "evaluation_interval": "1s"},
            "rule_files": [deployed("prometheus/rules.yml")],
            "scrape_configs": [{"job_name": "tickline", "static_configs": [{"targets": targets}]}],
        });
        std::fs::write(rig.dir.path().join("prometheus.yml"), config.to_string()).unwrap();
        let mut command = program("prometheus");
        command.current_dir(rig.dir.path()).arg("--web.listen-address=127.0.0.1:0");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=prometheus"]);
        let process = rig.spawn(command);
        let listening = process.says("Listening on").await;
        let base = format!("http://{}", listening.split("address=").nth(1).unwrap().split(' ').next().unwrap());
        answers(&format!("{base}/-/ready"), 200, "").await;
        Self { base, _process: process }
    }

    /// The values of the query's series that are numbers.
    async fn query(&self, query: &str) -> Vec<f64> {
        let url = reqwest::Url::parse_with_params(&format!("{}/api/v1/query", self.base), [("query", query)]).unwrap();
        let (status, body) = get(url.as_str()).await;
        assert_eq!(status, 200, "{query}: {body}");
        let answer: Value = serde_json::from_str(&body).unwrap();
        let series = answer["data"]["result"].as_array().unwrap().iter();
        series.map(|one| one["value"][1].as_str().unwrap().parse::<f64>().unwrap()).filter(|n| n.is_finite()).collect()
    }

    async fn until(&self, query: &str) {
        eventually(query, PATIENCE, async || self.query(query).await.pop()).await;
    }
}

#[test]
fn promtool_accepts_the_configuration_and_its_rules() {
    let output =
        program("promtool").args(["check", "config"]).arg(deployed("prometheus/prometheus.yml")).output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("rules found"), "{said}");
}

#[test]
fn promtool_accepts_the_manuals_rule_for_one_job() {
    let manual = include_str!("../../../docs/monitoring.md");
    let rule = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("groups:\n- name: own\n  rules:\n  {}", rule.replace('\n', "\n  "))).unwrap();
    let output = program("promtool").args(["check", "rules"]).arg(file.path()).output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("1 rules found"), "{said}");
}

/// Every ending that the dashboard shows, each second, and 600 runs that succeed.
async fn load(rig: &Rig) {
    let once =
        (0..600).map(|n| format!("('shop', 'secret-{n}', 'note', NOW(3) + INTERVAL {} MICROSECOND)", n * 20_000));
    rig.sql(&format!(
        "INSERT INTO tickline_jobs (line, name, handler, schedule, max_attempts, backoff) VALUES \
           ('shop', 'secret-fails', 'secret-fail', '@every 1s', 2, '200ms'), \
           ('shop', 'secret-snoozes', 'secret-snooze', '@every 1s', 1, '200ms'); \
         INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES {}",
        once.collect::<Vec<_>>().join(",")
    ))
    .await;
    let heartbeat = tickline_schemas::Heartbeat { at: chrono::Utc::now(), grace_ms: 1_000, ..Default::default() };
    let last_word =
        tickline_schemas::Report { worker: "doomed".into(), heartbeat: Some(heartbeat), ..Default::default() };
    let events = rig.topics.events("shop");
    let garbage = [events.clone(), rig.topics.runs("shop"), rig.topics.delay("0s")].map(|topic| (topic, b"?".to_vec()));
    for (topic, value) in garbage.into_iter().chain([(events, serde_json::to_vec(&last_word).unwrap())]) {
        rig.publish(topic, value).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_dashboard_query_has_data_under_load_and_the_overdue_rule_fires_when_the_workers_stop() {
    let rig = Rig::new().await;
    let services =
        ["scanner", "dispatcher", "tracker"].map(|role| rig.spawn(command(&rig, &["serve", "--role", role], &[])));
    let worker = Notes::default()
        .on(rig.worker("shop"))
        .handler("secret-fail", async |_: Context, _: IgnoredAny| anyhow::Result::<()>::Err(anyhow::anyhow!("no")))
        .handler("secret-snooze", async |run: Context, _: IgnoredAny| match run.delivery() {
            1 => Err(Failure::snooze(Duration::from_millis(200)).into()),
            _ => anyhow::Ok(()),
        });
    let worker = Running::start(worker);
    let mut targets = Vec::new();
    for service in &services {
        targets.push(address(service, "listen").await);
        answers(&format!("http://{}/readyz", targets[targets.len() - 1]), 200, "ok").await;
    }
    let (prometheus, ()) = tokio::join!(Prometheus::start(&rig, &targets), rig.warm_up("shop", 1));
    prometheus.until(r#"count(tickline_workers_lost_total{line="shop"}) == 3"#).await;
    load(&rig).await;

    let dashboard = std::fs::read_to_string(deployed("grafana/dashboards/tickline.json")).unwrap();
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter().filter(|panel| panel["type"] != "row");
    let queries: Vec<&Value> = panels.flat_map(|panel| panel["targets"].as_array().unwrap()).collect();
    assert!(queries.len() > 20);
    for query in queries {
        let query = query["expr"].as_str().unwrap();
        prometheus.until(&query.replace("$line", ".+").replace("$__rate_interval", "1m")).await;
    }
    let firing = |name: &str| format!(r#"ALERTS{{alertname="Tickline{name}", alertstate="firing"}}"#);
    for name in ["RunsFailed", "WorkerLost", "UndecodableRecords"] {
        prometheus.until(&firing(name)).await;
    }
    prometheus.until("sum(tickline_records_undecodable_total) == 3").await;
    assert_eq!(prometheus.query(&firing("RunOverdue")).await, [0.0; 0]);

    worker.drain().await;
    prometheus.until(&firing("RunOverdue").replace('}', r#", line="shop", waiting_for="workers"}"#)).await;
    prometheus.until(r#"tickline_consumer_lag{line="shop", consumer="workers"} > 20"#).await;

    // Nothing has run for a while, so the counts must be the ledger's.
    for (metric, condition) in [
        (r#"tickline_runs_ended_total{state="succeeded"}"#, "state = 'succeeded'"),
        (r#"tickline_runs_ended_total{state="failed"}"#, "state = 'failed'"),
        ("tickline_run_lateness_seconds_count", "started_at IS NOT NULL"),
        ("tickline_retries_total", "failures > 0"),
    ] {
        let count = rig.value(&format!("SELECT COUNT(*) FROM tickline_runs WHERE {condition}")).await;
        assert_eq!(prometheus.query(&format!("sum({metric})")).await, [count.parse::<f64>().unwrap()], "{metric}");
    }
    for target in targets {
        let metrics = answers(&format!("http://{target}/metrics"), 200, "tickline_").await;
        assert!(!metrics.contains("secret"), "{metrics}");
    }
}
