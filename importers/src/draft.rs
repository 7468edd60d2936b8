//! What an importer has so far: jobs, and an account of all that it could not carry over.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};
use tickline_core::definition::JobId;
use tickline_jobfile::input::MAX_BYTES;
use tickline_jobfile::{rules, write};
use tickline_store::declared::{Cell, Record, Table};

/// Leaves room for what makes a name unique.
const NAME_CHARS: usize = 180;
/// The most lines of a crontab, rows of a table, or CronJobs.
pub(crate) const MAX_ENTRIES: usize = 100_000;

#[derive(Default)]
pub struct Draft {
    managed_by: String,
    sections: String,
    /// Each name that is taken, with the last number that was tried after it.
    names: BTreeMap<JobId, usize>,
    imported: usize,
    left_out: Vec<String>,
    /// Pairs of a remark and what it applies to, in the order in which they were made.
    notes: Vec<(String, String)>,
}

impl Draft {
    pub(crate) fn new(managed_by: String) -> Self {
        Self { managed_by, ..Self::default() }
    }

    /// A paused job, whose name is as near to `name` as is allowed and still free.
    pub(crate) fn job(&mut self, line: &str, name: &str) -> Record {
        let plain: String = name.chars().map(|c| if c.is_control() { ' ' } else { c }).take(NAME_CHARS).collect();
        let plain = Some(plain.trim()).filter(|plain| !plain.is_empty()).unwrap_or("job");
        let wanted = JobId::new(line, plain);
        let (mut id, mut number) = (wanted.clone(), self.names.get(&wanted).copied().unwrap_or(1));
        while self.names.contains_key(&id) {
            number += 1;
            id.name = format!("{plain}-{number}");
        }
        self.names.extend([(id.clone(), 1), (wanted, number)]);
        let mut job = Record::new(Table::Jobs);
        job.set("line", id.line);
        job.set("name", id.name);
        job.cells.insert("paused", Cell::Flag(true));
        job
    }

    /// A job that `apply` would refuse is left out, and stays in the file as a comment to mend. Returns whether it is in.
    pub(crate) fn add(&mut self, subject: &str, job: &Record, comment: &str) -> bool {
        let faults: Vec<String> = rules::faults(job).into_iter().map(|fault| fault.text).collect();
        let section = write::entry(job, &[]);
        if faults.is_empty() {
            self.sections += &format!("\n{}{}", write::comment(comment), section.trim_start());
            self.imported += 1;
        } else {
            self.comment(comment);
            self.leave_out(subject, &faults.join("; "), section.trim_start());
        }
        faults.is_empty()
    }

    pub(crate) fn add_calendar(&mut self, calendar: &Record, days: &[Record]) {
        self.sections += &write::entry(calendar, days);
    }

    pub(crate) fn add_limit(&mut self, limit: &Record) {
        self.sections += &write::entry(limit, &[]);
    }

    pub(crate) fn comment(&mut self, text: &str) {
        if !text.is_empty() {
            self.sections += &format!("\n{}", write::comment(text));
        }
    }

    /// Something that gives no job. `original` is kept in the file as a comment.
    pub(crate) fn leave_out(&mut self, subject: &str, why: &str, original: &str) {
        self.comment(&format!("Left out: {why}\n{original}"));
        self.left_out.push(format!("left out: {subject}: {why}"));
    }

    /// A way in which `subject` will behave differently, or a part of it that is lost.
    pub(crate) fn note(&mut self, subject: &str, text: &str) {
        self.notes.push((text.to_owned(), subject.to_owned()));
    }

    /// Whether the file has outgrown what can be applied, so that there is no use in going on.
    pub(crate) fn is_full(&self) -> bool {
        self.sections.len() > MAX_BYTES - 1024
    }

    /// An importer's last step.
    pub(crate) fn finish(self) -> Result<Self> {
        ensure!(!self.is_full(), "the jobs take over {} MiB, which no job file may; split the source", MAX_BYTES >> 20);
        Ok(self)
    }

    /// Each note once, with all that it applies to, and then what was left out.
    pub fn remarks(&self) -> Vec<String> {
        let (mut subjects, mut seen) = (HashMap::<&str, Vec<&str>>::new(), HashSet::new());
        for (text, subject) in self.notes.iter().filter(|note| seen.insert(*note)) {
            subjects.entry(text).or_default().push(subject);
        }
        let notes = self.notes.iter().filter_map(|(text, _)| subjects.remove_entry(text.as_str()));
        let notes = notes.map(|(text, subjects)| format!("note: {text}\n      {}", subjects.join(", ")));
        notes.chain(self.left_out.iter().cloned()).collect()
    }

    /// Fails if it has no job: an empty file, applied with --prune, would delete all that an earlier import brought.
    pub fn file(&self, managed_by: Option<&str>) -> Result<String> {
        ensure!(self.imported > 0 || !self.left_out.is_empty(), "the source has no jobs");
        ensure!(self.imported > 0, "no job could be imported");
        let head = "# Every job is paused. To start one, stop it at its source, set paused = false and apply again.";
        Ok(format!("{head}\nmanaged_by = {}\n{}", write::string(managed_by.unwrap_or(&self.managed_by)), self.sections))
    }

    pub fn summary(&self) -> String {
        format!("{} imported as paused jobs, {} left out.", self.imported, self.left_out.len())
    }
}
