//! An answer from a server that is asked for only on demand, and shared by all who ask within a moment.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, watch};

/// Anyone may call the routes that use this, and however often they do, the servers get one question at a time.
pub(super) struct Recent<T> {
    fresh_for: Duration,
    asking: Arc<Mutex<()>>,
    answer: watch::Sender<Option<(Instant, Arc<T>)>>,
}

impl<T: Send + Sync + 'static> Recent<T> {
    pub(super) fn new(fresh_for: Duration) -> Self {
        Self { fresh_for, asking: Arc::default(), answer: watch::Sender::new(None) }
    }

    /// The last answer, unless the last question failed or the answer is older than `age`.
    pub(super) fn within(&self, age: Duration) -> Option<Arc<T>> {
        self.answer.borrow().as_ref().filter(|(at, _)| at.elapsed() <= age).map(|(_, answer)| answer.clone())
    }

    /// Asks `question` unless the answer is fresh or someone is asking, and waits no longer than `patience` for it.
    pub(super) async fn refresh(&self, patience: Duration, question: impl Future<Output = Option<T>> + Send + 'static) {
        if self.within(self.fresh_for).is_some() {
            return;
        }
        let mut answered = self.answer.subscribe();
        if let Ok(permit) = self.asking.clone().try_lock_owned() {
            let answer = self.answer.clone();
            // In a task, so that a slow answer is still there for the next caller.
            tokio::spawn(async move {
                answer.send_replace(question.await.map(|value| (Instant::now(), Arc::new(value))));
                drop(permit);
            });
        }
        drop(tokio::time::timeout(patience, answered.changed()).await);
    }
}
