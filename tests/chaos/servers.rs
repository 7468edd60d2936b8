//! The private servers behind their proxies. They have only the parts that the trial's faults need.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tickline_devstack::{Kafka, KafkaOptions};
use tokio::sync::Mutex;

use crate::database::Database;
use crate::host::{self, Host};
use crate::proxy::Proxy;
use crate::schedule::{Kind, Schedule, Server};

/// One fault at a time has a server.
pub(crate) struct Servers {
    pub(crate) mysql: Mutex<Database>,
    pub(crate) kafka: Mutex<Kafka>,
    mysql_proxy: Proxy,
    /// Lets the harness follow a failover.
    own_proxy: Option<Proxy>,
    kafka_proxies: Vec<Proxy>,
    /// Those through which each broker is reached by the others.
    pub(crate) peer_proxies: Vec<[Proxy; 2]>,
    dir: PathBuf,
    /// For the harness, which no link fault reaches.
    pub(crate) direct_url: String,
    pub(crate) proxied_url: String,
    pub(crate) brokers: String,
}

impl Servers {
    pub(crate) async fn start(dir: &Path, schedule: &Schedule, after_kafka: impl FnOnce()) -> Result<Self> {
        let has_replica = schedule.has(&[Kind::Failover]);
        let mysql_has_host = schedule.has(&[Kind::FullDisk(Server::Mysql), Kind::StepForward, Kind::StepBack]);
        let kafka_has_host = schedule.has(&[Kind::FullDisk(Server::Kafka)]);
        if mysql_has_host || kafka_has_host {
            host::compile(dir)?;
        }
        let kafka_proxies = (0..schedule.brokers).map(|_| Proxy::start()).collect::<Result<Vec<_>, _>>()?;
        let peers = if schedule.has(&[Kind::BrokerPartition]) { schedule.brokers } else { 0 };
        let peer_proxies = (0..peers).map(|_| Ok([Proxy::start()?, Proxy::start()?])).collect::<Result<Vec<_>>>()?;
        let options = KafkaOptions {
            brokers: schedule.brokers,
            advertised_ports: kafka_proxies.iter().map(Proxy::port).collect(),
            advertised_peer_ports: peer_proxies.iter().map(|pair| pair.each_ref().map(Proxy::port)).collect(),
            preload: kafka_has_host.then(|| format!("../../{}", host::LIBRARY)),
            ..KafkaOptions::default()
        };
        // No broker is ready before it has reached the others.
        let aim_at_peers = |kafka: &Kafka| {
            for (index, pair) in peer_proxies.iter().enumerate() {
                pair.iter().zip(kafka.peer_ports(index)).for_each(|(proxy, port)| proxy.aim(port));
            }
        };
        let kafka = Kafka::start_behind(dir.join("kafka"), options, aim_at_peers).await?;
        after_kafka();
        let mysql = Database::start(dir, has_replica, mysql_has_host).await?;
        kafka_proxies.iter().enumerate().for_each(|(index, proxy)| proxy.aim(kafka.broker_port(index)));
        let (mysql_proxy, own_proxy) = (Proxy::start()?, has_replica.then(Proxy::start).transpose()?);
        let port = mysql.source.port();
        let servers = Self {
            direct_url: mysql.source.url_at(own_proxy.as_ref().map_or(port, Proxy::port)) + "?ssl-mode=disabled",
            proxied_url: mysql.source.url_at(mysql_proxy.port()),
            brokers: kafka.brokers(),
            mysql_proxy,
            own_proxy,
            kafka_proxies,
            peer_proxies,
            dir: dir.to_owned(),
            mysql: Mutex::new(mysql),
            kafka: Mutex::new(kafka),
        };
        servers.aim_at_mysql(port);
        Ok(servers)
    }

    pub(crate) fn aim_at_mysql(&self, port: u16) {
        self.own_proxy.iter().chain([&self.mysql_proxy]).for_each(|proxy| proxy.aim(port));
    }

    /// Those through which Tickline's processes reach the server.
    pub(crate) fn proxies(&self, server: Server) -> &[Proxy] {
        match server {
            Server::Mysql => std::slice::from_ref(&self.mysql_proxy),
            Server::Kafka => &self.kafka_proxies,
        }
    }

    pub(crate) fn broker_host(&self, broker: usize) -> Result<Host> {
        Host::of(&self.dir.join(format!("kafka/broker-{broker}")))
    }
}

/// Removes the data of every server of the trial in `dir`, and keeps their logs.
pub(crate) fn remove_data(dir: &Path) -> Result<()> {
    for folder in fs::read_dir(dir)?.chain(fs::read_dir(dir.join("kafka"))?) {
        let data = folder?.path().join("data");
        if data.is_dir() {
            fs::remove_dir_all(data)?;
        }
    }
    Ok(())
}
