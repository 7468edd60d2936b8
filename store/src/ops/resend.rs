//! Sends the runs again that never reached the gate.

use chrono::TimeDelta;
use tickline_core::Time;
use tickline_core::gate::Standing;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Reason, State};

use super::gate::CurrentJobs;
use super::plan::outbound;
use crate::{Outbound, Result, Store, keep_a_batch_of};

/// Runs that were released in bulk look overdue until their results come, which most have by this long after that.
const RESULTS_WITHIN: TimeDelta = TimeDelta::seconds(2);

/// What became of overdue runs.
#[derive(Debug, Default)]
pub struct Resent {
    /// To be published to the delay buckets again.
    pub outbound: Vec<Outbound>,
    /// The jobs that must be planned again before their runs can pass the gate.
    pub changed: Vec<String>,
    /// Runs whose job is gone.
    pub ended: Vec<Run>,
}

impl Store {
    /// The first `limit` of a line's `sent` runs that should have passed the gate by now.
    pub async fn overdue(&self, line: &str, limit: usize, now: Time) -> Result<Vec<String>> {
        let mut session = self.uncommitted_reads().await?;
        let until = if session.has_bulk_releases(line).await? { now - RESULTS_WITHIN } else { now };
        session.due_keys(line, State::Sent, until, limit).await
    }

    /// Sends overdue runs again. They keep their delivery, so that the first record to reach the gate wins.
    pub async fn resend(&self, line: &str, keys: &[String], now: Time) -> Result<Resent> {
        let mut session = self.begin().await?;
        let mut runs = session.try_lock_runs(keys).await?;
        runs.retain(|run| run.state == State::Sent && run.due_at.is_some_and(|at| at <= now));
        keep_a_batch_of(&mut runs, |run| run.bytes as usize);
        let all: Vec<&Run> = runs.iter().collect();
        let jobs = CurrentJobs::read(&mut session, line, &all).await?;
        let versions = session.versions_of(line, &all, true).await?;
        let mut resent = Resent::default();
        for run in &mut runs {
            run.waits += 1;
            run.send(now);
            match (jobs.standing(run), versions.of(run)) {
                (Standing::Gone, _) => run.end(State::Cancelled, Some(Reason::JobDeleted), now),
                (Standing::Changed, _) => resent.changed.push(run.job.name.clone()),
                (Standing::Current, Some(version)) => resent.outbound.push(outbound(version, run)),
                (Standing::Current, None) => run.end(State::Failed, Some(Reason::JobInvalid), now),
            }
        }
        session.size_logs(line, &mut resent.outbound).await?;
        session.save_runs(&runs).await?;
        session.commit().await?;
        resent.ended = runs.into_iter().filter(|run| run.state.is_final()).collect();
        Ok(resent)
    }
}
