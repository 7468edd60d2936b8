//! When a failure is raised, and when it or a missed deadline is cleared: pure rules.

use std::collections::BTreeSet;

use tickline_core::Time;
use tickline_core::deadline::is_fulfilled;
use tickline_core::run::Run;
use tickline_store::alerts::{KnownJob, Success, Trouble};

use crate::news::Event;

/// How many of a job's `failures` had come since its last success, at the time of one of them.
pub(super) fn in_a_row(failures: &[Time], successes: &[Time], at: Time) -> usize {
    let last_success = successes.iter().filter(|end| **end <= at).max();
    failures.iter().filter(|end| **end <= at && Some(*end) >= last_success).count()
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Holds,
    /// With the cause.
    Cleared(&'static str),
    /// Retention has removed both the run and its job, which is no news.
    Gone,
}

/// What has happened since a trouble began.
pub(super) struct Sequel<'a> {
    pub(super) job: &'a KnownJob,
    /// Those of its occurrences, and whether each is discarded.
    pub(super) runs: &'a [(Run, bool)],
    /// The job's last.
    pub(super) successes: &'a [Success],
}

pub(super) fn standing(event: Event, trouble: &Trouble, Sequel { job, runs, successes }: Sequel) -> Standing {
    let is_later =
        |success: &Success| success.fire_at > trouble.last_fire_at && success.finished_at >= trouble.began_at;
    let has_recovered = successes.iter().any(is_later);
    if event == Event::RunFailed {
        // A rerun can fail where the first run has succeeded.
        let mends = |run: &Run| run.key == trouble.subject || run.finished_at >= Some(trouble.began_at);
        return match runs {
            _ if runs.iter().any(|(run, _)| is_fulfilled(run) && mends(run)) => Standing::Cleared("it has succeeded"),
            _ if runs.iter().any(|(run, is_discarded)| *is_discarded && run.key == trouble.subject) => {
                Standing::Cleared("it was discarded")
            }
            _ if has_recovered => Standing::Cleared("a later run has succeeded"),
            [] if !job.exists => Standing::Gone,
            _ => Standing::Holds,
        };
    }
    let fulfilled: BTreeSet<Time> =
        runs.iter().filter(|(run, _)| is_fulfilled(run)).map(|(run, _)| run.fire_at).collect();
    match runs {
        _ if fulfilled.len() >= trouble.occurrences as usize => Standing::Cleared("it has succeeded"),
        [] if !job.exists => Standing::Gone,
        _ if !job.exists => Standing::Cleared("its job was deleted"),
        _ if job.definition.deadline.is_none() => Standing::Cleared("its job no longer has a deadline"),
        // Most skipped occurrences are never made up for, and an alert that stays open hides the next.
        _ if has_recovered && runs.iter().all(|(run, _)| run.state.is_final()) => {
            Standing::Cleared("it has not succeeded, but a later run has")
        }
        _ => Standing::Holds,
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;
    use tickline_core::definition::{Definition, JobId};
    use tickline_core::vocabulary::State;

    use super::*;

    fn at(seconds: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::seconds(seconds)
    }

    #[test]
    fn a_success_starts_the_count_anew() {
        let ends = |which| (0..).zip("FFSFFFSF".chars()).filter(move |(_, end)| *end == which).map(|(n, _)| at(n));
        let (failures, successes) = (Vec::from_iter(ends('F')), Vec::from_iter(ends('S')));
        let counts: Vec<usize> = failures.iter().map(|end| in_a_row(&failures, &successes, *end)).collect();
        assert_eq!(counts, [1, 2, 1, 2, 3, 1]);
    }

    /// Whether a trouble that began at 20, for the run `k` of 10, is cleared: as a failure, and as a missed deadline.
    fn cleared(runs: &[(&str, State, i64, bool)], success: Option<(i64, i64)>) -> [bool; 2] {
        let (fire_at, began_at) = (at(10), at(20));
        let trouble = Trouble {
            subject: "k".into(),
            fire_at,
            last_fire_at: fire_at,
            occurrences: 1,
            began_at,
            ..Trouble::default()
        };
        let job =
            KnownJob { definition: Definition { deadline: Some("10s".into()), ..Definition::default() }, exists: true };
        let run = |(key, state, end, is_discarded): &(&str, State, i64, bool)| {
            (
                Run { key: (*key).into(), state: *state, fire_at, finished_at: Some(at(*end)), ..Run::default() },
                *is_discarded,
            )
        };
        let success =
            success.map(|(fire, end)| Success { job: JobId::default(), fire_at: at(fire), finished_at: at(end) });
        let (runs, successes) = (Vec::from_iter(runs.iter().map(run)), Vec::from_iter(success));
        [Event::RunFailed, Event::DeadlineMissed].map(|event| {
            standing(event, &trouble, Sequel { job: &job, runs: &runs, successes: &successes }) != Standing::Holds
        })
    }

    #[test]
    fn only_what_came_after_a_trouble_clears_it() {
        let failed = ("k", State::Failed, 20, false);
        assert_eq!(cleared(&[failed], None), [false, false]);
        assert_eq!(cleared(&[], None), [false, false]);
        assert_eq!(cleared(&[("k", State::Succeeded, 30, false)], None), [true, true]);
        assert_eq!(cleared(&[failed, ("k#manual-1", State::Succeeded, 30, false)], None), [true, true]);
        assert!(!cleared(&[failed, ("first", State::Succeeded, 15, false)], None)[0]);
        assert_eq!(cleared(&[("k", State::Failed, 20, true)], None), [true, false]);
        assert_eq!(cleared(&[failed], Some((25, 26))), [true, true]);
        assert_eq!(cleared(&[failed], Some((15, 16))), [false, false]);
        assert_eq!(cleared(&[failed], Some((5, 26))), [false, false]);
        assert_eq!(cleared(&[("k", State::Running, 0, false)], Some((25, 26))), [true, false]);
    }
}
