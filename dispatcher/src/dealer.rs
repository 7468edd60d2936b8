//! Deals each line's runs to its partitions, so that workers get even shares and shards spread.
//!
//! Every partition that a release touches costs Kafka a request. So the busier a line is, the more runs in a row go
//! to one partition; and a busy dispatcher lets runs gather for a moment.

use std::collections::HashMap;
use std::time::{Duration, Instant};

const SECOND: Duration = Duration::from_secs(1);
/// A partition gets a streak of the runs of this time, or of a longer pause, which bounds how uneven the shares can be.
const STREAK: Duration = Duration::from_millis(10);
const LONGEST_STREAK: u32 = 200;
/// From so many runs a second on, the pause between releases.
const PAUSES: [(u32, Duration); 3] =
    [(2_000, Duration::from_millis(25)), (1_000, Duration::from_millis(10)), (100, Duration::from_millis(4))];

/// About how many runs the last second had.
#[derive(Default)]
struct Rate {
    since: Option<Instant>,
    present: u32,
    before: u32,
}

impl Rate {
    fn at(&mut self, now: Instant) -> u32 {
        let age = now - *self.since.get_or_insert(now);
        if age >= SECOND {
            *self = Self { since: Some(now), present: 0, before: if age < 2 * SECOND { self.present } else { 0 } };
        }
        self.present.max(self.before)
    }

    fn count(&mut self, now: Instant) -> u32 {
        let rate = self.at(now);
        self.present += 1;
        rate
    }
}

#[derive(Default)]
struct Hand {
    rate: Rate,
    partition: u32,
    left: u32,
}

#[derive(Default)]
pub(crate) struct Dealer {
    lines: HashMap<String, Hand>,
    rate: Rate,
}

impl Dealer {
    /// The partition for a line's next run.
    pub(crate) fn next(&mut self, line: &str, partitions: u32, now: Instant) -> u32 {
        let hand = match self.lines.get_mut(line) {
            Some(hand) => hand,
            None => self.lines.entry(line.to_owned()).or_default(),
        };
        self.rate.count(now);
        let rate = hand.rate.count(now);
        let streak = (rate * pause_at(rate).max(STREAK).subsec_millis() / 1_000).clamp(1, LONGEST_STREAK);
        hand.left = hand.left.min(streak - 1);
        if hand.left == 0 {
            (hand.partition, hand.left) = (hand.partition.wrapping_add(1), streak);
        }
        hand.left -= 1;
        hand.partition % partitions
    }

    /// The least time between two releases.
    pub(crate) fn pause(&mut self, now: Instant) -> Duration {
        pause_at(self.rate.at(now))
    }
}

fn pause_at(rate: u32) -> Duration {
    PAUSES.iter().find(|(from, _)| rate >= *from).map_or(Duration::ZERO, |(_, pause)| *pause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_dealt_evenly_in_long_streaks_and_a_few_runs_after_it_singly() {
        let (mut dealer, start) = (Dealer::default(), Instant::now());
        let flood: Vec<u32> = (0..12_000).map(|_| dealer.next("a", 12, start)).collect();
        for partition in 0..12 {
            assert!((880..=1_120).contains(&flood.iter().filter(|own| **own == partition).count()));
        }
        assert!(flood.chunk_by(|a, b| a == b).count() < 700);
        assert_eq!(dealer.pause(start), PAUSES[0].1);

        let later = start + 3 * SECOND;
        for (line, at) in [("b", start), ("a", later)] {
            let mut few: Vec<u32> = (0..12).map(|_| dealer.next(line, 12, at)).collect();
            few.sort_unstable();
            assert_eq!(few, Vec::from_iter(0..12));
        }
        assert_eq!(dealer.pause(later), Duration::ZERO);
    }
}
