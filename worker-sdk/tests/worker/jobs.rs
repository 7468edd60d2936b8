use std::time::Duration;

use chrono::{DateTime, Utc};
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection};
use tickline_devstack::testing::{self, TestDatabase};
use tickline_worker::mysql::{DayOff, Job, JobError, Jobs, RunIf, When};

/// A session eight hours ahead of UTC.
async fn session() -> (TestDatabase, MySqlConnection) {
    let database = testing::database().await;
    let mut connection = MySqlConnection::connect(database.url()).await.unwrap();
    for statement in tickline_migrations::ALL.iter().flat_map(|migration| migration.statements()) {
        connection.execute(sqlx::AssertSqlSafe(statement)).await.unwrap();
    }
    connection.execute("SET time_zone = '+08:00'").await.unwrap();
    (database, connection)
}

async fn rows(connection: &mut MySqlConnection, columns: &str) -> Vec<String> {
    let query = format!("SELECT CAST(CONCAT_WS(' ', {columns}) AS BINARY) FROM tickline_jobs ORDER BY line, name");
    let rows: Vec<Vec<u8>> = sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(connection).await.unwrap();
    rows.into_iter().map(|row| String::from_utf8(row).unwrap()).collect()
}

fn at(time: &str) -> When {
    When::At(time.parse::<DateTime<Utc>>().unwrap())
}

#[tokio::test]
async fn a_job_is_written_moved_and_deleted_at_the_right_instant_whatever_the_sessions_zone() {
    let ((database, mut db), name) = (session().await, "it's; 订单\\");
    let jobs = Jobs::new("orders").schema(database.name());
    let job = Job::new(name, "close", at("2030-01-01T00:00:00.0001Z")).payload([u128::MAX]).max_attempts(3);
    let job = job.backoff(Duration::from_millis(1500)).timeout(Duration::from_secs(60)).routing_key("shop-7");
    jobs.schedule(&mut db, job.expires_after(Duration::from_secs(5))).await.unwrap();
    let all = "name, run_at, schedule, timezone, payload, max_attempts, backoff, timeout, expires_after, routing_key";
    let expected = format!("{name} 2030-01-01 08:00:00.001 UTC [{}] 3 1500ms 60s 5s shop-7", u128::MAX);
    assert_eq!(rows(&mut db, all).await, [expected]);

    assert!(jobs.reschedule(&mut db, name, at("2031-06-01T20:00:00Z")).await.unwrap());
    assert_eq!(rows(&mut db, "run_at, max_attempts, @@time_zone").await, ["2031-06-02 04:00:00.000 3 +08:00"]);
    assert!(jobs.reschedule(&mut db, name, When::After(Duration::from_secs(5400))).await.unwrap());
    assert_eq!(rows(&mut db, "TIMESTAMPDIFF(HOUR, NOW(3), run_at)").await, ["1"]);
    let daily = Job::new(name, "close", When::Schedule("@daily".into())).timezone("Asia/Shanghai");
    jobs.schedule(&mut db, daily).await.unwrap();
    assert_eq!(rows(&mut db, all).await, [format!("{name} @daily Asia/Shanghai 1")]);

    assert!(!Jobs::new("billing").cancel(&mut db, name).await.unwrap());
    assert!(jobs.cancel(&mut db, name).await.unwrap());
    assert!(!jobs.reschedule(&mut db, name, When::After(Duration::ZERO)).await.unwrap());
}

#[tokio::test]
async fn a_refused_job_names_its_limit_and_leaves_the_transaction_usable() {
    let ((_database, mut db), jobs) = (session().await, Jobs::new("orders"));
    let mut tx = db.begin().await.unwrap();
    for when in [at("9999-12-31T23:59:59.9991Z"), at("1969-01-01T00:00:00Z"), When::After(Duration::MAX)] {
        let refused = jobs.schedule(&mut tx, Job::new("far", "close", when)).await;
        assert!(matches!(&refused, Err(JobError::Invalid(why)) if why.contains("9999")), "{refused:?}");
    }
    let job = Job::new("soon", "close", When::After(Duration::ZERO));
    let refused = jobs.schedule(&mut tx, job.clone().payload("x".repeat(256 << 10))).await.unwrap_err();
    assert!(refused.to_string().contains("payload_is_at_most_256_kib"), "{refused}");
    jobs.schedule(&mut tx, job).await.unwrap();
    assert_eq!(rows(&mut tx, "name").await, ["soon"]);
    tx.rollback().await.unwrap();
    assert!(rows(&mut db, "name").await.is_empty());
}

#[tokio::test]
async fn a_time_after_2038_goes_to_run_at_ms_and_each_move_clears_the_other_column() {
    let ((_database, mut db), jobs) = (session().await, Jobs::new("orders"));
    let times = "COALESCE(run_at, '-'), COALESCE(run_at_ms, '-')";
    jobs.schedule(&mut db, Job::new("far", "close", at("9999-12-31T23:59:59.999Z"))).await.unwrap();
    assert_eq!(rows(&mut db, times).await, ["- 253402300799999"]);
    jobs.schedule(&mut db, Job::new("far", "close", at("2038-01-19T03:14:07.999Z"))).await.unwrap();
    assert_eq!(rows(&mut db, times).await, ["2038-01-19 11:14:07.999 -"]);
    db.execute("SET timestamp = 1900000000.25").await.unwrap();
    jobs.reschedule(&mut db, "far", When::After(Duration::from_secs(1_000_000_000))).await.unwrap();
    assert_eq!(rows(&mut db, times).await, ["- 2900000000250"]);
    jobs.reschedule(&mut db, "far", When::Schedule("@daily".into())).await.unwrap();
    assert_eq!(rows(&mut db, times).await, ["- -"]);
}

#[tokio::test]
async fn a_priority_and_a_tenant_are_written_only_where_they_are_set() {
    let ((_database, mut db), jobs) = (session().await, Jobs::new("orders"));
    let job = Job::new("close-42", "close", When::After(Duration::ZERO)).routing_key("k");
    for (job, expected) in [
        (job.clone(), "k 0"),
        (job.clone().priority(i32::MIN).tenant("it's 店"), "k -2147483648 it's 店"),
        (job.clone().tenant("shop-7"), "k -2147483648 shop-7"),
        (job.clone().priority(0), "k 0 shop-7"),
        (job.clone(), "k 0 shop-7"),
    ] {
        jobs.schedule(&mut db, job).await.unwrap();
        assert_eq!(rows(&mut db, "routing_key, priority, tenant").await, [expected]);
    }
    jobs.schedule(&mut db, job.clone().tenant("店".repeat(191))).await.unwrap();
    let refused = jobs.schedule(&mut db, job.tenant("店".repeat(192))).await;
    assert!(matches!(&refused, Err(JobError::Invalid(why)) if why.contains("191")), "{refused:?}");
}

#[tokio::test]
async fn calendars_conditions_and_what_is_watched_are_written_where_they_are_set_and_kept_elsewhere() {
    let ((_database, mut db), jobs) = (session().await, Jobs::new("billing"));
    let all = "schedule, tags, calendar, day_off, working_day, depends_on, run_if, deadline, alert_after, metrics";
    let close = Job::new("close", "close", When::Schedule("0 18 * * *".into()));
    let watched = close.clone().tags(["it's", "\"店\""]).deadline(Duration::from_secs(90)).alert_after(3).metrics(true);
    let columns = r#"0 18 * * * ["it's","\"店\""]"#;
    for (job, expected) in [
        (watched, "skip all_succeeded 90s 3 1"),
        (close.clone().calendar("cn").day_off(DayOff::Previous), "cn previous all_succeeded 90s 3 1"),
        (close.clone().calendar("cn").day_off(DayOff::Skip).working_day(-1), "cn skip -1 all_succeeded 90s 3 1"),
        (close.clone().metrics(false), "cn skip -1 all_succeeded 90s 3 0"),
    ] {
        jobs.schedule(&mut db, job).await.unwrap();
        assert_eq!(rows(&mut db, all).await, [format!("{columns} {expected}")]);
    }
    let refused = jobs.schedule(&mut db, close.calendar("cn").working_day(0)).await.unwrap_err();
    assert!(refused.to_string().contains("working_day_is_1_to_31"), "{refused}");

    jobs.cancel(&mut db, "close").await.unwrap();
    let tidy = Job::new("tidy", "tidy", When::Triggered).depends_on(["close", "ops/copy"]).run_if(RunIf::AnyFailed);
    jobs.schedule(&mut db, tidy).await.unwrap();
    assert_eq!(rows(&mut db, &format!("run_at, {all}")).await, [r#"skip ["close","ops/copy"] any_failed 1 0"#]);
}
