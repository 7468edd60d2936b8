//! What an importer has so far: jobs, and an account of all that it could not carry over.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use tickline_core::definition::JobId;
use tickline_store::declared::{Cell, Record, Table};

use crate::stderr::remark;
use crate::stdout::print;
use tickline_jobfile::{rules, write};

/// Leaves room for what makes a name unique.
const NAME_CHARS: usize = 180;

#[derive(Default)]
pub(super) struct Draft {
    pub(super) managed_by: String,
    sections: String,
    names: BTreeSet<JobId>,
    imported: usize,
    left_out: Vec<String>,
    /// Each remark once, with all that it applies to.
    notes: Vec<(String, Vec<String>)>,
}

impl Draft {
    pub(super) fn new(managed_by: String) -> Self {
        Self { managed_by, ..Self::default() }
    }

    /// A paused job, whose name is as near to `name` as is allowed and still free.
    pub(super) fn job(&mut self, line: &str, name: &str) -> Record {
        let plain: String = name.chars().map(|c| if c.is_control() { ' ' } else { c }).take(NAME_CHARS).collect();
        let plain = Some(plain.trim()).filter(|plain| !plain.is_empty()).unwrap_or("job");
        let (mut id, mut number) = (JobId::new(line, plain), 1);
        while !self.names.insert(id.clone()) {
            number += 1;
            id.name = format!("{plain}-{number}");
        }
        let mut job = Record::new(Table::Jobs);
        job.set("line", id.line);
        job.set("name", id.name);
        job.cells.insert("paused", Cell::Flag(true));
        job
    }

    /// A job that `apply` would refuse is left out, and stays in the file as a comment to mend. Returns whether it is in.
    pub(super) fn add(&mut self, subject: &str, job: &Record, comment: &str) -> bool {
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

    pub(super) fn add_calendar(&mut self, calendar: &Record, days: &[Record]) {
        self.sections += &write::entry(calendar, days);
    }

    pub(super) fn comment(&mut self, text: &str) {
        if !text.is_empty() {
            self.sections += &format!("\n{}", write::comment(text));
        }
    }

    /// Something that gives no job. `original` is kept in the file as a comment.
    pub(super) fn leave_out(&mut self, subject: &str, why: &str, original: &str) {
        self.comment(&format!("Left out: {why}\n{original}"));
        self.left_out.push(format!("left out: {subject}: {why}"));
    }

    /// A way in which `subject` will behave differently, or a part of it that is lost.
    pub(super) fn note(&mut self, subject: &str, text: &str) {
        match self.notes.iter_mut().find(|(known, _)| known == text) {
            Some((_, subjects)) if subjects.iter().any(|known| known == subject) => {}
            Some((_, subjects)) => subjects.push(subject.to_owned()),
            None => self.notes.push((text.to_owned(), vec![subject.to_owned()])),
        }
    }

    pub(super) fn print(self) -> Result<()> {
        for (text, subjects) in &self.notes {
            remark!("note: {text}\n      {}", subjects.join(", "));
        }
        self.left_out.iter().for_each(|line| remark!("{line}"));
        // An empty file, applied with --prune, would delete all that an earlier import brought.
        if self.imported == 0 {
            bail!(if self.left_out.is_empty() { "the source has no jobs" } else { "no job could be imported" });
        }
        let head = "# Every job is paused. To start one, stop it at its source, set paused = false and apply again.";
        print(&format!("{head}\nmanaged_by = {}\n{}", write::string(&self.managed_by), self.sections))?;
        remark!("{} imported as paused jobs, {} left out.", self.imported, self.left_out.len());
        Ok(())
    }
}
