//! What is measured, and on which system.

mod alone;
mod history;
mod lateness;
mod lines;
mod orders;
mod steps;
mod sustained;

use anyhow::Result;
use chrono::TimeDelta;

use crate::bed::Bed;
use crate::ceiling;
use crate::figures::{Measurement, RUNS_PER_S};
use crate::options::{Options, Sizes, System, Workload};
use crate::report::Report;
use crate::systems::Scheduler;
use crate::systems::db_scheduler::DbScheduler;
use crate::systems::quartz::Quartz;
use crate::systems::tickline::{Setup, Tickline};

pub(crate) struct Bench<'a> {
    pub(crate) bed: &'a Bed,
    pub(crate) options: &'a Options,
    pub(crate) sizes: Sizes,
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
