//! What a handler knows of its run, and what it can do.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Context as _;
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::to_raw_value;
use tickline_schemas::limits::{
    CHECKPOINT_BYTES, NAME_CHARS, NOTE_BYTES, PAYLOAD_BYTES, PAYLOAD_DEPTH, SUBTASKS, cut_text, json_depth,
};
use tickline_schemas::{Json, Run, Subtask};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::inbox::{Inbox, Message};
use crate::output::{Emitted, Log};
use crate::protocol::RunId;
use crate::{Failure, Results, StopReason, lock};

/// A map step that emits more is not remembered by the idempotency store: its duplicate runs, and emits, again.
const REMEMBERED_SUBTASK_BYTES: usize = 1 << 20;

/// One delivery of a run. Clones are cheap and share it.
#[derive(Clone)]
pub struct Context(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) run: Arc<Run>,
    pub(crate) origin: Origin,
    pub(crate) log: Mutex<Log>,
    pub(crate) emitted: Mutex<Emitted>,
    /// The steps that are done, all steps, and a note, until they are reported.
    pub(crate) progress: Mutex<Option<(u64, u64, String)>>,
    /// What this delivery has saved last.
    pub(crate) saved: Mutex<Option<Json>>,
    pub(crate) stop: CancellationToken,
    reason: OnceLock<StopReason>,
    /// The handler has asked about stops, so it gets time to clean up, and its `Ok` may mean that it gave up.
    watchful: AtomicBool,
    /// The handler's work is being committed, so its `Ok` is true whatever it was told.
    committing: AtomicBool,
}

/// How a run came here.
pub(crate) struct Origin {
    pub(crate) event: String,
    pub(crate) traceparent: Option<String>,
    pub(crate) worker: Arc<str>,
    pub(crate) link: Link,
}

pub(crate) enum Link {
    Worker(RunId, Inbox),
    /// With the subtasks' results.
    Test(Vec<Json>),
}

impl fmt::Debug for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Context");
        fields.field("key", &self.key()).field("delivery", &self.delivery()).finish_non_exhaustive()
    }
}

impl Context {
    /// The idempotency key: opaque, and the same across redeliveries and retries.
    pub fn key(&self) -> &str {
        &self.0.run.key
    }

    /// The job's line.
    pub fn line(&self) -> &str {
        &self.0.run.line
    }

    /// The job's name.
    pub fn name(&self) -> &str {
        &self.0.run.name
    }

    /// The name of the handler that the run asks for.
    pub fn handler(&self) -> &str {
        &self.0.run.handler
    }

    /// The scheduled time, before jitter. A late or backfilled run keeps it, so use it in place of the clock.
    pub fn fire_at(&self) -> DateTime<Utc> {
        self.0.run.fire_at
    }

    /// Counts from 1, and rises only after a failure.
    pub fn attempt(&self) -> u32 {
        self.0.run.attempt
    }

    /// Rises each time that the run is handed to workers, so it serves as a fencing token.
    pub fn delivery(&self) -> u32 {
        self.0.run.delivery
    }

    /// The index, from 0, of a shard, of a broadcast's run or of a subtask.
    pub fn shard(&self) -> Option<u32> {
        self.0.run.shard
    }

    /// How many shards, broadcast runs or subtasks there are. A reduce step has the number of subtasks.
    pub fn shards(&self) -> Option<u32> {
        self.0.run.shards
    }

    /// The job's routing key.
    pub fn routing_key(&self) -> Option<&str> {
        self.0.run.routing_key.as_deref()
    }

    /// The job's tenant.
    pub fn tenant(&self) -> Option<&str> {
        self.0.run.tenant.as_deref()
    }

    /// The job's priority, 0 by default.
    pub fn priority(&self) -> i32 {
        self.0.run.priority
    }

    /// The job's timeout.
    pub fn timeout(&self) -> Option<std::time::Duration> {
        self.0.run.timeout_ms.map(std::time::Duration::from_millis)
    }

    /// This worker's id, as the history shows it.
    pub fn worker_id(&self) -> &str {
        &self.0.origin.worker
    }

    /// The payload's JSON text, unchanged; `null` if the job has none.
    pub fn raw_payload(&self) -> &str {
        self.0.run.payload.get()
    }

    /// The run's whole CloudEvent, as JSON text.
    pub fn raw_event(&self) -> &str {
        &self.0.origin.event
    }

    /// The script stored with the job. Only a [script handler](crate::Worker::script_handler) gets a run with one.
    pub fn script(&self) -> Option<&str> {
        self.0.run.script.as_deref()
    }

    /// The run's W3C trace context.
    pub fn traceparent(&self) -> Option<&str> {
        self.0.origin.traceparent.as_deref()
    }

    /// The results of the jobs that this one depends on, as `line/name` and JSON text.
    pub fn parents(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.run.parents.iter().map(|(job, result)| (job.as_str(), result.get()))
    }

    /// The result of a job that this one depends on: `name` in this line, or `line/name`.
    ///
    /// `None` if there is no such parent, or it returned nothing.
    pub fn parent<T: DeserializeOwned>(&self, job: &str) -> anyhow::Result<Option<T>> {
        let Some(result) = self.of_parent(&self.0.run.parents, job) else { return Ok(None) };
        serde_json::from_str(result.get()).with_context(|| format!("cannot read the result of parent {job}"))
    }

    /// The jobs that this one depends on, as `line/name` and [state](Self::parent_state).
    pub fn parent_states(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.run.parent_states.iter().map(|(job, state)| (job.as_str(), state.as_str()))
    }

    /// The state of a job that this one depends on: `succeeded`, `failed`, `skipped` or `cancelled`. A step that waits
    /// for any one parent may see another that has not ended, such as `running`.
    ///
    /// `job` is `name` in this line, or `line/name`. `None` if there is no such parent.
    pub fn parent_state(&self, job: &str) -> Option<&str> {
        self.of_parent(&self.0.run.parent_states, job).map(String::as_str)
    }

    /// The payload that was given to the manual run that this run is, or follows from. `None` if there is none.
    ///
    /// One that does not fit `T` gives a [`Failure::bad_payload`].
    pub fn workflow_payload<T: DeserializeOwned>(&self) -> anyhow::Result<Option<T>> {
        let read = self.raw_workflow_payload().map(serde_json::from_str).transpose();
        Ok(read.map_err(|error| Failure::bad_payload(format_args!("cannot read the workflow's payload: {error}")))?)
    }

    /// The JSON text of the [workflow's payload](Self::workflow_payload), unchanged.
    pub fn raw_workflow_payload(&self) -> Option<&str> {
        self.0.run.workflow_payload.as_ref().map(|payload| payload.get())
    }

    /// Adds a line to the attempt's log, which reaches the history about once a second.
    ///
    /// Of a log that is longer than the line's `log_bytes`, 64 KiB by default, the start and the end are kept.
    pub fn log(&self, line: impl fmt::Display) {
        let mut line = line.to_string();
        if !line.ends_with('\n') {
            line.push('\n');
        }
        self.log_text(&line);
    }

    /// As [`log`](Self::log), but adds no line end: for output that comes in pieces.
    pub fn log_text(&self, text: &str) {
        lock(&self.0.log).append(text);
    }

    /// Says that `done` of `total` steps are done, for people. Give 0 for a total that is not known.
    ///
    /// Call it as often as you like: the latest reaches the history about once a second. The note is cut at 1 KiB.
    pub fn progress(&self, done: u64, total: u64, note: impl Into<String>) {
        *lock(&self.0.progress) = Some((done, total, cut_text(note.into(), NOTE_BYTES)));
    }

    /// Saves where the run can go on if it is delivered again: after a drain, a failure or its worker's death.
    ///
    /// It returns once Kafka has the checkpoint, and refuses one over 64 KiB with a permanent [`Failure`]. The work
    /// after the last checkpoint may be done twice.
    ///
    /// ```
    /// # use tickline_worker::Context;
    /// # async fn export(_page: u64) -> anyhow::Result<()> { Ok(()) }
    /// async fn export_all(ctx: Context, pages: u64) -> anyhow::Result<()> {
    ///     for page in ctx.checkpoint()?.unwrap_or(0)..pages {
    ///         export(page).await?;
    ///         ctx.save_checkpoint(&(page + 1)).await?;
    ///         ctx.progress(page + 1, pages, "exporting");
    ///     }
    ///     Ok(())
    /// }
    /// ```
    pub async fn save_checkpoint(&self, value: &impl Serialize) -> Result<(), Failure> {
        let refused = |why: String| Failure::permanent(format_args!("cannot save the checkpoint: {why}"));
        let value = to_raw_value(value).map_err(|error| refused(format!("it is not JSON: {error}")))?;
        let (bytes, depth) = (value.get().len(), json_depth(value.get()));
        if bytes > CHECKPOINT_BYTES {
            return Err(refused(format!("it has {bytes} bytes, over the limit of 64 KiB; save a reference")));
        }
        if depth > PAYLOAD_DEPTH {
            return Err(refused(format!("it is {depth} levels deep, over the limit of {PAYLOAD_DEPTH}")));
        }
        let acknowledged = {
            // Sent under the lock, so that the last one here is the last one there.
            let mut saved = lock(&self.0.saved);
            *saved = Some(value.clone());
            let Link::Worker(id, inbox) = &self.0.origin.link else { return Ok(()) };
            let (reply, acknowledged) = oneshot::channel();
            let _ = inbox.send(Message::Checkpoint(*id, value, reply));
            acknowledged
        };
        acknowledged.await.map_err(|_| refused("the run has ended".into()))
    }

    /// What was last [saved](Self::save_checkpoint) for this run, by this delivery or an earlier one.
    ///
    /// One that does not fit `T` gives a permanent [`Failure`].
    pub fn checkpoint<T: DeserializeOwned>(&self) -> Result<Option<T>, Failure> {
        let saved = lock(&self.0.saved);
        let read = saved.as_ref().or(self.0.run.checkpoint.as_ref()).map(|value| serde_json::from_str(value.get()));
        read.transpose().map_err(|error| Failure::permanent(format_args!("cannot read the checkpoint: {error}")))
    }

    /// Resolves when the handler should stop.
    ///
    /// A handler that never asks is dropped at once when it is stopped. One that has called this or
    /// [`stop_reason`](Self::stop_reason) first gets its [time to clean up](crate::Handler::cleanup_time). Whatever
    /// it then returns, the attempt ends as timed out, cancelled or handed back.
    ///
    /// ```
    /// # use tickline_worker::Context;
    /// # async fn copy_rows() -> anyhow::Result<()> { Ok(()) }
    /// # async fn remove_partial_copy() -> anyhow::Result<()> { Ok(()) }
    /// async fn copy(ctx: Context, _: ()) -> anyhow::Result<()> {
    ///     tokio::select! {
    ///         copied = copy_rows() => copied,
    ///         _ = ctx.cancelled() => remove_partial_copy().await,
    ///     }
    /// }
    /// ```
    pub fn cancelled(&self) -> impl Future<Output = StopReason> + Send + use<> {
        self.0.watchful.store(true, Ordering::Relaxed);
        let shared = self.0.clone();
        async move {
            shared.stop.cancelled().await;
            shared.reason().unwrap_or(StopReason::Cancelled)
        }
    }

    /// Why the handler should stop, if it should: for code that cannot await [`cancelled`](Self::cancelled).
    pub fn stop_reason(&self) -> Option<StopReason> {
        self.0.watchful.store(true, Ordering::Relaxed);
        self.0.reason()
    }

    /// Adds a subtask for any worker of the line. Subtasks run only if this attempt succeeds.
    ///
    /// It waits while Kafka is behind. It refuses, with a permanent [`Failure`], a payload over 256 KiB or 64 levels
    /// deep, and more than a million subtasks.
    pub async fn emit(&self, handler: &str, payload: impl Serialize) -> anyhow::Result<()> {
        let refuse = |why: String| Err(Failure::permanent(format_args!("cannot emit a subtask: {why}")).into());
        let payload = match to_raw_value(&payload) {
            Ok(payload) => payload,
            Err(error) => return refuse(format!("its payload is not JSON: {error}")),
        };
        let (bytes, depth) = (payload.get().len(), json_depth(payload.get()));
        if bytes > PAYLOAD_BYTES {
            return refuse(format!("its payload has {bytes} bytes, over the limit of 256 KiB; pass a reference"));
        }
        if depth > PAYLOAD_DEPTH {
            return refuse(format!("its payload is {depth} levels deep, over the limit of {PAYLOAD_DEPTH}"));
        }
        check_handler_name(handler).map_err(Failure::permanent)?;
        self.push_subtask(Subtask { handler: handler.into(), payload }).await
    }

    /// Has `handler` run, with this run's payload, once all subtasks have succeeded. It reads their
    /// [`results`](Self::results).
    pub fn reduce_with(&self, handler: &str) {
        lock(&self.0.emitted).reduce = Some(handler.into());
    }

    /// In a reduce step, the subtasks' results in the order in which they were emitted.
    pub fn results<T: DeserializeOwned>(&self) -> Results<T> {
        Results::new(self.clone())
    }

    fn of_parent<'a, T>(&self, by_job: &'a BTreeMap<String, T>, job: &str) -> Option<&'a T> {
        by_job.get(job).or_else(|| by_job.get(&format!("{}/{job}", self.line())))
    }

    pub(crate) fn new(run: Arc<Run>, origin: Origin) -> Self {
        let keep_bytes = if matches!(origin.link, Link::Test(_)) { usize::MAX } else { REMEMBERED_SUBTASK_BYTES };
        Self(Arc::new(Shared {
            log: Mutex::new(Log::new(run.log_bytes)),
            run,
            origin,
            emitted: Mutex::new(Emitted::keeping(keep_bytes)),
            progress: Mutex::default(),
            saved: Mutex::default(),
            stop: CancellationToken::new(),
            reason: OnceLock::new(),
            watchful: AtomicBool::new(false),
            committing: AtomicBool::new(false),
        }))
    }

    pub(crate) async fn push_subtask(&self, subtask: Subtask) -> anyhow::Result<()> {
        let acknowledged = {
            let mut emitted = lock(&self.0.emitted);
            if emitted.count >= SUBTASKS {
                anyhow::bail!(Failure::permanent(format_args!("a step emits at most {SUBTASKS} subtasks")));
            }
            if emitted.refuses(&subtask) {
                anyhow::bail!(Failure::permanent("a transactional step emits at most 64 MiB of subtasks"));
            }
            let (Some(chunk), Link::Worker(id, inbox)) = (emitted.push(subtask), &self.0.origin.link) else {
                return Ok(());
            };
            // Sent under the lock, so that chunks stay in order.
            let (reply, acknowledged) = oneshot::channel();
            let _ = inbox.send(Message::Subtasks(*id, chunk, reply));
            acknowledged
        };
        acknowledged.await.context("cannot emit a subtask: the run has ended")
    }
}

impl Shared {
    /// The first reason stays.
    pub(crate) fn request_stop(&self, reason: StopReason) {
        let _ = self.reason.set(reason);
        self.stop.cancel();
    }

    pub(crate) fn reason(&self) -> Option<StopReason> {
        self.reason.get().copied()
    }

    pub(crate) fn needs_cleanup_time(&self) -> bool {
        self.watchful.load(Ordering::Relaxed) || self.committing.load(Ordering::Relaxed)
    }

    /// Whether an `Ok` from the handler means that it did all its work.
    pub(crate) fn trusts_success(&self) -> bool {
        self.reason().is_none() || !self.watchful.load(Ordering::Relaxed) || self.committing.load(Ordering::Relaxed)
    }

    #[cfg(feature = "mysql")]
    pub(crate) fn begin_commit(&self) {
        self.committing.store(true, Ordering::Relaxed);
    }
}

pub(crate) fn check_handler_name(name: &str) -> Result<(), String> {
    match name.chars().count() {
        1..=NAME_CHARS => Ok(()),
        count => Err(format!("a handler's name has 1 to {NAME_CHARS} characters, not {count}")),
    }
}
