//! The socket of a process's HTTP server.

mod tls;

use anyhow::{Context, Result};
use axum::Router;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub(crate) use self::tls::Tls;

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

/// Answers until `stop`, and then until the calls under way have ended.
pub(crate) async fn answer(
    listener: TcpListener,
    tls: Option<Tls>,
    routes: Router,
    stop: CancellationToken,
) -> Result<()> {
    match tls {
        Some(tls) => axum::serve(tls.over(listener), routes).with_graceful_shutdown(stop.cancelled_owned()).await?,
        None => axum::serve(listener, routes).with_graceful_shutdown(stop.cancelled_owned()).await?,
    }
    Ok(())
}
