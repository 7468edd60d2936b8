//! Whether what a run's parents have done meets its `run_if`.

use crate::run::Run;
use crate::vocabulary::{Reason, RunIf, State};
use crate::workflow::Readiness;

/// What has become of a parent's run, as far as its children care.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It has not ended, or is yet to be made.
    Open,
    Succeeded,
    /// It failed, or was skipped because a run above it did.
    Failed,
    Cancelled,
    /// It was rightly skipped: there was nothing to do, or its own condition was not met.
    Unneeded,
    Skipped,
    /// There is no such run, and none is coming.
    Missing,
    /// Its job has never run.
    NeverRan,
}

impl Fate {
    pub fn of(run: &Run) -> Self {
        match (run.state, run.reason) {
            (state, _) if state.is_success() => Self::Succeeded,
            (State::Failed, _) | (State::Skipped, Some(Reason::ParentFailed)) => Self::Failed,
            (State::Cancelled, _) => Self::Cancelled,
            (State::Skipped, Some(Reason::NothingToDo | Reason::ConditionNotMet)) => Self::Unneeded,
            (State::Skipped, _) => Self::Skipped,
            _ => Self::Open,
        }
    }

    /// What becomes of a child that needed this parent's success, and how much that matters: a failure most.
    fn shortfall(self) -> Option<(u8, State, Reason, &'static str)> {
        Some(match self {
            Self::Open | Self::Succeeded => return None,
            Self::Failed => (0, State::Skipped, Reason::ParentFailed, "did not succeed"),
            Self::Cancelled => (1, State::Cancelled, Reason::ParentCancelled, "was cancelled"),
            Self::Skipped => (2, State::Skipped, Reason::ParentNotRun, "was skipped"),
            Self::Missing => (2, State::Skipped, Reason::ParentNotRun, "has no run"),
            Self::NeverRan => (2, State::Skipped, Reason::ParentNotRun, "has not run yet"),
            Self::Unneeded => (3, State::Skipped, Reason::ConditionNotMet, "had nothing to do"),
        })
    }
}

/// Decides as soon as the open parents can no longer change the answer. Each parent comes with what to call it.
pub fn judge(run_if: RunIf, parents: &[(String, Fate)]) -> Readiness {
    let find = |wanted: Fate| parents.iter().find(|(_, fate)| *fate == wanted).map(|(name, _)| name);
    let waiting = || find(Fate::Open).map(|name| Readiness::Waiting(format!("it waits for {name}")));
    let blocked = || {
        let shortfalls = parents.iter().filter_map(|(name, fate)| Some((name, *fate, fate.shortfall()?)));
        let (name, fate, (_, state, reason, what)) = shortfalls.min_by_key(|(.., (rank, ..))| *rank)?;
        let lead = if fate == Fate::NeverRan { "its parent " } else { "" };
        Some(Readiness::Never(state, reason, format!("{lead}{name} {what}")))
    };
    let unneeded = || Readiness::Never(State::Skipped, Reason::ConditionNotMet, "none of its parents failed".into());
    let held = match run_if {
        RunIf::AllSucceeded => blocked().or_else(waiting),
        RunIf::AllEnded => waiting(),
        RunIf::AnyFailed if find(Fate::Failed).is_none() => Some(waiting().unwrap_or_else(unneeded)),
        RunIf::AnySucceeded if find(Fate::Succeeded).is_none() => waiting().or_else(blocked),
        RunIf::AnyFailed | RunIf::AnySucceeded => None,
    };
    held.unwrap_or(Readiness::Ready)
}
