//! Compares a job file with the database, and makes the database match.

use std::collections::{BTreeMap, BTreeSet};

use tickline_core::check::Fault;
use tickline_core::definition::{Definition, JobId};
use tickline_core::review::{Review, Surroundings};
use tickline_core::table::{Change, Key, Record, Table};
use tickline_core::{Time, policy};
use tickline_store::admin::Writing;
use tickline_store::{Result, Store};

use crate::read::{Entry, JobFile, Problem};
use crate::rules;

/// How often to try while other transactions are in the way.
const TRIES: u32 = 5;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub dry_run: bool,
    pub prune: bool,
    pub take_over: bool,
    /// Whom the changes are recorded under.
    pub by: &'a str,
}

#[derive(Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    pub review: Review,
    pub unchanged: usize,
    /// With any, nothing is written.
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// How many jobs the file manages and no longer has, which are left in place.
    pub strays: usize,
}

impl JobFile {
    /// All that can be found wrong with no server.
    pub fn check(&self, now: Time) -> Vec<Problem> {
        let jobs = self.of(Table::Jobs).map(|job| (job.record.job_id(), Definition::of(&job.record)));
        let between_jobs = Surroundings::faults_among(jobs.collect(), now);
        self.entries.iter().flat_map(|entry| problems(entry, &between_jobs)).collect()
    }

    /// Makes all the changes in one transaction, or none.
    pub async fn apply(&self, store: &Store, options: Options<'_>) -> Result<Plan> {
        for _ in 1..TRIES {
            match self.apply_once(store, options).await {
                Err(error) if error.is_conflict() => {}
                outcome => return outcome,
            }
        }
        self.apply_once(store, options).await
    }

    async fn apply_once(&self, store: &Store, options: Options<'_>) -> Result<Plan> {
        let mut writing = if options.dry_run { store.preview().await? } else { store.write_as(options.by).await? };
        let mut stored = self.stored(&mut writing).await?;
        let olds: Vec<_> = self.entries.iter().map(|entry| stored.remove(&entry.record.key())).collect();
        let own: Vec<_> = self.entries.iter().zip(olds).map(|(entry, old)| change(entry, old)).collect();
        let mut plan = Plan { changes: own.iter().flatten().cloned().collect(), ..Plan::default() };
        let pruned = plan.remove(stored.into_values(), self.managed_by.as_deref(), options.prune);
        let kept = self.entries.iter().zip(&own).filter(|(_, change)| change.is_none()).map(|(entry, _)| &entry.record);
        let kept = kept.filter(|record| record.table == Table::Jobs).map(Record::job_id);
        plan.review = writing.review(&plan.changes, kept.collect()).await?;
        for (entry, change) in self.entries.iter().zip(&own) {
            plan.judge(entry, change.as_ref(), &pruned, options.take_over, store.now());
        }
        if !options.dry_run && plan.problems.is_empty() {
            writing.write(&plan.changes, &plan.review).await?;
        }
        writing.commit(None, None).await?;
        Ok(plan)
    }

    /// The rows that the file speaks of, and the jobs that it manages.
    async fn stored(&self, writing: &mut Writing) -> Result<BTreeMap<Key, Record>> {
        let values = |table, key| self.of(table).filter_map(|entry| entry.record.text(key)).collect::<Vec<_>>();
        let mut records = writing.records(Table::Lines, &values(Table::Lines, "line")).await?;
        records.extend(writing.records(Table::Calendars, &values(Table::Calendars, "name")).await?);
        records.extend(writing.records(Table::CalendarDays, &values(Table::Calendars, "name")).await?);
        records.extend(writing.records(Table::Limits, &values(Table::Limits, "line")).await?);
        let mut jobs: Vec<JobId> = self.of(Table::Jobs).map(|entry| entry.record.job_id()).collect();
        if let Some(manager) = &self.managed_by {
            jobs.extend(writing.jobs_managed_by(manager).await?);
        }
        records.extend(writing.jobs(&Vec::from_iter(&jobs)).await?);
        Ok(records.into_iter().map(|record| (record.key(), record)).collect())
    }
}

impl Plan {
    /// Deals with the stored rows that the file does not have. Returns the jobs that it deletes.
    fn remove(&mut self, rest: impl Iterator<Item = Record>, manager: Option<&str>, prune: bool) -> BTreeSet<JobId> {
        let mut pruned = BTreeSet::new();
        for record in rest {
            // Asked again of the locked row: someone may have taken the job over since it was listed.
            let is_stray = record.table == Table::Jobs && record.text("managed_by") == manager;
            pruned.extend((is_stray && prune).then(|| record.job_id()));
            if record.table == Table::CalendarDays || (is_stray && prune) {
                self.changes.push(Change::Delete(record));
            } else if is_stray {
                self.strays += 1;
            }
        }
        pruned
    }

    fn judge(&mut self, entry: &Entry, change: Option<&Change>, pruned: &BTreeSet<JobId>, take_over: bool, now: Time) {
        let (id, job) = (entry.record.job_id(), Definition::of(&entry.record));
        if let Some(lost) = policy::parents(&id.line, &job).iter().flatten().find(|parent| pruned.contains(parent)) {
            let text = format!("depends_on names {lost}, which --prune would delete");
            return self.problems.push(entry.problem("depends_on", &text));
        }
        let problems = problems(entry, &self.review.faults);
        let Some(change) = change else {
            // What is stored already does no more harm by staying, and so every export can be applied.
            self.warnings.extend(problems);
            self.unchanged += 1;
            return;
        };
        let old = if let Change::Update { from, .. } = change { Some(from) } else { None };
        self.problems.extend(problems);
        self.problems.extend(old.filter(|_| !take_over).and_then(|old| foreign(entry, old)));
        // A file stays valid as time passes, so what is only over by now is no reason to refuse it.
        self.warnings.extend(self.review.lapsed.get(&id).map(|fault| entry.fault(fault)));
        if job.once_at().is_some_and(|at| at < now && old.and_then(|old| Definition::of(old).once_at()) != Some(at)) {
            let key = if job.run_at.is_some() { "run_at" } else { "run_at_ms" };
            self.warnings.push(entry.problem(key, &format!("{key} has passed, so the job is due at once")));
        }
    }
}

/// Those of the entry taken alone, and those that `between_jobs` has for it.
fn problems(entry: &Entry, between_jobs: &BTreeMap<JobId, Vec<Fault>>) -> Vec<Problem> {
    let own = rules::faults(&entry.record);
    let others = between_jobs.get(&entry.record.job_id()).filter(|_| entry.record.table == Table::Jobs);
    own.iter().chain(others.into_iter().flatten()).map(|fault| entry.fault(fault)).collect()
}

fn change(entry: &Entry, old: Option<Record>) -> Option<Change> {
    let mut to = entry.record.clone();
    if let Some(paused) = old.as_ref().and_then(|old| old.cells.get("paused")) {
        to.cells.entry("paused").or_insert_with(|| paused.clone());
    }
    old.as_ref().is_none_or(|old| old.differences(&to).next().is_some()).then(|| Change::to(to, old))
}

fn foreign(entry: &Entry, old: &Record) -> Option<Problem> {
    let manager = old.text("managed_by").filter(|manager| Some(*manager) != entry.record.text("managed_by"))?;
    Some(entry.problem("", &format!("is managed by `{manager}`; change it there, or pass --take-over")))
}
