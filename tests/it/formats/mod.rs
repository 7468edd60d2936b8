//! Tables and records that another version has written.

use std::collections::{BTreeMap, BTreeSet};

use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tickline_core::vocabulary::{State, Word};
use tickline_worker::Context;

use crate::operate::tickline;
use crate::rig::{Notes, PATIENCE, Rig, Running};

/// The last migration of format 1.
const FORMAT_1: u32 = 5;

/// A line of `records.jsonl`.
#[derive(Deserialize)]
struct Record {
    /// Without the installation's prefix.
    topic: String,
    partition: i32,
    key: Option<String>,
    headers: BTreeMap<String, String>,
    value: Box<RawValue>,
}

/// Makes the tables as they were after migration `version`, with no rows.
async fn start_over_at(rig: &Rig, version: u32) {
    rig.drop_tables().await;
    let script = tickline_store::migration_script();
    let recorded = format!("INTO tickline_migrations (version, name, oldest_reader) VALUES ({version},");
    let at = script.find(&recorded).expect("the script records each migration");
    rig.sql(&script[..at + script[at..].find(';').unwrap()]).await;
}

async fn publish(rig: &Rig, records: &str) {
    let producer: FutureProducer = ClientConfig::new().set("bootstrap.servers", &rig.brokers).create().unwrap();
    for line in records.lines() {
        let Record { topic, partition, key, headers, value } = serde_json::from_str(line).unwrap();
        let topic = format!("{}.{topic}", rig.topics.prefix());
        let headers = headers.iter().map(|(key, value)| Header { key, value: Some(value) });
        let mut record = FutureRecord::<str, str>::to(&topic).partition(partition).payload(value.get());
        record.key = key.as_deref();
        producer.send(record.headers(headers.fold(OwnedHeaders::new(), OwnedHeaders::insert)), PATIENCE).await.unwrap();
    }
}

/// The result of a run here: `new`, and what the run was told of its tenant, its priority and its checkpoint.
fn result_of(run: &Context) -> anyhow::Result<String> {
    let tenant = run.tenant().map(|tenant| format!(" for {tenant}"));
    let priority = (run.priority() != 0).then(|| format!(" at {}", run.priority()));
    let checkpoint = run.checkpoint::<u32>().unwrap().map(|step| format!(" from {step}"));
    Ok([Some("new".to_owned()), tenant, priority, checkpoint].into_iter().flatten().collect())
}

/// A sample's times lie years back, and none of its jobs can go stale or be removed, so its age changes nothing.
async fn assert_runs_to_its_end(folder: &str, last_migration: u32, stored_states: usize) -> Notes {
    let file = |name: &str| {
        std::fs::read_to_string(format!("{}/tests/it/formats/{folder}/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    };
    let (rig, notes) = (Rig::new().await, Notes::default());
    start_over_at(&rig, last_migration).await;
    rig.sql(&file("rows.sql")).await;
    let states = rig.rows("SELECT DISTINCT state FROM tickline_runs").await;
    assert_eq!(states.len(), stored_states, "{states:?}");
    assert!(states.iter().all(|state| State::parse(state).is_some()), "{states:?}");
    tickline(&rig, &["migrate"]).await.success();
    tickline(&rig, &["topics"]).await.success();
    publish(&rig, &file("records.jsonl")).await;

    // With no scanner to send them again, only their records can bring these two runs to the worker.
    let lines = rig.rows("SELECT line FROM tickline_lines WHERE track_results").await;
    let _workers = Vec::from_iter(lines.iter().map(|line| {
        let notes = notes.clone();
        Running::start(rig.worker(line).handler("work", move |run: Context, _: IgnoredAny| {
            notes.note(&run);
            std::future::ready(result_of(&run))
        }))
    }));
    let _services = rig.serve(&["--role", "dispatcher,tracker"]);
    let from_records =
        "SELECT name, delivery, state FROM tickline_runs WHERE name IN ('released', 'sent') ORDER BY name";
    rig.until(from_records, "released 1 succeeded, sent 1 succeeded").await;

    rig.until("SELECT COUNT(*) FROM tickline_passes", "0").await;

    let _scanner = rig.serve(&["--role", "scanner"]);
    let ends = "SELECT REGEXP_REPLACE(run_key, '@[^#]*#manual', '#manual'), state, reason, attempts, result \
                FROM tickline_run_history ORDER BY run_key";
    let expected = file("ends.txt");
    rig.until(ends, &Vec::from_iter(expected.lines()).join(", ")).await;

    // A run whose result is the old worker's must not have started again, and no other twice.
    let ran_here = expected.matches("\"new").count();
    let keys = BTreeSet::from_iter(notes.all().into_iter().map(|start| start.key));
    assert_eq!((notes.all().len(), keys.len()), (ran_here, ran_here));
    for name in ["released", "sent", "retrying"] {
        assert_eq!(notes.of(name)[0].payload, r#"{"order": 123456789012345678901234567890, "note": "对账 ✅"}"#);
    }
    let logs = "SELECT log FROM tickline_attempt_history WHERE name IN ('succeeded', 'reported')";
    assert_eq!(rig.rows(logs).await, ["worked\n", "worked\n"]);
    assert_eq!(rig.value("SELECT MAX(version) FROM tickline_job_versions").await, "1", "a job was taken for edited");
    assert_eq!(rig.value("SELECT error FROM tickline_undecodable_records").await, "");
    notes
}

#[tokio::test(flavor = "multi_thread")]
async fn an_installation_of_format_1_is_migrated_and_runs_to_its_end() {
    assert_runs_to_its_end("v1", FORMAT_1, 12).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_installation_of_format_2_runs_to_its_end() {
    let last_migration = include_str!("v2/migration.txt").trim().parse().unwrap();
    let notes = assert_runs_to_its_end("v2", last_migration, 11).await;
    assert_eq!(notes.of("failed")[0].payload, r#"{"order": 43}"#, "the pending request has a payload of its own");
}

/// Every table's name, columns and rows.
async fn contents(rig: &Rig) -> Vec<String> {
    let own = "table_schema = DATABASE()";
    let columns = format!("SELECT table_name, column_name FROM information_schema.columns WHERE {own} ORDER BY 1, 2");
    let tables =
        format!("SELECT table_name FROM information_schema.tables WHERE {own} AND table_type <> 'VIEW' ORDER BY 1");
    let checksums = format!("CHECKSUM TABLE {}", rig.value(&tables).await);
    [rig.rows(&columns).await, rig.rows(&checksums).await].concat()
}

async fn assert_refused_with_no_change(rig: &Rig, more_commands: &[&str], words: &str) {
    rig.sql("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('a', 'due', 'h', NOW(3))").await;
    std::fs::write(rig.dir.path().join("jobs.toml"), "[[job]]\nline = 'a'\nname = 'b'\nhandler = 'h'\n").unwrap();
    let before = contents(rig).await;
    let commands = [
        "serve --listen 127.0.0.1:0",
        "serve --listen 127.0.0.1:0 --role admin",
        "apply jobs.toml",
        "export",
        "job delete a/due",
        "token create",
        "topics",
        "doctor",
    ];
    for command in commands.iter().chain(more_commands) {
        let args: Vec<&str> = command.split(' ').collect();
        let mut process = rig.spawn(rig.command(&args));
        assert_eq!(process.exit().await.code(), Some(1), "{command}");
        assert!(process.output().contains(words), "{command}");
    }
    assert_eq!(contents(rig).await, before);
    let kafka: BaseConsumer = ClientConfig::new().set("bootstrap.servers", &rig.brokers).create().unwrap();
    let metadata = kafka.fetch_metadata(None, PATIENCE).unwrap();
    assert!(metadata.topics().iter().all(|topic| !topic.name().starts_with(rig.topics.prefix())));
}

#[tokio::test]
async fn tables_that_are_too_old_are_refused_and_left_alone_until_they_are_migrated() {
    let rig = Rig::new().await;
    start_over_at(&rig, FORMAT_1 - 1).await;
    assert_refused_with_no_change(&rig, &[], "run `tickline migrate`").await;
    tickline(&rig, &["migrate"]).await.success();
    tickline(&rig, &["job", "show", "a/due"]).await.success();
}

#[tokio::test]
async fn tables_that_are_too_new_are_refused_and_left_alone_even_by_migrate() {
    let rig = Rig::new().await;
    // A later version may have folded early migrations into one. Their absence must not be taken for old tables.
    rig.sql(
        "INSERT INTO tickline_migrations (version, name, oldest_reader) VALUES (9000, 'later', 9000); \
         DELETE FROM tickline_migrations WHERE version = 3",
    )
    .await;
    assert_refused_with_no_change(&rig, &["migrate"], "version 9000, which is too new for this program").await;
}
