//! Questions to Kafka that block, and their answers.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::metadata::Metadata;
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use crate::diagnostics::Diagnostics;
use crate::{Error, Settings, TopicSpec};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(4);

/// The cluster's topics.
pub(crate) struct Survey {
    pub(crate) partitions: HashMap<String, u32>,
    /// A broker that is down is not listed, but still shows among the replicas.
    brokers: usize,
}

impl Survey {
    pub(crate) fn replicas(&self) -> u32 {
        self.brokers.clamp(1, 3) as u32
    }

    pub(crate) fn satisfies(&self, spec: &TopicSpec) -> bool {
        self.partitions.get(&spec.name).is_some_and(|&count| count >= spec.partitions)
    }
}

/// The partition count in an answer about one topic.
pub(crate) fn partition_count(topic: &str, answer: Result<Metadata, KafkaError>) -> Result<u32, Error> {
    let action = format!("find topic {topic}");
    let metadata = answer.map_err(|error| Error::of_kafka(&action, &error))?;
    match metadata.topics().first().map(|topic| (topic.error(), topic.partitions().len())) {
        Some((Some(code), _)) => Err(Error::of_code(&action, code.into())),
        Some((None, count @ 1..)) => Ok(count as u32),
        _ => Err(Error::of_code(&action, Code::UnknownTopicOrPartition)),
    }
}

/// A client that joins no group, for questions. Its calls block.
pub(crate) struct Inspector {
    pub(crate) native: BaseConsumer<Listener>,
    pub(crate) born: Instant,
}

impl Inspector {
    pub(crate) fn new(settings: &Settings, group: Option<&str>) -> Result<Self, Error> {
        let fixed = group.map(|group| [("group.id", group), ("enable.auto.commit", "false")]);
        let mut settings = settings.clone();
        settings.properties.retain(|name, _| !name.starts_with("group."));
        let listener = Listener { diagnostics: Diagnostics::new(&settings), heard: AtomicBool::new(false) };
        Ok(Self { native: settings.client(&[], fixed.as_slice().as_flattened(), listener)?, born: Instant::now() })
    }

    /// Empties the client's queue of logs and errors, and tells why connections failed.
    pub(crate) fn take_connection_error(&self) -> Option<Error> {
        let listener = self.native.context();
        while self.native.poll(Duration::ZERO).is_some() || listener.heard.swap(false, Ordering::Relaxed) {}
        listener.diagnostics.take_connection_error()
    }

    pub(crate) fn survey(&self) -> Result<Survey, Error> {
        let metadata =
            self.native.fetch_metadata(None, TIMEOUT).map_err(|error| Error::of_kafka("list topics", &error))?;
        let topics = || metadata.topics().iter().filter(|topic| !topic.partitions().is_empty());
        let replicas = topics().flat_map(|topic| topic.partitions()).map(|partition| partition.replicas().len());
        Ok(Survey {
            partitions: topics().map(|topic| (topic.name().into(), topic.partitions().len() as u32)).collect(),
            brokers: replicas.fold(metadata.brokers().len(), usize::max),
        })
    }

    pub(crate) fn partitions(&self, topic: &str) -> Result<TopicPartitionList, Error> {
        let count = partition_count(topic, self.native.fetch_metadata(Some(topic), TIMEOUT))?;
        let mut list = TopicPartitionList::new();
        list.add_partition_range(topic, 0, count as i32 - 1);
        Ok(list)
    }

    pub(crate) fn offsets(
        &self,
        topic: &str,
        partitions: &TopicPartitionList,
        which: Offset,
    ) -> Result<Vec<i64>, Error> {
        let failed = |error| Error::of_kafka(&format!("read the offsets of topic {topic}"), &error);
        let mut query = partitions.clone();
        query.set_all_offsets(which).map_err(failed)?;
        let answer = self.native.offsets_for_times(query, TIMEOUT).map_err(failed)?;
        let offset = |index| match answer.find_partition(topic, index).map(|entry| (entry.error(), entry.offset())) {
            Some((Ok(()), Offset::Offset(offset))) => Ok(offset),
            Some((Err(error), _)) => Err(failed(error)),
            _ => Err(failed(KafkaError::OffsetFetch(Code::LeaderNotAvailable))),
        };
        (0..partitions.count() as i32).map(offset).collect()
    }
}

pub(crate) struct Listener {
    diagnostics: Diagnostics,
    /// A poll that served a log line returns the same as one that found nothing.
    heard: AtomicBool,
}

impl ClientContext for Listener {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.heard.store(true, Ordering::Relaxed);
        self.diagnostics.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.diagnostics.error(error, reason);
    }

    fn stats_raw(&self, _: &[u8]) {
        self.heard.store(true, Ordering::Relaxed);
    }
}

impl ConsumerContext for Listener {}
