//! Makes up the number of runs with short-lived jobs, as fast as the machine keeps up.
//!
//! A fixed rate would not do. Storms keep the servers down for much of the time, so on a small machine the backlog
//! would only grow, and most runs would be skipped as misfires without ever meeting a fault.

use std::cell::Cell;

use anyhow::Result;

use crate::job::{Job, Millis, Timing, now};
use crate::load::{self, BASE_RATE, BUSY_LINES, Load};
use crate::probes::Probes;

const EVERY: Millis = 1_000;
const PERIOD: Millis = 250;
const RUNS_OF_A_JOB: usize = 12;
/// So many are about four seconds' worth.
const MOST_OVERDUE_PROBES: usize = 80;
/// How much faster than the average the waves come while they make up for a storm.
const HASTE: usize = 2;

/// Adds waves until `over` is set, at the pace that makes `runs` in `length` together with the other jobs.
pub(crate) async fn send(load: &Load, probes: &Probes, runs: usize, length: Millis, over: &Cell<bool>) -> Result<()> {
    let (rate, began) = ((runs * 1_000 / length as usize).saturating_sub(BASE_RATE), now());
    let mut sent = 0;
    while load::rest(over, EVERY).await {
        let owed = (rate * (now() - began) as usize / 1_000).saturating_sub(sent * RUNS_OF_A_JOB);
        let count = owed.min(HASTE * rate.max(RUNS_OF_A_JOB)) / RUNS_OF_A_JOB;
        if count > 0 && probes.overdue() <= MOST_OVERDUE_PROBES {
            let from = now() + EVERY;
            load.add((sent..sent + count).map(|index| job(index, from)).collect()).await?;
            sent += count;
        }
    }
    Ok(())
}

fn job(index: usize, from: Millis) -> Job {
    // A run costs the mixed line more.
    let line = BUSY_LINES[usize::from(!index.is_multiple_of(4))];
    let job = Job::new(line, format!("wave-{index}"), Timing::Every { period: PERIOD, from });
    Job { misfire: "catch_up", ..job }.until(from + PERIOD * (RUNS_OF_A_JOB as Millis - 1))
}
