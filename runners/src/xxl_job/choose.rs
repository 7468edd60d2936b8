//! Choosing a run's executor among those that answer, and reserving an execution there.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail};
use chrono::Utc;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};
use xxhash_rust::xxh3::xxh3_64;

use super::client::timed_out;
use super::delivery::Delivery;
use super::route::{Facts, Route, Usage, rank};
use super::state::{Execution, JOB_IDS, LOG_IDS, Note, State};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// An executor that was silent for too long is not asked for this long, so that not every run waits for it.
const SHUN_MILLIS: i64 = 10_000;
/// Timeouts that are further apart are not one silence.
const FORGET_MILLIS: i64 = 60_000;
const TURNSTILES: usize = 64;

/// A stretch in which an executor let every call time out, in milliseconds.
struct Silence {
    since: i64,
    until: i64,
}

/// What this bridge's runs share while they choose.
pub(super) struct Chooser {
    silent: Mutex<HashMap<String, Silence>>,
    /// Only one of a job's simultaneous reservations counts, so this bridge makes them one at a time.
    turnstiles: [tokio::sync::Mutex<()>; TURNSTILES],
}

impl Chooser {
    pub(super) fn new() -> Self {
        Self { silent: Mutex::default(), turnstiles: [const { tokio::sync::Mutex::const_new(()) }; TURNSTILES] }
    }

    fn silent(&self) -> MutexGuard<'_, HashMap<String, Silence>> {
        let (mut silent, now) = (self.silent.lock().unwrap_or_else(PoisonError::into_inner), now());
        silent.retain(|_, silence| silence.until > now - FORGET_MILLIS);
        silent
    }
}

/// By address, why an executor that was asked is of no use; `None` if it answered.
type Answers = BTreeMap<String, Option<String>>;

impl Delivery<'_> {
    /// Returns once the attempt has a newer execution than `previous`: this delivery's, or a rival's.
    pub(super) async fn reserve(&self, previous: Option<i64>, losses: u32) -> Result<()> {
        let (board, job) = (&self.bridge.board, &self.job);
        let (seed, dice) = (xxh3_64(job.name.as_bytes()), rand::random());
        let (mut answers, mut waiting_since, mut clashes) = (Answers::new(), None, 0);
        loop {
            let turn = self.bridge.chooser.turnstiles[seed as usize % TURNSTILES].lock().await;
            let (latest, planned, is_busy) = board.read(|state| {
                let latest = state.latest(job.work).map(|entry| entry.execution.log_id);
                let (order, is_busy) = self.order(state, seed, dice);
                let best = order.into_iter().find(|address| answers.get(address).is_none_or(Option::is_none));
                (latest, best.map(|address| self.plan(state, address, losses)), is_busy)
            });
            match planned {
                _ if latest != previous => return Ok(()),
                Some(execution) if answers.contains_key(&execution.address) => {
                    // After a clash with another bridge, the two must not try again in step.
                    if clashes > 0 && rand::random_ratio(1, 2) {
                        sleep(Duration::from_millis(rand::random_range(0..10 << clashes.min(5)))).await;
                        continue;
                    }
                    board.write(Note::Reserved { execution, delivery: self.run.delivery() }).await;
                    clashes += 1;
                }
                Some(Execution { address, .. }) => {
                    drop(turn);
                    answers.extend([self.ask(address).await]);
                }
                None if is_busy => bail!("every executor is busy with this job, and its route is BUSYOVER"),
                None => {
                    drop(turn);
                    self.wait_for_executor(&mut waiting_since, &std::mem::take(&mut answers)).await?;
                }
            }
        }
    }

    /// All executors that answer, in order. There is at least one.
    pub(super) async fn live_executors(&self) -> Result<Vec<String>> {
        let mut waiting_since = None;
        loop {
            let (all, _) = self.bridge.board.read(|state| self.order(state, 0, 0));
            let answers = Answers::from_iter(join_all(all.into_iter().map(|address| self.ask(address))).await);
            if answers.values().any(Option::is_none) {
                return Ok(answers.into_iter().filter_map(|(address, why)| why.is_none().then_some(address)).collect());
            }
            self.wait_for_executor(&mut waiting_since, &answers).await?;
        }
    }

    /// The executors of the run's app, and when each last registered.
    pub(super) fn registered<'s>(&self, state: &'s State) -> BTreeMap<&'s String, &'s i64> {
        let apps = state.registry.apps().filter(|(app, _)| {
            self.job.payload.app.as_ref().is_none_or(|wanted| wanted == *app)
                && self.bridge.options.apps.line_of(app).is_ok_and(|line| line == self.run.line())
        });
        apps.flat_map(|(_, executors)| executors).collect()
    }

    /// The registered executors that may take the run, the best first; and whether some were left out as busy.
    fn order(&self, state: &State, seed: u64, dice: u64) -> (Vec<String>, bool) {
        let (job, payload, silent) = (&self.job, &self.job.payload, self.bridge.chooser.silent());
        let registered = self.registered(state);
        let is_heard = |address: &String| {
            let is_news = |silence: &&Silence| silence.until >= (now() - SHUN_MILLIS).max(*registered[address]);
            !silent.get(address).filter(is_news).is_some_and(|silence| self.is_too_long(silence))
        };
        let mut executors: Vec<String> = registered.keys().map(|address| (*address).clone()).collect();
        if executors.iter().any(is_heard) {
            executors.retain(is_heard);
        }
        let busy: Vec<&str> = state.open_of(&job.name, self.run.shard()).map(|open| open.address.as_str()).collect();
        let (unused, count) = (Usage::default(), executors.len());
        let facts = Facts { seed, dice, usage: state.usage(&job.name).unwrap_or(&unused), busy: &busy };
        let mut order = rank(payload.route, executors, &facts);
        let wanted = payload.executor.as_deref().map(|address| address.trim_end_matches('/'));
        order.sort_by_key(|address| Some(address.trim_end_matches('/')) != wanted);
        let is_busy = payload.route == Route::Busyover && order.len() < count;
        (order, is_busy)
    }

    fn plan(&self, state: &State, address: String, losses: u32) -> Execution {
        Execution {
            log_id: rand::random_range(LOG_IDS),
            job_id: state.job_id(&self.job.name, &address, || rand::random_range(JOB_IDS)),
            log_time: now(),
            address,
            job: self.job.name.clone(),
            shard: self.run.shard(),
            work: self.job.work,
            losses,
            seen: state.seen(),
        }
    }

    async fn ask(&self, address: String) -> (String, Option<String>) {
        loop {
            let asked_at = now();
            let answer = self.bridge.executors.beat(&address).await;
            let mut silent = self.bridge.chooser.silent();
            if answer.as_ref().is_err_and(timed_out) {
                let silence = silent.entry(address.clone()).or_insert_with(|| {
                    tracing::warn!(address, "an executor is slow to answer, so runs may pass it over");
                    Silence { since: asked_at, until: 0 }
                });
                silence.until = now();
                if !self.is_too_long(silence) {
                    continue;
                }
            } else {
                silent.remove(&address);
            }
            return (address, answer.err().map(|error| error.root_cause().to_string()));
        }
    }

    /// An executor that is only slow, as in a pause for garbage collection, keeps its turn and its shard.
    fn is_too_long(&self, silence: &Silence) -> bool {
        let takes_any = matches!(self.job.payload.route, Route::Failover | Route::Busyover | Route::Random);
        takes_any || i128::from(silence.until - silence.since) >= self.bridge.options.executor_grace.as_millis() as i128
    }

    async fn wait_for_executor(&self, since: &mut Option<Instant>, answers: &Answers) -> Result<()> {
        let whose = match &self.job.payload.app {
            Some(app) => format!("the app {app:?} in the line {}", self.run.line()),
            None => format!("the line {}", self.run.line()),
        };
        let why = match answers.iter().find_map(|(address, why)| Some((address, why.as_ref()?))) {
            Some((address, why)) => format!("no executor of {whose} answers ({address}: {why})"),
            None => format!("no executor of {whose} has registered"),
        };
        if since.is_none() {
            self.run.log(format_args!("Waiting: {why}"));
        }
        if since.get_or_insert_with(Instant::now).elapsed() >= self.bridge.options.executor_wait {
            bail!("{why}; start one, with the bridge as its xxl.job.admin.addresses");
        }
        sleep(LOOK_EVERY).await;
        Ok(())
    }
}

fn now() -> i64 {
    Utc::now().timestamp_millis()
}
