//! What a row of `tickline_requests` does. Its answer claims only what it did.
//!
//! Retry, cancel and backfill are here; `run` is in [`crate::rerun`], and the others are in `verbs`.

use std::ops::RangeInclusive;

use chrono::TimeDelta;

use crate::Time;
use crate::definition::JobId;
use crate::job::Version;
use crate::plan::JobRow;
use crate::run::Run;
use crate::vocabulary::{JobState, Kind, Reason, Source};
use crate::workflow::{Graph, Readiness};

/// The most runs that one backfill makes.
const MAX_BACKFILL: usize = 10_000;
/// In `also_lines`, it stands for all of them.
pub const EVERY_LINE: &str = "*";

/// A pending request.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub id: u64,
    pub line: String,
    pub name: Option<String>,
    /// As it is stored, since a later version may know more of them.
    pub action: String,
    pub run_key: Option<String>,
    pub from: Option<Time>,
    pub to: Option<Time>,
    /// A retry takes the job's present definition.
    pub latest: bool,
    /// For a run or a retry, in place of the job's.
    pub payload: Option<String>,
    pub note: Option<String>,
    /// The fire time that a run is for.
    pub fire_at: Option<Time>,
    /// A run takes every job of the workflow.
    pub whole_workflow: bool,
    /// The other lines whose steps it may act on, with commas between them.
    pub also_lines: Option<String>,
    pub requested_by: Option<String>,
    pub requested_at: Time,
    /// How many runs it has touched. A large request takes several transactions.
    pub runs: u32,
    /// What its answer must mention beside the count.
    pub remarks: Option<String>,
}

/// Where a request stands after a transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done(String),
    Pending,
    Refused(String),
}

/// A job as it is now.
#[derive(Clone, Debug)]
pub struct PresentJob {
    pub hash: u64,
    /// `None` when the job is invalid.
    pub version: Option<Version>,
}

impl PresentJob {
    /// `None` until the scanner has stored the row's definition as a version.
    pub fn of(row: JobRow) -> Option<Self> {
        let (hash, is_valid) = (row.definition.hash(&row.id), row.status.state != JobState::Invalid);
        let version = Version::new(row.id, row.status.version, hash, row.definition).ok().filter(|_| is_valid);
        (hash == row.status.hash).then_some(Self { hash, version })
    }
}

/// The present version of the job `id`, or the refusal of a request that needs one.
pub fn present_version<'a>(id: &JobId, job: Option<&'a PresentJob>) -> Result<&'a Version, Outcome> {
    let job = job.ok_or_else(|| Outcome::Refused(format!("there is no job {id}")))?;
    job.version.as_ref().ok_or_else(|| Outcome::Refused(format!("job {id} is invalid; its error column says why")))
}

impl Request {
    /// The job that it names.
    pub fn job(&self) -> JobId {
        JobId::new(&self.line, self.name.as_deref().unwrap_or_default())
    }

    /// The fire times that it covers, up to `latest` unless it has an end of its own.
    pub fn fire_times(&self, latest: Time) -> RangeInclusive<Time> {
        // No earlier than a `TIMESTAMP` can hold: the zero date reads as the epoch.
        self.from.unwrap_or_default().max(Time::UNIX_EPOCH + TimeDelta::seconds(1))..=self.to.unwrap_or(latest)
    }

    /// Those of a workflow's jobs that it may act on. Its answer tells of the others.
    pub fn within_reach<'a>(&mut self, jobs: impl IntoIterator<Item = &'a JobId>) -> Vec<&'a JobId> {
        let others = self.also_lines.iter().flat_map(|lines| lines.split(',')).map(str::trim);
        let reaches = |line: &str| line == self.line || others.clone().any(|other| [line, EVERY_LINE].contains(&other));
        let (own, foreign): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|job| reaches(&job.line));
        if !foreign.is_empty() {
            self.remark("the workflow's jobs in other lines were left alone, as the request is not for those lines");
        }
        own
    }

    /// The run that it names, which must be of its line, and of its job if it names one.
    pub fn own_run(&self, key: &str, stored: Option<&Run>) -> Result<Run, Outcome> {
        let is_own = |run: &&Run| run.job.line == self.line && self.name.iter().all(|name| *name == run.job.name);
        stored.filter(is_own).cloned().ok_or_else(|| Outcome::Refused(format!("line {} has no run {key}", self.line)))
    }

    /// The version that a retry of `run` would use, or why it is refused. `own` is the run's, if that is valid.
    pub fn version_to_retry<'a>(
        &self,
        run: &Run,
        own: Option<&'a Version>,
        job: Option<&'a PresentJob>,
    ) -> Result<&'a Version, Outcome> {
        let refuse = |why| Outcome::Refused(format!("{} {why}", run.key));
        if !run.state.is_unsuccessful() {
            Err(refuse("has not failed; only a failed, cancelled or skipped run can be retried"))
        } else if run.skipped_until.is_some() {
            Err(refuse("stands for a stretch of occurrences; use backfill"))
        } else if self.latest {
            present_version(&run.job, job)
        } else {
            own.ok_or_else(|| refuse("has no valid definition of its own; retry it with --latest"))
        }
    }

    /// Retries the run that it names, unless its parents would only have it skipped again.
    ///
    /// A run that cannot start yet is an ordinary occurrence again, so a later edit, pause or deletion reaches it.
    pub fn retry(
        &mut self,
        run: &mut Run,
        parents: Readiness,
        job: Option<&PresentJob>,
        now: Time,
    ) -> Result<(), Outcome> {
        let waits_for = match parents {
            Readiness::Never(_, Reason::ConditionNotMet, why) => {
                return Err(Outcome::Refused(format!("{} cannot run, as {why}; run the job by hand", run.key)));
            }
            Readiness::Never(.., why) => {
                return Err(Outcome::Refused(format!(
                    "{} cannot run, as {why}; retry or backfill that parent, or run the job by hand",
                    run.key
                )));
            }
            Readiness::Waiting(why) => Some(why),
            Readiness::Ready => (run.fire_at > now).then(|| "it waits for its fire time".to_owned()),
        };
        let active = job.and_then(|job| job.version.as_ref()).filter(|version| !version.definition.paused);
        if active.is_none() && run.reason == Some(Reason::SkipRequested) && run.fire_at > now {
            let why = "is not due yet, and its job is paused, invalid or deleted; undo the skip once the job is active";
            return Err(Outcome::Refused(format!("{} {why}", run.key)));
        }
        let is_ordinary = run.kind == Kind::Job && run.children.is_none();
        match active.filter(|_| waits_for.is_some() && is_ordinary) {
            Some(version) => {
                run.resume(now);
                version.bind(run, run.release_at);
            }
            None => self.replay(run, job, now),
        }
        self.payload.iter().for_each(|payload| run.give_payload(payload));
        waits_for.iter().for_each(|why| self.remark(why));
        self.runs += 1;
        Ok(())
    }

    /// Opens a run that ended without success, whatever has become of its job.
    pub fn replay(&mut self, run: &mut Run, job: Option<&PresentJob>, now: Time) {
        run.reopen(now);
        run.replayed = true;
        match job.and_then(|job| job.version.as_ref()).filter(|_| self.latest) {
            // Their handlers and payloads are the map step's choice.
            Some(version) if matches!(run.kind, Kind::Subtask | Kind::Reduce) => {
                (run.version, run.definition_hash) = (version.number, version.hash);
            }
            Some(version) => version.bind(run, run.release_at),
            None if job.is_some_and(|job| job.hash != run.definition_hash) => self.remark(
                "a retry keeps the definition that its run had, though the job has been edited since: add --latest \
                 (in SQL and the API, `latest`) to use the present one",
            ),
            None => {}
        }
    }

    /// The answer to a retry that has no more runs to take.
    pub fn retried(&self) -> Outcome {
        Outcome::Done(format!("retried {}", runs(self.runs)))
    }

    /// Stops `run`, and counts it unless it had ended or was being stopped.
    pub fn cancel(&mut self, run: &mut Run, now: Time) {
        self.runs += u32::from(run.stop(Reason::CancelRequested, now));
    }

    /// The answer to a cancel that has no more runs to stop. `graph` has its job, if that exists, and the ancestors.
    pub fn cancelled(&mut self, graph: &Graph, now: Time) -> Outcome {
        let (job, times) = (self.job(), self.fire_times(self.requested_at));
        let node = graph.nodes.get(&job);
        let unplanned_from = node
            .filter(|node| node.is_active && self.run_key.is_none())
            .and_then(|node| if node.is_step() { Some(now) } else { node.unplanned_from });
        let first = |from: Time| graph.fire_times(&job, from.max(now).max(*times.start()), *times.end(), 1).pop();
        if let Some(at) = unplanned_from.and_then(first) {
            self.remark(&format!(
                "the occurrence at {at} has no run yet, so it and those after it will still fire: to prevent that, \
                 skip them, or pause, edit or delete the job"
            ));
        }
        match &self.run_key {
            _ if self.runs > 0 => Outcome::Done(format!("cancelled {}", runs(self.runs))),
            Some(key) => Outcome::Refused(format!("{key} has already ended, or is being stopped")),
            None if node.is_none() => Outcome::Refused(format!("there is no job {job}")),
            None if self.to.is_some() => Outcome::Refused(format!("job {job} has no open run in that range")),
            None => Outcome::Refused(format!(
                "job {job} has no run under way; to prevent a coming one, skip it, or pause, edit or delete the job"
            )),
        }
    }

    /// The fire times that a backfill gives each job of `workflow`.
    pub fn backfill_times<'a>(
        &mut self,
        workflow: &'a Graph,
        now: Time,
    ) -> Result<Vec<(&'a JobId, Vec<Time>)>, Outcome> {
        let (named, (from, to)) = (self.job(), self.fire_times(now).into_inner());
        let (to, active) = (to.min(now), workflow.nodes.iter().filter(|(id, node)| node.is_active || **id == named));
        let jobs = self.within_reach(active.map(|(id, _)| id)).into_iter();
        let wanted: Vec<_> = jobs.map(|id| (id, workflow.fire_times(id, from, to, MAX_BACKFILL + 1))).collect();
        match wanted.iter().map(|(_, times)| times.len()).sum() {
            0 => Err(Outcome::Refused(format!("job {named} has no occurrence from {from} to {to}"))),
            1..=MAX_BACKFILL => Ok(wanted),
            _ => Err(Outcome::Refused(format!("a backfill makes at most {MAX_BACKFILL} runs; split the range"))),
        }
    }

    /// What a backfill writes for an occurrence: nothing if its run has succeeded or is open.
    pub fn backfill(&mut self, stored: Option<&Run>, version: &Version, fire_at: Time, now: Time) -> Option<Run> {
        let mut run = version.immediate_run(fire_at, "", Source::Backfill, now);
        if let Some(stored) = stored {
            run = stored.state.is_unsuccessful().then(|| stored.clone())?;
            // A fan-out goes on as it began, since some of its children have done their part.
            if run.children.is_none() {
                version.bind(&mut run, now);
                run.started_at = None;
            }
            self.replay(&mut run, None, now);
        }
        self.runs += 1;
        Some(run)
    }

    /// The answer to a backfill that looked at this many occurrences.
    pub fn backfilled(&self, occurrences: usize) -> Outcome {
        let others = occurrences.saturating_sub(self.runs as usize);
        Outcome::Done(format!("backfilled {}; {others} had succeeded or were under way", runs(self.runs)))
    }

    /// Has the answer mention `text`, once.
    pub fn remark(&mut self, text: &str) {
        match &mut self.remarks {
            Some(remarks) if remarks.contains(text) => {}
            Some(remarks) => remarks.extend(["; ", text]),
            None => self.remarks = Some(text.to_owned()),
        }
    }

    /// The request's `state` and `outcome` columns.
    pub fn answer(&self, outcome: Outcome) -> (&'static str, Option<String>) {
        let (state, text) = match outcome {
            Outcome::Done(text) => ("done", Some(text)),
            Outcome::Pending => ("pending", None),
            Outcome::Refused(text) => ("refused", Some(text)),
        };
        (state, text.into_iter().chain(self.remarks.clone()).reduce(|text, remarks| format!("{text}; {remarks}")))
    }
}

pub(crate) fn runs(count: u32) -> String {
    format!("{count} run{}", if count == 1 { "" } else { "s" })
}
