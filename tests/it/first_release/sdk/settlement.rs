//! Settlement on business days in 16 shards, each exactly once, then a report that waits for it and for an import.
//!
//! Load `settlement.sql`, and start any number of `cargo run --example settlement`. Kill one whenever you like.

use std::time::Duration;

use anyhow::{Context as _, Result};
use sqlx::MySqlPool;
use tickline_worker::mysql::{MySqlStore, Transaction};
use tickline_worker::{Context, Worker};

async fn import(_: Context, (): ()) -> Result<u32> {
    Ok(1_600)
}

/// The row and the run's key commit together, so a shard that is run again writes nothing twice.
async fn settle(run: Context, mut tx: Transaction, (): ()) -> Result<()> {
    let shard = run.shard().context("this job needs shards")?;
    sqlx::query("INSERT INTO settlements (fire_at, shard) VALUES (?, ?)")
        .bind(run.fire_at())
        .bind(shard)
        .execute(&mut *tx)
        .await?;
    println!("settling {}", run.key());
    tokio::time::sleep(Duration::from_secs(1)).await;
    Ok(())
}

async fn report(run: Context, mut tx: Transaction, (): ()) -> Result<String> {
    let imported: u32 = run.parent("import")?.context("the import gave no result")?;
    let count = sqlx::query_scalar("SELECT COUNT(*) FROM settlements WHERE fire_at = ?").bind(run.fire_at());
    let shards: i64 = count.fetch_one(&mut *tx).await?;
    Ok(format!("{imported} rows in {shards} shards"))
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::var("TICKLINE_DATABASE_URL").context("set TICKLINE_DATABASE_URL")?;
    let store = MySqlStore::new(MySqlPool::connect(&url).await?).await?;
    let worker = Worker::from_env("billing")?.concurrency(8).handler("import", import);
    Ok(worker
        .transactional_handler("settle", &store, settle)
        .transactional_handler("report", &store, report)
        .run()
        .await?)
}
