//! What workers' reports, and their silence, do to a run.
//!
//! A success counts from any delivery. Anything else counts only from the current delivery and its owner.

use chrono::TimeDelta;
use tickline_schemas::{Checkpoint, Claim, Finished, Outcome, Progress, key, limits};

use crate::Time;
use crate::policy::{Policy, hashed_delay, jittered_backoff};
use crate::run::{HANDLER_WAIT, Run};
use crate::vocabulary::{Kind, Queue, Reason, State, Word};

const FIRST_SPREAD: TimeDelta = TimeDelta::milliseconds(400);
/// This many deaths of its worker fail a run, so that one that kills its worker cannot loop.
pub const MAX_DEATHS: u32 = 5;

const FIRST_DEFERRAL: TimeDelta = TimeDelta::milliseconds(250);
const DEFERRAL_CAP: TimeDelta = TimeDelta::seconds(8);
const LONGEST_RETRY_AFTER: TimeDelta = TimeDelta::days(365);
/// Room that a map step's key must leave for its children's.
const CHILD_SUFFIX_CHARS: usize = 16;

/// An execution that has ended, as the attempt history shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub key: String,
    pub delivery: u32,
    pub worker: String,
    pub number: u32,
    /// `succeeded`, or a reason.
    pub outcome: &'static str,
    pub started_at: Option<Time>,
    pub finished_at: Time,
    pub error: Option<String>,
    pub result: Option<String>,
}

/// A worker has taken the run. Returns whether that changed it.
pub fn claim(run: &mut Run, worker: &str, claim: &Claim, state: State, now: Time) -> bool {
    let known = run.worker.as_deref() == Some(worker) && (run.state == state || run.state == State::Running);
    if claim.delivery != run.delivery || !run.state.is_out() || known {
        return false;
    }
    run.state = state;
    run.worker = Some(worker.to_owned());
    run.due_at = Some(now);
    if state == State::Running {
        run.started_at = Some(believable(claim.at, run.release_at, now));
        run.stale_at = None;
        // A fallback may yet decline it, so a wait for a handler goes on until the execution ends.
        if run.waiting_since.is_none() {
            run.waits = 0;
        }
    }
    true
}

/// A handler says how far it has come.
pub fn note_progress(run: &mut Run, worker: &str, progress: &Progress) {
    if is_owner(run, worker, progress.delivery) {
        let mut json = serde_json::json!({ "done": progress.done, "total": progress.total });
        if !progress.note.is_empty() {
            json["note"] = limits::cut_text(progress.note.clone(), limits::NOTE_BYTES).into();
        }
        run.progress = Some(json.to_string());
    }
}

/// A handler saves where the next delivery can go on. One that was taken for dead must not undo its successor's steps.
pub fn save_checkpoint(run: &mut Run, worker: &str, checkpoint: &Checkpoint) {
    let text = checkpoint.value.get();
    if is_owner(run, worker, checkpoint.delivery) && text.len() <= limits::CHECKPOINT_BYTES {
        (run.checkpoint, run.checkpoint_bytes) = (Some(text.to_owned()), text.len() as u32);
    }
}

/// A run that was placed on one worker may reach another, if its partition moves meanwhile.
fn is_owner(run: &Run, worker: &str, delivery: u32) -> bool {
    let is_unclaimed = run.state == State::Released && run.kind != Kind::Broadcast;
    let is_theirs = is_unclaimed || run.worker.as_deref().is_none_or(|owner| owner == worker);
    delivery == run.delivery && run.state.is_out() && is_theirs
}

/// Fails a run that has waited its longest for a worker with its handler, and says whether it has. The wait counts from
/// the first call.
pub fn gives_up_on_handler(run: &mut Run, remedy: &str, now: Time) -> bool {
    let is_over = *run.waiting_since.get_or_insert(now) + HANDLER_WAIT <= now;
    if is_over {
        let why = format!("no worker had the handler `{}` for 10 minutes: {remedy}; then retry", run.handler);
        run.end_because(State::Failed, Reason::NoHandler, why, now);
    }
    is_over
}

fn has_found_handler(run: &mut Run) {
    if run.waiting_since.take().is_some() {
        run.waits = 0;
    }
}

/// A worker is done with the run. Returns what to add to the attempt history.
///
/// `policy` is that of the run's version, and is needed for a failure alone.
pub fn finish(run: &mut Run, worker: &str, report: &Finished, policy: Option<&Policy>, now: Time) -> Option<Attempt> {
    let started_at = report.started_at.map(|at| believable(at, run.release_at, now));
    let ended_at = believable(report.at, started_at.unwrap_or(run.release_at), now);
    let reason = reason_of(report, run, now);
    let attempt = Attempt {
        key: run.key.clone(),
        delivery: report.delivery,
        worker: worker.to_owned(),
        number: run.failures + 1,
        outcome: reason.map_or(State::Succeeded.as_str(), Word::as_str),
        started_at,
        finished_at: ended_at,
        error: report.error.clone().map(|error| limits::cut_text(error, limits::ERROR_BYTES)),
        result: report.result.clone().map(|result| limits::cut_result(result, limits::RESULT_BYTES).get().to_owned()),
    };
    let Some(reason) = reason else { return succeed(run, report, attempt, now) };
    if is_owner(run, worker, report.delivery) {
        if started_at.is_some() {
            (run.started_at, run.stale_at) = (started_at, None);
            run.worker = Some(worker.to_owned());
            if reason != Reason::NoHandler {
                has_found_handler(run);
            }
        }
        if attempt.error.is_some() {
            run.error.clone_from(&attempt.error);
        }
        fall_short(run, reason, report, policy, now);
        if run.state.is_final() {
            run.finished_at = Some(ended_at);
        }
    }
    (started_at.is_some() || reason == Reason::BadPayload).then_some(attempt)
}

/// The run's worker has gone silent (`WorkerLost`), or the run is nowhere to be found (`LostInTransit`).
pub fn take_back(run: &mut Run, reason: Reason, now: Time) -> Option<Attempt> {
    let was_running = run.state == State::Running;
    let attempt = was_running.then(|| Attempt {
        key: run.key.clone(),
        delivery: run.delivery,
        worker: run.worker.clone().unwrap_or_default(),
        number: run.failures + 1,
        outcome: reason.as_str(),
        started_at: run.started_at,
        finished_at: now,
        error: None,
        result: None,
    });
    if was_running {
        has_found_handler(run);
    }
    run.deaths += u32::from(was_running && reason == Reason::WorkerLost);
    if let Some(stopping) = run.stopping {
        run.end(State::Cancelled, Some(stopping), now);
    } else if run.deaths >= MAX_DEATHS {
        let why = format!("its worker died {MAX_DEATHS} times while running it");
        run.end_because(State::Failed, Reason::WorkerLost, why, now);
    } else {
        // Runs that died together come back apart, or one that kills its worker would take the same ones each time.
        // Most deaths are not a run's doing, so the first costs little.
        let spread = if run.deaths == 1 { FIRST_SPREAD } else { TimeDelta::seconds((2 << run.deaths) - 2) };
        let delay = if was_running { hashed_delay(&run.key, run.delivery, spread) } else { TimeDelta::zero() };
        run.hand_back(reason, now + delay);
    }
    attempt
}

/// Whether a worker that holds `delivery` of the run should be told to stop it.
pub fn is_unwanted(run: &Run, delivery: u32) -> bool {
    delivery < run.delivery
        || run.stopping.is_some()
        || run.state == State::Cancelled
        || (run.state == State::Failed && run.reason == Some(Reason::WorkerLost))
}

/// Whether `report` is the success that gives the run its subtasks.
pub fn maps(run: &Run, report: &Finished) -> bool {
    report.outcome == Outcome::Succeeded
        && !report.nothing_to_do
        && (report.subtasks.is_some_and(|count| count > 0) || report.reduce.is_some())
        && run.state != State::Succeeded
        && run.children.is_none()
}

/// Tells one execution's subtasks from another's: after a fault, even one delivery can run on two workers.
pub fn execution(worker: &str, delivery: u32) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(worker.as_bytes(), delivery.into())
}

fn succeed(run: &mut Run, report: &Finished, attempt: Attempt, now: Time) -> Option<Attempt> {
    if run.state == State::Succeeded || run.children.is_some() {
        let same = run.delivery == attempt.delivery && run.worker.as_ref() == Some(&attempt.worker);
        return (!same).then_some(attempt);
    }
    run.started_at = attempt.started_at.or(run.started_at);
    run.was_released = true;
    run.error = None;
    has_found_handler(run);
    if !maps(run, report) {
        run.end(State::Succeeded, None, now);
        (run.delivery, run.worker) = (attempt.delivery, Some(attempt.worker));
        (run.finished_at, run.result) = (Some(attempt.finished_at), attempt.result);
        return None;
    }
    run.worker = None;
    let too_long = |handler: &String| handler.chars().count() > limits::NAME_CHARS;
    if run.key.chars().count() + CHILD_SUFFIX_CHARS > key::MAX_CHARS || report.reduce.as_ref().is_some_and(too_long) {
        let why = "its subtasks nest too deeply, or its reduce handler's name has over 191 characters";
        run.end_because(State::Failed, Reason::FailedPermanently, why, now);
        return Some(attempt);
    }
    // A map step that ends after it was cancelled starts nothing.
    run.stopping = run.stopping.or(run.reason.filter(|_| run.state == State::Cancelled));
    (run.state, run.reason, run.due_at, run.finished_at) = (State::Joining, None, Some(now), None);
    (run.children, run.expanded) = (Some(report.subtasks.unwrap_or(0)), Some(0));
    run.reduce.clone_from(&report.reduce);
    Some(attempt)
}

fn fall_short(run: &mut Run, reason: Reason, report: &Finished, policy: Option<&Policy>, now: Time) {
    if let Some(stopping) = run.stopping {
        run.failures += u32::from(report.started_at.is_some());
        return run.end(State::Cancelled, Some(stopping), now);
    }
    let asked = report.retry_after_ms.map(|millis| {
        TimeDelta::milliseconds(millis.min(LONGEST_RETRY_AFTER.num_milliseconds().unsigned_abs()).cast_signed())
    });
    match reason {
        Reason::NothingToDo => {
            run.end(State::Skipped, Some(reason), now);
            run.error = None;
        }
        Reason::Expired => run.expire(now),
        Reason::Misfire => run.misfire(now),
        Reason::Snoozed => run.hand_back(reason, now + asked.unwrap_or(DEFERRAL_CAP)),
        Reason::WorkerDrained | Reason::LostInTransit => run.hand_back(reason, now),
        Reason::NoHandler => {
            let is_first = run.waiting_since.is_none();
            if !gives_up_on_handler(run, report.error.as_deref().unwrap_or("deploy it"), now) {
                refuse(run, reason, is_first, policy, now);
            }
        }
        Reason::WorkerBusy => refuse(run, reason, run.state.is_held() && report.outcome == Outcome::Busy, policy, now),
        _ => fail(run, reason, asked, policy, now),
    }
}

/// A run joins its queue `at_once` where that cannot become a busy loop: the first time that it finds no handler, and
/// when it has waited at its worker.
fn refuse(run: &mut Run, reason: Reason, at_once: bool, policy: Option<&Policy>, now: Time) {
    run.hand_back(reason, now + jittered_backoff(&run.key, FIRST_DEFERRAL, run.waits, DEFERRAL_CAP));
    if at_once && run.kind != Kind::Broadcast {
        run.enqueue(reason, policy.map_or(Queue::Handler, |policy| policy.need(&run.handler).queue));
    } else {
        run.waits += 1;
    }
}

fn fail(run: &mut Run, reason: Reason, asked: Option<TimeDelta>, policy: Option<&Policy>, now: Time) {
    run.failures += 1;
    let used = run.failures - run.forgiven;
    let is_permanent = matches!(reason, Reason::FailedPermanently | Reason::BadPayload);
    let Some(policy) = policy.filter(|policy| used < policy.max_attempts && !is_permanent) else {
        return run.end(State::Failed, Some(reason), now);
    };
    let retry_at = now + asked.unwrap_or_else(|| policy.backoff_after(&run.key, used));
    if run.expires_at.is_some_and(|at| at < retry_at) {
        return run.end(State::Failed, Some(Reason::Expired), now);
    }
    run.hand_back(reason, retry_at);
    run.state = State::Retrying;
}

fn reason_of(report: &Finished, run: &Run, now: Time) -> Option<Reason> {
    Some(match report.outcome {
        Outcome::Succeeded if report.nothing_to_do => Reason::NothingToDo,
        Outcome::Succeeded => return None,
        Outcome::Failed => Reason::HandlerFailed,
        Outcome::FailedPermanently => Reason::FailedPermanently,
        Outcome::BadPayload => Reason::BadPayload,
        Outcome::Panicked => Reason::Panicked,
        Outcome::TimedOut => Reason::TimedOut,
        Outcome::Snoozed => Reason::Snoozed,
        Outcome::Returned => Reason::WorkerDrained,
        Outcome::Busy => Reason::WorkerBusy,
        Outcome::NoHandler => Reason::NoHandler,
        Outcome::Cancelled if run.state == State::Cancelled => run.reason.unwrap_or(Reason::CancelRequested),
        // A cancel that the ledger knows nothing of, as after a restore, must not lose the run.
        Outcome::Cancelled => run.stopping.unwrap_or(Reason::LostInTransit),
        // A worker goes by its own clock until a tracker has told it the time.
        Outcome::Expired if run.start_by().is_some_and(|by| now < by) => Reason::WorkerBusy,
        Outcome::Expired if run.expires_at.is_some() && run.start_by() == run.expires_at => Reason::Expired,
        Outcome::Expired => Reason::Misfire,
    })
}

/// A time from a worker's clock, kept between two from the database's.
fn believable(at: Time, earliest: Time, now: Time) -> Time {
    at.min(now).max(earliest.min(now))
}
