//! Releases the runs that wait in MySQL: retries, requests, children, and all that must be decided at the fire time.

pub(crate) mod parents;

use std::collections::HashMap;

use chrono::TimeDelta;
use serde_json::value::RawValue;
use tickline_core::gate::Verdict;
use tickline_core::job::Version;
use tickline_core::limit::Allowance;
use tickline_core::overlap::{self, Others};
use tickline_core::policy::{Spread, hashed_delay};
use tickline_core::run::Run;
use tickline_core::vocabulary::{Kind, Overlap, Reason, State};
use tickline_core::workflow::Readiness;
use tickline_core::{Time, fan_out};

use self::parents::Parents;
use crate::gate::Checks;
use crate::session::Session;
use crate::sql::{Raw, sql};
use crate::table::lines::Duty;
use crate::table::runs::{self, Batch, borrowed, names};
use crate::{BATCH_ROWS, Outbound, Result, Store, keep_a_batch_of};

/// A run that waits for another is woken when that one ends. This is for when it never does, as its job was edited.
const RECHECK: TimeDelta = TimeDelta::seconds(15);
const RECHECK_SOON: TimeDelta = TimeDelta::milliseconds(100);
/// A pass takes no further run once it has this many children to write.
const CHILDREN_PER_PASS: usize = 5_000;

/// What one pass admitted.
#[derive(Debug, Default)]
pub struct Admitted {
    /// To be published to the workers at once.
    pub outbound: Vec<Outbound>,
    /// Runs that ended here.
    pub ended: Vec<Run>,
    /// False when the caller must report the published runs as delivered.
    pub tracked: bool,
    /// Another pass would find work now.
    pub more: bool,
}

impl Store {
    /// Decides on a batch of a line's due runs. One process at a time does so, which makes overlap and limits hold
    /// across the cluster; while another does, this returns nothing.
    pub async fn admit(&self, line: &str, now: Time) -> Result<Admitted> {
        let mut session = self.begin().await?;
        let admitted = match session.take_duty(line, Duty::Admit).await? {
            true => admit_batch(&mut session, line, now).await?,
            false => Admitted::default(),
        };
        session.commit().await?;
        Ok(admitted)
    }
}

async fn admit_batch(session: &mut Session, line: &str, now: Time) -> Result<Admitted> {
    let allowance = session.allowance(line, now).await?;
    let mut keys = session.throttled_keys(line, &allowance).await?;
    for state in [State::Waiting, State::Retrying] {
        keys.append(&mut session.due_keys(line, state, now, BATCH_ROWS).await?);
    }
    let mut batch = Batch::default();
    batch.lock(session, &borrowed(&keys)).await?;
    let is_due = |run: &&Run| {
        matches!(run.state, State::Waiting | State::Retrying)
            && (run.reason == Some(Reason::Throttled) || run.due_at.is_some_and(|at| at <= now))
    };
    let mut due: Vec<Run> = batch.runs().filter(is_due).cloned().collect();
    due.sort_by(|a, b| (a.release_at, a.fire_at, &a.key).cmp(&(b.release_at, b.fire_at, &b.key)));
    let found = due.len();
    keep_a_batch_of(&mut due, |run| run.bytes as usize);
    if due.is_empty() {
        session.save_buckets(line, &allowance).await?;
        return Ok(Admitted::default());
    }
    let more = found >= BATCH_ROWS || due.len() < found;

    let all: Vec<&Run> = due.iter().collect();
    let checks = Checks::read(session, line, &all, now).await?;
    let versions = session.versions_of(line, &all, true).await?;
    let with_versions: Vec<(&Run, &Version)> = due.iter().filter_map(|run| Some((run, versions.of(run)?))).collect();
    let exclusive = with_versions.iter().filter(|(run, version)| is_exclusive(run, version)).map(|(run, _)| *run);
    let exclusive = names(exclusive);
    let occurrences = sql!("kind = 'job' AND state <> 'sent'");
    let is_broadcast =
        |(run, version): &(&Run, &Version)| run.kind == Kind::Broadcast || version.policy.spread == Spread::Broadcast;
    let workers = if with_versions.iter().any(is_broadcast) { session.online_workers(line).await? } else { Vec::new() };
    let homeless = due.iter().filter(|run| is_homeless(run, &workers));
    let broadcasts: HashMap<_, &Run> = homeless.map(|part| (&part.parent_key, part)).collect();
    let parts: Vec<String> = broadcasts.into_values().flat_map(fan_out::part_keys).collect();
    let mut pass = Pass {
        // Read before the runs, so that no heartbeat is newer than what they show.
        heard_at: if exclusive.is_empty() { HashMap::new() } else { session.heard_at(line).await? },
        open: session.open_runs(runs::COLUMNS, line, &exclusive, occurrences).await?,
        parts: session.runs(&borrowed(&parts)).await?,
        workers,
        parents: Parents::read(session, &with_versions, now).await?,
        payloads: session.subtask_payloads(&all).await?,
        admitted: Admitted { tracked: checks.line.track_results, more, ..Admitted::default() },
        checks,
        allowance,
        batch,
        children: 0,
        replaced: Vec::new(),
        changed_jobs: Vec::new(),
        now,
    };
    for mut run in due {
        if pass.children >= CHILDREN_PER_PASS {
            break;
        }
        match versions.of(&run) {
            Some(version) => pass.decide(session, &mut run, version).await?,
            None => run.end_because(State::Failed, Reason::JobInvalid, "its version of the job is not valid", now),
        }
        if let Some(known) = pass.open.iter_mut().chain(&mut pass.parts).find(|known| known.key == run.key) {
            known.clone_from(&run);
        }
        pass.batch.put(run);
    }
    pass.finish(session, line).await
}

fn is_exclusive(run: &Run, version: &Version) -> bool {
    run.kind == Kind::Job && !run.committed && version.policy.overlap != Overlap::Allow
}

fn is_homeless(run: &Run, workers: &[(String, Vec<String>)]) -> bool {
    run.kind == Kind::Broadcast && !workers.iter().any(|(id, _)| run.worker.as_ref() == Some(id))
}

struct Pass {
    checks: Checks,
    allowance: Allowance,
    parents: Parents,
    /// The open occurrences of the jobs that must not overlap, as this pass leaves them.
    open: Vec<Run>,
    /// All runs of the broadcasts that have lost a worker, as this pass leaves them.
    parts: Vec<Run>,
    heard_at: HashMap<String, Time>,
    workers: Vec<(String, Vec<String>)>,
    payloads: HashMap<String, String>,
    batch: Batch,
    children: usize,
    replaced: Vec<String>,
    changed_jobs: Vec<String>,
    admitted: Admitted,
    now: Time,
}

impl Pass {
    async fn decide(&mut self, session: &mut Session, run: &mut Run, version: &Version) -> Result<()> {
        let now = self.now;
        if run.release_at > now {
            run.due_at = Some(run.release_at);
            return Ok(());
        }
        match self.checks.check(run) {
            Verdict::Pass => {}
            Verdict::Stopped => return Ok(()),
            Verdict::Replan => {
                self.changed_jobs.push(run.job.name.clone());
                run.wait(Some(Reason::JobChanged), Some(now + TimeDelta::seconds(1)));
                return Ok(());
            }
        }
        let is_free = self.parents_allow(run)
            && (!is_exclusive(run, version) || self.overlap_allows(session, run, version).await?);
        if is_free && !self.fans_out(run, version) && self.has_a_worker(run, version) && self.limits_allow(run) {
            self.release(run, version);
        }
        Ok(())
    }

    /// Waits until woken, or until the run can no longer start.
    fn park(&self, run: &mut Run, reason: Reason, recheck: Option<TimeDelta>) {
        let deadlines = [run.expires_at, run.stale_at.filter(|_| !run.committed)].map(|at| Some(at? + RECHECK_SOON));
        let recheck = recheck.map(|after| self.now + after + hashed_delay(&run.key, 0, after));
        run.wait(Some(reason), deadlines.into_iter().chain([recheck]).flatten().min());
    }

    fn parents_allow(&self, run: &mut Run) -> bool {
        match self.parents.readiness(run, self.now) {
            Readiness::Ready => {
                run.error = run.error.take().filter(|_| run.reason != Some(Reason::WaitingForParent));
                return true;
            }
            Readiness::Waiting(why) => {
                self.park(run, Reason::WaitingForParent, Some(RECHECK));
                run.error = Some(why);
            }
            Readiness::Never(state, reason, why) => run.end_because(state, reason, why, self.now),
        }
        false
    }

    async fn overlap_allows(&mut self, session: &mut Session, run: &mut Run, version: &Version) -> Result<bool> {
        let policy = version.policy.overlap;
        let mut last_end = None;
        if policy == Overlap::Skip && run.reason == Some(Reason::Overlap) {
            let started = sql!("started_at IS NOT NULL AND fire_at <= {}", run.fire_at);
            last_end = session.ended_runs(Raw("finished_at"), &run.job, started, 1).await?.pop();
        }
        let others =
            Others { open: &self.open, last_end, seen_until: self.checks.seen_until, heard_at: &self.heard_at };
        match overlap::judge(run, policy, &others, self.now) {
            overlap::Verdict::Go => return Ok(true),
            overlap::Verdict::Skip => {
                run.end_because(State::Skipped, Reason::Overlap, "an earlier run had not ended", self.now)
            }
            overlap::Verdict::Undecided => self.park(run, Reason::Overlap, Some(RECHECK_SOON)),
            overlap::Verdict::Queue => {
                // Each look reads the whole queue, so a long one is looked at seldom.
                let hundreds = i32::try_from(self.open.len() / 100).unwrap_or(i32::MAX).clamp(1, 240);
                self.park(run, Reason::Overlap, Some(RECHECK * hundreds));
            }
            overlap::Verdict::Replace(mut keys) => {
                self.replaced.append(&mut keys);
                self.park(run, Reason::Overlap, Some(RECHECK));
            }
        }
        Ok(false)
    }

    fn fans_out(&mut self, run: &mut Run, version: &Version) -> bool {
        let children = match version.policy.spread {
            _ if run.kind != Kind::Job => return false,
            Spread::One => return false,
            Spread::Shards(count) => fan_out::shard(run, count, self.now),
            Spread::Broadcast => fan_out::broadcast(run, &self.able_workers(version), self.now),
        };
        self.children += children.len();
        self.admitted.more = true;
        children.into_iter().for_each(|child| self.batch.put(child));
        true
    }

    fn able_workers(&self, version: &Version) -> Vec<&str> {
        // A heartbeat lists `#!` for scripts, and `*` for a handler of every other name.
        let definition = &version.definition;
        let wanted = if definition.script.is_some() { ["#!"; 2] } else { [definition.handler.as_str(), "*"] };
        let able = self.workers.iter().filter(|(_, names)| names.iter().any(|name| wanted.contains(&name.as_str())));
        able.map(|(id, _)| id.as_str()).collect()
    }

    fn has_a_worker(&self, run: &mut Run, version: &Version) -> bool {
        if !is_homeless(run, &self.workers) {
            return true;
        }
        let parts: Vec<&Run> = self.parts.iter().filter(|part| part.parent_key == run.parent_key).collect();
        fan_out::rehome(run, &parts, &self.able_workers(version), self.now)
    }

    fn limits_allow(&mut self, run: &mut Run) -> bool {
        run.limited |= self.allowance.covers(&run.handler);
        let allowed = self.allowance.take(&run.handler);
        if !allowed {
            self.park(run, Reason::Throttled, None);
        }
        allowed
    }

    fn release(&mut self, run: &mut Run, version: &Version) {
        run.release(self.now);
        let mut message = version.message(run);
        message.parents = self.parents.results(run);
        message.log_bytes = self.checks.line.raised_log_bytes();
        if let Some(payload) = self.payloads.remove(&run.key).and_then(|text| RawValue::from_string(text).ok()) {
            message.payload = payload;
        }
        let worker = run.worker.clone().filter(|_| run.kind == Kind::Broadcast);
        self.admitted.outbound.push(Outbound { run: message, release_at: self.now, worker });
    }

    async fn finish(mut self, session: &mut Session, line: &str) -> Result<Admitted> {
        self.batch.lock(session, &borrowed(&self.replaced)).await?;
        for key in &self.replaced {
            if let Some(run) = self.batch.get_mut(key) {
                run.stop(Reason::Replaced, self.now);
            }
        }
        let written = self.batch.save(session).await?;
        session.save_buckets(line, &self.allowance).await?;
        session.wake_jobs(line, &borrowed(&self.changed_jobs), self.now).await?;
        self.admitted.more &= !written.is_empty();
        self.admitted.ended = written.into_iter().filter(|run| run.state.is_final()).collect();
        Ok(self.admitted)
    }
}
