//! Which faults strike, in what order and for how long: all of it follows from the seed.

use anyhow::{Context, Result};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use crate::job::Millis;
pub(crate) use crate::kind::{Blow, Kind, Role, Server};
use crate::sdk::Sdk;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Faults,
    /// Only graceful restarts and scaling.
    Graceful,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub(crate) kind: Kind,
    /// Picks the process, the line or the broker.
    pub(crate) target: usize,
    pub(crate) lasts: Millis,
    /// How long after the fault before it a mixed fault begins.
    pub(crate) gap: Millis,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Schedule {
    /// Each waits until the system has recovered from the one before.
    pub(crate) alone: Vec<Fault>,
    pub(crate) mixed: Vec<Fault>,
    pub(crate) brokers: usize,
}

impl Schedule {
    pub(crate) fn new(mode: Mode, seed: u64, count: usize) -> Self {
        let rng = &mut StdRng::seed_from_u64(seed);
        let is_full = count >= if mode == Mode::Faults { 100 } else { 24 };
        let graceful = for_roles(&[Kind::Restart, Kind::ScaleUp, Kind::ScaleDown]);
        let (alone, mut mixed, filler) = match mode {
            Mode::Graceful => (if is_full { graceful.clone() } else { Vec::new() }, Vec::new(), graceful),
            Mode::Faults => {
                let mut filler = for_roles(&[Kind::Kill, Kind::Freeze, Kind::ClockAhead, Kind::ClockBehind]);
                filler.extend(graceful.into_iter().chain([Kind::Abort]));
                if is_full {
                    filler.extend(for_roles(&[Kind::KillBoth]).into_iter().chain(cut_offs()));
                    (Vec::new(), on_servers(), filler)
                } else {
                    (Vec::new(), sample(), filler)
                }
            }
        };
        while alone.len() + mixed.len() < count {
            let mut deck = filler.clone();
            deck.shuffle(rng);
            mixed.append(&mut deck);
        }
        mixed.truncate(count - alone.len());
        // Beyond the count, so that no trial is too small to strike every SDK.
        mixed.extend(on_sdks(mode).repeat(if is_full { 2 } else { 1 }));
        mixed.shuffle(rng);
        let is_long = mode == Mode::Faults && is_full;
        if is_long {
            mixed.insert(0, Kind::WorkersAway);
        }

        let mut fault = |kind: Kind, is_alone: bool| {
            let (shortest, longest) = kind.lasts();
            // Storms, with lulls between them in which groups can settle and be disturbed anew.
            let lull = is_long && rng.random_ratio(1, 8);
            Fault {
                kind,
                target: rng.random_range(0..12),
                lasts: if is_alone { kind.lasts_alone() } else { rng.random_range(shortest..=longest) },
                gap: rng.random_range(if lull { 12_000..20_000 } else { 0..if is_long { 3_400 } else { 2_000 } }),
            }
        };
        Self {
            alone: alone.into_iter().map(|kind| fault(kind, true)).collect(),
            mixed: mixed.into_iter().map(|kind| fault(kind, false)).collect(),
            brokers: if is_long { 3 } else { 1 },
        }
    }

    /// Each of `kinds` alone, in that order. A kind that is named again strikes the next process or broker.
    pub(crate) fn only(kinds: &[Kind], seed: u64) -> Self {
        let fault = |(index, &kind): (usize, &Kind)| {
            let repeats = kinds[..index].iter().filter(|earlier| **earlier == kind).count();
            Fault { kind, target: (seed % 12) as usize + repeats, lasts: kind.lasts_alone(), gap: 0 }
        };
        Self {
            alone: kinds.iter().enumerate().map(fault).collect(),
            mixed: Vec::new(),
            brokers: if kinds.iter().any(|kind| kind.needs_three_brokers()) { 3 } else { 1 },
        }
    }

    pub(crate) fn has(&self, kinds: &[Kind]) -> bool {
        self.alone.iter().chain(&self.mixed).any(|fault| kinds.contains(&fault.kind))
    }

    /// About how long the faults take.
    pub(crate) fn length(&self) -> Millis {
        let alone = self.alone.iter().map(|fault| fault.lasts + if fault.kind.is_harsh() { 13_000 } else { 7_000 });
        alone.chain(self.mixed.iter().map(|fault| fault.gap)).sum::<Millis>() + 15_000
    }
}

/// The kinds in a list of names with commas between them, or the whole [`tour`].
pub(crate) fn named(names: &str) -> Result<Vec<Kind>> {
    if names == "tour" {
        return Ok(tour());
    }
    let mut all = for_roles(&[Kind::Kill, Kind::KillBoth, Kind::Freeze, Kind::ClockAhead, Kind::ClockBehind]);
    all.extend(for_roles(&[Kind::Restart, Kind::ScaleUp, Kind::ScaleDown]));
    all.extend([Kind::Abort, Kind::WorkersAway].into_iter().chain(on_servers()).chain(on_sdks(Mode::Faults)));
    let find = |name: &str| {
        all.iter().copied().find(|kind| kind.name() == name).with_context(|| {
            let known: Vec<String> = all.iter().map(|kind| kind.name()).collect();
            format!("no fault is called {name:?}; choose from {}", known.join(", "))
        })
    };
    names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(find).collect()
}

fn for_roles(kinds: &[fn(Role) -> Kind]) -> Vec<Kind> {
    kinds.iter().flat_map(|kind| Role::ALL.map(kind)).collect()
}

/// What strikes the servers, or the ways to them.
fn on_servers() -> Vec<Kind> {
    let kinds = [Kind::ServerRestart, Kind::ServerCrash, Kind::Cut, Kind::Stall, Kind::Slow];
    let both = kinds.into_iter().flat_map(|kind| [Server::Mysql, Server::Kafka].map(kind));
    let on_mysql = [Kind::Failover, Kind::FullDisk(Server::Mysql), Kind::StepForward, Kind::StepBack];
    let on_kafka = [Kind::BrokerLoss, Kind::BrokerPartition, Kind::FullDisk(Server::Kafka), Kind::TopicsDeleted];
    both.chain(on_mysql).chain(on_kafka).chain(cut_offs()).chain([Kind::Flood]).collect()
}

fn cut_offs() -> Vec<Kind> {
    for_roles(&[|role| Kind::CutOff(role, Server::Mysql), |role| Kind::CutOff(role, Server::Kafka)])
}

fn on_sdks(mode: Mode) -> Vec<Kind> {
    let blows: &[Blow] = match mode {
        Mode::Faults => &[Blow::Kill, Blow::Freeze, Blow::Abort, Blow::Restart, Blow::ScaleUp],
        Mode::Graceful => &[Blow::Restart, Blow::ScaleUp, Blow::ScaleDown],
    };
    blows.iter().flat_map(|&blow| Sdk::ALL.map(|sdk| Kind::OnSdk(sdk, blow))).collect()
}

/// Each harsh kind once.
fn tour() -> Vec<Kind> {
    let mut kinds = for_roles(&[Kind::Kill, Kind::KillBoth, Kind::Freeze]);
    kinds.extend([Kind::ClockAhead(Role::Dispatcher), Kind::ClockBehind(Role::Scanner), Kind::Abort]);
    kinds.extend(on_servers());
    kinds
}

/// What even a short run has.
fn sample() -> Vec<Kind> {
    let mut kinds = for_roles(&[Kind::Kill]);
    kinds.extend([Kind::TopicsDeleted, Kind::ServerCrash(Server::Mysql), Kind::ServerCrash(Server::Kafka)]);
    kinds.extend([Kind::Cut(Server::Kafka), Kind::Slow(Server::Mysql), Kind::Freeze(Role::Worker), Kind::Abort]);
    kinds.extend([Kind::ClockAhead(Role::Dispatcher), Kind::ClockAhead(Role::Worker)]);
    kinds
}

#[test]
fn named_faults_strike_alone_with_the_brokers_that_they_need() {
    let schedule = Schedule::only(&named("kill-tracker, server-crash-mysql,kill-tracker").unwrap(), 0);
    let struck: Vec<_> = schedule.alone.iter().map(|fault| (fault.kind, fault.target)).collect();
    let kill = Kind::Kill(Role::Tracker);
    assert_eq!(struck, [(kill, 0), (Kind::ServerCrash(Server::Mysql), 0), (kill, 1)]);
    assert_eq!((schedule.mixed.len(), schedule.brokers), (0, 1));
    assert_eq!(Schedule::only(&named("broker-loss").unwrap(), 0).brokers, 3);
    let error = named("kill").unwrap_err().to_string();
    assert!(error.starts_with(r#"no fault is called "kill"; choose from kill-scanner, "#), "{error}");
}

#[test]
fn even_the_smallest_schedule_strikes_every_sdk() {
    for (mode, blow) in [(Mode::Faults, Blow::Kill), (Mode::Faults, Blow::Freeze), (Mode::Graceful, Blow::Restart)] {
        let faults = Schedule::new(mode, 7, 1).mixed;
        assert!(Sdk::ALL.iter().all(|&sdk| faults.iter().any(|fault| fault.kind == Kind::OnSdk(sdk, blow))));
    }
}

#[test]
fn a_seed_gives_one_schedule_and_a_full_one_has_every_server_fault() {
    let schedule = Schedule::new(Mode::Faults, 7, 200);
    assert_eq!(schedule, Schedule::new(Mode::Faults, 7, 200));
    assert_ne!(schedule, Schedule::new(Mode::Faults, 8, 200));
    assert!(schedule.alone.len() + schedule.mixed.len() >= 200);
    for faults in [&Schedule::only(&named("tour").unwrap(), 0).alone, &schedule.mixed] {
        assert!(on_servers().iter().all(|kind| faults.iter().any(|fault| fault.kind == *kind)));
    }
    assert!(!Schedule::new(Mode::Faults, 7, 99).has(&[Kind::Failover, Kind::Flood, Kind::StepBack]));
    let graceful = Schedule::new(Mode::Graceful, 7, 60);
    assert!(graceful.alone.iter().chain(&graceful.mixed).all(|fault| !fault.kind.is_harsh()));
}
