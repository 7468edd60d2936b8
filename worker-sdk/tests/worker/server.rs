//! The services' side of one line.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::Utc;
use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions};
use serde_json::value::RawValue;
use tickline_bus::{Cluster, Outgoing, Publisher, Settings, Tail, line_topics};
use tickline_devstack::testing::{self, eventually};
use tickline_schemas::limits::RECORD_BYTES;
use tickline_schemas::{Claim, Control, Delivery, Finished, Heartbeat, Report, Run, RunEvent, Topics};
use tickline_worker::{Context, Error, Worker};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub(crate) const LINE: &str = "orders";
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);
pub(crate) const TRACEPARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

/// What handlers write down.
#[derive(Clone)]
pub(crate) struct Notes<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone> Notes<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn add(&self, note: T) {
        self.0.lock().unwrap().push(note);
    }

    pub(crate) fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    pub(crate) async fn at_least(&self, count: usize) -> Vec<T> {
        let enough = async || Some(self.all()).filter(|notes| notes.len() >= count);
        eventually(&format!("{count} notes"), PATIENCE, enough).await
    }
}

pub(crate) fn run(key: &str, handler: &str, payload: &str) -> Run {
    Run {
        key: key.into(),
        line: LINE.into(),
        name: "job".into(),
        handler: handler.into(),
        payload: RawValue::from_string(payload.into()).unwrap(),
        fire_at: Utc::now() - Duration::from_secs(600),
        attempt: 1,
        delivery: 1,
        ..Run::default()
    }
}

pub(crate) async fn nothing(_: Context, (): ()) -> anyhow::Result<()> {
    Ok(())
}

pub(crate) async fn for_ever(_: Context, (): ()) -> anyhow::Result<()> {
    std::future::pending().await
}

/// A handler that ends when `gate` is cancelled.
pub(crate) fn until(gate: &CancellationToken) -> tickline_worker::Handler {
    let gate = gate.clone();
    tickline_worker::Handler::raw(move |_| {
        let opened = gate.clone().cancelled_owned();
        async move {
            opened.await;
            Ok(())
        }
    })
}

pub(crate) struct Running {
    pub(crate) id: String,
    pub(crate) leave: CancellationToken,
    task: JoinHandle<Result<(), Error>>,
}

impl Running {
    pub(crate) fn start(worker: Worker) -> Self {
        let (id, leave) = (worker.id().to_owned(), CancellationToken::new());
        Self { id, task: tokio::spawn(worker.run_until(leave.clone().cancelled_owned())), leave }
    }

    pub(crate) async fn ended(self) -> Result<(), Error> {
        tokio::time::timeout(PATIENCE, self.task).await.expect("the worker to end").unwrap()
    }

    pub(crate) async fn stop(self) {
        self.leave.cancel();
        self.ended().await.unwrap();
    }
}

pub(crate) struct Server {
    pub(crate) settings: Settings,
    pub(crate) cluster: Cluster,
    publisher: Publisher,
    /// With each record's size.
    reports: Notes<(usize, Arc<Report>)>,
    _reader: AbortOnDropHandle<()>,
}

impl Server {
    pub(crate) async fn new(partitions: u32) -> Self {
        let server = Self::without_topics(testing::brokers().await);
        server.create_topics(partitions).await;
        server
    }

    pub(crate) fn without_topics(brokers: String) -> Self {
        let settings = Settings { topics: Topics::new(&testing::unique("sdk")), ..Settings::new(brokers) };
        let mut tail = Tail::new(&settings, &settings.topics.tracker_group(), &settings.topics.events(LINE)).unwrap();
        let reports = Notes::new();
        let read = reports.clone();
        let reader = tokio::spawn(async move {
            loop {
                for record in tail.poll(100).await.unwrap() {
                    read.add((record.value.len(), Arc::new(serde_json::from_slice(&record.value).unwrap())));
                }
            }
        });
        let (cluster, publisher) = (Cluster::new(&settings).unwrap(), Publisher::new(&settings).unwrap());
        Self { settings, cluster, publisher, reports, _reader: AbortOnDropHandle::new(reader) }
    }

    pub(crate) async fn create_topics(&self, partitions: u32) {
        let specs = line_topics(&self.settings.topics, LINE, partitions);
        eventually("the topics", PATIENCE, async || self.cluster.ensure(&specs).await.ok()).await;
    }

    pub(crate) async fn delete_topics(&self) {
        let admin: AdminClient<_> =
            ClientConfig::new().set("bootstrap.servers", &self.settings.brokers).create().unwrap();
        let names = eventually("the topics", PATIENCE, async || self.cluster.topics().await.ok()).await;
        admin.delete_topics(&Vec::from_iter(names.keys().map(String::as_str)), &AdminOptions::new()).await.unwrap();
        eventually("no topics", PATIENCE, async || self.cluster.topics().await.ok()?.is_empty().then_some(())).await;
    }

    pub(crate) fn worker(&self) -> Worker {
        let worker = Worker::new(LINE, &self.settings.brokers).topic_prefix(self.settings.topics.prefix());
        worker.grace(Duration::from_secs(1))
    }

    /// Starts `worker` and waits for its first heartbeat.
    pub(crate) async fn start(&self, worker: Worker) -> Running {
        let running = Running::start(worker);
        self.heartbeat(&running.id, |_| true).await;
        running
    }

    pub(crate) async fn send(&self, runs: impl IntoIterator<Item = Run>) {
        let record = |run: Run| (run.routing_key.clone(), serde_json::to_vec(&RunEvent::from(run)).unwrap());
        self.publish(self.settings.topics.runs(LINE), runs.into_iter().map(record)).await;
    }

    pub(crate) async fn tell(&self, message: Control) {
        self.publish(self.settings.topics.control(LINE), [(None, serde_json::to_vec(&message).unwrap())]).await;
    }

    pub(crate) async fn cancel(&self, key: &str, delivery: u32) {
        self.tell(Control { cancel: vec![Delivery { key: key.into(), delivery }], ..Control::default() }).await;
    }

    pub(crate) async fn publish(&self, topic: String, records: impl IntoIterator<Item = (Option<String>, Vec<u8>)>) {
        let send = |(key, value)| {
            let headers = vec![("traceparent", TRACEPARENT.into())];
            let record = Outgoing { topic: topic.clone(), key, partition: None, value, headers };
            (self.publisher.send(record.clone()), record)
        };
        for (sent, record) in records.into_iter().map(send).collect::<Vec<_>>() {
            if sent.await.is_err() {
                let again = async || self.publisher.send(record.clone()).await.ok();
                eventually("an acknowledgement", PATIENCE, again).await;
            }
        }
    }

    pub(crate) fn reports(&self) -> Vec<Arc<Report>> {
        let sized = self.reports.all().into_iter();
        sized.inspect(|(bytes, _)| assert!(*bytes <= RECORD_BYTES)).map(|(_, report)| report).collect()
    }

    pub(crate) fn all<T: Clone>(&self, field: impl Fn(&Report) -> &Vec<T>) -> Vec<T> {
        self.reports().iter().flat_map(|report| field(report).clone()).collect()
    }

    pub(crate) async fn wait<T>(&self, what: &str, find: impl Fn(&Report) -> Option<T>) -> T {
        eventually(what, PATIENCE, async || self.reports().iter().find_map(|report| find(report))).await
    }

    pub(crate) async fn heartbeat(&self, worker: &str, test: impl Fn(&Heartbeat) -> bool) -> Heartbeat {
        self.wait("a heartbeat", |report| report.heartbeat.clone().filter(|beat| report.worker == worker && test(beat)))
            .await
    }

    pub(crate) async fn started(&self, key: &str) -> Claim {
        self.wait(&format!("{key} to start"), |report| report.started.iter().find(|one| one.key == key).cloned()).await
    }

    pub(crate) async fn queued(&self, key: &str) -> Claim {
        self.wait(&format!("{key} to queue"), |report| report.queued.iter().find(|one| one.key == key).cloned()).await
    }

    pub(crate) async fn finished(&self, key: &str) -> Finished {
        self.finished_delivery(key, 1).await
    }

    pub(crate) async fn finished_delivery(&self, key: &str, delivery: u32) -> Finished {
        let find =
            |report: &Report| report.finished.iter().find(|end| end.key == key && end.delivery == delivery).cloned();
        self.wait(&format!("delivery {delivery} of {key} to finish"), find).await
    }

    pub(crate) async fn finished_at_least(&self, count: usize) -> Vec<Finished> {
        let total = || self.reports().iter().map(|report| report.finished.len()).sum::<usize>();
        eventually(&format!("{count} endings"), PATIENCE, async || (total() >= count).then_some(())).await;
        self.all(|report| &report.finished)
    }

    /// Each of the worker's heartbeats lists just what its stream has claimed and not finished by then.
    pub(crate) fn assert_heartbeats_are_exact(&self, worker: &str) {
        let mut held = HashSet::new();
        for report in self.reports().iter().filter(|report| report.worker == worker) {
            held.extend(report.queued.iter().chain(&report.started).map(|claim| (claim.key.clone(), claim.delivery)));
            for end in &report.finished {
                held.remove(&(end.key.clone(), end.delivery));
            }
            if let Some(heartbeat) = &report.heartbeat {
                assert_eq!(HashSet::from_iter(heartbeat.runs.iter().map(|run| (run.key.clone(), run.delivery))), held);
            }
        }
    }
}
