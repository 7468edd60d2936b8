//! What there is to tell, grouped so that its size does not grow with the number of failures.

use serde::{Deserialize, Serialize};
use tickline_core::Time;
use tickline_schemas::limits::cut_text;

const EXAMPLES: usize = 5;
const DETAIL_BYTES: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    RunFailed,
    DeadlineMissed,
    RunOverdue,
    NoWorker,
    JobInvalid,
    CalendarExpiring,
    ClockDrift,
    #[serde(skip_deserializing)]
    Test,
}

impl Event {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::RunFailed => "run_failed",
            Self::DeadlineMissed => "deadline_missed",
            Self::RunOverdue => "run_overdue",
            Self::NoWorker => "no_worker",
            Self::JobInvalid => "job_invalid",
            Self::CalendarExpiring => "calendar_expiring",
            Self::ClockDrift => "clock_drift",
            Self::Test => "test",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Firing,
    Resolved,
}

/// Everything of one kind on one line. A webhook gets it as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Group {
    pub(crate) event: Event,
    pub(crate) status: Status,
    pub(crate) line: Option<String>,
    pub(crate) count: u64,
    pub(crate) first_at: Time,
    pub(crate) last_at: Time,
    pub(crate) examples: Vec<Example>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Example {
    pub(crate) subject: String,
    pub(crate) detail: String,
    /// That of the job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) owner: Option<String>,
    /// The console's page of the run, or else of the job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) url: Option<String>,
}

impl Example {
    pub(crate) fn new(subject: String, detail: String) -> Self {
        Self { subject, detail, ..Self::default() }
    }
}

impl Group {
    /// An empty `line` stands for the installation.
    pub(crate) fn of_one(event: Event, status: Status, line: &str, example: Example, at: Time) -> Self {
        let example = Example { detail: cut_text(example.detail, DETAIL_BYTES), ..example };
        let says_something = !example.subject.is_empty() || !example.detail.is_empty();
        Self {
            event,
            status,
            line: (!line.is_empty()).then(|| line.to_owned()),
            count: 1,
            first_at: at,
            last_at: at,
            examples: says_something.then_some(example).into_iter().collect(),
        }
    }
}

/// Merges `new` into `groups`, and puts it last: of a condition that came and went, the later word is the true one.
pub(crate) fn add(groups: &mut Vec<Group>, mut new: Group) {
    let same = |old: &Group| (old.event, old.status, &old.line) == (new.event, new.status, &new.line);
    if let Some(index) = groups.iter().rposition(same) {
        let mut old = groups.remove(index);
        old.examples.append(&mut new.examples);
        old.examples.dedup();
        old.examples.truncate(EXAMPLES);
        let (first_at, last_at) = (old.first_at.min(new.first_at), old.last_at.max(new.last_at));
        new = Group { count: old.count + new.count, first_at, last_at, ..old };
    }
    groups.push(new);
}

/// What is sent at once. It stays the same, id and all, however often it is tried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Message {
    pub(crate) id: String,
    pub(crate) at: Time,
    pub(crate) groups: Vec<Group>,
    /// Which of PagerDuty's alerts it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) dedup_key: Option<String>,
}

impl Message {
    pub(crate) fn new(groups: Vec<Group>, at: Time) -> Self {
        Self { id: format!("msg_{:032x}", rand::random::<u128>()), at, groups, dedup_key: None }
    }
}
