//! One run, from its start to its end.

use serde_json::json;

use super::executor::Library;
use super::site::{Shop, assert_has};

pub(super) async fn a_handler_gets_its_parameter_and_its_message_is_the_result(shop: &Shop<'_>) {
    let parameter = "plain 订单 😀 \"a\"='b' \\ {} <i>&amp;\nsecond line";
    let job = shop.job("plain", "echo", json!({"param": parameter, "route": "FIRST"})).await;
    assert_eq!(job.run().await.message().await, format!("call 1 got {parameter}"));
    assert_eq!(job.calls.shards(), ["0/1 a"]);

    job.set(r#"payload = '"plain text alone"'"#).await;
    assert_eq!(job.run().await.message().await, "call 2 got plain text alone");
    job.set(r#"payload = '{"rout": "FIRST"}'"#).await;
    job.run().await.ends("failed bad_payload").await;
}

pub(super) async fn a_failure_is_retried_until_the_attempts_are_used(shop: &Shop<'_>) {
    let flaky = shop.job("flaky", "flaky", json!({})).await;
    flaky.set("max_attempts = 5, backoff = '100ms'").await;
    let run = flaky.run().await;
    assert_eq!(run.message().await, "call 3 got flaky");
    let attempts = run.attempts("attempt, outcome, error LIKE CONCAT('%call ', attempt, ' failed%')").await;
    assert_eq!(attempts, "1 handler_failed 1, 2 handler_failed 1, 3 succeeded NULL");

    let raises = shop.job("raises", "raise", json!({})).await;
    raises.set("max_attempts = 2, backoff = '100ms'").await;
    let run = raises.run().await;
    run.ends("failed handler_failed").await;
    assert_has(&run.value("error").await, "raised by raises");
    assert_eq!(raises.calls.executors().len(), 2);

    let run = shop.job("unknown", "noSuchHandler", json!({})).await.run().await;
    run.ends("failed handler_failed").await;
    assert_has(&run.value("error").await, "noSuchHandler");
}

pub(super) async fn a_timeout_stops_the_handler(shop: &Shop<'_>) {
    let job = shop.job("slow", "hold", json!({"route": "FIRST"})).await;
    job.set("timeout = '15s', max_attempts = 2, backoff = '100ms'").await;
    job.calls.release(2);
    let run = job.run().await;
    assert_eq!(run.message().await, "call 2 got slow");
    assert_eq!(run.attempts("outcome").await, "timed_out, succeeded");
    job.calls.reach("stopped 1").await;
}

pub(super) async fn a_cancel_stops_its_own_run_and_no_other(shop: &Shop<'_>) {
    let job = shop.job("cancelled", "hold", json!({"route": "FIRST"})).await;
    let neighbour = shop.job("neighbour", "hold", json!({"route": "FIRST"})).await;
    let (first, other) = (job.run().await, neighbour.run().await);
    job.calls.reach("start 1").await;
    let second = job.run().await;
    tokio::join!(job.calls.reach("start 2"), neighbour.calls.reach("start 1"));

    first.cancel().await;
    job.calls.reach("stopped 1").await;
    let third = job.run().await;
    job.calls.reach("start 3").await;
    job.calls.release_all();
    neighbour.calls.release_all();
    assert_eq!(second.message().await, "call 2 got cancelled");
    assert_eq!(third.message().await, "call 3 got cancelled");
    assert_eq!(other.message().await, "call 1 got neighbour");
    assert_eq!(first.value("state").await, "cancelled");
}

pub(super) async fn the_log_grows_while_the_handler_runs(shop: &Shop<'_>) {
    let line = "holding talker 订单 <b>1 &lt; 2</b>";
    let job = shop.job("talker", "hold", json!({"param": line.strip_prefix("holding "), "route": "LAST"})).await;
    let run = job.run().await;
    assert_has(&run.logs(line).await, &shop.executors[2].address);
    assert_eq!(run.value("state").await, "running");

    job.calls.release_all();
    run.ends("succeeded").await;
    let printed = tokio::process::Command::from(shop.site.rig.command(&["run", "logs", &run.key])).output().await;
    let log = String::from_utf8(printed.unwrap().stdout).unwrap();
    assert_eq!([line, "released talker", "<br>"].map(|text| log.matches(text).count()), [1, 1, 0], "{log}");
}

pub(super) async fn glue_runs_in_the_executor(shop: &Shop<'_>) {
    let job = shop.job("glue", "glue-shell", json!({"route": "LAST"})).await;
    job.set("script = 'echo \"$NAME ran $1 as $2 of $3\"'").await;
    let run = job.run().await;
    if shop.site.stage.library == Library::Python {
        // It has no GLUE, and looks for a handler of that name.
        run.ends("failed handler_failed").await;
        return assert_has(&run.value("error").await, "not found");
    }
    run.ends("succeeded").await;
    assert_has(&run.attempts("log").await, "c ran glue as 0 of 1");

    // An executor keeps the source that it has, unless it is told of a change.
    job.set("script = 'exit 3'").await;
    job.run().await.ends("failed handler_failed").await;

    // The Groovy of 2.2.0 cannot compile anything on Java 17.
    if shop.site.stage.library != Library::Java("2.2.0") {
        let source = "class Job extends com.xxl.job.core.handler.IJobHandler { void execute() { \
                      com.xxl.job.core.context.XxlJobHelper.handleSuccess(\"sum \" + (2 + 3)) } }";
        job.set(&format!("handler = 'glue-groovy', script = '{source}'")).await;
        assert_eq!(job.run().await.message().await, "sum 5");
    }
}
