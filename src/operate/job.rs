//! `tickline job`.

use anyhow::Result;
use serde_json::value::RawValue;
use tickline_admin::client::calls;
use tickline_admin::{Invalidated, JobFields, NamedJob, OfJob, Search};
use tickline_core::definition::JobId;
use tickline_store::admin::{Change, JobSummary, JobVersion};

use super::job_flags::Flags;
use super::print::{columns, harmless};
use super::session::{Limit, Session};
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
        #[command(flatten)]
        filters: Filters,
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
    #[command(flatten)]
    Ask(super::ask::JobVerb),
    #[command(flatten)]
    History(super::history::Verb),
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

/// What a job must meet, beside its line.
#[derive(clap::Args)]
pub(crate) struct Filters {
    /// Any part of the name, or of LINE/NAME, in any letter case
    #[arg(long, short = 'q', value_name = "TEXT")]
    search: Option<String>,
    /// What the name starts with
    #[arg(long)]
    prefix: Option<String>,
    /// Only those with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only this owner's
    #[arg(long)]
    owner: Option<String>,
    /// Only those with this handler
    #[arg(long)]
    handler: Option<String>,
    /// Only this tenant's
    #[arg(long)]
    tenant: Option<String>,
}

impl Filters {
    pub(super) fn matching(&self) -> calls::Matching {
        calls::Matching {
            q: self.search.clone(),
            prefix: self.prefix.clone(),
            tag: self.tag.clone(),
            owner: self.owner.clone(),
            handler: self.handler.clone(),
            tenant: self.tenant.clone(),
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The job
    #[arg(value_name = "LINE/NAME", value_parser = values::job)]
    pub(super) job: JobId,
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
    match verb {
        Verb::List { scope, line, filters, state, paused, limit } => {
            let (scope, paused) = (scope.unwrap_or_default(), paused.then_some(true));
            let (search, mut matching) =
                (Search { line: scope.line.or(line), state, paused, ..Search::default() }, filters.matching());
            matching.prefix = scope.name.or(matching.prefix);
            let columns = columns!(JobSummary: line, name, handler, schedule | run_at | run_at_ms | depends_on, state,
                paused, next_fire_at, last_state, owner, tags);
            session.list(calls::jobs(search, matching), &limit, columns).await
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
        Verb::Ask(verb) => super::ask::of_job(session, verb).await,
        Verb::History(verb) => super::history::run(session, verb).await,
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
