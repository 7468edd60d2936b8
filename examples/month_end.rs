//! A settlement on the month's third working day, in four shards, of which one fails.
//!
//! Load `month_end.sql`, and start `cargo run --example month_end`. The clean-up runs and the payouts are held, but the
//! report is skipped. Settle that shard by hand, mark it, and the report follows:
//!
//! ```sh
//! tickline run succeed 'finance/settle@2025-10-10T18:00:00.000Z#shard-2' --note 'settled by hand'
//! ```

use anyhow::{Context as _, Result, ensure};
use tickline_worker::{Context, Worker};

async fn settle(run: Context, (): ()) -> Result<()> {
    let shard = run.shard().context("this job needs shards")?;
    ensure!(shard != 2, "the bank's file for shard {shard} is missing");
    Ok(())
}

async fn report(run: Context, (): ()) -> Result<String> {
    Ok(format!("the report for {}", run.fire_at().format("%B %Y")))
}

async fn clean_up(run: Context, (): ()) -> Result<String> {
    Ok(format!("cleaned up after a settlement that {}", run.parent_state("settle").context("it has no parent")?))
}

async fn hold_payouts(_: Context, (): ()) -> Result<&'static str> {
    Ok("payouts are on hold")
}

#[tokio::main]
async fn main() -> Result<()> {
    let worker = Worker::from_env("finance")?.handler("settle", settle).handler("report", report);
    Ok(worker.handler("clean-up", clean_up).handler("hold-payouts", hold_payouts).run().await?)
}
