//! `tickline next`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use chrono::{DateTime, Utc};

fn next(args: &[&str]) -> Command {
    let mut command = crate::rig::program();
    command.arg("next").args(args);
    command
}

fn printed(args: &[&str]) -> String {
    let output = next(args).output().unwrap();
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn people_see_the_weekday_the_local_time_and_utc() {
    assert_eq!(
        printed(&["30 2 * * *", "--timezone", "Europe/Berlin", "--after", "2027-03-27", "--count", "3"]),
        "Sat 2027-03-27 02:30:00 +01:00  2027-03-27T01:30:00Z\n\
         Sun 2027-03-28 03:00:00 +02:00  2027-03-28T01:00:00Z\n\
         Mon 2027-03-29 02:30:00 +02:00  2027-03-29T00:30:00Z\n"
    );
}

#[test]
fn json_is_an_array_of_utc_instants() {
    let json =
        |args: &[&str]| printed(&[args, &["--after", "2027-01-01T08:00:00+08:00", "--count=2", "--json"]].concat());
    assert_eq!(json(&["0 0 9 ? * 2", "--dialect", "Quartz"]), "[\"2027-01-04T09:00:00Z\",\"2027-01-11T09:00:00Z\"]\n");
    assert_eq!(json(&["@every 500ms"]), "[\"2027-01-01T00:00:00.500Z\",\"2027-01-01T00:00:01Z\"]\n");
    assert_eq!(json(&["0 0 0 1 1 ? 2030"]), "[\"2030-01-01T00:00:00Z\"]\n");
}

#[test]
fn by_default_it_shows_five_times_from_now() {
    let before = Utc::now();
    let times: Vec<DateTime<Utc>> = serde_json::from_str(&printed(&["@hourly", "--json"])).unwrap();
    assert_eq!(times.len(), 5);
    assert!(before < times[0] && times[0] <= Utc::now() + chrono::TimeDelta::hours(1), "{times:?}");
}

#[test]
fn a_time_without_an_offset_is_read_in_the_zone() {
    for after in ["2027-01-01 08:00", "2027-01-01T08:00", "2027-01-01 08:00:00", "2027-01-01T08:00:00.5"] {
        let json = printed(&["@hourly", "--timezone", "Asia/Shanghai", "--after", after, "--count=1", "--json"]);
        assert_eq!(json, "[\"2027-01-01T01:00:00Z\"]\n", "{after}");
    }
}

#[test]
fn a_rule_counts_from_its_start_in_the_zone() {
    let rule = ["RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=FR", "--timezone=Europe/Berlin", "--starts-at=2027-03-05 09:00"];
    let json = printed(&[&rule[..], &["--after=2027-03-10", "--ends-at=2027-04-10", "--json"]].concat());
    assert_eq!(json, "[\"2027-03-19T08:00:00Z\",\"2027-04-02T07:00:00Z\"]\n");
}

#[test]
fn a_file_of_holidays_moves_and_counts_days_up_to_its_end() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "date\n2026-12-31\n").unwrap();
    let calendar = ["--calendar-file", file.path().to_str().unwrap(), "--valid-until=2027-01-31", "--after=2026-12-01"];
    for timing in [["0 2 LW * *", "--day-off", "previous"], ["0 2 * * *", "--working-day", "-1"]] {
        let output = next(&[&timing[..], &calendar, &["--json"]].concat()).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "[\"2026-12-30T02:00:00Z\",\"2027-01-29T02:00:00Z\"]\n");
        assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("valid until 2027-01-31"));
    }
}

#[test]
fn bad_input_fails_with_the_cause_and_prints_no_times() {
    let cases: [(&[&str], &str); 15] = [
        (&["0 24 * * *"], "hour field `24`"),
        (&["0 0 30 2 *", "--json"], "never fires"),
        (&["0 0 9 ? * 2"], "quartz reads it as MON, and spring as TUE"),
        (&["@daily", "--timezone", "asia/shanghai"], "did you mean `Asia/Shanghai`"),
        (&["@daily", "--timezone", "-05:00"], "Etc/GMT+5"),
        (&["@daily", "--dialect", "vixie"], "unix, quartz or spring"),
        (&["@daily", "--after", "tomorrow"], "is not a time"),
        (&["@daily", "--timezone", "Europe/Berlin", "--after", "2027-03-28 02:30"], "clocks skip it"),
        (&["RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=FR"], "set --starts-at"),
        (&["RRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30"], "RRULE never fires"),
        (&["@daily", "--working-day", "3"], "give --calendar-file"),
        (&["@daily", "--weekdays", "mon", "--working-day", "6"], "has 6 working days"),
        (&["@daily", "--weekdays", "mon", "--valid-until", "2020-01-01"], "valid until 2020-01-01"),
        (&["@daily", "--count", "0"], "--count"),
        (&["@daily", "--count", "1000001"], "1..=1000000"),
    ];
    for (args, cause) in cases {
        let output = next(args).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && output.stdout.is_empty() && stderr.contains(cause), "{args:?}: {stderr}");
    }
}

#[test]
fn a_reader_that_leaves_early_is_no_error() {
    for format in [&[][..], &["--json"]] {
        let mut command = next(&["* * * * * *", "--count", "1000000"]);
        let mut child = command.args(format).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        assert!(!BufReader::new(child.stdout.take().unwrap()).fill_buf().unwrap().is_empty());
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn an_error_that_nobody_reads_keeps_its_exit_code() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let read = next(&["61 * * * *"]).output().unwrap().status;
    assert!(!read.success());
    assert_eq!(next(&["61 * * * *"]).stderr(writer).status().unwrap(), read);
}
