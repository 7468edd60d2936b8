//! Shared limits: 5,000 reminders at 200 a second, and exports five at a time, however many workers there are.
//!
//! Load `reminders.sql`, and start any number of `cargo run --example reminders`.

use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use tickline_worker::{Context, Worker};

async fn remind(run: Context, (): ()) -> Result<()> {
    println!("remind {} {}", Utc::now().timestamp_micros(), run.name());
    Ok(())
}

async fn export(run: Context, (): ()) -> Result<()> {
    println!("export-begins {} {}", Utc::now().timestamp_micros(), run.name());
    tokio::time::sleep(Duration::from_millis(500)).await;
    println!("export-ends {} {}", Utc::now().timestamp_micros(), run.name());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    Ok(Worker::from_env("mail")?.handler("remind", remind).handler("export", export).run().await?)
}
