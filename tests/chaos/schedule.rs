//! Which faults strike, in what order and for how long: all of it follows from the seed.

use std::fmt;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use crate::job::Millis;
use crate::sdk::Sdk;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Faults,
    /// Only graceful restarts and scaling.
    Graceful,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Scanner,
    Dispatcher,
    Tracker,
    Worker,
}

impl Role {
    pub(crate) const SERVICES: [Self; 3] = [Self::Scanner, Self::Dispatcher, Self::Tracker];
    const ALL: [Self; 4] = [Self::Scanner, Self::Dispatcher, Self::Tracker, Self::Worker];
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Server {
    Mysql,
    Kafka,
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Mysql { "MySQL" } else { "Kafka" })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Kill(Role),
    KillBoth(Role),
    Freeze(Role),
    Abort,
    ClockAhead(Role),
    ClockBehind(Role),
    ServerRestart(Server),
    ServerCrash(Server),
    BrokerLoss,
    TopicsDeleted,
    Cut(Server),
    Stall(Server),
    Slow(Server),
    /// A line has no worker for long enough that its jobs misfire.
    WorkersAway,
    Restart(Role),
    ScaleUp(Role),
    ScaleDown(Role),
    /// Aimed at that SDK's worker in the mixed line.
    OnSdk(Sdk, Blow),
}

/// The faults that a worker on any SDK can be given. A wrong clock is not one: libfaketime cannot move Go's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Blow {
    Kill,
    Freeze,
    Abort,
    Restart,
    ScaleUp,
    ScaleDown,
}

impl Blow {
    /// The same fault on any other worker.
    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::Kill => Kind::Kill(Role::Worker),
            Self::Freeze => Kind::Freeze(Role::Worker),
            Self::Abort => Kind::Abort,
            Self::Restart => Kind::Restart(Role::Worker),
            Self::ScaleUp => Kind::ScaleUp(Role::Worker),
            Self::ScaleDown => Kind::ScaleDown(Role::Worker),
        }
    }
}

impl Kind {
    /// Whether it may cause a duplicate.
    pub(crate) fn is_harsh(self) -> bool {
        match self {
            Self::OnSdk(_, blow) => blow.kind().is_harsh(),
            _ => !matches!(self, Self::Restart(_) | Self::ScaleUp(_) | Self::ScaleDown(_) | Self::WorkersAway),
        }
    }

    /// Whether nothing can be done about it until it is over, so that recovery counts from its end.
    pub(crate) fn is_outage(self) -> bool {
        matches!(self, Self::ServerRestart(_) | Self::ServerCrash(_) | Self::Cut(_) | Self::Stall(_) | Self::Slow(_))
    }

    /// The shortest and the longest that it is kept up. A fault that is alone takes the longest.
    fn lasts(self) -> (Millis, Millis) {
        match self {
            // On both sides of Kafka's session timeout and of a worker's grace.
            Self::Freeze(_) => (1_000, 14_000),
            Self::Kill(_) | Self::ServerCrash(_) => (0, 3_000),
            Self::ClockAhead(_) | Self::ClockBehind(_) => (4_000, 6_000),
            Self::BrokerLoss => (8_000, 12_000),
            Self::Cut(_) | Self::Stall(_) | Self::Slow(_) => (2_000, 8_000),
            Self::WorkersAway => (80_000, 80_000),
            Self::ScaleUp(_) | Self::ScaleDown(_) => (2_000, 4_000),
            Self::KillBoth(_) | Self::Abort | Self::ServerRestart(_) | Self::TopicsDeleted | Self::Restart(_) => (0, 0),
            Self::OnSdk(_, blow) => blow.kind().lasts(),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kill(role) => write!(f, "SIGKILL of one {role} of two"),
            Self::KillBoth(role) => write!(f, "SIGKILL of both {role}s"),
            Self::Freeze(role) => write!(f, "SIGSTOP of a {role}"),
            Self::Abort => write!(f, "A handler aborts its process"),
            Self::ClockAhead(role) => write!(f, "A {role}'s clock 2 minutes ahead"),
            Self::ClockBehind(role) => write!(f, "A {role}'s clock 2 minutes behind"),
            Self::ServerRestart(server) => write!(f, "Restart of {server}"),
            Self::ServerCrash(server) => write!(f, "SIGKILL of {server}"),
            Self::BrokerLoss => write!(f, "Loss of one broker of three"),
            Self::TopicsDeleted => write!(f, "All topics deleted"),
            Self::Cut(server) => write!(f, "Connections to {server} cut"),
            Self::Stall(server) => write!(f, "Connections to {server} stalled"),
            Self::Slow(server) => write!(f, "Connections to {server} slow"),
            Self::WorkersAway => write!(f, "A line without workers for 80 s"),
            Self::Restart(role) => write!(f, "Graceful restart of a {role}"),
            Self::ScaleUp(role) => write!(f, "A third {role}, and back"),
            Self::ScaleDown(role) => write!(f, "One {role} fewer, and back"),
            Self::OnSdk(sdk, Blow::Kill) => write!(f, "SIGKILL of the {sdk} worker"),
            Self::OnSdk(sdk, Blow::Freeze) => write!(f, "SIGSTOP of the {sdk} worker"),
            Self::OnSdk(sdk, Blow::Abort) => write!(f, "A handler aborts the {sdk} worker"),
            Self::OnSdk(sdk, Blow::Restart) => write!(f, "Graceful restart of the {sdk} worker"),
            Self::OnSdk(sdk, Blow::ScaleUp) => write!(f, "A second {sdk} worker, and back"),
            Self::OnSdk(sdk, Blow::ScaleDown) => write!(f, "No {sdk} worker, and back"),
        }
    }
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
                    filler.extend(for_roles(&[Kind::KillBoth]));
                    (tour(rng), on_servers(), filler)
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
                lasts: rng.random_range(if is_alone { longest } else { shortest }..=longest),
                gap: rng.random_range(if lull { 12_000..20_000 } else { 0..if is_long { 3_400 } else { 2_000 } }),
            }
        };
        Self {
            alone: alone.into_iter().map(|kind| fault(kind, true)).collect(),
            mixed: mixed.into_iter().map(|kind| fault(kind, false)).collect(),
            brokers: if is_long { 3 } else { 1 },
        }
    }

    /// The runs a second while faults strike alone, and afterwards, for about `runs` in all.
    ///
    /// The first is half the second: a time to recover means nothing on a machine that is already behind.
    pub(crate) fn rates(&self, runs: usize) -> (usize, usize) {
        let alone = self.alone.iter().map(|fault| fault.lasts + if fault.kind.is_harsh() { 10_000 } else { 4_000 });
        let mixed = self.mixed.iter().map(|fault| fault.gap).sum::<Millis>() + 15_000;
        let full = runs * 1_000 / (alone.sum::<Millis>() / 2 + mixed) as usize;
        (full / 2, full)
    }
}

fn for_roles(kinds: &[fn(Role) -> Kind]) -> Vec<Kind> {
    kinds.iter().flat_map(|kind| Role::ALL.map(kind)).collect()
}

fn on_servers() -> Vec<Kind> {
    let kinds = [Kind::ServerRestart, Kind::ServerCrash, Kind::Cut, Kind::Stall, Kind::Slow];
    let both = kinds.into_iter().flat_map(|kind| [Server::Mysql, Server::Kafka].map(kind));
    both.chain([Kind::BrokerLoss, Kind::TopicsDeleted]).collect()
}

fn on_sdks(mode: Mode) -> Vec<Kind> {
    let blows: &[Blow] = match mode {
        Mode::Faults => &[Blow::Kill, Blow::Freeze, Blow::Abort, Blow::Restart, Blow::ScaleUp],
        Mode::Graceful => &[Blow::Restart, Blow::ScaleUp, Blow::ScaleDown],
    };
    blows.iter().flat_map(|&blow| Sdk::ALL.map(|sdk| Kind::OnSdk(sdk, blow))).collect()
}

/// Each harsh kind once.
fn tour(rng: &mut StdRng) -> Vec<Kind> {
    let mut kinds = for_roles(&[Kind::Kill, Kind::KillBoth, Kind::Freeze]);
    for kind in [Kind::ClockAhead, Kind::ClockBehind] {
        kinds.extend([kind(Role::SERVICES[rng.random_range(0..3)]), kind(Role::Worker)]);
    }
    kinds.extend(on_servers().into_iter().chain([Kind::Abort]));
    kinds.shuffle(rng);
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
fn even_the_smallest_schedule_strikes_every_sdk() {
    for (mode, blow) in [(Mode::Faults, Blow::Kill), (Mode::Faults, Blow::Freeze), (Mode::Graceful, Blow::Restart)] {
        let faults = Schedule::new(mode, 7, 1).mixed;
        assert!(Sdk::ALL.iter().all(|&sdk| faults.iter().any(|fault| fault.kind == Kind::OnSdk(sdk, blow))));
    }
}

#[test]
fn a_seed_gives_one_schedule_and_a_full_one_has_every_server_fault_alone_and_mixed() {
    let schedule = Schedule::new(Mode::Faults, 7, 200);
    assert_eq!(schedule, Schedule::new(Mode::Faults, 7, 200));
    assert_ne!(schedule, Schedule::new(Mode::Faults, 8, 200));
    assert!(schedule.alone.len() + schedule.mixed.len() >= 200);
    for faults in [&schedule.alone, &schedule.mixed] {
        assert!(on_servers().iter().all(|kind| faults.iter().any(|fault| fault.kind == *kind)));
    }
    let graceful = Schedule::new(Mode::Graceful, 7, 60);
    assert!(graceful.alone.iter().chain(&graceful.mixed).all(|fault| !fault.kind.is_harsh()));
}
