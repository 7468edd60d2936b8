//! A command's process group, which outlives neither a stop nor the worker.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, ChildStdin, Command};

pub(crate) const SHELL: &str = "/bin/sh";

/// The guard is a member of the group that waits on a pipe from the worker. The kernel closes that pipe however the
/// worker dies. As a member it also keeps the group's id from going to a stranger, once the leader has been reaped.
const GUARD: &str =
    r#"trap '' HUP INT QUIT TERM TTIN TTOU; read -r _; kill -s TERM 0; sleep 2; rm -rf -- "$1"; kill -s KILL 0"#;

/// Dropping it kills every member, unless it was [released](Self::release).
pub(crate) struct Group {
    leader: Child,
    /// `None` once the members are no longer ours to signal.
    id: Option<Pid>,
    guard: Option<(Child, Option<ChildStdin>)>,
}

impl Group {
    /// If the worker dies, `scratch` is removed along with the group.
    pub(crate) fn spawn(mut command: Command, scratch: &Path) -> io::Result<Self> {
        let leader = command.process_group(0).kill_on_drop(true).spawn()?;
        let id = leader.id().ok_or_else(|| io::Error::other("the process has no id"))?.cast_signed();
        let mut group = Self { leader, id: Some(Pid::from_raw(id)), guard: None };

        let mut guard = Command::new(SHELL);
        guard.args(["-c", GUARD, "tickline-guard"]).arg(scratch).process_group(id).kill_on_drop(true);
        guard.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        match guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
            Ok(mut guard) => {
                // Kept apart, as waiting for a child closes its input.
                let lifeline = guard.stdin.take();
                group.guard = Some((guard, lifeline));
            }
            // Some systems let nobody join a group whose leader has ended.
            Err(_) if group.leader.try_wait()?.is_some() => group.id = None,
            Err(error) => return Err(error),
        }
        Ok(group)
    }

    /// Waits for the leader alone.
    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.leader.wait().await
    }

    /// Sends TERM, and KILL once the leader and `rest` have ended or `patience` is over.
    pub(crate) async fn stop(mut self, patience: Duration, rest: impl Future<Output = ()>) {
        self.signal(Signal::SIGTERM);
        // A stopped process acts on TERM only when it goes on.
        self.signal(Signal::SIGCONT);
        let _ = tokio::time::timeout(patience, async { tokio::join!(self.leader.wait(), rest) }).await;
        self.signal(Signal::SIGKILL);
        let _ = self.leader.kill().await;
        self.release().await;
    }

    /// Lets whatever the command has left in the background live on, as cron does.
    pub(crate) async fn release(mut self) {
        self.id = None;
        if let Some((guard, _)) = &mut self.guard {
            let _ = guard.kill().await;
        }
    }

    fn signal(&self, signal: Signal) {
        if let Some(id) = self.id {
            let _ = killpg(id, signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
    }
}
