//! What applications and operators do, round after round, with names that never repeat.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use rdkafka::ClientConfig;
use rdkafka::producer::{FutureProducer, FutureRecord};
use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Executor};

use crate::rig::{PATIENCE, Rig};

/// With their retention. The first has the shortest there is. The second's lets alerts and operators see a run.
pub(crate) const LINES: [(&str, &str); 2] = [("brief", "1s"), ("longer", "30s")];
/// Of one-shots, in a round. Runs that are due together share their transactions, which keeps the soak cheap.
const SETS: usize = 8;
/// Of the sets, and of the jobs that stay. A fan-out counts once.
pub(crate) const RUNS_A_ROUND: f64 = SETS as f64 * 16.0 + 7.0;

/// Jobs that fire once in each round of their line.
const RECURRING: [(&str, &str); 4] = [
    ("steady", "handler = 'note', metrics = TRUE, deadline = '10s'"),
    ("edited", "handler = 'note', overlap = 'queue'"),
    ("broken", "handler = 'broken'"),
    ("flapping", "handler = 'flapping', alert_after = 2, tags = '[\"paged\"]'"),
];

/// The one-shots of a set, whose number takes the place of `#`.
const ONE_SHOTS: [(&str, &str); 15] = [
    ("a", "handler = 'note', payload = '{\"order\": #}'"),
    ("b", "handler = 'note', timeout = '1m'"),
    ("c", "handler = 'note', priority = #"),
    ("d", "handler = 'note', tenant = 'd-#'"),
    ("e", "handler = 'note', routing_key = 'e-#'"),
    ("first", "handler = 'limited', tenant = 'tenant-#', routing_key = 'key-#'"),
    ("second", "handler = 'limited', tenant = 'tenant-#', routing_key = 'key-#'"),
    ("flaky", "handler = 'flaky', max_attempts = 2, backoff = '1s'"),
    ("dead", "handler = 'broken', deadline = '1s', metrics = TRUE"),
    ("once", "handler = 'once'"),
    ("shards", "handler = 'note', shards = 2"),
    ("broadcast", "handler = 'note', broadcast = TRUE"),
    ("map", "handler = 'map'"),
    ("parent", "handler = 'note'"),
    ("invalid", "handler = 'note', depends_on = '[\"nobody-#\"]'"),
];

/// Below `/api/v1/`. A line takes the place of `#`.
const READS: [&str; 13] = [
    "jobs?line=#",
    "jobs/#/edited/versions",
    "jobs/#/broken/why",
    "jobs/#/steady/trend",
    "jobs/#/steady/workflow/grid",
    "runs?line=#",
    "dead-letters/groups?line=#",
    "upcoming?line=#",
    "stats",
    "lines",
    "workers",
    "alerts",
    "changes",
];

/// The tables whose retention is no setting, each with the column that it counts from.
const KEPT_FOR_DAYS: [(&str, &str); 9] = [
    ("changes", "changed_at"),        // The audit: 400 days.
    ("bulk_actions", "finished_at"),  // 400 days.
    ("silences", "ends_at"),          // 90 days.
    ("minutes", "minute_at"),         // The charts: 8 days.
    ("set_aside", "seen_at"),         // Undecodable records: 7 days.
    ("missed_deadlines", "noted_at"), // 7 days, for a route that is away.
    ("alert_troubles", "began_at"),   // 7 days, while the job keeps failing.
    ("alert_failures", "review_at"),  // It takes up to a day to notice that the run is gone.
    ("replies", "created_at"),        // For an `Idempotency-Key`: a day.
];

/// The statements that add a set, and that tidy up after earlier ones.
fn set_of_jobs(line: &str, set: usize) -> String {
    let job = |name: &str, more: &str| {
        let insert = format!("INSERT INTO tickline_jobs SET line = '{line}', name = '{name}-#', {more};");
        insert.replace('#', &set.to_string())
    };
    let one_shots = ONE_SHOTS.map(|(name, more)| job(name, &format!("run_at = @now + INTERVAL 3 SECOND, {more}")));
    let (earlier, long_ago) = (set as i64 - SETS as i64, set as i64 - 2 * SETS as i64);
    let action = ["retry", "discard"][set % 2];
    [
        one_shots.concat(),
        job("step", "handler = 'note', depends_on = '[\"parent-#\"]'"),
        job("unwanted", "handler = 'note', run_at = @now + INTERVAL 40 SECOND, deadline = '1m'"),
        // Retention leaves a step and an invalid job to whoever wrote them.
        format!(
            "DELETE FROM tickline_jobs WHERE line = '{line}' \
             AND name IN ('unwanted-{earlier}', 'step-{long_ago}', 'invalid-{long_ago}'); \
             INSERT INTO tickline_requests (line, name, action) VALUES ('{line}', 'dead-{earlier}', '{action}');"
        ),
    ]
    .concat()
}

pub(crate) struct Load<'a> {
    rig: &'a Rig,
    url: String,
    token: String,
    http: reqwest::Client,
    kafka: FutureProducer,
}

impl<'a> Load<'a> {
    pub(crate) fn new(rig: &'a Rig, url: String, token: String) -> Self {
        let http = reqwest::Client::builder().no_proxy().timeout(PATIENCE).pool_max_idle_per_host(0).build().unwrap();
        let kafka = ClientConfig::new().set("bootstrap.servers", &rig.brokers).create().unwrap();
        Self { rig, url, token, http, kafka }
    }

    /// What stays for the whole soak, given the time between rounds.
    pub(crate) async fn install(&self, round: Duration) -> Result<()> {
        let period = round.as_millis() * LINES.len() as u128;
        for (line, retention) in LINES {
            let job = |name: &str, more: &str| {
                format!("INSERT INTO tickline_jobs SET line = '{line}', name = '{name}', {more}")
            };
            let mut statements = vec![
                format!("UPDATE tickline_lines SET retention = '{retention}' WHERE line = '{line}'"),
                format!(
                    "INSERT INTO tickline_limits (line, handler, each_tenant, rate, per, concurrency) \
                     VALUES ('{line}', 'limited', TRUE, 1, '1s', NULL), ('{line}', 'limited', FALSE, NULL, '1s', 100)"
                ),
            ];
            statements
                .extend(RECURRING.map(|(name, more)| job(name, &format!("schedule = '@every {period}ms', {more}"))));
            statements.push(job("delayed", &format!("handler = 'note', schedule = '@fixed_delay {period}ms'")));
            statements.push(job("follower", "handler = 'note', depends_on = '[\"steady\"]'"));
            self.sql(&statements.join(";")).await?;
        }
        Ok(())
    }

    /// The lines take turns.
    pub(crate) async fn round(&self, number: usize) -> Result<()> {
        let ((line, _), turn) = (LINES[number % LINES.len()], number / LINES.len());
        let statements = String::from_iter((turn * SETS..(turn + 1) * SETS).map(|set| set_of_jobs(line, set)));
        let mut transaction = self.rig.pool.begin().await?;
        transaction.execute(AssertSqlSafe(format!("SET @now = NOW(3); {statements}"))).await?;
        transaction.commit().await?;

        self.write(Method::PATCH, &format!("jobs/{line}/edited"), json!({"payload": turn})).await?;
        self.write(Method::POST, &format!("jobs/{line}/steady/run"), json!({"payload": turn})).await?;
        self.read(&format!("api/v1/{}", READS[turn % READS.len()].replace('#', line))).await?;
        match turn % 4 {
            0 => {
                self.write(Method::POST, "bulk-actions", json!({"action": "discard", "line": line, "name": "flapping"}))
                    .await
            }
            1 => {
                self.write(
                    Method::POST,
                    "silences",
                    json!({"line": line, "name": format!("dead-{}", turn * SETS), "duration": "10s"}),
                )
                .await
            }
            2 => self.write(Method::POST, "requests", json!({"action": "skip", "line": line, "name": "broken"})).await,
            _ => {
                let topic = self.rig.topics.runs(line);
                let record = FutureRecord::<(), _>::to(&topic).payload("no run");
                self.kafka.send(record, PATIENCE).await.map(drop).map_err(|(error, _)| anyhow!(error))
            }
        }
    }

    /// Makes the rows that are kept for days look old, so that Tickline's own purges must remove them.
    pub(crate) async fn backdate(&self) -> Result<()> {
        let updates = KEPT_FOR_DAYS.map(|(table, column)| {
            format!(
                "UPDATE IGNORE tickline_{table} SET {column} = {column} - INTERVAL 500 DAY \
                 WHERE {column} > NOW() - INTERVAL 1 DAY"
            )
        });
        self.sql(&updates.join(";")).await
    }

    /// Scrapes the metrics.
    pub(crate) async fn ended_runs(&self) -> Result<f64> {
        let metrics = self.read("metrics").await?;
        let counts = metrics.lines().filter(|line| line.starts_with("tickline_runs_ended_total{"));
        Ok(counts.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum())
    }

    async fn sql(&self, statements: &str) -> Result<()> {
        self.rig.pool.execute(AssertSqlSafe(statements)).await?;
        Ok(())
    }

    async fn read(&self, path: &str) -> Result<String> {
        self.send(self.http.get(format!("{}/{path}", self.url))).await
    }

    async fn write(&self, method: Method, path: &str, body: Value) -> Result<()> {
        let request = self.http.request(method, format!("{}/api/v1/{path}", self.url)).json(&body);
        self.send(request.header("Idempotency-Key", rand::random::<u64>())).await.map(drop)
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<String> {
        let response = request.bearer_auth(&self.token).send().await?;
        let (url, status) = (response.url().clone(), response.status());
        let body = response.text().await?;
        ensure!(status.is_success(), "{url}: {status} {body}");
        Ok(body)
    }
}
