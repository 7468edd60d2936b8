//! `tickline_runs`, and the two tables that are written along with it.

use std::collections::{BTreeMap, HashMap};

use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::run::Run;
use tickline_core::vocabulary::State;

use crate::columns::FromRow;
use crate::session::Session;
use crate::sql::{Raw, Sql, sql};
pub(crate) use crate::table::run_columns::COLUMNS;
use crate::table::run_columns::{TIME_BYTES, Write};
use crate::{BATCH_ROWS, Result};

/// The opposite of [`Run::is_withdrawn`]. One edit can withdraw any number of runs, so a `LIMIT` must come after this.
pub(crate) const NOT_WITHDRAWN: Raw = Raw("(state <> 'cancelled' OR committed OR replayed OR COALESCE(reason, '') \
    NOT IN ('job_changed', 'job_paused', 'job_deleted', 'job_invalid', 'non_working_day'))");

/// Where a slow walk over a line's runs goes on. Those that wait with no time to be looked at come first.
#[derive(Clone, Debug)]
pub struct RunCursor(Option<Time>, String);

/// Locked runs that an operation changes, and writes back at its end.
#[derive(Default)]
pub(crate) struct Batch {
    runs: BTreeMap<String, Run>,
    /// As their rows have them.
    originals: HashMap<String, Run>,
    /// As they were locked, for those that a pass had released.
    passed: HashMap<String, Run>,
}

impl Batch {
    /// Locks those of `keys` that exist and are not in the batch yet.
    pub(crate) async fn lock(&mut self, session: &mut Session, keys: &[&str]) -> Result<()> {
        let missing: Vec<&str> = keys.iter().copied().filter(|key| !self.runs.contains_key(*key)).collect();
        let mut runs = session.runs_by_key(&missing, Raw("FOR UPDATE")).await?;
        self.originals.extend(runs.iter().map(|run| (run.key.clone(), run.clone())));
        session.apply_passes(&mut runs).await?;
        let passed = runs.iter().filter(|run| self.originals.get(&run.key).is_some_and(|row| row.state != run.state));
        self.passed.extend(passed.map(|run| (run.key.clone(), run.clone())));
        self.runs.extend(runs.into_iter().map(|run| (run.key.clone(), run)));
        Ok(())
    }

    /// Adds a new run, or replaces a locked one.
    pub(crate) fn put(&mut self, run: Run) {
        self.runs.insert(run.key.clone(), run);
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Run> {
        self.runs.get(key)
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Run> {
        self.runs.get_mut(key)
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.values()
    }

    pub(crate) fn runs_mut(&mut self) -> impl Iterator<Item = &mut Run> {
        self.runs.values_mut()
    }

    /// Writes the runs that are new or have changed, and returns them.
    pub(crate) async fn save(self, session: &mut Session) -> Result<Vec<Run>> {
        let Self { runs, originals, passed } = self;
        let changed = runs.into_values().filter(|run| passed.get(&run.key).or(originals.get(&run.key)) != Some(run));
        let (mut stored, mut new): (Vec<Run>, Vec<Run>) = changed.partition(|run| originals.contains_key(&run.key));
        let write = Write::changes(&stored, |run| originals.get(&run.key));
        session.write_runs(&stored, write).await?;
        let before =
            |run: &Run| originals.get(&run.key).filter(|old| (old.state, old.due_at) != (run.state, run.due_at));
        session.note_undone_ends(&stored.iter().filter_map(before).collect::<Vec<_>>()).await?;
        session.insert_runs(&new).await?;
        stored.append(&mut new);
        Ok(stored)
    }
}

/// The keys of `runs`.
pub(crate) fn keys<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Vec<&'a str> {
    runs.into_iter().map(|run| run.key.as_str()).collect()
}

/// The names of the jobs of `runs`.
pub(crate) fn names<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Vec<&'a str> {
    runs.into_iter().map(|run| run.job.name.as_str()).collect()
}

/// `strings`, borrowed.
pub(crate) fn borrowed(strings: &[String]) -> Vec<&str> {
    strings.iter().map(String::as_str).collect()
}

impl Session {
    pub(crate) async fn runs(&mut self, keys: &[&str]) -> Result<Vec<Run>> {
        self.runs_by_key(keys, Raw("")).await
    }

    /// Rows are locked by primary key alone: through another index, two transactions can lock in opposite orders.
    pub(crate) async fn lock_runs(&mut self, keys: &[&str]) -> Result<Vec<Run>> {
        self.locked_runs(keys, Raw("FOR UPDATE")).await
    }

    /// As [`Self::lock_runs`], leaving out what someone else has locked.
    pub(crate) async fn try_lock_runs(&mut self, keys: &[&str]) -> Result<Vec<Run>> {
        self.locked_runs(keys, Raw("FOR UPDATE SKIP LOCKED")).await
    }

    async fn locked_runs(&mut self, keys: &[&str], lock: Raw) -> Result<Vec<Run>> {
        let mut runs = self.runs_by_key(keys, lock).await?;
        self.apply_passes(&mut runs).await?;
        Ok(runs)
    }

    async fn runs_by_key(&mut self, keys: &[&str], lock: Raw) -> Result<Vec<Run>> {
        let select = |keys| {
            sql!("SELECT {} FROM tickline_runs FORCE INDEX (PRIMARY) WHERE run_key IN {} {}", COLUMNS, keys, lock)
        };
        self.rows_in(keys, select).await
    }

    /// `columns` of the open runs of some jobs that meet `condition`.
    pub(crate) async fn open_runs<T: FromRow>(
        &mut self,
        columns: Raw,
        line: &str,
        names: &[&str],
        condition: Sql,
    ) -> Result<Vec<T>> {
        self.rows_in(names, |names| {
            sql!(
                "SELECT {} FROM tickline_runs FORCE INDEX (by_job) WHERE line = {} AND name IN {} AND is_open = 1 AND {}",
                columns, line, names, condition
            )
        })
        .await
    }

    /// `columns` of a job's ended occurrences that meet `condition`, latest first.
    pub(crate) async fn ended_runs<T: FromRow>(
        &mut self,
        columns: Raw,
        job: &JobId,
        condition: Sql,
        limit: usize,
    ) -> Result<Vec<T>> {
        self.rows(sql!(
            "SELECT {} FROM tickline_runs FORCE INDEX (by_job) WHERE line = {} AND name = {} AND is_open = 0 \
             AND kind = 'job' AND {} ORDER BY fire_at DESC LIMIT {}",
            columns,
            job.line,
            job.name,
            condition,
            limit
        ))
        .await
    }

    /// `columns` of a parent's open or ended children that meet `condition`, which may end in further clauses.
    pub(crate) async fn children<T: FromRow>(
        &mut self,
        columns: Raw,
        parent: &Run,
        open: bool,
        condition: Sql,
    ) -> Result<Vec<T>> {
        self.rows(sql!(
            "SELECT {} FROM tickline_runs FORCE INDEX (by_job) WHERE line = {} AND name = {} AND is_open = {} \
             AND fire_at = {} AND parent_key = {} AND {}",
            columns,
            parent.job.line,
            parent.job.name,
            open,
            parent.fire_at,
            parent.key,
            condition
        ))
        .await
    }

    /// The keys of a line's runs in `state` that are due by `until`, earliest first.
    pub(crate) async fn due_keys(
        &mut self,
        line: &str,
        state: State,
        until: Time,
        limit: usize,
    ) -> Result<Vec<String>> {
        self.rows(sql!(
            "SELECT run_key FROM tickline_runs FORCE INDEX (by_state) WHERE state = {} AND line = {} AND due_at <= {} \
             ORDER BY due_at, run_key LIMIT {}",
            state,
            line,
            until,
            limit
        ))
        .await
    }

    /// The key and `column` of the next batch of a line's runs in `state`, whose table is called `r`.
    ///
    /// Moves `after` on, and back to the start at the end.
    pub(crate) async fn walk_runs<T: FromRow>(
        &mut self,
        column: Raw,
        line: &str,
        state: State,
        after: &mut Option<RunCursor>,
    ) -> Result<Vec<(String, T)>> {
        let further = match after.take() {
            None => sql!("TRUE"),
            Some(RunCursor(None, key)) => sql!("(due_at IS NOT NULL OR (due_at IS NULL AND run_key > {}))", key),
            Some(RunCursor(at, key)) => sql!("(due_at > {} OR (due_at = {} AND run_key > {}))", at, at, key),
        };
        let statement = sql!(
            "SELECT due_at, run_key, {} FROM tickline_runs r FORCE INDEX (by_state) WHERE state = {} AND line = {} \
             AND {} ORDER BY due_at, run_key LIMIT {}",
            column,
            state,
            line,
            further,
            BATCH_ROWS
        );
        let next: Vec<(Option<Time>, String, T)> = self.rows(statement).await?;
        *after = next.get(BATCH_ROWS - 1).map(|(at, key, _)| RunCursor(*at, key.clone()));
        Ok(next.into_iter().map(|(_, key, value)| (key, value)).collect())
    }

    /// The results of those runs that have one.
    pub(crate) async fn results(&mut self, keys: &[&str]) -> Result<HashMap<String, String>> {
        let select =
            |keys| sql!("SELECT run_key, result FROM tickline_runs WHERE run_key IN {} AND result IS NOT NULL", keys);
        Ok(self.rows_in(keys, select).await?.into_iter().collect())
    }

    /// Fails with a duplicate key if one exists.
    pub(crate) async fn insert_runs(&mut self, runs: &[Run]) -> Result<()> {
        self.write_runs(runs, Write::new(runs)).await
    }

    /// Writes back runs that this transaction has locked.
    pub(crate) async fn save_runs(&mut self, runs: &[Run]) -> Result<()> {
        self.write_runs(runs, Write::changes(runs, |_| None)).await
    }

    /// What [`Run::release`] does, to those of `keys` that meet `condition`, far more cheaply than writing them back.
    pub(crate) async fn release_runs(&mut self, keys: &[&str], condition: Sql, now: Time) -> Result<()> {
        let release = |keys| {
            sql!(
                "UPDATE tickline_runs FORCE INDEX (PRIMARY) SET state = 'released', committed = 1, \
                 due_at = GREATEST(release_at, CAST({} AS DATETIME(3))), released_at = due_at, \
                 spare = SUBSTRING(spare, 1 + {}) WHERE run_key IN {} AND {}",
                now,
                TIME_BYTES,
                keys,
                condition
            )
        };
        self.execute_in(keys, release).await.map(drop)
    }

    /// Every other write of a run comes through here, so wherever a run ends, its slot is freed and settling follows.
    async fn write_runs(&mut self, runs: &[Run], write: Write) -> Result<()> {
        self.insert(write.head, write.rows, write.tail).await?;
        self.write_slots(runs).await?;
        self.raised.admit |= runs.iter().any(Run::wakes_admission);
        let ended = runs.iter().filter(|run| run.state.is_final() && !run.needs_settling());
        let parents = self.parents_among(&ended.map(|run| &run.job).collect::<Vec<_>>()).await?;
        let has_consequences =
            |run: &&Run| run.needs_settling() || (run.state.is_final() && parents.contains(&run.job));
        self.settle_later(runs.iter().filter(has_consequences).collect()).await
    }

    pub(crate) async fn settle_later(&mut self, runs: Vec<&Run>) -> Result<()> {
        self.raised.settle |= !runs.is_empty();
        let rows = runs.iter().map(|run| sql!("({},{})", run.job.line, run.key)).collect();
        self.insert(Raw("INSERT INTO tickline_unsettled (line, run_key)"), rows, Raw("")).await
    }
}
