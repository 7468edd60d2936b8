//! This executable as a worker of every line.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::de::IgnoredAny;
use sqlx::MySqlPool;
use tickline_worker::mysql::{MySqlStore, Transaction};
use tickline_worker::{Context, MemoryStore, Worker};

use crate::load::LINES;

/// Small enough to be full when the warm-up ends. The default takes about an hour to fill.
const REMEMBERED_BYTES: usize = 256 << 10;

pub(crate) async fn work() -> Result<()> {
    tracing_subscriber::fmt().with_ansi(false).with_writer(std::io::stderr).init();
    let pool = MySqlPool::connect(&std::env::var("TICKLINE_DATABASE_URL")?).await?;
    let store = MySqlStore::new(pool).await?.retention(Duration::from_secs(1));
    let serve = async |(line, _): (&str, &str)| {
        let worker = Worker::from_env(line)?.idempotency_store(MemoryStore::new(REMEMBERED_BYTES));
        let handlers = ["note", "limited", "flaky", "broken", "flapping", "map"].into_iter();
        let worker = handlers.fold(worker, |worker, name| worker.handler(name, handle));
        let once = |run: Context, _: Transaction, payload: IgnoredAny| handle(run, payload);
        anyhow::Ok(worker.transactional_handler("once", &store, once).run().await?)
    };
    futures_util::future::try_join_all(LINES.map(serve)).await.map(drop)
}

async fn handle(run: Context, _: IgnoredAny) -> Result<u32> {
    run.log(format_args!("working on {}", run.key()));
    match run.handler() {
        "flaky" if run.checkpoint::<u32>()?.is_none() => {
            run.progress(1, 2, "half");
            run.save_checkpoint(&1).await?;
            bail!("failing once");
        }
        "broken" => bail!("{} fails for good", run.name()),
        "flapping" => ensure!(run.fire_at().timestamp() % 120 < 75, "failing for a while"),
        "map" => {
            run.emit("note", 0).await?;
            run.reduce_with("note");
        }
        _ => {}
    }
    Ok(run.attempt())
}
