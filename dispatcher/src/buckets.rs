//! The state of the delay buckets' partitions. It is born with a partition's first record and dies on revocation.

use std::collections::{HashMap, VecDeque};

use anyhow::{Context as _, Result, ensure};
use chrono::TimeDelta;
use serde::Deserialize;
use tickline_bus::{Partition, Record, Twin, Watermark};
use tickline_core::Time;
use tickline_schemas::is_line_name;
use tickline_service::records::{Parcel, RELEASE_AT_HEADER, WAKE_AT_HEADER};

/// A partition is resumed this long before its first record wakes, as Kafka takes up to a second to fetch again.
const RESUME_EARLY: TimeDelta = TimeDelta::milliseconds(1_500);
/// It is then read this far ahead, so that a steady stream does not pause it again at every record. Waking early is
/// harmless: a record goes on by the time that it has left.
const READ_AHEAD: TimeDelta = TimeDelta::seconds(4);

/// Where a record came from, for committing its offset.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    pub(crate) partition: Partition,
    /// Tells this assignment of the partition from an earlier one.
    life: u64,
    offset: i64,
}

/// A run in the dispatcher's hands. It sorts by its parcel.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entry {
    pub(crate) parcel: Parcel,
    pub(crate) line: String,
    pub(crate) origin: Origin,
    pub(crate) wake_at: Time,
}

#[cfg(test)]
impl Entry {
    pub(crate) fn due_at(release_at: Time) -> Self {
        let parcel = Parcel {
            key: String::new(),
            delivery: 1,
            routing_key: None,
            partition: None,
            release_at,
            value: Vec::new(),
        };
        let origin = Origin { partition: Partition { topic: "delay".into(), index: 0 }, life: 1, offset: 0 };
        Self { line: "shop".into(), parcel, origin, wake_at: release_at }
    }
}

/// The little of a run that the dispatcher reads.
#[derive(Deserialize)]
struct Event {
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    key: String,
    line: String,
    delivery: u32,
    routing_key: Option<String>,
}

struct Slot {
    life: u64,
    open: Watermark,
    /// Read, and not yet awake. The partition is paused while there are any.
    asleep: VecDeque<Entry>,
}

#[derive(Default)]
pub(crate) struct Buckets {
    slots: HashMap<Partition, Slot>,
    lives: u64,
}

impl Buckets {
    /// Notes that a record has been read, and holds its offset until it is [finished](Self::finish).
    pub(crate) fn open(&mut self, record: &Record) -> Origin {
        let slot = self.slots.entry(record.partition.clone()).or_insert_with(|| {
            self.lives += 1;
            Slot { life: self.lives, open: Watermark::default(), asleep: VecDeque::new() }
        });
        slot.open.begin(record.offset);
        Origin { partition: record.partition.clone(), life: slot.life, offset: record.offset }
    }

    /// Returns the entry if its wait is over. Otherwise keeps it, and pauses its partition.
    pub(crate) fn hold(&mut self, entry: Entry, consumer: &mut Twin, now: Time) -> Option<Entry> {
        let slot = self.slots.get_mut(&entry.origin.partition)?;
        if entry.wake_at <= now + READ_AHEAD && slot.asleep.is_empty() {
            return Some(entry);
        }
        consumer.pause(&entry.origin.partition);
        slot.asleep.push_back(entry);
        None
    }

    /// The entries whose wait is now over. Resumes the partitions that have no other.
    pub(crate) fn wake(&mut self, consumer: &mut Twin, now: Time) -> Vec<Entry> {
        let mut awake = Vec::new();
        for (partition, slot) in &mut self.slots {
            if slot.asleep.front().is_some_and(|first| first.wake_at <= now + RESUME_EARLY) {
                let count = slot.asleep.iter().take_while(|entry| entry.wake_at <= now + READ_AHEAD).count();
                awake.extend(slot.asleep.drain(..count));
                if slot.asleep.is_empty() {
                    consumer.resume(partition);
                }
            }
        }
        awake
    }

    pub(crate) fn next_wake(&self) -> Option<Time> {
        self.slots.values().filter_map(|slot| Some(slot.asleep.front()?.wake_at - RESUME_EARLY)).min()
    }

    pub(crate) fn owns(&self, origin: &Origin) -> bool {
        self.slots.get(&origin.partition).is_some_and(|slot| slot.life == origin.life)
    }

    /// These records need not be read again. Offsets are committed only below the oldest that still may.
    pub(crate) fn finish(&mut self, origins: Vec<Origin>, consumer: &mut Twin) {
        let mut next_offsets = HashMap::new();
        for origin in origins {
            if let Some(slot) = self.slots.get_mut(&origin.partition).filter(|slot| slot.life == origin.life) {
                slot.open.end(origin.offset);
                next_offsets.extend(slot.open.next_offset().map(|next| (origin.partition, next)));
            }
        }
        for (partition, next) in next_offsets {
            consumer.store(&partition, next);
        }
    }

    pub(crate) fn revoke(&mut self, partitions: &[Partition]) {
        self.slots.retain(|partition, _| !partitions.contains(partition));
    }
}

/// Takes the value out of `record`, unless it is no run.
pub(crate) fn decode(record: &mut Record, origin: Origin) -> Result<Entry> {
    let time = |name: &str| {
        let millis = record.header(name).and_then(|text| text.parse::<i64>().ok());
        // Bounded, so that adding to it cannot overflow.
        let time = millis.filter(|millis| (0..1 << 47).contains(millis)).and_then(Time::from_timestamp_millis);
        time.with_context(|| format!("its header {name} is not a time"))
    };
    let Event { data } = serde_json::from_slice(&record.value)?;
    ensure!(is_line_name(&data.line), "its line is not a line's name");
    let (release_at, wake_at) = (time(RELEASE_AT_HEADER)?, time(WAKE_AT_HEADER)?);
    let value = std::mem::take(&mut record.value);
    let parcel = Parcel {
        key: data.key,
        delivery: data.delivery,
        routing_key: data.routing_key,
        partition: None,
        release_at,
        value,
    };
    Ok(Entry { line: data.line, parcel, origin, wake_at })
}
