//! Succeed, discard and skip.

use tickline_core::request::{Outcome, present_version};
use tickline_core::vocabulary::{Reason, State};

use super::{Halt, Work};
use crate::BATCH_ROWS;

impl Work {
    pub(super) async fn succeed(&mut self, key: &str) -> Result<Outcome, Halt> {
        let mut run = self.named_run(key).await?;
        let outcome = self.request.succeed(&mut run, self.now)?;
        let parent = self.session.runs(run.parent_key.as_slice()).await?.pop();
        if let Some(parent) =
            parent.filter(|run| run.state == State::Cancelled && run.reason != Some(Reason::ChildFailed))
        {
            self.request.remark(&format!("{} was cancelled, and stays so until it is marked or retried", parent.key));
        }
        self.batch.put(run);
        Ok(outcome)
    }

    pub(super) async fn discard(&mut self, key: Option<String>) -> Result<Outcome, Halt> {
        if let Some(key) = key {
            let mut run = self.named_run(&key).await?;
            self.request.discard(&mut run, self.now)?;
            self.batch.put(run);
            return Ok(self.request.discarded());
        }
        let keys = self.session.dead_letters(&self.request, false, self.now).await?;
        self.batch.lock(&mut self.session, &keys).await?;
        // One that was retried since it was found is no dead letter, and no reason to stop.
        self.batch.runs.values_mut().for_each(|run| drop(self.request.discard(run, self.now)));
        Ok(if keys.len() == BATCH_ROWS { Outcome::Pending } else { self.request.discarded() })
    }

    /// Writes each occurrence's run ahead of the scanner, which plans none whose key exists.
    pub(super) async fn skip(&mut self) -> Result<Outcome, Halt> {
        let id = self.request.job();
        let jobs = self.present_jobs(&[&id.name]).await?;
        let version = present_version(&id, jobs.get(&id.name))?;
        let times = self.request.skip_times(&self.session.graph([id.clone()], self.now).await?, self.now)?;
        let mut written = None;
        'all: for times in times.chunks(if self.request.to.is_some() { BATCH_ROWS } else { 20 }) {
            let keys: Vec<String> = times.iter().map(|at| id.key(*at)).collect();
            self.batch.lock(&mut self.session, &keys).await?;
            for (key, at) in keys.iter().zip(times) {
                if let Some(run) = self.request.skip(self.batch.runs.get(key), version, *at, self.now)? {
                    written = Some((written.map_or(*at, |(first, _)| first), *at));
                    self.batch.put(run);
                }
                if self.request.has_skipped_enough() {
                    break 'all;
                }
            }
        }
        Ok(self.request.skipped(written))
    }
}
