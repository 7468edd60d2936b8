//! Carries out the rows of `tickline_requests`.

use std::time::Duration;

use anyhow::Result;
use tickline_service::{Context, RepeatedTask, observe};

const POLL_EVERY: Duration = Duration::from_millis(250);

pub(crate) struct Requests;

impl RepeatedTask for Requests {
    const WHAT: &'static str = "carrying out requests";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        let (mut rest, mut failure) = (POLL_EVERY, None);
        for id in context.store.pending_requests().await? {
            // One that keeps failing must not hold up those behind it.
            match context.store.carry_out(id, context.store.now()).await {
                Ok(runs) if runs.is_empty() => {}
                Ok(runs) => {
                    observe::changed(&runs);
                    context.signals.admit.notify_one();
                    context.signals.settle.notify_one();
                    rest = Duration::ZERO;
                }
                Err(error) => failure = Some(anyhow::Error::new(error).context(format!("request {id}"))),
            }
        }
        failure.map_or(Ok(rest), Err)
    }
}
