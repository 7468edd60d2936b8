//! What a fault can do to one process.

use anyhow::{Result, ensure};
use nix::sys::signal::{Signal, kill};
use tokio::sync::MutexGuard;

use super::{Fleet, POLL, STARTING, Slot, pid_of};
use crate::job::{Millis, now, sleep};
use crate::report::stamp;
use crate::schedule::Role;

const STOP_PATIENCE: Millis = 75_000;

/// One fault's hold on a slot.
pub(crate) struct Lease<'a> {
    fleet: &'a Fleet,
    slot: &'a Slot,
    _turn: MutexGuard<'a, ()>,
}

impl Fleet {
    /// Waits until no other fault has the slot, and until its process is there if it should be.
    pub(crate) async fn lease(&self, role: Role, line: &str, index: usize) -> Lease<'_> {
        let is_it = |slot: &&Slot| slot.role == role && slot.index == index && slot.line.is_none_or(|own| own == line);
        let slot = self.slots.iter().find(is_it).expect("no such slot");
        let lease = Lease { fleet: self, slot, _turn: slot.lease.lock().await };
        lease.started().await;
        lease
    }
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
