//! Remembering which runs have succeeded.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tickline_schemas::{Json, Subtask};

use crate::{Context, lock, protocol};

/// Remembers successes, so that a duplicate is answered without running its handler.
///
/// A worker calls `get` before a handler and `put` after its success, and never runs two deliveries of one key at
/// once. A worker that dies between the handler and `put` still repeats the work, as may two workers at the same
/// moment. Only a store that shares a transaction with the work closes that gap, as the `mysql` feature's does.
///
/// ```
/// use std::{collections::HashMap, sync::Mutex};
/// use tickline_worker::{Completion, IdempotencyStore, Worker};
///
/// #[derive(Default)]
/// struct Texts(Mutex<HashMap<String, String>>);
///
/// impl IdempotencyStore for Texts {
///     async fn get(&self, key: &str) -> anyhow::Result<Option<Completion>> {
///         Ok(self.0.lock().unwrap().get(key).map(|text| serde_json::from_str(text)).transpose()?)
///     }
///
///     async fn put(&self, key: &str, completion: Completion) -> anyhow::Result<()> {
///         self.0.lock().unwrap().insert(key.to_owned(), serde_json::to_string(&completion)?);
///         Ok(())
///     }
/// }
///
/// let worker = Worker::new("orders", "localhost:9092").idempotency_store(Texts::default());
/// ```
pub trait IdempotencyStore: Send + Sync + 'static {
    /// What was put under `key`. After an error the run comes again a little later, and uses no attempt.
    fn get(&self, key: &str) -> impl Future<Output = anyhow::Result<Option<Completion>>> + Send;

    /// Keeps `completion` under `key`. An error is logged, and the run succeeds all the same.
    fn put(&self, key: &str, completion: Completion) -> impl Future<Output = anyhow::Result<()>> + Send;
}

/// All that is needed to answer a duplicate: the result, and a map step's subtasks. Store it as JSON text, with
/// `serde_json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Completion {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    result: Option<Json>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    subtasks: Vec<Subtask>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reduce: Option<String>,
}

impl Completion {
    /// The handler's result, as JSON text.
    pub fn result(&self) -> Option<&str> {
        self.result.as_ref().map(|result| result.get())
    }

    /// `None` if the step emitted more than was kept. It takes the kept subtasks, so a second call gives `None` too.
    pub(crate) fn take_from(context: &Context, result: Option<Json>) -> Option<Self> {
        let mut emitted = lock(&context.0.emitted);
        Some(Self { result, subtasks: emitted.kept.take()?, reduce: emitted.reduce.clone() })
    }

    /// Emits what the first delivery emitted, and returns its result.
    pub(crate) async fn replay(self, context: &Context) -> anyhow::Result<Option<Json>> {
        tracing::debug!("this run has succeeded before, so its handler is not called");
        {
            let mut emitted = lock(&context.0.emitted);
            (emitted.kept, emitted.reduce) = (None, self.reduce);
        }
        for subtask in self.subtasks {
            context.push_subtask(subtask).await?;
        }
        Ok(self.result)
    }

    fn weight(&self, key: &str) -> usize {
        key.len() + self.result().map_or(0, str::len) + self.subtasks.iter().map(protocol::weight).sum::<usize>() + 192
    }
}

/// [`IdempotencyStore`], as a trait object.
pub(crate) trait AnyStore: Send + Sync {
    fn find<'a>(&'a self, key: &'a str) -> BoxFuture<'a, anyhow::Result<Option<Completion>>>;
    fn keep<'a>(&'a self, key: &'a str, completion: Completion) -> BoxFuture<'a, anyhow::Result<()>>;
}

impl<S: IdempotencyStore> AnyStore for S {
    fn find<'a>(&'a self, key: &'a str) -> BoxFuture<'a, anyhow::Result<Option<Completion>>> {
        Box::pin(self.get(key))
    }

    fn keep<'a>(&'a self, key: &'a str, completion: Completion) -> BoxFuture<'a, anyhow::Result<()>> {
        Box::pin(self.put(key, completion))
    }
}

/// The default store: this process's latest successes, in 16 MiB of memory. Clones share it.
#[derive(Clone, Debug)]
pub struct MemoryStore(Arc<Mutex<Memory>>);

#[derive(Debug, Default)]
struct Memory {
    completions: HashMap<Arc<str>, Completion>,
    oldest_first: VecDeque<Arc<str>>,
    bytes: usize,
    max_bytes: usize,
}

impl MemoryStore {
    /// Forgets the oldest successes beyond about `max_bytes`. With 0 it remembers nothing.
    pub fn new(max_bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(Memory { max_bytes, ..Memory::default() })))
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new(16 << 20)
    }
}

impl IdempotencyStore for MemoryStore {
    async fn get(&self, key: &str) -> anyhow::Result<Option<Completion>> {
        Ok(lock(&self.0).completions.get(key).cloned())
    }

    async fn put(&self, key: &str, completion: Completion) -> anyhow::Result<()> {
        let mut memory = lock(&self.0);
        if memory.completions.contains_key(key) {
            return Ok(());
        }
        let key = Arc::<str>::from(key);
        memory.bytes += completion.weight(&key);
        memory.oldest_first.push_back(key.clone());
        memory.completions.insert(key, completion);
        while memory.bytes > memory.max_bytes
            && let Some(oldest) = memory.oldest_first.pop_front()
        {
            memory.bytes -= memory.completions.remove(&oldest).map_or(0, |completion| completion.weight(&oldest));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_memory_store_forgets_its_oldest_keys_first() {
        let store = MemoryStore::new(10 * Completion::default().weight("key-000"));
        for index in 0..100 {
            store.put(&format!("key-{index:03}"), Completion::default()).await.unwrap();
        }
        assert!(store.get("key-089").await.unwrap().is_none());
        assert!(store.get("key-090").await.unwrap().is_some());
        assert_eq!(lock(&store.0).completions.len(), 10);
    }
}
