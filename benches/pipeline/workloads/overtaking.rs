//! Runs that should get ahead of a backlog on a full line: by their priority, or by their tenant's turn.

use anyhow::{Result, ensure};
use chrono::Utc;

use super::Bench;
use crate::calls::{distinct_runs, start_of, wait_after_free_slot};
use crate::figures::{BIG_TENANT_STARTS, Measurement, Round, WAITING};
use crate::systems::fleet::{CALL, Fleet, Job};

const BACKLOG: &str = "backlog";
const SLOTS: u32 = 8;
const URGENT_PRIORITY: i32 = 10;
const SMALL_TENANTS: u32 = 100;
const TENANT_MILLIS: u32 = 20;

/// From 1 to 3 s and scattered, so that the slots do not all come free at one instant.
fn slow_millis(job: u32) -> u32 {
    1_000 + job % 2_000 * 761 % 2_000
}

impl Bench<'_> {
    pub(super) async fn urgent(&self, measurement: &mut Measurement) -> Result<()> {
        let (mut fleet, waiting) = self.full_line(|job| Job::new(BACKLOG, job, slow_millis(job))).await?;
        for index in 0..self.sizes.rounds {
            let (mut waits, mut slowest, mut unstarted) = (Vec::new(), 0.0_f64, 0);
            for job in 0..self.sizes.urgent {
                let group = format!("urgent-{index}-{job}");
                let urgent = |_| Job { priority: URGENT_PRIORITY, ..Job::new(&group, job, slow_millis(job)) };
                let due = fleet.add(1, urgent).await?;
                let calls = fleet.wait_for_starts(&group, 1).await?;
                let started = start_of(job, &calls, Utc::now());
                waits.push(wait_after_free_slot(due, started, &fleet.endpoint.all_calls()));
                slowest = slowest.max((started - due).as_seconds_f64() * 1e3);
                if calls.is_empty() {
                    unstarted = 1;
                    break;
                }
            }
            let mut round = Round::default();
            round.set_lateness(waits.into_iter());
            round.set("max_since_due_ms", slowest);
            round.set(WAITING, waiting as f64);
            measurement.add_capped(round, unstarted);
        }
        self.check_full_line(&mut fleet, measurement)
    }

    pub(super) async fn tenants(&self, measurement: &mut Measurement) -> Result<()> {
        let big = |job| Job { tenant: Some("big".to_owned()), ..Job::new(BACKLOG, job, TENANT_MILLIS) };
        let (mut fleet, waiting) = self.full_line(big).await?;
        for index in 0..self.sizes.rounds {
            let group = format!("small-{index}");
            let small = |job| Job { tenant: Some(format!("{group}-{job}")), ..Job::new(&group, job, TENANT_MILLIS) };
            let due = fleet.add(SMALL_TENANTS, small).await?;
            let calls = fleet.wait_for_starts(&group, SMALL_TENANTS).await?;
            let (mut round, cut_off) = (Round::default(), Utc::now());
            let starts: Vec<_> = (0..SMALL_TENANTS).map(|job| start_of(job, &calls, cut_off)).collect();
            let meanwhile = due..=starts.iter().copied().max().unwrap_or(cut_off);
            let ahead = fleet.endpoint.calls(BACKLOG).iter().filter(|call| meanwhile.contains(&call.started)).count();
            round.set_lateness(starts.into_iter().map(|started| started - due));
            round.set(BIG_TENANT_STARTS, ahead as f64);
            round.set(WAITING, waiting as f64);
            measurement.add_capped(round, (SMALL_TENANTS as usize).saturating_sub(distinct_runs(&calls)));
        }
        self.check_full_line(&mut fleet, measurement)
    }

    /// One worker with a backlog that has settled, and how many of its runs wait.
    async fn full_line(&self, job: impl Fn(u32) -> Job) -> Result<(Fleet<'_>, usize)> {
        let mut fleet = Fleet::start(self).await?;
        fleet.spawn_worker(SLOTS, &[CALL])?;
        fleet.online().await?;
        fleet.add(self.sizes.waiting, job).await?;
        let waiting = fleet.settle(BACKLOG, self.sizes.waiting).await?;
        Ok((fleet, waiting))
    }

    /// With no backlog under way, there was nothing to overtake.
    fn check_full_line(&self, fleet: &mut Fleet<'_>, measurement: &mut Measurement) -> Result<()> {
        measurement.count(fleet.audit()?);
        let started = distinct_runs(&fleet.endpoint.calls(BACKLOG));
        ensure!(started >= SLOTS as usize, "the backlog did not fill the worker");
        ensure!(started < self.sizes.waiting as usize, "the backlog ran dry");
        Ok(())
    }
}
