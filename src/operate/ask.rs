//! The verbs of `tickline job` and `tickline run` that make a request.

use anyhow::Result;
use serde_json::value::RawValue;
use tickline_admin::client::calls;
use tickline_admin::{OfJob, RequestFields};
use tickline_core::Time;
use tickline_core::vocabulary::Action;
use tickline_schemas::key;
use tickline_store::admin::Json;

use super::job::Named;
use super::session::{Patience, Session};
use super::values;

#[derive(clap::Subcommand)]
pub(crate) enum JobVerb {
    /// Run a job now, or again for a past fire time
    Run {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        payload: Payload,
        /// Run it for this past fire time, with the steps after it, even if they succeeded
        #[arg(long, value_name = "TIME", value_parser = values::time)]
        fire_at: Option<Time>,
        /// Run every job of its workflow, from the first
        #[arg(long)]
        whole_workflow: bool,
        /// Wait until the run has ended, and fail unless it succeeded
        #[arg(long, conflicts_with = "no_wait")]
        wait: bool,
        #[command(flatten)]
        asking: Asking,
    },
    /// Cancel a job's runs that are under way
    Cancel {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        asking: Asking,
    },
    /// Skip a job's next occurrence, or those of a range
    Skip {
        #[command(flatten)]
        named: Named,
        /// Skip from here on: RFC 3339, a date, or +2d [default: now]
        #[arg(long, value_name = "TIME", value_parser = values::time)]
        from: Option<Time>,
        /// The last fire time to skip [default: skip one occurrence]
        #[arg(long, value_name = "TIME", value_parser = values::time)]
        to: Option<Time>,
        #[command(flatten)]
        asking: Asking,
    },
    /// Run a job's past occurrences that have not succeeded
    Backfill {
        #[command(flatten)]
        named: Named,
        /// The first fire time: RFC 3339, a date, or -2h
        #[arg(long, value_name = "TIME", value_parser = values::time, allow_hyphen_values = true)]
        from: Time,
        /// The last fire time [default: now]
        #[arg(long, value_name = "TIME", value_parser = values::time, allow_hyphen_values = true)]
        to: Option<Time>,
        #[command(flatten)]
        asking: Asking,
    },
}

#[derive(clap::Subcommand)]
pub(crate) enum RunVerb {
    /// Run a failed, cancelled or skipped run again, under its own key
    Retry {
        #[command(flatten)]
        keyed: Keyed,
        /// Use the job's present definition, not the one that the run had
        #[arg(long)]
        latest: bool,
        #[command(flatten)]
        payload: Payload,
    },
    /// Cancel a run
    Cancel(Keyed),
    /// Mark a run as succeeded, so that its workflow goes on
    Succeed(Keyed),
    /// Retry all dead letters of a line or a job
    Replay {
        /// The line or the job
        #[arg(value_name = "LINE[/NAME]", value_parser = values::scope)]
        scope: OfJob,
        #[command(flatten)]
        range: Range,
        /// Use the job's present definition, not the one that each run had
        #[arg(long)]
        latest: bool,
        #[command(flatten)]
        asking: Asking,
    },
    /// Take failed runs off the dead letters; the history keeps them
    Discard {
        /// One run, or all dead letters of a line or a job
        #[arg(value_name = "KEY|LINE[/NAME]")]
        which: String,
        #[command(flatten)]
        range: Range,
        #[command(flatten)]
        asking: Asking,
    },
}

#[derive(clap::Args)]
pub(crate) struct Asking {
    /// Why; it is kept with the request and in the audit
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    patience: Patience,
}

#[derive(clap::Args)]
pub(crate) struct Keyed {
    /// The run's key
    key: String,
    #[command(flatten)]
    asking: Asking,
}

#[derive(clap::Args)]
pub(crate) struct Payload {
    /// JSON, or @FILE, in place of the job's payload, for this run alone
    #[arg(long, value_name = "JSON", value_parser = values::json, allow_negative_numbers = true)]
    payload: Option<Box<RawValue>>,
}

#[derive(clap::Args)]
pub(crate) struct Range {
    /// Only those with a fire time from here on: RFC 3339, a date, or -2h
    #[arg(long, value_name = "TIME", value_parser = values::time, allow_hyphen_values = true)]
    from: Option<Time>,
    /// Only those with a fire time up to here
    #[arg(long, value_name = "TIME", value_parser = values::time, allow_hyphen_values = true)]
    to: Option<Time>,
}

pub(super) async fn of_job(session: &Session, verb: JobVerb) -> Result<()> {
    let about = |action: Action, Named { job }| RequestFields {
        action: action.to_string(),
        line: job.line,
        name: Some(job.name),
        ..Default::default()
    };
    let (fields, asking) = match verb {
        JobVerb::Run { named, payload: Payload { payload }, fire_at, whole_workflow, wait, asking } => {
            let fields =
                RequestFields { payload: payload.map(Json), fire_at, whole_workflow, ..about(Action::Run, named) };
            if wait {
                let call = calls::create_request(RequestFields { note: asking.note, ..fields });
                let request = session.outcome(call, &asking.patience).await?.value;
                return super::run::wait_for(session, &request.run_key.unwrap_or_default()).await;
            }
            (fields, asking)
        }
        JobVerb::Cancel { named, asking } => (about(Action::Cancel, named), asking),
        JobVerb::Skip { named, from, to, asking } => {
            (RequestFields { from_at: from, to_at: to, ..about(Action::Skip, named) }, asking)
        }
        JobVerb::Backfill { named, from, to, asking } => {
            (RequestFields { from_at: Some(from), to_at: to, ..about(Action::Backfill, named) }, asking)
        }
    };
    ask(session, fields, asking).await
}

pub(super) async fn of_runs(session: &Session, verb: RunVerb) -> Result<()> {
    let (fields, asking) = match verb {
        RunVerb::Retry { keyed: Keyed { key, asking }, latest, payload: Payload { payload } } => {
            (RequestFields { latest, payload: payload.map(Json), ..of_run(Action::Retry, key) }, asking)
        }
        RunVerb::Cancel(Keyed { key, asking }) => (of_run(Action::Cancel, key), asking),
        RunVerb::Succeed(Keyed { key, asking }) => (of_run(Action::Succeed, key), asking),
        RunVerb::Replay { scope, range, latest, asking } => {
            (RequestFields { latest, ..of_dead_letters(Action::Retry, scope, range) }, asking)
        }
        RunVerb::Discard { which, asking, .. } if key::fire_time(&which).is_some() => {
            (of_run(Action::Discard, which), asking)
        }
        RunVerb::Discard { which, range, asking } => {
            (of_dead_letters(Action::Discard, values::scope(&which).map_err(anyhow::Error::msg)?, range), asking)
        }
    };
    ask(session, fields, asking).await
}

/// The API says what is wrong with text that is no key.
fn of_run(action: Action, run_key: String) -> RequestFields {
    let line = key::job(&run_key).map(|(line, _)| line.to_owned()).unwrap_or_default();
    RequestFields { action: action.to_string(), line, run_key: Some(run_key), ..Default::default() }
}

fn of_dead_letters(action: Action, OfJob { line, name }: OfJob, Range { from, to }: Range) -> RequestFields {
    let (action, line) = (action.to_string(), line.unwrap_or_default());
    RequestFields { action, line, name, from_at: from, to_at: to, ..Default::default() }
}

async fn ask(session: &Session, fields: RequestFields, Asking { note, patience }: Asking) -> Result<()> {
    session.settle(calls::create_request(RequestFields { note, ..fields }), &patience).await
}
