//! An error names the field, the value and what is allowed.

use tickline_core::schedule::{Dialect, Schedule, parse_timezone};

#[test]
fn a_refused_schedule_says_what_to_change() {
    let cases = [
        ("0 24 * * *", "the hour field `24` is invalid: `24` is not allowed; use 0-23"),
        ("0 61 * * * ?", "the minute field `61` is invalid: `61` is not allowed; use 0-59"),
        ("0 0 * 1,foo *", "the month field `1,foo` is invalid: `FOO` is not allowed; use 1-12 or JAN-DEC"),
        ("0 22-2 * * *", "write 22-23,0-2"),
        ("*/0 * * * *", "the step `0` must be a whole number, 1 or more"),
        ("+5 * * * *", "`+5` is not allowed"),
        ("0 1，2 * * *", "not ASCII"),
        ("0 0 L-31 * *", "L-1 to L-30"),
        ("0 0 * * 2#0", "must be 1-5"),
        ("0 0 0 1 1 ? 1969", "use 1970-2199"),
        ("0 0 0 * * * *", "quartz needs `?` in exactly one"),
        ("0 0 9 ? * 2-6", "quartz reads it as MON,TUE,WED,THU,FRI, and spring as TUE,WED,THU,FRI,SAT"),
        ("0 0 9 ? * 6#3,2L", "quartz reads it as MONL,FRI#3, and spring as TUEL,SAT#3"),
        ("0 0 9 ? * 8", "As spring, the day-of-week field `8` is invalid: `8` is not allowed; use 0-7"),
        ("90s", "has 1 field, but cron has 5"),
        (" ", "the schedule is empty"),
        ("CRON_TZ=UTC 0 0 * * *", "give the zone as the timezone"),
        ("@reboot", "set run_at"),
        ("@daily 9", "the schedule `@daily 9` is unknown"),
        ("@every", "as in `@every 90s`"),
        ("@fixed_delay 5M", "the unit `M` is unknown"),
        ("cron(0 12 * * ? *)", "AWS EventBridge: put the second first, as in `0 0 12 * * ? *`"),
        ("15 10 ? * 6L 2030", "AWS EventBridge: put the second first, as in `0 15 10 ? * 6L 2030`"),
        ("rate(5 minutes)", "`@every 5m` for rate()"),
        ("H/15 * * * *", "Jenkins's `H`"),
        ("0 H(0-7) * * 1-5", "Jenkins's `H`"),
        ("0~30 2 * * *", "cronie's `~`"),
        ("0 0 9 ? * MONDAY-FRIDAY", "`MONDAY` is not allowed"),
        ("0 0 9:30 * * ?", "`9:30` is not allowed"),
        ("@every 99ms", "at least 100ms"),
    ];
    for (text, expected) in cases {
        let error = Schedule::parse(text, None).unwrap_err().to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn a_schedule_has_at_most_255_characters() {
    assert!(Schedule::parse(&format!("{:255}", "@daily"), None).is_ok());
    let error = Schedule::parse(&format!("{:256}", "@daily"), None).unwrap_err();
    assert_eq!(error.to_string(), "the schedule has 256 characters, and at most 255 are allowed");
}

#[test]
fn a_dialect_is_read_in_any_letter_case() {
    for dialect in [Dialect::Unix, Dialect::Quartz, Dialect::Spring] {
        assert_eq!(dialect.to_string().to_uppercase().parse(), Ok(dialect));
    }
    assert!("cron".parse::<Dialect>().unwrap_err().to_string().contains("use unix, quartz or spring"));
}

#[test]
fn an_unknown_zone_gets_advice() {
    let cases = [
        ("utc", "did you mean `UTC`?"),
        ("Asia/Shanghai ", "did you mean `Asia/Shanghai`?"),
        ("Europe/Berlni", "did you mean `Europe/Berlin`?"),
        ("new york", "did you mean `America/New_York`?"),
        ("+08:00", "`Etc/GMT-8` is this offset"),
        ("GMT+10", "`Etc/GMT-10` is this offset"),
        ("UTC-0500", "`Etc/GMT+5` is this offset"),
        ("+05:30", "an offset knows nothing of daylight saving"),
        ("CST", "use an IANA name"),
        ("", "use an IANA name"),
    ];
    for (name, expected) in cases {
        let error = parse_timezone(name).unwrap_err().to_string();
        assert!(error.contains(expected), "{name}: {error}");
    }
}
