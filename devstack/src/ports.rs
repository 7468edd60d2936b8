//! Loopback ports, remembered across restarts.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};
use tokio::net::TcpSocket;

use crate::data_dir::DataDir;

/// Below the ports that systems give to outgoing connections, one of which could take a stopped server's port.
const RANGE: Range<u16> = 15_000..32_000;

/// How often a server is started with other ports after losing one to another program.
pub(crate) const ATTEMPTS: usize = 5;

static HANDED_OUT: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

/// Marks a failed start that other ports would cure.
#[derive(Debug, thiserror::Error)]
#[error("another program holds one of the server's ports")]
pub(crate) struct PortTaken;

/// A loopback port that is free now, and that this process has not been given before.
pub fn free_port() -> Result<u16> {
    let mut handed_out = HANDED_OUT.lock().unwrap_or_else(PoisonError::into_inner);
    for _ in 0..1_000 {
        let port = rand::random_range(RANGE);
        if !handed_out.contains(&port) && is_port_free(port) {
            handed_out.insert(port);
            return Ok(port);
        }
    }
    bail!("cannot listen on 127.0.0.1 at any port from {} to {}", RANGE.start, RANGE.end)
}

/// Whether a server could listen on this loopback port now.
pub fn is_port_free(port: u16) -> bool {
    probe(port).is_ok()
}

/// Binds and does not listen. A child that another thread forks meanwhile keeps a copy of the socket until its `exec`,
/// and a copy that listened would keep the port from the server that it was found for.
fn probe(port: u16) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    Ok(socket)
}

/// A port for each name: the one that it last had in `dir` if that is still free, or else a new one.
pub(crate) fn assign(dir: &DataDir, names: &[String]) -> Result<Vec<u16>> {
    let saved = dir.read("ports")?.unwrap_or_default();
    let saved: BTreeMap<&str, u16> = saved
        .lines()
        .filter_map(|line| line.split_once('=').and_then(|(name, port)| Some((name, port.parse().ok()?))))
        .collect();
    HANDED_OUT.lock().unwrap_or_else(PoisonError::into_inner).extend(saved.values());

    let kept = |name: &String| saved.get(name.as_str()).copied().filter(|&port| is_port_free(port));
    let ports = names.iter().map(|name| kept(name).map_or_else(free_port, Ok)).collect::<Result<Vec<_>>>()?;
    dir.write("ports", &names.iter().zip(&ports).map(|(name, port)| format!("{name}={port}\n")).collect::<String>())?;
    Ok(ports)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_probe_that_lingers_does_not_keep_a_server_from_its_port() {
        let port = free_port().unwrap();
        let _in_a_forked_child = probe(port).unwrap();
        let _server = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap();
        assert!(!is_port_free(port));
    }
}
