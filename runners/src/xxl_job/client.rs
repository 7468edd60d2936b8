//! Calls to executors, and to XXL-JOB's own admin.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use reqwest::redirect;
use serde::Serialize;
use serde_json::json;

use super::networks::{Networks, base_url};
use super::state::Execution;
use super::token::{self, Token};
use super::wire::{Answer, BODY_BYTES, LogPage, Trigger, Verdict};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const QUICK: Duration = Duration::from_secs(3);
/// For calls in which the executor compiles source, or reads a long file.
const SLOW: Duration = Duration::from_secs(10);
/// Executors close idle connections after 75 s or more, and a call that meets one closing has an unknown outcome.
const KEEP_IDLE: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
#[error("its answer has over 16 MiB")]
pub(super) struct TooLarge;

#[derive(Clone)]
pub(super) struct Client {
    http: reqwest::Client,
    networks: Networks,
    token: Token,
}

impl Client {
    pub(super) fn new(token: Token, networks: Networks) -> Result<Self> {
        // A redirect or a proxy would take the token to an address that never registered.
        let http = reqwest::Client::builder().redirect(redirect::Policy::none()).no_proxy();
        let http = http.dns_resolver(networks.clone()).connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(KEEP_IDLE);
        let http = http.user_agent(concat!("tickline/", env!("CARGO_PKG_VERSION")));
        Ok(Self { http: http.build().context("cannot set up HTTP")?, networks, token })
    }

    pub(super) async fn beat(&self, address: &str) -> Result<()> {
        self.tell(address, "beat", &json!({})).await
    }

    /// Whether the execution's thread has nothing to do.
    pub(super) async fn is_idle(&self, execution: &Execution) -> Result<bool> {
        let body = json!({ "jobId": execution.job_id });
        let verdict = self.post(&execution.address, "idleBeat", &body, QUICK).await?.verdict();
        // A refusal has the same code as "busy".
        ensure!(!verdict.message.to_ascii_lowercase().contains("token"), "it refused: {}", verdict.message);
        Ok(verdict.is_ok())
    }

    /// After an error the execution may have started all the same, unless it [never connected](never_connected).
    pub(super) async fn run(&self, address: &str, trigger: &Trigger<'_>) -> Result<Verdict> {
        Ok(self.post(address, "run", trigger, SLOW).await?.verdict())
    }

    pub(super) async fn kill(&self, execution: &Execution) -> Result<()> {
        self.tell(&execution.address, "kill", &json!({ "jobId": execution.job_id })).await
    }

    /// Lines count from 1.
    pub(super) async fn log(&self, execution: &Execution, from_line: i32) -> Result<LogPage> {
        let Execution { log_id, log_time, address, .. } = execution;
        let body = json!({ "logId": log_id, "logDateTim": log_time, "fromLineNum": from_line });
        Ok(serde_json::from_value(self.post(address, "log", &body, SLOW).await?.into_content())?)
    }

    /// A call whose refusal is an error.
    pub(super) async fn tell(&self, address: &str, route: &str, body: &impl Serialize) -> Result<()> {
        let verdict = self.post(address, route, body, QUICK).await?.verdict();
        ensure!(verdict.is_ok(), "it refused: {}", verdict.message);
        Ok(())
    }

    async fn post(&self, address: &str, route: &str, body: &impl Serialize, timeout: Duration) -> Result<Answer> {
        let url = base_url(address)?.join(route)?;
        self.networks.check(&url)?;
        let request = self.http.post(url).header(token::HEADER, self.token.header()).json(body).timeout(timeout);
        let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
        ensure!(response.status().is_success(), "it answered HTTP {}", response.status());
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            ensure!(bytes.len() + chunk.len() <= BODY_BYTES, TooLarge);
            bytes.extend_from_slice(&chunk);
        }
        serde_json::from_str(&String::from_utf8_lossy(&bytes)).context("its answer is not XXL-JOB's")
    }
}

pub(super) fn never_connected(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(reqwest::Error::is_connect)
}

pub(super) fn timed_out(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(reqwest::Error::is_timeout)
}
