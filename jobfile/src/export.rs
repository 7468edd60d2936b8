//! What the database holds, as a job file.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use tickline_core::table::{Record, Table};
use tickline_store::Store;

use crate::write;

/// Only the `lines`, if there are any, and only the jobs of `managed_by`.
pub async fn export(store: &Store, lines: &[String], managed_by: Option<&str>) -> Result<String> {
    let mut view = store.preview().await?;
    let mut jobs = view.all_jobs(lines, managed_by).await?;
    let (mut settings, mut days) = (Vec::new(), Vec::new());
    if managed_by.is_none() && lines.is_empty() {
        for table in [Table::Lines, Table::Calendars, Table::Limits] {
            settings.extend(view.all(table).await?);
        }
        days = view.all(Table::CalendarDays).await?;
    } else if managed_by.is_none() {
        let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
        settings.extend(view.records(Table::Lines, &lines).await?);
        settings.extend(view.records(Table::Limits, &lines).await?);
        settings.sort_by_key(Record::key);
    }
    view.commit(None, None).await?;
    if jobs.is_empty() && settings.is_empty() && (managed_by.is_some() || !lines.is_empty()) {
        bail!("nothing matches; check the spelling of --line and --managed-by");
    }

    // A file that names its manager can prune, so only one that has all of that manager's jobs may do so.
    let managers: BTreeSet<Option<&str>> = jobs.iter().map(|job| job.text("managed_by")).collect();
    let mut text = String::new();
    if let [Some(manager)] = Vec::from_iter(managers)[..]
        && lines.is_empty()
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
