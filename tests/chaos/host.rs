//! A server's machine, whose clock can be stepped and whose disk can be full. `host.c` makes the server believe it.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::job::{Millis, now, sleep};
use crate::skew::output;

pub(crate) const LIBRARY: &str = "host.so";
const PATIENCE: Millis = 180_000;

/// Where the fields of `struct host` are.
const SECONDS_AHEAD: u64 = 0;
const IS_FULL: u64 = 8;
const REFUSALS: u64 = 16;

pub(crate) struct Host(File);

/// Leaves [`LIBRARY`] in `dir`.
pub(crate) fn compile(dir: &Path) -> Result<()> {
    fs::write(dir.join("host.c"), include_str!("host.c"))?;
    output(Command::new("cc").args(["-shared", "-fPIC", "-o", LIBRARY, "host.c", "-ldl"]).current_dir(dir)).map(drop)
}

impl Host {
    /// Of the server that was started in `dir`.
    pub(crate) fn of(dir: &Path) -> Result<Self> {
        let file = File::options().read(true).write(true).open(dir.join("host"));
        Ok(Self(file.with_context(|| format!("the server in {} has not loaded {LIBRARY}", dir.display()))?))
    }

    /// `ahead` is in whole seconds, and is from the true time.
    pub(crate) fn set_clock(&self, ahead: Millis) -> Result<()> {
        Ok(self.0.write_all_at(&(ahead / 1_000).to_ne_bytes(), SECONDS_AHEAD)?)
    }

    /// Keeps the disk full until `lasts` after the first write that does not fit. Returns how many did not.
    pub(crate) async fn fill(&self, lasts: Millis) -> Result<i64> {
        let (before, deadline) = (self.refusals()?, now() + PATIENCE);
        self.set_full(true)?;
        while self.refusals()? == before {
            ensure!(now() < deadline, "a full disk has stopped none of the server's writes");
            sleep(50).await;
        }
        sleep(lasts).await;
        self.set_full(false)?;
        Ok(self.refusals()? - before)
    }

    fn set_full(&self, is_full: bool) -> Result<()> {
        Ok(self.0.write_all_at(&i64::from(is_full).to_ne_bytes(), IS_FULL)?)
    }

    fn refusals(&self) -> Result<i64> {
        let mut bytes = [0; 8];
        self.0.read_exact_at(&mut bytes, REFUSALS)?;
        Ok(i64::from_ne_bytes(bytes))
    }
}
