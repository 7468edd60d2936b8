//! `tickline run`.

use anyhow::Result;
use serde_json::{Value, json};
use tickline_core::vocabulary::{State, Word};

use super::client::{Client, Limit, POLL, Patience, Unmet};
use super::print;
use super::values::{self, Scope};

const COLUMNS: &[&str] = &["key", "state", "attempts", "started_at", "finished_at", "error|reason"];

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// List runs, the latest first
    List {
        #[command(flatten)]
        of: Of,
        /// Only those in this state. Runs whose time has not come are listed only under waiting and sent
        #[arg(long)]
        state: Option<String>,
    },
    /// Show a run
    Show {
        /// The run's key
        key: String,
    },
    /// List a run's attempts
    Attempts {
        /// The run's key
        key: String,
    },
    /// List a run's shards and subtasks
    Children {
        /// The run's key
        key: String,
        #[command(flatten)]
        limit: Limit,
    },
    /// Print the logs of a run's attempts
    Logs {
        /// The run's key
        key: String,
        /// Keep printing until the run has ended
        #[arg(long, short, conflicts_with = "json")]
        follow: bool,
    },
    /// Wait until a run has ended, and fail unless it succeeded
    Wait {
        /// The run's key
        key: String,
    },
    /// Run a failed, cancelled or skipped run again, under its own key
    Retry {
        /// The run's key
        key: String,
        /// Use the job's present definition, not the one that the run had
        #[arg(long)]
        latest: bool,
        #[command(flatten)]
        patience: Patience,
    },
    /// Cancel a run
    Cancel {
        /// The run's key
        key: String,
        #[command(flatten)]
        patience: Patience,
    },
    /// List the runs that failed for good
    DeadLetters(Of),
    /// Retry all dead letters of a line or a job
    Replay {
        /// The line or the job
        #[arg(value_name = "LINE[/NAME]", value_parser = values::scope)]
        scope: Scope,
        /// Only those with a fire time from here on: RFC 3339, a date, or -2h
        #[arg(long, value_name = "TIME", value_parser = values::time, allow_hyphen_values = true)]
        from: Option<String>,
        /// Only those with a fire time up to here
        #[arg(long, value_name = "TIME", value_parser = values::time, allow_hyphen_values = true)]
        to: Option<String>,
        /// Use the job's present definition, not the one that each run had
        #[arg(long)]
        latest: bool,
        #[command(flatten)]
        patience: Patience,
    },
}

#[derive(clap::Args)]
pub(crate) struct Of {
    /// Only this line or job
    #[arg(value_name = "LINE[/NAME]", value_parser = values::scope, conflicts_with = "line")]
    scope: Option<Scope>,
    /// Only this line
    #[arg(long)]
    line: Option<String>,
    #[command(flatten)]
    limit: Limit,
}

impl Of {
    async fn list(self, client: &Client, list: &str, state: Option<String>) -> Result<()> {
        let Scope { line, name } = self.scope.unwrap_or_default();
        client
            .list(&[list], &[("line", line.or(self.line)), ("name", name), ("state", state)], &self.limit, COLUMNS)
            .await
    }
}

pub(super) async fn run(client: &Client, verb: Verb) -> Result<()> {
    match verb {
        Verb::List { of, state } => of.list(client, "runs", state).await,
        Verb::DeadLetters(of) => of.list(client, "dead-letters", None).await,
        Verb::Show { key } => client.show(&client.get(&["runs", &key]).await?),
        Verb::Attempts { key } => {
            client.get(&["runs", &key]).await?;
            let columns = ["attempt", "worker", "outcome", "started_at", "finished_at", "error"];
            client.list(&["runs", &key, "attempts"], &[], &Limit::NONE, &columns).await
        }
        Verb::Children { key, limit } => client.list(&["runs", &key, "children"], &[], &limit, COLUMNS).await,
        Verb::Logs { key, follow } => super::logs::print(client, &key, follow).await,
        Verb::Wait { key } => wait_for(client, &key).await,
        Verb::Retry { key, latest, patience } => {
            let body = json!({ "latest": latest }).to_string();
            client.settle(client.call("POST", &["runs", &key, "retry"], &[], body).await?, &patience).await
        }
        Verb::Cancel { key, patience } => client.settle(client.post(&["runs", &key, "cancel"]).await?, &patience).await,
        Verb::Replay { scope, from, to, latest, patience } => {
            let body =
                json!({ "line": scope.line, "name": scope.name, "from_at": from, "to_at": to, "latest": latest })
                    .to_string();
            client.settle(client.call("POST", &["dead-letters", "replay"], &[], body).await?, &patience).await
        }
    }
}

pub(super) async fn wait_for(client: &Client, key: &str) -> Result<()> {
    loop {
        let json = client.get(&["runs", key]).await?;
        let run: Value = serde_json::from_str(&json)?;
        match final_state(&run) {
            Some(state) if state.is_success() => return client.done(&json, &format!("{key} {state}")),
            Some(state) => {
                if client.json {
                    print::line(&json)?;
                }
                let cause = print::text(if run["error"].is_null() { &run["reason"] } else { &run["error"] });
                return Err(Unmet::Unwell(format!("{key} ended as {state}: {cause}")).into());
            }
            None => tokio::time::sleep(POLL).await,
        }
    }
}

pub(super) fn final_state(run: &Value) -> Option<State> {
    State::parse(run["state"].as_str()?).filter(|state| state.is_final())
}
