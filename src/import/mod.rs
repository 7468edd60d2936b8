//! `tickline import`: turns another scheduler's jobs into a job file. It writes to no database.

mod crontab;
mod draft;
mod glue;
mod java;
mod quartz;
mod quartz_triggers;
mod source;
mod xxl_job;

use anyhow::{Context, Result};
use tickline_core::schedule::{Schedule, Zone, parse_timezone};
use tickline_schemas::is_line_name;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    source: Source,

    /// The managed_by of the file that is printed [default: the source's kind and name]
    #[arg(long, value_name = "NAME", global = true)]
    managed_by: Option<String>,
}

#[derive(clap::Subcommand)]
enum Source {
    /// A user's crontab, or a system one such as /etc/crontab
    Crontab(crontab::Args),
    /// The MySQL tables of XXL-JOB 2.2 to 3.x
    XxlJob(xxl_job::Args),
    /// The MySQL tables of Quartz's JDBC job store
    Quartz(quartz::Args),
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let mut draft = match args.source {
        Source::Crontab(args) => crontab::import(&args)?,
        Source::XxlJob(args) => xxl_job::import(&args).await?,
        Source::Quartz(args) => quartz::import(&args).await?,
    };
    draft.managed_by = args.managed_by.unwrap_or(draft.managed_by);
    draft.print()
}

fn line_arg(text: &str) -> Result<String, &'static str> {
    is_line_name(text).then(|| text.to_owned()).ok_or("a line is 1 to 63 lower-case letters, digits or hyphens")
}

/// Not a parser of clap's, which would run before `--zone-files` is in force.
fn zone_arg(text: Option<&str>) -> Result<Option<Zone>> {
    text.map(parse_timezone).transpose().context("--timezone")
}

/// A schedule that has the fire times which Quartz, or XXL-JOB's copy of it, gives `text`.
fn quartz_cron(text: &str, notes: &mut Vec<String>) -> String {
    if text.split_whitespace().nth(3).is_some_and(|days| days.contains(',') && days.contains(['L', 'l', 'W', 'w'])) {
        notes.push("fires on every day that it lists; with L or W in a list, Quartz passes over some".into());
    }
    let Some(plain) = Schedule::quartz_reading(text) else { return text.to_owned() };
    notes.push(format!("`{text}` fired as `{plain}` does, since Quartz's parser ignores a part of it; that is kept"));
    plain
}

/// `text` in the letters of a line's name; empty if it has none of them.
fn slug(text: &str) -> String {
    let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").to_ascii_lowercase().chars().take(tickline_schemas::limits::LINE_CHARS).collect()
}

/// `text` as one word of a shell command.
fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
