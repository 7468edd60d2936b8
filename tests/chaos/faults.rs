//! Strikes each fault and notes it. Those on processes and links are done and undone here.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP, SIGTERM};

use crate::database_time::STEP;
use crate::evidence::Struck;
use crate::fleet::{Fleet, Lease};
use crate::job::{Job, Millis, Task, Timing, now, sleep};
use crate::load::{BUSY_LINES, Load, QUIET_LINE};
use crate::proxy::Link;
use crate::report::stamp;
use crate::schedule::{Blow, Fault, Kind, Role, Server};
use crate::sdk::{MIXED_LINE, Sdk};
use crate::servers::Servers;
use crate::small_line::SMALL_LINE;
use crate::{flood, kafka_faults, mysql_faults, worker};

/// The busy line that has two workers, both on the Rust SDK.
const RUST_LINE: &str = BUSY_LINES[1];
const SKEW: Millis = 120_000;
const PATIENCE: Millis = 180_000;

/// What a fault did.
pub(crate) struct Hit {
    pub(crate) began: Millis,
    pub(crate) ended: Millis,
    /// For `faults.log`.
    pub(crate) victim: String,
    pub(crate) election: Option<Millis>,
}

impl Hit {
    /// Of a fault that has just been undone.
    pub(crate) fn on(began: Millis, victim: impl Into<String>) -> Self {
        Self { began, ended: now(), victim: victim.into(), election: None }
    }
}

pub(crate) struct Faults<'a> {
    servers: &'a Servers,
    fleet: &'a Fleet,
    load: &'a Load,
    dir: PathBuf,
    log: File,
    aborts: Cell<u32>,
    pub(crate) struck: RefCell<Vec<Struck>>,
}

impl<'a> Faults<'a> {
    pub(crate) fn new(dir: &Path, servers: &'a Servers, fleet: &'a Fleet, load: &'a Load) -> Result<Self> {
        let log = File::create(dir.join("faults.log"))?;
        Ok(Self { servers, fleet, load, dir: dir.to_owned(), log, aborts: Cell::new(0), struck: RefCell::default() })
    }

    /// Returns once the fault is undone.
    pub(crate) async fn strike(&self, fault: Fault, alone: bool) -> Result<()> {
        let (Fault { kind, target, lasts, .. }, servers, fleet) = (fault, self.servers, self.fleet);
        let hit = match kind {
            Kind::Kill(role)
            | Kind::Freeze(role)
            | Kind::ClockAhead(role)
            | Kind::ClockBehind(role)
            | Kind::Restart(role)
            | Kind::ScaleDown(role) => self.on_place(fault, role, target % 2).await,
            Kind::ScaleUp(role) => self.on_place(fault, role, 2).await,
            Kind::OnSdk(sdk, blow) => self.on_sdk(fault, sdk, blow).await?,
            Kind::WorkersAway => self.on_process(fault, Role::Worker, QUIET_LINE, 0).await,
            Kind::KillBoth(role) => {
                let one = fleet.lease(role, RUST_LINE, 0).await;
                let other = fleet.lease(role, RUST_LINE, 1).await;
                let began = now();
                tokio::join!(one.end(SIGKILL), other.end(SIGKILL));
                tokio::join!(one.start(0), other.start(0));
                Hit::on(began, format!("{} {}", one.name(), other.name()))
            }
            Kind::Abort => Hit::on(self.abort(RUST_LINE, Sdk::Rust).await?, RUST_LINE),
            Kind::Flood => {
                let _worker = fleet.lease(Role::Worker, QUIET_LINE, 0).await;
                Hit::on(flood::pour(self.load).await?, QUIET_LINE)
            }
            Kind::Cut(server) => self.on_link(server, Link::Cut, lasts).await,
            Kind::Stall(server) => self.on_link(server, Link::Stalled, lasts).await,
            Kind::Slow(server) => self.on_link(server, Link::Slow, lasts).await,
            Kind::CutOff(role, server) => self.cut_off(fault, role, server, alone).await?,
            Kind::ServerRestart(Server::Mysql) | Kind::ServerCrash(Server::Mysql) => {
                mysql_faults::restart(servers, fleet, fault).await?
            }
            Kind::Failover => mysql_faults::fail_over(servers, fleet, lasts).await?,
            Kind::FullDisk(Server::Mysql) => mysql_faults::fill_disk(servers, fleet, lasts).await?,
            Kind::StepForward => mysql_faults::step_clock(servers, STEP, lasts).await?,
            Kind::StepBack => mysql_faults::step_clock(servers, -STEP, lasts).await?,
            Kind::ServerRestart(Server::Kafka) | Kind::ServerCrash(Server::Kafka) => {
                kafka_faults::restart(servers, fleet, fault).await?
            }
            Kind::BrokerLoss => kafka_faults::lose_broker(servers, fault).await?,
            Kind::BrokerPartition => kafka_faults::partition(servers, fleet, fault).await?,
            Kind::FullDisk(Server::Kafka) => kafka_faults::fill_disk(servers, fault).await?,
            Kind::TopicsDeleted => kafka_faults::delete_topics(servers).await?,
        };
        let Hit { began, ended, victim, election } = hit;
        writeln!(&self.log, "{} to {}  {kind}  {victim}", stamp(began), stamp(ended))?;
        self.struck.borrow_mut().push(Struck { kind, alone, began, ended, election });
        Ok(())
    }

    /// A worker's fault also strikes the same place in the small line, which has no probes to time a fault of its own.
    async fn on_place(&self, fault: Fault, role: Role, index: usize) -> Hit {
        if role != Role::Worker {
            return self.on_process(fault, role, RUST_LINE, index).await;
        }
        // The mixed line has its other faults by SDK.
        let is_clock = matches!(fault.kind, Kind::ClockAhead(_) | Kind::ClockBehind(_));
        let (line, place) =
            if is_clock && fault.target % 4 < 2 { (MIXED_LINE, Sdk::Rust.place()) } else { (RUST_LINE, index) };
        let (busy, small) =
            tokio::join!(self.on_process(fault, role, line, place), self.on_process(fault, role, SMALL_LINE, index));
        Hit::on(busy.began.min(small.began), format!("{} {}", busy.victim, small.victim))
    }

    /// Strikes only a worker that is at work. A JVM starts so slowly that a storm would otherwise never meet one.
    async fn on_sdk(&self, fault: Fault, sdk: Sdk, blow: Blow) -> Result<Hit> {
        if blow == Blow::ScaleUp {
            let spare = self.fleet.lease(Role::Worker, MIXED_LINE, sdk.spare_place()).await;
            let began = now();
            spare.start(0).await;
            spare.at_work(PATIENCE).await?;
            sleep(fault.lasts).await;
            spare.end(SIGTERM).await;
            return Ok(Hit::on(began, spare.name()));
        }
        let slot = self.fleet.lease(Role::Worker, MIXED_LINE, sdk.place()).await;
        slot.at_work(PATIENCE).await?;
        if blow == Blow::Abort {
            return Ok(Hit::on(self.abort(MIXED_LINE, sdk).await?, slot.name()));
        }
        Ok(Self::on_slot(Fault { kind: blow.kind(), ..fault }, Role::Worker, &slot).await)
    }

    async fn on_process(&self, fault: Fault, role: Role, line: &str, index: usize) -> Hit {
        Self::on_slot(fault, role, &self.fleet.lease(role, line, index).await).await
    }

    async fn on_slot(fault: Fault, role: Role, slot: &Lease<'_>) -> Hit {
        let began = now();
        match fault.kind {
            Kind::Freeze(_) => {
                slot.signal(SIGSTOP);
                sleep(fault.lasts).await;
                slot.signal(SIGCONT);
            }
            Kind::ScaleUp(_) => {
                slot.start(0).await;
                sleep(fault.lasts).await;
                slot.end(SIGTERM).await;
            }
            Kind::ClockAhead(_) | Kind::ClockBehind(_) => {
                slot.end(SIGTERM).await;
                slot.start(if fault.kind == Kind::ClockAhead(role) { SKEW } else { -SKEW }).await;
                sleep(fault.lasts).await;
                slot.end(SIGTERM).await;
                slot.start(0).await;
            }
            kind => {
                slot.end(if kind == Kind::Kill(role) { SIGKILL } else { SIGTERM }).await;
                sleep(fault.lasts).await;
                slot.start(0).await;
            }
        }
        Hit::on(began, slot.name())
    }

    async fn abort(&self, line: &'static str, sdk: Sdk) -> Result<Millis> {
        let (began, name) = (now(), format!("abort-{}", self.aborts.replace(self.aborts.get() + 1)));
        let task = Task { aborts: true, ..Task::default() };
        self.load
            .add(vec![Job { task, handler: sdk.abort_handler(), ..Job::new(line, &name, Timing::Once(began)) }])
            .await?;
        // If it never runs, the checker says so.
        while !self.dir.join(worker::abort_claim(&name)).exists() && now() < began + PATIENCE {
            sleep(50).await;
        }
        Ok(began)
    }

    async fn on_link(&self, server: Server, link: Link, lasts: Millis) -> Hit {
        let _held = match server {
            Server::Mysql => (Some(self.servers.mysql.lock().await), None),
            Server::Kafka => (None, Some(self.servers.kafka.lock().await)),
        };
        let (began, proxies) = (now(), self.servers.proxies(server));
        proxies.iter().for_each(|proxy| proxy.set(link));
        self.fleet.during_outage(sleep(lasts)).await;
        proxies.iter().for_each(|proxy| proxy.set(Link::Open));
        Hit::on(began, "")
    }

    /// Cuts or stalls one process's connections to a server, while its twin's are sound.
    async fn cut_off(&self, fault: Fault, role: Role, server: Server, alone: bool) -> Result<Hit> {
        let slot = self.fleet.lease(role, RUST_LINE, fault.target % 2).await;
        let link = if fault.target % 4 < 2 { Link::Stalled } else { Link::Cut };
        let (began, pid) = (now(), slot.cut_off());
        let set = |link| self.servers.proxies(server).iter().map(|proxy| proxy.set_for(pid, link)).sum::<usize>();
        let connections = set(link);
        // In a storm the server may be down, or the process still starting.
        ensure!(connections > 0 || !alone, "{} has no connection to {server}", slot.name());
        sleep(fault.lasts).await;
        set(Link::Open);
        Ok(Hit::on(began, format!("{}: {connections} connections, {link:?}", slot.name())))
    }
}
