//! Shards, broadcasts and MapReduce.

use tickline_schemas::{Finished, Heartbeat, Outcome, Report, ResultsRequest, Run, Subtask, Subtasks, WorkerState};

use crate::attempts::one_run;
use crate::worker::{from, json};
use crate::world::{LINE, World, key, labels};

/// A map step's report of subtasks with these payloads, and of its success.
fn mapped(w: &World, worker: &str, run: &Run, payloads: std::ops::Range<u32>, reduce: Option<&str>) -> Report {
    let items: Vec<_> = payloads.map(|n| Subtask { handler: "part".into(), payload: json(&n.to_string()) }).collect();
    let (count, reduce) = (u32::try_from(items.len()).ok(), reduce.map(str::to_owned));
    Report {
        subtasks: vec![Subtasks { key: run.key.clone(), delivery: run.delivery, first: 0, items }],
        finished: vec![Finished { subtasks: count, reduce, ..w.ending(run, Outcome::Succeeded) }],
        ..from(worker)
    }
}

#[tokio::test]
async fn a_shard_retries_alone_and_the_occurrence_ends_when_all_have() {
    let mut w = World::new().await;
    w.job("j", "run_at = NOW(), shards = 3, max_attempts = 2").await;
    let shards = w.runs_at(0).await;
    assert_eq!(
        shards.iter().map(|run| run.shard.zip(run.shards).unwrap()).collect::<Vec<_>>(),
        [(0, 3), (1, 3), (2, 3)]
    );
    w.succeed(&shards[..2]).await;
    w.end(&shards[2], Outcome::Failed).await;
    let again = w.run_at(5).await;
    assert_eq!(w.history("j").await, ["0 running"]);
    w.end(&again, Outcome::Failed).await;
    w.nothing_at(10).await;
    assert_eq!(w.show(&key("j", 0), "state, reason, error").await, "failed child_failed 1 of its 3 child runs failed");

    for (seconds, retried) in [(20, key("j", 0)), (30, again.key.clone())] {
        w.request(&format!("action = 'retry', run_key = '{retried}'")).await;
        let redone = w.run_at(seconds).await;
        assert_eq!((redone.shard, w.history("j").await), (Some(2), vec!["0 running".into()]));
        w.end(&redone, Outcome::FailedPermanently).await;
        w.nothing_at(seconds).await;
    }
    w.end(&again, Outcome::Succeeded).await;
    w.nothing_at(40).await;
    assert_eq!(w.history("j").await, ["0 succeeded"], "a late success counts");
}

#[tokio::test]
async fn cancelling_an_occurrence_stops_its_shards() {
    let mut w = World::new().await;
    w.job("j", "run_at = NOW(), shards = 3").await;
    let shards = w.runs_at(0).await;
    w.succeed(&shards[..1]).await;
    w.start(&shards[1]).await;
    w.request("action = 'cancel', name = 'j'").await;
    assert!(w.told_to_stop(&shards[1]) && w.told_to_stop(&shards[2]));
    assert_eq!(w.history("j").await, ["0 running"]);
    w.end(&shards[1], Outcome::Cancelled).await;
    w.nothing_at(1).await;
    assert_eq!(w.history("j").await, ["0 cancelled cancel_requested"]);
}

#[tokio::test]
async fn a_broadcast_reaches_each_live_worker_that_has_the_handler() {
    let mut w = World::new().await;
    w.job("j", "schedule = '@every 100s', broadcast = TRUE").await;
    w.nothing_at(0).await;
    w.jump_to(100);
    for worker in ["w1", "w2"] {
        w.beat(worker, &[]).await;
    }
    let unable = Heartbeat { handlers: vec!["other".into()], ..w.heartbeat(&[]) };
    w.report(LINE, &Report { heartbeat: Some(unable), ..from("w3") }).await;
    w.work().await;
    assert_eq!(w.released.iter().map(|out| out.worker.as_deref().unwrap()).collect::<Vec<_>>(), ["w1", "w2"]);
    let runs = w.take();
    w.succeed(&runs[..1]).await;
    w.silence_until(120).await;
    w.store.take_back_unclaimed(LINE, w.now, w.now).await.unwrap();
    w.nothing_at(120).await;
    assert_eq!(w.show(&runs[1].key, "state, reason").await, "skipped worker_gone");
    assert_eq!(w.history("j").await, ["0 failed no_worker", "100 succeeded"]);
}

#[tokio::test]
async fn a_map_step_that_is_delivered_twice_makes_its_subtasks_once() {
    let (mut w, first) = one_run("max_attempts = 1").await;
    w.report(LINE, &Report { finished: Vec::new(), ..mapped(&w, "w1", &first, 100..105, None) }).await;
    w.store.take_back_unclaimed(LINE, w.now, w.now).await.unwrap();
    let second = w.run_at(0).await;
    let winner = mapped(&w, "w2", &second, 0..2, None);
    for report in [&winner, &mapped(&w, "w1", &first, 100..105, None), &winner] {
        w.report(LINE, report).await;
    }
    let parts = w.runs_at(1).await;
    assert_eq!(
        parts.iter().map(|run| format!("{} {}", run.handler, run.payload)).collect::<Vec<_>>(),
        ["part 0", "part 1"]
    );
    w.succeed(&parts).await;
    w.nothing_at(2).await;
    assert_eq!(w.history("j").await, ["0 succeeded"]);
}

#[tokio::test]
async fn a_map_step_whose_subtasks_were_lost_runs_again() {
    let (mut w, run) = one_run("max_attempts = 1").await;
    w.report(LINE, &Report { subtasks: Vec::new(), ..mapped(&w, "w1", &run, 0..3, None) }).await;
    let again = w.run_at(0).await;
    assert_eq!((again.key, again.delivery), (run.key, 2));
}

#[tokio::test]
async fn a_subtask_with_an_overlong_handler_does_not_lose_its_report() {
    let (mut w, run) = one_run("max_attempts = 1").await;
    let mut report = mapped(&w, "w1", &run, 0..1, None);
    report.subtasks[0].items[0].handler = "h".repeat(192);
    w.report(LINE, &report).await;
    assert!(w.run_at(0).await.handler.ends_with("[cut]"));
}

#[tokio::test]
async fn a_reduce_step_reads_every_result_in_pages() {
    const COUNT: u32 = 2_100;
    let (mut w, map) = one_run(r#"payload = '"all"'"#).await;
    w.report(LINE, &mapped(&w, "w1", &map, 0..COUNT, Some("sum"))).await;
    let parts = w.runs_at(0).await;
    let echo = |run: &Run| Finished { result: Some(run.payload.clone()), ..w.ending(run, Outcome::Succeeded) };
    w.report(LINE, &Report { finished: parts.iter().map(echo).collect(), ..from("w1") }).await;
    let reduce = w.run_at(1).await;
    assert_eq!((reduce.handler.as_str(), reduce.payload.get(), reduce.shards), ("sum", r#""all""#, Some(COUNT)));
    let mut results: Vec<u32> = Vec::new();
    while results.len() < COUNT as usize {
        let wanted = ResultsRequest { key: reduce.key.clone(), first: u32::try_from(results.len()).unwrap() };
        let folded = w.report(LINE, &Report { results_wanted: vec![wanted], ..from("w1") }).await;
        let page = &folded.controls[0].results.as_ref().unwrap().results;
        assert!((1..=500).contains(&page.len()));
        results.extend(page.iter().map(|result| result.get().parse::<u32>().unwrap()));
    }
    assert_eq!(results, Vec::from_iter(0..COUNT));
    w.succeed_with(&reduce, "42").await;
    w.nothing_at(2).await;
    assert_eq!(w.show(&map.key, "state, result").await, "succeeded 42");
}

#[tokio::test]
async fn a_subtask_can_be_a_map_step_itself() {
    let (mut w, map) = one_run("max_attempts = 1").await;
    w.report(LINE, &mapped(&w, "w1", &map, 7..8, Some("outer"))).await;
    let middle = w.run_at(0).await;
    w.report(LINE, &mapped(&w, "w1", &middle, 0..2, Some("inner"))).await;
    let leaves = w.runs_at(0).await;
    assert_eq!(labels(&leaves), ["j@0#task-0#task-0", "j@0#task-0#task-1"]);
    w.succeed(&leaves).await;
    let inner = w.run_at(0).await;
    assert_eq!((inner.handler.as_str(), inner.payload.get()), ("inner", "7"));
    w.succeed_with(&inner, "5").await;
    let outer = w.run_at(0).await;
    assert_eq!((outer.handler.as_str(), w.show(&middle.key, "result").await.as_str()), ("outer", "5"));
    w.succeed(&[outer]).await;
    w.nothing_at(0).await;
    assert_eq!(w.history("j").await, ["0 succeeded"]);
}

#[tokio::test]
async fn a_scripts_broadcast_reaches_the_workers_that_allow_scripts() {
    let mut w = World::new().await;
    w.beat("plain", &[]).await;
    let allows = Heartbeat { handlers: vec!["#!".into()], ..w.heartbeat(&[]) };
    w.report(LINE, &Report { heartbeat: Some(allows), ..from("scripted") }).await;
    w.job("j", "run_at = NOW(), broadcast = TRUE, script = 'true'").await;
    w.work().await;
    assert_eq!(w.released.iter().map(|out| out.worker.as_deref().unwrap()).collect::<Vec<_>>(), ["scripted"]);
}

/// A broadcast that each of `workers` has started.
async fn started_broadcast(workers: &[&str]) -> (World, Vec<Run>) {
    let mut w = World::new().await;
    for worker in workers {
        w.beat(worker, &[]).await;
    }
    w.job("j", "run_at = NOW(), broadcast = TRUE").await;
    let parts = w.runs_at(0).await;
    for (worker, part) in workers.iter().zip(&parts) {
        w.start_on(worker, part).await;
    }
    (w, parts)
}

/// The worker ends its run with `outcome`, and leaves.
async fn leave(w: &mut World, worker: &str, part: &Run, outcome: Outcome) {
    let goodbye = Heartbeat { state: WorkerState::Offline, ..w.heartbeat(&[]) };
    w.report(LINE, &Report { finished: vec![w.ending(part, outcome)], heartbeat: Some(goodbye), ..from(worker) }).await;
}

/// Lets the services work and the released runs succeed, and returns each one's shard and worker.
async fn placed(w: &mut World) -> Vec<String> {
    w.work().await;
    let place = |out: &tickline_store::Outbound| format!("{} {}", out.run.shard.unwrap(), out.worker.as_ref().unwrap());
    let places = w.released.iter().map(place).collect();
    let runs = w.take();
    w.succeed(&runs).await;
    w.work().await;
    places
}

#[tokio::test]
async fn a_drain_fails_no_broadcast_and_a_new_worker_takes_over_one_drained_run() {
    let (mut w, parts) = started_broadcast(&["w1", "w2", "w3"]).await;
    w.succeed(&parts[..1]).await;
    w.beat("new", &[]).await;
    leave(&mut w, "w2", &parts[1], Outcome::Returned).await;
    leave(&mut w, "w3", &parts[2], Outcome::Returned).await;
    assert_eq!(placed(&mut w).await, ["1 new"]);
    assert_eq!(w.show(&parts[2].key, "state, reason").await, "skipped worker_gone");
    assert_eq!(w.history("j").await, ["0 succeeded"]);
}

#[tokio::test]
async fn a_worker_that_comes_back_after_its_part_has_moved_gets_no_other_part() {
    let (mut w, parts) = started_broadcast(&["w1", "w2"]).await;
    w.beat("new", &[]).await;
    leave(&mut w, "w1", &parts[0], Outcome::Returned).await;
    assert_eq!(placed(&mut w).await, ["0 new"]);
    w.jump_to(1);
    w.beat("w1", &[]).await;
    leave(&mut w, "w2", &parts[1], Outcome::Returned).await;
    assert_eq!(w.one("SELECT state FROM tickline_workers WHERE worker = 'w1'").await, "online");
    assert_eq!(placed(&mut w).await, [""; 0]);
    assert_eq!(w.show(&parts[1].key, "state, reason").await, "skipped worker_gone");
}

#[tokio::test]
async fn a_worker_whose_part_has_emitted_subtasks_gets_no_other_part() {
    let (mut w, parts) = started_broadcast(&["w1", "w2"]).await;
    w.report(LINE, &mapped(&w, "w1", &parts[0], 0..1, None)).await;
    leave(&mut w, "w2", &parts[1], Outcome::Returned).await;
    w.work().await;
    assert_eq!(w.show(&parts[1].key, "state, reason").await, "skipped worker_gone");
}

#[tokio::test]
async fn a_broadcast_whose_only_worker_is_drained_waits_ten_minutes_for_the_next() {
    for (seconds, wanted) in [(599, "0 succeeded"), (601, "0 failed no_worker")] {
        let (mut w, parts) = started_broadcast(&["w1"]).await;
        leave(&mut w, "w1", &parts[0], Outcome::Returned).await;
        w.nothing_at(0).await;
        w.nothing_at(seconds).await;
        w.jump_to(seconds + 1);
        w.beat("new", &[]).await;
        placed(&mut w).await;
        assert_eq!(w.history("j").await, [wanted]);
    }
}

#[tokio::test]
async fn the_replay_of_a_broadcast_goes_to_the_workers_that_are_online() {
    for (joiner, wanted) in [(Some("new"), "1 new"), (None, "1 w1")] {
        let (mut w, parts) = started_broadcast(&["w1", "w2"]).await;
        w.succeed(&parts[..1]).await;
        leave(&mut w, "w2", &parts[1], Outcome::Failed).await;
        w.nothing_at(1).await;
        assert_eq!(w.history("j").await, ["0 failed child_failed"]);
        if let Some(worker) = joiner {
            w.beat(worker, &[]).await;
        }
        w.request("action = 'retry'").await;
        assert_eq!(placed(&mut w).await, [wanted]);
        assert_eq!(w.history("j").await, ["0 succeeded"]);
    }
}
