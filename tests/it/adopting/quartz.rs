//! `tickline import quartz`, on tables that Quartz itself has written.

use std::collections::BTreeMap;
use std::iter::successors;
use std::sync::Arc;

use tickline_core::Time;
use tickline_core::calendar::Calendar;
use tickline_core::definition::Definition;
use tickline_core::timetable::{TICK, Timetable};

use super::{Database, Outcome, assert_has, java, offline};

/// As many as the Java program prints.
const TIMES: usize = 60;

/// Gives Quartz's own fire times, by job.
fn write_tables(database: &Database) -> BTreeMap<String, Vec<i64>> {
    let (account, server) = database.schema.url().strip_prefix("mysql://").unwrap().split_once('@').unwrap();
    let (user, password) = account.split_once(':').unwrap();
    let mut java = java("WriteTables.java");
    java.env("JDBC_URL", format!("jdbc:mysql://{server}?sslMode=DISABLED&allowPublicKeyRetrieval=true"));
    java.env("JDBC_USER", user).env("JDBC_PASSWORD", password);
    let times = |line: &str| {
        let mut words = line.split(' ');
        (words.next().unwrap().to_owned(), words.map(|millis| millis.parse().unwrap()).collect())
    };
    Outcome::of(java, b"").ok().out.lines().map(times).collect()
}

/// The first fire times of the rows that a trigger became.
async fn fire_times(database: &Database, name: &str) -> Vec<i64> {
    let days = database.rows("SELECT day FROM tickline_calendar_days WHERE NOT working").await;
    let calendar = Arc::new(Calendar {
        name: String::new(),
        weekdays: database.rows("SELECT weekdays + 0 FROM tickline_calendars").await[0].parse().unwrap(),
        valid_until: None,
        days: days.iter().map(|day| (day.parse().unwrap(), false)).collect(),
    });
    let query = format!(
        "SELECT schedule, dialect, timezone, calendar, run_at, starts_at, ends_at, run_at_ms FROM tickline_jobs \
         WHERE name REGEXP '^{name}(-[0-9])?$'"
    );
    let mut times = Vec::new();
    for row in database.rows(&query).await {
        let text = |index| row.split('|').nth(index).filter(|text| *text != "-").map(str::to_owned);
        let time = |index| text(index).map(|text| format!("{text}Z").parse::<Time>().unwrap());
        let definition = Definition {
            schedule: text(0),
            dialect: text(1),
            timezone: text(2),
            calendar: text(3),
            run_at: time(4),
            starts_at: time(5),
            ends_at: time(6),
            run_at_ms: text(7).map(|millis| millis.parse().unwrap()),
            ..Definition::default()
        };
        let timetable = Timetable::of(&definition, text(3).map(|_| calendar.clone())).unwrap();
        let first = timetable.first_from(chrono::Utc::now()).unwrap();
        let own = successors(first, |at| timetable.first_from(*at + TICK).unwrap());
        times.extend(own.take(TIMES).map(|at| at.timestamp_millis()));
    }
    times.sort_unstable();
    times.truncate(TIMES);
    times
}

#[tokio::test]
async fn imported_jobs_fire_when_quartz_says_and_keep_their_settings() {
    let database = Database::new().await;
    let mut expected = write_tables(&database);
    let import = |flags: &[&str]| offline(&[&["import", "quartz", database.schema.url()], flags].concat(), "");
    assert_has(&import(&[]).refused(), &["--timezone"]);
    assert_has(&import(&["--table-prefix", "OTHER_"]).refused(), &["OTHER_JOB_DETAILS", "--table-prefix"]);
    let outcome = import(&["--timezone", "Asia/Shanghai"]).ok();
    database.apply(&outcome.out, &[]).ok();

    expected.remove("five-months").unwrap();
    assert_eq!(expected.len(), 31);
    for (name, times) in expected {
        assert!(!times.is_empty(), "{name}");
        assert_eq!(fire_times(&database, &name).await, times, "{name}");
    }

    let settings = "SELECT line, name, handler, misfire, overlap, description, payload FROM tickline_jobs WHERE name IN \
        ('bean', 'forever', 'mondays', 'ops.manual', 'properties', 'settle', 'third-friday') ORDER BY name";
    let expected = [
        concat!(
            r#"billing|bean|WriteTables$Report|fire_once|allow|-|{"TASK":{"created":1700000000250,"id":7,"params":{},"#,
            r#""remark":null,"target":"shop.close('north')","#,
            r#""times":["2030-01-02T03:00:00","2030-01-02T03:04:05.006","2030-01-02",1500]}}"#
        ),
        "billing|forever|WriteTables$Report|skip|allow|-|-",
        "billing|mondays|WriteTables$Report|skip|allow|-|-",
        "billing|ops.manual|WriteTables$Report|fire_once|allow|-|-",
        r#"plain|properties|WriteTables$Report|fire_once|allow|-|{"a=b c":"x=y\n\\ 订单 😀"}"#,
        r#"billing|settle|WriteTables$Alone|fire_once|queue|Settles up|{"dry":true,"id":9007199254740993,"limit":7,"region":"华东","tags":["a","b"]}"#,
        "billing|third-friday|WriteTables$Report|catch_up|allow|-|-",
    ];
    assert_eq!(database.rows(settings).await, expected);
    assert_eq!(database.rows("SELECT COUNT(*) FROM tickline_jobs WHERE NOT paused").await, ["0"]);
    let priorities = "SELECT name, priority FROM tickline_jobs WHERE priority <> 0 ORDER BY name";
    assert_eq!(database.rows(priorities).await, ["last-friday|-4", "nightly|5", "once|-2147483648"]);
    let remarks = [
        "left out: trigger five-months",
        "left out: calendar lunch",
        "also fires at the excluded times\n      trigger not-at-lunch",
        "job data `token`",
        "job data `TASK.lock`",
        "fired as `0 0 9 1 JAN ? 2036-2045` does",
        "Paused in Quartz\n      trigger paused",
    ];
    assert_has(&outcome.err, &remarks);
}
