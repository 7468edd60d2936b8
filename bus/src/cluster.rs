//! The admin side: which topics exist, making them, and offsets.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rdkafka::Offset;
use rdkafka::admin::{AdminClient, AdminOptions, OwnedResourceSpecifier, ResourceSpecifier};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::creation::batches;
use crate::diagnostics::Diagnostics;
use crate::group_clients::GroupClients;
use crate::inspector::{Inspector, Offsets, TIMEOUT};
use crate::oauth::Keeper;
use crate::signed_in::SignedIn;
use crate::{Copies, Error, Settings, TopicErrors, TopicSpec, blocking, close_in_background, lock};

/// So many topics are asked about in one request.
const TOPICS_PER_QUESTION: usize = 100;

/// Connects once. A wrong address, password, TLS setting or property says so within about 5 s of having a token.
/// A broker that is only silent gets 9 s, as a busy one is slow to take its first connection.
pub async fn check(settings: &Settings) -> Result<(), Error> {
    let settings = settings.clone();
    blocking(move || {
        let inspector = Inspector::new(&settings, None)?;
        inspector.native.context().keeper.as_ref().map_or(Ok(()), Keeper::wait_for_token)?;
        let mut cause = None;
        // Short tries hear of a refused login at once, and longer ones give a slow link its chance.
        for (millis, is_for_silence) in [(300, false), (700, false), (1500, false), (2500, false), (4000, true)] {
            if is_for_silence && cause.is_some() {
                break;
            }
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
    inspector: Arc<Current>,
    groups: Arc<GroupClients>,
}

/// The client for questions about no group. It is made on first use, and again after it has failed.
struct Current(Mutex<Option<Arc<Inspector>>>);

impl Current {
    fn discard(&self) {
        lock(&self.0).take().into_iter().for_each(close_in_background);
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        self.discard();
    }
}

impl Cluster {
    /// Does not wait for a connection.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let inspector = Current(Mutex::new(Some(Arc::new(Inspector::new(settings, None)?))));
        Ok(Self { settings: settings.clone(), inspector: Arc::new(inspector), groups: Arc::default() })
    }

    /// The existing topics of this prefix, with their partition counts.
    pub async fn topics(&self) -> Result<HashMap<String, u32>, Error> {
        Ok(self.own(self.ask(Inspector::survey).await?.partitions))
    }

    /// How many copies a new topic gets.
    pub async fn replicas(&self) -> Result<u32, Error> {
        Ok(self.ask(Inspector::survey).await?.replicas)
    }

    /// The existing topics of this prefix, with their copies.
    pub async fn copies(&self) -> Result<HashMap<String, Copies>, Error> {
        let mut copies = self.own(self.ask(Inspector::survey).await?.copies);
        let names: Vec<String> = copies.keys().cloned().collect();
        // Made for the occasion: nothing can read an admin client's log queue, which would grow for ever.
        let admin: SignedIn<AdminClient<Diagnostics>> = self.settings.client(&[], &[], ())?;
        for batch in names.chunks(TOPICS_PER_QUESTION) {
            let wanted: Vec<_> = batch.iter().map(|name| ResourceSpecifier::Topic(name)).collect();
            let described = admin.describe_configs(&wanted, &AdminOptions::new().request_timeout(Some(TIMEOUT)));
            let described = described.await.map_err(|error| Error::of_kafka("read topics' settings", &error))?;
            for topic in described.into_iter().flatten() {
                if let OwnedResourceSpecifier::Topic(name) = &topic.specifier
                    && let Some(copies) = copies.get_mut(name)
                {
                    copies.min_in_sync =
                        topic.get("min.insync.replicas").and_then(|set| set.value.as_ref()?.parse().ok());
                }
            }
        }
        close_in_background(admin);
        Ok(copies)
    }

    /// Creates the missing topics and grows those with too few partitions. One that is refused holds up no other.
    pub async fn provide(&self, specs: &[TopicSpec]) -> Result<TopicErrors, Error> {
        let survey = self.ask(Inspector::survey).await?;
        let lacking = specs
            .iter()
            .filter(|spec| survey.partitions.get(&spec.name).is_none_or(|&count| count < spec.partitions))
            .cloned();
        let (small, missing) = lacking.partition(|spec| survey.partitions.contains_key(&spec.name));
        let (mut errors, replicas) = (TopicErrors::new(), survey.replicas);
        for batch in batches(missing) {
            errors.append(&mut self.ask(move |inspector| inspector.create(&batch, replicas)).await?);
        }
        for batch in batches(small) {
            errors.append(&mut self.ask(move |inspector| inspector.grow(&batch)).await?);
        }
        Ok(errors)
    }

    /// As [`Self::provide`], with the first topic's error for all.
    pub async fn ensure(&self, specs: &[TopicSpec]) -> Result<(), Error> {
        self.provide(specs).await?.into_values().next().map_or(Ok(()), Err)
    }

    /// By partition, the offset that the next record will get.
    pub async fn end_offsets(&self, topic: &str) -> Result<Vec<i64>, Error> {
        let topics = self.with_partitions(topic).await?;
        let mut ends = self.ask(move |inspector| inspector.log_offsets(&topics, Offset::End)).await?;
        Ok(ends.remove(topic).unwrap_or_default())
    }

    /// By partition, the next offset that `group` would read: the committed one, or the log's start if there is none
    /// or it is out of range.
    ///
    /// A group that was not among the last few costs a new connection, so ask about many groups only seldom.
    pub async fn group_offsets(&self, group: &str, topic: &str) -> Result<Vec<i64>, Error> {
        let (mut next, _) = self.next_and_ends(group, self.with_partitions(topic).await?).await?;
        Ok(next.remove(topic).unwrap_or_default())
    }

    /// How many records `group` has yet to commit in each of `topics`, which come with their partition counts.
    pub async fn lags(&self, group: &str, topics: &[(String, u32)]) -> Result<HashMap<String, i64>, Error> {
        let mut lags = HashMap::new();
        for batch in topics.chunks(TOPICS_PER_QUESTION) {
            let (next, ends) = self.next_and_ends(group, batch.to_vec()).await?;
            let sum = |offsets: &Offsets, topic| offsets.get(topic).into_iter().flatten().sum::<i64>();
            lags.extend(batch.iter().map(|(topic, _)| (topic.clone(), sum(&ends, topic) - sum(&next, topic))));
        }
        Ok(lags)
    }

    async fn with_partitions(&self, topic: &str) -> Result<Vec<(String, u32)>, Error> {
        let topic = topic.to_owned();
        self.ask(move |inspector| inspector.partitions(&topic).map(|count| vec![(topic, count)])).await
    }

    async fn next_and_ends(&self, group: &str, topics: Vec<(String, u32)>) -> Result<(Offsets, Offsets), Error> {
        // Read before the ends, so that a group which is moving never seems to be past them.
        let (groups, wanted) = (self.groups.clone(), topics.clone());
        let committed =
            groups.ask(self.settings.clone(), group.to_owned(), move |client| client.committed(&wanted)).await?;
        self.ask(move |inspector| {
            let mut next = inspector.log_offsets(&topics, Offset::Beginning)?;
            let ends = inspector.log_offsets(&topics, Offset::End)?;
            for (topic, next) in &mut next {
                let known = committed.get(topic).into_iter().flatten().zip(ends.get(topic).into_iter().flatten());
                for (next, (committed, end)) in next.iter_mut().zip(known) {
                    if (*next..=*end).contains(committed) {
                        *next = *committed;
                    }
                }
            }
            Ok((next, ends))
        })
        .await
    }

    fn own<T>(&self, mut topics: HashMap<String, T>) -> HashMap<String, T> {
        let prefix = format!("{}.", self.settings.topics.prefix());
        topics.retain(|name, _| name.starts_with(&prefix));
        topics
    }

    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Inspector) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let cluster = self.clone();
        blocking(move || {
            cluster.groups.close_unused();
            let inspector = match &mut *lock(&cluster.inspector.0) {
                Some(inspector) => inspector.clone(),
                none => none.insert(Arc::new(Inspector::new(&cluster.settings, None)?)).clone(),
            };
            let answer = inspector.answer(question);
            // After losing every broker, a client's questions can fail for minutes, while a new one is answered at once.
            let is_stale = inspector.born.elapsed() >= TIMEOUT / 2;
            if is_stale && answer.as_ref().is_err_and(Error::is_transient) {
                cluster.inspector.discard();
                close_in_background(inspector);
            }
            answer
        })
        .await
    }
}
