//! How to get a run done that ended without success.

use chrono::TimeDelta;
use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::run::Run;
use tickline_core::workflow::Occurrence;
use tickline_store::admin::{Holdup, StoredJob};

use super::{Action, Case, Why, has_hash, quoted, shown};

impl Case<'_> {
    /// `lead` opens the advice to retry `run` itself, which is given only where that would start it.
    pub(super) fn advise_retry(&self, why: Why, run: &Run, lead: &str) -> Why {
        if let Some(until) = run.skipped_until {
            why.remedy(format!("To run them: {}.", backfill(self.id, run.fire_at, until)))
        } else if let Some(holdup) = &self.facts.holdup {
            Why { parent_run_key: holdup.run.as_ref().map(|run| run.key.clone()), ..why.remedy(mend_parent(holdup)) }
        } else {
            let latest = is_edited_since(self.facts.job.as_ref(), run);
            Why { latest, ..why.offer(Action::RetryRun, format!("{lead} {}", retry(run, latest))) }
        }
    }
}

fn mend_parent(holdup: &Holdup) -> String {
    let Holdup { job, occurrence, is_readable, run, row } = holdup;
    let parent = occurrence.as_ref().map_or_else(|| job.to_string(), Occurrence::key);
    let advice = match (run, occurrence.as_ref().filter(|occurrence| occurrence.suffix.is_empty())) {
        _ if !is_readable => format!("Ask the owners of line {} to retry or run it.", job.line),
        (Some(run), _) if !run.state.is_final() => "That run has not ended; ask again when it has.".to_owned(),
        (Some(run), _) if run.skipped_until.is_none() => {
            format!("Retry that run: {}", retry(run, is_edited_since(row.as_ref(), run)))
        }
        (_, Some(timed)) => format!("Make that run: {}.", backfill(job, timed.fire_at, timed.fire_at)),
        (_, None) => format!("Run that job: `tickline job run {}`.", quoted(&job.to_string())),
    };
    format!("It cannot start before {parent} has succeeded. {advice}")
}

/// A version's number also rises with a pause, and the scanner may not have numbered an edit yet.
fn is_edited_since(job: Option<&StoredJob>, run: &Run) -> bool {
    job.is_some_and(|job| {
        let is_current = job.status.version == run.version && has_hash(job, job.status.hash);
        !is_current && !has_hash(job, run.definition_hash)
    })
}

fn retry(run: &Run, latest: bool) -> String {
    let key = quoted(&run.key);
    match latest {
        true => format!(
            "`tickline run retry {key} --latest`. The job has been edited since, and a retry without --latest \
             would run its old version {}.",
            run.version
        ),
        false => format!("`tickline run retry {key}`."),
    }
}

fn backfill(job: &JobId, from: Time, to: Time) -> String {
    let (job, from, to) = (quoted(&job.to_string()), shown(from), shown(to + TimeDelta::milliseconds(999)));
    format!("`tickline job backfill {job} --from {from} --to {to}`")
}
