//! Rules that the recorded cases leave open.

use chrono::TimeDelta;
use tickline_core::schedule::Dialect::{Quartz, Spring, Unix};
use tickline_core::schedule::{Dialect, Schedule};

use crate::{named, time, upcoming};

fn parse(text: &str) -> Schedule {
    Schedule::parse(text, None).unwrap()
}

/// The first dates in 2027, which begins on a Friday.
fn dates(text: &str, dialect: Option<Dialect>, count: usize) -> String {
    let schedule = Schedule::parse(text, dialect).unwrap();
    let utc = named("UTC");
    let times = upcoming(&schedule, &utc, time("2027-01-01T00:00:00Z")).take(count);
    times.map(|at| at.format("%m-%d").to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_dialect_keeps_its_own_week() {
    assert_eq!(dates("0 9 * * FRI-SUN", Some(Unix), 4), "01-01 01-02 01-03 01-08");
    assert_eq!(dates("0 9 * * */2", Some(Unix), 4), "01-02 01-03 01-05 01-07");
    assert_eq!(dates("0 0 9 * * */2", Some(Spring), 4), "01-01 01-03 01-04 01-06");
    assert_eq!(dates("0 0 9 * * SUN-TUE", Some(Spring), 4), "01-03 01-04 01-05 01-10");
    assert_eq!(dates("0 0 9 ? * 6-2/2", Some(Quartz), 4), "01-01 01-03 01-08 01-10");
}

#[test]
fn special_days_may_be_listed_and_stay_in_their_month() {
    assert_eq!(dates("0 9 15,L * ?", None, 4), "01-15 01-31 02-15 02-28");
    assert_eq!(dates("0 9 * * MON#1,5L", None, 3), "01-04 01-29 02-01");
    assert_eq!(dates("0 0 9 1W 5 ?", None, 1), "05-03");
    assert_eq!(dates("0 0 9 31W * ?", None, 3), "01-29 03-31 05-31");
    assert_eq!(dates("0 0 9 L-30W * ?", None, 3), "01-01 03-01 05-03");
    assert_eq!(dates("0 0 9 ? * FRI#5", None, 2), "01-29 04-30");
}

#[test]
fn six_fields_need_no_dialect_when_there_is_one_reading() {
    assert_eq!(dates("0 0 9 * * 1", None, 1), "01-04", "no `?`, so spring");
    assert_eq!(dates("0 0 9 ? * 0", None, 1), "01-03", "0, so spring");
    assert_eq!(dates("0 0 22-2 ? * 1", None, 1), "01-03", "wraps, so quartz");
    assert_eq!(dates("0 0 9 ? * MON", None, 1), "01-04");
    assert_eq!(dates("0 0 9 ? * 1-7", None, 2), "01-01 01-02");
}

#[test]
fn quartzs_harmless_liberties_need_no_dialect() {
    for dialect in [None, Some(Quartz)] {
        assert_eq!(dates("0/0 0 9 ? * THUR", dialect, 2), "01-07 01-14");
        assert_eq!(dates("0 0 9 1, JUN-JULY ? 2020-9999", dialect, 2), "06-01 07-01");
    }
}

#[test]
fn an_expression_keeps_its_meaning_where_quartz_has_another() {
    for (text, own, quartzs) in [
        ("0 0 9 1 JAN/3 ?", "01-01 04-01 07-01", "0 0 9 1 JAN ?"),
        ("0 0 9 ? * MON-FRI/2", "01-01 01-04 01-06", "0 0 9 ? * MON-FRI"),
        ("0 0 9 ? * MON,FRI#2", "01-04 01-08 01-11", "0 0 9 ? * 2#2"),
    ] {
        assert_eq!(dates(text, Some(Quartz), 3), own);
        assert_eq!(Schedule::quartz_reading(text).as_deref(), Some(quartzs));
    }
    for text in ["0/0 0 9 ? * thur", "0 /5 * L-2W 1/3 ?", "0 0 9 ? * 6#3 2030", "nonsense"] {
        assert_eq!(Schedule::quartz_reading(text), None, "{text}");
    }
}

#[test]
fn macros_mean_the_same_in_every_dialect_and_letter_case() {
    for dialect in [None, Some(Unix), Some(Quartz), Some(Spring)] {
        assert_eq!(dates("@Weekly", dialect, 2), "01-03 01-10");
        assert_eq!(dates("@ANNUALLY", dialect, 1), "01-01");
    }
}

#[test]
fn the_rarest_date_is_found_across_a_century() {
    let next = parse("0 0 0 29 2 MON").next_after(time("2072-03-01T00:00:00Z"), &named("UTC"), None);
    assert_eq!(next, Some(time("2112-02-29T00:00:00Z")));
}

#[test]
fn a_schedule_that_only_matches_skipped_time_never_fires() {
    assert_eq!(
        parse("* * 2 8-14 3 SUN").next_after(time("2027-01-01T00:00:00Z"), &named("America/New_York"), None),
        None
    );
}

#[test]
fn a_fixed_time_on_a_skipped_day_fires_when_the_next_day_begins() {
    let next = parse("0 12 30 12 *").next_after(time("2011-12-01T00:00:00Z"), &named("Pacific/Apia"), None);
    assert_eq!(next, Some(time("2011-12-31T00:00:00+14:00")));
}

#[test]
fn every_counts_from_its_anchor_or_the_epoch() {
    let (every, anchor) = (parse("@every 1m 30s"), time("2027-01-01T00:00:07.250Z"));
    let next = |after, anchor| every.next_after(time(after), &named("Asia/Kathmandu"), anchor).unwrap();
    assert_eq!(next("2027-01-01T00:00:00Z", None), time("2027-01-01T00:01:30Z"));
    assert_eq!(next("2020-01-01T00:00:00Z", Some(anchor)), anchor);
    assert_eq!(next("2027-01-01T00:00:07.250Z", Some(anchor)), time("2027-01-01T00:01:37.250Z"));
    let before = anchor - TimeDelta::milliseconds(1);
    assert_eq!(every.latest_between(time("2020-01-01T00:00:00Z"), before, &named("UTC"), Some(anchor)), None);
}

#[test]
fn a_fixed_delay_counts_from_the_given_time_and_has_no_past() {
    let (delay, at) = (parse("@fixed_delay 100ms"), time("2027-01-01T00:00:07Z"));
    assert_eq!(delay.next_after(at, &named("UTC"), None), Some(time("2027-01-01T00:00:07.100Z")));
    assert_eq!(delay.latest_between(time("2020-01-01T00:00:00Z"), at, &named("UTC"), None), None);
}

#[test]
fn a_job_that_is_decades_behind_finds_its_latest_second() {
    let (floor, at) = (time("1971-01-01T00:00:00Z"), time("2027-10-31T01:30:00.5Z"));
    for text in ["* * * * * *", "@every 1s"] {
        assert_eq!(
            parse(text).latest_between(floor, at, &named("Europe/Berlin"), None),
            Some(time("2027-10-31T01:30:00Z"))
        );
    }
}

#[test]
fn a_rate_keeps_its_pace_from_and_across_a_leap_second() {
    let (schedule, utc, leap) = (parse("@every 5s"), named("UTC"), time("2016-12-31T23:59:60.5Z"));
    assert_eq!(schedule.next_after(leap, &utc, None), Some(time("2017-01-01T00:00:00Z")));
    let first = schedule.next_after(time("2027-01-01T00:00:00Z"), &utc, Some(leap)).unwrap();
    assert_eq!(schedule.next_after(first, &utc, Some(leap)), Some(first + TimeDelta::seconds(5)));
}

#[test]
fn a_rule_that_starts_at_an_end_of_time_is_refused() {
    for (start, zone) in [("+262142-12-31T23:59:59Z", "Asia/Tokyo"), ("-262143-01-01T00:00:00Z", "America/Lima")] {
        let refusal = Schedule::parse_from("RRULE:FREQ=DAILY", None, &named(zone), Some(time(start))).unwrap_err();
        assert!(refusal.to_string().contains("correct starts_at"), "{refusal}");
    }
}
