//! The workloads that compare Tickline with itself.

use anyhow::{Context, Result, ensure};
use chrono::{TimeDelta, Utc};

use super::Bench;
use crate::bed::{sleep_until, wait_until};
use crate::figures::{CORE_PERCENT, Measurement, STATEMENTS_PER_S};
use crate::load::{Load, name};
use crate::process::{Meter, cpu_seconds};
use crate::stock;
use crate::systems::tickline::{LINE, Services, Setup, Tickline, empty_tables, insert_jobs};

const FLOODED_LINE: &str = "flooded";
const IDLE_LINES: usize = 50;

impl Bench<'_> {
    /// `steady` alone, unless this run has measured that, and then beside a line that has overdue one-shots.
    pub(super) async fn neighbour(&self, alone: Option<&Measurement>, measurement: &mut Measurement) -> Result<()> {
        if let Some(alone) = alone {
            measurement.baseline.clone_from(&alone.rounds);
        } else {
            self.steady(&mut Tickline::start(self, Setup::default()).await?, measurement).await?;
            measurement.keep_as_baseline();
        }

        empty_tables(self).await?;
        let flood = Load::once(0..self.sizes.overdue, Utc::now() - TimeDelta::minutes(5));
        stock::unplanned(self.bed, FLOODED_LINE, &flood).await?;
        let mut tickline = Tickline::on_present_tables(self, Setup::default()).await?;
        let mut worker = tickline.services.worker(FLOODED_LINE).await?;
        let began = Utc::now();
        self.steady(&mut tickline, measurement).await?;
        let starts = worker.take().await?;
        let rate = starts.len() as f64 / (Utc::now() - began).as_seconds_f64();
        println!("  the flooded line started {} runs, {rate:.0} a second", starts.len());
        for round in &mut measurement.rounds {
            round.set("flood_runs_per_s", rate);
            // The processes also worked for the flood, whose runs these are not divided by.
            round.figures.retain(|name, _| !name.ends_with("_us_per_run"));
        }
        measurement.count(flood.audit_so_far(&starts));
        ensure!(!starts.is_empty(), "the flooded line ran nothing");
        ensure!(starts.len() < flood.jobs.len(), "the backlog was gone before the last round ended");
        Ok(())
    }

    /// `steady` with a tenth of the stored jobs on its line, and then with all of them.
    pub(super) async fn scale(&self, measurement: &mut Measurement) -> Result<()> {
        self.steady_among(self.sizes.stored / 10, measurement).await?;
        measurement.keep_as_baseline();
        self.steady_among(self.sizes.stored, measurement).await
    }

    async fn steady_among(&self, stored: u32, measurement: &mut Measurement) -> Result<()> {
        empty_tables(self).await?;
        stock::planned(self.bed, LINE, stored, |number| format!("stored-{}", name(number))).await?;
        self.steady(&mut Tickline::on_present_tables(self, Setup::default()).await?, measurement).await
    }

    /// Each line has a job that is due in a month, and no worker.
    pub(super) async fn idle(&self, measurement: &mut Measurement) -> Result<()> {
        empty_tables(self).await?;
        let lines: Vec<String> = (0..IDLE_LINES).map(|index| format!("idle-{index}")).collect();
        for line in &lines {
            insert_jobs(self.bed, line, &Load::once(0..1, Utc::now() + TimeDelta::days(30))).await?;
        }
        let mut services = Services::start(self, Setup::default())?;
        services.wait_for_topics(&lines).await?;
        let unplanned = "SELECT COUNT(*) FROM tickline_jobs WHERE state <> 'scheduled'";
        wait_until("the jobs were planned", async || Ok(self.bed.count(unplanned.into()).await? == 0)).await?;
        sleep_until(Utc::now() + self.sizes.warm_up).await;

        let (_, serve) = *services.processes().first().context("no service runs")?;
        for _ in 0..self.sizes.rounds {
            let processes = services.processes().into_iter().chain([("kafka", self.bed.kafka_pid())]).collect();
            let (meter, began) = (Meter::start(processes), Utc::now());
            let (statements, cpu) = (self.bed.statements().await?, cpu_seconds(serve));
            sleep_until(began + self.sizes.short_window).await;
            let (mut round, seconds) = (meter.read(0), (Utc::now() - began).as_seconds_f64());
            round.set(STATEMENTS_PER_S, (self.bed.statements().await? - statements - 1) as f64 / seconds);
            round.set(CORE_PERCENT, cpu_seconds(serve).zip(cpu).map(|(now, then)| (now - then) / seconds * 100.0));
            services.ensure_alive()?;
            measurement.add(round);
        }
        Ok(())
    }
}
