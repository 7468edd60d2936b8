//! Users' sessions and transactions, and several services at once.

use std::collections::BTreeSet;

use tickline_store::Traffic;
use tickline_store::{Result, Store};

use crate::world::{HORIZON, LINE, User, World, at, delivery, labels, time};

#[tokio::test]
async fn an_open_transaction_delays_no_other_job_and_counts_only_once_committed() {
    let mut w = World::new().await;
    w.job("planned", &format!("run_at = {}, payload = '1'", at(10))).await;
    w.nothing_at(0).await;
    for name in ["a-locked", "b-free"] {
        w.job(name, &format!("run_at = {}", at(10))).await;
    }
    let mut other = User::connect(w.database.url()).await;
    other.set_clock(w.now).await;
    other.rows("BEGIN; UPDATE tickline_lines SET description = 'held' WHERE line = 'shop'").await;
    for name in ["a-locked", "planned"] {
        other.rows(&format!("UPDATE tickline_jobs SET payload = '2' WHERE line = 'shop' AND name = '{name}'")).await;
    }
    other.rows("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('shop', 'ghost', 'work', NOW())").await;

    let first = w.store.plan_due(LINE, None, 1, HORIZON, w.now).await.unwrap();
    let second = w.store.plan_due(LINE, first.more.as_ref(), 1, HORIZON, w.now).await.unwrap();
    assert_eq!((first.jobs, second.jobs), (0, 1), "a locked row hides none behind it");
    w.delayed.extend(second.outbound);
    let runs = w.runs_at(10).await;
    assert_eq!((labels(&runs), runs[1].payload.get()), (vec!["b-free@10".into(), "planned@10".into()], "1"));
    other.rows("ROLLBACK").await;
    assert_eq!(labels(&w.runs_at(20).await), ["a-locked@10"]);
}

#[tokio::test]
async fn a_session_in_another_zone_gets_the_same_runs_and_reads_its_own_times() {
    let mut w = World::new().await;
    w.job("utc", "run_at = '2030-01-07 00:00:30'").await;
    w.sql("SET time_zone = '+08:00'").await;
    w.job("east", "run_at = '2030-01-07 08:00:30'").await;
    w.job("relative", "run_at = NOW(3) + INTERVAL 30 SECOND").await;
    w.nothing_at(29).await;
    assert_eq!(labels(&w.runs_at(30).await), ["east@30", "relative@30", "utc@30"]);
    assert_eq!(w.one("SELECT DISTINCT fire_at FROM tickline_run_history").await, "2030-01-07 08:00:30.000");
}

#[tokio::test]
async fn a_frozen_service_on_one_line_holds_up_no_other() {
    let mut w = World::new().await;
    w.sql("INSERT INTO tickline_limits (line, rate) VALUES ('shop', 10), ('shop-2', 10)").await;
    w.sql("INSERT INTO tickline_jobs SET line = 'shop-2', name = 'next-door', handler = 'work', run_at = NOW()").await;
    w.run_at(0).await;
    w.sql("INSERT INTO tickline_progress VALUES ('shop-2', 0, 1, NOW(), NOW())").await;
    let mut frozen = User::connect(w.database.url()).await;
    frozen.rows("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN").await;
    for table in ["turns", "rate_buckets", "progress"] {
        frozen.rows(&format!("SELECT * FROM tickline_{table} WHERE line = 'shop-2' FOR UPDATE")).await;
    }
    w.job("j", "run_at = NOW()").await;
    w.track_until(1).await;
    assert_eq!(labels(&w.runs_at(1).await), ["j@0"]);
    frozen.rows("ROLLBACK").await;
}

/// Tries again after a conflict, as the services do.
async fn despite_conflicts<T>(mut operation: impl AsyncFnMut() -> Result<T>) -> T {
    loop {
        match operation().await {
            Err(error) if error.is_conflict() => {}
            outcome => return outcome.unwrap(),
        }
    }
}

/// Plans and gates until nothing is due, and returns the keys that it may publish.
async fn scan_and_dispatch(store: &Store) -> Vec<String> {
    let mut keys = Vec::new();
    while store.lines_to_plan().await.unwrap()[0].1.is_some_and(|at| at <= time(5)) {
        let planned = despite_conflicts(async || store.plan_due(LINE, None, 100, HORIZON, time(5)).await).await;
        let records: Vec<_> = planned.outbound.iter().map(|out| delivery(&out.run)).collect();
        let gate = async |traffic| {
            despite_conflicts(async || store.release_at_gate(LINE, &records, traffic, time(5)).await).await
        };
        let copy = async {
            if let Some((id, _)) = store.next_bulk_release(store.now()).await.unwrap() {
                despite_conflicts(async || store.copy_bulk_release(id).await).await;
            }
        };
        let (a, b, c, ()) = tokio::join!(gate(Traffic::Heavy), gate(Traffic::Usual), gate(Traffic::Heavy), copy);
        keys.extend([a, b, c].into_iter().flat_map(|gated| gated.released).map(|run| run.key));
    }
    keys
}

#[tokio::test]
async fn racing_scanners_dispatchers_and_edits_release_each_run_exactly_once() {
    let mut w = World::new().await;
    let rows: Vec<String> = (0..1_200).map(|index| format!("('shop', 'j{index}', 'work', NOW())")).collect();
    w.sql(&format!("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES {}", rows.join(","))).await;
    let store = w.store.clone();
    let edits = async {
        for index in (0..1_200).step_by(12) {
            w.sql(&format!("UPDATE tickline_jobs SET payload = '2' WHERE line = 'shop' AND name = 'j{index}'")).await;
        }
    };
    let (a, b, c, ()) =
        tokio::join!(scan_and_dispatch(&store), scan_and_dispatch(&store), scan_and_dispatch(&store), edits);
    let keys = [a, b, c, scan_and_dispatch(&store).await].concat();
    assert_eq!((keys.len(), BTreeSet::from_iter(&keys).len()), (1_200, 1_200));
}

#[tokio::test]
async fn a_batch_of_due_jobs_is_read_in_the_order_of_its_index() {
    let mut w = World::new().await;
    let rows: Vec<String> = (0..600).map(|index| format!("('shop', 'j{index}', 'work')")).collect();
    w.sql(&format!("INSERT INTO tickline_jobs (line, name, handler) VALUES {}", rows.join(","))).await;
    let plan = w
        .one(
            "EXPLAIN SELECT name, payload FROM tickline_jobs FORCE INDEX (by_scan) \
             WHERE line = 'shop' AND scan_at <= NOW() ORDER BY scan_at, name LIMIT 10",
        )
        .await;
    assert!(!plan.contains("filesort"), "{plan}");
    let planned = w.store.plan_due(LINE, None, 600, HORIZON, w.now).await.unwrap();
    assert_eq!(planned.jobs, 600);
    w.sql("UPDATE tickline_jobs SET payload = '2', scan_at = scan_at").await;
    let mut cursor = tickline_store::SweepCursor::default();
    for found in [500, 100, 500] {
        assert_eq!(w.store.sweep_jobs(&mut cursor, w.now).await.unwrap().len(), found);
    }
}

#[tokio::test]
async fn two_batches_that_are_planned_at_once_share_no_job_and_miss_none() {
    let mut w = World::new().await;
    for name in ["a", "b", "c", "d", "e"] {
        w.job(name, &format!("run_at = {}", at(10))).await;
    }
    let (store, now) = (&w.store, w.now);
    assert!(store.scan_past(LINE, None, 6, now).await.unwrap().is_none());
    let beyond = store.scan_past(LINE, None, 2, now).await.unwrap();
    let plan = |after| store.plan_due(LINE, after, 2, HORIZON, now);
    let (first, second) = tokio::try_join!(plan(None), plan(beyond.as_ref())).unwrap();
    let rest = plan(second.more.as_ref()).await.unwrap();
    let names = [&first, &second, &rest]
        .map(|planned| planned.outbound.iter().map(|sent| sent.run.name.as_str()).collect::<String>());
    assert_eq!(names, ["ab", "cd", "e"]);
}
