//! This executable as a worker, on the Rust SDK's public API. Each other SDK has a twin of it: see `sdk.rs`.

use std::env::var;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::value::RawValue;
use sqlx::mysql::{MySqlConnectOptions, MySqlPoolOptions, MySqlSslMode};
use tickline_worker::mysql::{MySqlStore, Transaction};
use tickline_worker::{Completion, Context, Failure, FailureKind, IdempotencyStore, Worker};

use crate::evidence::Ending;
use crate::job::{LIMITED, Task, sleep};
use crate::journal::Journal;
use crate::rust_line::{self, BARE, FICKLE, FICKLE_PERIOD, HANGS, UNDEMANDING};
use crate::sdk::Sdk;
use crate::small_line::{self, DRAIN_TIMEOUT, SMALL_LINE};
use crate::steps;

pub(crate) const LINE: &str = "CHAOS_WORKER_LINE";
/// Its place among the workers of its line.
pub(crate) const INDEX: &str = "CHAOS_WORKER_INDEX";
pub(crate) const SKEW: &str = "CHAOS_WORKER_SKEW_MS";
/// Folders of the trial, in which a worker runs.
pub(crate) const JOURNALS: &str = "journals";
pub(crate) const ABORTS: &str = "aborts";

pub(crate) fn is_wanted() -> bool {
    var(LINE).is_ok()
}

pub(crate) fn main() -> ! {
    tracing_subscriber::fmt().with_ansi(false).with_writer(std::io::stderr).init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let outcome = runtime.block_on(work()).inspect_err(|error| eprintln!("{error:#}"));
    std::process::exit(outcome.is_err().into())
}

/// The file that a process leaves when its handler aborts it.
pub(crate) fn abort_note(pid: u32) -> PathBuf {
    Path::new(ABORTS).join(format!("process-{pid}"))
}

/// The file that the handler of the job `name` leaves when it aborts, so that it does so once.
pub(crate) fn abort_claim(name: &str) -> PathBuf {
    Path::new(ABORTS).join(name)
}

async fn work() -> Result<()> {
    let options = var("TICKLINE_DATABASE_URL")?.parse::<MySqlConnectOptions>()?.ssl_mode(MySqlSslMode::Disabled);
    let pool = MySqlPoolOptions::new().max_connections(24).acquire_timeout(Duration::from_secs(10));
    let store = MySqlStore::new(pool.test_before_acquire(false).connect_with(options).await?).await?;
    let mut worker = Worker::from_env(var(LINE)?)?.idempotency_store(Forgetful);
    let mut handlers = vec!["work", LIMITED.0, "part", "total", Sdk::Rust.abort_handler()];
    if var(LINE)? == SMALL_LINE {
        let (concurrency, more) = small_line::WORKERS[var(INDEX)?.parse::<usize>()?];
        worker = worker.concurrency(concurrency).drain_timeout(Duration::from_millis(DRAIN_TIMEOUT.unsigned_abs()));
        handlers.extend_from_slice(more);
    } else if var(LINE)? == rust_line::LINE {
        handlers.extend(rust_line::HANDLERS);
    }
    let journal = Journal::create(&Path::new(JOURNALS).join(Sdk::Rust.folder()), worker.id(), var(SKEW)?.parse()?)?;
    let shared = Arc::new((store, journal));
    for name in handlers {
        let shared = Arc::clone(&shared);
        worker = worker.handler(name, move |ctx, task| handle(Arc::clone(&shared), ctx, task));
    }
    Ok(worker.run().await?)
}

/// The journal is written outside the store, so that it shows the duplicates that the store answers.
async fn handle(shared: Arc<(MySqlStore, Journal)>, ctx: Context, task: Task) -> Result<Option<Box<RawValue>>> {
    let (store, journal) = &*shared;
    let mut entry = journal.start(&ctx, task.revision);
    if ctx.handler() == BARE {
        entry.ending = Ending::Succeeded;
        return Ok(None);
    }
    if ctx.handler() == HANGS && ctx.attempt() <= task.failures {
        std::future::pending::<()>().await;
    }
    // The steps are outside the transaction, which MySQL would end while a checkpoint waited for Kafka.
    let outcome = match steps::take(&ctx, task, &entry).await {
        Ok(()) => store.run_once(&ctx, |transaction| perform(&ctx, transaction, task)).await,
        Err(error) => Err(error),
    };
    entry.ending = match outcome.as_ref().map_err(|error| Failure::find(error).map(Failure::kind)) {
        Ok(_) => Ending::Succeeded,
        Err(Some(FailureKind::Permanent)) => Ending::GaveUp,
        Err(Some(FailureKind::NothingToDo)) => Ending::NothingToDo,
        Err(_) => Ending::Failed,
    };
    outcome
}

/// The effect comes first, so that whatever goes wrong afterwards has something to roll back.
async fn perform(ctx: &Context, mut transaction: Transaction, task: Task) -> Result<i64> {
    let effect = sqlx::query("INSERT INTO effects (run_key) VALUES (?)").bind(ctx.key());
    effect.execute(&mut *transaction).await.map_err(|_| Failure::snooze(Duration::from_secs(1)))?;
    if task.aborts && File::create_new(abort_claim(ctx.name())).is_ok() {
        File::create(abort_note(std::process::id()))?;
        std::process::abort();
    }
    if task.work > 0 {
        sleep(task.work).await;
    }
    anyhow::ensure!(ctx.attempt() > task.failures, "failing as asked");

    let fire_at = ctx.fire_at().timestamp_millis();
    let is_right = |result: &str| result == fire_at.to_string() || (result == "null" && ctx.handler() == UNDEMANDING);
    if let Some((parent, result)) = ctx.parents().find(|(_, result)| !is_right(result)) {
        return Err(Failure::permanent(format_args!("{parent} gave {result}, of another occurrence")).into());
    }
    match ctx.handler() {
        "part" => return Ok(ctx.shard().map_or(-1, i64::from)),
        FICKLE if fire_at / FICKLE_PERIOD % 3 == 1 => return Err(Failure::permanent("giving up as asked").into()),
        FICKLE if fire_at / FICKLE_PERIOD % 3 == 2 => return Err(Failure::nothing_to_do().into()),
        "total" => reduce(ctx, task).await?,
        _ if task.subtasks > 0 => {
            for _ in 0..task.subtasks {
                ctx.emit("part", Task::default()).await?;
            }
            ctx.reduce_with("total");
        }
        _ => {}
    }
    Ok(fire_at)
}

async fn reduce(ctx: &Context, task: Task) -> Result<()> {
    let (mut results, mut all) = (ctx.results::<u32>(), Vec::new());
    while let Some(mut page) = results.next_page().await? {
        all.append(&mut page);
    }
    if !all.iter().copied().eq(0..task.subtasks) {
        return Err(Failure::permanent(format_args!("the subtasks' results are {all:?}")).into());
    }
    Ok(())
}

/// In place of the default store, which would hide a duplicate that comes to the same process.
struct Forgetful;

impl IdempotencyStore for Forgetful {
    async fn get(&self, _: &str) -> Result<Option<Completion>> {
        Ok(None)
    }

    async fn put(&self, _: &str, _: Completion) -> Result<()> {
        Ok(())
    }
}
