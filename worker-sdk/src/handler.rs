//! A handler with its options.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::to_raw_value;
use tickline_schemas::Json;
use tickline_schemas::limits::{RESULT_BYTES, cut_result};

use crate::protocol::Limits;
use crate::{Context, Failure};

/// A handler that has its payload, and waits to be started.
pub(crate) type Call = Box<dyn FnOnce(Context) -> BoxFuture<'static, anyhow::Result<Option<Json>>> + Send>;
type Prepare = dyn Fn(&str) -> serde_json::Result<Call> + Send + Sync;

/// A handler with limits of its own, for [`Worker::handler_with`](crate::Worker::handler_with).
///
/// The limits hold within one worker. A run that waits for them takes none of the worker's slots, so a slow handler
/// starves no other.
///
/// ```
/// # use std::time::Duration;
/// # use tickline_worker::{Context, Handler, Worker};
/// # async fn send_sms(_: Context, _: String) -> anyhow::Result<()> { Ok(()) }
/// let sms = Handler::new(send_sms).concurrency(4).rate(20, Duration::from_secs(1)).burst(5);
/// let worker = Worker::new("orders", "localhost:9092").handler_with("sms", sms);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Handler {
    pub(crate) prepare: Arc<Prepare>,
    pub(crate) limits: Limits,
    pub(crate) cleanup_time: Duration,
}

impl fmt::Debug for Handler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Handler").field("limits", &self.limits).finish_non_exhaustive()
    }
}

impl Handler {
    /// Calls `handler` with the payload read as `P`. A payload that does not fit fails the run for good.
    ///
    /// What it returns is kept as the run's result, cut at 64 KiB; `()` and `None` give no result.
    pub fn new<F, P, Fut, T>(handler: F) -> Self
    where
        F: Fn(Context, P) -> Fut + Send + Sync + 'static,
        P: DeserializeOwned + Send + 'static,
        Fut: Future<Output = anyhow::Result<T>> + Send + 'static,
        T: Serialize,
    {
        let handler = Arc::new(handler);
        let prepare = move |payload: &str| {
            let (payload, handler) = (serde_json::from_str::<P>(payload)?, handler.clone());
            let call: Call = Box::new(|context| Box::pin(async move { encode(handler(context, payload).await?) }));
            Ok(call)
        };
        Self { prepare: Arc::new(prepare), limits: Limits::default(), cleanup_time: Duration::from_secs(5) }
    }

    /// Calls `handler` whatever the payload, which it finds in [`Context::raw_payload`].
    pub fn raw<F, Fut, T>(handler: F) -> Self
    where
        F: Fn(Context) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = anyhow::Result<T>> + Send + 'static,
        T: Serialize,
    {
        Self::new(move |context, _: serde::de::IgnoredAny| handler(context))
    }

    /// Runs at most this many at once. By default only the worker's concurrency applies.
    pub fn concurrency(mut self, runs: usize) -> Self {
        self.limits.concurrency = Some(runs);
        self
    }

    /// Starts at most `runs` in each `period`, evenly spaced: a token bucket.
    pub fn rate(mut self, runs: u32, period: Duration) -> Self {
        self.limits.rate = Some((runs, period));
        self
    }

    /// The size of the token bucket: how many may start together after a quiet time. Default 1.
    pub fn burst(mut self, runs: u32) -> Self {
        self.limits.burst = runs;
        self
    }

    /// How many runs may wait in this worker for this handler's limits. More are sent back, to come again later
    /// with no attempt used. Default 128.
    pub fn queue_limit(mut self, runs: usize) -> Self {
        self.limits.queue = runs;
        self
    }

    /// How long a handler that watches [`Context::cancelled`] has after a stop, before it is dropped. Default 5 s.
    pub fn cleanup_time(mut self, time: Duration) -> Self {
        self.cleanup_time = time;
        self
    }

    pub(crate) fn check(&self) -> Result<(), &'static str> {
        let Limits { concurrency, rate, burst, queue } = self.limits;
        match rate {
            _ if concurrency == Some(0) => Err("concurrency"),
            Some((runs, period)) if runs == 0 || period.is_zero() => Err("rate"),
            _ if burst == 0 => Err("burst"),
            _ if queue == 0 => Err("queue_limit"),
            _ => Ok(()),
        }
    }
}

/// A handler's value, as the history keeps it.
pub(crate) fn encode(value: impl Serialize) -> anyhow::Result<Option<Json>> {
    // Permanent, as another attempt would repeat the work and fail in the same way.
    let json = to_raw_value(&value)
        .map_err(|error| Failure::permanent(format_args!("the handler's result is not JSON: {error}")))?;
    Ok((json.get() != "null").then(|| cut_result(json, RESULT_BYTES)))
}
