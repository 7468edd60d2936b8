//! The gate: the one write that decides a race between a release and an edit.

use std::collections::{HashMap, HashSet};

use tickline_core::gate::{self, Backlog, Facts, MAX_LEAD, Room, Standing, Verdict};
use tickline_core::plan::JobRow;
use tickline_core::policy::MISFIRE_AFTER;
use tickline_core::run::Run;
use tickline_core::vocabulary::{Reason, State};
use tickline_core::{Time, attempt};
use tickline_schemas::Delivery;

use crate::config::calendars::Calendars;
use crate::config::jobs::Read;
use crate::config::lines::Line;
use crate::db::Session;
use crate::ledger::{Filter, Traffic, names};
use crate::{Result, Store};

/// What the gate made of a batch.
#[derive(Debug, Default)]
pub struct Gated {
    /// The runs that the caller, and nobody else, must now publish, each at its time.
    pub released: Vec<Delivery>,
    /// Runs that ended here, or were left to admission.
    pub stopped: Vec<Run>,
    /// False when the caller must report the released runs as delivered.
    pub tracked: bool,
}

impl Store {
    /// Moves runs from `sent` to `released` if their job still wants them. A record that is out of date, or that has
    /// come before, changes nothing.
    pub async fn release_at_gate(
        &self,
        line: &str,
        records: &[Delivery],
        traffic: Traffic,
        now: Time,
    ) -> Result<Gated> {
        let offered: HashSet<(&str, u32)> = records.iter().map(|r| (r.key.as_str(), r.delivery)).collect();
        let mut session = self.begin().await?;
        let mut runs = session.lock_runs(&records.iter().map(|record| record.key.as_str()).collect::<Vec<_>>()).await?;
        runs.retain(|run| {
            let is_due = run.release_at <= now + MAX_LEAD;
            run.state == State::Sent
                && is_due
                && run.job.line == line
                && offered.contains(&(run.key.as_str(), run.delivery))
        });
        let settings = session.line(line).await?;
        let checks = Checks::read(&mut session, settings, &runs.iter().collect::<Vec<_>>(), now).await?;
        let (limits, fleet) = (session.limits(line).await?, session.fleet(&checks.line, now).await?);
        let (tracks_results, is_heavy) = (checks.line.track_results, traffic == Traffic::Heavy);
        let room = Room { limits: &limits, fleet: &fleet, tracks_results, is_heavy };
        let (mut released, mut stopped) = (Vec::new(), Vec::new());
        for mut run in runs {
            let job = checks.jobs.rows.get(&run.job.name).map(|(job, _)| &job.definition);
            let facts = checks.facts(&run);
            match gate::check(&mut run, facts) {
                Verdict::Replan => {}
                Verdict::Stopped => stopped.push(run),
                Verdict::Go if gate::holds_back(&mut run, job, &room, now) => stopped.push(run),
                Verdict::Go => released.push(run),
            }
        }
        session.save_runs(&stopped).await?;
        session.release_runs(&released, traffic, now).await?;
        session.commit().await?;
        let released = released.iter().map(Run::as_delivery).collect();
        Ok(Gated { released, stopped, tracked: checks.line.track_results })
    }

    /// Gives the caller more time to publish runs that it has released. Returns those that are still its own.
    pub async fn renew_release(&self, unpublished: &HashSet<Delivery>, now: Time) -> Result<HashSet<Delivery>> {
        let mut kept = HashSet::new();
        let renew = |run: &mut Run| {
            run.due_at = Some(now);
            kept.insert(run.as_delivery());
        };
        self.change_released(unpublished, renew).await.map(|_| kept)
    }

    /// Ends runs that Kafka has acknowledged, on a line that does not track results.
    pub async fn mark_delivered(&self, published: &[Delivery], now: Time) -> Result<Vec<Run>> {
        self.change_released(&published.iter().cloned().collect(), |run| run.end(State::Delivered, None, now)).await
    }

    /// Takes back runs that the caller released, and that no broker accepted.
    pub async fn take_back_unsent(&self, unsent: &[Delivery], now: Time) -> Result<Vec<Run>> {
        let take_back = |run: &mut Run| drop(attempt::take_back(run, Reason::LostInTransit, now));
        self.change_released(&unsent.iter().cloned().collect(), take_back).await
    }

    async fn change_released(&self, deliveries: &HashSet<Delivery>, change: impl FnMut(&mut Run)) -> Result<Vec<Run>> {
        let mut session = self.begin().await?;
        let keys: Vec<&str> = deliveries.iter().map(|delivery| delivery.key.as_str()).collect();
        let is_own = |run: &Run| run.state == State::Released && deliveries.contains(&run.as_delivery());
        let changed = session.change_runs(&keys, is_own, change).await?;
        session.commit().await.map(|()| changed)
    }
}

/// The rows of some runs' jobs as they are now, read without locks.
pub(crate) struct CurrentJobs {
    rows: HashMap<String, (JobRow, u64)>,
    calendars: Calendars,
}

impl CurrentJobs {
    pub(crate) async fn read(session: &mut Session, line: &str, runs: &[&Run]) -> Result<Self> {
        // Only a run that follows its job is compared with it, which takes the payload.
        let (following, others): (Vec<&Run>, Vec<&Run>) = runs.iter().partition(|run| run.follows_job());
        let mut rows = session.jobs(line, &names(others), Read::Timing).await?;
        rows.append(&mut session.jobs(line, &names(following), Read::Whole).await?);
        let calendars = session.calendars_of(&rows).await?;
        let hashed = |row: JobRow| {
            let hash = row.definition.hash(&row.id);
            (row.id.name.clone(), (row, hash))
        };
        Ok(Self { rows: rows.into_iter().map(hashed).collect(), calendars })
    }

    pub(crate) fn standing(&self, run: &Run) -> Standing {
        let Some((JobRow { definition, .. }, hash)) = self.rows.get(&run.job.name) else { return Standing::Gone };
        Standing::of(run, definition, *hash, self.calendars.of(definition))
    }
}

/// What [`gate::check`] needs for a batch of one line's runs.
pub(crate) struct Checks {
    pub(crate) line: Line,
    pub(crate) seen_until: Time,
    jobs: CurrentJobs,
    backlogs: HashMap<String, Backlog>,
    now: Time,
}

impl Checks {
    pub(crate) async fn read(session: &mut Session, settings: Line, runs: &[&Run], now: Time) -> Result<Self> {
        let line = settings.name.as_str();
        let jobs = CurrentJobs::read(session, line, runs).await?;
        let seen_until = session.progress(line).await?.seen_until;
        let may_pile_up = names(runs.iter().copied().filter(|run| run.stale_at.is_some()));
        let stalled_since = seen_until - MISFIRE_AFTER;
        let mut backlogs = HashMap::new();
        if !may_pile_up.is_empty() && !session.due_keys(line, State::Released, stalled_since, 1).await?.is_empty() {
            for run in session.open_runs(line, &may_pile_up, Filter::UnclaimedSince(stalled_since)).await? {
                let worst = backlogs.entry(run.job.name.clone()).or_insert(Backlog::None);
                *worst = Backlog::of(&run, seen_until).max(*worst);
            }
        }
        Ok(Self { line: settings, seen_until, jobs, backlogs, now })
    }

    pub(crate) fn facts(&self, run: &Run) -> Facts {
        let backlog = self.backlogs.get(&run.job.name).copied().unwrap_or(Backlog::None);
        Facts { standing: self.jobs.standing(run), line_paused: self.line.paused, backlog, now: self.now }
    }
}
