//! Bulk actions: the command line pauses and resumes a group of jobs.

use std::cell::Cell;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::job::{Edit, Job, Millis, Rule, Timing, now, sleep};
use crate::load::{self, LEAD, Load};
use crate::rust_line::LINE;

pub(crate) const PREFIX: &str = "bulk-";
const PATIENCE: Millis = 300_000;

/// Pauses and resumes in turn until `over` is set.
pub(crate) async fn act(load: &Load, seed: u64, over: &Cell<bool>) -> Result<()> {
    let (rng, from) = (&mut StdRng::seed_from_u64(seed), now() + LEAD);
    let new = |index: Millis| {
        let timing = Timing::Every { period: 3_000, from: from + index * 1_500 };
        Job { misfire: "catch_up", ..Job::new(LINE, format!("{PREFIX}{index}"), timing) }
    };
    let indices = load.add((0..2).map(new).collect()).await?;
    let mut paused = false;
    while load::rest(over, rng.random_range(6_000..12_000)).await {
        paused = !paused;
        let sent = now();
        run(load.ledger.url(), if paused { "pause" } else { "resume" }).await?;
        let acked = now() + 1;
        for job in &mut load.jobs.borrow_mut()[indices.clone()] {
            job.edits.push(Edit { sent, acked, rule: job.rule().map(|rule| Rule { paused, ..rule }) });
        }
    }
    Ok(())
}

/// Repeats the command until it succeeds, as MySQL may be away.
async fn run(database_url: &str, action: &str) -> Result<()> {
    let deadline = now() + PATIENCE;
    loop {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tickline"));
        // No setting of the caller's own installation reaches it.
        command.env_clear().env("TICKLINE_DATABASE_URL", database_url).current_dir(env!("CARGO_TARGET_TMPDIR"));
        command.args(["bulk", action, "--line", LINE, "--prefix", PREFIX]).stdin(Stdio::null());
        let output = tokio::task::spawn_blocking(move || command.output()).await??;
        if output.status.success() {
            return Ok(());
        }
        ensure!(now() < deadline, "tickline bulk {action} failed: {}", String::from_utf8_lossy(&output.stderr));
        sleep(1_000).await;
    }
}
