//! How hard the slots are pressed, and what follows: whether to read on though they are full, and how many runs to ask
//! for.
//!
//! Only time that handlers spend in the slots counts. A stall of Kafka fills them with claims, and must not be taken
//! for a backlog.

use std::time::Duration;

use super::messages::Moment;

/// The worker asks for as many runs beyond its slots as it starts in this time, which covers their way from MySQL.
pub(super) const LEAD: Duration = Duration::from_millis(400);
/// Longer runs lose too little to that way.
const SHORT: Duration = Duration::from_millis(800);
const MOST_AHEAD: usize = 1024;
/// With so many ends in [`LEAD`], the worker gets through a backlog faster than MySQL could sort it.
const FAST: usize = 800;
const READS_ON_AFTER: Duration = Duration::from_millis(100);
const FULL_AFTER: Duration = Duration::from_millis(300);
/// What the worker has said of itself holds for at least this long.
const HOLDS_FOR: Duration = Duration::from_secs(1);
/// So many waiting runs more than were asked for show a backlog in the partitions.
const CLOGGED: usize = 32;

/// The short runs that ended in some time.
#[derive(Clone, Copy, Default)]
struct Ends {
    count: usize,
    took: Duration,
}

#[derive(Default)]
pub(super) struct Demand {
    now: Moment,
    since: Moment,
    /// By lane, since `since` and in the [`LEAD`] before.
    ends: Vec<[Ends; 2]>,
    /// These grow while over half of the slots have handlers, and while next to all do. Otherwise they shrink.
    half_used: Duration,
    all_used: Duration,
    full_until: Moment,
    clogged_until: Moment,
}

impl Demand {
    pub(super) fn new(lanes: usize) -> Self {
        Self { ends: vec![Default::default(); lanes], ..Self::default() }
    }

    /// Until `now`, this `share` of the slots had handlers.
    pub(super) fn pass_time(&mut self, now: Moment, share: f64, has_free_slot: bool) {
        let passed = now.saturating_sub(self.now).min(LEAD);
        self.now = now;
        let moved = |used: Duration, grows: bool| match grows {
            true => LEAD.min(used + passed.mul_f64(share)),
            false => used.saturating_sub(passed),
        };
        self.half_used = moved(self.half_used, share > 0.5);
        self.all_used = moved(self.all_used, share >= 0.9 || !has_free_slot);
        if now >= self.since + LEAD {
            let is_recent = now < self.since + 2 * LEAD;
            for ends in &mut self.ends {
                *ends = [Ends::default(), if is_recent { ends[0] } else { Ends::default() }];
            }
            self.since = now;
        }
        if self.all_used >= FULL_AFTER && now + HOLDS_FOR > self.full_until + READS_ON_AFTER && !self.is_fast() {
            self.note_full();
        }
    }

    pub(super) fn note_end(&mut self, lane: usize, took: Duration) {
        if took <= SHORT {
            let ends = &mut self.ends[lane][0];
            *ends = Ends { count: ends.count + 1, took: ends.took + took };
        }
    }

    pub(super) fn note_full(&mut self) {
        self.full_until = self.now + HOLDS_FOR;
    }

    pub(super) fn note_waiting(&mut self, runs: usize, slots: usize) {
        if runs > 2 * self.ahead(None, slots) + CLOGGED {
            self.clogged_until = self.now + HOLDS_FOR;
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.now < self.full_until
    }

    /// Whether a run that is sent through the worker's partitions would lie behind others.
    pub(super) fn is_clogged(&self) -> bool {
        self.now < self.clogged_until
    }

    /// Whether to take runs that there is no slot for, in order to hand them back.
    pub(super) fn reads_on(&self) -> bool {
        (self.half_used >= READS_ON_AFTER || self.is_full()) && !self.is_fast()
    }

    pub(super) fn is_fast(&self) -> bool {
        (0..2).any(|window| self.ends.iter().map(|ends| ends[window].count).sum::<usize>() >= FAST)
    }

    /// Whether all of this stays as it is while no run comes.
    pub(super) fn is_at_rest(&self) -> bool {
        !self.is_full() && !self.is_clogged() && self.ends.iter().flatten().all(|ends| ends.count == 0)
    }

    /// How many runs so many `slots` start within [`LEAD`], going by one lane's last runs or by all.
    pub(super) fn ahead(&self, lane: Option<usize>, slots: usize) -> usize {
        let ends = || lane.map_or(&self.ends[..], |lane| &self.ends[lane..=lane]).iter().flatten();
        let (count, took) = (ends().map(|ends| ends.count).sum::<usize>(), ends().map(|ends| ends.took).sum());
        let starts = LEAD.div_duration_f64(Duration::max(took, Duration::from_micros(1))) * count as f64 * slots as f64;
        // A few quick runs say little of the next.
        if count < 2 { 0 } else { (starts.round() as usize).min(4 * count).min(MOST_AHEAD) }
    }
}
