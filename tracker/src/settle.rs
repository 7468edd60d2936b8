//! Draws the consequences of runs' ends.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tickline_schemas::Control;
use tickline_service::records::acknowledged;
use tickline_service::{Context, Lanes, LineTask, RepeatedTask, observe};
use tokio::sync::Notify;

/// For runs that end in other processes: those that end here wake it at once.
const POLL_EVERY: Duration = Duration::from_millis(400);

#[derive(Default)]
pub(crate) struct Poll(Lanes<Settle>);

impl RepeatedTask for Poll {
    const WHAT: &'static str = "looking for runs to settle";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        for line in context.store.lines_to_settle().await? {
            self.0.wake(context, &line);
        }
        Ok(POLL_EVERY)
    }

    fn waker(&self, context: &Context) -> Arc<Notify> {
        context.store.signals.settle.clone()
    }
}

#[derive(Clone, Default)]
struct Settle;

impl LineTask for Settle {
    const WHAT: &'static str = "settling runs";

    async fn run(&mut self, context: &Context, line: &str) -> Result<bool> {
        let settled = context.store.settle(line, context.store.now()).await?;
        observe::changed(&settled.runs);
        if !settled.controls.is_empty() {
            context.spawn("cancelling runs", cancel(context.clone(), line.to_owned(), settled.controls));
        }
        Ok(settled.taken > 0)
    }
}

/// Tries through an outage, so that workers learn of a cancellation before they meet its run.
async fn cancel(context: Context, line: String, controls: Vec<Control>) -> Result<()> {
    let send = || async {
        acknowledged(controls.iter().map(|control| context.send_control(&line, control)).collect::<Result<_>>()?).await
    };
    context.retry_until_stopped("cancelling runs", &line, send).await;
    Ok(())
}
