//! A quiet line among many that each have a run which no worker claims.

use anyhow::{Context, Result, ensure};
use chrono::{TimeDelta, Utc};
use tickline_core::gate::LOST_AFTER;

use super::Bench;
use crate::bed::{POLL, sleep_until, wait_until};
use crate::figures::{DESCRIPTORS, Measurement, STATEMENTS_PER_S, THREADS};
use crate::ledger;
use crate::load::{Load, Start, listed};
use crate::process::{Meter, count, cpu_seconds};
use crate::systems::Scheduler;
use crate::systems::tickline::{Setup, Tickline};
use crate::worker::HANDLER;

/// Each fires once a second.
const QUIET_JOBS: u32 = 10;

impl Bench<'_> {
    pub(super) async fn lines(&self, measurement: &mut Measurement) -> Result<()> {
        let mut tickline = Tickline::start(self, Setup::default()).await?;
        self.add_unattended_lines(&mut tickline).await?;
        let load = Load::recurring(QUIET_JOBS, TimeDelta::seconds(1), Utc::now() + tickline.notice(QUIET_JOBS));
        tickline.add(&load).await?;
        let (mut until, mut starts, mut unrecorded) = (load.start + LOST_AFTER + self.sizes.warm_up, Vec::new(), 0);
        sleep_until(until).await;

        let processes = tickline.processes();
        let (_, serve) = *processes.first().context("no service runs")?;
        for _ in 0..self.sizes.rounds {
            let (meter, began, fired) = (Meter::start(processes.clone()), Utc::now(), until..until + self.sizes.window);
            let used: Vec<_> = processes.iter().map(|(_, pid)| cpu_seconds(*pid)).collect();
            let (statements, mut threads, mut descriptors) = (self.bed.statements().await?, None, None);
            until = fired.end;
            while Utc::now() < until {
                (threads, descriptors) = (threads.max(count(serve, "task")), descriptors.max(count(serve, "fd")));
                tokio::time::sleep(POLL).await;
            }
            let (mut round, seconds) = (meter.read(0), (Utc::now() - began).as_seconds_f64());
            round.set(THREADS, threads.map(|most| most as f64));
            round.set(DESCRIPTORS, descriptors.map(|most| most as f64));
            round.set(STATEMENTS_PER_S, (self.bed.statements().await? - statements) as f64 / seconds);
            for ((name, pid), before) in processes.iter().zip(used) {
                let share = cpu_seconds(*pid).zip(before).map(|(now, before)| (now - before) / seconds);
                round.set(&format!("{name}_core_percent"), share.map(|share| share * 100.0));
            }
            unrecorded = tickline.drain(&load, until, &mut starts).await?;
            round.set_lateness(starts.iter().filter(|start| fired.contains(&start.fire_at)).map(Start::lateness));
            measurement.add(round);
        }
        measurement.count(tickline.audit(&load, until, &starts, unrecorded).await?);
        ensure!(self.unclaimed().await? == self.sizes.lines as usize, "some of the other lines' runs did not wait");
        Ok(())
    }

    /// Inserts one job on each new line, all at once, and returns when their runs are in their topics.
    async fn add_unattended_lines(&self, tickline: &mut Tickline<'_>) -> Result<()> {
        let (began, name) = (Utc::now(), |index| format!("unattended-{index}"));
        let rows =
            listed(0..self.sizes.lines, |index| format!("('{}', 'unclaimed', '{HANDLER}', NOW(3))", name(index)));
        self.bed.execute(format!("INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES {rows}")).await?;
        // A few at a time, since each wait has its limit.
        for lines in (0..self.sizes.lines).map(name).collect::<Vec<_>>().chunks(50) {
            tickline.services.wait_for_topics(lines).await?;
        }
        println!("  {} lines had their topics after {} s", self.sizes.lines, (Utc::now() - began).num_seconds());
        wait_until("their runs were released", async || Ok(self.unclaimed().await? == self.sizes.lines as usize)).await
    }

    async fn unclaimed(&self) -> Result<usize> {
        self.bed.count(ledger::count_released("unclaimed")).await
    }
}
