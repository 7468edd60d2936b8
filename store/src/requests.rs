//! Carries out the rows of `tickline_requests`. A request and its effect commit together.

use std::collections::{BTreeSet, HashMap};

use tickline_core::Time;
use tickline_core::request::{Outcome, PresentJob, Request, present_version};
use tickline_core::run::Run;
use tickline_core::vocabulary::{Action, Kind, Source, Word};
use tickline_core::workflow::Occurrence;

use crate::admission::parents::Parents;
use crate::columns::{Columns, FromRow};
use crate::session::Session;
use crate::sql::{Raw, Sql, sql};
use crate::table::by_line;
use crate::table::jobs::Read;
use crate::table::runs::{Batch, borrowed, names};
use crate::{BATCH_ROWS, Error, Result, Store, keep_a_batch_of};

/// A retry in bulk takes no further run into one transaction once their children are this many.
const CHILDREN_AT_ONCE: usize = 5_000;

impl FromRow for Request {
    fn read(c: &mut Columns<'_>) -> Result<Self> {
        let (id, line, name, action, run_key) = FromRow::read(c)?;
        let (from, to, latest, also_lines) = FromRow::read(c)?;
        let (requested_by, requested_at, runs, remarks) = FromRow::read(c)?;
        Ok(Self {
            id,
            line,
            name,
            action,
            run_key,
            from,
            to,
            latest,
            also_lines,
            requested_by,
            requested_at,
            runs,
            remarks,
        })
    }
}

impl Store {
    /// The lines that have pending requests.
    pub async fn lines_with_requests(&self) -> Result<Vec<String>> {
        let select = sql!("SELECT line FROM tickline_requests WHERE state = 'pending' GROUP BY state, line");
        self.session().await?.rows(select).await
    }

    /// Some of a line's pending requests, the oldest first.
    pub async fn pending_requests(&self, line: &str) -> Result<Vec<u64>> {
        let select =
            sql!("SELECT id FROM tickline_requests WHERE state = 'pending' AND line = {} ORDER BY id LIMIT 50", line);
        self.session().await?.rows(select).await
    }

    /// Carries out a request, or the next part of a large one. Returns the runs that changed.
    pub async fn carry_out(&self, id: u64, now: Time) -> Result<Vec<Run>> {
        let mut session = self.begin().await?;
        let select = sql!(
            "SELECT id, line, name, action, run_key, from_at, to_at, latest, also_lines, requested_by, requested_at, \
             runs, outcome FROM tickline_requests FORCE INDEX (PRIMARY) WHERE id = {} AND state = 'pending' \
             FOR UPDATE SKIP LOCKED",
            id
        );
        let Some(request) = session.row::<Request>(select).await? else {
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
            (None, _) => Ok(Outcome::Refused("action must be run, retry, cancel or backfill".into())),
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
                let row = sql!("({},{},{},{})", by, format!("request.{}", request.action), line, detail);
                let head = Raw("INSERT INTO tickline_changes (changed_by, action, line, detail)");
                session.insert(head, vec![row], Raw("")).await?;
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
        self.session.wake_jobs(line, &borrowed(&unplanned), self.now).await?;
        if unplanned.is_empty() { Ok(jobs) } else { Err(Outcome::Pending.into()) }
    }

    async fn named_run(&mut self, key: &str) -> Result<Run, Halt> {
        // Another line's run is not even locked.
        if tickline_schemas::key::job(key).is_some_and(|(line, _)| line == self.request.line) {
            self.batch.lock(&mut self.session, &[key]).await?;
        }
        Ok(self.request.own_run(key, self.batch.get(key))?)
    }

    async fn run(&mut self) -> Result<Outcome, Halt> {
        let id = self.request.job();
        let jobs = self.present_jobs(&[&id.name]).await?;
        let (run, outcome) = self.request.run_now(present_version(&id, jobs.get(&id.name))?, self.now);
        self.batch.put(run);
        Ok(outcome)
    }

    async fn retry(&mut self, key: &str) -> Result<Outcome, Halt> {
        let mut run = self.named_run(key).await?;
        let jobs = self.present_jobs(&[&run.job.name]).await?;
        let (job, versions) = (jobs.get(&run.job.name), self.session.versions_of(&run.job.line, &[&run], false).await?);
        let version = self.request.version_to_retry(&run, versions.of(&run), job)?;
        let parents = Parents::read(&mut self.session, &[(&run, version)], self.now).await?.readiness(&run, self.now);
        self.request.retry(&mut run, parents, job, self.now)?;
        let mut above = run.parent_key.clone();
        self.put_with_children(run, &jobs).await?;
        while let Some(key) = above.take() {
            self.batch.lock(&mut self.session, &[&key]).await?;
            if let Some(parent) = self.batch.get_mut(&key).filter(|parent| parent.state.is_unsuccessful()) {
                parent.reopen(self.now);
                above.clone_from(&parent.parent_key);
            }
        }
        Ok(self.request.retried())
    }

    async fn retry_dead_letters(&mut self) -> Result<Outcome, Halt> {
        let latest = self.request.latest;
        let mut failed = self.dead_letters(latest).await?;
        let (found, mut children) = (failed.len(), 0);
        keep_a_batch_of(&mut failed, |(.., bytes)| *bytes);
        let fitting = failed.iter().take_while(|(_, own, _)| {
            let has_room = children < CHILDREN_AT_ONCE;
            children += own;
            has_room
        });
        let keys: Vec<&str> = fitting.map(|(key, ..)| key.as_str()).collect();
        self.batch.lock(&mut self.session, &keys).await?;
        let runs: Vec<Run> = self.batch.runs().cloned().collect();
        let jobs = self.present_jobs(&names(&runs)).await?;
        for mut run in runs {
            let job = jobs.get(&run.job.name);
            if run.state.is_unsuccessful() && (!latest || present_version(&run.job, job).is_ok()) {
                self.request.replay(&mut run, job, self.now);
                self.request.runs += 1;
                self.put_with_children(run, &jobs).await?;
            }
        }
        if found == BATCH_ROWS || keys.len() < found {
            return Ok(Outcome::Pending);
        }
        let left = if latest { self.dead_letters(false).await? } else { Vec::new() };
        if left.iter().any(|(key, ..)| self.batch.get(key).is_none_or(|run| run.state.is_final())) {
            self.request.remark("the runs of deleted and invalid jobs have no present definition, and stay failed");
        }
        Ok(self.request.retried())
    }

    /// The keys of a batch of them, each with its number of children and its size.
    async fn dead_letters(&mut self, of_valid_jobs: bool) -> Result<Vec<(String, usize, usize)>> {
        let request = &self.request;
        // An invalid job that has been edited may be valid by the time that it is planned.
        let valid = "(SELECT j.state <> 'invalid' OR j.scan_at IS NOT NULL FROM tickline_jobs j \
                     WHERE j.line = r.line AND j.name = r.name)";
        // Only those that had failed when the request was made, or one that fails again would be retried for ever.
        let select = sql!(
            "SELECT run_key, COALESCE(children, 0), bytes FROM tickline_runs r FORCE INDEX (by_state) \
             WHERE state = 'failed' AND line = {} AND kind = 'job' AND release_at <= {} AND finished_at <= {} \
             AND {} AND {} AND {} LIMIT {}",
            request.line,
            request.requested_at,
            request.requested_at,
            request.name.as_ref().map_or(sql!("TRUE"), |name| sql!("name = {}", name)),
            fire_times(request, self.now),
            Raw(if of_valid_jobs { valid } else { "TRUE" }),
            BATCH_ROWS
        );
        self.session.rows(select).await
    }

    /// Stores a run that has been opened again, and replays the runs below it that did not succeed.
    async fn put_with_children(&mut self, run: Run, jobs: &Jobs) -> Result<()> {
        let mut next = vec![run];
        while let Some(run) = next.pop() {
            if run.children.is_some() {
                let unsuccessful = sql!("state IN ('failed', 'cancelled', 'skipped')");
                let keys: Vec<String> = self.session.children(Raw("run_key"), &run, false, unsuccessful).await?;
                self.batch.lock(&mut self.session, &borrowed(&keys)).await?;
                for child in keys.iter().filter_map(|key| self.batch.get(key)).filter(|run| run.state.is_unsuccessful())
                {
                    let mut child = child.clone();
                    self.request.replay(&mut child, jobs.get(&run.job.name), self.now);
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
            let times = fire_times(&self.request, self.request.requested_at);
            let open = sql!("kind = 'job' AND stopping IS NULL AND {} LIMIT {}", times, BATCH_ROWS);
            let workflow = self.session.with_descendants(BTreeSet::from([job.clone()])).await?;
            for job in self.request.within_reach(&workflow) {
                keys.append(&mut match &run {
                    Some(run) => vec![Occurrence::of(run).in_job(job).key()],
                    None => self.session.open_runs(Raw("run_key"), &job.line, &[&job.name], open.clone()).await?,
                });
            }
        }
        self.batch.lock(&mut self.session, &borrowed(&keys)).await?;
        self.batch.runs_mut().for_each(|run| self.request.cancel(run, self.now));
        if run.is_none() && keys.len() >= BATCH_ROWS {
            return Ok(Outcome::Pending);
        }
        Ok(self.request.cancelled(&self.session.graph([job], self.now).await?, self.now))
    }

    async fn backfill(&mut self) -> Result<Outcome, Halt> {
        let named = self.request.job();
        present_version(&named, self.present_jobs(&[&named.name]).await?.get(&named.name))?;
        let mut members = BTreeSet::from([named]);
        let workflow = loop {
            let graph = self.session.graph(members.clone(), self.now).await?;
            let wider = self.session.with_descendants(graph.nodes.keys().cloned().collect()).await?;
            if wider.is_subset(&members) {
                break graph;
            }
            members.extend(wider);
        };
        let mut occurrences = 0;
        for (id, times) in self.request.backfill_times(&workflow, self.now)? {
            let Some(version) = self.session.current_version(id).await? else { continue };
            let keys: Vec<String> = times.iter().map(|at| id.key(*at)).collect();
            self.batch.lock(&mut self.session, &borrowed(&keys)).await?;
            occurrences += keys.len();
            for (key, fire_at) in keys.iter().zip(times) {
                if let Some(run) = self.request.backfill(self.batch.get(key), &version, fire_at, self.now) {
                    self.put_with_children(run, &Jobs::new()).await?;
                }
            }
        }
        Ok(self.request.backfilled(occurrences))
    }
}

fn fire_times(request: &Request, latest: Time) -> Sql {
    let times = request.fire_times(latest);
    sql!("fire_at BETWEEN {} AND {}", times.start(), times.end())
}
