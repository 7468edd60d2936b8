//! `tickline apply`: makes the database match a job file, in one transaction.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use chrono::Utc;
use tickline_admin::Invalidated;
use tickline_store::declared::Table;

use crate::operate::{harmless, warn_of, who};
use crate::settings::Connection;
use crate::stderr::remark;
use crate::stdout::print;
use tickline_jobfile::difference;
use tickline_jobfile::input::Input;
use tickline_jobfile::plan::{Options, Plan};
use tickline_jobfile::read::{JobFile, Problem};

const MAX_PROBLEMS_SHOWN: usize = 50;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The job file, in TOML; - for standard input
    file: PathBuf,

    /// Only check the file; needs no server
    #[arg(long, conflicts_with = "dry_run")]
    check: bool,

    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Delete the jobs that have this file's managed_by and are no longer in it
    #[arg(long)]
    prune: bool,

    /// Change jobs that have another managed_by, and give them this file's
    #[arg(long)]
    take_over: bool,

    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let input = Input::open(&args.file)?;
    let file = JobFile::read(&input).map_err(|problems| refusal(&input, problems))?;
    if args.prune && file.managed_by.is_none() {
        bail!(
            "{}:1: --prune needs to know which jobs are this file's: start it with a line such as \
             managed_by = \"billing-jobs\"",
            input.name
        );
    }
    if args.check {
        let problems = file.check(Utc::now());
        if !problems.is_empty() {
            return Err(refusal(&input, problems));
        }
        let jobs = file.of(Table::Jobs).count();
        return print(&format!("{} is valid: {jobs} job{}.\n", input.name, if jobs == 1 { "" } else { "s" }));
    }

    let store = args.connection.store().await.inspect_err(|_| list(&input, "", file.check(Utc::now())))?;
    let options = Options { dry_run: args.dry_run, prune: args.prune, take_over: args.take_over, by: &who() };
    let outcome = file.apply(&store, options).await;
    store.close().await;
    let plan = outcome.with_context(|| format!("cannot apply {}", input.name))?;
    if !plan.problems.is_empty() {
        return Err(refusal(&input, plan.problems));
    }
    print(&harmless(&report(&plan, args.dry_run)))?;
    list(&input, "warning: ", plan.warnings);
    warn_of(Invalidated::of(&plan.review));
    Ok(())
}

fn report(plan: &Plan, is_dry_run: bool) -> String {
    let mut text: String = plan.changes.iter().map(difference::show).collect();
    let ((created, changed, deleted), unchanged) = (difference::count(&plan.changes), plan.unchanged);
    text += &match (plan.changes.is_empty(), is_dry_run) {
        (true, _) => format!("No changes: {unchanged} unchanged.\n"),
        (_, true) => {
            format!("Dry run: {created} to create, {changed} to change, {deleted} to delete, {unchanged} unchanged.\n")
        }
        _ => format!("Applied: {created} created, {changed} changed, {deleted} deleted, {unchanged} unchanged.\n"),
    };
    if plan.strays > 0 {
        text += &format!("Jobs that have left this file and are kept: {}. --prune deletes them.\n", plan.strays);
    }
    text
}

fn list(input: &Input, kind: &str, mut problems: Vec<Problem>) {
    problems.sort();
    for problem in problems.iter().take(MAX_PROBLEMS_SHOWN) {
        remark!("{}: {kind}{}", input.place(problem.at), harmless(&problem.text));
    }
    if problems.len() > MAX_PROBLEMS_SHOWN {
        remark!("{}: {kind}and {} more", input.name, problems.len() - MAX_PROBLEMS_SHOWN);
    }
}

fn refusal(input: &Input, problems: Vec<Problem>) -> anyhow::Error {
    let count = problems.len();
    list(input, "", problems);
    anyhow!("{} has {count} problem{}; nothing was changed", input.name, if count == 1 { "" } else { "s" })
}
