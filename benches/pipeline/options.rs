//! What to measure, and at what size.

use std::fmt;
use std::path::PathBuf;

use chrono::TimeDelta;
use clap::{Parser, ValueEnum, value_parser};

/// Measures Tickline beside its peers, on a private MySQL and Kafka
#[derive(Parser)]
#[command(bin_name = "make bench ARGS=")]
pub(crate) struct Options {
    /// [default: all]
    workloads: Vec<Workload>,
    /// Separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    systems: Vec<System>,
    /// [default: 3, or 1 with --quick]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// Small and short: shows that everything works, and little else
    #[arg(long)]
    quick: bool,
    /// Offers Tickline this many runs a second, with no search and no early end, where a workload has no fixed rate
    #[arg(long, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub(crate) rate: Option<u32>,
    /// Starts the search of `sustained` at this rate, with no calibration
    #[arg(long, conflicts_with = "rate", value_name = "RATE", value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub(crate) from: Option<u32>,
    /// How long Tickline must hold a rate in `sustained` [default: 120, or 15 with --quick]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    seconds: Option<u32>,
    /// Gives the peers this many threads, in place of each workload's setting
    #[arg(long, value_parser = value_parser!(u32).range(1..=400))]
    pub(crate) peer_threads: Option<u32>,
    /// The program to measure [default: the one that Cargo built]
    #[arg(long, env = "TICKLINE_BENCH_BINARY", value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Makes this process the worker of a line.
    #[arg(long, hide = true)]
    pub(crate) worker: Option<String>,
    /// Cargo passes it.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

/// `java`, `python` and `go` are Tickline with a worker on that SDK, in place of the Rust one.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum System {
    Tickline,
    Java,
    Python,
    Go,
    FirstRelease,
    DbScheduler,
    Quartz,
    Ceiling,
}

impl System {
    pub(crate) fn is_sdk(self) -> bool {
        matches!(self, Self::Java | Self::Python | Self::Go)
    }
}

/// In the order of running. `idle` and `lines` are last because their many partitions stay in Kafka.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Workload {
    Sustained,
    Overload,
    Burst,
    Rush,
    Payloads,
    Steady,
    Immediate,
    Orders,
    History,
    Cost,
    Neighbour,
    Scale,
    Steps,
    Beside,
    Joining,
    Canary,
    Urgent,
    Tenants,
    Backlogs,
    Idle,
    Lines,
}

impl Workload {
    fn applies_to(self, system: System) -> bool {
        match self {
            _ if system.is_sdk() => matches!(self, Self::Burst | Self::Steady),
            Self::Beside | Self::Joining | Self::Canary | Self::Backlogs => {
                matches!(system, System::Tickline | System::FirstRelease)
            }
            _ if system == System::FirstRelease => false,
            Self::Sustained => true,
            Self::Burst | Self::Steady | Self::Immediate => system != System::Ceiling,
            Self::Orders => matches!(system, System::Tickline | System::DbScheduler),
            _ => system == System::Tickline,
        }
    }
}

pub(crate) struct Sizes {
    pub(crate) rounds: u32,
    /// The most short holds that look for the first rate of `sustained`.
    pub(crate) calibrations: u32,
    pub(crate) hold: TimeDelta,
    /// How long runs are kept while a rate is held, and so how long it takes for deletes to begin.
    pub(crate) retention: TimeDelta,
    pub(crate) warm_up: TimeDelta,
    /// For a peer's JIT compiler, which is busy for the first tens of thousands of runs. Kafka gets half.
    pub(crate) java_warm_up: TimeDelta,
    /// A round at 500 a second. Three span two of the half-minutes in which the scanner plans each job once.
    pub(crate) window: TimeDelta,
    /// A round of something flat: saturation, the ceiling, idling.
    pub(crate) short_window: TimeDelta,
    pub(crate) cost_window: TimeDelta,
    pub(crate) overload: TimeDelta,
    pub(crate) burst: u32,
    /// How many jobs have the largest payload.
    pub(crate) payloads: u32,
    pub(crate) orders_per_s: u32,
    /// The buffer pool beside a long history, which is four times as large.
    pub(crate) small_pool_mib: u32,
    pub(crate) immediate: u32,
    pub(crate) overdue: u32,
    pub(crate) stored: u32,
    pub(crate) lines: u32,
    pub(crate) steps: u32,
    /// How long runs that should start soon are waited for. A wait that reaches it is a lower bound.
    pub(crate) cap: TimeDelta,
    /// The short runs in a round of `beside` or `canary`.
    pub(crate) arrivals: u32,
    /// The backlog that a worker joins.
    pub(crate) grinding: u32,
    /// The backlog of `urgent` and `tenants`, and the larger one of `backlogs`.
    pub(crate) waiting: u32,
    /// The urgent runs in a round.
    pub(crate) urgent: u32,
    /// Short enough that a backlog of 1,000 does not run dry.
    pub(crate) backlog_window: TimeDelta,
}

const FULL: Sizes = Sizes {
    rounds: 3,
    calibrations: 3,
    hold: TimeDelta::seconds(120),
    retention: TimeDelta::seconds(10),
    warm_up: TimeDelta::seconds(6),
    java_warm_up: TimeDelta::seconds(30),
    window: TimeDelta::seconds(20),
    short_window: TimeDelta::seconds(6),
    cost_window: TimeDelta::seconds(30),
    overload: TimeDelta::seconds(60),
    burst: 100_000,
    payloads: 1_000,
    orders_per_s: 500,
    small_pool_mib: 2_048,
    immediate: 500,
    overdue: 1_000_000,
    stored: 5_000_000,
    lines: 500,
    steps: 50,
    cap: TimeDelta::seconds(30),
    arrivals: 40,
    grinding: 800,
    waiting: 100_000,
    urgent: 5,
    backlog_window: TimeDelta::seconds(9),
};

const QUICK: Sizes = Sizes {
    rounds: 1,
    calibrations: 1,
    hold: TimeDelta::seconds(15),
    retention: TimeDelta::seconds(3),
    warm_up: TimeDelta::seconds(1),
    java_warm_up: TimeDelta::seconds(3),
    window: TimeDelta::seconds(4),
    short_window: TimeDelta::seconds(3),
    cost_window: TimeDelta::seconds(4),
    overload: TimeDelta::seconds(10),
    burst: 5_000,
    payloads: 50,
    orders_per_s: 100,
    small_pool_mib: 128,
    immediate: 100,
    overdue: 100_000,
    stored: 100_000,
    lines: 50,
    steps: 10,
    cap: TimeDelta::seconds(15),
    arrivals: 20,
    grinding: 200,
    waiting: 10_000,
    urgent: 3,
    backlog_window: TimeDelta::seconds(6),
};

impl Options {
    pub(crate) fn agenda(&self) -> Vec<(Workload, System)> {
        let systems = chosen(&self.systems);
        let pairs = chosen(&self.workloads).into_iter().flat_map(|each| systems.iter().map(move |on| (each, *on)));
        pairs.filter(|(workload, system)| workload.applies_to(*system)).collect()
    }

    pub(crate) fn sizes(&self) -> Sizes {
        let sizes = if self.quick { QUICK } else { FULL };
        let hold = self.seconds.map_or(sizes.hold, |seconds| TimeDelta::seconds(seconds.into()));
        Sizes { rounds: self.rounds.unwrap_or(sizes.rounds), hold, ..sizes }
    }

    pub(crate) fn binary(&self) -> PathBuf {
        self.binary.clone().unwrap_or_else(|| env!("CARGO_BIN_EXE_tickline").into())
    }
}

fn chosen<T: ValueEnum + PartialEq>(named: &[T]) -> Vec<T> {
    T::value_variants().iter().filter(|each| named.is_empty() || named.contains(each)).cloned().collect()
}

fn write_name(value: &impl ValueEnum, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    out.write_str(value.to_possible_value().ok_or(fmt::Error)?.get_name())
}

impl fmt::Display for System {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(self, out)
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(self, out)
    }
}
