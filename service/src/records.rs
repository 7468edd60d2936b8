//! The records that services publish.

use std::time::Duration;

use anyhow::Result;
use tickline_bus::{Outgoing, Record, Sent, TopicSpec, line_topics};
use tickline_core::Time;
use tickline_core::bucket::{BUCKETS, bucket_for};
use tickline_schemas::{
    CONTENT_TYPE, Control, Delivery, MOVABLE_HEADER, Run, RunEvent, TRACEPARENT_HEADER, Topics, Undecodable,
};
use tickline_store::Outbound;

use crate::Context;
use crate::observe::{metrics, spans};

/// On a delay bucket's record: when the run is released, in milliseconds since the Unix epoch.
pub const RELEASE_AT_HEADER: &str = "tickline-release-at";
/// On a delay bucket's record: when its wait in this bucket is over, likewise.
pub const WAKE_AT_HEADER: &str = "tickline-wake-at";

/// So many dispatchers can share each bucket. An operator may add more.
const DELAY_PARTITIONS: u32 = 6;

/// The delay buckets' topics. A record that outlives them is sent again from MySQL.
pub fn delay_topics(topics: &Topics) -> Vec<TopicSpec> {
    let spec = |name| TopicSpec::new(name, DELAY_PARTITIONS, Duration::from_secs(6 * 3600));
    BUCKETS.iter().map(|bucket| spec(topics.delay(bucket.name))).collect()
}

/// Every topic of an installation that has these lines, each given with its number of partitions.
pub fn all_topics<'a>(topics: &Topics, lines: impl IntoIterator<Item = (&'a String, &'a u32)>) -> Vec<TopicSpec> {
    let of_lines = lines.into_iter().flat_map(|(line, partitions)| line_topics(topics, line, *partitions));
    delay_topics(topics).into_iter().chain(of_lines).collect()
}

/// A run as it is written to any topic. Its value is encoded once, and passed on unchanged from there.
///
/// The order of the fields sorts the earliest release first, and keys in their order within one instant.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parcel {
    pub release_at: Time,
    pub key: String,
    pub delivery: u32,
    pub routing_key: Option<String>,
    /// That of the worker on which it was placed.
    pub partition: Option<u32>,
    /// The CloudEvent.
    pub value: Vec<u8>,
}

impl Parcel {
    pub fn of(outbound: Outbound) -> Result<Self> {
        let event = RunEvent::from(outbound.run);
        let value = serde_json::to_vec(&event)?;
        let run = event.data;
        Ok(Self {
            key: run.key,
            delivery: run.delivery,
            routing_key: run.routing_key,
            partition: outbound.partition,
            release_at: outbound.release_at,
            value,
        })
    }

    pub fn delivery(&self) -> Delivery {
        Delivery { key: self.key.clone(), delivery: self.delivery }
    }

    /// Its record for the longest delay bucket that does not overshoot.
    pub fn delayed(self, topics: &Topics, now: Time) -> Outgoing {
        let bucket = bucket_for(self.release_at - now);
        let times = [(RELEASE_AT_HEADER, self.release_at), (WAKE_AT_HEADER, now + bucket.hold)];
        let topic = topics.delay(bucket.name);
        let traceparent = spans::delayed(&self, &topic, now + bucket.hold, now);
        let mut record = self.record(topic, None, traceparent);
        record.headers.extend(times.map(|(name, time)| (name, time.timestamp_millis().to_string())));
        record
    }

    /// Its record for a line's workers: for the partition that it has, by its routing key, or else for `next`.
    ///
    /// It `is_movable` only if the line tracks results. Elsewhere a run that a worker hands back would be lost.
    pub fn released(self, topic: String, next: u32, is_movable: bool) -> Outgoing {
        let partition = self.partition.or(self.routing_key.is_none().then_some(next)).map(u32::cast_signed);
        let traceparent = spans::released(&self.key, self.delivery, &topic);
        let mut record = self.record(topic, partition, traceparent);
        record.headers.extend(is_movable.then(movable));
        record
    }

    fn record(self, topic: String, partition: Option<i32>, traceparent: String) -> Outgoing {
        let headers = vec![("content-type", CONTENT_TYPE.to_owned()), (TRACEPARENT_HEADER, traceparent)];
        Outgoing { topic, key: Some(self.routing_key.unwrap_or(self.key)), partition, value: self.value, headers }
    }
}

fn movable() -> (&'static str, String) {
    (MOVABLE_HEADER, "1".to_owned())
}

/// A record that could not be read, as it is set aside.
pub fn undecodable(record: &Record, error: &anyhow::Error) -> Undecodable {
    let (topic, partition, offset) = (record.partition.topic.to_string(), record.partition.index, record.offset);
    tracing::warn!(topic, partition, offset, "setting a record aside: see tickline_undecodable_records");
    let value = String::from_utf8_lossy(&record.value).into_owned();
    Undecodable { topic, partition, offset, error: format!("{error:#}"), value }
}

/// Waits for every acknowledgement, and returns the first failure.
pub async fn acknowledged(sent: Vec<Sent>) -> Result<()> {
    let mut outcome = Ok(());
    for sent in sent {
        outcome = outcome.and(sent.await);
    }
    Ok(outcome?)
}

impl Context {
    /// Keeps records that could not be read, through any outage. False if the process stopped first.
    pub async fn set_aside(&self, records: &[Undecodable]) -> bool {
        metrics::undecodable(records.len());
        self.retry_until_stopped("setting records aside", "", || self.store.set_aside(records, self.store.now()))
            .await
            .is_some()
    }

    /// Enqueues a message to a line's workers.
    pub fn send_control(&self, line: &str, control: &Control) -> Result<Sent> {
        self.send_to_control_topic(line, control, false)
    }

    /// Enqueues a run for one worker of its line.
    pub fn send_to_worker(&self, worker: String, run: Run, is_movable: bool) -> Result<Sent> {
        let line = run.line.clone();
        let control = Control { worker: Some(worker), run: Some(run.into()), ..Control::default() };
        self.send_to_control_topic(&line, &control, is_movable)
    }

    fn send_to_control_topic(&self, line: &str, control: &Control, is_movable: bool) -> Result<Sent> {
        let (topic, value) = (self.kafka.topics.control(line), serde_json::to_vec(control)?);
        let trace = control.run.iter().map(|run| spans::released(&run.data.key, run.data.delivery, &topic));
        let trace = trace.map(|traceparent| (TRACEPARENT_HEADER, traceparent));
        let headers = trace.chain(is_movable.then(movable)).collect();
        Ok(self.publisher.send(Outgoing { topic, key: None, partition: Some(0), value, headers }))
    }
}
