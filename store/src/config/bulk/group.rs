//! A bulk action on one group of dead letters. No request can name a group, so it makes one for each run.

use std::collections::HashSet;

use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::selection::Bulk;
use tickline_core::vocabulary::Action;

use super::batch::Progress;
use crate::Result;
use crate::admin::Writing;
use crate::db::Session;
use crate::queries::SCAN_ROWS;

/// Each stretch sorts the keys of all failed runs, so a count takes few.
const COUNTED_AT_ONCE: usize = 20 * SCAN_ROWS;

impl Session {
    /// The jobs that have dead letters in `group`, and how many those are.
    pub(super) async fn count_group(&mut self, bulk: &Bulk, group: &str, at: Time) -> Result<(Vec<JobId>, u64)> {
        let (mut jobs, mut runs, mut after) = (HashSet::new(), 0, None);
        loop {
            let found = self.selected_in_group((bulk, group), at, after.as_deref(), COUNTED_AT_ONCE).await?;
            runs += found.items.len() as u64;
            jobs.extend(found.items.into_iter().map(|letter| letter.job));
            after = found.next;
            if after.is_none() {
                let mut jobs = Vec::from_iter(jobs);
                jobs.sort_unstable();
                return Ok((jobs, runs));
            }
        }
    }
}

impl Writing {
    /// Makes up to `room` further requests.
    pub(super) async fn ask_for_group(
        &mut self,
        (bulk, group): (&Bulk, &str),
        action: Action,
        at: Time,
        room: usize,
        progress: &mut Progress,
    ) -> Result<()> {
        let mut found =
            self.session.selected_in_group((bulk, group), at, progress.after_key.as_deref(), SCAN_ROWS).await?;
        if found.items.len() > room {
            found.items.truncate(room);
            found.next = found.items.last().map(|letter| letter.key.clone());
        }
        for letter in found.items {
            let job = (letter.job.line, letter.job.name);
            progress.requests.push(self.ask(bulk, action, job.0.clone(), Some(job.1.clone()), Some(letter.key)).await?);
            progress.jobs += u64::from(progress.after.as_ref() != Some(&job));
            progress.after = Some(job);
        }
        (progress.has_seen_all, progress.after_key) = (found.next.is_none(), found.next);
        Ok(())
    }
}
