//! `tickline_bulk_actions`. An action goes on batch by batch, and any process may take the next one.

mod batch;
mod group;

use std::time::Instant;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::mysql::MySqlRow;
use tickline_core::Time;
use tickline_core::selection::{Bulk, rest_after};
use tickline_core::vocabulary::Word;
use utoipa::ToSchema;

use self::batch::Progress;
use crate::admin::Writing;
use crate::db::{Named, Session, Sql, sql};
use crate::queries::{Lines, Slice};
use crate::{BATCH_ROWS, Result, Store};

/// How many jobs a dry run names.
const SAMPLE: usize = 20;
const RUNNING: &str = "running";
const DONE: &str = "done";
const STOPPED: &str = "stopped";

/// An action on many jobs, and how far it has come.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BulkAction {
    /// Null for a dry run.
    pub id: Option<u64>,
    /// `pause`, `resume`, `run`, `cancel`, `replay` or `discard`.
    pub action: String,
    /// Which jobs it is for, in words.
    pub selection: String,
    /// `running`, `done`, `stopped` or `dry_run`.
    pub state: String,
    /// How many jobs it has paused or resumed, or made requests for. In a dry run, how many it would.
    pub jobs: u64,
    /// How many runs those requests have touched. In a dry run, how many the jobs have for it.
    pub runs: u64,
    /// How many jobs are locked by another transaction, or how many requests a scanner has yet to carry out.
    pub waiting: u64,
    /// How many requests were refused.
    pub refused: u64,
    /// Why the first of those was.
    pub refusal: Option<String>,
    /// Until it is done: the last job that it has looked at, as `line/name`.
    pub reached: Option<String>,
    /// In a dry run: the first 20 jobs, as `line/name`.
    pub sample: Option<Vec<String>>,
    /// Only in a dry run for a group that ran out of time: there may be more jobs and runs than it counted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    pub note: Option<String>,
    pub requested_by: String,
    pub requested_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
}

/// A row of the table.
struct Stored {
    id: u64,
    bulk: Bulk,
    progress: Progress,
    state: String,
    requested_by: String,
    requested_at: Time,
    finished_at: Option<Time>,
}

impl Stored {
    fn new(bulk: &Bulk, by: &str, now: Time) -> Self {
        Self {
            id: 0,
            bulk: bulk.clone(),
            progress: Progress::default(),
            state: RUNNING.to_owned(),
            requested_by: by.to_owned(),
            requested_at: now,
            finished_at: None,
        }
    }

    fn read(row: &MySqlRow) -> Result<Self> {
        Ok(Self {
            id: row.named("id")?,
            bulk: row.named::<sqlx::types::Json<_>>("wanted")?.0,
            progress: row.named::<sqlx::types::Json<_>>("progress")?.0,
            state: row.named("state")?,
            requested_by: row.named("requested_by")?,
            requested_at: row.named("requested_at")?,
            finished_at: row.named("finished_at")?,
        })
    }

    fn shown(self) -> BulkAction {
        let Self { id, bulk, progress, state, requested_by, requested_at, finished_at } = self;
        BulkAction {
            id: Some(id),
            action: bulk.verb.as_str().to_owned(),
            selection: match &bulk.group {
                // Its id comes from errors' text, which some who read this are denied.
                Some(_) => format!("{}, one group of errors", bulk.selection),
                None => bulk.selection.to_string(),
            },
            jobs: progress.jobs,
            runs: progress.runs,
            waiting: (progress.locked.len() + progress.requests.len()) as u64,
            refused: progress.refused,
            refusal: progress.refusal,
            reached: progress.after.filter(|_| state != DONE).map(|(line, name)| format!("{line}/{name}")),
            sample: None,
            truncated: false,
            note: bulk.note,
            state,
            requested_by,
            requested_at,
            finished_at,
        }
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("a record has only text for keys")
}

impl Session {
    /// `condition` may end in further clauses.
    async fn bulk_actions(&mut self, condition: Sql) -> Result<Vec<Stored>> {
        self.map(sql!("SELECT * FROM tickline_bulk_actions WHERE {}", condition), Stored::read).await
    }

    /// As it is shown, with what has become of its requests since its last batch.
    async fn show_bulk_action(&mut self, mut stored: Stored) -> Result<BulkAction> {
        self.count_outcomes(&mut stored.progress).await?;
        if stored.state == RUNNING && stored.progress.is_finished() {
            DONE.clone_into(&mut stored.state);
            stored.finished_at = stored.progress.last_outcome_at;
        }
        Ok(stored.shown())
    }
}

impl Store {
    /// What an action would do now.
    pub async fn dry_run(&self, bulk: &Bulk, by: &str, now: Time) -> Result<BulkAction> {
        let mut session = self.session().await?;
        let (mut sample, mut after, mut truncated) = (Vec::new(), None, false);
        let (jobs, runs) = match &bulk.group {
            Some(group) => {
                let counted = session.count_group(bulk, group, now).await?;
                sample.extend(counted.jobs.iter().take(SAMPLE).map(ToString::to_string));
                truncated = counted.truncated;
                (counted.jobs.len() as u64, counted.runs)
            }
            None => session.count_targets(bulk, now).await?,
        };
        let wanted = jobs.min(SAMPLE as u64) as usize;
        while sample.len() < wanted {
            let Slice { items, next } = session.targets(bulk, now, after, wanted - sample.len()).await?;
            sample.extend(items.iter().map(ToString::to_string));
            after = next;
            if after.is_none() {
                break;
            }
        }
        let sample = Some(sample);
        Ok(BulkAction {
            id: None,
            state: "dry_run".to_owned(),
            jobs,
            runs,
            sample,
            truncated,
            ..Stored::new(bulk, by, now).shown()
        })
    }

    /// `None` also for one that reaches beyond `lines`.
    pub async fn bulk_action(&self, id: u64, lines: Lines<'_>) -> Result<Option<BulkAction>> {
        let mut session = self.session().await?;
        match session.bulk_actions(sql!("id = {}", id)).await?.pop().filter(|one| one.bulk.selection.is_within(lines)) {
            Some(stored) => session.show_bulk_action(stored).await.map(Some),
            None => Ok(None),
        }
    }

    /// Those that keep within `lines`, the latest first.
    pub async fn list_bulk_actions(
        &self,
        lines: Lines<'_>,
        mut before: Option<u64>,
        limit: usize,
    ) -> Result<Slice<BulkAction, u64>> {
        let (mut session, mut found) = (self.session().await?, Vec::new());
        loop {
            let next = sql!("id < {} ORDER BY id DESC LIMIT {}", before.unwrap_or(u64::MAX), BATCH_ROWS);
            let next = session.bulk_actions(next).await?;
            before = next.get(BATCH_ROWS - 1).map(|last| last.id);
            found.extend(next.into_iter().filter(|one| one.bulk.selection.is_within(lines)));
            if before.is_none() || found.len() > limit {
                break;
            }
        }
        let (page, mut items) = (Slice::of(found, limit, |one| one.id), Vec::new());
        for stored in page.items {
            items.push(session.show_bulk_action(stored).await?);
        }
        Ok(Slice { items, next: page.next })
    }

    /// The oldest first.
    pub async fn unfinished_bulk_actions(&self) -> Result<Vec<u64>> {
        let select = "SELECT id FROM tickline_bulk_actions FORCE INDEX (by_end) WHERE finished_at IS NULL ORDER BY id";
        self.session().await?.values(select).await
    }

    /// Does an action's next batch, unless it rests, has ended, or is in another process's hands.
    pub async fn continue_bulk_action(&self, id: u64, now: Time) -> Result<()> {
        let mut writing = self.write_as("").await?;
        let is_due = sql!("id = {} AND finished_at IS NULL AND rests_until <= {} FOR UPDATE SKIP LOCKED", id, now);
        if let Some(mut stored) = writing.session.bulk_actions(is_due).await?.pop() {
            writing.by.clone_from(&stored.requested_by);
            writing.advance(&mut stored, now).await?;
        }
        writing.session.commit().await
    }
}

impl Writing {
    /// Stores an action, and does its first batch.
    pub async fn start_bulk_action(&mut self, bulk: &Bulk, now: Time) -> Result<BulkAction> {
        let insert = sql!(
            "INSERT INTO tickline_bulk_actions (wanted, progress, state, requested_by, requested_at, rests_until) \
             VALUES ({}, {}, {}, {}, {}, {})",
            json(bulk),
            json(&Progress::default()),
            RUNNING,
            self.by,
            now,
            now
        );
        self.session.execute(insert).await?;
        let inserted = self.session.bulk_actions(sql!("id = LAST_INSERT_ID()")).await?.pop();
        let mut stored = inserted.ok_or(sqlx::Error::RowNotFound)?;
        self.advance(&mut stored, now).await?;
        Ok(stored.shown())
    }

    /// Has an action do no further batch. `None` if it had ended, or had nothing left to do but wait for a scanner.
    pub async fn stop_bulk_action(&mut self, id: u64, now: Time) -> Result<Option<BulkAction>> {
        let running = self.session.bulk_actions(sql!("id = {} AND finished_at IS NULL FOR UPDATE", id)).await?.pop();
        let Some(mut stored) = running.filter(|stored| stored.progress.has_jobs_left()) else { return Ok(None) };
        (stored.state, stored.finished_at) = (STOPPED.to_owned(), Some(now));
        self.save_bulk_action(&stored, now).await?;
        self.session.show_bulk_action(stored).await.map(Some)
    }

    async fn advance(&mut self, stored: &mut Stored, now: Time) -> Result<()> {
        let began = Instant::now();
        self.next_batch(&stored.bulk, stored.requested_at, &mut stored.progress).await?;
        if stored.progress.is_finished() {
            let finished_at = stored.progress.last_outcome_at.unwrap_or(now);
            (stored.state, stored.finished_at) = (DONE.to_owned(), Some(finished_at));
        }
        let took = began.elapsed();
        self.save_bulk_action(stored, now + took + rest_after(took)).await
    }

    async fn save_bulk_action(&mut self, stored: &Stored, rests_until: Time) -> Result<()> {
        let update = sql!(
            "UPDATE tickline_bulk_actions SET progress = {}, state = {}, finished_at = {}, rests_until = {} WHERE id = {}",
            json(&stored.progress),
            stored.state,
            stored.finished_at,
            rests_until,
            stored.id
        );
        self.session.execute(update).await.map(drop)
    }
}
