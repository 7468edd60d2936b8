//! Gives the quiet line far more runs at once than its one worker can take.

use anyhow::Result;

use crate::job::{Job, Millis, Task, Timing, now, sleep};
use crate::load::{Load, QUIET_LINE};

const RUNS: usize = 4_000;
const BATCH: usize = 500;
/// The worker has 24 connections to MySQL, so the flood lasts for 25 s at least.
const WORK: Millis = 150;
const PATIENCE: Millis = 180_000;

/// What the names of the jobs of the flood that began then start with.
pub(crate) fn prefix(began: Millis) -> String {
    format!("flood-{began}-")
}

/// Returns when it began, once it has been worked off.
pub(crate) async fn pour(load: &Load) -> Result<Millis> {
    let began = now();
    let names: Vec<String> = (0..RUNS).map(|index| format!("{}{index}", prefix(began))).collect();
    let job = |name: &String| Job {
        task: Task { work: WORK, ..Task::default() },
        ..Job::new(QUIET_LINE, name, Timing::Once(began))
    };
    for batch in names.chunks(BATCH) {
        load.add(batch.iter().map(job).collect()).await?;
    }
    // If they never end, the checker says so.
    let mut deadline = now() + PATIENCE;
    for batch in names.chunks(BATCH) {
        while now() < deadline {
            if load.ledger.ended(QUIET_LINE, batch).await?.len() == batch.len() {
                deadline = now() + PATIENCE;
                break;
            }
            sleep(1_000).await;
        }
    }
    Ok(began)
}
