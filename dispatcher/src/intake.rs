//! Reads the delay buckets, and moves each record on: to a shorter bucket, or through the timer to the gate.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tickline_bus::{Polled, Record, Twin};
use tickline_core::bucket::TIMER_WINDOW;
use tickline_schemas::Undecodable;
use tickline_service::records::{acknowledged, delay_topics, undecodable};
use tickline_service::{Context, FailureStreak, Role, observe};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::buckets::{Buckets, Entry, Origin, decode};
use crate::gate;
use crate::release::Releaser;
use crate::timer::{Timer, weight};

/// Reading stops while the timer and the records on their way to other buckets weigh this much.
const MAX_BYTES: usize = 112 << 20;
const RECORDS_PER_POLL: usize = 1_000;
/// How many transactions are at the gate at once.
const GATES: usize = 4;

/// What a task in the background has done.
enum Done {
    /// These records are in their next bucket, or set aside.
    Moved { origins: Vec<Origin>, bytes: usize },
    /// `left` is what could not reach the gate.
    Gated { line: String, origins: Vec<Origin>, left: Vec<Entry>, streak: FailureStreak },
}

pub(crate) struct Intake {
    context: Context,
    consumer: Twin,
    buckets: Buckets,
    timer: Timer,
    releaser: Releaser,
    tasks: JoinSet<Done>,
    moving_bytes: usize,
    gates: Arc<Semaphore>,
    streaks: HashMap<String, FailureStreak>,
}

impl Intake {
    pub(crate) fn new(context: &Context, releaser: Releaser) -> Result<Self> {
        let mut consumer = Twin::new(&context.kafka, &context.kafka.topics.dispatcher_group())?;
        consumer.subscribe(&delay_topics(&context.kafka.topics).into_iter().map(|spec| spec.name).collect::<Vec<_>>());
        Ok(Self {
            context: context.clone(),
            consumer,
            buckets: Buckets::default(),
            timer: Timer::new(),
            releaser,
            tasks: JoinSet::new(),
            moving_bytes: 0,
            gates: Arc::new(Semaphore::new(GATES)),
            streaks: HashMap::new(),
        })
    }

    pub(crate) async fn run(mut self) -> Result<()> {
        let context = self.context.clone();
        let mut deaths = context.twins.join(Role::Dispatcher);
        loop {
            let next = self.timer.next_gate().into_iter().chain(self.buckets.next_wake()).min();
            // Capped, as the database's clock may be set meanwhile.
            let rest = next.map_or(Duration::MAX, |at| context.store.time_until(at)).min(Duration::from_secs(1));
            tokio::select! {
                () = context.stop.cancelled() => break,
                Some(done) = self.tasks.join_next() => self.finish(done?),
                Ok(()) = deaths.changed() => self.consumer.stand_in(deaths.borrow_and_update().is_some())?,
                polled = self.consumer.poll(RECORDS_PER_POLL) => match polled? {
                    Polled::Records(records) => self.take(records),
                    Polled::Revoked(partitions) => {
                        self.buckets.revoke(&partitions);
                        self.timer.retain(|entry| self.buckets.owns(&entry.origin));
                    }
                },
                () = tokio::time::sleep(rest) => {}
            }
            let awake = self.buckets.wake(&mut self.consumer, context.store.now());
            self.route(awake);
            self.open_gates();
            observe::metrics::timer_depth(self.timer.depth());
            self.consumer.set_all_paused(self.timer.bytes() + self.moving_bytes >= MAX_BYTES);
        }
        // What has passed the gate is this process's to publish; the rest goes to the others by its offsets.
        while let Some(done) = self.tasks.join_next().await {
            self.finish(done?);
        }
        self.consumer.close().await;
        Ok(())
    }

    fn take(&mut self, records: Vec<Record>) {
        let now = self.context.store.now();
        let (mut awake, mut broken) = (Vec::new(), Vec::new());
        for mut record in records {
            let origin = self.buckets.open(&record);
            match decode(&mut record, origin.clone()) {
                Ok(entry) => awake.extend(self.buckets.hold(entry, &mut self.consumer, now)),
                Err(error) => broken.push((origin, undecodable(&record, &error))),
            }
        }
        self.route(awake);
        if !broken.is_empty() {
            let (origins, records): (Vec<Origin>, Vec<Undecodable>) = broken.into_iter().unzip();
            let (context, bytes) = (self.context.clone(), records.iter().map(|record| record.value.len()).sum());
            self.moving_bytes += bytes;
            self.tasks.spawn(async move {
                let kept = context.set_aside(&records).await;
                Done::Moved { origins: if kept { origins } else { Vec::new() }, bytes }
            });
        }
    }

    fn route(&mut self, awake: Vec<Entry>) {
        let now = self.context.store.now();
        let (mut origins, mut sent, mut bytes) = (Vec::new(), Vec::new(), 0);
        for entry in awake {
            let is_near = entry.parcel.release_at <= now + TIMER_WINDOW;
            if is_near && self.timer.has_room(&entry.line) {
                self.timer.add(entry);
            } else if is_near {
                // It stays `sent`, and the scanner sends it again.
                origins.push(entry.origin);
            } else {
                observe::spans::waited(&entry.parcel, &entry.origin.partition, entry.wake_at, now);
                bytes += weight(&entry.parcel);
                origins.push(entry.origin);
                sent.push(self.context.publisher.send(entry.parcel.delayed(&self.context.kafka.topics, now)));
            }
        }
        if !origins.is_empty() {
            self.moving_bytes += bytes;
            self.tasks.spawn(async move {
                if let Err(error) = acknowledged(sent).await {
                    tracing::debug!(%error, "runs did not reach their next bucket; the scanner will send them again");
                }
                Done::Moved { origins, bytes }
            });
        }
    }

    fn open_gates(&mut self) {
        for mut batch in self.timer.due_batches(self.context.store.now()) {
            let line = batch.line.clone();
            let mut streak =
                self.streaks.remove(&line).unwrap_or_else(|| FailureStreak::new("passing the gate", &line));
            let (context, releaser, gates) = (self.context.clone(), self.releaser.clone(), self.gates.clone());
            self.tasks.spawn(async move {
                let (origins, outcome) = gate::take_through(&context, &gates, &releaser, &mut batch).await;
                if let Err(pause) = streak.check(outcome) {
                    context.sleep(pause).await;
                }
                Done::Gated { line, origins, left: batch.entries, streak }
            });
        }
    }

    fn finish(&mut self, done: Done) {
        match done {
            Done::Moved { origins, bytes } => {
                self.moving_bytes -= bytes;
                self.buckets.finish(origins, &mut self.consumer);
            }
            Done::Gated { line, origins, left, streak } => {
                self.buckets.finish(origins, &mut self.consumer);
                left.into_iter()
                    .filter(|entry| self.buckets.owns(&entry.origin))
                    .for_each(|entry| self.timer.add(entry));
                self.timer.reopen(&line);
                self.streaks.insert(line, streak);
            }
        }
    }
}
