//! `tickline upcoming`.

use anyhow::Result;
use tickline_admin::OfJob;
use tickline_admin::client::calls;
use tickline_store::admin::Upcoming;

use super::job::Filters;
use super::print::columns;
use super::run::Scope;
use super::session::{Limit, Session};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How far ahead to look
    #[arg(long, default_value = "1h", value_name = "DURATION")]
    within: String,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    pub(super) common: super::Common,
}

pub(super) async fn run(session: &Session, args: &Args) -> Result<()> {
    let OfJob { line, name } = args.scope.of_job();
    let outlook = calls::Outlook { within: Some(args.within.clone()), line, name };
    let columns = columns!(Upcoming: fire_at, line, name, handler, schedule, owner, tags);
    session.list(calls::upcoming(outlook, args.filters.matching()), &args.limit, columns).await
}
