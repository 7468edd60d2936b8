//! What Tickline aims for, each from figures of the same run.

use std::fmt;

use crate::figures::{
    APP_P99, BIG_TENANT_STARTS, CORE_PERCENT, CPU, FIRST_START, MAX, ORDERS_CPU, P50, P99, PEAK_RSS, QUEUED_ROWS,
    RUNS_PER_S, STATEMENTS_PER_S, STRETCH, THREADS, THROTTLED_ROWS, number,
};
use crate::options::System::{Ceiling, DbScheduler, Go, Java, Python, Quartz, Tickline};
use crate::options::Workload::{
    Backlogs, Beside, Burst, Canary, History, Idle, Immediate, Joining, Lines, Neighbour, Orders, Overload, Rush,
    Scale, Steady, Steps, Sustained, Tenants, Urgent,
};
use crate::report::Report;

#[derive(Clone, Copy)]
enum Bound {
    AtLeast(f64),
    AtMost(f64),
    Under(f64),
}

impl Bound {
    fn is_met_by(self, value: f64) -> bool {
        match self {
            Self::AtLeast(bound) => value >= bound,
            Self::AtMost(bound) => value <= bound,
            Self::Under(bound) => value < bound,
        }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(bound) => write!(out, "≥ {bound}"),
            Self::AtMost(bound) => write!(out, "≤ {bound}"),
            Self::Under(bound) => write!(out, "< {bound}"),
        }
    }
}

/// Leaves out the targets whose figures were not measured.
pub(crate) fn print(report: &Report) {
    use Bound::{AtLeast, AtMost, Under};
    let own = |workload, name| report.figure(Tickline, workload, name);
    let worst = |workload, name| Some(report.find(Tickline, workload)?.summary().spread(name)?.max);
    let to_peer = |peer, workload, name| Some(own(workload, name)? / report.figure(peer, workload, name)?);
    let to_baseline =
        |workload, name| Some(own(workload, name)? / report.find(Tickline, workload)?.baseline_summary().figure(name)?);
    let ratio = |over: Option<f64>, under: Option<f64>| Some(over? / under?);
    let to_sustained = |workload| ratio(own(workload, RUNS_PER_S), own(Sustained, RUNS_PER_S));
    let to_rust = |sdk, workload, name| ratio(report.figure(sdk, workload, name), own(workload, name));
    // Every round counts here, since a rate that was not held is a backlog too.
    let rounds = report.measurements.iter().filter(|each| each.system == Tickline).flat_map(|each| &each.rounds);
    let peak = rounds.filter_map(|round| round.figures.get(PEAK_RSS).copied()).max_by(f64::total_cmp);
    let targets = [
        ("sustained: rate ÷ db-scheduler's", to_peer(DbScheduler, Sustained, RUNS_PER_S), AtLeast(3.0)),
        ("sustained: rate ÷ Quartz's", to_peer(Quartz, Sustained, RUNS_PER_S), AtLeast(25.0)),
        ("sustained: rate ÷ the ceiling", to_peer(Ceiling, Sustained, RUNS_PER_S), AtLeast(0.6)),
        ("overload: rate ÷ sustained", to_sustained(Overload), AtLeast(0.9)),
        ("history: rate ÷ sustained", to_sustained(History), AtLeast(0.8)),
        ("history: orders a core ÷ those with none", ratio(own(Orders, CPU), own(History, ORDERS_CPU)), AtLeast(0.8)),
        ("orders: processor time ÷ db-scheduler's", to_peer(DbScheduler, Orders, CPU), AtMost(1.25)),
        ("orders: the application's p99 ÷ db-scheduler's", to_peer(DbScheduler, Orders, APP_P99), AtMost(1.25)),
        ("burst: p99 ÷ db-scheduler's", to_peer(DbScheduler, Burst, P99), AtMost(0.05)),
        (
            "rush: p99 ÷ db-scheduler's burst",
            ratio(own(Rush, P99), report.figure(DbScheduler, Burst, P99)),
            AtMost(0.05),
        ),
        ("steady: p99 ÷ db-scheduler's", to_peer(DbScheduler, Steady, P99), AtMost(0.5)),
        ("immediate: p99 ÷ db-scheduler's", to_peer(DbScheduler, Immediate, P99), AtMost(0.35)),
        ("neighbour: p99 ÷ that alone", to_baseline(Neighbour, P99), AtMost(10.0)),
        ("scale: p99 ÷ that with a tenth of the jobs", to_baseline(Scale, P99), AtMost(1.25)),
        ("scale: memory ÷ that with a tenth of the jobs", to_baseline(Scale, PEAK_RSS), AtMost(1.25)),
        ("steady: memory ÷ db-scheduler's", to_peer(DbScheduler, Steady, PEAK_RSS), Under(0.5)),
        ("any workload: peak memory, MiB", peak, Under(256.0)),
        ("idle: SQL statements a second", own(Idle, STATEMENTS_PER_S), Under(50.0)),
        ("idle: % of a core", own(Idle, CORE_PERCENT), Under(3.0)),
        ("steps: median from a parent's end to its child's start, ms", own(Steps, P50), Under(50.0)),
        ("beside: p99 wait, ms", own(Beside, P99), Under(1_000.0)),
        ("joining: from online to the first start, ms", own(Joining, FIRST_START), Under(1_000.0)),
        ("joining: slot time ÷ handler time", own(Joining, STRETCH), AtMost(1.15)),
        ("canary: p99 wait, ms", own(Canary, P99), Under(1_000.0)),
        ("urgent: worst wait after a slot came free, ms", worst(Urgent, MAX), Under(1_000.0)),
        ("tenants: most starts of the big tenant meanwhile", worst(Tenants, BIG_TENANT_STARTS), Under(500.0)),
        ("backlogs: queued, rows a release ÷ those with 1,000", to_baseline(Backlogs, QUEUED_ROWS), AtMost(2.0)),
        ("backlogs: throttled, rows a release ÷ those with 1,000", to_baseline(Backlogs, THROTTLED_ROWS), AtMost(2.0)),
        ("lines: threads", own(Lines, THREADS), Under(100.0)),
        ("lines: the quiet line's worst lateness, ms", own(Lines, MAX), Under(250.0)),
        ("steady: Java's p99 ÷ Rust's", to_rust(Java, Steady, P99), AtMost(1.5)),
        ("steady: Python's p99 ÷ Rust's", to_rust(Python, Steady, P99), AtMost(1.5)),
        ("steady: Go's p99 ÷ Rust's", to_rust(Go, Steady, P99), AtMost(1.5)),
        ("burst: Java's rate ÷ Rust's", to_rust(Java, Burst, RUNS_PER_S), AtLeast(0.7)),
        ("burst: Go's rate ÷ Rust's", to_rust(Go, Burst, RUNS_PER_S), AtLeast(0.7)),
        ("burst: Python's runs a second", report.figure(Python, Burst, RUNS_PER_S), AtLeast(1_000.0)),
    ];
    println!("\n| Target | Wanted | Measured | Outcome |\n|---|---|---|---|");
    for (title, value, bound) in targets {
        if let Some(value) = value {
            let shown = if value < 1.0 { format!("{value:.3}") } else { number(value) };
            println!("| {title} | {bound} | {shown} | {} |", if bound.is_met_by(value) { "met" } else { "missed" });
        }
    }
}
