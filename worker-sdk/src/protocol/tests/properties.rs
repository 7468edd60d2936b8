//! The protocol's promises, under any order of records, acknowledgements, cancels, ends and time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tickline_schemas::{Outcome, Report, Run, WorkerState};

use super::{broadcast, cancel, later, machine, movable, records, run};
use crate::protocol::{Action, Ending, Event, Machine, Now, RunId};

const SLOTS: usize = 3;

/// A key and a delivery.
type Id = (String, u32);

#[derive(Clone, Debug)]
enum Step {
    /// For each run: its key, and its sort.
    Offer(Vec<(u8, u8)>),
    Broadcast(u8),
    Acknowledge,
    Commit(bool),
    End(usize),
    Cancel(u8),
    Wait(u64),
    Leave,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        20 => prop::collection::vec((0..6_u8, 0..8_u8), 1..6).prop_map(Step::Offer),
        4 => (0..6_u8).prop_map(Step::Broadcast),
        40 => Just(Step::Acknowledge),
        30 => prop::bool::weighted(0.9).prop_map(Step::Commit),
        20 => (0..SLOTS).prop_map(Step::End),
        4 => (0..6_u8).prop_map(Step::Cancel),
        15 => prop_oneof![0..30_u64, 0..4000_u64].prop_map(Step::Wait),
        1 => Just(Step::Leave),
    ]
}

impl Default for Machine<()> {
    fn default() -> Self {
        machine(SLOTS)
    }
}

/// Kafka, the tracker and the handlers, each checking what it can see.
#[derive(Default)]
struct World {
    machine: Machine<()>,
    now: Now,
    deliveries: u32,
    /// The records whose offsets are not committed, and whether that has been asked for.
    offer: Option<(Vec<Id>, bool)>,
    in_flight: Option<Vec<Report>>,
    /// What the reports that were sent say that the worker holds.
    held: BTreeSet<Id>,
    finished: BTreeSet<Id>,
    /// What Kafka has acknowledged: any answer, and `started`.
    answered: BTreeSet<Id>,
    started: BTreeSet<Id>,
    /// Committed, or a broadcast; and those whose commit failed.
    owned: BTreeSet<Id>,
    dropped: BTreeSet<Id>,
    ran: BTreeSet<Id>,
    running: BTreeMap<RunId, Run>,
    state: Option<WorkerState>,
    is_leaving: bool,
    has_left: bool,
}

impl World {
    fn delivery(&mut self, key: u8, sort: u8) -> Run {
        self.deliveries += 1;
        let mut run = Run { delivery: self.deliveries, ..run(&key.to_string(), "any") };
        match sort {
            0 | 1 => run.handler = "one".into(),
            2 => run.routing_key = Some("route".into()),
            3 => run.timeout_ms = Some(100),
            4 => run.start_by = Some(self.now.wall + Duration::from_secs(1)),
            5 => run.priority = 1,
            _ => {}
        }
        run
    }

    fn event_of(&mut self, step: Step) -> Option<Event> {
        Some(match step {
            Step::Offer(runs) if self.offer.is_none() => {
                let mut runs: Vec<Run> = runs.into_iter().map(|(key, sort)| self.delivery(key, sort)).collect();
                self.offer = Some((runs.iter().map(|run| (run.key.clone(), run.delivery)).collect(), false));
                // A slow broker may take a record twice.
                runs.extend(runs.first().filter(|run| run.handler == "any" && run.key == "0").cloned());
                if self.deliveries.is_multiple_of(3) { records(runs) } else { movable(runs) }
            }
            Step::Broadcast(key) if self.state != Some(WorkerState::Offline) => {
                let run = self.delivery(key, 7);
                self.owned.insert((run.key.clone(), run.delivery));
                broadcast(run)
            }
            Step::Acknowledge => {
                for report in self.in_flight.take()? {
                    let ids = |claims: Vec<tickline_schemas::Claim>| claims.into_iter().map(|c| (c.key, c.delivery));
                    self.started.extend(ids(report.started.clone()));
                    self.answered.extend(ids(report.queued).chain(ids(report.started)));
                    self.answered.extend(report.finished.into_iter().map(|end| (end.key, end.delivery)));
                }
                Event::Acknowledged
            }
            Step::Commit(succeeds) => {
                let (ids, _) = self.offer.take_if(|(_, is_asked)| *is_asked)?;
                if succeeds { &mut self.owned } else { &mut self.dropped }.extend(ids);
                Event::Committed(if succeeds { Ok(()) } else { Err("rebalanced".into()) })
            }
            Step::End(index) => {
                let id = *self.running.keys().nth(index)?;
                self.running.remove(&id);
                Event::Ended(id, Ending::of(Outcome::Succeeded))
            }
            Step::Cancel(key) => Event::Control(cancel(&key.to_string(), self.deliveries)),
            Step::Wait(millis) => {
                self.now = later(self.now, Duration::from_millis(millis));
                return None;
            }
            Step::Leave => Event::Leave,
            Step::Offer(_) | Step::Broadcast(_) => return None,
        })
    }

    fn take(&mut self, step: Step) {
        if let Some(event) = self.event_of(step) {
            self.machine.handle(event, self.now);
        }
        for action in self.machine.advance(self.now) {
            match action {
                Action::Send(reports) => {
                    reports.iter().for_each(|report| self.read(report));
                    assert!(self.in_flight.replace(reports).is_none(), "two batches are in flight");
                }
                Action::Commit => {
                    let (ids, is_asked) = self.offer.as_mut().unwrap();
                    assert!(!*is_asked && ids.iter().all(|id| self.answered.contains(id)), "committed unanswered");
                    *is_asked = true;
                }
                Action::Decline => assert!(self.is_leaving && self.offer.take().is_some()),
                Action::Start(id, arrival, ()) => self.start(id, Run::clone(&arrival.run)),
                Action::Stop(id, _) => assert!(self.running.contains_key(&id)),
                Action::CloseIntake => self.is_leaving = true,
                Action::Exit(_) => self.has_left = true,
                Action::CollectLogs | Action::Results(_) => {}
            }
        }
        assert!(self.has_left || self.machine.wake_at() > self.now.moment, "the worker would spin");
        assert!(!self.is_leaving || self.machine.room() == 0);
    }

    fn start(&mut self, id: RunId, run: Run) {
        let name = (run.key.clone(), run.delivery);
        assert!(self.started.contains(&name) && self.owned.contains(&name), "{name:?} starts before its claim");
        assert!(!self.finished.contains(&name) && self.ran.insert(name), "it starts after its end, or twice");
        assert!(run.start_by.is_none_or(|by| self.now.wall <= by) && self.running.len() < SLOTS);
        for other in self.running.values() {
            assert!(other.key != run.key && (other.handler != "one" || run.handler != "one"));
            assert!(other.routing_key.is_none() || run.routing_key.is_none());
        }
        self.running.insert(id, run);
    }

    fn read(&mut self, report: &Report) {
        self.held.extend(report.queued.iter().chain(&report.started).map(|claim| (claim.key.clone(), claim.delivery)));
        for end in &report.finished {
            let name = (end.key.clone(), end.delivery);
            assert_eq!(end.started_at.is_some(), self.ran.contains(&name));
            self.held.remove(&name);
            // Both copies of a record that is refused are answered, which the tracker takes as a repetition.
            assert!(self.finished.insert(name) || (end.started_at.is_none() && end.key == "0"), "{end:?} again");
        }
        if let Some(beat) = &report.heartbeat {
            let listed = BTreeSet::from_iter(beat.runs.iter().map(|run| (run.key.clone(), run.delivery)));
            assert_eq!(listed, &self.held - &self.dropped);
            self.state = Some(beat.state);
        }
        assert!(self.state.is_some(), "the first report has a heartbeat");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 500, ..ProptestConfig::default() })]

    #[test]
    fn every_claimed_run_is_reported_once_within_its_limits_and_heartbeats_are_exact(
        steps in prop::collection::vec(step(), 0..150),
    ) {
        let mut world = World::default();
        world.take(Step::Wait(0));
        for step in steps {
            if world.state != Some(WorkerState::Offline) && !world.has_left {
                world.take(step);
            }
        }
        // Then Kafka and the handlers answer promptly, and the worker leaves.
        let farewell = [Step::Acknowledge, Step::Commit(true), Step::End(0), Step::Wait(5), Step::Leave];
        for step in farewell.iter().cycle().take(100).cloned() {
            if !world.has_left {
                world.take(step);
            }
        }
        world.machine.handle(Event::IntakeClosed, world.now);
        let last = world.machine.advance(world.now);
        prop_assert!(world.has_left || matches!(last[..], [Action::Exit(0)]));
        if !world.has_left {
            prop_assert_eq!(world.state, Some(WorkerState::Offline));
            prop_assert!(world.owned.is_subset(&world.finished) && world.held.is_subset(&world.dropped));
        }
    }
}
