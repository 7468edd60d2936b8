//! `tickline migrate`.

use anyhow::Result;

use crate::settings::Connection;
use crate::stdout::print;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the SQL for an empty database, and connect to nothing
    #[arg(long)]
    print: bool,
    /// Take no lock against other migrations, for a server that refuses GET_LOCK; run only one at a time
    #[arg(long, conflicts_with = "print")]
    no_lock: bool,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let text = if args.print {
        tickline_store::migration_script()
    } else {
        let url = args.connection.database_url()?;
        let applied = match args.no_lock {
            true => tickline_store::migrate_without_lock(&url).await?,
            false => tickline_store::migrate(&url).await?,
        };
        match applied.as_slice() {
            [] => "The tables are up to date.\n".to_owned(),
            applied => format!("Applied: {}.\n", applied.join(", ")),
        }
    };
    print(&text)
}
