//! Releases the runs that wait in MySQL: retries, requests, children, and all that must be decided at the fire time.

use std::collections::HashMap;

use serde_json::value::RawValue;
use tickline_core::admission::{self, Admission, Candidate};
use tickline_core::job::Version;
use tickline_core::policy::Spread;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Kind, Reason, State};
use tickline_core::{Time, fan_out};

use super::gate::Checks;
use super::parents::Parents;
use crate::db::Session;
use crate::ledger::{Batch, Filter, names};
use crate::{BATCH_ROWS, Outbound, Result, Store, keep_a_batch_of};

/// What one transaction admitted.
#[derive(Debug, Default)]
pub struct Admitted {
    /// To be published to the workers at once.
    pub outbound: Vec<Outbound>,
    /// Runs that ended here.
    pub ended: Vec<Run>,
    /// False when the caller must report the published runs as delivered.
    pub tracked: bool,
    /// Another call would find work now.
    pub more: bool,
}

impl Store {
    /// Decides on a batch of a line's due runs. One process at a time does so, which makes overlap and limits hold
    /// across the cluster; while another does, this returns nothing.
    pub async fn admit(&self, line: &str, now: Time) -> Result<Admitted> {
        self.on_duty(line, "admit", async |session| admit_batch(session, line, now).await).await
    }
}

async fn admit_batch(session: &mut Session, line: &str, now: Time) -> Result<Admitted> {
    let mut admission = Admission { now, allowance: session.allowance(line, now).await?, ..Admission::default() };
    let mut keys = session.throttled_keys(line, &admission.allowance).await?;
    for state in [State::Waiting, State::Retrying] {
        keys.append(&mut session.due_keys(line, state, now, BATCH_ROWS).await?);
    }
    let mut batch = Batch::default();
    batch.lock(session, &keys).await?;
    let mut due: Vec<&Run> = batch.runs.values().filter(|run| admission::is_due(run, now)).collect();
    due.sort_by_key(|run| run.release_order());
    let found = due.len();
    keep_a_batch_of(&mut due, |run| run.bytes as usize);
    if due.is_empty() {
        return session.save_buckets(line, &admission.allowance).await.map(|()| Admitted::default());
    }
    let is_full = found >= BATCH_ROWS || due.len() < found;

    let checks = Checks::read(session, line, &due, now).await?;
    let versions = session.versions_of(line, &due, true).await?;
    let valid: Vec<(&Run, &Version)> = due.iter().filter_map(|run| Some((*run, versions.of(run)?))).collect();
    admission.seen_until = checks.seen_until;
    read_others(session, line, &valid, &mut admission).await?;
    let parents = Parents::read(session, &valid, now).await?;
    let mut payloads = session.subtask_payloads(&due).await?;
    let mut candidates = Vec::new();
    for run in due {
        let (version, mut last_end) = (versions.of(run), None);
        if version.is_some_and(|version| admission::needs_last_end(run, version)) {
            let last = session.last_ended_runs(&run.job, Filter::StartedFor(run.fire_at), 1).await?.pop();
            last_end = last.and_then(|last| last.finished_at);
        }
        let (gate, parents) = (checks.facts(run), parents.readiness(run, now));
        candidates.push(Candidate { run: run.clone(), version, gate, parents, last_end });
    }

    let decided = admission.decide(candidates);
    let has_fanned_out = !decided.children.is_empty();
    let released = decided.runs.iter().filter(|run| run.state == State::Released);
    let outbound = released.filter_map(|run| {
        let mut message = versions.of(run)?.message(run);
        (message.parents, message.log_bytes) = (parents.results(run), checks.line.raised_log_bytes());
        if let Some(payload) = payloads.remove(&run.key).and_then(|text| RawValue::from_string(text).ok()) {
            message.payload = payload;
        }
        Some(Outbound {
            run: message,
            release_at: now,
            worker: run.worker.clone().filter(|_| run.kind == Kind::Broadcast),
        })
    });
    let outbound = outbound.collect();
    decided.runs.into_iter().chain(decided.children).for_each(|run| batch.put(run));
    batch.change(session, &decided.replaced, |run| _ = run.stop(Reason::Replaced, now)).await?;
    let written = batch.save(session).await?;
    session.save_buckets(line, &admission.allowance).await?;
    session.wake_jobs(line, &decided.edited_jobs, now).await?;
    let more = (is_full || has_fanned_out) && !written.is_empty();
    let ended = written.into_iter().filter(|run| run.state.is_final()).collect();
    Ok(Admitted { outbound, ended, tracked: checks.line.track_results, more })
}

/// Reads the workers and the other runs that have a say about `due`, if any do.
async fn read_others(
    session: &mut Session,
    line: &str,
    due: &[(&Run, &Version)],
    admission: &mut Admission,
) -> Result<()> {
    let exclusive =
        names(due.iter().filter(|(run, version)| admission::is_exclusive(run, version)).map(|(run, _)| *run));
    if !exclusive.is_empty() {
        // Read before the runs, so that no heartbeat is newer than what they show.
        admission.heard_at = session.heard_at(line).await?;
        admission.open = session.open_runs(line, &exclusive, Filter::NotSent).await?;
    }
    if due.iter().any(|(run, version)| run.kind == Kind::Broadcast || version.policy.spread == Spread::Broadcast) {
        admission.workers = session.online_workers(line).await?;
        let homeless = due.iter().filter(|(run, _)| admission.has_lost_its_worker(run));
        let broadcasts: HashMap<_, &Run> = homeless.map(|(part, _)| (&part.parent_key, *part)).collect();
        let keys: Vec<String> = broadcasts.into_values().flat_map(fan_out::part_keys).collect();
        admission.parts = session.runs(&keys).await?;
    }
    Ok(())
}
