//! Compares a job file with the database, and works out what would make the database match.

use std::collections::{BTreeMap, BTreeSet};

use tickline_core::check::Fault;
use tickline_core::definition::{Definition, JobId};
use tickline_core::review::{Review, Surroundings};
use tickline_core::table::{Change, Key, Record, Table};
use tickline_core::{Time, policy};
use tickline_store::Result;
use tickline_store::admin::Writing;

use crate::read::{Entry, JobFile, Problem};
use crate::{Sight, USERS_DATA, WITHHELD, label, rules};

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub prune: bool,
    pub take_over: bool,
    /// The file's manager has no jobs beyond it, as far as the plan knows.
    pub sight: Sight<'a>,
}

#[derive(Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    pub review: Review,
    pub unchanged: usize,
    /// With any, nothing may be written.
    pub problems: Vec<Problem>,
    /// Where the file gives a stored job a payload or a script that is out of sight. These are never compared, which
    /// would confirm a guess.
    pub unseen: Vec<Problem>,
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

    /// That `--prune` cannot tell which jobs are this file's.
    pub fn check_prune(&self) -> Option<Problem> {
        let text = "--prune needs to know which jobs are this file's: start it with a line such as \
                    managed_by = \"billing-jobs\"";
        self.managed_by.is_none().then(|| Problem { at: 0, text: text.to_owned() })
    }

    /// What `objection` has against the file's rows, each at its place.
    pub fn objections(&self, objection: impl Fn(&Record) -> Option<Fault>) -> Vec<Problem> {
        self.entries.iter().filter_map(|entry| Some(entry.fault(&objection(&entry.record)?))).collect()
    }

    /// The same for a plan's changes. What the file no longer has is placed at its top.
    pub fn objections_to(&self, plan: &Plan, objection: impl Fn(&Change) -> Option<Fault>) -> Vec<Problem> {
        let found = plan.changes.iter().filter_map(|change| Some((change.record(), objection(change)?)));
        let mut found: BTreeMap<Key, _> = found.map(|(record, fault)| (record.key(), (record, fault))).collect();
        if found.is_empty() {
            return Vec::new();
        }
        let placed = |entry: &Entry| Some(entry.fault(&found.remove(&entry.record.key())?.1));
        let mut problems: Vec<Problem> = self.entries.iter().filter_map(placed).collect();
        let at_top =
            |(record, fault): (&Record, Fault)| Problem { at: 0, text: format!("{}: {}", label(record), fault.text) };
        problems.extend(found.into_values().map(at_top));
        problems
    }

    /// Writes nothing. The rows that it compares stay locked by `writing`, unless that is a preview.
    pub async fn plan(&self, writing: &mut Writing, options: Options<'_>, now: Time) -> Result<Plan> {
        let mut stored = self.stored(writing, options.sight).await?;
        let mut plan = Plan::default();
        let compare = |entry: &Entry| plan.compare(entry, stored.remove(&entry.record.key()), options.sight);
        let own: Vec<_> = self.entries.iter().map(compare).collect();
        plan.changes = own.iter().flatten().cloned().collect();
        let pruned = plan.remove(stored.into_values(), self.managed_by.as_deref(), options.prune);
        let kept = self.entries.iter().zip(&own).filter(|(_, change)| change.is_none()).map(|(entry, _)| &entry.record);
        let kept = kept.filter(|record| record.table == Table::Jobs).map(Record::job_id);
        plan.review = writing.review(&plan.changes, kept.collect()).await?;
        for (entry, change) in self.entries.iter().zip(&own) {
            plan.judge(entry, change.as_ref(), &pruned, options.take_over, now);
        }
        Ok(plan)
    }

    /// The rows that the file speaks of, and the jobs that it manages.
    async fn stored(&self, writing: &mut Writing, sight: Sight<'_>) -> Result<BTreeMap<Key, Record>> {
        let values = |table, key| self.of(table).filter_map(|entry| entry.record.text(key)).collect::<Vec<_>>();
        let mut records = writing.records(Table::Lines, &values(Table::Lines, "line")).await?;
        records.extend(writing.records(Table::Calendars, &values(Table::Calendars, "name")).await?);
        records.extend(writing.records(Table::CalendarDays, &values(Table::Calendars, "name")).await?);
        records.extend(writing.records(Table::Limits, &values(Table::Limits, "line")).await?);
        let mut jobs: Vec<JobId> = self.of(Table::Jobs).map(|entry| entry.record.job_id()).collect();
        if let Some(manager) = &self.managed_by {
            let is_in_sight = |job: &JobId| sight.lines.is_none_or(|lines| lines.contains(&job.line));
            jobs.extend(writing.jobs_managed_by(manager).await?.into_iter().filter(is_in_sight));
        }
        records.extend(writing.jobs(&Vec::from_iter(&jobs)).await?);
        Ok(records.into_iter().map(|record| (record.key(), record)).collect())
    }
}

impl Plan {
    /// What makes the stored row match the entry, unless it does.
    fn compare(&mut self, entry: &Entry, old: Option<Record>, sight: Sight<'_>) -> Option<Change> {
        let mut to = entry.record.clone();
        let Some(from) = old else {
            let lacking = |column| format!("its {column} was withheld, and no stored job has it; write it here");
            self.problems.extend(entry.withheld.iter().map(|column| entry.problem(WITHHELD, &lacking(column))));
            return Some(Change::Create(to));
        };
        if let Some(paused) = from.cells.get("paused") {
            to.cells.entry("paused").or_insert_with(|| paused.clone());
        }
        for column in USERS_DATA.into_iter().filter(|column| !sight.payloads || entry.withheld.contains(column)) {
            if to.cells.remove(column).is_some() {
                let text = format!("the token is denied payloads, so it cannot change {column}; leave that key out");
                self.unseen.push(entry.problem(column, &text));
            }
            to.cells.extend(from.cells.get(column).map(|cell| (column, cell.clone())));
        }
        let differs = from.differences(&to).next().is_some();
        differs.then_some(Change::Update { from, to })
    }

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

fn foreign(entry: &Entry, old: &Record) -> Option<Problem> {
    let manager = old.text("managed_by").filter(|manager| Some(*manager) != entry.record.text("managed_by"))?;
    Some(entry.problem("", &format!("is managed by `{manager}`; change it there, or pass --take-over")))
}
