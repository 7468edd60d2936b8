//! The requests that end a run by an operator's word, with nothing run: succeed, discard and skip.

use crate::Time;
use crate::check::last_timestamp;
use crate::job::Version;
use crate::request::{Outcome, Request, runs};
use crate::rerun::shown;
use crate::run::Run;
use crate::timetable::TICK;
use crate::vocabulary::{Reason, Source, State};
use crate::workflow::Graph;

/// The most occurrences that one request skips.
const MAX_SKIPS: usize = 10_000;

impl Request {
    /// Marks the run that it names as succeeded.
    pub fn succeed(&mut self, run: &mut Run, now: Time) -> Result<Outcome, Outcome> {
        let refusal = match run.state {
            state if state.is_success() => Some("has already succeeded"),
            _ if run.skipped_until.is_some() => Some("stands for a stretch of occurrences; mark a single run"),
            _ if run.fire_at > now => Some("is not due yet; to keep it from running, skip it"),
            // A handler that went on unseen would overlap the next run, and outlast its limits.
            state if state.is_out() || state == State::Joining => {
                Some("is under way; cancel it, and mark it when it has stopped")
            }
            _ => None,
        };
        if let Some(why) = refusal {
            return Err(Outcome::Refused(format!("{} {why}", run.key)));
        }
        run.end(State::Succeeded, Some(Reason::MarkedSucceeded), now);
        // With a worker, the history would show an attempt that succeeded.
        (run.worker, run.error, run.queue) = (None, None, None);
        self.runs = 1;
        Ok(Outcome::Done(format!("marked {} as succeeded", run.key)))
    }

    /// Takes a run off the dead letters.
    pub fn discard(&mut self, run: &mut Run, now: Time) -> Result<(), Outcome> {
        let refusal = match &run.parent_key {
            Some(parent) => Some(format!("is a part of {parent}; discard that run")),
            None if run.state != State::Failed => Some("has not failed, so it is no dead letter".to_owned()),
            None => run.discarded.then(|| "has already been discarded".to_owned()),
        };
        if let Some(why) = refusal {
            return Err(Outcome::Refused(format!("{} {why}", run.key)));
        }
        // Dead letters are found in the order of `due_at`, so the next batch need not pass over this one.
        (run.discarded, run.due_at) = (true, Some(now));
        self.runs += 1;
        Ok(())
    }

    /// The answer to a discard that has no more runs to take.
    pub fn discarded(&self) -> Outcome {
        Outcome::Done(format!("discarded {}", runs(self.runs)))
    }

    /// The coming fire times that a skip looks at. With no end of its own it takes the first that it can.
    pub fn skip_times(&self, graph: &Graph, now: Time) -> Result<Vec<Time>, Outcome> {
        let job = self.job();
        if !graph.has_times(&job) {
            return Err(Outcome::Refused(format!("job {job} has no fixed fire times to skip; pause it instead")));
        }
        let from = self.from.unwrap_or(now).max(now + TICK);
        let until = self.to.unwrap_or_else(last_timestamp);
        let times = graph.fire_times(&job, from, until, MAX_SKIPS + usize::from(self.to.is_some()));
        match times.len() {
            0 if self.to.is_some() => {
                Err(Outcome::Refused(format!("job {job} has no coming occurrence in that range")))
            }
            0 => Err(Outcome::Refused(format!("job {job} has no coming occurrence before 2038-01-19"))),
            1..=MAX_SKIPS => Ok(times),
            _ => Err(Outcome::Refused(format!(
                "a request skips at most {MAX_SKIPS} occurrences; split the range, or pause the job"
            ))),
        }
    }

    /// Whether a skip has all that it wanted.
    pub fn has_skipped_enough(&self) -> bool {
        self.to.is_none() && self.runs > 0
    }

    /// What a skip writes for an occurrence: nothing if it will not run anyway. It is refused if the next occurrence
    /// is too near, as skipping the one after it would be a surprise.
    pub fn skip(
        &mut self,
        stored: Option<&Run>,
        version: &Version,
        at: Time,
        now: Time,
    ) -> Result<Option<Run>, Outcome> {
        let mut run = match stored {
            Some(run) if run.state.is_final() && !run.is_withdrawn() => return Ok(None),
            Some(run) if run.was_released => {
                let why = format!("{} is already on its way to a worker; cancel it", run.key);
                return match self.to {
                    Some(_) => {
                        self.remark(&why);
                        Ok(None)
                    }
                    None => Err(Outcome::Refused(why)),
                };
            }
            Some(run) => run.clone(),
            None => {
                let source = match (&version.definition.schedule, version.definition.once_at()) {
                    (Some(_), _) => Source::Schedule,
                    (_, Some(_)) => Source::RunAt,
                    _ => Source::Workflow,
                };
                version.immediate_run(at, "", source, at)
            }
        };
        let by = self.requested_by.as_deref().map(|who| format!(" of {who}")).unwrap_or_default();
        let note = self.note.as_deref().map(|note| format!(": {note}")).unwrap_or_default();
        run.end_because(
            State::Skipped,
            Reason::SkipRequested,
            format!("skipped by request {}{by}{note}", self.id),
            now,
        );
        self.runs += 1;
        Ok(Some(run))
    }

    /// The answer to a skip that has written the runs from `first` to `last`, if any.
    pub fn skipped(&self, written: Option<(Time, Time)>) -> Outcome {
        match written {
            Some((first, last)) if first == last => {
                Outcome::Done(format!("skipped the occurrence at {}", shown(first)))
            }
            Some((first, last)) => {
                Outcome::Done(format!("skipped {} occurrences, from {} to {}", self.runs, shown(first), shown(last)))
            }
            None => Outcome::Refused(format!("job {} has no occurrence left to skip there", self.job())),
        }
    }
}
