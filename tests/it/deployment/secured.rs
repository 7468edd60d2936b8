//! Both servers behind TLS, with nothing granted but what Tickline prints.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use tickline_devstack::{Kafka, KafkaOptions, Listener, MysqlOptions};
use tickline_worker::Worker;

use super::owner;
use super::site::{PASSWORD, Site, printed, run, tickline};
use crate::rig::{Notes, PATIENCE, Rig, Running};

const WRONG: &str = "not-the-password";

/// Writes `cert.pem`, `key.pem`, and both as `both.pem`.
fn make_certificate(dir: &Path) {
    let make = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=127.0.0.1 \
                -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem && cat key.pem cert.pem > both.pem";
    run(Command::new("sh").current_dir(dir), make).unwrap();
}

async fn start_kafka(dir: &Path) -> Kafka {
    let properties = [
        ("sasl.enabled.mechanisms", "SCRAM-SHA-512"),
        (
            "listener.name.secure.scram-sha-512.sasl.jaas.config",
            "org.apache.kafka.common.security.scram.ScramLoginModule required;",
        ),
        ("ssl.keystore.type", "PEM"),
        ("ssl.keystore.location", &dir.join("both.pem").display().to_string()),
        ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
        ("super.users", "User:ANONYMOUS"),
    ]
    .map(|(name, value)| (name.to_owned(), value.to_owned()));
    let user = |name| ["--add-scram".to_owned(), format!("SCRAM-SHA-512=[name=tickline-{name},password={PASSWORD}]")];
    let options = KafkaOptions {
        listeners: vec![Listener { name: "SECURE".into(), protocol: "SASL_SSL".into() }],
        properties: properties.into(),
        format_args: ["service", "worker-a", "worker-a-b"].map(user).concat(),
        ..KafkaOptions::default()
    };
    Kafka::start(dir.join("kafka"), options).await.unwrap()
}

#[tokio::test]
async fn the_pipeline_runs_over_tls_on_the_printed_grants_and_acls_alone() {
    let mut rig = Rig::new().await;
    let dir = rig.dir.path().to_owned();
    make_certificate(&dir);
    let (cert, key) = (dir.join("cert.pem").display().to_string(), dir.join("key.pem").display().to_string());
    let args = vec![format!("--ssl-cert={cert}"), format!("--ssl-key={key}")];
    let (site, kafka) = tokio::join!(Site::start(&dir, MysqlOptions { args, program: None }), start_kafka(&dir));
    let secure = kafka.listener("SECURE").unwrap();
    let url = |user: &str| {
        site.dba(&format!("ALTER USER `{user}`@`%` REQUIRE SSL"));
        format!("{}?ssl-mode=verify_identity&ssl-ca={cert}", site.unlock(user))
    };
    let login = |user: &str| {
        let (user, protocol) = (format!("tickline-{user}"), ("security.protocol", "SASL_SSL"));
        let sasl = [("sasl.mechanism", "SCRAM-SHA-512"), ("sasl.username", user.as_str()), ("sasl.password", PASSWORD)];
        let all = [protocol, ("ssl.ca.location", cert.as_str())].into_iter().chain(sasl);
        all.map(|(name, value)| (name, value.to_owned())).collect::<Vec<_>>()
    };

    site.dba(&printed("grants --only migrate"));
    run(tickline("migrate").env("TICKLINE_DATABASE_URL", url("tickline_migrate")), "").unwrap();
    site.dba(&printed("grants"));
    owner::apply(&kafka.brokers(), &printed("topics --print --no-create-topics --replicas 1 --line a")).await;
    rig.pool = site.root_pool().await;
    let service = url("tickline_service");
    let serve = |variable: &str, value: &str| {
        let mut command = tickline("serve --listen 127.0.0.1:0");
        command.env("TICKLINE_DATABASE_URL", &service).env("TICKLINE_KAFKA_BROKERS", &secure);
        for (name, value) in login("service") {
            command.env(format!("TICKLINE_KAFKA_{}", name.replace('.', "_").to_uppercase()), value);
        }
        command.env(variable, value);
        rig.spawn(command)
    };

    for (variable, value, cause) in [
        ("TICKLINE_KAFKA_SASL_PASSWORD", WRONG, "refused the login"),
        ("TICKLINE_DATABASE_URL", &service.replace(PASSWORD, WRONG), "check the user and the password"),
        ("TICKLINE_DATABASE_URL", service.split("&ssl-ca").next().unwrap(), "check ssl-mode and ssl-ca"),
    ] {
        let mut refused = serve(variable, value);
        let status = tokio::time::timeout(Duration::from_secs(20), refused.exit()).await.unwrap();
        let output = refused.output();
        assert!(!status.success() && output.contains(cause), "{output}");
        assert!(!output.contains(WRONG) && !output.contains(PASSWORD), "{output}");
    }

    let serving = serve("TICKLINE_HORIZON", "60s");
    let notes = Notes::default();
    let worker = |line: &str| {
        let properties = login(&format!("worker-{line}")).into_iter();
        let worker =
            properties.fold(Worker::new(line, &secure), |worker, (name, value)| worker.kafka_property(name, value));
        Running::start(notes.on(worker))
    };
    // The ACLs forbid creating the topics of `a-b`, whose name begins as the other's does.
    rig.sql("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('a-b', 'held', 'note', NOW(3))").await;
    rig.until("SELECT error LIKE '%tickline.line.a-b.runs%uthorization failed%grant%' FROM tickline_jobs", "1").await;
    let _a = worker("a");
    // A broadcast travels on the control topic, and a run that Kafka lacks is found by the group's offsets.
    rig.warm_up("a", 1).await;
    rig.sql(
        "INSERT INTO tickline_jobs (line, name, handler, run_at, broadcast) VALUES ('a', 'all', 'note', NOW(3), 1); \
         UPDATE tickline_runs SET state = 'released', is_open = 1, worker = NULL, due_at = NOW(3) - INTERVAL 9 SECOND \
         WHERE name LIKE 'warm-up%'",
    )
    .await;
    rig.until("SELECT DISTINCT state FROM tickline_run_history WHERE line = 'a'", "succeeded").await;
    rig.until("SELECT DISTINCT state FROM tickline_run_history WHERE name = 'all'", "succeeded").await;

    owner::apply(&kafka.brokers(), &printed("topics --print --no-create-topics --replicas 1 --line a-b")).await;
    let _b = worker("a-b");
    rig.until("SELECT state FROM tickline_run_history WHERE name = 'held'", "succeeded").await;
    rig.until("SELECT error FROM tickline_jobs WHERE name = 'held'", "NULL").await;

    let read = async |line: &str| {
        let mut config: ClientConfig =
            login("worker-a").into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        config
            .set("bootstrap.servers", &secure)
            .set("group.id", "tickline.line.a.workers")
            .set("enable.auto.commit", "false");
        let (consumer, mut all): (StreamConsumer, _) = (config.create().unwrap(), TopicPartitionList::new());
        let topic = format!("tickline.line.{line}.runs");
        // A consumer that is assigned a forbidden topic waits in silence, so Kafka is asked first.
        if let Some(code) = consumer.fetch_metadata(Some(&topic), PATIENCE).unwrap().topics()[0].error() {
            return Err(RDKafkaErrorCode::from(code));
        }
        all.add_partition_range(&topic, 0, 11);
        all.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&all).unwrap();
        tokio::time::timeout(PATIENCE, consumer.recv()).await.unwrap().unwrap();
        Ok(())
    };
    assert_eq!(read("a").await, Ok(()));
    assert_eq!(read("a-b").await, Err(RDKafkaErrorCode::TopicAuthorizationFailed));
    let log = serving.output();
    assert!(!log.contains("denied") && !log.contains("GroupAuthorization") && !log.contains(PASSWORD), "{log}");
    serving.stop().await;

    // Without --no-create-topics, the printed ACLs let the services make and grow a line's topics.
    owner::apply(&kafka.brokers(), &printed("topics --print --replicas 1")).await;
    rig.sql("INSERT INTO tickline_lines (line) VALUES ('c'); UPDATE tickline_lines SET partitions = 13").await;
    let _serving = serve("TICKLINE_HORIZON", "60s");
    let cluster = tickline_bus::Cluster::new(&tickline_bus::Settings::new(kafka.brokers())).unwrap();
    tickline_devstack::testing::eventually("the topics", PATIENCE, async || {
        let topics = cluster.topics().await.ok()?;
        ["a", "c"].iter().all(|line| topics.get(&format!("tickline.line.{line}.runs")) == Some(&13)).then_some(())
    })
    .await;
}
