//! The daylight-saving rule against a model that watches a zone's clock minute by minute.

use chrono::{DateTime, NaiveDateTime, Offset, TimeDelta, Timelike, Utc};
use proptest::prelude::*;
use tickline_core::schedule::{Schedule, Zone};

use crate::{any_zone, named, seeded, time, upcoming};

const MINUTE: TimeDelta = TimeDelta::minutes(1);
const DAY: TimeDelta = TimeDelta::days(1);

struct Pattern {
    text: &'static str,
    follows_elapsed_time: bool,
    matches: fn(u32, u32) -> bool,
}

const PATTERNS: [Pattern; 8] = [
    Pattern { text: "30 2 * * *", follows_elapsed_time: false, matches: |h, m| (h, m) == (2, 30) },
    Pattern { text: "0 0 * * *", follows_elapsed_time: false, matches: |h, m| (h, m) == (0, 0) },
    Pattern {
        text: "0,45,59 23,0-3 * * *",
        follows_elapsed_time: false,
        matches: |h, m| !(4..23).contains(&h) && [0, 45, 59].contains(&m),
    },
    Pattern { text: "10 1-23/2 * * *", follows_elapsed_time: false, matches: |h, m| h % 2 == 1 && m == 10 },
    Pattern { text: "*/20 0,2 * * *", follows_elapsed_time: true, matches: |h, m| [0, 2].contains(&h) && m % 20 == 0 },
    Pattern { text: "15 */2 * * *", follows_elapsed_time: true, matches: |h, m| h % 2 == 0 && m == 15 },
    Pattern { text: "0,59 0-23 * * *", follows_elapsed_time: true, matches: |_, m| m == 0 || m == 59 },
    Pattern { text: "*/7 * * * *", follows_elapsed_time: true, matches: |_, m| m % 7 == 0 },
];

fn minutes(from: DateTime<Utc>, to: DateTime<Utc>) -> impl Iterator<Item = DateTime<Utc>> {
    (1..=(to - from).num_minutes()).map(move |n| from + TimeDelta::minutes(n))
}

/// A fixed time fires when the clock first reaches or passes it; the other kind whenever the clock shows it.
fn model(pattern: &Pattern, zone: &Zone, from: DateTime<Utc>, to: DateTime<Utc>) -> Vec<DateTime<Utc>> {
    let matches = |shown: NaiveDateTime| (pattern.matches)(shown.hour(), shown.minute());
    let mut reached = zone.clock_at(from).naive_local();
    let fires = |now: &DateTime<Utc>| {
        let shown = zone.clock_at(*now).naive_local();
        let mut passed = false;
        while reached < shown {
            reached += MINUTE;
            passed |= matches(reached);
        }
        if pattern.follows_elapsed_time { matches(shown) } else { passed }
    };
    minutes(from, to).filter(fires).collect()
}

/// The UTC days of `year` on which the zone's offset changes.
fn changes(zone: &Zone, year: i32) -> Vec<DateTime<Utc>> {
    let offset = |at: DateTime<Utc>| zone.clock_at(at).offset().fix();
    let start = time(&format!("{year}-01-01T00:00:00Z"));
    (0..366).map(|n| start + DAY * n).filter(|day| offset(*day) != offset(*day + DAY)).collect()
}

fn check(pattern: &Pattern, zone: &Zone, day: DateTime<Utc>) {
    let (from, to) = (day - DAY, day + DAY * 3);
    let schedule = Schedule::parse(pattern.text, None).unwrap();
    let expected = model(pattern, zone, from, to);
    let found: Vec<_> = upcoming(&schedule, zone, from).take_while(|at| *at <= to).collect();
    assert_eq!(found, expected, "{} in {zone}", pattern.text);

    // A search may begin anywhere, not only on an occurrence: on the quarter hours, where clocks change, and just before.
    for at in minutes(day, day + DAY).skip(14).step_by(15).flat_map(|at| [at - TimeDelta::seconds(1), at]) {
        let (past, future) = expected.split_at(expected.partition_point(|fire| *fire <= at));
        assert_eq!(schedule.next_after(at, zone, None).as_ref(), future.first(), "{} in {zone} at {at}", pattern.text);
        if at.minute() == 0 {
            assert_eq!(schedule.latest_between(from + MINUTE, at, zone, None).as_ref(), past.last(), "{zone} at {at}");
        }
    }
}

#[test]
fn the_rule_holds_for_the_oddest_clock_changes() {
    let odd = [
        (named("Australia/Lord_Howe"), 2026), // half an hour
        (named("Antarctica/Troll"), 2026),    // two hours
        (named("America/Havana"), 2026),      // at midnight
        (named("America/St_Johns"), 2006),    // a minute past midnight, back into the day before
        (named("Pacific/Chatham"), 2026),     // at 02:45
        (named("Pacific/Apia"), 2011),        // a whole day skipped
        (named("Asia/Kathmandu"), 1985),      // a quarter of an hour, for good
    ];
    for (ref zone, year) in odd {
        let days = changes(zone, year);
        assert!(!days.is_empty(), "{zone} in {year}");
        for day in days {
            PATTERNS.iter().for_each(|pattern| check(pattern, zone, day));
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_rule_holds_in_any_zone(ref zone in any_zone(), year in 1980..2040, pattern in 0..PATTERNS.len()) {
        let days = changes(zone, year);
        for day in if days.is_empty() { vec![time(&format!("{year}-06-01T00:00:00Z"))] } else { days } {
            check(&PATTERNS[pattern], zone, day);
        }
    }
}
