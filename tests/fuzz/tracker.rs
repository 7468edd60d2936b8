//! The same reports through Kafka to a real tracker, where a value that MySQL refuses could block a line for good.

use rdkafka::ClientConfig;
use rdkafka::producer::{FutureProducer, FutureRecord};
use serde_json::json;
use tickline_schemas::Report;

use crate::campaign::Campaign;
use crate::reports::{KEY, TOKENS, corpus};
use crate::rig::Rig;

/// The reports of one round are shared among this many new runs.
const RUNS: usize = 50;
const REPORTS: usize = 200;

#[tokio::test]
#[ignore = "needs servers and time: see `make fuzz`"]
async fn no_report_stops_the_tracker_from_recording_the_next() {
    let rig = Rig::new().await;
    let serve = rig.serve(&[]);
    rig.sql("INSERT INTO tickline_lines (line, partitions) VALUES ('billing', 1)").await;
    let producer: FutureProducer = ClientConfig::new().set("bootstrap.servers", &rig.brokers).create().unwrap();
    let topic = rig.topics.events("billing");
    let send = |value: &[u8]| producer.send_result(FutureRecord::to(&topic).key("app").payload(value)).unwrap();
    let fire_at = tickline_schemas::key::fire_time(KEY).unwrap();
    let mut campaign = Campaign::new("tracker", 1_000, corpus(), TOKENS);
    for round in 0.. {
        let inputs = Vec::from_iter(std::iter::from_fn(|| campaign.input()).take(REPORTS));
        if inputs.is_empty() {
            break;
        }
        let name = |index: usize| format!("r{round}-{index}");
        let row = |index| format!("('billing', '{}', 'work', 3, {})", name(index), fire_at.timestamp_millis());
        let rows = Vec::from_iter((0..=RUNS).map(row)).join(", ");
        rig.sql(&format!("INSERT INTO tickline_jobs (line, name, handler, max_attempts, run_at_ms) VALUES {rows}"))
            .await;
        let last = format!("FROM tickline_run_history WHERE name = '{}'", name(RUNS));
        rig.until(&format!("SELECT state <> 'sent' {last}"), "1").await;
        for (index, input) in inputs.into_iter().enumerate() {
            let text = str::from_utf8(&input).map(|text| text.replace("nightly", &name(index % RUNS)));
            drop(send(text.as_ref().map_or(&input, String::as_bytes)));
            if serde_json::from_slice::<Report>(&input).is_ok() {
                campaign.keep(input);
            }
        }
        let end =
            json!({"key": KEY.replace("nightly", &name(RUNS)), "delivery": 1, "outcome": "succeeded", "at": fire_at});
        let sent = send(json!({"worker": "sound", "finished": [end]}).to_string().as_bytes());
        sent.await.unwrap().unwrap();
        rig.until(&format!("SELECT state {last}"), "succeeded").await;
    }
    let output = serve.output();
    assert_eq!(output.lines().find(|line| line.contains("panicked at") || line.contains(" ERROR ")), None);
    serve.stop().await;
    campaign.finish("");
}
