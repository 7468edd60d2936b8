//! `orders` and `sustained` beside a history that does not fit in memory.

use anyhow::{Context, Result, ensure};

use super::{Bench, period_of};
use crate::figures::{APP_P99, CPU, Measurement, ORDERS_CPU};
use crate::load::name;
use crate::options::{System, Workload};
use crate::orders::order_name;
use crate::stock;
use crate::systems::tickline::{LINE, Setup, Tickline, empty_tables};

const TIMES_THE_POOL: u32 = 4;
/// A little less than what a run of the history takes, with its indexes.
const RUN_BYTES: u64 = 1_400;
/// The search starts at this share of the rate with empty tables.
const FIRST_TRY: f64 = 0.85;

impl Bench<'_> {
    /// `highest` is the rate that was held with empty tables.
    pub(super) async fn history(&self, highest: Option<f64>, measurement: &mut Measurement) -> Result<()> {
        let first = self.options.rate.map(f64::from).or(highest.map(|rate| rate * FIRST_TRY));
        let outcome =
            self.with_small_pool(first.context("`history` needs `sustained` before it, or --rate")?, measurement).await;
        self.bed.clear().await?;
        self.bed.resize_pool(None).await.and(outcome)
    }

    async fn with_small_pool(&self, first: f64, measurement: &mut Measurement) -> Result<()> {
        let pool = self.sizes.small_pool_mib;
        // Half of the runs are those of the recurring jobs, and half are of past orders.
        let half = u32::try_from((u64::from(TIMES_THE_POOL * pool) << 20) / RUN_BYTES / 2)?;
        let jobs = (first / FIRST_TRY * period_of(Workload::Sustained).as_seconds_f64()) as u32;
        // Even, and spread over all ids, so that new orders fall between them.
        let past_order = |number: u32| order_name(number * ((u32::MAX / half) & !1));
        empty_tables(self).await?;
        stock::history(self.bed, LINE, jobs, half.div_ceil(jobs), name).await?;
        stock::history(self.bed, LINE, half, 1, past_order).await?;
        let stored = self.bed.stored_mib().await?;
        ensure!(stored >= TIMES_THE_POOL * pool, "the history takes only {stored} MiB");
        stock::planned(self.bed, LINE, half, past_order).await?;
        self.bed.resize_pool(Some(pool)).await?;

        let mut orders = Measurement::new(System::Tickline, Workload::Orders);
        self.orders(&mut Tickline::on_present_tables(self, self.purging()).await?, &mut orders).await?;
        measurement.count(orders.audit);
        self.highest_held_rate(first, Setup { keeps_history: true, ..self.purging() }, measurement).await?;
        for round in &mut measurement.rounds {
            round.set("history_mib", f64::from(stored));
            round.set("buffer_pool_mib", f64::from(pool));
            round.set(ORDERS_CPU, orders.summary().figure(CPU));
            round.set("orders_app_p99_ms", orders.summary().figure(APP_P99));
        }
        Ok(())
    }
}
