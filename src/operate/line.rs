//! `tickline line`.

use anyhow::Result;
use serde::Serialize;

use super::client::{Client, Limit};

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// List lines, and how each is doing
    List,
    /// Show a line
    Show {
        /// The line
        line: String,
    },
    /// Pause a line: scheduled occurrences are skipped, and other runs wait
    Pause {
        /// The line
        line: String,
    },
    /// Resume a line
    Resume {
        /// The line
        line: String,
    },
    /// Change a line's settings, or make the line ahead of its first job
    Update {
        /// The line
        line: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// List limits
    Limits {
        /// Only this line
        line: Option<String>,
    },
    /// Set or remove the limit of a line or of one handler, across the cluster
    Limit {
        /// The line
        line: String,
        /// Limit only this handler
        #[arg(long)]
        handler: Option<String>,
        #[command(flatten)]
        allowance: Allowance,
        /// Remove the limit
        #[arg(long, conflicts_with = "Allowance")]
        remove: bool,
    },
}

#[derive(clap::Args, Serialize)]
pub(crate) struct Settings {
    /// How long ended runs are kept, such as 30d
    #[arg(long, value_name = "DURATION")]
    retention: Option<String>,
    /// The partitions of the line's runs topic; they cannot be lowered
    #[arg(long, value_name = "N")]
    partitions: Option<i32>,
    /// With false, any Kafka consumer is a worker, and runs end as delivered
    #[arg(long, value_name = "BOOL")]
    track_results: Option<bool>,
    /// How much of each attempt's log is kept, from 65536 to 4194304
    #[arg(long, value_name = "N")]
    log_bytes: Option<i32>,
    /// What it is for
    #[arg(long)]
    description: Option<String>,
}

#[derive(clap::Args, Serialize)]
pub(crate) struct Allowance {
    /// Starts in each --per
    #[arg(long, value_name = "N")]
    rate: Option<i32>,
    /// The time that --rate counts in [default: 1s]
    #[arg(long, value_name = "DURATION", requires = "rate")]
    per: Option<String>,
    /// Starts at once after a quiet spell
    #[arg(long, value_name = "N", requires = "rate")]
    burst: Option<i32>,
    /// Runs at a time
    #[arg(long, value_name = "N")]
    concurrency: Option<i32>,
}

pub(super) async fn run(client: &Client, verb: Verb) -> Result<()> {
    match verb {
        Verb::List => {
            let columns =
                ["line", "paused", "planning", "workers", "running", "backlog", "failed", "retention", "health"];
            client.list(&["lines"], &[], &Limit::NONE, &columns).await
        }
        Verb::Show { line } => client.show(&client.get(&["lines", &line]).await?),
        Verb::Pause { line } => {
            client.done(&client.post(&["lines", &line, "pause"]).await?, &format!("paused line {line}"))
        }
        Verb::Resume { line } => {
            client.done(&client.post(&["lines", &line, "resume"]).await?, &format!("resumed line {line}"))
        }
        Verb::Update { line, settings } => {
            let answer = client.call("PATCH", &["lines", &line], &[], serde_json::to_string(&settings)?).await?;
            client.done(&answer, &format!("updated line {line}"))
        }
        Verb::Limits { line } => {
            let columns = ["line", "handler", "rate", "per", "burst", "concurrency"];
            client.list(&["limits"], &[("line", line)], &Limit::NONE, &columns).await
        }
        Verb::Limit { line, handler, allowance, remove } => {
            let (method, body, done) = match remove {
                true => ("DELETE", String::new(), "removed"),
                false => ("PUT", serde_json::to_string(&allowance)?, "set"),
            };
            let answer = client.call(method, &["limits", &line], &[("handler", handler)], body).await?;
            client.done(&answer, &format!("{done} the limit on line {line}"))
        }
    }
}
