//! One command's use of the API: it makes calls, waits for what they start, and shows the answers.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use tickline_admin::Page;
use tickline_admin::client::{Call, Client, Reply, calls};
use tickline_store::admin::Request;

use super::Common;
use super::print::{self, Column};
use crate::stderr::remark;

pub(super) const POLL: Duration = Duration::from_millis(200);
/// A scanner carries out a request within a second or so.
const REQUEST_PATIENCE: Duration = Duration::from_secs(15);

/// The call went through, but not what it was for.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unmet {
    #[error("{}", print::harmless(.0))]
    Refused(String),
    #[error("request {0} is stored, but no scanner has carried it out yet; it will be when one runs")]
    Pending(u64),
    #[error("{}", print::harmless(.0))]
    Unwell(String),
    #[error("the token is denied payloads, and so also logs")]
    Withheld,
}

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

pub(super) struct Session {
    pub(super) api: Client,
    pub(super) json: bool,
}

impl Session {
    pub(super) async fn with<V>(
        common: &Common,
        verb: V,
        work: impl AsyncFnOnce(&Self, V) -> Result<()>,
    ) -> Result<()> {
        let access = common.target.open().await?;
        let outcome = work(&Self { api: access.api.clone(), json: common.json }, verb).await;
        access.close().await;
        outcome
    }

    /// Shows a list as a table, or as a JSON array.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        call: Call<Page<T>>,
        limit: &Limit,
        columns: &[Column<T>],
    ) -> Result<()> {
        let (items, has_more) = self.api.list(&call, limit.limit as usize).await?;
        if self.json {
            print::array(&items)?;
        } else if items.is_empty() {
            remark!("No {} found.", call.subject().replace('-', " "));
        } else {
            print::table(&items, columns)?;
            if items.iter().any(Reply::has_withheld) {
                remark!("The token is denied payloads, so some fields are left out.");
            }
        }
        if has_more {
            remark!("There may be more; raise --limit to see them.");
        }
        Ok(())
    }

    pub(super) async fn show<R: DeserializeOwned>(&self, call: Call<R>) -> Result<()> {
        let json = self.api.send(call).await?.json;
        if self.json { print::line(&json) } else { print::record(&json) }
    }

    /// Makes a call, and then as [`Self::say`].
    pub(super) async fn change<R: DeserializeOwned>(&self, call: Call<R>, sentence: String) -> Result<()> {
        self.say(&self.api.send(call).await?, &sentence)
    }

    /// Says what was done, or prints the answer.
    pub(super) fn say<R>(&self, reply: &Reply<R>, sentence: &str) -> Result<()> {
        match (self.json, reply.json.as_str()) {
            (true, "") => print::line("{}"),
            (true, json) => print::line(json),
            (false, _) => print::line(&print::harmless(sentence)),
        }
    }

    /// Stores a request, and waits for its outcome.
    pub(super) async fn outcome(&self, call: Call<Request>, patience: &Patience) -> Result<Reply<Request>> {
        let (mut reply, mut progressed) = (self.api.send(call).await?, Instant::now());
        while reply.value.state == "pending" && !patience.no_wait {
            let Request { id, runs, .. } = reply.value;
            ensure!(progressed.elapsed() <= REQUEST_PATIENCE, Unmet::Pending(id));
            tokio::time::sleep(POLL).await;
            reply = self.api.send(calls::request(id)).await?;
            if reply.value.runs != runs {
                progressed = Instant::now();
            }
        }
        ensure!(reply.value.state != "refused", Unmet::Refused(reply.value.outcome.unwrap_or_default()));
        Ok(reply)
    }

    /// As [`Self::outcome`], and shows it.
    pub(super) async fn settle(&self, call: Call<Request>, patience: &Patience) -> Result<()> {
        let reply = self.outcome(call, patience).await?;
        self.say(&reply, reply.value.outcome.as_ref().unwrap_or(&format!("stored request {}", reply.value.id)))
    }
}
