//! Finds a broker that leads partitions, and times the election of their new leaders, which no client can outrun.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use rdkafka::ClientConfig;
use rdkafka::metadata::Metadata;
use rdkafka::producer::{BaseProducer, Producer};

use crate::job::{Millis, now};

const POLL: Duration = Duration::from_millis(100);
const ANSWER_WAIT: Duration = Duration::from_millis(500);

/// The first broker from `target` on that leads a partition. One that has just come back leads none for minutes, and
/// its loss would show nothing. If Kafka does not say, as in a storm, it is `target`.
pub(crate) async fn a_leader(brokers: &str, target: usize) -> Result<usize> {
    let count = brokers.split(',').count();
    let client: BaseProducer = ClientConfig::new().set("bootstrap.servers", brokers).create()?;
    let choose = move || {
        let metadata = client.client().fetch_metadata(None, 10 * ANSWER_WAIT).ok()?;
        let leads = |broker: &usize| leaders(&metadata).any(|id| usize::try_from(id) == Ok(broker + 1));
        (target..target + count).map(|broker| broker % count).find(leads)
    };
    Ok(tokio::task::spawn_blocking(choose).await?.unwrap_or(target % count))
}

/// When another broker first named a leader other than `broker` for every partition, those of the groups' offsets
/// included. `None` if none had by `deadline`.
pub(crate) async fn without(broker: usize, brokers: &str, deadline: Millis) -> Result<Option<Millis>> {
    let others: Vec<&str> = brokers.split(',').enumerate().filter(|(at, _)| *at != broker).map(|it| it.1).collect();
    let client: BaseProducer = ClientConfig::new().set("bootstrap.servers", others.join(",")).create()?;
    let lost_id = i32::try_from(broker + 1)?;
    let is_led = move |metadata: Metadata| leaders(&metadata).all(|id| id > 0 && id != lost_id);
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

/// The node id of each partition's leader, which is one more than its broker's index, or -1 for none.
fn leaders(metadata: &Metadata) -> impl Iterator<Item = i32> {
    metadata.topics().iter().flat_map(|topic| topic.partitions()).map(|partition| partition.leader())
}
