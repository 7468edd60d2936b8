//! A broadcast: every worker refreshes its own cache, once for each occurrence.
//!
//! Start several of `cargo run --example cache_refresh`, then load `cache_refresh.sql`.

use anyhow::Result;
use tickline_worker::{Context, Worker};

async fn refresh(run: Context, cache: String) -> Result<()> {
    println!("refreshed {cache} for {}", run.key());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    Ok(Worker::from_env("web")?.handler("refresh", refresh).run().await?)
}
