//! The `tickline` command.

#![deny(clippy::print_stdout, clippy::print_stderr)]

mod alert;
mod apply;
mod bridge;
mod dev;
mod export;
mod file_variables;
mod grants;
mod import;
mod listen;
mod logging;
mod login;
mod migrate;
mod next;
mod operate;
mod remote;
mod serve;
mod settings;
mod shutdown;
mod stderr;
mod stdout;
mod telemetry;
mod topics;
mod worker;
mod zone_data;

use std::process::ExitCode;
use std::sync::LazyLock;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tickline_core::schedule::ZoneData;

use crate::stderr::remark;

/// Rows and records are allocated on one thread and freed on another, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The age of the built-in zone data matters to whoever schedules in local time.
static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{} (time zone data {})", env!("CARGO_PKG_VERSION"), ZoneData::built_in_release()));

/// A distributed job scheduler on MySQL and Kafka: a job is a row.
#[derive(Parser)]
#[command(name = "tickline", version = VERSION.as_str())]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: logging::Args,
    #[command(flatten)]
    zones: zone_data::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Run everything on a private MySQL and Kafka, with example jobs
    Dev(dev::Args),
    /// Create or upgrade the tables
    Migrate(migrate::Args),
    /// Print least-privilege MySQL grants, and views that confine a team to its line
    Grants(grants::Args),
    /// Create the Kafka topics, or print them with their groups and ACLs
    Topics(topics::Args),
    /// Run the services
    Serve(serve::Args),
    /// Make the database match a TOML file of jobs, in one transaction
    Apply(apply::Args),
    /// Print the jobs as a file for `apply`
    Export(export::Args),
    /// Print the jobs of cron, Kubernetes, XXL-JOB or Quartz as a file for `apply`
    Import(import::Args),
    /// Run a line's jobs as commands, HTTP calls or scripts
    Worker(worker::Args),
    /// Run a line's jobs on another scheduler's executors
    Bridge(bridge::Args),
    /// Sign in through the company's provider, for commands that take --server
    Login(login::Args),
    /// End the session that `login` began
    Logout(login::Args),
    /// Try the alert routes of the settings file
    Alert(alert::Args),
    /// Show a schedule's next fire times; needs no server
    Next(next::Args),
    #[command(flatten)]
    Operate(operate::Command),
}

async fn run(cli: Cli) -> Result<()> {
    cli.logging.install()?;
    cli.zones.install()?;
    match cli.command {
        Command::Dev(args) => telemetry::around("tickline", dev::run(args)).await,
        Command::Migrate(args) => migrate::run(args).await,
        Command::Serve(args) => telemetry::around("tickline", serve::run(args)).await,
        Command::Grants(args) => grants::run(args),
        Command::Topics(args) => topics::run(args).await,
        Command::Apply(args) => apply::run(args).await,
        Command::Export(args) => export::run(args).await,
        Command::Import(args) => import::run(args).await,
        Command::Worker(args) => telemetry::around("tickline-worker", worker::run(args)).await,
        Command::Bridge(args) => telemetry::around("tickline-bridge", bridge::run(args)).await,
        Command::Login(args) => login::sign_in(args).await,
        Command::Logout(args) => login::sign_out(args).await,
        Command::Alert(args) => alert::run(args).await,
        Command::Next(args) => next::run(args),
        Command::Operate(command) => operate::run(command, Cli::command()).await,
    }
}

fn main() -> ExitCode {
    tickline_runners::keep_if_asked();
    // SAFETY: no thread has been started.
    let result = unsafe { file_variables::install(Cli::command) }.and_then(|()| {
        let (cli, runtime) = (Cli::parse(), tokio::runtime::Runtime::new()?);
        let result = runtime.block_on(run(cli));
        // A call to a server that is down may still be blocking a thread.
        runtime.shutdown_background();
        result
    });
    // Returning the error from `main` would add a backtrace to a user's typo wherever RUST_BACKTRACE is set.
    if let Err(error) = result {
        remark!("Error: {}", operate::harmless(&format!("{error:#}")));
        return ExitCode::from(operate::exit_code(&error));
    }
    ExitCode::SUCCESS
}
