//! The admin side: which topics exist, making them, and offsets.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::diagnostics::Diagnostics;
use crate::inspector::{Inspector, Survey, TIMEOUT};
use crate::{Error, Settings, TopicSpec, blocking, lock, min_in_sync};

/// How long the client for a group outlives its last question.
const KEPT_FOR: Duration = Duration::from_secs(60);
const CREATE_TIMEOUT: Duration = Duration::from_secs(15);

/// Connects once. A wrong address, password, TLS setting or property says so within about 5 s.
pub async fn check(settings: &Settings) -> Result<(), Error> {
    let settings = settings.clone();
    blocking(move || {
        let inspector = Inspector::new(&settings, None)?;
        let mut cause = None;
        // Short tries hear of a refused login at once, and longer ones give a slow link its chance.
        for millis in [300, 700, 1500, 2500] {
            let Err(error) = inspector.native.fetch_metadata(None, Duration::from_millis(millis)) else {
                return Ok(());
            };
            match inspector.take_connection_error() {
                Some(connection_error) if connection_error.is_permanent() => return Err(connection_error),
                connection_error => cause = connection_error.or(cause),
            }
            tracing::debug!(%error, "Kafka has not answered yet");
        }
        let action = format!("get an answer from Kafka at {}", settings.brokers);
        Err(cause.unwrap_or_else(|| Error::of_code(&action, Code::OperationTimedOut)))
    })
    .await
}

/// Asks Kafka about topics and groups. Each call gives up after a few seconds.
#[derive(Clone)]
pub struct Cluster {
    settings: Settings,
    inspectors: Arc<Mutex<Inspectors>>,
}

/// By the group that each is for, if any, with when it was last used.
struct Inspectors(HashMap<Option<String>, (Arc<Inspector>, Instant)>);

impl Drop for Inspectors {
    fn drop(&mut self) {
        close(self.0.drain().map(|(_, (inspector, _))| inspector).collect());
    }
}

impl Cluster {
    /// Does not wait for a connection.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let inspectors = HashMap::from([(None, (Arc::new(Inspector::new(settings, None)?), Instant::now()))]);
        Ok(Self { settings: settings.clone(), inspectors: Arc::new(Mutex::new(Inspectors(inspectors))) })
    }

    /// The existing topics of this prefix, with their partition counts.
    pub async fn topics(&self) -> Result<HashMap<String, u32>, Error> {
        let prefix = format!("{}.", self.settings.topics.prefix());
        let mut topics = self.ask(Inspector::survey).await?.partitions;
        topics.retain(|name, _| name.starts_with(&prefix));
        Ok(topics)
    }

    /// How many copies a new topic gets.
    pub async fn replicas(&self) -> Result<u32, Error> {
        Ok(self.ask(Inspector::survey).await?.replicas())
    }

    /// Creates the missing topics and grows those with too few partitions. One that is refused holds up no other.
    pub async fn ensure(&self, specs: &[TopicSpec]) -> Result<(), Error> {
        let survey = self.ask(Inspector::survey).await?;
        if specs.iter().all(|spec| survey.satisfies(spec)) {
            return Ok(());
        }
        // Made for the occasion: nothing can read an admin client's log queue, which would grow for ever.
        let admin: AdminClient<_> = self.settings.client(&[], &[], Diagnostics::new(&self.settings))?;
        let created = create(&admin, specs, &survey).await;
        let grown = grow(&admin, specs, &survey).await;
        tokio::task::spawn_blocking(move || drop(admin));
        created.and(grown)?;

        // Brokers hear of a change a moment after the controller has made it.
        let deadline = Instant::now() + TIMEOUT;
        loop {
            let survey = self.ask(Inspector::survey).await?;
            let Some(late) = specs.iter().find(|spec| !survey.satisfies(spec)) else { return Ok(()) };
            if Instant::now() > deadline {
                return Err(Error::transient(format!(
                    "Kafka does not yet list topic {} as it was asked for",
                    late.name
                )));
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    }

    /// By partition, the offset that the next record will get.
    pub async fn end_offsets(&self, topic: &str) -> Result<Vec<i64>, Error> {
        let topic = topic.to_owned();
        self.ask(move |inspector| inspector.offsets(&topic, &inspector.partitions(&topic)?, Offset::End)).await
    }

    /// By partition, the next offset that `group` would read: the committed one, or the log's start if there is none
    /// or it is out of range.
    pub async fn group_offsets(&self, group: &str, topic: &str) -> Result<Vec<i64>, Error> {
        let (group, topic) = (group.to_owned(), topic.to_owned());
        // Through a client of that very group. librdkafka's admin call for this crashes the process when the
        // coordinator has moved, or when its connection is cut in mid-request.
        self.ask_as(Some(group.clone()), move |inspector| {
            let partitions = inspector.partitions(&topic)?;
            // Read before the ends, so that a group which is moving never seems to be past them.
            let failed = |error| Error::of_kafka(&format!("read the offsets of group {group}"), &error);
            let mut committed = HashMap::new();
            for entry in inspector.native.committed_offsets(partitions.clone(), TIMEOUT).map_err(failed)?.elements() {
                entry.error().map_err(failed)?;
                committed.extend(entry.offset().to_raw().map(|offset| (entry.partition(), offset)));
            }
            let starts = inspector.offsets(&topic, &partitions, Offset::Beginning)?;
            let ends = inspector.offsets(&topic, &partitions, Offset::End)?;
            let next = (0..).zip(starts.into_iter().zip(ends)).map(|(index, (start, end))| {
                committed.get(&index).copied().filter(|offset| (start..=end).contains(offset)).unwrap_or(start)
            });
            Ok(next.collect())
        })
        .await
    }

    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Inspector) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.ask_as(None, question).await
    }

    async fn ask_as<T: Send + 'static>(
        &self,
        group: Option<String>,
        question: impl FnOnce(&Inspector) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let cluster = self.clone();
        blocking(move || {
            let inspector = cluster.inspector(&group)?;
            inspector.take_connection_error();
            let answer = question(&inspector).map_err(|error| inspector.take_connection_error().unwrap_or(error));
            // After losing every broker, a client's questions can fail for minutes, while a new one is answered at once.
            let is_stale = inspector.born.elapsed() >= TIMEOUT / 2;
            if is_stale && answer.as_ref().is_err_and(|error| !error.is_missing_topic() && !error.is_permanent()) {
                let spoiled = lock(&cluster.inspectors).0.remove(&group);
                close(spoiled.into_iter().map(|(inspector, _)| inspector).chain([inspector]).collect());
            }
            answer
        })
        .await
    }

    fn inspector(&self, group: &Option<String>) -> Result<Arc<Inspector>, Error> {
        let all = &mut lock(&self.inspectors).0;
        let unused = all.extract_if(|own, (_, used)| own.is_some() && used.elapsed() > KEPT_FOR);
        close(unused.map(|(_, (inspector, _))| inspector).collect());
        let inspector = match all.get(group) {
            Some((inspector, _)) => inspector.clone(),
            None => Arc::new(Inspector::new(&self.settings, group.as_deref())?),
        };
        all.insert(group.clone(), (inspector.clone(), Instant::now()));
        Ok(inspector)
    }
}

/// Closing a client can block for as long as Kafka is away.
fn close(inspectors: Vec<Arc<Inspector>>) {
    if !inspectors.is_empty() {
        drop(crate::spawn_thread("kafka-close", move || drop(inspectors)));
    }
}

fn admin_options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(CREATE_TIMEOUT)).operation_timeout(Some(CREATE_TIMEOUT))
}

async fn create(admin: &AdminClient<Diagnostics>, specs: &[TopicSpec], survey: &Survey) -> Result<(), Error> {
    let mut missing: Vec<_> = specs.iter().filter(|spec| !survey.partitions.contains_key(&spec.name)).collect();
    let mut outcome = Ok(());
    for replicas in (1..=survey.replicas()).rev() {
        if missing.is_empty() {
            break;
        }
        let topics = missing.iter().map(|spec| {
            let topic = NewTopic::new(&spec.name, spec.partitions as i32, TopicReplication::Fixed(replicas as i32));
            let topic = topic.set("min.insync.replicas", min_in_sync(replicas));
            spec.config.iter().fold(topic, |topic, (name, value)| topic.set(name, value))
        });
        let topics: Vec<_> = topics.collect();
        let results = admin.create_topics(&topics, &admin_options()).await;
        let mut again = Vec::new();
        for result in results.map_err(|error| Error::of_kafka("create topics", &error))? {
            match result {
                Ok(topic) => tracing::info!(topic, replicas, "created a topic"),
                Err((_, Code::TopicAlreadyExists)) => {}
                Err((topic, Code::InvalidReplicationFactor)) if replicas > 1 => again.push(topic),
                Err((topic, code)) => outcome = Err(Error::of_code(&format!("create topic {topic}"), code)),
            }
        }
        missing.retain(|spec| again.contains(&spec.name));
    }
    outcome
}

async fn grow(admin: &AdminClient<Diagnostics>, specs: &[TopicSpec], survey: &Survey) -> Result<(), Error> {
    let small = specs.iter().filter(|spec| survey.partitions.contains_key(&spec.name) && !survey.satisfies(spec));
    let growth: Vec<_> = small.map(|spec| NewPartitions::new(&spec.name, spec.partitions as usize)).collect();
    if growth.is_empty() {
        return Ok(());
    }
    let results = admin.create_partitions(&growth, &admin_options()).await;
    results.map_err(|error| Error::of_kafka("add partitions", &error))?.into_iter().try_for_each(
        |result| match result {
            // Someone else was quicker.
            Ok(_) | Err((_, Code::InvalidPartitions)) => Ok(()),
            Err((topic, code)) => Err(Error::of_code(&format!("add partitions to topic {topic}"), code)),
        },
    )
}
