//! A line's budget of runs in the delay buckets, so that its flood waits in MySQL and not in front of other lines.

use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::TimeDelta;
use tickline_core::Time;
use tickline_store::Store;

/// With this many runs in the buckets, a line plans only what is near.
const ALL_RUNS: usize = 300_000;
/// With this many runs overdue, it plans nothing until they are through.
const DUE_RUNS: usize = 25_000;
/// Fewer are enough while results are being recorded: planning would then take the database's time from that.
const DUE_RUNS_BESIDE_RESULTS: usize = 5_000;
const OVERDUE_FOR: TimeDelta = TimeDelta::milliseconds(1_500);
/// Counting reads an index entry for each run, so the whole is counted seldom.
const RECOUNT_ALL: Duration = Duration::from_secs(5);
const RECOUNT_DUE: Duration = Duration::from_millis(250);
/// Or the count would take much of a slow database's time from the very runs that it waits for.
const REST_PER_COUNT: u32 = 20;
/// Other scanners spend from the same budget.
const RECOUNT_AFTER_RUNS: usize = 1_000;
/// A burst that comes due while it is being planned may go on for this many runs without a count, or its end would wait
/// for the results of its beginning.
const OVERDRAFT_RUNS: usize = 50_000;
/// Runs that are later than this are a backlog, and no burst.
const JUST_DUE_FOR: TimeDelta = TimeDelta::seconds(10);

#[derive(Clone, Default)]
pub(crate) struct Budget {
    spent_since_count: usize,
    /// The last batch made runs, and all had just come due.
    is_in_burst: bool,
    all: usize,
    all_counted: Option<Instant>,
    held_until: Option<Instant>,
}

impl Budget {
    pub(crate) const SHORT_HORIZON: TimeDelta = TimeDelta::seconds(10);

    /// How far ahead the line may plan now, if at all.
    pub(crate) async fn horizon(&mut self, store: &Store, line: &str, wanted: TimeDelta) -> Result<Option<TimeDelta>> {
        let has_spent = self.must_count();
        let began = Instant::now();
        if self.held_until.is_some_and(|until| began < until) {
            return Ok(None);
        } else if has_spent && is_behind(store, line).await? {
            self.held_until = Some(Instant::now() + (began.elapsed() * REST_PER_COUNT).clamp(RECOUNT_DUE, RECOUNT_ALL));
            return Ok(None);
        }
        if (has_spent || self.all >= ALL_RUNS) && self.all_counted.is_none_or(|at| at.elapsed() >= RECOUNT_ALL) {
            self.all = store.count_sent(line, ALL_RUNS).await?;
            self.all_counted = Some(Instant::now());
        }
        if has_spent {
            self.spent_since_count = 0;
        }
        Ok(Some(if self.all >= ALL_RUNS { wanted.min(Self::SHORT_HORIZON) } else { wanted }))
    }

    /// Jobs count even if they made no run: bringing a burst's rows up to date must not slow its release.
    pub(crate) fn spend(&mut self, jobs: usize, mut releases: impl ExactSizeIterator<Item = Time>, now: Time) {
        let runs = releases.len();
        self.spent_since_count += jobs.max(runs);
        self.all += runs;
        self.is_in_burst = runs > 0 && releases.all(|at| (now - JUST_DUE_FOR..=now).contains(&at));
    }

    fn must_count(&self) -> bool {
        self.spent_since_count >= if self.is_in_burst { OVERDRAFT_RUNS } else { RECOUNT_AFTER_RUNS }
    }
}

async fn is_behind(store: &Store, line: &str) -> Result<bool> {
    let since = store.now() - OVERDUE_FOR;
    let runs = if store.has_succeeded_since(line, since).await? { DUE_RUNS_BESIDE_RESULTS } else { DUE_RUNS };
    Ok(store.is_behind(line, runs, since).await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many batches of 500 jobs are planned before a count, if each has runs that are due after `seconds`.
    fn batches_before_a_count(seconds: &[i64]) -> usize {
        let (mut budget, now) = (Budget::default(), Time::UNIX_EPOCH);
        let spend = |_: &usize| {
            budget.spend(500, seconds.iter().map(|seconds| now + TimeDelta::seconds(*seconds)), now);
            budget.must_count()
        };
        (1..1_000).find(spend).unwrap()
    }

    #[test]
    fn only_a_burst_that_has_just_come_due_may_overdraw_and_only_so_far() {
        assert_eq!(batches_before_a_count(&[0, -10]), 100);
        for others in [&[][..], &[1], &[-11], &[0, 30]] {
            assert_eq!(batches_before_a_count(others), 2, "{others:?}");
        }
    }
}
