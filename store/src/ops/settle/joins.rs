//! Moves a fan-out's parent on: makes its subtasks runs, stops its children, or ends it with them.

use tickline_core::Time;
use tickline_core::fan_out;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Reason, State};
use tickline_schemas::key;

use crate::Result;
use crate::db::Session;
use crate::ledger::Batch;

/// How many children one transaction makes or stops for one parent.
const CHUNK: usize = 2_000;

/// Looks at each of `runs` that is a parent, and at the parent of each that has ended.
pub(super) async fn advance(session: &mut Session, batch: &mut Batch, runs: &[Run], now: Time) -> Result<()> {
    let joining = runs.iter().filter(|run| run.state == State::Joining).map(|run| run.key.as_str());
    let of_ended = runs.iter().filter(|run| run.state.is_final()).filter_map(|run| run.parent_key.as_deref());
    let mut keys: Vec<&str> = joining.chain(of_ended).collect();
    keys.sort_unstable();
    keys.dedup();
    batch.lock(session, &keys).await?;
    for key in keys {
        let Some(mut parent) = batch.runs.get(key).cloned() else { continue };
        if parent.state == State::Joining {
            advance_one(session, batch, &mut parent, now).await?;
        } else if parent.reason == Some(Reason::ChildFailed) {
            // A child that was given up for lost can still report a success, and an operator can mark one.
            let mut again = parent.clone();
            (again.state, again.reason, again.finished_at, again.discarded) = (State::Joining, None, None, false);
            advance_one(session, batch, &mut again, now).await?;
            parent = if again.state == parent.state { Run { error: again.error, ..parent } } else { again };
        }
        batch.put(parent);
    }
    Ok(())
}

async fn advance_one(session: &mut Session, batch: &mut Batch, parent: &mut Run, now: Time) -> Result<()> {
    if let Some(reason) = parent.stopping {
        let keys = session.stoppable_children(parent, CHUNK).await?;
        batch.change(session, &keys, |child| _ = child.stop(reason, now)).await?;
        if keys.len() == CHUNK {
            session.settle_later(vec![parent]).await?;
        }
    } else if let Some(first) = parent.expanded.filter(|expanded| Some(*expanded) < parent.children) {
        let subtasks = session.subtasks_from(parent, first, CHUNK).await?;
        // Saving the parent queues it again, for the next chunk.
        parent.expanded = subtasks.last().map_or(parent.children, |(last, ..)| Some(last + 1));
        for (index, handler, bytes) in subtasks {
            batch.put(fan_out::subtask(parent, index, handler, bytes, now));
        }
        return Ok(());
    }
    let Some(tally) = session.tally_children(parent).await? else { return Ok(()) };
    if let Some(reduce) = fan_out::join(parent, &tally, now) {
        batch.put(reduce);
    } else if parent.state == State::Succeeded && tally.reduced {
        parent.result = session.results(&[&key::reduce(&parent.key)]).await?.into_values().next();
    }
    Ok(())
}
