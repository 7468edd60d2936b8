//! `tickline run`.

use anyhow::Result;
use tickline_admin::client::calls;
use tickline_admin::{OfJob, Replay};
use tickline_core::Time;
use tickline_core::vocabulary::{State, Word};
use tickline_store::admin::{Attempt, Run, RunSummary};

use super::print::{self, columns};
use super::session::{Limit, POLL, Patience, Session, Unmet};
use super::values;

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
    Show(Keyed),
    /// List a run's attempts
    Attempts(Keyed),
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
    Wait(Keyed),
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
        scope: OfJob,
        /// Only those with a fire time from here on: RFC 3339, a date, or -2h
        #[arg(long, value_name = "TIME", value_parser = values::time, allow_hyphen_values = true)]
        from: Option<Time>,
        /// Only those with a fire time up to here
        #[arg(long, value_name = "TIME", value_parser = values::time, allow_hyphen_values = true)]
        to: Option<Time>,
        /// Use the job's present definition, not the one that each run had
        #[arg(long)]
        latest: bool,
        #[command(flatten)]
        patience: Patience,
    },
}

#[derive(clap::Args)]
pub(crate) struct Keyed {
    /// The run's key
    key: String,
}

#[derive(clap::Args)]
pub(crate) struct Of {
    /// Only this line or job
    #[arg(value_name = "LINE[/NAME]", value_parser = values::scope, conflicts_with = "line")]
    scope: Option<OfJob>,
    /// Only this line
    #[arg(long)]
    line: Option<String>,
    #[command(flatten)]
    limit: Limit,
}

impl Of {
    fn scope(&self) -> OfJob {
        self.scope.clone().unwrap_or(OfJob { line: self.line.clone(), name: None })
    }
}

pub(super) async fn run(session: &Session, verb: Verb) -> Result<()> {
    let runs = columns!(RunSummary: key, state, attempts, started_at, finished_at, priority, tenant, progress,
        error | reason);
    match verb {
        Verb::List { of, state } => session.list(calls::runs(of.scope(), state), &of.limit, runs).await,
        Verb::DeadLetters(of) => session.list(calls::dead_letters(of.scope()), &of.limit, runs).await,
        Verb::Show(Keyed { key }) => session.show(calls::run(&key)).await,
        Verb::Attempts(Keyed { key }) => {
            session.api.send(calls::run(&key)).await?;
            let columns = columns!(Attempt: attempt, worker, outcome, started_at, finished_at, error);
            session.list(calls::attempts(&key), &Limit::NONE, columns).await
        }
        Verb::Children { key, limit } => session.list(calls::children(&key), &limit, runs).await,
        Verb::Logs { key, follow } => super::logs::print(session, &key, follow).await,
        Verb::Wait(Keyed { key }) => wait_for(session, &key).await,
        Verb::Retry { key, latest, patience } => session.settle(calls::retry_run(&key, latest), &patience).await,
        Verb::Cancel { key, patience } => session.settle(calls::cancel_run(&key), &patience).await,
        Verb::Replay { scope, from, to, latest, patience } => {
            let (line, name) = (scope.line.unwrap_or_default(), scope.name);
            session.settle(calls::replay(Replay { line, name, from_at: from, to_at: to, latest }), &patience).await
        }
    }
}

pub(super) async fn wait_for(session: &Session, key: &str) -> Result<()> {
    loop {
        let run = session.api.send(calls::run(key)).await?;
        match final_state(&run.value) {
            Some(state) if state.is_success() => return session.say(&run, &format!("{key} {state}")),
            Some(state) => {
                if session.json {
                    print::line(&run.json)?;
                }
                let cause = run.value.summary.error.or(run.value.summary.reason).unwrap_or_else(|| "-".to_owned());
                return Err(Unmet::Unwell(format!("{key} ended as {state}: {cause}")).into());
            }
            None => tokio::time::sleep(POLL).await,
        }
    }
}

pub(super) fn final_state(run: &Run) -> Option<State> {
    State::parse(&run.summary.state).filter(|state| state.is_final())
}
