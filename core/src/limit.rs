//! Rates and concurrencies that a line's runs share across the cluster, all together or tenant by tenant.
//!
//! A rate holds at the handlers' start, however long released runs lie in Kafka: a token that was taken leaves no room
//! for a new one until its run is known to have started. So in any stretch of time, at most `burst` more handlers
//! start than the rate allows.

use std::collections::{BTreeSet, HashMap};

use chrono::TimeDelta;

use crate::Time;

/// In place of a tenant, for a limit that all of them share.
pub const ALL_TENANTS: u64 = 0;
const LATEST_REVIEW: TimeDelta = TimeDelta::days(1);

/// A row of `tickline_limits`.
#[derive(Clone, Debug, Default)]
pub struct Limit {
    /// Empty for the whole line.
    pub handler: String,
    pub rate: Option<Rate>,
    pub concurrency: Option<u32>,
    pub each_tenant: bool,
}

impl Limit {
    pub fn covers(&self, handler: &str) -> bool {
        self.handler.is_empty() || self.handler == handler
    }
}

/// A token bucket's size and speed.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    per_second: f64,
    burst: f64,
}

impl Rate {
    /// With no `burst`, one second's worth and at least 1.
    pub fn new(count: u32, per: TimeDelta, burst: Option<u32>) -> Self {
        let per_second = f64::from(count) / per.as_seconds_f64();
        Self { per_second, burst: burst.map_or(per_second.floor().max(1.0), f64::from) }
    }
}

/// A token bucket's state. One that is full is not stored, so a tenant at rest costs nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Bucket {
    /// Its limit's handler.
    pub scope: String,
    pub tenant: u64,
    pub tokens: f64,
    /// Runs that took a token and were not known to have started.
    pub held: u32,
    pub filled_at: Time,
    /// When admission must look at it again: at once while it has runs held, and else when it will be full.
    pub review_at: Time,
}

/// A tenant's released runs of one handler that have not ended.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub handler: String,
    pub tenant: u64,
    pub unstarted: u32,
    pub running: u32,
}

/// A limit by its handler, for one tenant or for all.
type Account = (String, u64);

/// What a line's limits allow in one transaction.
#[derive(Debug, Default)]
pub struct Allowance {
    /// By handler.
    limits: HashMap<String, Vec<Limit>>,
    /// Unstarted and running.
    used: HashMap<Account, (u32, u32)>,
    stored: HashMap<Account, Bucket>,
    taken: HashMap<Account, u32>,
    now: Time,
}

impl Allowance {
    pub fn new(limits: Vec<Limit>, usage: &[Usage], now: Time) -> Self {
        let mut allowance = Self { now, ..Self::default() };
        for limit in limits {
            allowance.limits.entry(limit.handler.clone()).or_default().push(limit);
        }
        for usage in usage {
            for account in allowance.accounts(&usage.handler, usage.tenant) {
                let used = allowance.used.entry(account).or_default();
                *used = (used.0 + usage.unstarted, used.1 + usage.running);
            }
        }
        allowance
    }

    /// A bucket that it has not been told of counts as full.
    pub fn learn(&mut self, buckets: Vec<Bucket>) {
        self.stored.extend(buckets.into_iter().map(|bucket| ((bucket.scope.clone(), bucket.tenant), bucket)));
    }

    /// Whether tenants have buckets of their own.
    pub fn has_rates_for_each_tenant(&self) -> bool {
        self.limits.values().flatten().any(|limit| limit.each_tenant && limit.rate.is_some())
    }

    /// Whether any limit applies to `handler`.
    pub fn covers(&self, handler: &str) -> bool {
        self.covering(handler).next().is_some()
    }

    /// Whether one more run of `handler` may be released now. [`ALL_TENANTS`] asks only the limits that they share.
    pub fn has_room(&self, handler: &str, tenant: u64) -> bool {
        self.covering(handler).filter(|limit| tenant != ALL_TENANTS || !limit.each_tenant).all(|limit| {
            let account = account(limit, tenant);
            let (unstarted, running) = self.used.get(&account).copied().unwrap_or_default();
            let taken = self.taken.get(&account).copied().unwrap_or(0);
            limit.concurrency.is_none_or(|most| unstarted + running + taken < most)
                && limit.rate.is_none_or(|rate| self.bucket(&account, rate).tokens >= 1.0)
        })
    }

    /// The handlers whose own limits leave no room for any tenant.
    pub fn exhausted(&self) -> impl Iterator<Item = &str> {
        self.limits.keys().map(String::as_str).filter(|handler| !self.has_room(handler, ALL_TENANTS))
    }

    /// Counts one release, for which there must be room.
    pub fn take(&mut self, handler: &str, tenant: u64) {
        for account in self.accounts(handler, tenant) {
            *self.taken.entry(account).or_default() += 1;
        }
    }

    /// Undoes every [`Self::take`].
    pub fn give_back(&mut self) {
        self.taken.clear();
    }

    /// The buckets to write, and those to remove.
    pub fn changed_buckets(&self) -> (Vec<Bucket>, Vec<&Bucket>) {
        let (mut kept, mut removed) = (Vec::new(), Vec::new());
        for account in self.stored.keys().chain(self.taken.keys()).collect::<BTreeSet<_>>() {
            let mut limits = self.limits.get(&account.0).into_iter().flatten();
            let rate = limits.find(|limit| limit.each_tenant == (account.1 != ALL_TENANTS)).and_then(|own| own.rate);
            let stored = self.stored.get(account);
            match rate.map(|rate| (self.bucket(account, rate), rate)) {
                Some((bucket, rate)) if bucket.tokens < rate.burst => {
                    let only_fills = bucket.held == 0 && stored.is_some_and(|stored| stored.review_at > self.now);
                    kept.extend((!only_fills).then_some(bucket));
                }
                _ => removed.extend(stored),
            }
        }
        (kept, removed)
    }

    fn covering(&self, handler: &str) -> impl Iterator<Item = &Limit> {
        let own = self.limits.get(handler).filter(|_| !handler.is_empty());
        self.limits.get("").into_iter().chain(own).flatten()
    }

    fn accounts(&self, handler: &str, tenant: u64) -> Vec<Account> {
        self.covering(handler).map(|limit| account(limit, tenant)).collect()
    }

    /// As it is now, after what this transaction has taken.
    fn bucket(&self, account: &Account, rate: Rate) -> Bucket {
        let last = self.stored.get(account);
        let (tokens, held, since) = last.map_or((rate.burst, 0, self.now), |at| (at.tokens, at.held, at.filled_at));
        let unstarted = self.used.get(account).map_or(0, |used| used.0);
        let taken = self.taken.get(account).copied().unwrap_or(0);
        let filled_at = self.now.max(since);
        let earned = (filled_at - since).as_seconds_f64() * rate.per_second;
        // What was held last time may have started only just now, so its room counts from now.
        let room = (rate.burst - f64::from(held.max(unstarted))).max(0.0);
        let (tokens, held) = ((tokens + earned).min(room) - f64::from(taken), unstarted + taken);
        let filling = ((rate.burst - tokens) / rate.per_second).min(LATEST_REVIEW.as_seconds_f64());
        let rest = TimeDelta::milliseconds(if held > 0 { 0 } else { (filling * 1e3) as i64 + 1 });
        Bucket { scope: account.0.clone(), tenant: account.1, tokens, held, filled_at, review_at: self.now + rest }
    }
}

fn account(limit: &Limit, tenant: u64) -> Account {
    (limit.handler.clone(), if limit.each_tenant { tenant } else { ALL_TENANTS })
}
