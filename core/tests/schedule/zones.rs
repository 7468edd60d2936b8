//! Zones' names, and the age of their rules.

use tickline_core::schedule::{Schedule, parse_timezone};

use crate::{named, time};

fn nine_after(after: &str, zone: &str) -> String {
    Schedule::parse("0 9 * * *", None).unwrap().next_after(time(after), &named(zone), None).unwrap().to_rfc3339()
}

#[test]
fn vancouver_keeps_its_summer_time_from_2026_on() {
    for zone in ["America/Vancouver", "Canada/Pacific"] {
        assert_eq!(nine_after("2026-01-15T00:00:00Z", zone), "2026-01-15T17:00:00+00:00");
        assert_eq!(nine_after("2027-01-15T00:00:00Z", zone), "2027-01-15T16:00:00+00:00");
    }
}

/// The list is that of release 2025b, which stored jobs may use.
#[test]
fn no_name_that_was_once_valid_is_refused() {
    let names: Vec<&str> = include_str!("../zone-names.txt").split_whitespace().collect();
    assert_eq!(names.len(), 597);
    names.iter().for_each(|name| assert_eq!(named(name).name(), *name));
}

#[test]
fn an_offset_is_a_zone_only_in_javas_full_form() {
    assert_eq!(nine_after("2027-01-15T00:00:00Z", "GMT+05:30"), "2027-01-15T03:30:00+00:00");
    assert_eq!(nine_after("2027-07-15T00:00:00Z", "GMT-03:30"), "2027-07-15T12:30:00+00:00");
    for name in ["GMT+0530", "UTC+05:30", "+05:30", "gmt+05:30"] {
        assert!(parse_timezone(name).unwrap_err().to_string().contains("`GMT+05:30` is this offset"), "{name}");
    }
    for name in ["GMT+24:00", "GMT+05:60", "GMT+05:30x", "GMT+5", "Factory", "Etc/Unknown"] {
        assert!(parse_timezone(name).is_err(), "{name}");
    }
}

#[test]
fn daylight_saving_goes_on_to_the_end_of_time() {
    assert_eq!(nine_after("2150-07-01T00:00:00Z", "Europe/Berlin"), "2150-07-01T07:00:00+00:00");
    assert_eq!(nine_after("9999-12-31T00:00:00Z", "Europe/Berlin"), "9999-12-31T08:00:00+00:00");
}
