//! Which waiting run goes next: slots, token buckets, routing keys, and one delivery of a key at a time.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tickline_schemas::Run;

use super::demand::LEAD;
use super::messages::{Moment, RunId};

const MAX_WAITING: usize = 2048;
const OVERFLOW: usize = 1024;
const MAX_WAITING_BYTES: usize = 32 << 20;
const LANE_BYTES: usize = 8 << 20;
/// Timers are late by about this much. A bucket makes up for it, or a small burst would cap the rate.
const TIMER_SLACK: Duration = Duration::from_millis(2);
/// Runs whose claims are held up start together when they go through. So beyond the burst, only the tokens of this
/// much time are given to runs that have not yet started.
const CLAIM_SLACK: Duration = Duration::from_millis(50);

/// One handler's limits within the worker.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) concurrency: Option<usize>,
    pub(crate) rate: Option<(u32, Duration)>,
    pub(crate) burst: u32,
    pub(crate) queue: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { concurrency: None, rate: None, burst: 1, queue: 128 }
    }
}

/// The least starts first: the highest priority, what was sent to this worker alone, and then the oldest.
type Rank = (Reverse<i32>, Reverse<bool>, RunId);

struct Ticket {
    lane: usize,
    rank: Rank,
    /// Its lane's `taken_for` when it came.
    since: Duration,
    /// Hashes of its routing key and its key. They are taken in this order, so no two runs wait for each other.
    locks: Vec<u64>,
    held: usize,
    bytes: usize,
    granted: bool,
    launched: bool,
}

/// One handler's share.
#[derive(Default)]
struct Lane {
    limits: Limits,
    /// The time between tokens, and when the bucket will be full again.
    bucket: Option<(Duration, Moment)>,
    running: usize,
    /// Those of the running whose handlers have not yet started.
    starting: usize,
    waiting: usize,
    waiting_bytes: usize,
    /// Waiting runs that hold their locks.
    ready: BTreeSet<Rank>,
    /// For how long handlers, or the lack of a token, have kept its runs from starting.
    taken_for: Duration,
}

impl Lane {
    fn is_limited(&self) -> bool {
        self.limits.concurrency.is_some() || self.bucket.is_some()
    }

    fn has_slot(&self) -> bool {
        let bunched = |(interval, _): (Duration, Moment)| {
            let beyond_burst = self.starting.checked_sub(self.limits.burst as usize);
            beyond_burst.is_some_and(|runs| interval.saturating_mul(runs as u32 + 1) > CLAIM_SLACK)
        };
        self.limits.concurrency.is_none_or(|most| self.running < most) && !self.bucket.is_some_and(bunched)
    }

    fn token_wait(&self, now: Moment) -> Duration {
        self.bucket.map_or(Duration::ZERO, |(interval, full_at)| {
            full_at.saturating_sub(now).saturating_sub(interval.saturating_mul(self.limits.burst - 1))
        })
    }

    fn can_start(&self, now: Moment) -> bool {
        self.has_slot() && self.token_wait(now).is_zero()
    }

    fn queue_room(&self) -> usize {
        match self.is_limited() {
            false => usize::MAX,
            true if self.waiting_bytes >= LANE_BYTES => 0,
            true => self.limits.queue.saturating_sub(self.waiting),
        }
    }
}

#[derive(Default)]
pub(super) struct Slots {
    concurrency: usize,
    running: usize,
    lanes: Vec<Lane>,
    tickets: HashMap<RunId, Ticket>,
    /// A lock is here while it is held, with those who wait for it.
    locks: HashMap<u64, VecDeque<RunId>>,
    hasher: RandomState,
}

impl Slots {
    pub(super) fn new(concurrency: usize, limits: &[Limits]) -> Self {
        let bucket = |limits: Limits| limits.rate.map(|(runs, period)| (period / runs, Moment::ZERO));
        let lanes = limits.iter().map(|&limits| Lane { limits, bucket: bucket(limits), ..Lane::default() });
        Self { concurrency, lanes: lanes.collect(), ..Self::default() }
    }

    /// Ids rise. `bytes` is the memory that the run takes.
    pub(super) fn add(&mut self, id: RunId, run: &Run, lane: usize, bytes: usize, is_direct: bool) {
        let names = run.routing_key.iter().map(|key| (0, key)).chain([(1, &run.key)]);
        let locks = names.map(|name| self.hasher.hash_one(name)).collect();
        self.lanes[lane].waiting += 1;
        self.lanes[lane].waiting_bytes += bytes;
        let (rank, since) = ((Reverse(run.priority), Reverse(is_direct), id), self.lanes[lane].taken_for);
        self.tickets.insert(id, Ticket { lane, rank, since, locks, held: 0, bytes, granted: false, launched: false });
        self.take_locks(id);
    }

    /// Gives a slot and a token to the next run that can start.
    pub(super) fn grant(&mut self, now: Moment) -> Option<RunId> {
        if self.running >= self.concurrency {
            return None;
        }
        let open = self.lanes.iter_mut().filter(|lane| !lane.ready.is_empty() && lane.can_start(now));
        let lane = open.min_by_key(|lane| lane.ready.first().copied())?;
        let (.., id) = lane.ready.pop_first()?;
        let ticket = self.tickets.get_mut(&id)?;
        ticket.granted = true;
        if let Some((interval, full_at)) = &mut lane.bucket {
            let from = if now > full_at.saturating_add(TIMER_SLACK) { now } else { *full_at };
            *full_at = from.saturating_add(*interval);
        }
        lane.waiting -= 1;
        lane.waiting_bytes -= ticket.bytes;
        lane.running += 1;
        lane.starting += 1;
        self.running += 1;
        Some(id)
    }

    /// The handler of a run that was granted a slot has started.
    pub(super) fn launched(&mut self, id: RunId) {
        if let Some(ticket) = self.tickets.get_mut(&id) {
            ticket.launched = true;
            self.lanes[ticket.lane].starting -= 1;
        }
    }

    /// Frees all that the run holds or waits for.
    pub(super) fn remove(&mut self, id: RunId) {
        let Some(ticket) = self.tickets.remove(&id) else { return };
        let lane = &mut self.lanes[ticket.lane];
        if ticket.granted {
            lane.running -= 1;
            lane.starting -= usize::from(!ticket.launched);
            self.running -= 1;
        } else {
            lane.waiting -= 1;
            lane.waiting_bytes -= ticket.bytes;
            lane.ready.remove(&ticket.rank);
        }
        if let Some(queue) = ticket.locks.get(ticket.held).and_then(|lock| self.locks.get_mut(lock)) {
            queue.retain(|waiter| *waiter != id);
        }
        for lock in ticket.locks[..ticket.held].iter().rev() {
            let Some(heir) = self.locks.get_mut(lock).and_then(VecDeque::pop_front) else {
                self.locks.remove(lock);
                continue;
            };
            self.tickets.entry(heir).and_modify(|ticket| ticket.held += 1);
            self.take_locks(heir);
        }
    }

    /// Counts `passed`, which ends `now`, towards the waits. Returns the share of the slots that have handlers.
    pub(super) fn pass_time(&mut self, passed: Duration, now: Moment) -> f64 {
        let share = |runs: usize, slots: usize| (runs as f64 / slots.max(1) as f64).min(1.0);
        let of_all = share(self.running - self.lanes.iter().map(|lane| lane.starting).sum::<usize>(), self.concurrency);
        for lane in self.lanes.iter_mut().filter(|lane| lane.waiting > 0) {
            let of_own = lane.limits.concurrency.map_or(0.0, |most| share(lane.running - lane.starting, most));
            lane.taken_for += if lane.token_wait(now).is_zero() { passed.mul_f64(of_all.max(of_own)) } else { passed };
        }
        of_all
    }

    /// For how long handlers, or the lack of a token, have kept a waiting run from starting.
    pub(super) fn kept_for(&self, id: RunId) -> Duration {
        self.tickets.get(&id).map_or(Duration::ZERO, |ticket| self.lanes[ticket.lane].taken_for - ticket.since)
    }

    pub(super) fn lane_of(&self, id: RunId) -> Option<usize> {
        Some(self.tickets.get(&id)?.lane)
    }

    pub(super) fn concurrency(&self) -> usize {
        self.concurrency
    }

    pub(super) fn has_free_slot(&self) -> bool {
        self.running < self.concurrency
    }

    pub(super) fn waiting(&self) -> usize {
        self.tickets.len() - self.running
    }

    /// The most runs that a lane with limits of its own wants. `ahead` says how many may wait for so many slots.
    pub(super) fn wanted(&self, lane: usize, ahead: impl Fn(usize) -> usize, now: Moment) -> Option<usize> {
        let lane = Some(&self.lanes[lane]).filter(|lane| lane.is_limited())?;
        let slots = lane.limits.concurrency.unwrap_or(usize::MAX).min(self.concurrency);
        let tokens = lane.bucket.map_or(usize::MAX, |(interval, full_at)| {
            let soon = LEAD.saturating_add(interval.saturating_mul(lane.limits.burst));
            let earned = soon.saturating_sub(full_at.saturating_sub(now)).as_nanos() / interval.as_nanos().max(1);
            earned.try_into().unwrap_or(usize::MAX)
        });
        let most = slots.saturating_add(ahead(slots)).min(lane.running.saturating_add(tokens));
        Some(most.min(slots.saturating_add(lane.limits.queue)))
    }

    /// Whether no limit of its handler, no routing key and no other delivery stands before a waiting run.
    pub(super) fn lacks_only_a_slot(&self, id: RunId) -> bool {
        let is_free = |ticket: &Ticket| ticket.locks.len() == 1 && ticket.held == 1;
        self.tickets.get(&id).is_some_and(|ticket| is_free(ticket) && !self.lanes[ticket.lane].is_limited())
    }

    /// Whether every slot has a handler that has started, as opposed to a claim that Kafka has yet to take.
    pub(super) fn is_full_of_handlers(&self) -> bool {
        self.running >= self.concurrency && self.lanes.iter().all(|lane| lane.starting == 0)
    }

    /// Whether as many runs wait for this handler's own limits as may.
    pub(super) fn is_crowded(&self, lane: usize) -> bool {
        self.lanes[lane].queue_room() == 0
    }

    /// How many more runs the worker should take, if `ahead` of them may wait for one of its slots.
    pub(super) fn room(&self, ahead: usize, now: Moment) -> usize {
        let lanes = || self.lanes.iter();
        if lanes().map(|lane| lane.waiting_bytes).sum::<usize>() >= MAX_WAITING_BYTES {
            return 0;
        }
        let next_in_line: usize = lanes().filter(|lane| lane.can_start(now)).map(|lane| lane.ready.len()).sum();
        let slots = self.concurrency.saturating_add(ahead).saturating_sub(self.running + next_in_line);
        // With every queue full, whatever is taken would only be sent back.
        let queues = lanes().map(Lane::queue_room).fold(0, usize::saturating_add);
        slots.min(queues).min(MAX_WAITING.saturating_sub(self.waiting()))
    }

    /// How many more runs to take while the worker reads on only to hand them back. That paces it for the tracker.
    pub(super) fn overflow_room(&self) -> usize {
        let bytes = self.lanes.iter().map(|lane| lane.waiting_bytes).sum::<usize>();
        if bytes < MAX_WAITING_BYTES { OVERFLOW.saturating_sub(self.waiting()) } else { 0 }
    }

    /// When a run that waits for nothing but a token gets it.
    pub(super) fn next_token(&self, now: Moment) -> Option<Moment> {
        let open = self.lanes.iter().filter(|lane| lane.bucket.is_some() && !lane.ready.is_empty() && lane.has_slot());
        open.map(|lane| now.saturating_add(lane.token_wait(now))).min().filter(|_| self.running < self.concurrency)
    }

    fn take_locks(&mut self, id: RunId) {
        let Some(ticket) = self.tickets.get_mut(&id) else { return };
        while let Some(lock) = ticket.locks.get(ticket.held) {
            if let Some(queue) = self.locks.get_mut(lock) {
                return queue.push_back(id);
            }
            self.locks.insert(*lock, VecDeque::new());
            ticket.held += 1;
        }
        self.lanes[ticket.lane].ready.insert(ticket.rank);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn run(key: impl ToString, route: Option<usize>) -> Run {
        Run { key: key.to_string(), routing_key: route.map(|route| route.to_string()), ..Run::default() }
    }

    #[test]
    fn a_bucket_gives_its_burst_and_then_its_rate_although_timers_are_late() {
        let start = Moment::ZERO;
        let limits = Limits { rate: Some((100, Duration::from_secs(1))), burst: 5, ..Limits::default() };
        let mut slots = Slots::new(1000, &[limits]);
        (0..500).for_each(|id| slots.add(id, &run(id, None), 0, 100, false));
        let mut now = start + Duration::from_secs(60);
        let end = now + Duration::from_millis(1005);
        let launch_all =
            |slots: &mut Slots, now| std::iter::from_fn(|| slots.grant(now).map(|id| slots.launched(id))).count();
        let mut granted = launch_all(&mut slots, now);
        assert_eq!(granted, 5);
        while let Some(next) = slots.next_token(now).filter(|next| *next < end) {
            now = next + Duration::from_millis(1);
            granted += launch_all(&mut slots, now);
        }
        assert_eq!(granted, 105);

        // While claims are held up, tokens do not pile up in runs that would then start together.
        let stalled = (1..100).map(|second| now + Duration::from_secs(second));
        assert_eq!(stalled.filter_map(|now| slots.grant(now)).count(), 10);
        assert_eq!(slots.next_token(now), None);
    }

    #[test]
    fn a_full_queue_stops_intake_only_when_no_other_handler_could_use_it() {
        let (now, slow) = (Moment::ZERO, Limits { concurrency: Some(1), queue: 2, ..Limits::default() });
        for (limits, room) in [(vec![slow], 0), (vec![slow, Limits::default()], 7)] {
            let mut slots = Slots::new(8, &limits);
            (0..3).for_each(|id| slots.add(id, &run(id, None), 0, 100, false));
            assert_eq!((slots.grant(now), slots.grant(now)), (Some(0), None));
            assert_eq!((slots.is_crowded(0), slots.room(0, now)), (true, room));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn limits_and_order_hold_and_every_run_gets_a_slot(
            steps in prop::collection::vec((0..3_usize, 0..2_usize, 0..12_usize, 0..5_usize), 0..120),
        ) {
            struct Held { id: RunId, lane: usize, key: usize, route: Option<usize>, running: bool }
            let now = Moment::ZERO;
            let mut slots = Slots::new(4, &[Limits { concurrency: Some(2), ..Limits::default() }, Limits::default()]);
            let mut held: Vec<Held> = Vec::new();
            let endings = std::iter::repeat_n((3, 0, 0, 0), steps.len());
            for (id, (action, lane, key, route)) in (0..).zip(steps.into_iter().chain(endings)) {
                if action < 2 {
                    let route = (route < 3).then_some(route);
                    slots.add(id, &run(key, route), lane, 100, false);
                    held.push(Held { id, lane, key, route, running: false });
                } else if !held.is_empty() {
                    let index = if action == 2 { Some(key % held.len()) } else { held.iter().position(|run| run.running) };
                    prop_assert!(index.is_some(), "runs wait although none is running");
                    slots.remove(held.remove(index.unwrap()).id);
                }
                while let Some(id) = slots.grant(now) {
                    let index = held.iter().position(|run| run.id == id).unwrap();
                    let (key, route) = (held[index].key, held[index].route);
                    prop_assert!(route.is_none() || held[..index].iter().all(|run| run.route != route));
                    prop_assert!(!held.iter().any(|run| run.running && run.key == key));
                    held[index].running = true;
                }
                prop_assert!(held.iter().filter(|run| run.running).count() <= 4);
                prop_assert!(held.iter().filter(|run| run.running && run.lane == 0).count() <= 2);
            }
            prop_assert!(slots.tickets.is_empty() && slots.locks.is_empty());
            prop_assert_eq!(slots.room(0, now), 4);
        }
    }
}
