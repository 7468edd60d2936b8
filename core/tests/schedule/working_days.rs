//! `day_off` and `working_day`: bounds, a calendar's end, and edits. NumPy checks the plain cases in `oracle`.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{NaiveDate, TimeDelta};
use proptest::prelude::*;
use proptest::sample::select;
use tickline_core::calendar::{Calendar, warning};
use tickline_core::definition::{Definition, JobId};
use tickline_core::review::{Review, Surroundings};
use tickline_core::table::Change;
use tickline_core::timetable::{CalendarEffect, TICK, Timetable};
use tickline_core::{Time, check};

use crate::{seeded, time};

fn day(text: &str) -> NaiveDate {
    text.parse().unwrap()
}

/// Such as `2026-12-31 02:00`, in UTC.
fn at(text: &str) -> Time {
    time(&format!("{text}:00Z"))
}

fn bank(holidays: &[&str], valid_until: Option<&str>) -> Arc<Calendar> {
    let days = holidays.iter().map(|holiday| (day(holiday), false)).collect();
    Calendar { name: "bank".into(), weekdays: 0b001_1111, valid_until: valid_until.map(day), days }.into()
}

fn job(schedule: &str, day_off: &str, working_day: Option<i64>) -> Definition {
    Definition {
        handler: "h".into(),
        schedule: Some(schedule.into()),
        calendar: Some("bank".into()),
        day_off: Some(day_off.to_owned()).filter(|word| word != "skip"),
        working_day,
        ..Definition::default()
    }
}

fn timetable(job: &Definition, calendar: &Arc<Calendar>) -> Timetable {
    Timetable::of(job, Some(Arc::clone(calendar))).unwrap()
}

/// Up to three times, and the day that the calendar could not tell, if that is what ended them.
fn fires(job: &Definition, calendar: &Arc<Calendar>, from: &str) -> Vec<String> {
    let (timetable, mut from, mut found) = (timetable(job, calendar), at(from), Vec::new());
    while found.len() < 3 {
        match timetable.first_from(from) {
            Ok(Some(next)) => {
                found.push(next.format("%m-%d %R").to_string());
                from = next + TICK;
            }
            Ok(None) => break,
            Err(expired) => return [found, vec![format!("unknown {}", expired.day)]].concat(),
        }
    }
    found
}

#[test]
fn a_month_end_on_a_holiday_is_dropped_or_moved() {
    let bank = bank(&["2026-12-31", "2027-01-01"], None);
    let first = |day_off| fires(&job("0 2 LW * *", day_off, None), &bank, "2026-12-01 00:00").remove(0);
    assert_eq!(["skip", "next", "previous"].map(first), ["01-29 02:00", "01-04 02:00", "12-30 02:00"]);
}

#[test]
fn occurrences_that_land_on_one_instant_fire_once() {
    for day_off in ["next", "previous"] {
        let times = fires(&job("0 2 * * *", day_off, None), &bank(&[], None), "2027-01-08 00:00");
        assert_eq!(times, ["01-08 02:00", "01-11 02:00", "01-12 02:00"]);
    }
}

#[test]
fn a_time_that_the_clock_skips_moves_as_it_is_written() {
    let job = Definition { timezone: Some("Europe/Berlin".into()), ..job("30 2 * * SUN", "next", None) };
    let bank = bank(&[], None);
    assert_eq!(fires(&job, &bank, "2027-03-27 00:00")[0], "03-29 00:30");
    let effect = timetable(&job, &bank).calendar_effect(at("2027-03-28 01:00"));
    assert_eq!(effect, Some(CalendarEffect::MovedTo(at("2027-03-29 00:30"))));
}

#[test]
fn a_fixed_rate_moves_its_wall_time_and_keeps_its_pace() {
    let job = Definition { starts_at: Some(at("2027-01-01 10:00")), ..job("@every 8d", "next", None) };
    assert_eq!(fires(&job, &bank(&[], None), "2027-01-02 00:00"), ["01-11 10:00", "01-18 10:00", "01-25 10:00"]);
}

#[test]
fn both_the_scheduled_and_the_moved_time_lie_within_the_start_and_the_end() {
    // 15 May 2027 is a Saturday.
    for (day_off, start, end, expected) in [
        ("next", "05-15 00:00", "05-17 02:00", &["05-17 02:00"][..]),
        ("next", "05-16 00:00", "05-31 00:00", &[]),
        ("next", "05-01 00:00", "05-16 00:00", &[]),
        ("previous", "05-14 02:00", "05-15 02:00", &["05-14 02:00"]),
        ("previous", "05-15 00:00", "05-31 00:00", &[]),
        ("previous", "05-01 00:00", "05-14 12:00", &[]),
    ] {
        let [starts_at, ends_at] = [start, end].map(|text| Some(at(&format!("2027-{text}"))));
        let job = Definition { starts_at, ends_at, ..job("0 2 15 * *", day_off, None) };
        assert_eq!(
            fires(&job, &bank(&[], Some("2027-05-31")), "2027-01-01 00:00"),
            expected,
            "{day_off} {start} {end}"
        );
    }
}

#[test]
fn no_day_past_the_calendars_end_is_guessed() {
    let year = bank(&["2026-12-31"], Some("2026-12-31"));
    let fires_in = |job, calendar| fires(&job, calendar, "2026-12-29 12:00");
    assert_eq!(fires_in(job("0 2 LW * *", "previous", None), &year), ["12-30 02:00", "unknown 2027-01-29"]);
    assert_eq!(fires_in(job("0 2 LW * *", "next", None), &year), ["unknown 2027-01-01"]);
    assert_eq!(fires_in(job("0 2 1 * *", "previous", None), &year), ["unknown 2027-01-01"]);
    assert_eq!(fires_in(job("0 2 * * *", "skip", Some(-1)), &year), ["12-30 02:00", "unknown 2027-01-01"]);
    let short = bank(&[], Some("2026-12-30"));
    assert_eq!(fires_in(job("0 2 * * *", "skip", Some(-1)), &short), ["unknown 2026-12-31"]);
    assert_eq!(fires_in(job("0 2 * * *", "skip", Some(22)), &short), ["12-30 02:00", "unknown 2026-12-31"]);
    // If the 31st is off, its 08:00 comes before the 30th's own 12:00.
    let drifting = Definition {
        starts_at: Some(at("2026-12-30 12:00") - TimeDelta::hours(20)),
        ..job("@every 20h", "previous", None)
    };
    assert_eq!(fires(&drifting, &short, "2026-12-30 00:00"), ["unknown 2026-12-31"]);
}

#[test]
fn a_fixed_delay_keeps_to_its_working_day_and_has_nothing_to_move() {
    let bank = bank(&["2027-01-01"], None);
    assert_eq!(fires(&job("@fixed_delay 1h", "skip", Some(3)), &bank, "2027-01-01 00:00")[0], "01-06 00:00");
    let fault = Timetable::of(&job("@fixed_delay 1h", "next", None), Some(bank)).unwrap_err();
    assert_eq!(fault.column, "day_off");
}

#[test]
fn an_edit_of_the_calendar_takes_back_a_time_that_it_gave() {
    let (with, without) = (bank(&["2026-12-31"], None), bank(&[], None));
    for job in [job("0 2 LW * *", "previous", None), job("0 2 * * *", "skip", Some(-1))] {
        let lets = |calendar| {
            ["2026-12-30 02:00", "2026-12-31 02:00"].map(|text| timetable(&job, calendar).is_working_at(at(text)))
        };
        assert_eq!([lets(&with), lets(&without)], [[true, false], [false, true]]);
        // A run of an earlier schedule is not the calendar's to take.
        assert!(timetable(&job, &with).is_working_at(at("2026-12-30 07:00")));
    }
}

#[test]
fn the_effect_on_a_scheduled_time_is_told() {
    let bank = bank(&["2027-01-01"], Some("2027-01-31"));
    let effect = |day_off, nth, text| timetable(&job("0 2 * * *", day_off, nth), &bank).calendar_effect(at(text));
    let third = Some(CalendarEffect::NotTheWorkingDay { wanted: 3, fires_at: Some(at("2027-01-06 02:00")) });
    assert_eq!(effect("skip", None, "2027-01-01 02:00"), Some(CalendarEffect::Dropped));
    assert_eq!(effect("next", None, "2027-01-01 02:00"), Some(CalendarEffect::MovedTo(at("2027-01-04 02:00"))));
    assert_eq!(["2027-01-01 02:00", "2027-01-20 02:00"].map(|text| effect("next", Some(3), text)), [third; 2]);
    for text in ["2027-01-04 02:00", "2027-01-01 03:00", "2027-01-31 02:00", "2027-02-06 02:00"] {
        assert_eq!(effect("next", None, text), None, "{text}");
    }
}

#[test]
fn what_the_constraints_refuse_is_refused_with_no_server() {
    let plain = Definition { calendar: None, ..job("@daily", "skip", None) };
    let faults = |job: Definition| {
        Vec::from_iter(check::record(&job.record(&JobId::new("a", "b"))).into_iter().map(String::from))
    };
    assert_eq!(faults(Definition { day_off: Some("next".into()), ..plain.clone() }), ["day_off needs a calendar"]);
    assert_eq!(faults(Definition { working_day: Some(1), ..plain.clone() }), ["working_day needs a calendar"]);
    assert_eq!(faults(Definition { run_if: Some("all_ended".into()), ..plain.clone() }), ["run_if needs depends_on"]);
    let mut defaults = plain.record(&JobId::new("a", "b"));
    defaults.set("day_off", "skip");
    defaults.set("run_if", "all_succeeded");
    assert!(check::record(&defaults).is_empty());
}

fn review(jobs: &[(&str, Definition)]) -> Review {
    let changes = Vec::from_iter(jobs.iter().map(|(name, job)| Change::Create(job.record(&JobId::new("a", name)))));
    let before = Surroundings { jobs: BTreeMap::new(), calendars: [("bank".to_owned(), bank(&[], None))].into() };
    Review::of(&changes, &before, at("2027-01-01 00:00"))
}

#[test]
fn a_job_that_can_never_fire_is_found_when_it_is_written() {
    for (job, cause) in [
        (job("@daily", "skip", Some(24)), "no month of calendar `bank` has 24 working days"),
        (job("0 2 1 * *", "next", Some(5)), "can never fire"),
        (job("0 2 * * SUN", "skip", Some(1)), "can never fire"),
    ] {
        let lapsed = review(&[("j", job)]).lapsed.into_values().next().unwrap();
        assert!(lapsed.text.contains(cause), "{lapsed:?}");
    }
    assert!(review(&[("j", job("@daily", "skip", Some(23)))]).lapsed.is_empty());
}

#[test]
fn parents_may_meet_by_a_move_but_not_on_different_working_days() {
    let step = Definition { handler: "h".into(), depends_on: Some(r#"["x", "y"]"#.into()), ..Definition::default() };
    let is_sound = |x, y| review(&[("x", x), ("y", y), ("step", step.clone())]).faults.is_empty();
    assert!(is_sound(job("0 2 * * SUN", "next", None), job("0 2 * * MON", "skip", None)));
    assert!(!is_sound(job("0 2 * * SUN", "skip", None), job("0 2 * * MON", "skip", None)));
    assert!(is_sound(job("0 2 * * *", "skip", Some(3)), job("0 2 * * *", "skip", Some(3))));
    assert!(!is_sound(job("0 2 * * *", "skip", Some(3)), job("0 2 * * *", "skip", Some(4))));
}

#[test]
fn a_calendar_is_warned_of_from_thirty_days_before_its_end() {
    let on = |today| warning(Some(day("2027-12-31")), day(today));
    assert_eq!(on("2027-11-30"), None);
    assert_eq!(["2027-12-01", "2027-12-31"].map(|today| on(today).unwrap()), ["runs out on 2027-12-31"; 2]);
    assert_eq!(on("2028-01-01").unwrap(), "ran out on 2027-12-31");
}

proptest! {
    #![proptest_config(seeded())]

    /// Whatever a calendar with an end tells, every way of going on from there tells too.
    #[test]
    fn searches_agree_with_each_other_and_with_any_extension_of_the_calendar(
        schedule in select(&["30 2,23 * * *", "*/30 1-2 * * SUN", "0 0 1,15,L * *", "@every 31h", "RRULE:FREQ=HOURLY;INTERVAL=41"][..]),
        zone in select(&["Europe/Berlin", "America/Nuuk", "America/Havana"][..]),
        day_off in select(&["skip", "next", "previous"][..]),
        working_day in select(&[None, None, None, Some(1), Some(-1), Some(-3)][..]),
        weekdays in select(&[0b001_1111_u8, 0b100_0001, 0][..]),
        listed in prop::collection::btree_map(0..70_i64, any::<bool>(), 12..50),
        (first, known) in (select(&["2027-03-01", "2027-10-10"][..]), 10..45_i64),
    ) {
        let (first, start) = (day(first), at(&format!("{first} 00:00")));
        let days = listed.into_iter().map(|(offset, working)| (first + TimeDelta::days(offset), working)).collect();
        let whole = Calendar { name: "bank".into(), weekdays, valid_until: None, days };
        let cut = Calendar { valid_until: Some(first + TimeDelta::days(known)), ..whole.clone() };
        let job = Definition { timezone: Some(zone.into()), starts_at: Some(start), ..job(schedule, day_off, working_day) };
        let (Ok(whole), Ok(cut)) = (Timetable::of(&job, Some(whole.into())), Timetable::of(&job, Some(cut.into()))) else {
            return Ok(());
        };
        let mut last = None;
        while let Ok(Some(next)) = cut.first_from(last.map_or(start, |last| last + TICK)) {
            prop_assert_eq!(whole.first_from(last.map_or(start, |last| last + TICK)), Ok(Some(next)));
            for timetable in [&cut, &whole] {
                prop_assert!(timetable.occurs_at(next) && timetable.is_working_at(next));
                prop_assert_eq!(timetable.latest_between(Time::UNIX_EPOCH, next), Some(next));
                prop_assert_eq!(timetable.latest_between(start, next - TICK), last);
            }
            last = Some(next);
        }
    }
}
