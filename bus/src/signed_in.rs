//! A librdkafka client, with what keeps it signed in.

use std::ops::{Deref, DerefMut};

use rdkafka::ClientContext;
use rdkafka::admin::AdminClient;
use rdkafka::bindings::rd_kafka_t;
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::producer::{BaseProducer, Producer as _, ProducerContext};

use crate::oauth::{Keeper, Supply};

/// Any of librdkafka's clients.
pub(crate) trait Handle {
    /// Stays valid, and the same, until `self` is dropped.
    fn handle(&self) -> *mut rd_kafka_t;
}

impl<C: ConsumerContext> Handle for BaseConsumer<C> {
    fn handle(&self) -> *mut rd_kafka_t {
        self.client().native_ptr()
    }
}

impl<C: ProducerContext> Handle for BaseProducer<C> {
    fn handle(&self) -> *mut rd_kafka_t {
        self.client().native_ptr()
    }
}

impl<C: ClientContext> Handle for AdminClient<C> {
    fn handle(&self) -> *mut rd_kafka_t {
        self.inner().native_ptr()
    }
}

/// Under OAUTHBEARER it is given each new token, whether or not anything polls it.
pub(crate) struct SignedIn<T> {
    // Declared before the client, and so dropped first.
    _supply: Option<Supply>,
    client: T,
}

impl<T: Handle> SignedIn<T> {
    pub(crate) fn new(client: T, keeper: Option<Keeper>) -> Self {
        // SAFETY: the supply is dropped before the client, which no caller moves out.
        Self { _supply: keeper.map(|keeper| unsafe { keeper.supply(client.handle()) }), client }
    }
}

impl<T> Deref for SignedIn<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.client
    }
}

impl<T> DerefMut for SignedIn<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.client
    }
}
