//! The programs and SQL files of `examples/`, run as a user would.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use chrono::Utc;
use nix::sys::signal::Signal;
use tickline_devstack::testing::eventually;

use crate::rig::{PATIENCE, Process, Rig};

/// Starts workers of an example, and waits until they are online.
pub(crate) async fn workers(rig: &Rig, example: &str, line: &str, count: usize) -> Vec<Process> {
    let program = Path::new(env!("CARGO_BIN_EXE_tickline")).with_file_name("examples").join(example);
    assert!(program.exists(), "build the examples first: `make test` does, and so does `cargo build --examples`");
    let start = |_| {
        let mut command = Command::new(&program);
        command.envs(rig.command(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
        rig.spawn(command)
    };
    let workers = (0..count).map(start).collect();
    rig.sql(&format!("INSERT IGNORE INTO tickline_lines (line) VALUES ('{line}')")).await;
    rig.until("SELECT COUNT(*) FROM tickline_workers WHERE state = 'online'", &count.to_string()).await;
    workers
}

pub(crate) async fn load(rig: &Rig, example: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("examples/{example}.sql"));
    rig.sql(&std::fs::read_to_string(file).unwrap()).await;
}

/// Kills a worker inside `handler`, which prints `begins` on entry. It is frozen first, so that it cannot leave meanwhile.
///
/// A `running` row is not enough: until its offset is committed, Kafka may give the run to another worker, and then no
/// attempt is lost.
async fn kill_one_at_work(rig: &Rig, workers: &[Process], handler: &str, begins: &str) -> usize {
    let attempts = async |worker: &Process, outcome: &str| -> usize {
        let count = format!(
            "SELECT COUNT(*) FROM tickline_attempt_history a JOIN tickline_run_history r USING (run_key) \
             WHERE r.handler = '{handler}' AND a.worker LIKE '%-{}-%' AND a.outcome {outcome}",
            worker.id()
        );
        rig.value(&count).await.parse().unwrap()
    };
    let has_run = async |worker: &Process| attempts(worker, "= 'running'").await > 0;
    eventually("a worker to be at work", PATIENCE, async || {
        for (index, worker) in workers.iter().enumerate() {
            // One worker is tried again and again, since the others use up their runs while it is frozen.
            while has_run(worker).await {
                worker.signal(Signal::SIGSTOP);
                let frozen_at = rig.value("SELECT NOW(3)").await;
                let caught_up = format!(
                    "SELECT seen_until > '{frozen_at}' OR NOT EXISTS (SELECT 1 FROM tickline_runs WHERE state = 'running') FROM tickline_progress"
                );
                rig.until(&caught_up, "1").await;
                let begun = worker.output().matches(begins).count();
                if has_run(worker).await && begun > attempts(worker, "<> 'running'").await {
                    worker.signal(Signal::SIGKILL);
                    return Some(index);
                }
                worker.signal(Signal::SIGCONT);
            }
        }
        None
    })
    .await
}

const LOST_ATTEMPTS: &str = "SELECT COUNT(*) > 0 FROM tickline_attempt_history WHERE outcome = 'worker_lost'";

#[tokio::test(flavor = "multi_thread")]
async fn settlement_has_each_shards_effect_once_on_business_days_although_a_worker_is_killed() {
    let rig = Rig::new().await;
    let _services = rig.serve(&[]);
    let workers = workers(&rig, "settlement", "billing", 2).await;
    load(&rig, "settlement").await;
    kill_one_at_work(&rig, &workers, "settle", "settling").await;

    let day = "DAYNAME(fire_at + INTERVAL 8 HOUR)";
    let backfilled = "fire_at < '2025-11-01'";
    let report = |day| format!("{day} succeeded \"1600 rows in 16 shards\"");
    rig.until(
        &format!("SELECT {day}, state, result FROM tickline_run_history WHERE name = 'report' AND {backfilled} ORDER BY fire_at"),
        &["Thursday", "Friday", "Saturday"].map(report).join(", "),
    )
    .await;
    let effects =
        format!("SELECT COUNT(*), COUNT(DISTINCT shard) FROM settlements WHERE {backfilled} GROUP BY fire_at");
    assert_eq!(rig.value(&effects).await, "16 16, 16 16, 16 16");
    assert_eq!(rig.value(LOST_ATTEMPTS).await, "1");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cache_refresh_reaches_each_of_three_workers_once() {
    let rig = Rig::new().await;
    let _services = rig.serve(&[]);
    let workers = workers(&rig, "cache_refresh", "web", 3).await;
    load(&rig, "cache_refresh").await;
    let history = "SELECT kind, state, COUNT(*), COUNT(DISTINCT worker) FROM tickline_run_history GROUP BY kind, state ORDER BY kind";
    rig.until(history, "broadcast succeeded 3 3, job succeeded 1 0").await;
    for worker in workers {
        assert_eq!(worker.output().matches("refreshed prices").count(), 1);
        worker.stop().await;
    }

    rig.until("SELECT DISTINCT state FROM tickline_workers", "offline").await;
    rig.sql("INSERT INTO tickline_requests (line, name, action) VALUES ('web', 'prices', 'run')").await;
    rig.until("SELECT state, reason FROM tickline_run_history WHERE source = 'manual'", "failed no_worker").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_map_reduce_over_ten_thousand_subtasks_has_the_right_total_although_a_worker_is_killed() {
    let rig = Rig::new().await;
    let _services = rig.serve(&[]);
    let workers = workers(&rig, "map_reduce", "reports", 3).await;
    load(&rig, "map_reduce").await;
    kill_one_at_work(&rig, &workers, "square", "squaring").await;

    let total: u64 = (1..=10_000).map(|n| n * n).sum();
    let key = rig.value("SELECT run_key FROM tickline_run_history WHERE kind = 'job'").await;
    rig.until(
        &format!("SELECT state, result FROM tickline_run_history WHERE run_key = '{key}'"),
        &format!("succeeded {total}"),
    )
    .await;
    let kinds = rig
        .value("SELECT kind, COUNT(*) FROM tickline_run_history WHERE state = 'succeeded' GROUP BY kind ORDER BY kind")
        .await;
    assert_eq!(kinds, "job 1, reduce 1, subtask 10000");
    assert!(workers.iter().filter(|worker| worker.output().contains("squaring")).count() >= 2);
    assert_eq!(rig.value(LOST_ATTEMPTS).await, "1");
}

/// The microseconds and the job's name on each of a worker's lines that start with `word`.
fn record(worker: &Process, word: &str) -> Vec<(i64, String)> {
    let parse = |line: &str| {
        let (at, name) = line.strip_prefix(word)?.trim().split_once(' ')?;
        Some((at.parse().ok()?, name.to_owned()))
    };
    worker.output().lines().filter_map(parse).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn reminders_keep_to_their_rate_and_exports_to_their_concurrency_and_a_killed_worker_leaks_no_slot() {
    let rig = Rig::new().await;
    let _services = [rig.serve(&[]), rig.serve(&["--role", "dispatcher"])];
    // With no worker yet, what is released lies in Kafka: the limits must hold when that backlog drains too.
    load(&rig, "reminders").await;
    rig.until("SELECT COUNT(*) FROM tickline_run_history WHERE state = 'released'", "105").await;
    let workers = workers(&rig, "reminders", "mail", 3).await;
    let killed = kill_one_at_work(&rig, &workers, "export", "export-begins").await;
    let killed_at = Utc::now().timestamp_micros();
    rig.until("SELECT state, MAX(attempts), COUNT(*) FROM tickline_run_history GROUP BY state", "succeeded 1 5100")
        .await;

    let mut starts: Vec<(i64, String)> = workers.iter().flat_map(|worker| record(worker, "remind")).collect();
    starts.sort();
    assert_eq!(BTreeSet::from_iter(starts.iter().map(|(_, name)| name)).len(), 5_000);
    // Starts beyond the rate, over any stretch, are the rise of this sum from its lowest point so far.
    let (mut lowest, mut worst_burst) = (f64::MAX, 0.0_f64);
    for (before, (at, _)) in starts.iter().enumerate() {
        let beyond = before as f64 - 200.0 * (at - starts[0].0) as f64 / 1e6;
        lowest = lowest.min(beyond);
        worst_burst = worst_burst.max(beyond + 1.0 - lowest);
    }
    println!("the largest burst over the rate was {worst_burst:.1}");
    assert!(worst_burst <= 100.0, "{worst_burst} starts beyond the rate");

    let mut changes: Vec<(i64, i32)> = Vec::new();
    for (index, worker) in workers.iter().enumerate() {
        let (begun, ended) = (record(worker, "export-begins"), record(worker, "export-ends"));
        changes.extend(begun.iter().map(|(at, _)| (*at, 1)).chain(ended.iter().map(|(at, _)| (*at, -1))));
        changes.extend((index == killed).then(|| (killed_at, ended.len() as i32 - begun.len() as i32)));
    }
    changes.sort();
    let at_once = changes.iter().scan(0, |running, (_, change)| {
        *running += change;
        Some(*running)
    });
    assert_eq!(at_once.max(), Some(5));
    assert_eq!(rig.value(LOST_ATTEMPTS).await, "1");
    assert_eq!(rig.value("SELECT COUNT(*) FROM tickline_slots").await, "0");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_diamond_is_held_by_a_failure_and_released_by_its_retry() {
    let rig = Rig::new().await;
    let _services = rig.serve(&[]);
    let _workers = workers(&rig, "diamond", "etl", 1).await;
    load(&rig, "diamond").await;
    let history = "SELECT name, state, COALESCE(result, reason) FROM tickline_run_history ORDER BY name";
    rig.until(
        history,
        "extract succeeded 1, left failed handler_failed, load skipped parent_failed, right succeeded 101",
    )
    .await;

    rig.sql("INSERT INTO tickline_requests (line, name, action) VALUES ('etl', 'left', 'retry')").await;
    rig.until(history, "extract succeeded 1, left succeeded 11, load succeeded 1112, right succeeded 101").await;
    assert_eq!(rig.value("SELECT COUNT(*) FROM tickline_attempt_history").await, "5");
}
