//! Settings: flags first, then `TICKLINE_*` variables, then a TOML file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use tickline_bus::Cluster;
use tickline_schemas::Topics;
use tickline_store::Store;

/// How to reach MySQL and Kafka. A command reads only what it needs.
#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct Connection {
    /// mysql://USER:PASSWORD@HOST:PORT/DATABASE; add ?ssl-mode=verify_identity&ssl-ca=FILE for TLS. The password may
    /// be in TICKLINE_DATABASE_PASSWORD, and any variable in a file that its name with _FILE points to
    #[arg(long, global = true, env = "TICKLINE_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// HOST:PORT, separated by commas
    #[arg(long, global = true, env = "TICKLINE_KAFKA_BROKERS", value_name = "BROKERS")]
    kafka_brokers: Option<String>,
    /// A librdkafka property, such as security.protocol=SASL_SSL; also as TICKLINE_KAFKA_SECURITY_PROTOCOL
    #[arg(long, global = true, value_name = "NAME=VALUE")]
    kafka_property: Vec<String>,
    /// Starts the names of topics and groups, so that installations can share a cluster [default: tickline]
    #[arg(long, global = true, env = "TICKLINE_TOPIC_PREFIX", value_name = "PREFIX")]
    topic_prefix: Option<String>,
    /// A TOML file of settings, for what flags and variables leave unset
    #[arg(long, global = true, env = "TICKLINE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

/// The settings file. Its keys are the flags' names, with underscores.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct File {
    database_url: Option<String>,
    kafka_brokers: Option<String>,
    topic_prefix: Option<String>,
    pub(crate) listen: Option<String>,
    pub(crate) horizon: Option<String>,
    pub(crate) trace_url: Option<String>,
    pub(crate) public_url: Option<String>,
    pub(crate) no_create_topics: bool,
    pub(crate) server: Option<String>,
    pub(crate) token: Option<String>,
    pub(crate) tls_cert: Option<PathBuf>,
    pub(crate) tls_key: Option<PathBuf>,
    /// Sign-on through OpenID Connect.
    pub(crate) oidc: Option<toml::Table>,
    alerts: Vec<tickline_alerts::RouteSettings>,
    /// librdkafka properties. TOML reads a bare `a.b` as a nested table.
    kafka: toml::Table,
}

/// Reads the value of `--line`.
pub(crate) fn line_name(text: &str) -> Result<String, &'static str> {
    let rule = "a line is 1 to 63 lower-case letters, digits or hyphens";
    tickline_schemas::is_line_name(text).then(|| text.to_owned()).ok_or(rule)
}

impl Connection {
    pub(crate) fn file(&self) -> Result<File> {
        self.config.as_deref().map_or_else(|| Ok(File::default()), read)
    }

    /// The routes of alerts, checked. `public_url` is what a flag or a variable says.
    pub(crate) fn alert_routes(&self, public_url: Option<String>) -> Result<Vec<tickline_alerts::Route>> {
        let file = self.file()?;
        let routes = file.alerts.into_iter().map(|route| route.with_variables(variable)).collect();
        tickline_alerts::routes(routes, filled(public_url).or(filled(file.public_url)).as_deref())
    }

    pub(crate) fn database_url_if_set(&self) -> Result<Option<String>> {
        let url = filled(self.database_url.clone()).or(self.file()?.database_url);
        let Some((bare, password)) = url.as_ref().zip(variable("TICKLINE_DATABASE_PASSWORD")) else { return Ok(url) };
        let both = "the database URL has a password, and so has TICKLINE_DATABASE_PASSWORD or its file; remove one";
        tickline_store::with_password(bare, &password)?.context(both).map(Some)
    }

    pub(crate) fn has_kafka(&self) -> Result<bool> {
        Ok(filled(self.kafka_brokers.clone()).or(self.file()?.kafka_brokers).is_some())
    }

    pub(crate) fn database_url(&self) -> Result<String> {
        self.database_url_if_set()?.context(
            "no database is set; set TICKLINE_DATABASE_URL to mysql://USER:PASSWORD@HOST:PORT/DATABASE, \
             or try Tickline on private servers with `tickline dev`",
        )
    }

    pub(crate) async fn store(&self) -> Result<Store> {
        Ok(Store::connect(&self.database_url()?).await?)
    }

    pub(crate) fn topics(&self) -> Result<Topics> {
        let prefix = filled(self.topic_prefix.clone()).or(self.file()?.topic_prefix);
        Ok(prefix.map_or_else(Topics::default, |prefix| Topics::new(&prefix)))
    }

    pub(crate) fn kafka(&self) -> Result<tickline_bus::Settings> {
        let file = self.file()?;
        let brokers = filled(self.kafka_brokers.clone()).or(file.kafka_brokers);
        let brokers = brokers.context("no Kafka is set; set TICKLINE_KAFKA_BROKERS to HOST:PORT")?;
        let mut properties = BTreeMap::new();
        flatten("", file.kafka, &mut properties);
        properties.extend(tickline_bus::properties_from_env());
        for property in &self.kafka_property {
            // Not quoted back: it may be a password that lacks its name.
            let Some((name, value)) = property.split_once('=') else { bail!("--kafka-property takes NAME=VALUE") };
            properties.insert(name.trim().to_owned(), value.to_owned());
        }
        Ok(tickline_bus::Settings { brokers, topics: self.topics()?, properties })
    }

    /// Fails unless a broker answers.
    pub(crate) async fn cluster(&self) -> Result<Cluster> {
        let settings = self.kafka()?;
        tickline_bus::check(&settings).await?;
        Ok(Cluster::new(&settings)?)
    }
}

/// An empty variable counts as unset.
fn filled(value: Option<String>) -> Option<String> {
    value.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// As it is, since a password may end in a space.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn read(path: &Path) -> Result<File> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {} as UTF-8 text", path.display()))?;
    // The error's own display quotes the line, which may hold a password.
    toml::from_str(&text).map_err(|error| {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        anyhow!("{}:{line}: {}", path.display(), error.message())
    })
}

fn flatten(prefix: &str, table: toml::Table, properties: &mut BTreeMap<String, String>) {
    for (name, value) in table {
        match value {
            toml::Value::Table(inner) => flatten(&format!("{prefix}{name}."), inner, properties),
            toml::Value::String(text) => drop(properties.insert(format!("{prefix}{name}"), text)),
            other => drop(properties.insert(format!("{prefix}{name}"), other.to_string())),
        }
    }
}
