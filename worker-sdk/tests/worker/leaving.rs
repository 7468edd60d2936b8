use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tickline_schemas::{Control, Outcome, WorkerState};
use tickline_worker::{Context, Handler, Worker};
use tokio_util::sync::CancellationToken;

use crate::server::{LINE, PATIENCE, Server, for_ever, nothing, run, until};

#[tokio::test]
async fn a_drain_hands_back_what_waits_finishes_what_runs_and_leaves_the_rest_to_others() {
    let (server, gate) = (Server::new(1).await, CancellationToken::new());
    let worker = server.worker().drain_timeout(Duration::MAX).handler_with("slow", until(&gate).concurrency(1));
    let worker = server.start(worker).await;
    server.send([run("running", "slow", "null"), run("queued", "slow", "null")]).await;
    server.queued("queued").await;

    server.tell(Control { worker: Some(worker.id.clone()), drain: true, ..Control::default() }).await;
    assert_eq!(server.finished("queued").await.outcome, Outcome::Returned);
    server.heartbeat(&worker.id, |beat| beat.state == WorkerState::Draining && beat.runs.len() == 1).await;
    server.send([run("later", "slow", "null")]).await;
    let _heir = server.start(server.worker().handler("slow", nothing)).await;
    assert_eq!(server.finished("later").await.outcome, Outcome::Succeeded);

    gate.cancel();
    let id = worker.id.clone();
    worker.ended().await.unwrap();
    server.heartbeat(&id, |beat| beat.state == WorkerState::Offline).await;
    assert_eq!(server.finished("running").await.outcome, Outcome::Succeeded);
    assert_eq!(server.all(|report| &report.finished).len(), 3);
    server.assert_heartbeats_are_exact(&id);
}

#[tokio::test]
async fn a_handler_that_outlasts_the_drain_is_stopped_and_its_run_returned() {
    let server = Server::new(1).await;
    let worker = server.worker().drain_timeout(Duration::from_millis(100)).handler("hang", for_ever);
    let worker = server.start(worker).await;
    server.send([run("k", "hang", "null")]).await;
    server.started("k").await;
    let id = worker.id.clone();
    worker.stop().await;
    assert!(server.heartbeat(&id, |beat| beat.state == WorkerState::Offline).await.runs.is_empty());
    assert_eq!(server.finished("k").await.outcome, Outcome::Returned);
}

#[tokio::test]
async fn a_drain_hands_back_a_broadcasts_parts_whether_they_run_wait_or_come_late() {
    let server = Server::new(1).await;
    let gate = CancellationToken::new();
    let opened = gate.clone();
    // It keeps the worker from leaving until the late part is answered, and then fails.
    let tidy = Handler::raw(move |run: Context| {
        let (stopped, opened) = (run.cancelled(), opened.clone());
        run.log("at work");
        async move {
            tokio::join!(stopped, opened.cancelled());
            Err::<(), _>(anyhow::anyhow!("interrupted"))
        }
    });
    let worker = server.worker().concurrency(1).drain_timeout(Duration::ZERO);
    let worker = server.start(worker.handler_with("tidy", tidy.cleanup_time(PATIENCE))).await;
    let id = worker.id.clone();
    let part =
        |key| Control { worker: Some(id.clone()), run: Some(run(key, "tidy", "null").into()), ..Control::default() };
    server.tell(part("running")).await;
    server.wait("its log", |report| report.logs.first().map(drop)).await;
    server.tell(part("waiting")).await;
    server.queued("waiting").await;
    worker.leave.cancel();
    server.finished("waiting").await;
    server.tell(part("late")).await;
    server.finished("late").await;
    gate.cancel();
    worker.ended().await.unwrap();
    let outcomes: Vec<_> = server.finished_at_least(3).await.iter().map(|end| end.outcome).collect();
    assert_eq!(outcomes, [Outcome::Returned; 3]);
    server.assert_heartbeats_are_exact(&id);
}

/// Signals reach a whole process, so this test starts itself again to be the worker.
#[tokio::test]
async fn a_signal_starts_a_drain_and_a_second_one_ends_the_wait() {
    const AS_WORKER: &str = "TICKLINE_TEST_AS_WORKER";
    if std::env::var_os(AS_WORKER).is_some() {
        let worker = Worker::from_env(LINE).unwrap().drain_timeout(Duration::MAX).handler("hang", for_ever);
        return worker.run().await.unwrap();
    }
    let server = Server::new(1).await;
    let mut child = tokio::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "leaving::a_signal_starts_a_drain_and_a_second_one_ends_the_wait"])
        .env(AS_WORKER, "1")
        .env("TICKLINE_KAFKA_BROKERS", &server.settings.brokers)
        .env("TICKLINE_TOPIC_PREFIX", server.settings.topics.prefix())
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let pid = Pid::from_raw(child.id().unwrap() as i32);
    server.send([run("k", "hang", "null")]).await;
    server.started("k").await;
    let id = server.reports()[0].worker.clone();

    kill(pid, Signal::SIGTERM).unwrap();
    server.heartbeat(&id, |beat| beat.state == WorkerState::Draining && beat.runs.len() == 1).await;
    kill(pid, Signal::SIGINT).unwrap();
    assert!(tokio::time::timeout(PATIENCE, child.wait()).await.unwrap().unwrap().success());
    server.heartbeat(&id, |beat| beat.state == WorkerState::Offline).await;
    assert_eq!(server.finished("k").await.outcome, Outcome::Returned);
}
