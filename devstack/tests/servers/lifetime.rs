use std::path::{Path, PathBuf};
use std::process::Stdio;

use nix::unistd::{Pid, getpgid};
use tickline_devstack::Stack;
use tickline_devstack::testing::{self, eventually};
use tokio::io::AsyncReadExt;

use crate::support::{PATIENCE, is_running, number};

/// Set in the copy of this test program that plays the parent.
const PARENT_DIR: &str = "TICKLINE_TEST_PARENT_DIR";

#[tokio::test]
async fn servers_outlive_their_thread_but_not_a_killed_parent() {
    if let Some(dir) = std::env::var_os(PARENT_DIR) {
        return play_parent(dir.into()).await;
    }
    let dir = tempfile::tempdir().unwrap();
    let temp = dir.path().join("tmp");
    std::fs::create_dir(&temp).unwrap();
    let mut parent = tokio::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "lifetime::servers_outlive_their_thread_but_not_a_killed_parent"])
        .env(PARENT_DIR, dir.path())
        .env("TMPDIR", &temp)
        // The locale of a bare container, which must not matter to a data directory that is not ASCII.
        .env("LC_ALL", "C")
        .env_remove("TICKLINE_TEST_MYSQL_URL")
        .stdin(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let pids: Vec<u32> = eventually("the parent's servers", PATIENCE * 5, async || {
        assert_eq!(parent.try_wait().unwrap(), None, "the parent ended early");
        let text = std::fs::read_to_string(dir.path().join("pids")).ok()?;
        Some(text.strip_suffix('\n')?.split(' ').map(|pid| pid.parse().unwrap()).collect())
    })
    .await;

    // A terminal sends Ctrl-C to the foreground process group.
    let group = |pid: u32| getpgid(Some(Pid::from_raw(pid.cast_signed()))).unwrap();
    for &pid in &pids {
        assert!(is_running(pid));
        assert_ne!(group(pid), group(parent.id().unwrap()));
    }
    assert!(has_test_data(&temp));

    parent.kill().await.unwrap();
    eventually("the servers' end", PATIENCE, async || (!pids.iter().copied().any(is_running)).then_some(())).await;
    eventually("the test data's removal", PATIENCE, async || (!has_test_data(&temp)).then_some(())).await;
}

async fn play_parent(dir: PathBuf) {
    let data = dir.join("数据");
    let thread = std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { tokio::join!(Stack::start(data), testing::mysql_root_url()) })
    });
    let (stack, shared) = thread.join().unwrap();
    let stack = stack.unwrap();
    for url in [&stack.database_url(), &shared] {
        assert_eq!(number(url, "SELECT 1").await.unwrap(), 1);
    }
    let pids = format!("{} {}\n", stack.mysql.pid().unwrap(), stack.kafka.broker_pid(0).unwrap());
    std::fs::write(dir.join("pids"), pids).unwrap();
    // Until killed, or until the test that holds our standard input is gone.
    let _ = tokio::io::stdin().read_u8().await;
}

fn has_test_data(temp: &Path) -> bool {
    temp.read_dir().unwrap().flatten().any(|entry| entry.file_name().to_string_lossy().starts_with("tickline-test-"))
}
