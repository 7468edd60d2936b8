//! Takes a batch of one line's runs through the gate, and on to the releaser.

use std::collections::HashSet;

use anyhow::Result;
use tickline_core::Time;
use tickline_core::bucket::TIMER_WINDOW;
use tickline_schemas::Delivery;
use tickline_service::{Context, observe};
use tickline_store::{BATCH_ROWS, Gated, Traffic};
use tokio::sync::Semaphore;

use crate::buckets::{Entry, Origin};
use crate::release::{Outlet, Releaser};
use crate::timer::Batch;

/// Returns where the records came from that are done with. What could not reach the gate stays in `batch`.
pub(crate) async fn take_through(
    context: &Context,
    permits: &Semaphore,
    releaser: &Releaser,
    batch: &mut Batch,
) -> (Vec<Origin>, Result<()>) {
    let (line, traffic, batch) = (batch.line.as_str(), batch.traffic, &mut batch.entries);
    let outlet = match Outlet::of(context, line).await {
        Ok(outlet) => outlet,
        // They stay `sent`, and the scanner sends them again. Kept here, they would fill every line's timer.
        Err(error) if batch.iter().all(|entry| entry.parcel.release_at + TIMER_WINDOW < context.store.now()) => {
            tracing::warn!(line, error = format!("{error:#}"), "runs cannot be released");
            return (batch.drain(..).map(|entry| entry.origin).collect(), Ok(()));
        }
        Err(error) => return (Vec::new(), Err(error)),
    };
    // A large batch goes in two transactions at once, so that MySQL works on one while the other is read or flushed.
    let second = batch.split_off(if batch.len() > BATCH_ROWS { batch.len() / 2 } else { batch.len() });
    let first = std::mem::take(batch);
    let answers =
        tokio::join!(offer(context, permits, line, &first, traffic), offer(context, permits, line, &second, traffic));
    let (mut origins, mut outcome) = (Vec::new(), Ok(()));
    for (mut half, answer) in [(first, answers.0), (second, answers.1)] {
        match answer {
            Ok(_) if half.is_empty() => {}
            Ok((gated, at)) => {
                origins.extend(half.iter().map(|entry| entry.origin.clone()));
                hand_on(releaser, outlet.clone(), half, gated, at);
            }
            Err(error) => {
                batch.append(&mut half);
                outcome = Err(error);
            }
        }
    }
    (origins, outcome)
}

/// What the gate decided, and when.
async fn offer(
    context: &Context,
    permits: &Semaphore,
    line: &str,
    entries: &[Entry],
    traffic: Traffic,
) -> Result<(Gated, Time)> {
    if entries.is_empty() {
        return Ok(Default::default());
    }
    let offered: Vec<Delivery> = entries.iter().map(|entry| entry.parcel.delivery()).collect();
    let _permit = permits.acquire().await?;
    let now = context.store.now();
    Ok((context.store.release_at_gate(line, &offered, traffic, now).await?, now))
}

fn hand_on(releaser: &Releaser, outlet: Outlet, entries: Vec<Entry>, gated: Gated, at: Time) {
    entries.iter().for_each(|entry| observe::spans::gated(&entry.parcel, &entry.origin.partition, entry.wake_at, at));
    observe::changed(&gated.stopped);
    // Removed as they are found: a run that was sent again can be in the batch twice.
    let mut released: HashSet<Delivery> = gated.released.into_iter().collect();
    let own = entries.into_iter().map(|entry| entry.parcel).filter(|parcel| released.remove(&parcel.delivery()));
    releaser.release(outlet.tracked(gated.tracked), own.collect(), at);
}
