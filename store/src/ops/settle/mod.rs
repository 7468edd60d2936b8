//! Draws the consequences of runs' ends, wherever they ended: for parents, for successors and for workers.

mod dependents;
mod joins;

use tickline_core::Time;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Kind, Reason, Source, State};
use tickline_schemas::Control;

use super::fold_reports::cancellations;
use crate::db::Session;
use crate::ledger::{Batch, Filter, names};
use crate::{Result, Store};

/// What one transaction settled.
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
        self.on_duty(line, "settle", async |session| settle_batch(session, line, now).await).await
    }
}

async fn settle_batch(session: &mut Session, line: &str, now: Time) -> Result<Settled> {
    let keys = session.take_unsettled(line).await?;
    let runs = session.runs(&keys).await?;
    let mut batch = Batch::default();
    joins::advance(session, &mut batch, &runs, now).await?;
    let ended: Vec<&Run> = runs.iter().filter(|run| run.state.is_final() && run.kind == Kind::Job).collect();
    wake_successors(session, &mut batch, line, &ended, now).await?;
    dependents::follow(session, &mut batch, &ended, now).await?;
    let changed = batch.save(session).await?;

    let is_stopped = |run: &&Run| run.stopping.is_some() || (run.state == State::Cancelled && run.was_released);
    let stopped = runs.iter().filter(is_stopped).filter(|run| run.children.is_none());
    let controls = cancellations(stopped.map(Run::as_delivery).collect());
    Ok(Settled { taken: keys.len(), runs: changed, controls })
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
    let (mut heads, _) = session.fronts(line, &names(ended.clone()), Filter::QueuedBy(now), 1).await?;
    heads.dedup_by(|later, first| later.job == first.job);
    let keys: Vec<String> = heads.into_iter().map(|head| head.key).collect();
    batch.change(session, &keys, |run| wake(run, Reason::Overlap, now)).await?;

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
