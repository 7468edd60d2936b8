//! The XXL-JOB bridge: XXL-JOB's admin to its executors, and a worker of their lines to Tickline.
//!
//! `state` has the rules that hold between bridges, and `delivery` follows one run from its arrival to its end.

mod admin;
mod apps;
mod block;
mod board;
mod choose;
mod client;
mod delivery;
mod job;
mod kill;
mod log;
mod metrics;
mod networks;
mod registry;
mod route;
mod state;
mod token;
mod watch;
mod wire;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use axum::Router;
use chrono::Utc;
use tickline_bus::{Settings, Tail};
use tickline_worker::Worker;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use self::apps::Apps;
use self::board::Board;
use self::choose::Chooser;
use self::client::Client;
use self::metrics::Metrics;
pub use self::networks::Networks;
pub use self::token::Token;

/// How often executors expire, and the lines of new apps are joined.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// The flags of `tickline bridge xxl-job`, which its help explains.
pub struct Options {
    pub token: Token,
    pub apps: Apps,
    pub networks: Networks,
    pub allows_glue: bool,
    pub forward_to: Option<String>,
    pub executor_expiry: Duration,
    pub executor_grace: Duration,
    pub executor_wait: Duration,
    pub result_wait: Duration,
}

struct Shared {
    options: Options,
    board: Arc<Board>,
    executors: Client,
    /// For `forward_to`, which the operator chose, and so may be in any network.
    admin: Client,
    chooser: Chooser,
    metrics: Metrics,
}

pub struct Bridge {
    shared: Arc<Shared>,
    tail: Tail,
}

/// Checks an address of XXL-JOB's admin.
pub fn admin_address(text: &str) -> Result<String> {
    Ok(networks::base_url(text.trim())?.into())
}

impl Bridge {
    /// Returns once it knows what the other bridges know.
    pub async fn connect(options: Options, kafka: &Settings) -> Result<Self> {
        let (board, tail) = Board::open(kafka, options.token.clone()).await?;
        let (board, client) = (Arc::new(board), |networks| Client::new(options.token.clone(), networks));
        let (executors, admin) = (client(options.networks.clone())?, client(Networks::default())?);
        let shared = Shared {
            metrics: Metrics::new(&board, &options.apps),
            chooser: Chooser::new(),
            options,
            board,
            executors,
            admin,
        };
        Ok(Self { shared: Arc::new(shared), tail })
    }

    /// What executors call. It answers while the bridge [runs](Self::run).
    pub fn routes(&self) -> Router {
        admin::routes(self.shared.clone())
    }

    /// Works until `leave` is cancelled, and then drains. It cancels `leave` itself when one of its workers ends.
    pub async fn run(self, worker_of: impl Fn(&str) -> Worker, leave: CancellationToken) -> Result<()> {
        let Self { shared, tail } = self;
        let board = shared.board.clone();
        let mut following = JoinSet::new();
        following.spawn(async move { board.follow(tail).await });
        tokio::select! {
            left = shared.work(worker_of, leave) => left,
            Some(failed) = following.join_next() => failed?.map(drop).context("cannot read the bridges' topic"),
            never = shared.kill_orphans() => match never {},
        }
    }
}

impl Shared {
    async fn work(self: &Arc<Self>, worker_of: impl Fn(&str) -> Worker, leave: CancellationToken) -> Result<()> {
        let (mut workers, mut lines, mut outcome) = (JoinSet::new(), BTreeSet::new(), Ok(()));
        let expiry = i64::try_from(self.options.executor_expiry.as_millis()).unwrap_or(i64::MAX);
        while !(leave.is_cancelled() && workers.is_empty()) {
            self.board.expire(Utc::now().timestamp_millis().saturating_sub(expiry));
            for line in self.lines() {
                if !leave.is_cancelled() && lines.insert(line.clone()) {
                    let handler = delivery::handler(self.clone());
                    let worker = worker_of(&line).fallback(handler.clone()).script_handler(handler);
                    workers.spawn(worker.run_until(leave.clone().cancelled_owned()));
                }
            }
            tokio::select! {
                () = tokio::time::sleep(LOOK_EVERY) => {}
                Some(ended) = workers.join_next() => {
                    leave.cancel();
                    outcome = outcome.and(ended?);
                }
            }
        }
        Ok(outcome?)
    }

    /// Of the apps that are named, or have executors.
    fn lines(&self) -> BTreeSet<String> {
        let apps = &self.options.apps;
        self.board.read(|state| {
            let all = state.registry.apps().map(|(app, _)| app).chain(apps.named());
            all.filter_map(|app| apps.line_of(app).ok()).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::test_runner::{Config, RngSeed};

    pub(super) fn seeded() -> Config {
        Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
    }
}
