//! RRULE schedules: what the comparison with dateutil does not reach.

use tickline_core::definition::{Definition, JobId};
use tickline_core::timetable::{TICK, Timetable};
use tickline_core::{Time, check};

use crate::{named, time};

fn job(rule: &str, starts_at: Option<&str>) -> Definition {
    let (schedule, timezone) = (Some(rule.to_owned()), Some("Europe/Berlin".to_owned()));
    Definition { handler: "h".into(), schedule, timezone, starts_at: starts_at.map(time), ..Definition::default() }
}

/// The first three times from `from` on, on Berlin's clock.
fn fires(rule: &str, starts_at: Option<&str>, from: &str) -> Vec<String> {
    let timetable = Timetable::of(&job(rule, starts_at), None).unwrap();
    let first_from = |from: Time| timetable.first_from(from).unwrap();
    let times = std::iter::successors(first_from(time(from)), |last| first_from(*last + TICK)).take(3);
    times.map(|at| named("Europe/Berlin").clock_at(at).format("%F %R%:::z").to_string()).collect()
}

#[test]
fn every_second_friday_keeps_its_wall_time_and_its_weeks_for_thousands_of_years() {
    let fires = |from| fires("RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=FR", Some("2027-03-05T08:00:00Z"), from);
    assert_eq!(fires("2027-01-01T00:00:00Z"), ["2027-03-05 09:00+01", "2027-03-19 09:00+01", "2027-04-02 09:00+02"]);
    // 800 years are a whole number of fortnights.
    assert_eq!(fires("9227-03-01T00:00:00Z"), ["9227-03-05 09:00+01", "9227-03-19 09:00+01", "9227-04-02 09:00+02"]);
}

#[test]
fn a_rule_for_every_second_is_searched_without_going_through_its_past() {
    let timetable = Timetable::of(&job("rrule:freq=secondly;interval=7", Some("1971-01-01T00:00:00Z")), None).unwrap();
    let (start, now) = (time("1971-01-01T00:00:00Z"), time("9000-01-01T00:00:00Z"));
    let (next, last) =
        (timetable.first_from(now + TICK).unwrap().unwrap(), timetable.latest_between(start, now).unwrap());
    assert_eq!(((next - last).num_seconds(), (next - start).num_seconds() % 7), (7, 0));
}

#[test]
fn without_a_start_a_rule_fires_at_midnight_or_at_the_time_that_it_names() {
    let first = |rule| fires(rule, None, "2027-01-02T00:00:00Z").remove(0);
    assert_eq!(first("RRULE:FREQ=MONTHLY;BYDAY=-1FR;BYHOUR=9"), "2027-01-29 09:00+01");
    assert_eq!(first("RRULE:FREQ=DAILY;"), "2027-01-03 00:00+01");
    assert_eq!(first("RRULE:FREQ=HOURLY;INTERVAL=6"), "2027-01-02 06:00+01");
}

#[test]
fn weekdays_with_and_without_a_number_add_up() {
    let times = fires("RRULE:FREQ=MONTHLY;BYDAY=MO,1FR", None, "2027-02-01T12:00:00Z");
    assert_eq!(times, ["2027-02-05 00:00+01", "2027-02-08 00:00+01", "2027-02-15 00:00+01"]);
}

#[test]
fn positions_count_from_the_weeks_first_day_even_in_the_first_week() {
    let times =
        fires("RRULE:FREQ=WEEKLY;BYDAY=MO,WE,FR;BYSETPOS=2", Some("2027-01-05T08:00:00Z"), "2027-01-01T00:00:00Z");
    assert_eq!(times[..2], ["2027-01-06 09:00+01", "2027-01-13 09:00+01"]);
}

#[test]
fn until_is_an_instant_a_local_time_or_a_whole_local_day() {
    for (until, count) in [("20270102T080000Z", 2), ("20270102T075959Z", 1), ("20270102T085959", 1), ("20270102", 2)] {
        let rule = format!("RRULE:FREQ=DAILY;UNTIL={until}");
        assert_eq!(fires(&rule, Some("2027-01-01T08:00:00Z"), "2027-01-01T00:00:00Z").len(), count, "{until}");
    }
}

#[test]
fn a_start_between_two_seconds_does_not_lose_the_first_occurrence() {
    let times = fires("RRULE:FREQ=DAILY;COUNT=1", Some("2027-01-01T08:00:00.250Z"), "2027-01-01T00:00:00Z");
    assert_eq!(times, ["2027-01-01 09:00+01"]);
}

#[test]
fn a_bad_rule_is_refused_by_name_before_it_is_stored() {
    let faults = |rule: &str, start| check::record(&job(rule, start).record(&JobId::new("a", "b")));
    let start = Some("2027-01-04T08:00:00Z");
    assert!(faults("RRULE:FREQ=WEEKLY;INTERVAL=2;COUNT=3", start).is_empty());
    for (rule, start, cause) in [
        ("RRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", start, "never fires"),
        ("RRULE:FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30", start, "never fires"),
        ("RRULE:FREQ=SECONDLY;INTERVAL=2;BYSECOND=1", start, "never fires"),
        ("RRULE:FREQ=DAILY;INTERVAL=7;BYDAY=TU", start, "never fires"),
        ("RRULE:FREQ=MINUTELY;BYSECOND=0;BYSETPOS=2", start, "never fires"),
        ("RRULE:FREQ=DAILY;UNTIL=20270103", start, "never fires"),
        ("RRULE:FREQ=SECONDLY;COUNT=4000000000", start, "too costly to expand: COUNT=4000000000 is over 10000"),
        ("RRULE:FREQ=YEARLY;COUNT=500", start, "too costly to expand: COUNT=500 takes over 400 years"),
        ("RRULE:FREQ=SECONDLY;INTERVAL=65521;BYSECOND=1", start, "too costly"),
        ("RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=FR", None, "needs starts_at, because INTERVAL"),
        ("RRULE:FREQ=DAILY;COUNT=3", None, "needs starts_at, because COUNT"),
        ("RRULE:FREQ=MONTHLY", None, "needs starts_at, because it names no day"),
        ("RRULE:FREQ=DAILY;INTERVAL=0", start, "`INTERVAL=0` has a 0"),
        ("RRULE:FREQ=MONTHLY;BYMONTHDAY=0", start, "`BYMONTHDAY=0` has a 0"),
        ("RRULE:FREQ=MONTHLY;BYDAY=LASTFR", start, "needs weekdays such as"),
        ("RRULE:FREQ=MONTHLY;BYDAY=周五", start, "is not a part"),
        ("RRULE:FREQ=MONTHLY;BYDAY=", start, "is not a part"),
        ("RRULE:FREQ=WEEKLY;BYDAY=2FR", start, "needs FREQ=MONTHLY"),
        ("RRULE:FREQ=WEEKLY;BYMONTHDAY=1", start, "BYMONTHDAY"),
        ("RRULE:FREQ=DAILY;BYHOUR=24", start, "BYHOUR"),
        ("RRULE:FREQ=DAILY;COUNT=2;UNTIL=20280101", start, "both COUNT and UNTIL"),
        ("RRULE:FREQ=DAILY;UNTIL=2028-01-01", start, "such as 20271231"),
        ("RRULE:FREQ=FORTNIGHTLY", start, "FORTNIGHTLY"),
        ("RRULE:", start, "FREQ"),
        ("FREQ=DAILY", start, "such as `RRULE:FREQ="),
        ("DTSTART:20270104T090000\nRRULE:FREQ=DAILY", start, "give its DTSTART as starts_at"),
    ] {
        let faults = faults(rule, start);
        assert!(
            matches!(&faults[..], [one] if one.column == "schedule" && one.text.contains(cause)),
            "{rule}: {faults:?}"
        );
    }
}
