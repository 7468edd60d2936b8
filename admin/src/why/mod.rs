//! Why a job did or did not run. Pure: it weighs [`Evidence`], in the order in which causes hide one another.

mod queue;
mod retry;
mod runs;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use tickline_core::Time;
use tickline_core::definition::{Definition, JobId};
use tickline_core::run::Run;
use tickline_core::timetable::{CalendarEffect, TICK, Timetable, Trigger};
use tickline_core::vocabulary::{JobState, RunIf, Word};
use tickline_store::admin::{Evidence, StoredJob};
use utoipa::ToSchema;

/// A step that normally takes a moment is stuck after this long.
const PATIENCE: TimeDelta = TimeDelta::seconds(10);

/// The cause, as a stable word. A cause that is also a run's `reason` has that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = WhyCode)]
pub enum Code {
    Succeeded,
    Running,
    Starting,
    NotDue,
    OnRequest,
    Ended,
    NonWorkingDay,
    JobPaused,
    LinePaused,
    JobInvalid,
    JobDeleted,
    NoRecord,
    ScannerDown,
    ScannerBehind,
    TopicMissing,
    DispatcherDown,
    TrackerDown,
    NoWorker,
    NoHandler,
    Backlog,
    Throttled,
    Overlap,
    WaitingForParent,
    ParentFailed,
    Retrying,
    Failed,
    Misfire,
    Expired,
    Cancelled,
    HigherPriority,
    TenantTurn,
    TenantLimit,
    RoutingKey,
    NothingToDo,
    ConditionNotMet,
    SkipRequested,
}

/// The one action that puts it right.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = WhyAction)]
pub enum Action {
    ResumeJob,
    ResumeLine,
    EditJob,
    RunJob,
    RetryRun,
}

/// Why a job did or did not run.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Why {
    pub code: Code,
    /// Nothing is wrong.
    pub ok: bool,
    /// One sentence. Its times are in RFC 3339, in UTC.
    pub explanation: String,
    /// What to do.
    pub remedy: Option<String>,
    pub action: Option<Action>,
    /// The run that it is about.
    pub run_key: Option<String>,
    /// The job has been edited since, so `retry_run` should be made with `latest`.
    pub latest: bool,
    /// The run further up its workflow that must succeed first.
    pub parent_run_key: Option<String>,
    /// About where the run stands among those that wait for a worker or a limit, from 1.
    #[serde(default)]
    pub place: Option<u32>,
}

impl Why {
    fn new(code: Code, explanation: String) -> Self {
        use Code::{
            ConditionNotMet, Ended, NonWorkingDay, NotDue, NothingToDo, OnRequest, Running, SkipRequested, Starting,
            Succeeded,
        };
        let ok = matches!(code, Succeeded | Running | Starting | NotDue | OnRequest | Ended | NonWorkingDay)
            || matches!(code, NothingToDo | ConditionNotMet | SkipRequested);
        Self {
            code,
            ok,
            explanation,
            remedy: None,
            action: None,
            run_key: None,
            latest: false,
            parent_run_key: None,
            place: None,
        }
    }

    fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    /// A remedy that the console can offer as a button.
    fn offer(self, action: Action, remedy: String) -> Self {
        Self { action: Some(action), ..self.remedy(remedy) }
    }

    fn about(self, run: &Run) -> Self {
        Self { run_key: Some(run.key.clone()), ..self }
    }
}

struct Case<'a> {
    id: &'a JobId,
    facts: &'a Evidence,
    now: Time,
}

/// Explains the present, or with `at` the occurrence at or before that time. `None` if the job was never heard of.
pub(crate) fn explain(id: &JobId, facts: &Evidence, at: Option<Time>, now: Time) -> Option<Why> {
    let case = Case { id, facts, now };
    weigh(&case, at).map(|why| case.with_deadline(why))
}

fn weigh(case: &Case<'_>, at: Option<Time>) -> Option<Why> {
    let (facts, now) = (case.facts, case.now);
    let ended = facts.last.as_ref().filter(|run| run.state.is_final());
    let Some(job) = &facts.job else {
        return ended.filter(|_| at.is_some()).map(|run| case.ended(run)).or_else(|| case.deleted());
    };
    // Such a job passes over most days, which must not hide how its last run went.
    let minds_days_off = at.is_some() || (job.definition.working_day.is_none() && job.definition.day_off.is_none());
    let day_off = || minds_days_off.then(|| case.day_off(job, at.unwrap_or(now))).flatten();
    let past = || day_off().or_else(|| at.and_then(|at| case.unrecorded(job, at)));
    // What became of a past occurrence does not depend on how things stand now.
    if at.is_some()
        && job.status.plan_from.is_none_or(|from| Some(from) > at)
        && let Some(why) = past().or_else(|| ended.map(|run| case.ended(run)))
    {
        return Some(why);
    }
    let why = case.switched_off(job).or_else(|| case.unplanned(job));
    let why = why.or_else(|| facts.open.as_ref().map(|run| case.open(run))).or_else(past);
    Some(why.or_else(|| ended.map(|run| case.ended(run))).unwrap_or_else(|| case.never_ran(job)))
}

impl Case<'_> {
    /// Adds that the run which `why` is about has not succeeded in time.
    fn with_deadline(&self, why: Why) -> Why {
        use Code::{ConditionNotMet, NonWorkingDay, NothingToDo, Succeeded};
        let run = [&self.facts.open, &self.facts.last]
            .into_iter()
            .flatten()
            .find(|run| Some(&run.key) == why.run_key.as_ref());
        let deadline = self.facts.job.as_ref().and_then(|job| job.definition.deadline.as_deref());
        let due = run
            .filter(|run| !run.is_withdrawn())
            .zip(deadline)
            .and_then(|(run, deadline)| Some(run.fire_at + tickline_core::duration::parse(deadline).ok()?));
        match due.filter(|due| *due < self.now) {
            Some(due) if !matches!(why.code, Succeeded | NothingToDo | ConditionNotMet | NonWorkingDay) => Why {
                ok: false,
                explanation: format!("{}; its deadline was {}.", why.explanation.trim_end_matches('.'), shown(due)),
                ..why
            },
            _ => why,
        }
    }

    fn deleted(&self) -> Option<Why> {
        let why = |rest: &str| {
            Why::new(Code::JobDeleted, format!("The job has been deleted; {rest}."))
                .remedy("Create it again; its last definition is among its versions.")
        };
        match &self.facts.last {
            Some(last) => Some(why(&format!("its last run was due at {}", shown(last.fire_at))).about(last)),
            None => self.facts.known_since.map(|_| why("no run of it is on record")),
        }
    }

    fn switched_off(&self, job: &StoredJob) -> Option<Why> {
        let (id, line) = (quoted(&self.id.to_string()), &self.id.line);
        let error = job.status.error.as_deref().filter(|_| has_hash(job, job.status.hash));
        if let Some(error) = error.filter(|_| job.definition.paused) {
            let (is_invalid, resume) = (job.status.state == JobState::Invalid, format!("`tickline job resume {id}`"));
            let fault = if is_invalid { "is also invalid" } else { "has an error" };
            let why = Why::new(Code::JobPaused, format!("The job is paused, and {fault}: {error}."));
            Some(match is_invalid {
                true => why
                    .offer(Action::EditJob, format!("Correct it with `tickline job update {id}`, then run {resume}.")),
                false => why.offer(Action::ResumeJob, format!("Mend that, then run {resume}.")),
            })
        } else if job.definition.paused {
            let why = Why::new(Code::JobPaused, "The job is paused, so it has no occurrences.".into());
            Some(why.offer(Action::ResumeJob, format!("Run `tickline job resume {id}`. Resuming does not catch up.")))
        } else if job.status.state == JobState::Invalid && job.status.hash == job.definition.hash(self.id) {
            let why = Why::new(Code::JobInvalid, format!("The job is invalid: {}.", error.unwrap_or_default()));
            Some(why.offer(Action::EditJob, format!("Correct it with `tickline job update {id}`.")))
        } else if self.facts.line.settings.paused {
            let why = Why::new(Code::LinePaused, format!("Line {line} is paused, so none of its runs is released."));
            Some(why.offer(Action::ResumeLine, format!("Run `tickline line resume {line}`.")))
        } else {
            None
        }
    }

    fn unplanned(&self, job: &StoredJob) -> Option<Why> {
        let line = &self.id.line;
        let waited = job.status.scan_at.map(|at| self.now - at);
        // The first job of a line is there a moment before a scanner has planned that line.
        let is_fresh = job.status.version == 0 && waited.is_some_and(|waited| waited < PATIENCE);
        if let Some(error) = &self.facts.line.topic_error {
            let why =
                Why::new(Code::TopicMissing, format!("The Kafka topics of line {line} could not be made: {error}."));
            Some(why.remedy("Let Tickline create topics, or create them yourself; `tickline doctor` names them."))
        } else if !self.facts.any_planning && !is_fresh {
            let why = Why::new(Code::ScannerDown, "No scanner is planning runs, on this line or any other.".into());
            Some(why.remedy("Start `tickline serve` with the scanner role. If one is running, read its log and run `tickline doctor`."))
        } else if let Some(waited) = waited.filter(|waited| *waited > PATIENCE) {
            let explanation = format!("The job has waited {} for a scanner, although one is running.", span(waited));
            Some(Why::new(Code::ScannerBehind, explanation).remedy(format!(
                "End any open transaction that has locked its row. Otherwise line {line} has a flood of due jobs, which passes."
            )))
        } else {
            None
        }
    }

    /// The calendar dropped or moved the schedule's last time, and nothing has run since.
    fn day_off(&self, job: &StoredJob, at: Time) -> Option<Why> {
        let calendar = job.definition.calendar.as_ref()?;
        let bare = Definition { calendar: None, day_off: None, working_day: None, ..job.definition.clone() };
        let since = self.facts.last.as_ref().map_or(at - TimeDelta::days(31), |run| run.fire_at + TICK);
        let timetable = self.facts.timetable.as_ref()?;
        let off = Timetable::of(&bare, None).ok()?.latest_between(since, at)?;
        let cause = match timetable.calendar_effect(off) {
            Some(CalendarEffect::MovedTo(to)) => {
                format!("no working day in calendar {calendar}, so that occurrence moved to {}", shown(to))
            }
            Some(CalendarEffect::NotTheWorkingDay { wanted, fires_at }) => {
                let instead = fires_at.map(|at| format!("; that month it fires at {}", shown(at))).unwrap_or_default();
                format!("not working day {wanted} of its month in calendar {calendar}{instead}")
            }
            _ if timetable.is_working_at(off) => return None,
            _ => format!("no working day in calendar {calendar}"),
        };
        let explanation = format!("It did not run at {}, which is {cause}{}.", shown(off), self.next());
        let remedy = format!("To run it anyway: `tickline job run {}`.", quoted(&self.id.to_string()));
        Some(Why::new(Code::NonWorkingDay, explanation).offer(Action::RunJob, remedy))
    }

    /// The schedule has an occurrence that no run stands for.
    fn unrecorded(&self, job: &StoredJob, at: Time) -> Option<Why> {
        let covered = self.facts.last.as_ref().map(|run| run.skipped_until.unwrap_or(run.fire_at) + TICK);
        let missing = self.facts.timetable.as_ref()?.latest_between(covered.unwrap_or(Time::UNIX_EPOCH), at)?;
        let is_old = tickline_core::duration::parse(&self.facts.line.settings.retention)
            .is_ok_and(|kept| self.now - missing > kept);
        let cause = match self.facts.known_since {
            _ if job.status.version == 0 => return None,
            _ if is_old => "that is further back than the line's retention",
            Some(since) if missing < since => "the job did not exist yet",
            _ => "the job was paused or invalid then, or had another schedule",
        };
        let (id, time) = (quoted(&self.id.to_string()), missing.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true));
        let why = Why::new(Code::NoRecord, format!("There is no run for {}: {cause}.", shown(missing)));
        Some(why.remedy(format!("To run it: `tickline job backfill {id} --from {time} --to {time}`.")))
    }

    fn never_ran(&self, job: &StoredJob) -> Why {
        let run_now = format!("To run it now: `tickline job run {}`.", quoted(&self.id.to_string()));
        let idle = |code, explanation| Why::new(code, explanation).offer(Action::RunJob, run_now);
        let is_timed =
            self.facts.timetable.as_ref().is_none_or(|timetable| !matches!(timetable.trigger, Trigger::None));
        let parents = tickline_core::policy::parents(&self.id.line, &job.definition).unwrap_or_default();
        if !is_timed && !parents.is_empty() {
            let names: Vec<String> = parents.iter().map(JobId::to_string).collect();
            let (joint, done) = match job.definition.run_if.as_deref().and_then(RunIf::parse) {
                None | Some(RunIf::AllSucceeded) => (" and ", "succeeded"),
                Some(RunIf::AllEnded) => (" and ", "ended"),
                Some(RunIf::AnyFailed) => (" or ", "failed"),
                Some(RunIf::AnySucceeded) => (" or ", "succeeded"),
            };
            let explanation = format!("It runs when {} has {done}, which has not happened yet.", names.join(joint));
            let why = Why::new(Code::WaitingForParent, explanation);
            Why { ok: true, ..why.remedy(format!("Ask about the parent: `tickline why {}`.", quoted(&names[0]))) }
        } else if !is_timed {
            idle(Code::OnRequest, "It has no schedule and no run_at, so it runs only on request.".into())
        } else if job.status.hash != job.definition.hash(self.id) {
            Why::new(Code::Starting, "It has only just been written, and a scanner is about to plan it.".into())
        } else if self.next().is_empty() {
            idle(Code::Ended, "It has no fire time left, and no run of it is on record.".into())
        } else {
            let not_due = || idle(Code::NotDue, format!("It has not been due yet{}.", self.next()));
            self.unserved("It has not been due yet, but", &job.definition.handler).unwrap_or_else(not_due)
        }
    }

    /// No live worker could take a run. `lead` opens the sentence.
    fn unserved(&self, lead: &str, handler: &str) -> Option<Why> {
        let line = &self.id.line;
        let remedy = format!(
            "Start a worker of line {line} with handler {handler}; `tickline workers list --line {line} --all` shows those that have gone."
        );
        // A heartbeat lists `#!` for scripts, and `*` for a handler of every other name.
        let is_script = self.facts.job.as_ref().is_some_and(|job| job.definition.script.is_some());
        let serves = |known: &String| known == handler || known == if is_script { "#!" } else { "*" };
        if !self.facts.line.settings.track_results || self.facts.handlers.iter().any(serves) {
            None
        } else if self.facts.line.workers == 0 {
            Some(Why::new(Code::NoWorker, format!("{lead} no worker of line {line} is online.")).remedy(remedy))
        } else {
            let explanation = format!("{lead} no online worker of line {line} has the handler {handler}.");
            Some(
                Why::new(Code::NoHandler, explanation)
                    .remedy(format!("Correct the job's handler, or start a worker that has {handler}.")),
            )
        }
    }

    /// The end of a sentence that gives the next fire time, or nothing.
    fn next(&self) -> String {
        let timetable = self.facts.timetable.as_ref();
        let next = match timetable.map(|timetable| &timetable.trigger) {
            Some(Trigger::FixedDelay(_)) => self.facts.job.as_ref().and_then(|job| job.status.next_fire_at),
            _ => timetable.and_then(|timetable| timetable.first_from(self.now + TICK).ok().flatten()),
        };
        let but = if self.facts.is_next_skipped { ", but that occurrence has been skipped" } else { "" };
        next.map(|at| format!("; it is next due at {}{but}", shown(at))).unwrap_or_default()
    }
}

/// Whether the job has the definition that `hash` stands for, apart from a pause.
fn has_hash(job: &StoredJob, hash: u64) -> bool {
    [false, true].into_iter().any(|paused| Definition { paused, ..job.definition.clone() }.hash(&job.id) == hash)
}

fn shown(time: Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

fn span(span: TimeDelta) -> String {
    tickline_core::duration::format(TimeDelta::seconds(span.num_seconds().max(1)))
}

/// As one word of a shell command, since people paste remedies.
fn quoted(text: &str) -> String {
    match text.chars().all(|c| c.is_alphanumeric() || "-_./@:#".contains(c)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
