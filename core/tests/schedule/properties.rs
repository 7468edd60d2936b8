//! What holds for any expression, zone and time.

use chrono::{DateTime, TimeDelta, Utc};
use croner::parser::{CronParser, Seconds};
use proptest::collection::vec;
use proptest::prelude::*;
use tickline_core::schedule::{Dialect, Schedule, Zone, parse_timezone};

use crate::{any_zone, seeded, upcoming};

const NANOSECOND: TimeDelta = TimeDelta::nanoseconds(1);

/// A list of values, ranges and stepped ranges, which never starts with `*`.
fn list(min: u32, max: u32) -> BoxedStrategy<String> {
    let item = (min..=max, min..=max, 1..=max, 0..3).prop_map(|(a, b, step, form)| match form {
        0 => a.to_string(),
        1 => format!("{}-{}", a.min(b), a.max(b)),
        _ => format!("{}-{}/{step}", a.min(b), a.max(b)),
    });
    vec(item, 1..3).prop_map(|items| items.join(",")).boxed()
}

fn field(min: u32, max: u32) -> BoxedStrategy<String> {
    prop_oneof![Just("*".to_owned()), (1..=max).prop_map(|step| format!("*/{step}")), list(min, max)].boxed()
}

fn month_days() -> BoxedStrategy<String> {
    prop_oneof![field(1, 31), "L(-[1-9]|-2[0-9]|-30)?W?", "([1-9]|2[0-9]|3[01])W"].boxed()
}

fn week_days() -> BoxedStrategy<String> {
    prop_oneof![field(1, 7), "[1-7](L|#[1-5])"].boxed()
}

fn valid() -> impl Strategy<Value = (String, Option<Dialect>)> {
    let cron =
        (field(0, 59), field(0, 59), field(0, 23), month_days(), field(1, 12), week_days(), field(1970, 2199), 0..4)
            .prop_map(|(s, m, h, day, month, weekday, year, form)| match form {
                0 => (format!("{m} {h} {day} {month} {weekday}"), Some(Dialect::Unix)),
                1 => (format!("{s} {m} {h} {day} {month} {weekday}"), Some(Dialect::Spring)),
                2 => (format!("{s} {m} {h} ? {month} {weekday}"), Some(Dialect::Quartz)),
                _ => (format!("{s} {m} {h} {day} {month} ? {year}"), None),
            });
    prop_oneof![5 => cron, 1 => "@every [1-9][0-9]{2,3}(ms|s|m|h|d)".prop_map(|text| (text, None))]
}

fn garbage() -> impl Strategy<Value = String> {
    let piece = "[-*?/,#LW]|[0-9]{1,2}|[0-9]{9,21}|SUN|JAN|\\PC";
    let damaged = (valid(), any::<prop::sample::Index>(), piece).prop_map(|((mut text, _), at, piece)| {
        text.insert_str(at.index(text.len() + 1), &piece);
        text
    });
    let fields = vec(vec(piece, 1..4).prop_map(|pieces| pieces.concat()), 4..9).prop_map(|fields| fields.join(" "));
    prop_oneof![3 => damaged, 1 => fields, 1 => "(@every |@)?(?s:.){0,40}"]
}

/// From 1970 to 2100, often on a whole second.
fn instant() -> impl Strategy<Value = DateTime<Utc>> {
    (0..4_102_444_800_i64, prop_oneof![Just(0), 0..1_000_000_000_u32])
        .prop_map(|(second, nanos)| DateTime::from_timestamp(second, nanos).unwrap())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn fire_times_increase_and_the_backward_search_finds_the_same_ones(
        (text, dialect) in valid(), ref zone in any_zone(), after in instant(),
    ) {
        let schedule = Schedule::parse(&text, dialect).unwrap();
        let latest = |floor, at| schedule.latest_between(floor, at, zone, None);
        let mut previous = None;
        for fire in upcoming(&schedule, zone, after).take(6) {
            prop_assert!(fire > previous.unwrap_or(after));
            prop_assert_eq!(schedule.next_after(fire - NANOSECOND, zone, None), Some(fire));
            prop_assert_eq!(latest(after, fire), Some(fire));
            prop_assert_eq!(latest(fire, fire), Some(fire));
            prop_assert_eq!(latest(after + NANOSECOND, fire - NANOSECOND), previous);
            previous = Some(fire);
        }
    }

    #[test]
    fn nothing_fires_between_the_latest_time_and_the_end_of_any_span(
        (text, dialect) in valid(), ref zone in any_zone(), floor in instant(), at in instant(),
        anchor in prop::option::of(instant()),
    ) {
        let schedule = Schedule::parse(&text, dialect).unwrap();
        let latest = schedule.latest_between(floor, at, zone, anchor);
        if let Some(latest) = latest {
            prop_assert!(floor <= latest && latest <= at);
            prop_assert_eq!(schedule.next_after(latest - NANOSECOND, zone, anchor), Some(latest));
        }
        let next = schedule.next_after(latest.unwrap_or(floor - NANOSECOND), zone, anchor);
        prop_assert!(next.is_none_or(|next| next > at));
    }

    #[test]
    fn any_text_is_refused_in_one_line_or_moves_forward(text in garbage(), ref zone in any_zone(), after in instant()) {
        for dialect in [None, Some(Dialect::Unix), Some(Dialect::Quartz), Some(Dialect::Spring)] {
            match Schedule::parse(&text, dialect) {
                Ok(schedule) => prop_assert!(schedule.next_after(after, zone, None).is_none_or(|next| next > after)),
                Err(error) => prop_assert_eq!(error.to_string().lines().count(), 1),
            }
        }
    }

    #[test]
    fn the_ends_of_time_are_safe((text, dialect) in valid(), ref zone in any_zone()) {
        let schedule = Schedule::parse(&text, dialect).unwrap();
        let (min, max) = (DateTime::<Utc>::MIN_UTC, DateTime::<Utc>::MAX_UTC);
        for anchor in [None, Some(min), Some(max)] {
            prop_assert_eq!(schedule.next_after(max, zone, anchor), None);
            prop_assert_eq!(schedule.latest_between(max, min, zone, anchor), None);
        }
        prop_assert_eq!(
            schedule.next_after(min, zone, None).is_some(),
            schedule.latest_between(min, max, zone, None).is_some()
        );
    }

    #[test]
    fn any_text_is_a_zone_of_that_name_or_is_refused_in_one_line(name in "(UTC|Asia/)?[-+]?[0-9:]{0,6}(?s:.){0,9}") {
        match parse_timezone(&name) {
            Ok(zone) => prop_assert_eq!(zone.name(), name),
            Err(error) => prop_assert_eq!(error.to_string().lines().count(), 1),
        }
    }

    /// In UTC, and with no day field that starts with `*/`: there the two follow different traditions.
    #[test]
    fn croner_agrees(
        (second, minute, hour, month) in (field(0, 59), field(0, 59), field(0, 23), field(1, 12)),
        day in prop_oneof!["\\*|L|([1-9]|1[0-9]|2[0-7])W", list(1, 31)],
        weekday in prop_oneof!["\\*|[1-6](L|#[1-5])", list(0, 6)],
        spring: bool,
        after in instant(),
    ) {
        let text = format!("{} {minute} {hour} {day} {month} {weekday}", if spring { &second } else { "" });
        let ours = Schedule::parse(&text, Some(if spring { Dialect::Spring } else { Dialect::Unix })).unwrap();
        let theirs = CronParser::builder().seconds(Seconds::Optional).dom_and_dow(spring).build().parse(&text).unwrap();
        let mut last = DateTime::from_timestamp(after.timestamp(), 0).unwrap();
        for _ in 0..5 {
            let next = ours.next_after(last, &Zone::utc(), None);
            prop_assert_eq!(next, theirs.find_next_occurrence(&last, false).ok(), "{} after {}", text, last);
            let Some(next) = next else { break };
            last = next;
        }
    }
}
