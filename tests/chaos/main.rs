//! The fault harness: real processes under load, a seeded schedule of faults, and a checker.
//!
//! `docs/reliability.md` has the method. `make chaos` runs the same two tests as `make test`, at a larger size.

mod bulk;
mod calendars;
mod check;
mod database;
mod database_time;
mod editor;
mod election;
mod evidence;
mod faults;
mod fleet;
mod flood;
mod host;
mod job;
mod journal;
mod kafka_faults;
mod kind;
mod ledger;
mod load;
mod locker;
mod mysql_faults;
mod operator;
mod priority;
mod probes;
mod proxy;
mod report;
mod request;
mod rust_line;
mod schedule;
mod sdk;
mod servers;
mod skew;
mod small_line;
mod sockets;
mod steps;
mod timed;
mod timings;
mod trial;
mod waves;
mod worker;

use std::sync::{LazyLock, Mutex, PoisonError};

use schedule::{Kind, Mode};
use trial::Settings;

/// The test that this executable is asked for when it is started again as a worker.
const WORKER_ENTRY: &str = "faults_under_load_break_no_promise";

#[test]
fn faults_under_load_break_no_promise() {
    if worker::is_wanted() {
        worker::main();
    }
    let only = schedule::named(&std::env::var("CHAOS_ONLY").unwrap_or_default());
    let only = &*only.unwrap_or_else(|error| panic!("CHAOS_ONLY: {error}")).leak();
    let is_light = match std::env::var("CHAOS_LOAD").unwrap_or_default().as_str() {
        "" | "full" => false,
        "light" => true,
        other => panic!("CHAOS_LOAD is {other:?}; give full or light"),
    };
    let needs_no_sdk = !only.is_empty() && !only.iter().any(|kind| matches!(kind, Kind::OnSdk(..)));
    assert!(!is_light || needs_no_sdk, "the light load has only Rust workers; name faults in CHAOS_ONLY, none on-sdk");
    let faults = if only.is_empty() { number("CHAOS_FAULTS", 18) } else { only.len() };
    let runs = if only.is_empty() { number("CHAOS_RUNS", 1_000) } else { 0 };
    run(Settings { mode: Mode::Faults, seed: number("CHAOS_SEED", 1), faults, runs, only, is_light });
}

#[test]
fn graceful_restarts_and_scaling_double_no_run() {
    let (faults, runs) = (number("CHAOS_GRACEFUL_FAULTS", 12), number("CHAOS_GRACEFUL_RUNS", 500));
    run(Settings { mode: Mode::Graceful, seed: number("CHAOS_SEED", 1), faults, runs, only: &[], is_light: false });
}

fn run(settings: Settings) {
    // Each trial has servers of its own, and two at once would starve a small machine.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    static WORKERS: LazyLock<anyhow::Result<()>> = LazyLock::new(sdk::build_workers);
    if !settings.is_light {
        WORKERS.as_ref().unwrap_or_else(|error| panic!("{error:#}"));
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let dir = settings.dir();
    let findings = runtime.block_on(trial::run(settings)).unwrap_or_else(|error| panic!("{error:#}; see {dir:?}"));
    assert!(findings == 0, "{findings} findings; see {dir:?}");
}

fn number<T: std::str::FromStr>(variable: &str, default: T) -> T {
    let Ok(text) = std::env::var(variable) else { return default };
    text.parse().unwrap_or_else(|_| panic!("{variable} is {text:?}; give a whole number"))
}
