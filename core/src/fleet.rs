//! A line's online workers: whether they keep up, and which of them has room for a run.
//!
//! While they keep up, runs are *dealt* to partitions with no thought of who reads them. Otherwise each run is *placed*:
//! it stays in MySQL until a worker that has its handler has room, and goes to that worker.

use std::collections::{BTreeSet, HashMap};

use tickline_schemas::Capacity;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::run::Run;
use crate::vocabulary::{Queue, Reason};

/// What a heartbeat lists for scripts, and for a handler of every other name.
const SCRIPTS: &str = "#!";
const ANY_HANDLER: &str = "*";

/// What a worker must have to take a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Need<'a> {
    pub handler: &'a str,
    pub queue: Queue,
}

impl<'a> Need<'a> {
    /// The queue in which runs of this need wait. Its end keeps SQL from ignoring a handler's last spaces.
    ///
    /// Those that wait for `reason` [`Reason::NoHandler`] have a deadline, and a queue of their own to show it.
    pub fn name(self, reason: Option<Reason>) -> String {
        let kind = if self.queue == Queue::Script { "/s" } else { "/h" };
        format!("{}{kind}{}", self.handler, if reason == Some(Reason::NoHandler) { "!" } else { "" })
    }

    /// The opposite of [`Self::name`].
    pub fn parse(name: &'a str) -> Option<Self> {
        let of = |end, queue| Some(Self { handler: name.trim_end_matches('!').strip_suffix(end)?, queue });
        of("/h", Queue::Handler).or_else(|| of("/s", Queue::Script))
    }
}

/// One worker.
#[derive(Clone, Debug, Default)]
pub struct Member {
    pub id: String,
    handlers: BTreeSet<String>,
    concurrency: u32,
    /// `None` if it states none, or has not been heard for long.
    capacity: Option<Capacity>,
    /// The runs that it is running or was sent: in all, and by the listed handler that takes them.
    load: u32,
    loads: HashMap<String, u32>,
}

impl Member {
    pub fn new(id: String, handlers: BTreeSet<String>, concurrency: u32, capacity: Option<Capacity>) -> Self {
        Self { id, handlers, concurrency, capacity, ..Self::default() }
    }

    /// The listed handler that would take the run.
    fn lane<'a>(&self, need: Need<'a>) -> Option<&'a str> {
        let names = if need.queue == Queue::Script { [SCRIPTS; 2] } else { [need.handler, ANY_HANDLER] };
        names.into_iter().find(|name| self.handlers.contains(*name))
    }

    fn is_full(&self) -> bool {
        self.capacity.as_ref().is_some_and(|capacity| capacity.full)
    }

    fn has_room(&self, need: Need<'_>) -> bool {
        let Some(lane) = self.lane(need) else { return false };
        let Some(capacity) = &self.capacity else { return self.load < self.concurrency };
        let load = self.loads.get(lane).copied().unwrap_or(0);
        self.load < capacity.runs && capacity.handlers.get(lane).is_none_or(|most| load < *most)
    }

    fn add(&mut self, lane: Option<&str>, runs: u32) {
        self.load += runs;
        *self.loads.entry(lane.unwrap_or_default().to_owned()).or_default() += runs;
    }
}

/// Where a run goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placement {
    /// To any partition.
    Dealt,
    /// To this worker: through one of its partitions, or else through the control topic.
    On(String, Option<u32>),
    /// Nowhere yet.
    Waits(Reason),
}

/// The default is that of a line which does not track results, where every run is dealt.
#[derive(Clone, Debug, Default)]
pub struct Fleet {
    members: Vec<Member>,
    is_tracked: bool,
}

impl Fleet {
    pub fn new(members: Vec<Member>, is_tracked: bool) -> Self {
        Self { members, is_tracked }
    }

    /// Whether runs can be placed. With only workers that state no capacity, Kafka is the queue.
    pub fn can_place(&self) -> bool {
        self.is_tracked && self.members.iter().any(|member| member.capacity.is_some())
    }

    /// Whether a worker is full, so that a run that is dealt might wait.
    pub fn is_pressed(&self) -> bool {
        self.is_tracked && self.members.iter().any(Member::is_full)
    }

    /// Whether every worker that states a capacity is full.
    pub fn is_saturated(&self) -> bool {
        self.is_pressed() && self.members.iter().all(|member| member.capacity.is_none() || member.is_full())
    }

    /// Whether some workers have handlers that others lack.
    pub fn is_uneven(&self) -> bool {
        self.members.windows(2).any(|pair| pair[0].handlers != pair[1].handlers)
    }

    /// Whether a run must not be dealt, however idle the workers are: it might reach one that cannot take it, or lose
    /// its priority and its tenant's turn by lying in Kafka until a worker comes.
    pub fn must_place(&self, run: &Run, need: Need<'_>) -> bool {
        (self.is_deserted() && (run.priority != 0 || run.tenant.is_some()))
            || (self.can_place() && self.members.iter().any(|member| member.lane(need).is_none()))
    }

    /// Whether workers are online, and none of them has the handler.
    pub fn lacks(&self, need: Need<'_>) -> bool {
        self.can_place() && self.able(need).next().is_none()
    }

    /// Whether more workers would help: none that has the handler is keeping up.
    pub fn is_short_of(&self, need: Need<'_>) -> bool {
        self.is_tracked && self.able(need).all(Member::is_full)
    }

    pub fn has(&self, worker: &str) -> bool {
        self.members.iter().any(|member| member.id == worker)
    }

    pub fn able_ids(&self, need: Need<'_>) -> Vec<&str> {
        self.able(need).map(|member| member.id.as_str()).collect()
    }

    /// Counts runs that `worker` is running or was sent. Which of them are scripts is not known, and is guessed.
    pub fn add_load(&mut self, worker: &str, handler: &str, runs: u32) {
        let Some(member) = self.members.iter_mut().find(|member| member.id == worker) else { return };
        let lane = [Queue::Handler, Queue::Script].into_iter().find_map(|queue| member.lane(Need { handler, queue }));
        member.add(lane, runs);
    }

    /// Whether any run at all could be placed or dealt.
    pub fn has_any_room(&self) -> bool {
        let has_room = |member: &Member| member.load < member.capacity.as_ref().map_or(member.concurrency, |c| c.runs);
        !self.can_place() || self.members.iter().any(has_room)
    }

    /// Whether [`Self::place`] would let a run go. What a limit paces needs no worker to be online.
    pub fn has_room(&self, need: Need<'_>, is_limited: bool) -> bool {
        match self.can_place() {
            true => self.members.iter().any(|member| member.has_room(need)),
            false => is_limited || !self.is_deserted(),
        }
    }

    /// Takes room on the worker that has the most slots free. Runs of one `route` keep to one worker while it has room.
    pub fn place(&mut self, need: Need<'_>, is_limited: bool, route: Option<u64>) -> Placement {
        if !self.can_place() {
            return if self.has_room(need, is_limited) { Placement::Dealt } else { Placement::Waits(Reason::NoWorker) };
        }
        let reason = if self.lacks(need) { Reason::NoHandler } else { Reason::WorkerBusy };
        let best = self.members.iter_mut().filter(|member| member.has_room(need)).max_by_key(|member| {
            let has_slot = member.load < member.concurrency;
            let liking = route.map(|route| xxh3_64_with_seed(member.id.as_bytes(), route));
            (has_slot, liking, std::cmp::Reverse(u64::from(member.load) * 1024 / u64::from(member.concurrency.max(1))))
        });
        let Some(member) = best else { return Placement::Waits(reason) };
        member.add(member.lane(need), 1);
        Placement::On(member.id.clone(), member.capacity.as_ref().and_then(|own| own.partitions.first().copied()))
    }

    fn is_deserted(&self) -> bool {
        self.is_tracked && self.members.is_empty()
    }

    fn able(&self, need: Need<'_>) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| member.lane(need).is_some())
    }
}
