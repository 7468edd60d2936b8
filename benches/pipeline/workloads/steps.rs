//! A chain of jobs that each depend on the one before: the time from a parent's end to its child's start.

use std::ops::Range;

use anyhow::Result;
use chrono::{TimeDelta, Utc};

use super::Bench;
use crate::bed::literal;
use crate::figures::{Measurement, Round};
use crate::load::{Load, listed, name};
use crate::process::Meter;
use crate::systems::Scheduler;
use crate::systems::tickline::{LINE, Setup, Tickline};
use crate::worker::HANDLER;

impl Bench<'_> {
    pub(super) async fn steps(&self, measurement: &mut Measurement) -> Result<()> {
        let (mut tickline, steps) = (Tickline::start(self, Setup::default()).await?, self.sizes.steps);
        let _warm_up = self.chain(&mut tickline, 0..steps, measurement).await?;
        for index in 1..=self.sizes.rounds {
            let round = self.chain(&mut tickline, index * steps..(index + 1) * steps, measurement).await?;
            measurement.add(round);
        }
        Ok(())
    }

    async fn chain(
        &self,
        tickline: &mut Tickline<'_>,
        jobs: Range<u32>,
        measurement: &mut Measurement,
    ) -> Result<Round> {
        let load = Load::once(jobs.clone(), Utc::now() + tickline.notice(jobs.len() as u32));
        let row = |job| match job == jobs.start {
            true => format!("('{LINE}', '{}', '{HANDLER}', {}, NULL)", name(job), literal(load.start)),
            false => format!("('{LINE}', '{}', '{HANDLER}', NULL, '[\"{}\"]')", name(job), name(job - 1)),
        };
        let rows = listed(jobs.clone(), row);
        self.bed
            .execute(format!("INSERT INTO tickline_jobs (line, name, handler, run_at, depends_on) VALUES {rows}"))
            .await?;
        let (meter, until, mut starts) =
            (Meter::start(tickline.processes()), load.start + TimeDelta::milliseconds(1), Vec::new());
        let unrecorded = tickline.drain(&load, until, &mut starts).await?;
        let mut round = meter.read(jobs.len());
        // The handler does nothing, so its start is its end.
        starts.sort_by_key(|start| start.job);
        round.set_lateness(starts.windows(2).map(|pair| pair[1].at - pair[0].at));
        measurement.count(tickline.audit(&load, until, &starts, unrecorded).await?);
        Ok(round)
    }
}
