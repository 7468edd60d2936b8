//! Migrating and connecting.

use chrono::TimeDelta;
use tickline_devstack::testing;
use tickline_migrations::ALL;
use tickline_store::{Store, migrate, migration_script};

use crate::world::{User, World};

const COLUMNS: &str = "SELECT table_name, column_name, column_type FROM information_schema.columns \
                       WHERE table_schema = DATABASE() ORDER BY 1, 2";

async fn refusal(url: &str) -> String {
    Store::connect(url).await.err().expect("the connection is refused").to_string()
}

#[tokio::test]
async fn migrations_run_once_however_many_start_them_and_only_suit_their_own_version() {
    let database = testing::database().await;
    let url = database.url();
    let (names, last) = (ALL.iter().map(|migration| migration.name).collect::<Vec<_>>(), ALL[ALL.len() - 1].version);
    let needs = format!("schema version 0 and this program needs {last}; run `tickline migrate`");
    assert!(refusal(url).await.contains(&needs));
    let (a, b, c) = tokio::join!(migrate(url), migrate(url), migrate(url));
    assert_eq!([a.unwrap(), b.unwrap(), c.unwrap()].concat(), names);
    assert!(migrate(url).await.unwrap().is_empty());

    let mut user = User::connect(url).await;
    user.rows("INSERT INTO tickline_jobs (line, name, handler) VALUES ('a', 'b', 'c')").await;
    user.rows("DELETE FROM tickline_migrations").await;
    assert_eq!(migrate(url).await.unwrap(), names, "an interrupted migration is run again");
    assert_eq!(user.rows("SELECT name FROM tickline_jobs").await, ["b"]);

    user.rows("INSERT INTO tickline_migrations (version, name, oldest_reader) VALUES (900, 'addition', 3)").await;
    Store::connect(url).await.unwrap().close().await;
    user.rows("INSERT INTO tickline_migrations (version, name, oldest_reader) VALUES (901, 'break', 901)").await;
    assert!(refusal(url).await.contains("version 901, which is too new"));
    assert!(migrate(url).await.unwrap_err().to_string().contains("upgrade tickline"));
}

#[tokio::test]
async fn the_printed_script_makes_the_same_tables_and_all_are_prefixed() {
    let database = testing::database().await;
    let mut dba = User::connect(database.url()).await;
    dba.rows(&migration_script()).await;
    assert!(migrate(database.url()).await.unwrap().is_empty());
    let columns = dba.rows(COLUMNS).await;
    assert!(columns.iter().all(|column| column.starts_with("tickline_")));
    assert_eq!(columns, World::new().await.sql(COLUMNS).await);
}

#[tokio::test]
async fn a_wrong_url_says_what_is_wrong_and_never_the_password() {
    let database = testing::database().await;
    let (account, place) = database.url().rsplit_once('@').unwrap();
    let (user, password) = account.rsplit_once(':').unwrap();
    // A server of our own that hangs up on everyone.
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let not_mysql = listener.local_addr().unwrap();
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    for (url, remedy) in [
        (format!("{user}:{password}x@{place}"), "check the user and the password"),
        (format!("{account}@{place}x"), "check the database's name"),
        (format!("{account}@{not_mysql}/jobs"), "check the host and the port"),
        (format!("{account}@{}", place.split_once('/').unwrap().0), "must read mysql://"),
        (format!("{user}:{password}/x@{place}"), "percent-encoded"),
        (database.url().replacen("mysql", "postgres", 1), "must read mysql://"),
    ] {
        for message in [refusal(&url).await, migrate(&url).await.unwrap_err().to_string()] {
            assert!(message.contains(remedy) && !message.contains(password), "{remedy}: {message}");
        }
    }
    assert!(refusal(&format!("{}x", database.root_url())).await.contains("CREATE DATABASE"));
}

#[tokio::test]
async fn the_stores_clock_is_never_ahead_of_the_databases() {
    let w = World::new().await;
    let mut user = User::connect(w.database.url()).await;
    let before: i64 = user.rows("SELECT UNIX_TIMESTAMP()").await[0].parse().unwrap();
    w.store.read_clock().await.unwrap();
    let now = w.store.now();
    let after: i64 = user.rows("SELECT FLOOR(UNIX_TIMESTAMP(NOW(6)) * 1000)").await[0].parse().unwrap();
    assert!((before * 1000 - 1..=after).contains(&now.timestamp_millis()));
    assert!(w.store.time_until(now - TimeDelta::seconds(1)).is_zero());
    assert!(!w.store.time_until(now + TimeDelta::hours(1)).is_zero());
}

#[tokio::test]
async fn a_zero_date_in_one_lines_job_does_not_hide_the_lines_that_have_work() {
    let mut w = World::new().await;
    w.sql(
        "SET @mode = @@sql_mode, sql_mode = ''; INSERT INTO tickline_jobs (line, name, handler, scan_at) \
         VALUES ('a', 'j', 'h', '0000-00-00'), ('b', 'j', 'h', '2030-01-07 00:00:00.125'); SET sql_mode = @mode",
    )
    .await;
    let (first, second) = (tickline_core::Time::UNIX_EPOCH, crate::world::time(0) + TimeDelta::milliseconds(125));
    assert_eq!(w.store.lines_to_plan().await.unwrap(), [("a".into(), Some(first)), ("b".into(), Some(second))]);
}
