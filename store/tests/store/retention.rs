//! What is removed, and what must stay.

use tickline_core::vocabulary::State;
use tickline_schemas::{Finished, LogChunk, Outcome, Report, Subtask, Subtasks, Undecodable};

use crate::worker::{from, json};
use crate::world::{DAY, LINE, User, World, at, labels};

async fn with_retention(retention: &str) -> World {
    let mut w = World::new().await;
    w.sql(&format!("INSERT INTO tickline_lines (line, retention) VALUES ('shop', '{retention}')")).await;
    w
}

async fn purge(w: &mut World) {
    let (store, now) = (&w.store, w.now);
    let cutoff = now - store.lines().await.unwrap()[0].retention.unwrap();
    for (line, state, _) in store.lines_with(&State::FINAL).await.unwrap() {
        while store.purge_runs(&line, state, cutoff, now).await.unwrap() > 0 {}
    }
    for (line, _) in store.lines_with_versions().await.unwrap() {
        while store.purge_versions(&line, cutoff, now).await.unwrap() > 0 {}
    }
    store.purge_leftovers(now).await.unwrap();
}

/// The number of rows in every table.
async fn sizes(w: &mut World) -> Vec<String> {
    let counts = "SELECT CONCAT('SELECT ''', table_name, ''', COUNT(*) FROM ', table_name) FROM information_schema.tables \
                  WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE' ORDER BY 1";
    let counts = w.sql(counts).await.join(" UNION ALL ");
    w.sql(&counts).await
}

#[tokio::test]
async fn every_table_stops_growing_under_a_steady_load() {
    let mut w = with_retention("1d").await;
    w.sql("INSERT INTO tickline_limits SET line = 'shop', concurrency = 100").await;
    w.job("daily", "schedule = '0 0 1/1 * *', misfire = 'skip'").await;
    let mut seen = Vec::new();
    for round in 0..6 {
        let (now, worker) = (round * 4 * DAY, format!("w{round}"));
        w.jump_to(now);
        w.job(&format!("once-{round}"), "run_at = NOW()").await;
        w.edit("daily", &format!("payload = '{round}'")).await;
        w.request("action = 'run', name = 'daily'").await;
        for run in w.take() {
            let (key, items) = (run.key.clone(), vec![Subtask { handler: "work".into(), payload: json("1") }]);
            let report = Report {
                logs: vec![LogChunk::new(&key, 1, 0, "hello")],
                subtasks: vec![Subtasks { key, delivery: 1, first: 0, items }],
                finished: vec![Finished { subtasks: Some(1), ..w.ending(&run, Outcome::Succeeded) }],
                heartbeat: Some(w.heartbeat(&[])),
                ..from(&worker)
            };
            w.report(LINE, &report).await;
        }
        for subtask in w.runs_at(now).await {
            w.end(&subtask, Outcome::Failed).await;
        }
        let junk = Undecodable { topic: "t".into(), partition: 0, offset: round, error: "?".into(), value: "?".into() };
        w.store.set_aside(&[junk], w.now).await.unwrap();
        w.silence_until(now + 20).await;
        w.work().await;
        purge(&mut w).await;
        seen.push(sizes(&mut w).await);
    }
    assert_eq!(seen[3], seen[5]);
    assert!(seen[5].contains(&"tickline_jobs 2".to_owned()) && seen[5].contains(&"tickline_logs 3".to_owned()));
}

#[tokio::test]
async fn a_spent_one_shot_goes_with_its_run_and_never_fires_again() {
    let mut w = with_retention("1h").await;
    for name in ["locked", "rearmed", "replaced", "spent", "unfinished"] {
        w.job(name, "run_at = NOW()").await;
    }
    let runs = w.runs_at(0).await;
    w.succeed(&runs[..4]).await;
    w.nothing_at(3_599).await;
    purge(&mut w).await;
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_run_history").await, "5");

    w.jump_to(3_600);
    w.edit("rearmed", &format!("run_at = {}", at(4_000))).await;
    w.sql(&format!("REPLACE tickline_jobs SET line = 'shop', name = 'replaced', handler = 'work', run_at = {}", at(0)))
        .await;
    let mut other = User::connect(w.database.url()).await;
    other.set_clock(w.now).await;
    other.rows("BEGIN; UPDATE tickline_jobs SET payload = '2' WHERE line = 'shop' AND name = 'locked'").await;
    purge(&mut w).await;
    other.rows("COMMIT").await;
    assert_eq!(
        w.sql("SELECT name FROM tickline_jobs ORDER BY name").await,
        ["locked", "rearmed", "replaced", "unfinished"]
    );
    assert_eq!(labels(&w.runs_at(4_000).await), ["rearmed@4000"]);
    w.jump_to(7_200);
    purge(&mut w).await;
    for table in ["jobs", "run_history"] {
        assert_eq!(w.sql(&format!("SELECT name FROM tickline_{table} ORDER BY name")).await, ["rearmed", "unfinished"]);
    }
}

#[tokio::test]
async fn what_an_open_run_or_a_child_still_needs_is_kept() {
    let mut w = with_retention("1m").await;
    w.job("sharded", "run_at = NOW(), shards = 2, max_attempts = 2, payload = '1'").await;
    w.job("import", "schedule = '@daily'").await;
    w.job("report", r#"schedule = '0 1 * * *', depends_on = '["import"]'"#).await;
    let runs = w.runs_at(0).await;
    w.succeed(&runs[..2]).await;
    w.edit("sharded", "payload = '2'").await;
    w.nothing_at(1_000).await;
    purge(&mut w).await;
    w.end(&runs[2], Outcome::Failed).await;
    let again = w.run_at(1_010).await;
    assert_eq!(again.payload.get(), "1");
    w.succeed(&[again]).await;
    assert_eq!(labels(&w.runs_at(3_600).await), ["report@3600"]);
    assert_eq!(w.history("sharded").await, ["0 succeeded"]);
}

#[tokio::test]
async fn the_purge_passes_over_a_request_that_a_user_has_locked() {
    let mut w = with_retention("1m").await;
    w.request("action = 'retry'").await;
    let id = w.one("SELECT id FROM tickline_requests").await;
    w.request("action = 'retry'").await;
    let mut other = User::connect(w.database.url()).await;
    other.rows(&format!("BEGIN; SELECT id FROM tickline_requests WHERE id = {id} FOR UPDATE")).await;
    w.jump_to(100);
    purge(&mut w).await;
    other.rows("ROLLBACK").await;
    assert_eq!(w.sql("SELECT id FROM tickline_requests").await, [id]);
}

#[tokio::test]
async fn a_one_shot_that_a_file_manages_or_a_job_depends_on_stays() {
    let mut w = with_retention("1h").await;
    w.job("child", r#"schedule = '0 0 1 1 *', starts_at = NOW() + INTERVAL 9 DAY, depends_on = '["parent"]'"#).await;
    w.job("managed", "run_at = NOW(), managed_by = 'jobs.toml'").await;
    w.job("parent", "run_at = NOW()").await;
    w.job("spent", "run_at = NOW()").await;
    for run in w.runs_at(1).await {
        w.end(&run, Outcome::Succeeded).await;
    }
    w.nothing_at(DAY).await;
    purge(&mut w).await;
    assert_eq!(w.sql("SELECT name FROM tickline_jobs ORDER BY name").await, ["child", "managed", "parent"]);
    w.nothing_at(DAY + 1).await;
}
