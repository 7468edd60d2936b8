//! The gauges that take questions to MySQL or Kafka. Nothing is asked unless someone scrapes or exports.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use opentelemetry::{KeyValue, global};
use tickline_service::Context;
use tickline_service::observe::metrics::{line_exists, line_label};
use tickline_service::records::delay_topics;
use tickline_store::admin::{ExportedJobs, JobMetrics};
use tickline_store::{Line, Vitals};
use tokio::sync::Mutex;

use super::EXPORT_EVERY;
use super::recent::Recent;

const VITALS_FRESH_FOR: Duration = Duration::from_secs(2);
const LAGS_FRESH_FOR: Duration = Duration::from_secs(10);
const JOBS_FRESH_FOR: Duration = Duration::from_secs(10);
/// A scrape waits this long for the servers, and then goes on with what there is.
const PATIENCE: Duration = Duration::from_secs(2);
/// Beyond the time between exports. An older reading is left out, as a gap is more honest.
const SHOWN_FOR: Duration = Duration::from_secs(45);

/// Each line's workers are a group, and each group costs a connection to Kafka. The other lines keep their last reading.
const WORKER_GROUPS_PER_READING: usize = 16;

type Point = (f64, Vec<KeyValue>);
/// By line, when its workers' lag was last asked for, and the answer.
type WorkerLags = Arc<Mutex<HashMap<String, (Instant, Option<i64>)>>>;

pub(super) struct Gauges {
    context: Context,
    vitals: Recent<BTreeMap<String, Vitals>>,
    lags: Option<Recent<Vec<Point>>>,
    jobs: Option<Recent<ExportedJobs>>,
    worker_lags: WorkerLags,
}

impl Gauges {
    /// Registers the gauges with the global provider. `with_costly` adds those of consumer groups and of jobs.
    pub(super) fn start(context: &Context, with_costly: bool) -> Arc<Self> {
        let gauges = Arc::new(Self {
            context: context.clone(),
            vitals: Recent::new(VITALS_FRESH_FOR),
            lags: with_costly.then(|| Recent::new(LAGS_FRESH_FOR)),
            jobs: with_costly.then(|| Recent::new(JOBS_FRESH_FOR)),
            worker_lags: Arc::default(),
        });
        gauges.of_lines("tickline.oldest_overdue", "s", "The longest wait past its time, by who is awaited", |line| {
            let waits = [
                ("scanner", line.waiting_for_scanner),
                ("dispatcher", line.waiting_for_dispatcher),
                ("workers", line.waiting_for_workers),
            ];
            waits.map(|(who, wait)| (wait.as_seconds_f64(), vec![KeyValue::new("waiting_for", who)])).into()
        });
        gauges.of_lines("tickline.waiting_runs", "", "Runs that more workers would start now, up to 10,000", |line| {
            Vec::from_iter(line.is_tracked.then(|| (line.waiting_runs.into(), Vec::new())))
        });
        gauges.of_lines("tickline.workers", "", "Workers that send heartbeats", |line| {
            let counts = [("online", line.workers_online), ("draining", line.workers_draining)];
            let counts = counts.into_iter().filter(|_| line.is_tracked);
            counts.map(|(state, count)| (count.into(), vec![KeyValue::new("state", state)])).collect()
        });
        gauges.of_lines("tickline.worker.clock_offset", "s", "The furthest that a worker's clock is off", |line| {
            vec![(line.worker_clock_offset.as_seconds_f64(), Vec::new())]
        });
        gauges.register("tickline.consumer.lag", "", "Records that a group has yet to commit", |gauges, age| {
            Some(gauges.lags.as_ref()?.within(age)?.to_vec())
        });
        gauges.of_jobs("tickline.job.last_success_timestamp", "When its last success ended; 0 for never", |job| {
            Some(job.succeeded_at.map_or(0, |at| at.timestamp_millis()))
        });
        gauges.of_jobs("tickline.job.last_duration", "How long its last run that succeeded or failed took", |job| {
            job.last_run.map(|(_, duration_ms)| duration_ms)
        });
        gauges.register("tickline.job.metrics_capped", "", "1 if too many jobs have opted in", |gauges, age| {
            Some(vec![(u8::from(gauges.jobs.as_ref()?.within(age)?.is_capped).into(), Vec::new())])
        });
        if let Some(&every) = EXPORT_EVERY.get() {
            let gauges = gauges.clone();
            tokio::spawn(async move {
                gauges.refresh().await;
                while gauges.context.sleep(every / 2).await {
                    gauges.refresh().await;
                }
            });
        }
        gauges
    }

    pub(super) async fn refresh(&self) {
        let vitals = self.vitals.refresh(PATIENCE, vitals(self.context.clone()));
        let lags = lags(self.context.clone(), self.worker_lags.clone());
        let jobs = jobs(self.context.clone());
        match self.lags.as_ref().zip(self.jobs.as_ref()) {
            Some((of_groups, of_jobs)) => {
                tokio::join!(vitals, of_groups.refresh(PATIENCE, lags), of_jobs.refresh(PATIENCE, jobs));
            }
            None => vitals.await,
        }
    }

    /// `millis` is shown in seconds. The job's label is `name`, since Prometheus has a `job` of its own.
    fn of_jobs(self: &Arc<Self>, name: &'static str, help: &'static str, millis: fn(&JobMetrics) -> Option<i64>) {
        self.register(name, "s", help, move |gauges, age| {
            let exported = gauges.jobs.as_ref()?.within(age)?;
            let points = exported.jobs.iter().filter_map(|(job, metrics)| {
                let labels = vec![line_label(&job.line), KeyValue::new("name", job.name.clone())];
                Some((millis(metrics)? as f64 / 1e3, labels))
            });
            Some(points.collect())
        });
    }

    fn of_lines(
        self: &Arc<Self>,
        name: &'static str,
        unit: &'static str,
        help: &'static str,
        of: fn(&Vitals) -> Vec<Point>,
    ) {
        self.register(name, unit, help, move |gauges, age| {
            let mut points = Vec::new();
            for (line, vitals) in gauges.vitals.within(age)?.iter() {
                points
                    .extend(of(vitals).into_iter().map(|(value, own)| (value, [vec![line_label(line)], own].concat())));
            }
            Some(points)
        });
    }

    fn register(
        self: &Arc<Self>,
        name: &'static str,
        unit: &'static str,
        help: &'static str,
        read: impl Fn(&Self, Duration) -> Option<Vec<Point>> + Send + Sync + 'static,
    ) {
        let (gauges, age) = (Arc::downgrade(self), SHOWN_FOR + EXPORT_EVERY.get().copied().unwrap_or_default());
        let meter = global::meter("tickline");
        let gauge = meter.f64_observable_gauge(name).with_unit(unit).with_description(help);
        let gauge = gauge.with_callback(move |observer| {
            for (value, labels) in gauges.upgrade().and_then(|gauges| read(&gauges, age)).unwrap_or_default() {
                observer.observe(value, &labels);
            }
        });
        gauge.build();
    }
}

async fn vitals(context: Context) -> Option<BTreeMap<String, Vitals>> {
    let vitals = context.store.vitals(context.store.now()).await;
    let vitals = vitals.inspect_err(|error| tracing::debug!(%error, "reading the gauges failed")).ok()?;
    vitals.keys().for_each(|line| line_exists(line));
    Some(vitals)
}

async fn jobs(context: Context) -> Option<ExportedJobs> {
    let jobs = context.store.job_metrics(context.store.now()).await;
    jobs.inspect_err(|error| tracing::debug!(%error, "reading the jobs' metrics failed")).ok()
}

async fn lags(context: Context, worker_lags: WorkerLags) -> Option<Vec<Point>> {
    let topics = &context.kafka.topics;
    let mut lines = context.store.lines().await.ok()?;
    lines.retain(|line| line.track_results);
    let existing = context.cluster.topics().await.ok()?;
    let lags_of = async |group: String, names: Vec<String>| {
        let wanted: Vec<_> =
            names.into_iter().filter_map(|name| existing.get(&name).map(|count| (name, *count))).collect();
        let lags = context.cluster.lags(&group, &wanted).await;
        lags.inspect_err(|error| tracing::debug!(%error, group, "reading a consumer's lag failed")).ok()
    };
    let point =
        |lag: i64, label, consumer: &'static str| (lag as f64, vec![label, KeyValue::new("consumer", consumer)]);
    let mut points = Vec::new();

    let buckets = delay_topics(topics).into_iter().map(|spec| spec.name).collect();
    for (topic, lag) in lags_of(topics.dispatcher_group(), buckets).await.unwrap_or_default() {
        let bucket = KeyValue::new("bucket", topic.rsplit('.').next().unwrap_or_default().to_owned());
        points.push(point(lag, bucket, "dispatcher"));
    }
    let events = lines.iter().map(|line| topics.events(&line.name)).collect();
    for (topic, lag) in lags_of(topics.tracker_group(), events).await.unwrap_or_default() {
        points.push(point(lag, line_label(topics.line_of(&topic)?), "tracker"));
    }

    let mut known = worker_lags.lock().await;
    lines.sort_by_key(|line| known.get(&line.name).map(|(asked_at, _)| *asked_at));
    for Line { name, .. } in lines.iter().take(WORKER_GROUPS_PER_READING) {
        let lags = lags_of(topics.worker_group(name), vec![topics.runs(name)]).await;
        if lags.is_none() {
            // An outage must not cost a timeout for each line.
            context.cluster.topics().await.ok()?;
        }
        known.insert(name.clone(), (Instant::now(), lags.and_then(|lags| lags.into_values().next())));
    }
    let of_workers = |line: &Line| Some(point(known.get(&line.name)?.1?, line_label(&line.name), "workers"));
    points.extend(lines.iter().filter_map(of_workers));
    Some(points)
}
