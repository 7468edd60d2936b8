//! Tells the jobs that depend on others of their parents' ends. Admission then decides whether they run.

use tickline_core::Time;
use tickline_core::condition::Fate;
use tickline_core::definition::JobId;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Reason, Source};
use tickline_core::workflow::{Graph, Node, Occurrence, unblock};

use super::wake;
use crate::db::Session;
use crate::ledger::{Batch, Filter};
use crate::ops::parents::read_upstream;
use crate::{BATCH_ROWS, Result};

pub(super) async fn follow(session: &mut Session, batch: &mut Batch, ended: &[&Run], now: Time) -> Result<()> {
    let edges = session.edges_from(&ended.iter().map(|run| &run.job).collect::<Vec<_>>()).await?;
    let graph = session.nodes(&edges.iter().map(|(_, child)| child.clone()).collect::<Vec<_>>(), now).await?;
    for (parent, child) in &edges {
        let Some(node) = graph.nodes.get(child).filter(|node| node.parents.contains(parent)) else { continue };
        let runs: Vec<&Run> = ended.iter().copied().filter(|run| run.job == *parent).collect();
        if node.is_step() {
            follow_with_step(session, batch, &runs, (child, node), now).await?;
        } else {
            follow_with_scheduled(session, batch, &runs, (child, node), now).await?;
        }
    }
    Ok(())
}

/// A step gets a run for each fire time that all its parents have.
async fn follow_with_step(
    session: &mut Session,
    batch: &mut Batch,
    parents: &[&Run],
    (step, node): (&JobId, &Node),
    now: Time,
) -> Result<()> {
    let occurrences: Vec<Occurrence> = parents.iter().map(|parent| Occurrence::of(parent).in_job(step)).collect();
    batch.lock(session, &occurrences.iter().map(Occurrence::key).collect::<Vec<_>>()).await?;
    let mut graph = Graph { nodes: [(step.clone(), node.clone())].into() };
    let stored = read_upstream(session, &mut graph, occurrences.clone(), Graph::needed_for, now).await?;
    let (version, given) = (session.current_version(step).await?, session.given(parents).await?);
    for (parent, occurrence) in parents.iter().zip(occurrences) {
        let is_occurrence = !parent.is_withdrawn() && parent.skipped_until.is_none();
        // Judged as of the parent's end, however long it has waited to be settled.
        let is_coming = is_occurrence && graph.is_coming(&occurrence, &stored, parent.finished_at.unwrap_or(now));
        match (batch.runs.get_mut(&occurrence.key()), &version) {
            (Some(run), _) if !run.is_withdrawn() => react(run, node, Fate::of(parent), now),
            (withdrawn, Some(version)) if is_coming => {
                let delivery = withdrawn.map_or(1, |run| run.delivery + 1);
                let mut run = version.immediate_run(
                    occurrence.fire_at,
                    &occurrence.suffix,
                    Source::Workflow,
                    now.max(parent.fire_at),
                );
                // Any team can name a job in `depends_on`, so a payload stays in its line.
                run.give_workflow_payload(given.workflow_payload(&parent.key).filter(|_| parent.job.line == step.line));
                batch.put(Run { delivery, ..run });
            }
            _ => {}
        }
    }
    Ok(())
}

/// A job with times of its own has its runs already; any from the parent's fire time on may be waiting for it.
async fn follow_with_scheduled(
    session: &mut Session,
    batch: &mut Batch,
    parents: &[&Run],
    (child, node): (&JobId, &Node),
    now: Time,
) -> Result<()> {
    let Some(from) = parents.iter().map(|parent| parent.fire_at).min() else { return Ok(()) };
    let mut keys = session.first_open_keys(child, Filter::WaitingFrom(from), BATCH_ROWS).await?;
    let first = |fate| parents.iter().filter(|parent| Fate::of(parent) == fate).map(|parent| parent.fire_at).min();
    let news: Vec<(Fate, Time)> =
        [Fate::Succeeded, Fate::Failed].into_iter().filter_map(|fate| Some((fate, first(fate)?))).collect();
    if let Some(from) = news.iter().map(|(_, from)| *from).min() {
        let blocked = session.last_ended_runs(child, Filter::BlockedFrom(from), BATCH_ROWS).await?;
        keys.extend(blocked.into_iter().map(|run| run.key));
    }
    let fate = |run: &Run| news.iter().find(|(_, from)| *from <= run.fire_at).map_or(Fate::Open, |(fate, _)| *fate);
    batch.change(session, &keys, |run| react(run, node, fate(run), now)).await
}

fn react(child: &mut Run, node: &Node, parent: Fate, now: Time) {
    unblock(child, node, parent, now);
    wake(child, Reason::WaitingForParent, now);
}
