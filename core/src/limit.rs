//! Rates and concurrencies that a line's runs share across the cluster.
//!
//! A rate holds at the handlers' start, however long released runs lie in Kafka: a token that was taken leaves no room
//! for a new one until its run is known to have started. So in any stretch of time, at most `burst` more handlers
//! start than the rate allows.

use chrono::TimeDelta;

use crate::Time;

/// A row of `tickline_limits`.
#[derive(Clone, Debug)]
pub struct Limit {
    /// Empty for the whole line.
    pub handler: String,
    pub rate: Option<Rate>,
    pub concurrency: Option<u32>,
    /// As admission last left it.
    pub bucket: Option<Bucket>,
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

/// A token bucket's state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bucket {
    pub tokens: f64,
    /// Runs that took a token and were not known to have started.
    pub held: u32,
    pub filled_at: Time,
}

/// A handler's released runs that have not ended.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub handler: String,
    pub unstarted: u32,
    pub running: u32,
}

/// What a line's limits allow in one transaction.
#[derive(Debug, Default)]
pub struct Allowance {
    limits: Vec<Limit>,
}

impl Allowance {
    pub fn new(mut limits: Vec<Limit>, usage: &[Usage], now: Time) -> Self {
        for limit in &mut limits {
            let covered = usage.iter().filter(|usage| limit.covers(&usage.handler));
            let (unstarted, running) =
                covered.fold((0, 0), |sum, usage| (sum.0 + usage.unstarted, sum.1 + usage.running));
            limit.concurrency = limit.concurrency.map(|slots| slots.saturating_sub(unstarted + running));
            limit.bucket = limit.rate.map(|rate| {
                let last = limit.bucket.unwrap_or(Bucket { tokens: rate.burst, held: 0, filled_at: now });
                let filled_at = now.max(last.filled_at);
                let earned = (filled_at - last.filled_at).as_seconds_f64() * rate.per_second;
                // What was held last time may have started only just now, so its room counts from now.
                let room = (rate.burst - f64::from(last.held.max(unstarted))).max(0.0);
                Bucket { tokens: (last.tokens + earned).min(room), held: unstarted, filled_at }
            });
        }
        Self { limits }
    }

    /// Whether any limit applies to `handler`.
    pub fn covers(&self, handler: &str) -> bool {
        self.limits.iter().any(|limit| limit.covers(handler))
    }

    /// How many more of its runs may be released now.
    pub fn room(&self, handler: &str) -> u32 {
        let covering = self.limits.iter().filter(|limit| limit.covers(handler));
        let rooms = covering.flat_map(|limit| [limit.concurrency, limit.bucket.map(|bucket| bucket.tokens as u32)]);
        rooms.flatten().min().unwrap_or(u32::MAX)
    }

    /// Counts one release, if there is room for it.
    pub fn take(&mut self, handler: &str) -> bool {
        if self.room(handler) == 0 {
            return false;
        }
        for limit in self.limits.iter_mut().filter(|limit| limit.covers(handler)) {
            limit.concurrency = limit.concurrency.map(|free| free - 1);
            if let Some(bucket) = &mut limit.bucket {
                bucket.tokens -= 1.0;
                bucket.held += 1;
            }
        }
        true
    }

    /// The state to keep for next time, by handler.
    pub fn buckets(&self) -> impl Iterator<Item = (&str, Bucket)> {
        self.limits.iter().filter_map(|limit| Some((limit.handler.as_str(), limit.bucket?)))
    }
}
