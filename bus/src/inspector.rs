//! Questions to Kafka that block, and their answers.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::metadata::{Metadata, MetadataPartition};
use rdkafka::{Offset, TopicPartitionList};

use crate::diagnostics::Diagnostics;
use crate::signed_in::SignedIn;
use crate::{Error, Settings};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(4);

/// The cluster's topics.
pub(crate) struct Survey {
    pub(crate) partitions: HashMap<String, u32>,
    pub(crate) copies: HashMap<String, Copies>,
    /// How many copies a new topic gets.
    pub(crate) replicas: u32,
}

/// How safe a topic's records are, in its worst partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Copies {
    /// The replication factor.
    pub replicas: u32,
    /// None is in sync while a partition has no leader.
    pub in_sync: u32,
    /// `min.insync.replicas`, unless an ACL hides it.
    pub min_in_sync: Option<u32>,
}

impl Copies {
    fn of(partitions: &[MetadataPartition]) -> Self {
        let fewest = |count: fn(&MetadataPartition) -> usize| partitions.iter().map(count).min().unwrap_or(0) as u32;
        let in_sync = fewest(|partition| if partition.leader() < 0 { 0 } else { partition.isr().len() });
        Self { replicas: fewest(|partition| partition.replicas().len()), in_sync, min_in_sync: None }
    }
}

/// An offset for each partition of each topic.
pub(crate) type Offsets = HashMap<String, Vec<i64>>;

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
    pub(crate) native: SignedIn<BaseConsumer<Diagnostics>>,
    pub(crate) born: Instant,
}

impl Inspector {
    pub(crate) fn new(settings: &Settings, group: Option<&str>) -> Result<Self, Error> {
        let fixed = group.map(|group| [("group.id", group), ("enable.auto.commit", "false")]);
        let mut settings = settings.clone();
        settings.properties.retain(|name, _| !name.starts_with("group."));
        let native = settings.client(&[], fixed.as_slice().as_flattened(), ())?;
        Ok(Self { native, born: Instant::now() })
    }

    /// Empties the client's queue of logs and errors, and tells why connections failed.
    pub(crate) fn take_connection_error(&self) -> Option<Error> {
        let diagnostics = self.native.context();
        while self.native.poll(Duration::ZERO).is_some() || diagnostics.take_served() {}
        diagnostics.take_connection_error()
    }

    /// A failure is put down to the connection's, if it had one meanwhile.
    pub(crate) fn answer<T>(&self, question: impl FnOnce(&Self) -> Result<T, Error>) -> Result<T, Error> {
        self.take_connection_error();
        question(self).map_err(|error| self.take_connection_error().unwrap_or(error))
    }

    pub(crate) fn survey(&self) -> Result<Survey, Error> {
        let metadata =
            self.native.fetch_metadata(None, TIMEOUT).map_err(|error| Error::of_kafka("list topics", &error))?;
        let topics = || metadata.topics().iter().filter(|topic| !topic.partitions().is_empty());
        let replicas = topics().flat_map(|topic| topic.partitions()).map(|partition| partition.replicas().len());
        Ok(Survey {
            partitions: topics().map(|topic| (topic.name().into(), topic.partitions().len() as u32)).collect(),
            copies: topics().map(|topic| (topic.name().into(), Copies::of(topic.partitions()))).collect(),
            // A broker that is down is not listed, but still shows among the replicas.
            replicas: replicas.fold(metadata.brokers().len(), usize::max).clamp(1, 3) as u32,
        })
    }

    pub(crate) fn partitions(&self, topic: &str) -> Result<u32, Error> {
        partition_count(topic, self.native.fetch_metadata(Some(topic), TIMEOUT))
    }

    /// Where the logs of `topics`, each given with its number of partitions, begin or end.
    pub(crate) fn log_offsets(&self, topics: &[(String, u32)], which: Offset) -> Result<Offsets, Error> {
        let failed = |error| Error::of_kafka(&format!("read the offsets of {}", named(topics)), &error);
        let mut query = partition_list(topics);
        query.set_all_offsets(which).map_err(failed)?;
        let answer = self.native.offsets_for_times(query, TIMEOUT).map_err(failed)?;
        let offsets = by_topic(&answer).map_err(failed)?;
        let is_whole = offsets.values().flatten().all(|offset| *offset >= 0);
        if is_whole { Ok(offsets) } else { Err(failed(KafkaError::OffsetFetch(Code::LeaderNotAvailable))) }
    }

    /// What this client's group has committed, with a negative offset for nothing.
    pub(crate) fn committed(&self, topics: &[(String, u32)]) -> Result<Offsets, Error> {
        let answer = self.native.committed_offsets(partition_list(topics), TIMEOUT);
        let offsets = answer.and_then(|answer| by_topic(&answer));
        offsets.map_err(|error| Error::of_kafka(&format!("read a group's offsets in {}", named(topics)), &error))
    }
}

fn named(topics: &[(String, u32)]) -> String {
    match topics {
        [(topic, _)] => format!("topic {topic}"),
        _ => format!("{} topics", topics.len()),
    }
}

fn partition_list(topics: &[(String, u32)]) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (topic, count) in topics {
        list.add_partition_range(topic, 0, count.cast_signed() - 1);
    }
    list
}

fn by_topic(list: &TopicPartitionList) -> Result<Offsets, KafkaError> {
    let (mut entries, mut offsets) = (list.elements(), Offsets::new());
    entries.sort_by_key(|entry| entry.partition());
    for entry in entries {
        entry.error()?;
        offsets.entry(entry.topic().to_owned()).or_default().push(entry.offset().to_raw().unwrap_or(-1));
    }
    Ok(offsets)
}
