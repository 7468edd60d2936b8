//! Which addresses the bridge may call.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use ipnet::IpNet;
use reqwest::Url;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

const ADDRESS_BYTES: usize = 512;

/// With none, every address is allowed.
#[derive(Clone, Default)]
pub struct Networks(Arc<[IpNet]>);

impl Networks {
    /// Each is a network such as `10.0.0.0/8`, or one address.
    pub fn new(flags: &[String]) -> Result<Self> {
        let parse = |flag: &String| {
            let network = flag.trim().parse().or_else(|_| flag.trim().parse::<IpAddr>().map(IpNet::from));
            network.ok().with_context(|| format!("--allow-network {flag:?} is no network; write it like 10.0.0.0/8"))
        };
        Ok(Self(flags.iter().map(parse).collect::<Result<_>>()?))
    }

    /// Judges a host that is a number. An HTTP client asks its [resolver](Resolve) only about those that are names.
    pub(super) fn check(&self, url: &Url) -> Result<()> {
        let host = url.host_str().unwrap_or_default();
        let ip = host.trim_matches(['[', ']']).parse().ok();
        ensure!(ip.is_none_or(|ip| self.contain(ip)), "{host} is outside the bridge's --allow-network");
        Ok(())
    }

    /// Judges any host, by what its name stands for now.
    pub(super) async fn check_fully(&self, url: &Url) -> Result<()> {
        match url.domain() {
            Some(name) if !self.0.is_empty() => self.look_up(name).await.map(drop),
            _ => self.check(url),
        }
    }

    async fn look_up(&self, name: &str) -> Result<Vec<SocketAddr>> {
        let found = tokio::net::lookup_host((name, 0)).await.with_context(|| format!("cannot find the host {name}"))?;
        let allowed: Vec<SocketAddr> = found.filter(|address| self.contain(address.ip())).collect();
        ensure!(!allowed.is_empty(), "{name} is outside the bridge's --allow-network");
        Ok(allowed)
    }

    fn contain(&self, ip: IpAddr) -> bool {
        self.0.is_empty() || self.0.iter().any(|network| network.contains(&ip.to_canonical()))
    }
}

impl Resolve for Networks {
    fn resolve(&self, name: Name) -> Resolving {
        let networks = self.clone();
        Box::pin(async move { Ok(Box::new(networks.look_up(name.as_str()).await?.into_iter()) as Addrs) })
    }
}

/// Reads an executor's or an admin's address, as a URL that a route's name can be joined to. No error quotes it.
pub(super) fn base_url(address: &str) -> Result<Url> {
    let shape = "an address is like http://HOST:PORT/, with no user, query or fragment";
    ensure!(address.len() <= ADDRESS_BYTES, "an address has at most {ADDRESS_BYTES} bytes");
    ensure!(!address.contains(char::is_control), shape);
    let url = Url::parse(&format!("{}/", address.trim_end_matches('/'))).context(shape)?;
    let extras = url.password().or(url.query()).or(url.fragment());
    ensure!(matches!(url.scheme(), "http" | "https") && url.username().is_empty() && extras.is_none(), shape);
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_host_is_judged_by_its_number_however_that_is_written() {
        let networks = Networks::new(&["127.0.0.2".into(), "127.9.0.0/16".into()]).unwrap();
        let inside = ["127.0.0.2", "127.9.1.1", "[::ffff:127.0.0.2]", "2130706434"];
        let outside = ["127.0.0.1", "[::1]", "0x7f.1", "localhost"];
        for (hosts, is_allowed) in [(inside, true), (outside, false)] {
            for host in hosts {
                let url = base_url(&format!("http://{host}:9999")).unwrap();
                assert_eq!(networks.check_fully(&url).await.is_ok(), is_allowed, "{host}");
            }
        }
        assert!(Networks::new(&["127.0.0.0/33".into()]).is_err());
    }

    #[test]
    fn an_address_cannot_choose_the_route_that_is_called() {
        assert_eq!(base_url("http://app:9999/ctx").unwrap().join("run").unwrap().as_str(), "http://app:9999/ctx/run");
        for address in ["app:9999", "file:///tmp", "http://app/x?", "http://app/x#", "http://a:b@app/", "http://a\n/"] {
            assert!(base_url(address).is_err(), "{address}");
        }
    }
}
