//! The figures of one system in one workload, round by round.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use chrono::TimeDelta;
use serde::Serialize;

use crate::load::Audit;
use crate::options::{System, Workload};
use crate::rules::{Spread, percentile, sorted};

pub(crate) const RUNS_PER_S: &str = "runs_per_s";
pub(crate) const P50: &str = "p50_ms";
pub(crate) const P99: &str = "p99_ms";
pub(crate) const MAX: &str = "max_ms";
pub(crate) const PEAK_RSS: &str = "peak_rss_mib";
pub(crate) const STATEMENTS_PER_S: &str = "statements_per_s";
pub(crate) const CORE_PERCENT: &str = "core_percent";
/// The processor time of all processes together.
pub(crate) const CPU: &str = "cpu_us_per_run";
/// The latency of the application's own statements.
pub(crate) const APP_P99: &str = "app_p99_ms";
/// In `history`, the processor time of an order.
pub(crate) const ORDERS_CPU: &str = "orders_cpu_us";
pub(crate) const THREADS: &str = "threads";
pub(crate) const DESCRIPTORS: &str = "descriptors";
/// From a worker's being online to its first start.
pub(crate) const FIRST_START: &str = "first_start_ms";
/// The slot time on offer until a backlog ended, over the time that its handlers took.
pub(crate) const STRETCH: &str = "slot_time_ratio";
pub(crate) const BIG_TENANT_STARTS: &str = "big_tenant_starts";
pub(crate) const QUEUED_ROWS: &str = "queued_rows_per_release";
pub(crate) const THROTTLED_ROWS: &str = "throttled_rows_per_release";
/// How many runs waited in MySQL when the first round began.
pub(crate) const WAITING: &str = "waiting";
/// How many runs were still waited for at the cap. With any, the round's figures are lower bounds.
pub(crate) const CUT_OFF: &str = "cut_off_runs";
/// Every result has these, if only as nulls.
pub(crate) const HEADLINE: [&str; 5] = [RUNS_PER_S, P50, P99, MAX, PEAK_RSS];

#[derive(Clone, Default, Serialize)]
pub(crate) struct Round {
    #[serde(flatten)]
    pub(crate) figures: BTreeMap<String, f64>,
    /// Why the round's rate was not held. Such a round is no part of the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fell_behind: Option<&'static str>,
}

impl Round {
    pub(crate) fn set(&mut self, name: &str, value: impl Into<Option<f64>>) {
        match value.into() {
            Some(value) => self.figures.insert(name.to_owned(), (value * 1e3).round() / 1e3),
            None => self.figures.remove(name),
        };
    }

    pub(crate) fn set_lateness(&mut self, lateness: impl Iterator<Item = TimeDelta>) {
        let ms = sorted(lateness.map(|late| late.as_seconds_f64() * 1e3));
        for (name, share) in [(P50, 0.5), (P99, 0.99), (MAX, 1.0)] {
            self.set(name, percentile(&ms, share));
        }
    }
}

impl fmt::Display for Round {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(work) = self.fell_behind {
            write!(out, "NOT HELD ({work} fell behind) ")?;
        }
        let others = self.figures.keys().map(String::as_str).filter(|name| !HEADLINE.contains(name));
        let figure = |name: &str| Some(format!("{name}={}", number(*self.figures.get(name)?)));
        out.write_str(&HEADLINE.into_iter().chain(others).filter_map(figure).collect::<Vec<_>>().join(" "))
    }
}

pub(crate) struct Measurement {
    pub(crate) system: System,
    pub(crate) workload: Workload,
    pub(crate) rounds: Vec<Round>,
    /// What the rounds are compared with: the quiet line alone, or the smaller stock of jobs or backlog.
    pub(crate) baseline: Vec<Round>,
    /// Over all that ran, warm-ups and rates that were not held included.
    pub(crate) audit: Audit,
    pub(crate) error: Option<String>,
}

impl Measurement {
    pub(crate) fn new(system: System, workload: Workload) -> Self {
        Self { system, workload, rounds: Vec::new(), baseline: Vec::new(), audit: Audit::default(), error: None }
    }

    pub(crate) fn add(&mut self, round: Round) {
        println!("  round {}: {round}", self.rounds.len() + 1);
        self.rounds.push(round);
    }

    /// Adds a round that gave up on `cut_off` runs. They count as lost, except that the first release is known to
    /// take longer than the cap.
    pub(crate) fn add_capped(&mut self, mut round: Round, cut_off: usize) {
        round.set(CUT_OFF, cut_off as f64);
        self.add(round);
        if self.system != System::FirstRelease {
            self.count(Audit { lost: cut_off, duplicated: 0 });
        }
    }

    pub(crate) fn count(&mut self, Audit { lost, duplicated }: Audit) {
        if lost + duplicated > 0 {
            println!("  {lost} LOST, {duplicated} DUPLICATED");
        }
        self.audit = Audit { lost: self.audit.lost + lost, duplicated: self.audit.duplicated + duplicated };
    }

    pub(crate) fn keep_as_baseline(&mut self) {
        println!("  that was the baseline");
        self.baseline = std::mem::take(&mut self.rounds);
    }

    pub(crate) fn summary(&self) -> Summary<'_> {
        let is_search =
            self.system == System::Tickline && matches!(self.workload, Workload::Sustained | Workload::History);
        Summary::of(&self.rounds, is_search)
    }

    pub(crate) fn baseline_summary(&self) -> Summary<'_> {
        Summary::of(&self.baseline, false)
    }
}

/// Rounds, taken together.
pub(crate) struct Summary<'a> {
    rounds: Vec<&'a Round>,
    /// The round that held the highest rate, where the rounds are a search and a median would mean nothing.
    best: Option<&'a Round>,
}

impl<'a> Summary<'a> {
    fn of(rounds: &'a [Round], is_search: bool) -> Self {
        let rounds: Vec<&Round> = rounds.iter().filter(|round| round.fell_behind.is_none()).collect();
        let rate = |round: &Round| round.figures.get(RUNS_PER_S).copied().unwrap_or_default();
        Self { best: rounds.iter().copied().filter(|_| is_search).max_by(|a, b| rate(a).total_cmp(&rate(b))), rounds }
    }

    pub(crate) fn names(&self) -> BTreeSet<&'a str> {
        self.rounds.iter().flat_map(|round| round.figures.keys()).map(String::as_str).collect()
    }

    pub(crate) fn spread(&self, name: &str) -> Option<Spread> {
        Spread::of(self.rounds.iter().filter_map(|round| round.figures.get(name).copied()))
    }

    /// The median; but the highest of peaks of memory, and the best round's figure in a search.
    pub(crate) fn figure(&self, name: &str) -> Option<f64> {
        match self.best {
            _ if name == PEAK_RSS => Some(self.spread(name)?.max),
            Some(best) => best.figures.get(name).copied(),
            None => Some(self.spread(name)?.median),
        }
    }
}

/// With at least three significant digits, down to 1.
pub(crate) fn number(value: f64) -> String {
    let decimals = usize::from(value.abs() < 100.0) + usize::from(value.abs() < 10.0);
    format!("{value:.decimals$}")
}
