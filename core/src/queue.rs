//! Which of the runs that wait for a worker or a limit go next: by priority, then tenants in turn, then release time.
//!
//! Runs that need the same of a worker form a *queue*, so that those which cannot go are stepped over all at once. A
//! queue is stored by priority, tenant and release time, and is read in small pages as far as the choice needs. So the
//! rows that are read depend on how many runs go, and not on how many wait.

use std::collections::{HashMap, VecDeque};
use std::ops::RangeInclusive;

use crate::Time;

/// The runs that have no tenant count as one. It sorts last, so a page that starts with it has seen every tenant.
pub const NO_TENANT: u64 = u64::MAX;
const FIRST_PAGE: usize = 2;
const LARGEST_PAGE: usize = 256;
/// After so many tenants that their own limits hold, the rest of a priority is left for the next choice. After twice
/// as many, so is the rest of the queue, and the next choice spends its second half from there on.
const MOST_PASSED_OVER: usize = 100;
const MOST_TURNS: usize = 10_000;

/// A waiting run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub queue: String,
    pub priority: i32,
    pub tenant: u64,
    pub release_at: Time,
    pub key: String,
}

/// A part of the stored order.
#[derive(Clone, Debug)]
pub enum Page<'a> {
    /// From the start of the first queue after this one. Those that have no room may be left out.
    QueuesAfter(Option<&'a str>),
    /// The rest of this entry's queue, from its next lower priority on.
    Below(&'a Entry),
    /// These tenants, in this entry's queue and priority.
    Tenants(&'a Entry, RangeInclusive<u64>),
    /// What follows this entry, in its queue, priority and tenant.
    After(&'a Entry),
}

/// The stored runs, and the room that there is for them.
pub trait Source {
    type Error;

    /// The first `limit` entries of a page.
    fn read(&mut self, page: Page<'_>, limit: usize) -> impl Future<Output = Result<Vec<Entry>, Self::Error>> + Send;

    /// Whether a run of this queue could go, but for its tenant's limits.
    fn has_room(&self, queue: &str) -> bool;

    /// Takes room for a run of a queue that has some. False if its tenant's limits hold it.
    fn take(&mut self, entry: &Entry) -> bool;
}

/// Whose turn it is. It need not be shared or kept: whoever chooses goes round all tenants by itself.
#[derive(Clone, Debug, Default)]
pub struct Turns {
    /// For a queue and a priority: the tenant that came last, and when, counted in choices.
    last: HashMap<(String, i32), (u64, u64)>,
    count: u64,
    /// By queue, the priority at which the last choice gave up.
    given_up: HashMap<String, i32>,
}

impl Turns {
    /// Chooses up to `most` runs, in the order in which they should go.
    pub async fn choose<S: Source + Send>(&mut self, source: &mut S, most: usize) -> Result<Vec<Entry>, S::Error> {
        if self.last.len() > MOST_TURNS {
            self.last.clear();
        }
        let (mut levels, mut after) = (Vec::new(), None::<String>);
        loop {
            let Some(first) = source.read(Page::QueuesAfter(after.as_deref()), 1).await?.pop() else { break };
            after = Some(first.queue.clone());
            if source.has_room(&first.queue) {
                let mut level = Level::new(first, self, 0);
                if level.find_head(source, self).await? {
                    levels.push(level);
                }
            }
        }
        let mut chosen = Vec::new();
        while chosen.len() < most
            && let Some(index) = next(&levels)
        {
            if source.has_room(&levels[index].first.queue) {
                chosen.extend(self.serve(&mut levels, index, source));
                if source.has_room(&levels[index].first.queue) && levels[index].find_head(source, self).await? {
                    continue;
                }
            }
            levels.swap_remove(index);
        }
        Ok(chosen)
    }

    /// Gives the first tenant of a level its turn. That counts for every queue in which it comes next.
    fn serve(&mut self, levels: &mut [Level], index: usize, source: &mut impl Source) -> Option<Entry> {
        let mut lane = levels[index].lanes.pop_front()?;
        let entry = lane.entries.pop_front()?;
        self.count += 1;
        for (_, level) in levels.iter_mut().enumerate().filter(|(at, level)| *at == index || level.is_at(&entry)) {
            level.served = self.count;
            self.last.entry(level.id()).or_insert((NO_TENANT, 0)).1 = self.count;
        }
        let level = &mut levels[index];
        self.last.insert(level.id(), (entry.tenant, self.count));
        if source.take(&entry) {
            level.served_lanes.push_back(lane);
            return Some(entry);
        }
        level.passed_over += 1;
        None
    }
}

/// Among the best priority, the queue that has waited longest names the tenant, and that tenant's oldest run goes.
fn next(levels: &[Level]) -> Option<usize> {
    let leader = levels.iter().max_by_key(|level| (level.first.priority, std::cmp::Reverse(level.served)))?.head()?;
    let rivals = levels.iter().enumerate().filter(|(_, level)| level.is_at(leader));
    rivals.min_by_key(|(_, level)| level.head().map(|head| (head.release_at, &head.key))).map(|(index, _)| index)
}

/// One tenant's runs in a level.
struct Lane {
    entries: VecDeque<Entry>,
    /// The last that was read, if more may follow.
    read_to: Option<Entry>,
    page: usize,
}

/// A queue's runs of the priority that it has come to.
struct Level {
    first: Entry,
    served: u64,
    /// The tenants in the order of their turns: those that have been read, then `unread`, then `served_lanes`.
    lanes: VecDeque<Lane>,
    unread: VecDeque<RangeInclusive<u64>>,
    served_lanes: VecDeque<Lane>,
    page: usize,
    passed_over: usize,
    /// The next level lies below this priority too.
    skip_to: i32,
}

impl Level {
    fn new(first: Entry, turns: &Turns, passed_over: usize) -> Self {
        let (last, served) = turns.last.get(&(first.queue.clone(), first.priority)).copied().unwrap_or((NO_TENANT, 0));
        let (mut lanes, mut unread) = (VecDeque::new(), VecDeque::new());
        if first.tenant == NO_TENANT {
            lanes.push_back(Lane { entries: [first.clone()].into(), read_to: Some(first.clone()), page: FIRST_PAGE });
        } else {
            unread.extend(last.checked_add(1).map(|next| next..=NO_TENANT).into_iter().chain([0..=last]));
        }
        Self {
            first,
            served,
            lanes,
            unread,
            served_lanes: VecDeque::new(),
            page: FIRST_PAGE,
            passed_over,
            skip_to: i32::MAX,
        }
    }

    fn id(&self) -> (String, i32) {
        (self.first.queue.clone(), self.first.priority)
    }

    fn head(&self) -> Option<&Entry> {
        self.lanes.front()?.entries.front()
    }

    /// Whether the priority and the tenant of `entry` come next here.
    fn is_at(&self, entry: &Entry) -> bool {
        self.head().is_some_and(|head| (head.priority, head.tenant) == (entry.priority, entry.tenant))
    }

    /// Reads on until it has a head. False when the queue has no more to give.
    async fn find_head<S: Source + Send>(&mut self, source: &mut S, turns: &mut Turns) -> Result<bool, S::Error> {
        while self.passed_over < 2 * MOST_PASSED_OVER {
            if self.passed_over == MOST_PASSED_OVER {
                self.passed_over += 1;
                self.unread.clear();
                self.lanes.clear();
                self.skip_to = turns.given_up.remove(&self.first.queue).unwrap_or(i32::MAX);
            }
            if self.head().is_some() {
                return Ok(true);
            } else if let Some(Lane { read_to, page, .. }) = self.lanes.pop_front() {
                let Some(last) = read_to else { continue };
                let entries = source.read(Page::After(&last), page).await?;
                let read_to = entries.get(page - 1).cloned();
                self.lanes.push_front(Lane { entries: entries.into(), read_to, page: LARGEST_PAGE.min(2 * page) });
            } else if let Some(tenants) = self.unread.pop_front() {
                let entries = source.read(Page::Tenants(&self.first, tenants.clone()), self.page).await?;
                self.add_tenants(&entries, *tenants.end());
            } else if !self.served_lanes.is_empty() {
                self.lanes = std::mem::take(&mut self.served_lanes);
            } else {
                let above = Entry { priority: self.first.priority.min(self.skip_to), ..self.first.clone() };
                let Some(first) = source.read(Page::Below(&above), 1).await?.pop() else { return Ok(false) };
                *self = Self::new(first, turns, self.passed_over);
            }
        }
        turns.given_up.insert(self.first.queue.clone(), self.first.priority);
        Ok(false)
    }

    /// A full page may end inside a tenant's runs. The next page starts with the next tenant, and is larger only if
    /// this one had many tenants.
    fn add_tenants(&mut self, entries: &[Entry], until: u64) {
        let lane = |runs: &[Entry]| Lane { entries: runs.to_vec().into(), read_to: None, page: FIRST_PAGE };
        self.lanes.extend(entries.chunk_by(|a, b| a.tenant == b.tenant).map(lane));
        let Some(last) = entries.get(self.page - 1) else { return };
        if last.tenant < until {
            self.unread.push_front(last.tenant + 1..=until);
        }
        self.page = if 2 * self.lanes.len() > self.page { LARGEST_PAGE.min(2 * self.page) } else { FIRST_PAGE };
        self.lanes.back_mut().into_iter().for_each(|lane| lane.read_to = Some(last.clone()));
    }
}
