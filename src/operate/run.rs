//! `tickline run`.

use anyhow::Result;
use tickline_admin::OfJob;
use tickline_admin::client::calls;
use tickline_core::Time;
use tickline_core::vocabulary::{Reason, State, Word};
use tickline_store::admin::{Attempt, Run, RunSummary};

use super::job::Filters;
use super::print::{self, columns};
use super::session::{Limit, POLL, Session, Unmet};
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
    /// Wait until a run has ended, and fail unless it succeeded or had nothing to do
    Wait(Keyed),
    /// List the runs that failed for good
    DeadLetters(Of),
    #[command(flatten)]
    Ask(super::ask::RunVerb),
}

#[derive(clap::Args)]
pub(crate) struct Keyed {
    /// The run's key
    key: String,
}

/// A line, or one of its jobs.
#[derive(clap::Args)]
pub(crate) struct Scope {
    /// Only this line or job
    #[arg(value_name = "LINE[/NAME]", value_parser = values::scope, conflicts_with = "line")]
    scope: Option<OfJob>,
    /// Only this line
    #[arg(long)]
    line: Option<String>,
}

impl Scope {
    pub(super) fn of_job(&self) -> OfJob {
        self.scope.clone().unwrap_or(OfJob { line: self.line.clone(), name: None })
    }
}

#[derive(clap::Args)]
pub(crate) struct FireTimes {
    /// Only runs with a fire time from here on, such as 2027-03-01 or -2h
    #[arg(long, value_name = "TIME", value_parser = values::time, allow_hyphen_values = true)]
    pub(super) from: Option<Time>,
    /// Only runs with a fire time up to here
    #[arg(long, value_name = "TIME", value_parser = values::time, allow_hyphen_values = true)]
    pub(super) to: Option<Time>,
}

#[derive(clap::Args)]
pub(crate) struct Of {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    times: FireTimes,
    /// Only those that this worker has, or had last
    #[arg(long, value_name = "ID")]
    worker: Option<String>,
    #[command(flatten)]
    limit: Limit,
}

impl Of {
    fn search(&self) -> calls::RunSearch {
        calls::RunSearch { from_at: self.times.from, to_at: self.times.to, worker: self.worker.clone() }
    }
}

pub(super) async fn run(session: &Session, verb: Verb) -> Result<()> {
    let runs = columns!(RunSummary: key, state, attempts, started_at, finished_at, priority, tenant, progress,
        error | reason);
    match verb {
        Verb::List { of, state } => {
            let call = calls::runs(of.scope.of_job(), of.filters.matching(), of.search(), state);
            session.list(call, &of.limit, runs).await
        }
        Verb::DeadLetters(of) => {
            let call = calls::dead_letters(of.scope.of_job(), of.filters.matching(), of.search());
            session.list(call, &of.limit, runs).await
        }
        Verb::Show(Keyed { key }) => session.show(calls::run(&key)).await,
        Verb::Attempts(Keyed { key }) => {
            session.api.send(calls::run(&key)).await?;
            let columns = columns!(Attempt: attempt, worker, outcome, started_at, finished_at, error);
            session.list(calls::attempts(&key), &Limit::NONE, columns).await
        }
        Verb::Children { key, limit } => session.list(calls::children(&key), &limit, runs).await,
        Verb::Logs { key, follow } => super::logs::print(session, &key, follow).await,
        Verb::Wait(Keyed { key }) => wait_for(session, &key).await,
        Verb::Ask(verb) => super::ask::of_runs(session, verb).await,
    }
}

pub(super) async fn wait_for(session: &Session, key: &str) -> Result<()> {
    loop {
        let run = session.api.send(calls::run(key)).await?;
        match final_state(&run.value) {
            Some(state) if state.is_success() => return session.say(&run, &format!("{key} {state}")),
            Some(_) if run.value.summary.reason.as_deref() == Some(Reason::NothingToDo.as_str()) => {
                return session.say(&run, &format!("{key} had nothing to do"));
            }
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
