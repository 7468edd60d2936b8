//! Reaching a `tickline serve` over HTTP, in place of the database.

mod logins;
mod target;

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Once;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Certificate, Url, redirect};

pub(crate) use self::logins::{forget, keep, kept};
pub(crate) use self::target::{Access, Target};
use crate::operate::Misuse;
use crate::stderr::remark;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Of silence. A server answers an `apply` only once it has made every change.
const READ_TIMEOUT: Duration = Duration::from_secs(300);

/// Which server to call, and whom to trust for its certificate.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct Server {
    /// The address of a `tickline serve`, such as https://tickline.example.com [default: that of the last login]
    #[arg(long, global = true, env = "TICKLINE_SERVER", hide_env_values = true, value_name = "URL")]
    server: Option<String>,
    /// A PEM file of authorities to trust for the server's certificate, beside the system's
    #[arg(long, global = true, env = "TICKLINE_SERVER_CA", value_name = "FILE")]
    server_ca: Option<PathBuf>,
}

impl Server {
    /// From the flag, the variable or the last login. It ends in a slash, so `url.join("api/v1/…")` keeps a proxy's
    /// prefix. Warns, once, if what is sent there can be read on the way.
    pub(crate) fn url(&self) -> Result<Url> {
        static WARNING: Once = Once::new();
        let text = filled(&self.server).map_or_else(logins::last, |named| Ok(Some(named.to_owned())))?;
        let url = address(&text.context("no server is set; pass --server https://HOST, or set TICKLINE_SERVER")?)?;
        if url.scheme() == "http" && !is_loopback(&url) {
            WARNING.call_once(|| remark!("warning: {url} is plain HTTP, so the network can read the token; use https"));
        }
        Ok(url)
    }

    /// Follows no redirect, which could lead a token elsewhere. No proxy comes between it and a server on loopback.
    pub(crate) fn http(&self) -> Result<reqwest::Client> {
        let mut client = reqwest::Client::builder()
            .user_agent(concat!("tickline/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT);
        if self.url().is_ok_and(|url| is_loopback(&url)) {
            client = client.no_proxy();
        }
        if let Some(path) = &self.server_ca {
            let pem = std::fs::read(path).with_context(|| format!("cannot read --server-ca {}", path.display()))?;
            let authorities = Certificate::from_pem_bundle(&pem).unwrap_or_default();
            ensure!(
                !authorities.is_empty(),
                "--server-ca {} holds no certificate; it must be PEM, with a line -----BEGIN CERTIFICATE-----",
                path.display()
            );
            client = client.tls_certs_merge(authorities);
        }
        Ok(client.build()?)
    }
}

/// An empty variable counts as unset.
fn filled(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

/// Also takes an address as it is copied from the console or from a call of the API. An error does not quote it, as it
/// may hold a password.
fn address(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url =
        url.ok_or(Misuse("the server must be a URL such as https://tickline.example.com or http://127.0.0.1:8080"))?;
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        Misuse("the server's URL cannot hold a user or a password; pass a token in TICKLINE_TOKEN")
    );
    let prefix = url.path().trim_end_matches('/').trim_end_matches("/api/v1").to_owned();
    url.set_path(&format!("{prefix}/"));
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}
