//! Sending records.

use std::collections::{HashMap, HashSet};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer as _, ProducerContext};
use rdkafka::{Message, bindings as sys};
use tokio::sync::{Semaphore, oneshot};

use crate::diagnostics::Diagnostics;
use crate::inspector::partition_count;
use crate::signed_in::SignedIn;
use crate::{Error, Settings, blocking, lock, spawn_thread};

const DEFAULTS: &[(&str, &str)] = &[
    ("linger.ms", "1"),
    ("sticky.partitioning.linger.ms", "0"),
    ("message.timeout.ms", "4000"),
    ("request.timeout.ms", "4000"),
    ("socket.timeout.ms", "5000"),
    ("queue.buffering.max.messages", "1000000"),
    ("queue.buffering.max.kbytes", "131072"),
    // Connect before the first record needs it.
    ("enable.sparse.connections", "false"),
];
const FIXED: &[(&str, &str)] = &[("enable.idempotence", "true"), ("acks", "all"), ("partitioner", "murmur2_random")];

const COUNT_FRESH: Duration = Duration::from_secs(3);
const FAILURE_FRESH: Duration = Duration::from_millis(100);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);
/// One look may have gone to the only broker that is frozen.
const LOOKS_TO_AN_OUTAGE: u32 = 2;
/// Each blocks a thread.
const LOOKUPS_AT_ONCE: usize = 4;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(6);

/// A record to send.
#[derive(Clone, Debug)]
pub struct Outgoing {
    /// Its topic.
    pub topic: String,
    /// Its key.
    pub key: Option<String>,
    /// With none, it goes by the key's murmur2 hash, as Java clients do; at random with no key.
    pub partition: Option<i32>,
    /// Its value.
    pub value: Vec<u8>,
    /// Its headers.
    pub headers: Vec<(&'static str, String)>,
}

/// Resolves when Kafka has acknowledged a record, or after about 4 s. Dropping it does not withdraw the record.
///
/// After an error the record may have been written all the same; see [`Error::is_unsent`].
#[derive(Debug)]
pub struct Sent(oneshot::Receiver<Result<(), Error>>);

impl Future for Sent {
    type Output = Result<(), Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let closed = |_| Err(Error::transient("the Kafka producer closed before the record was acknowledged"));
        Pin::new(&mut self.0).poll(context).map(|answer| answer.unwrap_or_else(closed))
    }
}

/// An idempotent producer that heals by itself. Clones share it.
#[derive(Clone)]
pub struct Publisher(Arc<Shared>);

struct Shared {
    settings: Settings,
    client: Mutex<Arc<Native>>,
    /// Records with no answer yet, on this client and on those that it replaced.
    unanswered: Arc<AtomicUsize>,
    lookups: Mutex<HashMap<String, Lookup>>,
    lookup_permits: Semaphore,
}

struct Lookup {
    count: Result<u32, Error>,
    /// How many looks in a row Kafka has not answered, since the one that gave `count`.
    missed_looks: u32,
    at: Instant,
    refreshing: bool,
}

impl Publisher {
    /// Does not wait for a connection.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let unanswered = Arc::default();
        let client = Mutex::new(connect(settings, &unanswered)?);
        let (lookups, lookup_permits) = (Mutex::default(), Semaphore::new(LOOKUPS_AT_ONCE));
        Ok(Self(Arc::new(Shared { settings: settings.clone(), client, unanswered, lookups, lookup_permits })))
    }

    /// Enqueues `record` now, in call order, without blocking.
    pub fn send(&self, record: Outgoing) -> Sent {
        let (receipt, sent) = oneshot::channel();
        let mut native = BaseRecord::<str, [u8], _>::with_opaque_to(&record.topic, Box::new(receipt));
        native.payload = Some(&record.value);
        native.key = record.key.as_deref();
        native.partition = record.partition;
        if !record.headers.is_empty() {
            let headers = record.headers.iter().map(|(key, value)| Header { key, value: Some(value) });
            native.headers = Some(headers.fold(OwnedHeaders::new(), OwnedHeaders::insert));
        }
        let client = self.0.client();
        self.0.unanswered.fetch_add(1, Ordering::Relaxed);
        if let Err((error, refused)) = client.send(native) {
            client.context().state.answer(&record.topic, Err(&error), false, *refused.delivery_opaque);
        }
        Sent(sent)
    }

    /// How many partitions `topic` has. Instant once known; a missing topic is asked for again on the next call.
    pub async fn partitions(&self, topic: &str) -> Result<u32, Error> {
        if let Some(known) = lock(&self.0.lookups).get_mut(topic) {
            let fresh = if known.missed_looks > 0 { FAILURE_FRESH } else { COUNT_FRESH };
            if known.count.is_ok() && known.at.elapsed() > fresh && !known.refreshing {
                known.refreshing = true;
                tokio::spawn(self.0.clone().queue_look_up(topic.to_owned()));
            }
            if known.count.is_ok() || known.at.elapsed() < FAILURE_FRESH {
                return known.count.clone();
            }
        }
        let answer = tokio::time::timeout(2 * LOOKUP_TIMEOUT, self.0.clone().queue_look_up(topic.to_owned())).await;
        answer.unwrap_or_else(|_| Err(Error::of_code(&format!("find topic {topic}"), Code::OperationTimedOut)))
    }

    /// As [`partitions`](Self::partitions), but fails from some seconds into an outage until Kafka answers again.
    pub async fn reachable_partitions(&self, topic: &str) -> Result<u32, Error> {
        let count = self.partitions(topic).await?;
        match lock(&self.0.lookups).get(topic).is_some_and(|known| known.missed_looks >= LOOKS_TO_AN_OUTAGE) {
            true => Err(Error::of_code(&format!("reach topic {topic}"), Code::OperationTimedOut)),
            false => Ok(count),
        }
    }

    /// Waits, for a few seconds at most, until every record has its answer.
    pub async fn flush(&self) {
        let deadline = Instant::now() + FLUSH_TIMEOUT;
        while self.0.unanswered.load(Ordering::Relaxed) > 0 && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}

impl Shared {
    fn client(&self) -> Arc<Native> {
        let mut client = lock(&self.client);
        if client.context().state.spoiled.swap(false, Ordering::Relaxed) {
            match connect(&self.settings, &self.unanswered) {
                Ok(fresh) => *client = fresh,
                Err(error) => tracing::warn!(%error, "cannot replace the Kafka producer"),
            }
        }
        client.clone()
    }

    async fn queue_look_up(self: Arc<Self>, topic: String) -> Result<u32, Error> {
        let (_permit, shared) = (self.lookup_permits.acquire().await, self.clone());
        blocking(move || shared.look_up(topic)).await
    }

    fn look_up(&self, topic: String) -> Result<u32, Error> {
        let client = self.client();
        let mut count = partition_count(&topic, client.client().fetch_metadata(Some(&topic), LOOKUP_TIMEOUT));
        let (mut lookups, mut missed_looks) = (lock(&self.lookups), 0);
        if count.as_ref().is_err_and(|error| !error.is_missing_topic())
            && let Some(Lookup { count: Ok(known), missed_looks: before, .. }) = lookups.get(&topic)
        {
            // An outage does not change the count.
            (count, missed_looks) = (Ok(*known), before.saturating_add(1));
        }
        lookups.insert(topic, Lookup { count: count.clone(), missed_looks, at: Instant::now(), refreshing: false });
        count
    }
}

/// A client, and a thread that serves its receipts until it is neither used nor owed any.
fn connect(settings: &Settings, unanswered: &Arc<AtomicUsize>) -> Result<Arc<Native>, Error> {
    let receipts = Receipts { unanswered: unanswered.clone(), ..Receipts::default() };
    let client: Arc<Native> = Arc::new(settings.client(DEFAULTS, FIXED, receipts)?);
    let served = client.clone();
    spawn_thread("kafka-receipts", move || {
        while Arc::strong_count(&served) > 1 || served.in_flight_count() > 0 {
            // A poll spins through its last millisecond, so short ones would cost an idle process dearly.
            served.poll(Duration::from_secs(2));
        }
    })?;
    Ok(client)
}

type Native = SignedIn<BaseProducer<Diagnostics<Receipts>>>;
type Receipt = oneshot::Sender<Result<(), Error>>;

#[derive(Default)]
struct Receipts {
    unanswered: Arc<AtomicUsize>,
    /// Topics that this client has written to. A failure on one of them may come of stale state, which a new client
    /// lacks. A failure on any other does not, and must not cost the other topics their connections.
    proven: Mutex<HashSet<String>>,
    spoiled: AtomicBool,
}

impl Receipts {
    fn answer(&self, topic: &str, outcome: Result<(), &KafkaError>, is_unsent: bool, receipt: Receipt) {
        let mut proven = lock(&self.proven);
        match outcome.map_err(KafkaError::rdkafka_error_code) {
            Ok(()) if !proven.contains(topic) => drop(proven.insert(topic.into())),
            Ok(()) | Err(Some(Code::QueueFull | Code::MessageSizeTooLarge)) => {}
            Err(code) if code == Some(Code::Fatal) || proven.contains(topic) => {
                self.spoiled.store(true, Ordering::Relaxed);
            }
            Err(_) => {}
        }
        drop(proven);
        let outcome = outcome.map_err(|error| Error::of_kafka(&format!("write to topic {topic}"), error));
        let _ = receipt.send(outcome.map_err(|error| if is_unsent { error.unsent() } else { error }));
        self.unanswered.fetch_sub(1, Ordering::Relaxed);
    }
}

impl ProducerContext for Diagnostics<Receipts> {
    type DeliveryOpaque = Box<Receipt>;

    fn delivery(&self, result: &DeliveryResult<'_>, receipt: Box<Receipt>) {
        match result {
            Ok(message) => self.state.answer(message.topic(), Ok(()), false, *receipt),
            Err((error, message)) => {
                // SAFETY: the message lives for the length of this callback.
                let status = unsafe { sys::rd_kafka_message_status(message.ptr()) };
                let is_unsent = error.rdkafka_error_code() == Some(Code::MessageTimedOut)
                    && status == sys::rd_kafka_msg_status_t::RD_KAFKA_MSG_STATUS_NOT_PERSISTED;
                self.state.answer(message.topic(), Err(error), is_unsent, *receipt);
            }
        }
    }
}
