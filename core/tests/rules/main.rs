//! Seeded property tests of the pure rules.

mod admission;
mod attempts;
mod conditions;
mod deadlines;
mod graphs;
mod heartbeats;
mod pacing;
mod planning;
mod queues;
mod requests;

use chrono::TimeDelta;
use proptest::test_runner::{Config, RngSeed};
use tickline_core::Time;
use tickline_core::definition::{Definition, JobId};
use tickline_core::job::Version;

fn seeded() -> Config {
    Config { cases: 256, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// This many seconds after a midnight in 2030.
fn time(seconds: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::seconds(1_893_974_400 + seconds)
}

/// A version of the job `l/j`, whose handler is `work`.
fn version(number: u32, definition: Definition) -> Version {
    let (id, definition) = (JobId::new("l", "j"), Definition { handler: "work".into(), ..definition });
    let hash = definition.hash(&id);
    Version::new(id, number, hash, definition).unwrap()
}
