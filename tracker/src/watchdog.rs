//! Notices silent workers and lost runs, and sends the markers that tell how far the tracker has read.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::Result;
use tickline_bus::Outgoing;
use tickline_core::Time;
use tickline_core::gate::{self, LOST_AFTER};
use tickline_core::vocabulary::State;
use tickline_schemas::{Marker, Report};
use tickline_service::records::acknowledged;
use tickline_service::{Context, Lanes, LineTask, RepeatedTask, Role, observe};
use tickline_store::BATCH_ROWS;
use tokio::task::JoinHandle;

use crate::rotation::Pace;

const ROUND: Duration = Duration::from_millis(500);
/// While the runs that a dead dispatcher had released are being looked for.
const URGENT_ROUND: Duration = Duration::from_millis(250);
const IDLE_ROUND: Duration = Duration::from_secs(1);
/// No worker's grace period is shorter, so a younger claim needs no look.
const YOUNG: chrono::TimeDelta = chrono::TimeDelta::seconds(1);

/// For lines whose workers hold runs or have just been given some. A gap of 4 s between markers is taken for an outage.
const MOVING: Pace = Pace { lines_per_round: 16, longest_wait: 4 };
/// For lines whose runs only lie unclaimed. After 20 s with no marker, `why` says that no tracker runs.
const STALLED: Pace = Pace { lines_per_round: 16, longest_wait: 32 };
/// A look for lost runs may cost a connection to Kafka. It is less urgent where no worker is known to wait for them.
const WITH_WORKERS: Pace = Pace { lines_per_round: 8, longest_wait: 1024 };
const WITHOUT_WORKERS: Pace = Pace { lines_per_round: 2, longest_wait: 1024 };
/// How a look for lost runs waits for its own marker, since the line's next look may be minutes away.
const MARKER_POLLS: (usize, Duration) = (8, Duration::from_millis(125));

#[derive(Default)]
pub(crate) struct Watchdog {
    round: usize,
    /// One at a time for each line, so that an outage leaves a gap between markers and not a queue of them.
    markers: HashMap<String, JoinHandle<Result<()>>>,
    silent: Lanes<Silent>,
    expired: Lanes<Expired>,
    lost: Lanes<Lost>,
}

impl RepeatedTask for Watchdog {
    const WHAT: &'static str = "watching workers";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        let (store, round) = (&context.store, self.round);
        let now = store.now();
        let workers = store.lines_with_workers(now).await?;
        let mut doubtful: BTreeSet<String> =
            workers.iter().filter(|of| of.any_silent).map(|of| of.line.clone()).collect();
        let (mut moving, mut unclaimed) = (doubtful.clone(), BTreeSet::new());
        let out = [State::Released, State::Queued, State::Running, State::Joining];
        for (line, state, since) in store.lines_with(&out).await? {
            let age = since.map(|since| now - since).unwrap_or_default();
            if state == State::Released && age > lost_after(context) {
                unclaimed.insert(line.clone());
            }
            if state == State::Released && age > LOST_AFTER {
                continue;
            } else if state.is_held() && age > YOUNG {
                doubtful.insert(line.clone());
            }
            moving.insert(line);
        }
        self.round += 1;

        self.markers.retain(|_, sending| !sending.is_finished());
        for line in MOVING.due(&moving, round).chain(STALLED.due(&(&unclaimed - &moving), round)) {
            self.markers
                .entry(line.clone())
                .or_insert_with(|| tokio::spawn(send_markers(context.clone(), line.clone())));
        }
        MOVING.due(&doubtful, round).for_each(|line| self.silent.wake(context, line));
        STALLED.due(&unclaimed, round).for_each(|line| self.expired.wake(context, line));
        let attended = &unclaimed & &workers.into_iter().map(|of| of.line).collect();
        for line in WITH_WORKERS.due(&attended, round).chain(WITHOUT_WORKERS.due(&(&unclaimed - &attended), round)) {
            self.lost.wake(context, line);
        }
        Ok(match moving.is_empty() && unclaimed.is_empty() {
            _ if context.twins.since_death(Role::Dispatcher).is_some() => URGENT_ROUND,
            true => IDLE_ROUND,
            false => ROUND,
        })
    }
}

fn lost_after(context: &Context) -> chrono::TimeDelta {
    gate::lost_after(context.twins.since_death(Role::Dispatcher))
}

async fn send_markers(context: Context, line: String) -> Result<()> {
    let topic = context.kafka.topics.events(&line);
    let partitions = context.publisher.partitions(&topic).await?;
    let marker = Marker { at: context.store.now(), partitions };
    let value = serde_json::to_vec(&Report { marker: Some(marker), ..Report::default() })?;
    let record = |index: u32| {
        let partition = Some(index.cast_signed());
        Outgoing { topic: topic.clone(), key: None, partition, value: value.clone(), headers: Vec::new() }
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

/// Ends the released runs that no worker may start any more. It keeps its place in the walk over them.
#[derive(Clone, Default)]
struct Expired(Option<tickline_store::RunCursor>);

impl LineTask for Expired {
    const WHAT: &'static str = "looking for expired runs";

    async fn run(&mut self, context: &Context, line: &str) -> Result<bool> {
        observe::changed(&context.store.expire_unclaimed(line, &mut self.0, context.store.now()).await?);
        Ok(false)
    }
}

/// Finds released runs that Kafka lost, or that a dying dispatcher never published.
///
/// It notes where the line's topic ends. Once the workers have reached that point and their reports are in, whatever
/// was released well before and is still unclaimed is not coming.
#[derive(Clone, Default)]
struct Lost {
    checkpoint: Option<Checkpoint>,
}

#[derive(Clone)]
struct Checkpoint {
    released_before: Time,
    ends: Vec<i64>,
    reached_at: Option<Time>,
}

impl LineTask for Lost {
    const WHAT: &'static str = "looking for lost runs";

    async fn run(&mut self, context: &Context, line: &str) -> Result<bool> {
        let store = &context.store;
        // One from before the clock was set back would wait until the clock had made up the step.
        let is_past = |noted: &Checkpoint| noted.reached_at.unwrap_or(noted.released_before) <= store.now();
        let checkpoint = match self.checkpoint.take().filter(is_past) {
            Some(reached) if reached.reached_at.is_some() => reached,
            earlier => follow(context, line, earlier).await?,
        };
        let is_settled = match checkpoint.reached_at {
            Some(time) => has_read_until(context, line, time).await?,
            None => false,
        };
        if !is_settled {
            self.checkpoint = Some(checkpoint);
            return Ok(false);
        }
        let runs = store.take_back_unclaimed(line, checkpoint.released_before, store.now()).await?;
        observe::changed(&runs);
        self.checkpoint = (runs.len() == BATCH_ROWS).then_some(checkpoint);
        Ok(self.checkpoint.is_some())
    }
}

/// Whether the tracker has applied the line's reports up to `time`, or does so within a moment.
async fn has_read_until(context: &Context, line: &str, time: Time) -> Result<bool> {
    let (polls, pause) = MARKER_POLLS;
    for poll in 0..polls {
        if context.store.seen_until(line).await? >= time {
            return Ok(true);
        } else if poll == 0 {
            send_markers(context.clone(), line.to_owned()).await?;
        }
        context.sleep(pause).await;
    }
    Ok(false)
}

/// Keeps `earlier` unless the topic has been made again since, and notes whether the workers have reached it.
async fn follow(context: &Context, line: &str, earlier: Option<Checkpoint>) -> Result<Checkpoint> {
    let (topic, group) = (context.kafka.topics.runs(line), context.kafka.topics.worker_group(line));
    let released_before = context.store.now() - lost_after(context);
    let ends = context.cluster.end_offsets(&topic).await?;
    let reaches = |offsets: &[i64], ends: &[i64]| {
        offsets.len() >= ends.len() && offsets.iter().zip(ends).all(|(at, end)| at >= end)
    };
    let earlier = earlier.filter(|earlier| reaches(&ends, &earlier.ends));
    let mut checkpoint = earlier.unwrap_or(Checkpoint { released_before, ends, reached_at: None });
    // With no results to wait for, a run that is not recorded as delivered by now never will be.
    let is_tracked = context.store.tracks_results(line).await?;
    if !is_tracked || reaches(&context.cluster.group_offsets(&group, &topic).await?, &checkpoint.ends) {
        checkpoint.reached_at = Some(context.store.now());
    }
    Ok(checkpoint)
}
