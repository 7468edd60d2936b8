//! Which of a line's due runs go to workers now, and what becomes of the others.
//!
//! A run goes through these in order, and the first that holds it has it wait or ends it: the gate's checks, its
//! parents, its job's overlap policy, a fan-out, a broadcast's worker, and the line's limits.

use std::collections::HashMap;

use chrono::TimeDelta;

use crate::job::Version;
use crate::limit::Allowance;
use crate::overlap::{self, Others};
use crate::policy::{Spread, hashed_delay};
use crate::run::Run;
use crate::vocabulary::{Kind, Overlap, Reason, State};
use crate::workflow::Readiness;
use crate::{Time, fan_out, gate};

/// A run that waits for another is woken when that one ends. This is for when it never does, as its job was edited.
const RECHECK: TimeDelta = TimeDelta::seconds(15);
const RECHECK_SOON: TimeDelta = TimeDelta::milliseconds(100);
/// A batch takes no further run once it has this many children to write.
const CHILDREN_AT_ONCE: usize = 5_000;

/// A due run, with what is known of it.
pub struct Candidate<'a> {
    pub run: Run,
    /// `None` when it is not valid.
    pub version: Option<&'a Version>,
    pub gate: gate::Facts,
    pub parents: Readiness,
    /// When the last started occurrence before it has ended. Needed where [`needs_last_end`] says so.
    pub last_end: Option<Time>,
}

/// What is known of the line. [`Self::decide`] keeps it up to date as it goes.
#[derive(Default)]
pub struct Admission {
    pub now: Time,
    pub allowance: Allowance,
    /// The open occurrences of the jobs whose candidates are [`is_exclusive`].
    pub open: Vec<Run>,
    /// The tracker has every report up to this time.
    pub seen_until: Time,
    /// When each worker made its last heartbeat.
    pub heard_at: HashMap<String, Time>,
    /// Each online worker with its handlers, if a candidate is a broadcast.
    pub workers: Vec<(String, Vec<String>)>,
    /// All runs of the broadcasts that have a candidate which [`Self::has_lost_its_worker`].
    pub parts: Vec<Run>,
}

/// What must be written and published.
#[derive(Debug, Default)]
pub struct Decisions {
    /// The candidates that were looked at, in order. Those that are `released` go to workers.
    pub runs: Vec<Run>,
    /// New runs of fan-outs, which are due at once.
    pub children: Vec<Run>,
    /// The keys of the runs that must be stopped, as a later one replaces them.
    pub replaced: Vec<String>,
    /// The names of the jobs that the scanner must look at before their runs can go.
    pub edited_jobs: Vec<String>,
}

/// Whether admission should look at `run` now. A throttled run has no time: it is due whenever there is room.
pub fn is_due(run: &Run, now: Time) -> bool {
    matches!(run.state, State::Waiting | State::Retrying)
        && (run.reason == Some(Reason::Throttled) || run.due_at.is_some_and(|at| at <= now))
}

/// Whether its job's overlap policy has a say.
pub fn is_exclusive(run: &Run, version: &Version) -> bool {
    run.kind == Kind::Job && !run.was_released && version.policy.overlap != Overlap::Allow
}

/// Whether it was left undecided for a run that may have ended since.
pub fn needs_last_end(run: &Run, version: &Version) -> bool {
    version.policy.overlap == Overlap::Skip && run.reason == Some(Reason::Overlap)
}

impl Admission {
    /// Decides on `candidates`, which must be in the [order of release](Run::release_order).
    pub fn decide(&mut self, candidates: Vec<Candidate<'_>>) -> Decisions {
        let mut decisions = Decisions::default();
        for mut candidate in candidates {
            if decisions.children.len() >= CHILDREN_AT_ONCE {
                break;
            }
            self.decide_one(&mut candidate, &mut decisions);
            if let Some(known) = self.open.iter_mut().chain(&mut self.parts).find(|run| run.key == candidate.run.key) {
                known.clone_from(&candidate.run);
            }
            decisions.runs.push(candidate.run);
        }
        decisions
    }

    pub fn has_lost_its_worker(&self, run: &Run) -> bool {
        run.kind == Kind::Broadcast && !self.workers.iter().any(|(id, _)| run.worker.as_ref() == Some(id))
    }

    fn decide_one(&mut self, candidate: &mut Candidate<'_>, decisions: &mut Decisions) {
        let (run, now) = (&mut candidate.run, self.now);
        let Some(version) = candidate.version else {
            return run.end_because(State::Failed, Reason::JobInvalid, "its version of the job is not valid", now);
        };
        if run.release_at > now {
            run.due_at = Some(run.release_at);
        } else if gate_allows(run, candidate.gate, decisions)
            && self.parents_allow(run, &candidate.parents)
            && (!is_exclusive(run, version) || self.overlap_allows(run, version, candidate.last_end, decisions))
            && !self.fans_out(run, version, decisions)
            && self.has_a_worker(run, version)
            && self.limits_allow(run)
        {
            run.release(now);
        }
    }

    /// Waits until woken, or until the run can no longer start.
    fn park(&self, run: &mut Run, reason: Reason, recheck: Option<TimeDelta>) {
        let deadlines = [run.expires_at, run.stale_at.filter(|_| !run.was_released)].map(|at| Some(at? + RECHECK_SOON));
        let recheck = recheck.map(|after| self.now + after + hashed_delay(&run.key, 0, after));
        run.wait(Some(reason), deadlines.into_iter().chain([recheck]).flatten().min());
    }

    fn parents_allow(&self, run: &mut Run, parents: &Readiness) -> bool {
        match parents {
            Readiness::Ready => run.error = run.error.take().filter(|_| run.reason != Some(Reason::WaitingForParent)),
            Readiness::Waiting(why) => {
                self.park(run, Reason::WaitingForParent, Some(RECHECK));
                run.error = Some(why.clone());
            }
            Readiness::Never(state, reason, why) => run.end_because(*state, *reason, why, self.now),
        }
        *parents == Readiness::Ready
    }

    fn overlap_allows(&self, run: &mut Run, version: &Version, last_end: Option<Time>, out: &mut Decisions) -> bool {
        let others = Others { open: &self.open, last_end, seen_until: self.seen_until, heard_at: &self.heard_at };
        match overlap::judge(run, version.policy.overlap, &others, self.now) {
            overlap::Verdict::Go => return true,
            overlap::Verdict::Skip => {
                run.end_because(State::Skipped, Reason::Overlap, "an earlier run had not ended", self.now);
            }
            overlap::Verdict::Undecided => self.park(run, Reason::Overlap, Some(RECHECK_SOON)),
            overlap::Verdict::Queue => {
                // Each look reads the whole queue, so a long one is looked at seldom.
                let hundreds = i32::try_from(self.open.len() / 100).unwrap_or(i32::MAX).clamp(1, 240);
                self.park(run, Reason::Overlap, Some(RECHECK * hundreds));
            }
            overlap::Verdict::Replace(mut keys) => {
                out.replaced.append(&mut keys);
                self.park(run, Reason::Overlap, Some(RECHECK));
            }
        }
        false
    }

    fn fans_out(&self, run: &mut Run, version: &Version, decisions: &mut Decisions) -> bool {
        decisions.children.append(&mut match version.policy.spread {
            _ if run.kind != Kind::Job => return false,
            Spread::One => return false,
            Spread::Shards(count) => fan_out::shard(run, count, self.now),
            Spread::Broadcast => fan_out::broadcast(run, &self.able_workers(version), self.now),
        });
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
        if !self.has_lost_its_worker(run) {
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
}

fn gate_allows(run: &mut Run, facts: gate::Facts, decisions: &mut Decisions) -> bool {
    let verdict = gate::check(run, facts);
    if verdict == gate::Verdict::Replan {
        decisions.edited_jobs.push(run.job.name.clone());
        run.wait(Some(Reason::JobChanged), Some(facts.now + TimeDelta::seconds(1)));
    }
    verdict == gate::Verdict::Go
}
