//! Variables that are given as files.

use std::process::Command;

use axum::http::HeaderMap;
use axum::routing::post;
use tokio::net::TcpListener;

use super::authority::file;
use super::site::{run, tickline};
use crate::rig::Rig;

const SECRET: &str = "whsec_aHVudGVyMi1odW50ZXIyLWh1bnRlcjItaHVudGVyMg==";

/// `tickline ARGS` with each of its variables in a file, and the database's password in one of its own.
fn from_files(rig: &Rig, args: &[&str]) -> Command {
    let mut command = rig.command(args);
    let (login, place) = rig.database.url().rsplit_once('@').unwrap();
    let (user, password) = login.rsplit_once(':').unwrap();
    for (name, value) in [
        ("TICKLINE_DATABASE_URL", format!("{user}@{place}\n")),
        ("TICKLINE_DATABASE_PASSWORD", format!("{password}\r\n")),
        ("TICKLINE_KAFKA_BROKERS", format!("\u{feff}{}", rig.brokers)),
        ("TICKLINE_KAFKA_SSL_KEY_PASSWORD", SECRET.to_owned()),
        ("TICKLINE_TOPIC_PREFIX", format!("{}\n", rig.topics.prefix())),
        ("TICKLINE_HTTP_SECRET", format!("{SECRET}\n")),
        ("TICKLINE_LINE", "a\n".to_owned()),
        ("TICKLINE_LOG", "debug\n".to_owned()),
    ] {
        command.env_remove(name).env(format!("{name}_FILE"), file(rig.dir.path(), name, value));
    }
    command
}

#[tokio::test]
async fn the_pipeline_runs_on_files_alone_and_neither_jobs_nor_logs_get_their_secrets() {
    let rig = Rig::new().await;
    let serving = rig.spawn(from_files(&rig, &["serve", "--listen", "127.0.0.1:0"]));
    // The job calls this program with TICKLINE_RUN_RESULT_FILE and its like set, which hold no variable.
    let note = format!("note=env > seen && '{}' next '0 * * * *'", env!("CARGO_BIN_EXE_tickline"));
    let worker = rig.spawn(from_files(&rig, &["worker", "--command", &note]));
    rig.warm_up("a", 1).await;
    let seen = std::fs::read_to_string(rig.dir.path().join("seen")).unwrap();
    assert!(seen.contains("TICKLINE_RUN_RESULT_FILE=") && !seen.contains("TICKLINE_DATABASE"), "{seen}");
    let password = rig.database.url().rsplit_once('@').unwrap().0.rsplit_once(':').unwrap().1;
    for text in [seen, serving.output(), worker.output()] {
        assert!(!text.contains(SECRET) && !text.contains(password), "{text}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_alert_route_takes_its_url_and_secret_from_files() {
    let (dir, listener) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (url, (arrived, calls)) =
        (format!("http://{}/hook\n", listener.local_addr().unwrap()), std::sync::mpsc::channel());
    let hook = post(async move |headers: HeaderMap| arrived.send(headers).unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/hook", hook)).into_future());
    let mut test = tickline("alert test");
    test.env("TICKLINE_CONFIG", file(dir.path(), "settings", "[[alerts]]\nname = 'on-call'\nkind = 'webhook'"));
    test.env("TICKLINE_ALERTS_ON_CALL_URL_FILE", file(dir.path(), "url", url));
    assert!(run(&mut test, "").unwrap_err().contains("needs a `secret`"));
    test.env("TICKLINE_ALERTS_ON_CALL_SECRET_FILE", file(dir.path(), "secret", SECRET));
    assert_eq!(run(&mut test, "").unwrap(), "on-call: sent\n");
    assert!(calls.try_recv().unwrap().contains_key("webhook-signature"));
}

#[test]
fn a_mistake_names_its_variable_and_no_secret() {
    let dir = tempfile::tempdir().unwrap();
    let path = file(dir.path(), "secret", "hunter2");
    for (name, value, cause) in [
        (
            "TICKLINE_DATABASE_URL_FILE",
            path.as_str(),
            "TICKLINE_DATABASE_URL and TICKLINE_DATABASE_URL_FILE are both set",
        ),
        ("TICKLINE_DATABASE_PASSWORD_FILE", &path, "the database URL has a password"),
        (
            "TICKLINE_DATABASE_PASSWORD_FILE",
            "hunter2",
            "the file that TICKLINE_DATABASE_PASSWORD_FILE names: No such file",
        ),
        ("TICKLINE_CONFIG_FILE", &path, "TICKLINE_CONFIG names a file itself"),
        ("TICKLINE_TLS_KEY_FILE", &path, "TICKLINE_TLS_KEY names a file itself"),
    ] {
        let mut grants = tickline("grants");
        let error = run(grants.env("TICKLINE_DATABASE_URL", "mysql://me:hunter2@db.invalid/jobs").env(name, value), "");
        let error = error.unwrap_err();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{name}: {error}");
    }
}

#[test]
fn a_scripts_own_variables_and_a_wrapper_that_reads_the_file_itself_keep_working() {
    let (dir, url) = (tempfile::tempdir().unwrap(), "mysql://me:hunter2@db.invalid/jobs");
    let mut grants = tickline("grants");
    grants.env("TICKLINE_DATABASE_URL", url).env("TICKLINE_DATABASE_URL_FILE", file(dir.path(), "url", url));
    grants.env("TICKLINE_PID_FILE", dir.path().join("no.pid")).env("TICKLINE_LOG_FILE", dir.path().join("no.log"));
    run(&mut grants, "").unwrap();
}
