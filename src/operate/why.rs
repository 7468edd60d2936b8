//! `tickline why`.

use anyhow::{Result, ensure};
use tickline_admin::client::calls::{self, Verdict};
use tickline_core::Time;
use tickline_core::definition::JobId;

use super::session::{Session, Unmet};
use super::{Common, values};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The job
    #[arg(value_name = "LINE/NAME", value_parser = values::job)]
    job: JobId,
    /// Explain the occurrence at or before this time: RFC 3339, a date, or -2h [default: the present]
    #[arg(long, value_name = "TIME", value_parser = values::time, allow_hyphen_values = true)]
    at: Option<Time>,
    /// Exit with 6 if something is wrong
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    pub(super) common: Common,
}

pub(super) async fn run(session: &Session, args: &Args) -> Result<()> {
    let reply = session.api.send(calls::why(&args.job, args.at)).await?;
    let Verdict { explanation, remedy, ok, code } = &reply.value;
    let withheld = || format!("The answer is `{code}`. The token is denied payloads, which its explanation may quote.");
    let lines = [explanation.clone().unwrap_or_else(withheld)].into_iter().chain(remedy.clone());
    session.say(&reply, &lines.collect::<Vec<_>>().join("\n"))?;
    ensure!(*ok || !args.check, Unmet::Unwell(format!("{} needs attention ({code})", args.job)));
    Ok(())
}
