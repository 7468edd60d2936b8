//! The last broker to stop answers that there are no brokers, and librdkafka may then forget every address.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tickline_bus::{Settings, Tail};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::{PATIENCE, Rig};

const API_VERSIONS: [u8; 2] = [0, 18];

/// Speaks version 0 of ApiVersions and of Metadata. It names itself as three brokers once, and then names none.
async fn be_the_last_broker(mut client: TcpStream, topic: String, answers: Arc<AtomicUsize>) -> std::io::Result<()> {
    let port = u32::from(client.local_addr()?.port()).to_be_bytes();
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let broker = |id: u8| [&[0, 0, 0, id], &text("127.0.0.1")[..], &port].concat();
    loop {
        let mut request = vec![0; client.read_u32().await? as usize];
        client.read_exact(&mut request).await?;
        let body = if request[..2] == API_VERSIONS {
            let unsupported = if request[3] == 0 { 0 } else { 35 };
            vec![0, unsupported, 0, 0, 0, 2, 0, 18, 0, 0, 0, 0, 0, 3, 0, 0, 0, 0]
        } else {
            let brokers = match answers.fetch_add(1, Ordering::Relaxed) {
                0 => [vec![0, 0, 0, 3], broker(1), broker(2), broker(3)].concat(),
                _ => vec![0; 4],
            };
            // One topic, which has no leader and no partitions. librdkafka refuses a very short answer, hence the padding.
            [&brokers, &[0, 0, 0, 1, 0, 5][..], &text(&topic), &[0; 1024]].concat()
        };
        client.write_all(&[&(body.len() as u32 + 4).to_be_bytes(), &request[4..8], &body].concat()).await?;
    }
}

#[tokio::test]
async fn consumers_that_were_told_of_no_brokers_find_kafka_again() {
    let rig = Rig::new().await;
    rig.create(1).await;
    rig.fill(0, 1, "kept").await;
    // It is a race inside librdkafka, which about one client in five loses.
    let mut reads = tokio::task::JoinSet::new();
    for _ in 0..16 {
        reads.spawn(read_behind_the_last_broker(rig.settings.clone(), rig.group.clone(), rig.topic.clone()));
    }
    reads.join_all().await;
}

async fn read_behind_the_last_broker(real: Settings, group: String, topic: String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = Settings { brokers: listener.local_addr().unwrap().to_string(), ..real.clone() };
    let (answers, named, kafka) = (Arc::<AtomicUsize>::default(), topic.clone(), real.brokers);
    let given = answers.clone();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            if given.load(Ordering::Relaxed) < 2 {
                tokio::spawn(be_the_last_broker(client, named.clone(), given.clone()));
            } else {
                let mut broker = TcpStream::connect(kafka.split(',').next().unwrap()).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut broker).await });
            }
        }
    });

    let mut tail = Tail::new(&settings, &group, &topic).unwrap();
    let first = async {
        loop {
            if let Some(record) = tail.poll(1).await.unwrap().pop() {
                break record.value;
            }
        }
    };
    assert_eq!(tokio::time::timeout(PATIENCE, first).await.expect("the record"), b"kept");
    assert!(answers.load(Ordering::Relaxed) >= 2);
}
