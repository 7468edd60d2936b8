//! Whether a process ended because the harness asked it to, or for a cause that excuses it.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use anyhow::Result;
use nix::sys::signal::Signal;

use super::{Fleet, Process, STARTING, Slot};
use crate::job::{Millis, now};
use crate::report::stamp;
use crate::schedule::Role;
use crate::sdk::Sdk;
use crate::{skew, worker};

const JVM_STARTING: Millis = 20_000;

impl Fleet {
    pub(super) fn has_aborted(&self, pid: u32) -> bool {
        self.dir.join(worker::abort_note(pid)).exists()
    }

    /// Whether the slot's last words were that MySQL was too slow for its first connection, as on a stalled machine.
    fn met_stall(&self, slot: &Slot) -> Result<bool> {
        let log = std::fs::read(self.log_path(slot))?;
        let is_stall = |line: &str| line.contains("cannot connect to MySQL") && line.contains("did not answer in time");
        Ok(String::from_utf8_lossy(&log).lines().next_back().is_some_and(is_stall))
    }

    pub(super) fn note_exit(&self, slot: &Slot, process: &Process, status: ExitStatus) -> Result<()> {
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
}

/// A JVM catches a signal and exits with the status that a shell would report. The Go worker's abort does the same.
fn died_of(status: ExitStatus, signal: Signal) -> bool {
    status.signal() == Some(signal as i32) || status.code() == Some(128 + signal as i32)
}
