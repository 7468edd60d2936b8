//! What the bridge refuses.

use nix::sys::signal::Signal;
use serde_json::json;

use super::executor::{Library, Properties, next_port};
use super::site::{Site, assert_has, post};
use crate::rig::Rig;

#[tokio::test]
async fn the_bridge_does_not_start_without_a_token_of_your_own() {
    let rig = Rig::new().await;
    std::fs::write(rig.dir.path().join("token"), "default_token\r\n").unwrap();
    let cases: [(&[&str], &str); 4] = [
        (&[], "--access-token"),
        (&["--access-token", ""], "token"),
        (&["--access-token", " "], "token"),
        (&["--access-token", "default_token"], "default"),
    ];
    for (flags, complaint) in cases {
        let mut bridge = rig.spawn(rig.command(&[&["bridge", "xxl-job", "--listen", "127.0.0.1:0"], flags].concat()));
        assert!(!bridge.exit().await.success(), "{flags:?}");
        assert_has(&bridge.output(), complaint);
    }
    let mut from_a_file = rig.command(&["bridge", "xxl-job", "--listen", "127.0.0.1:0"]);
    from_a_file.env("TICKLINE_BRIDGE_ACCESS_TOKEN_FILE", "token");
    let mut bridge = rig.spawn(from_a_file);
    assert!(!bridge.exit().await.success());
    assert_has(&bridge.output(), "default");
}

pub(super) async fn an_executor_with_another_token_gets_nothing_done(site: &Site) {
    let app = site.app("locked").await;
    let bridge = app.bridge(next_port(), &["--executor-wait", "5s"]).await;
    let admin = bridge.admin();
    let executor = site.stage.start("a", Properties { token: "another-token", ..app.properties(&admin) });
    bridge.until_refusal("token").await;
    let job = app.job("locked-out", "echo", json!({})).await;
    job.run().await.ends("failed handler_failed").await;
    assert_eq!(job.calls.executors(), "");

    // As if it had registered, and then been restarted with another token.
    let registration = json!({"registryGroup": "EXECUTOR", "registryKey": "locked", "registryValue": executor.address});
    assert_eq!(post(&admin, "api/registry", "", &registration).await, Some(500));
    assert_eq!(post(&admin, "api/registry", &app.token, &registration).await, Some(200));
    bridge.until_executors("locked", 1).await;
    let run = job.run().await;
    if site.stage.library == Library::Python {
        // It takes a run from anyone. Its result is refused.
        executor.process.says("Finish task").await;
        run.cancel().await;
    } else {
        run.ends("failed handler_failed").await;
        assert_has(&run.value("error").await, "token");
        assert_eq!(job.calls.executors(), "");
    }
    let said = bridge.process.output() + &run.attempts("error, log").await;
    assert!(!said.contains(&app.token) && !said.contains("another-token"), "{said}");
}

pub(super) async fn other_networks_other_apps_and_glue_are_refused(site: &Site) {
    let app = site.app("fenced").await;
    let bridge = app.bridge(next_port(), &["--allow-network", "127.0.0.1/32", "--executor-expiry", "1h"]).await;
    let admin = bridge.admin();
    let inside = app.executor("a", &admin);
    let outside = site.stage.start("b", Properties { ip: "127.0.0.2", ..app.properties(&admin) });
    tokio::join!(bridge.until_refusal("address"), bridge.until_executors("fenced", 1));
    let everywhere = app.job("fenced-in", "echo", json!({"route": "SHARDING_BROADCAST"})).await;
    everywhere.run_times(1).await;
    assert_eq!(everywhere.calls.shards(), ["0/1 a"]);

    // A job cannot send the bridge to an address of its own choice.
    let pinned = app.job("pinned", "echo", json!({})).await;
    pinned.run_on(&outside).await.ends("succeeded").await;
    assert_eq!(pinned.calls.executors(), "a");

    let stranger = json!({"registryGroup": "EXECUTOR", "registryKey": "stranger", "registryValue": inside.address});
    assert_eq!(post(&admin, "api/registry", &app.token, &stranger).await, Some(500));

    let glue = app.job("forbidden", "glue-shell", json!({})).await;
    glue.set("max_attempts = 3, script = 'touch \"$STAGE/glue-has-run\"'").await;
    let run = glue.run().await;
    run.ends("failed failed_permanently").await;
    assert_has(&run.value("error").await, "--allow-glue");
    assert!(!site.stage.folder.join("glue-has-run").exists());

    // Long before its registration would expire.
    inside.process.signal(Signal::SIGTERM);
    bridge.until_executors("fenced", 0).await;
}
