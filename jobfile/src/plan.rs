//! Compares a job file with the database.

use std::collections::{BTreeMap, BTreeSet};

use tickline_core::Time;
use tickline_core::check::Fault;
use tickline_core::definition::{Definition, JobId};
use tickline_core::table::{Change, Key, Record, Table};
use tickline_core::workflow::Graph;
use tickline_store::Result;
use tickline_store::admin::Writing;

use crate::read::{Entry, JobFile, Problem};
use crate::{job_id, rules};

/// A file, and all that can be said of it offline.
pub struct Checked {
    pub file: JobFile,
    graph: Graph,
    /// Those of each entry.
    pub problems: Vec<Vec<Problem>>,
}

impl Checked {
    pub fn new(file: JobFile, now: Time) -> Self {
        let graph = rules::graph(file.of(Table::Jobs).map(|entry| &entry.record));
        let unsound = graph.faults(graph.nodes.keys(), now);
        let check = |entry: &Entry| {
            let mut faults = rules::faults(&entry.record);
            if entry.record.cells.contains_key("depends_on") {
                faults.extend(unsound.get(&job_id(&entry.record)).map(|text| Fault::new("depends_on", text)));
            }
            faults.iter().map(|fault| entry.fault(fault)).collect()
        };
        let problems = file.entries.iter().map(check).collect();
        Self { file, graph, problems }
    }
}

#[derive(Clone, Copy)]
pub struct Options {
    pub prune: bool,
    pub take_over: bool,
}

#[derive(Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    pub unchanged: usize,
    /// With any, nothing may be written.
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// How many jobs the file manages and no longer has, which are left in place.
    pub strays: usize,
}

/// The part of the database that a file speaks of.
#[derive(Default)]
pub struct Stored {
    records: BTreeMap<Key, Record>,
    calendars: BTreeSet<String>,
    parents: BTreeSet<JobId>,
}

impl Stored {
    /// Reads no table that the file has no need of, so that rights on the others are not needed.
    pub async fn read(edit: &mut Writing, Checked { file, graph, .. }: &Checked) -> Result<Self> {
        let values = |table, key| file.of(table).filter_map(|entry| entry.record.text(key)).collect::<Vec<_>>();
        let mut records = edit.records(Table::Lines, &values(Table::Lines, "line")).await?;
        records.extend(edit.records(Table::Calendars, &values(Table::Calendars, "name")).await?);
        records.extend(edit.records(Table::CalendarDays, &values(Table::Calendars, "name")).await?);
        records.extend(edit.records(Table::Limits, &values(Table::Limits, "line")).await?);

        let own: BTreeSet<JobId> = file.of(Table::Jobs).map(|entry| job_id(&entry.record)).collect();
        let mut jobs = own.clone();
        if let Some(manager) = &file.managed_by {
            jobs.extend(edit.jobs_managed_by(manager).await?);
        }
        records.extend(edit.jobs(&Vec::from_iter(&jobs)).await?);

        let mut stored = Self { records: records.into_iter().map(|row| (row.key(), row)).collect(), ..Self::default() };
        stored.calendars.extend(values(Table::Calendars, "name").into_iter().map(str::to_owned));
        stored.calendars.extend(edit.calendar_names(&values(Table::Jobs, "calendar")).await?);
        for (line, names) in by_line(graph.nodes.keys().filter(|id| !own.contains(id))) {
            stored.parents.extend(edit.job_names(line, &names).await?.iter().map(|name| JobId::new(line, name)));
        }
        stored.parents.extend(own);
        Ok(stored)
    }
}

fn by_line<'a>(jobs: impl IntoIterator<Item = &'a JobId>) -> BTreeMap<&'a str, Vec<&'a str>> {
    let mut lines: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for job in jobs {
        lines.entry(&job.line).or_default().push(&job.name);
    }
    lines
}

impl Plan {
    pub fn new(checked: &Checked, mut stored: Stored, options: Options, now: Time) -> Self {
        let (mut plan, file) = (Self::default(), &checked.file);
        let olds: Vec<_> = file.entries.iter().map(|entry| stored.records.remove(&entry.record.key())).collect();

        let mut pruned = BTreeSet::new();
        let mut deletions = Vec::new();
        for record in std::mem::take(&mut stored.records).into_values() {
            // Asked again of the locked row: someone may have taken the job over since it was listed.
            let is_stray = record.table == Table::Jobs && record.text("managed_by") == file.managed_by.as_deref();
            if is_stray && options.prune {
                pruned.insert(job_id(&record));
            }
            if record.table == Table::CalendarDays || (is_stray && options.prune) {
                deletions.push(Change::Delete(record));
            } else if is_stray {
                plan.strays += 1;
            }
        }

        for ((entry, old), problems) in file.entries.iter().zip(olds).zip(&checked.problems) {
            let mut problems = problems.clone();
            if entry.record.table == Table::Jobs {
                problems.extend(missing(entry, &checked.graph, &stored));
                let parents = parents(entry, &checked.graph).filter(|parent| pruned.contains(parent));
                let lost = |parent| format!("depends_on names {parent}, which --prune would delete");
                plan.problems.extend(parents.map(|parent| entry.problem("depends_on", &lost(parent))));
            }
            let Some(change) = change(entry, old.as_ref()) else {
                // What is stored already does no more harm by staying, and so every export can be applied.
                plan.warnings.extend(problems);
                plan.unchanged += 1;
                continue;
            };
            plan.problems.extend(problems);
            plan.problems.extend(old.as_ref().filter(|_| !options.take_over).and_then(|old| foreign(entry, old)));
            let once_at = |job: &Record| Definition::of(job).once_at();
            if once_at(&entry.record).is_some_and(|at| at < now && old.as_ref().and_then(once_at) != Some(at)) {
                plan.warnings.push(entry.problem("run_at", "run_at has passed, so the job is due at once"));
            }
            plan.changes.push(change);
        }
        plan.changes.extend(deletions);
        plan
    }
}

fn change(entry: &Entry, old: Option<&Record>) -> Option<Change> {
    let mut to = entry.record.clone();
    let Some(from) = old else { return Some(Change::Create(to)) };
    if let Some(paused) = from.cells.get("paused") {
        to.cells.entry("paused").or_insert_with(|| paused.clone());
    }
    let differs = from.differences(&to).next().is_some();
    differs.then(|| Change::Update { from: from.clone(), to })
}

fn foreign(entry: &Entry, old: &Record) -> Option<Problem> {
    let manager = old.text("managed_by").filter(|manager| Some(*manager) != entry.record.text("managed_by"))?;
    Some(entry.problem("", &format!("is managed by `{manager}`; change it there, or pass --take-over")))
}

fn parents<'a>(job: &Entry, graph: &'a Graph) -> impl Iterator<Item = &'a JobId> {
    graph.nodes.get(&job_id(&job.record)).into_iter().flat_map(|node| &node.parents)
}

/// What a job names that will not exist.
fn missing(job: &Entry, graph: &Graph, stored: &Stored) -> Vec<Problem> {
    let absent = |key, name: &str| {
        job.problem(key, &format!("{key} names `{name}`, which is in neither this file nor the database"))
    };
    let calendar = job.record.text("calendar").filter(|name| !stored.calendars.contains(*name));
    let parents = parents(job, graph).filter(|parent| !stored.parents.contains(parent));
    let parents = parents.map(|parent| absent("depends_on", &parent.to_string()));
    calendar.map(|name| absent("calendar", name)).into_iter().chain(parents).collect()
}
