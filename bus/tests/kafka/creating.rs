//! Topics on a cluster that refuses some of what it is asked for.

use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, ConfigSource, ResourceSpecifier};
use tickline_bus::{Publisher, TopicSpec, line_topics};
use tickline_devstack::testing::eventually;
use tickline_devstack::{Kafka, KafkaOptions};

use crate::support::{PATIENCE, Rig, read};

async fn with_policy(dir: &std::path::Path) -> Kafka {
    let classes = dir.join("classes");
    let mut javac = std::process::Command::new("javac");
    javac.args(["-Xlint:all,-path", "-Werror", "-proc:none", "--release", "17", "-d"]).arg(&classes);
    javac.arg("-cp").arg(Kafka::locate_libs().await.unwrap().join("*"));
    assert!(javac.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kafka/Policy.java")).status().unwrap().success());
    let properties = vec![("create.topic.policy.class.name".into(), "Policy".into())];
    let options = KafkaOptions { properties, classes: Some(classes), ..KafkaOptions::default() };
    Kafka::start(dir.join("kafka"), options).await.unwrap()
}

#[tokio::test]
async fn topics_do_without_forbidden_settings_and_a_refused_one_gives_the_brokers_reason_and_holds_up_no_other() {
    let dir = tempfile::tempdir().unwrap();
    let kafka = with_policy(dir.path()).await;
    let rig = Rig::on(kafka.brokers());
    let topics = &rig.settings.topics;
    let lines = [("huge", 20_000), ("banned", 1), ("plain", 1), ("fixed", 1), ("demanding", 1)];
    let specs: Vec<TopicSpec> = lines.iter().flat_map(|(line, count)| line_topics(topics, line, *count)).collect();
    let errors = rig.cluster.provide(&specs).await.unwrap();
    let refused = [topics.control("banned"), topics.events("banned"), topics.runs("banned"), topics.runs("huge")];
    assert!(errors.keys().eq(&refused) && errors.values().all(|error| error.is_refused()), "{errors:?}");
    assert!(errors[&refused[0]].to_string().ends_with("this team has used up its topics"), "{errors:?}");
    assert_eq!(rig.cluster.topics().await.unwrap().len(), specs.len() - refused.len());

    let admin: AdminClient<_> = ClientConfig::new().set("bootstrap.servers", kafka.brokers()).create().unwrap();
    for (line, expected) in [
        ("plain", &["segment.bytes"][..]),
        ("demanding", &["segment.bytes"]),
        ("fixed", &["compression.type", "segment.bytes"]),
    ] {
        let spec = line_topics(topics, line, 1).pop().unwrap();
        let found = admin.describe_configs(&[ResourceSpecifier::Topic(&spec.name)], &AdminOptions::new()).await;
        let found = found.unwrap().remove(0).unwrap();
        let names = spec.config.iter().map(|(name, _)| *name).chain(["min.insync.replicas"]);
        let left_out: Vec<_> =
            names.filter(|name| found.get(name).unwrap().source != ConfigSource::DynamicTopic).collect();
        assert_eq!(left_out, expected, "{line}");
    }

    // In one request, these would be more records than Kafka takes.
    let many: Vec<TopicSpec> = (0..500).flat_map(|index| line_topics(topics, &format!("l{index}"), 1)).collect();
    rig.cluster.ensure(&many).await.unwrap();
    let all = eventually("an answer from the busy broker", PATIENCE, async || rig.cluster.topics().await.ok()).await;
    assert_eq!(all.len(), specs.len() - refused.len() + many.len());
}

#[tokio::test]
async fn records_are_read_that_a_topic_or_a_producer_has_compressed_with_zstd() {
    let value = "tick".repeat(10_000);
    // A record of this size fits the second topic only if the producer has compressed it.
    for (setting, codec) in [(("compression.type", "zstd"), "none"), (("max.message.bytes", "2000"), "zstd")] {
        let mut rig = Rig::new().await;
        let config = vec![(setting.0, setting.1.to_owned())];
        rig.cluster.ensure(&[TopicSpec { name: rig.topic.clone(), partitions: 1, config }]).await.unwrap();
        rig.settings.properties.insert("compression.type".into(), codec.into());
        rig.publisher = Publisher::new(&rig.settings).unwrap();
        rig.send_until_acknowledged(0, &value).await;
        assert_eq!(read(&mut rig.consumer(), 1).await[0].value, value.as_bytes());
    }
}
