//! The handler of every run: it starts an execution, or finds the one that an earlier delivery started.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use tickline_worker::{Context, Failure, Handler, StopReason};

use super::Shared;
use super::client::never_connected;
use super::job::Job;
use super::log::Log;
use super::route::Route;
use super::state::{Cause, End, Entry, Execution, Note};

/// This many lost executions fail a run, so that one that kills its executor cannot kill them all for ever.
const MAX_LOSSES: u32 = 5;
/// For a start that is under way, the kill, and the last lines of the log.
const CLEANUP_TIME: Duration = Duration::from_secs(20);

pub(super) struct Delivery<'a> {
    pub(super) bridge: &'a Arc<Shared>,
    pub(super) run: &'a Context,
    pub(super) job: Job,
}

pub(super) fn handler(bridge: Arc<Shared>) -> Handler {
    let handler = Handler::raw(move |run: Context| {
        let bridge = bridge.clone();
        async move {
            let job = Job::of(&run, bridge.options.allows_glue)?;
            Delivery { bridge: &bridge, run: &run, job }.carry_out().await
        }
    });
    handler.cleanup_time(CLEANUP_TIME)
}

/// Has the run delivered again, with no attempt used.
pub(super) fn again(delay: Duration, why: String) -> anyhow::Error {
    anyhow::Error::new(Failure::snooze(delay)).context(why)
}

impl Delivery<'_> {
    async fn carry_out(&self) -> Result<Option<String>> {
        if self.job.payload.route == Route::ShardingBroadcast {
            return self.shard().await.map(|()| None);
        }
        let entry = tokio::select! {
            biased;
            reason = self.run.cancelled() => return self.stop(reason, None).await,
            entry = self.prepare() => entry?,
        };
        let execution = &entry.execution;
        let mut log = Log::new(&self.bridge.executors, self.run, execution);
        if entry.is_sent {
            self.run.log(format_args!("Taking over the execution {} on {}", execution.log_id, execution.address));
        } else if entry.end.is_none() {
            // Not given up half way, or the kill could overtake it.
            self.start(execution).await?;
        }
        let (end, why_lost) = tokio::select! {
            biased;
            reason = self.run.cancelled() => return self.stop(reason, Some(log)).await,
            ended = self.watch(execution) => ended,
            never = log.follow() => never,
        };
        if why_lost.is_none() {
            log.finish().await;
        }
        self.conclude(execution, end, why_lost)
    }

    async fn shard(&self) -> Result<()> {
        let executors = tokio::select! {
            _ = self.run.cancelled() => bail!("stopped"),
            executors = self.live_executors() => executors?,
        };
        for (index, address) in executors.into_iter().enumerate() {
            self.run.log(format_args!("Shard {index} is for {address}"));
            self.run.emit(self.run.handler(), self.job.payload.of_shard(address)).await?;
        }
        Ok(())
    }

    /// The attempt's execution: one that has ended, is under way, or may start now.
    async fn prepare(&self) -> Result<Entry> {
        let (board, latest) =
            (&self.bridge.board, || self.bridge.board.read(|state| state.latest(self.job.work).cloned()));
        let mut is_ours = false;
        if self.run.delivery() > 1 {
            // This bridge may not have read yet what an earlier delivery wrote.
            board.write(Note::Mark).await;
        }
        loop {
            match latest() {
                None => self.reserve(None, 0).await?,
                Some(entry) if entry.holder > self.run.delivery() => return Err(superseded()),
                Some(Entry { execution, end: Some(End::Cut(cause @ (Cause::Lost | Cause::Stopped))), .. })
                    if !is_ours =>
                {
                    // The bridge that cut it may have died before its kill.
                    self.bridge.kill_once_more(execution.log_id);
                    self.reserve(Some(execution.log_id), execution.losses + u32::from(cause == Cause::Lost)).await?;
                }
                Some(entry) if entry.end.is_some() => return Ok(entry),
                Some(entry) if entry.holder < self.run.delivery() => self.hold(&entry.execution, false).await,
                Some(entry) if entry.is_sent => return Ok(entry),
                // Its executor left while it was queued, and another app's may have that address by now.
                Some(entry) if !board.read(|state| self.registered(state).contains_key(&entry.execution.address)) => {
                    self.give_up(Cause::Stopped).await;
                    is_ours = false;
                }
                Some(entry) if is_ours => return Ok(entry),
                Some(entry) => {
                    self.take_turn(&entry.execution).await?;
                    is_ours = true;
                }
            }
        }
    }

    async fn start(&self, execution: &Execution) -> Result<()> {
        let (board, Execution { log_id, address, .. }) = (&self.bridge.board, execution);
        self.hold(execution, true).await;
        match board.read(|state| state.entry(*log_id).map(|entry| (entry.holder, entry.end.is_some()))) {
            Some((_, true)) => return Ok(()),
            Some((holder, _)) if holder == self.run.delivery() => {}
            _ => return Err(superseded()),
        }
        self.run.log(format_args!("Execution {log_id} on {address}"));
        match self.bridge.executors.run(address, &self.job.trigger(self.run, execution)).await {
            Ok(verdict) if verdict.is_ok() => {}
            Ok(refusal) => board.write(Note::Ended { log_id: *log_id, end: End::Result(refusal) }).await,
            Err(error) if never_connected(&error) => self.give_up(Cause::Lost).await,
            // Watching it will tell.
            Err(error) => self.run.log(format_args!("The executor did not confirm the start: {error:#}")),
        }
        Ok(())
    }

    fn conclude(&self, execution: &Execution, end: End, why_lost: Option<String>) -> Result<Option<String>> {
        let address = &execution.address;
        let cause = match end {
            End::Result(verdict) if verdict.is_ok() => return Ok(Some(verdict.message).filter(|text| !text.is_empty())),
            End::Result(verdict) if verdict.message.is_empty() => bail!("it failed with the code {}", verdict.code),
            End::Result(verdict) => bail!(verdict.message),
            End::Cut(cause) => cause,
        };
        // Another bridge's kill may have come before this one's start.
        self.bridge.kill_later(execution.log_id);
        Err(match cause {
            Cause::Covered => {
                Failure::permanent(format_args!("a later run killed it on {address} (COVER_EARLY)")).into()
            }
            Cause::Stopped => again(Duration::ZERO, format!("its execution on {address} was given up")),
            Cause::Lost => {
                let why = format!(
                    "its execution on {address} was lost: {}",
                    why_lost.as_deref().unwrap_or("it shut down, or dropped the result")
                );
                tracing::warn!(address, why, "an execution was lost");
                self.bridge.metrics.lost(self.run.line());
                self.run.log(&why);
                match execution.losses + 1 {
                    MAX_LOSSES.. => Failure::permanent(format_args!("{MAX_LOSSES} times, {why}")).into(),
                    _ => again(Duration::ZERO, why),
                }
            }
        })
    }

    /// In a drain the execution goes on, for the next delivery to find.
    async fn stop<T>(&self, reason: StopReason, log: Option<Log<'_>>) -> Result<T> {
        if reason != StopReason::Draining {
            let (bridge, work, delivery) = (self.bridge.clone(), self.job.work, self.run.delivery());
            // A task of its own goes on if Kafka is away for longer than the handler may wait.
            tokio::spawn(async move {
                bridge.board.write(Note::GivenUp { work, delivery, cause: Cause::Stopped }).await;
                if let Some(log_id) = bridge.board.read(|state| Some(state.latest(work)?.execution.log_id)) {
                    bridge.kill(log_id).await;
                }
            })
            .await?;
            if let Some(log) = log {
                log.finish().await;
            }
        }
        Err(anyhow!("stopped"))
    }

    pub(super) async fn hold(&self, execution: &Execution, is_sent: bool) {
        let (execution, delivery) = (execution.clone(), self.run.delivery());
        self.bridge.board.write(Note::Held { execution, delivery, is_sent }).await;
    }

    pub(super) async fn give_up(&self, cause: Cause) {
        self.bridge.board.write(Note::GivenUp { work: self.job.work, delivery: self.run.delivery(), cause }).await;
    }
}

fn superseded() -> anyhow::Error {
    again(Duration::from_secs(1), "a later delivery has its execution".into())
}
