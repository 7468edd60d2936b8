//! The database's time, carried forward on the monotonic clock between readings.

use std::time::{Duration, Instant};

use chrono::{DurationRound, TimeDelta, Utc};
use tickline_core::Time;

use crate::{Result, Store, Unfit};

/// More than two quartz clocks drift apart, so that an old reading never runs ahead of the database.
const DRIFT_PER_MILLION: u32 = 500;

/// `super_read_only` switches `read_only` on, which newer MariaDBs give as a word.
const CHECKUP: &str = "SELECT UTC_TIMESTAMP(6) AS now, \
    (CONCAT(@@global.read_only) NOT IN ('0', 'OFF') OR @@global.innodb_read_only) AS is_read_only, \
    (@@global.log_bin AND @@global.binlog_format = 'STATEMENT') AS logs_statements";

/// What a look at the server found.
#[derive(Clone, Copy, Debug)]
pub struct Checkup {
    /// How far this machine's clock is ahead of the database's.
    pub clock_offset: TimeDelta,
    pub unfit: Option<Unfit>,
}

/// A time that the database's clock had passed at a known instant.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub(crate) time: Time,
    pub(crate) received: Instant,
}

impl Reading {
    fn at(&self, instant: Instant) -> Time {
        let elapsed = instant.saturating_duration_since(self.received);
        self.time + (elapsed - elapsed / 1_000_000 * DRIFT_PER_MILLION)
    }

    /// The better of this and a later reading that was asked for at `asked`.
    fn improved_by(self, later: Self, asked: Instant) -> Self {
        // Each reading is behind by the time that its answer took, so the one furthest ahead is the best.
        let was_set_back = self.at(asked) > later.time;
        if was_set_back || later.time > self.at(later.received) { later } else { self }
    }
}

impl Store {
    /// The database's time in whole milliseconds: a little behind it, and never ahead.
    pub fn now(&self) -> Time {
        let now = self.clock.borrow().at(Instant::now());
        now.duration_trunc(TimeDelta::milliseconds(1)).unwrap_or(now)
    }

    /// How long until the database's clock shows `time`.
    pub fn time_until(&self, time: Time) -> Duration {
        (time - self.clock.borrow().at(Instant::now())).to_std().unwrap_or_default()
    }

    /// Reads the database's clock again. Returns how far this machine's is ahead of it.
    pub async fn read_clock(&self) -> Result<TimeDelta> {
        Ok(self.check_up().await?.clock_offset)
    }

    /// Reads the database's clock again, and whether the server can run jobs. If not, every pool connects anew.
    pub async fn check_up(&self) -> Result<Checkup> {
        #[derive(sqlx::FromRow)]
        struct Row {
            now: Time,
            is_read_only: bool,
            logs_statements: bool,
        }
        let mut session = self.session().await?;
        let asked = Instant::now();
        let row: Row = session.one(CHECKUP).await?;
        let reading = Reading { time: row.now, received: Instant::now() };
        self.clock.send_modify(|best| *best = best.improved_by(reading, asked));
        let unfit = row.is_read_only.then_some(Unfit::ReadOnly).or(row.logs_statements.then_some(Unfit::StatementLog));
        self.pools.note_fitness(unfit.is_none());
        Ok(Checkup { clock_offset: Utc::now() - self.now(), unfit })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate_after(database_ms: i64, asked_ms: u64, received_ms: u64) -> i64 {
        let start = Instant::now();
        let after = |millis| start + Duration::from_millis(millis);
        let first = Reading { time: Time::UNIX_EPOCH + TimeDelta::seconds(100), received: start };
        let later =
            Reading { time: Time::UNIX_EPOCH + TimeDelta::milliseconds(database_ms), received: after(received_ms) };
        first.improved_by(later, after(asked_ms)).at(after(received_ms)).timestamp_millis()
    }

    #[test]
    fn a_slow_answer_does_not_set_the_clock_back() {
        assert_eq!(estimate_after(101_001, 1_000, 2_000), 101_999);
    }

    #[test]
    fn a_database_clock_that_jumps_is_followed_both_ways() {
        assert_eq!(estimate_after(50_000, 1_000, 1_001), 50_000);
        assert_eq!(estimate_after(150_000, 1_000, 1_001), 150_000);
    }
}
