use proptest::prelude::*;
use tickline_core::definition::{Definition, JobId};
use tickline_core::request::{Outcome, PresentJob, Request};
use tickline_core::run::Run;
use tickline_core::vocabulary::{Reason, Source, State, Word};
use tickline_core::workflow::{Graph, Readiness};

use crate::{seeded, time, version};

fn request() -> Request {
    Request { line: "l".into(), name: Some("j".into()), ..Request::default() }
}

/// A run of the job's first version, in any state.
fn any_run() -> impl Strategy<Value = Run> {
    (prop::sample::select(State::ALL), 0..20_i64, 0..3_u32).prop_map(|(state, seconds, failures)| {
        let run = version(1, Definition::default()).immediate_run(time(seconds), "", Source::Schedule, time(seconds));
        Run { state, failures, ..run }
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_request_reaches_its_own_line_and_those_it_is_for_and_tells_of_the_rest(
        lines in prop::collection::vec("[lmn]|mm", 0..6),
        also in prop::option::of(prop::collection::vec("[mn*]", 0..3)),
    ) {
        let jobs: Vec<JobId> = lines.iter().map(|line| JobId::new(line, "j")).collect();
        let mut request = Request { also_lines: also.as_ref().map(|also| also.join(", ")), ..request() };
        let is_for = |job: &&JobId| job.line == "l" || also.iter().flatten().any(|line| line == "*" || *line == job.line);
        let reached = request.within_reach(&jobs);
        prop_assert_eq!(request.remarks.is_some(), reached.len() < jobs.len());
        prop_assert_eq!(reached, jobs.iter().filter(is_for).collect::<Vec<_>>());
    }

    #[test]
    fn a_cancel_counts_the_runs_that_it_changed_and_is_done_only_if_there_are_some(
        before in prop::collection::vec(any_run(), 0..4),
    ) {
        let (mut request, mut runs) = (request(), before.clone());
        for _ in 0..2 {
            runs.iter_mut().for_each(|run| request.cancel(run, time(10)));
        }
        let changed = before.iter().zip(&runs).filter(|(old, new)| old != new).count();
        prop_assert_eq!((request.runs as usize, changed), (changed, before.iter().filter(|run| !run.state.is_final()).count()));
        prop_assert!(runs.iter().all(|run| run.state.is_final() || run.stopping == Some(Reason::CancelRequested)));
        prop_assert_eq!(matches!(request.cancelled(&Graph::default(), time(10)), Outcome::Done(_)), changed > 0);
    }

    #[test]
    fn a_retry_opens_its_run_or_changes_nothing_and_never_runs_an_old_definition_in_silence(
        before in any_run(),
        latest: bool,
        edit in prop::option::of((any::<bool>(), any::<bool>())),
        parents in prop::sample::select(vec![
            Readiness::Ready,
            Readiness::Waiting("it waits".into()),
            Readiness::Never(State::Skipped, Reason::ParentFailed, "it failed".into()),
        ]),
    ) {
        let job = edit.map(|(is_valid, paused)| {
            let version = version(2, Definition { paused, payload: Some("2".into()), ..Definition::default() });
            PresentJob { hash: version.hash, version: is_valid.then_some(version) }
        });
        let (own, mut request, mut run) = (version(1, Definition::default()), Request { latest, ..request() }, before.clone());
        let checked = request.version_to_retry(&run, Some(&own), job.as_ref()).map(drop);
        let is_done = checked.and_then(|()| request.retry(&mut run, parents.clone(), job.as_ref(), time(10))).is_ok();

        let has_definition = !latest || edit.is_some_and(|(is_valid, _)| is_valid);
        prop_assert_eq!(is_done, before.state.is_unsuccessful() && has_definition && !matches!(parents, Readiness::Never(..)));
        if is_done {
            prop_assert_eq!((run.state, run.delivery, run.forgiven, request.runs), (State::Waiting, 2, before.failures, 1));
            prop_assert!(run.key == before.key && run.release_at >= run.fire_at && (!latest || run.version == 2));
            let tells = request.remarks.is_some_and(|remarks| remarks.contains("--latest"));
            prop_assert_eq!(tells, job.is_some() && run.version == 1);
        } else {
            prop_assert_eq!((run, request.runs), (before, 0));
        }
    }

    #[test]
    fn a_backfill_leaves_alone_what_succeeded_or_is_open(stored in prop::option::of(any_run())) {
        let (version, mut request) = (version(2, Definition::default()), request());
        let fire_at = stored.as_ref().map_or(time(0), |run| run.fire_at);
        let written = request.backfill(stored.as_ref(), &version, fire_at, time(30));
        prop_assert_eq!(written.is_some(), stored.is_none_or(|run| run.state.is_unsuccessful()));
        prop_assert_eq!(request.runs, u32::from(written.is_some()));
        prop_assert!(written.is_none_or(|run| (run.state, run.version, run.key) == (State::Waiting, 2, version.id.key(fire_at))));
    }
}

#[test]
fn a_run_that_is_retried_ahead_of_its_time_does_not_expire_before_it() {
    let own = version(1, Definition { expires_after: Some("30s".into()), ..Definition::default() });
    let mut run = own.immediate_run(time(600), "", Source::Schedule, time(600));
    run.end(State::Cancelled, Some(Reason::JobDeleted), time(0));
    request().retry(&mut run, Readiness::Ready, None, time(10)).unwrap();
    assert_eq!((run.release_at, run.expires_at), (time(600), Some(time(630))));
}
