//! Errors that say what should happen next.

use std::fmt::Display;
use std::time::Duration;

/// An error that tells Tickline what to do with the run. Any other error fails the attempt, and the job's
/// `max_attempts` and `backoff` decide.
///
/// It keeps its meaning under any number of `anyhow` contexts.
///
/// ```
/// # use std::time::Duration;
/// # use tickline_worker::{Context, Failure};
/// async fn charge(_: Context, cents: i64) -> anyhow::Result<()> {
///     if cents <= 0 {
///         return Err(Failure::permanent("the amount must be positive").into());
///     }
///     Err(Failure::snooze(Duration::from_secs(60)).into())
/// }
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    kind: FailureKind,
    message: String,
}

/// What a [`Failure`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// See [`Failure::permanent`].
    Permanent,
    /// See [`Failure::retry_after`].
    RetryAfter(Duration),
    /// See [`Failure::snooze`].
    Snooze(Duration),
    /// See [`Failure::bad_payload`].
    BadPayload,
    /// See [`Failure::no_handler`].
    NoHandler,
    /// See [`Failure::nothing_to_do`].
    NothingToDo,
}

impl Failure {
    /// Fails the run for good, whatever attempts it has left.
    pub fn permanent(why: impl Display) -> Self {
        Self::new(FailureKind::Permanent, why)
    }

    /// Fails this attempt. If the run has another, it starts after `delay` in place of the job's backoff.
    pub fn retry_after(delay: Duration, why: impl Display) -> Self {
        Self::new(FailureKind::RetryAfter(delay), why)
    }

    /// Has the run delivered again after `delay`. It uses no attempt.
    pub fn snooze(delay: Duration) -> Self {
        Self::new(FailureKind::Snooze(delay), format_args!("snoozed for {delay:?}"))
    }

    /// Fails the run for good, as its payload does not fit the handler.
    pub fn bad_payload(why: impl Display) -> Self {
        Self::new(FailureKind::BadPayload, why)
    }

    /// Lets a [fallback](crate::Worker::fallback) decline a run. It waits for another worker and uses no attempt.
    pub fn no_handler(why: impl Display) -> Self {
        Self::new(FailureKind::NoHandler, why)
    }

    /// Ends the run as `skipped`, with the steps that need its success. It alerts no one.
    ///
    /// The run has no result, and what the handler emitted is dropped. A transaction is rolled back, and no
    /// [store](crate::IdempotencyStore) remembers the run, so the handler looks again if the run is retried.
    pub fn nothing_to_do() -> Self {
        Self::new(FailureKind::NothingToDo, "there was nothing to do")
    }

    /// The failure anywhere among the causes and contexts of `error`.
    pub fn find(error: &anyhow::Error) -> Option<&Self> {
        error.downcast_ref().or_else(|| error.chain().find_map(|cause| cause.downcast_ref()))
    }

    /// What it asks for.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    pub(crate) fn new(kind: FailureKind, why: impl Display) -> Self {
        Self { kind, message: format!("{why:#}") }
    }

    /// Trouble with an idempotency store is not the run's fault, so it uses no attempt.
    pub(crate) fn of_store(why: impl Display) -> Self {
        Self::new(FailureKind::Snooze(Duration::from_secs(2)), format_args!("the idempotency store failed: {why:#}"))
    }
}
