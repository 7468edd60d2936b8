//! The three blocking strategies: on each executor as the payload's `block`, and for a whole job as its `overlap`.

use serde_json::json;

use super::site::{Job, Run, Shop};

/// A job whose first call is held on `a`, and whose second has run on `b` meanwhile.
async fn held_on_a<'a>(shop: &'a Shop<'_>, name: &str, block: &str) -> (Job<'a>, Run<'a>) {
    let job = shop.job(name, "hold", json!({"route": "ROUND", "block": block})).await;
    let first = job.run_on(&shop.executors[0]).await;
    job.calls.reach("start 1").await;
    job.calls.release(2);
    job.run_on(&shop.executors[1]).await.ends("succeeded").await;
    assert_eq!(job.calls.events(), ["start 1 a", "start 2 b", "end 2 b"]);
    (job, first)
}

/// A run that a bridge has put in the queue for `a`.
async fn queue<'a>(shop: &Shop<'_>, job: &Job<'a>) -> Run<'a> {
    let run = job.run_on(&shop.executors[0]).await;
    run.logs("wait").await;
    run
}

pub(super) async fn serial_execution_queues_on_each_executor(shop: &Shop<'_>) {
    let (job, first) = held_on_a(shop, "serial", "SERIAL_EXECUTION").await;
    let (second, third) = (queue(shop, &job).await, queue(shop, &job).await);
    job.calls.release_all();
    assert_eq!(first.message().await, "call 1 got serial");
    assert_eq!(second.message().await, "call 3 got serial");
    assert_eq!(third.message().await, "call 4 got serial");
    assert_eq!(job.calls.events()[3..], ["end 1 a", "start 3 a", "end 3 a", "start 4 a", "end 4 a"]);
}

/// XXL-JOB's own kill ends all that a job has on that executor.
pub(super) async fn a_cancel_in_a_queue_leaves_the_other_runs(shop: &Shop<'_>) {
    let (job, first) = held_on_a(shop, "queued", "SERIAL_EXECUTION").await;
    let (second, third, fourth) = (queue(shop, &job).await, queue(shop, &job).await, queue(shop, &job).await);
    second.cancel().await;
    job.calls.release(1);
    assert_eq!(first.message().await, "call 1 got queued");

    job.calls.reach("start 3").await;
    job.calls.release(4);
    third.cancel().await;
    assert_eq!(fourth.message().await, "call 4 got queued");
    job.calls.reach("stopped 3").await;
    assert_eq!(job.calls.executors(), "abaa");
}

pub(super) async fn discard_later_skips_on_each_executor(shop: &Shop<'_>) {
    let (job, first) = held_on_a(shop, "discard", "DISCARD_LATER").await;
    job.run_on(&shop.executors[0]).await.ends("skipped nothing_to_do").await;
    job.calls.release_all();
    assert_eq!(first.message().await, "call 1 got discard");
    assert_eq!(job.run_on(&shop.executors[0]).await.message().await, "call 3 got discard");
}

pub(super) async fn cover_early_kills_on_each_executor(shop: &Shop<'_>) {
    let (job, first) = held_on_a(shop, "cover", "COVER_EARLY").await;
    let second = job.run_on(&shop.executors[0]).await;
    tokio::join!(job.calls.reach("stopped 1"), job.calls.reach("start 3"), first.ends("failed failed_permanently"));
    job.calls.release_all();
    assert_eq!(second.message().await, "call 3 got cover");
}

async fn scheduled<'a>(shop: &'a Shop<'_>, overlap: &str) -> Job<'a> {
    let job = shop.job(&format!("overlap-{overlap}"), "hold", json!({"route": "FIRST"})).await;
    job.set(&format!("schedule = '@every 3s', overlap = '{overlap}'")).await;
    job.calls.reach("start 1").await;
    job
}

pub(super) async fn overlap_queue_runs_one_at_a_time(shop: &Shop<'_>) {
    let job = scheduled(shop, "queue").await;
    job.until_runs(2, "reason = 'overlap'").await;
    job.calls.release_all();
    job.until_runs(3, "state = 'succeeded'").await;
    job.set("paused = TRUE").await;
    assert_eq!(job.calls.events()[..6], ["start 1 a", "end 1 a", "start 2 a", "end 2 a", "start 3 a", "end 3 a"]);
}

pub(super) async fn overlap_skip_leaves_the_first_running(shop: &Shop<'_>) {
    let job = scheduled(shop, "skip").await;
    job.until_runs(1, "state = 'skipped' AND reason = 'overlap'").await;
    assert_eq!(job.calls.events(), ["start 1 a"]);
    job.calls.release_all();
    job.until_runs(2, "state = 'succeeded'").await;
    job.set("paused = TRUE").await;
}

pub(super) async fn overlap_replace_stops_the_first(shop: &Shop<'_>) {
    let job = scheduled(shop, "replace").await;
    tokio::join!(job.calls.reach("stopped 1"), job.calls.reach("start 2"));
    job.until_runs(1, "state = 'cancelled' AND reason = 'replaced'").await;
    job.calls.release_all();
    job.until_runs(1, "state = 'succeeded'").await;
    job.set("paused = TRUE").await;
}
