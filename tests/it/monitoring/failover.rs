//! A MySQL that answers and can run no job, and a second one that takes over its address.

use tickline_devstack::{Mysql, MysqlOptions};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::{address, answers, command};
use crate::rig::{Notes, Rig, Running};

/// New connections go to the server that was named last, and older ones stay where they are.
async fn movable_address(first: String) -> (u16, watch::Sender<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, (mover, server)) = (listener.local_addr().unwrap().port(), watch::channel(first));
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let server = server.borrow().clone();
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut near, &mut TcpStream::connect(server).await?).await
            });
        }
    });
    (port, mover)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_can_run_no_job_fails_doctor_and_readiness_and_after_a_failover_a_lost_record_is_sent_again() {
    use sqlx::{AssertSqlSafe, Executor};
    let rig = Rig::new().await;
    let old = Mysql::start(rig.dir.path().join("old"), MysqlOptions::default()).await.unwrap();
    let root = sqlx::MySqlPool::connect(&old.root_url()).await.unwrap();
    let mut url = reqwest::Url::parse(rig.database.url()).unwrap();
    let (name, password) = (rig.database.name(), url.password().unwrap());
    let account = format!(
        "CREATE DATABASE {name}; CREATE USER {name} IDENTIFIED BY '{password}'; GRANT ALL ON {name}.* TO {name}"
    );
    root.execute(AssertSqlSafe(account)).await.unwrap();
    let new = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(3306));
    let (port, mover) = movable_address(format!("127.0.0.1:{}", old.port())).await;
    url.set_host(Some("127.0.0.1")).unwrap();
    url.set_port(Some(port)).unwrap();
    tickline_store::migrate(url.as_str()).await.unwrap();
    let serve = rig.spawn(command(&rig, &["serve"], &[("TICKLINE_DATABASE_URL", url.as_str())]));
    let ready = format!("http://{}/readyz", address(&serve, "listen").await);

    for (setting, remedy) in [
        ("SET GLOBAL binlog_format = 'STATEMENT'", "set binlog_format to ROW"),
        ("SET GLOBAL read_only = ON", "point the database URL at the primary"),
    ] {
        root.execute("SET GLOBAL binlog_format = 'MIXED'").await.unwrap();
        answers(&ready, 200, "ok").await;
        root.execute(setting).await.unwrap();
        answers(&ready, 503, remedy).await;
        let doctor = rig.command(&["doctor", "--database-url", url.as_str()]).output().unwrap();
        assert!(!doctor.status.success() && String::from_utf8_lossy(&doctor.stdout).contains(remedy), "{doctor:?}");
    }

    // The new primary knows of a run whose record Kafka never got.
    rig.sql("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES ('shop', 'lost', 'note', NOW(3))").await;
    let store = tickline_store::Store::connect(rig.database.url()).await.unwrap();
    store
        .plan_due("shop", None, 1, chrono::TimeDelta::seconds(60), store.now() + chrono::TimeDelta::seconds(1))
        .await
        .unwrap();
    assert_eq!(rig.value("SELECT state FROM tickline_runs").await, "sent");
    let _worker = Running::start(Notes::default().on(rig.worker("shop")));
    mover.send_replace(new);
    answers(&ready, 200, "ok").await;
    rig.until("SELECT state FROM tickline_run_history", "succeeded").await;
}
