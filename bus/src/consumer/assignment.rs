//! The state of owned partitions. It is born on assignment and dies on revocation.
//!
//! librdkafka's own pause throws away what it has fetched, and its resume is slow. So a paused partition's records are
//! first held here, and fetching stops only when they grow too many.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::Consumer as _;
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset};

use super::client::Native;
use super::{Partition, Record, offset_list};

const HELD_BYTES_EACH: usize = 512 << 10;
const HELD_BYTES_IN_ALL: usize = 4 << 20;
const BATCH_BYTES: usize = 4 << 20;

/// The records of one poll.
pub(super) struct Batch {
    pub(super) records: Vec<Record>,
    max_records: usize,
    bytes: usize,
}

impl Batch {
    pub(super) fn new(max_records: usize) -> Self {
        Self { records: Vec::new(), max_records: max_records.max(1), bytes: 0 }
    }

    pub(super) fn is_full(&self) -> bool {
        self.records.len() >= self.max_records || self.bytes >= BATCH_BYTES
    }

    fn push(&mut self, record: Record) {
        self.bytes += record.weight();
        self.records.push(record);
    }
}

#[derive(Default)]
struct Owned {
    paused: bool,
    held: VecDeque<Record>,
    held_bytes: usize,
    /// Where to fetch from again, while librdkafka is paused.
    stopped_at: Option<i64>,
}

#[derive(Default)]
pub(super) struct Assignment {
    owned: HashMap<Partition, Owned>,
    /// Lets records share their topic's name.
    names: HashMap<Box<str>, Arc<str>>,
    held_bytes: usize,
    pub(super) all_paused: bool,
}

impl Assignment {
    pub(super) fn add(&mut self, partitions: Vec<Partition>) {
        for partition in partitions {
            self.names.entry((*partition.topic).into()).or_insert_with(|| partition.topic.clone());
            self.owned.entry(partition).or_default();
        }
    }

    pub(super) fn remove(&mut self, partitions: &[Partition]) {
        for partition in partitions {
            self.held_bytes -= self.owned.remove(partition).map_or(0, |owned| owned.held_bytes);
        }
    }

    pub(super) fn partitions(&self) -> Vec<Partition> {
        self.owned.keys().cloned().collect()
    }

    pub(super) fn owns(&self, partition: &Partition) -> bool {
        self.owned.contains_key(partition)
    }

    pub(super) fn set_paused(&mut self, partition: &Partition, paused: bool) {
        if let Some(owned) = self.owned.get_mut(partition) {
            owned.paused = paused;
        }
    }

    /// Moves held records of partitions that are no longer paused into `batch`.
    pub(super) fn release(&mut self, native: &Native, batch: &mut Batch) {
        if self.all_paused || self.held_bytes == 0 {
            return;
        }
        for (partition, owned) in self.owned.iter_mut().filter(|(_, owned)| !owned.paused) {
            while !batch.is_full()
                && let Some(record) = owned.held.pop_front()
            {
                owned.held_bytes -= record.weight();
                self.held_bytes -= record.weight();
                batch.push(record);
            }
            if owned.held_bytes < HELD_BYTES_EACH / 2
                && let Some(next) = owned.stopped_at.take()
            {
                let _ = native.resume(&offset_list([(partition, Offset::Invalid)]));
                // Resuming does not wake the fetcher; seeking does.
                let _ = native.seek(&partition.topic, partition.index, Offset::Offset(next), Duration::ZERO);
            }
        }
    }

    /// Puts a fetched record into `batch`, or holds it.
    pub(super) fn accept(&mut self, native: &Native, message: &BorrowedMessage<'_>, batch: &mut Batch) {
        let Some(topic) = self.names.get(message.topic()) else { return };
        let partition = Partition { topic: topic.clone(), index: message.partition() };
        let Some(owned) = self.owned.get_mut(&partition) else { return };
        let record = Record::copy(partition, message);
        if !self.all_paused && !owned.paused && owned.held.is_empty() {
            return batch.push(record);
        }
        owned.held_bytes += record.weight();
        self.held_bytes += record.weight();
        let too_many = owned.held_bytes > HELD_BYTES_EACH || self.held_bytes > HELD_BYTES_IN_ALL;
        let pause = || native.pause(&offset_list([(&record.partition, Offset::Invalid)]));
        if owned.stopped_at.is_some() || (too_many && pause().is_ok()) {
            owned.stopped_at = Some(record.offset + 1);
        }
        owned.held.push_back(record);
    }
}
