//! What a consumer hands out.

use std::sync::Arc;

use rdkafka::Message;
use rdkafka::message::{BorrowedMessage, Headers};

/// One partition of a topic.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Partition {
    /// The topic's name.
    pub topic: Arc<str>,
    /// The partition's index, from 0.
    pub index: i32,
}

/// A record that was read.
#[derive(Clone, Debug)]
pub struct Record {
    /// Where it was.
    pub partition: Partition,
    /// Its place there.
    pub offset: i64,
    /// Its value; empty if it had none.
    pub value: Vec<u8>,
    /// Those of its headers that are text.
    pub headers: Vec<(String, String)>,
}

impl Record {
    /// The last header of that name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().rev().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn copy(partition: Partition, message: &BorrowedMessage<'_>) -> Self {
        // The library panics on a header whose name is not UTF-8, and one odd record must not stop a consumer.
        let headers = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let all = message.headers().into_iter().flat_map(Headers::iter);
            all.filter_map(|header| Some((header.key.into(), str::from_utf8(header.value?).ok()?.into()))).collect()
        }));
        let value = message.payload().unwrap_or_default().to_vec();
        Self { partition, offset: message.offset(), value, headers: headers.unwrap_or_default() }
    }

    /// Roughly the memory that it takes.
    pub(super) fn weight(&self) -> usize {
        self.value.len() + 256
    }
}

/// What a poll brings.
#[derive(Debug)]
pub enum Polled {
    /// Records, in order within each partition.
    Records(Vec<Record>),
    /// These partitions are no longer ours. Forget what is held for them.
    Revoked(Vec<Partition>),
}
