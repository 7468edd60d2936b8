//! Schedules with their fire times, time zones, and durations.

use chrono::TimeDelta;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::Value;
use tickline_core::schedule::{Dialect, Schedule, parse_timezone};
use tickline_core::{Time, duration};

use crate::campaign::{Campaign, unless_refused};

const ZONES: [&str; 7] =
    ["UTC", "America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "Pacific/Apia", "GMT+18:00", "GMT-18:00"];
/// Around changes of those zones' clocks, and at the ends of what can be stored or written.
const TIMES: [&str; 12] = [
    "2027-03-14T06:59:59.999Z",
    "2027-10-31T00:30:00Z",
    "2027-11-07T06:10:00Z",
    "2028-02-29T23:59:59Z",
    "2011-12-30T09:59:59Z",
    "2016-12-31T23:59:60.5Z",
    "1970-01-01T00:00:00Z",
    "2038-01-19T03:14:07Z",
    "0000-01-01T00:00:00Z",
    "9999-12-31T23:59:58Z",
    "-262143-01-01T00:00:00Z",
    "+262142-12-31T23:59:59.999Z",
];
const RULES: [&str; 9] = [
    "RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,FR;BYHOUR=9;WKST=SU",
    "RRULE:FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1",
    "RRULE:FREQ=MONTHLY;BYDAY=2FR,-1SU;COUNT=10",
    "RRULE:FREQ=YEARLY;BYWEEKNO=1,-1;BYDAY=MO",
    "RRULE:FREQ=YEARLY;BYYEARDAY=1,100,-1;UNTIL=20401231T170000Z",
    "RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=28,-1;UNTIL=20401231",
    "RRULE:FREQ=HOURLY;INTERVAL=5;BYMINUTE=0,30",
    "RRULE:FREQ=MINUTELY;INTERVAL=15;BYHOUR=1,2,3",
    "RRULE:FREQ=SECONDLY;INTERVAL=20;BYSECOND=0,20",
];

/// Each fire time is after the last, and the search backwards finds the same.
fn check(input: &[u8], random: &mut StdRng) -> bool {
    let text = String::from_utf8_lossy(input);
    let dialect =
        *[None, None, Some(Dialect::Unix), Some(Dialect::Quartz), Some(Dialect::Spring)].choose(random).unwrap();
    let zone = parse_timezone(ZONES.choose(random).unwrap()).unwrap();
    let mut time = || TIMES.choose(random).unwrap().parse::<Time>().unwrap();
    let (start, mut after) = (time(), time());
    let start = random.random_ratio(3, 4).then_some(start);
    if let Some(plain) = Schedule::quartz_reading(&text) {
        assert_eq!(Schedule::quartz_reading(&plain), None, "Quartz reads {text:?} as {plain:?}, and that otherwise");
    }
    let Some(schedule) = unless_refused(Schedule::parse_from(&text, dialect, &zone, start)) else { return false };
    for _ in 0..3 {
        let Some(next) = schedule.next_after(after, &zone, start) else { break };
        let case = format!("{text:?} as {dialect:?} in {zone} from {start:?}, after {after}");
        assert!(next > after, "{case}: {next}");
        if !matches!(schedule, Schedule::FixedDelay(_)) && next >= Time::UNIX_EPOCH {
            assert_eq!(schedule.latest_between(after, next, &zone, start), Some(next), "{case}");
            let before = schedule.latest_between(after, next - TimeDelta::nanoseconds(1), &zone, start);
            assert!(before.is_none_or(|before| before <= after), "{case}: {before:?} is before {next}");
        }
        after = next;
    }
    true
}

#[test]
fn any_cron_expression_is_refused_or_fires_in_order() {
    let cases = include_str!("../../core/tests/cron-cases.jsonl").lines();
    let corpus =
        cases.filter_map(|case| Some(serde_json::from_str::<Value>(case).unwrap()["expr"].as_str()?.to_owned()));
    let tokens = "*|?|L|W|LW|L-30W|#|#5|/|-|,|*/|5L|SUN|sat|FRI-MON|THURSDAY|JAN|DEC/3|H|~|TZ=|cron(|)|1970-2199";
    Campaign::new("cron", 3_000, corpus, tokens).run(check);
}

#[test]
fn any_recurrence_rule_is_refused_or_fires_in_order() {
    let tokens = "YEARLY|MONTHLY|WEEKLY|DAILY|HOURLY|SECONDLY|BYSETPOS|BYWEEKNO|BYYEARDAY|BYMONTHDAY|BYEASTER|BYMONTH|\
                  INTERVAL=65535|COUNT=3|UNTIL=99991231|BYDAY=53MO|BYDAY=-5FR|BYSETPOS=366|BYSECOND=60|WKST=TH|DTSTART";
    Campaign::new("rules", 600, RULES, tokens).run(check);
}

#[test]
fn any_interval_or_macro_is_refused_or_fires_in_order() {
    let corpus = ["@every 90s", "@every 100ms", "@every 1d 2h30m", "@fixed_delay 5m", "@daily", "@hourly", "@yearly"];
    Campaign::new("intervals", 3_000, corpus, "@every|@fixed_delay|@reboot|@weekly|ms|s|m|h|d|36525d").run(check);
}

#[test]
fn any_zone_is_refused_or_keeps_its_name() {
    Campaign::new("zones", 300, ZONES, "Etc/GMT|GMT|UTC|+|-|:00|/|../|posix/|Asia|CST").run(|input, _| {
        let name = String::from_utf8_lossy(input);
        unless_refused(parse_timezone(&name)).inspect(|zone| assert_eq!(zone.name(), name)).is_some()
    });
}

#[test]
fn any_duration_is_refused_or_reads_back_as_it_is_printed() {
    let corpus = ["500ms", "30s", "1h30m", "7d", " 1d 2h 3m 4s 5ms ", "36525d"];
    Campaign::new("durations", 10_000, corpus, "ms|s|m|h|d|M|w|.| ").run(|input, _| {
        let Some(length) = unless_refused(duration::parse(&String::from_utf8_lossy(input))) else { return false };
        assert!((TimeDelta::zero()..=TimeDelta::days(36_525)).contains(&length));
        assert_eq!(duration::parse(&duration::format(length)), Ok(length));
        true
    });
}
