//! Unlike workers on one line: does a run wait while a worker that could take it has room?

use anyhow::{Result, ensure};
use chrono::{TimeDelta, Utc};

use super::Bench;
use crate::bed::sleep_until;
use crate::calls::{Call, Slots, distinct_runs, start_of, stretch};
use crate::figures::{FIRST_START, Measurement, Round, STRETCH};
use crate::options::System;
use crate::systems::fleet::{CALL, Fleet, Job};

const SLOTS: u32 = 8;
const SMALL_SLOTS: u32 = 2;
const ARRIVAL_GAP: TimeDelta = TimeDelta::milliseconds(100);
const SHORT_MILLIS: u32 = 50;
const GRINDING_MILLIS: u32 = 200;
/// Longer than any measurement.
const LONG_MILLIS: u32 = 3_600_000;

impl Bench<'_> {
    pub(super) async fn beside(&self, measurement: &mut Measurement) -> Result<()> {
        let mut fleet = Fleet::start(self).await?;
        // The first worker is alone until it is full, so that all the long runs are its own.
        fleet.spawn_worker(SLOTS, &[CALL])?;
        fleet.online().await?;
        fleet.add(SLOTS, |job| Job::new("long", job, LONG_MILLIS)).await?;
        let long = fleet.wait_for_starts("long", SLOTS).await?;
        ensure!(distinct_runs(&long) == SLOTS as usize, "the long runs did not fill the first worker");
        fleet.spawn_worker(SLOTS, &[CALL])?;
        self.arrivals(&mut fleet, CALL, measurement).await
    }

    pub(super) async fn canary(&self, measurement: &mut Measurement) -> Result<()> {
        let mut fleet = Fleet::start(self).await?;
        for _ in 0..3 {
            fleet.spawn_worker(SLOTS, &[CALL])?;
        }
        fleet.spawn_worker(SLOTS, &[CALL, "canary"])?;
        self.arrivals(&mut fleet, "canary", measurement).await
    }

    pub(super) async fn joining(&self, measurement: &mut Measurement) -> Result<()> {
        let (mut fleet, runs) = (Fleet::start(self).await?, self.sizes.grinding);
        for _ in 0..2 {
            fleet.spawn_worker(SMALL_SLOTS, &[CALL])?;
        }
        self.share_partitions(&mut fleet).await?;
        let due = fleet.add(runs, |job| Job::new("backlog", job, GRINDING_MILLIS)).await?;
        let begun = fleet.wait_for_starts("backlog", runs / 20).await?;
        ensure!(distinct_runs(&begun) >= runs as usize / 20, "the small workers did not work on the backlog");

        let spawned = Utc::now();
        let joiner = fleet.spawn_worker(SLOTS, &[CALL])?;
        let online = fleet.online().await?;
        let unended = |calls: &[Call]| {
            (runs as usize).saturating_sub(distinct_runs(calls.iter().filter(|call| call.ended.is_some())))
        };
        let calls = fleet.wait_for("backlog", |calls| unended(calls) == 0).await?;
        let last_end = calls.iter().filter_map(|call| call.ended).max();
        let end = last_end.filter(|_| unended(&calls) == 0).unwrap_or_else(Utc::now);
        let first = calls.iter().filter(|call| call.worker == joiner).map(|call| call.started).min().unwrap_or(end);
        // A worker can start a run before its first heartbeat is in MySQL.
        let joined = online.min(first);
        let slots = [Slots { count: 2 * SMALL_SLOTS, since: due }, Slots { count: SLOTS, since: joined }];

        let mut round = Round::default();
        round.set(FIRST_START, (first - joined).as_seconds_f64() * 1e3);
        round.set("spawn_to_first_start_ms", (first - spawned).as_seconds_f64() * 1e3);
        round.set(STRETCH, stretch(&slots, end, runs, &calls));
        round.set("backlog_s", (end - due).as_seconds_f64());
        measurement.add_capped(round, unended(&calls));
        measurement.count(fleet.audit()?);
        Ok(())
    }

    /// The warm-up is for Kafka's rebalance, which gives partitions also to the workers that cannot take a run.
    async fn share_partitions(&self, fleet: &mut Fleet<'_>) -> Result<()> {
        sleep_until(fleet.online().await? + self.sizes.warm_up).await;
        Ok(())
    }

    /// Adds rounds of short runs that are committed one by one, each due at once.
    async fn arrivals(&self, fleet: &mut Fleet<'_>, handler: &str, measurement: &mut Measurement) -> Result<()> {
        self.share_partitions(fleet).await?;
        // Each of the first release's rounds lasts until the cap.
        let rounds = if measurement.system == System::FirstRelease { 1 } else { self.sizes.rounds };
        for index in 0..rounds {
            let (group, runs, mut dues) = (format!("short-{index}"), self.sizes.arrivals, Vec::new());
            for job in 0..runs {
                let short = |_| Job { handler: handler.to_owned(), ..Job::new(&group, job, SHORT_MILLIS) };
                let due = fleet.add(1, short).await?;
                dues.push(due);
                sleep_until(due + ARRIVAL_GAP).await;
            }
            let calls = fleet.wait_for_starts(&group, runs).await?;
            let (mut round, cut_off) = (Round::default(), Utc::now());
            round.set_lateness((0..runs).zip(dues).map(|(job, due)| start_of(job, &calls, cut_off) - due));
            measurement.add_capped(round, (runs as usize).saturating_sub(distinct_runs(&calls)));
        }
        measurement.count(fleet.audit()?);
        Ok(())
    }
}
