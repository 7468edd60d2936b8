//! What a shop does with its orders' timeouts, and the check that the right ones fired. It knows no scheduler.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use chrono::TimeDelta;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tickline_core::Time;

use super::load::{Audit, Start};

/// Beyond Tickline's horizon.
const TIMEOUT: TimeDelta = TimeDelta::seconds(65);
const POSTPONED_BY: TimeDelta = TimeDelta::seconds(5);
/// When, after it was placed, an order is paid or given more time.
const CHANGED_AFTER_MS: Range<i64> = 1_000..20_000;

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Place { times_out_at: Time },
    Cancel,
    Postpone { to: Time },
}

/// One transaction of the application.
pub(crate) struct Step {
    pub(crate) at: Time,
    pub(crate) id: u32,
    pub(crate) action: Action,
}

/// A stretch of a shop's life. It was as busy before, so orders time out from the first moment on.
pub(crate) struct Orders {
    /// The timeouts that are pending at the start.
    pub(crate) stock: Vec<(u32, Time)>,
    /// In order.
    pub(crate) steps: Vec<Step>,
    fire_times: HashMap<u32, Time>,
}

impl Orders {
    /// Of `per_second` orders, which come at random, 70% are cancelled and 10% postponed. Ids are odd.
    pub(crate) fn new(per_second: u32, open: &Range<Time>) -> Self {
        let (mut random, mut ids) = (StdRng::seed_from_u64(1), HashSet::new());
        let mut orders = Self { stock: Vec::new(), steps: Vec::new(), fire_times: HashMap::new() };
        let (first, length) = (open.start - TIMEOUT, open.end - open.start + TIMEOUT);
        while ids.len() < per_second as usize * length.num_seconds() as usize {
            let id = random.random::<u32>() | 1;
            if !ids.insert(id) {
                continue;
            }
            let placed_at = first + TimeDelta::milliseconds(random.random_range(0..length.num_milliseconds()));
            let changed_at = placed_at + TimeDelta::milliseconds(random.random_range(CHANGED_AFTER_MS));
            let times_out_at = placed_at + TIMEOUT;
            let change = match random.random_range(0..10) {
                ..7 => Some(Action::Cancel),
                7 => Some(Action::Postpone { to: times_out_at + POSTPONED_BY }),
                _ => None,
            };
            let life =
                [(placed_at, Action::Place { times_out_at })].into_iter().chain(change.map(|it| (changed_at, it)));
            let life: Vec<Step> = life.map(|(at, action)| Step { at, id, action }).collect();
            let pending_at = |time| match life.iter().rfind(|step| step.at < time)?.action {
                Action::Place { times_out_at: at } | Action::Postpone { to: at } => Some((id, at)),
                Action::Cancel => None,
            };
            orders.stock.extend(pending_at(open.start));
            orders.fire_times.extend(pending_at(open.end));
            orders.steps.extend(life.into_iter().filter(|step| open.contains(&step.at)));
        }
        orders.steps.sort_by_key(|step| step.at);
        orders
    }

    /// Every timeout before `until` is owed. One that was cancelled, or that fires at a time it no longer has, is not.
    pub(crate) fn audit(&self, starts: &[Start], until: Time) -> Audit {
        let wanted = starts.iter().filter(|start| self.fire_times.get(&start.job) == Some(&start.fire_at));
        let fired: HashSet<u32> = wanted.map(|start| start.job).collect();
        let lost = self.fire_times.iter().filter(|(id, at)| **at < until && !fired.contains(id)).count();
        Audit { lost, duplicated: starts.len() - fired.len() }
    }
}

/// An order's name in every system.
pub(crate) fn order_name(id: u32) -> String {
    format!("{id:010}")
}
