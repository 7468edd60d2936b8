//! Publishes runs that have passed the gate, each at its time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tickline_core::Time;
use tickline_core::gate::PUBLISH_WITHIN;
use tickline_schemas::Delivery;
use tickline_service::Context;
use tickline_service::records::Parcel;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::dealer::Dealer;
use crate::receipts::{self, Receipt};

/// After so many records the releaser lets other tasks run, and looks for earlier runs.
const RECORDS_PER_ROUND: usize = 500;
/// The producer copies what it is given. So after this much at a stretch, it gets up to this long to send it.
const BYTES_AT_A_STRETCH: (usize, Duration) = (16 << 20, Duration::from_millis(250));
/// How often a run's time to be published is renewed, before it is left for the tracker to take back.
const RENEWALS: u32 = 3;

/// Where a line's runs go.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Outlet {
    line: String,
    topic: String,
    partitions: u32,
    tracked: bool,
}

impl Outlet {
    /// Fails while the line's topic is missing or out of this process's reach, so that no run is released into nothing.
    pub(crate) async fn of(context: &Context, line: &str) -> Result<Self> {
        let topic = context.kafka.topics.runs(line);
        let partitions = context.publisher.reachable_partitions(&topic).await?.max(1);
        Ok(Self { line: line.to_owned(), topic, partitions, tracked: true })
    }

    pub(crate) fn tracked(self, tracked: bool) -> Arc<Self> {
        Arc::new(Self { tracked, ..self })
    }
}

/// A run that this process, and no other, must publish. It sorts by its parcel.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Gated {
    parcel: Parcel,
    outlet: Arc<Outlet>,
    gated_at: Time,
    renewals: u32,
}

/// A handle on the releasing task, which ends when every handle is gone and it has published all that it holds.
#[derive(Clone)]
pub(crate) struct Releaser(mpsc::UnboundedSender<Vec<Gated>>);

impl Releaser {
    pub(crate) fn start(context: &Context) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        context.spawn("releasing runs", run(context.clone(), receiver));
        Self(sender)
    }

    /// Bounded by the gate, which lets nothing through more than two seconds ahead.
    pub(crate) fn release(&self, outlet: Arc<Outlet>, parcels: Vec<Parcel>, gated_at: Time) {
        let batch = parcels.into_iter().map(|parcel| Gated { outlet: outlet.clone(), parcel, gated_at, renewals: 0 });
        // If the task has died the process is stopping, and the tracker takes these runs back.
        let _ = self.0.send(batch.collect());
    }
}

async fn run(context: Context, mut batches: mpsc::UnboundedReceiver<Vec<Gated>>) -> Result<()> {
    let (mut waiting, mut is_open) = (BinaryHeap::<Reverse<Gated>>::new(), true);
    let (mut dealer, mut renewing) = (Dealer::default(), JoinSet::<Vec<Gated>>::new());
    let (mut is_behind, mut bytes) = (false, 0);
    while is_open || !waiting.is_empty() || !renewing.is_empty() {
        let rest = waiting.peek().map_or(Duration::MAX, |first| context.store.time_until(first.0.parcel.release_at));
        tokio::select! {
            biased;
            batch = batches.recv(), if is_open => match batch {
                Some(batch) => waiting.extend(batch.into_iter().map(Reverse)),
                None => is_open = false,
            },
            Some(renewed) = renewing.join_next() => waiting.extend(renewed?.into_iter().map(Reverse)),
            () = tokio::task::yield_now(), if rest.is_zero() && (is_behind || dealer.pause(Instant::now()).is_zero()) => {}
            () = tokio::time::sleep(rest.clamp(dealer.pause(Instant::now()), Duration::from_secs(1))) => {}
        }
        let (now, mut published, mut late) = (context.store.now(), Vec::new(), Vec::new());
        for index in 1..=RECORDS_PER_ROUND {
            is_behind = index == RECORDS_PER_ROUND;
            let is_due = waiting.peek().is_some_and(|first| first.0.parcel.release_at <= now);
            let Some(Reverse(gated)) = is_due.then(|| waiting.pop()).flatten() else { break };
            if bytes > BYTES_AT_A_STRETCH.0 {
                bytes = 0;
                let _ = tokio::time::timeout(BYTES_AT_A_STRETCH.1, context.publisher.flush()).await;
            }
            bytes += gated.parcel.value.len();
            // Read anew for each, as the process may be frozen at any instant.
            if context.store.now() > gated.parcel.release_at.max(gated.gated_at) + PUBLISH_WITHIN {
                late.push(gated);
                continue;
            }
            let Gated { outlet, mut parcel, .. } = gated;
            parcel.partition = parcel.partition.filter(|partition| *partition < outlet.partitions);
            tracing::debug!(run.key = parcel.key, delivery = parcel.delivery, "run released");
            let delivery = parcel.delivery();
            let partition = dealer.next(&outlet.line, outlet.partitions, Instant::now());
            let sent = context.publisher.send(parcel.released(outlet.topic.clone(), partition, outlet.tracked));
            published.push(Receipt { delivery, sent, ends_in_kafka: !outlet.tracked });
        }
        if !is_behind {
            bytes = 0;
        }
        if !late.is_empty() {
            renewing.spawn(renew(context.clone(), late));
        }
        receipts::follow(&context, published);
    }
    Ok(())
}

/// Returns the runs that may still be published. Were they just dropped, a database that takes seconds over a full
/// batch would release and take back the same backlog for ever.
async fn renew(context: Context, mut late: Vec<Gated>) -> Vec<Gated> {
    let (count, now) = (late.len(), context.store.now());
    late.retain(|gated| gated.renewals < RENEWALS);
    let deliveries: HashSet<Delivery> = late.iter().map(|gated| gated.parcel.delivery()).collect();
    let kept = context.store.renew_release(&deliveries, now).await;
    let kept = kept.inspect_err(|error| tracing::debug!(%error, "cannot renew a release")).unwrap_or_default();
    late.retain(|gated| kept.contains(&gated.parcel.delivery()));
    if late.len() < count {
        tracing::warn!(runs = count - late.len(), "too late to publish these runs; the tracker will take them back");
    }
    late.into_iter().map(|gated| Gated { gated_at: now, renewals: gated.renewals + 1, ..gated }).collect()
}
