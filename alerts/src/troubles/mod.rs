//! Failed runs and missed deadlines. A route takes each once, and follows it until it is cleared.

mod rules;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use chrono::TimeDelta;
use tickline_core::definition::JobId;
use tickline_core::{Time, failure};
use tickline_store::alerts::{Failure, KnownJob, Labels, Success, Trouble};

use self::rules::{Sequel, Standing};
use crate::desk::Desk;
use crate::news::{Event, Example, Group, Status};
use crate::scope::Scope;

const ERROR_CHARS: usize = 300;
const REVIEW_AFTER: TimeDelta = TimeDelta::seconds(1);
/// A later success is looked for among so many of a job's last runs.
const RECENT_RUNS: usize = 20;
/// Twice the highest `alert_after`.
const RUNS_AROUND_A_STREAK: usize = 2_000;
/// Without a run, a trouble is kept this long, and after that only while it is among its job's latest.
const KEEP_WITHOUT_RUN: TimeDelta = TimeDelta::days(7);

pub(crate) fn of_failure(run: Failure) -> Trouble {
    let error = run.error.map(|error| failure::gist(&error).chars().take(ERROR_CHARS).collect());
    Trouble {
        event: Event::RunFailed.name().to_owned(),
        subject: run.run_key.clone(),
        line: run.line,
        name: run.name,
        run_key: Some(run.run_key),
        fire_at: run.fire_at,
        last_fire_at: run.fire_at,
        occurrences: 1,
        detail: run.reason.into_iter().chain(error).collect::<Vec<_>>().join(": "),
        began_at: run.finished_at,
        raised: true,
        told: false,
    }
}

fn event_of(trouble: &Trouble) -> Event {
    if trouble.event == Event::RunFailed.name() { Event::RunFailed } else { Event::DeadlineMissed }
}

/// The jobs of some troubles.
struct Jobs {
    known: HashMap<JobId, KnownJob>,
    unknown: KnownJob,
}

impl Jobs {
    async fn read(desk: &mut Desk<'_>, troubles: &[Trouble]) -> Result<Self> {
        let known = desk.locked.known_jobs(&troubles.iter().map(Trouble::job).collect()).await?;
        Ok(Self { known, unknown: KnownJob::default() })
    }

    fn of(&self, trouble: &Trouble) -> &KnownJob {
        self.known.get(&trouble.job()).unwrap_or(&self.unknown)
    }

    fn labels(&self, trouble: &Trouble) -> Labels {
        Labels::of(&self.of(trouble).definition)
    }

    /// How many of its kind it takes to raise it.
    fn threshold(&self, trouble: &Trouble) -> usize {
        let alert_after = self.of(trouble).definition.alert_after.filter(|_| event_of(trouble) == Event::RunFailed);
        alert_after.and_then(|count| count.try_into().ok()).unwrap_or(1)
    }
}

fn scope<'a>(trouble: &'a Trouble, labels: &'a Labels) -> Scope<'a> {
    Scope { event: event_of(trouble), line: &trouble.line, job: Some(&trouble.name), labels }
}

impl Desk<'_> {
    /// Starts to follow those of `troubles` that are the route's, and tells of them unless something holds them back.
    pub(crate) async fn take_up(&mut self, mut troubles: Vec<Trouble>) -> Result<()> {
        let jobs = Jobs::read(self, &troubles).await?;
        troubles.retain(|trouble| self.route.takes(scope(trouble, &jobs.labels(trouble))));
        self.count_streaks(&mut troubles, &jobs).await?;
        for trouble in &mut troubles {
            self.tell_if_due(trouble, &jobs)?;
        }
        Ok(self.locked.save_troubles(&Vec::from_iter(troubles.iter().map(|trouble| (trouble, self.now)))).await?)
    }

    /// Failures are counted from the route's own notes, since retention can remove one before the next comes.
    async fn count_streaks(&mut self, troubles: &mut [Trouble], jobs: &Jobs) -> Result<()> {
        let counted = troubles.iter().filter(|trouble| jobs.threshold(trouble) > 1);
        let earlier = self.latest_beside(counted.clone(), jobs).await?;
        let mut failures = BTreeMap::<JobId, HashMap<String, Time>>::new();
        for trouble in earlier.iter().chain(counted.clone()) {
            failures.entry(trouble.job()).or_default().insert(trouble.subject.clone(), trouble.began_at);
        }
        let successes = self.successes_after(earlier.iter().chain(counted), RUNS_AROUND_A_STREAK).await?;
        for trouble in troubles.iter_mut().filter(|trouble| jobs.threshold(trouble) > 1) {
            let job = trouble.job();
            let failed = Vec::from_iter(failures[&job].values().copied());
            let succeeded = Vec::from_iter(successes.get(&job).into_iter().flatten().map(|run| run.finished_at));
            trouble.raised = rules::in_a_row(&failed, &succeeded, trouble.began_at) >= jobs.threshold(trouble);
        }
        Ok(())
    }

    /// Clears a batch of the troubles that are over, and tells of those whose silence is. True if more may be cleared.
    pub(crate) async fn review(&mut self) -> Result<bool> {
        let due = self.locked.troubles_to_review(self.now).await?;
        let (troubles, now) = (due.rows, self.now);
        let jobs = Jobs::read(self, &troubles).await?;
        let runs = self.locked.runs_in_trouble(&troubles).await?;
        let successes = self.successes_after(troubles.iter(), RECENT_RUNS).await?;
        let (mut holding, mut old, mut over) = (Vec::new(), Vec::new(), Vec::new());
        for (trouble, runs) in troubles.into_iter().zip(&runs) {
            let successes = successes.get(&trouble.job()).map_or(&[][..], Vec::as_slice);
            match rules::standing(event_of(&trouble), &trouble, Sequel { job: jobs.of(&trouble), runs, successes }) {
                Standing::Holds if runs.is_empty() && now - trouble.began_at > KEEP_WITHOUT_RUN => old.push(trouble),
                Standing::Holds => holding.push(trouble),
                Standing::Cleared(cause) => over.push((trouble, Some(cause))),
                Standing::Gone => over.push((trouble, None)),
            }
        }
        let latest = self.latest_beside(old.iter(), &jobs).await?;
        let (kept, outdated): (Vec<_>, Vec<_>) = old.into_iter().partition(|trouble| latest.contains(trouble));
        holding.extend(kept);
        over.extend(outdated.into_iter().map(|trouble| (trouble, None)));

        let mut has_changed = !over.is_empty();
        for trouble in holding.iter_mut().filter(|trouble| !trouble.told) {
            self.tell_if_due(trouble, &jobs)?;
            has_changed |= trouble.told;
        }
        // Where a line has more than a round takes, the old give way to the new.
        let wait = |trouble: &Trouble| match due.cut_lines.contains(&trouble.line) {
            true => REVIEW_AFTER.max((now - trouble.began_at) / 10),
            false => REVIEW_AFTER,
        };
        self.locked
            .save_troubles(&Vec::from_iter(holding.iter().map(|trouble| (trouble, now + wait(trouble)))))
            .await?;
        self.clear(over, &jobs).await?;
        Ok(has_changed && !due.cut_lines.is_empty())
    }

    async fn clear(&mut self, mut over: Vec<(Trouble, Option<&str>)>, jobs: &Jobs) -> Result<()> {
        self.locked.forget_troubles(&Vec::from_iter(over.iter().map(|(trouble, _)| trouble))).await?;
        over.retain(|(trouble, cause)| trouble.told && (cause.is_some() || self.route.pages()));
        if self.route.pages() {
            // PagerDuty has one alert for a job, which lasts as long as any of the job's troubles.
            let left = self.latest_beside(over.iter().map(|(trouble, _)| trouble), jobs).await?;
            let open: BTreeSet<_> =
                left.iter().filter(|left| left.told).map(|left| (&left.event, left.job())).collect();
            over.retain(|(trouble, _)| !open.contains(&(&trouble.event, trouble.job())));
        }
        for (trouble, cause) in over {
            let group = self.news_of(&trouble, Status::Resolved, cause.unwrap_or_default(), jobs.labels(&trouble));
            self.tell(Group { first_at: self.now, last_at: self.now, ..group }, &trouble.name)?;
        }
        Ok(())
    }

    fn tell_if_due(&mut self, trouble: &mut Trouble, jobs: &Jobs) -> Result<()> {
        let labels = jobs.labels(trouble);
        let scope = scope(trouble, &labels);
        trouble.told = trouble.raised && self.route.takes(scope) && !self.is_silenced(scope);
        if trouble.told {
            self.tell(self.news_of(trouble, Status::Firing, &trouble.detail, labels), &trouble.name)?;
        }
        Ok(())
    }

    fn news_of(&self, trouble: &Trouble, status: Status, detail: &str, labels: Labels) -> Group {
        let url = match &trouble.run_key {
            Some(key) => self.route.link(&["runs", key]),
            None => self.route.link(&["jobs", &trouble.line, &trouble.name]),
        };
        let example = Example { owner: labels.owner, url, ..Example::new(trouble.subject.clone(), detail.to_owned()) };
        let group = Group::of_one(event_of(trouble), status, &trouble.line, example, trouble.began_at);
        Group { count: trouble.occurrences.into(), ..group }
    }

    /// The latest that are stored for the same jobs and events: as many as it takes to raise one.
    async fn latest_beside<'t>(
        &mut self,
        troubles: impl Iterator<Item = &'t Trouble>,
        jobs: &Jobs,
    ) -> Result<Vec<Trouble>> {
        let wanted: BTreeSet<_> = troubles.map(|one| (one.event.as_str(), one.job(), jobs.threshold(one))).collect();
        Ok(self.locked.last_troubles(&Vec::from_iter(wanted)).await?)
    }

    /// By job, those with a later fire time than one of its troubles.
    async fn successes_after<'t>(
        &mut self,
        troubles: impl Iterator<Item = &'t Trouble>,
        among: usize,
    ) -> Result<HashMap<JobId, Vec<Success>>> {
        let mut firsts = BTreeMap::<JobId, Time>::new();
        for trouble in troubles {
            let after = trouble.fire_at + tickline_core::timetable::TICK;
            firsts.entry(trouble.job()).and_modify(|first| *first = after.min(*first)).or_insert(after);
        }
        let mut by_job = HashMap::<JobId, Vec<Success>>::new();
        for success in self.locked.successes(&Vec::from_iter(firsts), among, self.now).await? {
            by_job.entry(success.job.clone()).or_default().push(success);
        }
        Ok(by_job)
    }
}
