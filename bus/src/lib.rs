//! Tickline's Kafka plumbing: settings, topics, publishing, one consumer shell and the offset watermark.
//!
//! Internal: its interface may change in any version.

mod admin_calls;
mod cluster;
mod consumer;
mod creation;
mod diagnostics;
mod error;
mod group_clients;
mod inspector;
mod oauth;
mod publisher;
mod settings;
mod signed_in;
mod topic_spec;
mod variables;
mod watermark;

pub use cluster::{Cluster, check};
pub use consumer::{Consumer, Partition, Polled, Record, Tail, Twin};
pub use creation::TopicErrors;
pub use diagnostics::hush;
pub use error::Error;
pub use inspector::Copies;
pub use publisher::{Outgoing, Publisher, Sent};
pub use settings::{Settings, properties_from_env};
pub use topic_spec::{TopicSpec, bridge_topic, line_topics, min_in_sync};
pub use variables::{read_value, variables_in_files};
pub use watermark::Watermark;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock here guards an invariant that a panic could break.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a call that blocks, off the runtime's threads.
async fn blocking<T: Send + 'static>(call: impl FnOnce() -> Result<T, Error> + Send + 'static) -> Result<T, Error> {
    let joined = tokio::task::spawn_blocking(call).await;
    joined.unwrap_or_else(|error| Err(Error::transient(format!("a call to Kafka was interrupted: {error}"))))
}

fn spawn_thread(name: &str, body: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let spawned = std::thread::Builder::new().name(name.into()).spawn(body);
    spawned.map(drop).map_err(|error| Error::transient(format!("cannot start a thread for Kafka: {error}")))
}

/// Closing a client can block for as long as Kafka is away.
fn close_in_background(client: impl Send + 'static) {
    drop(spawn_thread("kafka-close", move || drop(client)));
}
