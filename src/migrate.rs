//! `tickline migrate`.

use anyhow::Result;

use crate::settings::Connection;
use crate::stdout::print;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the SQL for an empty database, and connect to nothing
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let text = if args.print {
        tickline_store::migration_script()
    } else {
        match tickline_store::migrate(&args.connection.database_url()?).await?.as_slice() {
            [] => "The tables are up to date.\n".to_owned(),
            applied => format!("Applied: {}.\n", applied.join(", ")),
        }
    };
    print(&text)
}
