//! Gives a process a wrong wall clock, as a wrong NTP server would. Its monotonic clock stays true.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::job::{Millis, now};

/// The libraries are preloaded directly, as the `faketime` command would stand between a process and its signals.
pub(crate) struct Skew {
    preload: String,
    /// Where the processes run.
    dir: PathBuf,
}

impl Skew {
    /// Fails unless the clock really moves.
    pub(crate) fn prepare(dir: &Path) -> Result<Self> {
        let libfaketime = output(Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]))?;
        fs::write(dir.join("timed_wait.c"), include_str!("timed_wait.c"))?;
        let compile = ["-shared", "-fPIC", "-o", "timed_wait.so", "timed_wait.c", "-ldl"];
        output(Command::new("cc").args(compile).current_dir(dir))?;
        // Relative, as the loader would split a path at its spaces.
        let skew = Self { preload: format!("./timed_wait.so:{libfaketime}"), dir: dir.to_owned() };

        let (mut date, before) = (Command::new("date"), now());
        skew.apply(date.arg("+%s"), 3_600_000);
        let seconds: Millis = output(&mut date)?.parse()?;
        ensure!(seconds * 1_000 > before + 3_000_000, "{libfaketime} does not move the clock here");
        Ok(skew)
    }

    pub(crate) fn apply(&self, command: &mut Command, ahead: Millis) {
        command.current_dir(&self.dir).env("LD_PRELOAD", &self.preload).env("FAKETIME", format!("{:+}", ahead / 1_000));
        command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("FAKETIME_FORCE_MONOTONIC_FIX", "0");
    }
}

/// Removes what libfaketime leaves behind a killed process, and would trip over in the next one with that id.
pub(crate) fn clean_up_after(pid: u32) {
    for name in [format!("faketime_shm_{pid}"), format!("sem.faketime_sem_{pid}")] {
        let _ = fs::remove_file(Path::new("/dev/shm").join(name));
    }
}

pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}; run scripts/setup test"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}
