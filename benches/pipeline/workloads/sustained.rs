//! How many runs a second recurring jobs can have, and what each costs.

use anyhow::{Context, Result, ensure};
use chrono::{SubsecRound, TimeDelta, Utc};
use tickline_core::Time;

use super::{Bench, period_of};
use crate::bed::sleep_until;
use crate::figures::{Measurement, PEAK_RSS, RUNS_PER_S, Round};
use crate::ledger;
use crate::load::{Audit, Load, Start};
use crate::options::{System, Workload};
use crate::process::Meter;
use crate::rules::{Backlog, Search, fell_behind};
use crate::systems::Scheduler;
use crate::systems::tickline::{LINE, Setup, Tickline};

const FIRST_GUESS: f64 = 3_000.0;
const LOWEST_RATE: f64 = 50.0;
const CLOSE_ENOUGH: f64 = 1.25;
/// A short horizon and a short retention bring all kinds of work into a hold of seconds.
const HURRIED: Setup = Setup {
    sdk: None,
    retention: Some(TimeDelta::seconds(3)),
    horizon: Some(TimeDelta::seconds(6)),
    process_per_role: false,
    keeps_history: false,
};
/// A result bears the time at which its transaction began, so those of a second are counted this much later.
const COUNT_AFTER: TimeDelta = TimeDelta::seconds(2);

/// One rate, offered to a fresh Tickline. The jobs never end, so planning goes on to the last second.
struct Hold {
    rate: f64,
    length: TimeDelta,
    setup: Setup,
    /// Goes on however far behind it is, and prints what a profiler's user needs.
    is_watched: bool,
}

struct Outcome {
    round: Round,
    achieved: f64,
    audit: Audit,
}

impl Bench<'_> {
    /// Has Kafka's JIT compiler do its work before anything is measured.
    pub(crate) async fn warm_kafka(&self) -> Result<()> {
        let mut tickline = Tickline::start(self, HURRIED).await?;
        let load = Load::recurring(2_000, TimeDelta::seconds(1), Utc::now());
        tickline.add(&load).await?;
        sleep_until(load.start + self.sizes.java_warm_up / 2).await;
        tickline.services.ensure_alive()
    }

    pub(super) async fn sustained(&self, measurement: &mut Measurement) -> Result<()> {
        let first = match self.options.rate.or(self.options.from) {
            Some(rate) => rate.into(),
            None => self.calibrate(measurement).await?,
        };
        self.highest_held_rate(first, self.purging(), measurement).await
    }

    pub(super) async fn highest_held_rate(
        &self,
        first: f64,
        setup: Setup,
        measurement: &mut Measurement,
    ) -> Result<()> {
        let fixed = self.options.rate.map(f64::from);
        let (mut search, mut rounds) = (Search::new(first, 1.12), 0);
        // A held rate is the highest only once one a little above it has failed.
        while rounds < self.sizes.rounds || (fixed.is_none() && !search.is_within(CLOSE_ENOUGH)) {
            ensure!(fixed.is_some() || search.rate >= LOWEST_RATE, "no rate was held");
            let rate = fixed.unwrap_or(search.rate);
            let outcome = self.hold(Hold { rate, length: self.sizes.hold, setup, is_watched: fixed.is_some() }).await?;
            search.advance(outcome.round.fell_behind.is_none(), outcome.achieved);
            measurement.count(outcome.audit);
            measurement.add(outcome.round);
            rounds += 1;
        }
        Ok(())
    }

    /// A rate that is likely to be held.
    async fn calibrate(&self, measurement: &mut Measurement) -> Result<f64> {
        let mut search = Search::new(FIRST_GUESS, 1.5);
        for _ in 0..self.sizes.calibrations {
            let length = self.sizes.short_window * 2;
            let outcome = self.hold(Hold { rate: search.rate, length, setup: HURRIED, is_watched: false }).await?;
            println!("  calibration: {}", outcome.round);
            search.advance(outcome.round.fell_behind.is_none(), outcome.achieved);
            measurement.count(outcome.audit);
            if search.is_within(CLOSE_ENOUGH) {
                break;
            }
        }
        Ok(search.held.unwrap_or(search.rate))
    }

    /// Each role in a process of its own, somewhat below the highest rate, since batches are cheaper when full.
    pub(super) async fn cost(&self, highest: Option<f64>, measurement: &mut Measurement) -> Result<()> {
        let rate = self.options.rate.map(f64::from).or(highest.map(|rate| rate * 0.7)).unwrap_or(FIRST_GUESS / 2.0);
        let setup = Setup { process_per_role: true, ..self.purging() };
        let mut outcome = self.hold(Hold { rate, length: self.sizes.cost_window, setup, is_watched: false }).await?;
        // It would be that of one role alone.
        outcome.round.set(PEAK_RSS, None);
        measurement.count(outcome.audit);
        measurement.add(outcome.round);
        Ok(())
    }

    /// Twice the highest rate. The figure is how many results a second reach MySQL.
    pub(super) async fn overload(&self, highest: Option<f64>, measurement: &mut Measurement) -> Result<()> {
        let rate = self.options.rate.map(f64::from).or(highest.map(|rate| rate * 2.0));
        let rate = rate.context("`overload` needs `sustained` before it, or --rate")?.round();
        let (mut tickline, load, from) = self.offer(rate, self.purging()).await?;
        let (meter, seconds) = (Meter::start(tickline.processes()), self.sizes.overload.num_seconds());
        let mut recorded = 0;
        for second in 0..seconds {
            let when = from + TimeDelta::seconds(second)..from + TimeDelta::seconds(second + 1);
            sleep_until(when.end + COUNT_AFTER).await;
            recorded += self.bed.count(ledger::count_recorded(LINE, &when)).await?;
        }
        let (mut round, starts, now) = (meter.read(recorded), tickline.starts().await?, Utc::now());
        let behind = tickline.backlog(0, rate, now).await?;
        let started = starts.iter().filter(|start| (from..from + self.sizes.overload).contains(&start.at)).count();
        round.set(RUNS_PER_S, recorded as f64 / seconds as f64);
        round.set("offered_per_s", rate);
        round.set("starts_per_s", started as f64 / seconds as f64);
        round.set("planning_behind_s", behind.planning);
        round.set("retention_behind_s", behind.retention);
        measurement.count(Audit { lost: 0, ..load.audit(&starts, now) });
        measurement.add(round);
        Ok(())
    }

    /// Returns when deletes have begun, with that time.
    async fn offer(&self, rate: f64, setup: Setup) -> Result<(Tickline<'_>, Load, Time)> {
        let period = period_of(Workload::Sustained);
        let jobs = (rate * period.as_seconds_f64()) as u32;
        let tickline = Tickline::start(self, setup).await?;
        // Their first planning fills the whole horizon, which is no part of a rate that is held.
        let notice = tickline.notice(if setup.horizon.is_some() { jobs / 4 } else { jobs * 3 });
        let load = Load::recurring(jobs, period, Utc::now() + notice);
        tickline.add(&load).await?;
        let from = (load.start + setup.retention.unwrap_or_default()).max(Utc::now().trunc_subsecs(3));
        sleep_until(from).await;
        Ok((tickline, load, from))
    }

    async fn hold(&self, Hold { rate, length, setup, is_watched }: Hold) -> Result<Outcome> {
        let (rate, step) = (rate.round(), (length / 40).max(TimeDelta::seconds(1)));
        let (mut tickline, load, from) = self.offer(rate, setup).await?;
        if is_watched {
            println!("  processes: {:?}", tickline.processes());
        }
        let (meter, mut starts, mut samples) = (Meter::start(tickline.processes()), Vec::new(), Vec::new());
        let mut until = from;
        loop {
            let now = Utc::now();
            starts.append(&mut tickline.starts().await?);
            let backlog = tickline.backlog(load.due_before(now).saturating_sub(starts.len()), rate, now).await?;
            samples.push(backlog);
            if is_watched {
                let (second, Backlog { results, planning, retention }) = ((until - from).num_seconds(), backlog);
                println!(
                    "  {second} s: results {results:.2} s behind, planning {planning:.1}, retention {retention:.1}"
                );
            }
            if until >= from + length || (!is_watched && until > from && backlog.is_hopeless()) {
                break;
            }
            until = (until + step).min(from + length);
            sleep_until(until).await;
        }
        let (seconds, last) = ((until - from).as_seconds_f64(), samples[samples.len() - 1]);
        let achieved = rate * (1.0 - (last.results - samples[0].results) / seconds).max(0.0);
        let mut round = meter.read((achieved * seconds) as usize);
        round.fell_behind = fell_behind(&samples).or((until < from + length).then_some("some work"));
        round.set(RUNS_PER_S, achieved.min(rate));
        round.set("offered_per_s", rate);
        round.set("seconds", seconds);

        if round.fell_behind.is_some() {
            // The load never ends, so an overload could take any time to drain, and till then late looks like lost.
            return Ok(Outcome { round, achieved, audit: Audit { lost: 0, ..load.audit(&starts, until) } });
        }
        let unrecorded = tickline.drain(&load, until, &mut starts).await?;
        round.set_lateness(starts.iter().filter(|start| (from..until).contains(&start.fire_at)).map(Start::lateness));
        Ok(Outcome { round, achieved, audit: tickline.audit(&load, until, &starts, unrecorded).await? })
    }

    /// A peer's rate while every job is overdue. Its results trail its starts by a run a thread at most.
    pub(super) async fn saturation(&self, scheduler: &mut impl Scheduler, measurement: &mut Measurement) -> Result<()> {
        // About as many as the rate needs. Quartz sorts all due triggers for each batch, so more would slow it down.
        let jobs = if measurement.system == System::Quartz { 2_000 } else { 20_000 };
        let load = Load::recurring(jobs, period_of(Workload::Sustained), Utc::now() - TimeDelta::days(1));
        scheduler.add(&load).await?;
        sleep_until(Utc::now() + self.sizes.java_warm_up).await;
        let mut starts = Vec::new();
        for _ in 0..self.sizes.rounds {
            let (meter, from) = (Meter::start(scheduler.processes()), Utc::now());
            let window = from..from + self.sizes.short_window;
            sleep_until(window.end).await;
            starts.append(&mut scheduler.starts().await?);
            let runs = starts.iter().filter(|start| window.contains(&start.at)).count();
            let mut round = meter.read(runs);
            round.set(RUNS_PER_S, runs as f64 / self.sizes.short_window.as_seconds_f64());
            measurement.add(round);
        }
        measurement.count(load.audit_so_far(&starts));
        Ok(())
    }
}
