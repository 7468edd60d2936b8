//! Both schedulers on one executor. The test plays XXL-JOB's admin, which Maven does not have.

use nix::sys::signal::Signal;
use serde_json::json;

use super::executor::next_port;
use super::relay::Relay;
use super::site::{Site, post};

pub(super) async fn xxl_job_keeps_its_executors_and_its_results(site: &Site) {
    let app = site.app("shared").await;
    let admin = Relay::start(&app.token, &[], Vec::new()).await;
    let bridge = app.bridge(next_port(), &["--forward-to", &admin.admin]).await;
    let executor = app.executor("a", &bridge.admin());
    assert_eq!(admin.hears("registry", &executor.address).await["registryKey"], "shared");

    let (moved, unmoved) = (app.job("moved", "hold", json!({})).await, site.stage.calls("unmoved"));
    let call = async |path, body| assert_eq!(post(&executor.address, path, &app.token, &body).await, Some(200));
    let trigger = |id: u32| {
        json!({"jobId": id, "logId": id, "logDateTime": 0, "glueType": "BEAN", "broadcastIndex": 0, "broadcastTotal": 1,
            "executorHandler": "hold", "executorParams": "unmoved", "executorBlockStrategy": "COVER_EARLY"})
    };
    let mut runs = Vec::new();
    for id in 1..=2 {
        runs.push(moved.run().await);
        moved.calls.reach(&format!("start {id}")).await;
        call("run", trigger(id)).await;
        unmoved.reach(&format!("start {id}")).await;
    }

    // Each scheduler kills one of its runs, and lets the other end.
    runs[0].cancel().await;
    call("kill", json!({"jobId": 2})).await;
    tokio::join!(moved.calls.reach("stopped 1"), unmoved.reach("stopped 2"));
    moved.calls.release_all();
    unmoved.release_all();
    assert_eq!(runs[1].message().await, "call 2 got moved");
    assert_eq!(admin.hears("callback", "call 1 got unmoved").await["logId"], 1);
    assert_eq!(admin.hears("callback", "\"logId\":2").await["logId"], 2);
    assert_eq!(admin.heard("callback").len(), 2, "{:?}", admin.heard("callback"));

    executor.process.signal(Signal::SIGTERM);
    admin.hears("registryRemove", &executor.address).await;
}
