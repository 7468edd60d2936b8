//! Lets workers go first on a machine that the trial keeps busy.
//!
//! A worker has a machine of its own in real life. Here a starting JVM would be one thread among sixty that want two
//! cores, and could take minutes to call its first handler. Once started, workers need little.

use std::io;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

/// Gives a worker's thread about nine times the share of any other.
const NICENESS: i32 = 10;

/// Lowers the priority of this thread, and so of all that it starts from now on. Only Linux keeps one for each thread.
pub(crate) fn step_back() {
    // SAFETY: the call takes a number, and touches no memory.
    unsafe { nix::libc::nice(NICENESS) };
}

/// Starts programs at the priority that the trial had at first.
pub(crate) struct Foreground {
    wanted: Sender<Command>,
    started: Receiver<io::Result<Child>>,
}

impl Foreground {
    pub(crate) fn claim() -> Self {
        let ((wanted, commands), (children, started)) = (mpsc::channel::<Command>(), mpsc::channel());
        thread::spawn(move || commands.iter().try_for_each(|mut command| children.send(command.spawn())));
        Self { wanted, started }
    }

    pub(crate) fn spawn(&self, command: Command) -> io::Result<Child> {
        self.wanted.send(command).map_err(io::Error::other)?;
        self.started.recv().map_err(io::Error::other)?
    }
}
