//! Releases the runs that wait in MySQL: a backlog, retries, requests, children, and all that must be decided at the
//! fire time.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::value::RawValue;
use tickline_core::admission::{self, Admission, Candidate};
use tickline_core::job::Version;
use tickline_core::queue::Turns;
use tickline_core::route::Routes;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Kind, Reason, State};
use tickline_core::{Time, fan_out, overlap};

use super::choose::choose;
use super::gate::Checks;
use super::parents::Parents;
use crate::db::Session;
use crate::ledger::{Batch, Filter, names};
use crate::{BATCH_ROWS, Line, Outbound, Result, Store, keep_a_batch_of};

/// How many of a job's open occurrences are read at first: one that is out, the next, and its successor.
const FRONT: usize = 3;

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
    /// Decides on a batch of a line's due runs. One process at a time does so, which makes overlap, routing keys and
    /// limits hold across the cluster; while another does, this returns nothing. The caller keeps `turns` for the line.
    pub async fn admit(&self, line: &str, turns: &mut Turns, now: Time) -> Result<Admitted> {
        self.on_duty(line, "admit", async |session| admit_batch(session, line, turns, now).await).await
    }
}

async fn admit_batch(session: &mut Session, line: &str, turns: &mut Turns, now: Time) -> Result<Admitted> {
    let (settings, has_queue) = (session.line(line).await?, session.has_queue(line).await?);
    let mut admission = read_room(session, &settings, has_queue, now).await?;
    let chosen = if has_queue { choose(session, line, &mut admission, turns).await? } else { Vec::new() };
    let (marks, called) = session.left_routes(line, now).await?;
    let mut keys = [chosen.as_slice(), &called].concat();
    for state in [State::Waiting, State::Retrying] {
        keys.append(&mut session.due_keys(line, state, now, BATCH_ROWS).await?);
    }
    let mut batch = Batch::default();
    batch.lock(session, &keys).await?;
    session.clear_left(&marks).await?;
    mend_strays(session, &batch, &chosen).await?;
    let mut due: Vec<&Run> = batch.runs.values().filter(|run| admission::is_due(run, now)).collect();
    admission::sort(&mut due);
    let found = due.len();
    keep_a_batch_of(&mut due, |run| (run.bytes + run.checkpoint_bytes + run.given_bytes) as usize);
    if due.is_empty() {
        return session.save_buckets(line, &admission.allowance).await.map(|()| Admitted::default());
    }
    let is_full = found >= BATCH_ROWS || due.len() < found;

    let checks = Checks::read(session, settings, &due, now).await?;
    let versions = session.versions_of(line, &due, true).await?;
    let valid: Vec<(&Run, &Version)> = due.iter().filter_map(|run| Some((*run, versions.of(run)?))).collect();
    admission.seen_until = checks.seen_until;
    read_others(session, &checks.line, &valid, &mut admission).await?;
    let parents = Parents::read(session, &valid, now).await?;
    let (mut payloads, mut checkpoints) = (session.subtask_payloads(&due).await?, session.checkpoints(&due).await?);
    let given = session.given(&due).await?;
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
        let json = |text| RawValue::from_string(text).ok();
        message.workflow_payload = given.workflow_payload(&run.key).map(str::to_owned).and_then(json);
        parents.tell(&mut message, now);
        message.log_bytes = checks.line.raised_log_bytes();
        message.checkpoint = checkpoints.remove(&run.key).and_then(json);
        if let Some(payload) = given.payload(&run.key).map(str::to_owned).or(payloads.remove(&run.key)).and_then(json) {
            message.payload = payload;
        }
        let (partition, is_movable) = (decided.partitions.get(&run.key).copied(), run.kind != Kind::Broadcast);
        let worker = run.worker.clone().filter(|_| partition.is_none());
        Some(Outbound { run: message, release_at: now, worker, partition, is_movable })
    });
    let outbound = outbound.collect();
    // A call comes once. So what was called and did not fit this batch is made due, and the rest is overwritten below.
    batch.change(session, &called, |run| admission::watch(run, true, now)).await?;
    let deleted = decided.runs.iter().filter(|run| run.reason == Some(Reason::JobDeleted));
    let orphans = session.waiting_keys(line, &names(deleted)).await?;
    batch.change(session, &orphans, |run| run.look_by(now)).await?;
    decided.runs.into_iter().chain(decided.children).for_each(|run| batch.put(run));
    batch.change(session, &decided.replaced, |run| _ = run.stop(Reason::Replaced, now)).await?;
    batch.change(session, &decided.successors, |run| admission::make_next(run, now)).await?;
    let watched: HashMap<&String, bool> = admission.routes.iter().flat_map(Routes::watched).collect();
    let keys: Vec<String> = watched.keys().map(|key| (*key).clone()).collect();
    batch.change(session, &keys, |run| admission::watch(run, watched[&run.key], now)).await?;
    let written = batch.save(session).await?;
    session.save_buckets(line, &admission.allowance).await?;
    session.wake_jobs(line, &decided.edited_jobs, now).await?;
    let more = (is_full || has_fanned_out || !orphans.is_empty()) && !written.is_empty();
    let ended = written.into_iter().filter(|run| run.state.is_final()).collect();
    Ok(Admitted { outbound, ended, tracked: checks.line.track_results, more })
}

async fn mend_strays(session: &mut Session, batch: &Batch, chosen: &[String]) -> Result<()> {
    let is_stray = |key: &&str| !batch.runs.get(*key).is_some_and(Run::is_in_queue);
    let strays: Vec<&str> = chosen.iter().map(String::as_str).filter(is_stray).collect();
    let runs: Vec<Run> = strays.iter().filter_map(|key| batch.runs.get(*key).cloned()).collect();
    session.mend_slots(&strays, &runs).await
}

/// Reads what the limits and the workers have room for.
async fn read_room(session: &mut Session, line: &Line, has_queue: bool, now: Time) -> Result<Admission> {
    let (allowance, mut fleet) = (session.allowance(&line.name, now).await?, session.fleet(line, now).await?);
    let is_crowded = has_queue || fleet.is_pressed();
    if fleet.can_place() && (is_crowded || fleet.is_uneven()) {
        session.add_loads(&line.name, &mut fleet).await?;
    }
    Ok(Admission { now, allowance, fleet, is_crowded, ..Admission::default() })
}

/// Reads the other runs and the buckets that have a say about `due`, if any do.
async fn read_others(
    session: &mut Session,
    settings: &Line,
    due: &[(&Run, &Version)],
    admission: &mut Admission,
) -> Result<()> {
    let line = settings.name.as_str();
    let tenants: HashSet<u64> = due.iter().map(|(run, _)| run.tenant_id()).collect();
    session.learn_tenants(line, &mut admission.allowance, tenants.into_iter().collect()).await?;
    if settings.track_results {
        let routes: BTreeSet<u64> = due.iter().filter_map(|(run, version)| version.route_of(run)).collect();
        admission.routes = Some(session.routes(&routes, admission.now).await?);
    }
    let exclusive: Vec<_> =
        due.iter().copied().filter(|(run, version)| admission::is_exclusive(run, version)).collect();
    if !exclusive.is_empty() {
        // Read before the runs, so that no heartbeat is newer than what they show.
        admission.heard_at = session.heard_at(line).await?;
        read_overlaps(session, line, &exclusive, admission).await?;
    }
    let homeless = due.iter().filter(|(run, _)| admission.has_lost_its_worker(run));
    let broadcasts: HashMap<_, &Run> = homeless.map(|(part, _)| (&part.parent_key, *part)).collect();
    let keys: Vec<String> = broadcasts.into_values().flat_map(fan_out::part_keys).collect();
    admission.parts = session.runs(&keys).await?;
    Ok(())
}

/// Reads the front of each job's open occurrences, and searches the rest only where that is not enough.
async fn read_overlaps(
    session: &mut Session,
    line: &str,
    due: &[(&Run, &Version)],
    admission: &mut Admission,
) -> Result<()> {
    let jobs = names(due.iter().map(|(run, _)| *run));
    let (mut open, mut unsearched) = session.fronts(line, &jobs, Filter::NotSent, FRONT).await?;
    let mut wanted = HashMap::<&str, Time>::new();
    for (run, version) in due.iter().filter(|(run, _)| unsearched.contains(&run.job.name)) {
        if overlap::needs_more_than(&open, run, version.policy.overlap, admission.now) {
            let until = wanted.entry(&run.job.name).or_insert(run.fire_at);
            *until = run.fire_at.max(*until);
        }
    }
    for (name, until) in wanted {
        let found = session.open_runs(line, &[name], Filter::AheadOf(until)).await?;
        let keys: HashSet<&str> = found.iter().map(|run| run.key.as_str()).collect();
        open.retain(|run| !keys.contains(run.key.as_str()));
        open.extend(found);
        unsearched.remove(name);
    }
    (admission.open, admission.unsearched) = (open, unsearched);
    Ok(())
}
