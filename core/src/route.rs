//! The order of the runs that share a routing key: one is out at a time, the earliest release time first.
//!
//! A run has its place from the moment that it is planned, so nothing that happens on its way lets another overtake.
//! It gives the place up while it waits for a retry, a parent or an earlier run of its job.

use std::collections::{HashMap, HashSet};

use xxhash_rust::xxh3::xxh3_64;

use crate::Time;
use crate::run::Run;

/// How many of a key's waiting runs are read. The second is kept under watch while the first is out.
pub const KNOWN_WAITERS: usize = 2;

/// Stands for a routing key of a line.
pub fn of(line: &str, routing_key: &str) -> u64 {
    xxh3_64(format!("{line}/{routing_key}").as_bytes())
}

/// What is known of some keys.
#[derive(Debug, Default)]
pub struct Routes {
    /// One of their runs is out, or waits for nothing but a worker or a limit.
    pub taken: HashSet<u64>,
    /// The release times and keys of the first that wait for their turn.
    pub waiters: HashMap<u64, Vec<(Time, String)>>,
}

impl Routes {
    /// The key of each known waiter, and whether nothing is before it any more.
    pub fn watched(&self) -> impl Iterator<Item = (&String, bool)> {
        self.waiters.iter().flat_map(|(route, waiters)| {
            waiters.iter().enumerate().map(|(index, (_, key))| (key, index == 0 && !self.taken.contains(route)))
        })
    }

    /// Takes the run's key for it. Or else says how many of the known waiters are before it.
    pub fn take(&mut self, run: &Run) -> Result<(), usize> {
        let Some(route) = run.route else { return Ok(()) };
        let waiters = self.waiters.get(&route).into_iter().flatten();
        let before = waiters.filter(|(at, key)| (*at, key) < (run.release_at, &run.key)).count();
        if run.queue.is_some() || (before == 0 && self.taken.insert(route)) { Ok(()) } else { Err(before) }
    }
}
