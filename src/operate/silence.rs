//! `tickline silence`.

use anyhow::Result;
use clap::ArgGroup;
use tickline_admin::OfJob;
use tickline_admin::client::calls::{self, SilenceFields};
use tickline_core::Time;
use tickline_store::admin::{ALERT_EVENTS, Silence};

use super::print::columns;
use super::session::{Limit, Session};
use super::values;

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// Hold back the alerts that match all that is given
    Add(Box<New>),
    /// List the silences that have not ended
    List {
        /// Only those that reach this line
        line: Option<String>,
        /// Also those that have ended
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        limit: Limit,
    },
    /// End a silence now; what is still wrong is then told
    End {
        /// The silence's id
        id: u64,
    },
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("which").required(true).multiple(true)), group(ArgGroup::new("end").required(true)))]
pub(crate) struct New {
    /// A line, or one of its jobs
    #[arg(value_name = "LINE[/NAME]", value_parser = values::scope, group = "which")]
    scope: Option<OfJob>,
    /// The jobs with this tag
    #[arg(long, group = "which")]
    tag: Option<String>,
    /// The jobs of this owner
    #[arg(long, group = "which")]
    owner: Option<String>,
    /// Only this event
    #[arg(long, value_parser = ALERT_EVENTS, group = "which")]
    event: Option<String>,
    /// Every alert of the installation
    #[arg(long, group = "which", conflicts_with_all = ["scope", "tag", "owner", "event"])]
    everything: bool,
    /// For how long, such as 2h
    #[arg(long = "for", value_name = "DURATION", group = "end")]
    duration: Option<String>,
    /// Until when: RFC 3339, a date, or +2h
    #[arg(long, value_name = "TIME", value_parser = values::time, group = "end")]
    until: Option<Time>,
    /// From when [default: now]
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    from: Option<Time>,
    /// Why, for those who find it
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

pub(super) async fn run(session: &Session, verb: Verb) -> Result<()> {
    match verb {
        Verb::Add(new) => {
            let New { scope, tag, owner, event, everything, duration, until: ends_at, from: starts_at, note } = *new;
            let OfJob { line, name, .. } = scope.unwrap_or_default();
            let fields =
                SilenceFields { line, name, tag, owner, event, everything, starts_at, duration, ends_at, note };
            let reply = session.api.send(calls::create_silence(fields)).await?;
            session.say(&reply, &format!("added silence {}, until {}", reply.value.id, reply.value.ends_at))
        }
        Verb::List { line, all, limit } => {
            let columns =
                columns!(Silence: id, line, name, tag, owner, event, starts_at, ends_at, created_by, ended_by, note);
            session.list(calls::silences(line, all), &limit, columns).await
        }
        Verb::End { id } => session.change(calls::end_silence(id), format!("ended silence {id}")).await,
    }
}
