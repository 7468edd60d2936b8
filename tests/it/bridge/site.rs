//! An installation with its bridges, and jobs that run on executors.

use std::ops::Deref;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tickline_devstack::testing::eventually;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::executor::{Calls, Executor, Library, Properties, Stage, next_port};
use crate::rig::{PATIENCE, Process, Rig};

/// A site has up to a dozen bridges and as many executors, and more sites than this would starve a small machine.
static SITES: Semaphore = Semaphore::const_new(2);

pub(super) struct Site {
    _serve: Process,
    pub(super) stage: Stage,
    pub(super) rig: Rig,
    _turn: SemaphorePermit<'static>,
}

impl Site {
    pub(super) async fn new(library: Library) -> Self {
        let _turn = SITES.acquire().await.unwrap();
        let (rig, program) = tokio::join!(Rig::new(), library.build());
        Self { _serve: rig.serve(&[]), stage: Stage { library, program, folder: rig.dir.path().into() }, rig, _turn }
    }

    /// The line has the app's name. Bridges know only of what has their own token, so apps do not disturb each other.
    pub(super) async fn app(&self, name: &'static str) -> App<'_> {
        self.rig.sql(&format!("INSERT INTO tickline_lines (line, partitions) VALUES ('{name}', 2)")).await;
        App { site: self, name, token: format!("token-of-{name}-{}", self.rig.topics.prefix()) }
    }
}

pub(super) struct App<'a> {
    pub(super) site: &'a Site,
    pub(super) name: &'static str,
    pub(super) token: String,
}

impl App<'_> {
    pub(super) async fn bridge(&self, port: u16, flags: &[&str]) -> Bridge {
        let mut command = self.site.rig.command(&["bridge", "xxl-job", "--listen", &format!("127.0.0.1:{port}")]);
        command.args(["--access-token", &self.token, "--app", self.name]).args(flags);
        command.env_remove("TICKLINE_DATABASE_URL");
        Bridge::ready(self.site.rig.spawn(command), port).await
    }

    pub(super) fn properties<'a>(&'a self, admins: &'a str) -> Properties<'a> {
        Properties { app: self.name, token: &self.token, admins, ip: "127.0.0.1" }
    }

    pub(super) fn executor(&self, name: &str, admins: &str) -> Executor {
        self.site.stage.start(name, self.properties(admins))
    }

    pub(super) async fn until_bridges_online(&self, count: usize) {
        let online = format!("SELECT COUNT(*) FROM tickline_workers WHERE line = '{}' AND state = 'online'", self.name);
        until(&self.site.rig, &online, &count.to_string()).await;
    }

    /// Its name is also its tag, and its parameter unless the payload has one.
    pub(super) async fn job(&self, name: &str, handler: &str, mut payload: Value) -> Job<'_> {
        payload.as_object_mut().unwrap().entry("param").or_insert(json!(name));
        let insert = sqlx::query("INSERT INTO tickline_jobs (line, name, handler, payload) VALUES (?, ?, ?, ?)");
        let insert = insert.bind(self.name).bind(name).bind(handler).bind(payload.to_string());
        insert.execute(&self.site.rig.pool).await.unwrap();
        Job { rig: &self.site.rig, line: self.name, name: name.into(), payload, calls: self.site.stage.calls(name) }
    }
}

/// The app that most scenarios share: two bridges, and the executors `a`, `b` and `c`.
pub(super) struct Shop<'a> {
    app: App<'a>,
    pub(super) executors: [Executor; 3],
    _bridges: [Bridge; 2],
}

impl<'a> Shop<'a> {
    pub(super) async fn open(site: &'a Site) -> Self {
        let app = site.app("shop").await;
        let bridge = || app.bridge(next_port(), &["--allow-glue"]);
        let bridges: [Bridge; 2] = tokio::join!(bridge(), bridge()).into();
        // Each bridge hears some executors, and one is called at its root.
        let executors = [("a", bridges[0].admin()), ("b", bridges[1].admin()), ("c", bridges[1].root.clone())];
        let executors = executors.map(|(name, admin)| app.executor(name, &admin));
        for bridge in &bridges {
            bridge.until_executors("shop", 3).await;
        }
        app.until_bridges_online(2).await;
        Self { app, executors, _bridges: bridges }
    }
}

impl<'a> Deref for Shop<'a> {
    type Target = App<'a>;

    fn deref(&self) -> &App<'a> {
        &self.app
    }
}

/// Dropping it kills it.
pub(super) struct Bridge {
    pub(super) process: Process,
    pub(super) root: String,
}

impl Bridge {
    pub(super) async fn ready(process: Process, port: u16) -> Self {
        let bridge = Self { process, root: format!("http://127.0.0.1:{port}") };
        eventually("the bridge to be ready", PATIENCE, async || bridge.get("readyz").await).await;
        bridge
    }

    pub(super) fn admin(&self) -> String {
        format!("{}/xxl-job-admin", self.root)
    }

    async fn get(&self, path: &str) -> Option<String> {
        let response = client().get(format!("{}/{path}", self.root)).send().await.ok()?;
        response.error_for_status().ok()?.text().await.ok()
    }

    async fn metric(&self, name: &str, label: &str) -> Option<f64> {
        let metrics = self.get("metrics").await?;
        let line = metrics.lines().find(|line| line.starts_with(name) && line.contains(label));
        Some(line.map_or(0.0, |line| line.rsplit(' ').next().unwrap().parse().unwrap()))
    }

    pub(super) async fn until_executors(&self, app: &str, count: u8) {
        let label = format!("app=\"{app}\"");
        let known = async || self.metric("tickline_bridge_executors", &label).await.filter(|n| *n == f64::from(count));
        eventually(&format!("{count} executors of {app}"), PATIENCE, known).await;
    }

    pub(super) async fn until_refusal(&self, reason: &str) {
        let label = format!("reason=\"{reason}\"");
        let refused = async || self.metric("tickline_bridge_refusals_total", &label).await.filter(|n| *n > 0.0);
        eventually(&format!("a refusal for its {reason}"), PATIENCE, refused).await;
    }
}

/// One for all, since making one reads the system's certificates. It keeps no connection, as each test has a runtime.
fn client() -> &'static reqwest::Client {
    static CLIENT: std::sync::OnceLock<reqwest::Client> = std::sync::OnceLock::new();
    CLIENT.get_or_init(|| reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap())
}

/// Calls a bridge or an executor as XXL-JOB does, and gives the answer's `code`, if there is an answer.
pub(super) async fn post(base: &str, path: &str, token: &str, body: &Value) -> Option<i64> {
    let request = client().post(format!("{}/{path}", base.trim_end_matches('/'))).json(body);
    let response = request.header("XXL-JOB-ACCESS-TOKEN", token).send().await.ok()?;
    response.json::<Value>().await.ok()?["code"].as_i64()
}

pub(super) struct Job<'a> {
    rig: &'a Rig,
    line: &'a str,
    name: String,
    payload: Value,
    pub(super) calls: Calls,
}

impl<'a> Job<'a> {
    fn is_this(&self) -> String {
        format!("line = '{}' AND name = '{}'", self.line, self.name)
    }

    pub(super) async fn set(&self, columns: &str) {
        self.rig.sql(&format!("UPDATE tickline_jobs SET {columns} WHERE {}", self.is_this())).await;
    }

    pub(super) async fn run(&self) -> Run<'a> {
        self.request(None).await
    }

    pub(super) async fn run_on(&self, executor: &Executor) -> Run<'a> {
        let mut payload = self.payload.clone();
        payload["executor"] = json!(executor.address);
        self.request(Some(payload.to_string())).await
    }

    /// One after another, each to its success.
    pub(super) async fn run_times(&self, times: usize) {
        for _ in 0..times {
            self.run().await.ends("succeeded").await;
        }
    }

    async fn request(&self, payload: Option<String>) -> Run<'a> {
        let insert = sqlx::query("INSERT INTO tickline_requests (line, name, action, payload) VALUES (?, ?, 'run', ?)");
        let id = insert.bind(self.line).bind(&self.name).bind(payload).execute(&self.rig.pool).await.unwrap();
        let request = format!("FROM tickline_requests WHERE id = {}", id.last_insert_id());
        until(self.rig, &format!("SELECT state {request}"), "done").await;
        Run { rig: self.rig, line: self.line, key: self.rig.value(&format!("SELECT run_key {request}")).await }
    }

    /// Waits until so many of its runs meet the condition.
    pub(super) async fn until_runs(&self, count: usize, condition: &str) {
        let runs = format!("FROM tickline_run_history WHERE {} AND {condition}", self.is_this());
        until(self.rig, &format!("SELECT COUNT(*) >= {count} {runs}"), "1").await;
    }
}

pub(super) struct Run<'a> {
    rig: &'a Rig,
    line: &'a str,
    pub(super) key: String,
}

impl Run<'_> {
    fn query(&self, columns: &str) -> String {
        format!("SELECT {columns} FROM tickline_run_history WHERE run_key = '{}'", self.key)
    }

    pub(super) async fn value(&self, columns: &str) -> String {
        self.rig.value(&self.query(columns)).await
    }

    pub(super) async fn until(&self, columns: &str, expected: &str) {
        until(self.rig, &self.query(columns), expected).await;
    }

    /// Waits for its end, which must be this state, with its reason if it has one.
    pub(super) async fn ends(&self, expected: &str) {
        self.until("state IN ('succeeded', 'failed', 'cancelled', 'skipped')", "1").await;
        let end = self.value("CONCAT_WS(' ', state, reason)").await;
        assert_eq!(end, expected, "{}: {}\n{}", self.key, self.value("error").await, self.attempts("log").await);
    }

    /// Waits for its success, and gives the handler's message.
    pub(super) async fn message(&self) -> String {
        self.ends("succeeded").await;
        serde_json::from_str(&self.value("result").await).unwrap()
    }

    pub(super) async fn attempts(&self, columns: &str) -> String {
        let attempts = format!("FROM tickline_attempt_history WHERE run_key = '{}' ORDER BY delivery", self.key);
        self.rig.value(&format!("SELECT {columns} {attempts}")).await
    }

    /// Waits until a bridge has taken it so many times.
    pub(super) async fn until_deliveries(&self, count: usize) {
        let attempts = format!("FROM tickline_attempt_history WHERE run_key = '{}'", self.key);
        until(self.rig, &format!("SELECT COUNT(*) >= {count} {attempts}"), "1").await;
    }

    /// Waits until its log has the text, and gives the log.
    pub(super) async fn logs(&self, text: &str) -> String {
        let log = async || Some(self.attempts("log").await).filter(|log| log.contains(text));
        eventually(&format!("`{text}` in the log of {}", self.key), PATIENCE, log).await
    }

    pub(super) async fn cancel(&self) {
        let insert = sqlx::query("INSERT INTO tickline_requests (line, action, run_key) VALUES (?, 'cancel', ?)");
        insert.bind(self.line).bind(&self.key).execute(&self.rig.pool).await.unwrap();
        self.ends("cancelled cancel_requested").await;
    }
}

/// As [`Rig::until`], but slower: fifty waits at its pace would cost MySQL more than the runs do.
async fn until(rig: &Rig, query: &str, expected: &str) {
    let started = Instant::now();
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let value = rig.value(query).await;
        if value == expected {
            return;
        }
        assert!(started.elapsed() < PATIENCE, "{query}\ngives    {value}\nand not  {expected}");
    }
}

#[track_caller]
pub(super) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
