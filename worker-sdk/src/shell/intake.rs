//! Taking records from the line's group, one claim at a time.
//!
//! Partitions are revoked only inside a poll, and there is none between taking records and committing them. So a
//! graceful rebalance never splits a claim, and never gives its records to a second worker.

use std::collections::BTreeMap;
use std::time::Duration;

use tickline_bus::{Consumer, Polled, Record};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::inbox::{Inbox, Message};
use crate::protocol::Event;

/// A worker that is full for a moment just waits. After this long it polls again, paused, to serve rebalances.
const UNPOLLED_WAIT: Duration = Duration::from_millis(200);
/// A poll does not return for a partition that is given to the worker, so that is looked for.
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub(super) struct Intake {
    pub(super) consumer: Consumer,
    /// How many records the worker wants.
    pub(super) room: watch::Receiver<usize>,
    pub(super) inbox: Inbox,
    /// As the worker was last told, and when that was checked.
    pub(super) partitions: (Vec<u32>, Instant),
}

impl Intake {
    /// Ends the claim that it has begun before it obeys `stop`, then leaves the group.
    pub(super) async fn run(mut self, stop: CancellationToken) {
        let outcome = loop {
            match stop.run_until_cancelled(self.take()).await {
                Some(Ok(records)) => self.claim(records).await,
                Some(Err(error)) => break Err(error),
                None => break Ok(()),
            }
        };
        self.consumer.close().await;
        let _ = self.inbox.send(Message::IntakeClosed(outcome));
    }

    /// Cancel-safe.
    async fn take(&mut self) -> Result<Vec<Record>, Error> {
        let _ = timeout(UNPOLLED_WAIT, self.room.wait_for(|room| *room > 0)).await;
        loop {
            if self.partitions.1.elapsed() >= LOOK_EVERY {
                self.tell_partitions();
            }
            let room = *self.room.borrow_and_update();
            self.consumer.set_all_paused(room == 0);
            tokio::select! {
                biased;
                Ok(()) = self.room.changed() => {}
                polled = self.consumer.poll(room) => match polled.map_err(Error::new)? {
                    Polled::Records(records) => return Ok(records),
                    Polled::Revoked(_) => self.tell_partitions(),
                },
                () = sleep_until(self.partitions.1 + LOOK_EVERY) => {}
            }
        }
    }

    fn tell_partitions(&mut self) {
        let mut owned: Vec<u32> = self.consumer.partitions().iter().map(|own| own.index.cast_unsigned()).collect();
        owned.sort_unstable();
        if owned != self.partitions.0 {
            let _ = self.inbox.send(Message::Event(Event::Assigned(owned.clone())));
        }
        self.partitions = (owned, Instant::now());
    }

    async fn claim(&mut self, records: Vec<Record>) {
        let mut next = BTreeMap::new();
        for record in &records {
            next.insert(record.partition.clone(), record.offset + 1);
        }
        let (reply, reported) = oneshot::channel();
        let _ = self.inbox.send(Message::Records(records, reply));
        // A draining worker declines, and the records stay for the partitions' next owner.
        if reported.await.is_ok() {
            let committed = self.consumer.commit(&Vec::from_iter(next)).await;
            let _ = self.inbox.send(Message::Event(Event::Committed(committed.map_err(|error| error.to_string()))));
        }
    }
}
