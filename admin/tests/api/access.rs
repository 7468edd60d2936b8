//! The routes come from the OpenAPI document, so a new one is tested as soon as it exists.

use serde_json::Value;
use tickline_admin::Options;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{Api, escaped, send};

pub(crate) const KEY: &str = "theirs/secret@2026-01-01T00:00:00.000Z";
const TABLES: &str = "CHECKSUM TABLE tickline_jobs, tickline_lines, tickline_requests, tickline_limits, tickline_calendars, \
                      tickline_heartbeats, tickline_tokens, tickline_changes, tickline_silences, \
                      tickline_bulk_actions, tickline_sessions";
const SILENCE: &str = r#"{"line": "theirs", "duration": "1h"}"#;
const BULK_ACTION: &str = r#"{"action": "resume", "line": "theirs"}"#;
const EDGES: &str = r#"{"jobs": [{"line": "theirs", "name": "soon", "was": [], "depends_on": []}]}"#;

pub(crate) struct Route {
    /// The method and the path, aimed at the line `theirs`.
    pub(crate) call: String,
    pub(crate) body: &'static str,
    takes_line: bool,
}

/// Two lines, with one of everything in `theirs`, and every route.
pub(crate) async fn populated() -> (Api, Vec<Route>) {
    let api = Api::start().await;
    api.ok("PUT jobs/theirs/secret", r#"{"handler": "h"}"#).await;
    api.ok("PUT jobs/theirs/child", r#"{"handler": "h", "depends_on": ["secret"]}"#).await;
    let planned = api.store.plan_due(
        "theirs",
        None,
        10,
        chrono::TimeDelta::zero(),
        api.store.now() + chrono::TimeDelta::seconds(1),
    );
    assert_eq!(planned.await.unwrap().jobs, 2);
    api.ok("PUT jobs/mine/own", r#"{"handler": "h"}"#).await;
    api.ok("POST jobs/theirs/secret/run", "").await;
    api.ok("PUT limits/theirs", r#"{"concurrency": 1}"#).await;
    api.ok("PATCH lines/theirs", "{}").await;
    api.ok("POST silences", SILENCE).await;
    api.ok("POST bulk-actions", BULK_ACTION).await;
    api.ok("PUT jobs/theirs/soon", r#"{"handler": "h", "schedule": "@every 10m"}"#).await;
    api.ok("PUT calendars/shared", "{}").await;
    api.new_token("spare", "viewer", None).await;
    api.add_run(KEY, "failed", "").await;
    api.add_worker("theirs", "w", "h").await;
    api.sql(
        "INSERT INTO tickline_minutes \
         VALUES ('theirs', DATE_FORMAT(NOW(), '%Y-%m-%d %H:%i') - INTERVAL 1 MINUTE, 1, 1, 1, 1, 1, 1)",
    )
    .await;
    api.sql(
        "INSERT INTO tickline_sessions SET hash = 'h', name = 'secret', issuer = 'i', subject = 's', member_of = '[]', \
         client = 'cli', created_at = NOW(3), expires_at = NOW(3) + INTERVAL 1 DAY",
    )
    .await;
    api.add_alert_route("chat", 0).await;
    api.add_trouble("chat", KEY, true).await;
    let document = send(api.request("GET /api/openapi.json", "")).await.json;
    let mut routes = Vec::new();
    for (template, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let path =
                template.replace("calendars/{name}", "calendars/shared").replace("tokens/{name}", "tokens/spare");
            let path = path.replace("{line}/{id}", "{line}/w").replace("{line}", "theirs").replace("{name}", "secret");
            let path =
                path.replace("{key}", &escaped(KEY)).replace("{id}", "1").replace("preview", "preview?schedule=@daily");
            let body = match operation["operationId"].as_str().unwrap() {
                "create_job" | "try_create_job" => r#"{"line": "theirs", "name": "new", "handler": "h"}"#,
                "put_job" | "update_job" | "try_put_job" | "try_update_job" => r#"{"handler": "other"}"#,
                "create_request" => r#"{"action": "run", "line": "theirs", "name": "secret"}"#,
                "replay_dead_letters" | "discard_dead_letters" => r#"{"line": "theirs"}"#,
                "put_limit" => r#"{"rate": 1}"#,
                "create_token" => r#"{"name": "more", "role": "admin"}"#,
                "import_calendar" => r#"{"text": "2037-01-01"}"#,
                "apply_file" => "[[job]]\nline = 'theirs'\nname = 'applied'\nhandler = 'h'",
                "create_silence" => SILENCE,
                "start_bulk_action" => BULK_ACTION,
                "edit_dependencies" => EDGES,
                _ => "",
            };
            let is_line = |parameter: &Value| parameter["name"] == "line" && parameter["in"] == "query";
            let takes_line = operation["parameters"].as_array().is_some_and(|all| all.iter().any(is_line));
            routes.push(Route { call: format!("{} {path}", method.to_uppercase()), body, takes_line });
        }
    }
    assert!(routes.len() > 40, "the document has only {} operations", routes.len());
    // Deletions last, so that the others find what they name. An erasure needs a job that has not been edited.
    let is_before = |Route { call, .. }: &Route| call.ends_with("/erase") || call.ends_with("/dry-run");
    routes.sort_by_key(|route| (route.call.starts_with("DELETE"), !is_before(route)));
    (api, routes)
}

#[tokio::test]
async fn every_route_refuses_a_missing_or_dead_token_and_serves_an_admin() {
    let (api, routes) = populated().await;
    let (revoked, expired) =
        (api.new_token("revoked", "admin", None).await, api.new_token("expired", "admin", None).await);
    api.ok("DELETE tokens/revoked", "").await;
    api.sql("UPDATE tickline_tokens SET expires_at = NOW(3) - INTERVAL 1 SECOND WHERE name = 'expired'").await;
    let (stored, before) =
        (api.value("SELECT hash FROM tickline_tokens WHERE name = 'root'").await, api.value(TABLES).await);
    for Route { call, body, .. } in &routes {
        let with_tokens = [&revoked, &expired, &stored].map(|token| api.request(call, body).bearer_auth(token));
        for request in with_tokens.into_iter().chain([api.request(call, body)]) {
            let answer = send(request).await;
            assert_eq!(
                (answer.status, answer.headers["content-type"].to_str().unwrap()),
                (401, "application/problem+json"),
                "{call}"
            );
        }
    }
    assert_eq!(api.value(TABLES).await, before);
    for Route { call, body, .. } in &routes {
        api.ok(call, body).await;
    }
}

#[tokio::test]
async fn a_token_for_one_line_can_neither_read_nor_change_another_on_any_route() {
    let (api, routes) = populated().await;
    let token = api.new_token("narrow", "admin", Some("mine")).await;
    let before = api.value(TABLES).await;
    for Route { call, body, takes_line } in &routes {
        let answer = send(api.request(call, body).bearer_auth(&token)).await;
        let is_shared = ["/me", "/lines", "/alert-routes", "/calendars", "/calendars/shared", "=@daily"]
            .iter()
            .any(|end| call.ends_with(end));
        if *takes_line || (is_shared && call.starts_with("GET")) {
            assert!(answer.status == 200 && !answer.text.contains("theirs"), "{call}: {}", answer.text);
        } else {
            let is_hidden = call.ends_with("requests/1") || call.contains("bulk-actions/1");
            assert_eq!(answer.status, if is_hidden { 404 } else { 403 }, "{call}: {}", answer.text);
        }
        if *takes_line {
            assert!(api.call(call, "").await.text.contains("theirs"), "{call} has nothing to hide");
            assert_eq!(
                send(api.request(&format!("{call}?line=theirs"), "").bearer_auth(&token)).await.status,
                403,
                "{call}"
            );
        }
    }
    let by_own_line = [
        ("POST requests".to_owned(), format!(r#"{{"action": "retry", "line": "mine", "run_key": "{KEY}"}}"#)),
        ("PATCH jobs/mine/own".to_owned(), r#"{"depends_on": ["theirs/secret"]}"#.to_owned()),
        (format!("GET jobs/mine/own/workflow?run_key={}", escaped(KEY)), String::new()),
    ];
    for (call, body) in by_own_line {
        assert_eq!(send(api.request(&call, &body).bearer_auth(&token)).await.status, 403, "{call}");
    }
    assert_eq!(api.value(TABLES).await, before);

    api.ok("PATCH jobs/mine/own", r#"{"depends_on": ["theirs/secret"]}"#).await;
    let backfill = r#"{"action": "backfill", "line": "mine", "name": "own", "from_at": "2026-01-01T00:00:00Z"}"#;
    assert_eq!(send(api.request("POST requests", backfill).bearer_auth(&token)).await.status, 202);
    let reach = "SELECT also_lines FROM tickline_requests ORDER BY id DESC LIMIT 1";
    assert_eq!(api.value(reach).await, "mine", "a request reaches only the lines of its token");
    api.ok("POST requests", backfill).await;
    assert_eq!(api.value(reach).await, "*");
    let mut drawn = api.call_as(&token, "GET jobs/mine/own/workflow", "").await;
    let own = api.call_as(&token, "GET jobs/mine/own", "").await;
    assert_eq!(drawn.json["steps"][0]["depends_on"].take(), own.json["depends_on"], "its own column, and no more");
    assert!(drawn.status == 200 && !drawn.json.to_string().contains("theirs"), "{}", drawn.text);
}

#[tokio::test]
async fn a_viewer_changes_nothing_and_an_operator_no_settings_or_scripts() {
    let (api, routes) = populated().await;
    let (viewer, operator) = (api.new_token("v", "viewer", None).await, api.new_token("o", "operator", None).await);
    let script = api.request("PATCH jobs/mine/own", r#"{"script": "true"}"#).bearer_auth(&operator);
    assert_eq!(send(script).await.status, 403);
    for Route { call, body, .. } in &routes {
        let is_read = call.starts_with("GET");
        let is_setting =
            call.starts_with("PATCH /api/v1/lines") || call.contains("/limits") || call.contains("/calendars");
        let is_access = call.contains("/tokens") || call.contains("/sessions");
        let is_admins = is_access || call.ends_with("/erase") || (is_setting && !is_read);
        for (token, is_allowed) in [(&viewer, is_read && !is_admins), (&operator, !is_admins)] {
            let status = send(api.request(call, body).bearer_auth(token)).await.status;
            assert!(if is_allowed { status < 300 } else { status == 403 }, "{call} gave {status}");
        }
    }
}

#[tokio::test]
async fn dev_needs_no_token_but_no_other_site_can_drive_it() {
    let api = Api::with(Options { open_on_loopback: true, ..Options::default() }).await;
    let create = || api.request("POST jobs", r#"{"line": "a", "name": "b", "handler": "h"}"#);
    let foreign = [
        ("origin", "http://other.test"),
        ("origin", "null"),
        ("origin", "http://127.0.0.1:1"),
        ("host", "other.test"),
        ("host", "127.0.0.1.other.test"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ];
    for (name, value) in foreign {
        for request in [create(), api.request("GET jobs", "")] {
            assert_eq!(send(request.header(name, value)).await.json["code"], "cross_site", "{name}: {value}");
        }
    }
    let form = api
        .request("POST jobs", "")
        .header("content-type", "text/plain")
        .body(r#"{"line": "a", "name": "b", "handler": "h"}"#);
    assert_eq!(send(form).await.status, 415);
    assert_eq!(api.value("SELECT COUNT(*) FROM tickline_jobs").await, "0");
    let own =
        send(create().header("origin", format!("http://{}", api.address)).header("sec-fetch-site", "same-origin"))
            .await;
    assert_eq!(own.status, 201);
    assert!(!own.headers.contains_key("access-control-allow-origin") && !own.headers.contains_key("set-cookie"));
    let console = send(api.request("GET /", "")).await;
    assert!(console.headers["content-security-policy"].to_str().unwrap().contains("frame-ancestors 'none'"));
}

#[tokio::test]
async fn an_oversized_body_is_refused_before_it_has_been_sent() {
    let api = Api::start().await;
    let head = format!("POST /api/v1/jobs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n", api.token);
    let endless = format!("Transfer-Encoding: chunked\r\n\r\n1000000\r\n{}", " ".repeat((1 << 20) + 1));
    for rest in ["Content-Length: 1000000000\r\n\r\n", &endless] {
        let (mut stream, mut answer) = (tokio::net::TcpStream::connect(api.address).await.unwrap(), [0; 12]);
        stream.write_all(format!("{head}{rest}").as_bytes()).await.unwrap();
        stream.read_exact(&mut answer).await.unwrap();
        assert_eq!(&answer, b"HTTP/1.1 413");
    }
}

#[tokio::test]
async fn the_document_defines_every_schema_that_it_refers_to() {
    let api = Api::start().await;
    let document = send(api.request("GET /api/openapi.json", "")).await;
    let names: Vec<&str> =
        document.text.split("\"#/components/schemas/").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(names.len() > 50);
    for name in names {
        assert!(document.json["components"]["schemas"][name].is_object(), "{name}");
    }
    assert_eq!(api.call("GET nowhere", "").await.json["code"], "not_found");
    assert_eq!(api.call("DELETE jobs", "").await.json["code"], "wrong_method");
}
