//! The cancels that the control topic has brought, in bounded memory.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use tickline_schemas::Delivery;

/// At least this many of the latest are remembered, and at most twice as many.
const GENERATION: usize = 100_000;

/// By a 64-bit hash of the run's key, the last delivery that is cancelled.
#[derive(Default)]
pub(super) struct Cancels {
    hasher: RandomState,
    young: HashMap<u64, u32>,
    old: HashMap<u64, u32>,
}

impl Cancels {
    pub(super) fn add(&mut self, cancel: &Delivery) {
        if self.young.len() >= GENERATION {
            self.old = std::mem::take(&mut self.young);
        }
        let last = self.young.entry(self.hasher.hash_one(cancel.key.as_str())).or_default();
        *last = cancel.delivery.max(*last);
    }

    pub(super) fn covers(&self, key: &str, delivery: u32) -> bool {
        let hash = self.hasher.hash_one(key);
        self.young.get(&hash).max(self.old.get(&hash)).is_some_and(|&last| delivery <= last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cancel_covers_earlier_deliveries_and_only_the_oldest_are_forgotten() {
        let mut cancels = Cancels::default();
        for index in 0..=2 * GENERATION {
            cancels.add(&Delivery { key: index.to_string(), delivery: 2 });
        }
        let kept = GENERATION.to_string();
        assert_eq!([1, 2, 3].map(|delivery| cancels.covers(&kept, delivery)), [true, true, false]);
        assert!(!cancels.covers("0", 1));
    }
}
