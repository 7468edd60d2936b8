//! Writes an installation down, with nothing in it of the machine or the day.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono::{Datelike, NaiveDateTime, TimeDelta};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::json;

use crate::rig::{PATIENCE, Rig};

fn line_of(topic: &str, record: &BorrowedMessage) -> String {
    let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
    let headers = record.headers().into_iter().flat_map(Headers::iter);
    let headers = BTreeMap::from_iter(headers.map(|header| (header.key, text(header.value.unwrap()))));
    let (key, headers, partition) = (json!(record.key().map(text)), json!(headers), record.partition());
    let value = text(record.payload().unwrap());
    format!(
        "{{\"topic\":\"{topic}\",\"partition\":{partition},\"key\":{key},\"headers\":{headers},\"value\":{value}}}\n"
    )
}

/// What the dispatchers, the trackers and the workers have not committed, a record a line.
pub(super) fn unread_records(rig: &Rig) -> String {
    let (topics, mut lines) = (&rig.topics, String::new());
    let runs = |line| (topics.worker_group(line), format!("line.{line}.runs"));
    let read_by = [(topics.dispatcher_group(), "delay.".into()), runs("shop"), runs("bulk")];
    let events = ["shop", "bulk"].map(|line| (topics.tracker_group(), format!("line.{line}.events")));
    for (group, start) in read_by.into_iter().chain(events) {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &rig.brokers).set("group.id", group).set("enable.auto.commit", "false");
        let consumer: BaseConsumer = config.create().unwrap();
        let mut partitions = TopicPartitionList::new();
        for topic in consumer.fetch_metadata(None, PATIENCE).unwrap().topics() {
            if topic.name().starts_with(&format!("{}.{start}", topics.prefix())) {
                partitions.add_partition_range(topic.name(), 0, topic.partitions().len() as i32 - 1);
            }
        }
        for place in consumer.committed_offsets(partitions, PATIENCE).unwrap().elements() {
            let from = if let Offset::Offset(offset) = place.offset() { offset } else { 0 };
            let (_, end) = consumer.fetch_watermarks(place.topic(), place.partition(), PATIENCE).unwrap();
            if from < end {
                let mut one = TopicPartitionList::new();
                one.add_partition_offset(place.topic(), place.partition(), Offset::Offset(from)).unwrap();
                consumer.assign(&one).unwrap();
            }
            let name = &place.topic()[topics.prefix().len() + 1..];
            lines.extend((from..end).map(|_| line_of(name, &consumer.poll(PATIENCE).unwrap().unwrap())));
        }
    }
    lines
}

/// A REPLACE for each table that has rows, since a migration may have put one there. It leaves out the columns that are
/// NULL by default and in every row.
async fn rows(rig: &Rig) -> String {
    let mut script = "-- See README.md beside this file.\nSET time_zone = '+00:00';\n".to_owned();
    let tables = "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() \
                  AND table_type <> 'VIEW' AND table_name <> 'tickline_migrations' ORDER BY 1";
    for table in rig.rows(tables).await {
        let columns = format!(
            "SELECT column_name, data_type, column_default IS NULL FROM information_schema.columns \
             WHERE table_schema = DATABASE() AND table_name = '{table}' AND generation_expression = '' \
             ORDER BY ordinal_position"
        );
        let (mut names, mut values) = (Vec::new(), Vec::new());
        for column in rig.rows(&columns).await {
            let [name, kind, has_no_default] = Vec::from_iter(column.split(' '))[..] else { panic!("{column}") };
            if has_no_default == "1" && rig.value(&format!("SELECT COUNT(`{name}`) FROM {table}")).await == "0" {
                continue;
            }
            names.push(format!("`{name}`"));
            values.push(match kind {
                _ if kind.ends_with("int") => format!("IFNULL(`{name}`, 'NULL')"),
                _ if kind.ends_with("binary") || kind.ends_with("blob") => {
                    format!("IFNULL(CONCAT('x''', HEX(`{name}`), ''''), 'NULL')")
                }
                _ => format!(r"REPLACE(QUOTE(`{name}`), '\n', '\\n')"),
            });
        }
        if rig.value(&format!("SELECT COUNT(*) FROM {table}")).await != "0" {
            let values = Vec::from_iter(values.iter().map(|value| format!("CONVERT({value} USING utf8mb4)")));
            let rows = rig.rows(&format!("SELECT CONCAT_WS(', ', {}) FROM {table}", values.join(", "))).await;
            script += &format!("\nREPLACE INTO {table} ({}) VALUES\n({});\n", names.join(", "), rows.join("),\n("));
        }
    }
    script
}

/// Moves each time that lies within a week of `now` by `shift`: those in SQL's form, RFC 3339's, and in milliseconds.
fn moved(text: &str, now: NaiveDateTime, shift: TimeDelta) -> String {
    let is_near = |time: &NaiveDateTime| (*time - now).abs() < TimeDelta::weeks(1);
    let written = |rest: &str, form: &str| {
        let time = NaiveDateTime::parse_from_str(rest.get(..19)?, form).ok().filter(is_near)?;
        (rest.starts_with(&time.year().to_string())).then(|| (time + shift).format(form).to_string())
    };
    let millis = |rest: &str| {
        let number: i64 = rest.get(..15)?.strip_prefix('"')?.strip_suffix('"')?.parse().ok()?;
        chrono::DateTime::from_timestamp_millis(number).filter(|time| is_near(&time.naive_utc()))?;
        Some(format!("\"{}\"", number + shift.num_milliseconds()))
    };
    let mut result = String::new();
    while let Some(next) = text[result.len()..].chars().next() {
        let rest = &text[result.len()..];
        let time = written(rest, "%F %T").or_else(|| written(rest, "%FT%T")).or_else(|| millis(rest));
        result += &time.unwrap_or_else(|| next.to_string());
    }
    result
}

/// Returns the folder that it has written.
pub(super) async fn write(rig: &Rig) -> PathBuf {
    let time = |text: &str| NaiveDateTime::parse_from_str(text, "%F %T").unwrap();
    let now = time(&rig.value("SELECT CAST(UTC_TIMESTAMP() AS CHAR)").await);
    let shift = time("2020-12-25 14:00:00") - now;

    let mut names = vec![(rig.topics.prefix().to_owned(), "tickline".to_owned())];
    for worker in rig.rows("SELECT worker, line FROM tickline_workers").await {
        let (id, line) = worker.split_once(' ').unwrap();
        names.push((id.to_owned(), format!("app-1-{line}")));
    }
    let host = rig.value("SELECT DISTINCT host FROM tickline_workers").await;
    names.extend(['\'', '"'].map(|quote| (format!("{quote}{host}{quote}"), format!("{quote}app-1{quote}"))));
    names.push((rig.value("SELECT created_by FROM tickline_tokens").await, "cli:ops@app-1".to_owned()));

    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sample");
    std::fs::create_dir_all(&folder).unwrap();
    let migration = rig.value("SELECT MAX(version) FROM tickline_migrations").await + "\n";
    for (file, text) in
        [("rows.sql", rows(rig).await), ("records.jsonl", unread_records(rig)), ("migration.txt", migration)]
    {
        let text = names.iter().fold(text, |text, (real, made_up)| text.replace(real, made_up));
        std::fs::write(folder.join(file), moved(&text, now, shift)).unwrap();
    }
    folder
}
