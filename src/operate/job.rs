//! `tickline job`.

use anyhow::Result;
use serde_json::value::RawValue;
use tickline_admin::client::calls;
use tickline_admin::{Invalidated, JobFields, NamedJob, OfJob, RequestFields, Search};
use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::vocabulary::Action;
use tickline_store::admin::{Change, JobSummary, JobVersion};

use super::job_flags::Flags;
use super::print::{columns, harmless};
use super::session::{Limit, Patience, Session};
use super::values;
use crate::stderr::remark;

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// List jobs
    List {
        /// A line, or a line and the start of a name
        #[arg(value_name = "LINE[/PREFIX]", value_parser = values::scope, conflicts_with = "line")]
        scope: Option<OfJob>,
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
        from: Time,
        /// The last fire time [default: now]
        #[arg(long, value_name = "TIME", value_parser = values::time, allow_hyphen_values = true)]
        to: Option<Time>,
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
    fn parts(self) -> (JobId, JobFields) {
        let Flags(mut fields) = self.flags;
        fields.0.extend(self.unset.iter().map(|field| (field.replace('-', "_"), RawValue::NULL.to_owned())));
        (self.named.job, fields)
    }
}

pub(crate) fn warn_of(invalidated: Option<Invalidated>) {
    if let Some(invalidated) = invalidated {
        remark!("warning: {}", harmless(&invalidated.to_string()));
    }
}

pub(super) async fn run(session: &Session, verb: Verb) -> Result<()> {
    let request = |action: Action, Named { job: JobId { line, name } }, from_at, to_at| {
        let (action, name) = (action.to_string(), Some(name));
        calls::create_request(RequestFields { action, line, name, run_key: None, from_at, to_at, latest: false })
    };
    match verb {
        Verb::List { scope, line, prefix, state, paused, limit } => {
            let (scope, paused) = (scope.unwrap_or_default(), paused.then_some(true));
            let search = Search { line: scope.line.or(line), prefix: scope.name.or(prefix), state, paused };
            let columns = columns!(JobSummary: line, name, handler, schedule | run_at | run_at_ms | depends_on, state,
                paused, next_fire_at, last_state);
            session.list(calls::jobs(search), &limit, columns).await
        }
        Verb::Show(Named { job }) => session.show(calls::job(&job)).await,
        Verb::Create(written) => {
            let (job, fields) = written.parts();
            let said = format!("created {job}");
            session.change(calls::create_job(NamedJob { line: job.line, name: job.name, fields }), said).await
        }
        Verb::Update(written) => {
            let (job, fields) = written.parts();
            let reply = session.api.send(calls::update_job(&job, fields)).await?;
            session.say(&reply, &format!("updated {job}")).map(|()| warn_of(reply.value.invalidated))
        }
        Verb::Delete(Named { job }) => {
            let reply = session.api.send(calls::delete_job(&job)).await?;
            session.say(&reply, &format!("deleted {job}")).map(|()| warn_of(reply.value.map(|gone| gone.invalidated)))
        }
        Verb::Pause(Named { job }) => session.change(calls::pause_job(&job), format!("paused {job}")).await,
        Verb::Resume(Named { job }) => session.change(calls::resume_job(&job), format!("resumed {job}")).await,
        Verb::Run { named, wait: false, patience } => session.settle(calls::run_job(&named.job), &patience).await,
        Verb::Run { named, wait: true, patience } => {
            let request = session.outcome(calls::run_job(&named.job), &patience).await?.value;
            super::run::wait_for(session, &request.run_key.unwrap_or_default()).await
        }
        Verb::Cancel { named, patience } => session.settle(request(Action::Cancel, named, None, None), &patience).await,
        Verb::Backfill { named, from, to, patience } => {
            session.settle(request(Action::Backfill, named, Some(from), to), &patience).await
        }
        Verb::Versions { named, limit } => {
            let columns = columns!(JobVersion: version, created_at, definition);
            session.list(calls::versions(&named.job), &limit, columns).await
        }
        Verb::Changes { named, limit } => {
            let of = OfJob { line: Some(named.job.line), name: Some(named.job.name) };
            session.list(calls::changes(of), &limit, columns!(Change: changed_at, changed_by, action, detail)).await
        }
    }
}
