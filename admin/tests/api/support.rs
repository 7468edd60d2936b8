use std::net::SocketAddr;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Executor, MySqlPool, Row};
use tickline_admin::Options;
use tickline_admin::client::{Client, calls};
use tickline_devstack::testing;
use tickline_store::Store;

pub(crate) struct Api {
    pub(crate) store: Store,
    pub(crate) address: SocketAddr,
    /// An admin's, for all lines.
    pub(crate) token: String,
    pub(crate) pool: MySqlPool,
    client: reqwest::Client,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: reqwest::header::HeaderMap,
    pub(crate) text: String,
    pub(crate) json: Value,
}

impl Api {
    pub(crate) async fn start() -> Self {
        Self::with(Options { trace_url: Some("http://viewer.test/trace/{trace_id}".into()), ..Options::default() })
            .await
    }

    pub(crate) async fn with(options: Options) -> Self {
        let database = testing::database().await;
        tickline_store::migrate(database.url()).await.unwrap();
        let store = Store::connect(database.url()).await.unwrap();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, tickline_admin::router(store.clone(), options)).into_future());
        let (pool, client) =
            (MySqlPool::connect(database.url()).await.unwrap(), reqwest::Client::builder().no_proxy().build().unwrap());
        let mut api = Self { store, address, token: String::new(), pool, client };
        api.token = api.new_token("root", "admin", None).await;
        api
    }

    pub(crate) async fn new_token(&self, name: &str, role: &str, line: Option<&str>) -> String {
        let fields = serde_json::from_value(json!({ "name": name, "role": role, "lines": line.map(|line| [line]) }));
        let client = Client::local(self.store.clone(), Options::default(), "test");
        client.send(calls::create_token(fields.unwrap())).await.unwrap().value.secret.unwrap()
    }

    /// `route` is a method and a path, which is under `/api/v1` unless it starts with a slash.
    pub(crate) fn request(&self, route: &str, body: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        let url = format!("http://{}{}{path}", self.address, if path.starts_with('/') { "" } else { "/api/v1/" });
        let request = self.client.request(Method::from_bytes(method.as_bytes()).unwrap(), url);
        let is_file = path.trim_start_matches("/api/v1/").starts_with("apply");
        let media_type = if is_file { "application/toml" } else { "application/json" };
        if body.is_empty() { request } else { request.header("content-type", media_type).body(body.to_owned()) }
    }

    pub(crate) async fn call(&self, route: &str, body: &str) -> Answer {
        self.call_as(&self.token, route, body).await
    }

    /// Fails if the answer is not as the OpenAPI document says.
    pub(crate) async fn call_as(&self, token: &str, route: &str, body: &str) -> Answer {
        let answer = send(self.request(route, body).bearer_auth(token)).await;
        crate::document::check(self, route, &answer).await;
        answer
    }

    pub(crate) async fn ok(&self, route: &str, body: &str) -> Value {
        let answer = self.call(route, body).await;
        assert!(answer.status < 300, "{route}: {}", answer.text);
        answer.json
    }

    /// One field of every item of a list, read in pages of three.
    pub(crate) async fn all(&self, path: &str, field: &str) -> Vec<String> {
        let (mut values, mut cursor) = (Vec::new(), String::new());
        loop {
            let page =
                self.ok(&format!("GET {path}{}limit=3{cursor}", if path.contains('?') { '&' } else { '?' }), "").await;
            let text = |item: &Value| item[field].as_str().map_or_else(|| item[field].to_string(), str::to_owned);
            values.extend(page["items"].as_array().unwrap().iter().map(text));
            let Some(next) = page["next_cursor"].as_str() else { return values };
            cursor = format!("&cursor={next}");
        }
    }

    pub(crate) async fn sql(&self, statements: &str) {
        self.pool.execute(AssertSqlSafe(statements)).await.unwrap_or_else(|error| panic!("{statements:.300}: {error}"));
    }

    /// Spaces between values, and `, ` between rows.
    pub(crate) async fn value(&self, query: &str) -> String {
        let rows = self.pool.fetch_all(AssertSqlSafe(query)).await.unwrap();
        let text = |row: &sqlx::mysql::MySqlRow| {
            (0..row.len())
                .map(|index| row.get_unchecked::<Option<&str>, _>(index).unwrap_or("NULL"))
                .collect::<Vec<_>>()
                .join(" ")
        };
        rows.iter().map(text).collect::<Vec<_>>().join(", ")
    }

    /// Adds a run as the services would have left it. `more` has further assignments, each after a comma.
    pub(crate) async fn add_run(&self, key: &str, state: &str, more: &str) {
        let ((line, name), time) = (tickline_schemas::key::job(key).unwrap(), &key.rsplit_once('@').unwrap().1[..23]);
        let is_open = !["succeeded", "failed", "skipped", "cancelled", "delivered"].contains(&state);
        self.sql(&format!(
            "INSERT INTO tickline_runs SET run_key = '{key}', line = '{line}', name = '{name}', fire_at = '{time}', \
             release_at = fire_at, due_at = fire_at, source = 'schedule', version = 1, definition_hash = 0, handler = 'h', \
             state = '{state}', is_open = {is_open}; UPDATE tickline_runs SET version = 1 {more} WHERE run_key = '{key}'"
        ))
        .await;
    }

    /// An online worker that stays alive for the whole test.
    pub(crate) async fn add_worker(&self, line: &str, id: &str, handler: &str) {
        self.sql(&format!(
            "INSERT INTO tickline_heartbeats SET line = '{line}', worker = '{id}', state = 'online', host = 'box', client = 'sdk', \
             handlers = '[\"{handler}\"]', concurrency = 4, running = 0, stuck = 0, grace_ms = 3600000, beat_at = NOW(3)"
        ))
        .await;
    }
}

pub(crate) async fn send(request: RequestBuilder) -> Answer {
    let response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let text = response.text().await.unwrap();
    Answer { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text }
}

/// As one segment of a path.
pub(crate) fn escaped(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

/// The key of a job's run so many seconds ago.
pub(crate) fn key_ago(job: &str, seconds: i64) -> String {
    let at = chrono::Utc::now() - chrono::TimeDelta::seconds(seconds);
    format!("{job}@{}", at.to_rfc3339_opts(chrono::SecondsFormat::Millis, true))
}
