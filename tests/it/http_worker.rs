//! `tickline worker --http`, and handlers from a file.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use crate::command_worker::add;
use crate::rig::Rig;

#[derive(Clone)]
struct Call {
    uri: String,
    headers: HeaderMap,
    event: Value,
    at: Instant,
}

type Calls = Arc<Mutex<Vec<Call>>>;

/// Answers a first attempt with the status in its payload, and a later one with 200.
async fn answer(State(calls): State<Calls>, uri: Uri, headers: HeaderMap, body: String) -> Response {
    let event: Value = serde_json::from_str(&body).unwrap_or_default();
    let status = event["data"]["payload"].as_u64().filter(|_| event["data"]["attempt"] == 1).unwrap_or(200);
    calls.lock().unwrap().push(Call { uri: uri.to_string(), headers, event, at: Instant::now() });
    match status {
        0 => std::future::pending().await,
        200 => "{\"done\": true}".into_response(),
        202 => (StatusCode::ACCEPTED, [("tickline-nothing-to-do", "true")], "{}").into_response(),
        204 => (StatusCode::NO_CONTENT, [("tickline-nothing-to-do", "false")]).into_response(),
        410 => (StatusCode::GONE, [("tickline-nothing-to-do", "true")]).into_response(),
        307 => (StatusCode::TEMPORARY_REDIRECT, [("location", "/elsewhere")]).into_response(),
        429 => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3")]).into_response(),
        other => (StatusCode::from_u16(other as u16).unwrap(), format!("Cannot POST {uri}")).into_response(),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn statuses_decide_what_follows_and_the_urls_secrets_are_shown_nowhere() {
    let (rig, calls) = (Rig::new().await, Calls::default());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let routes = axum::Router::new().fallback(answer).with_state(calls.clone());
    tokio::spawn(axum::serve(listener, routes).into_future());
    let path = "/hooks/hunter2-path?token=hunter2-query";
    let file = "[handlers.call]\nhttp_env = 'SHOP_URL'\n[handlers.spy]\ncommand = 'test -z \"$SHOP_URL\"'";
    std::fs::write(rig.dir.path().join("handlers.toml"), file).unwrap();
    let mut command = rig.command(&["worker", "--line", "orders", "--handlers", "handlers.toml", "--log", "debug"]);
    // The server speaks no TLS, so this handler never gets an answer.
    command.args(["--http", &format!("broken=https://me:hunter2@{address}{path}"), "--http-timeout", "8s"]);
    command.env("SHOP_URL", format!("http://me:hunter2@{address}{path}")).env("NO_PROXY", "*");
    let (_services, worker) = (rig.serve(&[]), rig.spawn(command));

    let retries = ", max_attempts = 2, backoff = '100ms', tenant = '店 7', priority = -5";
    for status in [0, 307, 404, 429, 503] {
        add(&rig, &status.to_string(), "call", &format!(", payload = '{status}' {retries}")).await;
    }
    for (name, handler) in [("broken", "broken"), ("spy", "spy"), ("订 单%", "call")] {
        add(&rig, name, handler, retries).await;
    }
    rig.until(
        "SELECT name, state, attempts, result = '{\"done\": true}' FROM tickline_run_history ORDER BY name",
        "0 succeeded 2 1, 307 failed 1 NULL, 404 failed 1 NULL, 429 succeeded 2 1, 503 succeeded 2 1, \
         broken failed 2 NULL, spy succeeded 1 NULL, 订 单% succeeded 1 1",
    )
    .await;

    let history = rig.value("SELECT error, log FROM tickline_attempt_history").await;
    for part in ["404 Not Found: Cannot POST ***?token=***", "redirects are not followed", "did not answer in 8s"] {
        assert!(history.contains(part), "{history}");
    }
    assert!(!history.contains("hunter2") && !worker.output().contains("hunter2"), "{history}");
    worker.says("not signed").await;
    let calls = calls.lock().unwrap().clone();
    assert!(calls.iter().all(|call| call.uri == path));
    let of = |name: &str| calls.iter().filter(|call| call.event["subject"] == name).collect::<Vec<_>>();
    let [first, second] = of("429")[..] else { panic!("not two calls") };
    assert!(second.at - first.at >= Duration::from_secs(3));
    assert_eq!(first.headers["idempotency-key"], first.event["data"]["key"].as_str().unwrap());
    assert_eq!(first.event["data"]["tenant"], "店 7");
    assert_eq!(first.event["data"]["priority"], -5);
    for header in ["idempotency-key", "webhook-id"] {
        assert_eq!(first.headers[header], second.headers[header]);
        assert_ne!(first.headers[header], of("404")[0].headers[header]);
    }
    let header = |name| of("订 单%")[0].headers[name].to_str().unwrap();
    assert!(header("idempotency-key").starts_with("orders/%E8%AE%A2%20%E5%8D%95%25"));
    assert!(header("content-type").starts_with("application/cloudevents+json"));
    assert_eq!(header("traceparent").split('-').map(str::len).collect::<Vec<_>>(), [2, 32, 16, 2]);
    assert_eq!(header("authorization"), "Basic bWU6aHVudGVyMg==");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_endpoint_may_have_nothing_to_do_and_a_step_gets_its_parents_states_and_its_workflows_payload() {
    let (rig, calls) = (Rig::new().await, Calls::default());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let handler = format!("call=http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer).with_state(calls.clone())).into_future());
    let mut command = rig.command(&["worker", "--line", "orders", "--http", &handler]);
    command.env("NO_PROXY", "*");
    let _processes = (rig.serve(&[]), rig.spawn(command));
    rig.sql(
        r#"INSERT INTO tickline_jobs (line, name, handler, payload, depends_on, run_if) VALUES
           ('orders', 'first', 'call', NULL, NULL, 'all_succeeded'),
           ('orders', 'idle', 'call', '202', '["first"]', 'all_succeeded'),
           ('orders', 'gone', 'call', '410', '["first"]', 'all_succeeded'),
           ('orders', 'last', 'call', NULL, '["idle", "gone"]', 'all_ended')"#,
    )
    .await;
    rig.until("SELECT COUNT(*) FROM tickline_jobs WHERE state = 'new'", "0").await;
    rig.sql("INSERT INTO tickline_requests (line, name, action, payload) VALUES ('orders', 'first', 'run', '204')")
        .await;
    rig.until(
        "SELECT name, state, reason <=> 'nothing_to_do', result IS NULL FROM tickline_run_history ORDER BY name",
        "first succeeded 0 1, gone failed 0 1, idle skipped 1 1, last succeeded 0 0",
    )
    .await;
    let last = calls.lock().unwrap().iter().find(|call| call.event["subject"] == "last").unwrap().event["data"].clone();
    assert_eq!(last["parent_states"], serde_json::json!({"orders/gone": "failed", "orders/idle": "skipped"}));
    assert_eq!(last["workflow_payload"], 204);
}

/// What `tickline worker --check` prints, or its error.
fn check(file: impl AsRef<[u8]>, flags: &[&str]) -> Result<String, String> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("h.toml"), file).unwrap();
    let mut command = crate::rig::program();
    command.args(["worker", "--line", "orders", "--check", "--handlers", "h.toml"]).args(flags);
    let output = command.current_dir(&dir).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn a_handlers_file_reads_the_same_however_it_was_saved() {
    let clean = "[handlers.close]\nhttp = 'https://shop.example/secret'\nrate = 20\nper = '1m'\n\n\
                 [handlers.\"报表\"]\ncommand = '''\ncd reports\n./run'''\nconcurrency = 2\n";
    let expected = "close: posts to https://shop.example, 20 in 60s with a burst of 1\n\
                    报表: runs \"cd reports\\n./run\", 2 at once\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    for text in [clean, &windows, &clean.replace('\n', "\r"), &clean.replace(" = ", "\t=\t"), clean.trim()] {
        assert_eq!(check(text, &[]).as_deref(), Ok(expected), "{text:?}");
    }
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(check(utf16, &[]).unwrap_err().contains("save it as UTF-8"));
}

#[test]
fn a_wrong_handler_is_refused_by_place_and_cause_without_its_secret() {
    let good = "[handlers.a]\ncommand = 'true'";
    let cases: [(&str, &[&str], &str); 12] = [
        ("[handlers.a]\ncommand =\u{a0}'true'", &[], "no-break"),
        ("", &[], "h.toml has no handler"),
        ("\n[handlers.a]\nurl = 'https://x/hunter2'", &[], "h.toml:3: unknown field `url`"),
        ("[handlers]\na = 'https://x/hunter2'", &[], "h.toml:2: found a string, expected a table"),
        ("[handlers.a]\nhttp = 'ftp://x/hunter2'", &[], "h.toml:1: handler \"a\": its URL must start with http"),
        ("[handlers.a]\nhttp = 'http://x'\ncommand = 'true'", &[], "exactly one of"),
        ("[handlers.a]\nhttp = 'http://x'\nsecret_env = 'whsec_hunter2'", &[], "must name a variable"),
        ("[handlers.a]\ncommand = 'true'\nburst = 2", &[], "need a `rate`"),
        (good, &["--command", "a=false"], "two handlers are named \"a\""),
        (good, &["--command", "b="], "its command is empty"),
        (good, &["--http", "https://x/hunter2?a=b"], "--http takes HANDLER=URL"),
        (good, &["--http-secret", "hunter2"], "openssl rand"),
    ];
    for (file, flags, cause) in cases {
        let error = check(file, flags).unwrap_err();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}
