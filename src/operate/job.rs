//! `tickline job`.

use anyhow::Result;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tickline_admin::{Deleted, Invalidated, Job, NamedJob};
use tickline_core::definition::JobId;

use super::client::{Client, Limit, Patience};
use super::job_flags::Flags;
use super::print::harmless;
use super::values::{self, Scope};
use crate::stderr::remark;

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// List jobs
    List {
        /// A line, or a line and the start of a name
        #[arg(value_name = "LINE[/PREFIX]", value_parser = values::scope, conflicts_with = "line")]
        scope: Option<Scope>,
        /// Only this line
        #[arg(long)]
        line: Option<String>,
        /// What the name starts with
        #[arg(long)]
        prefix: Option<String>,
        /// Only those in this state
        #[arg(long, value_parser = ["new", "scheduled", "done", "invalid"])]
        state: Option<String>,
        /// Only those that are paused
        #[arg(long)]
        paused: bool,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show a job
    Show(Named),
    /// Create a job
    Create(Written),
    /// Change the given fields of a job
    Update(Written),
    /// Delete a job; its history stays
    Delete(Named),
    /// Pause a job
    Pause(Named),
    /// Resume a job; it does not catch up
    Resume(Named),
    /// Run a job now
    Run {
        #[command(flatten)]
        named: Named,
        /// Wait until the run has ended, and fail unless it succeeded
        #[arg(long, conflicts_with = "no_wait")]
        wait: bool,
        #[command(flatten)]
        patience: Patience,
    },
    /// Cancel a job's runs that are under way
    Cancel {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        patience: Patience,
    },
    /// Run a job's past occurrences that have not succeeded
    Backfill {
        #[command(flatten)]
        named: Named,
        /// The first fire time: RFC 3339, a date, or -2h
        #[arg(long, value_name = "TIME", value_parser = values::time, allow_hyphen_values = true)]
        from: String,
        /// The last fire time [default: now]
        #[arg(long, value_name = "TIME", value_parser = values::time, allow_hyphen_values = true)]
        to: Option<String>,
        #[command(flatten)]
        patience: Patience,
    },
    /// List the definitions that a job has had
    Versions {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        limit: Limit,
    },
    /// List who changed a job
    Changes {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        limit: Limit,
    },
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The job
    #[arg(value_name = "LINE/NAME", value_parser = values::job)]
    job: JobId,
}

impl Named {
    fn path<'a>(&'a self, tail: &[&'a str]) -> Vec<&'a str> {
        [&["jobs", &self.job.line, &self.job.name], tail].concat()
    }
}

#[derive(clap::Args)]
pub(crate) struct Written {
    #[command(flatten)]
    named: Named,
    #[command(flatten)]
    flags: Flags,
    /// Put a field back to its default, such as --unset schedule
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    unset: Vec<String>,
}

impl Written {
    fn job(self) -> NamedJob {
        let (JobId { line, name }, Flags(mut fields)) = (self.named.job, self.flags);
        fields.0.extend(self.unset.iter().map(|field| (field.replace('-', "_"), RawValue::NULL.to_owned())));
        NamedJob { line, name, fields }
    }
}

pub(crate) fn warn_of(invalidated: Option<Invalidated>) {
    if let Some(invalidated) = invalidated {
        remark!("warning: {}", harmless(&invalidated.to_string()));
    }
}

pub(super) async fn run(client: &Client, verb: Verb) -> Result<()> {
    let request = async |action: &str, job: &JobId, from: Option<String>, to: Option<String>| {
        let body = json!({ "action": action, "line": job.line, "name": job.name, "from_at": from, "to_at": to });
        client.call("POST", &["requests"], &[], body.to_string()).await
    };
    match verb {
        Verb::List { scope, line, prefix, state, paused, limit } => {
            let scope = scope.unwrap_or_default();
            let paused = paused.then(|| "true".to_owned());
            let query = [
                ("line", scope.line.or(line)),
                ("prefix", scope.name.or(prefix)),
                ("state", state),
                ("paused", paused),
            ];
            let columns = [
                "line",
                "name",
                "handler",
                "schedule|run_at|run_at_ms|depends_on",
                "state",
                "paused",
                "next_fire_at",
                "last_state",
            ];
            client.list(&["jobs"], &query, &limit, &columns).await
        }
        Verb::Show(named) => client.show(&client.get(&named.path(&[])).await?),
        Verb::Create(written) => {
            let (said, job) = (format!("created {}", written.named.job), written.job());
            client.done(&client.call("POST", &["jobs"], &[], serde_json::to_string(&job)?).await?, &said)
        }
        Verb::Update(written) => {
            let (said, job) = (format!("updated {}", written.named.job), written.job());
            let path = ["jobs", &job.line, &job.name];
            let answer = client.call("PATCH", &path, &[], serde_json::to_string(&job.fields)?).await?;
            client.done(&answer, &said)?;
            warn_of(serde_json::from_str::<Job>(&answer)?.invalidated);
            Ok(())
        }
        Verb::Delete(named) => {
            let answer = client.call("DELETE", &named.path(&[]), &[], String::new()).await?;
            client.done(&answer, &format!("deleted {}", named.job))?;
            if !answer.is_empty() {
                warn_of(Some(serde_json::from_str::<Deleted>(&answer)?.invalidated));
            }
            Ok(())
        }
        Verb::Pause(named) => {
            client.done(&client.post(&named.path(&["pause"])).await?, &format!("paused {}", named.job))
        }
        Verb::Resume(named) => {
            client.done(&client.post(&named.path(&["resume"])).await?, &format!("resumed {}", named.job))
        }
        Verb::Run { named, wait: false, patience } => {
            client.settle(client.post(&named.path(&["run"])).await?, &patience).await
        }
        Verb::Run { named, wait: true, patience } => {
            let request: Value =
                serde_json::from_str(&client.outcome(client.post(&named.path(&["run"])).await?, &patience).await?)?;
            super::run::wait_for(client, request["run_key"].as_str().unwrap_or_default()).await
        }
        Verb::Cancel { named, patience } => {
            client.settle(request("cancel", &named.job, None, None).await?, &patience).await
        }
        Verb::Backfill { named, from, to, patience } => {
            client.settle(request("backfill", &named.job, Some(from), to).await?, &patience).await
        }
        Verb::Versions { named, limit } => {
            client.list(&named.path(&["versions"]), &[], &limit, &["version", "created_at", "definition"]).await
        }
        Verb::Changes { named, limit } => {
            let query = [("line", Some(named.job.line)), ("name", Some(named.job.name))];
            client.list(&["changes"], &query, &limit, &["changed_at", "changed_by", "action", "detail"]).await
        }
    }
}
