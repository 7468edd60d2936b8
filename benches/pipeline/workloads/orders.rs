//! What an order's timeout costs, and how long the application waits for its own statements.

use std::time::Instant;

use anyhow::{Result, ensure};
use chrono::{SubsecRound, TimeDelta, Utc};
use futures_util::future::try_join_all;
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection};
use tickline_core::Time;

use super::Bench;
use crate::bed::sleep_until;
use crate::figures::{APP_P99, Measurement, RUNS_PER_S, Round};
use crate::load::{Audit, Start};
use crate::orders::{Action, Orders, Step};
use crate::process::Meter;
use crate::rules::{percentile, sorted};
use crate::systems::{Shop, count_down};

/// The application's. One order's statements all use the same.
const CONNECTIONS: u32 = 16;
/// An application that is further behind has not offered the rate.
const KEEPING_UP: TimeDelta = TimeDelta::seconds(1);

impl Bench<'_> {
    /// One unbroken load, cut into rounds.
    pub(super) async fn orders<S: Shop>(&self, shop: &mut S, measurement: &mut Measurement) -> Result<()> {
        let (rate, window) = (self.sizes.orders_per_s, self.sizes.window);
        let start = (Utc::now() + shop.notice(rate * 30)).trunc_subsecs(3);
        let from = start + self.sizes.java_warm_up;
        let until = from + window * self.sizes.rounds.cast_signed();
        let orders = Orders::new(rate, &(start..until));
        for stock in orders.stock.chunks(5_000) {
            self.bed.execute(S::place(stock)).await?;
        }
        let windows =
            (0..self.sizes.rounds.cast_signed()).map(|round| from + window * round..from + window * (round + 1));
        let application = try_join_all((0..CONNECTIONS).map(|connection| {
            self.send::<S>(orders.steps.iter().filter(move |step| step.id / 2 % CONNECTIONS == connection))
        }));
        let metering = async {
            let mut rounds: Vec<Round> = Vec::new();
            for window in windows.clone() {
                sleep_until(window.start).await;
                let meter = Meter::start(shop.processes());
                sleep_until(window.end).await;
                let is_new = |step: &&Step| window.contains(&step.at) && matches!(step.action, Action::Place { .. });
                rounds.push(meter.read(orders.steps.iter().filter(is_new).count()));
            }
            Ok(rounds)
        };
        let (latencies, rounds) = tokio::try_join!(application, metering)?;
        ensure!(Utc::now() < until + KEEPING_UP, "MySQL did not take {rate} orders a second");

        let mut starts = Vec::new();
        let unstarted = async || {
            starts.append(&mut shop.starts().await?);
            Ok(orders.audit(&starts, until).lost)
        };
        count_down(unstarted).await?;
        let (audit, unrecorded) =
            (orders.audit(&starts, until), count_down(async || shop.unrecorded(until).await).await?);
        measurement.count(Audit { lost: audit.lost.max(unrecorded), ..audit });
        for (mut round, window) in rounds.into_iter().zip(windows) {
            let ms = sorted(latencies.iter().flatten().filter(|(at, _)| window.contains(at)).map(|(_, ms)| *ms));
            round.set("app_p50_ms", percentile(&ms, 0.5));
            round.set(APP_P99, percentile(&ms, 0.99));
            round.set(RUNS_PER_S, f64::from(rate));
            round.set_lateness(starts.iter().filter(|start| window.contains(&start.fire_at)).map(Start::lateness));
            measurement.add(round);
        }
        Ok(())
    }

    /// Takes each step at its time, in a transaction of its own. Returns that time, and the milliseconds it took.
    async fn send<'a, S: Shop>(&self, steps: impl Iterator<Item = &'a Step>) -> Result<Vec<(Time, f64)>> {
        let (mut connection, mut latencies) = (MySqlConnection::connect(&self.bed.database_url()).await?, Vec::new());
        for Step { at, id, action } in steps {
            let statement = match *action {
                Action::Place { times_out_at } => S::place(&[(*id, times_out_at)]),
                Action::Cancel => S::cancel(*id),
                Action::Postpone { to } => S::postpone(*id, to),
            };
            sleep_until(*at).await;
            let began = Instant::now();
            let written = connection.execute(AssertSqlSafe(statement)).await?.rows_affected();
            latencies.push((*at, began.elapsed().as_secs_f64() * 1e3));
            ensure!(written == 1, "a statement for order {id} wrote {written} rows");
        }
        Ok(latencies)
    }
}
