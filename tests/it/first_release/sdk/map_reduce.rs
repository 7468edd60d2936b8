//! MapReduce: the sum of the squares from 1 to N, in N subtasks.
//!
//! Load `map_reduce.sql`, and start any number of `cargo run --example map_reduce`. Kill one whenever you like.

use std::time::Duration;

use anyhow::Result;
use tickline_worker::{Context, Worker};

async fn split(run: Context, count: u64) -> Result<()> {
    for number in 1..=count {
        run.emit("square", number).await?;
    }
    run.reduce_with("sum");
    Ok(())
}

async fn square(_: Context, number: u64) -> Result<u64> {
    println!("squaring {number}");
    tokio::time::sleep(Duration::from_millis(50)).await;
    Ok(number * number)
}

/// What it returns becomes the result of the whole run.
async fn sum(run: Context, _count: u64) -> Result<u64> {
    let (mut results, mut total) = (run.results::<u64>(), 0);
    while let Some(page) = results.next_page().await? {
        total += page.iter().sum::<u64>();
    }
    Ok(total)
}

#[tokio::main]
async fn main() -> Result<()> {
    Ok(Worker::from_env("reports")?.handler("split", split).handler("square", square).handler("sum", sum).run().await?)
}
