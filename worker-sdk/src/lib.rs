//! Run Tickline jobs in your own Rust program.
//!
//! A worker serves one line. It needs Kafka alone, never MySQL.
//!
//! ```no_run
//! use tickline_worker::{Context, Worker};
//!
//! #[derive(serde::Deserialize)]
//! struct CloseOrder {
//!     order: u64,
//! }
//!
//! async fn close(ctx: Context, job: CloseOrder) -> anyhow::Result<()> {
//!     ctx.log(format!("closing order {}", job.order));
//!     Ok(())
//! }
//!
//! #[tokio::main]
//! async fn main() -> anyhow::Result<()> {
//!     Worker::from_env("orders")?.handler("close", close).run().await?;
//!     Ok(())
//! }
//! ```
//!
//! A run is delivered at least once. After a fault it may come again, with the same [`Context::key`].
//!
//! | To | See |
//! |---|---|
//! | Limit one handler's concurrency or rate | [`Handler`] |
//! | Fail for good, ask for a later try, or say that there was nothing to do | [`Failure`] |
//! | Split work into subtasks | [`Context::emit`] |
//! | Remember successes somewhere else | [`IdempotencyStore`] |
//! | Write to MySQL exactly once, or schedule a job in a transaction | `mysql`, behind the feature of that name |
//! | Test a handler with no server | [`testing`] |
//!
//! The crate logs through `tracing` and installs no subscriber. Each handler runs in a span that has `run.key`.
//!
//! Its interface has types of `anyhow` 1, `serde` 1, `serde_json` 1, `chrono` 0.4 and, with `mysql`, `sqlx` 0.9.

#![deny(missing_docs, missing_debug_implementations, rustdoc::broken_intra_doc_links)]
// A new variant or field must not break a program that matches on the type or builds it.
#![deny(clippy::exhaustive_enums, clippy::exhaustive_structs)]

mod context;
mod error;
mod execution;
mod failure;
mod handler;
mod idempotency;
mod inbox;
#[cfg(feature = "mysql")]
pub mod mysql;
mod output;
mod protocol;
mod results;
mod shell;
mod telemetry;
pub mod testing;
mod worker;

pub use context::Context;
pub use error::Error;
pub use failure::{Failure, FailureKind};
pub use handler::Handler;
pub use idempotency::{Completion, IdempotencyStore, MemoryStore};
pub use protocol::StopReason;
pub use results::Results;
pub use worker::Worker;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock here guards an invariant that a panic could break.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
