//! Exactly-once writes to MySQL or MariaDB, and [scheduling](Jobs) in your own transaction. Needs the `mysql` feature.
//!
//! A transactional handler gets a transaction in which the run's key is inserted too. Its writes and the key commit
//! together, so they happen once, even if two workers have the run at the same moment. A duplicate is answered with
//! the stored result.
//!
//! ```no_run
//! use tickline_worker::mysql::{MySqlStore, Transaction};
//! use tickline_worker::{Context, Worker};
//!
//! async fn credit(_: Context, mut tx: Transaction, account: u64) -> anyhow::Result<()> {
//!     sqlx::query("UPDATE accounts SET points = points + 1 WHERE id = ?").bind(account).execute(&mut *tx).await?;
//!     Ok(())
//! }
//!
//! # async fn example(pool: sqlx::MySqlPool) -> anyhow::Result<()> {
//! let store = MySqlStore::new(pool).await?;
//! Worker::from_env("billing")?.transactional_handler("credit", &store, credit).run().await?;
//! # Ok(())
//! # }
//! ```

mod jobs;
mod store;
mod transaction;

pub use jobs::{DayOff, Job, JobError, Jobs, RunIf, When};
pub use store::MySqlStore;
pub use transaction::Transaction;
