//! Which connections are a process's own, as Linux tells.

use std::collections::HashSet;
use std::fs;

/// The local ports of the process's IPv4 connections to `port`. There are none if the process has ended.
pub(crate) fn ports_to(port: u16, pid: u32) -> HashSet<u16> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let own: HashSet<_> =
        descriptors.filter_map(|entry| fs::read_link(entry.path()).ok()?.to_str().map(str::to_owned)).collect();
    let port_of = |address: &str| u16::from_str_radix(address.split_once(':')?.1, 16).ok();
    let local_port = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, remote, _, _, _, _, _, _, inode, ..]
            if port_of(remote) == Some(port) && own.contains(&format!("socket:[{inode}]")) =>
        {
            port_of(local)
        }
        _ => None,
    };
    fs::read_to_string(format!("/proc/{pid}/net/tcp")).unwrap_or_default().lines().filter_map(local_port).collect()
}
