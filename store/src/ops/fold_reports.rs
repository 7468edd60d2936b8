//! Folds workers' reports into runs, attempts and the list of workers.

use std::collections::{BTreeMap, HashMap};

use chrono::TimeDelta;
use tickline_core::Time;
use tickline_core::attempt::{self, Attempt};
use tickline_core::heartbeat::{self, Worker};
use tickline_core::run::Run;
use tickline_core::vocabulary::{Reason, State};
use tickline_schemas::{Control, Delivery, Heartbeat, Outcome, Report};

use crate::config::versions::Versions;
use crate::db::Session;
use crate::ledger::Batch;
use crate::{Result, Store};

/// What a batch of reports changed.
#[derive(Debug, Default)]
pub struct Folded {
    /// The runs that changed, as they are now.
    pub runs: Vec<Run>,
    /// The attempts that ended without ending their run in success.
    pub attempts: Vec<Attempt>,
    /// To be published to the line's control topic.
    pub controls: Vec<Control>,
    /// The starts that were news.
    pub starts: Vec<Start>,
}

/// How long a handler's start was in coming.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    /// Since the run's time, if this is its first start.
    pub lateness: Option<TimeDelta>,
    /// Since this delivery's release.
    pub queue_wait: Option<TimeDelta>,
}

impl Store {
    /// Applies a line's reports, each given with its partition, in order and in one transaction. Applying some of
    /// them again changes nothing.
    pub async fn fold_reports(&self, line: &str, reports: &[(i32, &Report)], now: Time) -> Result<Folded> {
        let all: Vec<&Report> = reports.iter().map(|(_, report)| *report).collect();
        let mut session = self.begin().await?;
        let beating: Vec<&str> =
            all.iter().filter(|report| report.heartbeat.is_some()).map(|report| report.worker.as_str()).collect();
        let workers = session.lock_workers(line, &beating).await?;
        let workers = workers.into_iter().map(|worker| (worker.id.clone(), worker)).collect();
        let mut fold = Fold { workers, now, ..Fold::default() };
        fold.lock(&mut session, line, &all).await?;
        for report in &all {
            fold.apply(&mut session, line, report).await?;
        }
        let is_known = |key: &str| fold.batch.runs.contains_key(key);
        session
            .append_logs(
                line,
                all.iter().flat_map(|report| &report.logs).filter(|chunk| is_known(&chunk.key)).collect(),
            )
            .await?;
        session.set_aside(all.iter().flat_map(|report| &report.undecodable).collect(), now).await?;
        let markers: Vec<_> =
            reports.iter().filter_map(|(partition, report)| Some((*partition, report.marker?))).collect();
        let timed = reports.iter().filter(|(_, report)| report.marker.is_some() || report.heartbeat.is_some());
        session.forget_later_progress(line, timed.map(|(partition, _)| *partition).collect(), now).await?;
        session.save_markers(line, &markers, now).await?;
        let stale: Vec<&str> = beating.into_iter().filter(|worker| !fold.beats.contains_key(worker)).collect();
        // A worker whose clock was set back sounds like a repetition, and is alive all the same.
        session.touch_workers(line, &stale, now).await?;
        let folded = fold.save(&mut session, line).await?;
        session.commit().await?;
        Ok(folded)
    }
}

#[derive(Default)]
struct Fold<'a> {
    workers: HashMap<String, Worker>,
    batch: Batch,
    versions: Versions,
    /// Each worker's last new heartbeat.
    beats: BTreeMap<&'a str, &'a Heartbeat>,
    unwanted: Vec<Delivery>,
    folded: Folded,
    now: Time,
}

impl<'a> Fold<'a> {
    async fn lock(&mut self, session: &mut Session, line: &str, reports: &[&Report]) -> Result<()> {
        let mut keys: Vec<&str> = Vec::new();
        for report in reports {
            keys.extend(report.queued.iter().chain(&report.started).map(|claim| claim.key.as_str()));
            keys.extend(report.logs.iter().map(|chunk| chunk.key.as_str()));
            keys.extend(report.progress.iter().map(|progress| progress.key.as_str()));
            keys.extend(report.checkpoints.iter().map(|checkpoint| checkpoint.key.as_str()));
            keys.extend(report.subtasks.iter().map(|emitted| emitted.key.as_str()));
            keys.extend(report.finished.iter().map(|finished| finished.key.as_str()));
        }
        // Where a worker's list and the ledger agree there is nothing to do, so only the differences are locked.
        let beats: BTreeMap<&str, &Heartbeat> =
            reports.iter().filter_map(|r| Some((r.worker.as_str(), r.heartbeat.as_ref()?))).collect();
        let held = if beats.is_empty() { Vec::new() } else { session.held_runs(line).await? };
        for (worker, beat) in beats {
            keys.extend(heartbeat::disputed_keys(worker, beat, &held));
        }
        // A worker may speak only of its own line's runs.
        keys.retain(|key| key.strip_prefix(line).is_some_and(|rest| rest.starts_with('/')));
        self.batch.lock(session, &keys).await?;
        let failed = reports
            .iter()
            .flat_map(|report| &report.finished)
            .filter(|finished| finished.outcome != Outcome::Succeeded);
        let failed: Vec<&Run> = failed.filter_map(|finished| self.batch.runs.get(&finished.key)).collect();
        self.versions = session.versions_of(line, &failed, false).await?;
        Ok(())
    }

    async fn apply(&mut self, session: &mut Session, line: &str, report: &'a Report) -> Result<()> {
        let (worker, now) = (report.worker.as_str(), self.now);
        for (claims, state) in [(&report.queued, State::Queued), (&report.started, State::Running)] {
            for claim in claims {
                let Some(run) = self.batch.runs.get_mut(&claim.key) else { continue };
                let first_due = run.started_at.is_none().then_some(run.release_at);
                if attempt::claim(run, worker, claim, state, now) && state == State::Running {
                    let since = |time: Option<Time>| Some(run.started_at? - time?);
                    self.folded.starts.push(Start { lateness: since(first_due), queue_wait: since(run.released_at) });
                }
                if attempt::is_unwanted(run, claim.delivery) {
                    self.unwanted.push(Delivery { key: claim.key.clone(), delivery: claim.delivery });
                }
            }
        }
        for progress in &report.progress {
            let Some(run) = self.batch.runs.get_mut(&progress.key) else { continue };
            attempt::note_progress(run, worker, progress);
        }
        for checkpoint in &report.checkpoints {
            let Some(run) = self.batch.runs.get_mut(&checkpoint.key) else { continue };
            attempt::save_checkpoint(run, worker, checkpoint);
        }
        for emitted in &report.subtasks {
            if self
                .batch
                .runs
                .get(&emitted.key)
                .is_some_and(|run| run.children.is_none() && run.state != State::Succeeded)
            {
                session.stage_subtasks(worker, emitted).await?;
            }
        }
        for finished in &report.finished {
            let Some(run) = self.batch.runs.get_mut(&finished.key) else { continue };
            if attempt::maps(run, finished) && !session.adopt_subtasks(worker, finished).await? {
                // Kafka lost some of its subtasks, so this success is of no use.
                if finished.delivery == run.delivery && run.state.is_out() {
                    self.folded.attempts.extend(attempt::take_back(run, Reason::LostInTransit, now));
                }
                continue;
            }
            let policy = self.versions.of(run).map(|version| &version.policy);
            self.folded.attempts.extend(attempt::finish(run, worker, finished, policy, now));
        }
        for request in &report.results_wanted {
            if tickline_schemas::key::job(&request.key).is_some_and(|(own, _)| own == line) {
                self.tell(
                    worker,
                    Control { results: Some(session.results_page(request).await?), ..Control::default() },
                );
            }
        }
        if let Some(beat) = &report.heartbeat {
            self.hear(worker, beat);
        }
        Ok(())
    }

    fn hear(&mut self, worker: &'a str, beat: &'a Heartbeat) {
        let mut heard = heartbeat::hear(worker, beat, self.workers.get(worker), &mut self.batch.runs, self.now);
        self.beats.extend(heard.is_news.then_some((worker, beat)));
        self.folded.attempts.append(&mut heard.attempts);
        self.unwanted.append(&mut heard.unwanted);
        heard.answer.into_iter().for_each(|answer| self.tell(worker, answer));
    }

    fn tell(&mut self, worker: &str, control: Control) {
        self.folded.controls.push(Control { worker: Some(worker.to_owned()), ..control });
    }

    async fn save(mut self, session: &mut Session, line: &str) -> Result<Folded> {
        session.save_heartbeats(line, self.beats.into_iter().collect(), self.now).await?;
        session.insert_attempts(&self.folded.attempts).await?;
        self.folded.runs = self.batch.save(session).await?;
        self.folded.controls.extend(cancellations(self.unwanted));
        Ok(self.folded)
    }
}

/// Control messages that stop `deliveries`, each small enough for one record.
pub(crate) fn cancellations(deliveries: Vec<Delivery>) -> Vec<Control> {
    deliveries.chunks(400).map(|batch| Control { cancel: batch.to_vec(), ..Control::default() }).collect()
}
