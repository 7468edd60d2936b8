//! Notices silent workers and lost runs, and sends the markers that tell how far the tracker has read.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::Result;
use tickline_bus::{Outgoing, Route};
use tickline_core::Time;
use tickline_core::gate::LOST_AFTER;
use tickline_core::vocabulary::State;
use tickline_schemas::{Marker, Report};
use tickline_service::records::acknowledged;
use tickline_service::{Context, Lanes, LineTask, RepeatedTask, observe};
use tickline_store::BATCH_ROWS;
use tokio::task::JoinHandle;

const ROUND: Duration = Duration::from_millis(500);
/// No worker's grace period is shorter, so a younger claim needs no look.
const YOUNG: chrono::TimeDelta = chrono::TimeDelta::seconds(1);

#[derive(Default)]
pub(crate) struct Watchdog {
    /// One at a time for each line, so that an outage leaves a gap between markers and not a queue of them.
    markers: HashMap<String, JoinHandle<Result<()>>>,
    silent: Lanes<Silent>,
    unclaimed: Lanes<Unclaimed>,
}

impl RepeatedTask for Watchdog {
    const WHAT: &'static str = "watching workers";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        let now = context.store.now();
        let mut doubtful: BTreeSet<String> = context.store.lines_with_silent_workers(now).await?.into_iter().collect();
        let mut active = doubtful.clone();
        let out = [State::Released, State::Queued, State::Running, State::Joining];
        for (line, state, since) in context.store.lines_with(&out).await? {
            let age = since.map(|since| now - since).unwrap_or_default();
            if state == State::Released && age > LOST_AFTER {
                self.unclaimed.wake(context, &line);
            } else if state.is_held() && age > YOUNG {
                doubtful.insert(line.clone());
            }
            active.insert(line);
        }
        for line in &doubtful {
            self.silent.wake(context, line);
        }
        self.markers.retain(|_, sending| !sending.is_finished());
        for line in active {
            self.markers.entry(line.clone()).or_insert_with(|| tokio::spawn(send_markers(context.clone(), line)));
        }
        Ok(ROUND)
    }
}

async fn send_markers(context: Context, line: String) -> Result<()> {
    let topic = context.kafka.topics.events(&line);
    let partitions = context.publisher.partitions(&topic).await?;
    let marker = Marker { at: context.store.now(), partitions };
    let value = serde_json::to_vec(&Report { marker: Some(marker), ..Report::default() })?;
    let record = |index: u32| {
        let route = Route::Partition(index.cast_signed());
        Outgoing { topic: topic.clone(), key: None, route, value: value.clone(), headers: Vec::new() }
    };
    acknowledged((0..partitions).map(|index| context.publisher.send(record(index))).collect()).await
}

#[derive(Clone, Default)]
struct Silent;

impl LineTask for Silent {
    const WHAT: &'static str = "taking runs back from silent workers";

    async fn run(&mut self, context: &Context, line: &str) -> Result<bool> {
        let (workers, runs) = context.store.take_back_from_silent(line, context.store.now()).await?;
        observe::metrics::workers_lost(line, workers.len());
        for worker in workers {
            tracing::warn!(line, worker, "worker went silent");
        }
        observe::changed(&runs);
        Ok(false)
    }
}

/// Finds released runs that Kafka lost, or that a dying dispatcher never published.
///
/// It notes where the line's topic ends. Once the workers have passed that point and their reports are in, whatever
/// was released well before and is still unclaimed is not coming.
#[derive(Clone, Default)]
struct Unclaimed {
    checkpoint: Option<Checkpoint>,
    expiry_cursor: Option<(Time, String)>,
}

#[derive(Clone)]
struct Checkpoint {
    released_before: Time,
    ends: Vec<i64>,
    passed_at: Option<Time>,
}

impl LineTask for Unclaimed {
    const WHAT: &'static str = "looking for lost runs";

    async fn run(&mut self, context: &Context, line: &str) -> Result<bool> {
        let store = &context.store;
        observe::changed(&store.expire_unclaimed(line, &mut self.expiry_cursor, store.now()).await?);
        let checkpoint = match self.checkpoint.take() {
            Some(passed) if passed.passed_at.is_some() => passed,
            earlier => follow(context, line, earlier).await?,
        };
        let seen_until = store.seen_until(line).await?;
        if checkpoint.passed_at.is_none_or(|at| seen_until < at) {
            self.checkpoint = Some(checkpoint);
            return Ok(false);
        }
        let runs = store.take_back_unclaimed(line, checkpoint.released_before, store.now()).await?;
        observe::changed(&runs);
        self.checkpoint = (runs.len() == BATCH_ROWS).then_some(checkpoint);
        Ok(self.checkpoint.is_some())
    }
}

/// Keeps `earlier` unless the topic has been made again since, and notes whether the workers have passed it.
async fn follow(context: &Context, line: &str, earlier: Option<Checkpoint>) -> Result<Checkpoint> {
    let (topic, group) = (context.kafka.topics.runs(line), context.kafka.topics.worker_group(line));
    let released_before = context.store.now() - LOST_AFTER;
    let ends = context.cluster.end_offsets(&topic).await?;
    let reaches = |offsets: &[i64], ends: &[i64]| {
        offsets.len() >= ends.len() && offsets.iter().zip(ends).all(|(at, end)| at >= end)
    };
    let earlier = earlier.filter(|earlier| reaches(&ends, &earlier.ends));
    let mut checkpoint = earlier.unwrap_or(Checkpoint { released_before, ends, passed_at: None });
    // With no results to wait for, a run that is not recorded as delivered by now never will be.
    let is_tracked = context.store.lines().await?.iter().all(|own| own.name != line || own.track_results);
    if !is_tracked || reaches(&context.cluster.group_offsets(&group, &topic).await?, &checkpoint.ends) {
        checkpoint.passed_at = Some(context.store.now());
    }
    Ok(checkpoint)
}
