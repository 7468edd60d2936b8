use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions};
use tickline_bus::{Cluster, Consumer, Error, Outgoing, Partition, Polled, Publisher, Record, Settings, TopicSpec};
use tickline_devstack::testing::{self, eventually};
use tickline_schemas::Topics;

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// One topic and one group under a prefix of their own.
pub(crate) struct Rig {
    pub(crate) settings: Settings,
    pub(crate) cluster: Cluster,
    pub(crate) publisher: Publisher,
    pub(crate) topic: String,
    pub(crate) group: String,
}

impl Rig {
    pub(crate) async fn new() -> Self {
        Self::on(testing::brokers().await)
    }

    pub(crate) fn on(brokers: String) -> Self {
        let settings = Settings { topics: Topics::new(&testing::unique("bus")), ..Settings::new(brokers) };
        Self {
            cluster: Cluster::new(&settings).unwrap(),
            publisher: Publisher::new(&settings).unwrap(),
            topic: settings.topics.runs("a"),
            group: settings.topics.worker_group("a"),
            settings,
        }
    }

    pub(crate) async fn create(&self, partitions: u32) {
        let spec = [TopicSpec { name: self.topic.clone(), partitions, config: Vec::new() }];
        eventually("the topic", PATIENCE, async || self.cluster.ensure(&spec).await.ok()).await;
    }

    pub(crate) async fn delete(&self) {
        let admin: AdminClient<_> =
            ClientConfig::new().set("bootstrap.servers", &self.settings.brokers).create().unwrap();
        admin.delete_topics(&[&self.topic], &AdminOptions::new()).await.unwrap().remove(0).unwrap();
        eventually("the topic to go", PATIENCE, async || self.cluster.topics().await.ok()?.is_empty().then_some(()))
            .await;
    }

    pub(crate) fn consumer(&self) -> Consumer {
        let mut consumer = Consumer::new(&self.settings, &self.group).unwrap();
        consumer.subscribe(std::slice::from_ref(&self.topic));
        consumer
    }

    pub(crate) fn partition(&self, index: i32) -> Partition {
        Partition { topic: self.topic.as_str().into(), index }
    }

    pub(crate) fn record(&self, partition: i32, value: &str) -> Outgoing {
        let (topic, partition) = (self.topic.clone(), Some(partition));
        Outgoing { topic, key: None, partition, value: value.into(), headers: Vec::new() }
    }

    /// Outwaits a stall, since a record that was sent again could be there twice.
    pub(crate) async fn fill(&self, partition: i32, count: usize, value: &str) {
        let mut settings = self.settings.clone();
        settings.properties.insert("message.timeout.ms".into(), PATIENCE.as_millis().to_string());
        let publisher = Publisher::new(&settings).unwrap();
        let sent: Vec<_> = (0..count).map(|_| publisher.send(self.record(partition, value))).collect();
        for sent in sent {
            sent.await.unwrap();
        }
    }

    /// Sends again after a failure, as the services do.
    pub(crate) async fn send_until_acknowledged(&self, partition: i32, value: &str) {
        eventually("an acknowledgement", PATIENCE, async || {
            self.publisher.partitions(&self.topic).await.ok()?;
            self.publisher.send(self.record(partition, value)).await.ok()
        })
        .await;
    }
}

/// Asks again after a failure that may pass, as the services do. A question gives up after a few seconds.
pub(crate) async fn answer<T>(ask: impl AsyncFn() -> Result<T, Error>) -> T {
    let once = async || ask().await.inspect_err(|error| assert!(!error.is_permanent(), "{error}")).ok();
    eventually("an answer from Kafka", PATIENCE, once).await
}

pub(crate) async fn poll(consumer: &mut Consumer, max_records: usize) -> Polled {
    tokio::time::timeout(PATIENCE, consumer.poll(max_records)).await.expect("a poll to bring something").unwrap()
}

/// The next `count` records, with no revocation among them.
pub(crate) async fn read(consumer: &mut Consumer, count: usize) -> Vec<Record> {
    let mut records = Vec::new();
    while records.len() < count {
        match poll(consumer, count - records.len()).await {
            Polled::Records(more) => records.extend(more),
            Polled::Revoked(partitions) => panic!("lost {partitions:?}"),
        }
    }
    records
}
