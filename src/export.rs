//! `tickline export`: prints what the database holds as a job file.

use anyhow::Result;
use tickline_admin::client::calls;

use crate::operate::of_a_file;
use crate::remote::Target;
use crate::stdout::print;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this line: its jobs, its settings and its limits; may be repeated
    #[arg(long = "line", value_name = "LINE")]
    lines: Vec<String>,

    /// Only the jobs with this managed_by
    #[arg(long, value_name = "NAME")]
    managed_by: Option<String>,

    #[command(flatten)]
    target: Target,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let access = args.target.open().await?;
    let outcome = access.api.send(calls::export(&args.lines, args.managed_by)).await;
    access.close().await;
    print(&outcome.map_err(of_a_file)?.value.text)
}
