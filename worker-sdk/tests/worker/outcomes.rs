use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};
use tickline_schemas::limits::{CUT_MARK, ERROR_BYTES, LOG_BYTES, PAYLOAD_BYTES, RESULT_BYTES};
use tickline_schemas::{Outcome, Run};
use tickline_worker::testing::TestRun;
use tickline_worker::{Completion, Context, Failure, FailureKind, Handler, IdempotencyStore, StopReason};
use tokio_util::sync::CancellationToken;

use crate::server::{LINE, Notes, Server, TRACEPARENT, for_ever, nothing, run, until};

async fn act(_: Context, how: String) -> anyhow::Result<Option<String>> {
    let minute = Duration::from_secs(60);
    match how.as_str() {
        "value" => Ok(Some("done".into())),
        "none" => Ok(None),
        "error" => Err(anyhow!("no stock").context("closing")),
        "permanent" => Err(Failure::permanent("no such order")).context("loading").context("closing"),
        "wrapped" => Err(anyhow!("no stock").context(Failure::permanent("giving up")).context("closing")),
        "retry" => Err(Failure::retry_after(minute, "throttled")).context("closing"),
        "snooze" => Err(Failure::snooze(minute)).context("closing"),
        _ => panic!("asked to {how}"),
    }
}

#[tokio::test]
async fn each_way_to_end_has_its_outcome() {
    let server = Server::new(1).await;
    let worker = server.start(server.worker().handler("act", act)).await;
    let cases = [
        ("panic", Outcome::Panicked, Some("the handler panicked: asked to panic"), None),
        ("value", Outcome::Succeeded, None, None),
        ("none", Outcome::Succeeded, None, None),
        ("error", Outcome::Failed, Some("closing: no stock"), None),
        ("permanent", Outcome::FailedPermanently, Some("closing: loading: no such order"), None),
        ("wrapped", Outcome::FailedPermanently, Some("closing: giving up: no stock"), None),
        ("retry", Outcome::Failed, Some("closing: throttled"), Some(60_000)),
        ("snooze", Outcome::Snoozed, Some("closing: snoozed for 60s"), Some(60_000)),
    ];
    server.send(cases.map(|(how, ..)| run(how, "act", &format!("{how:?}")))).await;
    for (how, outcome, error, retry_after_ms) in cases {
        let end = server.finished(how).await;
        assert_eq!((end.outcome, end.error.as_deref(), end.retry_after_ms), (outcome, error, retry_after_ms));
        assert_eq!(end.result.as_deref().map(RawValue::get), (how == "value").then_some(r#""done""#));
        assert!(end.started_at.is_some_and(|at| at <= end.at) && end.subtasks.is_none());
    }
    server.assert_heartbeats_are_exact(&worker.id);
}

#[tokio::test]
async fn what_cannot_run_is_answered_without_starting_and_blocks_nothing() {
    let server = Server::new(1).await;
    let _worker = server.start(server.worker().handler("a", nothing)).await;
    let topic = server.settings.topics.runs(LINE);
    server.publish(topic.clone(), [(None, b"\xff not json".to_vec()), (None, vec![1; 900_000])]).await;
    let late = Run { start_by: Some(chrono::Utc::now() - Duration::from_secs(1)), ..run("late", "a", "null") };
    server.send([run("unknown", "b", "null"), run("unfit", "a", "[1]"), late, run("good", "a", "null")]).await;

    assert_eq!(server.finished("good").await.outcome, Outcome::Succeeded);
    for (key, outcome) in [("unknown", Outcome::NoHandler), ("unfit", Outcome::BadPayload), ("late", Outcome::Expired)]
    {
        let end = server.finished(key).await;
        assert_eq!((end.outcome, end.started_at), (outcome, None));
    }
    assert_eq!(server.all(|report| &report.started).len(), 1);
    let odd = server.all(|report| &report.undecodable);
    assert_eq!(Vec::from_iter(odd.iter().map(|record| (&record.topic, record.offset))), [(&topic, 0), (&topic, 1)]);
    assert!(odd[0].value.ends_with("not json") && odd[1].value.ends_with(CUT_MARK));
}

#[tokio::test]
async fn a_handler_sees_its_whole_run_and_a_payload_at_the_limit_unchanged() {
    let (server, seen) = (Server::new(1).await, Notes::new());
    let noted = seen.clone();
    let look = Handler::raw(move |ctx: Context| {
        noted.add(ctx);
        async { Ok(()) }
    });
    let worker = server.start(server.worker().script_handler(look)).await;
    let mut payload = format!(r#"{{"z": 123456789012345678901234567890, "a":"{}"#, "订单🙂".repeat(26_000));
    payload += &format!("{}\"}}", "x".repeat(PAYLOAD_BYTES - payload.len() - 2));
    let parents = [("orders/import".into(), to_raw_value(&json!([1, 2])).unwrap())].into();
    let (shard, shards, script) = (Some(2), Some(4), Some("echo".into()));
    let sent = Run { attempt: 2, delivery: 3, shard, shards, script, parents, ..run("k", "look", &payload) };
    server.send([sent.clone()]).await;

    let ctx = seen.at_least(1).await.remove(0);
    assert!(ctx.raw_payload() == payload && ctx.raw_event().contains(&payload));
    assert_eq!((ctx.key(), ctx.line(), ctx.name(), ctx.handler()), ("k", LINE, "job", "look"));
    assert_eq!((ctx.attempt(), ctx.delivery(), ctx.shard(), ctx.shards()), (2, 3, shard, shards));
    assert_eq!((ctx.fire_at(), ctx.worker_id()), (sent.fire_at, worker.id.as_str()));
    assert_eq!((ctx.script(), ctx.traceparent()), (Some("echo"), Some(TRACEPARENT)));
    assert_eq!((ctx.parent("import").unwrap(), ctx.parent::<u8>("other").unwrap()), (Some([1, 2]), None));
}

#[tokio::test]
async fn a_log_arrives_while_its_handler_runs_and_all_text_is_cut_and_marked() {
    let (server, gate) = (Server::new(1).await, CancellationToken::new());
    let opened = gate.clone();
    let talk = move |ctx: Context, fail: bool| {
        let opened = opened.clone();
        async move {
            ctx.log("first");
            opened.cancelled().await;
            // Each of these takes six bytes in a report.
            let noise = "\u{1}".repeat(100_000);
            ctx.log(format_args!("{noise}\nlast"));
            if fail { Err(anyhow!(noise)) } else { Ok(noise) }
        }
    };
    let _worker = server.start(server.worker().handler("talk", talk)).await;
    server.send((0..8).map(|index| run(&index.to_string(), "talk", &(index == 0).to_string()))).await;
    server.wait("a live log", |report| report.logs.iter().find(|chunk| chunk.key == "0").map(drop)).await;
    gate.cancel();

    for end in server.finished_at_least(8).await {
        let mut log = tickline_schemas::Log::default();
        for chunk in server.all(|report| &report.logs).into_iter().filter(|chunk| chunk.key == end.key) {
            log.add(chunk.start(), &chunk.text);
        }
        assert!(log.text_from(0).starts_with("first\n") && log.text_from(0).ends_with("\nlast\n"));
        assert!(log.end() == 100_012 && log.kept() <= LOG_BYTES);
        match (end.error, end.result) {
            (Some(error), None) => assert!(error.len() <= ERROR_BYTES && error.ends_with(CUT_MARK)),
            (None, Some(result)) => {
                assert!(result.get().len() <= RESULT_BYTES && result.get().contains("\"cut\":true"))
            }
            other => panic!("{other:?}"),
        }
    }
}

#[tokio::test]
async fn a_timeout_drops_a_handler_and_lets_a_watchful_one_clean_up() {
    let (server, cleaned) = (Server::new(1).await, Notes::new());
    let noted = cleaned.clone();
    let tidy = Handler::raw(move |ctx: Context| {
        let noted = noted.clone();
        async move {
            let reason = ctx.cancelled().await;
            tokio::time::sleep(Duration::from_millis(20)).await;
            noted.add(reason);
            Ok(())
        }
    });
    let dawdle = Handler::raw(async |ctx: Context| {
        ctx.cancelled().await;
        for_ever(ctx, ()).await
    });
    let worker = server.worker().handler("hang", for_ever).handler_with("tidy", tidy);
    let _worker = server.start(worker.handler_with("dawdle", dawdle.cleanup_time(Duration::from_millis(50)))).await;
    server.send(["hang", "tidy", "dawdle"].map(|name| Run { timeout_ms: Some(1000), ..run(name, name, "null") })).await;
    for end in server.finished_at_least(3).await {
        assert_eq!(
            (end.outcome, end.error.unwrap().as_str()),
            (Outcome::TimedOut, "the handler ran past its timeout of 1s")
        );
    }
    assert_eq!(cleaned.all(), [StopReason::TimedOut]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_handler_that_blocks_its_whole_runtime_is_reported_and_silences_nothing() {
    let server = Server::new(1).await;
    let (release, blocked) = mpsc::channel::<()>();
    let blocked = Arc::new(Mutex::new(blocked));
    let block = Handler::raw(move |_| {
        let _ = blocked.lock().unwrap().recv();
        async { Ok(()) }
    });
    let worker = server.worker().handler_with("block", block);
    let (id, leave) = (worker.id().to_owned(), CancellationToken::new());
    let (running, _leave) = (worker.run_until(leave.clone().cancelled_owned()), leave.drop_guard());
    std::thread::spawn(|| {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(running)
    });

    server.send([Run { timeout_ms: Some(1000), ..run("k", "block", "null") }]).await;
    let end = server.finished("k").await;
    assert!(end.outcome == Outcome::TimedOut && end.error.unwrap().contains("did not stop"));
    let stuck = server.heartbeat(&id, |beat| beat.stuck == 1).await;
    server.send([Run { delivery: 2, ..run("k", "block", "null") }]).await;
    assert_eq!(server.finished_delivery("k", 2).await.outcome, Outcome::Busy);

    drop(release);
    server.heartbeat(&id, |beat| beat.stuck == 0 && beat.at > stuck.at).await;
    assert_eq!(server.all(|report| &report.finished).len(), 2);
    server.assert_heartbeats_are_exact(&id);
}

#[tokio::test]
async fn a_duplicate_waits_for_the_first_delivery_and_gets_its_result_without_running() {
    let (server, gate, calls) = (Server::new(1).await, CancellationToken::new(), Notes::new());
    let (opened, noted) = (gate.clone(), calls.clone());
    let once = Handler::raw(move |ctx: Context| {
        noted.add(ctx.delivery());
        let opened = opened.clone();
        async move {
            opened.cancelled().await;
            Ok(ctx.delivery())
        }
    });
    let _worker = server.start(server.worker().handler_with("once", once)).await;
    server.send([1, 1, 2].map(|delivery| Run { delivery, ..run("k", "once", "null") })).await;
    assert_eq!(server.queued("k").await.delivery, 2);
    gate.cancel();
    assert_eq!(server.finished_delivery("k", 2).await.result.unwrap().get(), "1");
    assert_eq!((calls.all(), server.all(|report| &report.finished).len()), (vec![1], 2));
}

#[tokio::test]
async fn a_second_copy_of_a_delivery_that_has_failed_does_not_run_but_the_next_delivery_does() {
    let (server, calls) = (Server::new(1).await, Notes::new());
    let noted = calls.clone();
    let fail = Handler::raw(move |ctx: Context| {
        noted.add(ctx.delivery());
        async { Err::<(), _>(anyhow!("no")) }
    });
    let _worker = server.start(server.worker().handler_with("fail", fail)).await;
    server.send([run("k", "fail", "null")]).await;
    server.finished("k").await;
    server.send([1, 2].map(|delivery| Run { delivery, ..run("k", "fail", "null") })).await;
    server.finished_delivery("k", 2).await;
    assert_eq!(calls.all(), [1, 2]);
}

#[tokio::test]
async fn a_users_store_answers_duplicates_and_its_failure_uses_no_attempt() {
    struct Flaky;
    impl IdempotencyStore for Flaky {
        async fn get(&self, key: &str) -> anyhow::Result<Option<Completion>> {
            match key {
                "known" => Ok(Some(serde_json::from_str(r#"{"result": 7}"#)?)),
                "new" => Ok(None),
                _ => Err(anyhow!("no connection")),
            }
        }

        async fn put(&self, _: &str, _: Completion) -> anyhow::Result<()> {
            Err(anyhow!("no connection"))
        }
    }
    let (server, shut) = (Server::new(1).await, CancellationToken::new());
    let worker = server.worker().idempotency_store(Flaky).handler_with("never", until(&shut)).handler("a", nothing);
    let _worker = server.start(worker).await;
    server.send([run("known", "never", "null"), run("unsure", "never", "null"), run("new", "a", "null")]).await;
    assert_eq!(server.finished("known").await.result.unwrap().get(), "7");
    assert_eq!(server.finished("unsure").await.outcome, Outcome::Snoozed);
    assert_eq!(server.finished("new").await.outcome, Outcome::Succeeded);
}

#[tokio::test]
async fn a_run_with_nothing_to_do_emits_nothing_and_its_retry_looks_again() {
    async fn sweep(ctx: Context, (): ()) -> anyhow::Result<u32> {
        if ctx.delivery() == 1 {
            ctx.emit("sweep", ()).await?;
            ctx.reduce_with("sweep");
            return Err(Failure::nothing_to_do()).context("sweeping");
        }
        Ok(7)
    }
    let server = Server::new(1).await;
    let _worker = server.start(server.worker().handler("sweep", sweep)).await;
    server.send([run("k", "sweep", "null")]).await;
    let end = server.finished("k").await;
    assert_eq!((end.outcome, end.nothing_to_do), (Outcome::Succeeded, true));
    assert!(end.result.is_none() && end.error.is_none() && end.subtasks.is_none() && end.reduce.is_none(), "{end:?}");

    server.send([Run { delivery: 2, ..run("k", "sweep", "null") }]).await;
    let end = server.finished_delivery("k", 2).await;
    assert_eq!((end.nothing_to_do, end.result.as_deref().map(RawValue::get)), (false, Some("7")));
}

#[test]
fn a_step_reads_its_parents_states_and_its_workflows_payload() {
    let step = TestRun::new("billing", "tidy").parent_state("import", "failed").parent_state("ops/copy", "skipped");
    assert_eq!(step.context().workflow_payload::<u32>().unwrap(), None);
    let ctx = step.workflow_payload(json!([2026, 12])).context();
    let states = ["import", "billing/import", "ops/copy", "copy"].map(|job| ctx.parent_state(job));
    assert_eq!(states, [Some("failed"), Some("failed"), Some("skipped"), None]);
    assert_eq!(Vec::from_iter(ctx.parent_states()), [("billing/import", "failed"), ("ops/copy", "skipped")]);
    assert_eq!(ctx.workflow_payload().unwrap(), Some((2026, 12)));
    let unfit = ctx.workflow_payload::<String>().unwrap_err();
    assert_eq!(Failure::find(&unfit).map(Failure::kind), Some(FailureKind::BadPayload));
}
