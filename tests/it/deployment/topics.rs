use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use tickline_devstack::testing::eventually;
use tickline_devstack::{Kafka, KafkaOptions};

use super::site::{printed, run, tickline};
use crate::rig::{Notes, PATIENCE, Rig, Running};

#[tokio::test]
async fn a_missing_topic_shows_in_its_lines_jobs_holds_up_no_other_line_and_clears_by_itself() {
    let rig = Rig::new().await;
    let create = |line| run(&mut rig.command(&["topics", "--line", line]), "").unwrap();
    create("has");
    rig.sql(
        "INSERT INTO tickline_jobs (line, name, handler, schedule) \
         WITH RECURSIVE n AS (SELECT 1 i UNION ALL SELECT i + 1 FROM n WHERE i < 700) \
         SELECT 'lacks', CONCAT('yearly-', i), 'note', '0 0 1 1 *' FROM n; \
         INSERT INTO tickline_jobs (line, name, handler, schedule) VALUES ('lacks', 'typo', 'note', '61 * * * *')",
    )
    .await;
    let _serve = rig.serve(&["--no-create-topics"]);
    let notes = Notes::default();
    let _workers = ["has", "lacks"].map(|line| Running::start(notes.on(rig.worker(line))));
    let shown = format!("SELECT COUNT(*) FROM tickline_jobs WHERE error LIKE '%{}%'", rig.topics.runs("lacks"));
    rig.until(&shown, "700").await;
    rig.sql("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('lacks', 'due', 'note', NOW(3))").await;
    rig.until(&shown, "701").await;
    rig.warm_up("has", 1).await;
    assert_eq!(rig.value("SELECT line FROM tickline_line_status WHERE topic_error IS NOT NULL").await, "lacks");
    assert!(notes.all().is_empty());

    create("lacks");
    rig.until("SELECT state FROM tickline_run_history WHERE name = 'due'", "succeeded").await;
    rig.until("SELECT name, state FROM tickline_jobs WHERE error IS NOT NULL", "typo invalid").await;
    assert_eq!(rig.value("SELECT COUNT(topic_error) FROM tickline_line_status").await, "0");
    assert_eq!(notes.of("due").len(), 1);
}

#[tokio::test]
async fn topics_get_as_many_copies_as_the_cluster_can_hold_and_doctor_names_those_that_lack_some() {
    assert!(printed("topics --print").contains("--replication-factor 3 \\\n  --config min.insync.replicas=2"));
    let on = |brokers: &str, args| run(tickline(args).env("TICKLINE_KAFKA_BROKERS", brokers), "").unwrap();
    let one = on(&tickline_devstack::testing::brokers().await, "topics --print");
    assert!(one.contains("--replication-factor 1 \\\n  --config min.insync.replicas=1"), "{one}");

    let dir = tempfile::tempdir().unwrap();
    let properties =
        vec![("default.replication.factor".into(), "1".into()), ("min.insync.replicas".into(), "1".into())];
    let mut kafka =
        Kafka::start(dir.path(), KafkaOptions { brokers: 3, properties, ..KafkaOptions::default() }).await.unwrap();
    let brokers = kafka.brokers();
    on(&brokers, "topics --line a");
    let admin: AdminClient<_> = ClientConfig::new().set("bootstrap.servers", kafka.brokers()).create().unwrap();
    let topic = "tickline.line.a.runs";
    let copies = eventually("the topic", PATIENCE, async || {
        Some(
            admin.inner().fetch_metadata(Some(topic), PATIENCE).ok()?.topics()[0]
                .partitions()
                .first()?
                .replicas()
                .len(),
        )
    });
    assert_eq!(copies.await, 3);
    // The broker that is asked may not have heard of the topic yet.
    let in_sync = eventually("its settings", PATIENCE, async || {
        let configs = admin.describe_configs(&[ResourceSpecifier::Topic(topic)], &AdminOptions::new()).await.ok()?;
        configs[0].as_ref().ok()?.get("min.insync.replicas")?.value.clone()
    });
    assert_eq!(in_sync.await, "2");

    let doctor = || tickline("doctor").env("TICKLINE_KAFKA_BROKERS", &brokers).output().unwrap().stdout;
    let says = async |texts: &[&str]| {
        let holds = |report: String| texts.iter().all(|text| report.contains(text)).then_some(());
        eventually(texts[0], PATIENCE, async || holds(String::from_utf8(doctor()).unwrap())).await;
    };
    says(&["each topic has 3 or more, all in sync"]).await;
    let by_hand = [("tickline.line.b.runs", 1), ("tickline.line.c.runs", 3)];
    let by_hand = by_hand.map(|(name, copies)| NewTopic::new(name, 1, TopicReplication::Fixed(copies)));
    admin.create_topics(&by_hand, &AdminOptions::new()).await.unwrap();
    says(&["can hold of: tickline.line.b.runs\n", "can lose records of: tickline.line.c.runs\n"]).await;
    kafka.stop_broker(0).await;
    says(&["copies are out of sync in: tickline.delay."]).await;
}
