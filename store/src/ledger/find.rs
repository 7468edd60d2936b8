//! Finds runs without locking them: by job, by parent, or by state. Each way has its index.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;

use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::fan_out::Tally;
use tickline_core::heartbeat::Held;
use tickline_core::request::Request;
use tickline_core::run::Run;
use tickline_core::vocabulary::State;

use super::row::{self, COLUMNS};
use crate::db::{Named, Raw, Session, Sql, by_name, list, sql, unions};
use crate::{BATCH_ROWS, Result};

/// The opposite of [`Run::is_withdrawn`]. One edit can withdraw any number of runs, so a `LIMIT` must come after this.
pub(super) const NOT_WITHDRAWN: Raw = Raw("(state <> 'cancelled' OR committed OR replayed OR COALESCE(reason, '') \
    NOT IN ('job_changed', 'job_paused', 'job_deleted', 'job_invalid', 'non_working_day'))");

/// Which of a job's occurrences are wanted. The children of fan-outs are not among them.
#[derive(Clone)]
pub(crate) enum Filter {
    All,
    Unreleased,
    /// Released, and nothing would be woken by its end.
    Unwatched,
    /// Not in the delay buckets.
    NotSent,
    /// Released, or with a fire time up to this and not in the delay buckets.
    AheadOf(Time),
    /// Waiting, never released, and with a release time up to this.
    QueuedBy(Time),
    /// Planned from the schedule, and neither withdrawn nor skipped on request.
    Scheduled,
    /// With a fire time up to this, and not withdrawn.
    FiredBy(Time),
    /// With a fire time up to this, and started.
    StartedFor(Time),
    /// With a fire time from this on, and waiting in MySQL.
    WaitingFrom(Time),
    /// With a fire time from this on, and ended for its parents' sake.
    BlockedFrom(Time),
    /// With a fire time in this range, and not yet told to stop.
    Stoppable(RangeInclusive<Time>),
    /// Released before this, and claimed by no worker. A sharded occurrence's first shard stands for it.
    UnclaimedSince(Time),
}

impl Filter {
    fn condition(&self) -> Sql {
        let own = match self {
            Self::All => sql!("TRUE"),
            Self::Unreleased => sql!("NOT committed"),
            Self::Unwatched => sql!("committed AND NOT settles"),
            Self::NotSent => sql!("state <> 'sent'"),
            Self::AheadOf(at) => sql!("(committed OR (fire_at <= {} AND state <> 'sent'))", at),
            // Not only those that say `overlap`: admission may be writing that just now, and a lock waits for it.
            Self::QueuedBy(at) => sql!("state = 'waiting' AND NOT committed AND release_at <= {}", at),
            Self::Scheduled => sql!("source = 'schedule' AND NOT reason <=> 'skip_requested' AND {}", NOT_WITHDRAWN),
            Self::FiredBy(at) => sql!("fire_at <= {} AND {}", at, NOT_WITHDRAWN),
            Self::StartedFor(at) => sql!("fire_at <= {} AND started_at IS NOT NULL", at),
            Self::WaitingFrom(at) => sql!("fire_at >= {} AND state = 'waiting'", at),
            Self::BlockedFrom(at) => {
                let reasons = Raw("('parent_failed', 'parent_cancelled', 'parent_not_run', 'condition_not_met')");
                sql!("fire_at >= {} AND reason IN {}", at, reasons)
            }
            Self::Stoppable(times) => {
                sql!("fire_at BETWEEN {} AND {} AND stopping IS NULL", times.start(), times.end())
            }
            Self::UnclaimedSince(at) => {
                return sql!(
                    "state = 'released' AND due_at < {} AND (kind = 'job' OR (kind = 'shard' AND shard = 0))",
                    at
                );
            }
        };
        sql!("kind = 'job' AND {}", own)
    }
}

/// Where a slow walk over a line's runs goes on. Those that wait with no time to be looked at come first.
#[derive(Clone, Debug)]
pub struct RunCursor(Option<Time>, String);

/// Selects `columns` of the open or the ended runs of the jobs `names`. `rest` is a condition and further clauses.
fn by_job(columns: Raw, line: &str, names: Sql, is_open: bool, rest: Sql) -> Sql {
    let from = sql!("FROM tickline_runs FORCE INDEX (by_job) WHERE line = {} AND name IN {}", line, names);
    sql!("SELECT {} {} AND is_open = {} AND {}", columns, from, is_open, rest)
}

fn of_job(columns: Raw, job: &JobId, is_open: bool, rest: Sql) -> Sql {
    by_job(columns, &job.line, sql!("({})", job.name), is_open, rest)
}

fn children(columns: Raw, parent: &Run, is_open: bool, rest: Sql) -> Sql {
    of_job(
        columns,
        &parent.job,
        is_open,
        sql!("fire_at = {} AND parent_key = {} AND {}", parent.fire_at, parent.key, rest),
    )
}

impl Session {
    pub(crate) async fn open_runs(&mut self, line: &str, names: &[&str], filter: Filter) -> Result<Vec<Run>> {
        self.map_in(names, |names| by_job(COLUMNS, line, names, true, filter.condition()), row::read).await
    }

    pub(crate) async fn open_keys(&mut self, line: &str, names: &[&str], filter: Filter) -> Result<Vec<String>> {
        let select = |names| by_job(Raw("run_key"), line, names, true, filter.condition());
        self.map_in(names, select, |row| row.named("run_key")).await
    }

    /// The earliest first.
    pub(crate) async fn first_open_keys(&mut self, job: &JobId, filter: Filter, limit: usize) -> Result<Vec<String>> {
        let rest = sql!("{} ORDER BY fire_at LIMIT {}", filter.condition(), limit);
        self.values(of_job(Raw("run_key"), job, true, rest)).await
    }

    /// The latest first.
    pub(crate) async fn last_ended_runs(&mut self, job: &JobId, filter: Filter, limit: usize) -> Result<Vec<Run>> {
        let rest = sql!("{} ORDER BY fire_at DESC LIMIT {}", filter.condition(), limit);
        self.map(of_job(COLUMNS, job, false, rest), row::read).await
    }

    /// The open runs and then the last few that have ended, so that one which ends meanwhile is seen all the same.
    pub(crate) async fn recent_runs(&mut self, job: &JobId, filter: Filter) -> Result<Vec<Run>> {
        let mut runs = self.open_runs(&job.line, &[&job.name], filter.clone()).await?;
        runs.append(&mut self.last_ended_runs(job, filter, 20).await?);
        Ok(runs)
    }

    /// Those of the jobs whose last ended runs show that the row was deleted while it had the given version.
    pub(crate) async fn seen_deleted(&mut self, jobs: &[(&JobId, u32)]) -> Result<HashSet<String>> {
        let select = |(job, version): &(&JobId, u32)| {
            // The limit is on the rows that are read, as an occurrence can have any number of children.
            let last = sql!("TRUE ORDER BY fire_at DESC LIMIT 200");
            let last = of_job(Raw("name, version, reason, source, kind"), job, false, last);
            let withdrawn = Raw("reason = 'job_deleted' AND source = 'schedule' AND kind = 'job'");
            sql!("SELECT name FROM ({}) r WHERE {} AND version = {} LIMIT 1", last, withdrawn, version)
        };
        let mut names = HashSet::new();
        for statement in unions(jobs.iter().map(select)) {
            names.extend(self.values::<String>(statement).await?);
        }
        Ok(names)
    }

    /// Of the runs that a job has for one fire time, the one that was asked for last.
    pub(crate) async fn last_run_for(&mut self, job: &JobId, fire_at: Time) -> Result<Option<Run>> {
        let mut runs = Vec::new();
        // The open ones first, so that one which ends meanwhile is seen all the same.
        for is_open in [true, false] {
            let rest = sql!("fire_at = {} AND kind = 'job' AND skipped_until IS NULL AND {}", fire_at, NOT_WITHDRAWN);
            runs.append(&mut self.map(of_job(COLUMNS, job, is_open, rest), row::read).await?);
        }
        Ok(runs.into_iter().max_by_key(|run| run.release_at))
    }

    /// Those of `names` that have an open run of any kind.
    pub(crate) async fn busy_jobs(&mut self, line: &str, names: &[&str]) -> Result<HashSet<String>> {
        let select = |names| by_job(Raw("name"), line, names, true, sql!("TRUE"));
        self.map_in(names, select, |row| row.named("name")).await
    }

    /// The open occurrences of each of these jobs, earliest first: all of them, or at least the first `each`. Also
    /// the names of the jobs that may have more.
    pub(crate) async fn fronts(
        &mut self,
        line: &str,
        names: &[&str],
        filter: Filter,
        each: usize,
    ) -> Result<(Vec<Run>, HashSet<String>)> {
        let names: Vec<&str> = names.iter().copied().collect::<BTreeSet<_>>().into_iter().collect();
        let (mut runs, mut cut) = (Vec::new(), HashSet::new());
        for names in names.chunks(BATCH_ROWS) {
            // Few jobs have a queue, so one statement usually does for all.
            let (most, condition) = (names.len() * each + 1, filter.condition());
            let select = by_job(COLUMNS, line, list(names), true, sql!("{} LIMIT {}", condition, most));
            let mut all = if names.len() > 1 { self.map(select, row::read).await? } else { Vec::new() };
            if names.len() > 1 && all.len() < most {
                runs.append(&mut all);
                continue;
            }
            for name in names {
                let rest = sql!("{} ORDER BY fire_at, run_key LIMIT {}", condition, each);
                let mut front = self.map(by_job(COLUMNS, line, list([name]), true, rest), row::read).await?;
                cut.extend((front.len() == each).then(|| (*name).to_owned()));
                runs.append(&mut front);
            }
        }
        runs.sort_by(|a, b| (&a.job, a.fire_at, &a.key).cmp(&(&b.job, b.fire_at, &b.key)));
        Ok((runs, cut))
    }

    /// The keys of a batch of these jobs' runs that wait, and need their job.
    pub(crate) async fn waiting_keys(&mut self, line: &str, names: &[&str]) -> Result<Vec<String>> {
        let rest = sql!("state = 'waiting' AND NOT replayed LIMIT {}", BATCH_ROWS);
        self.map_in(names, |names| by_job(Raw("run_key"), line, names, true, rest.clone()), |row| row.named("run_key"))
            .await
    }

    /// The keys of a parent's open children that have not been told to stop.
    pub(crate) async fn stoppable_children(&mut self, parent: &Run, limit: usize) -> Result<Vec<String>> {
        self.values(children(Raw("run_key"), parent, true, sql!("stopping IS NULL LIMIT {}", limit))).await
    }

    pub(crate) async fn unsuccessful_children(&mut self, parent: &Run) -> Result<Vec<String>> {
        self.values(children(Raw("run_key"), parent, false, sql!("state IN ('failed', 'cancelled', 'skipped')"))).await
    }

    /// How a parent's children have ended, once all have.
    pub(crate) async fn tally_children(&mut self, parent: &Run) -> Result<Option<Tally>> {
        if self.value::<bool>(children(Raw("1"), parent, true, sql!("TRUE LIMIT 1"))).await?.is_some() {
            return Ok(None);
        }
        let columns = Raw("kind, state, reason, COUNT(*) AS runs, MAX(finished_at) AS last_end");
        let mut tally = Tally::default();
        for row in self.fetch(children(columns, parent, false, sql!("TRUE GROUP BY kind, state, reason"))).await? {
            tally.add(row.word("kind")?, row.word("state")?, row.word_or_null("reason")?, row.named("runs")?);
            tally.last_end = tally.last_end.max(row.named("last_end")?);
        }
        Ok(Some(tally))
    }

    /// The keys of a line's runs in `state` that are due by `until`, earliest first.
    pub(crate) async fn due_keys(
        &mut self,
        line: &str,
        state: State,
        until: Time,
        limit: usize,
    ) -> Result<Vec<String>> {
        self.values(by_state(sql!("run_key"), line, state, sql!("due_at <= {}", until), limit)).await
    }

    /// Each run that a worker of the line has claimed.
    pub(crate) async fn held_runs(&mut self, line: &str) -> Result<Vec<Held>> {
        let select = sql!(
            "SELECT run_key AS `key`, COALESCE(worker, '') AS worker, due_at AS since, stopping IS NOT NULL AS stopping \
             FROM tickline_runs FORCE INDEX (by_state) WHERE state IN ('queued', 'running') AND line = {}",
            line
        );
        self.map(select, by_name!(Held { key, worker, since, stopping })).await
    }

    /// The keys of a batch of the dead letters that a request is for.
    pub(crate) async fn dead_letters(
        &mut self,
        request: &Request,
        of_valid_jobs: bool,
        now: Time,
    ) -> Result<Vec<String>> {
        // An invalid job that has been edited may be valid by the time that it is planned.
        let valid = "(SELECT j.state <> 'invalid' OR j.scan_at IS NOT NULL FROM tickline_jobs j \
                     WHERE j.line = r.line AND j.name = r.name)";
        let times = request.fire_times(now);
        // Only those that had failed when the request was made, or one that fails again would be retried for ever.
        let condition = sql!(
            "kind = 'job' AND NOT discarded AND release_at <= {} AND finished_at <= {} AND fire_at BETWEEN {} AND {} \
             AND {} AND {}",
            request.requested_at,
            request.requested_at,
            times.start(),
            times.end(),
            request.name.as_ref().map_or(sql!("TRUE"), |name| sql!("name = {}", name)),
            Raw(if of_valid_jobs { valid } else { "TRUE" })
        );
        self.values(by_state(sql!("run_key"), &request.line, State::Failed, condition, BATCH_ROWS)).await
    }

    /// Of a line's next runs in `state`, the keys of those that need their job and have none.
    pub(crate) async fn orphans(
        &mut self,
        line: &str,
        state: State,
        after: &mut Option<RunCursor>,
    ) -> Result<Vec<String>> {
        let is_orphan =
            sql!("NOT replayed AND (SELECT 1 FROM tickline_jobs j WHERE j.line = r.line AND j.name = r.name) IS NULL");
        self.walk(line, state, is_orphan, after).await
    }

    /// Of a line's next unclaimed runs, the keys of those that expired before `deadline`.
    pub(crate) async fn expired(
        &mut self,
        line: &str,
        deadline: Time,
        after: &mut Option<RunCursor>,
    ) -> Result<Vec<String>> {
        self.walk(line, State::Released, sql!("expires_at < {}", deadline), after).await
    }

    /// Looks at one batch, however few meet `condition`. Moves `after` on, and back to the start at the end.
    async fn walk(
        &mut self,
        line: &str,
        state: State,
        condition: Sql,
        after: &mut Option<RunCursor>,
    ) -> Result<Vec<String>> {
        let further = match after.take() {
            None => sql!("TRUE"),
            Some(RunCursor(None, key)) => sql!("(due_at IS NOT NULL OR (due_at IS NULL AND run_key > {}))", key),
            Some(RunCursor(at, key)) => sql!("(due_at > {} OR (due_at = {} AND run_key > {}))", at, at, key),
        };
        let select =
            by_state(sql!("due_at, run_key, ({}) IS TRUE AS meets", condition), line, state, further, BATCH_ROWS);
        let next: Vec<(Option<Time>, String, bool)> = self.map(select, by_name!(due_at, run_key, meets)).await?;
        *after = next.get(BATCH_ROWS - 1).map(|(due_at, key, _)| RunCursor(*due_at, key.clone()));
        Ok(next.into_iter().filter_map(|(_, key, meets)| meets.then_some(key)).collect())
    }

    /// The checkpoints of those runs that have one.
    pub(crate) async fn checkpoints(&mut self, runs: &[&Run]) -> Result<HashMap<String, String>> {
        let keys = super::keys(runs.iter().copied().filter(|run| run.checkpoint_bytes > 0));
        let select = |keys| sql!("SELECT run_key, checkpoint FROM tickline_runs WHERE run_key IN {}", keys);
        self.map_in(&keys, select, by_name!(run_key, checkpoint)).await
    }

    /// The results of those runs that have one.
    pub(crate) async fn results(&mut self, keys: &[impl AsRef<str>]) -> Result<HashMap<String, String>> {
        let select =
            |keys| sql!("SELECT run_key, result FROM tickline_runs WHERE run_key IN {} AND result IS NOT NULL", keys);
        self.map_in(keys, select, by_name!(run_key, result)).await
    }
}

/// Selects `columns` of the first runs of a line in `state` that meet `condition`. The table is called `r`.
fn by_state(columns: Sql, line: &str, state: State, condition: Sql, limit: usize) -> Sql {
    let from = sql!("FROM tickline_runs r FORCE INDEX (by_state) WHERE state = {} AND line = {}", state, line);
    sql!("SELECT {} {} AND {} ORDER BY due_at, run_key LIMIT {}", columns, from, condition, limit)
}
