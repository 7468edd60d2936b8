//! One librdkafka consumer, and the thread that watches its topics and at last closes it.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode as Code};
use tokio::sync::{Notify, oneshot};

use super::{Mode, Partition, instance};
use crate::admin_calls::{TopicLife, describe_topics};
use crate::diagnostics::{self, Diagnostics};
use crate::signed_in::SignedIn;
use crate::{Error, Settings, lock, spawn_thread};

const DEFAULTS: &[(&str, &str)] = &[
    ("queued.min.messages", "10000"),
    ("queued.max.messages.kbytes", "4096"),
    ("fetch.max.bytes", "2097152"),
    ("max.partition.fetch.bytes", "262144"),
    ("fetch.wait.max.ms", "250"),
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.error.backoff.ms", "100"),
    ("auto.commit.interval.ms", "500"),
    ("socket.timeout.ms", "10000"),
    ("coordinator.query.interval.ms", "10000"),
];
/// With `group.protocol=consumer` these are the broker's to set, and librdkafka refuses them.
const CLASSIC_DEFAULTS: &[(&str, &str)] = &[
    ("partition.assignment.strategy", "cooperative-sticky"),
    ("session.timeout.ms", "6000"),
    ("heartbeat.interval.ms", "500"),
];

const LOOK_EVERY: Duration = Duration::from_secs(1);
const LOOK_FOR_MISSING_EVERY: Duration = Duration::from_millis(250);
const LOOK_TIMEOUT: Duration = Duration::from_secs(2);
/// A broker may not yet know of a new topic, so one answer does not prove that it is gone.
const MISSES_TO_BE_GONE: u32 = 3;
const SILENCES_TO_BE_STRANDED: u32 = 3;

pub(super) type Native = BaseConsumer<Diagnostics<Events>>;
pub(super) type Lives = BTreeMap<String, TopicLife>;

/// Dropping it closes the consumer in the background.
pub(super) struct Client {
    // Dropped before `wanted`, whose end stops the watcher. So the watcher has the last reference, and it is the one
    // that blocks while the consumer closes.
    pub(super) native: Arc<SignedIn<Native>>,
    instance: String,
    wanted: mpsc::Sender<Vec<String>>,
    closed: oneshot::Receiver<()>,
}

impl Client {
    /// Only a member joins `group`, but librdkafka wants one for a tail too. `before` is the client that this replaces.
    pub(super) fn new(
        settings: &Settings,
        group: &str,
        mode: &Mode,
        wake: &Arc<Notify>,
        before: Option<&Self>,
    ) -> Result<Self, Error> {
        let classic = settings.properties.get("group.protocol").is_none_or(|name| name.eq_ignore_ascii_case("classic"));
        let mut defaults = [DEFAULTS, if classic { CLASSIC_DEFAULTS } else { &[] }].concat();
        // Users who give an id of their own want the member's place kept when it closes.
        let needs_id = classic && *mode == Mode::Member && !settings.properties.contains_key(instance::PROPERTY);
        // A client that had a fatal error cannot leave, so the next takes its place. That is the fate of one whose commit
        // outlasts its session: Kafka fences it.
        let dead = before.filter(|before| before.native.client().fatal_error().is_some());
        let instance = dead.map_or_else(instance::new_id, |dead| dead.instance.clone());
        defaults.extend(needs_id.then_some((instance::PROPERTY, instance.as_str())));
        let fixed = [
            ("group.id", group),
            ("auto.offset.reset", "earliest"),
            ("enable.auto.offset.store", "false"),
            ("enable.auto.commit", if *mode == Mode::Member { "true" } else { "false" }),
            ("enable.partition.eof", if *mode == Mode::Tail { "true" } else { "false" }),
        ];
        let mut native: SignedIn<Native> = settings.client(&defaults, &fixed, Events::default())?;
        let (on_record, on_topics) = (wake.clone(), wake.clone());
        native.set_nonempty_callback(move || on_record.notify_one());
        let native = Arc::new(native);
        let ((wanted, wishes), (on_closed, closed)) = (mpsc::channel(), oneshot::channel());
        let (watched, brokers) = (native.clone(), settings.brokers.clone());
        spawn_thread("kafka-topics", move || {
            watch(&watched, &brokers, &wishes, &on_topics);
            if needs_id {
                instance::leave(&watched);
            }
            drop(watched);
            let _ = on_closed.send(());
        })?;
        Ok(Self { native, instance, wanted, closed })
    }

    pub(super) fn watch(&self, topics: Vec<String>) {
        let _ = self.wanted.send(topics);
    }

    pub(super) fn events(&self) -> &Events {
        &self.native.context().state
    }

    /// Resolves once offsets are committed and the group is left.
    pub(super) fn close(self) -> oneshot::Receiver<()> {
        self.closed
    }
}

/// librdkafka notices a new topic late, and takes one that was made again for the old one. This tells both.
fn watch(native: &Native, brokers: &str, wishes: &mpsc::Receiver<Vec<String>>, wake: &Notify) {
    let (mut topics, mut lives, mut misses) = (Vec::new(), Lives::new(), BTreeMap::<String, u32>::new());
    let mut silences = 0;
    loop {
        let complete = misses.is_empty() && lives.len() == topics.len();
        match wishes.recv_timeout(if complete { LOOK_EVERY } else { LOOK_FOR_MISSING_EVERY }) {
            Ok(wish) => topics = wishes.try_iter().last().unwrap_or(wish),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
        }
        let answers = match topics.is_empty() {
            true => Ok(BTreeMap::new()),
            false => describe_topics(native.client(), &topics, LOOK_TIMEOUT),
        };
        silences = if answers.is_ok() { 0 } else { silences + 1 };
        if silences == SILENCES_TO_BE_STRANDED {
            silences = 0;
            recall_brokers(native, brokers);
        }
        let before = lives.clone();
        lives.retain(|name, _| topics.binary_search(name).is_ok());
        misses.retain(|name, _| lives.contains_key(name));
        let mut grown = false;
        for (name, answer) in answers.unwrap_or_default() {
            match answer {
                Ok(life) => {
                    misses.remove(&name);
                    grown |= lives.insert(name, life).is_some_and(|old| old.partitions < life.partitions);
                }
                Err(Code::UnknownTopicOrPartition) => {
                    let count = misses.entry(name.clone()).or_default();
                    *count += 1;
                    if *count >= MISSES_TO_BE_GONE {
                        lives.remove(&name);
                    }
                }
                Err(code) => {
                    let error = Error::of_code(&format!("read topic {name}"), code);
                    diagnostics::emit(true, "DESCRIBE", &error.to_string());
                }
            }
        }
        if grown {
            // Only an answer about all topics makes the group look at its partition counts.
            let _ = native.fetch_metadata(None, LOOK_TIMEOUT);
        }
        if lives != before {
            *lock(&native.context().state.lives) = Some(lives.clone());
            wake.notify_one();
        }
    }
}

/// The last broker to stop answers that there are none. librdkafka then forgets them all, and may not go back to the
/// addresses that it was given. Other clients are replaced when they fail, but a consumer just reads nothing for ever.
fn recall_brokers(native: &Native, brokers: &str) {
    let Ok(brokers) = CString::new(brokers) else { return };
    // SAFETY: the client is alive, and the call copies the text.
    unsafe { rdkafka::bindings::rd_kafka_brokers_add(native.client().native_ptr(), brokers.as_ptr()) };
}

pub(super) enum Change {
    Assigned(Vec<Partition>),
    Revoked(Vec<Partition>),
}

/// What callbacks and the watcher leave for the next poll.
#[derive(Default)]
pub(super) struct Events {
    changes: Mutex<Vec<Change>>,
    lives: Mutex<Option<Lives>>,
}

impl Events {
    pub(super) fn take_changes(&self) -> Vec<Change> {
        std::mem::take(&mut lock(&self.changes))
    }

    /// The wanted topics that exist, if that has changed.
    pub(super) fn take_lives(&self) -> Option<Lives> {
        lock(&self.lives).take()
    }

    /// Whether the watcher has seen, since the last poll, that `topic` is gone or is no longer `was`.
    pub(super) fn has_replaced(&self, topic: &str, was: &TopicLife) -> bool {
        lock(&self.lives).as_ref().is_some_and(|lives| lives.get(topic).is_none_or(|now| now.id != was.id))
    }
}

impl ConsumerContext for Diagnostics<Events> {
    fn pre_rebalance(&self, native: &Native, rebalance: &Rebalance<'_>) {
        self.note_served();
        let partitions = |list: &TopicPartitionList| {
            let entries = list.elements();
            entries.iter().map(|entry| Partition { topic: entry.topic().into(), index: entry.partition() }).collect()
        };
        match rebalance {
            Rebalance::Assign(list) => lock(&self.state.changes).push(Change::Assigned(partitions(list))),
            Rebalance::Revoke(list) => {
                // A pause would outlive the revocation.
                let _ = native.resume(list);
                lock(&self.state.changes).push(Change::Revoked(partitions(list)));
            }
            Rebalance::Error(_) => {}
        }
    }

    fn commit_callback(&self, _: KafkaResult<()>, _: &TopicPartitionList) {
        self.note_served();
    }
}
