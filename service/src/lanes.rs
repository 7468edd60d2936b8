//! Gives each line a task of its own, and serves a few at a time, so that none waits for another's backlog.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::{Notify, Semaphore};

use crate::{Context, FailureStreak};

/// How many lines one kind of work serves at once. The others queue, first come first served.
const LINES_AT_ONCE: usize = 3;

/// One bounded round of some work for one line. Each line gets a clone, which keeps its state.
pub trait LineTask: Clone + Send + 'static {
    /// What it does, for the log: "planning jobs".
    const WHAT: &'static str;

    /// Returns whether another round would find work now.
    fn run(&mut self, context: &Context, line: &str) -> impl Future<Output = Result<bool>> + Send;
}

/// The tasks of one kind of work.
pub struct Lanes<T> {
    blank: T,
    permits: Arc<Semaphore>,
    wakers: HashMap<String, Arc<Notify>>,
}

impl<T: LineTask + Default> Default for Lanes<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: LineTask> Lanes<T> {
    pub fn new(blank: T) -> Self {
        Self { blank, permits: Arc::new(Semaphore::new(LINES_AT_ONCE)), wakers: HashMap::new() }
    }

    /// Has the line's task run until it finds no more work. After an error it waits to be woken again.
    pub fn wake(&mut self, context: &Context, line: &str) {
        if !self.wakers.contains_key(line) {
            let waker = Arc::new(Notify::new());
            let lane = serve(context.clone(), line.to_owned(), self.blank.clone(), waker.clone(), self.permits.clone());
            context.spawn(T::WHAT, lane);
            self.wakers.insert(line.to_owned(), waker);
        }
        self.wakers[line].notify_one();
    }
}

async fn serve<T: LineTask>(
    context: Context,
    line: String,
    mut task: T,
    waker: Arc<Notify>,
    permits: Arc<Semaphore>,
) -> Result<()> {
    let mut streak = FailureStreak::new(T::WHAT, &line);
    while context.stop.run_until_cancelled(waker.notified()).await.is_some() {
        let permit = permits.acquire().await?;
        let outcome = task.run(&context, &line).await;
        drop(permit);
        match streak.check(outcome) {
            Ok(true) => waker.notify_one(),
            Ok(false) => {}
            Err(pause) => drop(context.sleep(pause).await),
        }
    }
    Ok(())
}
