//! The operator's commands. They call the API's handlers: in this process, on the database, or in a server.

mod ask;
mod bulk;
mod calendar;
mod doctor;
mod history;
mod job;
mod job_flags;
mod line;
mod logs;
mod print;
mod run;
mod session;
mod signed_in;
mod silence;
mod token;
mod upcoming;
mod values;
mod why;
mod workers;

use anyhow::Result;
use clap::Subcommand;
use tickline_admin::Problem;

pub(crate) use self::job::warn_of;
pub(crate) use self::print::harmless;
use self::session::{Session, Unmet};
use crate::remote::Target;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List, create, change, pause and run jobs
    Job(Verb<job::Verb>),
    /// List, inspect, retry and cancel runs, and replay dead letters
    Run(Verb<run::Verb>),
    /// List, pause and configure lines and their limits
    Line(Verb<line::Verb>),
    /// List calendars, and import their days from a file
    Calendar(Verb<calendar::Verb>),
    /// Pause, resume, run, cancel, replay or discard for many jobs at once
    Bulk(Verb<bulk::Verb>),
    /// List what will fire next
    Upcoming(upcoming::Args),
    /// Silence alerts for a time, and list who has
    Silence(Verb<silence::Verb>),
    /// List and drain workers
    Workers(workers::Args),
    /// Say why a job did or did not run, and what to do
    Why(why::Args),
    /// Check connections, privileges, versions, topics and clocks
    Doctor(Common),
    /// Create, list and revoke tokens for the API and the console
    Token(Verb<token::Verb>),
    /// List and end the sessions of people who have signed in
    Session(Verb<signed_in::Verb>),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(clap::Args)]
pub(crate) struct Verb<V: Subcommand> {
    #[command(subcommand)]
    verb: V,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub(crate) struct Common {
    /// Print JSON, with the fields of the HTTP API
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

/// `whole` is the program's command line, for completions.
pub(crate) async fn run(command: Command, mut whole: clap::Command) -> Result<()> {
    match command {
        Command::Job(args) => Session::with(&args.common, args.verb, job::run).await,
        Command::Run(args) => Session::with(&args.common, args.verb, run::run).await,
        Command::Line(args) => Session::with(&args.common, args.verb, line::run).await,
        Command::Calendar(args) => Session::with(&args.common, args.verb, calendar::run).await,
        Command::Bulk(args) => Session::with(&args.common, args.verb, bulk::run).await,
        Command::Silence(args) => Session::with(&args.common, args.verb, silence::run).await,
        Command::Upcoming(args) => Session::with(&args.common, &args, upcoming::run).await,
        Command::Token(args) => Session::with(&args.common, args.verb, token::run).await,
        Command::Session(args) => Session::with(&args.common, args.verb, signed_in::run).await,
        Command::Workers(args) => Session::with(&args.common, args.verb, workers::run).await,
        Command::Why(args) => Session::with(&args.common, &args, why::run).await,
        Command::Doctor(common) => doctor::run(&common).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut whole, "tickline", &mut script);
            crate::stdout::print(&String::from_utf8_lossy(&script))
        }
    }
}

/// Flags that are wrong in a way that clap cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Misuse(pub(crate) &'static str);

/// A problem of `apply` or `export`, which exit with 1 for whatever is not the token's fault.
pub(crate) fn of_a_file(problem: Problem) -> anyhow::Error {
    if matches!(problem.status, 401 | 403) { problem.into() } else { anyhow::anyhow!(harmless(&problem.detail)) }
}

/// The exit code for an error of any command. 2 is also what a wrong flag gives.
pub(crate) fn exit_code(error: &anyhow::Error) -> u8 {
    match (error.downcast_ref::<Problem>().map(|problem| problem.status), error.downcast_ref()) {
        (Some(400 | 413 | 422), _) => 2,
        (Some(404), _) => 3,
        (Some(409 | 412), _) | (_, Some(Unmet::Refused(_))) => 4,
        (_, Some(Unmet::Pending(_))) => 5,
        (_, Some(Unmet::Unwell(_))) => 6,
        (Some(401), _) => 7,
        (Some(403), _) | (_, Some(Unmet::Withheld)) => 8,
        _ if error.is::<Misuse>() => 2,
        _ if error.is::<bulk::Stalled>() => 5,
        _ => 1,
    }
}
