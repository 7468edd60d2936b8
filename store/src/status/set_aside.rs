//! `tickline_set_aside`: the records that could not be read.

use tickline_core::Time;
use tickline_schemas::{Undecodable, limits};
use xxhash_rust::xxh3::xxh3_64;

use crate::db::{Raw, Session, sql};
use crate::{Result, Store};

impl Store {
    /// Keeps records that could not be read, each once.
    pub async fn set_aside(&self, records: &[Undecodable], now: Time) -> Result<()> {
        self.session().await?.set_aside(records.iter().collect(), now).await
    }
}

impl Session {
    pub(crate) async fn set_aside(&mut self, records: Vec<&Undecodable>, now: Time) -> Result<()> {
        let rows = records.into_iter().map(|record| {
            let Undecodable { topic, partition, offset, error, value } = record.clone();
            let id = xxh3_64(format!("{topic} {partition} {offset} {value}").as_bytes());
            let (topic, error) = (limits::cut_text(topic, 255), limits::cut_text(error, limits::ERROR_BYTES));
            sql!(
                "({},{},{},{},{},{},{})",
                id,
                topic,
                partition,
                offset,
                error,
                limits::cut_text(value, limits::LOG_BYTES),
                now
            )
        });
        let head =
            "INSERT IGNORE INTO tickline_set_aside (id, topic, partition_index, record_offset, error, value, seen_at)";
        self.insert(Raw(head), rows.collect(), Raw("")).await
    }
}
