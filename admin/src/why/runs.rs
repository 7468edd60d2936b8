//! The answers that are about one run.

use chrono::TimeDelta;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Reason, State};

use super::{Case, Code, PATIENCE, Why, quoted, shown, span};

/// The tracker's markers take a round trip through Kafka.
const TRACKER_PATIENCE: TimeDelta = TimeDelta::seconds(20);

impl Case<'_> {
    /// A run that is due and has not ended.
    pub(super) fn open(&self, run: &Run) -> Why {
        let it = subject(run);
        let overdue = self.now - run.due_at.unwrap_or(self.now);
        let starting = || Why::new(Code::Starting, format!("{it} is about to start."));
        let unserved = || self.unserved(&format!("{it} is waiting, because"), &run.handler);
        let why = match (run.state, run.reason) {
            (state, _) if state.is_out() && overdue.min(self.now - self.facts.seen_until) > TRACKER_PATIENCE => {
                Why::new(Code::TrackerDown, format!("{it} went to the workers, but no tracker is reading their reports, so it may well have run."))
                    .remedy("Start `tickline serve` with the tracker role. If one is running, check Kafka with `tickline doctor`.")
            }
            (State::Running, _) => {
                let (worker, time) = (run.worker.as_deref().unwrap_or_default(), self.now - run.started_at.unwrap_or(self.now));
                Why::new(Code::Running, format!("{it} has been running on {worker} for {}.", span(time)))
            }
            (State::Joining, _) => self.unserved(&format!("{it} has unfinished parts, and"), &run.handler).unwrap_or_else(|| {
                Why::new(Code::Running, format!("{it} is running in {} parts.", run.children.unwrap_or_default()))
            }),
            (State::Retrying, _) => {
                let (error, next) = (cause_of(run), shown(run.due_at.unwrap_or(self.now)));
                Why::new(Code::Retrying, format!("{it} failed attempt {} ({error}), and is tried again at {next}.", run.failures))
                    .remedy(format!("Read its log with `tickline run logs {}`.", quoted(&run.key)))
            }
            (State::Released | State::Queued, _) => match unserved() {
                Some(why) => why,
                None if overdue > PATIENCE / 2 || run.state == State::Queued => self.backlog(run),
                None => starting(),
            },
            _ if run.is_in_queue() => self.in_queue(run, self.facts.wait.unwrap_or_default(), unserved()),
            (_, Some(Reason::RoutingKey)) => Why::new(Code::RoutingKey, format!("{it} waits for an earlier run that has the same routing key."))
                .remedy("Wait for the earlier run, or cancel it."),
            (_, Some(Reason::WaitingForParent)) => Why::new(Code::WaitingForParent, format!("{it} has not started: {}.", cause_of(run)))
                .remedy("Ask `tickline why` about that parent; this run starts when its parents meet the job's run_if."),
            (_, Some(Reason::Overlap)) => Why::new(Code::Overlap, format!("{it} is queued behind an earlier run of the job, as its overlap setting asks."))
                .remedy("Wait for the earlier run, or cancel it."),
            (_, Some(Reason::NoHandler | Reason::NoWorker)) => unserved().unwrap_or_else(starting),
            (_, Some(Reason::WorkerBusy)) => self.backlog(run),
            (_, Some(Reason::Snoozed)) if overdue < TimeDelta::zero() => {
                Why::new(Code::Starting, format!("{it} was put off by its handler until {}.", shown(self.now - overdue)))
            }
            // Each resend moves due_at, so the wait is counted from the release time.
            (State::Sent, _) if self.now - run.release_at > PATIENCE && (run.waits > 0 || overdue > TimeDelta::zero()) => {
                Why::new(Code::DispatcherDown, format!("{it} is {} overdue, and no dispatcher has released it.", span(self.now - run.release_at)))
                    .remedy("Start `tickline serve` with the dispatcher role. If one is running, check Kafka with `tickline doctor`.")
            }
            (State::Waiting, _) if overdue > PATIENCE => self.backlog(run),
            _ if run.release_at > self.now => Why::new(Code::Starting, format!("{it} starts at {}, after its jitter.", shown(run.release_at))),
            _ => unserved().unwrap_or_else(starting),
        };
        why.about(run)
    }

    /// A run that has ended.
    pub(super) fn ended(&self, run: &Run) -> Why {
        let (it, key, next) = (subject(run), quoted(&run.key), self.next());
        let again = |code, explanation| self.advise_retry(Why::new(code, explanation), run, "To run it after all:");
        let why = match (run.state, run.reason) {
            (_, Some(Reason::MarkedSucceeded)) => {
                Why::new(Code::Succeeded, format!("{it} was marked as succeeded by an operator{next}."))
            }
            (_, Some(Reason::NothingToDo)) => {
                Why::new(Code::NothingToDo, format!("{it} started, and its handler found nothing to do{next}."))
            }
            (_, Some(Reason::ConditionNotMet)) => {
                Why::new(Code::ConditionNotMet, format!("{it} was not needed, as {}{next}.", cause_of(run)))
            }
            (_, Some(Reason::SkipRequested)) => {
                again(Code::SkipRequested, format!("{it} was {}{next}.", cause_of(run)))
            }
            (State::Failed, _) if run.discarded => {
                again(Code::Failed, format!("{it} failed for good ({}), and has been discarded.", cause_of(run)))
            }
            (State::Succeeded, _) => Why::new(Code::Succeeded, format!("{it} succeeded{next}.")),
            (State::Delivered, _) => Why::new(
                Code::Succeeded,
                format!("{it} was delivered to Kafka, and its line does not track results{next}."),
            ),
            (State::Failed, _) => self.advise_retry(
                Why::new(Code::Failed, format!("{it} failed for good: {}.", cause_of(run))),
                run,
                &format!("Read `tickline run logs {key}`, mend the cause, then run"),
            ),
            (_, Some(Reason::Misfire)) => {
                let stretch =
                    run.skipped_until.map(|until| format!(", with all up to {},", shown(until))).unwrap_or_default();
                let lead = format!("{it}{stretch} was skipped for being over a minute late");
                self.unserved(&format!("{lead}, and"), &run.handler)
                    .unwrap_or_else(|| again(Code::Misfire, format!("{lead}.")))
            }
            (_, Some(Reason::Expired)) => {
                again(Code::Expired, format!("{it} was skipped, because it did not start within expires_after."))
            }
            (_, Some(Reason::Overlap)) => {
                again(Code::Overlap, format!("{it} was skipped, because an earlier run had not ended."))
            }
            (_, Some(Reason::ParentFailed | Reason::ParentCancelled | Reason::ParentNotRun)) => {
                let explanation = format!("{it} did not start: {}.", cause_of(run));
                match self.facts.job.as_ref().is_some_and(|job| job.definition.depends_on.is_some()) {
                    true => again(Code::ParentFailed, explanation),
                    false => Why::new(Code::ParentFailed, explanation)
                        .remedy("Retry or backfill that parent; this job follows it."),
                }
            }
            (_, Some(Reason::NonWorkingDay)) => again(
                Code::NonWorkingDay,
                format!("{it} was withdrawn, because its calendar made that a day off{next}."),
            ),
            (_, Some(Reason::NoWorker | Reason::NoHandler)) => {
                again(Code::NoWorker, format!("{it} was skipped, because no worker could take it."))
            }
            (_, reason) => {
                let cause = match reason {
                    Some(Reason::CancelRequested) => "on request".to_owned(),
                    Some(Reason::Replaced) => "in favour of a later run, as the job's overlap setting asks".to_owned(),
                    Some(Reason::JobPaused) => "because the job was paused".to_owned(),
                    Some(Reason::JobChanged | Reason::JobInvalid | Reason::JobDeleted) => {
                        "because the job was changed".to_owned()
                    }
                    _ => format!("({})", cause_of(run)),
                };
                again(Code::Cancelled, format!("{it} was {} {cause}{next}.", run.state))
            }
        };
        why.about(run)
    }

    pub(super) fn backlog(&self, run: &Run) -> Why {
        let (it, line, health) = (subject(run), &self.id.line, &self.facts.line);
        let count = if health.backlog >= 500 { "500 or more".to_owned() } else { health.backlog.to_string() };
        let explanation = format!(
            "{it} is in a backlog: line {line} has {count} waiting for {} worker(s), and {} running.",
            health.workers, health.running
        );
        Why::new(Code::Backlog, explanation).remedy(format!("Add workers to line {line}, or raise their concurrency."))
    }
}

pub(super) fn subject(run: &Run) -> String {
    format!("The run for {}", shown(run.fire_at))
}

/// What its error comes down to, or else its reason.
fn cause_of(run: &Run) -> String {
    let text = run
        .error
        .as_deref()
        .map(tickline_core::failure::cause)
        .or(run.reason.map(|reason| reason.to_string().replace('_', " ")));
    tickline_schemas::limits::cut_text(text.unwrap_or_default().trim_end_matches('.').to_owned(), 500)
}
