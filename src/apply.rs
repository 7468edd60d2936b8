//! `tickline apply`: makes the database match a job file, in one transaction.

use std::path::PathBuf;

use anyhow::Result;
use chrono::Utc;
use tickline_admin::Problem;
use tickline_admin::client::calls::{self, Applied, AppliedChange, ApplyOptions, Remark, Remarks};
use tickline_jobfile::input::{Input, Saved};
use tickline_jobfile::read::JobFile;
use tickline_store::declared::Table;

use crate::operate::{harmless, of_a_file, warn_of};
use crate::remote::Target;
use crate::stderr::remark;
use crate::stdout::print;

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
    target: Target,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let saved = Saved::open(&args.file)?;
    if args.check {
        let jobs = check(&saved, args.prune)?;
        return print(&format!("{} is valid: {jobs} job{}.\n", saved.name, if jobs == 1 { "" } else { "s" }));
    }
    // With nothing to apply it to, the file's own mistakes are still worth knowing.
    let access = args.target.open().await.inspect_err(|_| {
        let _ = check(&saved, args.prune).inspect_err(|error| remark!("{error:#}"));
    })?;
    let (Saved { name, bytes }, Args { dry_run, prune, take_over, .. }) = (saved, args);
    let options = ApplyOptions { dry_run, prune, take_over, file: Some(name.clone()) };
    let outcome = access.api.send(calls::apply(bytes, &options)).await;
    access.close().await;
    let applied = outcome.map_err(|problem| refusal(&name, problem))?.value;
    print(&harmless(&report(&applied)))?;
    list(&name, "warning: ", &applied.warnings);
    warn_of(applied.invalidated);
    Ok(())
}

/// Finds all that needs no server. Returns how many jobs the file has.
fn check(saved: &Saved, prune: bool) -> Result<usize> {
    let input = Input::of(saved)?;
    let refuse = |problems| refusal(&saved.name, Remarks::of(&input, problems).invalid(&saved.name));
    let file = JobFile::read(&input).map_err(refuse)?;
    let mut problems = file.check(Utc::now());
    problems.extend(file.check_prune().filter(|_| prune));
    if problems.is_empty() { Ok(file.of(Table::Jobs).count()) } else { Err(refuse(problems)) }
}

fn report(applied: &Applied) -> String {
    let Applied { dry_run, created, changed, deleted, unchanged, strays, changes, .. } = applied;
    let shown = |AppliedChange { action, subject, difference }: &AppliedChange| {
        let sign = match action.as_str() {
            "create" => '+',
            "delete" => '-',
            _ => '~',
        };
        format!("{sign} {subject}\n{difference}")
    };
    let mut text: String = changes.iter().flatten().map(shown).collect();
    text += &match (created + changed + deleted, dry_run) {
        (0, _) => format!("No changes: {unchanged} unchanged.\n"),
        (_, true) => {
            format!("Dry run: {created} to create, {changed} to change, {deleted} to delete, {unchanged} unchanged.\n")
        }
        _ => format!("Applied: {created} created, {changed} changed, {deleted} deleted, {unchanged} unchanged.\n"),
    };
    if *strays > 0 {
        text += &format!("Jobs that have left this file and are kept: {strays}. --prune deletes them.\n");
    }
    text
}

fn list(name: &str, kind: &str, Remarks { count, first }: &Remarks) {
    for Remark { line_number, text } in first {
        remark!("{name}:{line_number}: {kind}{}", harmless(text));
    }
    if *count > first.len() {
        remark!("{name}: {kind}and {} more", count - first.len());
    }
}

fn refusal(name: &str, problem: Problem) -> anyhow::Error {
    problem.problems.iter().for_each(|problems| list(name, "", problems));
    of_a_file(problem)
}
