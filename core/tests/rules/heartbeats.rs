use std::collections::BTreeMap;

use proptest::prelude::*;
use tickline_core::definition::JobId;
use tickline_core::heartbeat::{Held, Progress, Worker, disputed_keys, hear};
use tickline_core::run::Run;
use tickline_core::vocabulary::{Reason, Source, State};
use tickline_schemas::{Delivery, Heartbeat};

use crate::{seeded, time};

const STATES: [State; 5] = [State::Released, State::Queued, State::Running, State::Cancelled, State::Succeeded];

/// Runs at their second delivery, and a heartbeat of the worker `a` that lists some of them.
fn ledger_and_beat() -> impl Strategy<Value = (BTreeMap<String, Run>, Heartbeat)> {
    let run = (prop::sample::select(&STATES[..]), "[ab]", prop::bool::weighted(0.2), prop::option::of(1..3_u32));
    prop::collection::vec(run, 0..12).prop_map(|specs| {
        let (mut runs, mut beat) = (BTreeMap::new(), Heartbeat { at: time(10), ..Heartbeat::default() });
        for (index, (state, owner, is_stopping, listed)) in specs.into_iter().enumerate() {
            let key = index.to_string();
            beat.runs.extend(listed.map(|delivery| Delivery { key: key.clone(), delivery }));
            let run = Run {
                state,
                delivery: 2,
                worker: state.is_held().then_some(owner),
                stopping: (is_stopping && state.is_held()).then_some(Reason::CancelRequested),
                ..Run::new(JobId::new("l", "j"), key.clone(), time(0), Source::RunAt)
            };
            runs.insert(key, run);
        }
        (runs, beat)
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_heartbeat_takes_back_exactly_what_its_worker_holds_and_does_not_list((before, beat) in ledger_and_beat()) {
        let mut runs = before.clone();
        let heard = hear("a", &beat, None, &mut runs, time(10));
        for (old, new) in before.values().zip(runs.values()) {
            let listed = beat.runs.iter().find(|listed| listed.key == old.key).map(|listed| listed.delivery);
            if old.worker.as_deref() == Some("a") && listed.is_none() {
                let wanted = if old.stopping.is_some() { (State::Cancelled, 2) } else { (State::Waiting, 3) };
                prop_assert_eq!((new.state, new.delivery, new.failures, new.deaths), (wanted.0, wanted.1, 0, 0));
            } else if old.state == State::Released && listed == Some(2) {
                prop_assert_eq!((new.state, new.worker.as_deref()), (State::Running, Some("a")));
            } else {
                prop_assert_eq!(new, old);
            }
            let must_stop = listed.is_some_and(|delivery| delivery < 2 || old.stopping.is_some() || old.state == State::Cancelled);
            prop_assert_eq!(heard.unwanted.iter().any(|unwanted| unwanted.key == old.key), must_stop);
        }
    }

    #[test]
    fn the_disputed_runs_are_all_that_a_heartbeat_changes((before, beat) in ledger_and_beat()) {
        let held = before.values().filter_map(|run| {
            Some(Held { key: run.key.clone(), worker: run.worker.clone()?, since: time(0), stopping: run.stopping.is_some() })
        });
        let held: Vec<Held> = held.collect();
        let (disputed, mut runs) = (disputed_keys("a", &beat, &held), before.clone());
        hear("a", &beat, None, &mut runs, time(10));
        prop_assert!(runs.iter().all(|(key, run)| *run == before[key] || disputed.contains(&key.as_str())));
    }

    #[test]
    fn a_heartbeat_that_is_read_again_changes_no_run((before, beat) in ledger_and_beat(), later in 0..3_i64, lost: bool) {
        let (known, mut runs) = (Worker { beat_at: time(10 + later), lost, ..Worker::default() }, before.clone());
        let heard = hear("a", &beat, Some(&known), &mut runs, time(20));
        prop_assert_eq!((runs, heard.is_news, heard.unwanted.len()), (before, lost, 0));
    }

    #[test]
    fn neither_an_outage_nor_the_trackers_lag_counts_as_silence(seen in 0..40_i64, steady in 0..40_i64, read in 0..60_i64) {
        let progress = Progress { seen_until: time(read), steady_since: time(steady) };
        let worker = Worker { seen_at: time(seen), grace_ms: 10_000, is_live: true, ..Worker::default() };
        let observed = (0..read).filter(|second| *second >= seen && *second >= steady).count();
        prop_assert_eq!(progress.finds_silent(&worker), observed >= 10);
        prop_assert!(!progress.finds_abandoned(Some(&worker), time(seen)));
    }
}
