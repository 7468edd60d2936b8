//! How each fault on Kafka is done and undone.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::client::DefaultClientContext;

use crate::election;
use crate::faults::Hit;
use crate::fleet::Fleet;
use crate::job::{Millis, now, sleep};
use crate::proxy::Link;
use crate::schedule::{Fault, Kind};
use crate::servers::Servers;

const PATIENCE: Millis = 180_000;

pub(crate) async fn restart(servers: &Servers, fleet: &Fleet, fault: Fault) -> Result<Hit> {
    let mut kafka = servers.kafka.lock().await;
    let began = now();
    if matches!(fault.kind, Kind::ServerCrash(_)) {
        kafka.kill();
    }
    let outage = async {
        sleep(fault.lasts).await;
        kafka.restart().await
    };
    fleet.during_outage(outage).await.context("cannot restart Kafka")?;
    Ok(Hit::on(began, ""))
}

pub(crate) async fn lose_broker(servers: &Servers, fault: Fault) -> Result<Hit> {
    let mut kafka = servers.kafka.lock().await;
    let (broker, began) = (election::a_leader(&servers.brokers, fault.target).await?, now());
    kafka.kill_broker(broker);
    let election = go_without(servers, broker, began, fault.lasts).await?;
    kafka.restart_broker(broker).await.context("cannot restart a broker")?;
    Ok(Hit { election, ..Hit::on(began, format!("broker-{broker}")) })
}

/// One broker hears nothing of the others, nor they of it. Clients reach them all, so it goes on as a false leader.
pub(crate) async fn partition(servers: &Servers, fleet: &Fleet, fault: Fault) -> Result<Hit> {
    let kafka = servers.kafka.lock().await;
    let (broker, began) = (election::a_leader(&servers.brokers, fault.target).await?, now());
    let pids: Option<Vec<u32>> = (0..kafka.broker_count()).map(|index| kafka.broker_pid(index)).collect();
    let pids = pids.context("a broker is down")?;
    let set = |link| {
        let mut connections = 0;
        for (to, proxies) in servers.peer_proxies.iter().enumerate() {
            for (_, pid) in pids.iter().enumerate().filter(|(from, _)| (*from == broker) != (to == broker)) {
                connections += proxies.iter().map(|proxy| proxy.set_for(*pid, link)).sum::<usize>();
            }
        }
        connections
    };
    let connections = set(Link::Stalled);
    ensure!(connections > 0, "broker {broker} has no connection with the others");
    // A process that starts now may ask the false leader, and get no answer.
    let election = fleet.during_outage(go_without(servers, broker, began, fault.lasts)).await?;
    set(Link::Open);
    Ok(Hit { election, ..Hit::on(began, format!("broker-{broker}: {connections} connections")) })
}

/// A broker that cannot write stops, with a record half written. It is started again once there is room.
pub(crate) async fn fill_disk(servers: &Servers, fault: Fault) -> Result<Hit> {
    let mut kafka = servers.kafka.lock().await;
    let (broker, began) = (election::a_leader(&servers.brokers, fault.target).await?, now());
    let refusals = servers.broker_host(broker)?.fill(fault.lasts).await?;
    kafka.restart_broker(broker).await.context("cannot restart a broker")?;
    Ok(Hit::on(began, format!("broker-{broker}: {refusals} writes were refused")))
}

pub(crate) async fn delete_topics(servers: &Servers) -> Result<Hit> {
    let _held = servers.kafka.lock().await;
    let began = now();
    loop {
        // A cluster that has just come back may refuse at first.
        match delete_all(&servers.brokers).await {
            Ok(()) => return Ok(Hit::on(began, "")),
            Err(error) if now() > began + PATIENCE => bail!("cannot delete the topics: {error:#}"),
            Err(_) => sleep(500).await,
        }
    }
}

/// Waits until the fault has lasted, and returns how long the other brokers took to lead every partition.
async fn go_without(servers: &Servers, broker: usize, began: Millis, lasts: Millis) -> Result<Option<Millis>> {
    let elected = election::without(broker, &servers.brokers, began + lasts).await?;
    sleep(began + lasts - now()).await;
    Ok(elected.map(|at| at - began))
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
