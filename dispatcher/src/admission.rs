//! Releases the runs that wait in MySQL, at the moment that they are due.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tickline_core::queue::Turns;
use tickline_schemas::Delivery;
use tickline_service::records::Parcel;
use tickline_service::{Context, Lanes, LineTask, RepeatedTask, observe};
use tokio::sync::Notify;

use crate::receipts::{self, Receipt};
use crate::release::{Outlet, Releaser};

const POLL_EVERY: Duration = Duration::from_millis(125);
const IDLE_POLL_EVERY: Duration = Duration::from_millis(250);
/// While runs wait for room, this is how soon a freed slot is used again.
const BUSY_POLL_EVERY: Duration = Duration::from_millis(50);
/// After a batch this large, a line waits for Kafka: it could otherwise fill the producer that all lines share.
const HEAVY_BYTES: usize = 1 << 20;

pub(crate) struct Poll(Lanes<Admit>);

impl Poll {
    pub(crate) fn new(releaser: Releaser) -> Self {
        Self(Lanes::new(Admit { releaser, turns: Turns::default() }))
    }
}

impl RepeatedTask for Poll {
    const WHAT: &'static str = "looking for waiting runs";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        let lines = context.store.lines_to_admit(context.store.now()).await?;
        let mut rest = if lines.is_empty() { IDLE_POLL_EVERY } else { POLL_EVERY };
        for (line, due_at) in lines {
            let wait = context.store.time_until(due_at);
            if wait.is_zero() {
                self.0.wake(context, &line);
            }
            rest = rest.min(if wait.is_zero() { BUSY_POLL_EVERY } else { wait });
        }
        Ok(rest)
    }

    fn waker(&self, context: &Context) -> Arc<Notify> {
        context.store.signals.admit.clone()
    }
}

#[derive(Clone)]
struct Admit {
    releaser: Releaser,
    turns: Turns,
}

impl LineTask for Admit {
    const WHAT: &'static str = "admitting runs";

    async fn run(&mut self, context: &Context, line: &str) -> Result<bool> {
        let outlet = Outlet::of(context, line).await?;
        let now = context.store.now();
        let admitted = context.store.admit(line, &mut self.turns, now).await?;
        observe::changed(&admitted.ended);
        let (mut parcels, mut published) = (Vec::new(), Vec::new());
        for mut outbound in admitted.outbound {
            match outbound.worker.take() {
                Some(worker) => {
                    let delivery = Delivery { key: outbound.run.key.clone(), delivery: outbound.run.delivery };
                    let sent = context.send_to_worker(worker, outbound.run, outbound.is_movable)?;
                    published.push(Receipt { delivery, sent, ends_in_kafka: false });
                }
                None => parcels.push(Parcel::of(outbound)?),
            }
        }
        receipts::follow(context, published);
        let is_heavy = parcels.iter().map(|parcel| parcel.value.len()).sum::<usize>() > HEAVY_BYTES;
        self.releaser.release(outlet.tracked(admitted.tracked), parcels, now);
        if is_heavy {
            context.publisher.flush().await;
        }
        Ok(admitted.more)
    }
}
