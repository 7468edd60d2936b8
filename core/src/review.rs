//! What a set of changes would do, judged against the stored jobs and calendars around it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::calendar::{Calendar, weekday_bits};
use crate::check::{self, Fault};
use crate::column::{Cell, Column};
use crate::definition::{Definition, JobId};
use crate::table::{Change, Record, Table};
use crate::timetable::Timetable;
use crate::workflow::{Graph, Node};
use crate::{Time, policy};

/// Some jobs, with those of their ancestors and calendars that exist.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    pub jobs: BTreeMap<JobId, Definition>,
    pub calendars: BTreeMap<String, Arc<Calendar>>,
}

/// How the jobs would stand after the changes.
#[derive(Debug, Default)]
pub struct Review {
    /// What is wrong between a job and its calendar or its ancestors.
    pub faults: BTreeMap<JobId, Vec<Fault>>,
    /// The written jobs whose new timing has no fire time to come.
    pub lapsed: BTreeMap<JobId, Fault>,
    /// The jobs that are not written and would become invalid, each with the reason.
    pub invalidated: Vec<(JobId, String)>,
}

/// Where the [`Surroundings`] of some changes start from.
#[derive(Debug, Default)]
pub struct Reach {
    /// The jobs that are deleted, or get other times or parents. All below them may become invalid.
    pub moved: BTreeSet<JobId>,
    /// The calendars that are written. All that use them may become invalid.
    pub written_calendars: BTreeSet<String>,
    /// What the written jobs name.
    pub parents: BTreeSet<JobId>,
    pub calendars: BTreeSet<String>,
}

impl Reach {
    pub fn of(changes: &[Change]) -> Self {
        let mut reach = Self::default();
        for change in changes {
            let record = change.record();
            if record.table != Table::Jobs {
                reach.written_calendars.extend(calendar_name(record).map(str::to_owned));
                continue;
            }
            let (id, job) = (record.job_id(), Definition::of(record));
            reach.parents.extend(policy::parents(&id.line, &job).unwrap_or_default());
            let is_moved = match change {
                Change::Create(_) => false,
                Change::Update { from, .. } => from.text("depends_on") != record.text("depends_on") || retimes(change),
                Change::Delete(_) => true,
            };
            reach.moved.extend(is_moved.then_some(id));
            reach.calendars.extend(job.calendar);
        }
        reach
    }
}

impl Review {
    pub fn of(changes: &[Change], before: &Surroundings, now: Time) -> Self {
        let mut after = before.clone();
        changes.iter().for_each(|change| after.apply(change));
        let of_jobs = changes.iter().filter(|change| change.record().table == Table::Jobs);
        let written: BTreeMap<JobId, &Change> = of_jobs.map(|change| (change.record().job_id(), change)).collect();
        let (old_faults, faults) = (before.faults(now), after.faults(now));
        let mut review = Self::default();
        for (id, job) in &after.jobs {
            if let Some(change) = written.get(id) {
                let lapse = retimes(change).then(|| after.lapse(job, now)).flatten();
                review.lapsed.extend(lapse.map(|fault| (id.clone(), fault)));
            } else if !old_faults.contains_key(id) && before.expiry(job, now).is_none() {
                let fault =
                    faults.get(id).and_then(|faults| faults.first().cloned()).or_else(|| after.expiry(job, now));
                review.invalidated.extend(fault.map(|fault| (id.clone(), fault.text)));
            }
        }
        Self { faults, ..review }
    }
}

impl Surroundings {
    /// The faults in the workflows among `jobs` alone. What they name beyond themselves is taken to be sound.
    pub fn faults_among(jobs: BTreeMap<JobId, Definition>, now: Time) -> BTreeMap<JobId, Vec<Fault>> {
        let jobs = jobs.into_iter().map(|(id, job)| (id, Definition { calendar: None, ..job })).collect();
        let among = Self { jobs, calendars: BTreeMap::new() };
        let mut graph = among.graph();
        for parent in Vec::from_iter(graph.nodes.values().flat_map(|node| node.parents.clone())) {
            graph.nodes.entry(parent).or_insert_with(|| node(Vec::new(), None));
        }
        among.faults_in(&graph, now)
    }

    fn apply(&mut self, change: &Change) {
        let (record, is_deleted) = (change.record(), matches!(change, Change::Delete(_)));
        match (record.table, calendar_name(record)) {
            (Table::Jobs, _) if is_deleted => drop(self.jobs.remove(&record.job_id())),
            (Table::Jobs, _) => drop(self.jobs.insert(record.job_id(), Definition::of(record))),
            (Table::Calendars, Some(name)) if is_deleted => drop(self.calendars.remove(name)),
            (_, Some(name)) => {
                let blank =
                    || Calendar { name: name.to_owned(), weekdays: 0, valid_until: None, days: BTreeMap::new() };
                let calendar = self.calendars.entry(name.to_owned()).or_insert_with(|| blank().into());
                edit_calendar(Arc::make_mut(calendar), record, is_deleted);
            }
            _ => {}
        }
    }

    fn calendar(&self, job: &Definition) -> Option<Arc<Calendar>> {
        self.calendars.get(job.calendar.as_deref()?.trim_end()).cloned()
    }

    fn graph(&self) -> Graph {
        let of = |(id, job): (&JobId, &Definition)| {
            let parents = policy::parents(&id.line, job).unwrap_or_default();
            (id.clone(), node(parents, Timetable::of(job, self.calendar(job)).ok()))
        };
        Graph { nodes: self.jobs.iter().map(of).collect() }
    }

    fn faults(&self, now: Time) -> BTreeMap<JobId, Vec<Fault>> {
        self.faults_in(&self.graph(), now)
    }

    fn faults_in(&self, graph: &Graph, now: Time) -> BTreeMap<JobId, Vec<Fault>> {
        let absent = |column, name: &str| Fault::new(column, format!("{column} names `{name}`, which does not exist"));
        let mut all = BTreeMap::<JobId, Vec<Fault>>::new();
        for (id, job) in self.jobs.iter().filter(|(_, job)| self.calendar(job).is_none()) {
            all.extend(job.calendar.as_ref().map(|name| (id.clone(), vec![absent("calendar", name)])));
        }
        for (id, text) in graph.faults(self.jobs.keys(), now) {
            let missing = graph.nodes[&id].parents.iter().find(|parent| !graph.nodes.contains_key(parent));
            let fault = missing.map(|parent| absent("depends_on", &parent.to_string()));
            all.entry(id).or_default().push(fault.unwrap_or_else(|| Fault::new("depends_on", text)));
        }
        all
    }

    /// The error is only what the calendar makes wrong. A row's own faults, and a missing calendar, are told elsewhere.
    fn timetable(&self, job: &Definition) -> Option<Result<Timetable, Fault>> {
        Some(Timetable::of(job, self.calendar(job))).filter(|times| times.as_ref().err().is_none_or(is_of_calendar))
    }

    fn lapse(&self, job: &Definition, now: Time) -> Option<Fault> {
        self.timetable(job)?.and_then(|times| check::fires(job, &times, now)).err()
    }

    /// That the job's calendar ends before its next occurrence, or never has its working day.
    fn expiry(&self, job: &Definition, now: Time) -> Option<Fault> {
        self.calendar(job)?;
        let first = |times: Timetable| times.first_from(now).map_err(|expired| Fault::new("calendar", expired));
        self.timetable(job)?.and_then(first).err()
    }
}

fn is_of_calendar(fault: &Fault) -> bool {
    fault.column == "working_day"
}

fn node(parents: Vec<JobId>, timetable: Option<Timetable>) -> Node {
    Node { parents, timetable, is_active: true, is_paused: false, unplanned_from: None }
}

/// Whether it gives a job fire times that it did not have.
fn retimes(change: &Change) -> bool {
    let Change::Update { from, to } = change else { return true };
    !Definition::of(from).has_timing_of(&Definition::of(to))
}

/// The calendar that a row is a part of.
fn calendar_name(record: &Record) -> Option<&str> {
    match record.table {
        Table::Calendars => record.text("name"),
        Table::CalendarDays => record.text("calendar"),
        _ => None,
    }
}

fn edit_calendar(calendar: &mut Calendar, record: &Record, is_deleted: bool) {
    let value = |name| record.table.column(name).and_then(|column: &Column| record.value(column));
    let date = |name| if let Some(Cell::Date(day)) = value(name) { Some(day) } else { None };
    match (date("day"), value("weekdays")) {
        (Some(day), _) if is_deleted => drop(calendar.days.remove(&day)),
        (Some(day), _) => drop(calendar.days.insert(day, record.is_on("working"))),
        (_, Some(Cell::Text(days))) => {
            calendar.weekdays = weekday_bits(&days);
            calendar.valid_until = date("valid_until");
        }
        _ => {}
    }
}
