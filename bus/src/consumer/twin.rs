//! A member of a group that can stand in for a dead one.
//!
//! Kafka keeps a dead member's partitions from the others until its session has run out, which brokers do not allow to
//! be under 6 s. A stand-in reads them meanwhile, outside the group. It commits nothing, so their next owner reads the
//! same records again. That suits only readers to which a repeated record does no harm.

use std::collections::HashSet;

use super::{Consumer, Mode, Partition, Polled};
use crate::{Error, Settings};

/// A [`Consumer`], whose methods these mirror, and for a while a second one.
pub struct Twin {
    member: Consumer,
    stand_in: Option<StandIn>,
    /// The partitions of a stand-in that has ended, still to be reported.
    revoked: Vec<Partition>,
    /// What the member brought when that ended the stand-in. It comes after `revoked`.
    held: Option<Polled>,
}

struct StandIn {
    consumer: Consumer,
    /// It reads all partitions but these, which the member had when it began.
    except: HashSet<Partition>,
}

impl Twin {
    pub fn new(settings: &Settings, group: &str) -> Result<Self, Error> {
        let member = Consumer::new(settings, group)?;
        Ok(Self { member, stand_in: None, revoked: Vec::new(), held: None })
    }

    /// Ends any stand-in. If one `is_needed`, begins to read every partition that is not ours, from the group's
    /// offsets. That also ends when the group has given us one of them.
    pub fn stand_in(&mut self, is_needed: bool) -> Result<(), Error> {
        self.stand_down();
        if !is_needed {
            return Ok(());
        }
        let except: HashSet<Partition> = self.member.partitions().into_iter().collect();
        let mut consumer = Consumer::open(&self.member.settings, &self.member.group, Mode::StandIn(except.clone()))?;
        consumer.subscribe(&self.member.wanted);
        consumer.set_all_paused(self.member.assignment.all_paused);
        self.stand_in = Some(StandIn { consumer, except });
        Ok(())
    }

    /// The next poll reports the stand-in's partitions as revoked.
    fn stand_down(&mut self) {
        if let Some(StandIn { mut consumer, .. }) = self.stand_in.take() {
            self.revoked.extend(consumer.partitions());
            self.revoked.append(&mut consumer.revoked);
        }
    }

    pub fn subscribe(&mut self, topics: &[String]) {
        self.member.subscribe(topics);
        if let Some(stand_in) = &mut self.stand_in {
            stand_in.consumer.subscribe(topics);
        }
    }

    /// No partition has two readers at a time: `Revoked` comes between the stand-in's records and the member's.
    pub async fn poll(&mut self, max_records: usize) -> Result<Polled, Error> {
        loop {
            if !self.revoked.is_empty() {
                return Ok(Polled::Revoked(std::mem::take(&mut self.revoked)));
            } else if let Some(held) = self.held.take() {
                return Ok(held);
            }
            let Some(stand_in) = &mut self.stand_in else { return self.member.poll(max_records).await };
            let polled = tokio::select! {
                polled = stand_in.consumer.poll(max_records) => return polled,
                polled = self.member.poll(max_records) => polled?,
            };
            let was_ours = |partition: &Partition| stand_in.except.contains(partition);
            let has_grown = match &polled {
                Polled::Records(records) => !records.iter().all(|record| was_ours(&record.partition)),
                Polled::Revoked(partitions) => !partitions.iter().all(was_ours),
            };
            self.held = Some(polled);
            if has_grown {
                self.stand_down();
            }
        }
    }

    pub fn pause(&mut self, partition: &Partition) {
        if let Some(reader) = self.reader_of(partition) {
            reader.pause(partition);
        }
    }

    pub fn resume(&mut self, partition: &Partition) {
        if let Some(reader) = self.reader_of(partition) {
            reader.resume(partition);
        }
    }

    pub fn set_all_paused(&mut self, paused: bool) {
        self.member.set_all_paused(paused);
        if let Some(stand_in) = &mut self.stand_in {
            stand_in.consumer.set_all_paused(paused);
        }
    }

    /// An offset of the stand-in's is never committed.
    pub fn store(&mut self, partition: &Partition, next_offset: i64) {
        if let Some(reader) = self.reader_of(partition) {
            reader.store(partition, next_offset);
        }
    }

    pub async fn close(self) {
        self.member.close().await;
    }

    /// The consumer from which the caller has had this partition's records, unless that is gone.
    fn reader_of(&mut self, partition: &Partition) -> Option<&mut Consumer> {
        match &mut self.stand_in {
            _ if self.revoked.contains(partition) => None,
            Some(stand_in) if !stand_in.except.contains(partition) => Some(&mut stand_in.consumer),
            _ => Some(&mut self.member),
        }
    }
}
