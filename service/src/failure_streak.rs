//! Logs an outage once, and not at every try.

use std::time::{Duration, Instant};

use crate::Context;

/// A hiccup shorter than this, such as a deadlock or a topic that is just being made, is no news.
const QUIET_FOR: Duration = Duration::from_secs(2);
const REMIND_EVERY: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// The failures in a row of one kind of work.
#[derive(Debug)]
pub struct FailureStreak {
    what: &'static str,
    line: Option<String>,
    since: Option<Instant>,
    logged: Option<Instant>,
}

impl FailureStreak {
    /// `line` is empty for work that is not one line's.
    pub fn new(what: &'static str, line: &str) -> Self {
        Self { what, line: (!line.is_empty()).then(|| line.to_owned()), since: None, logged: None }
    }

    /// Returns a success as it is, and for a failure the pause before the next try.
    pub fn check<T>(&mut self, outcome: anyhow::Result<T>) -> Result<T, Duration> {
        let (what, line) = (self.what, self.line.as_deref());
        let error = match outcome {
            Ok(value) => {
                self.since = None;
                if self.logged.take().is_some() {
                    tracing::info!(line, "{what} works again");
                }
                return Ok(value);
            }
            Err(error) => error,
        };
        let lasted = self.since.get_or_insert_with(Instant::now).elapsed();
        if lasted >= QUIET_FOR && self.logged.is_none_or(|at| at.elapsed() >= REMIND_EVERY) {
            self.logged = Some(Instant::now());
            tracing::warn!(line, error = format!("{error:#}"), "{what} is failing, and is being tried again");
        } else {
            tracing::debug!(line, error = format!("{error:#}"), "{what} failed");
        }
        Err((lasted / 4).clamp(Duration::from_millis(20), LONGEST_PAUSE))
    }
}

impl Context {
    /// Tries `work` through any outage. `None` if the process stopped first.
    pub async fn retry_until_stopped<T, E: Into<anyhow::Error>, F: Future<Output = Result<T, E>>>(
        &self,
        what: &'static str,
        line: &str,
        mut work: impl FnMut() -> F,
    ) -> Option<T> {
        let mut streak = FailureStreak::new(what, line);
        loop {
            let outcome = work().await.map_err(Into::into);
            match streak.check(outcome) {
                Ok(value) => return Some(value),
                Err(pause) => self.sleep(pause).await.then_some(())?,
            }
        }
    }
}
