//! The harness's own idea of a job and of when it fires. It shares no code with the scheduler.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch on the real clock, which is the database's too; or a length of time.
pub(crate) type Millis = i64;

pub(crate) const DAY: Millis = 86_400_000;
pub(crate) const MAX_ATTEMPTS: u32 = 3;
/// Jobs with a calendar are in this zone, which has had one offset since 1991.
pub(crate) const ZONE: (&str, Millis) = ("Asia/Shanghai", 8 * 3_600_000);
/// The handler under a shared limit, and how many of its runs the limit allows at once.
pub(crate) const LIMITED: (&str, usize) = ("limited", 3);

pub(crate) fn now() -> Millis {
    chrono::Utc::now().timestamp_millis()
}

pub(crate) async fn sleep(millis: Millis) {
    tokio::time::sleep(std::time::Duration::from_millis(millis.max(0).unsigned_abs())).await;
}

/// A payload: what the handler is to do.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Task {
    /// Tells which definition a run carried.
    pub(crate) revision: u32,
    pub(crate) work: Millis,
    /// So many attempts fail, after making the effect.
    pub(crate) failures: u32,
    pub(crate) subtasks: u32,
    /// So many steps come before the effect, each with a checkpoint.
    pub(crate) steps: u32,
    pub(crate) aborts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timing {
    Once(Millis),
    Every {
        period: Millis,
        from: Millis,
    },
    /// `*/seconds` in the seconds field, with a divisor of 60.
    Cron {
        seconds: i64,
        from: Millis,
    },
    /// The same, on this day of the month alone, which is a day off. It has no start, and moves to the next day.
    Moved {
        seconds: i64,
        day: u32,
    },
    /// An `RRULE`, from a whole second.
    Recurrence {
        seconds: i64,
        from: Millis,
    },
    /// `@fixed_delay`, whose fire times cannot be told ahead.
    Delay {
        delay: Millis,
        from: Millis,
    },
}

/// The columns that edits change.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rule {
    pub(crate) timing: Timing,
    pub(crate) until: Option<Millis>,
    pub(crate) paused: bool,
    pub(crate) revision: u32,
}

impl Rule {
    pub(crate) fn new(timing: Timing) -> Self {
        Self { timing, until: None, paused: false, revision: 0 }
    }

    pub(crate) fn is_once(&self) -> bool {
        matches!(self.timing, Timing::Once(_))
    }

    /// Its fire times in `first..=last`.
    pub(crate) fn times(&self, first: Millis, last: Millis) -> impl Iterator<Item = Millis> + use<> {
        let (anchor, period, from, until) = match self.timing {
            Timing::Once(at) => (at, 1, at, Some(at)),
            Timing::Every { period, from } => (from, period, from, self.until),
            Timing::Cron { seconds, from } => (0, seconds * 1_000, from, self.until),
            Timing::Moved { seconds, .. } => (0, seconds * 1_000, 0, self.until),
            Timing::Recurrence { seconds, from } => (from, seconds * 1_000, from, self.until),
            Timing::Delay { from, .. } => (from, 1, from, Some(Millis::MIN)),
        };
        let first = first.max(from);
        let last = if self.paused { Millis::MIN } else { last.min(until.unwrap_or(last)) };
        (first + (anchor - first).rem_euclid(period)..=last).step_by(period as usize)
    }
}

/// One write of a job's row. It was committed between `sent` and `acked`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edit {
    pub(crate) sent: Millis,
    pub(crate) acked: Millis,
    /// `None` for a `DELETE`.
    pub(crate) rule: Option<Rule>,
}

#[derive(Clone, Debug)]
pub(crate) struct Calendar {
    pub(crate) name: &'static str,
    /// The days on which its job fires, since the epoch and in [`ZONE`].
    pub(crate) working_days: BTreeSet<i64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Job {
    pub(crate) line: &'static str,
    pub(crate) name: String,
    pub(crate) handler: &'static str,
    pub(crate) task: Task,
    pub(crate) misfire: &'static str,
    pub(crate) overlap: &'static str,
    pub(crate) routing_key: Option<&'static str>,
    pub(crate) priority: i32,
    pub(crate) tenant: Option<&'static str>,
    pub(crate) shards: Option<u32>,
    pub(crate) broadcast: bool,
    /// As `line/name`. Such a job has no schedule in its row, and its root's in `edits`.
    pub(crate) parents: Vec<String>,
    pub(crate) run_if: &'static str,
    pub(crate) calendar: Option<Calendar>,
    pub(crate) working_day: Option<u32>,
    pub(crate) jitter: Option<Millis>,
    pub(crate) timeout: Option<Millis>,
    /// The `INSERT` first.
    pub(crate) edits: Vec<Edit>,
}

impl Job {
    pub(crate) fn new(line: &'static str, name: impl Into<String>, timing: Timing) -> Self {
        Self {
            line,
            name: name.into(),
            handler: "work",
            task: Task::default(),
            misfire: "fire_once",
            overlap: "allow",
            routing_key: None,
            priority: 0,
            tenant: None,
            shards: None,
            broadcast: false,
            parents: Vec::new(),
            run_if: "all_succeeded",
            calendar: None,
            working_day: None,
            jitter: None,
            timeout: None,
            edits: vec![Edit { sent: 0, acked: 0, rule: Some(Rule::new(timing)) }],
        }
    }

    /// The same job, inserted as paused.
    pub(crate) fn paused(mut self) -> Self {
        self.edits[0].rule = self.rule().map(|rule| Rule { paused: true, ..rule });
        self
    }

    /// The same job, inserted with an end.
    pub(crate) fn until(mut self, end: Millis) -> Self {
        self.edits[0].rule = self.rule().map(|rule| Rule { until: Some(end), ..rule });
        self
    }

    pub(crate) fn id(&self) -> String {
        format!("{}/{}", self.line, self.name)
    }

    /// What its row says now, if it has one.
    pub(crate) fn rule(&self) -> Option<Rule> {
        self.edits.last()?.rule
    }

    pub(crate) fn always_fails(&self) -> bool {
        self.task.failures >= MAX_ATTEMPTS
    }

    /// Whether the row that `edit` wrote has an occurrence at `at`.
    pub(crate) fn occurs(&self, edit: &Edit, at: Millis) -> bool {
        let works = |calendar: &Calendar| calendar.working_days.contains(&(at + ZONE.1).div_euclid(DAY));
        edit.rule.is_some_and(|rule| rule.times(at, at).next().is_some()) && self.calendar.as_ref().is_none_or(works)
    }
}
