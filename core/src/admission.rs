//! Which of a line's due runs go to workers now, and what becomes of the others.
//!
//! A run goes through these in order, and the first that holds it has it wait or ends it: the gate's checks, its
//! parents, its job's overlap policy, a fan-out, a broadcast's worker, its routing key, the line's limits, and room on
//! a worker.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;

use crate::fleet::{Fleet, Placement};
use crate::job::Version;
use crate::limit::Allowance;
use crate::overlap::{self, Others};
use crate::policy::{Spread, hashed_delay};
use crate::route::{KNOWN_WAITERS, Routes};
use crate::run::Run;
use crate::vocabulary::{Kind, Overlap, Queue, Reason, State};
use crate::workflow::Readiness;
use crate::{Time, attempt, fan_out, gate};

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
    /// With its loads, where runs may be placed.
    pub fleet: Fleet,
    /// Runs wait for room, or a worker is full. So none is dealt.
    pub is_crowded: bool,
    /// `None` on a line that does not track results, where a partition keeps each key's order.
    pub routes: Option<Routes>,
    /// The first open occurrences of the jobs whose candidates are [`is_exclusive`], and those that are out.
    pub open: Vec<Run>,
    /// The names of the jobs of which `open` has only the first.
    pub unsearched: HashSet<String>,
    /// The tracker has every report up to this time.
    pub seen_until: Time,
    /// When each worker made its last heartbeat.
    pub heard_at: HashMap<String, Time>,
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
    /// The keys of the runs that must be made [next in line](make_next).
    pub successors: Vec<String>,
    /// By key, the partition of each run that was placed on a worker which has one.
    pub partitions: HashMap<String, u32>,
}

/// Whether admission may decide on `run` now. One that waits its turn has no time: it is due when it is called.
pub fn is_due(run: &Run, now: Time) -> bool {
    let waits_its_turn = run.is_in_queue() || run.reason == Some(Reason::RoutingKey);
    matches!(run.state, State::Waiting | State::Retrying) && (waits_its_turn || run.due_at.is_some_and(|at| at <= now))
}

/// Puts due runs in the order in which they get room. A tenant whose turn it is yields to no older run.
pub fn sort(due: &mut [&Run]) {
    due.sort_by_key(|run| (Reverse(run.priority), !(run.is_in_queue() && run.tenant.is_some()), run.release_order()));
}

/// The run before this one in its job's queue has had its turn.
pub fn make_next(run: &mut Run, now: Time) {
    if run.state == State::Waiting && !run.was_released {
        run.is_next = true;
        if run.reason == Some(Reason::Overlap) {
            run.look_by(recheck(run, now));
        }
    }
}

/// Keeps one of a routing key's first waiters under watch. A tracker of the first release frees a key without a word.
pub fn watch(run: &mut Run, is_free: bool, now: Time) {
    if run.reason == Some(Reason::RoutingKey) {
        run.look_by(if is_free { now } else { recheck(run, now) });
    }
}

/// The longer that it has waited, the later, so that the rechecks of a large backlog die away.
fn recheck(run: &Run, now: Time) -> Time {
    let after = RECHECK.max((now - run.release_at).min(TimeDelta::hours(1)));
    now + after + hashed_delay(&run.key, 0, after)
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
    /// Decides on `candidates`, which must be [sorted](sort).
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
        run.kind == Kind::Broadcast && !run.worker.as_ref().is_some_and(|id| self.fleet.has(id))
    }

    fn decide_one(&mut self, candidate: &mut Candidate<'_>, decisions: &mut Decisions) {
        let (run, now) = (&mut candidate.run, self.now);
        let Some(version) = candidate.version else {
            // The scanner gives it the job's present definition.
            if candidate.gate.standing == gate::Standing::Changed && !gate_allows(run, candidate.gate, decisions) {
                return;
            }
            let why = "its definition is invalid or has been erased; retry it with --latest, or run the job anew";
            return run.end_because(State::Failed, Reason::JobInvalid, why, now);
        };
        version.route(run);
        if run.release_at > now {
            run.due_at = Some(run.release_at);
        } else if gate_allows(run, candidate.gate, decisions)
            && self.parents_allow(run, &candidate.parents)
            && (!is_exclusive(run, version) || self.overlap_allows(run, version, candidate.last_end, decisions))
            && !self.fans_out(run, version, decisions)
            && self.has_a_worker(run, version)
            && self.route_allows(run)
            && self.finds_room(run, version, decisions)
        {
            run.release(now);
        }
    }

    fn parents_allow(&self, run: &mut Run, parents: &Readiness) -> bool {
        match parents {
            Readiness::Ready => run.error = run.error.take().filter(|_| run.reason != Some(Reason::WaitingForParent)),
            Readiness::Waiting(why) => {
                run.park(Reason::WaitingForParent, Some(self.now + RECHECK + hashed_delay(&run.key, 0, RECHECK)));
                run.error = Some(why.clone());
            }
            Readiness::Never(state, reason, why) => run.end_because(*state, *reason, why, self.now),
        }
        *parents == Readiness::Ready
    }

    fn overlap_allows(&self, run: &mut Run, version: &Version, last_end: Option<Time>, out: &mut Decisions) -> bool {
        let others = Others { open: &self.open, last_end, seen_until: self.seen_until, heard_at: &self.heard_at };
        let now = self.now;
        let is_sure = || {
            (run.is_next || !self.unsearched.contains(&run.job.name)) && self.open.iter().any(|own| own.key == run.key)
        };
        match overlap::judge(run, version.policy.overlap, &others, now) {
            overlap::Verdict::Go if is_sure() => {
                let successor = overlap::successor(run, &self.open, now);
                // Without a queue the search is short, and a mark would only be one more column to write.
                run.is_next |= successor.is_some();
                out.successors.extend(successor.map(|next| next.key.clone()));
                return true;
            }
            overlap::Verdict::Skip => {
                run.end_because(State::Skipped, Reason::Overlap, "an earlier run had not ended", now);
            }
            overlap::Verdict::Go | overlap::Verdict::Undecided => {
                run.park(Reason::Overlap, Some(now + RECHECK_SOON + hashed_delay(&run.key, 0, RECHECK_SOON)));
            }
            overlap::Verdict::Queue { is_first } => run.park(Reason::Overlap, is_first.then(|| recheck(run, now))),
            overlap::Verdict::Replace(mut keys) => {
                out.replaced.append(&mut keys);
                run.park(Reason::Overlap, Some(recheck(run, now)));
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
        self.fleet.able_ids(version.policy.need(&version.definition.handler))
    }

    fn has_a_worker(&self, run: &mut Run, version: &Version) -> bool {
        if !self.has_lost_its_worker(run) {
            return true;
        }
        let parts: Vec<&Run> = self.parts.iter().filter(|part| part.parent_key == run.parent_key).collect();
        fan_out::rehome(run, &parts, &self.able_workers(version), self.now)
    }

    fn route_allows(&mut self, run: &mut Run) -> bool {
        let Some(Err(before)) = self.routes.as_mut().map(|routes| routes.take(run)) else { return true };
        run.park(Reason::RoutingKey, (before < KNOWN_WAITERS).then(|| recheck(run, self.now)));
        false
    }

    /// Takes room under the limits and on a worker, or else has the run wait in its queue.
    fn finds_room(&mut self, run: &mut Run, version: &Version, decisions: &mut Decisions) -> bool {
        let (handler, tenant) = (run.handler.clone(), run.tenant_id());
        let (need, is_limited) = (version.policy.need(&handler), self.allowance.covers(&handler));
        let placement = match run.kind {
            _ if !self.allowance.has_room(&handler, tenant) => Placement::Waits(Reason::Throttled),
            Kind::Broadcast => Placement::Dealt,
            _ if run.is_in_queue()
                || (self.is_crowded && self.fleet.can_place())
                || self.fleet.must_place(run, need) =>
            {
                self.fleet.place(need, is_limited, run.route)
            }
            _ => Placement::Dealt,
        };
        match placement {
            Placement::Waits(reason) => {
                self.wait_for_room(run, reason, need.queue);
                return false;
            }
            Placement::On(worker, partition) => {
                (run.worker, run.limited) = (Some(worker), true);
                decisions.partitions.extend(partition.map(|partition| (run.key.clone(), partition)));
            }
            Placement::Dealt => run.limited |= is_limited,
        }
        self.allowance.take(&handler, tenant);
        true
    }

    fn wait_for_room(&self, run: &mut Run, reason: Reason, queue: Queue) {
        let remedy = if queue == Queue::Script { "start a worker with --allow-scripts" } else { "deploy it" };
        if reason == Reason::WorkerBusy {
            run.waiting_since = None;
        } else if reason == Reason::NoHandler {
            run.error.get_or_insert_with(|| format!("no online worker can run `{}`; {remedy}", run.handler));
            if attempt::gives_up_on_handler(run, remedy, self.now) {
                return;
            }
        }
        run.enqueue(reason, queue);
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
