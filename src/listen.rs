//! The socket of a process's HTTP server.

use anyhow::{Context, Result};
use tokio::net::TcpListener;

const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";

/// With no address given, several processes can share a machine: all but the first take a free port.
pub(crate) async fn listen(address: Option<&str>) -> Result<TcpListener> {
    match (TcpListener::bind(address.unwrap_or(DEFAULT_ADDRESS)).await, address) {
        (Ok(listener), _) => Ok(listener),
        (Err(error), Some(address)) => {
            Err(error).context(format!("cannot listen on {address}; give --listen a free HOST:PORT"))
        }
        (Err(_), None) => Ok(TcpListener::bind("127.0.0.1:0").await?),
    }
}
