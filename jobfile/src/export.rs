//! What the database holds, as a job file.

use std::collections::BTreeSet;

use tickline_core::table::{Record, Table};
use tickline_store::{Result, Store};

use crate::{Sight, USERS_DATA, WITHHELD, name_list, write};

pub struct Export {
    settings: Vec<Record>,
    days: Vec<Record>,
    jobs: Vec<Record>,
    has_all_lines: bool,
    has_payloads: bool,
}

impl Export {
    /// What is in `sight`, or of that only the jobs of `managed_by`. `None` if the jobs alone are over `max_bytes`.
    pub async fn read(
        store: &Store,
        sight: Sight<'_>,
        managed_by: Option<&str>,
        max_bytes: usize,
    ) -> Result<Option<Self>> {
        let mut view = store.preview().await?;
        let Some(jobs) = view.all_jobs(sight.lines, managed_by, max_bytes).await? else { return Ok(None) };
        let (mut settings, mut days) = (Vec::new(), Vec::new());
        match (managed_by, sight.lines) {
            (Some(_), _) => {}
            (None, None) => {
                for table in [Table::Lines, Table::Calendars, Table::Limits] {
                    settings.extend(view.all(table).await?);
                }
                days = view.all(Table::CalendarDays).await?;
            }
            (None, Some(lines)) => {
                let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
                settings.extend(view.records(Table::Lines, &lines).await?);
                settings.extend(view.records(Table::Limits, &lines).await?);
                settings.sort_by_key(Record::key);
            }
        }
        view.commit(None, None).await?;
        Ok(Some(Self { settings, days, jobs, has_all_lines: sight.lines.is_none(), has_payloads: sight.payloads }))
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty() && self.settings.is_empty()
    }

    pub fn into_text(mut self) -> String {
        // A file that names its manager can prune, so only one that has all of that manager's jobs may do so.
        let managers: BTreeSet<Option<&str>> = self.jobs.iter().map(|job| job.text("managed_by")).collect();
        let mut text = String::new();
        if let [Some(manager)] = Vec::from_iter(managers)[..]
            && self.has_all_lines
            && !manager.trim().is_empty()
        {
            text = format!("managed_by = {}\n", write::string(manager));
            self.jobs.iter_mut().for_each(|job| drop(job.cells.remove("managed_by")));
        }
        // A line comes into being with its first job, so one that is all defaults needs no section.
        self.settings.retain(|record| record.table != Table::Lines || record.cells.len() > 1);
        text.extend(self.settings.iter().map(|record| write::entry(record, &self.days)));
        for mut job in self.jobs {
            let hidden =
                USERS_DATA.into_iter().filter(|column| !self.has_payloads && job.cells.remove(column).is_some());
            let hidden: Vec<String> = hidden.map(str::to_owned).collect();
            text += &write::entry(&job, &[]);
            if !hidden.is_empty() {
                text += &format!("{WITHHELD} = {}\n", name_list(&hidden));
            }
        }
        text.trim_start().to_owned()
    }
}
