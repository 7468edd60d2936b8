//! Carries out the rows of `tickline_requests`, each line's in their order.

use std::time::Duration;

use anyhow::Result;
use tickline_service::{Context, Lanes, LineTask, RepeatedTask, observe};

const POLL_EVERY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Poll(Lanes<Requests>);

impl RepeatedTask for Poll {
    const WHAT: &'static str = "looking for requests";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        for line in context.store.lines_with_requests().await? {
            self.0.wake(context, &line);
        }
        Ok(POLL_EVERY)
    }
}

#[derive(Clone, Default)]
struct Requests;

impl LineTask for Requests {
    const WHAT: &'static str = "carrying out requests";

    async fn run(&mut self, context: &Context, line: &str) -> Result<bool> {
        let (mut has_changed, mut failure) = (false, None);
        for id in context.store.pending_requests(line).await? {
            // One that keeps failing must not hold up those behind it.
            match context.store.carry_out(id, context.store.now()).await {
                Ok(runs) => {
                    observe::changed(&runs);
                    has_changed |= !runs.is_empty();
                }
                Err(error) => failure = Some(anyhow::Error::new(error).context(format!("request {id}"))),
            }
        }
        failure.map_or(Ok(has_changed), Err)
    }
}
