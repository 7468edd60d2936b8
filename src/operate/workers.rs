//! `tickline workers`.

use anyhow::Result;
use tickline_admin::client::calls;
use tickline_core::definition::JobId;
use tickline_store::admin::Worker;

use super::print::columns;
use super::session::{Limit, Session};
use super::{Common, values};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(super) verb: Option<Verb>,
    #[command(flatten)]
    pub(super) common: Common,
}

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// List workers (the default)
    List {
        /// Only this line
        #[arg(long)]
        line: Option<String>,
        /// Also those that are offline or lost
        #[arg(long)]
        all: bool,
    },
    /// Ask a worker to finish its runs and take no more
    Drain {
        /// The worker
        #[arg(value_name = "LINE/ID", value_parser = |text: &str| values::job(text).map_err(|_| "name a worker as LINE/ID"))]
        worker: JobId,
    },
}

pub(super) async fn run(session: &Session, verb: Option<Verb>) -> Result<()> {
    match verb.unwrap_or(Verb::List { line: None, all: false }) {
        Verb::List { line, all } => {
            let columns = columns!(Worker: line, id, state, running, concurrency, handlers, host, seen_at);
            session.list(calls::workers(line, all), &Limit::NONE, columns).await
        }
        Verb::Drain { worker } => {
            session.change(calls::drain_worker(&worker.line, &worker.name), format!("asked {worker} to drain")).await
        }
    }
}
