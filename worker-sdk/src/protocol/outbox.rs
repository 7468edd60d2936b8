//! Reports on their way to Kafka: in order, and each under the size limit.
//!
//! Events gather in an open batch. One batch is in flight at a time, so a resend never overtakes anything.

use std::time::Duration;

use tickline_schemas::limits::RECORD_BYTES;
use tickline_schemas::{
    Checkpoint, Claim, Finished, Heartbeat, LogChunk, Progress, Report, ResultsRequest, Subtask, Subtasks, Undecodable,
};

use super::messages::Moment;

/// What nobody waits for is held this long, to share a record with the next claim.
const LINGER: Duration = Duration::from_millis(5);
/// While runs end so fast that the tracker gathers their ends anyway.
const BUSY_LINGER: Duration = Duration::from_millis(12);
/// Intake stops while this much is unsent.
const BACKLOG_BYTES: usize = 4 << 20;
/// Covers a report's own fields, and an event's names, numbers and times.
const REPORT_OVERHEAD: usize = 2048;
const EVENT_OVERHEAD: usize = 256;

/// Numbers batches from 1.
pub(super) type BatchNumber = u64;

#[derive(Default)]
struct Batch {
    reports: Vec<Report>,
    last_bytes: usize,
    bytes: usize,
    due: Option<Moment>,
}

#[derive(Default)]
pub(super) struct Outbox {
    pub(super) now: Moment,
    pub(super) heartbeat_at: Moment,
    pub(super) is_busy: bool,
    worker: String,
    open: Batch,
    sent: BatchNumber,
    acknowledged: BatchNumber,
    /// How many runs' ends are in the open batch, and in the one in flight.
    endings: (usize, usize),
}

impl Outbox {
    pub(super) fn new(worker: String) -> Self {
        Self { worker, ..Self::default() }
    }

    pub(super) fn queued(&mut self, claim: Claim) {
        self.room_for(quoted_len(&claim.key)).queued.push(claim);
    }

    /// Returns the batch whose acknowledgement lets the handler start.
    pub(super) fn started(&mut self, claim: Claim) -> BatchNumber {
        self.room_for(quoted_len(&claim.key)).started.push(claim);
        self.hurry()
    }

    pub(super) fn log(&mut self, chunk: LogChunk) {
        self.room_for(quoted_len(&chunk.key) + quoted_len(&chunk.text)).logs.push(chunk);
    }

    pub(super) fn progress(&mut self, progress: Progress) {
        self.room_for(quoted_len(&progress.key) + quoted_len(&progress.note)).progress.push(progress);
    }

    pub(super) fn checkpoint(&mut self, checkpoint: Checkpoint) {
        self.room_for(quoted_len(&checkpoint.key) + checkpoint.value.get().len()).checkpoints.push(checkpoint);
        self.hurry();
    }

    pub(super) fn subtasks(&mut self, chunk: Subtasks) {
        self.room_for(quoted_len(&chunk.key) + chunk.items.iter().map(weight).sum::<usize>()).subtasks.push(chunk);
    }

    pub(super) fn finished(&mut self, end: Finished) {
        let texts = [Some(&end.key), end.error.as_ref(), end.reduce.as_ref()].into_iter().flatten();
        let bytes = texts.map(|text| quoted_len(text)).sum::<usize>();
        self.room_for(bytes + end.result.as_ref().map_or(0, |result| result.get().len())).finished.push(end);
        self.endings.0 += 1;
    }

    pub(super) fn results_wanted(&mut self, request: ResultsRequest) {
        self.room_for(quoted_len(&request.key)).results_wanted.push(request);
        self.hurry();
    }

    pub(super) fn undecodable(&mut self, record: Undecodable) {
        let bytes = [&record.topic, &record.error, &record.value].map(|text| quoted_len(text));
        self.room_for(bytes.iter().sum()).undecodable.push(record);
    }

    /// Nothing may be added between this and [`seal`](Self::seal), so that it is exact at its place in the stream.
    pub(super) fn heartbeat(&mut self, heartbeat: Heartbeat) {
        let limited = heartbeat.capacity.iter().flat_map(|capacity| capacity.handlers.keys());
        let names = heartbeat.handlers.iter().chain(limited).chain(heartbeat.runs.iter().map(|run| &run.key));
        let bytes = names.map(|name| listed_len(name)).sum::<usize>() + quoted_len(&heartbeat.host);
        self.room_for(bytes).heartbeat = Some(heartbeat);
    }

    /// Somebody waits for all that was added so far. Returns its batch.
    pub(super) fn hurry(&mut self) -> BatchNumber {
        self.open.due = Some(self.now);
        self.sent + 1
    }

    pub(super) fn hurry_heartbeat(&mut self) {
        self.heartbeat_at = self.now;
    }

    /// When the open batch should go. `None` while another is in flight.
    pub(super) fn due(&self) -> Option<Moment> {
        (self.acknowledged == self.sent).then(|| self.open.due.unwrap_or(self.heartbeat_at).min(self.heartbeat_at))
    }

    /// Puts the open batch in flight.
    pub(super) fn seal(&mut self) -> Vec<Report> {
        (self.sent, self.endings) = (self.sent + 1, (0, self.endings.0));
        std::mem::take(&mut self.open).reports
    }

    pub(super) fn acknowledge(&mut self) {
        (self.acknowledged, self.endings.1) = (self.sent, 0);
    }

    pub(super) fn is_acknowledged(&self, batch: BatchNumber) -> bool {
        batch <= self.acknowledged
    }

    pub(super) fn is_empty(&self) -> bool {
        self.acknowledged == self.sent && self.open.due.is_none()
    }

    pub(super) fn is_backed_up(&self) -> bool {
        self.open.bytes >= BACKLOG_BYTES
    }

    /// How many runs have ended here without Kafka knowing.
    pub(super) fn unreported_endings(&self) -> usize {
        self.endings.0 + self.endings.1
    }

    /// The report to which an event with this much text is added.
    fn room_for(&mut self, text_bytes: usize) -> &mut Report {
        let (open, bytes) = (&mut self.open, text_bytes + EVENT_OVERHEAD);
        if open.reports.is_empty() || open.last_bytes + bytes > RECORD_BYTES {
            open.reports.push(Report { worker: self.worker.clone(), ..Report::default() });
            open.last_bytes = REPORT_OVERHEAD;
        }
        open.last_bytes += bytes;
        open.bytes += bytes;
        open.due.get_or_insert(self.now + if self.is_busy { BUSY_LINGER } else { LINGER });
        let last = open.reports.len() - 1;
        &mut open.reports[last]
    }
}

/// No less than what a run with this key adds to a heartbeat.
pub(super) fn listed_len(key: &str) -> usize {
    quoted_len(key) + 32
}

/// No less than the subtask's size as JSON.
pub(crate) fn weight(subtask: &Subtask) -> usize {
    quoted_len(&subtask.handler) + subtask.payload.get().len() + 32
}

/// No less than the size of `text` as a JSON string.
fn quoted_len(text: &str) -> usize {
    let width = |byte| match byte {
        b'"' | b'\\' => 2,
        ..0x20 => 6,
        _ => 1,
    };
    text.bytes().map(width).sum::<usize>() + 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quoted_length_is_never_too_small() {
        for text in ["", "plain", "\"\\", "\u{1}\n\t", "订单🙂\u{7f}"] {
            assert!(quoted_len(text) >= serde_json::to_string(text).unwrap().len(), "{text:?}");
        }
    }
}
