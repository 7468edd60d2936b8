//! How many runs to claim beyond the free slots: as many as quick handlers ended a moment ago.
//!
//! Without it, handlers that do next to nothing would get one slotful for each round trip of a claim.

use std::time::Duration;

use super::messages::Moment;

const WINDOW: Duration = Duration::from_millis(250);
const QUICK: Duration = Duration::from_millis(20);
const MOST: usize = 1024;
/// In one window: 100 a second.
const BUSY: usize = 25;

#[derive(Default)]
pub(super) struct Pace {
    since: Moment,
    ended: usize,
    ended_before: usize,
}

impl Pace {
    pub(super) fn set_time(&mut self, now: Moment) {
        if now >= self.since + WINDOW {
            let ended_before = if now < self.since + 2 * WINDOW { self.ended } else { 0 };
            *self = Self { since: now, ended: 0, ended_before };
        }
    }

    pub(super) fn note(&mut self, took: Duration) {
        self.ended += usize::from(took <= QUICK);
    }

    pub(super) fn ahead(&self) -> usize {
        self.ended.max(self.ended_before).min(MOST)
    }

    pub(super) fn is_busy(&self) -> bool {
        self.ahead() >= BUSY
    }

    /// When `ahead` may fall.
    pub(super) fn fades_at(&self) -> Option<Moment> {
        (self.ahead() > 0).then(|| self.since + WINDOW)
    }
}
