//! The programs of `tests/xxl-job`, and the files through which a test watches and steers their handlers.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use tickline_devstack::testing::eventually;

use crate::rig::{PATIENCE, Process};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Library {
    /// `xxl-job-core`, at this version.
    Java(&'static str),
    Python,
}

impl Library {
    /// Gives the program that starts an executor.
    pub(super) async fn build(self) -> PathBuf {
        let mut build = tokio::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/xxl-job/build"));
        let built = build.arg(if let Self::Java(version) = self { version } else { "pyxxl" }).output().await.unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        PathBuf::from(String::from_utf8(built.stdout).unwrap().trim()).join("run")
    }
}

/// Each is higher than the last, so executors' addresses sort in the order in which they were made. All are below the
/// range that the system hands out, so a killed process's port stays free for the next.
pub(super) fn next_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let first = 10_000 + std::process::id() % 50 * 400;
    loop {
        let port = u16::try_from(first + TAKEN.fetch_add(1, Ordering::Relaxed)).unwrap();
        if tickline_devstack::is_port_free(port) {
            return port;
        }
    }
}

/// What an application's properties would say.
#[derive(Clone, Copy)]
pub(super) struct Properties<'a> {
    pub(super) app: &'a str,
    pub(super) token: &'a str,
    pub(super) admins: &'a str,
    pub(super) ip: &'a str,
}

pub(super) struct Executor {
    pub(super) process: Process,
    pub(super) address: String,
    pub(super) logs: PathBuf,
}

/// What all executors of one test share.
pub(super) struct Stage {
    pub(super) library: Library,
    pub(super) program: PathBuf,
    pub(super) folder: PathBuf,
}

impl Stage {
    pub(super) fn start(&self, name: &str, Properties { app, token, admins, ip }: Properties) -> Executor {
        let port = next_port();
        let logs = self.folder.join(format!("{app}-{name}-{port}"));
        let mut command = Command::new(&self.program);
        command.envs([("NAME", name), ("APP", app), ("TOKEN", token), ("ADMINS", admins), ("IP", ip)]);
        command.env("PORT", port.to_string()).env("LOGS", &logs).env("STAGE", &self.folder);
        let slash = if self.library == Library::Python { "" } else { "/" };
        let process = Process::spawn(command, logs.with_extension("out"));
        Executor { process, address: format!("http://{ip}:{port}{slash}"), logs }
    }

    pub(super) fn calls(&self, tag: &str) -> Calls {
        Calls(self.folder.join(tag))
    }
}

/// The calls of handlers with one tag.
pub(super) struct Calls(PathBuf);

impl Calls {
    /// Each event with its call, its executor and its shard, as in `start 1 a 0/3`.
    fn journal(&self) -> Vec<[String; 4]> {
        let text = std::fs::read_to_string(self.0.with_extension("journal")).unwrap_or_default();
        let whole = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        whole.map(|line| line.split(' ').map(str::to_owned).collect::<Vec<_>>().try_into().unwrap()).collect()
    }

    /// As in `start 1 a`.
    pub(super) fn events(&self) -> Vec<String> {
        self.journal().iter().map(|words| words[..3].join(" ")).collect()
    }

    /// The one-letter name of each call's executor, as in `abca`.
    pub(super) fn executors(&self) -> String {
        self.journal().into_iter().filter(|[event, ..]| event == "start").map(|[_, _, name, _]| name).collect()
    }

    /// Each call's shard and executor, as in `0/3 a`, sorted.
    pub(super) fn shards(&self) -> Vec<String> {
        let starts = self.journal().into_iter().filter(|[event, ..]| event == "start");
        let mut shards: Vec<String> = starts.map(|[_, _, name, shard]| format!("{shard} {name}")).collect();
        shards.sort();
        shards
    }

    /// Waits for an event such as `start 2`.
    pub(super) async fn reach(&self, event: &str) {
        let seen = async || self.journal().iter().any(|words| words[..2].join(" ") == event).then_some(());
        eventually(&format!("`{event}` of {}", self.0.display()), PATIENCE, seen).await;
    }

    /// Lets one call of `hold` end.
    pub(super) fn release(&self, call: usize) {
        std::fs::write(self.0.with_extension(format!("go.{call}")), "").unwrap();
    }

    /// Lets all calls of `hold` end, the coming ones too.
    pub(super) fn release_all(&self) {
        std::fs::write(self.0.with_extension("go"), "").unwrap();
    }
}
