//! A Kafka that takes only signed tokens, and ends each session with its token.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use chrono::Utc;
use tickline_bus::{Cluster, Settings};
use tickline_devstack::testing::eventually;
use tickline_devstack::{Kafka, KafkaOptions, Listener};

use super::authority::{Identity, file};
use super::provider::{CLIENT, ISSUER, LIFE_SECONDS, Provider, SECRET};
use crate::rig::{Notes, PATIENCE, Rig, Running};

/// How every token of the provider begins.
const TOKEN_START: &str = "eyJhbGci";

type Properties<'a> = [(&'a str, &'a str)];

async fn start_kafka(dir: &Path, server: &Identity, provider: &Provider) -> Kafka {
    let classes = dir.join("classes");
    let mut javac = Command::new("javac");
    javac.args(["-Xlint:all,-path", "-Werror", "-proc:none", "--release", "17", "-d"]).arg(&classes);
    javac.arg("-cp").arg(Kafka::locate_libs().await.unwrap().join("*"));
    javac.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/deployment/PooledValidator.java"));
    assert!(javac.status().unwrap().success());
    let keys = format!("file:{}", file(dir, "keys.json", provider.keys()));
    let login = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;";
    let properties = [
        ("sasl.enabled.mechanisms", "OAUTHBEARER"),
        ("listener.name.tokens.oauthbearer.sasl.jaas.config", login),
        ("listener.name.tokens.oauthbearer.sasl.server.callback.handler.class", "PooledValidator"),
        // Kafka 4.1.1's default one accepts a token for another audience.
        ("sasl.oauthbearer.jwt.validator.class", "org.apache.kafka.common.security.oauthbearer.BrokerJwtValidator"),
        ("sasl.oauthbearer.jwks.endpoint.url", &keys),
        ("sasl.oauthbearer.expected.issuer", ISSUER),
        ("sasl.oauthbearer.expected.audience", "kafka"),
        ("sasl.oauthbearer.clock.skew.seconds", "0"),
        ("connections.max.reauth.ms", "3600000"),
        ("ssl.keystore.type", "PEM"),
        ("ssl.keystore.location", &file(dir, "broker.pem", server.key_pem() + &server.pem())),
    ];
    let options = KafkaOptions {
        listeners: vec![Listener { name: "TOKENS".into(), protocol: "SASL_SSL".into() }],
        properties: properties.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
        jvm_args: vec![format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys}")],
        classes: Some(classes),
        ..KafkaOptions::default()
    };
    Kafka::start(dir.join("kafka"), options).await.unwrap()
}

async fn wait_until_after(seconds: i64) {
    eventually("the tokens to expire", PATIENCE, async || (Utc::now().timestamp() > seconds).then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_run_past_the_end_of_tokens_from_each_source_and_after_an_outage_of_the_provider() {
    let mut rig = Rig::new().await;
    let (dir, root) = (rig.dir.path().to_owned(), Identity::root("Test CA"));
    let (server, ca) = (root.server("127.0.0.1"), file(&dir, "ca.pem", root.pem()));
    let provider = Provider::start(&server);
    let kafka = start_kafka(&dir, &server, &provider).await;
    let shared_brokers = std::mem::replace(&mut rig.brokers, kafka.listener("TOKENS").unwrap());
    let bearer = [
        ("security.protocol", "SASL_SSL"),
        ("ssl.ca.location", &ca),
        ("sasl.mechanism", "OAUTHBEARER"),
        ("sasl.oauthbearer.extensions", "logicalCluster=lkc-1,identityPoolId=pool-1"),
    ];
    let secret = file(&dir, "secret", format!("{SECRET}\n"));
    let oidc = [
        ("sasl.oauthbearer.method", "oidc"),
        ("sasl.oauthbearer.token.endpoint.url", &provider.url),
        ("sasl.oauthbearer.client.id", CLIENT),
        ("sasl.oauthbearer.client.secret.file", &secret),
        ("sasl.oauthbearer.scope", "kafka"),
        ("https.ca.location", &ca),
    ];
    let spawn = |args: &[&str], properties: &[&Properties]| {
        let mut command = rig.command(args);
        for (name, value) in bearer.iter().chain(properties.iter().copied().flatten()) {
            command.env(format!("TICKLINE_KAFKA_{}", name.replace('.', "_").to_uppercase()), value);
        }
        rig.spawn(command)
    };
    let serve = |properties: &[&Properties]| spawn(&["serve", "--listen", "127.0.0.1:0"], properties);

    let cluster_with = |token: &str| {
        let properties = bearer.into_iter().chain([("sasl.oauthbearer.token.file", token)]);
        let properties = properties.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Cluster::new(&Settings { brokers: rig.brokers.clone(), topics: rig.topics.clone(), properties }).unwrap()
    };

    // A broker loads its TLS and token code at the first login, which can outlast a starting process's patience.
    let now = Utc::now().timestamp();
    let first = cluster_with(&file(&dir, "lasting", provider.sign("kafka", now + 600)));
    eventually("a first login", PATIENCE, async || first.copies().await.ok()).await;
    drop(first);

    let wrong_secret = file(&dir, "wrong", "not-the-secret");
    let by_another = file(&dir, "by-another", Provider::start(&server).sign("kafka", now + 600));
    let expired = file(&dir, "expired", provider.sign("kafka", now - 600));
    for (source, mistake, cause) in [
        (&oidc[..], ("sasl.oauthbearer.client.secret.file", wrong_secret.as_str()), "401 Unauthorized, invalid_client"),
        (&oidc, ("https.ca.location", ""), "certificate verify failed"),
        (&oidc, ("sasl.oauthbearer.scope", "another"), "check the token's issuer, audience and scope"),
        (&oidc, ("sasl.oauthbearer.extensions", "logicalCluster=lkc-1"), "no such pool"),
        (&[], ("sasl.oauthbearer.token.file", &by_another), "refused the login"),
        (&[], ("sasl.oauthbearer.token.file", &expired), "gave a token that expired"),
        (&[], ("sasl.oauthbearer.token.command", "echo no role >&2; false"), "exit status: 1 (no role)"),
    ] {
        let mut refused = serve(&[source, &[mistake]]);
        let (status, output) = (refused.exit().await, refused.output());
        assert!(!status.success() && output.contains(cause), "{mistake:?}: {output}");
        assert!([SECRET, "not-the-secret", TOKEN_START].iter().all(|secret| !output.contains(secret)), "{output}");
    }

    // As a sidecar, or Kubernetes, keeps a token fresh.
    let sidecar = tempfile::tempdir().unwrap();
    let (folder, signer) = (sidecar.path().to_owned(), provider.clone());
    let write = move || file(&folder, "token", signer.sign("kafka", Utc::now().timestamp() + LIFE_SECONDS + 1) + "\n");
    let token = write();
    let writing = tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            write();
        }
    });
    let from_file = bearer.into_iter().chain([("sasl.oauthbearer.token.file", token.as_str())]);
    let idle = cluster_with(&token);
    let sdk = from_file.fold(rig.worker("a"), |worker, (name, value)| worker.kafka_property(name, value));
    let sdk = Running::start(Notes::default().on(sdk));
    let (began, before) = (Instant::now(), provider.state().handed_out);
    let serving = serve(&[&oidc]);
    let command = format!("test -z \"$TICKLINE_DATABASE_URL\" && cat '{token}'");
    let by_command = [("sasl.oauthbearer.token.command", command.as_str()), ("debug", "security,broker")];
    let worker = spawn(&["worker", "--line", "b", "--command", "note=true", "--log", "debug"], &[&by_command]);
    let run_jobs = async || tokio::join!(rig.warm_up("a", 1), rig.warm_up("b", 1));
    run_jobs().await;

    wait_until_after(Utc::now().timestamp() + LIFE_SECONDS + 1).await;
    run_jobs().await;
    worker.says("REAUTH -> ").await;
    // One client has not been polled since it was made, and the admin client never is.
    let copies = eventually("the topics", PATIENCE, async || idle.copies().await.ok()).await;
    assert_eq!(copies[&rig.topics.runs("a")].min_in_sync, Some(1));
    let handed_out = provider.state().handed_out - before;
    assert!(handed_out <= 1 + began.elapsed().as_secs().cast_signed() / (LIFE_SECONDS / 2), "clients share a token");

    provider.state().is_down = true;
    let warning = serving.says("cannot get a token for Kafka").await;
    assert!(warning.contains(&provider.url) && warning.contains("503 Service Unavailable"), "{warning}");
    let last_expiry = provider.state().last_expiry;
    wait_until_after(last_expiry).await;
    rig.sql("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('a', 'late', 'note', NOW(3))").await;
    serving.says("invalid_token").await;
    provider.state().is_down = false;
    serving.says("got a token for Kafka again").await;
    rig.until("SELECT state FROM tickline_run_history WHERE name = 'late'", "succeeded").await;

    for output in [serving.output(), worker.output()] {
        assert!(!output.contains(SECRET) && !output.contains(TOKEN_START), "{output}");
    }
    tokio::join!(sdk.drain(), worker.stop(), serving.stop());
    writing.abort();
    rig.brokers = shared_brokers;
}
