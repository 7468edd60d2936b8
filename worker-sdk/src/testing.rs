//! Testing a handler with no server.
//!
//! ```
//! use tickline_worker::{Context, testing::TestRun};
//!
//! async fn split(ctx: Context, pages: u32) -> anyhow::Result<()> {
//!     for page in 0..pages {
//!         ctx.emit("count", page).await?;
//!     }
//!     ctx.log(format!("attempt {}", ctx.attempt()));
//!     Ok(())
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! let run = TestRun::new("reports", "words").attempt(2);
//! split(run.context(), 2).await.unwrap();
//! assert_eq!(run.log(), "attempt 2\n");
//! assert_eq!(run.subtasks(), [("count".into(), 0.into()), ("count".into(), 1.into())]);
//! # }
//! ```

use std::sync::OnceLock;

use chrono::{DateTime, SubsecRound, Utc};
use serde_json::Value;
use serde_json::value::to_raw_value;
use tickline_schemas::{Json, Run, RunEvent, key};

use crate::context::{Link, Origin};
use crate::{Context, StopReason, lock};

/// A made-up run. Call the handler with its [`context`](Self::context), then look at what the handler did.
#[derive(Debug)]
#[must_use]
pub struct TestRun {
    run: Run,
    results: Vec<Json>,
    context: OnceLock<Context>,
}

impl TestRun {
    /// The first attempt of job `name` in `line`, due now, with a handler of the same name.
    pub fn new(line: &str, name: &str) -> Self {
        let (line, name, fire_at) = (line.to_owned(), name.to_owned(), Utc::now().trunc_subsecs(3));
        let run = Run { line, handler: name.clone(), name, fire_at, attempt: 1, delivery: 1, ..Run::default() };
        Self { run, results: Vec::new(), context: OnceLock::new() }
    }

    /// Sets [`Context::key`]. By default it follows from the job, the fire time and the shard.
    pub fn key(self, key: &str) -> Self {
        self.with(|run| run.key = key.into())
    }

    /// Sets [`Context::handler`].
    pub fn handler(self, name: &str) -> Self {
        self.with(|run| run.handler = name.into())
    }

    /// Sets [`Context::fire_at`].
    pub fn fire_at(self, time: DateTime<Utc>) -> Self {
        self.with(|run| run.fire_at = time)
    }

    /// Sets [`Context::attempt`], and the delivery to the same number.
    pub fn attempt(self, attempt: u32) -> Self {
        self.with(|run| (run.attempt, run.delivery) = (attempt, attempt))
    }

    /// Sets [`Context::shard`] and [`Context::shards`].
    pub fn shard(self, index: u32, total: u32) -> Self {
        self.with(|run| (run.shard, run.shards) = (Some(index), Some(total)))
    }

    /// Sets [`Context::raw_payload`].
    pub fn payload(self, payload: impl Into<Value>) -> Self {
        self.with(|run| run.payload = json(payload))
    }

    /// Sets [`Context::routing_key`].
    pub fn routing_key(self, key: &str) -> Self {
        self.with(|run| run.routing_key = Some(key.into()))
    }

    /// Sets [`Context::tenant`].
    pub fn tenant(self, tenant: &str) -> Self {
        self.with(|run| run.tenant = Some(tenant.into()))
    }

    /// Sets [`Context::priority`].
    pub fn priority(self, priority: i32) -> Self {
        self.with(|run| run.priority = priority)
    }

    /// Sets [`Context::checkpoint`], as if an earlier delivery had saved it. That also gives what the handler saves.
    pub fn checkpoint(self, value: impl Into<Value>) -> Self {
        self.with(|run| run.checkpoint = Some(json(value)))
    }

    /// Sets [`Context::script`].
    pub fn script(self, script: &str) -> Self {
        self.with(|run| run.script = Some(script.into()))
    }

    /// Adds a result for [`Context::parent`]. `job` is `name` or `line/name`.
    pub fn parent(self, job: &str, result: impl Into<Value>) -> Self {
        self.with(|run| drop(run.parents.insert(with_line(run, job), json(result))))
    }

    /// Adds a state for [`Context::parent_state`]. `job` is `name` or `line/name`.
    pub fn parent_state(self, job: &str, state: &str) -> Self {
        self.with(|run| drop(run.parent_states.insert(with_line(run, job), state.into())))
    }

    /// Sets [`Context::workflow_payload`].
    pub fn workflow_payload(self, payload: impl Into<Value>) -> Self {
        self.with(|run| run.workflow_payload = Some(json(payload)))
    }

    /// Makes it a reduce step, whose [`Context::results`] are these.
    pub fn results(mut self, results: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        self.results = results.into_iter().map(json).collect();
        let total = self.results.len() as u32;
        self.with(|run| (run.shard, run.shards) = (None, Some(total)))
    }

    /// The context to pass to the handler. Every call gives the same one.
    pub fn context(&self) -> Context {
        let make = || {
            let mut run = self.run.clone();
            if run.key.is_empty() {
                let occurrence = key::occurrence(&run.line, &run.name, run.fire_at);
                run.key = run.shard.map_or(occurrence.clone(), |index| key::shard(&occurrence, index));
            }
            let event = serde_json::to_string(&RunEvent::from(run.clone())).unwrap_or_default();
            let link = Link::Test(self.results.clone());
            Context::new(run.into(), Origin { event, traceparent: None, worker: "test-worker".into(), link })
        };
        self.context.get_or_init(make).clone()
    }

    /// Tells the handler to stop, through [`Context::cancelled`].
    pub fn stop(&self, reason: StopReason) {
        self.context().0.request_stop(reason);
    }

    /// What the handler has logged.
    pub fn log(&self) -> String {
        lock(&self.context().0.log).text()
    }

    /// What was last passed to [`Context::progress`].
    pub fn progress(&self) -> Option<(u64, u64, String)> {
        lock(&self.context().0.progress).clone()
    }

    /// The handler's name and the payload of each subtask that was emitted.
    pub fn subtasks(&self) -> Vec<(String, Value)> {
        let kept = lock(&self.context().0.emitted).kept.clone().unwrap_or_default();
        let read = |payload: &Json| serde_json::from_str(payload.get()).unwrap_or_default();
        kept.into_iter().map(|subtask| (subtask.handler, read(&subtask.payload))).collect()
    }

    /// What was passed to [`Context::reduce_with`].
    pub fn reduce_handler(&self) -> Option<String> {
        lock(&self.context().0.emitted).reduce.clone()
    }

    fn with(mut self, change: impl FnOnce(&mut Run)) -> Self {
        change(&mut self.run);
        self.context = OnceLock::new();
        self
    }
}

fn with_line(run: &Run, job: &str) -> String {
    if job.contains('/') { job.into() } else { format!("{}/{job}", run.line) }
}

fn json(value: impl Into<Value>) -> Json {
    to_raw_value(&value.into()).unwrap_or_default()
}
