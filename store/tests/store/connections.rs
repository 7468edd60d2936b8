//! What becomes of connections when statements wait, and when the server behind an address changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use tickline_core::vocabulary::State;
use tickline_devstack::testing::{self, TestDatabase, eventually};
use tickline_devstack::{Mysql, MysqlOptions};
use tickline_store::{API_CONNECTIONS, Error, Store, Unfit, migrate, migrate_without_lock};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::world::User;

const PATIENCE: Duration = Duration::from_secs(60);

async fn migrated() -> (TestDatabase, Store) {
    let database = testing::database().await;
    migrate(database.url()).await.unwrap();
    let store = Store::connect(database.url()).await.unwrap();
    (database, store)
}

/// How many statements that start with `start` the server is at work on.
async fn running(user: &mut User, start: &str) -> usize {
    let select =
        format!("SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE '{start}%'");
    user.rows(&select).await.len()
}

#[tokio::test]
async fn statements_behind_a_queued_alter_end_on_the_server_and_abandoned_ones_do_not_pile_up() {
    const POLL: &str = "SELECT line, %MIN(scan_at)";
    let (database, store) = migrated().await;
    let mut application = User::connect(database.url()).await;
    application.rows("BEGIN; SELECT COUNT(*) FROM tickline_jobs").await;
    let mut dba = User::connect(database.url()).await;
    let alter = tokio::spawn(async move { dba.rows("ALTER TABLE tickline_jobs ADD COLUMN theirs INT").await });
    eventually("the ALTER to wait", PATIENCE, async || (running(&mut application, "ALTER").await > 0).then_some(()))
        .await;

    let api = store.for_api();
    for _ in 0..30 {
        drop(tokio::time::timeout(Duration::from_millis(50), api.lines_to_plan()).await);
        assert!(running(&mut application, POLL).await <= API_CONNECTIONS as usize);
    }
    // The API has no connection left, and the others have theirs.
    store.lines().await.unwrap();
    store.for_monitoring().lines().await.unwrap();
    assert!(store.lines_to_plan().await.unwrap_err().is_conflict());
    eventually("all to end", PATIENCE, async || (running(&mut application, POLL).await == 0).then_some(())).await;

    application.rows("COMMIT").await;
    alter.await.unwrap();
    api.lines_to_plan().await.unwrap();
}

#[tokio::test]
async fn a_write_that_the_server_cannot_end_keeps_its_place_and_a_slow_read_is_ended() {
    let (database, store) = migrated().await;
    let mut root = User::connect(database.root_url()).await;
    root.rows("CREATE TRIGGER slow BEFORE INSERT ON tickline_lines FOR EACH ROW SET @slept = SLEEP(15)").await;
    root.rows("DROP TABLE tickline_unsettled; CREATE VIEW tickline_unsettled AS SELECT CONCAT(SLEEP(99)) line").await;
    let (monitoring, mut writers) = (store.for_monitoring(), JoinSet::new());
    for line in ["a", "b"] {
        let monitoring = monitoring.clone();
        writers.spawn(async move { monitoring.ensure_line(line).await });
    }
    drop(store.lines_to_settle().await);
    assert!(writers.join_all().await.iter().all(Result::is_err));

    // It gets a connection only when one of the writes is over.
    eventually("a connection", PATIENCE, async || monitoring.lines().await.ok()).await;
    assert!(running(&mut root, "SET @slept").await < 2);
    assert_eq!(running(&mut root, "SELECT line FROM tickline_unsettled").await, 0);
}

#[tokio::test]
async fn a_migration_that_waits_for_an_open_transaction_lets_others_use_the_table() {
    let (database, _) = migrated().await;
    let mut application = User::connect(database.url()).await;
    application.rows("DELETE FROM tickline_migrations; BEGIN; SELECT COUNT(*) FROM tickline_run_history").await;
    let url = database.url().to_owned();
    let migration = tokio::spawn(async move { migrate(&url).await });
    let mut other = User::connect(database.url()).await;
    let waiting = "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE '%metadata lock'";
    eventually("the migration to wait", PATIENCE, async || other.rows(waiting).await.pop()).await;
    other.rows("SET lock_wait_timeout = 30; SELECT COUNT(*) FROM tickline_run_history").await;
    assert!(!migration.is_finished());
    application.rows("COMMIT").await;
    migration.await.unwrap().unwrap();
}

/// An address on loopback. New connections go to the port in `target`, and older ones stay where they are.
async fn address(target: Arc<AtomicU16>, rewrite: fn(&mut [u8])) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let Ok(mut far) = TcpStream::connect(("127.0.0.1", target.load(Ordering::Relaxed))).await else { continue };
            tokio::spawn(async move {
                let ((mut asked, mut answers), (mut answered, mut questions)) = (near.split(), far.split());
                let forward = async {
                    let mut buffer = vec![0; 1 << 16];
                    while let count @ 1.. = asked.read(&mut buffer).await? {
                        rewrite(&mut buffer[..count]);
                        questions.write_all(&buffer[..count]).await?;
                    }
                    std::io::Result::Ok(())
                };
                tokio::select! {
                    _ = forward => {}
                    _ = tokio::io::copy(&mut answered, &mut answers) => {}
                }
            });
        }
    });
    port
}

async fn own_server(dir: &tempfile::TempDir, args: &[&str]) -> Mysql {
    let args = args.iter().map(|arg| (*arg).to_owned()).collect();
    Mysql::start(dir.path(), MysqlOptions { args, ..MysqlOptions::default() }).await.unwrap()
}

/// Which server each pool reads from: the services', that of uncommitted reads, the API's, and that of monitoring.
async fn servers_of(store: &Store) -> Result<[String; 4], Error> {
    let name = async |store: &Store| Ok::<_, Error>(store.lines().await?.remove(0).name);
    let uncommitted = store.lines_with(&[State::Sent]).await?.remove(0).0;
    Ok([name(store).await?, uncommitted, name(&store.for_api()).await?, name(&store.for_monitoring()).await?])
}

#[tokio::test]
async fn every_pool_follows_an_address_to_the_new_primary_and_a_server_that_cannot_run_jobs_says_why() {
    let dirs = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (a, mut b) = tokio::join!(own_server(&dirs[0], &[]), own_server(&dirs[1], &[]));
    let mut roots = Vec::new();
    for (server, name) in [(&a, "a"), (&b, "b")] {
        migrate(&server.url()).await.unwrap();
        let mut root = User::connect(&format!("{}/tickline", server.root_url())).await;
        root.rows(&format!(
            "CREATE USER both_ IDENTIFIED BY 'same'; GRANT ALL ON tickline.* TO both_; \
             INSERT INTO tickline_lines (line) VALUES ('{name}'); \
             INSERT INTO tickline_runs SET run_key = 'k', line = '{name}', name = 'j', fire_at = NOW(), \
             release_at = NOW(), source = 'schedule', version = 1, definition_hash = 0, handler = 'h', state = 'sent'"
        ))
        .await;
        roots.push(root);
    }
    let target = Arc::new(AtomicU16::new(a.port()));
    let port = address(target.clone(), |_| {}).await;
    let store = Store::connect(&format!("mysql://both_:same@127.0.0.1:{port}/tickline")).await.unwrap();
    assert_eq!(servers_of(&store).await.unwrap(), ["a"; 4]);

    // The old primary is made read-only, and the address follows later.
    roots[0].rows("SET GLOBAL read_only = ON /*!80000 , GLOBAL super_read_only = ON */").await;
    assert_eq!(store.check_up().await.unwrap().unfit, Some(Unfit::ReadOnly));
    assert_eq!(servers_of(&store).await.unwrap(), ["a"; 4]);
    target.store(b.port(), Ordering::Relaxed);
    eventually("a primary", PATIENCE, async || store.check_up().await.unwrap().unfit.is_none().then_some(())).await;
    assert_eq!(servers_of(&store).await.unwrap(), ["b"; 4]);

    // The old primary never learns that it is one no more.
    roots[0].rows("SET GLOBAL read_only = OFF").await;
    target.store(a.port(), Ordering::Relaxed);
    eventually("every pool to move", PATIENCE, async || (servers_of(&store).await.ok()? == ["a"; 4]).then_some(()))
        .await;

    // A refused write is sign enough.
    roots[0].rows("SET GLOBAL read_only = ON").await;
    store.ensure_line("new").await.unwrap_err();
    target.store(b.port(), Ordering::Relaxed);
    assert_eq!(servers_of(&store).await.unwrap(), ["b"; 4]);

    b.stop().await;
    drop(b);
    let nothing = tempfile::NamedTempFile::new().unwrap();
    let reader =
        own_server(&dirs[1], &["--innodb-read-only", &format!("--init-file={}", nothing.path().display())]).await;
    let checkup = Store::connect(&reader.url()).await.unwrap().check_up().await.unwrap();
    assert_eq!(checkup.unfit, Some(Unfit::ReadOnly));
}

#[tokio::test]
async fn a_server_that_refuses_named_locks_is_migrated_without_one() {
    let database = testing::database().await;
    let mut url = url::Url::parse(database.url()).unwrap();
    let without_get_lock = |bytes: &mut [u8]| {
        if let Some(at) = bytes.windows(8).position(|word| word == b"GET_LOCK") {
            bytes[at] = b'N';
        }
    };
    url.set_port(Some(address(Arc::new(url.port().unwrap().into()), without_get_lock).await)).unwrap();
    url.set_query(Some("ssl-mode=disabled"));
    let error = migrate(url.as_str()).await.unwrap_err().to_string();
    assert!(error.contains("NET_LOCK") && error.contains("tickline migrate --no-lock"), "{error}");
    migrate_without_lock(url.as_str()).await.unwrap();
    Store::connect(database.url()).await.unwrap();
}
