//! `tickline_watched_jobs`: which jobs have a deadline or export metrics.

use tickline_core::deadline::GRACE;
use tickline_core::definition::{Definition, JobId};
use tickline_core::plan::JobRow;
use tickline_core::{Time, duration};

use super::any;
use crate::db::{Raw, Session, Sql, by_name, sql};
use crate::{BATCH_ROWS, Result};

pub(crate) fn is_watched(job: &Definition) -> bool {
    job.deadline.is_some() || job.metrics
}

pub(super) fn deadline_of(job: &Definition) -> Option<chrono::TimeDelta> {
    duration::parse(job.deadline.as_deref()?).ok()
}

impl Session {
    /// Notes edits of jobs that are watched or were, each with its first fire time if that is known.
    ///
    /// A job that gets a deadline answers for the occurrences whose deadline is still ahead at the edit.
    pub(crate) async fn note_watched_jobs(&mut self, mut jobs: Vec<(&JobRow, Option<Time>)>, now: Time) -> Result<()> {
        jobs.sort_by_key(|(job, _)| &job.id);
        let row = |(job, first): &(&JobRow, Option<Time>)| {
            let edited_at = job.status.scan_at.map_or(now, |at| at.min(now));
            let deadline = deadline_of(&job.definition);
            let from = deadline.map(|deadline| (edited_at - deadline).max(Time::UNIX_EPOCH));
            let due_at = first.zip(deadline).map(|(first, deadline)| first + deadline + GRACE);
            // A step's times are its ancestors', which the first verdict reads.
            let due_at = due_at.or(deadline.and(job.definition.depends_on.as_ref()).map(|_| now));
            sql!("({},{},{},{},{},{})", job.id.line, job.id.name, edited_at, from, due_at, deadline.map(|_| now))
        };
        let head = Raw("INSERT INTO tickline_watched_jobs (line, name, edited_at, judge_from, due_at, poll_at)");
        let tail = Raw("ON DUPLICATE KEY UPDATE edits = edits + 1, edited_at = VALUES(edited_at), \
            judge_from = IF(VALUES(judge_from) IS NULL, NULL, COALESCE(judge_from, VALUES(judge_from))), \
            due_at = COALESCE(LEAST(due_at, VALUES(due_at)), due_at, VALUES(due_at)), poll_at = VALUES(poll_at)");
        self.insert(head, jobs.iter().map(row).collect(), tail).await
    }

    /// Removes a batch of the rows that meet `range`, and whose job is gone or no longer watched.
    pub(crate) async fn forget_unwatched_jobs(&mut self, range: Sql) -> Result<()> {
        let select = sql!(
            "SELECT line, name, edits FROM tickline_watched_jobs w FORCE INDEX (PRIMARY) WHERE {} AND (SELECT \
             j.deadline IS NOT NULL OR j.metrics FROM tickline_jobs j WHERE j.line = w.line AND j.name = w.name) \
             IS NOT TRUE LIMIT {}",
            range,
            BATCH_ROWS
        );
        let rows: Vec<(String, String, u64)> = self.map(select, by_name!(line, name, edits)).await?;
        if !rows.is_empty() {
            let those = any(rows.into_iter().map(|(line, name, edits)| unedited(&JobId { line, name }, edits)));
            self.execute(sql!("DELETE w FROM tickline_watched_jobs w FORCE INDEX (PRIMARY) WHERE {}", those)).await?;
        }
        Ok(())
    }
}

/// Holds for a job's row unless the job has been edited since that was read.
pub(super) fn unedited(job: &JobId, edits: u64) -> Sql {
    sql!("(line = {} AND name = {} AND edits = {})", job.line, job.name, edits)
}
