//! Every block of Rust in the first release's README and manual. The fragments are given the names that they assume.

use std::time::Duration;

use sqlx::MySqlPool;
use tickline_worker::mysql::{Job, Jobs, MySqlStore, Transaction, When};
use tickline_worker::testing::TestRun;
use tickline_worker::{Context, Handler, Worker};

#[derive(serde::Deserialize)]
struct CloseOrder {
    order: u64,
}

async fn close(ctx: Context, job: CloseOrder) -> anyhow::Result<()> {
    ctx.log(format!("closing order {}", job.order));
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    Worker::from_env("orders")?.handler("close", close).run().await?;
    Ok(())
}

async fn send_sms(_: Context, _: String) -> anyhow::Result<()> {
    Ok(())
}

async fn limits() -> anyhow::Result<()> {
    let sms = Handler::new(send_sms).concurrency(4).rate(20, Duration::from_secs(1)).burst(5);
    Worker::from_env("orders")?.handler_with("sms", sms).handler("close", close).run().await?;
    Ok(())
}

#[derive(serde::Deserialize)]
struct Report {
    pages: u64,
}

async fn split(ctx: Context, job: Report) -> anyhow::Result<()> {
    for page in 0..job.pages {
        ctx.emit("count", page).await?;
    }
    ctx.reduce_with("total");
    Ok(())
}

async fn total(ctx: Context, _: Report) -> anyhow::Result<u64> {
    let (mut results, mut sum) = (ctx.results::<u64>(), 0);
    while let Some(page) = results.next_page().await? {
        sum += page.iter().sum::<u64>();
    }
    Ok(sum)
}

async fn credit(_: Context, mut tx: Transaction, account: u64) -> anyhow::Result<()> {
    sqlx::query("UPDATE accounts SET points = points + 1 WHERE id = ?").bind(account).execute(&mut *tx).await?;
    Ok(())
}

async fn exactly_once(pool: MySqlPool) -> anyhow::Result<()> {
    let store = MySqlStore::new(pool).await?;
    Worker::from_env("billing")?.transactional_handler("credit", &store, credit).run().await?;
    Ok(())
}

async fn scheduling(pool: MySqlPool, order: u64) -> anyhow::Result<()> {
    let jobs = Jobs::new("orders"); // add .schema("tickline") if the tables are in another schema
    let mut tx = pool.begin().await?;
    let close = Job::new("close-42", "close", When::After(Duration::from_secs(1800))).payload(order).max_attempts(3);
    jobs.schedule(&mut tx, close).await?;
    tx.commit().await?;
    Ok(())
}

#[tokio::test]
async fn the_manuals_test_of_a_handler_passes() -> anyhow::Result<()> {
    let run = TestRun::new("orders", "close-42").attempt(2);
    close(run.context(), CloseOrder { order: 42 }).await?;
    assert_eq!(run.log(), "closing order 42\n");
    Ok(())
}
