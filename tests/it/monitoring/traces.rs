//! What goes out by OTLP, from a process for each role and a worker.

use std::collections::BTreeSet;

use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use tickline_devstack::testing::eventually;

use super::collector::{Collector, attribute};
use super::command;
use crate::rig::{Notes, PATIENCE, Process, Rig, Running};

/// Each process calls itself by its role. The handler `flaky` fails its first attempt.
async fn install(rig: &Rig, collector: &Collector, variables: &[(&str, &str)]) -> Vec<Process> {
    let worker =
        ["worker", "--line", "shop", "--command", "note=true", "--command", "flaky=test $TICKLINE_RUN_ATTEMPT = 2"];
    let spawn = |name: &str, args: &[&str]| {
        let own = [("OTEL_EXPORTER_OTLP_ENDPOINT", collector.endpoint.as_str()), ("OTEL_SERVICE_NAME", name)];
        rig.spawn(command(rig, args, &[&own, variables].concat()))
    };
    let mut processes = vec![spawn("worker", &worker)];
    processes.extend(["scanner", "dispatcher", "tracker"].map(|role| spawn(role, &["serve", "--role", role])));
    rig.warm_up("shop", 1).await;
    processes
}

/// The spans under `parent`, a line each, indented by depth.
fn outline(spans: &[Span], parent: &[u8], depth: usize) -> String {
    let mut children: Vec<&Span> = spans.iter().filter(|span| span.parent_span_id == parent).collect();
    children.sort_by_key(|span| (attribute(span, "tickline.run.delivery"), span.name.clone()));
    let line = |span: &&Span| {
        let failed = span.status.as_ref().is_some_and(|status| status.code() == StatusCode::Error);
        let error = if failed { format!(" {}", attribute(span, "error.type")) } else { String::new() };
        let below = outline(spans, &span.span_id, depth + 1);
        format!("{}{} [{}]{error}\n{below}", "  ".repeat(depth), span.name, attribute(span, "service.name"))
    };
    children.iter().map(line).collect()
}

fn is_connected(spans: &[Span]) -> bool {
    let ids: BTreeSet<_> = spans.iter().map(|span| &span.span_id).collect();
    let roots = spans.iter().filter(|span| span.parent_span_id.is_empty()).count();
    roots == 1 && ids.len() == spans.len() && outline(spans, &[], 0).lines().count() == spans.len()
}

/// The key and the spans of a run that is far enough ahead to wait in a bucket twice.
async fn trace_a_retried_run(rig: &Rig, collector: &Collector, name: &str) -> (String, Vec<Span>) {
    rig.sql(&format!(
        "INSERT INTO tickline_jobs (line, name, handler, run_at, max_attempts, backoff) \
         VALUES ('shop', '{name}', 'flaky', NOW(3) + INTERVAL 25 SECOND, 2, '1s')"
    ))
    .await;
    let run = format!("FROM tickline_run_history WHERE name = '{name}'");
    rig.until(&format!("SELECT state, attempts {run}"), "succeeded 2").await;
    let key = rig.value(&format!("SELECT run_key {run}")).await;
    let count = |spans: &[Span], stage| spans.iter().filter(|span| attribute(span, "tickline.stage") == stage).count();
    let is_whole = |spans: &Vec<Span>| is_connected(spans) && count(spans, "handler") + count(spans, "result") == 4;
    let spans = eventually("the whole trace", PATIENCE, async || Some(collector.trace(&key)).filter(is_whole)).await;
    (key, spans)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_is_retried_makes_one_connected_trace_across_four_processes_and_metrics_go_out_too() {
    let (rig, collector) = (Rig::new().await, Collector::start().await);
    let variables = [("OTEL_BSP_SCHEDULE_DELAY", "200"), ("OTEL_METRIC_EXPORT_INTERVAL", "1000")];
    let _processes = install(&rig, &collector, &variables).await;
    let (mut key, mut spans) = trace_a_retried_run(&rig, &collector, "close").await;
    if spans.iter().filter(|span| span.name == "scan").count() > 1 {
        // The gate was 0.7 s late, so the scanner rightly sent the run again. That is another story than the one below.
        (key, spans) = trace_a_retried_run(&rig, &collector, "close-again").await;
    }

    // On a loaded machine the first wait can end so late that there is no second.
    let second_wait = "        send delay.10s [dispatcher]\n          process delay.10s [dispatcher]\n";
    let expected = "\
run shop [tracker]
  scan [scanner]
    send delay.10s [scanner]
      process delay.10s [dispatcher]
  send line.shop.runs [dispatcher]
    process line.shop.runs [worker] handler_failed
    result [tracker] handler_failed
  send line.shop.runs [dispatcher]
    process line.shop.runs [worker]
    result [tracker]
";
    let seen = outline(&spans, &[], 0).replace(&format!("{}.", rig.topics.prefix()), "");
    assert_eq!(seen.replacen(second_wait, "", 1), expected);
    for span in &spans {
        assert_eq!(attribute(span, "tickline.run.key"), key);
        assert!(span.start_time_unix_nano <= span.end_time_unix_nano);
        if let Some((operation @ ("send" | "process"), topic)) = span.name.split_once(' ') {
            let kind = if operation == "send" { SpanKind::Producer } else { SpanKind::Consumer };
            let [system, kind_of_operation, destination] = ["system", "operation.type", "destination.name"]
                .map(|name| attribute(span, &format!("messaging.{name}")));
            assert_eq!((span.kind(), &*system, &*kind_of_operation, &*destination), (kind, "kafka", operation, topic));
        }
    }
    for name in
        ["tickline.run.lateness", "tickline.oldest_overdue", "tickline.consumer.lag", "messaging.process.duration"]
    {
        eventually(name, PATIENCE, async || collector.has_metric(name).then_some(())).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_process_samples_the_same_runs_and_sends_its_last_spans_as_it_stops() {
    let (rig, collector) = (Rig::new().await, Collector::start().await);
    let variables = [
        ("OTEL_TRACES_SAMPLER", "parentbased_traceidratio"),
        ("OTEL_TRACES_SAMPLER_ARG", "0.5"),
        ("OTEL_BSP_SCHEDULE_DELAY", "3600000"),
    ];
    let processes = install(&rig, &collector, &variables).await;
    let jobs: Vec<_> = (0..40).map(|n| format!("('shop', 'job-{n}', 'note', NOW(3))")).collect();
    rig.sql(&format!("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES {}", jobs.join(","))).await;
    let succeeded = "FROM tickline_run_history WHERE name LIKE 'job-%' AND state = 'succeeded'";
    rig.until(&format!("SELECT COUNT(*) {succeeded}"), "40").await;
    for process in processes {
        process.stop().await;
    }

    for key in rig.rows(&format!("SELECT run_key {succeeded}")).await {
        // A ratio sampler goes by the lower half of the trace's id.
        let is_sampled = (tickline_core::trace::trace_number(&key) as u64) < 1 << 63;
        let spans = collector.trace(&key);
        let services: BTreeSet<_> = spans.iter().map(|span| attribute(span, "service.name")).collect();
        assert_eq!(services.len(), if is_sampled { 4 } else { 0 }, "{key}: {services:?}");
        assert!(!is_sampled || is_connected(&spans), "{spans:#?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_collector_that_never_answers_holds_up_neither_runs_nor_the_exit() {
    let rig = Rig::new().await;
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", silent.local_addr().unwrap());
    // Were anything to wait for an export, it would wait for an hour.
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "16"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "200"),
    ];
    let services = rig.spawn(command(&rig, &["serve"], &variables));
    let _worker = Running::start(Notes::default().on(rig.worker("shop")));
    let jobs: Vec<_> = (0..200).map(|n| format!("('shop', 'job-{n}', 'note', NOW(3))")).collect();
    rig.sql(&format!("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES {}", jobs.join(","))).await;
    rig.until("SELECT COUNT(*) FROM tickline_run_history WHERE state = 'succeeded'", "200").await;
    silent.set_nonblocking(true).unwrap();
    let _export = silent.accept().expect("an export is under way");
    services.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_setting_that_cannot_work_is_refused_by_name() {
    let rig = Rig::new().await;
    for (name, value, remedy) in [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "http/protobuf"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "localhost:4318", "HTTP URL"),
        ("OTEL_METRICS_EXPORTER", "zipkin", "`otlp` or `none`"),
    ] {
        let mut process = rig.spawn(command(&rig, &["serve"], &[("OTEL_TRACES_EXPORTER", "otlp"), (name, value)]));
        assert!(!process.exit().await.success());
        assert!(process.output().contains(name) && process.output().contains(remedy), "{}", process.output());
    }
}
