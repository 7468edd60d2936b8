use tickline_bus::{Polled, Record, Tail};
use tickline_devstack::testing::eventually;

use crate::support::{PATIENCE, Rig, poll, read};

fn offsets(records: &[Record], partition: i32) -> Vec<i64> {
    records.iter().filter(|record| record.partition.index == partition).map(|record| record.offset).collect()
}

#[tokio::test]
async fn a_topic_and_a_partition_that_come_later_are_picked_up_with_either_group_protocol() {
    for protocol in ["classic", "consumer"] {
        let mut rig = Rig::new().await;
        rig.settings.properties.insert("group.protocol".into(), protocol.into());
        let mut consumer = rig.consumer();
        for partitions in [1, 2] {
            let produce = async {
                rig.create(partitions).await;
                rig.send_until_acknowledged(partitions as i32 - 1, protocol).await;
            };
            let (records, ()) = tokio::join!(read(&mut consumer, 1), produce);
            assert_eq!(offsets(&records, partitions as i32 - 1), [0]);
        }
    }
}

#[tokio::test]
async fn pauses_lose_and_repeat_nothing_although_fetching_stops() {
    let rig = Rig::new().await;
    rig.create(2).await;
    let (mut consumer, big) = (rig.consumer(), "x".repeat(4000));
    rig.fill(0, 1500, &big).await;
    let mut records = read(&mut consumer, 10).await;
    for _ in 0..3 {
        consumer.pause(&rig.partition(0));
        consumer.set_all_paused(true);
        rig.fill(1, 300, &big).await;
        let paused = tokio::time::timeout(std::time::Duration::from_millis(300), consumer.poll(10)).await;
        assert!(paused.is_err(), "{paused:?}");
        consumer.set_all_paused(false);
        let others = read(&mut consumer, 300).await;
        assert!(offsets(&others, 0).is_empty());
        records.extend(others);
        consumer.resume(&rig.partition(0));
        records.extend(read(&mut consumer, 200).await);
    }
    records.extend(read(&mut consumer, 890).await);
    assert_eq!(offsets(&records, 0), Vec::from_iter(0..1500));
    assert_eq!(offsets(&records, 1), Vec::from_iter(0..900));
}

#[tokio::test]
async fn stored_offsets_are_committed_in_the_background_and_on_close() {
    let rig = Rig::new().await;
    rig.create(1).await;
    rig.fill(0, 10, "x").await;
    let mut consumer = rig.consumer();
    read(&mut consumer, 10).await;
    consumer.store(&rig.partition(0), 4);
    consumer.store(&rig.partition(9), 1);
    let committed = async || (rig.cluster.group_offsets(&rig.group, &rig.topic).await.ok()? == [4]).then_some(());
    eventually("the commit", PATIENCE, committed).await;
    consumer.store(&rig.partition(0), 7);
    consumer.close().await;
    assert_eq!(offsets(&read(&mut rig.consumer(), 3).await, 0), [7, 8, 9]);
}

#[tokio::test]
async fn a_member_that_closes_leaves_its_group_and_is_not_waited_for() {
    let mut rig = Rig::new().await;
    // Far longer than a poll's patience.
    rig.settings.properties.insert("session.timeout.ms".into(), "290000".into());
    rig.create(1).await;
    rig.fill(0, 3, "x").await;
    for next in 0..3 {
        let mut consumer = rig.consumer();
        assert_eq!(offsets(&read(&mut consumer, 1).await, 0), [next]);
        consumer.store(&rig.partition(0), next + 1);
        consumer.close().await;
    }
}

#[tokio::test]
async fn a_revoked_partition_goes_on_from_its_stored_offset_and_comes_back_unpaused() {
    let rig = Rig::new().await;
    rig.create(2).await;
    let mut first = rig.consumer();
    for index in 0..2 {
        rig.fill(index, 5, "x").await;
    }
    read(&mut first, 10).await;
    for index in 0..2 {
        first.store(&rig.partition(index), 3);
        first.pause(&rig.partition(index));
        rig.fill(index, 300, &"x".repeat(4000)).await;
    }

    let mut second = rig.consumer();
    let mut revoked = Vec::new();
    let keep_polling = async {
        while let Polled::Revoked(partitions) = poll(&mut first, 10).await {
            revoked.extend(partitions);
        }
    };
    let taken = tokio::select! {
        taken = read(&mut second, 1) => taken,
        () = keep_polling => panic!("records of a paused partition"),
    };
    assert_eq!((revoked.as_slice(), taken[0].offset), (std::slice::from_ref(&taken[0].partition), 3));
    assert!(first.commit(&[(revoked[0].clone(), 5)]).await.is_err());

    second.close().await;
    assert_eq!(offsets(&read(&mut first, 302).await, revoked[0].index), Vec::from_iter(3..305));
}

#[tokio::test]
async fn a_tail_knows_when_it_has_read_all_that_was_there() {
    for count in [0, 2500] {
        let rig = Rig::new().await;
        rig.create(1).await;
        rig.fill(0, count, "x").await;
        let (mut tail, mut seen) = (Tail::new(&rig.settings, &rig.group, &rig.topic).unwrap(), 0);
        while !tail.has_caught_up() {
            seen += tokio::time::timeout(PATIENCE, tail.poll(100)).await.unwrap().unwrap().len();
        }
        assert_eq!(seen, count);
    }
}
