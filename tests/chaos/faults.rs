//! The private servers behind their proxies, and how each fault is done and undone.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP, SIGTERM};
use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::client::DefaultClientContext;
use tickline_devstack::{Kafka, KafkaOptions, Mysql, MysqlOptions};
use tokio::sync::Mutex;

use crate::evidence::Struck;
use crate::fleet::{Fleet, Lease};
use crate::job::{Job, Millis, Task, Timing, now, sleep};
use crate::load::{BUSY_LINES, Load, QUIET_LINE};
use crate::proxy::{Link, Proxy};
use crate::report::stamp;
use crate::schedule::{Blow, Fault, Kind, Role, Server};
use crate::sdk::{MIXED_LINE, Sdk};
use crate::small_line::SMALL_LINE;
use crate::{election, worker};

/// The busy line that has two workers, both on the Rust SDK.
const RUST_LINE: &str = BUSY_LINES[1];
const SKEW: Millis = 120_000;
const PATIENCE: Millis = 180_000;

/// One fault at a time has a server.
pub(crate) struct Servers {
    mysql: Mutex<Mysql>,
    kafka: Mutex<Kafka>,
    mysql_proxy: Proxy,
    kafka_proxies: Vec<Proxy>,
    /// For the harness, which no link fault reaches.
    pub(crate) direct_url: String,
    pub(crate) proxied_url: String,
    pub(crate) brokers: String,
}

impl Servers {
    pub(crate) async fn start(dir: &Path, brokers: usize) -> Result<Self> {
        let listen = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let listeners = (0..brokers).map(|_| listen()).collect::<Result<Vec<_>, _>>()?;
        let advertised_ports = listeners.iter().map(|own| Ok(own.local_addr()?.port())).collect::<Result<_>>()?;
        let (mysql, kafka) = tokio::try_join!(
            Mysql::start(dir.join("mysql"), MysqlOptions::default()),
            Kafka::start(dir.join("kafka"), KafkaOptions { brokers, advertised_ports, ..KafkaOptions::default() }),
        )?;
        let mysql_proxy = Proxy::start(listen()?, mysql.port())?;
        let proxies = listeners.into_iter().enumerate().map(|(index, own)| Proxy::start(own, kafka.broker_port(index)));
        Ok(Self {
            kafka_proxies: proxies.collect::<Result<_, _>>()?,
            direct_url: mysql.url() + "?ssl-mode=disabled",
            proxied_url: mysql.url_at(mysql_proxy.port()),
            brokers: kafka.brokers(),
            mysql_proxy,
            mysql: Mutex::new(mysql),
            kafka: Mutex::new(kafka),
        })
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
        let Fault { kind, target, lasts, .. } = fault;
        let mut election = None;
        let (began, victim) = match kind {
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
                let one = self.fleet.lease(role, RUST_LINE, 0).await;
                let other = self.fleet.lease(role, RUST_LINE, 1).await;
                let began = now();
                tokio::join!(one.end(SIGKILL), other.end(SIGKILL));
                tokio::join!(one.start(0), other.start(0));
                (began, format!("{} {}", one.name(), other.name()))
            }
            Kind::Abort => (self.abort(RUST_LINE, Sdk::Rust).await?, RUST_LINE.to_owned()),
            Kind::Cut(server) => (self.on_link(server, Link::Cut, lasts).await, String::new()),
            Kind::Stall(server) => (self.on_link(server, Link::Stalled, lasts).await, String::new()),
            Kind::Slow(server) => (self.on_link(server, Link::Slow, lasts).await, String::new()),
            Kind::ServerRestart(Server::Mysql) | Kind::ServerCrash(Server::Mysql) => {
                (self.on_mysql(fault).await?, String::new())
            }
            Kind::BrokerLoss => {
                let (began, broker);
                (began, broker, election) = self.lose_broker(fault).await?;
                (began, format!("broker-{broker}"))
            }
            Kind::ServerRestart(_) | Kind::ServerCrash(_) | Kind::TopicsDeleted => {
                (self.on_kafka(fault).await?, String::new())
            }
        };
        let ended = now();
        writeln!(&self.log, "{} to {}  {kind}  {victim}", stamp(began), stamp(ended))?;
        self.struck.borrow_mut().push(Struck { kind, alone, began, ended, election });
        Ok(())
    }

    /// A worker's fault also strikes the same place in the small line, which has no probes to time a fault of its own.
    async fn on_place(&self, fault: Fault, role: Role, index: usize) -> (Millis, String) {
        if role != Role::Worker {
            return self.on_process(fault, role, RUST_LINE, index).await;
        }
        // The mixed line has its other faults by SDK.
        let is_clock = matches!(fault.kind, Kind::ClockAhead(_) | Kind::ClockBehind(_));
        let (line, place) =
            if is_clock && fault.target % 4 < 2 { (MIXED_LINE, Sdk::Rust.place()) } else { (RUST_LINE, index) };
        let (busy, small) =
            tokio::join!(self.on_process(fault, role, line, place), self.on_process(fault, role, SMALL_LINE, index));
        (busy.0.min(small.0), format!("{} {}", busy.1, small.1))
    }

    /// Strikes only a worker that is at work. A JVM starts so slowly that a storm would otherwise never meet one.
    async fn on_sdk(&self, fault: Fault, sdk: Sdk, blow: Blow) -> Result<(Millis, String)> {
        if blow == Blow::ScaleUp {
            let spare = self.fleet.lease(Role::Worker, MIXED_LINE, sdk.spare_place()).await;
            let began = now();
            spare.start(0).await;
            spare.at_work(PATIENCE).await?;
            sleep(fault.lasts).await;
            spare.end(SIGTERM).await;
            return Ok((began, spare.name()));
        }
        let slot = self.fleet.lease(Role::Worker, MIXED_LINE, sdk.place()).await;
        slot.at_work(PATIENCE).await?;
        if blow == Blow::Abort {
            return Ok((self.abort(MIXED_LINE, sdk).await?, slot.name()));
        }
        Ok(Self::on_slot(Fault { kind: blow.kind(), ..fault }, Role::Worker, &slot).await)
    }

    async fn on_process(&self, fault: Fault, role: Role, line: &str, index: usize) -> (Millis, String) {
        Self::on_slot(fault, role, &self.fleet.lease(role, line, index).await).await
    }

    async fn on_slot(fault: Fault, role: Role, slot: &Lease<'_>) -> (Millis, String) {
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
        (began, slot.name())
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

    async fn on_link(&self, server: Server, link: Link, lasts: Millis) -> Millis {
        let (proxies, _mysql, _kafka) = match server {
            Server::Mysql => {
                (std::slice::from_ref(&self.servers.mysql_proxy), Some(self.servers.mysql.lock().await), None)
            }
            Server::Kafka => (self.servers.kafka_proxies.as_slice(), None, Some(self.servers.kafka.lock().await)),
        };
        let began = now();
        proxies.iter().for_each(|proxy| proxy.set(link));
        self.fleet.during_outage(sleep(lasts)).await;
        proxies.iter().for_each(|proxy| proxy.set(Link::Open));
        began
    }

    async fn on_mysql(&self, fault: Fault) -> Result<Millis> {
        let mut mysql = self.servers.mysql.lock().await;
        let began = now();
        if matches!(fault.kind, Kind::ServerCrash(_)) {
            mysql.kill();
        }
        let outage = async {
            sleep(fault.lasts).await;
            mysql.restart().await
        };
        self.fleet.during_outage(outage).await.context("cannot restart MySQL")?;
        Ok(began)
    }

    async fn on_kafka(&self, fault: Fault) -> Result<Millis> {
        let mut kafka = self.servers.kafka.lock().await;
        let began = now();
        match fault.kind {
            Kind::TopicsDeleted => self.delete_topics().await?,
            kind => {
                if matches!(kind, Kind::ServerCrash(_)) {
                    kafka.kill();
                }
                let outage = async {
                    sleep(fault.lasts).await;
                    kafka.restart().await
                };
                self.fleet.during_outage(outage).await.context("cannot restart Kafka")?;
            }
        }
        Ok(began)
    }

    /// Returns when it began, the broker, and how long the others took to lead its partitions.
    async fn lose_broker(&self, fault: Fault) -> Result<(Millis, usize, Option<Millis>)> {
        let mut kafka = self.servers.kafka.lock().await;
        let (began, broker) = (now(), fault.target % kafka.broker_count());
        kafka.kill_broker(broker);
        let elected = election::without(broker, &self.servers.brokers, began + fault.lasts).await?;
        sleep(began + fault.lasts - now()).await;
        kafka.restart_broker(broker).await.context("cannot restart a broker")?;
        Ok((began, broker, elected.map(|at| at - began)))
    }

    async fn delete_topics(&self) -> Result<()> {
        let deadline = now() + PATIENCE;
        loop {
            // A cluster that has just come back may refuse at first.
            match delete_all(&self.servers.brokers).await {
                Ok(()) => return Ok(()),
                Err(error) if now() > deadline => bail!("cannot delete the topics: {error:#}"),
                Err(_) => sleep(500).await,
            }
        }
    }
}

async fn delete_all(brokers: &str) -> Result<()> {
    let timeout = Duration::from_secs(10);
    let admin: AdminClient<DefaultClientContext> = ClientConfig::new().set("bootstrap.servers", brokers).create()?;
    let list = move || {
        let metadata = admin.inner().fetch_metadata(None, timeout)?;
        let names: Vec<String> = metadata.topics().iter().map(|topic| topic.name().to_owned()).collect();
        anyhow::Ok((admin, names))
    };
    let (admin, names) = tokio::task::spawn_blocking(list).await??;
    let names: Vec<&str> = names.iter().map(String::as_str).filter(|name| !name.starts_with("__")).collect();
    ensure!(!names.is_empty(), "Kafka lists no topic");
    for deleted in admin.delete_topics(&names, &AdminOptions::new().request_timeout(Some(timeout))).await? {
        deleted.map_err(|(topic, code)| anyhow::anyhow!("{topic}: {code}"))?;
    }
    Ok(())
}
