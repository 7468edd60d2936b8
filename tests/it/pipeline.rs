//! A row goes in, and a worker runs it on time.

use std::collections::{BTreeMap, BTreeSet};

use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection};
use tickline_devstack::testing::eventually;

use crate::rig::{Notes, PATIENCE, Rig, Running};

const LINES: [&str; 2] = ["orders", "billing"];

#[tokio::test(flavor = "multi_thread")]
async fn with_two_of_everything_each_of_many_jobs_runs_exactly_once_on_its_line_and_never_early() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    let _services =
        ["scanner", "scanner", "dispatcher", "dispatcher", "tracker"].map(|role| rig.serve(&["--role", role]));
    let (mut workers, mut line_of_worker) = (Vec::new(), BTreeMap::new());
    for line in [LINES, LINES].concat() {
        let worker = notes.on(rig.worker(line));
        line_of_worker.insert(worker.id().to_owned(), line);
        workers.push(Running::start(worker));
    }
    tokio::join!(rig.warm_up(LINES[0], 2), rig.warm_up(LINES[1], 2));

    let start = rig.value("SELECT NOW() + INTERVAL 5 SECOND").await;
    let one_shots = (0..10_000)
        .map(|n| format!("('{}', 'once-{n}', 'note', '{start}' + INTERVAL {n}000 MICROSECOND)", LINES[n % 2]));
    let recurring = (0..100).map(|n| {
        let schedule = ["@every 1s", "* * * * * ?"][n / 50];
        format!(
            "('{}', 'every-{n}', 'note', '{schedule}', '{start}', '{start}' + INTERVAL 9 SECOND, 'catch_up')",
            LINES[n % 2]
        )
    });
    rig.sql(&format!(
        "INSERT INTO tickline_jobs (line, name, handler, schedule, starts_at, ends_at, misfire) VALUES {};
         INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES {}",
        recurring.collect::<Vec<_>>().join(","),
        one_shots.collect::<Vec<_>>().join(","),
    ))
    .await;
    let history = "FROM tickline_run_history WHERE name NOT LIKE 'warm-up%'";
    rig.until(&format!("SELECT state, COUNT(*) {history} GROUP BY state"), "succeeded 11000").await;
    rig.until("SELECT state, COUNT(*) FROM tickline_jobs GROUP BY state", "done 10102").await;
    for worker in workers {
        worker.drain().await;
    }

    let starts = notes.all();
    assert_eq!(starts.len(), 11_000);
    for start in &starts {
        assert!(start.at >= start.fire_at, "{start:?} was early");
        assert!(start.key.starts_with(line_of_worker[&start.worker]), "{start:?} ran on another line");
    }
    let seen: BTreeSet<String> = starts.iter().map(|start| format!("{} {} 1", start.key, start.worker)).collect();
    let recorded = BTreeSet::from_iter(rig.rows(&format!("SELECT run_key, worker, attempts {history}")).await);
    assert!(seen == recorded, "{:?}", seen.symmetric_difference(&recorded).take(10).collect::<Vec<_>>());
    assert_eq!(BTreeSet::from_iter(starts.iter().map(|start| &start.worker)).len(), 4);
    assert_eq!(
        rig.value(&format!("SELECT COUNT(*) {history} AND NOT (fire_at <= started_at AND started_at <= finished_at)"))
            .await,
        "0"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_passes_through_several_buckets_while_runs_hours_away_wait_in_theirs() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    let _services = rig.serve(&["--horizon", "6h"]);
    let _worker = Running::start(notes.on(rig.worker("orders")));
    rig.warm_up("orders", 1).await;
    rig.sql(
        "INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES
         ('orders', 'far', 'note', NOW(3) + INTERVAL 5 HOUR), ('orders', 'near', 'note', NOW(3) + INTERVAL 50 SECOND)",
    )
    .await;
    rig.until(
        "SELECT name, state FROM tickline_run_history WHERE name IN ('far', 'near') ORDER BY name",
        "far sent, near succeeded",
    )
    .await;

    let consumer: BaseConsumer = ClientConfig::new().set("bootstrap.servers", &rig.brokers).create().unwrap();
    let records_in = |bucket| {
        (0..6)
            .map(|index| consumer.fetch_watermarks(&rig.topics.delay(bucket), index, PATIENCE).unwrap().1)
            .sum::<i64>()
    };
    assert_eq!([records_in("1h"), records_in("30s")], [1, 1]);
    assert!(records_in("10s") >= 1);
    let starts = notes.all();
    assert!(starts.len() == 1 && starts[0].at >= starts[0].fire_at, "{starts:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn edits_are_obeyed_although_the_run_is_already_in_kafka() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    let _services = rig.serve(&[]);
    let _worker = Running::start(notes.on(rig.worker("orders")));
    rig.warm_up("orders", 1).await;
    let at = rig.value("SELECT NOW(3) + INTERVAL 14 SECOND").await;
    let rows = ["payload", "time", "replaced", "paused", "deleted", "untouched"]
        .map(|name| format!("('orders', '{name}', 'note', '{at}', '1')"));
    let columns = "tickline_jobs (line, name, handler, run_at, payload)";
    rig.sql(&format!("INSERT INTO {columns} VALUES {}", rows.join(","))).await;
    rig.until("SELECT COUNT(*) FROM tickline_run_history WHERE state = 'sent'", "6").await;
    rig.sql(&format!(
        "UPDATE tickline_jobs SET payload = '2' WHERE line = 'orders' AND name = 'payload';
         UPDATE tickline_jobs SET run_at = run_at + INTERVAL 2 SECOND WHERE line = 'orders' AND name = 'time';
         REPLACE INTO {columns} VALUES ('orders', 'replaced', 'note', '{at}', '3');
         UPDATE tickline_jobs SET paused = TRUE WHERE line = 'orders' AND name = 'paused';
         DELETE FROM tickline_jobs WHERE line = 'orders' AND name = 'deleted';
         BEGIN; INSERT INTO {columns} VALUES ('orders', 'rolled-back', 'note', NOW(3), '1'); ROLLBACK"
    ))
    .await;

    rig.until(
        "SELECT name, state, reason, version FROM tickline_run_history WHERE name NOT LIKE 'warm-up%' ORDER BY name, fire_at",
        "deleted cancelled job_deleted 1, paused skipped job_paused 2, payload succeeded NULL 2, \
         replaced succeeded NULL 2, time cancelled job_changed 1, time succeeded NULL 2, untouched succeeded NULL 1",
    )
    .await;
    let mut seen: Vec<String> = notes.all().iter().map(|start| format!("{} {}", start.name, start.payload)).collect();
    seen.sort();
    assert_eq!(seen, ["payload 2", "replaced 3", "time 1", "untouched 1"]);
    assert!(notes.of("time")[0].at >= notes.of("untouched")[0].fire_at + chrono::TimeDelta::seconds(2));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_open_transaction_an_invalid_row_and_another_zone_hold_up_nothing() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    rig.sql(
        "INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('orders', 'locked', 'note', NOW(3));
         INSERT INTO tickline_jobs (line, name, handler, schedule) VALUES ('orders', 'invalid', 'note', '0 25 * * *')",
    )
    .await;
    let mut user = MySqlConnection::connect(rig.database.url()).await.unwrap();
    user.execute("BEGIN; UPDATE tickline_jobs SET payload = '1' WHERE line = 'orders' AND name = 'locked'")
        .await
        .unwrap();
    let _services = rig.serve(&[]);
    let _worker = Running::start(notes.on(rig.worker("orders")));
    rig.warm_up("orders", 1).await;

    let instant = rig.value("SELECT UNIX_TIMESTAMP() + 2").await;
    for (name, zone) in [("utc", "+00:00"), ("shanghai", "+08:00")] {
        let mut session = MySqlConnection::connect(rig.database.url()).await.unwrap();
        let insert = format!(
            "SET time_zone = '{zone}'; INSERT INTO tickline_jobs (line, name, handler, run_at)
             VALUES ('orders', '{name}', 'note', FROM_UNIXTIME({instant}))"
        );
        session.execute(AssertSqlSafe(insert)).await.unwrap();
    }
    let ran =
        "SELECT name FROM tickline_run_history WHERE state = 'succeeded' AND name NOT LIKE 'warm-up%' ORDER BY name";
    rig.until(ran, "shanghai, utc").await;
    assert!(
        notes.all().iter().all(|start| start.fire_at.timestamp().to_string() == instant && start.at >= start.fire_at)
    );
    let invalid = rig.value("SELECT state, error FROM tickline_jobs WHERE name = 'invalid'").await;
    assert!(invalid.starts_with("invalid ") && invalid.contains("hour") && invalid.contains("25"), "{invalid}");

    user.execute("COMMIT").await.unwrap();
    rig.until(ran, "locked, shanghai, utc").await;
    assert_eq!(notes.of("locked")[0].payload, "1");
}

#[tokio::test(flavor = "multi_thread")]
async fn jitter_spreads_runs_after_their_fire_time_and_leaves_their_keys_alone() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    let _services = rig.serve(&[]);
    let _worker = Running::start(notes.on(rig.worker("orders")));
    rig.warm_up("orders", 1).await;
    let rows = (0..50).map(|n| format!("('orders', 'j{n}', 'note', NOW() + INTERVAL 3 SECOND, '4s')"));
    let rows = rows.collect::<Vec<_>>().join(",");
    rig.sql(&format!("INSERT INTO tickline_jobs (line, name, handler, run_at, jitter) VALUES {rows}")).await;
    let jittered = "FROM tickline_runs WHERE name LIKE 'j%'";
    rig.until(&format!("SELECT COUNT(*) {jittered} AND state = 'succeeded'"), "50").await;

    let delay = "TIMESTAMPDIFF(MICROSECOND, fire_at, release_at) DIV 1000";
    assert_eq!(
        rig.value(&format!("SELECT MIN({delay}) BETWEEN 0 AND 1000, MAX({delay}) BETWEEN 3000 AND 4000 {jittered}"))
            .await,
        "1 1"
    );
    for start in notes.all() {
        let delay = rig.value(&format!("SELECT {delay} {jittered} AND run_key = '{}'", start.key)).await;
        assert!((start.at - start.fire_at).num_milliseconds() >= delay.parse().unwrap(), "{start:?}");
        assert!(start.key.ends_with(".000Z"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_payload_at_the_limit_arrives_unchanged() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    let _services = rig.serve(&[]);
    let _worker = Running::start(notes.on(rig.worker("orders")));
    let head = r#"{"z": 123456789012345678901234567890, "a": 9007199254740993, "it's": "\\ \" "#;
    let mut payload = head.to_owned() + &"订单🎉".repeat((262_144 - head.len() - 2) / 10);
    payload = format!("{payload}{}\"}}", " ".repeat(262_144 - 2 - payload.len()));
    let name = "名'字\\🎉".repeat(38) + "@";
    let insert =
        "INSERT INTO tickline_jobs (line, name, handler, run_at, payload) VALUES ('orders', ?, 'note', NOW(3), ?)";
    sqlx::query(insert).bind(&name).bind(&payload).execute(&rig.pool).await.unwrap();

    rig.until("SELECT state FROM tickline_run_history", "succeeded").await;
    assert_eq!((payload.len(), name.chars().count()), (262_144, 191));
    assert!(notes.of(&name)[0].payload == payload);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_whose_gate_took_seconds_is_published_with_no_tracker_to_take_it_back() {
    let (rig, notes) = (Rig::new().await, Notes::default());
    let _services = rig.serve(&["--role", "scanner,dispatcher"]);
    let _worker = Running::start(notes.on(rig.worker("orders")));
    // One lock holds a statement for 3 s at most, so two hold the gate, one after the other.
    let mut locks = Vec::new();
    for table in ["tickline_progress", "tickline_limits"] {
        let mut other = MySqlConnection::connect(rig.database.url()).await.unwrap();
        other.execute(sqlx::AssertSqlSafe(format!("LOCK TABLES {table} WRITE"))).await.unwrap();
        locks.push((table, other));
    }
    rig.sql("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('orders', 'slow', 'note', NOW(3))").await;
    for (table, mut other) in locks {
        let held_up = format!(
            "SELECT COUNT(*) > 0 FROM information_schema.processlist \
             WHERE db = DATABASE() AND info LIKE '%FROM {table} %' AND id <> CONNECTION_ID()"
        );
        rig.until(&held_up, "1").await;
        tokio::time::sleep((tickline_core::gate::PUBLISH_WITHIN * 2 / 3).to_std().unwrap()).await;
        other.execute("UNLOCK TABLES").await.unwrap();
    }
    eventually("the run", PATIENCE, async || notes.of("slow").pop()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_stops_looking_overdue_with_no_tracker() {
    let rig = Rig::new().await;
    let mut serve = rig.command(&["serve", "--listen", "127.0.0.1:0", "--role", "scanner,dispatcher"]);
    serve.env("TICKLINE_TEST_FLOOD_RUNS", "1");
    let _services = rig.spawn(serve);
    rig.sql("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('orders', 'one', 'note', NOW(3))").await;
    rig.until("SELECT state FROM tickline_run_history", "released").await;
    let was_a_flood = "SELECT auto_increment > 1 FROM information_schema.tables \
                       WHERE table_schema = DATABASE() AND table_name = 'tickline_passes'";
    assert_eq!(rig.value(was_a_flood).await, "1");
}

#[tokio::test(flavor = "multi_thread")]
async fn more_payloads_at_one_instant_than_the_timer_holds_all_run() {
    let rig = Rig::new().await;
    let _services = rig.serve(&[]);
    let _worker =
        Running::start(rig.worker("bulk").handler("drop", async |_, _: serde::de::IgnoredAny| anyhow::Ok(())));
    let at = rig.value("SELECT NOW(3) + INTERVAL 20 SECOND").await;
    let rows = (0..350).map(|n| format!("('bulk', 'j{n}', 'drop', '{at}', JSON_QUOTE(REPEAT('x', 262000)))"));
    let rows = rows.collect::<Vec<_>>().join(",");
    rig.sql(&format!("INSERT INTO tickline_jobs (line, name, handler, run_at, payload) VALUES {rows}")).await;
    rig.until("SELECT state, COUNT(*) FROM tickline_run_history GROUP BY state", "succeeded 350").await;
}
