//! The fault harness: real processes under load, a seeded schedule of faults, and a checker.
//!
//! `docs/reliability.md` has the method. `make chaos` runs the same two tests as `make test`, at a larger size.

mod check;
mod editor;
mod evidence;
mod faults;
mod fleet;
mod job;
mod journal;
mod ledger;
mod load;
mod priority;
mod probes;
mod proxy;
mod report;
mod schedule;
mod sdk;
mod skew;
mod small_line;
mod steps;
mod trial;
mod worker;

use std::sync::{LazyLock, Mutex, PoisonError};

use schedule::Mode;
use trial::Settings;

/// The test that this executable is asked for when it is started again as a worker.
const WORKER_ENTRY: &str = "faults_under_load_break_no_promise";

#[test]
fn faults_under_load_break_no_promise() {
    if worker::is_wanted() {
        worker::main();
    }
    let (faults, runs) = (number("CHAOS_FAULTS", 18), number("CHAOS_RUNS", 1_000));
    run(Settings { mode: Mode::Faults, seed: number("CHAOS_SEED", 1), faults, runs });
}

#[test]
fn graceful_restarts_and_scaling_double_no_run() {
    let (faults, runs) = (number("CHAOS_GRACEFUL_FAULTS", 12), number("CHAOS_GRACEFUL_RUNS", 500));
    run(Settings { mode: Mode::Graceful, seed: number("CHAOS_SEED", 1), faults, runs });
}

fn run(settings: Settings) {
    // Each trial has servers of its own, and two at once would starve a small machine.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    static WORKERS: LazyLock<anyhow::Result<()>> = LazyLock::new(sdk::build_workers);
    WORKERS.as_ref().unwrap_or_else(|error| panic!("{error:#}"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let dir = settings.dir();
    let findings = runtime.block_on(trial::run(settings)).unwrap_or_else(|error| panic!("{error:#}; see {dir:?}"));
    assert!(findings == 0, "{findings} findings; see {dir:?}");
}

fn number<T: std::str::FromStr>(variable: &str, default: T) -> T {
    let Ok(text) = std::env::var(variable) else { return default };
    text.parse().unwrap_or_else(|_| panic!("{variable} is {text:?}; give a whole number"))
}
