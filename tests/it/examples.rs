//! The Python and Java examples, and scheduling from Rust, on the real services.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use nix::sys::signal::Signal;
use tickline_worker::mysql::{Job, Jobs, When};

use crate::command_worker::add;
use crate::rig::{Notes, Process, Rig, Running};

static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| dependencies("python").join("bin/python"));

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn dependencies(language: &str) -> PathBuf {
    let output = Command::new(source("scripts/example-dependencies")).arg(language).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

fn python(file: &str, argument: &str) -> Command {
    let mut command = Command::new(&*PYTHON);
    command.arg("-B").arg(source("examples/python").join(file)).arg(argument).env("PYTHONUTF8", "1");
    command
}

fn start(rig: &Rig, mut command: Command) -> Process {
    command.env("TICKLINE_KAFKA_BROKERS", &rig.brokers).env("TICKLINE_TOPIC_PREFIX", rig.topics.prefix());
    rig.spawn(command)
}

async fn a_plain_consumer_gets_its_runs(command: Command) {
    let rig = Rig::new().await;
    rig.sql("INSERT INTO tickline_lines (line, track_results) VALUES ('orders', FALSE)").await;
    let (_services, mut consumer) = (rig.serve(&[]), start(&rig, command));
    add(&rig, "text", "close", r#", payload = '"订单🎉"'"#).await;
    add(&rig, "number", "close", ", payload = '123456789012345678901234567890'").await;
    rig.until("SELECT state FROM tickline_run_history", "delivered, delivered").await;
    let runs = "SELECT run_key, j.handler, payload FROM tickline_run_history JOIN tickline_jobs j USING (name)";
    for run in rig.rows(runs).await {
        consumer.says(&format!("ran {run}")).await;
    }
    consumer.signal(Signal::SIGTERM);
    consumer.exit().await;
    assert_eq!(consumer.output().matches("ran orders/").count(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_consumer_in_python_gets_its_runs() {
    a_plain_consumer_gets_its_runs(python("consumer.py", "orders")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_consumer_in_java_gets_its_runs() {
    let java = std::env::var_os("JAVA_HOME").map_or("java".into(), |home| Path::new(&home).join("bin/java"));
    let mut command = Command::new(java);
    command.args(["-XX:TieredStopAtLevel=1", "-cp"]).arg(dependencies("java").join("*"));
    command.arg(source("examples/java/PlainConsumer.java")).arg("orders");
    a_plain_consumer_gets_its_runs(command).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_python_worker_runs_each_of_its_handlers() {
    let (command, rig) = (python("worker.py", "orders"), Rig::new().await);
    let (_services, worker) = (rig.serve(&[]), start(&rig, command));
    add(&rig, "long", "sleep", ", payload = '600'").await;
    add(&rig, "unwanted", "sleep", ", payload = '600'").await;
    rig.until("SELECT state FROM tickline_run_history", "running, running").await;
    rig.sql("INSERT INTO tickline_requests (line, name, action) VALUES ('orders', 'unwanted', 'cancel')").await;
    for (name, handler, columns) in [
        ("all", "echo", ", broadcast = TRUE"),
        ("echo", "echo", ", payload = '123456789012345678901234567890'"),
        ("flaky", "flaky", ", max_attempts = 2, backoff = '100ms'"),
        ("refuse", "refuse", ", max_attempts = 2"),
        ("routed-1", "sleep", ", payload = '1', routing_key = 'k'"),
        ("routed-2", "sleep", ", payload = '1', routing_key = 'k'"),
        ("slow", "sleep", ", payload = '600', timeout = '1s'"),
        ("sum", "split", ", payload = '4'"),
        ("x-script", "echo", ", script = 'true'"),
        ("x-unknown", "unknown", ""),
    ] {
        add(&rig, name, handler, columns).await;
    }
    rig.until(
        "SELECT name, state, attempts FROM tickline_run_history
         WHERE parent_key IS NULL AND name < 'unwanted' ORDER BY name",
        "all succeeded 1, echo succeeded 1, flaky succeeded 2, long running 1, refuse failed 1, routed-1 succeeded 1, \
         routed-2 succeeded 1, slow failed 1, sum succeeded 1",
    )
    .await;
    let reasons = "SELECT reason FROM tickline_run_history WHERE name = 'slow' OR name LIKE 'x-%' ORDER BY name";
    rig.until(reasons, "timed_out, no_handler, no_handler").await;
    rig.until("SELECT state FROM tickline_run_history WHERE name = 'unwanted'", "cancelled").await;
    let echo = rig.value("SELECT result, log FROM tickline_attempt_history WHERE name = 'echo'").await;
    assert_eq!(echo, "123456789012345678901234567890 attempt 1\n");
    assert_eq!(rig.value("SELECT result FROM tickline_run_history WHERE handler = 'total'").await, "14");
    let in_turn = "SELECT MIN(finished_at) <= MAX(started_at) FROM tickline_run_history WHERE name LIKE 'routed%'";
    assert_eq!(rig.value(in_turn).await, "1");

    worker.stop().await;
    rig.until("SELECT state, lost FROM tickline_workers", "offline 0").await;
    rig.until("SELECT state, attempts FROM tickline_run_history WHERE name = 'long'", "released 0").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_standard_webhooks_library_accepts_a_call_only_if_one_of_its_secrets_is_right() {
    let (right, wrong) = (format!("whsec_{}", "Ab+/".repeat(8)), format!("whsec_{}", "Zz90".repeat(8)));
    let (mut command, rig) = (python("endpoint.py", "0"), Rig::new().await);
    command.env("TICKLINE_HTTP_SECRET", &right);
    let endpoint = rig.spawn(command);
    let url = endpoint.says("listening").await.replace("listening on port ", "http://127.0.0.1:");
    std::fs::write(rig.dir.path().join("h.toml"), format!("handlers.forged = {{ http = '{url}', secret_env = 'S' }}"))
        .unwrap();
    let mut command = rig.command(&["worker", "--line", "orders", "--handlers", "h.toml", "--http"]);
    command.arg(format!("signed={url}")).env("NO_PROXY", "*");
    command.env("TICKLINE_HTTP_SECRET", format!("{wrong} {right}")).env("S", wrong);
    let _processes = (rig.serve(&[]), rig.spawn(command));
    add(&rig, "forged", "forged", "").await;
    add(&rig, "订单", "signed", "").await;
    rig.until(
        "SELECT state, result, error LIKE '%401 Unauthorized%' FROM tickline_run_history ORDER BY name",
        "failed NULL 1, succeeded {\"handled\": \"订单\"} NULL",
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_scheduled_from_rust_fire_as_their_transactions_decide() {
    let (rig, notes, jobs) = (Rig::new().await, Notes::default(), Jobs::new("orders"));
    let (_services, _worker) = (rig.serve(&[]), Running::start(notes.on(rig.worker("orders"))));
    let (now, later) = (When::After(Duration::ZERO), When::After(Duration::from_secs(3600)));
    let mut tx = rig.pool.begin().await.unwrap();
    jobs.schedule(&mut tx, Job::new("rolled-back", "note", now.clone())).await.unwrap();
    tx.rollback().await.unwrap();
    let mut tx = rig.pool.begin().await.unwrap();
    jobs.schedule(&mut tx, Job::new("cancelled", "note", now.clone())).await.unwrap();
    jobs.schedule(&mut tx, Job::new("moved", "note", later).payload([42])).await.unwrap();
    assert!(jobs.cancel(&mut tx, "cancelled").await.unwrap());
    tx.commit().await.unwrap();
    rig.until("SELECT name, state FROM tickline_jobs", "moved scheduled").await;

    assert!(jobs.reschedule(&mut rig.pool.acquire().await.unwrap(), "moved", now).await.unwrap());
    rig.until("SELECT name, state FROM tickline_run_history", "moved succeeded").await;
    assert_eq!(notes.all().iter().map(|start| start.payload.as_str()).collect::<Vec<_>>(), ["[42]"]);
}
