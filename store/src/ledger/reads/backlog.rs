//! The runs that should have started by now. Line health, the gauges and the alerts all go by this.

use tickline_core::Time;
use tickline_core::vocabulary::{State, Word};

use super::lists::Group;
use crate::Result;
use crate::db::{Builder, Clauses, Session, by_name};

/// The states of a run that no handler is working on.
pub(crate) const UNSTARTED: [State; 5] = [State::Sent, State::Released, State::Queued, State::Waiting, State::Retrying];
const GROUPS_PER_STATEMENT: usize = 100;
/// Failed runs are counted among a line's latest so many failures, most of which may be children of fan-outs.
const FAILURES_LOOKED_AT: u32 = 20_000;

/// What runs are waiting for. A wait for a limit, a parent or an earlier run is as the job asks, and is no backlog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Decode)]
#[sqlx(rename_all = "lowercase")]
pub(crate) enum Lack {
    /// A dispatcher has not taken them from the delay buckets.
    Release,
    /// A dispatcher has not taken them from MySQL, or their line is paused.
    Admission,
    /// A worker with room.
    Worker,
    /// A worker that has their handler.
    Handler,
}

/// A line's runs that lack the same thing.
#[derive(Debug)]
pub(crate) struct Backlog {
    pub(crate) line: String,
    pub(crate) lack: Lack,
    pub(crate) runs: u32,
    /// Since when the oldest has waited.
    pub(crate) since: Time,
    pub(crate) example_key: String,
}

/// How many runs a line has in two states.
pub(crate) struct Load {
    pub(crate) running: u32,
    /// As among the dead letters, a fan-out counts once.
    pub(crate) failed: u32,
}

impl Session {
    /// What has waited since `before` or longer, among the first `sample` runs of each line and state in `groups`.
    ///
    /// Each resend and each hand-back moves a run's `due_at` on, so the index alone would never show it as late.
    pub(crate) async fn backlogs(&mut self, groups: &[Group], sample: u32, before: Time) -> Result<Vec<Backlog>> {
        let mut backlogs = Vec::new();
        for groups in groups.chunks(GROUPS_PER_STATEMENT) {
            let mut select = Builder::new(
                "SELECT line, lack, CAST(COUNT(*) AS UNSIGNED) AS runs, MIN(since) AS since, MIN(run_key) AS example_key \
                 FROM (SELECT line, run_key, \
                   CASE WHEN waiting_since IS NOT NULL OR reason = 'no_handler' THEN 'handler' \
                     WHEN state IN ('released', 'queued') OR reason IN ('worker_busy', 'no_worker') THEN 'worker' \
                     WHEN state = 'sent' THEN 'release' ELSE 'admission' END AS lack, \
                   COALESCE(waiting_since, CASE WHEN state = 'sent' THEN release_at \
                     WHEN reason IN ('no_handler', 'worker_busy', 'no_worker') THEN COALESCE(released_at, release_at) \
                     ELSE due_at END) AS since FROM (",
            );
            // A run that waits in its queue has no time to be looked at.
            let timed = groups.iter().map(|group| (group, " AND due_at IS NOT NULL ORDER BY due_at LIMIT "));
            let waiting = groups.iter().filter(|group| group.state == State::Waiting);
            let heads: Vec<_> = timed.chain(waiting.map(|group| (group, " AND due_at IS NULL LIMIT "))).collect();
            select.union(&heads, |head, (Group { line, state }, rest)| {
                head.push("SELECT line, run_key, state, reason, release_at, released_at, waiting_since, due_at")
                    .bind(" FROM tickline_runs FORCE INDEX (by_state) WHERE state = ", state.as_str())
                    .bind(" AND line = ", line)
                    .bind(rest, sample);
            });
            select.bind(") heads) waits WHERE waits.since <= ", before).push(" GROUP BY line, lack");
            backlogs.append(
                &mut self.map(select.build(), by_name!(Backlog { line, lack, runs, since, example_key })).await?,
            );
        }
        Ok(backlogs)
    }

    /// How many runs went to workers before `before` and have not started, counted no further than `cap`.
    pub(crate) async fn count_unstarted(&mut self, line: &str, before: Time, cap: u32) -> Result<u32> {
        let select = sqlx::query(
            "SELECT CAST(COUNT(*) AS UNSIGNED) FROM (SELECT 1 FROM tickline_runs FORCE INDEX (by_state) \
             WHERE state IN ('released', 'queued') AND line = ? AND due_at < ? LIMIT ?) unstarted",
        );
        Ok(self.value(select.bind(line).bind(before).bind(cap)).await?.unwrap_or(0))
    }

    /// Each count stops at `cap`.
    pub(crate) async fn load(&mut self, line: &str, cap: u32) -> Result<Load> {
        let select = sqlx::query(
            "SELECT CAST(COUNT(*) AS UNSIGNED) FROM (SELECT 1 FROM tickline_runs FORCE INDEX (by_state) \
             WHERE state = 'running' AND line = ? LIMIT ?) out_now",
        );
        let running = self.value(select.bind(line).bind(cap)).await?.unwrap_or(0);
        // The server reads all of a derived table, so a long look is only taken when a short one does not tell.
        let mut latest = cap.max(1);
        loop {
            let select = sqlx::query(
                "SELECT CAST(COUNT(*) AS UNSIGNED), CAST(COUNT(IF(kind = 'job' AND NOT discarded, 1, NULL)) AS UNSIGNED) \
                 FROM (SELECT kind, discarded FROM tickline_runs FORCE INDEX (by_state) \
                 WHERE state = 'failed' AND line = ? ORDER BY due_at DESC LIMIT ?) latest",
            );
            let (seen, failed): (u32, u32) = self.one(select.bind(line).bind(latest)).await?;
            if failed >= cap || seen < latest || latest >= FAILURES_LOOKED_AT {
                return Ok(Load { running, failed: failed.min(cap) });
            }
            latest = (latest * 4).min(FAILURES_LOOKED_AT);
        }
    }
}
