//! Locks runs, and writes them back.

use std::collections::{BTreeMap, HashMap};

use tickline_core::run::Run;

use super::row::{self, COLUMNS, Write};
use crate::Result;
use crate::db::{Raw, Session, sql};

/// Locked runs that an operation changes, and writes back at its end.
#[derive(Default)]
pub(crate) struct Batch {
    /// By key.
    pub(crate) runs: BTreeMap<String, Run>,
    /// As their rows have them.
    originals: HashMap<String, Run>,
    /// As they were locked, for those that were released in bulk.
    released_in_bulk: HashMap<String, Run>,
}

impl Batch {
    /// Locks those of `keys` that exist and are not in the batch yet.
    pub(crate) async fn lock(&mut self, session: &mut Session, keys: &[impl AsRef<str>]) -> Result<()> {
        let missing: Vec<&str> = keys.iter().map(AsRef::as_ref).filter(|key| !self.runs.contains_key(*key)).collect();
        let mut runs = session.runs_by_key(&missing, Raw("FOR UPDATE")).await?;
        self.originals.extend(runs.iter().map(|run| (run.key.clone(), run.clone())));
        session.apply_bulk_releases(&mut runs).await?;
        let released = runs.iter().filter(|run| self.originals.get(&run.key).is_some_and(|row| row.state != run.state));
        self.released_in_bulk.extend(released.map(|run| (run.key.clone(), run.clone())));
        self.runs.extend(runs.into_iter().map(|run| (run.key.clone(), run)));
        Ok(())
    }

    /// Locks the runs with these keys, and applies `change` to those that exist.
    pub(crate) async fn change(
        &mut self,
        session: &mut Session,
        keys: &[String],
        change: impl Fn(&mut Run),
    ) -> Result<()> {
        self.lock(session, keys).await?;
        for key in keys {
            self.runs.get_mut(key).map(&change);
        }
        Ok(())
    }

    /// Adds a new run, or replaces a locked one.
    pub(crate) fn put(&mut self, run: Run) {
        self.runs.insert(run.key.clone(), run);
    }

    /// Writes the runs that are new or have changed, and returns them.
    pub(crate) async fn save(self, session: &mut Session) -> Result<Vec<Run>> {
        let Self { runs, originals, released_in_bulk } = self;
        let as_locked = |run: &Run| released_in_bulk.get(&run.key).or(originals.get(&run.key));
        let changed = runs.into_values().filter(|run| as_locked(run) != Some(run));
        let (mut stored, mut new): (Vec<Run>, Vec<Run>) = changed.partition(|run| originals.contains_key(&run.key));
        session.write_runs(&stored, Write::changes(&stored, |run| originals.get(&run.key))).await?;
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

impl Session {
    /// Locks the runs with these keys, applies `change` to those that are `still` fit for it, and returns what changed.
    pub(crate) async fn change_runs(
        &mut self,
        keys: &[impl AsRef<str>],
        still: impl Fn(&Run) -> bool,
        change: impl FnMut(&mut Run),
    ) -> Result<Vec<Run>> {
        let mut batch = Batch::default();
        batch.lock(self, keys).await?;
        batch.runs.values_mut().filter(|run| still(run)).for_each(change);
        batch.save(self).await
    }

    /// Without a lock, so a run of a busy line may still read as `sent` for a few seconds after its release.
    pub(crate) async fn runs(&mut self, keys: &[impl AsRef<str>]) -> Result<Vec<Run>> {
        self.runs_by_key(keys, Raw("")).await
    }

    /// Rows are locked by primary key alone: through another index, two transactions can lock in opposite orders.
    pub(crate) async fn lock_runs(&mut self, keys: &[impl AsRef<str>]) -> Result<Vec<Run>> {
        self.locked_runs(keys, Raw("FOR UPDATE")).await
    }

    /// As [`Self::lock_runs`], leaving out what someone else has locked.
    pub(crate) async fn try_lock_runs(&mut self, keys: &[impl AsRef<str>]) -> Result<Vec<Run>> {
        self.locked_runs(keys, Raw("FOR UPDATE SKIP LOCKED")).await
    }

    async fn locked_runs(&mut self, keys: &[impl AsRef<str>], lock: Raw) -> Result<Vec<Run>> {
        let mut runs = self.runs_by_key(keys, lock).await?;
        self.apply_bulk_releases(&mut runs).await?;
        Ok(runs)
    }

    async fn runs_by_key(&mut self, keys: &[impl AsRef<str>], lock: Raw) -> Result<Vec<Run>> {
        let select = |keys| {
            sql!("SELECT {} FROM tickline_runs FORCE INDEX (PRIMARY) WHERE run_key IN {} {}", COLUMNS, keys, lock)
        };
        self.map_in(keys, select, row::read).await
    }

    /// Fails with a duplicate key if one exists.
    pub(crate) async fn insert_runs(&mut self, runs: &[Run]) -> Result<()> {
        self.write_runs(runs, Write::new(runs)).await
    }

    /// Writes back runs that this transaction has locked.
    pub(crate) async fn save_runs(&mut self, runs: &[Run]) -> Result<()> {
        self.write_runs(runs, Write::changes(runs, |_| None)).await
    }

    /// Every write but the gate's release comes through here, so wherever a run ends, its slot is freed and settling
    /// follows.
    async fn write_runs(&mut self, runs: &[Run], write: Write) -> Result<()> {
        self.insert(write.head, write.rows, write.tail).await?;
        self.write_slots(runs).await?;
        self.raised.extend(runs.iter().any(Run::wakes_admission).then(|| self.store.signals.admit.clone()));
        let ended = runs.iter().filter(|run| run.state.is_final() && !run.needs_settling());
        let parents = self.parents_among(&ended.map(|run| &run.job).collect::<Vec<_>>()).await?;
        let has_consequences =
            |run: &&Run| run.needs_settling() || (run.state.is_final() && parents.contains(&run.job));
        // Its failure was settled when it happened. To do so again would start steps that were added since.
        let runs = runs.iter().filter(|run| !run.discarded);
        self.settle_later(runs.filter(has_consequences).collect()).await
    }
}
