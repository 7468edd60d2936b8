//! A live upgrade from the first release's own program, under load. `make upgrade` builds that, and runs this.

#[allow(dead_code)]
#[path = "../it/rig.rs"]
mod rig;
mod sample;
mod tools;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::StatusCode;
use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use nix::sys::signal::Signal;
use serde::Deserialize;
use sqlx::Executor;
use tickline_devstack::testing::eventually;
use tokio::sync::watch;

use crate::rig::{PATIENCE, Process, Rig};

/// Each fires every second. So many make the new dispatcher release in bulk.
const JOBS: i64 = 500;
const HISTORY: i64 = 500_000;
/// How many starts each stage of the upgrade sees.
const STAGE: usize = 5_000;
const LONGEST_PAUSE: TimeDelta = TimeDelta::seconds(30);
const SERVE: &[&str] = &["serve", "--listen", "127.0.0.1:0", "--horizon", "20s"];

/// The load's figure of lateness holds only if the tests take turns.
static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

#[derive(Deserialize)]
struct Event {
    data: Run,
}

#[derive(Deserialize)]
struct Run {
    key: String,
    name: String,
    attempt: u32,
    fire_at: DateTime<Utc>,
}

/// The application behind the first release's worker.
#[derive(Clone)]
struct Handler {
    starts: Arc<Mutex<Vec<(Run, DateTime<Utc>)>>>,
    is_upgraded: watch::Sender<bool>,
}

/// Jobs that are named after a state stay in it until the upgrade is over.
async fn handle(State(handler): State<Handler>, body: String) -> StatusCode {
    let Event { data: run } = serde_json::from_str(&body).unwrap();
    let (name, attempt) = (run.name.clone(), run.attempt);
    handler.starts.lock().unwrap().push((run, Utc::now()));
    match name.as_str() {
        "running" | "joining" => drop(handler.is_upgraded.subscribe().wait_for(|is| *is).await),
        "failed" | "retrying" if attempt == 1 => return StatusCode::SERVICE_UNAVAILABLE,
        _ => {}
    }
    StatusCode::OK
}

impl Handler {
    async fn sees_a_stage(&self) {
        let wanted = self.starts.lock().unwrap().len() + STAGE;
        eventually("runs to go on", PATIENCE, async || (self.starts.lock().unwrap().len() >= wanted).then_some(()))
            .await;
    }
}

fn old_program() -> PathBuf {
    std::env::var_os("TICKLINE_FIRST_RELEASE").expect("run this with `make upgrade`").into()
}

fn old(rig: &Rig, args: &[&str]) -> Process {
    start(rig, &old_program(), args)
}

/// Starts any program with the installation's settings.
fn start(rig: &Rig, program: &Path, args: &[&str]) -> Process {
    let mut command = Command::new(program);
    let settings = rig.command(&[]);
    command.args(args).envs(settings.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.current_dir(rig.dir.path()).env("NO_PROXY", "*");
    rig.spawn(command)
}

/// A table with the numbers `n` from 1 to `count`.
fn numbers(count: i64) -> String {
    format!("JSON_TABLE(CONCAT('[', REPEAT('0,', {}), '0]'), '$[*]' COLUMNS (n FOR ORDINALITY)) numbers", count - 1)
}

async fn install_first_release(rig: &Rig) {
    rig.drop_tables().await;
    assert!(old(rig, &["migrate"]).exit().await.success());
    assert_eq!(rig.value("SELECT MAX(version) FROM tickline_migrations").await, "5");
    rig.sql(&format!(
        "INSERT INTO tickline_runs (run_key, line, name, state, is_open, due_at, spare) \
         SELECT CONCAT('past/', n, '@2026-01-01T00:00:00.000Z'), 'past', n, 'succeeded', FALSE, NOW(3), '' FROM {}",
        numbers(HISTORY)
    ))
    .await;
}

/// Leaves runs in the states that the load does not keep filled by itself.
async fn add_a_run_in_each_state(rig: &Rig) {
    rig.sql("INSERT INTO tickline_lines (line, track_results) VALUES ('plain', FALSE)").await;
    for (line, name, more) in [
        ("shop", "running", "run_at = NOW(3)"),
        ("shop", "joining", "run_at = NOW(3), shards = 2"),
        ("shop", "waiting", "depends_on = '[\"running\"]', run_at = NOW(3) + INTERVAL 1 SECOND"),
        ("shop", "retrying", "run_at = NOW(3), max_attempts = 2, backoff = '40s'"),
        ("shop", "failed", "run_at = NOW(3)"),
        ("shop", "skipped", "run_at = NOW(3) - INTERVAL 1 HOUR, misfire = 'skip'"),
        ("shop", "cancelled", "run_at = NOW(3) + INTERVAL 8 SECOND"),
        ("plain", "delivered", "run_at = NOW(3)"),
        ("unattended", "released", "run_at = NOW(3)"),
    ] {
        rig.sql(&format!("INSERT INTO tickline_jobs SET line = '{line}', name = '{name}', handler = 'call', {more}"))
            .await;
    }
    rig.until("SELECT state FROM tickline_runs WHERE line = 'shop' AND name = 'cancelled'", "sent").await;
    rig.sql("DELETE FROM tickline_jobs WHERE name = 'cancelled'").await;
    rig.until(&format!("SELECT COUNT(*) FROM ({NAMED}) named WHERE name = state"), "9").await;
}

const NAMED: &str = "SELECT name, state FROM tickline_runs WHERE line IN ('shop', 'plain', 'unattended') \
                     AND name > 'b' AND kind = 'job' ORDER BY name";

/// Kills `migrate` when it has applied some migrations, and waits for a table that a transaction holds.
async fn interrupt_migrate(rig: &Rig) {
    let mut holder = rig.pool.begin().await.unwrap();
    holder.execute("SELECT 1 FROM tickline_passes LIMIT 1").await.unwrap();
    let mut migrate = rig.spawn(rig.command(&["migrate"]));
    rig.until("SELECT MAX(version) FROM tickline_migrations", "10").await;
    migrate.signal(Signal::SIGKILL);
    assert!(!migrate.exit().await.success());
    holder.rollback().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_release_is_upgraded_and_gone_back_to_under_load_and_each_run_starts_once() {
    let _turn = TURN.lock().await;
    let (rig, handler) = (Rig::new().await, Handler { starts: Arc::default(), is_upgraded: watch::Sender::new(false) });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let call = format!("call=http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle).with_state(handler.clone())).into_future());
    install_first_release(&rig).await;
    let old_services = old(&rig, SERVE);
    let worker = |line| old(&rig, &["worker", "--line", line, "--http", &call, "--http-timeout", "10m"]);
    let _worker = worker("shop");
    add_a_run_in_each_state(&rig).await;
    let first = Utc::now().trunc_subsecs(0) + TimeDelta::seconds(3);
    rig.sql(&format!(
        "INSERT INTO tickline_jobs (line, name, handler, schedule, misfire, starts_at) SELECT 'shop', n, 'call', \
         '@every 1s', 'catch_up', FROM_UNIXTIME({}) + INTERVAL (n * 1000) MICROSECOND FROM {}",
        first.timestamp(),
        numbers(JOBS)
    ))
    .await;
    handler.sees_a_stage().await;

    interrupt_migrate(&rig).await;
    assert!(rig.spawn(rig.command(&["migrate"])).exit().await.success());
    handler.sees_a_stage().await;
    let new_services = rig.spawn(rig.command(SERVE));
    handler.sees_a_stage().await;
    old_services.stop().await;
    rig.until("SELECT COUNT(*) > 0 FROM tickline_passes WHERE last_due_at IS NOT NULL", "1").await;
    handler.is_upgraded.send_replace(true);
    let _late_worker = worker("unattended");
    let ends = "cancelled cancelled, delivered delivered, failed failed, joining succeeded, released succeeded, \
                retrying succeeded, running succeeded, skipped skipped, waiting succeeded";
    rig.until(NAMED, ends).await;
    handler.sees_a_stage().await;

    let _old_services = old(&rig, SERVE);
    handler.sees_a_stage().await;
    new_services.stop().await;
    handler.sees_a_stage().await;

    let until = Utc::now().trunc_subsecs(0);
    let owed = (until - first).num_seconds() * JOBS;
    let load = format!("line = 'shop' AND name < 'b' AND fire_at < FROM_UNIXTIME({})", until.timestamp());
    rig.until(
        &format!("SELECT state, COUNT(*) FROM tickline_run_history WHERE {load} GROUP BY 1"),
        &format!("succeeded {owed}"),
    )
    .await;
    assert_eq!(rig.value("SELECT COUNT(*) FROM tickline_run_history WHERE line = 'past'").await, HISTORY.to_string());

    let starts = handler.starts.lock().unwrap();
    let mut counts = HashMap::<(&str, u32), u32>::new();
    starts.iter().for_each(|(run, _)| *counts.entry((&run.key, run.attempt)).or_default() += 1);
    assert_eq!(Vec::from_iter(counts.iter().filter(|(_, count)| **count > 1)), []);
    let of_load = || starts.iter().filter(|(run, _)| run.name.as_str() < "b" && run.fire_at < until);
    assert_eq!(of_load().count() as i64, owed);
    let latest = of_load().map(|(run, at)| *at - run.fire_at).max().unwrap();
    println!("{owed} runs started once each, the latest {} ms late", latest.num_milliseconds());
    assert!(latest < LONGEST_PAUSE);
}
