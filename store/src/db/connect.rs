//! Connecting, and saying what is wrong when that fails.

use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::{ConnectOptions, Connection, MySqlConnection, MySqlPool};
use tickline_core::Time;
use tokio::sync::watch;

use super::authority;
use super::clock::Reading;
use super::pools::{CONNECT_TIMEOUT, Pools};
use crate::{Error, Result, Signals};

const CA: [&str; 2] = ["ssl-ca", "sslca"];

/// A pool of connections to Tickline's tables, and the database's clock. Clones share both.
#[derive(Clone)]
pub struct Store {
    pub(crate) pool: MySqlPool,
    pub(crate) uncommitted: MySqlPool,
    pub(crate) pools: Arc<Pools>,
    pub signals: Signals,
    pub(crate) clock: watch::Sender<Reading>,
}

impl Store {
    /// Fails within seconds if the server cannot be used, or if its tables are not this version's.
    pub async fn connect(url: &str) -> Result<Self> {
        let options = options(url).await?;
        // The pool would retry in silence, and then report only that it timed out.
        connect_once(&options).await?.close().await?;
        let pools = Arc::new(Pools::new(url, &options));
        let store = Self {
            pool: pools.services.clone(),
            uncommitted: pools.uncommitted.clone(),
            pools,
            signals: Signals::default(),
            clock: watch::Sender::new(Reading { time: Time::UNIX_EPOCH, received: Instant::now() }),
        };
        store.check_schema().await?;
        store.read_clock().await?;
        Ok(store)
    }

    /// The same store on the connections of the HTTP API, whose callers must not hold up the services.
    pub fn for_api(&self) -> Self {
        self.on(&self.pools.api)
    }

    /// The same store on the connections of alerts, gauges and charts.
    pub fn for_monitoring(&self) -> Self {
        self.on(&self.pools.monitoring)
    }

    fn on(&self, pool: &MySqlPool) -> Self {
        Self { pool: pool.clone(), uncommitted: pool.clone(), ..self.clone() }
    }

    /// Closes the connections that are not in use.
    pub async fn close(&self) {
        let _best_effort = tokio::time::timeout(Duration::from_secs(1), self.pools.close()).await;
    }
}

/// The schema that a database URL names.
pub fn database_name(url: &str) -> Result<String> {
    Ok(parse_url(url)?.get_database().unwrap_or_default().to_owned())
}

/// `url` with `password`, which may hold any character. `None` if the URL has a password already.
pub fn with_password(url: &str, password: &str) -> Result<Option<String>> {
    let mut url = url::Url::parse(url).map_err(|_| malformed())?;
    if url.password().is_some() {
        return Ok(None);
    }
    url.set_password(Some(&utf8_percent_encode(password, NON_ALPHANUMERIC).to_string())).map_err(|()| malformed())?;
    Ok(Some(url.into()))
}

/// The last value in `url` of an option, under any of its `names`.
fn url_option(url: &str, names: &[&str]) -> Option<String> {
    let url = url::Url::parse(url).ok()?;
    url.query_pairs().filter(|(name, _)| names.contains(&name.as_ref())).last().map(|(_, value)| value.into_owned())
}

/// Refuses a TLS option that the driver would ignore in silence, and so connect without checking the server.
fn check_url_options(url: &str) -> Result<()> {
    const KNOWN: [&str; 9] =
        ["ssl-mode", "sslmode", "ssl-ca", "sslca", "ssl-cert", "sslcert", "ssl-key", "sslkey", "tls-sni-servername"];
    let is_unknown = |name: &str| {
        !KNOWN.contains(&name) && ["ssl", "tls", "certificate"].iter().any(|word| name.to_lowercase().contains(word))
    };
    if url::Url::parse(url).is_ok_and(|url| url.query_pairs().any(|(name, _)| is_unknown(&name))) {
        return Err(Error::Setup(
            "the database URL has a TLS option that would be ignored; they are spelt ssl-mode, ssl-ca, ssl-cert and \
             ssl-key, as in ?ssl-mode=verify_identity"
                .into(),
        ));
    }
    Ok(())
}

pub(crate) async fn options(url: &str) -> Result<MySqlConnectOptions> {
    // Cached statements would count against `max_prepared_stmt_count`, which the server's applications share.
    let uncached = connect_options(url).await?.statement_cache_capacity(0);
    Ok(uncached.charset("utf8mb4").collation("utf8mb4_bin").timezone("+00:00".to_owned()))
}

/// As [`parse_url`], and ready to connect with. If `ssl-ca` is a bundle, the server is asked which part it needs.
pub async fn connect_options(url: &str) -> Result<MySqlConnectOptions> {
    let options = parse_url(url)?;
    match (url_option(url, &CA), options.get_ssl_mode()) {
        (Some(path), MySqlSslMode::VerifyCa | MySqlSslMode::VerifyIdentity) => {
            authority::choose(options, &path, url_option(url, &["tls-sni-servername"])).await
        }
        _ => Ok(options),
    }
}

/// The parser's own message may quote the URL, password and all.
fn malformed() -> Error {
    Error::Setup(
        "the database URL must read mysql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters in the \
         password percent-encoded; its options are ssl-mode, ssl-ca, ssl-cert, ssl-key and socket"
            .into(),
    )
}

/// Reads a URL that names a database. No error quotes it.
pub fn parse_url(url: &str) -> Result<MySqlConnectOptions> {
    let is_mysql = url.starts_with("mysql://") || url.starts_with("mariadb://");
    let mut options = MySqlConnectOptions::from_str(url).map_err(|_| malformed())?;
    // A bare slash in the password would put the rest of it into the database's name.
    if !is_mysql || options.get_database().is_none_or(|name| name.contains('@')) {
        return Err(malformed());
    }
    check_url_options(url)?;
    // As in MySQL's own clients. The driver would ignore the CA in silence.
    if url_option(url, &CA).is_some() && url_option(url, &["ssl-mode", "sslmode"]).is_none() {
        options = options.ssl_mode(MySqlSslMode::VerifyCa);
    }
    // Statements hold users' payloads, which stay out of the log.
    Ok(options.disable_statement_logging())
}

pub(crate) async fn connect_once(options: &MySqlConnectOptions) -> Result<MySqlConnection> {
    let outcome = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await;
    let error = match outcome {
        Ok(Ok(connection)) => return Ok(connection),
        Ok(Err(error)) => Error::Database(error),
        Err(_) => Error::Timeout,
    };
    let remedy = match (&error, error.number()) {
        // For an unknown user MySQL feigns a random authentication plugin, which may be one that is not loaded.
        (_, Some(1045 | 1524 | 1698)) => "check the user and the password in the database URL",
        (_, Some(1044)) => "check the database's name, and grant the user rights on it",
        (_, Some(1049)) => "create it with CREATE DATABASE, then run `tickline migrate`",
        (Error::Database(sqlx::Error::Tls(_)), _) | (_, Some(3159)) => "check ssl-mode and ssl-ca in the database URL",
        _ => "check the host and the port in the database URL, and that the server is up",
    };
    let (host, port, user) = (options.get_host(), options.get_port(), options.get_username());
    let cause = error.to_string();
    Err(Error::Setup(format!(
        "cannot connect to MySQL at {host}:{port} as {user}: {}; {remedy}",
        cause.trim_start_matches("MySQL: ")
    )))
}

#[cfg(test)]
mod tests {
    use super::{parse_url, with_password};

    #[test]
    fn a_separate_password_is_taken_as_it_is() {
        let url = with_password("mysql://me@db:3307/jobs?ssl-mode=required", "%41/@: é").unwrap().unwrap();
        assert_eq!(url, "mysql://me:%2541%2F%40%3A%20%C3%A9@db:3307/jobs?ssl-mode=required");
        assert_eq!(with_password(&url, "another").unwrap(), None);
    }

    #[test]
    fn a_misspelt_tls_option_is_refused() {
        for query in ["sslMode=VERIFY_IDENTITY", "ssl_mode=required", "useSSL=true", "verifyServerCertificate=true"] {
            let error = parse_url(&format!("mysql://me:hunter2@db/jobs?{query}")).unwrap_err().to_string();
            assert!(error.contains("ssl-mode=verify_identity") && !error.contains("hunter2"), "{error}");
        }
        parse_url("mysql://me@db/jobs?ssl-mode=verify_ca&ssl-ca=ca.pem&charset=utf8mb4").unwrap();
    }
}
