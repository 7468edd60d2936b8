//! How to reach Kafka.

use std::collections::BTreeMap;
use std::fmt;

use rdkafka::ClientConfig;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::KafkaError;
use tickline_schemas::Topics;

use crate::Error;
use crate::diagnostics::Diagnostics;
use crate::oauth::{self, Keeper, Login};
use crate::signed_in::{Handle, SignedIn};
use crate::variables::{given_by, in_files, variables};

/// What every client starts from. Users' properties override these.
const COMMON: &[(&str, &str)] = &[
    ("client.id", "tickline"),
    ("socket.nagle.disable", "true"),
    ("socket.keepalive.enable", "true"),
    ("socket.connection.setup.timeout.ms", "10000"),
    ("reconnect.backoff.ms", "50"),
    ("reconnect.backoff.max.ms", "500"),
    ("retry.backoff.ms", "25"),
    ("retry.backoff.max.ms", "400"),
    ("topic.metadata.refresh.interval.ms", "10000"),
    ("enable.metrics.push", "false"),
];

/// librdkafka's other names for properties that are set here. Given both, it would take either at random.
const ALIASES: &[(&str, &str)] = &[
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("request.required.acks", "acks"),
];

/// The address of a Kafka cluster, the names to use there, and any librdkafka properties.
#[derive(Clone)]
pub struct Settings {
    /// `host:port`, separated by commas.
    pub brokers: String,
    /// The names of topics and groups.
    pub topics: Topics,
    /// librdkafka properties, such as `security.protocol`.
    pub properties: BTreeMap<String, String>,
}

impl fmt::Debug for Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Names only: a misspelt password property is a secret too.
        formatter
            .debug_struct("Settings")
            .field("brokers", &self.brokers.rsplit('@').next().unwrap_or_default())
            .field("prefix", &self.topics.prefix())
            .field("properties", &self.properties.keys())
            .finish()
    }
}

impl Settings {
    /// The default prefix, and no properties.
    pub fn new(brokers: impl Into<String>) -> Self {
        Self { brokers: brokers.into(), topics: Topics::default(), properties: BTreeMap::new() }
    }

    /// Reads `TICKLINE_KAFKA_BROKERS`, `TICKLINE_TOPIC_PREFIX` and [`properties_from_env`], each also as `…_FILE`.
    pub fn from_env() -> Result<Self, Error> {
        let mut variables = variables();
        let is_read = |name: &str| name.starts_with("TICKLINE_KAFKA_") || name == "TICKLINE_TOPIC_PREFIX";
        variables.extend(in_files(&variables, is_read)?);
        let variable = |name: &str| variables.get(name).filter(|value| !value.trim().is_empty());
        let brokers = variable("TICKLINE_KAFKA_BROKERS").ok_or_else(|| {
            Error::permanent("TICKLINE_KAFKA_BROKERS is not set; set it to Kafka's address, such as localhost:9092")
        })?;
        let topics = variable("TICKLINE_TOPIC_PREFIX").map_or_else(Topics::default, |text| Topics::new(text.trim()));
        Ok(Self { brokers: brokers.clone(), topics, properties: properties(variables) })
    }

    /// `defaults` yield to the user's properties; `fixed`, on which promises rest, do not.
    pub(crate) fn client<S: Send + Sync, T: FromClientConfigAndContext<Diagnostics<S>> + Handle>(
        &self,
        defaults: &[(&str, &str)],
        fixed: &[(&str, &str)],
        state: S,
    ) -> Result<SignedIn<T>, Error> {
        self.validate()?;
        // Were librdkafka first, OpenSSL would be freed at exit, under the feet of threads that still use it.
        openssl_sys::init();
        let mut config = self.config(defaults, fixed);
        let debugging = self.properties.contains_key("debug");
        config.set_log_level(if debugging { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Warning });
        let keeper = Login::of(&self.properties)?.map(Keeper::of).transpose()?;
        let created = config.create_with_context(Diagnostics::new(self, keeper.clone(), state));
        created.map(|client| SignedIn::new(client, keeper)).map_err(|error| {
            // The error's own text repeats the property's value.
            let message = match error {
                KafkaError::ClientConfig(_, why, name, _) => format!("Kafka property `{name}` is refused: {why}"),
                KafkaError::ClientCreation(why) => format!("the Kafka properties are refused: {why}"),
                _ => "a Kafka property holds a NUL character".into(),
            };
            let remedy = "check the TICKLINE_KAFKA_* settings against librdkafka's list of properties";
            Error::permanent(format!("{}; {remedy}", self.redact(&message)))
        })
    }

    fn config(&self, defaults: &[(&str, &str)], fixed: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        let own = self.properties.iter().filter(|(name, _)| !oauth::is_own_property(name)).map(|(name, value)| {
            let alias = ALIASES.iter().find(|(alias, _)| alias == name);
            (alias.map_or(name.as_str(), |(_, usual)| usual), value.as_str())
        });
        for (name, value) in COMMON.iter().chain(defaults).copied().chain(own).chain(fixed.iter().copied()) {
            config.set(name, value);
        }
        // librdkafka refuses a fetch that is smaller than a record.
        let bytes = |name| config.get(name).and_then(|text| text.parse::<u64>().ok());
        if let Some((record, fetch)) = bytes("message.max.bytes").zip(bytes("fetch.max.bytes")) {
            config.set("fetch.max.bytes", record.max(fetch).to_string());
        }
        config.set("bootstrap.servers", &self.brokers).set("allow.auto.create.topics", "false");
        config
    }

    /// `text` without the value of any secret property.
    pub(crate) fn redact(&self, text: &str) -> String {
        const SECRET: [&str; 7] = ["password", "secret", "passphrase", "key.pem", "jaas", "bearer.config", "private"];
        let secrets = self.properties.iter().filter(|(name, _)| SECRET.iter().any(|word| name.contains(word)));
        secrets.filter(|(_, value)| !value.is_empty()).fold(text.into(), |text, (_, value)| text.replace(value, "***"))
    }

    fn validate(&self) -> Result<(), Error> {
        if self.brokers.trim().is_empty() || self.brokers.contains('@') {
            return Err(Error::permanent(
                "Kafka's address must be host:port, or several separated by commas; a user and a password go in \
                 TICKLINE_KAFKA_SASL_USERNAME and TICKLINE_KAFKA_SASL_PASSWORD",
            ));
        }
        let prefix = self.topics.prefix();
        let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if !(1..=160).contains(&prefix.len()) || !prefix.bytes().all(legal) {
            return Err(Error::permanent(format!(
                "the topic prefix {prefix:?} must be 1 to 160 letters, digits, dots, dashes or underscores"
            )));
        }
        Ok(())
    }
}

/// Every `TICKLINE_KAFKA_FOO_BAR` but the brokers, as the librdkafka property `foo.bar`.
pub fn properties_from_env() -> BTreeMap<String, String> {
    properties(variables())
}

fn properties(variables: BTreeMap<String, String>) -> BTreeMap<String, String> {
    variables.into_iter().filter_map(|(name, value)| Some((property(&name)?, value))).collect()
}

fn property(variable: &str) -> Option<String> {
    let name = variable.strip_prefix("TICKLINE_KAFKA_")?.to_ascii_lowercase().replace('_', ".");
    // Kubernetes sets `…_PORT*` and `…_SERVICE_*` in every pod, if a service is named `tickline-kafka`.
    let foreign = matches!(name.split('.').next(), Some("brokers" | "port" | "service"));
    (!foreign && given_by(variable).is_none()).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_names_a_property_unless_it_is_someone_elses() {
        assert_eq!(property("TICKLINE_KAFKA_SASL_PASSWORD").as_deref(), Some("sasl.password"));
        assert_eq!(property("TICKLINE_KAFKA_SASL_PASSWORD_FILE"), None);
        assert_eq!(property("TICKLINE_KAFKA_SASL_OAUTHBEARER_TOKEN_FILE").unwrap(), "sasl.oauthbearer.token.file");
        for variable in ["TICKLINE_KAFKA_BROKERS", "TICKLINE_KAFKA_PORT_9092_TCP", "TICKLINE_KAFKA_SERVICE_HOST", "X"] {
            assert_eq!(property(variable), None, "{variable}");
        }
    }

    #[test]
    fn a_users_property_meets_ours_under_one_name_and_leaves_them_consistent() {
        let mut settings = Settings::new("kafka:9092");
        let own = [("queue.buffering.max.ms", "7"), ("request.required.acks", "1"), ("message.max.bytes", "900")];
        settings.properties.extend(own.map(|(name, value)| (name.into(), value.into())));
        let config = settings.config(&[("linger.ms", "1"), ("fetch.max.bytes", "200")], &[("acks", "all")]);
        let names = ["linger.ms", "queue.buffering.max.ms", "acks", "request.required.acks", "fetch.max.bytes"];
        assert_eq!(names.map(|name| config.get(name)), [Some("7"), None, Some("all"), None, Some("900")]);
    }

    #[test]
    fn debug_output_holds_no_secret() {
        let mut settings = Settings::new("me:hunter2@kafka:9092");
        settings.properties.insert("sasl.pasword".into(), "hunter2".into());
        let text = format!("{settings:?}");
        assert!(text.contains("kafka:9092") && !text.contains("hunter2"), "{text}");
    }
}
