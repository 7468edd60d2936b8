//! db-scheduler, with lock-and-fetch polling.

use anyhow::Result;
use chrono::TimeDelta;
use tickline_core::Time;

use super::{Scheduler, Shop, java};
use crate::bed::{Bed, literal};
use crate::journal::Journal;
use crate::load::{Load, Start, listed, name};
use crate::options::Workload;
use crate::orders::order_name;
use crate::process::Processes;
use crate::workloads::{Bench, period_of};

/// Its jar holds no schema. The index on `priority` is left out: with priorities off, it would only slow writes down.
const TABLE: &str = "CREATE TABLE scheduled_tasks (\
    task_name VARCHAR(100) NOT NULL, task_instance VARCHAR(100) NOT NULL, task_data BLOB, priority SMALLINT, \
    execution_time TIMESTAMP(6) NOT NULL, version BIGINT NOT NULL, \
    picked BOOLEAN NOT NULL, picked_by VARCHAR(50), last_heartbeat TIMESTAMP(6) NULL, \
    last_success TIMESTAMP(6) NULL, last_failure TIMESTAMP(6) NULL, consecutive_failures INT, \
    PRIMARY KEY (task_name, task_instance), KEY (execution_time), KEY (last_heartbeat))";
const INSERT: &str = "INSERT INTO scheduled_tasks (task_name, task_instance, execution_time, picked, version) VALUES";

pub(crate) struct DbScheduler<'a> {
    bed: &'a Bed,
    journal: Journal,
}

impl<'a> DbScheduler<'a> {
    pub(crate) async fn start(bench: &Bench<'a>, workload: Workload) -> Result<Self> {
        let (threads, poll_ms) = match workload {
            Workload::Steady => (20, 10),
            Workload::Immediate | Workload::Orders => (20, 100),
            _ => (100, 100),
        };
        let threads = bench.options.peer_threads.unwrap_or(threads).into();
        bench.bed.clear().await?;
        bench.bed.execute(TABLE.into()).await?;
        let arguments = [threads, poll_ms, period_of(workload).num_milliseconds()];
        Ok(Self { bed: bench.bed, journal: java::spawn(bench.bed, "DbSchedulerPeer", &arguments).await? })
    }
}

impl Shop for DbScheduler<'_> {
    fn place(orders: &[(u32, Time)]) -> String {
        let row = |(id, at): &(u32, Time)| format!("('once','{}',{},0,1)", order_name(*id), literal(*at));
        format!("{INSERT} {}", orders.iter().map(row).collect::<Vec<_>>().join(","))
    }

    fn cancel(id: u32) -> String {
        format!("DELETE FROM scheduled_tasks WHERE task_name = 'once' AND task_instance = '{}'", order_name(id))
    }

    fn postpone(id: u32, to: Time) -> String {
        format!(
            "UPDATE scheduled_tasks SET execution_time = {}, version = version + 1 \
             WHERE task_name = 'once' AND task_instance = '{}'",
            literal(to),
            order_name(id)
        )
    }
}

impl Scheduler for DbScheduler<'_> {
    fn notice(&self, jobs: u32) -> TimeDelta {
        TimeDelta::milliseconds(1_000 + i64::from(jobs) / 25)
    }

    async fn add(&self, load: &Load) -> Result<()> {
        let task = if load.period.is_some() { "recurring" } else { "once" };
        for jobs in load.batches() {
            let rows = listed(jobs, |job| format!("('{task}','{}',{},0,1)", name(job), literal(load.first_fire(job))));
            self.bed.execute(format!("{INSERT} {rows}")).await?;
        }
        Ok(())
    }

    async fn starts(&mut self) -> Result<Vec<Start>> {
        self.journal.take().await
    }

    async fn unrecorded(&self, until: Time) -> Result<usize> {
        self.bed.count(format!("SELECT COUNT(*) FROM scheduled_tasks WHERE execution_time < {}", literal(until))).await
    }

    fn processes(&self) -> Processes {
        vec![("scheduler", self.journal.pid()), ("mysql", self.bed.mysql_pid())]
    }
}
