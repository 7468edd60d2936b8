//! The declared columns against the real tables, and `run_at_ms`.

use tickline_core::column::{Cell, Column, Shape};
use tickline_core::definition::{Definition, JobId};
use tickline_core::review::Review;
use tickline_core::table::{Change, Table};
use tickline_devstack::testing;
use tickline_store::SweepCursor;

use crate::world::{LINE, User, World, at, labels, time};

fn millis(seconds: i64) -> i64 {
    time(seconds).timestamp_millis()
}

/// A value that is not the column's default.
fn sample(column: &Column) -> Cell {
    let text = |text: &str| Cell::Text(text.to_owned());
    match column.shape {
        Shape::Json | Shape::Names => text(r#"["a"]"#),
        Shape::Choice(words) => text(words().into_iter().find(|word| Some(*word) != column.default).unwrap()),
        Shape::Duration => text("90s"),
        Shape::Number(_, most) => Cell::Number(most.into()),
        Shape::Millis => Cell::Number(millis(5)),
        Shape::Flag => Cell::Flag(true),
        Shape::Instant => Cell::Instant(time(5)),
        _ => text("名"),
    }
}

#[tokio::test]
async fn the_declared_columns_and_their_defaults_are_those_of_the_tables() {
    let mut w = World::new().await;
    for table in [Table::Lines, Table::Calendars, Table::CalendarDays, Table::Limits, Table::Jobs] {
        let select = format!(
            "SELECT column_name, TRIM(BOTH '''' FROM NULLIF(column_default, 'NULL')) FROM information_schema.columns \
             WHERE table_schema = DATABASE() AND table_name = '{}' AND extra NOT LIKE '%INVISIBLE%' \
             AND column_name NOT IN ('state', 'next_fire_at', 'error')",
            table.name()
        );
        let declared =
            table.columns().iter().map(|column| format!("{} {}", column.name, column.default.unwrap_or("-")));
        let (mut stored, mut declared) = (w.sql(&select).await, Vec::from_iter(declared));
        stored.sort();
        declared.sort();
        assert_eq!(stored, declared);
    }
}

#[tokio::test]
async fn each_column_of_a_job_is_written_read_and_hashed() {
    let (w, id) = (World::new().await, JobId::new(LINE, "a"));
    let plain = Definition { handler: "work".into(), ..Definition::default() };
    let mut stored = None;
    for column in Definition::COLUMNS {
        let base = Definition {
            schedule: column.is_timing.then(|| "@daily".into()),
            calendar: matches!(column.name, "day_off" | "working_day").then(|| "c".into()),
            depends_on: (column.name == "run_if").then(|| r#"["parent"]"#.into()),
            ..plain.clone()
        };
        let mut job = base.clone();
        job.set(column, Some(sample(column)));
        assert_eq!(job.get(column), Some(sample(column)), "the type of {} does not suit its shape", column.name);
        assert_ne!(job.hash(&id), base.hash(&id), "{}", column.name);
        let mut writing = w.store.write_as("test").await.unwrap();
        let change = Change::to(job.record(&id), stored.replace(job.record(&id)));
        writing.write(&[change], &Review::default()).await.unwrap();
        writing.commit(None, None).await.unwrap();
        assert_eq!(w.store.job(&id).await.unwrap().unwrap().definition, job);
    }
}

/// The hash is of this text, so it must never change.
#[tokio::test]
async fn a_definition_is_stored_as_the_first_release_stored_it() {
    let mut w = World::new().await;
    let columns = "schedule = '@daily', timezone = 'Asia/Tokyo', dialect = 'unix', calendar = 'c', jitter = '1s', \
        timeout = '2s', max_attempts = 3, backoff = '4s', expires_after = '5s', misfire = 'skip', overlap = 'queue', \
        routing_key = 'k', depends_on = '[]', script = 's', paused = 2, description = '', owner = 'o', managed_by = 'm'";
    w.job("a", &format!("{columns}, payload = '1', starts_at = {}, ends_at = {}", at(0), at(1))).await;
    w.job("b", &format!("run_at = {} + INTERVAL 0.25 SECOND, shards = 2", at(600))).await;
    w.job("c", "broadcast = TRUE").await;
    w.scan().await;
    let expected = [
        concat!(
            r#"{"handler":"work","schedule":"@daily","timezone":"Asia/Tokyo","dialect":"unix","#,
            r#""starts_at":"2030-01-07T00:00:00Z","ends_at":"2030-01-07T00:00:01Z","calendar":"c","jitter":"1s","#,
            r#""timeout":"2s","max_attempts":3,"backoff":"4s","expires_after":"5s","misfire":"skip","overlap":"queue","#,
            r#""routing_key":"k","depends_on":"[]","script":"s","paused":true,"description":"","owner":"o","#,
            r#""managed_by":"m"}"#
        ),
        r#"{"handler":"work","run_at":"2030-01-07T00:10:00.250Z","shards":2}"#,
        r#"{"handler":"work","broadcast":true}"#,
    ];
    assert_eq!(w.sql("SELECT definition FROM tickline_job_versions ORDER BY name").await, expected);
}

#[tokio::test]
async fn nonsense_in_the_scanners_own_columns_holds_up_nothing() {
    let mut w = World::new().await;
    w.sql("SET sql_mode = ''").await;
    w.job("odd", "run_at = NOW(), state = 'whatever', next_fire_at = 'never', plan_from = 'never'").await;
    w.job("zero", "schedule = '@daily', starts_at = 'then', paused = 1").await;
    assert_eq!(labels(&w.runs_at(0).await), ["odd@0"]);
    assert_eq!(w.status("zero").await, "scheduled");
}

#[tokio::test]
async fn run_at_ms_fires_at_its_instant_whatever_the_sessions_zone_and_only_once() {
    let mut w = World::new().await;
    w.sql("SET time_zone = '-05:00'").await;
    w.job("parent", "run_at_ms = (UNIX_TIMESTAMP() + 10) * 1000").await;
    w.job("child", r#"run_at_ms = (UNIX_TIMESTAMP() + 1800) * 1000, depends_on = '["parent"]'"#).await;
    w.nothing_at(9).await;
    let parent = w.run_at(10).await;
    w.succeed(&[parent]).await;
    w.nothing_at(1799).await;
    assert_eq!(labels(&w.runs_at(1800).await), ["child@1800"]);
    w.edit("parent", &format!("run_at_ms = NULL, run_at = {}", at(10))).await;
    w.nothing_at(1801).await;
    w.edit("parent", &format!("run_at = NULL, run_at_ms = {}", millis(1805))).await;
    assert_eq!(labels(&w.runs_at(1805).await), ["parent@1805"]);
}

#[tokio::test]
async fn a_job_beyond_2038_is_scheduled_and_tells_its_next_fire_time() {
    let mut w = World::new().await;
    w.job("far", "run_at_ms = 253402300799999").await;
    w.nothing_at(0).await;
    let status = w.store.job(&JobId::new(LINE, "far")).await.unwrap().unwrap().status;
    assert_eq!(status.next_fire_at.map(|at| at.timestamp_millis()), Some(253_402_300_799_999));
    assert_eq!(w.status("far").await, "scheduled");
    assert!(!w.scan().await, "it is planned over and over");
}

/// Such a scanner reads no `run_at_ms`: it takes the job for one that runs on request, and stores that hash.
#[tokio::test]
async fn a_job_that_a_scanner_of_the_first_release_has_planned_is_found_again() {
    let mut w = World::new().await;
    w.job("a", "").await;
    w.work().await;
    w.edit("a", &format!("run_at_ms = {}, scan_at = NULL", millis(30))).await;
    let stale = w.store.sweep_jobs(&mut SweepCursor::default(), w.now).await.unwrap();
    assert_eq!(stale, [JobId::new(LINE, "a")]);
    w.replan(LINE, &["a".to_owned()]).await;
    w.nothing_at(29).await;
    assert_eq!(labels(&w.runs_at(30).await), ["a@30"]);
}

#[tokio::test]
async fn migrating_keeps_a_row_with_a_zero_date_and_marks_no_job_as_edited() {
    let database = testing::database().await;
    let (mut user, script) = (User::connect(database.url()).await, tickline_store::migration_script());
    let last = script.find("INTO tickline_migrations (version, name, oldest_reader) VALUES (5,").unwrap();
    user.rows(&script[..last + script[last..].find(';').unwrap()]).await;
    user.rows("SET sql_mode = ''").await;
    user.rows("INSERT INTO tickline_jobs SET line = 'a', name = 'b', handler = 'h', run_at = 'soon', scan_at = NULL")
        .await;
    user.rows("INSERT INTO tickline_requests SET line = 'a', action = 'retry', from_at = 'soon'").await;
    tickline_store::migrate(database.url()).await.unwrap();
    assert_eq!(user.rows("SELECT from_at, latest FROM tickline_requests").await, ["0000-00-00 00:00:00.000 0"]);
    let row = user.rows("SELECT run_at, run_at_ms, scan_at FROM tickline_jobs").await;
    assert_eq!(row, ["0000-00-00 00:00:00.000 - -"]);
}
