//! What is measured, and on which system.

mod alone;
mod backlogs;
mod history;
mod lateness;
mod lines;
mod orders;
mod overtaking;
mod placing;
mod steps;
mod sustained;

use std::path::PathBuf;

use anyhow::{Result, bail};
use chrono::TimeDelta;

use crate::bed::Bed;
use crate::ceiling;
use crate::figures::{Measurement, RUNS_PER_S};
use crate::options::{Options, Sizes, System, Workload};
use crate::report::Report;
use crate::systems::db_scheduler::DbScheduler;
use crate::systems::quartz::Quartz;
use crate::systems::tickline::{Setup, Tickline};
use crate::systems::{Scheduler, first_release};

pub(crate) struct Bench<'a> {
    pub(crate) bed: &'a Bed,
    pub(crate) options: &'a Options,
    pub(crate) sizes: Sizes,
    /// The `tickline` that makes the tables and runs the services.
    pub(crate) binary: PathBuf,
}

/// The period of a workload's recurring jobs.
pub(crate) fn period_of(workload: Workload) -> TimeDelta {
    TimeDelta::seconds(if workload == Workload::Sustained { 10 } else { 1 })
}

impl Bench<'_> {
    /// Adds each round as it ends, so that an error leaves the earlier ones.
    pub(crate) async fn measure(&self, measurement: &mut Measurement, so_far: &Report) -> Result<()> {
        let sustained = so_far.figure(System::Tickline, Workload::Sustained, RUNS_PER_S);
        match (measurement.system, measurement.workload) {
            (System::Ceiling, _) => ceiling::measure(self, measurement).await,
            (System::DbScheduler, Workload::Orders) => {
                self.orders(&mut DbScheduler::start(self, Workload::Orders).await?, measurement).await
            }
            (System::DbScheduler, workload) => self.on(DbScheduler::start(self, workload).await?, measurement).await,
            (System::Quartz, _) => self.on(Quartz::start(self).await?, measurement).await,
            (sdk @ (System::Java | System::Python | System::Go), _) => {
                self.on(Tickline::start(self, Setup { sdk: Some(sdk), ..Setup::default() }).await?, measurement).await
            }
            (System::FirstRelease, _) => {
                let (binary, sizes) = (first_release::program().await?, self.options.sizes());
                Bench { bed: self.bed, options: self.options, sizes, binary }.on_either_release(measurement).await
            }
            (System::Tickline, Workload::Beside | Workload::Joining | Workload::Canary | Workload::Backlogs) => {
                self.on_either_release(measurement).await
            }
            (System::Tickline, Workload::Urgent) => self.urgent(measurement).await,
            (System::Tickline, Workload::Tenants) => self.tenants(measurement).await,
            (System::Tickline, Workload::Sustained) => self.sustained(measurement).await,
            (System::Tickline, Workload::Overload) => self.overload(sustained, measurement).await,
            (System::Tickline, Workload::Cost) => self.cost(sustained, measurement).await,
            (System::Tickline, Workload::Orders) => {
                self.orders(&mut Tickline::start(self, self.purging()).await?, measurement).await
            }
            (System::Tickline, Workload::History) => self.history(sustained, measurement).await,
            (System::Tickline, Workload::Payloads) => self.payloads(measurement).await,
            (System::Tickline, Workload::Neighbour) => {
                self.neighbour(so_far.find(System::Tickline, Workload::Steady), measurement).await
            }
            (System::Tickline, Workload::Scale) => self.scale(measurement).await,
            (System::Tickline, Workload::Idle) => self.idle(measurement).await,
            (System::Tickline, Workload::Lines) => self.lines(measurement).await,
            (System::Tickline, Workload::Steps) => self.steps(measurement).await,
            (System::Tickline, _) => self.on(Tickline::start(self, Setup::default()).await?, measurement).await,
        }
    }

    /// The workloads that need nothing that the first release lacks.
    async fn on_either_release(&self, measurement: &mut Measurement) -> Result<()> {
        match measurement.workload {
            Workload::Beside => self.beside(measurement).await,
            Workload::Joining => self.joining(measurement).await,
            Workload::Canary => self.canary(measurement).await,
            Workload::Backlogs => self.backlogs(measurement).await,
            other => bail!("the first release cannot run {other}"),
        }
    }

    /// A retention so short that deletes are part of what is measured.
    fn purging(&self) -> Setup {
        Setup { retention: Some(self.sizes.retention), ..Setup::default() }
    }

    /// The workloads that the schedulers have in common.
    async fn on(&self, mut scheduler: impl Scheduler, measurement: &mut Measurement) -> Result<()> {
        match measurement.workload {
            Workload::Sustained => self.saturation(&mut scheduler, measurement).await,
            Workload::Burst | Workload::Rush => self.burst(&mut scheduler, measurement).await,
            Workload::Immediate => self.immediate(&mut scheduler, measurement).await,
            _ => self.steady(&mut scheduler, measurement).await,
        }
    }
}
