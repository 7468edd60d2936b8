//! The one consumer shell.

mod assignment;
mod client;
mod instance;
mod record;
mod tail;
mod twin;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use self::assignment::{Assignment, Batch};
use self::client::{Change, Client, Lives};
pub use self::record::{Partition, Polled, Record};
pub use self::tail::Tail;
pub use self::twin::Twin;
use crate::{Error, Settings, blocking};

/// librdkafka counts a consumer that does not poll as dead.
const POLL_AT_LEAST_EVERY: Duration = Duration::from_secs(1);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
/// Outlasts a rebalance that waits for a dead member.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(30);
/// Keeps a fatal error that returns at once from becoming a busy loop.
const REBUILD_PAUSE: Duration = Duration::from_secs(1);

/// Which partitions a consumer reads.
#[derive(PartialEq)]
enum Mode {
    /// Those that its group gives it.
    Member,
    /// All, from their beginnings.
    Tail,
    /// All but these, from its group's offsets.
    StandIn(HashSet<Partition>),
}

/// A member of a consumer group. Outages and topics that are deleted and made again heal inside.
///
/// Partitions are revoked only inside [`poll`](Self::poll), so a member that stops polling holds up its group's
/// rebalances. To stop reading for long, pause and keep polling.
pub struct Consumer {
    settings: Settings,
    group: String,
    mode: Mode,
    wake: Arc<Notify>,
    client: Client,
    born: Instant,
    broken: bool,
    /// Sorted.
    wanted: Vec<String>,
    subscribed: Lives,
    assignment: Assignment,
    revoked: Vec<Partition>,
    /// A tail's partitions whose end it has not yet seen; `None` until the topic is found.
    unread: Option<BTreeSet<i32>>,
}

impl Consumer {
    /// Does not wait for a connection.
    pub fn new(settings: &Settings, group: &str) -> Result<Self, Error> {
        Self::open(settings, group, Mode::Member)
    }

    fn open(settings: &Settings, group: &str, mode: Mode) -> Result<Self, Error> {
        let wake = Arc::default();
        Ok(Self {
            client: Client::new(settings, group, &mode, &wake, None)?,
            settings: settings.clone(),
            group: group.into(),
            mode,
            wake,
            born: Instant::now(),
            broken: false,
            wanted: Vec::new(),
            subscribed: Lives::new(),
            assignment: Assignment::default(),
            revoked: Vec::new(),
            unread: None,
        })
    }

    /// Replaces the set of topics. One that does not exist yet is picked up when it does.
    pub fn subscribe(&mut self, topics: &[String]) {
        let wanted = Vec::from_iter(BTreeSet::from_iter(topics.iter().cloned()));
        if wanted != self.wanted {
            self.client.watch(wanted.clone());
            self.wanted = wanted;
        }
    }

    /// Waits for a record, then takes what is ready, up to `max_records` and about 4 MiB. Cancel-safe.
    ///
    /// `Revoked` comes before any record of a later assignment. An error is one that cannot heal.
    pub async fn poll(&mut self, max_records: usize) -> Result<Polled, Error> {
        tokio::task::coop::consume_budget().await;
        loop {
            // Nothing is awaited between taking records and returning them.
            self.follow_topics()?;
            if self.revoked.is_empty() && !self.broken {
                let mut batch = Batch::new(max_records);
                let reached_end = self.fill(&mut batch)?;
                if reached_end || !batch.records.is_empty() {
                    return Ok(Polled::Records(batch.records));
                }
            }
            if !self.revoked.is_empty() {
                return Ok(Polled::Revoked(std::mem::take(&mut self.revoked)));
            }
            let _ = timeout(POLL_AT_LEAST_EVERY, self.wake.notified()).await;
        }
    }

    /// The partitions that are ours. They change only inside a poll.
    pub fn partitions(&self) -> Vec<Partition> {
        self.assignment.partitions()
    }

    /// Hands out no more of this partition until it is resumed or revoked. No record is lost or repeated.
    pub fn pause(&mut self, partition: &Partition) {
        self.assignment.set_paused(partition, true);
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&mut self, partition: &Partition) {
        self.assignment.set_paused(partition, false);
    }

    /// While `paused`, hands out no records at all. Keep polling. The single pauses stay as they are.
    pub fn set_all_paused(&mut self, paused: bool) {
        self.assignment.all_paused = paused;
    }

    /// Has `next_offset` committed within a second, on revocation and on close. Ignored if the partition is not ours.
    pub fn store(&mut self, partition: &Partition, next_offset: i64) {
        if self.assignment.owns(partition) {
            let _ = self.client.native.store_offsets(&offset_list([(partition, Offset::Offset(next_offset))]));
        }
    }

    /// Commits each partition's next offset now, and waits for Kafka's answer.
    ///
    /// It tries again through a rebalance: as no poll can run meanwhile, the partitions stay ours unless the group
    /// has given this member up. After an error, the offsets may have been committed all the same.
    pub async fn commit(&mut self, offsets: &[(Partition, i64)]) -> Result<(), Error> {
        const ACTION: &str = "commit offsets";
        let deadline = Instant::now() + COMMIT_TIMEOUT;
        // An old topic's offset would make the group skip the first records of a new one.
        let current =
            |topic: &str| self.subscribed.get(topic).is_some_and(|was| !self.client.events().has_replaced(topic, was));
        if !offsets.iter().all(|(partition, _)| self.assignment.owns(partition) && current(&partition.topic)) {
            return Err(Error::of_code(ACTION, Code::AssignmentLost));
        }
        while !offsets.is_empty() {
            let native = self.client.native.clone();
            let list = offset_list(offsets.iter().map(|(partition, next)| (partition, Offset::Offset(*next))));
            let attempt = blocking(move || match native.assignment_lost() {
                true => Ok(Err(KafkaError::ConsumerCommit(Code::AssignmentLost))),
                false => Ok(native.commit(&list, CommitMode::Sync)),
            });
            match timeout_at(deadline, attempt).await.map_err(|_| Error::of_code(ACTION, Code::OperationTimedOut))?? {
                Ok(()) => break,
                Err(error) if error.rdkafka_error_code().is_some_and(is_transient) => {
                    sleep(Duration::from_millis(20)).await
                }
                Err(error) => return Err(Error::of_kafka(ACTION, &error)),
            }
        }
        Ok(())
    }

    /// Commits what is stored and leaves the group. After a few seconds, that goes on in the background.
    pub async fn close(self) {
        if timeout(CLOSE_TIMEOUT, self.client.close()).await.is_err() {
            tracing::warn!(group = self.group, "Kafka did not confirm that this member has left its group");
        }
    }

    /// Takes what is ready, and tells whether a tail reached its end for the first time.
    fn fill(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        let native = &*self.client.native;
        let mut reached_end = false;
        self.assignment.release(native, batch);
        while !batch.is_full() && self.revoked.is_empty() && !self.broken {
            match native.poll(Duration::ZERO) {
                Some(Ok(message)) => self.assignment.accept(native, &message, batch),
                Some(Err(KafkaError::PartitionEOF(index))) => {
                    reached_end |= self.unread.as_mut().is_some_and(|unread| unread.remove(&index));
                }
                Some(Err(error)) => {
                    let code = error.rdkafka_error_code();
                    if let Some(code @ (Code::InvalidSessionTimeout | Code::InconsistentGroupProtocol)) = code {
                        return Err(Error::permanent(format!(
                            "cannot join group {}: {code}; set session.timeout.ms within the broker's limits, and \
                             give all members one partition.assignment.strategy",
                            self.group
                        )));
                    }
                    self.broken = matches!(error, KafkaError::MessageConsumptionFatal(_)) || code == Some(Code::Fatal);
                }
                None if !native.context().take_served() => break,
                None => {
                    for change in self.client.events().take_changes() {
                        match change {
                            Change::Assigned(partitions) => self.assignment.add(partitions),
                            Change::Revoked(partitions) => {
                                self.assignment.remove(&partitions);
                                batch.records.retain(|record| self.assignment.owns(&record.partition));
                                self.revoked.extend(partitions);
                            }
                        }
                    }
                }
            }
        }
        Ok(reached_end)
    }

    /// Subscribes to the wanted topics that exist, and starts afresh if one is not the topic that it was.
    fn follow_topics(&mut self) -> Result<(), Error> {
        if self.broken && self.born.elapsed() > REBUILD_PAUSE {
            return self.rebuild("it had a fatal error");
        }
        let Some(lives) = self.client.events().take_lives() else { return Ok(()) };
        let replaced = |topic: &str| {
            let was = self.subscribed.get(topic).filter(|_| self.wanted.iter().any(|name| name == topic));
            was.is_some_and(|was| lives.get(topic).is_none_or(|now| now.id != was.id))
        };
        if self.subscribed.keys().any(|topic| replaced(topic)) {
            // Closing would commit the old topic's offsets to the new one.
            let partitions = self.assignment.partitions();
            let stale = partitions.iter().filter(|partition| replaced(&partition.topic));
            let _ = self.client.native.store_offsets(&offset_list(stale.map(|stale| (stale, Offset::Invalid))));
            return self.rebuild("a topic was deleted");
        }
        if !lives.keys().eq(self.subscribed.keys()) {
            let outcome = if self.mode == Mode::Member { self.join(&lives) } else { self.assign_all(&lives) };
            if let Err(error) = outcome {
                tracing::warn!(group = self.group, %error, "cannot subscribe");
                self.broken = true;
            }
        }
        self.subscribed = lives;
        Ok(())
    }

    fn join(&self, lives: &Lives) -> Result<(), KafkaError> {
        if lives.is_empty() {
            self.client.native.unsubscribe();
            return Ok(());
        }
        self.client.native.subscribe(&lives.keys().map(String::as_str).collect::<Vec<_>>())
    }

    fn assign_all(&mut self, lives: &Lives) -> Result<(), KafkaError> {
        let partitions = lives.iter().flat_map(|(topic, life)| {
            (0..life.partitions as i32).map(|index| Partition { topic: topic.as_str().into(), index })
        });
        let (partitions, from): (Vec<_>, _) = match &self.mode {
            Mode::StandIn(except) => (partitions.filter(|own| !except.contains(own)).collect(), Offset::Stored),
            _ => (partitions.collect(), Offset::Beginning),
        };
        // Assigning anew starts every partition over, and a pause would outlive it.
        let before = self.assignment.partitions();
        let _ = self.client.native.resume(&offset_list(before.iter().map(|partition| (partition, Offset::Invalid))));
        self.revoke_all();
        self.client.native.assign(&offset_list(partitions.iter().map(|partition| (partition, from))))?;
        self.unread = Some(partitions.iter().map(|partition| partition.index).collect());
        self.assignment.add(partitions);
        Ok(())
    }

    fn rebuild(&mut self, why: &str) -> Result<(), Error> {
        tracing::warn!(group = self.group, "replacing the Kafka consumer, as {why}");
        self.client = Client::new(&self.settings, &self.group, &self.mode, &self.wake, Some(&self.client))?;
        self.client.watch(self.wanted.clone());
        (self.born, self.broken, self.unread) = (Instant::now(), false, None);
        self.subscribed.clear();
        self.revoke_all();
        Ok(())
    }

    fn revoke_all(&mut self) {
        let partitions = self.assignment.partitions();
        self.assignment.remove(&partitions);
        self.revoked.extend(partitions);
    }
}

/// Whether a commit that failed this way may succeed for the same member.
fn is_transient(code: Code) -> bool {
    matches!(
        code,
        Code::RebalanceInProgress
            | Code::IllegalGeneration
            | Code::StaleMemberEpoch
            | Code::NotCoordinator
            | Code::CoordinatorNotAvailable
            | Code::CoordinatorLoadInProgress
            | Code::WaitingForCoordinator
            | Code::RequestTimedOut
            | Code::OperationTimedOut
            | Code::TimedOutQueue
            | Code::BrokerTransportFailure
    )
}

fn offset_list<'a>(offsets: impl IntoIterator<Item = (&'a Partition, Offset)>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        // Only a negative offset is refused, and it then stays invalid, which librdkafka ignores.
        let _ = list.add_partition(&partition.topic, partition.index).set_offset(offset);
    }
    list
}
