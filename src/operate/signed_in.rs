//! `tickline session`.

use anyhow::Result;
use tickline_admin::client::calls;
use tickline_store::admin::PersonSession;

use super::print::columns;
use super::session::{Limit, Session};

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// List who is signed in, the latest first
    List,
    /// End all sessions of a person, at once
    End {
        /// The person's name, as the list shows it
        name: String,
    },
}

pub(super) async fn run(session: &Session, verb: Verb) -> Result<()> {
    match verb {
        Verb::List => {
            let columns = columns!(PersonSession: name, client, groups, created_at, expires_at);
            session.list(calls::sessions(), &Limit::NONE, columns).await
        }
        Verb::End { name } => session.change(calls::end_sessions(&name), format!("ended the sessions of {name}")).await,
    }
}
