//! Makes up the number of runs with short-lived jobs, as fast as the machine keeps up.
//!
//! A fixed rate would not do. Storms keep the servers down for much of the time, so on a small machine the backlog
//! would only grow, and most runs would be skipped as misfires without ever meeting a fault. Their handler makes no
//! effect, since that transaction costs several times what Tickline spends on a run.

use std::cell::Cell;

use anyhow::Result;

use crate::job::{Job, Millis, Timing, now};
use crate::load::{self, BASE_RATE, Load};
use crate::probes::Probes;
use crate::rust_line::{BARE, LINE};

const EVERY: Millis = 1_000;
const PERIOD: Millis = 100;
const RUNS_OF_A_JOB: usize = 30;
/// So many are about four seconds' worth.
const MOST_OVERDUE_PROBES: usize = 80;
/// A wave may have so many more jobs than the last. Whenever the system is behind, the next has half as many.
const GROWTH: usize = 2;

/// The runs a second that make `runs` in `length`, together with the other jobs.
pub(crate) fn rate(runs: usize, length: Millis) -> usize {
    (runs * 1_000 / length as usize).saturating_sub(BASE_RATE)
}

/// Adds waves until `over` is set, at that [`rate`] on average.
pub(crate) async fn send(load: &Load, probes: &Probes, runs: usize, length: Millis, over: &Cell<bool>) -> Result<()> {
    let (rate, began) = (rate(runs, length), now());
    let (mut sent, mut size) = (0, 0);
    while load::rest(over, EVERY).await {
        let owed = (rate * (now() - began) as usize / 1_000).saturating_sub(sent * RUNS_OF_A_JOB);
        let is_behind = probes.overdue() > MOST_OVERDUE_PROBES;
        size = if is_behind { size / 2 } else { (size + GROWTH).min(owed / RUNS_OF_A_JOB) };
        if size > 0 {
            let (before, from) = (load.ledger.time().await?, now() + EVERY);
            let added = load.add((sent..sent + size).map(|index| job(index, from)).collect()).await?;
            // A schedule does not reach back before its `INSERT`, which an outage may have held up, or a stepped clock
            // may have dated ahead.
            let inserted = load.ledger.time().await?.max(before);
            let owed = |job: &Job| job.rule().map_or(0, |rule| rule.times(inserted, Millis::MAX).count());
            load.bare_runs.update(|runs| runs + load.jobs.borrow()[added].iter().map(owed).sum::<usize>());
            sent += size;
        }
    }
    Ok(())
}

fn job(index: usize, from: Millis) -> Job {
    let job = Job::new(LINE, format!("wave-{index}"), Timing::Every { period: PERIOD, from });
    Job { handler: BARE, misfire: "catch_up", ..job }.until(from + PERIOD * (RUNS_OF_A_JOB as Millis - 1))
}
