//! An operator, who makes each kind of request in turn, in plain SQL, and waits for its answer.

use std::cell::Cell;

use anyhow::Result;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::evidence::Row;
use crate::job::{Millis, Rule, Timing, now, sleep};
use crate::load::{self, Load, quoted, time};
use crate::request::{Request, Verb, made_by};
use crate::rust_line::{self, BACKFILL_STEP, BY_RULE, DOOMED, ENDLESS, FIRST_STEP, JITTERED, LAST_STEP, ON_DEMAND, id};

const TURNS: [Turn; 12] = [
    Turn::RunNow,
    Turn::Skip,
    Turn::CancelUnderWay,
    Turn::DeadLetter(Verb::Retry),
    Turn::Backfill,
    Turn::DeadLetter(Verb::Succeed),
    Turn::CancelAhead,
    Turn::DeadLetter(Verb::Discard),
    Turn::Rerun,
    Turn::DeadLetter(Verb::Backfill),
    Turn::RunNow,
    Turn::DeadLetter(Verb::Retry),
];
const POLL: Millis = 250;
const REST: Millis = 500;
/// A payload that a request gives has this revision, plus the request's id. No job has one so high.
const GIVEN: u32 = 1_000_000;

#[derive(Clone, Copy)]
enum Turn {
    RunNow,
    Rerun,
    Backfill,
    Skip,
    CancelUnderWay,
    CancelAhead,
    DeadLetter(Verb),
}

struct Operator<'a> {
    load: &'a Load,
    over: &'a Cell<bool>,
    rng: StdRng,
}

/// Makes requests until `over` is set. It leaves no run that only a request could end.
pub(crate) async fn operate(load: &Load, seed: u64, over: &Cell<bool>) -> Result<()> {
    let mut operator = Operator { load, over, rng: StdRng::seed_from_u64(seed) };
    for turn in TURNS.into_iter().cycle().take_while(|_| !over.get()) {
        if let Some(request) = operator.choose(turn).await? {
            operator.ask(request).await?;
        }
        sleep(REST).await;
    }
    Ok(())
}

impl Operator<'_> {
    /// `None` if there is nothing to act on.
    async fn choose(&mut self, turn: Turn) -> Result<Option<Request>> {
        let (variant, at) = (self.rng.random_bool(0.5), now());
        let given = variant.then_some(GIVEN + self.next_id());
        Ok(match turn {
            Turn::RunNow => Some(Request { revision: given, ..Request::new(Verb::Run, &id(ON_DEMAND), None) }),
            Turn::Rerun => {
                let ended = self.fresh_runs(LAST_STEP, Verb::Rerun).await?.into_iter().rfind(Row::is_final);
                let job = id(if variant { LAST_STEP } else { FIRST_STEP });
                ended.map(|row| Request { job, ..Request::around(Verb::Rerun, &row) })
            }
            Turn::Backfill => {
                // Its first occurrence is the last of the backfill before it, and must be passed over.
                let first = self.reached(ON_DEMAND, Verb::Backfill).unwrap_or_else(|| self.first_time(ON_DEMAND));
                Some(Request::new(Verb::Backfill, &id(ON_DEMAND), Some((first, first + 2 * BACKFILL_STEP))))
            }
            Turn::Skip => {
                // Either across the gate, or across the scanners' horizon.
                let ahead = self.rng.random_range(0..3_000) + if variant { 16_000 } else { 0 };
                let first = (at + ahead).max(self.reached(BY_RULE, Verb::Skip).unwrap_or(0) + 1);
                Some(Request::new(Verb::Skip, &id(BY_RULE), Some((first, first + 4_000))))
            }
            Turn::CancelUnderWay => {
                let made = self.ask(Request::new(Verb::Run, &id(ENDLESS), None)).await?;
                // So that the run is now waiting, now released and now running.
                sleep(self.rng.random_range(0..1_000)).await;
                let runs = self.load.ledger.runs_of(rust_line::LINE, ENDLESS, 0).await?;
                let run = runs.iter().find(|row| made_by(&row.key) == Some(made));
                run.map(|row| if variant { Request::around } else { Request::naming }(Verb::Cancel, row))
            }
            Turn::CancelAhead => {
                let (runs, from) =
                    (self.fresh_runs(JITTERED, Verb::Cancel).await?, at + self.rng.random_range(0..5_000));
                runs.iter().find(|row| row.fire_at >= from).map(|row| Request::naming(Verb::Cancel, row))
            }
            Turn::DeadLetter(verb) => {
                let runs = self.load.ledger.runs_of(rust_line::LINE, DOOMED, at - load::PATIENCE).await?;
                let is_dead = |row: &&Row| row.state == "failed" && row.reason == "handler_failed" && !row.discarded;
                let by_range = verb == Verb::Backfill || (verb != Verb::Succeed && self.rng.random_ratio(1, 3));
                runs.iter().rfind(is_dead).map(|row| match verb {
                    _ if by_range => Request::around(verb, row),
                    Verb::Retry => Request { revision: given, ..Request::naming(verb, row) },
                    _ => Request::naming(verb, row),
                })
            }
        })
    }

    /// Returns the request's id, once it is answered or has had its time.
    async fn ask(&self, request: Request) -> Result<u32> {
        let mut request = Request { id: self.next_id(), sent: now(), ..request };
        self.load.ledger.write(&self.statement(&request)).await?;
        let answer = async || self.load.ledger.answer(request.id).await;
        request.answer = load::wait_for(self.over, POLL, answer).await?;
        let id = request.id;
        self.load.requests.borrow_mut().push(request);
        Ok(id)
    }

    /// It has the id, so that it can be repeated if its acknowledgement is lost.
    fn statement(&self, request: &Request) -> String {
        let Request { id, verb, job, times, key, revision, .. } = request;
        let jobs = self.load.jobs.borrow();
        let job = jobs.iter().find(|own| own.id() == *job).expect("a request is for a job of the load");
        let is_rerun = *verb == Verb::Rerun;
        let null = || "NULL".to_owned();
        let range = times.filter(|_| key.is_none() && !is_rerun);
        format!(
            "INSERT INTO tickline_requests \
             (id, line, name, action, run_key, from_at, to_at, fire_at, whole_workflow, payload) \
             VALUES ({id}, '{}', {}, '{}', {}, {}, {}, {}, {}, {}) ON DUPLICATE KEY UPDATE id = id",
            job.line,
            quoted(key.is_none().then_some(&*job.name)),
            if is_rerun { "run".to_owned() } else { format!("{verb:?}").to_lowercase() },
            quoted(key.as_deref()),
            range.map_or_else(null, |(first, _)| time(first)),
            range.map_or_else(null, |(_, last)| time(last)),
            times.filter(|_| is_rerun).map_or_else(null, |(at, _)| time(at)),
            is_rerun && !job.parents.is_empty(),
            revision.map_or_else(null, |revision| load::payload(job, revision)),
        )
    }

    fn next_id(&self) -> u32 {
        self.load.requests.borrow().len() as u32 + 1
    }

    /// The last fire time that a request of this kind was for.
    fn reached(&self, name: &str, verb: Verb) -> Option<Millis> {
        let (requests, job) = (self.load.requests.borrow(), id(name));
        requests.iter().rfind(|own| own.verb == verb && own.job == job)?.times.map(|(_, last)| last)
    }

    /// The job's recent occurrences after those that a request of this kind was for.
    async fn fresh_runs(&self, name: &str, verb: Verb) -> Result<Vec<Row>> {
        let from = self.reached(name, verb).map_or(0, |last| last + 1).max(now() - load::PATIENCE);
        let mut runs = self.load.ledger.runs_of(rust_line::LINE, name, from).await?;
        runs.retain(|row| made_by(&row.key).is_none());
        Ok(runs)
    }

    fn first_time(&self, name: &str) -> Millis {
        match self.load.jobs.borrow().iter().find(|job| job.id() == id(name)).and_then(|job| job.rule()) {
            Some(Rule { timing: Timing::Every { from, .. }, .. }) => from,
            _ => unreachable!("{name} has a fixed rate"),
        }
    }
}
