//! Reading the records of the runs topic and of the control topic.

use tickline_bus::Record;
use tickline_schemas::limits::{ERROR_BYTES, LOG_BYTES, cut_text};
use tickline_schemas::{Control, MOVABLE_HEADER, RunEvent, TRACEPARENT_HEADER, Undecodable, key};

use super::messages::Arrival;

pub(super) fn run(record: Record) -> Result<Arrival, Undecodable> {
    let error = match serde_json::from_slice::<RunEvent>(&record.value) {
        Ok(event) if (1..=key::MAX_CHARS).contains(&event.data.key.chars().count()) => {
            let traceparent = record.header(TRACEPARENT_HEADER).map(Into::into);
            let is_movable = record.header(MOVABLE_HEADER).is_some();
            let text = String::from_utf8(record.value).unwrap_or_default();
            return Ok(Arrival { run: event.data.into(), event: text, traceparent, is_direct: false, is_movable });
        }
        Ok(_) => format!("a run's key has 1 to {} characters", key::MAX_CHARS),
        Err(error) => error.to_string(),
    };
    Err(Undecodable {
        topic: record.partition.topic.to_string(),
        partition: record.partition.index,
        offset: record.offset,
        error: cut_text(error, ERROR_BYTES),
        value: cut_text(String::from_utf8_lossy(&record.value).into_owned(), LOG_BYTES),
    })
}

/// The record's message, unless it is for another worker or cannot be read.
pub(super) fn control(record: &Record, worker: &str) -> Option<Control> {
    let message = serde_json::from_slice::<Control>(&record.value)
        .inspect_err(|error| tracing::warn!(offset = record.offset, %error, "ignoring an unreadable control message"));
    message.ok().filter(|message| message.worker.as_deref().is_none_or(|addressee| addressee == worker))
}

pub(super) fn direct(event: RunEvent, record: &Record) -> Arrival {
    let text = serde_json::to_string(&event).unwrap_or_default();
    let traceparent = record.header(TRACEPARENT_HEADER).map(Into::into);
    let is_movable = record.header(MOVABLE_HEADER).is_some();
    Arrival { run: event.data.into(), event: text, traceparent, is_direct: true, is_movable }
}
