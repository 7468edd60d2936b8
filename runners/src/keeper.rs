//! The process that stands between the worker and one command, and can stop all that the command has started.
//!
//! On Linux a keeper is a subreaper: a process whose parent ends becomes the keeper's child, so no change of group or
//! session and no double fork leaves its tree. Elsewhere it reaches the command's process group alone.
//!
//! The worker writes a [`Task`] to the keeper's input, and later one [`Order`]. The kernel closes that pipe however the
//! worker dies. The keeper's output is the command's, and it writes an [`Exit`] to its error stream.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use nix::errno::Errno;
use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::sys::wait::WaitStatus::{Exited, Signaled};
use nix::sys::wait::wait;
use nix::unistd::Pid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr, ChildStdin};

use crate::descendants;

/// Between TERM and KILL.
pub(crate) const KILL_AFTER: Duration = Duration::from_secs(5);
/// The same once the worker is dead, and the run about to go to another.
const ORPHANS_KILL_AFTER: Duration = Duration::from_secs(2);
/// KILL is sent so many times, as processes may fork meanwhile. One that outlasts them is beyond our rights.
const KILLS: usize = 8;
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A keeper is this program again, started under this name.
const NAME: &str = "tickline-keeper";

/// What a keeper runs. It is not among the keeper's arguments, where a script's `pgrep -f` would find a second self.
#[derive(Serialize, Deserialize)]
pub(crate) struct Task {
    pub(crate) program: OsString,
    pub(crate) arguments: Vec<OsString>,
    /// The file for the command's standard input.
    pub(crate) input: OsString,
    /// Removed if the worker dies.
    pub(crate) scratch: OsString,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    /// Send TERM to the command and its descendants, and KILL after [`KILL_AFTER`]. Wait until all have ended.
    Stop,
    /// Let whatever the command has left in the background live on, as cron does.
    Release,
}

/// How the command itself ended.
#[derive(Serialize, Deserialize)]
pub(crate) enum Exit {
    NotStarted(String),
    Code(i32),
    Signal(String),
    /// By a TERM that the keeper got too, as when systemd stops every process of the worker's unit at once.
    ShutDown,
}

/// The worker's hold on a keeper. Dropping it stops the command and its descendants.
pub(crate) struct Keeper {
    process: Child,
    orders: ChildStdin,
    exit: Lines<BufReader<ChildStderr>>,
}

impl Keeper {
    /// The command gets `variables` and no others, and writes both its streams to `output`.
    pub(crate) async fn start(task: &Task, variables: Vec<(OsString, OsString)>, output: Stdio) -> Result<Self> {
        // The link still works when an upgrade has replaced the file.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut command = tokio::process::Command::new(program);
        command.arg0(NAME).process_group(0).env_clear().envs(variables);
        let mut process = command.stdin(Stdio::piped()).stdout(output).stderr(Stdio::piped()).spawn()?;
        let (mut orders, exit) = process.stdin.take().zip(process.stderr.take()).context("it has no pipes")?;
        orders.write_all(&line(task)).await?;
        Ok(Self { process, orders, exit: BufReader::new(exit).lines() })
    }

    /// Waits for the command alone. Cancel-safe.
    pub(crate) async fn exit(&mut self) -> Result<Exit> {
        // The loader may have complained first, as of a wrong LD_PRELOAD.
        while let Some(line) = self.exit.next_line().await? {
            if let Ok(exit) = serde_json::from_str(&line) {
                return Ok(exit);
            }
        }
        anyhow::bail!("the command's {NAME} process was killed, so the command may still be running")
    }

    /// Returns when the keeper has carried it out.
    pub(crate) async fn order(mut self, order: Order) {
        let _ = self.orders.write_all(&line(&order)).await;
        let _ = self.process.wait().await;
    }
}

/// In a process that was started as a keeper, does that work and never returns. Call it first in `main`.
pub fn keep_if_asked() {
    if std::env::args_os().next().is_some_and(|name| name == NAME) {
        if let Err(error) = keep() {
            tell(&Exit::NotStarted(format!("{error:#}")));
        }
        std::process::exit(0);
    }
}

fn keep() -> Result<()> {
    let task: Task = hear().context("the worker gave no task")?;
    #[cfg(target_os = "linux")]
    {
        nix::sys::prctl::set_child_subreaper(true).context("cannot become a subreaper")?;
        nix::sys::prctl::set_name(c"tickline-keeper")?;
    }
    let (output, nowhere) = (io::stdout().as_fd().try_clone_to_owned()?, File::create("/dev/null")?);
    // The worker knows by the pipe's end that nobody has more to say.
    nix::unistd::dup2_stdout(nowhere)?;
    let mut command = Command::new(&task.program);
    command.args(&task.arguments).stdin(File::open(&task.input)?).stdout(output.try_clone()?).stderr(output);
    let mut child = command.process_group(0).spawn()?;
    drop(command);
    // Only now, or the command would inherit the mask.
    let _ = SigSet::from_iter([Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM]).thread_block();

    let leader = Pid::from_raw(child.id().cast_signed());
    let (alive, all_ended) = mpsc::channel::<()>();
    let reaper = std::thread::Builder::new().spawn(move || {
        reap(leader);
        drop(alive);
    });
    reaper.inspect_err(|_| drop(child.kill()))?;
    let have_ended = |wait| all_ended.recv_timeout(wait) == Err(mpsc::RecvTimeoutError::Disconnected);

    let order = hear();
    let patience = match order {
        Some(Order::Release) => return Ok(()),
        Some(Order::Stop) => KILL_AFTER,
        None => ORPHANS_KILL_AFTER,
    };
    // A stopped process acts on TERM only when it goes on.
    let steps = [(&[Signal::SIGTERM, Signal::SIGCONT][..], patience)];
    for (signals, wait) in steps.into_iter().chain([(&[Signal::SIGKILL][..], LOOK_EVERY); KILLS]) {
        descendants::signal(leader, signals);
        if have_ended(wait) {
            break;
        }
    }
    if order.is_none() {
        let _ = fs::remove_dir_all(&task.scratch);
    }
    Ok(())
}

/// Tells the worker how `leader` ends, and returns when no descendant is left.
fn reap(leader: Pid) {
    loop {
        tell(&match wait() {
            // A shell's code for a child that TERM has ended.
            Ok(Exited(pid, 143) | Signaled(pid, Signal::SIGTERM, _)) if pid == leader && got_term() => Exit::ShutDown,
            Ok(Exited(pid, code)) if pid == leader => Exit::Code(code),
            Ok(Signaled(pid, signal, _)) if pid == leader => Exit::Signal(signal.to_string()),
            // `wait` has no name for such a signal, and does not say whom it ended.
            Err(Errno::EINVAL) if kill(leader, None).is_err() => Exit::Signal("a real-time signal".into()),
            Err(Errno::ECHILD) => break,
            _ => continue,
        });
    }
    // Where there are no subreapers, the group may outlive our last child.
    while !cfg!(target_os = "linux") && killpg(leader, None).is_ok() {
        std::thread::sleep(LOOK_EVERY);
    }
}

/// Whether a TERM for this process is pending.
#[cfg(target_os = "linux")]
fn got_term() -> bool {
    use nix::sys::signalfd::{SfdFlags, SignalFd};
    let pending = SignalFd::with_flags(&Signal::SIGTERM.into(), SfdFlags::SFD_NONBLOCK);
    matches!(pending.and_then(|pending| pending.read_signal()), Ok(Some(_)))
}

#[cfg(not(target_os = "linux"))]
fn got_term() -> bool {
    false
}

/// The worker's next message, or `None` if it has died.
fn hear<T: DeserializeOwned>() -> Option<T> {
    serde_json::from_str(&io::stdin().lines().next()?.ok()?).ok()
}

fn tell(exit: &Exit) {
    let _ = io::stderr().write_all(&line(exit));
}

fn line(message: &impl Serialize) -> Vec<u8> {
    [serde_json::to_vec(message).unwrap_or_default(), vec![b'\n']].concat()
}
