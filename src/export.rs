//! `tickline export`: prints what the database holds as a job file.

use anyhow::Result;

use crate::settings::Connection;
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
    connection: Connection,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let store = args.connection.store().await?;
    let outcome = tickline_jobfile::export(&store, &args.lines, args.managed_by.as_deref()).await;
    store.close().await;
    print(outcome?.trim_start())
}
