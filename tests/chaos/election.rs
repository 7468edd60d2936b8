//! Times Kafka's own election, which no client can be quicker than.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use rdkafka::ClientConfig;
use rdkafka::metadata::Metadata;
use rdkafka::producer::{BaseProducer, Producer};

use crate::job::{Millis, now};

const POLL: Duration = Duration::from_millis(100);
const ANSWER_WAIT: Duration = Duration::from_millis(500);

/// When another broker first named a leader other than `broker` for every partition, those of the groups' offsets
/// included. `None` if none had by `deadline`.
pub(crate) async fn without(broker: usize, brokers: &str, deadline: Millis) -> Result<Option<Millis>> {
    let others: Vec<&str> = brokers.split(',').enumerate().filter(|(at, _)| *at != broker).map(|it| it.1).collect();
    let client: BaseProducer = ClientConfig::new().set("bootstrap.servers", others.join(",")).create()?;
    let lost_id = i32::try_from(broker + 1)?;
    let is_led = move |metadata: Metadata| {
        let mut partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
        partitions.all(|partition| partition.leader() > 0 && partition.leader() != lost_id)
    };
    let watch = move || {
        while now() < deadline {
            if client.client().fetch_metadata(None, ANSWER_WAIT).is_ok_and(is_led) {
                return Some(now());
            }
            thread::sleep(POLL);
        }
        None
    };
    Ok(tokio::task::spawn_blocking(watch).await?)
}
