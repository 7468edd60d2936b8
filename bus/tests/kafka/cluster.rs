use std::collections::HashMap;

use tickline_bus::{Outgoing, Publisher, Settings, check, line_topics};
use tickline_devstack::testing::{self, eventually};

use crate::support::{PATIENCE, Rig, answer, read};

#[tokio::test]
async fn racing_callers_create_and_grow_a_lines_topics() {
    let rig = Rig::new().await;
    let topics = &rig.settings.topics;
    for partitions in [2, 5] {
        let specs = line_topics(topics, "a", partitions);
        tokio::try_join!(rig.cluster.ensure(&specs), rig.cluster.ensure(&specs)).unwrap();
    }
    rig.cluster.ensure(&line_topics(topics, "a", 1)).await.unwrap();
    let expected = HashMap::from([(topics.runs("a"), 5), (topics.events("a"), 1), (topics.control("a"), 1)]);
    assert_eq!(answer(async || rig.cluster.topics().await).await, expected);
}

#[tokio::test]
async fn a_groups_offset_is_the_logs_start_unless_one_in_range_is_committed() {
    let rig = Rig::new().await;
    rig.create(3).await;
    for partition in 0..3 {
        rig.fill(partition, 4, "x").await;
    }
    let mut consumer = rig.consumer();
    read(&mut consumer, 12).await;
    consumer.commit(&[(rig.partition(0), 3), (rig.partition(1), 99)]).await.unwrap();
    assert_eq!(answer(async || rig.cluster.end_offsets(&rig.topic).await).await, [4, 4, 4]);
    assert_eq!(answer(async || rig.cluster.group_offsets(&rig.group, &rig.topic).await).await, [3, 0, 0]);
    assert_eq!(
        answer(async || rig.cluster.group_offsets(&testing::unique("nobody"), &rig.topic).await).await,
        [0, 0, 0]
    );
    assert_eq!(answer(async || rig.cluster.lags(&rig.group, &[(rig.topic.clone(), 3)]).await).await[&rig.topic], 9);
}

#[tokio::test]
async fn a_missing_topic_is_an_error_until_it_is_made_and_asking_does_not_make_it() {
    let rig = Rig::new().await;
    assert!(rig.publisher.partitions(&rig.topic).await.unwrap_err().is_missing_topic());
    assert!(rig.cluster.end_offsets(&rig.topic).await.unwrap_err().is_missing_topic());
    assert!(rig.publisher.send(rig.record(0, "x")).await.is_err());
    assert!(answer(async || rig.cluster.topics().await).await.is_empty());
    rig.create(3).await;
    assert_eq!(eventually("the count", PATIENCE, async || rig.publisher.partitions(&rig.topic).await.ok()).await, 3);
    rig.send_until_acknowledged(2, "x").await;
}

#[tokio::test]
async fn a_key_goes_where_java_clients_send_it_and_headers_arrive() {
    let rig = Rig::new().await;
    rig.create(7).await;
    let headers = vec![("traceparent", "00-ab".into())];
    let record = Outgoing { key: Some("foobar".into()), partition: None, headers, ..rig.record(0, "订单") };
    drop(rig.publisher.send(record));
    rig.publisher.flush().await;
    let record = read(&mut rig.consumer(), 1).await.remove(0);
    // Java's murmur2 of "foobar".
    assert_eq!(record.partition.index, (-790_332_482_i32 & i32::MAX) % 7);
    assert_eq!((record.header("traceparent"), record.value.as_slice()), (Some("00-ab"), "订单".as_bytes()));
}

#[tokio::test]
async fn a_wrong_address_is_named() {
    check(&Settings::new(testing::brokers().await)).await.unwrap();
    // Bound but not listening, so the port stays ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let error = check(&Settings::new(&address)).await.unwrap_err();
    assert!(error.to_string().contains(&address) && error.to_string().contains("refused"), "{error}");
}

#[tokio::test]
async fn a_wrong_login_or_property_is_permanent_and_shows_no_secret() {
    let login = [
        ("security.protocol", "sasl_plaintext"),
        ("sasl.mechanism", "PLAIN"),
        ("sasl.username", "me"),
        ("sasl.password", "hunter2"),
    ];
    for (properties, named) in [(&login[..], "sasl.mechanism"), (&[("sasl.pasword", "hunter2")], "sasl.pasword")] {
        let mut settings = Settings::new(testing::brokers().await);
        settings.properties.extend(properties.iter().map(|&(name, value)| (name.into(), value.into())));
        let error = check(&settings).await.unwrap_err();
        let text = error.to_string();
        assert!(error.is_permanent() && text.contains(named) && !text.contains("hunter2"), "{text}");
    }
    let error = Publisher::new(&Settings::new("me:hunter2@127.0.0.1:1")).err().unwrap();
    assert!(error.is_permanent() && !error.to_string().contains("hunter2"), "{error}");
}

/// A real broker says this only for an instant, so the answer is put into the mouth of librdkafka's own.
#[tokio::test]
async fn a_coordinator_that_has_moved_crashes_nothing_and_is_found_again() {
    use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

    let broker = rdkafka::mocking::MockCluster::new(1).unwrap();
    broker.create_topic("runs", 1, 1).unwrap();
    broker.request_errors(RDKafkaApiKey::OffsetFetch, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_COORDINATOR; 3]);
    let cluster = tickline_bus::Cluster::new(&tickline_bus::Settings::new(broker.bootstrap_servers())).unwrap();
    let offsets = async || cluster.group_offsets("workers", "runs").await.ok();
    assert_eq!(eventually("the offsets", PATIENCE, offsets).await, [0]);
}
