//! A bulk action on one group of dead letters. No request can name a group, so it makes one for each run.

use std::collections::BTreeSet;
use std::time::Instant;

use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::selection::Bulk;
use tickline_core::vocabulary::Action;
use xxhash_rust::xxh3::xxh3_64;

use super::batch::Progress;
use crate::admin::Writing;
use crate::db::Session;
use crate::queries::SCAN_ROWS;
use crate::queries::jobs::search::PAGE_PATIENCE;
use crate::{BATCH_ROWS, Result};

/// Each batch stores the jobs so far, in order to count each once.
const MOST_JOBS_COUNTED: usize = 5_000;

/// The dead letters that a dry run has found in a group.
#[derive(Default)]
pub(super) struct Counted {
    pub(super) jobs: BTreeSet<JobId>,
    pub(super) runs: u64,
    /// It ran out of time, so there may be more.
    pub(super) truncated: bool,
}

impl Session {
    pub(super) async fn count_group(&mut self, bulk: &Bulk, group: &str, at: Time) -> Result<Counted> {
        let (began, mut counted, mut reached) = (Instant::now(), Counted::default(), None);
        loop {
            let found = self.selected_in_group((bulk, group), at, reached, 2 * SCAN_ROWS).await?;
            counted.runs += found.items.len() as u64;
            counted.jobs.extend(found.items.into_iter().map(|(_, letter)| letter.job));
            reached = found.next;
            if reached.is_none() || began.elapsed() >= PAGE_PATIENCE {
                return Ok(Counted { truncated: reached.is_some(), ..counted });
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
        let mut found = self.session.selected_in_group((bulk, group), at, progress.last_run.take(), BATCH_ROWS).await?;
        if found.items.len() > room {
            found.items.truncate(room);
            found.next = found.items.last().map(|(position, _)| position.clone());
        }
        for (_, letter) in found.items {
            if progress.job_hashes.len() < MOST_JOBS_COUNTED {
                progress.job_hashes.insert(xxh3_64(letter.job.to_string().as_bytes()));
            }
            let JobId { line, name } = letter.job;
            progress.requests.push(self.ask(bulk, action, line, Some(name), Some(letter.key)).await?);
        }
        progress.jobs = progress.job_hashes.len() as u64;
        (progress.has_seen_all, progress.last_run) = (found.next.is_none(), found.next);
        Ok(())
    }
}
