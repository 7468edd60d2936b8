//! The services and workers, each a process of its own, and the supervisor that keeps them running.

mod exits;
mod lease;

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Result, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::sync::Mutex;

pub(crate) use self::lease::Lease;
use crate::job::{Millis, now, sleep};
use crate::load::{BUSY_LINES, QUIET_LINE};
use crate::priority::Foreground;
use crate::report::stamp;
use crate::schedule::Role;
use crate::sdk::{MIXED_LINE, Sdk};
use crate::skew::Skew;
use crate::small_line::SMALL_LINE;
use crate::{journal, worker};

/// Short, so that an absent scanner soon matters.
const HORIZON: &str = "20s";
/// A process this young may not have reached its servers yet, nor be listening for signals.
const STARTING: Millis = 10_000;
const POLL: Millis = 50;

/// The place of one process. A group has two, and a spare for scaling up. The mixed line has one for each SDK, and
/// a spare for each.
struct Slot {
    role: Role,
    line: Option<&'static str>,
    index: usize,
    sdk: Sdk,
    lease: Mutex<()>,
    wanted: Cell<bool>,
    skew: Cell<Millis>,
    process: RefCell<Option<Process>>,
}

struct Process {
    child: Child,
    born: Millis,
    /// It was frozen before it had started, and so is as young as its waking.
    frozen_young: bool,
    /// It was cut off from a server before it had started.
    was_cut_off: bool,
    asked: Option<(Signal, Millis)>,
}

pub(crate) struct Fleet {
    dir: PathBuf,
    environment: [(&'static str, String); 2],
    skew: Skew,
    foreground: Foreground,
    slots: Vec<Slot>,
    /// Leads the processes' group, and kills it when the harness ends in any way.
    watchdog: Child,
    /// When a server was out of reach. The end is `Millis::MAX` while it still is.
    outages: RefCell<Vec<(Millis, Millis)>>,
    is_starting: Cell<bool>,
    pub(crate) exits: RefCell<Vec<String>>,
}

impl Slot {
    fn name(&self) -> String {
        let line = self.line.map(|line| format!("-{line}")).unwrap_or_default();
        let sdk = if self.line == Some(MIXED_LINE) { format!("-{}", self.sdk.folder()) } else { String::new() };
        format!("{}{line}-{}{sdk}", self.role, self.index)
    }
}

impl Fleet {
    pub(crate) fn new(
        dir: &Path,
        database_url: String,
        brokers: String,
        foreground: Foreground,
        has_only_rust: bool,
    ) -> Result<Self> {
        let sdks: &[Sdk] = if has_only_rust { &[Sdk::Rust; 2] } else { &Sdk::ALL };
        let services = Role::SERVICES.map(|role| (role, None, 3));
        let workers = [(MIXED_LINE, 2 * sdks.len()), (BUSY_LINES[1], 3), (SMALL_LINE, 3), (QUIET_LINE, 1)];
        let groups = services.into_iter().chain(workers.map(|(line, size)| (Role::Worker, Some(line), size)));
        let slot = |role, line, index| Slot {
            role,
            line,
            index,
            sdk: if line == Some(MIXED_LINE) { sdks[index % sdks.len()] } else { Sdk::Rust },
            lease: Mutex::new(()),
            wanted: Cell::new(index < if line == Some(MIXED_LINE) { sdks.len() } else { 2 }),
            skew: Cell::new(0),
            process: RefCell::new(None),
        };
        let skew = Skew::prepare(dir)?;
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", "trap '' HUP INT TERM; read -r _; kill -s KILL 0"]).process_group(0);
        Ok(Self {
            dir: dir.to_owned(),
            environment: [("TICKLINE_DATABASE_URL", database_url), ("TICKLINE_KAFKA_BROKERS", brokers)],
            skew,
            foreground,
            slots: groups.flat_map(|(role, line, size)| (0..size).map(move |index| slot(role, line, index))).collect(),
            watchdog: watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?,
            outages: RefCell::default(),
            is_starting: Cell::new(false),
            exits: RefCell::default(),
        })
    }

    pub(crate) fn migrate(&self) -> Result<()> {
        let output = self.command(Path::new(env!("CARGO_BIN_EXE_tickline"))).arg("migrate").output()?;
        ensure!(output.status.success(), "tickline migrate failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    pub(crate) fn wanted_workers(&self) -> usize {
        self.slots.iter().filter(|slot| slot.role == Role::Worker && slot.wanted.get()).count()
    }

    /// Notes every exit and starts what is missing. It returns only on an error.
    pub(crate) async fn supervise(&self) -> Result<()> {
        loop {
            for slot in &self.slots {
                let mut process = slot.process.borrow_mut();
                if let Some(running) = process.as_mut() {
                    if let Some(status) = running.child.try_wait()? {
                        self.note_exit(slot, running, status)?;
                        *process = None;
                    }
                } else if slot.wanted.get() && !self.had_outage(now(), now()) {
                    *process = Some(self.spawn(slot)?);
                }
            }
            sleep(POLL).await;
        }
    }

    /// Marks the time that `outage` takes as one in which a process cannot be expected to start.
    pub(crate) async fn during_outage<T>(&self, outage: impl Future<Output = T>) -> T {
        let index = self.outages.borrow().len();
        self.outages.borrow_mut().push((now(), Millis::MAX));
        let outcome = outage.await;
        self.outages.borrow_mut()[index].1 = now();
        outcome
    }

    /// Until `start` is over, a process that gives up on a server is just started again.
    pub(crate) async fn during_start<T>(&self, start: impl Future<Output = T>) -> T {
        self.is_starting.set(true);
        let outcome = start.await;
        self.is_starting.set(false);
        outcome
    }

    /// Stops the workers, then the services.
    pub(crate) async fn stop(&self) {
        for workers in [true, false] {
            let slots = self.slots.iter().filter(|slot| (slot.role == Role::Worker) == workers);
            let stop = async |slot: &Slot| {
                self.lease(slot.role, slot.line.unwrap_or_default(), slot.index).await.end(Signal::SIGTERM).await;
            };
            futures_util::future::join_all(slots.map(stop)).await;
        }
    }

    fn had_outage(&self, from: Millis, to: Millis) -> bool {
        self.outages.borrow().iter().any(|(began, ended)| *began <= to && *ended >= from)
    }

    fn has_worked(&self, slot: &Slot, pid: u32) -> Result<bool> {
        Ok(slot.role == Role::Worker && journal::has_call(&self.dir.join(worker::JOURNALS), slot.sdk, pid)?)
    }

    fn spawn(&self, slot: &Slot) -> Result<Process> {
        let skew = slot.skew.get();
        let mut command;
        if let Some(line) = slot.line {
            if slot.sdk == Sdk::Rust {
                command = self.command(&std::env::current_exe()?);
                command.args(["--exact", crate::WORKER_ENTRY, "--nocapture"]);
            } else {
                command = self.command(&slot.sdk.script("chaos-worker"));
            }
            command
                .env(worker::LINE, line)
                .env(worker::INDEX, slot.index.to_string())
                .env(worker::SKEW, skew.to_string())
                .envs(std::env::var_os("CHAOS_SESSION_MS").map(|ms| ("TICKLINE_KAFKA_SESSION_TIMEOUT_MS", ms)));
        } else {
            command = self.command(Path::new(env!("CARGO_BIN_EXE_tickline")));
            command.args(["serve", "--role", &slot.role.to_string(), "--listen", "127.0.0.1:0", "--horizon", HORIZON]);
            // The load has no flood, so one dispatcher takes every batch for one.
            command.envs((slot.index == 1).then_some(("TICKLINE_TEST_FLOOD_RUNS", "1")));
        }
        if skew != 0 {
            self.skew.apply(&mut command, skew);
        }
        let mut log = self.log(slot)?;
        writeln!(log, "--- {} starting, with its clock {skew} ms ahead", stamp(now()))?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        command.process_group(pid_of(&self.watchdog).as_raw());
        let child = if slot.role == Role::Worker { self.foreground.spawn(command) } else { command.spawn() }?;
        Ok(Process { child, born: now(), frozen_young: false, was_cut_off: false, asked: None })
    }

    /// No setting of the caller's own installation reaches the program.
    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"TICKLINE_")) {
            command.env_remove(name);
        }
        command.current_dir(&self.dir).envs(self.environment.clone());
        command
    }

    fn log(&self, slot: &Slot) -> Result<File> {
        Ok(File::options().create(true).append(true).open(self.log_path(slot))?)
    }

    fn log_path(&self, slot: &Slot) -> PathBuf {
        self.dir.join(format!("{}.log", slot.name()))
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        let _ = killpg(pid_of(&self.watchdog), Signal::SIGKILL);
        for mut process in self.slots.iter().filter_map(|slot| slot.process.take()) {
            let _ = process.child.wait();
        }
        let _ = self.watchdog.wait();
    }
}

fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}
