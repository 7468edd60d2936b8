//! How late handlers start: in a burst, at a steady rate, and after a commit.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::{SubsecRound, TimeDelta, Utc};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tickline_schemas::limits::PAYLOAD_BYTES;

use super::{Bench, period_of};
use crate::bed::{literal, sleep_until};
use crate::figures::{Measurement, RUNS_PER_S, Round};
use crate::load::{Load, Start, name};
use crate::options::{System, Workload};
use crate::process::Meter;
use crate::systems::Scheduler;
use crate::systems::tickline::{LINE, Setup, Tickline};
use crate::worker::HANDLER;

const STEADY_JOBS: u32 = 500;
/// Random, so that inserts cannot fall into step with a scheduler's polls.
const IMMEDIATE_GAP_MICROS: Range<u64> = 0..36_000;
const RUSH_NOTICE: TimeDelta = TimeDelta::seconds(15);
const TICK: TimeDelta = TimeDelta::milliseconds(1);

impl Bench<'_> {
    pub(super) async fn burst(&self, scheduler: &mut impl Scheduler, measurement: &mut Measurement) -> Result<()> {
        let jobs = if measurement.system == System::Quartz { self.sizes.burst / 10 } else { self.sizes.burst };
        for index in 0..self.sizes.rounds {
            let meter = Meter::start(scheduler.processes());
            let notice = if measurement.workload == Workload::Rush { RUSH_NOTICE } else { scheduler.notice(jobs) };
            let load = Load::once(index * jobs..(index + 1) * jobs, Utc::now() + notice);
            scheduler.add(&load).await?;
            all_at_once(scheduler, &load, &meter, measurement).await?;
        }
        Ok(())
    }

    /// A burst of jobs that have the largest payload.
    pub(super) async fn payloads(&self, measurement: &mut Measurement) -> Result<()> {
        let (mut tickline, jobs) = (Tickline::start(self, Setup::default()).await?, self.sizes.payloads);
        for index in 0..self.sizes.rounds {
            let meter = Meter::start(tickline.processes());
            let load = Load::once(index * jobs..(index + 1) * jobs, Utc::now() + tickline.notice(jobs * 100));
            for job in load.jobs.clone() {
                let (name, at, letters) = (name(job), literal(load.start), PAYLOAD_BYTES - 2);
                let row = format!("'{LINE}','{name}','{HANDLER}',{at},JSON_QUOTE(REPEAT('x', {letters}))");
                let insert = format!("INSERT INTO tickline_jobs (line, name, handler, run_at, payload) VALUES ({row})");
                self.bed.execute(insert).await?;
            }
            all_at_once(&mut tickline, &load, &meter, measurement).await?;
        }
        Ok(())
    }

    /// One unbroken load, cut into rounds by fire time.
    pub(super) async fn steady(&self, scheduler: &mut impl Scheduler, measurement: &mut Measurement) -> Result<()> {
        let (warm_up, window) = match measurement.system {
            // It cannot keep up, so a longer window would only take longer to drain.
            System::Quartz => (self.sizes.warm_up / 2, self.sizes.window / 8),
            System::DbScheduler | System::Java => (self.sizes.java_warm_up, self.sizes.window),
            _ => (self.sizes.warm_up, self.sizes.window),
        };
        let start = Utc::now() + scheduler.notice(STEADY_JOBS);
        let load = Load::recurring(STEADY_JOBS, period_of(Workload::Steady), start);
        scheduler.add(&load).await?;
        scheduler.taken_in().await?;
        let mut until = load.start.max(Utc::now().trunc_subsecs(3)) + warm_up;
        let (mut starts, mut unrecorded) = (Vec::new(), 0);
        sleep_until(until).await;
        for _ in 0..self.sizes.rounds {
            let (meter, began, fired) = (Meter::start(scheduler.processes()), Utc::now(), until..until + window);
            until = fired.end;
            sleep_until(until).await;
            unrecorded = scheduler.drain(&load, until, &mut starts).await?;
            let runs = starts.iter().filter(|start| start.at >= began).count();
            let mut round = meter.read(runs);
            round.set(RUNS_PER_S, runs as f64 / (Utc::now() - began).as_seconds_f64());
            round.set_lateness(starts.iter().filter(|start| fired.contains(&start.fire_at)).map(Start::lateness));
            measurement.add(round);
        }
        measurement.count(scheduler.audit(&load, until, &starts, unrecorded).await?);
        Ok(())
    }

    pub(super) async fn immediate(&self, scheduler: &mut impl Scheduler, measurement: &mut Measurement) -> Result<()> {
        // Quartz's figure is its polling interval, which a few jobs show.
        let jobs = if measurement.system == System::Quartz { self.sizes.immediate / 2 } else { self.sizes.immediate };
        let _warm_up = one_by_one(scheduler, 0..jobs / 2, measurement).await?;
        for index in 1..=self.sizes.rounds {
            let round = one_by_one(scheduler, index * jobs..(index + 1) * jobs, measurement).await?;
            measurement.add(round);
        }
        Ok(())
    }
}

/// Adds the round of a burst that has been inserted.
async fn all_at_once(
    scheduler: &mut impl Scheduler,
    load: &Load,
    meter: &Meter,
    measurement: &mut Measurement,
) -> Result<()> {
    ensure!(Utc::now() < load.start, "the burst was due before all of it was inserted");
    sleep_until(load.start).await;
    let (until, mut starts) = (load.start + TICK, Vec::new());
    let unrecorded = scheduler.drain(load, until, &mut starts).await?;
    let seconds = (Utc::now() - load.start).as_seconds_f64();
    let mut round = meter.read(load.jobs.len());
    round.set(RUNS_PER_S, load.jobs.len() as f64 / seconds);
    round.set_lateness(starts.iter().map(Start::lateness));
    measurement.count(scheduler.audit(load, until, &starts, unrecorded).await?);
    measurement.add(round);
    Ok(())
}

/// Commits jobs that are due at once, and measures from the return of each commit.
async fn one_by_one(scheduler: &mut impl Scheduler, jobs: Range<u32>, measurement: &mut Measurement) -> Result<Round> {
    let (meter, all) = (Meter::start(scheduler.processes()), Load::once(jobs.clone(), Utc::now()));
    let (mut gaps, mut commits) = (StdRng::seed_from_u64(jobs.start.into()), Vec::new());
    for job in jobs.clone() {
        tokio::time::sleep(Duration::from_micros(gaps.random_range(IMMEDIATE_GAP_MICROS))).await;
        scheduler.add(&Load::once(job..job + 1, Utc::now())).await?;
        commits.push(Utc::now());
    }
    let (until, mut starts) = (Utc::now().trunc_subsecs(3) + TICK, Vec::new());
    let unrecorded = scheduler.drain(&all, until, &mut starts).await?;
    let mut round = meter.read(jobs.len());
    round.set(RUNS_PER_S, jobs.len() as f64 / (until - all.start).as_seconds_f64());
    let since_commit = |start: &Start| Some(start.at - commits.get(start.job.checked_sub(jobs.start)? as usize)?);
    round.set_lateness(starts.iter().filter_map(since_commit));
    measurement.count(scheduler.audit(&all, until, &starts, unrecorded).await?);
    Ok(round)
}
