//! The manual's backup and restore, step by step.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::de::IgnoredAny;
use tickline_devstack::MysqlOptions;
use tickline_worker::Context;

use super::site::{Site, printed, run};
use crate::rig::{Notes, Rig, Running};

const DUMP: &str = "--single-transaction --no-tablespaces --set-gtid-purged=OFF";

#[tokio::test]
async fn a_dump_taken_under_load_and_restored_as_the_manual_says_loses_no_job() {
    assert!(include_str!("../../../docs/backup.md").contains(&format!("mysqldump {DUMP} tickline")));
    let mut rig = Rig::new().await;
    // This MySQL always comes with its mysqldump.
    let site = Site::start(rig.dir.path(), MysqlOptions { program: Some("micromamba".into()), args: vec![] }).await;
    site.dba(&printed("migrate --print"));
    rig.pool = site.root_pool().await;
    let (notes, holding) = (Notes::default(), Arc::new(AtomicBool::new(true)));
    let start = || {
        let mut serve = rig.command(&["serve", "--listen", "127.0.0.1:0", "--horizon", "4s"]);
        serve.env("TICKLINE_DATABASE_URL", site.mysql.url());
        let (noting, holding) = (notes.clone(), holding.clone());
        let worker =
            rig.worker("a").grace(Duration::from_secs(5)).handler("work", move |run: Context, _: IgnoredAny| {
                noting.note(&run);
                let holding = holding.clone();
                async move {
                    while run.name() == "long" && holding.load(Ordering::SeqCst) {
                        tokio::time::sleep(Duration::from_millis(20)).await;
                    }
                    anyhow::ensure!(!run.name().ends_with('7') || run.attempt() > 1, "the first attempt fails");
                    Ok(())
                }
            });
        (rig.spawn(serve), Running::start(notes.on(worker)))
    };
    let (serve, worker) = start();
    rig.warm_up("a", 1).await;
    rig.sql(
        "INSERT INTO tickline_jobs (line, name, handler, run_at, max_attempts, backoff, payload) \
         WITH RECURSIVE n AS (SELECT 1 i UNION ALL SELECT i + 1 FROM n WHERE i < 1000) \
         SELECT 'a', CONCAT('once-', i), 'work', NOW(3) + INTERVAL i * 12000 MICROSECOND, 2, '1s', '\"单 🕑\"' FROM n; \
         INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('a', 'long', 'work', NOW(3)); \
         SET @start = FROM_UNIXTIME(UNIX_TIMESTAMP() + 2); \
         INSERT INTO tickline_jobs (line, name, handler, schedule, starts_at, ends_at, misfire) \
         VALUES ('a', 'tick', 'work', '@every 500ms', @start, @start + INTERVAL 14900000 MICROSECOND, 'catch_up'); \
         INSERT INTO tickline_limits (line, handler, concurrency) VALUES ('a', 'other', 1)",
    )
    .await;
    rig.until("SELECT state FROM tickline_run_history WHERE name = 'long'", "running").await;
    let succeeded = "SELECT COUNT(*) FROM tickline_run_history WHERE state = 'succeeded'";
    rig.until(&format!("SELECT ({succeeded}) > 100"), "1").await;
    let mysqldump = site.mysql.client().unwrap().with_file_name("mysqldump");
    let dump = run(site.tool(mysqldump).args(DUMP.split(' ')).arg("tickline"), "").unwrap();

    // Life goes on after the dump, so Kafka gets ahead of it.
    holding.store(false, Ordering::SeqCst);
    rig.until("SELECT state FROM tickline_run_history WHERE name = 'long'", "succeeded").await;
    rig.until(&format!("SELECT ({succeeded}) > 600"), "1").await;
    worker.drain().await;
    serve.stop().await;
    site.dba(&format!("DROP DATABASE tickline; CREATE DATABASE tickline; USE tickline;\n{dump}"));
    rig.delete_topics();

    let ended = "SELECT run_key FROM tickline_run_history WHERE state = 'succeeded'";
    let ended = BTreeSet::from_iter(rig.rows(ended).await);
    assert_eq!(rig.value("SELECT state FROM tickline_run_history WHERE name = 'long'").await, "running");
    let before = notes.all().len();
    let _again = start();
    rig.until("SELECT state, COUNT(*) FROM tickline_run_history GROUP BY state", "succeeded 1032").await;
    let again = notes.all().split_off(before);
    let ran = BTreeSet::from_iter(again.iter().map(|start| start.key.clone()));
    assert!(ran.is_disjoint(&ended));
    assert_eq!(ran.len() + ended.len(), 1032);
    assert!(again.iter().filter(|start| start.name.starts_with("once")).all(|start| start.payload == "\"单 🕑\""));
    assert_eq!(BTreeSet::from_iter(notes.of("long").into_iter().map(|start| start.key)).len(), 1);
}
