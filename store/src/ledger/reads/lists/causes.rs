//! Dead letters by the way in which they failed. No column holds that, so it is worked out from each one's error.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Instant;

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::mysql::MySqlRow;
use tickline_core::definition::JobId;
use tickline_core::selection::Bulk;
use tickline_core::vocabulary::State;
use tickline_core::{Time, failure};
use utoipa::ToSchema;
use xxhash_rust::xxh3::xxh3_64;

use super::by_change::Listing;
use super::{CLOCK_SLACK, RunFilter, RunPosition, RunSummary};
use crate::db::{Named, Raw, Session, sql};
use crate::queries::jobs::search::{PAGE_PATIENCE, all_of};
use crate::queries::{SCAN_ROWS, Slice};
use crate::{BATCH_ROWS, Result, Store};

/// Starts the id of a group that goes by the reason alone.
const BY_REASON: &str = "reason-";
const MOST_GROUPS: usize = 200;
const JOBS_NAMED: usize = 5;

/// The latest dead letters, by the way in which they failed.
#[derive(Debug, Serialize, ToSchema)]
pub struct DeadLetterGroups {
    /// The 200 largest, the largest first.
    pub groups: Vec<DeadLetterGroup>,
    /// How many dead letters were looked at: the latest 5,000 at most.
    pub counted: usize,
    /// There may be more dead letters than were looked at, or there are more groups than are here.
    pub truncated: bool,
}

/// Dead letters with the same reason, and the same cause but for its numbers and ids.
#[derive(Debug, Serialize, ToSchema)]
pub struct DeadLetterGroup {
    /// Pass it as `group`, to list these or in a bulk action.
    pub id: String,
    pub reason: Option<String>,
    /// With `…` for each number or id. Null for a token that is denied payloads, whose groups go by the reason alone.
    pub cause: Option<String>,
    pub count: usize,
    pub lines: Vec<String>,
    pub job_count: usize,
    /// The five that have the most.
    pub jobs: Vec<FailingJob>,
    /// When the first of them failed.
    pub first_at: DateTime<Utc>,
    pub last_at: DateTime<Utc>,
    /// The latest of them.
    pub run_key: String,
    /// That run's whole error.
    pub error: Option<String>,
}

/// A job with dead letters in a group.
#[derive(Debug, Serialize, ToSchema)]
pub struct FailingJob {
    pub line: String,
    pub name: String,
    pub count: usize,
}

/// Whether a group's id comes from errors' text, so that to ask for it could confirm a guess at that text.
pub fn is_group_by_error(id: &str) -> bool {
    !id.starts_with(BY_REASON)
}

pub(crate) struct Letter {
    pub(crate) key: String,
    pub(crate) job: JobId,
    failed_at: Time,
    reason: Option<String>,
    error: Option<String>,
}

impl Letter {
    fn read(row: &MySqlRow) -> Result<Self> {
        let (key, failed_at) = (row.named("run_key")?, row.named("failed_at")?);
        Ok(Self { key, job: row.job_id()?, failed_at, reason: row.named("reason")?, error: row.named("error")? })
    }

    fn cause(&self) -> Option<String> {
        self.error.as_deref().map(|error| failure::pattern(&failure::cause(error)))
    }

    fn group(&self, by_error: bool) -> String {
        let reason = self.reason.as_deref().unwrap_or_default();
        match by_error {
            true => format!("{:016x}", xxh3_64(format!("{reason}\n{}", self.cause().unwrap_or_default()).as_bytes())),
            false => format!("{BY_REASON}{reason}"),
        }
    }

    fn is_in(&self, group: &str) -> bool {
        self.group(is_group_by_error(group)) == group
    }
}

impl DeadLetterGroup {
    fn of(id: String, letters: &[Letter], by_error: bool) -> Option<Self> {
        let last = letters.iter().max_by_key(|letter| (letter.failed_at, &letter.key))?;
        let mut counts = BTreeMap::<&JobId, usize>::new();
        letters.iter().for_each(|letter| *counts.entry(&letter.job).or_default() += 1);
        let mut jobs = Vec::from_iter(counts);
        jobs.sort_by_key(|(_, count)| Reverse(*count));
        let named =
            |&(job, count): &(&JobId, usize)| FailingJob { line: job.line.clone(), name: job.name.clone(), count };
        Some(Self {
            id,
            reason: last.reason.clone(),
            cause: last.cause().filter(|_| by_error),
            count: letters.len(),
            lines: BTreeSet::from_iter(jobs.iter().map(|(job, _)| &job.line)).into_iter().cloned().collect(),
            job_count: jobs.len(),
            jobs: jobs.iter().take(JOBS_NAMED).map(named).collect(),
            first_at: letters.iter().map(|letter| letter.failed_at).min()?,
            last_at: last.failed_at,
            run_key: last.key.clone(),
            error: last.error.clone().filter(|_| by_error),
        })
    }
}

impl Store {
    /// Without `by_error`, nothing in the answer depends on what handlers have written.
    pub async fn dead_letter_groups(&self, filter: &RunFilter, by_error: bool) -> Result<DeadLetterGroups> {
        let read = self.session().await?.page_of_letters(filter, None, None, SCAN_ROWS).await?;
        let (counted, mut by_id) = (read.items.len(), HashMap::<String, Vec<Letter>>::new());
        for (_, letter) in read.items {
            by_id.entry(letter.group(by_error)).or_default().push(letter);
        }
        let group = |(id, letters): (String, Vec<Letter>)| DeadLetterGroup::of(id, &letters, by_error);
        let mut groups: Vec<DeadLetterGroup> = by_id.into_iter().filter_map(group).collect();
        groups.sort_by(|a, b| (b.count, b.last_at, &b.id).cmp(&(a.count, a.last_at, &a.id)));
        let truncated = read.next.is_some() || groups.len() > MOST_GROUPS;
        groups.truncate(MOST_GROUPS);
        Ok(DeadLetterGroups { groups, counted, truncated })
    }

    /// By their last change.
    pub async fn dead_letters_in_group(
        &self,
        filter: &RunFilter,
        group: &str,
        mut reached: Option<RunPosition>,
        limit: usize,
    ) -> Result<Slice<RunSummary, RunPosition>> {
        let (began, mut session) = (Instant::now(), self.session().await?);
        let (mut found, mut stretch) = (Vec::new(), BATCH_ROWS);
        loop {
            let read = session.page_of_letters(filter, None, reached, stretch).await?;
            found.extend(read.items.into_iter().filter(|(_, letter)| letter.is_in(group)).map(|(at, _)| at));
            (reached, stretch) = (read.next, SCAN_ROWS);
            // What a short page has is worth more than a wait for the rest.
            let patience = if found.is_empty() { PAGE_PATIENCE } else { PAGE_PATIENCE / 6 };
            if reached.is_none() || found.len() > limit || began.elapsed() >= patience {
                break;
            }
        }
        let page = Slice::of(found, limit, Clone::clone);
        let keys: Vec<&str> = page.items.iter().map(|(_, key)| key.as_str()).collect();
        Ok(Slice { items: session.summaries(&keys).await?, next: page.next.or(reached) })
    }
}

impl Session {
    /// Of those that were dead letters `at` that time.
    async fn page_of_letters(
        &mut self,
        filter: &RunFilter,
        at: Option<Time>,
        before: Option<RunPosition>,
        limit: usize,
    ) -> Result<Slice<(RunPosition, Letter), RunPosition>> {
        let until = self.store.now() + CLOCK_SLACK;
        let listing = Listing { filter, states: vec![State::Failed], until, before, limit };
        let Slice { items, next } = listing.read(self).await?;
        let head = Raw("SELECT run_key, line, name, COALESCE(finished_at, fire_at) AS failed_at, reason, error \
            FROM tickline_runs FORCE INDEX (PRIMARY) WHERE state = 'failed'");
        let in_time = all_of([at.map(|at| sql!("release_at <= {} AND finished_at <= {}", at, at))]);
        let select = |keys| sql!("{} AND run_key IN {} AND {}", head, keys, in_time);
        let keys = Vec::from_iter(items.iter().map(|(_, key)| key));
        let letters: Vec<Letter> = self.map_in(&keys, select, Letter::read).await?;
        let mut letters: HashMap<String, Letter> = letters.into_iter().map(|one| (one.key.clone(), one)).collect();
        let items = items.into_iter().filter_map(|at| letters.remove(&at.1).map(|letter| (at, letter))).collect();
        Ok(Slice { items, next })
    }

    /// Those of `group` among the next `stretch` dead letters, for a bulk action that was asked for `at`.
    /// It reads as the lists do, so that the action takes what its group showed.
    pub(crate) async fn selected_in_group(
        &mut self,
        (bulk, group): (&Bulk, &str),
        at: Time,
        reached: Option<RunPosition>,
        stretch: usize,
    ) -> Result<Slice<(RunPosition, Letter), RunPosition>> {
        let (selection, from, to) = (bulk.selection.clone(), bulk.from, bulk.to);
        let filter = RunFilter { selection, from, to, dead_letters: true, ..RunFilter::default() };
        let mut page = self.page_of_letters(&filter, Some(at), reached, stretch).await?;
        page.items.retain(|(_, letter)| letter.is_in(group));
        Ok(page)
    }
}
