use std::collections::BTreeSet;

use tickline_bus::{Consumer, Polled, Twin};
use tickline_devstack::testing::eventually;

use crate::support::{PATIENCE, Rig, read};

async fn poll(twin: &mut Twin) -> Polled {
    tokio::time::timeout(PATIENCE, twin.poll(1)).await.expect("a poll to bring something").unwrap()
}

async fn next_offset(twin: &mut Twin) -> i64 {
    match poll(twin).await {
        Polled::Records(records) => records[0].offset,
        Polled::Revoked(partitions) => panic!("{partitions:?} were revoked"),
    }
}

/// A member that has committed 3 of 5 records, and keeps the only partition since it polls no more.
async fn stuck_owner(rig: &Rig) -> (Consumer, Twin) {
    rig.create(1).await;
    rig.fill(0, 5, "x").await;
    let mut owner = rig.consumer();
    read(&mut owner, 5).await;
    owner.commit(&[(rig.partition(0), 3)]).await.unwrap();
    let mut twin = Twin::new(&rig.settings, &rig.group).unwrap();
    twin.subscribe(std::slice::from_ref(&rig.topic));
    (owner, twin)
}

async fn patient_rig() -> Rig {
    let mut rig = Rig::new().await;
    // No stall of this test may cost the owner its place.
    rig.settings.properties.insert("session.timeout.ms".into(), "120000".into());
    rig
}

#[tokio::test]
async fn a_stand_in_reads_from_the_groups_offset_commits_nothing_and_yields_to_the_member() {
    let rig = patient_rig().await;
    let (owner, mut twin) = stuck_owner(&rig).await;
    twin.stand_in(true).unwrap();
    assert_eq!([next_offset(&mut twin).await, next_offset(&mut twin).await], [3, 4]);
    twin.store(&rig.partition(0), 5);
    twin.pause(&rig.partition(0));

    owner.close().await;
    let Polled::Revoked(partitions) = poll(&mut twin).await else { panic!("the partition has two readers") };
    assert_eq!(BTreeSet::from_iter(partitions.iter().map(|partition| partition.index)), [0].into());
    assert_eq!([next_offset(&mut twin).await, next_offset(&mut twin).await], [3, 4]);
    twin.store(&rig.partition(0), 5);
    let committed = async || (rig.cluster.group_offsets(&rig.group, &rig.topic).await.ok()? == [5]).then_some(());
    eventually("the member's commit", PATIENCE, committed).await;
}

#[tokio::test]
async fn a_stand_in_that_is_needed_no_more_gives_its_partitions_up() {
    let rig = patient_rig().await;
    let (_owner, mut twin) = stuck_owner(&rig).await;
    twin.stand_in(true).unwrap();
    assert_eq!(next_offset(&mut twin).await, 3);
    twin.stand_in(false).unwrap();
    assert!(matches!(poll(&mut twin).await, Polled::Revoked(partitions) if partitions == [rig.partition(0)]));
}
