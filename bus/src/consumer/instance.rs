//! Keeps a member's place in its group through the loss of the group's coordinator.
//!
//! Kafka takes longer to replace a broker than a member's session lasts. librdkafka then joins as a stranger, and the new
//! coordinator keeps the whole group waiting for another session, for the member that it was. A *static* member, which
//! has an instance id, is known again at once. But it does not leave its group when it closes, so here it is made to.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use rdkafka::bindings as sys;
use rdkafka::consumer::Consumer as _;

use super::client::Native;

pub(super) const PROPERTY: &str = "group.instance.id";
const JOIN_TIMEOUT: Duration = Duration::from_secs(3);
/// Outlasts a rebalance that waits for a dead member.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_FOR: Duration = Duration::from_millis(10);

/// Random, since the processes of two containers may have the same host name and process id.
pub(super) fn new_id() -> String {
    format!("tickline-{:016x}", RandomState::new().hash_one(std::process::id()))
}

/// Blocks until the stored offsets are committed and the request to leave is on its way. Records are dropped unread.
pub(super) fn leave(native: &Native) {
    // Kafka counts a static member from its first request, but the member can leave only once that is answered.
    let is_subscribed = native.subscription().is_ok_and(|topics| topics.count() > 0);
    poll_while(native, JOIN_TIMEOUT, || is_subscribed && !has_member_id(native));
    native.unsubscribe();
    poll_while(native, LEAVE_TIMEOUT, || has_member_id(native));
}

fn poll_while(native: &Native, longest: Duration, is_waiting: impl Fn() -> bool) {
    let deadline = Instant::now() + longest;
    while native.client().fatal_error().is_none() && is_waiting() && Instant::now() < deadline {
        native.poll(POLL_FOR);
    }
}

fn has_member_id(native: &Native) -> bool {
    let client = native.client().native_ptr();
    // SAFETY: the client is alive. The id is null or a C string, which is ours to free.
    unsafe {
        let id = sys::rd_kafka_memberid(client);
        let has_one = !id.is_null() && *id != 0;
        sys::rd_kafka_mem_free(client, id.cast());
        has_one
    }
}
