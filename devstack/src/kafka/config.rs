//! A cluster's options, and the broker settings that follow from them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};

/// The listener for clients. Brokers talk to each other on another, so a proxy in front disturbs clients alone.
pub(super) const CLIENT: &str = "PLAINTEXT";
const INTERNAL: &str = "INTERNAL";
const CONTROLLER: &str = "CONTROLLER";
/// The listeners on which brokers reach each other.
pub(super) const PEERS: [&str; 2] = [INTERNAL, CONTROLLER];

const FIXED: [(&str, &str); 23] = [
    ("process.roles", "broker,controller"),
    ("controller.listener.names", CONTROLLER),
    ("inter.broker.listener.name", INTERNAL),
    ("log.dirs", "data"),
    // Tickline creates its own topics, and automatic creation would hide a failure to.
    ("auto.create.topics.enable", "false"),
    // Groups form at once, and tests may use short sessions.
    ("group.initial.rebalance.delay.ms", "0"),
    ("group.coordinator.append.linger.ms", "0"),
    ("group.min.session.timeout.ms", "1000"),
    ("group.consumer.min.session.timeout.ms", "1000"),
    ("group.consumer.session.timeout.ms", "10000"),
    ("group.consumer.min.heartbeat.interval.ms", "100"),
    ("group.consumer.heartbeat.interval.ms", "500"),
    // A start takes a few heartbeats, and a killed broker may come back only after its session.
    ("broker.heartbeat.interval.ms", "500"),
    ("broker.session.timeout.ms", "6000"),
    // Sized for one small machine.
    ("offsets.topic.num.partitions", "4"),
    ("transaction.state.log.num.partitions", "4"),
    ("group.coordinator.threads", "2"),
    ("num.network.threads", "2"),
    ("num.io.threads", "4"),
    ("background.threads", "2"),
    ("log.cleaner.dedupe.buffer.size", "8388608"),
    ("log.index.size.max.bytes", "1048576"),
    ("log.segment.bytes", "134217728"),
];

/// How to run a [`Kafka`](crate::Kafka).
#[derive(Debug, Clone)]
pub struct KafkaOptions {
    /// Default 1. Each is a controller too. Three keep three copies of a topic, and survive the loss of any one.
    pub brokers: usize,
    /// Each broker's largest heap. Default 512.
    pub heap_mib: u32,
    /// Empty, or a loopback port for each broker that clients are sent to in place of its own: a proxy's.
    pub advertised_ports: Vec<u16>,
    /// The same for the two [ports](crate::Kafka::peer_ports) at which the other brokers reach each.
    pub advertised_peer_ports: Vec<[u16; 2]>,
    /// More listeners on each broker, on free loopback ports.
    pub listeners: Vec<Listener>,
    /// More broker properties. They win over the defaults.
    pub properties: Vec<(String, String)>,
    /// More arguments for `kafka-storage format`, such as `--add-scram`. They matter on the first start only.
    pub format_args: Vec<String>,
    /// More JVM arguments, which win over the defaults. `-XX:TieredStopAtLevel=4` trades a slower start for speed.
    pub jvm_args: Vec<String>,
    /// A folder of more classes for the brokers, such as a policy.
    pub classes: Option<PathBuf>,
    /// An `LD_PRELOAD` for the brokers, which run in the folders `broker-0` and so on.
    pub preload: Option<String>,
}

impl Default for KafkaOptions {
    fn default() -> Self {
        Self {
            brokers: 1,
            heap_mib: 512,
            advertised_ports: Vec::new(),
            advertised_peer_ports: Vec::new(),
            listeners: Vec::new(),
            properties: Vec::new(),
            format_args: Vec::new(),
            jvm_args: Vec::new(),
            classes: None,
            preload: None,
        }
    }
}

/// One more listener. The built-in ones stay plain text, so with an authorizer make `User:ANONYMOUS` a super user.
#[derive(Debug, Clone)]
pub struct Listener {
    /// Such as `SECURE`.
    pub name: String,
    /// `PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`.
    pub protocol: String,
}

/// One broker's ports, by listener.
pub(super) type Ports = BTreeMap<String, u16>;

impl KafkaOptions {
    pub(super) fn check(&self) -> Result<()> {
        ensure!(self.brokers > 0, "a Kafka cluster needs at least one broker");
        for advertised in [self.advertised_ports.len(), self.advertised_peer_ports.len()] {
            ensure!(
                advertised == 0 || advertised == self.brokers,
                "{advertised} advertised ports for {} brokers: give one for each, or none",
                self.brokers
            );
        }
        ensure!(
            self.protocols().len() == self.listeners.len() + 3,
            "each listener needs a name of its own, other than {CLIENT}, {INTERNAL} and {CONTROLLER}"
        );
        Ok(())
    }

    /// Every listener's protocol, by name.
    pub(super) fn protocols(&self) -> BTreeMap<&str, &str> {
        let extra = self.listeners.iter().map(|listener| (listener.name.as_str(), listener.protocol.as_str()));
        [CLIENT, INTERNAL, CONTROLLER].into_iter().map(|name| (name, "PLAINTEXT")).chain(extra).collect()
    }

    /// The port that broker `index` tells others to use for `listener`, which listens on `port`.
    pub(super) fn advertised(&self, index: usize, listener: &str, port: u16) -> u16 {
        match PEERS.iter().position(|peer| *peer == listener) {
            Some(peer) => self.advertised_peer_ports.get(index).map_or(port, |ports| ports[peer]),
            None => self.advertised_ports.get(index).copied().filter(|_| listener == CLIENT).unwrap_or(port),
        }
    }

    /// The `server.properties` of broker `index`, whose node id is one more.
    pub(super) fn server_properties(&self, index: usize, cluster: &[Ports]) -> String {
        let address = |name: &str, port: u16| format!("{name}://127.0.0.1:{port}");
        let own = &cluster[index];
        let listeners = own.iter().map(|(name, &port)| address(name, port));
        let advertised = own.iter().map(|(name, &port)| address(name, self.advertised(index, name, port)));
        let protocols = self.protocols().into_iter().map(|(name, protocol)| format!("{name}:{protocol}"));
        let voters = cluster.iter().enumerate().map(|(index, ports)| {
            format!("{}@127.0.0.1:{}", index + 1, self.advertised(index, CONTROLLER, ports[CONTROLLER]))
        });
        let copies = self.brokers.min(3);
        let in_sync = (copies - 1).max(1);
        let derived = [
            ("node.id", (index + 1).to_string()),
            ("listeners", commas(listeners)),
            ("advertised.listeners", commas(advertised)),
            ("listener.security.protocol.map", commas(protocols)),
            ("controller.quorum.voters", commas(voters)),
            ("default.replication.factor", copies.to_string()),
            ("offsets.topic.replication.factor", copies.to_string()),
            ("transaction.state.log.replication.factor", copies.to_string()),
            ("min.insync.replicas", in_sync.to_string()),
            ("transaction.state.log.min.isr", in_sync.to_string()),
        ];

        let mut all = BTreeMap::from(FIXED);
        all.extend(derived.iter().map(|(key, value)| (*key, value.as_str())));
        all.extend(self.properties.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        all.into_iter().map(|(key, value)| format!("{key}={}\n", escape(value))).collect()
    }
}

pub(super) fn commas(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(",")
}

/// Java reads a properties file as Latin-1, with backslash escapes.
fn escape(value: &str) -> String {
    let escape_unit = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') if byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    value.encode_utf16().map(escape_unit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_given_property_replaces_the_default_and_stays_one_line() {
        let properties = vec![("log.dirs".to_owned(), "a\\b\n数".to_owned())];
        let options = KafkaOptions { properties, ..KafkaOptions::default() };
        let text = options.server_properties(0, &[Ports::from([(CONTROLLER.to_owned(), 1)])]);
        let lines: Vec<_> = text.lines().filter(|line| line.starts_with("log.dirs")).collect();
        assert_eq!(lines, [r"log.dirs=a\u005cb\u000a\u6570"]);
    }
}
