//! How `dev`, `migrate` and `serve` start, fail and stop.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tickline_devstack::free_port;

use crate::rig::{Process, Rig};

async fn refusal(rig: &Rig, command: Command) -> String {
    let mut process = rig.spawn(command);
    assert_eq!(process.exit().await.code(), Some(1));
    process.output()
}

#[tokio::test]
async fn a_wrong_address_or_password_is_named_without_the_password() {
    let rig = Rig::new().await;
    let nobody = format!("127.0.0.1:{}", free_port().unwrap());
    let server = rig.database.url().rsplit('@').next().unwrap();
    for (flag, value, expected) in [
        ("--database-url", format!("mysql://app:s3cret@{nobody}/app"), "check the host and the port"),
        ("--database-url", format!("mysql://app:s3cret@{server}"), "check the user and the password"),
        ("--database-url", "mysql://app:s3cret/@".to_owned(), "mysql://USER:PASSWORD@HOST:PORT/DATABASE"),
        ("--kafka-brokers", nobody.clone(), nobody.as_str()),
        ("--kafka-property", "s3cret".to_owned(), "NAME=VALUE"),
        ("--horizon", "60".to_owned(), "horizon"),
    ] {
        let output = refusal(&rig, rig.command(&["serve", "--listen", "127.0.0.1:0", flag, &value])).await;
        assert!(output.contains(expected) && !output.contains("s3cret"), "{flag}: {output}");
    }
}

#[tokio::test]
async fn flags_come_before_variables_and_variables_before_the_file() {
    let rig = Rig::new().await;
    let wrong = format!("mysql://app:s3cret@127.0.0.1:{}/app", free_port().unwrap());
    let migrates = |file: &str, variable: &str, flag: &[&str]| {
        std::fs::write(rig.dir.path().join("t.toml"), format!("\u{feff}database_url = \"{file}\"\r\n")).unwrap();
        let mut command = rig.command(&[&["migrate", "--config", "t.toml"], flag].concat());
        command.env("TICKLINE_DATABASE_URL", variable).output().unwrap().status.success()
    };
    let right = rig.database.url();
    assert!(
        migrates(right, "", &[])
            && migrates(&wrong, right, &[])
            && migrates(&wrong, &wrong, &["--database-url", right])
    );
    assert!(!migrates(right, &wrong, &[]));

    std::fs::write(rig.dir.path().join("t.toml"), format!("horizon = \"1m\"\ndatabase-url = \"{wrong}\"\n")).unwrap();
    let output = refusal(&rig, rig.command(&["migrate", "--config", "t.toml"])).await;
    assert!(output.contains("t.toml:2") && output.contains("database_url") && !output.contains("s3cret"), "{output}");
}

#[tokio::test]
async fn a_service_whose_core_task_dies_exits_with_an_error() {
    let rig = Rig::new().await;
    // The broker refuses this only when the dispatcher joins its group, well after the start.
    let properties =
        ["--kafka-property", "session.timeout.ms=3500000", "--kafka-property", "max.poll.interval.ms=3600000"];
    let output = refusal(&rig, rig.command(&[&["serve", "--listen", "127.0.0.1:0"], &properties[..]].concat())).await;
    assert!(output.contains("serving") && output.contains("Error: the dispatcher stopped"), "{output}");
}

#[tokio::test]
async fn a_clock_that_is_off_the_databases_is_reported() {
    let rig = Rig::new().await;
    let serve = rig.command(&["serve", "--role", "scanner", "--listen", "127.0.0.1:0"]);
    let mut command = Command::new("faketime");
    command.args(["-f", "+2s"]).arg(serve.get_program()).args(serve.get_args()).process_group(0);
    command
        .envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    let process = rig.spawn(command);
    let warning = process.says("clock is off").await;
    killpg(Pid::from_raw(process.id().cast_signed()), Signal::SIGKILL).unwrap();
    let offset_ms: i64 = warning.rsplit("offset_ms=").next().unwrap().trim().parse().unwrap();
    assert!((1_900..3_000).contains(&offset_ms), "{warning}");
}

fn processes_in(dir: &Path) -> usize {
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    entries.filter(|entry| std::fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(dir))).count()
}

#[tokio::test]
async fn dev_fires_jobs_leaves_no_process_behind_and_keeps_its_data() {
    let dir = tempfile::tempdir().unwrap();
    let data = dir.path().join("my data");
    let start = || {
        let mut command = crate::rig::program();
        command
            .args(["dev", "--listen", "127.0.0.1:0", "--data-dir"])
            .arg(&data)
            .current_dir(dir.path())
            .process_group(0);
        Process::spawn(command, dir.path().join("dev.log"))
    };
    let interrupt = async |mut dev: Process| {
        assert!(processes_in(dir.path()) >= 3);
        killpg(Pid::from_raw(dev.id().cast_signed()), Signal::SIGINT).unwrap();
        assert!(dev.exit().await.success());
        assert_eq!((processes_in(dir.path()), data.join("env").exists()), (0, false));
    };
    // As the user would: with the client command that it prints.
    let sql = async |dev: &Process, statements: &str| {
        let client = dev.says("--defaults-file").await;
        let output = Command::new("sh").args(["-c", &format!("{client} -N -e \"$0\""), statements]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };

    let first = start();
    assert!(first.says("ran demo/tick@").await.contains("ms late"));
    let insert = format!("{} {}", first.says("INSERT INTO").await, first.says("VALUES (").await);
    sql(&first, &insert).await;
    assert!(first.says("ran demo/mine@").await.contains("world"));
    interrupt(first).await;

    let second = start();
    second.says("ran demo/tick@").await;
    sql(&second, "UPDATE tickline_heartbeats SET drain_wanted = TRUE").await;
    second.says("was drained").await;
    assert_eq!(sql(&second, "SELECT state FROM tickline_run_history WHERE name = 'mine'").await, "succeeded\n");
    interrupt(second).await;
}
