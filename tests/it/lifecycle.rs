//! Failures, deploys, policies and repair, through the real services.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
use chrono::{TimeDelta, Utc};
use tickline_bus::Settings;
use tickline_devstack::testing::eventually;
use tickline_worker::{Context, Failure, Worker};

use crate::rig::{Notes, PATIENCE, Rig, Running};

/// Adds `sleep`, which takes its payload's milliseconds, to the handler `note`.
fn with_sleep(worker: Worker, notes: &Notes) -> Worker {
    let own = notes.clone();
    notes.on(worker).handler("sleep", move |run: Context, millis: u64| {
        own.note(&run);
        async move {
            tokio::time::sleep(Duration::from_millis(millis)).await;
            anyhow::Ok(())
        }
    })
}

async fn troubled(run: Context, trouble: String) -> Result<u32> {
    run.log(format!("attempt {}", run.attempt()));
    match (trouble.as_str(), run.attempt(), run.delivery()) {
        ("flaky", 1 | 2, _) => bail!("not yet"),
        ("refused", 1, _) => Err(Failure::permanent("no such account").into()),
        ("later", _, 1) => Err(Failure::snooze(Duration::from_secs(1)).into()),
        ("panics", ..) => panic!("out of range"),
        ("hangs", ..) => std::future::pending().await,
        _ => Ok(run.attempt()),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_attempt_is_kept_and_a_dead_letter_can_be_replayed_without_its_job() {
    let rig = Rig::new().await;
    let services = rig.serve(&["--log-format", "json"]);
    let _worker = Running::start(rig.worker("orders").handler("troubled", troubled));
    let job = |name| {
        format!(
            "('orders', '{name}', 'troubled', NOW(3), '\"{name}\"', 3, '300ms', IF('{name}' = 'hangs', '200ms', NULL))"
        )
    };
    let jobs = ["flaky", "refused", "later", "panics", "hangs"].map(job).join(",");
    rig.sql(&format!(
        "INSERT INTO tickline_jobs (line, name, handler, run_at, payload, max_attempts, backoff, timeout) VALUES {jobs}"
    ))
    .await;
    rig.until(
        "SELECT name, state, reason, attempts FROM tickline_run_history ORDER BY name",
        "flaky succeeded NULL 3, hangs failed timed_out 3, later succeeded NULL 1, panics failed panicked 3, refused failed failed_permanently 1",
    )
    .await;
    let attempts =
        "FROM tickline_attempt_history WHERE name = 'flaky' AND worker <> '' AND duration_ms >= 0 ORDER BY attempt";
    assert_eq!(
        rig.value(&format!("SELECT outcome, error, result, log {attempts}")).await,
        "handler_failed not yet NULL attempt 1\n, handler_failed not yet NULL attempt 2\n, succeeded NULL 3 attempt 3\n"
    );
    let starts = rig.rows(&format!("SELECT UNIX_TIMESTAMP(started_at) {attempts}")).await;
    let starts: Vec<f64> = starts.iter().map(|at| at.parse().unwrap()).collect();
    assert!(starts[1] - starts[0] >= 0.3 && starts[2] - starts[1] >= 0.6, "{starts:?}");

    let key = rig.value("SELECT run_key FROM tickline_run_history WHERE name = 'refused'").await;
    let logged: serde_json::Value = serde_json::from_str(&services.says("no such account").await).unwrap();
    assert_eq!((logged["run.key"].as_str(), logged["message"].as_str()), (Some(key.as_str()), Some("run failed")));
    rig.sql(&format!("DELETE FROM tickline_jobs; INSERT INTO tickline_requests (line, action, run_key) VALUES ('orders', 'retry', '{key}')")).await;
    rig.sql("DELETE FROM tickline_lines").await;
    rig.until("SELECT line FROM tickline_lines", "orders").await;
    rig.until(&format!("SELECT state, result FROM tickline_run_history WHERE run_key = '{key}'"), "succeeded 2").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_stops_a_running_handler_and_keeps_a_released_run_from_a_worker_that_comes_later() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    let _services = rig.serve(&[]);
    let insert = |name| {
        format!(
            "INSERT INTO tickline_jobs (line, name, handler, run_at, payload) VALUES ('orders', '{name}', 'sleep', NOW(3), '3600000')"
        )
    };
    let cancel =
        |name| format!("INSERT INTO tickline_requests (line, name, action) VALUES ('orders', '{name}', 'cancel')");
    let state = |name| format!("SELECT state, reason FROM tickline_run_history WHERE name = '{name}'");
    rig.sql(&insert("early")).await;
    rig.until(&state("early"), "released NULL").await;
    rig.sql(&cancel("early")).await;
    rig.until(&state("early"), "cancelled cancel_requested").await;
    let cluster = tickline_bus::Cluster::new(&Settings::new(&rig.brokers)).unwrap();
    let is_told = async || cluster.end_offsets(&rig.topics.control("orders")).await.ok().filter(|ends| ends[0] > 0);
    eventually("the cancel to be published", PATIENCE, is_told).await;

    let worker = Running::start(with_sleep(rig.worker("orders"), &notes).drain_timeout(Duration::from_secs(3600)));
    rig.sql(&insert("running")).await;
    rig.until(&state("running"), "running NULL").await;
    rig.sql(&cancel("running")).await;
    rig.until(&state("running"), "cancelled cancel_requested").await;
    tokio::time::timeout(PATIENCE, worker.drain()).await.expect("no handler is left to wait for");
    assert!(notes.of("early").is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_deploy_fails_no_run_and_uses_no_attempt() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    let _services = rig.serve(&[]);
    let old = Running::start(with_sleep(rig.worker("orders"), &notes).drain_timeout(Duration::from_millis(100)));
    rig.sql(
        "INSERT INTO tickline_jobs (line, name, handler, run_at, payload) VALUES
         ('orders', 'long', 'sleep', NOW(3), '3600000'), ('orders', 'new', 'not-deployed', NOW(3), '0')",
    )
    .await;
    let history = "SELECT name, state, reason, attempts FROM tickline_run_history ORDER BY name";
    rig.until(history, "long running NULL 1, new waiting no_handler 0").await;

    let done = async |_: Context, _: u64| anyhow::Ok(());
    let _new = Running::start(rig.worker("orders").handler("sleep", done).handler("not-deployed", done));
    old.drain().await;
    rig.until(history, "long succeeded NULL 1, new succeeded NULL 1").await;
    let attempts =
        rig.value("SELECT attempt, outcome FROM tickline_attempt_history WHERE name = 'long' ORDER BY delivery").await;
    assert_eq!(attempts, "1 worker_drained, 1 succeeded");
    rig.until("SELECT state, lost FROM tickline_workers ORDER BY state", "offline 0, online 0").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_of_minutes_survives_rebalances_and_holds_up_no_run_on_its_partition() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    rig.sql("INSERT INTO tickline_lines (line, partitions) VALUES ('orders', 2)").await;
    let _services = rig.serve(&[]);
    let first = with_sleep(rig.worker("orders"), &notes).drain_timeout(Duration::from_secs(3600));
    let first = Running::start(first);
    rig.sql(
        "INSERT INTO tickline_jobs (line, name, handler, run_at, payload) VALUES ('orders', 'long', 'sleep', NOW(3), '120000');
         INSERT INTO tickline_jobs (line, name, handler, schedule) VALUES ('orders', 'quick', 'note', '@every 500ms')",
    )
    .await;
    let long = "SELECT state, attempts FROM tickline_run_history WHERE name = 'long'";
    let more_quick_runs = async || {
        let before = notes.of("quick").len();
        eventually("runs on both partitions", PATIENCE, async || {
            (notes.of("quick").len() >= before + 30).then_some(())
        })
        .await;
        assert_eq!(rig.value(long).await, "running 1");
    };
    rig.until(long, "running 1").await;
    more_quick_runs().await;
    let _second = Running::start(with_sleep(rig.worker("orders"), &notes));
    more_quick_runs().await;
    // Now its partition is certain to move, while the handler goes on.
    tokio::join!(first.drain(), more_quick_runs());

    rig.until(long, "succeeded 1").await;
    assert_eq!(notes.of("long").len(), 1);
    let mut quick: Vec<_> = notes
        .of("quick")
        .iter()
        .map(|start| start.fire_at)
        .filter(|at| *at < Utc::now() - TimeDelta::seconds(20))
        .collect();
    quick.sort();
    assert!(quick.windows(2).all(|pair| pair[1] - pair[0] == TimeDelta::milliseconds(500)), "{quick:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_of_every_second_does_not_stampede_when_its_workers_return() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    let _services = rig.serve(&[]);
    rig.sql("INSERT INTO tickline_jobs (line, name, handler, schedule) VALUES ('orders', 'tick', 'note', '@every 1s')")
        .await;
    let skipped = "SELECT COUNT(*) >= {} FROM tickline_run_history WHERE state = 'skipped' AND reason = 'misfire'";
    for count in ["1", "62"] {
        rig.until(&skipped.replace("{}", count), "1").await;
    }

    let returned_at = Utc::now();
    let _worker = Running::start(notes.on(rig.worker("orders")));
    eventually("the job to run again", PATIENCE, async || {
        notes.all().into_iter().find(|start| start.fire_at > returned_at)
    })
    .await;
    let missed = format!("FROM tickline_run_history WHERE UNIX_TIMESTAMP(fire_at) < {}", returned_at.timestamp());
    rig.until(&format!("SELECT DISTINCT state, reason {missed}"), "skipped misfire").await;
    assert!(notes.all().iter().all(|start| start.fire_at.timestamp() >= returned_at.timestamp()), "{:?}", notes.all());
    let gaps =
        format!("SELECT TIMESTAMPDIFF(SECOND, MIN(fire_at), MAX(fire_at)) + 1 - COUNT(*), COUNT(*) > 120 {missed}");
    assert_eq!(rig.value(&gaps).await, "0 1");
}

#[tokio::test(flavor = "multi_thread")]
async fn overlap_and_fixed_delay_hold_across_two_of_every_service_and_worker() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    let _services = [rig.serve(&[]), rig.serve(&[])];
    let _workers = [(); 2].map(|()| Running::start(with_sleep(rig.worker("orders"), &notes)));
    rig.warm_up("orders", 2).await;
    let job = |name, millis| {
        format!(
            "('orders', '{name}', 'sleep', '@every 1s', NOW() + INTERVAL 3 SECOND, NOW() + INTERVAL 8 SECOND, '{name}', '{millis}')"
        )
    };
    let jobs = [job("allow", 2_500), job("skip", 2_500), job("queue", 1_500), job("replace", 4_000)].join(",");
    rig.sql(&format!(
        "INSERT INTO tickline_jobs (line, name, handler, schedule, starts_at, ends_at, overlap, payload) VALUES {jobs};
         INSERT INTO tickline_jobs (line, name, handler, schedule, payload) VALUES ('orders', 'delay', 'sleep', '@fixed_delay 700ms', '500')"
    ))
    .await;
    rig.until("SELECT COUNT(*) FROM tickline_run_history WHERE finished_at IS NOT NULL AND name IN ('allow', 'skip', 'queue', 'replace')", "24").await;
    rig.until("SELECT COUNT(*) >= 4 FROM tickline_run_history WHERE name = 'delay' AND state = 'succeeded'", "1").await;

    let ends = "SELECT DISTINCT name, state, reason FROM tickline_run_history WHERE name IN ('allow', 'skip', 'queue', 'replace') ORDER BY name, state";
    assert_eq!(
        rig.value(ends).await,
        "allow succeeded NULL, queue succeeded NULL, replace cancelled replaced, replace succeeded NULL, skip skipped overlap, skip succeeded NULL"
    );
    let pairs =
        "FROM tickline_attempt_history a JOIN tickline_attempt_history b ON a.name = b.name AND a.run_key < b.run_key";
    assert_eq!(rig.value(&format!("SELECT DISTINCT a.name {pairs} WHERE b.started_at < a.finished_at")).await, "allow");
    let too_soon = format!(
        "SELECT COUNT(*) {pairs} WHERE a.name = 'delay' AND b.started_at < a.finished_at + INTERVAL 700000 MICROSECOND"
    );
    assert_eq!(rig.value(&too_soon).await, "0");
}

#[tokio::test(flavor = "multi_thread")]
async fn runs_with_one_routing_key_go_to_one_worker_in_order_and_the_others_spread() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    let _services = rig.serve(&[]);
    let running = Arc::new(AtomicUsize::new(0));
    let start = |()| {
        let (own, running) = (notes.clone(), running.clone());
        Running::start(notes.on(rig.worker("orders")).handler("alone", move |run: Context, (): ()| {
            own.note(&run);
            let running = running.clone();
            async move {
                assert_eq!(running.fetch_add(1, Ordering::SeqCst), 0);
                tokio::time::sleep(Duration::from_millis(20)).await;
                running.fetch_sub(1, Ordering::SeqCst);
                anyhow::Ok(())
            }
        }))
    };
    let _workers = [(); 2].map(start);
    rig.warm_up("orders", 2).await;
    while rig.value("SELECT COUNT(DISTINCT worker) FROM tickline_run_history").await != "2" {
        rig.warm_up("orders", 2).await;
    }
    let at = |n| format!("NOW(3) + INTERVAL {} MICROSECOND", 8_000_000 + n * 1_000);
    let keyed = (0..40).map(|n| format!("('orders', 'keyed-{n}', 'alone', {}, 'account-7')", at(n)));
    let plain = (0..120).map(|n| format!("('orders', 'plain-{n}', 'note', {}, NULL)", at(1_000)));
    let rows = keyed.chain(plain).collect::<Vec<_>>().join(",");
    rig.sql(&format!("INSERT INTO tickline_jobs (line, name, handler, run_at, routing_key) VALUES {rows}")).await;

    let shares = "SELECT handler, COUNT(*) FROM tickline_run_history WHERE state = 'succeeded' AND name NOT LIKE 'warm%' GROUP BY handler, worker ORDER BY handler";
    rig.until(shares, "alone 40, note 60, note 60").await;
    let order: Vec<String> =
        notes.all().into_iter().map(|start| start.name).filter(|name| name.starts_with("keyed")).collect();
    assert_eq!(order, (0..40).map(|n| format!("keyed-{n}")).collect::<Vec<_>>());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_record_that_cannot_be_read_is_set_aside_and_blocks_nothing() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    rig.sql("INSERT INTO tickline_lines (line, partitions) VALUES ('orders', 1)").await;
    let _services = rig.serve(&[]);
    let _worker = Running::start(notes.on(rig.worker("orders")));
    rig.warm_up("orders", 1).await;
    let mut topics = [rig.topics.delay("0s"), rig.topics.events("orders"), rig.topics.runs("orders")];
    for topic in topics.clone() {
        rig.publish(topic, b"{\xff'".to_vec()).await;
    }

    topics.sort();
    rig.until("SELECT topic FROM tickline_undecodable_records ORDER BY topic", &topics.join(", ")).await;
    rig.warm_up("orders", 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn runs_in_deleted_topics_are_sent_again_whether_or_not_they_had_been_released() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    let _services = rig.serve(&[]);
    rig.sql(
        "INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES
         ('orders', 'released', 'note', NOW(3)), ('orders', 'sent', 'note', NOW(3) + INTERVAL 30 SECOND)",
    )
    .await;
    rig.until("SELECT name, state FROM tickline_run_history ORDER BY name", "released released, sent sent").await;
    let cluster = tickline_bus::Cluster::new(&Settings::new(&rig.brokers)).unwrap();
    let is_published =
        async || cluster.end_offsets(&rig.topics.runs("orders")).await.ok().filter(|ends| ends.contains(&1));
    eventually("the run to be in Kafka", PATIENCE, is_published).await;
    rig.delete_topics();

    let _worker = Running::start(notes.on(rig.worker("orders")));
    rig.until("SELECT name, state, delivery > 1 FROM tickline_runs WHERE name = 'released'", "released succeeded 1")
        .await;
    rig.until("SELECT state FROM tickline_run_history WHERE name = 'sent'", "succeeded").await;
    assert_eq!(notes.all().len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn retention_empties_the_tables_once_the_work_is_done() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    rig.sql("INSERT INTO tickline_lines (line, retention) VALUES ('orders', '2s')").await;
    let _services = rig.serve(&[]);
    let _worker = Running::start(notes.on(rig.worker("orders")).handler("troubled", troubled));
    let rows =
        (0..600).map(|n| format!("('orders', 'j{n}', '{}', NOW(3), '\"refused\"')", ["note", "troubled"][n % 2]));
    rig.sql(&format!(
        "INSERT INTO tickline_jobs (line, name, handler, run_at, payload) VALUES {}",
        rows.collect::<Vec<_>>().join(",")
    ))
    .await;

    let counts = ["jobs", "runs", "attempts", "logs", "versions"]
        .map(|table| format!("(SELECT COUNT(*) FROM tickline_{table})"));
    rig.until(&format!("SELECT {}", counts.join(", ")), "0 0 0 0 0").await;
    assert_eq!(notes.all().len(), 300);
}
