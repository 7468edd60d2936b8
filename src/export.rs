//! `tickline export`: prints what the database holds as a job file.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use tickline_store::Store;
use tickline_store::declared::{Record, Table};

use crate::settings::Connection;
use crate::stdout::print;
use tickline_jobfile::write;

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
    let outcome = export(&store, &args).await;
    store.close().await;
    print(outcome?.trim_start())
}

async fn export(store: &Store, args: &Args) -> Result<String> {
    let mut view = store.preview().await?;
    let mut jobs = view.all_jobs(&args.lines, args.managed_by.as_deref()).await?;
    let (mut settings, mut days) = (Vec::new(), Vec::new());
    if args.managed_by.is_none() && args.lines.is_empty() {
        for table in [Table::Lines, Table::Calendars, Table::Limits] {
            settings.extend(view.all(table).await?);
        }
        days = view.all(Table::CalendarDays).await?;
    } else if args.managed_by.is_none() {
        let lines: Vec<&str> = args.lines.iter().map(String::as_str).collect();
        settings.extend(view.records(Table::Lines, &lines).await?);
        settings.extend(view.records(Table::Limits, &lines).await?);
        settings.sort_by_key(Record::key);
    }
    view.commit(None, None).await?;
    if jobs.is_empty() && settings.is_empty() && (args.managed_by.is_some() || !args.lines.is_empty()) {
        bail!("nothing matches; check the spelling of --line and --managed-by");
    }

    // A file that names its manager can prune, so only one that has all of that manager's jobs may do so.
    let managers: BTreeSet<Option<&str>> = jobs.iter().map(|job| job.text("managed_by")).collect();
    let mut text = String::new();
    if let [Some(manager)] = Vec::from_iter(managers)[..]
        && args.lines.is_empty()
        && !manager.trim().is_empty()
    {
        text = format!("managed_by = {}\n", write::string(manager));
        jobs.iter_mut().for_each(|job| drop(job.cells.remove("managed_by")));
    }
    // A line comes into being with its first job, so one that is all defaults needs no section.
    settings.retain(|record| record.table != Table::Lines || record.cells.len() > 1);
    text.extend(settings.iter().chain(&jobs).map(|record| write::entry(record, &days)));
    Ok(text)
}
