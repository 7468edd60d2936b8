//! Real servers for tests: one MySQL and one Kafka a process, started on first use and shared by all its runtimes.
//!
//! `TICKLINE_TEST_MYSQL_URL` (a root URL) and `TICKLINE_TEST_KAFKA_BROKERS` name running servers to use instead. Tests
//! keep apart through [`database`] and [`unique`] names, and leave their schemas and topics behind. A test that stops a
//! server starts its own [`Mysql`] or [`Kafka`].
//!
//! Every function panics on failure, so a test whose server is missing fails.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection};
use tokio::sync::OnceCell;
use url::Url;

use crate::process::{POLL, after_exit};
use crate::{Kafka, KafkaOptions, Mysql, MysqlOptions};

/// An empty schema with a user of its own. Both outlive this value.
#[derive(Debug, Clone)]
pub struct TestDatabase {
    name: String,
    url: String,
    root_url: String,
}

impl TestDatabase {
    /// The name of the schema, and of its user.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The schema, as a user with every privilege on it and none elsewhere: no SUPER.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The same schema, as root.
    pub fn root_url(&self) -> &str {
        &self.root_url
    }

    async fn create(server_url: &str) -> Result<Self> {
        // No underscore, which a grant reads as a wildcard.
        let name = format!("ticklinetest{}", random_suffix());
        let password = crate::mysql::password();
        let mut root_url = Url::parse(server_url).context("TICKLINE_TEST_MYSQL_URL is not a URL")?;
        root_url.set_path(&name);
        let mut url = root_url.clone();
        let signed_in = url.set_username(&name).and_then(|()| url.set_password(Some(&password)));
        signed_in.map_err(|()| anyhow!("TICKLINE_TEST_MYSQL_URL has no host"))?;

        let mut root = MySqlConnection::connect(server_url).await.context("cannot connect as root")?;
        let statements = format!(
            "CREATE DATABASE {name}; CREATE USER '{name}'@'%' IDENTIFIED BY '{password}'; \
             GRANT ALL ON {name}.* TO '{name}'@'%'"
        );
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut root).await?;
        root.close().await?;
        Ok(Self { name, url: url.into(), root_url: root_url.into() })
    }
}

/// The shared database server as `root`, with no schema chosen.
pub async fn mysql_root_url() -> String {
    static OWN: OnceCell<Result<Mysql>> = OnceCell::const_new();
    if let Some(root_url) = variable("TICKLINE_TEST_MYSQL_URL") {
        return root_url;
    }
    let own = OWN.get_or_init(|| async { Mysql::start(scratch()?, MysqlOptions::default()).await }).await;
    own.as_ref().unwrap_or_else(|error| panic!("no MySQL to test on: {error:#}")).root_url()
}

/// A new schema on the shared server.
pub async fn database() -> TestDatabase {
    let created = TestDatabase::create(&mysql_root_url().await).await;
    created.unwrap_or_else(|error| panic!("cannot create a test database: {error:#}"))
}

/// The bootstrap list of the shared Kafka.
pub async fn brokers() -> String {
    static OWN: OnceCell<Result<Kafka>> = OnceCell::const_new();
    if let Some(brokers) = variable("TICKLINE_TEST_KAFKA_BROKERS") {
        return brokers;
    }
    let options = KafkaOptions { heap_mib: 1024, ..KafkaOptions::default() };
    let own = OWN.get_or_init(|| async { Kafka::start(scratch()?, options).await }).await;
    own.as_ref().unwrap_or_else(|error| panic!("no Kafka to test on: {error:#}")).brokers()
}

/// `prefix`, a dash and 12 random digits, all in `[a-z0-9-]`: fit for a line, a topic or a group.
pub fn unique(prefix: &str) -> String {
    let prefix = prefix.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("{prefix}-{}", random_suffix())
}

/// Calls `probe` until it gives a value. Panics, naming `what`, once `deadline` has passed, even if `probe` hangs.
pub async fn eventually<T>(what: &str, deadline: Duration, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let poll = async {
        let mut pause = POLL;
        loop {
            if let Some(value) = probe().await {
                return value;
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 5 / 4).min(Duration::from_millis(200));
        }
    };
    tokio::time::timeout(deadline, poll).await.unwrap_or_else(|_| panic!("waited {deadline:?} in vain for: {what}"))
}

/// A temporary folder that is removed after this process ends, since statics are never dropped.
fn scratch() -> Result<PathBuf> {
    let path = std::path::absolute(tempfile::Builder::new().prefix("tickline-test-").tempdir()?.keep())?;
    // Twice, because the server is being killed at the same moment, and may get in one more write.
    let cleaner = after_exit(r#"rm -rf "$1"; sleep 1; rm -rf "$1""#, &[&path])?;
    // Dropping it would set it off now.
    std::mem::forget(cleaner);
    Ok(path)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn random_suffix() -> String {
    format!("{:012x}", rand::random::<u64>() >> 16)
}
