//! One handler's life, on the user's runtime.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use opentelemetry::context::FutureExt as _;
use tickline_schemas::{Json, Outcome};
use tokio::time::timeout;
use tracing::Instrument;

use crate::context::check_handler_name;
use crate::handler::Call;
use crate::idempotency::AnyStore;
use crate::inbox::{Inbox, Message};
use crate::protocol::{Ending, RunId};
use crate::telemetry::Telemetry;
use crate::{Completion, Context, Failure, FailureKind, StopReason, lock};

const PUT_TIMEOUT: Duration = Duration::from_secs(5);

fn failed(error: &anyhow::Error) -> Ending {
    let (outcome, retry_after) = match Failure::find(error).map(Failure::kind) {
        None => (Outcome::Failed, None),
        Some(FailureKind::Permanent) => (Outcome::FailedPermanently, None),
        Some(FailureKind::RetryAfter(delay)) => (Outcome::Failed, Some(delay)),
        Some(FailureKind::Snooze(delay)) => (Outcome::Snoozed, Some(delay)),
        Some(FailureKind::BadPayload) => (Outcome::BadPayload, None),
        Some(FailureKind::NoHandler) => (Outcome::NoHandler, None),
        Some(FailureKind::NothingToDo) => return Ending { nothing_to_do: true, ..Ending::of(Outcome::Succeeded) },
    };
    Ending { retry_after, ..Ending::because(outcome, format!("{error:#}")) }
}

pub(crate) struct Execution {
    pub(crate) context: Context,
    pub(crate) call: Call,
    pub(crate) cleanup_time: Duration,
    pub(crate) store: Arc<dyn AnyStore>,
}

impl Execution {
    /// The task to spawn. The worker hears of its end, even if it is never polled.
    pub(crate) fn into_task(
        self,
        id: RunId,
        inbox: Inbox,
        telemetry: Arc<Telemetry>,
    ) -> impl Future<Output = ()> + Send {
        let processing = telemetry.start(&self.context);
        let trace = processing.context.clone();
        let run = &self.context.0.run;
        let span = tracing::info_span!(
            "run",
            run.key = run.key,
            run.handler = run.handler,
            run.attempt = run.attempt,
            run.delivery = run.delivery,
            traceparent = self.context.traceparent(),
        );
        let farewell = Farewell { id, inbox, ending: None };
        let task = async move {
            let ending = AssertUnwindSafe(self.run()).catch_unwind().await.unwrap_or_else(|panic| {
                Ending::because(Outcome::Panicked, format!("the handler panicked: {}", panic_text(&*panic)))
            });
            processing.end(&ending);
            farewell.say(ending);
        };
        task.with_context(trace).instrument(span)
    }

    async fn run(self) -> Ending {
        let Self { context, call, cleanup_time, store } = self;
        let shared = &context.0;
        if let Some(reason) = shared.reason() {
            return Ending::stopped(reason, &shared.run);
        }
        let returned = {
            let mut work = pin!(async {
                match store.find(context.key()).await.map_err(Failure::of_store)? {
                    Some(completion) => completion.replay(&context).await,
                    None => call(context.clone()).await,
                }
            });
            tokio::select! {
                biased;
                returned = &mut work => Some(returned),
                () = shared.stop.cancelled() => match shared.needs_cleanup_time() {
                    true => timeout(cleanup_time, work).await.ok(),
                    false => None,
                },
            }
        };
        match (returned, shared.reason()) {
            (Some(Ok(result)), _) if shared.trusts_success() => succeed(&context, &*store, result).await,
            (Some(Err(error)), None) => failed(&error),
            (_, reason) => Ending::stopped(reason.unwrap_or(StopReason::Cancelled), &shared.run),
        }
    }
}

async fn succeed(context: &Context, store: &dyn AnyStore, result: Option<Json>) -> Ending {
    if let Some(Err(why)) = lock(&context.0.emitted).reduce.as_deref().map(check_handler_name) {
        return Ending::because(Outcome::FailedPermanently, format!("cannot reduce: {why}"));
    }
    if let Some(completion) = Completion::take_from(context, result.clone()) {
        let kept = timeout(PUT_TIMEOUT, store.keep(context.key(), completion)).await;
        if let Err(error) = kept.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            tracing::warn!(error = format!("{error:#}"), "the idempotency store did not keep this success");
        }
    }
    Ending { result, ..Ending::of(Outcome::Succeeded) }
}

pub(crate) fn panic_text(panic: &(dyn Any + Send)) -> &str {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    owned.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("with no message")
}

struct Farewell {
    id: RunId,
    inbox: Inbox,
    ending: Option<Ending>,
}

impl Farewell {
    fn say(mut self, ending: Ending) {
        self.ending = Some(ending);
    }
}

impl Drop for Farewell {
    fn drop(&mut self) {
        let dropped = || Ending::because(Outcome::Returned, "the handler's runtime shut down");
        let _ = self.inbox.send(Message::Ended(self.id, self.ending.take().unwrap_or_else(dropped)));
    }
}
