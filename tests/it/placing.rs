//! Runs find the worker that has room, through real services and Kafka.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::de::IgnoredAny;
use tickline_bus::{Settings, Tail};
use tickline_schemas::MOVABLE_HEADER;
use tickline_worker::{Context, Worker};
use tokio::sync::Semaphore;

use crate::rig::{Notes, PATIENCE, Rig, Running};

/// Gives `worker` the handlers `note`, and `hold`, which ends when it gets a permit.
fn holding(worker: Worker, notes: &Notes, permits: &Arc<Semaphore>) -> Worker {
    let (own, permits) = (notes.clone(), permits.clone());
    notes.on(worker).handler("hold", move |run: Context, _: IgnoredAny| {
        own.note(&run);
        let permits = permits.clone();
        async move {
            permits.acquire().await?.forget();
            anyhow::Ok(())
        }
    })
}

/// Inserts the jobs `NAME-0` and on, due now. `columns` gives their handler, priority and tenant.
async fn insert(rig: &Rig, name: &str, count: usize, columns: &str) {
    let rows: Vec<String> = (0..count).map(|index| format!("('a', '{name}-{index}', NOW(3), {columns})")).collect();
    let head = "INSERT INTO tickline_jobs (line, name, run_at, handler, priority, tenant)";
    rig.sql(&format!("{head} VALUES {}", rows.join(", "))).await;
}

fn count(name: &str, state: &str) -> String {
    format!("SELECT COUNT(*) FROM tickline_run_history WHERE name LIKE '{name}%' AND state = '{state}'")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_with_no_partition_takes_what_the_full_one_cannot_and_then_the_urgent_and_the_small_go_first() {
    let (rig, notes, permits) = (Rig::new().await, Notes::default(), Arc::new(Semaphore::new(0)));
    rig.sql("INSERT INTO tickline_lines (line, partitions) VALUES ('a', 1)").await;
    let _serve = rig.serve(&[]);
    let workers = [1, 2].map(|_| Running::start(holding(rig.worker("a").concurrency(1), &notes, &permits)));
    rig.warm_up("a", 2).await;

    insert(&rig, "bulk", 40, "'hold', 0, 'big'").await;
    rig.until(&count("bulk", "running"), "2").await;
    insert(&rig, "small", 1, "'hold', 0, 'small'").await;
    insert(&rig, "urgent", 1, "'hold', 5, 'big'").await;
    // Also until neither worker still asks for a run beyond its slot.
    let asked = "SELECT SUM(JSON_EXTRACT(capacity, '$.runs')) FROM tickline_heartbeats";
    // A run is `waiting` a moment before admission gives it its place in the queue.
    let queued = "SELECT COUNT(*) FROM tickline_runs WHERE state = 'waiting' AND queue IS NOT NULL";
    rig.until(&format!("SELECT ({queued}), ({asked})"), "40 2").await;
    let why = rig.command(&["why", "a/bulk-39"]).output().unwrap();
    let why = String::from_utf8_lossy(&why.stdout);
    assert!(why.contains("behind 1 run(s) of a higher priority") && why.contains("place in the queue"), "{why}");

    for ended in 1..=3 {
        permits.add_permits(1);
        rig.until(&count("", "succeeded"), &(1 + ended).to_string()).await;
        rig.until(&count("", "running"), "2").await;
    }
    permits.add_permits(100);
    rig.until(&count("", "succeeded"), "43").await;
    let order: Vec<String> = notes.all().into_iter().map(|start| start.name).collect();
    assert_eq!((order.len(), order[2].as_str()), (42, "urgent-0"), "{order:?}");
    assert!(order[3..5].contains(&"small-0".to_owned()), "{order:?}");
    assert_eq!(rig.value("SELECT MAX(attempts) FROM tickline_run_history").await, "1");
    for worker in workers {
        worker.drain().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_routing_keys_runs_neither_overlap_nor_swap_while_its_workers_are_replaced() {
    let (rig, notes, at_once) = (Rig::new().await, Notes::default(), Arc::new(AtomicUsize::new(0)));
    let _serve = rig.serve(&[]);
    let start = || {
        let (own, at_once) = (notes.clone(), at_once.clone());
        Running::start(notes.on(rig.worker("a")).handler("step", move |run: Context, _: IgnoredAny| {
            own.note(&run);
            let at_once = at_once.clone();
            async move {
                let others = at_once.fetch_add(1, Ordering::SeqCst);
                tokio::time::sleep(std::time::Duration::from_millis(30)).await;
                at_once.fetch_sub(1, Ordering::SeqCst);
                anyhow::ensure!(others == 0, "it overlapped another");
                Ok(())
            }
        }))
    };
    let mut worker = start();
    rig.warm_up("a", 1).await;
    let names: Vec<String> = (0..60).map(|index| format!("step-{index:02}")).collect();
    let rows: Vec<String> = names.iter().map(|name| format!("('a', '{name}', 'step', NOW(3), 'k')")).collect();
    rig.sql(&format!("INSERT INTO tickline_jobs (line, name, handler, run_at, routing_key) VALUES {}", rows.join(",")))
        .await;
    for done in [10, 25, 40] {
        rig.until(&format!("SELECT ({}) >= {done}", count("step", "succeeded")), "1").await;
        std::mem::replace(&mut worker, start()).drain().await;
    }
    rig.until(&count("step", "succeeded"), "60").await;
    assert_eq!(notes.all().into_iter().map(|start| start.name).collect::<Vec<_>>(), names);
    worker.drain().await;
}

/// Its runs count as delivered, so one that a full worker handed back would be lost.
#[tokio::test(flavor = "multi_thread")]
async fn a_line_that_does_not_track_results_has_its_runs_dealt_and_none_is_movable() {
    let rig = Rig::new().await;
    rig.sql("INSERT INTO tickline_lines (line, track_results) VALUES ('a', FALSE), ('b', TRUE)").await;
    let _serve = rig.serve(&[]);
    insert(&rig, "urgent", 1, "'hold', 5, 'big'").await;
    rig.sql("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('b', 'plain', 'hold', NOW(3))").await;
    rig.until("SELECT state FROM tickline_run_history ORDER BY line", "delivered, released").await;
    for (line, is_movable) in [("a", false), ("b", true)] {
        let mut runs = Tail::new(&Settings::new(&rig.brokers), "reader", &rig.topics.runs(line)).unwrap();
        let mut records = Vec::new();
        while records.is_empty() {
            records = tokio::time::timeout(PATIENCE, runs.poll(1)).await.unwrap().unwrap();
        }
        assert_eq!(records[0].header(MOVABLE_HEADER).is_some(), is_movable, "line {line}");
    }
}
