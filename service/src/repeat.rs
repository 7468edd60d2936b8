//! A service is a few tasks, each repeated by the same loop.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Notify;

use crate::{Context, FailureStreak};

/// One round of some work.
pub trait RepeatedTask: Send + 'static {
    /// What it does, for the log: "planning jobs".
    const WHAT: &'static str;

    /// Returns how long to rest. An error is taken for an outage: the task is tried again.
    fn run(&mut self, context: &Context) -> impl Future<Output = Result<Duration>> + Send;

    /// What cuts a rest short.
    fn waker(&self, _context: &Context) -> Arc<Notify> {
        Arc::default()
    }
}

impl Context {
    /// Repeats `task` until the process stops. A round is never cut off.
    pub fn repeat<T: RepeatedTask>(&self, mut task: T) {
        let context = self.clone();
        self.spawn(T::WHAT, async move {
            let (mut streak, waker) = (FailureStreak::new(T::WHAT, ""), task.waker(&context));
            while !context.stop.is_cancelled() {
                match streak.check(task.run(&context).await) {
                    Ok(rest) if rest.is_zero() => {}
                    Ok(rest) => tokio::select! {
                        _ = context.sleep(rest) => {}
                        () = waker.notified() => {}
                    },
                    Err(pause) => drop(context.sleep(pause).await),
                }
            }
            Ok(())
        });
    }
}
