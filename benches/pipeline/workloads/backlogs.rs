//! What MySQL reads for each run that leaves a backlog, when the backlog is small and when it is large.

use anyhow::{Result, ensure};
use chrono::{TimeDelta, Utc};
use tickline_core::Time;

use super::Bench;
use crate::bed::{literal, sleep_until, wait_until};
use crate::figures::{Measurement, QUEUED_ROWS, Round, THROTTLED_ROWS};
use crate::load::{batches, listed};
use crate::options::System;
use crate::systems::fleet::{CALL, Fleet, Job};
use crate::systems::tickline::LINE;

const BACKLOG: &str = "backlog";
const SMALL: u32 = 1_000;
/// The first release would not take in more within the time that a backlog has to settle.
const FIRST_RELEASE_MOST: u32 = 10_000;
const SLOTS: u32 = 64;
/// One after another, the small backlog's runs last at least 25 s.
const MILLIS: u32 = 25;
const HANDLERS: u32 = 100;
/// Each handler may start once in this time, so the small backlog lasts 27 s. A window is a multiple of it.
const PERIOD: TimeDelta = TimeDelta::seconds(3);

#[derive(Clone, Copy)]
enum Form {
    Queued,
    Throttled,
}

impl Bench<'_> {
    pub(super) async fn backlogs(&self, measurement: &mut Measurement) -> Result<()> {
        let most = if measurement.system == System::FirstRelease { FIRST_RELEASE_MOST } else { u32::MAX };
        self.both_forms(SMALL, measurement).await?;
        measurement.keep_as_baseline();
        self.both_forms(self.sizes.waiting.min(most), measurement).await
    }

    async fn both_forms(&self, runs: u32, measurement: &mut Measurement) -> Result<()> {
        let mut round = Round::default();
        for (form, name, rows_figure) in
            [(Form::Queued, "queued", QUEUED_ROWS), (Form::Throttled, "throttled", THROTTLED_ROWS)]
        {
            let mut fleet = Fleet::start(self).await?;
            match form {
                Form::Queued => self.queue(&mut fleet, runs).await?,
                Form::Throttled => self.throttle(&mut fleet, runs).await?,
            }
            let waiting = fleet.settle(BACKLOG, runs).await?;
            sleep_until(Utc::now() + PERIOD).await;
            let (rows, releases) = self.rows_and_releases(&fleet).await?;
            measurement.count(fleet.audit()?);
            ensure!(fleet.endpoint.calls(BACKLOG).len() < runs as usize, "the {name} backlog ran dry");
            ensure!(releases > 0 || measurement.system == System::FirstRelease, "the {name} backlog stood still");
            round.set(rows_figure, (releases > 0).then(|| rows as f64 / releases as f64));
            round.set(&format!("{name}_releases_per_s"), releases as f64 / self.sizes.backlog_window.as_seconds_f64());
            round.set(&format!("{name}_waiting"), waiting as f64);
        }
        measurement.add(round);
        Ok(())
    }

    /// Over one window. Releases are counted as their handlers start, since a query would add to the rows.
    async fn rows_and_releases(&self, fleet: &Fleet<'_>) -> Result<(u64, usize)> {
        // Reading the counters moves them, and two readings in a row tell by how much.
        let (trial, before) = (self.bed.rows_read().await?, self.bed.rows_read().await?);
        let began = Utc::now();
        let window = began..began + self.sizes.backlog_window;
        sleep_until(window.end).await;
        let rows = (self.bed.rows_read().await? - before).saturating_sub(before - trial);
        Ok((rows, fleet.endpoint.calls(BACKLOG).iter().filter(|call| window.contains(&call.started)).count()))
    }

    /// Backfills one hourly job whose runs wait for each other.
    async fn queue(&self, fleet: &mut Fleet<'_>, runs: u32) -> Result<()> {
        fleet.spawn_worker(SLOTS, &[CALL])?;
        fleet.online().await?;
        let payload = Job::new(BACKLOG, 0, MILLIS).payload();
        let job = format!(
            "INSERT INTO tickline_jobs (line, name, handler, payload, schedule, overlap, misfire) \
             VALUES ('{LINE}', '{BACKLOG}', '{CALL}', '{payload}', '@every 1h', 'queue', 'catch_up')"
        );
        self.bed.execute(job).await?;
        let hour = |index: u32| literal(Time::UNIX_EPOCH + TimeDelta::days(365 * 30) + TimeDelta::hours(index.into()));
        for hours in batches(0..runs) {
            let (from, to) = (hour(hours.start), hour(hours.end - 1));
            let request = format!(
                "INSERT INTO tickline_requests (line, name, action, from_at, to_at) \
                 VALUES ('{LINE}', '{BACKLOG}', 'backfill', {from}, {to})"
            );
            self.bed.execute(request).await?;
        }
        let pending = "SELECT COUNT(*) FROM tickline_requests WHERE state = 'pending'";
        wait_until("the backfills were done", async || Ok(self.bed.count(pending.to_owned()).await? == 0)).await?;
        let made = self.bed.count("SELECT CAST(SUM(runs) AS SIGNED) FROM tickline_requests".to_owned()).await?;
        ensure!(made == runs as usize, "the backfills made {made} runs of {runs}");
        Ok(())
    }

    /// Spreads one-shots over handlers that each have a limit of their own.
    async fn throttle(&self, fleet: &mut Fleet<'_>, runs: u32) -> Result<()> {
        let handler = |index: u32| format!("limited-{}", index % HANDLERS);
        let limit = |index| format!("('{LINE}', '{}', 1, '{}s')", handler(index), PERIOD.num_seconds());
        let limits = listed(0..HANDLERS, limit);
        self.bed.execute(format!("INSERT INTO tickline_limits (line, handler, rate, per) VALUES {limits}")).await?;
        let handlers: Vec<String> = (0..HANDLERS).map(handler).collect();
        fleet.spawn_worker(SLOTS, &handlers)?;
        fleet.online().await?;
        fleet.add(runs, |job| Job { handler: handler(job), ..Job::new(BACKLOG, job, MILLIS) }).await?;
        Ok(())
    }
}
