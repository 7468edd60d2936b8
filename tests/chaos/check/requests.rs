//! Whether each request was answered and did what its answer says, and nothing was done that none asked for.
//!
//! That a skip, a cancel or a mark has a request behind it is judged with the endings.

use std::collections::BTreeSet;

use super::occurrences::NOTICE;
use super::{Breach, Case, Seen, Verdict};
use crate::evidence::{Execution, Row};
use crate::job::{Job, MAX_ATTEMPTS, Millis, Rule};
use crate::request::{Answer, Request, Verb, made_by};

/// With no fault near, a cancel stops a handler within this. It is less than a drain's 25 s, which would stop it anyway.
const TO_STOP: Millis = 20_000;

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    for request in &case.evidence.requests {
        let (Some(answer), Some(job)) = (&request.answer, case.jobs.get(&request.job)) else {
            verdict.report(Breach::NotFinal, format!("it has no answer: {request:?}"));
            continue;
        };
        let rows = match request.times.filter(|_| request.verb != Verb::Rerun) {
            Some((first, last)) => {
                let rows = case.rows_by_job.get(request.job.as_str()).into_iter().flatten().copied();
                rows.filter(|row| (first..=last).contains(&row.fire_at)).collect()
            }
            None => case.made_by(request.id).to_vec(),
        };
        let deed = Deed { case, job, request, answer, rows };
        if !deed.is_right() {
            let calls: Vec<_> = deed.calls().collect();
            verdict.report(Breach::Request, format!("{request:?} left {:?}; calls {calls:?}", deed.rows));
        }
        if answer.runs > 0 {
            verdict.saw(Seen::Request(request.verb), 1);
            verdict.saw(Seen::GivenPayload, request.revision.is_some().into());
            verdict.saw(Seen::StoppedByCancel, (request.verb == Verb::Cancel && deed.calls().next().is_some()).into());
        }
    }
    for row in &case.evidence.history {
        if let Some(what) = unasked(case, row) {
            verdict.report(Breach::Request, format!("no request asked for {what}: {row:?}"));
        }
    }
}

fn unasked(case: &Case, row: &Row) -> Option<&'static str> {
    let is_its_maker = |own: &Request| Some(own.id) == made_by(&row.key) && matches!(own.verb, Verb::Run | Verb::Rerun);
    let was_reopened_for = |call: &Execution| {
        case.requests(row, Verb::Retry).chain(case.requests(row, Verb::Backfill)).any(|own| own.sent <= call.started)
    };
    if made_by(&row.key).is_some() && !case.evidence.requests.iter().any(is_its_maker) {
        Some("this run")
    } else if row.discarded && case.requests(row, Verb::Discard).next().is_none() {
        Some("this discard")
    } else if !case.calls(&row.key).iter().all(|call| call.attempt <= MAX_ATTEMPTS || was_reopened_for(call)) {
        Some("more attempts")
    } else {
        None
    }
}

struct Deed<'a> {
    case: &'a Case<'a>,
    job: &'a Job,
    request: &'a Request,
    answer: &'a Answer,
    /// The runs that it made, or else those that it is for.
    rows: Vec<&'a Row>,
}

impl Deed<'_> {
    fn is_right(&self) -> bool {
        let (Self { request, answer, rows, .. }, runs) = (self, self.answer.runs);
        // Any run may meet five deaths of its worker.
        let went_well = |row: &Row| row.succeeded() || row.reason == "worker_lost";
        let has_payload = |call: &Execution| call.revision == request.revision.unwrap_or(0);
        let only = |is_right: &dyn Fn(&Row) -> bool| matches!(rows[..], [row] if is_right(row));
        match request.verb {
            // By a clock that was set back, its run is not due yet, or has not failed yet.
            _ if runs == 0 && self.case.is_near_a_step(request.sent, answer.seen) => true,
            Verb::Run | Verb::Rerun => {
                let made: Vec<&str> = rows.iter().map(|row| row.job.as_str()).collect();
                let wanted = self.wanted_jobs();
                (made.len(), runs) == (wanted.len(), wanted.len())
                    && wanted.iter().all(|job| made.contains(&job.as_str()))
                    && rows.iter().all(|row| request.times.is_none_or(|(at, _)| row.fire_at == at))
                    && rows.iter().any(|row| row.job == request.job && answer.run_key.as_ref() == Some(&row.key))
                    && self.calls().all(has_payload)
            }
            Verb::Retry => {
                let mut later = self.calls().filter(|call| call.attempt > MAX_ATTEMPTS);
                runs == 1 && only(&went_well) && later.all(has_payload)
            }
            Verb::Backfill => runs > 0 && rows.iter().copied().all(went_well) && fire_times(rows) == self.times(),
            Verb::Succeed => runs == 1 && only(&|row| row.succeeded() && row.reason == "marked_succeeded"),
            Verb::Discard => runs == 1 && only(&|row| row.state == "failed" && row.discarded),
            Verb::Cancel => only(&|row| {
                let is_cancelled = runs == 1 && row.state == "cancelled" && row.reason == "cancel_requested";
                match self.was_ahead(row.fire_at) {
                    true => is_cancelled && self.calls().next().is_none(),
                    false if is_cancelled => self.calls().all(|call| self.was_stopped_in_time(call)),
                    // It may have ended first, and a success counts even if it is heard of after the cancel.
                    false => row.succeeded() || (runs == 0 && row.reason == "worker_lost"),
                }
            }),
            Verb::Skip => {
                let skipped: Vec<&Row> = rows.iter().copied().filter(|row| row.reason == "skip_requested").collect();
                let times = fire_times(&skipped);
                skipped.len() == runs
                    && skipped.iter().all(|row| self.case.calls(&row.key).is_empty())
                    && times.is_subset(&self.times())
                    && self.times().iter().all(|at| times.contains(at) || !self.was_ahead(*at))
            }
        }
    }

    fn calls(&self) -> impl Iterator<Item = &Execution> {
        self.rows.iter().flat_map(|row| self.case.calls(&row.key)).copied()
    }

    fn was_stopped_in_time(&self, call: &Execution) -> bool {
        let deadline = self.answer.seen.max(call.started) + TO_STOP;
        call.ended.is_some_and(|(at, _)| at <= deadline) || self.case.is_disturbed(call.started, deadline)
    }

    /// Whether the request was carried out before a run for `fire_at` can have been released.
    fn was_ahead(&self, fire_at: Millis) -> bool {
        self.answer.seen <= fire_at - NOTICE
    }

    /// The times of the job's schedule that the request is for, whether or not the job is paused.
    fn times(&self) -> BTreeSet<Millis> {
        let (Some(rule), Some((first, last))) = (self.job.edits[0].rule, self.request.times) else { return [].into() };
        Rule { paused: false, ..rule }.times(first, last).collect()
    }

    /// The job, and for a rerun all that are connected to it.
    fn wanted_jobs(&self) -> BTreeSet<String> {
        let (mut wanted, mut count) = (BTreeSet::from([self.request.job.clone()]), 0);
        while self.request.verb == Verb::Rerun && wanted.len() > count {
            count = wanted.len();
            for job in self.case.evidence.jobs.iter().filter(|job| !job.parents.is_empty()) {
                if wanted.contains(&job.id()) || job.parents.iter().any(|parent| wanted.contains(parent)) {
                    wanted.extend(job.parents.iter().cloned().chain([job.id()]));
                }
            }
        }
        wanted
    }
}

fn fire_times(rows: &[&Row]) -> BTreeSet<Millis> {
    rows.iter().map(|row| row.fire_at).collect()
}
