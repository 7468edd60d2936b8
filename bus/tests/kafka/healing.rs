use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer as _};
use tickline_bus::{Consumer, Polled};
use tickline_devstack::testing::eventually;
use tickline_devstack::{Kafka, KafkaOptions};

use crate::support::{PATIENCE, Rig, answer, poll, read};

/// Polls until `last` comes, and returns the values since the latest revocation.
async fn read_until(consumer: &mut Consumer, last: &str) -> Vec<String> {
    let mut values = Vec::new();
    while !values.iter().any(|value| value == last) {
        match poll(consumer, 100).await {
            Polled::Records(records) => {
                values.extend(records.into_iter().map(|record| String::from_utf8(record.value).unwrap()));
            }
            Polled::Revoked(_) => values.clear(),
        }
    }
    values
}

#[tokio::test]
async fn a_topic_that_is_deleted_and_made_again_is_read_from_its_beginning() {
    let rig = Rig::new().await;
    rig.create(1).await;
    let mut consumer = rig.consumer();
    rig.fill(0, 3, "old").await;
    read(&mut consumer, 3).await;
    // The new topic grows past the old position, so no out-of-range error gives the change away.
    for round in 1..=2 {
        consumer.commit(&[(rig.partition(0), 3)]).await.unwrap();
        rig.delete().await;
        rig.create(1).await;
        let values: Vec<_> = (0..5 * round).map(|index| format!("{round}-{index}")).collect();
        for value in &values {
            rig.send_until_acknowledged(0, value).await;
        }
        while !matches!(poll(&mut consumer, 100).await, Polled::Revoked(_)) {}
        let mut seen = read_until(&mut consumer, values.last().unwrap()).await;
        seen.dedup();
        assert_eq!(seen, values);
    }
}

#[tokio::test]
async fn clients_ride_out_a_restart_of_kafka() {
    let dir = tempfile::tempdir().unwrap();
    let mut kafka = Kafka::start(dir.path(), KafkaOptions::default()).await.unwrap();
    let rig = Rig::on(kafka.brokers());
    rig.create(1).await;
    let mut consumer = rig.consumer();
    rig.send_until_acknowledged(0, "before").await;
    read_until(&mut consumer, "before").await;

    kafka.kill();
    let (sent, listed) = tokio::join!(rig.publisher.send(rig.record(0, "lost")), rig.cluster.topics());
    assert!(!sent.unwrap_err().is_permanent() && !listed.unwrap_err().is_permanent());
    assert_eq!(rig.publisher.partitions(&rig.topic).await.unwrap(), 1);
    // By now the producer knows that its broker is gone, so this record is never on the wire.
    assert!(rig.publisher.send(rig.record(0, "lost")).await.unwrap_err().is_unsent());
    let reachable = async || rig.publisher.reachable_partitions(&rig.topic).await;
    eventually("the outage to be noticed", PATIENCE, async || reachable().await.err()).await;

    kafka.restart().await.unwrap();
    let (seen, ()) = tokio::join!(read_until(&mut consumer, "after"), rig.send_until_acknowledged(0, "after"));
    assert!(!seen.contains(&"lost".to_owned()));
    assert_eq!(eventually("the outage to be over", PATIENCE, async || reachable().await.ok()).await, 1);
    assert!(answer(async || rig.cluster.end_offsets(&rig.topic).await).await[0] >= 2);
}

#[tokio::test]
async fn with_one_broker_of_three_down_a_topic_is_made_with_three_copies_and_records_flow() {
    let dir = tempfile::tempdir().unwrap();
    let options = KafkaOptions { brokers: 3, heap_mib: 256, ..KafkaOptions::default() };
    let mut kafka = Kafka::start(dir.path(), options).await.unwrap();
    let (old, new) = (Rig::on(kafka.brokers()), Rig::on(kafka.brokers()));
    old.create(3).await;
    let mut consumer = old.consumer();
    old.send_until_acknowledged(0, "before").await;
    read_until(&mut consumer, "before").await;

    kafka.kill_broker(0);
    let observer: BaseConsumer = ClientConfig::new().set("bootstrap.servers", kafka.brokers()).create().unwrap();
    let metadata = || observer.fetch_metadata(None, Duration::from_secs(2)).ok();
    eventually("two brokers", PATIENCE, async || (metadata()?.brokers().len() == 2).then_some(())).await;
    new.create(1).await;
    new.send_until_acknowledged(0, "x").await;
    let copies = async || {
        let metadata = metadata()?;
        Some(metadata.topics().iter().find(|topic| topic.name() == new.topic)?.partitions().first()?.replicas().len())
    };
    assert_eq!(eventually("the new topic", PATIENCE, copies).await, 3);
    for partition in 0..3 {
        let value = format!("after-{partition}");
        tokio::join!(read_until(&mut consumer, &value), old.send_until_acknowledged(partition, &value));
    }
}
