//! Carries out the rows of `tickline_requests`. A request and its effect commit together.

mod verbs;

use std::collections::{BTreeSet, HashMap};

use tickline_core::Time;
use tickline_core::column::words;
use tickline_core::definition::JobId;
use tickline_core::request::{Outcome, PresentJob, Request, present_version};
use tickline_core::run::Run;
use tickline_core::vocabulary::{Action, Kind, RunIf, Source, Word};
use tickline_core::workflow::{Graph, Occurrence};

use super::parents::Parents;
use crate::config::by_line;
use crate::config::change::ChangeEntry;
use crate::config::jobs::Read;
use crate::db::{Session, by_name, no_zero_date, sql};
use crate::ledger::{Batch, Filter, names};
use crate::{BATCH_ROWS, Error, Result, Store, keep_a_batch_of};

/// A retry in bulk takes no further run into one transaction once their children are this many.
const CHILDREN_AT_ONCE: u32 = 5_000;

impl Store {
    /// The lines that have pending requests.
    pub async fn lines_with_requests(&self) -> Result<Vec<String>> {
        let select = sql!("SELECT line FROM tickline_requests WHERE state = 'pending' GROUP BY state, line");
        self.session().await?.values(select).await
    }

    /// Some of a line's pending requests, the oldest first.
    pub async fn pending_requests(&self, line: &str) -> Result<Vec<u64>> {
        let select =
            sql!("SELECT id FROM tickline_requests WHERE state = 'pending' AND line = {} ORDER BY id LIMIT 50", line);
        self.session().await?.values(select).await
    }

    /// Carries out a request, or the next part of a large one. Returns the runs that changed.
    pub async fn carry_out(&self, id: u64, now: Time) -> Result<Vec<Run>> {
        let mut session = self.begin().await?;
        let select = sql!(
            "SELECT id, line, name, action, run_key, {} AS `from`, {} AS `to`, \
             latest, payload, note, {} AS fire_at, whole_workflow, also_lines, requested_by, {} AS requested_at, runs, \
             outcome AS remarks \
             FROM tickline_requests FORCE INDEX (PRIMARY) WHERE id = {} AND state = 'pending' FOR UPDATE SKIP LOCKED",
            no_zero_date("from_at"),
            no_zero_date("to_at"),
            no_zero_date("fire_at"),
            no_zero_date("requested_at"),
            id
        );
        let read = by_name!(Request {
            id,
            line,
            name,
            action,
            run_key,
            from,
            to,
            latest,
            payload,
            note,
            fire_at,
            whole_workflow,
            also_lines,
            requested_by,
            requested_at,
            runs,
            remarks
        });
        let Some(request) = session.map(select, read).await?.pop() else {
            return session.commit().await.map(|()| Vec::new());
        };
        let mut work = Work { session, request, batch: Batch::default(), now };
        let outcome = match work.act().await {
            Ok(outcome) | Err(Halt::Answered(outcome)) => outcome,
            Err(Halt::Failed(error)) => return Err(error),
        };
        work.save(outcome).await
    }
}

/// Why an action ends before it has changed anything.
enum Halt {
    Answered(Outcome),
    Failed(Error),
}

impl From<Outcome> for Halt {
    fn from(outcome: Outcome) -> Self {
        Self::Answered(outcome)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

type Jobs = HashMap<String, PresentJob>;

struct Work {
    session: Session,
    request: Request,
    batch: Batch,
    now: Time,
}

impl Work {
    async fn act(&mut self) -> Result<Outcome, Halt> {
        match (Action::parse(self.request.action.trim_end()), self.request.run_key.clone()) {
            (Some(Action::Run), _) => self.run().await,
            (Some(Action::Retry), Some(key)) => self.retry(&key).await,
            (Some(Action::Retry), None) => self.retry_dead_letters().await,
            (Some(Action::Cancel), key) => self.cancel(key).await,
            (Some(Action::Backfill), _) => self.backfill().await,
            (Some(Action::Succeed), key) => self.succeed(&key.unwrap_or_default()).await,
            (Some(Action::Discard), key) => self.discard(key).await,
            (Some(Action::Skip), _) => self.skip().await,
            (None, _) => Ok(Outcome::Refused(format!("action must be one of {}", words::<Action>().join(", ")))),
        }
    }

    async fn save(self, outcome: Outcome) -> Result<Vec<Run>> {
        let Self { mut session, mut request, batch, now } = self;
        let changed = batch.save(&mut session).await?;
        let has_opened = changed.iter().any(|run| !run.state.is_final() && run.stopping.is_none());
        if has_opened && session.line(&request.line).await?.paused {
            request.remark("nothing starts until the line is resumed");
        }
        for (line, names) in by_line(changed.iter().map(|run| &run.job)) {
            if line != request.line {
                let by = request.requested_by.as_deref().unwrap_or("sql");
                let detail =
                    format!("request {} of line {}; runs changed here: {}", request.id, request.line, names.len());
                let (action, line) = (format!("request.{}", request.action), Some(line.to_owned()));
                session.record_changes(by, [ChangeEntry { action, line, name: None, detail: Some(detail) }]).await?;
            }
        }
        // A one-shot's row says whether it is still going to fire.
        let coming = changed.iter().filter(|run| run.source == Source::RunAt && run.fire_at > now);
        for (line, names) in by_line(coming.map(|run| &run.job)) {
            session.wake_jobs(line, &names, now).await?;
        }
        let finished_at = (outcome != Outcome::Pending).then_some(now);
        let (state, text) = request.answer(outcome);
        let update = sql!(
            "UPDATE tickline_requests SET state = {}, outcome = {}, runs = {}, run_key = {}, finished_at = {} WHERE id = {}",
            state,
            text,
            request.runs,
            request.run_key,
            finished_at,
            request.id
        );
        session.execute(update).await?;
        session.commit().await?;
        Ok(changed)
    }

    /// Those of the line's jobs that exist. The request waits until the scanner has stored their last edits.
    async fn present_jobs(&mut self, names: &[&str]) -> Result<Jobs, Halt> {
        let (line, mut jobs, mut unplanned) = (&self.request.line, Jobs::new(), Vec::new());
        for row in self.session.jobs(line, names, Read::Whole).await? {
            let name = row.id.name.clone();
            match PresentJob::of(row) {
                Some(job) => drop(jobs.insert(name, job)),
                None => unplanned.push(name),
            }
        }
        self.session.wake_jobs(line, &unplanned, self.now).await?;
        if unplanned.is_empty() { Ok(jobs) } else { Err(Outcome::Pending.into()) }
    }

    async fn named_run(&mut self, key: &str) -> Result<Run, Halt> {
        // Another line's run is not even locked.
        if tickline_schemas::key::job(key).is_some_and(|(line, _)| line == self.request.line) {
            self.batch.lock(&mut self.session, &[key]).await?;
        }
        Ok(self.request.own_run(key, self.batch.runs.get(key))?)
    }

    async fn run(&mut self) -> Result<Outcome, Halt> {
        let id = self.request.job();
        let jobs = self.present_jobs(&[&id.name]).await?;
        let (version, now) = (present_version(&id, jobs.get(&id.name))?, self.now);
        let mut times = vec![(id.clone(), now)];
        if self.request.is_rerun() {
            let workflow = self.workflow_of(&id).await?;
            let has_run = self.session.last_run_for(&id, self.request.fire_at.unwrap_or(now)).await?.is_some();
            times = self.request.rerun_times(&workflow, has_run, now)?;
            for (parent, at) in self.request.stand_ins(&workflow, &times) {
                if self.session.last_run_for(&parent, at).await?.is_none() {
                    self.request.lacks_stand_in(&parent, at);
                    break;
                }
            }
        }
        for (job, fire_at) in times {
            let other = if job == id { None } else { self.session.current_version(&job).await? };
            if let Some(version) = other.as_ref().or((job == id).then_some(version)) {
                self.batch.put(self.request.rerun(version, fire_at, now));
            }
        }
        Ok(self.request.ran())
    }

    /// Every job that is connected to `job`.
    async fn workflow_of(&mut self, job: &JobId) -> Result<Graph> {
        let mut members = BTreeSet::from([job.clone()]);
        loop {
            let graph = self.session.graph(members.clone(), self.now).await?;
            let wider = self.session.with_descendants(graph.nodes.keys().cloned().collect()).await?;
            if wider.is_subset(&members) {
                return Ok(graph);
            }
            members.extend(wider);
        }
    }

    async fn retry(&mut self, key: &str) -> Result<Outcome, Halt> {
        let mut run = self.named_run(key).await?;
        if let Some(why) = self.session.erased(&run, self.request.latest).await? {
            return Err(Outcome::Refused(why).into());
        }
        let jobs = self.present_jobs(&[&run.job.name]).await?;
        let (job, versions) = (jobs.get(&run.job.name), self.session.versions_of(&run.job.line, &[&run], false).await?);
        let version = self.request.version_to_retry(&run, versions.of(&run), job)?;
        let parents = Parents::read(&mut self.session, &[(&run, version)], self.now).await?.readiness(&run, self.now);
        self.request.retry(&mut run, parents, job, self.now)?;
        let mut above = run.parent_key.clone();
        self.put_with_children(run, &jobs).await?;
        while let Some(key) = above.take() {
            self.batch.lock(&mut self.session, &[&key]).await?;
            if let Some(parent) = self.batch.runs.get_mut(&key).filter(|parent| parent.state.is_unsuccessful()) {
                parent.reopen(self.now);
                above.clone_from(&parent.parent_key);
            }
        }
        Ok(self.request.retried())
    }

    async fn retry_dead_letters(&mut self) -> Result<Outcome, Halt> {
        let latest = self.request.latest;
        let keys = self.session.dead_letters(&self.request, latest, self.now).await?;
        self.batch.lock(&mut self.session, &keys).await?;
        let (mut runs, mut children): (Vec<Run>, u32) = (self.batch.runs.values().cloned().collect(), 0);
        keep_a_batch_of(&mut runs, |run| run.bytes as usize);
        runs.retain(|run| {
            let has_room = children < CHILDREN_AT_ONCE;
            children += run.children.unwrap_or(0);
            has_room
        });
        let has_more = keys.len() == BATCH_ROWS || runs.len() < keys.len();
        let jobs = self.present_jobs(&names(&runs)).await?;
        for mut run in runs {
            let job = jobs.get(&run.job.name);
            if run.state.is_unsuccessful() && (!latest || present_version(&run.job, job).is_ok()) {
                self.request.replay(&mut run, job, self.now);
                self.request.runs += 1;
                self.put_with_children(run, &jobs).await?;
            }
        }
        if has_more {
            return Ok(Outcome::Pending);
        }
        let left = if latest { self.session.dead_letters(&self.request, false, self.now).await? } else { Vec::new() };
        if left.iter().any(|key| self.batch.runs.get(key).is_none_or(|run| run.state.is_final())) {
            self.request.remark("the runs of deleted and invalid jobs have no present definition, and stay failed");
        }
        Ok(self.request.retried())
    }

    /// Stores a run that has been opened again, and replays the runs below it that did not succeed.
    async fn put_with_children(&mut self, run: Run, jobs: &Jobs) -> Result<()> {
        let mut next = vec![run];
        while let Some(run) = next.pop() {
            if run.children.is_some() {
                let keys = self.session.unsuccessful_children(&run).await?;
                self.batch.lock(&mut self.session, &keys).await?;
                for child in
                    keys.iter().filter_map(|key| self.batch.runs.get(key)).filter(|run| run.state.is_unsuccessful())
                {
                    let mut child = child.clone();
                    self.request.replay(&mut child, jobs.get(&run.job.name), self.now);
                    child.given_bytes = child.given_bytes.max(run.given_bytes);
                    if self.request.payload.is_some() && child.kind != Kind::Subtask {
                        (child.progress, child.checkpoint_bytes) = (None, 0);
                    }
                    next.push(child);
                }
            }
            self.batch.put(run);
        }
        Ok(())
    }

    async fn cancel(&mut self, key: Option<String>) -> Result<Outcome, Halt> {
        let run = match &key {
            Some(key) => Some(self.named_run(key).await?),
            None => None,
        };
        let job = run.as_ref().map_or(self.request.job(), |run| run.job.clone());
        let mut keys = Vec::from_iter(key);
        if run.as_ref().is_none_or(|run| run.kind == Kind::Job) {
            // With no `to_at` it stops what is under way, and leaves the coming occurrences alone.
            let open = Filter::Stoppable(self.request.fire_times(self.request.requested_at));
            let workflow = self.stopped_with(&job).await?;
            for job in self.request.within_reach(&workflow) {
                keys.append(&mut match &run {
                    Some(run) => vec![Occurrence::of(run).in_job(job).key()],
                    None => self.session.first_open_keys(job, open.clone(), BATCH_ROWS).await?,
                });
            }
        }
        self.batch.lock(&mut self.session, &keys).await?;
        self.batch.runs.values_mut().for_each(|run| self.request.cancel(run, self.now));
        if run.is_none() && keys.len() >= BATCH_ROWS {
            return Ok(Outcome::Pending);
        }
        Ok(self.request.cancelled(&self.session.graph([job], self.now).await?, self.now))
    }

    /// `job` and its descendants, but for those that clean up after it, however it ends.
    async fn stopped_with(&mut self, job: &JobId) -> Result<BTreeSet<JobId>> {
        let mut workflow = self.session.with_descendants(BTreeSet::from([job.clone()])).await?;
        let below: Vec<JobId> = workflow.iter().filter(|other| *other != job).cloned().collect();
        for (line, names) in by_line(&below) {
            for row in self.session.jobs(line, &names, Read::Timing).await? {
                if row.definition.run_if.as_deref().map(str::trim_end) == Some(RunIf::AllEnded.as_str()) {
                    workflow.remove(&row.id);
                }
            }
        }
        Ok(workflow)
    }

    async fn backfill(&mut self) -> Result<Outcome, Halt> {
        let named = self.request.job();
        present_version(&named, self.present_jobs(&[&named.name]).await?.get(&named.name))?;
        let workflow = self.workflow_of(&named).await?;
        let mut occurrences = 0;
        for (id, times) in self.request.backfill_times(&workflow, self.now)? {
            let Some(version) = self.session.current_version(id).await? else { continue };
            let keys: Vec<String> = times.iter().map(|at| id.key(*at)).collect();
            self.batch.lock(&mut self.session, &keys).await?;
            occurrences += keys.len();
            for (key, fire_at) in keys.iter().zip(times) {
                if let Some(run) = self.request.backfill(self.batch.runs.get(key), &version, fire_at, self.now) {
                    self.put_with_children(run, &Jobs::new()).await?;
                }
            }
        }
        Ok(self.request.backfilled(occurrences))
    }
}
