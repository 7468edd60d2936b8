//! `tickline alert`.

use anyhow::{Result, ensure};

use crate::settings::Connection;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Send a test alert; needs the settings file and no server
    Test {
        /// The route's name [default: every route]
        name: Option<String>,
    },
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let Verb::Test { name } = args.verb;
    let mut routes = args.connection.alert_routes(std::env::var("TICKLINE_PUBLIC_URL").ok())?;
    ensure!(!routes.is_empty(), "no alert is set up; give --config a file with an [[alerts]] table");
    let names = routes.iter().map(|route| route.name()).collect::<Vec<_>>().join(", ");
    routes.retain(|route| name.as_ref().is_none_or(|name| route.name() == name));
    ensure!(!routes.is_empty(), "no [[alerts]] has that name; there are {names}");
    let mut failed = 0;
    for route in &routes {
        let outcome = route.send_test().await;
        failed += usize::from(outcome.is_err());
        let said = outcome.map_or_else(|error| format!("{error:#}"), |()| "sent".to_owned());
        crate::stdout::print(&format!("{}: {said}\n", route.name()))?;
    }
    ensure!(failed == 0, "{failed} of {} did not arrive; check their url, secret and addresses", routes.len());
    Ok(())
}
