//! What users do while the load runs. Chiefly they edit jobs that fire every second or so, which puts most edits close
//! to a fire time.

use std::cell::Cell;

use anyhow::Result;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::job::{Edit, Job, Millis, Rule, Timing, now, sleep};
use crate::load::{self, BUSY_LINES, LEAD, Load, TABLE};
use crate::{bulk, calendars, locker, operator};

const JOBS: usize = 12;
const PERIODS: [Millis; 4] = [500, 1_000, 1_500, 2_000];

/// Edits and makes requests until `over` is set.
pub(crate) async fn edit(load: &Load, seed: u64, over: &Cell<bool>) -> Result<()> {
    tokio::try_join!(
        edit_jobs(load, seed, over),
        locker::edit(load, over),
        calendars::edit(load, seed, over),
        bulk::act(load, seed, over),
        operator::operate(load, seed, over),
    )?;
    Ok(())
}

async fn edit_jobs(load: &Load, seed: u64, over: &Cell<bool>) -> Result<()> {
    let (rng, from) = (&mut StdRng::seed_from_u64(seed), now() + LEAD);
    let new = |index: usize| {
        let timing = if index < JOBS / 3 { Timing::Once(from) } else { Timing::Every { period: 1_000, from } };
        Job { misfire: "catch_up", ..Job::new(BUSY_LINES[index % 2], format!("edited-{index}"), timing) }
    };
    let indices = load.add((0..JOBS).map(new).collect()).await?;
    let mut index = indices.start;
    while !over.get() {
        // Now and then the same job again at once, which may undo an edit before a scanner has seen it.
        if rng.random_ratio(5, 6) {
            sleep(rng.random_range(0..1_000)).await;
            index = rng.random_range(indices.clone());
        }
        let (statement, rule) = choose(&load.jobs.borrow()[index], rng);
        let (sent, acked) = load.ledger.write(&statement).await?;
        load.jobs.borrow_mut()[index].edits.push(Edit { sent, acked, rule });
        // The checker matches stored versions with edits by their millisecond.
        sleep(2).await;
    }
    Ok(())
}

/// A statement that may be repeated, and the row that it leaves.
fn choose(job: &Job, rng: &mut StdRng) -> (String, Option<Rule>) {
    let last = job.edits.iter().rev().find_map(|edit| edit.rule).expect("a job begins with an INSERT");
    let revised = Rule { revision: last.revision + 1, ..last };
    let timing = match last.timing {
        Timing::Every { from, .. } => Timing::Every { period: PERIODS[rng.random_range(0..PERIODS.len())], from },
        _ => Timing::Once(now() + rng.random_range(500..8_000)),
    };
    let moved = Rule { timing, ..revised };
    let this = format!("WHERE line = '{}' AND name = '{}'", job.line, job.name);
    let update = |columns: String, rule| (format!("UPDATE tickline_jobs SET {columns} {this}"), Some(rule));
    let replace = |rule| (format!("REPLACE INTO {TABLE} VALUES {}", load::row(job, rule)), Some(rule));
    match rng.random_range(0..8) {
        _ if job.rule().is_none() => replace(moved),
        _ if last.paused => update("paused = FALSE".into(), Rule { paused: false, ..last }),
        0 => update("paused = TRUE".into(), Rule { paused: true, ..last }),
        1 => (format!("DELETE FROM tickline_jobs {this}"), None),
        2 => replace(revised),
        3 => replace(moved),
        4 | 5 => update(format!("payload = {}", load::payload(job, revised.revision)), revised),
        _ => {
            let [schedule, run_at, _] = load::timing(moved);
            let payload = load::payload(job, moved.revision);
            update(format!("payload = {payload}, schedule = {schedule}, run_at = {run_at}"), moved)
        }
    }
}
