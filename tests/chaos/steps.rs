//! The part of a handler that works in steps, and saves a checkpoint after each.

use std::time::Duration;

use anyhow::Result;
use tickline_worker::{Context, Failure};

use crate::evidence::Checkpoint;
use crate::job::{Millis, Task, sleep};
use crate::journal::Entry;

const STEP: Millis = 250;

/// Goes on from the run's checkpoint. An attempt that is to fail gets halfway, and leaves the rest to the next.
///
/// Every run reads its checkpoint, so that one which was given another run's shows it.
pub(crate) async fn take(ctx: &Context, task: Task, entry: &Entry<'_>) -> Result<()> {
    let resumed = ctx.checkpoint::<Checkpoint>().map_err(Failure::permanent)?;
    if let Some(checkpoint) = &resumed {
        entry.note("resumed", checkpoint);
    }
    let done = resumed.map_or(0, |checkpoint| checkpoint.step);
    let last = if ctx.attempt() > task.failures { task.steps } else { task.steps / 2 };
    for step in done + 1..=last {
        sleep(STEP).await;
        let checkpoint = Checkpoint { run: ctx.key().to_owned(), delivery: ctx.delivery(), step };
        entry.note("saving", &checkpoint);
        // An outage of Kafka must not use up the run's attempts.
        ctx.save_checkpoint(&checkpoint).await.map_err(|_| Failure::snooze(Duration::from_secs(1)))?;
        entry.note("saved", &checkpoint);
        ctx.progress(u64::from(step), u64::from(task.steps), format!("step {step}"));
    }
    Ok(())
}
