//! The rights that a change to a row needs, whether it comes from a job's own route or from a job file.

use tickline_core::definition::Definition;
use tickline_core::policy;
use tickline_core::table::{Change, Record, Table};
use tickline_schemas::is_line_name;

use crate::access::{Caller, Role};
use crate::problem::{Problem, Result};

/// Between the jobs of a path through a workflow, in the text of a fault.
const ARROW: &str = " -> ";

/// A job receives its parents' results, so depending on one is a way to read it.
pub(super) fn to_name_parents(caller: &Caller, change: &Change) -> Result<()> {
    let parents = |job: &Record| policy::parents(&job.job_id().line, &Definition::of(job)).unwrap_or_default();
    let (known, named) = match change {
        Change::Create(job) if job.text("depends_on").is_some() => (Vec::new(), parents(job)),
        Change::Update { from, to } if from.text("depends_on") != to.text("depends_on") => (parents(from), parents(to)),
        _ => return Ok(()),
    };
    let mut new = named.iter().filter(|parent| !known.contains(parent));
    let line = change.record().job_id().line;
    new.try_for_each(|parent| caller.needs_parent(&line, &parent.line)).map_err(about("depends_on"))
}

pub(super) fn to_make(caller: &Caller, change: &Change) -> Result<()> {
    let record = change.record();
    let line = record.text("line").unwrap_or_default();
    match (record.table, change) {
        (Table::Calendars | Table::CalendarDays, _) => caller.needs_everything(),
        (Table::Lines, Change::Update { from, to }) if from.differences(to).all(|column| column.name == "paused") => {
            caller.needs_line(Role::Operator, line)
        }
        (Table::Lines | Table::Limits, _) => caller.needs_line(Role::Admin, line),
        (Table::Jobs, _) => {
            caller.needs_line(Role::Operator, line)?;
            let writes_script = match change {
                Change::Create(job) => job.text("script").is_some(),
                Change::Update { from, to } => from.text("script") != to.text("script"),
                Change::Delete(_) => false,
            };
            if writes_script && caller.needs_line(Role::Admin, line).is_err() {
                return Err(about("script")(Problem::forbidden("a script is code, so only an admin may change it")));
            }
            Ok(())
        }
    }
}

/// A fault's text, up to where its path through a workflow enters a line that the caller may not read.
pub(super) fn within_sight(caller: &Caller, mut text: String) -> String {
    let is_hidden = |(at, _): &(usize, &str)| {
        let line = text[at + ARROW.len()..].split('/').next().unwrap_or_default();
        is_line_name(line) && caller.needs_line(Role::Viewer, line).is_err()
    };
    if let Some((at, _)) = text.match_indices(ARROW).find(is_hidden) {
        text.replace_range(at + ARROW.len().., "a job of a line that the token is not for");
    }
    text
}

fn about(field: &str) -> impl FnOnce(Problem) -> Problem {
    move |problem| Problem { field: Some(field.to_owned()), ..problem }
}
