//! The services and workers, each a process of its own, and the supervisor that keeps them running.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Result, ensure};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio::sync::{Mutex, MutexGuard};

use crate::job::{Millis, now, sleep};
use crate::load::{BUSY_LINES, QUIET_LINE};
use crate::priority::Foreground;
use crate::report::stamp;
use crate::schedule::Role;
use crate::sdk::{MIXED_LINE, Sdk};
use crate::skew::{self, Skew};
use crate::small_line::SMALL_LINE;
use crate::{journal, worker};

/// Short, so that an absent scanner soon matters.
const HORIZON: &str = "20s";
/// A process this young may not have reached its servers yet, nor be listening for signals.
const STARTING: Millis = 10_000;
const JVM_STARTING: Millis = 20_000;
const STOP_PATIENCE: Millis = 75_000;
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

    /// Waits until no other fault has the slot, and until its process is there if it should be.
    pub(crate) async fn lease(&self, role: Role, line: &str, index: usize) -> Lease<'_> {
        let is_it = |slot: &&Slot| slot.role == role && slot.index == index && slot.line.is_none_or(|own| own == line);
        let slot = self.slots.iter().find(is_it).expect("no such slot");
        let lease = Lease { fleet: self, slot, _turn: slot.lease.lock().await };
        lease.started().await;
        lease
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

    fn has_aborted(&self, pid: u32) -> bool {
        self.dir.join(worker::abort_note(pid)).exists()
    }

    /// Whether the slot's last words were that MySQL was too slow for its first connection, as on a stalled machine.
    fn met_stall(&self, slot: &Slot) -> Result<bool> {
        let log = std::fs::read(self.log_path(slot))?;
        let is_stall = |line: &str| line.contains("cannot connect to MySQL") && line.contains("did not answer in time");
        Ok(String::from_utf8_lossy(&log).lines().next_back().is_some_and(is_stall))
    }

    fn note_exit(&self, slot: &Slot, process: &Process, status: ExitStatus) -> Result<()> {
        let (pid, born, at) = (process.child.id(), process.born, now());
        let is_error = status.code() == Some(1);
        let starting = if slot.sdk == Sdk::Java { JVM_STARTING } else { STARTING };
        let met_outage = self.had_outage(born, born + starting) && at < born + starting + 3 * STARTING;
        // Its time to reach the servers ran out while it was frozen.
        let met_freeze = process.frozen_young && at < born + STARTING;
        let met_cut = process.was_cut_off && at < born + starting + 3 * STARTING;
        let has_worked = self.has_worked(slot, pid)?;
        let was_hindered = met_outage || met_freeze || met_cut || self.is_starting.get();
        let could_not_start = is_error && !has_worked && (was_hindered || self.met_stall(slot)?);
        let aborted = died_of(status, Signal::SIGABRT) && self.has_aborted(pid);
        let as_asked = process.asked.is_some_and(|(signal, asked)| {
            let could_not_hear = asked < born + starting && !has_worked;
            let could_not_report = is_error && slot.role == Role::Worker && self.had_outage(asked, at);
            status.success()
                || could_not_report
                || (died_of(status, signal) && (signal == Signal::SIGKILL || could_not_hear))
        });
        writeln!(self.log(slot)?, "--- {} process {pid} ended: {status}", stamp(at))?;
        if !(could_not_start || aborted || as_asked) {
            self.exits.borrow_mut().push(format!("{} (process {pid}) ended at {}: {status}", slot.name(), stamp(at)));
        }
        skew::clean_up_after(pid);
        Ok(())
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
                .env(worker::SKEW, skew.to_string());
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

/// One fault's hold on a slot.
pub(crate) struct Lease<'a> {
    fleet: &'a Fleet,
    slot: &'a Slot,
    _turn: MutexGuard<'a, ()>,
}

impl Lease<'_> {
    pub(crate) fn name(&self) -> String {
        self.slot.name()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        // The process is not reaped yet, so its id is still its own.
        if let Some(process) = self.slot.process.borrow_mut().as_mut() {
            let _ = kill(pid_of(&process.child), signal);
            match signal {
                Signal::SIGSTOP => process.frozen_young = now() < process.born + STARTING,
                Signal::SIGCONT if process.frozen_young => process.born = now(),
                _ => {}
            }
        }
    }

    /// Notes that the process is about to lose its way to a server, and returns its id.
    pub(crate) fn cut_off(&self) -> u32 {
        let mut process = self.slot.process.borrow_mut();
        let process = process.as_mut().expect("only a spare's slot stays empty");
        process.was_cut_off |= now() < process.born + STARTING;
        process.child.id()
    }

    /// Sends SIGTERM or SIGKILL, and waits until the process is gone. The slot stays empty.
    pub(crate) async fn end(&self, signal: Signal) {
        let asked = now();
        self.slot.wanted.set(false);
        self.ask(signal);
        while self.slot.process.borrow().is_some() {
            if now() > asked + STOP_PATIENCE && self.ask(Signal::SIGKILL) {
                let exit = format!("{} did not end after the {signal} of {}", self.name(), stamp(asked));
                self.fleet.exits.borrow_mut().push(exit);
            }
            sleep(POLL).await;
        }
    }

    /// Fills the slot with a process whose clock is `skew` ahead.
    pub(crate) async fn start(&self, skew: Millis) {
        self.slot.skew.set(skew);
        self.slot.wanted.set(true);
        self.started().await;
    }

    /// Waits until the slot's worker has called a handler, and so has started in full.
    pub(crate) async fn at_work(&self, patience: Millis) -> Result<()> {
        let deadline = now() + patience;
        loop {
            let pid = self.slot.process.borrow().as_ref().map(|process| process.child.id());
            if let Some(pid) = pid
                && self.fleet.has_worked(self.slot, pid)?
                && !self.fleet.has_aborted(pid)
            {
                return Ok(());
            }
            ensure!(now() < deadline, "{} has called no handler in {} s", self.name(), patience / 1_000);
            sleep(POLL).await;
        }
    }

    async fn started(&self) {
        while self.slot.wanted.get() && self.slot.process.borrow().is_none() {
            sleep(POLL).await;
        }
    }

    /// Whether the request is a new one.
    fn ask(&self, signal: Signal) -> bool {
        self.signal(signal);
        let mut process = self.slot.process.borrow_mut();
        let before = process.as_mut().and_then(|process| process.asked.replace((signal, now())));
        before.is_none_or(|(before, _)| before != signal)
    }
}

/// A JVM catches a signal and exits with the status that a shell would report. The Go worker's abort does the same.
fn died_of(status: ExitStatus, signal: Signal) -> bool {
    status.signal() == Some(signal as i32) || status.code() == Some(128 + signal as i32)
}

fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}
