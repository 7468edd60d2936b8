//! Holds runs for their last seconds, line by line, and hands them to the gate in batches.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use chrono::TimeDelta;
use tickline_core::Time;
use tickline_core::gate::MAX_LEAD;
use tickline_service::records::Parcel;
use tickline_store::{BATCH_BYTES, BATCH_ROWS, Traffic};

use crate::buckets::Entry;

/// A line's gate opens when its first run is this near, and takes all within [`MAX_LEAD`]: about two batches a second.
const GATE_LEAD: TimeDelta = TimeDelta::milliseconds(1_400);
const GATE_ROWS: usize = 4 * BATCH_ROWS;
/// So many of a line's runs at the gate at once need all of its lead.
const FLOOD_RUNS: usize = 10_000;
/// A smaller batch is released row by row: that costs little, and the history shows it at once.
const HEAVY_RUNS: usize = 200;
/// Lets the fault harness have every batch treated as a flood's. It is no setting for users.
const FLOOD_RUNS_VARIABLE: &str = "TICKLINE_TEST_FLOOD_RUNS";
/// The most that one line may hold, so that its flood leaves the dispatcher room to read on for the others.
const LINE_BYTES: usize = 84 << 20;
/// What an entry costs beside its value.
const ENTRY_BYTES: usize = 320;

/// What holding `parcel` counts against the dispatcher's memory.
pub(crate) fn weight(parcel: &Parcel) -> usize {
    parcel.value.len() + ENTRY_BYTES
}

#[derive(Default)]
struct Queue {
    entries: BinaryHeap<Reverse<Entry>>,
    bytes: usize,
    /// One batch of a line is at the gate at a time, which keeps its runs in order.
    is_gating: bool,
    /// Lasts until the gate has caught up.
    is_flooded: bool,
    /// When a batch last took all that was due.
    caught_up_at: Time,
}

impl Queue {
    /// A long queue may start with a flood, which needs the whole lead. But were its gate always open that early, a
    /// busy line would send its runs through a few at a time, in dozens of transactions a second.
    fn gate_at(&self) -> Option<Time> {
        let first = self.entries.peek().filter(|_| !self.is_gating)?.0.parcel.release_at;
        let usual = first - GATE_LEAD;
        let early = (first - MAX_LEAD).max(self.caught_up_at + (MAX_LEAD - GATE_LEAD));
        Some(if self.is_flooded || self.entries.len() > FLOOD_RUNS { early.min(usual) } else { usual })
    }
}

/// One line's runs for the gate.
pub(crate) struct Batch {
    pub(crate) line: String,
    pub(crate) entries: Vec<Entry>,
    pub(crate) traffic: Traffic,
}

pub(crate) struct Timer {
    lines: HashMap<String, Queue>,
    flood_runs: usize,
}

impl Timer {
    pub(crate) fn new() -> Self {
        let flood_runs = std::env::var(FLOOD_RUNS_VARIABLE).ok().and_then(|text| text.parse().ok());
        Self { lines: HashMap::new(), flood_runs: flood_runs.unwrap_or(FLOOD_RUNS) }
    }

    pub(crate) fn add(&mut self, entry: Entry) {
        let queue = self.lines.entry(entry.line.clone()).or_default();
        queue.bytes += weight(&entry.parcel);
        queue.entries.push(Reverse(entry));
    }

    pub(crate) fn has_room(&self, line: &str) -> bool {
        self.lines.get(line).is_none_or(|queue| queue.bytes < LINE_BYTES)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.lines.values().map(|queue| queue.bytes).sum()
    }

    pub(crate) fn depth(&self) -> usize {
        self.lines.values().map(|queue| queue.entries.len()).sum()
    }

    pub(crate) fn next_gate(&self) -> Option<Time> {
        self.lines.values().filter_map(Queue::gate_at).min()
    }

    /// A batch for each line whose gate is due. Such a line gives no other until it is [reopened](Self::reopen).
    pub(crate) fn due_batches(&mut self, now: Time) -> Vec<Batch> {
        let is_due = |entry: &Reverse<Entry>| entry.0.parcel.release_at <= now + MAX_LEAD;
        let mut batches = Vec::new();
        for (line, queue) in self.lines.iter_mut().filter(|(_, queue)| queue.gate_at().is_some_and(|at| at <= now)) {
            let is_flood = queue.is_flooded
                || queue.entries.iter().filter(|entry| is_due(entry)).take(self.flood_runs).count() == self.flood_runs;
            let (mut entries, mut bytes) = (Vec::new(), 0);
            while entries.len() < GATE_ROWS && bytes < BATCH_BYTES && queue.entries.peek().is_some_and(is_due) {
                let Some(Reverse(entry)) = queue.entries.pop() else { break };
                bytes += weight(&entry.parcel);
                entries.push(entry);
            }
            queue.bytes -= bytes;
            queue.is_gating = true;
            let is_behind = queue.entries.peek().is_some_and(is_due);
            queue.is_flooded = is_flood && is_behind;
            if !is_behind {
                queue.caught_up_at = now;
            }
            let traffic = if is_flood || entries.len() >= HEAVY_RUNS { Traffic::Heavy } else { Traffic::Usual };
            batches.push(Batch { line: line.clone(), entries, traffic });
        }
        batches
    }

    pub(crate) fn reopen(&mut self, line: &str) {
        match self.lines.get_mut(line) {
            Some(queue) if !queue.entries.is_empty() => queue.is_gating = false,
            _ => drop(self.lines.remove(line)),
        }
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&Entry) -> bool) {
        for queue in self.lines.values_mut() {
            queue.entries.retain(|entry| keep(&entry.0));
            queue.bytes = queue.entries.iter().map(|entry| weight(&entry.0.parcel)).sum();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The size and traffic of each batch, with a gate that takes a millisecond.
    fn batches(release_times: impl Iterator<Item = TimeDelta>) -> Vec<(usize, Traffic)> {
        let (mut timer, start) = (Timer::new(), Time::UNIX_EPOCH + TimeDelta::days(1));
        release_times.for_each(|after| timer.add(Entry::due_at(start + after)));
        let (mut batches, mut now) = (Vec::new(), Time::UNIX_EPOCH);
        while let Some(at) = timer.next_gate() {
            now = at.max(now + TimeDelta::milliseconds(1));
            for batch in timer.due_batches(now) {
                let leads = || batch.entries.iter().map(|entry| entry.parcel.release_at - now);
                assert!(leads().all(|lead| (GATE_LEAD..=MAX_LEAD).contains(&lead)));
                batches.push((batch.entries.len(), batch.traffic));
                timer.reopen(&batch.line);
            }
        }
        batches
    }

    #[test]
    fn a_line_passes_the_gate_twice_a_second_and_in_bulk_if_it_is_busy() {
        for (per_second, wanted) in [(3_000, Traffic::Heavy), (300, Traffic::Usual)] {
            let batches = batches((0..10 * per_second).map(|run| TimeDelta::milliseconds(run * 1_000 / per_second)));
            assert!((20..=22).contains(&batches.len()), "{}", batches.len());
            // A long queue's gate first opens early, for its first instant alone.
            assert!(batches[1..].iter().all(|(_, traffic)| *traffic == wanted), "{batches:?}");
        }
    }

    #[test]
    fn runs_reach_the_gate_by_their_time_and_then_by_their_key() {
        let (mut timer, start) = (Timer::new(), Time::UNIX_EPOCH + TimeDelta::days(1));
        for (millis, key, delivery) in [(1, "a", 1), (0, "c", 1), (0, "b", 2)] {
            let mut entry = Entry::due_at(start + TimeDelta::milliseconds(millis));
            (entry.parcel.key, entry.parcel.delivery) = (key.into(), delivery);
            timer.add(entry);
        }
        let entries = timer.due_batches(start).remove(0).entries;
        assert_eq!(Vec::from_iter(entries.iter().map(|entry| entry.parcel.key.as_str())), ["b", "c", "a"]);
    }

    #[test]
    fn a_flood_is_one_to_its_last_batch_and_no_further() {
        let batches = batches(std::iter::repeat_n(TimeDelta::zero(), 12_000).chain([TimeDelta::seconds(1)]));
        assert_eq!(batches, [vec![(GATE_ROWS, Traffic::Heavy); 6], vec![(1, Traffic::Usual)]].concat());
    }
}
