use std::collections::HashSet;

use tickline_devstack::testing::eventually;
use tickline_schemas::Outcome;
use tickline_worker::{Context, Handler, MemoryStore};
use tokio_util::sync::CancellationToken;

use crate::server::{LINE, Notes, PATIENCE, Running, Server, nothing, run, until};

#[tokio::test]
async fn a_handler_starts_only_after_its_offset_is_committed() {
    let server = Server::new(1).await;
    let (cluster, topics) = (server.cluster.clone(), server.settings.topics.clone());
    let look = Handler::raw(move |_| {
        let (cluster, topics) = (cluster.clone(), topics.clone());
        async move { Ok(cluster.group_offsets(&topics.worker_group(LINE), &topics.runs(LINE)).await?[0]) }
    });
    let _worker = server.start(server.worker().handler_with("look", look)).await;
    for index in 1..=20 {
        let key = index.to_string();
        server.send([run(&key, "look", "null")]).await;
        assert_eq!(server.finished(&key).await.result.unwrap().get(), key);
    }
}

#[tokio::test]
async fn a_full_worker_leaves_records_in_kafka_and_a_long_run_holds_up_no_other() {
    let (server, gate) = (Server::new(1).await, CancellationToken::new());
    server.send((0..50).map(|index| run(&index.to_string(), "wait", "null"))).await;
    let worker = server.start(server.worker().concurrency(20).handler_with("wait", until(&gate))).await;
    let full = server.heartbeat(&worker.id, |beat| beat.runs.len() == 20).await;
    server.heartbeat(&worker.id, |beat| beat.at > full.at + chrono::TimeDelta::seconds(1)).await;
    assert_eq!((server.all(|report| &report.started).len(), server.all(|report| &report.queued).len()), (20, 0));
    gate.cancel();
    assert!(server.finished_at_least(50).await.iter().all(|end| end.outcome == Outcome::Succeeded));
}

async fn scale_up_and_down(protocol: &str) {
    let (server, calls, gate) = (Server::new(6).await, Notes::new(), CancellationToken::new());
    let start = || {
        let noted = calls.clone();
        let note = Handler::raw(move |ctx: Context| {
            noted.add(ctx.key().to_owned());
            async { Ok(()) }
        });
        let worker = server.worker().kafka_property("group.protocol", protocol).idempotency_store(MemoryStore::new(0));
        Running::start(worker.handler_with("note", note).handler_with("long", until(&gate)).handler("a", nothing))
    };
    let first = start();
    server.send([run("long", "long", "null")]).await;
    server.started("long").await;

    let (mut ids, mut sent, done) = (vec![first.id.clone()], 0, CancellationToken::new());
    let load = async {
        while !done.is_cancelled() {
            server.send((sent..sent + 10).map(|index| run(&index.to_string(), "note", "null"))).await;
            sent += 10;
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    };
    let churn = async {
        for _ in 0..2 {
            let others = [start(), start()];
            for other in &others {
                server
                    .wait("a share", |report| (report.worker == other.id && !report.started.is_empty()).then_some(()))
                    .await;
            }
            for other in others {
                ids.push(other.id.clone());
                other.stop().await;
            }
        }
        done.cancel();
    };
    tokio::join!(load, churn);
    gate.cancel();

    let ends = server.finished_at_least(sent + 1).await;
    let topics = &server.settings.topics;
    let (group, topic) = (topics.worker_group(LINE), topics.runs(LINE));
    let end_offsets = eventually("the ends", PATIENCE, async || server.cluster.end_offsets(&topic).await.ok()).await;
    let read = async || (server.cluster.group_offsets(&group, &topic).await.ok()? == end_offsets).then_some(());
    eventually("every offset", PATIENCE, read).await;
    assert_eq!(HashSet::<&String>::from_iter(ends.iter().map(|end| &end.key)).len(), sent + 1);
    assert_eq!(server.all(|report| &report.finished).len(), sent + 1);
    assert!(ends.iter().all(|end| matches!(end.outcome, Outcome::Succeeded | Outcome::Returned)));
    let mut succeeded: Vec<_> = ends
        .into_iter()
        .filter(|end| end.outcome == Outcome::Succeeded && end.key != "long")
        .map(|end| end.key)
        .collect();
    let mut called = calls.all();
    succeeded.sort();
    called.sort();
    assert!(called == succeeded, "{} calls for {} successes", called.len(), succeeded.len());
    assert_eq!(server.all(|report| &report.started).iter().filter(|claim| claim.key == "long").count(), 1);
    ids.iter().for_each(|id| server.assert_heartbeats_are_exact(id));
}

#[tokio::test]
async fn scaling_under_load_repeats_and_drops_nothing() {
    scale_up_and_down("classic").await;
}

#[tokio::test]
async fn scaling_under_load_repeats_and_drops_nothing_with_the_new_group_protocol() {
    scale_up_and_down("consumer").await;
}
