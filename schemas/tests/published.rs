//! Keeps the published JSON Schemas and examples equal to the wire types. `TICKLINE_BLESS=1` rewrites them.

use std::path::Path;

use schemars::{JsonSchema, schema_for};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tickline_schemas::*;

const KEY: &str = "billing/nightly@2026-12-24T18:00:00.000Z";
const WORKER: &str = "app-1-4242-9f3c2a";

fn at(seconds: &str) -> Time {
    format!("2026-12-24T18:00:{seconds}Z").parse().unwrap()
}

fn json(text: &str) -> Json {
    RawValue::from_string(text.into()).unwrap()
}

fn published(file: &str, value: &impl Serialize) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    let current = serde_json::to_string_pretty(value).unwrap() + "\n";
    if std::env::var_os("TICKLINE_BLESS").is_some() {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, &current).unwrap();
    }
    let stored = std::fs::read_to_string(&path).unwrap_or_default();
    assert_eq!(stored, current, "{file} is out of date: run the tests with TICKLINE_BLESS=1 and review the change");
    stored
}

fn check<T: JsonSchema + Serialize + DeserializeOwned>(name: &str, example: T) {
    published(&format!("json/{name}.schema.json"), &schema_for!(T));
    let stored = published(&format!("json/{name}.example.json"), &example);
    let from_the_future = stored.replacen('{', r#"{"added_later": [1],"#, 1);
    let read: T = serde_json::from_str(&from_the_future).unwrap();
    assert_eq!(serde_json::to_string_pretty(&read).unwrap() + "\n", stored);
}

#[test]
fn the_run_schema_and_example_are_current() {
    check(
        "run",
        RunEvent::from(Run {
            key: KEY.into(),
            line: "billing".into(),
            name: "nightly".into(),
            handler: "report".into(),
            payload: json(r#"{"account": 123456789012345678901234567890, "note": "对账 ✅"}"#),
            fire_at: at("00"),
            attempt: 1,
            delivery: 1,
            timeout_ms: Some(30_000),
            parents: [("billing/import".to_owned(), json(r#"{"rows": 12}"#))].into(),
            ..Run::default()
        }),
    );
}

#[test]
fn the_report_schema_and_example_are_current() {
    check(
        "report",
        Report {
            worker: WORKER.into(),
            started: vec![Claim { key: KEY.into(), delivery: 1, at: at("00.004") }],
            logs: vec![LogChunk::new(KEY, 1, 0, "12 rows\n")],
            finished: vec![Finished {
                key: KEY.into(),
                delivery: 1,
                outcome: Outcome::Succeeded,
                started_at: Some(at("00.008")),
                at: at("01.250"),
                result: Some(json(r#"{"total": 99}"#)),
                ..Finished::default()
            }],
            heartbeat: Some(Heartbeat {
                at: at("01.250"),
                handlers: vec!["report".into()],
                concurrency: 64,
                runs: vec![Delivery { key: "billing/export@2026-12-24T17:55:00.000Z".into(), delivery: 1 }],
                grace_ms: 10_000,
                host: "app-1".into(),
                client: "tickline-worker/0.1.0".into(),
                ..Heartbeat::default()
            }),
            ..Report::default()
        },
    );
}

#[test]
fn the_control_schema_and_example_are_current() {
    check(
        "control",
        Control {
            worker: Some(WORKER.into()),
            cancel: vec![Delivery { key: KEY.into(), delivery: 1 }],
            clock: Some(ClockAnswer { asked_at: at("01.250"), now: at("01.262") }),
            ..Control::default()
        },
    );
}

#[test]
fn an_outcome_from_a_later_version_reads_as_a_failure() {
    assert_eq!(serde_json::from_str::<Outcome>(r#""exploded""#).unwrap(), Outcome::Failed);
}
