//! The servers that a process talks to, and the tasks that it runs.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, anyhow};
use tickline_bus::{Cluster, Publisher, Settings};
use tickline_store::Store;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::Twins;
use crate::clock::ClockSync;

/// Whatever a task leaves undone after this long, the other processes repair.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

/// Shared by all roles of one process. Clones are cheap.
#[derive(Clone)]
pub struct Context {
    pub store: Store,
    pub kafka: Arc<Settings>,
    pub publisher: Publisher,
    pub cluster: Cluster,
    pub twins: Twins,
    /// False when topics are left to Kafka's owner.
    pub creates_topics: bool,
    /// Cancelled to stop every task, and by any task that dies.
    pub stop: CancellationToken,
    tasks: TaskTracker,
    failure: Arc<OnceLock<String>>,
}

impl Context {
    /// Fails within seconds if either server cannot be used.
    pub async fn connect(database_url: &str, kafka: Settings) -> Result<Self> {
        let (store, reached) = tokio::join!(Store::connect(database_url), tickline_bus::check(&kafka));
        let store = store?;
        reached?;
        let context = Self {
            twins: Twins::new(store.clone()),
            store,
            publisher: Publisher::new(&kafka)?,
            cluster: Cluster::new(&kafka)?,
            kafka: Arc::new(kafka),
            creates_topics: true,
            stop: CancellationToken::new(),
            tasks: TaskTracker::new(),
            failure: Arc::default(),
        };
        context.repeat(ClockSync::default());
        Ok(context)
    }

    /// The same, on the database connections of alerts, gauges and charts.
    pub fn for_monitoring(&self) -> Self {
        Self { store: self.store.for_monitoring(), ..self.clone() }
    }

    /// Runs a task that the process cannot do without. If it fails or panics, everything stops.
    pub fn spawn(&self, name: &'static str, task: impl Future<Output = Result<()>> + Send + 'static) {
        let (stop, failure, task) = (self.stop.clone(), self.failure.clone(), tokio::spawn(task));
        self.tasks.spawn(async move {
            if let Err(error) = task.await.unwrap_or_else(|panic| Err(panic.into())) {
                failure.get_or_init(|| format!("{name} stopped: {error:#}"));
                stop.cancel();
            }
        });
    }

    /// Sleeps, and returns false if the process is stopping.
    pub async fn sleep(&self, time: Duration) -> bool {
        self.stop.run_until_cancelled(tokio::time::sleep(time)).await.is_some()
    }

    /// Waits for a stop, then for the tasks to end. Fails if one of them died.
    pub async fn stopped(self) -> Result<()> {
        self.stop.cancelled().await;
        self.tasks.close();
        let has_finished = tokio::time::timeout(STOP_TIMEOUT, self.tasks.wait()).await.is_ok();
        if !has_finished {
            tracing::warn!("leaving with work in hand, which the other processes will repair");
        }
        self.publisher.flush().await;
        match has_finished && self.failure.get().is_none() {
            true => self.twins.leave().await,
            false => self.twins.vanish(),
        }
        self.store.close().await;
        self.failure.get().map_or(Ok(()), |failure| Err(anyhow!("{failure}")))
    }
}
