//! Reading a whole topic, in no group.

use super::{Consumer, Mode, Polled, Record};
use crate::{Error, Settings};

/// Reads one topic from its beginning, and from the beginning again if it is deleted and made anew.
pub struct Tail(Consumer);

impl Tail {
    /// Waits for `topic` if it does not exist. `group` is never joined; it must only be one that ACLs allow.
    pub fn new(settings: &Settings, group: &str, topic: &str) -> Result<Self, Error> {
        let mut consumer = Consumer::open(settings, group, Mode::Tail)?;
        consumer.subscribe(&[topic.to_owned()]);
        Ok(Self(consumer))
    }

    /// The next records; none when the only news is that the end was reached. Cancel-safe.
    pub async fn poll(&mut self, max_records: usize) -> Result<Vec<Record>, Error> {
        loop {
            if let Polled::Records(records) = self.0.poll(max_records).await? {
                return Ok(records);
            }
        }
    }

    /// Whether the end of the topic has been reached at least once.
    pub fn has_caught_up(&self) -> bool {
        self.0.unread.as_ref().is_some_and(|unread| unread.is_empty())
    }
}
