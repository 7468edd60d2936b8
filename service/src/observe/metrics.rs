//! The metrics that are recorded as things happen.
//!
//! Labels are a line and words of a fixed vocabulary, never a job, a handler or a worker.

use std::sync::{Arc, LazyLock};

use chrono::TimeDelta;
use opentelemetry::metrics::{Counter, Gauge, Histogram};
use opentelemetry::{KeyValue, global};
use tickline_core::run::Run;
use tickline_core::vocabulary::{Kind, Reason, State, Word};
use tickline_store::Folded;

/// In seconds, from a punctual start to an hour's work.
const BUCKETS: [f64; 18] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 900.0, 3600.0];

struct Instruments {
    lateness: Histogram<f64>,
    queue_wait: Histogram<f64>,
    duration: Histogram<f64>,
    ended: Counter<u64>,
    attempts: Counter<u64>,
    retries: Counter<u64>,
    handed_back: Counter<u64>,
    workers_lost: Counter<u64>,
    undecodable: Counter<u64>,
    timer_depth: Gauge<u64>,
    clock_offset: Gauge<f64>,
}

/// Bound to the global provider as it is at the first use.
static INSTRUMENTS: LazyLock<Instruments> = LazyLock::new(|| {
    let meter = global::meter("tickline");
    let histogram = |name: &'static str, help: &'static str| {
        meter.f64_histogram(name).with_description(help).with_unit("s").with_boundaries(BUCKETS.into()).build()
    };
    let counter = |name: &'static str, help: &'static str| meter.u64_counter(name).with_description(help).build();
    let timer_depth = meter.u64_gauge("tickline.timer.depth");
    let clock_offset = meter.f64_gauge("tickline.clock.offset").with_unit("s");
    Instruments {
        lateness: histogram("tickline.run.lateness", "From a run's time, jitter included, to its first start"),
        queue_wait: histogram("tickline.run.queue_wait", "From a release to the start on a worker"),
        duration: histogram("tickline.attempt.duration", "From a handler's start to its end"),
        ended: counter("tickline.runs.ended", "Runs that reached a final state"),
        attempts: counter("tickline.attempts", "Attempts that workers reported, by outcome"),
        retries: counter("tickline.retries", "Retries that were scheduled after a failure"),
        handed_back: counter("tickline.runs.handed_back", "Runs that go to workers again without using an attempt"),
        workers_lost: counter("tickline.workers.lost", "Workers whose heartbeats stopped"),
        undecodable: counter("tickline.records.undecodable", "Records that could not be read, and were set aside"),
        timer_depth: timer_depth.with_description("Runs in this dispatcher's timer").build(),
        clock_offset: clock_offset.with_description("How far this machine's clock is ahead of the database's").build(),
    }
});

/// The label of a line. Clones are cheap.
pub fn line_label(line: &str) -> KeyValue {
    KeyValue::new("line", Arc::<str>::from(line))
}

pub(super) fn changed(runs: &[Run]) {
    use Reason::{LostInTransit, NoHandler, Snoozed, WorkerBusy, WorkerDrained, WorkerLost};
    let is_alike = |a: &Run, b: &Run| {
        (a.state, a.reason, a.was_released, &a.job.line) == (b.state, b.reason, b.was_released, &b.job.line)
    };
    for alike in runs.chunk_by(is_alike) {
        let (run, count) = (&alike[0], alike.len() as u64);
        let line = || line_label(&run.job.line);
        let reason = || KeyValue::new("reason", run.reason.map_or("none", Word::as_str));
        match (run.state, run.reason) {
            (state, _) if state.is_final() => {
                // As in the charts, a fan-out counts once, and a skipped stretch as its occurrences.
                let whole = alike.iter().filter(|run| run.kind == Kind::Job);
                let count = whole.map(|run| u64::from(run.occurrences)).sum();
                INSTRUMENTS.ended.add(count, &[line(), reason(), KeyValue::new("state", state.as_str())]);
            }
            (State::Retrying, _) => INSTRUMENTS.retries.add(count, &[line()]),
            (State::Waiting, Some(LostInTransit | NoHandler | Snoozed | WorkerBusy | WorkerDrained | WorkerLost))
                if run.was_released =>
            {
                INSTRUMENTS.handed_back.add(count, &[line(), reason()]);
            }
            _ => {}
        }
    }
}

pub(super) fn folded(line: &str, folded: &Folded) {
    if folded.runs.is_empty() && folded.attempts.is_empty() {
        return;
    }
    let labels = [line_label(line)];
    let record = |histogram: &Histogram<f64>, time: Option<TimeDelta>| {
        if let Some(time) = time {
            histogram.record(time.as_seconds_f64().max(0.0), &labels);
        }
    };
    let count = |outcome: &'static str, attempts| {
        INSTRUMENTS.attempts.add(attempts, &[labels[0].clone(), KeyValue::new("outcome", outcome)]);
    };
    for start in &folded.starts {
        record(&INSTRUMENTS.lateness, start.lateness);
        record(&INSTRUMENTS.queue_wait, start.queue_wait);
    }
    for attempt in &folded.attempts {
        record(&INSTRUMENTS.duration, attempt.started_at.map(|at| attempt.finished_at - at));
        count(attempt.outcome, 1);
    }
    let mut successes = 0;
    for run in folded.runs.iter().filter(|run| run.state == State::Succeeded) {
        record(&INSTRUMENTS.duration, run.finished_at.zip(run.started_at).map(|(end, start)| end - start));
        successes += 1;
    }
    count(State::Succeeded.as_str(), successes);
}

/// Starts a line's counters of rare events at zero. A rate cannot see the first event of a series that starts at one.
pub fn line_exists(line: &str) {
    let labels = [line_label(line)];
    INSTRUMENTS.retries.add(0, &labels);
    INSTRUMENTS.workers_lost.add(0, &labels);
    INSTRUMENTS.undecodable.add(0, &[]);
}

/// So many of a line's workers have gone silent.
pub fn workers_lost(line: &str, count: usize) {
    INSTRUMENTS.workers_lost.add(count as u64, &[line_label(line)]);
}

/// So many records were set aside, by a service or by a worker.
pub fn undecodable(count: usize) {
    INSTRUMENTS.undecodable.add(count as u64, &[]);
}

/// The dispatcher's timer holds so many runs.
pub fn timer_depth(runs: usize) {
    INSTRUMENTS.timer_depth.record(runs as u64, &[]);
}

pub(crate) fn clock_offset(millis: i64) {
    INSTRUMENTS.clock_offset.record(millis as f64 / 1e3, &[]);
}
