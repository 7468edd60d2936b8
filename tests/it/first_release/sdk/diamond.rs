//! A diamond workflow whose left side fails at first. `diamond.sql` shows how to retry it.
//!
//! Load `diamond.sql`, and start `cargo run --example diamond`.

use anyhow::{Result, ensure};
use serde::Deserialize;
use tickline_worker::{Context, Worker};

#[derive(Deserialize)]
struct Step {
    add: u64,
    #[serde(default)]
    fails_first: bool,
}

/// Adds its own number to its parents' results.
async fn step(run: Context, step: Step) -> Result<u64> {
    ensure!(!step.fails_first || run.attempt() > 1, "the supplier's file has not arrived");
    let inherited: Result<u64, _> = run.parents().map(|(_, result)| result.parse::<u64>()).sum();
    Ok(inherited? + step.add)
}

#[tokio::main]
async fn main() -> Result<()> {
    Ok(Worker::from_env("etl")?.handler("step", step).run().await?)
}
