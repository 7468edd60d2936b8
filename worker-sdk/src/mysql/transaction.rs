//! A handler inside the transaction that holds its key.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context as _, anyhow, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{MySql, MySqlConnection};
use tickline_schemas::Json;
use tokio::sync::{Mutex, OwnedMutexGuard, oneshot};

use super::MySqlStore;
use super::store::{complete, conclude, lock_key, shielded};
use crate::handler::encode;
use crate::{Completion, Context, Failure, Handler, Worker, lock};

/// Subtasks are stored with the key, so that a duplicate can emit them again.
const SUBTASK_BYTES: usize = 64 << 20;

/// The transaction that holds a run's key. Use it as an sqlx connection: `query.execute(&mut *tx)`.
///
/// The worker commits it when the handler returns `Ok`, and rolls it back on an error, a panic or a stop. Do not end
/// it yourself, and run no DDL in it, which MySQL commits at once.
#[derive(Debug)]
pub struct Transaction(OwnedMutexGuard<sqlx::Transaction<'static, MySql>>);

impl Deref for Transaction {
    type Target = MySqlConnection;

    fn deref(&self) -> &MySqlConnection {
        &self.0
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut MySqlConnection {
        &mut self.0
    }
}

impl Worker {
    /// As [`handler`](Self::handler), for one whose writes happen exactly once. See [`MySqlStore::run_once`].
    pub fn transactional_handler<F, P, Fut, T>(self, name: impl Into<String>, store: &MySqlStore, handler: F) -> Self
    where
        F: Fn(Context, Transaction, P) -> Fut + Send + Sync + 'static,
        P: DeserializeOwned + Send + 'static,
        Fut: Future<Output = anyhow::Result<T>> + Send + 'static,
        T: Serialize,
    {
        self.handler_with(name, Handler::transactional(store, handler))
    }
}

impl Handler {
    /// As [`new`](Self::new), for one whose writes happen exactly once. See [`MySqlStore::run_once`].
    pub fn transactional<F, P, Fut, T>(store: &MySqlStore, handler: F) -> Self
    where
        F: Fn(Context, Transaction, P) -> Fut + Send + Sync + 'static,
        P: DeserializeOwned + Send + 'static,
        Fut: Future<Output = anyhow::Result<T>> + Send + 'static,
        T: Serialize,
    {
        let shared = Arc::new((store.clone(), handler));
        Self::new(move |context: Context, payload| {
            let shared = shared.clone();
            async move {
                let (store, handler) = &*shared;
                store.run_once(&context, |transaction| handler(context.clone(), transaction, payload)).await
            }
        })
    }
}

/// What the keeper of the transaction has found.
enum Found {
    Done(Completion),
    /// The key is ours. A completion sent back commits; dropping the sender rolls back.
    New(Transaction, oneshot::Sender<Completion>),
}

impl MySqlStore {
    /// Calls `work` in a transaction with the run's key, unless one has committed that key. Returns the result as
    /// JSON, which for a duplicate is the stored one; a duplicate also emits the stored subtasks.
    ///
    /// Transactional handlers are made of this, and a test can call it with a
    /// [`TestRun`](crate::testing::TestRun)'s context. Call it once in a run. If MySQL cannot be reached before `work`,
    /// or the commit's fate is unknown, the error is a snooze, and the next delivery finds out.
    pub async fn run_once<Fut, T>(
        &self,
        context: &Context,
        work: impl FnOnce(Transaction) -> Fut,
    ) -> anyhow::Result<Option<Box<serde_json::value::RawValue>>>
    where
        Fut: Future<Output = anyhow::Result<T>>,
        T: Serialize,
    {
        self.sweep_if_due();
        let (tell, found) = oneshot::channel();
        let keeper = shielded(keep(self.clone(), context.key().into(), tell));
        let (transaction, verdict) = match found.await {
            Ok(Found::Done(completion)) => return completion.replay(context).await,
            Ok(Found::New(transaction, verdict)) => (transaction, verdict),
            Err(_) => bail!(Failure::of_store(keeper.await.err().unwrap_or_else(|| anyhow!("no answer")))),
        };
        lock(&context.0.emitted).keep_or_refuse(SUBTASK_BYTES);
        let began = Instant::now();
        let result: Option<Json> = encode(work(transaction).await?)?;
        if !context.0.trusts_success() {
            bail!("the handler was stopped, so its transaction is rolled back");
        }
        let completion = Completion::take_from(context, result.clone()).context("run_once was called twice")?;
        context.0.begin_commit();
        let _ = verdict.send(completion);
        match keeper.await {
            Ok(true) => Ok(result),
            Ok(false) => bail!("MySQL rolled the handler's transaction back, as after a deadlock; return such errors"),
            // This would happen on every delivery, so it uses an attempt.
            Err(error) if began.elapsed() >= self.idle_timeout => Err(error.context(format!(
                "cannot commit; if the handler made no statement for {:?}, raise the store's idle_timeout",
                self.idle_timeout
            ))),
            Err(error) => bail!(Failure::of_store(error)),
        }
    }
}

/// Owns the transaction from its beginning to its end, whatever becomes of the handler. Tells whether it committed.
async fn keep(store: MySqlStore, key: String, tell: oneshot::Sender<Found>) -> anyhow::Result<bool> {
    let shared = Arc::new(Mutex::new(store.begin().await?));
    let mut transaction = shared.clone().lock_owned().await;
    let verdict = match lock_key(&mut transaction, &key).await {
        Ok(None) => {
            let (verdict, completion) = oneshot::channel();
            drop(tell.send(Found::New(Transaction(transaction), verdict)));
            completion.await
        }
        Ok(Some(completion)) => {
            drop(tell.send(Found::Done(completion)));
            return conclude(&mut transaction, Ok(false)).await;
        }
        Err(error) => return conclude(&mut transaction, Err(error)).await,
    };
    let mut transaction = shared.lock().await;
    let written = match verdict {
        Ok(completion) => complete(&mut transaction, &key, &completion).await,
        Err(_) => Ok(false),
    };
    if let Ok(false) = written {
        let _ = conclude::<()>(&mut transaction, Err(anyhow!("abandoned"))).await;
        return Ok(false);
    }
    conclude(&mut transaction, written).await
}
