//! Reads every line's events, and folds each partition's in batches, apart from all others.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tickline_bus::{Partition, Polled, Twin};
use tickline_service::{Context, RepeatedTask, Role};
use tickline_store::BATCH_ROWS;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::fold::{Item, fold};
use crate::precedence::{BUSY_EVENTS, Precedence};

/// Reports wait this long for company, so that a short run's start and end cost one write.
const LINGER: Duration = Duration::from_millis(50);
/// After a batch of [`BUSY_EVENTS`], when fewer and larger transactions matter more than a prompt history.
const BUSY_LINGER: Duration = Duration::from_millis(200);
/// A run's end waits for nothing, since a workflow's next step may wait for it, while ends come no faster than this.
const PROMPT_END_EVERY: Duration = Duration::from_millis(10);
/// So many ends may come at once.
const PROMPT_BURST: u32 = 20;
const BATCH_EVENTS: usize = 16 * BATCH_ROWS;
const BATCH_BYTES: usize = 2 << 20;
/// A partition is paused while it has this much waiting.
const QUEUE_BYTES: usize = 2 * BATCH_BYTES;
const RECORDS_PER_POLL: usize = 1_000;
/// How many partitions are folded at once.
const FOLDS: usize = 4;

/// Tells the intake of new lines.
pub(crate) struct Lines(watch::Sender<Vec<String>>);

impl RepeatedTask for Lines {
    const WHAT: &'static str = "looking for lines";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        let lines = context.store.lines().await?;
        self.0.send_replace(lines.iter().map(|line| context.kafka.topics.events(&line.name)).collect());
        Ok(Duration::from_secs(1))
    }
}

/// One assignment of a partition.
struct Queue {
    life: u64,
    items: VecDeque<Item>,
    bytes: usize,
    /// When the waiting items are folded.
    due: Instant,
    linger: Duration,
    /// Each end moves this on by [`PROMPT_END_EVERY`], so it runs ahead of the clock while they come faster.
    ends_paid_until: Instant,
    is_folding: bool,
    precedence: Precedence,
}

/// What became of a batch.
struct Folded {
    partition: Partition,
    life: u64,
    /// The next offset, unless the process stopped first.
    next: Option<i64>,
    precedence: Precedence,
}

impl Queue {
    fn fold_at(&self) -> Option<Instant> {
        (!self.is_folding && !self.items.is_empty()).then_some(self.due)
    }

    fn push(&mut self, item: Item, now: Instant) {
        if self.items.is_empty() {
            self.due = now + self.linger;
        }
        let (ends, burst) = (item.ends() as u32, PROMPT_END_EVERY * PROMPT_BURST);
        self.ends_paid_until = (self.ends_paid_until.max(now) + PROMPT_END_EVERY * ends).min(now + 2 * burst);
        if ends > 0 && self.ends_paid_until <= now + burst {
            self.due = now;
        }
        self.bytes += item.bytes();
        self.items.push_back(item);
    }

    fn take_batch(&mut self) -> Vec<Item> {
        let (mut batch, mut events, mut bytes) = (Vec::new(), 0, 0);
        while let Some(item) = self.items.pop_front_if(|_| events < BATCH_EVENTS && bytes < BATCH_BYTES) {
            (events, bytes) = (events + item.events(), bytes + item.bytes());
            batch.push(item);
        }
        self.bytes -= bytes;
        self.linger = if events >= BUSY_EVENTS { BUSY_LINGER } else { LINGER };
        batch
    }
}

pub(crate) struct Intake {
    context: Context,
    consumer: Twin,
    topics: watch::Receiver<Vec<String>>,
    queues: HashMap<Partition, Queue>,
    lives: u64,
    folds: JoinSet<Folded>,
    permits: Arc<Semaphore>,
}

impl Intake {
    pub(crate) fn new(context: &Context) -> Result<(Lines, Self)> {
        let (lines, topics) = watch::channel(Vec::new());
        let intake = Self {
            context: context.clone(),
            consumer: Twin::new(&context.kafka, &context.kafka.topics.tracker_group())?,
            topics,
            queues: HashMap::new(),
            lives: 0,
            folds: JoinSet::new(),
            permits: Arc::new(Semaphore::new(FOLDS)),
        };
        Ok((Lines(lines), intake))
    }

    pub(crate) async fn run(mut self) -> Result<()> {
        let (stop, mut deaths) = (self.context.stop.clone(), self.context.twins.join(Role::Tracker));
        loop {
            let next = self.queues.values().filter_map(Queue::fold_at).min();
            tokio::select! {
                () = stop.cancelled() => break,
                Ok(()) = self.topics.changed() => self.consumer.subscribe(&self.topics.borrow_and_update()),
                Some(folded) = self.folds.join_next() => self.finish(folded?),
                Ok(()) = deaths.changed() => self.consumer.stand_in(deaths.borrow_and_update().is_some())?,
                polled = self.consumer.poll(RECORDS_PER_POLL) => self.take(polled?),
                () = tokio::time::sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
            }
            self.start_folds(Instant::now());
        }
        self.start_folds(Instant::now() + BUSY_LINGER);
        while let Some(folded) = self.folds.join_next().await {
            self.finish(folded?);
        }
        self.consumer.close().await;
        Ok(())
    }

    fn take(&mut self, polled: Polled) {
        let records = match polled {
            Polled::Records(records) => records,
            Polled::Revoked(partitions) => return self.queues.retain(|partition, _| !partitions.contains(partition)),
        };
        for record in records {
            let partition = record.partition.clone();
            let queue = self.queues.entry(partition.clone()).or_insert_with(|| {
                self.lives += 1;
                Queue {
                    life: self.lives,
                    items: VecDeque::new(),
                    bytes: 0,
                    due: Instant::now(),
                    linger: LINGER,
                    ends_paid_until: Instant::now(),
                    is_folding: false,
                    precedence: Precedence::default(),
                }
            });
            queue.push(Item::decode(record), Instant::now());
            if queue.bytes >= QUEUE_BYTES {
                self.consumer.pause(&partition);
            }
        }
    }

    fn start_folds(&mut self, now: Instant) {
        for (partition, queue) in
            self.queues.iter_mut().filter(|(_, queue)| queue.fold_at().is_some_and(|at| at <= now))
        {
            let batch = queue.take_batch();
            queue.is_folding = true;
            if queue.bytes < QUEUE_BYTES {
                self.consumer.resume(partition);
            }
            let (context, permits, partition) = (self.context.clone(), self.permits.clone(), partition.clone());
            let (life, mut precedence) = (queue.life, queue.precedence);
            self.folds.spawn(async move {
                if let Some(line) = context.kafka.topics.line_of(&partition.topic) {
                    precedence.give_way(&context, line, batch.iter().map(Item::events).sum()).await;
                }
                let next = fold(&context, &permits, &partition, &batch).await;
                Folded { partition, life, next, precedence }
            });
        }
    }

    fn finish(&mut self, Folded { partition, life, next, precedence }: Folded) {
        let queue = self.queues.get_mut(&partition).filter(|queue| queue.life == life);
        // A fold that was stopped leaves its queue shut, so that nothing behind it is committed.
        if let Some((queue, next)) = queue.zip(next) {
            (queue.is_folding, queue.precedence) = (false, precedence);
            self.consumer.store(&partition, next);
        }
    }
}
