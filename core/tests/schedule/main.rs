//! Schedules, durations and calendars, through their public API.

mod calendars;
mod cases;
mod clock_changes;
mod durations;
mod errors;
mod oracle;
mod properties;
mod recurrence;
mod rules;
mod working_days;
mod zones;

use chrono::{DateTime, Utc};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed};
use tickline_core::schedule::{Schedule, Zone, ZoneData, parse_timezone};

fn time(text: &str) -> DateTime<Utc> {
    text.parse().unwrap()
}

fn named(zone: &str) -> Zone {
    parse_timezone(zone).unwrap()
}

fn any_zone() -> impl Strategy<Value = Zone> {
    proptest::sample::select(ZoneData::in_use().names().collect::<Vec<_>>()).prop_map(named)
}

fn upcoming(schedule: &Schedule, zone: &Zone, after: DateTime<Utc>) -> impl Iterator<Item = DateTime<Utc>> {
    std::iter::successors(Some(after), move |last| schedule.next_after(*last, zone, None)).skip(1)
}

/// The same cases on every run. `PROPTEST_CASES` asks for more of them.
fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
