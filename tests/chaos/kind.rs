//! The kinds of fault, their names, and how long each lasts.

use std::fmt;

use crate::job::Millis;
use crate::sdk::Sdk;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Scanner,
    Dispatcher,
    Tracker,
    Worker,
}

impl Role {
    pub(crate) const SERVICES: [Self; 3] = [Self::Scanner, Self::Dispatcher, Self::Tracker];
    pub(crate) const ALL: [Self; 4] = [Self::Scanner, Self::Dispatcher, Self::Tracker, Self::Worker];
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
    Failover,
    /// MySQL's, or one broker's.
    FullDisk(Server),
    /// Of the database's clock. Each is undone by the opposite step.
    StepForward,
    StepBack,
    BrokerLoss,
    BrokerPartition,
    TopicsDeleted,
    Cut(Server),
    Stall(Server),
    Slow(Server),
    /// One process of two cannot reach the server.
    CutOff(Role, Server),
    Flood,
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
            Self::Restart(_) | Self::ScaleUp(_) | Self::ScaleDown(_) | Self::WorkersAway | Self::Flood => false,
            _ => true,
        }
    }

    /// Whether nothing can be done about it until it is over, so that recovery counts from its end.
    pub(crate) fn is_outage(self) -> bool {
        matches!(self, Self::ServerRestart(_) | Self::ServerCrash(_) | Self::Cut(_) | Self::Stall(_) | Self::Slow(_))
            || matches!(self, Self::Failover | Self::FullDisk(Server::Mysql) | Self::StepBack)
    }

    /// What `CHAOS_ONLY` calls it, such as `kill-both-scanner` for `KillBoth(Scanner)`.
    pub(crate) fn name(self) -> String {
        let mut name = String::new();
        for letter in format!("{self:?}").chars().filter(char::is_ascii_alphabetic) {
            if letter.is_ascii_uppercase() && !name.is_empty() {
                name.push('-');
            }
            name.push(letter.to_ascii_lowercase());
        }
        name
    }

    pub(crate) fn needs_three_brokers(self) -> bool {
        matches!(self, Self::BrokerLoss | Self::BrokerPartition | Self::FullDisk(Server::Kafka))
    }

    /// How long it is kept up when it is timed.
    pub(crate) fn lasts_alone(self) -> Millis {
        match self {
            // The survivors must do the work. A quick return would hide that they did not.
            Self::Kill(_) | Self::BrokerLoss => 15_000,
            _ => self.lasts().1,
        }
    }

    /// The shortest and the longest that it is kept up in a storm.
    pub(crate) fn lasts(self) -> (Millis, Millis) {
        match self {
            // On both sides of Kafka's session timeout and of a worker's grace.
            Self::Freeze(_) | Self::CutOff(..) => (1_000, 14_000),
            Self::Kill(_) | Self::ServerCrash(_) | Self::Failover => (0, 3_000),
            Self::FullDisk(_) => (2_000, 10_000),
            // On both sides of the step itself.
            Self::StepForward | Self::StepBack => (5_000, 25_000),
            Self::BrokerPartition => (4_000, 20_000),
            Self::Flood => (0, 0),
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
            Self::BrokerPartition => write!(f, "One broker of three parted from the others"),
            Self::Failover => write!(f, "Failover to MySQL's replica"),
            Self::FullDisk(Server::Mysql) => write!(f, "MySQL's disk full"),
            Self::FullDisk(Server::Kafka) => write!(f, "One broker's disk full"),
            Self::StepForward => write!(f, "The database's clock 15 s forward, and back"),
            Self::StepBack => write!(f, "The database's clock 15 s back, and forward"),
            Self::CutOff(role, server) => write!(f, "One {role} of two cut off from {server}"),
            Self::Flood => write!(f, "A flood in another line"),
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
