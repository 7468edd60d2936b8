//! `tickline grants`.

use anyhow::{Result, ensure};
use tickline_store::Grants;

use crate::settings::{Connection, line_name};
use crate::stdout::print;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Add an account and views that confine a team to this line; may be repeated
    #[arg(long, value_parser = line_name)]
    line: Vec<String>,
    /// Print only these accounts, separated by commas [default: all]
    #[arg(long, value_delimiter = ',', value_name = "ACCOUNTS")]
    only: Vec<Account>,
    /// The schema that holds the tables [default: the database URL's, or tickline]
    #[arg(long, value_name = "NAME")]
    schema: Option<String>,
    /// Starts the accounts' names
    #[arg(long, default_value = "tickline", value_name = "PREFIX")]
    user_prefix: String,
    /// Where the accounts may connect from
    #[arg(long, default_value = "%")]
    host: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Account {
    /// For `tickline migrate`; the only part that can run before the tables exist
    Migrate,
    /// For `tickline serve`
    Service,
    /// For each --line
    Team,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let schema = match (args.schema, args.connection.database_url_if_set()?) {
        (Some(schema), _) => schema,
        (None, Some(url)) => tickline_store::database_name(&url)?,
        (None, None) => "tickline".to_owned(),
    };
    let names = [("--schema", &schema, 64), ("--user-prefix", &args.user_prefix, 16), ("--host", &args.host, 255)];
    for (flag, name, most) in names {
        // The names stand in comments too, which a line break would end.
        let is_fit =
            (1..=most).contains(&name.chars().count()) && !name.contains(|c: char| c.is_control() || c == '\\');
        ensure!(is_fit, "{flag} takes 1 to {most} characters, with no backslash or control character");
    }
    ensure!(!args.only.contains(&Account::Team) || !args.line.is_empty(), "--only team needs a --line");
    let grants = Grants { database: &schema, user_prefix: &args.user_prefix, host: &args.host };
    let mut parts = vec![(Account::Migrate, grants.migrate()), (Account::Service, grants.services())];
    parts.extend(args.line.iter().map(|line| (Account::Team, grants.team(line))));
    parts.retain(|(account, _)| args.only.is_empty() || args.only.contains(account));
    print(&parts.into_iter().map(|(_, script)| script).collect::<Vec<_>>().join("\n"))
}
