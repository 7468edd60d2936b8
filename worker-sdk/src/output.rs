//! What a handler has logged and emitted, until the worker takes it.

use tickline_schemas::Subtask;
use tickline_schemas::limits::{LOG_BYTES, MAX_LOG_BYTES};

use crate::protocol::{Chunk, FanOut, weight};

/// With one more payload of the largest size, a chunk still fits a record.
const CHUNK_BYTES: usize = 192 << 10;
/// Even with every byte escaped, a piece of a log this long fits a record.
const PIECE_BYTES: usize = 64 << 10;
/// The ledger writes a log's whole row for each piece. So a long log that grows slowly is sent only every so many times.
const SLOW_LOG_EVERY: u32 = 5;

/// An attempt's log. Of a flood it holds, and so sends, no more at a time than its line would keep.
pub(crate) struct Log {
    text: tickline_schemas::Log,
    max_bytes: usize,
    sent: u64,
    put_off: u32,
}

impl Log {
    pub(crate) fn new(line_keeps: Option<u32>) -> Self {
        let max_bytes = line_keeps.map_or(LOG_BYTES, |bytes| (bytes as usize).clamp(LOG_BYTES, MAX_LOG_BYTES));
        Self { text: tickline_schemas::Log::default(), max_bytes, sent: 0, put_off: 0 }
    }

    pub(crate) fn append(&mut self, text: &str) {
        self.text.add(self.text.end(), text);
        // Trimming copies the end, which is too much to do for each line.
        if self.text.kept() > 2 * self.max_bytes {
            self.text.trim(self.max_bytes);
        }
    }

    /// As [`take`](Self::take), unless what is new can wait for more.
    pub(crate) fn take_if_due(&mut self) -> Vec<(u64, String)> {
        let (end, unsent) = (self.text.end(), self.text.end() - self.sent);
        self.put_off += 1;
        let can_wait = end > LOG_BYTES as u64 && unsent < end.min(self.max_bytes as u64) / 16;
        if can_wait && self.put_off < SLOW_LOG_EVERY { Vec::new() } else { self.take() }
    }

    /// The new pieces, each with the number of bytes that were logged before it.
    pub(crate) fn take(&mut self) -> Vec<(u64, String)> {
        if self.text.end() - self.sent > self.max_bytes as u64 {
            self.text.trim(self.max_bytes);
        }
        let mut pieces = Vec::new();
        for (mut offset, mut text) in self.text.pieces_from(self.sent) {
            while !text.is_empty() {
                let (piece, rest) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
                pieces.push((offset, piece.to_owned()));
                (offset, text) = (offset + piece.len() as u64, rest);
            }
        }
        // What is sent need not be held, and trimming now keeps it from pushing out what is not.
        self.text.trim(self.max_bytes);
        (self.sent, self.put_off) = (self.text.end(), 0);
        pieces
    }

    /// As the history would show it.
    pub(crate) fn text(&mut self) -> String {
        self.text.trim(self.max_bytes);
        self.text.text_from(0)
    }
}

/// A map step's subtasks: the chunk that is filling, and a copy of all for the idempotency store.
pub(crate) struct Emitted {
    pub(crate) count: u32,
    pub(crate) reduce: Option<String>,
    chunk: Vec<Subtask>,
    chunk_bytes: usize,
    /// `None` once they have outgrown `keep_bytes`.
    pub(crate) kept: Option<Vec<Subtask>>,
    keep_bytes: usize,
    /// Whether a subtask that cannot be kept is refused. Otherwise the step is just not remembered.
    must_keep: bool,
}

impl Emitted {
    pub(crate) fn keeping(keep_bytes: usize) -> Self {
        let (chunk, kept) = (Vec::new(), Some(Vec::new()));
        Self { count: 0, reduce: None, chunk, chunk_bytes: 0, kept, keep_bytes, must_keep: false }
    }

    #[cfg(feature = "mysql")]
    pub(crate) fn keep_or_refuse(&mut self, keep_bytes: usize) {
        (self.keep_bytes, self.must_keep) = (keep_bytes, true);
    }

    pub(crate) fn refuses(&self, subtask: &Subtask) -> bool {
        self.must_keep && weight(subtask) > self.keep_bytes
    }

    /// Returns the chunk if this filled it.
    pub(crate) fn push(&mut self, subtask: Subtask) -> Option<Chunk> {
        let bytes = weight(&subtask);
        match (&mut self.kept, self.keep_bytes.checked_sub(bytes)) {
            (Some(kept), Some(left)) => {
                kept.push(subtask.clone());
                self.keep_bytes = left;
            }
            _ => self.kept = None,
        }
        self.count += 1;
        self.chunk.push(subtask);
        self.chunk_bytes += bytes;
        if self.chunk_bytes >= CHUNK_BYTES { self.take_chunk() } else { None }
    }

    /// What to report with the step's success, if it is a map step.
    pub(crate) fn fan_out(&mut self) -> Option<FanOut> {
        let fan_out = FanOut { count: self.count, unreported: self.take_chunk(), reduce: self.reduce.take() };
        Some(fan_out).filter(|fan_out| fan_out.count > 0 || fan_out.reduce.is_some())
    }

    fn take_chunk(&mut self) -> Option<Chunk> {
        self.chunk_bytes = 0;
        let items = std::mem::take(&mut self.chunk);
        (!items.is_empty()).then(|| (self.count - items.len() as u32, items))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_log_is_sent_whole_and_a_slow_long_one_less_often() {
        let (mut log, mut sent) = (Log::new(None), String::new());
        for _ in 0..20 {
            (0..100).for_each(|_| log.append(&"订单".repeat(100)));
            for (offset, text) in log.take_if_due() {
                assert_eq!(offset, sent.len() as u64);
                sent += &text;
            }
        }
        assert_eq!(sent, "订单".repeat(200_000));
        log.append("more");
        assert_eq!([(); 5].map(|()| log.take_if_due().len()), [0, 0, 0, 0, 1]);
    }

    #[test]
    fn of_a_flood_both_ends_are_sent_and_no_more_than_the_line_keeps() {
        for max_bytes in [LOG_BYTES, 1 << 20] {
            let mut log = Log::new(Some(max_bytes as u32));
            for line in 0..500_000 {
                log.append(&format!("{line:09}\n"));
                assert!(log.text.kept() <= 2 * max_bytes);
            }
            let pieces = log.take();
            let sent: String = pieces.iter().map(|(_, text)| text.as_str()).collect();
            assert!((max_bytes - 64..=max_bytes).contains(&sent.len()), "{}", sent.len());
            assert!(sent.starts_with("000000000\n") && sent.ends_with("000499999\n"));
            assert_eq!(pieces.last().map(|(offset, text)| offset + text.len() as u64), Some(5_000_000));
        }
    }
}
