//! Removes what is older than its line's retention, a few batches of each line at a time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use tickline_core::Time;
use tickline_core::vocabulary::State;
use tickline_service::{Context, RepeatedTask};
use tickline_store::BATCH_ROWS;

const ROUND: Duration = Duration::from_secs(2);
const BATCHES_PER_ROUND: usize = 8;
/// With none at all, what must stay would be due for another look as soon as it had had one.
const SHORTEST: chrono::TimeDelta = chrono::TimeDelta::seconds(1);
const LEFTOVERS_EVERY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Retention {
    leftovers_purged: Option<Instant>,
}

impl RepeatedTask for Retention {
    const WHAT: &'static str = "removing old runs";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        let store = &context.store;
        let now = store.now();
        let lines = store.lines().await?.into_iter();
        let cutoffs: HashMap<String, Time> =
            lines.filter_map(|line| Some((line.name, now - line.retention?.max(SHORTEST)))).collect();
        let mut fullest = 0;
        for (line, state, oldest) in store.lines_with(&State::FINAL).await? {
            if let Some(cutoff) = cutoffs.get(&line).filter(|cutoff| oldest.is_some_and(|at| at <= **cutoff)) {
                let mut purged = 0;
                for _ in 0..BATCHES_PER_ROUND {
                    purged = store.purge_runs(&line, state, *cutoff, store.now()).await?;
                    if purged < BATCH_ROWS {
                        break;
                    }
                }
                fullest = fullest.max(purged);
            }
        }
        for (line, oldest) in store.lines_with_versions().await? {
            if let Some(cutoff) = cutoffs.get(&line).filter(|cutoff| oldest <= **cutoff) {
                fullest = fullest.max(store.purge_versions(&line, *cutoff, store.now()).await?);
            }
        }
        if self.leftovers_purged.is_none_or(|at| at.elapsed() >= LEFTOVERS_EVERY) {
            store.purge_leftovers(now).await?;
            // Invalid jobs and drifting clocks are noted even where no alert has a route.
            if store.purge_alert_notes(now).await? {
                return Ok(Duration::ZERO);
            }
            self.leftovers_purged = Some(Instant::now());
        }
        Ok(if fullest >= BATCH_ROWS { Duration::ZERO } else { ROUND })
    }
}
