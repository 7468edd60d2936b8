//! Setting a worker up, and running it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tickline_bus::Settings;
use tickline_schemas::{Topics, is_line_name};
use tokio_util::sync::CancellationToken;

use crate::context::check_handler_name;
use crate::idempotency::AnyStore;
use crate::{Context, Error, Handler, IdempotencyStore, MemoryStore, shell};

const MIN_GRACE: Duration = Duration::from_millis(500);

/// Runs the jobs of one line. Start any number, in any number of processes: they share the line's runs.
///
/// Settings are checked when it is run.
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    pub(crate) id: Arc<str>,
    pub(crate) host: String,
    pub(crate) line: String,
    pub(crate) settings: Settings,
    pub(crate) handlers: Vec<(String, Handler)>,
    pub(crate) fallback: Option<Handler>,
    pub(crate) script_handler: Option<Handler>,
    pub(crate) concurrency: usize,
    pub(crate) drain_timeout: Duration,
    pub(crate) grace: Duration,
    pub(crate) store: Arc<dyn AnyStore>,
}

impl fmt::Debug for Worker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Worker");
        fields.field("id", &self.id).field("line", &self.line).field("kafka", &self.settings);
        fields.field("handlers", &self.handlers).finish_non_exhaustive()
    }
}

impl Worker {
    /// A worker for `line`, on the Kafka at `brokers`: `host:port`, separated by commas. It reads no variables.
    pub fn new(line: impl Into<String>, brokers: impl Into<String>) -> Self {
        Self::with_settings(line.into(), Settings::new(brokers))
    }

    /// A worker for `line`, set up by `TICKLINE_KAFKA_BROKERS`, `TICKLINE_TOPIC_PREFIX`, and any other
    /// `TICKLINE_KAFKA_FOO_BAR` as the librdkafka property `foo.bar`. Each may be in a file instead, which its name
    /// with `_FILE` points to.
    pub fn from_env(line: impl Into<String>) -> Result<Self, Error> {
        Ok(Self::with_settings(line.into(), Settings::from_env().map_err(Error::new)?))
    }

    fn with_settings(line: String, settings: Settings) -> Self {
        let host = nix::unistd::gethostname().map_or("unknown".into(), |name| name.to_string_lossy().into_owned());
        Self {
            id: format!("{host:.100}-{}-{:08x}", std::process::id(), rand::random::<u32>()).into(),
            host,
            line,
            settings,
            handlers: Vec::new(),
            fallback: None,
            script_handler: None,
            concurrency: 64,
            drain_timeout: Duration::from_secs(25),
            grace: Duration::from_secs(10),
            store: Arc::new(MemoryStore::default()),
        }
    }

    /// Its name in the history: the host, the process id and a random part.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Takes the place of `tickline` in the names of topics and groups. It must be the services' prefix.
    pub fn topic_prefix(mut self, prefix: impl AsRef<str>) -> Self {
        self.settings.topics = Topics::new(prefix.as_ref());
        self
    }

    /// Sets a librdkafka property, such as `security.protocol`.
    pub fn kafka_property(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.properties.insert(name.into(), value.into());
        self
    }

    /// How many handlers run at once, whatever the number of partitions. Default 64.
    pub fn concurrency(mut self, runs: usize) -> Self {
        self.concurrency = runs;
        self
    }

    /// How long a leaving worker waits for its handlers, before it stops them and hands their runs back. Default 25 s.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.drain_timeout = timeout;
        self
    }

    /// How long this worker may be silent before its runs go to others. It sends a heartbeat five times as often.
    /// Default 10 s, and at least 500 ms.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        self
    }

    /// Where successes are remembered, in place of a [`MemoryStore`].
    pub fn idempotency_store(mut self, store: impl IdempotencyStore) -> Self {
        self.store = Arc::new(store);
        self
    }

    /// Calls `handler` for runs that ask for `name`. See [`Handler::new`].
    pub fn handler<F, P, Fut, T>(self, name: impl Into<String>, handler: F) -> Self
    where
        F: Fn(Context, P) -> Fut + Send + Sync + 'static,
        P: DeserializeOwned + Send + 'static,
        Fut: Future<Output = anyhow::Result<T>> + Send + 'static,
        T: Serialize,
    {
        self.handler_with(name, Handler::new(handler))
    }

    /// As [`handler`](Self::handler), for one with options.
    pub fn handler_with(mut self, name: impl Into<String>, handler: Handler) -> Self {
        self.handlers.push((name.into(), handler));
        self
    }

    /// Calls `handler` for every name that has none of its own. Without it, such runs wait for another worker.
    pub fn fallback(mut self, handler: Handler) -> Self {
        self.fallback = Some(handler);
        self
    }

    /// Calls `handler` for every run that has a [script](Context::script), whatever handler it names.
    ///
    /// No other handler ever gets such a run. Without this one, it waits for another worker.
    pub fn script_handler(mut self, handler: Handler) -> Self {
        self.script_handler = Some(handler);
        self
    }

    /// Works until SIGTERM, SIGINT or an operator's drain, then drains. A second signal ends the wait for handlers.
    ///
    /// Handlers run on the calling Tokio runtime. The worker has a thread of its own, so handlers that block cannot
    /// silence it. A wrong setting, address or password is an error within seconds; a later outage is ridden out.
    pub async fn run(self) -> Result<(), Error> {
        self.run_with(true, std::future::pending()).await
    }

    /// As [`run`](Self::run), but drains when `shutdown` resolves and leaves signals alone.
    ///
    /// Dropping the returned future starts a drain too, which nothing then waits for.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        self.run_with(false, shutdown).await
    }

    async fn run_with(self, on_signals: bool, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        self.check().map_err(Error::new)?;
        let leave = CancellationToken::new();
        let _leave_on_drop = leave.clone().drop_guard();
        let mut ended = shell::spawn(self, on_signals, leave.clone())?;
        let ended = tokio::select! {
            ended = &mut ended => ended,
            () = shutdown => {
                leave.cancel();
                ended.await
            }
        };
        ended.unwrap_or_else(|_| Err(Error::new("the worker's thread panicked; this is a bug in tickline-worker")))
    }

    fn check(&self) -> Result<(), String> {
        if !is_line_name(&self.line) {
            return Err(format!("{:?} is no line name: use 1 to 63 of a-z, 0-9 and -", self.line));
        }
        if self.handlers.is_empty() && self.fallback.is_none() && self.script_handler.is_none() {
            return Err("the worker has no handler; add one before running it".into());
        }
        if self.concurrency == 0 {
            return Err("the worker's concurrency must be 1 or more".into());
        }
        if self.grace < MIN_GRACE {
            return Err(format!("the worker's grace must be {MIN_GRACE:?} or more, not {:?}", self.grace));
        }
        for (index, (name, handler)) in self.handlers.iter().enumerate() {
            check_handler_name(name)?;
            if self.handlers[..index].iter().any(|(earlier, _)| earlier == name) {
                return Err(format!("two handlers are named {name:?}; give each its own name"));
            }
            handler.check().map_err(|option| format!("the {option} of handler {name:?} must be more than zero"))?;
        }
        for (role, handler) in [("fallback", &self.fallback), ("script", &self.script_handler)] {
            let checked = handler.as_ref().map_or(Ok(()), Handler::check);
            checked.map_err(|option| format!("the {option} of the {role} handler must be more than zero"))?;
        }
        Ok(())
    }
}
