//! A backlog in MySQL: who gets each run, and in what order.

use tickline_schemas::{Capacity, Checkpoint, Heartbeat, Outcome, Progress, Report, Run};

use crate::worker::{from, json};
use crate::world::{LINE, World, key, labels, time};

impl World {
    /// A heartbeat of a worker that states its capacity, and holds nothing.
    async fn offer(&mut self, worker: &str, handlers: &[&str], capacity: Capacity) {
        let (handlers, concurrency) = (handlers.iter().map(|&name| name.into()).collect(), capacity.runs);
        let beat =
            Heartbeat { handlers, concurrency, capacity: Some(capacity), grace_ms: 3_600_000, ..self.heartbeat(&[]) };
        self.report(LINE, &Report { heartbeat: Some(beat), ..from(worker) }).await;
    }

    /// Lets the services work. Returns what they released as `name>where`: a worker, a partition, or anywhere.
    async fn placed(&mut self) -> (Vec<String>, Vec<Run>) {
        self.work().await;
        let place = |out: &tickline_store::Outbound| {
            let to = out.worker.clone().or(out.partition.map(|partition| partition.to_string()));
            format!("{}>{}", out.run.name, to.unwrap_or("any".into()))
        };
        (self.released.iter().map(place).collect(), self.take())
    }

    /// Lets each run that is released succeed, until none comes. Returns their names.
    async fn work_off(&mut self) -> Vec<String> {
        let mut names = Vec::new();
        loop {
            let runs = self.placed().await.1;
            if runs.is_empty() {
                return names;
            }
            names.extend(runs.iter().map(|run| run.name.clone()));
            self.succeed(&runs).await;
        }
    }

    /// A worker claims the run, keeps it waiting, and hands it back.
    async fn bounce(&mut self, worker: &str, run: &Run) {
        let (queued, finished) = (vec![self.claim(run)], vec![self.ending(run, Outcome::Busy)]);
        self.report(LINE, &Report { queued, finished, ..from(worker) }).await;
    }
}

fn full(runs: u32) -> Capacity {
    Capacity { runs, full: true, ..Capacity::default() }
}

#[tokio::test]
async fn runs_are_dealt_while_workers_keep_up_and_one_that_is_handed_back_goes_to_the_worker_with_room() {
    let mut w = World::new().await;
    w.offer("small", &["work"], Capacity { runs: 1, partitions: vec![3], ..Capacity::default() }).await;
    w.offer("large", &["work"], Capacity { runs: 1, partitions: vec![7], ..Capacity::default() }).await;
    w.job("long", "run_at = NOW()").await;
    w.job("short", "run_at = NOW()").await;
    let (places, runs) = w.placed().await;
    assert_eq!(places, ["long>any", "short>any"]);
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_slots").await, "0");

    w.start_on("small", &runs[0]).await;
    w.bounce("small", &runs[1]).await;
    let (places, again) = w.placed().await;
    assert_eq!((places, again[0].delivery, again[0].attempt), (vec!["short>7".to_owned()], 2, 1));
    // Its partition has moved meanwhile, and the new owner is heard although the run was not meant for it.
    w.report(LINE, &Report { finished: vec![w.ending(&again[0], Outcome::Failed)], ..from("third") }).await;
    assert_eq!(w.history("short").await, ["0 failed handler_failed"]);
}

#[tokio::test]
async fn a_backlog_goes_by_priority_then_tenants_in_turn_then_release_time() {
    let mut w = World::new().await;
    w.offer("w1", &["work"], full(0)).await;
    for (name, columns) in [
        ("big-1", "tenant = 'big'"),
        ("big-2", "tenant = 'big'"),
        ("big-3", "tenant = 'big'"),
        ("low", "priority = -2147483648"),
        ("small", "tenant = 'it''s 小'"),
        ("urgent", "priority = 2147483647, tenant = 'big'"),
    ] {
        w.job(name, &format!("run_at = NOW(), {columns}")).await;
    }
    w.nothing_at(0).await;
    assert_eq!(
        w.show(&key("urgent", 0), "state, reason, priority, tenant").await,
        "waiting worker_busy 2147483647 big"
    );
    assert_eq!(w.store.vitals(w.now).await.unwrap()[LINE].waiting_runs, 6);
    assert_eq!(w.store.vitals(time(9)).await.unwrap()[LINE].waiting_for_workers.num_seconds(), 9);

    w.jump_to(1);
    w.offer("w1", &["work"], full(1)).await;
    let mut order = w.work_off().await;
    order[1..3].sort();
    assert_eq!(order, ["urgent", "big-1", "small", "big-2", "big-3", "low"]);
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_slots").await, "0");
}

#[tokio::test]
async fn runs_with_a_priority_or_a_tenant_wait_for_the_first_worker_and_keep_their_order() {
    let mut w = World::new().await;
    for (name, priority) in [("bulk", -1), ("plain", 0), ("urgent", 1)] {
        w.job(name, &format!("run_at = NOW(), priority = {priority}")).await;
    }
    assert_eq!(w.placed().await.0, ["plain>any"]);
    assert_eq!(w.history("urgent").await, ["0 waiting no_worker"]);
    w.offer("w1", &["work"], Capacity { runs: 1, ..Capacity::default() }).await;
    assert_eq!(w.work_off().await, ["urgent", "bulk"]);
}

#[tokio::test]
async fn a_run_goes_to_a_worker_that_has_its_handler_and_one_that_none_has_holds_up_nothing() {
    let mut w = World::new().await;
    w.offer("old", &["work"], Capacity { runs: 8, ..Capacity::default() }).await;
    let handlers = [("new".to_owned(), 1)].into();
    w.offer("canary", &["work", "new"], Capacity { runs: 8, handlers, ..Capacity::default() }).await;
    w.offer("shell", &["#!"], Capacity { runs: 8, ..Capacity::default() }).await;
    for (name, columns) in [("a", "'new'"), ("b", "'new'"), ("script", "'new', script = 'true'"), ("typo", "'new '")] {
        w.job(name, "run_at = NOW()").await;
        w.edit(name, &format!("handler = {columns}")).await;
    }
    let (places, runs) = w.placed().await;
    assert_eq!(places, ["a>canary", "script>shell"]);
    w.succeed(&runs).await;
    assert_eq!(w.placed().await.0, ["b>canary"]);
    w.nothing_at(599).await;
    assert_eq!(w.history("typo").await, ["0 waiting no_handler"]);
    w.nothing_at(601).await;
    assert_eq!(w.history("typo").await, ["0 failed no_handler"]);
}

#[tokio::test]
async fn a_worker_of_the_first_release_shares_a_backlog_and_alone_it_gets_all_through_its_partitions() {
    let mut w = World::new().await;
    w.offer("new", &["work"], full(0)).await;
    w.report(LINE, &Report { heartbeat: Some(Heartbeat { concurrency: 1, ..w.heartbeat(&[]) }), ..from("old") }).await;
    for name in ["a", "b", "c"] {
        w.job(name, "run_at = NOW()").await;
    }
    assert_eq!(w.placed().await.0, ["a>old"]);
    w.sql("UPDATE tickline_heartbeats SET state = 'offline' WHERE worker = 'new'").await;
    assert_eq!(w.placed().await.0, ["b>any", "c>any"]);
}

#[tokio::test]
async fn a_backlog_does_not_wait_for_a_tracker_that_is_away() {
    let mut w = World::new().await;
    w.offer("w1", &["work"], full(0)).await;
    w.job("j", "run_at = NOW()").await;
    w.nothing_at(3_609).await;
    assert_eq!(w.run_at(3_611).await.name, "j");
}

#[tokio::test]
async fn each_tenant_has_its_own_concurrency_and_rate_beside_a_shared_limit_and_leaves_no_row_behind() {
    let mut w = World::new().await;
    w.sql(
        "INSERT INTO tickline_limits (line, handler, concurrency, rate, per, burst, each_tenant) VALUES \
         ('shop', 'work', 3, NULL, '1s', NULL, FALSE), ('shop', 'work', 1, 1, '10s', 2, TRUE)",
    )
    .await;
    for name in ["a1", "a2", "a3", "b1", "c1", "d1"] {
        w.job(name, &format!("run_at = NOW(), tenant = '{}'", &name[..1])).await;
    }
    let first = w.runs_at(0).await;
    assert_eq!(labels(&first), ["a1@0", "b1@0", "c1@0"]);
    w.succeed(&first).await;
    let second = w.runs_at(0).await;
    assert_eq!(labels(&second), ["a2@0", "d1@0"]);
    w.succeed(&second).await;
    w.nothing_at(0).await;
    w.nothing_at(9).await;
    let last = w.run_at(10).await;
    assert_eq!(last.tenant.as_deref(), Some("a"));
    w.succeed(&[last]).await;
    w.nothing_at(10).await;
    w.nothing_at(31).await;
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_rate_buckets").await, "0");
}

#[tokio::test]
async fn a_routing_keys_runs_go_one_at_a_time_in_order_whatever_happens_on_their_way() {
    let mut w = World::new().await;
    for (name, columns) in
        [("a", "max_attempts = 2"), ("b", "priority = 0"), ("c", "paused = 0"), ("d", "priority = 9")]
    {
        w.job(name, &format!("run_at = NOW(), routing_key = 'k', {columns}")).await;
    }
    w.beat("w1", &[]).await;
    // The first one's record is slow, and the others may not pass it.
    w.scan().await;
    let slow: Vec<_> = w.delayed.extract_if(.., |out| out.run.name == "a").collect();
    w.nothing_at(0).await;
    assert_eq!(w.history("d").await, ["0 waiting routing_key"]);
    w.delayed.extend(slow);

    let first = w.run_at(0).await;
    w.end(&first, Outcome::Returned).await;
    let drained = w.run_at(0).await;
    w.bounce("w1", &drained).await;
    let bounced = w.run_at(0).await;
    assert_eq!(labels(&[first, drained, bounced.clone()]), ["a@0"; 3]);

    // A failed run lets one pass while it waits for its retry, and is first again after that.
    w.end(&bounced, Outcome::Failed).await;
    let second = w.run_at(0).await;
    w.nothing_at(5).await;
    w.request("action = 'cancel', name = 'c'").await;
    assert_eq!(second.name, "b");
    w.succeed(&[second]).await;
    assert_eq!(w.work_off().await, ["a", "d"]);
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_slots").await, "0");
}

#[tokio::test]
async fn a_long_overlap_queue_goes_one_by_one_sees_a_later_run_that_is_out_and_is_cleared_with_its_job() {
    let mut w = World::new().await;
    w.job("j", "schedule = '* * * * *', overlap = 'queue'").await;
    let out = w.run_at(0).await;
    w.edit("j", "paused = 1").await;
    let range = format!("from_at = {}, to_at = {}", crate::world::at(-72_000), crate::world::at(-1));
    w.request(&format!("action = 'backfill', name = 'j', {range}")).await;
    w.nothing_at(1).await;
    let timed = "SELECT COUNT(*), COUNT(due_at) FROM tickline_runs WHERE state = 'waiting'";
    assert_eq!(w.one(timed).await, "1200 1", "only the first is looked at again");

    let mut last = out;
    for minute in 0..5 {
        w.succeed(&[last]).await;
        last = w.run_at(1).await;
        assert_eq!(last.fire_at, time(-72_000 + 60 * minute));
    }
    w.delete("j").await;
    w.succeed(&[last]).await;
    w.nothing_at(1).await;
    assert_eq!(w.one(timed).await, "0 0");
}

#[tokio::test]
async fn runs_that_the_first_release_has_throttled_are_filed_anew_and_a_stray_slot_blocks_nothing() {
    let mut w = World::new().await;
    w.sql("INSERT INTO tickline_limits SET line = 'shop', handler = 'work', concurrency = 0").await;
    w.job("j", "run_at = NOW()").await;
    w.nothing_at(0).await;
    w.sql("UPDATE tickline_slots SET queue = DEFAULT; UPDATE tickline_runs SET queue = NULL").await;
    w.nothing_at(0).await;
    assert_eq!(w.one("SELECT queue FROM tickline_slots").await, "work/h");
    w.sql(
        "INSERT INTO tickline_slots (run_key, line, handler, phase, queue, release_at) \
         VALUES ('shop/gone', 'shop', 'work', 'throttled', 'work/h', '2000-01-01'); \
         UPDATE tickline_limits SET concurrency = 1",
    )
    .await;
    w.admit().await;
    assert_eq!(w.run_at(0).await.name, "j");
}

#[tokio::test]
async fn a_checkpoint_reaches_the_next_delivery_and_one_from_an_earlier_delivery_changes_nothing() {
    let mut w = World::new().await;
    w.job("j", "run_at = NOW(), max_attempts = 2").await;
    let said = |run: &Run, step: u64, value: &str| {
        let (key, delivery) = (run.key.clone(), run.delivery);
        let progress = vec![Progress { key: key.clone(), delivery, done: step, total: 25, note: "it's 第9".into() }];
        Report { progress, checkpoints: vec![Checkpoint { key, delivery, value: json(value) }], ..from("w1") }
    };
    let first = w.run_at(0).await;
    assert!(first.checkpoint.is_none());
    w.start(&first).await;
    let finished = vec![w.ending(&first, Outcome::Returned)];
    w.report(LINE, &Report { finished, ..said(&first, 9, r#"{"id": 18446744073709551617}"#) }).await;
    assert_eq!(w.show(&first.key, "progress_done, progress_total, progress_note").await, "9 25 it's 第9");

    let second = w.run_at(0).await;
    w.start(&second).await;
    w.report(LINE, &said(&first, 3, "3")).await;
    w.report(LINE, &said(&second, 10, &format!("\"{}\"", "x".repeat(65_535)))).await;
    w.end(&second, Outcome::Failed).await;
    let third = w.run_at(5).await;
    for run in [&second, &third] {
        assert_eq!(run.checkpoint.as_ref().unwrap().get(), r#"{"id": 18446744073709551617}"#);
    }
    assert_eq!(w.show(&first.key, "progress_done").await, "10");
}

#[tokio::test]
async fn a_routing_key_goes_on_when_its_first_runs_are_edited_away_or_an_old_tracker_frees_it() {
    let mut w = World::new().await;
    w.sql("INSERT INTO tickline_limits SET line = 'shop', handler = 'held', concurrency = 0").await;
    for name in ["a", "b", "c", "w", "x", "y", "z"] {
        w.job(name, "run_at = NOW(), routing_key = 'k'").await;
    }
    w.edit("a", "handler = 'held'").await;
    w.nothing_at(0).await;
    w.sql("UPDATE tickline_jobs SET handler = 'held', routing_key = NULL WHERE name < 'w'").await;
    let mut last = w.run_at(0).await;
    for (name, seconds) in [("x", 100), ("y", 400), ("z", 1_600)] {
        w.succeed(&[last]).await;
        w.sql("DELETE FROM tickline_slots WHERE phase = 'left'").await;
        last = w.run_at(seconds).await;
        assert_eq!(last.name, name);
    }
}

#[tokio::test]
async fn a_keys_runs_that_the_first_release_has_throttled_go_one_at_a_time() {
    let mut w = World::new().await;
    for name in ["a", "b"] {
        w.job(name, "run_at = NOW(), routing_key = 'k'").await;
    }
    w.scan().await;
    w.beat("w1", &[]).await;
    w.sql(
        "UPDATE tickline_runs SET state = 'waiting', reason = 'throttled', due_at = NULL, route = NULL; \
         UPDATE tickline_slots SET phase = 'throttled', route = NULL",
    )
    .await;
    let first = w.run_at(0).await;
    w.succeed(&[first]).await;
    assert_eq!(w.run_at(0).await.name, "b");
}

#[tokio::test]
async fn a_waiting_run_whose_handler_has_gone_fails_after_ten_minutes_like_any_other() {
    let mut w = World::new().await;
    w.job("j", "run_at = NOW(), tenant = 't'").await;
    w.nothing_at(0).await;
    w.offer("w1", &["other"], Capacity { runs: 1, ..Capacity::default() }).await;
    w.nothing_at(5).await;
    assert_eq!(w.history("j").await, ["0 waiting no_handler"]);
    w.nothing_at(606).await;
    assert_eq!(w.history("j").await, ["0 failed no_handler"]);
}

#[tokio::test]
async fn a_retry_goes_on_from_its_checkpoint_unless_it_takes_a_changed_definition() {
    let mut w = World::new().await;
    w.job("j", "run_at = NOW()").await;
    let first = w.run_at(0).await;
    let checkpoints = vec![Checkpoint { key: first.key.clone(), delivery: first.delivery, value: json("9") }];
    w.report(LINE, &Report { checkpoints, finished: vec![w.ending(&first, Outcome::Failed)], ..from("w1") }).await;
    w.edit("j", "payload = '2'").await;
    for (latest, checkpoint) in [(0, Some("9")), (1, None)] {
        w.request(&format!("action = 'retry', latest = {latest}, run_key = '{}'", first.key)).await;
        let run = w.run_at(0).await;
        assert_eq!(run.checkpoint.as_ref().map(|value| value.get()), checkpoint);
        w.end(&run, Outcome::Failed).await;
    }
}
