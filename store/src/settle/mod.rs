//! Draws the consequences of runs' ends, wherever they ended: for parents, for successors and for workers.

mod dependents;
mod joins;

use std::collections::HashMap;

use tickline_core::Time;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Kind, Reason, Source, State};
use tickline_schemas::{Control, Delivery};

use crate::reports::cancellations;
use crate::session::Session;
use crate::sql::{Raw, list, sql};
use crate::table::lines::Duty;
use crate::table::runs::{Batch, names};
use crate::{BATCH_ROWS, Result, Store};

/// What one pass settled.
#[derive(Debug, Default)]
pub struct Settled {
    /// How many entries it took from the queue. It may have added others.
    pub taken: usize,
    /// The runs that it created or changed.
    pub runs: Vec<Run>,
    /// To be published to the line's control topic.
    pub controls: Vec<Control>,
}

impl Store {
    /// Settles a batch of a line's runs. While another process does so, this returns nothing.
    pub async fn settle(&self, line: &str, now: Time) -> Result<Settled> {
        let mut session = self.begin().await?;
        let settled = match session.take_duty(line, Duty::Settle).await? {
            true => settle_batch(&mut session, line, now).await?,
            false => Settled::default(),
        };
        session.commit().await?;
        Ok(settled)
    }
}

async fn settle_batch(session: &mut Session, line: &str, now: Time) -> Result<Settled> {
    let queue =
        sql!("SELECT id, run_key FROM tickline_unsettled WHERE line = {} ORDER BY id LIMIT {}", line, BATCH_ROWS);
    let entries: Vec<(u64, String)> = session.rows(queue).await?;
    let runs = session.runs(&entries.iter().map(|(_, key)| key.as_str()).collect::<Vec<_>>()).await?;
    let mut batch = Batch::default();
    joins::advance(session, &mut batch, &runs, now).await?;
    let ended: Vec<&Run> = runs.iter().filter(|run| run.state.is_final() && run.kind == Kind::Job).collect();
    wake_successors(session, &mut batch, line, &ended, now).await?;
    dependents::follow(session, &mut batch, &ended, now).await?;
    let changed = batch.save(session).await?;
    let ids = list(entries.iter().map(|(id, _)| id));
    session.execute(sql!("DELETE u FROM tickline_unsettled u FORCE INDEX (PRIMARY) WHERE id IN {}", ids)).await?;

    let is_stopped = |run: &&Run| run.stopping.is_some() || (run.state == State::Cancelled && run.committed);
    let stopped = runs.iter().filter(is_stopped).filter(|run| run.children.is_none());
    let controls =
        cancellations(stopped.map(|run| Delivery { key: run.key.clone(), delivery: run.delivery }).collect());
    Ok(Settled { taken: entries.len(), runs: changed, controls })
}

/// Wakes what waited for these runs in their own jobs: the next in an overlap's queue, and a fixed delay.
async fn wake_successors(
    session: &mut Session,
    batch: &mut Batch,
    line: &str,
    ended: &[&Run],
    now: Time,
) -> Result<()> {
    let ended: Vec<&Run> = ended.iter().copied().filter(|run| run.settles).collect();
    // Not only those that say `overlap`: admission may be writing that just now, and the lock waits for it.
    let due = sql!("kind = 'job' AND state = 'waiting' AND NOT committed AND release_at <= {}", now);
    let waiting: Vec<(String, Time, String)> =
        session.open_runs(Raw("name, fire_at, run_key"), line, &names(ended.clone()), due).await?;
    let mut first = HashMap::<&str, (Time, &str)>::new();
    for (name, fire_at, key) in &waiting {
        let earliest = first.entry(name).or_insert((*fire_at, key));
        *earliest = (*fire_at, key.as_str()).min(*earliest);
    }
    let keys: Vec<&str> = first.into_values().map(|(_, key)| key).collect();
    batch.lock(session, &keys).await?;
    for key in keys {
        if let Some(run) = batch.get_mut(key) {
            wake(run, Reason::Overlap, now);
        }
    }

    let scheduled: Vec<&Run> = ended.into_iter().filter(|run| run.source == Source::Schedule).collect();
    let versions = session.versions_of(line, &scheduled, false).await?;
    let is_fixed_delay = |run: &&Run| versions.of(run).is_some_and(|version| version.definition.is_fixed_delay());
    session.wake_jobs(line, &names(scheduled.into_iter().filter(is_fixed_delay)), now).await
}

/// Has admission look again at a run that waits for `reason`.
fn wake(run: &mut Run, reason: Reason, now: Time) {
    if run.state == State::Waiting && run.reason == Some(reason) {
        run.due_at = Some(now.max(run.release_at));
    }
}
