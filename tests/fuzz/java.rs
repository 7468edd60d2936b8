//! Java's serialized data, as Quartz keeps it. `corpus/WriteBlobs.java` wrote the corpus.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::Datelike;
use serde_json::{Value, json};
use tickline_importers::quartz::java::{exclusions, job_data};

use crate::campaign::Campaign;

/// The stream's tags, references to its first objects, lengths that lie, and the start of an array in an array.
const TOKENS: &[u8] =
    b"p|q\0~\0\0|q\0~\0\x05|q\0~\0\x07|q\0~\0\x0b|r|s|t\0\x01a|t\xff\xff|u|v|w\x04|x|y|z\x7f\xff\xff\xff|{|\
                        }\0\0\0\0xp|~|uq\0~\0\x08\0\0\0\x01|\xed\xa0\xbd|\\u|\\ud83d|=";

fn corpus() -> impl Iterator<Item = (&'static str, Vec<u8>)> {
    let lines = include_str!("corpus/java.txt").lines().map(|line| line.split_once(' ').unwrap());
    lines.map(|(name, blob)| (name, BASE64_STANDARD.decode(blob).unwrap()))
}

fn blob(name: &str) -> Vec<u8> {
    corpus().find(|(own, _)| *own == name).unwrap().1
}

/// The payload, and the paths of what is not in it.
fn read(blob: &[u8]) -> Option<(Value, Vec<String>)> {
    let mut lost = Vec::new();
    let entries = job_data(blob, &mut lost)?;
    lost.sort();
    Some((entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect(), lost))
}

#[test]
fn any_blob_is_unreadable_or_gives_a_payload_or_a_calendar() {
    let properties = b"#Mon Mar 03 09:30:00 CST 2036\na\\=b\\ c=x\\=y\\n\\\\ \\u8BA2\\uD83D\\uDE00\nn=5\n".to_vec();
    Campaign::new("java", 5_000, corpus().map(|(_, blob)| blob).chain([properties]), TOKENS).run(|input, _| {
        let (data, calendar) = (read(input), exclusions(input));
        assert!(calendar.iter().flat_map(|calendar| &calendar.holidays).all(|day| (0..=9999).contains(&day.year())));
        data.is_some() || calendar.is_some()
    });
}

#[test]
fn the_corpus_reads_as_java_wrote_it() {
    let tags = json!(["a", "b"]);
    let task = json!({
        "b": -1, "c": "x", "d": 0.1, "f": 0.1, "grid": [[1, 2], [3]], "day": "FRIDAY",
        "created": 1_700_000_000_250_i64, "params": {"n": -2},
    });
    let cases: [(&str, Value, &[&str]); 6] = [
        ("plain", json!({"region": "华东", "limit": 5, "id": 9_007_199_254_740_993_i64, "dry": true}), &[]),
        ("collections", json!({"list": tags, "again": tags, "linked": tags, "set": tags, "sorted": tags}), &[]),
        ("times", json!({"date": 1500, "instant": 1500, "day": "2030-01-02", "local": "2030-01-02T03:04:05.006"}), &[]),
        ("bean", json!({"task": task}), &["task.lock", "task.self", "task.type"]),
        ("emoji", json!({"text": "😀\0"}), &["half"]),
        ("cycle", json!({"order": {"id": 7}}), &["order.related"]),
    ];
    for (name, payload, lost) in cases {
        assert_eq!(read(&blob(name)), Some((payload, lost.iter().map(ToString::to_string).collect())), "{name}");
    }
    let calendar = exclusions(&blob("holidays")).unwrap();
    assert_eq!(calendar.weekdays, [false, false, false, false, false, true, true]);
    assert_eq!(Vec::from_iter(calendar.holidays.iter().map(ToString::to_string)), ["2036-03-04 16:00:00 UTC"]);
    assert_eq!(calendar.zone.as_deref(), Some("GMT+08:00"));
    assert!(exclusions(&blob("daily")).is_none() && read(&blob("doubling")).is_none());
}
