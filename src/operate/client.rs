//! Calls the API in this process, and shows its answers.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tickline_admin::{Local, Options};

use super::{Common, print};
use crate::stderr::remark;

pub(super) const POLL: Duration = Duration::from_millis(200);
/// A scanner carries out a request within a second or so.
const REQUEST_PATIENCE: Duration = Duration::from_secs(15);
const PAGE: usize = 500;

/// Parameters; one without a value is left out.
pub(super) type Query<'a> = &'a [(&'a str, Option<String>)];

/// The call went through, but not what it was for.
#[derive(Debug)]
pub(super) enum Unmet {
    Refused(String),
    Pending(String),
    Unwell(String),
}

impl std::fmt::Display for Unmet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Refused(text) | Self::Pending(text) | Self::Unwell(text)) = self;
        f.write_str(&print::harmless(text))
    }
}

impl std::error::Error for Unmet {}

#[derive(clap::Args)]
pub(crate) struct Limit {
    /// The most rows to show
    #[arg(long, default_value_t = 50, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

impl Limit {
    pub(super) const NONE: Self = Self { limit: u32::MAX };
}

#[derive(clap::Args)]
pub(crate) struct Patience {
    /// Return once the request is stored, without waiting for a scanner to carry it out
    #[arg(long)]
    pub(super) no_wait: bool,
}

pub(super) struct Client {
    api: Local,
    pub(super) json: bool,
}

impl Client {
    pub(super) async fn with(common: &Common, work: impl AsyncFnOnce(&Self) -> Result<()>) -> Result<()> {
        let store = common.connection.store().await?;
        let trace_url = std::env::var("TICKLINE_TRACE_URL").ok().or(common.connection.file()?.trace_url);
        let options = Options { trace_url, ..Options::default() };
        let outcome = work(&Self { api: Local::new(store.clone(), options, &who()), json: common.json }).await;
        store.close().await;
        outcome
    }

    pub(super) async fn call(&self, method: &str, path: &[&str], query: Query<'_>, body: String) -> Result<String> {
        let query: Vec<_> = query.iter().filter_map(|(name, value)| Some((*name, value.clone()?))).collect();
        Ok(self.api.call(method, path, &query, body).await?)
    }

    pub(super) async fn get(&self, path: &[&str]) -> Result<String> {
        self.call("GET", path, &[], String::new()).await
    }

    pub(super) async fn post(&self, path: &[&str]) -> Result<String> {
        self.call("POST", path, &[], String::new()).await
    }

    /// The first items of a list, and whether it may have more.
    pub(super) async fn items(
        &self,
        path: &[&str],
        query: Query<'_>,
        limit: &Limit,
    ) -> Result<(Vec<Box<RawValue>>, bool)> {
        #[derive(Deserialize)]
        struct Page {
            items: Vec<Box<RawValue>>,
            next_cursor: Option<String>,
        }
        let (mut items, mut cursor) = (Vec::new(), None);
        loop {
            let wanted = PAGE.min(limit.limit as usize - items.len());
            let query = [query, &[("cursor", cursor), ("limit", Some(wanted.to_string()))]].concat();
            let mut page: Page = serde_json::from_str(&self.call("GET", path, &query, String::new()).await?)?;
            items.append(&mut page.items);
            cursor = page.next_cursor;
            if cursor.is_none() || items.len() >= limit.limit as usize {
                return Ok((items, cursor.is_some()));
            }
        }
    }

    /// Shows a list as a table of `columns`, or as a JSON array.
    pub(super) async fn list(&self, path: &[&str], query: Query<'_>, limit: &Limit, columns: &[&str]) -> Result<()> {
        let (items, has_more) = self.items(path, query, limit).await?;
        if self.json {
            print::line(&serde_json::to_string(&items)?)?;
        } else if items.is_empty() {
            remark!("No {} found.", path.last().unwrap_or(&"rows").replace('-', " "));
        } else {
            print::table(&items, columns)?;
        }
        if has_more {
            remark!("There may be more; raise --limit to see them.");
        }
        Ok(())
    }

    pub(super) fn show(&self, json: &str) -> Result<()> {
        if self.json { print::line(json) } else { print::record(json) }
    }

    /// Says what was done, or prints the answer.
    pub(super) fn done(&self, json: &str, sentence: &str) -> Result<()> {
        match (self.json, json) {
            (true, "") => print::line("{}"),
            (true, _) => print::line(json),
            (false, _) => print::line(&print::harmless(sentence)),
        }
    }

    /// Waits for the outcome of a request that has just been stored. Returns its JSON.
    pub(super) async fn outcome(&self, mut json: String, patience: &Patience) -> Result<String> {
        let (mut progressed, mut runs) = (Instant::now(), Value::Null);
        loop {
            let request: Value = serde_json::from_str(&json)?;
            let id = request["id"].to_string();
            if request["runs"] != runs {
                (progressed, runs) = (Instant::now(), request["runs"].clone());
            }
            match request["state"].as_str() {
                Some("refused") => return Err(Unmet::Refused(print::text(&request["outcome"])).into()),
                Some("pending") if patience.no_wait => return Ok(json),
                Some("pending") if progressed.elapsed() > REQUEST_PATIENCE => {
                    let text = format!(
                        "request {id} is stored, but no scanner has carried it out yet; it will be when one runs"
                    );
                    return Err(Unmet::Pending(text).into());
                }
                Some("pending") => tokio::time::sleep(POLL).await,
                _ => return Ok(json),
            }
            json = self.get(&["requests", &id]).await?;
        }
    }

    /// As [`Self::outcome`], and shows it.
    pub(super) async fn settle(&self, json: String, patience: &Patience) -> Result<()> {
        let json = self.outcome(json, patience).await?;
        let request: Value = serde_json::from_str(&json)?;
        self.done(&json, request["outcome"].as_str().unwrap_or(&format!("stored request {}", request["id"])))
    }
}

/// A claim, not a proof: whoever has the database's password can write anything.
pub(crate) fn who() -> String {
    let account = || nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten().map(|user| user.name);
    let user = std::env::var("SUDO_USER").ok().or_else(account).unwrap_or_else(|| nix::unistd::getuid().to_string());
    format!("cli:{user}@{}", nix::unistd::gethostname().unwrap_or_default().to_string_lossy())
}
