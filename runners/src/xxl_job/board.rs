//! The topic through which bridges share their [state](super::state).

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use tickline_bus::{Cluster, Outgoing, Publisher, Record, Settings, Tail, TopicSpec, bridge_topic};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, timeout};

use super::state::{Note, State};
use super::token::Token;

const SIGNATURE: &str = "tickline-signature";
const BATCH_RECORDS: usize = 1000;
/// A note that Kafka took and did not bring back in this time is written again.
const READ_BACK: Duration = Duration::from_secs(5);
const CREATE_WITHIN: Duration = Duration::from_secs(90);
const RESEND_PAUSE: Duration = Duration::from_millis(500);

/// A record's value.
#[derive(Serialize, Deserialize)]
struct Posted {
    /// By this its writer knows it again.
    id: u64,
    note: Note,
}

pub(super) struct Board {
    state: watch::Sender<State>,
    unread: Mutex<HashMap<u64, oneshot::Sender<()>>>,
    publisher: Publisher,
    cluster: Cluster,
    topic: TopicSpec,
    token: Token,
}

impl Board {
    /// Creates the topic if need be, and reads it to its end. From then on [`follow`](Self::follow) must run.
    pub(super) async fn open(kafka: &Settings, token: Token) -> Result<(Self, Tail)> {
        tickline_bus::check(kafka).await?;
        let (cluster, topic) = (Cluster::new(kafka)?, bridge_topic(&kafka.topics));
        let remedy = "cannot set up the bridges' topic; `tickline topics --print --bridge` prints what Kafka needs";
        let since = Instant::now();
        while let Err(error) = cluster.ensure(std::slice::from_ref(&topic)).await {
            if error.is_permanent() || error.is_refused() || since.elapsed() > CREATE_WITHIN {
                return Err(error).context(remedy);
            }
            tracing::warn!(%error, "waiting for the bridges' topic");
            sleep(RESEND_PAUSE).await;
        }
        let mut eager = kafka.clone();
        // Each note holds up a run.
        eager.properties.entry("linger.ms".into()).or_insert_with(|| "0".into());
        let (publisher, mut tail) = (Publisher::new(&eager)?, Tail::new(kafka, &topic.name, &topic.name)?);
        let board =
            Self { state: watch::Sender::default(), unread: Mutex::default(), publisher, cluster, topic, token };
        while !tail.has_caught_up() {
            board.take_in(tail.poll(BATCH_RECORDS).await.context(remedy)?);
        }
        Ok((board, tail))
    }

    /// Ends only with an error that cannot heal.
    pub(super) async fn follow(&self, mut tail: Tail) -> Result<Infallible> {
        loop {
            self.take_in(tail.poll(BATCH_RECORDS).await?);
        }
    }

    pub(super) fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.state.borrow())
    }

    /// Waits until `look` finds something.
    pub(super) async fn until<T>(&self, look: impl Fn(&State) -> Option<T>) -> T {
        let mut changes = self.state.subscribe();
        loop {
            if let Some(found) = self.read(&look) {
                return found;
            }
            // The sender is `self`'s, so this cannot fail.
            let _ = changes.changed().await;
        }
    }

    /// Forgets the executors that last registered before `time`.
    pub(super) fn expire(&self, time: i64) {
        self.state.send_modify(|state| state.registry.expire(time));
    }

    /// Returns once the state has the note, however long Kafka is away. If it is dropped, the note may still arrive.
    pub(super) async fn write(&self, note: Note) {
        let (id, (tell, mut read)) = (rand::random(), oneshot::channel());
        self.unread.lock().unwrap_or_else(PoisonError::into_inner).insert(id, tell);
        // A note is plain data, which always has a JSON form.
        let value = serde_json::to_string(&Posted { id, note }).unwrap_or_default();
        let (topic, headers) = (self.topic.name.clone(), vec![(SIGNATURE, self.token.sign(&value))]);
        let record = Outgoing { topic, key: None, partition: Some(0), value: value.into_bytes(), headers };
        let mut has_warned = false;
        loop {
            match self.publisher.send(record.clone()).await {
                Ok(()) if timeout(READ_BACK, &mut read).await.is_ok() => return,
                Ok(()) => {}
                Err(error) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!(%error, "cannot write to the bridges' topic; trying on");
                    }
                    sleep(RESEND_PAUSE).await;
                    self.restore_topic().await;
                }
            }
        }
    }

    async fn restore_topic(&self) {
        if self.publisher.partitions(&self.topic.name).await.is_err_and(|error| error.is_missing_topic()) {
            // The write that follows tells whether this has helped.
            let _ = self.cluster.ensure(std::slice::from_ref(&self.topic)).await;
        }
    }

    fn take_in(&self, records: Vec<Record>) {
        let posts: Vec<(i64, Posted)> = records.iter().filter_map(|record| self.decode(record)).collect();
        let ids: Vec<u64> = posts.iter().map(|(_, posted)| posted.id).collect();
        self.state.send_modify(|state| posts.into_iter().for_each(|(offset, posted)| state.apply(offset, posted.note)));
        let mut unread = self.unread.lock().unwrap_or_else(PoisonError::into_inner);
        ids.iter().filter_map(|id| unread.remove(id)).for_each(|tell| tell.send(()).unwrap_or_default());
        unread.retain(|_, tell| !tell.is_closed());
    }

    /// Passes over the notes of bridges with another token, and those of a later version.
    fn decode(&self, record: &Record) -> Option<(i64, Posted)> {
        let (text, signature) = (str::from_utf8(&record.value).ok()?, record.header(SIGNATURE)?);
        let is_ours = record.partition.index == 0 && self.token.has_signed(text, signature);
        Some((record.offset, is_ours.then(|| serde_json::from_str(text).ok())??))
    }
}
