//! The gate: the one write that decides a race between a release and an edit.

use std::collections::{HashMap, HashSet};

use tickline_core::Time;
use tickline_core::gate::{self, Backlog, Facts, MAX_LEAD, Standing, Verdict};
use tickline_core::plan::JobRow;
use tickline_core::policy::{MISFIRE_AFTER, Policy};
use tickline_core::run::Run;
use tickline_core::timetable::Timetable;
use tickline_core::vocabulary::State;
use tickline_schemas::Delivery;

use crate::session::Session;
use crate::sql::sql;
use crate::table::calendars::Calendars;
use crate::table::jobs::Read;
use crate::table::lines::Line;
use crate::table::runs::{self, Batch, keys, names};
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

/// How the gate records a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    /// On each run's row.
    Usual,
    /// In one row for the batch, which [`Store::copy_pass`] must later copy to the runs.
    Flood,
}

impl Store {
    /// Moves runs from `sent` to `released` if their job still wants them. A record that is out of date, or that has
    /// passed before, changes nothing.
    pub async fn pass_gate(&self, line: &str, records: &[Delivery], traffic: Traffic, now: Time) -> Result<Gated> {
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
        let checks = Checks::read(&mut session, line, &runs.iter().collect::<Vec<_>>(), now).await?;
        let limits = session.limits(line).await?;
        let (mut released, mut stopped) = (Vec::new(), Vec::new());
        for mut run in runs {
            match checks.check(&mut run) {
                Verdict::Replan => {}
                Verdict::Stopped => stopped.push(run),
                Verdict::Pass
                    if checks.jobs.is_guarded(&run) || limits.iter().any(|limit| limit.covers(&run.handler)) =>
                {
                    run.wait(None, Some(run.release_at));
                    stopped.push(run);
                }
                Verdict::Pass => released.push(run),
            }
        }
        session.save_runs(&stopped).await?;
        // Other runs wait for one that settles, and read its row without a lock.
        let (in_bulk, singly): (Vec<&Run>, Vec<&Run>) =
            released.iter().partition(|run| traffic == Traffic::Flood && !run.settles);
        session.insert_pass(&in_bulk, now).await?;
        session.release_runs(&keys(singly), sql!("TRUE"), now).await?;
        session.commit().await?;
        let released = released.into_iter().map(|run| Delivery { key: run.key, delivery: run.delivery }).collect();
        Ok(Gated { released, stopped, tracked: checks.line.track_results })
    }

    /// Gives the caller more time to publish runs that it has released. Returns those that are still its own.
    pub async fn renew_release(&self, unpublished: &HashSet<Delivery>, now: Time) -> Result<HashSet<Delivery>> {
        let mut session = self.begin().await?;
        let mut batch = Batch::default();
        batch.lock(&mut session, &unpublished.iter().map(|run| run.key.as_str()).collect::<Vec<_>>()).await?;
        let mut kept = HashSet::new();
        for run in batch.runs_mut().filter(|run| run.state == State::Released) {
            if let Some(own) = unpublished.get(&Delivery { key: run.key.clone(), delivery: run.delivery }) {
                run.due_at = Some(now);
                kept.insert(own.clone());
            }
        }
        batch.save(&mut session).await?;
        session.commit().await?;
        Ok(kept)
    }

    /// Ends runs that Kafka has acknowledged, on a line that does not track results.
    pub async fn mark_delivered(&self, published: &[Delivery], now: Time) -> Result<Vec<Run>> {
        let mut session = self.begin().await?;
        let mut batch = Batch::default();
        batch.lock(&mut session, &published.iter().map(|run| run.key.as_str()).collect::<Vec<_>>()).await?;
        for Delivery { key, delivery } in published {
            if let Some(run) =
                batch.get_mut(key).filter(|run| run.state == State::Released && run.delivery == *delivery)
            {
                run.end(State::Delivered, None, now);
            }
        }
        let delivered = batch.save(&mut session).await?;
        session.commit().await?;
        Ok(delivered)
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
        let is_day_off = || {
            let timetable = Timetable::of(definition, self.calendars.of(definition));
            !timetable.is_ok_and(|timetable| timetable.is_working_at(run.fire_at))
        };
        let is_changed = *hash != run.definition_hash || (definition.calendar.is_some() && is_day_off());
        if run.follows_job() && is_changed { Standing::Changed } else { Standing::Current }
    }

    fn is_guarded(&self, run: &Run) -> bool {
        let policy = self.rows.get(&run.job.name).and_then(|(row, _)| Policy::of(&run.job.line, &row.definition).ok());
        policy.is_none_or(|policy| policy.is_guarded())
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
    pub(crate) async fn read(session: &mut Session, line: &str, runs: &[&Run], now: Time) -> Result<Self> {
        let jobs = CurrentJobs::read(session, line, runs).await?;
        let seen_until = session.progress(line).await?.seen_until;
        let may_pile_up = names(runs.iter().copied().filter(|run| run.stale_at.is_some()));
        let stalled_since = seen_until - MISFIRE_AFTER;
        let mut backlogs = HashMap::new();
        if !may_pile_up.is_empty() && !session.due_keys(line, State::Released, stalled_since, 1).await?.is_empty() {
            // An occurrence's first shard stands for it: later ones may simply be waiting their turn.
            let stalled = sql!(
                "state = 'released' AND (kind = 'job' OR (kind = 'shard' AND shard = 0)) AND due_at < {}",
                stalled_since
            );
            for run in session.open_runs::<Run>(runs::COLUMNS, line, &may_pile_up, stalled).await? {
                let worst = backlogs.entry(run.job.name.clone()).or_insert(Backlog::None);
                *worst = Backlog::of(&run, seen_until).max(*worst);
            }
        }
        Ok(Self { line: session.line(line).await?, seen_until, jobs, backlogs, now })
    }

    pub(crate) fn check(&self, run: &mut Run) -> Verdict {
        let backlog = self.backlogs.get(&run.job.name).copied().unwrap_or(Backlog::None);
        gate::check(
            run,
            Facts { standing: self.jobs.standing(run), line_paused: self.line.paused, backlog, now: self.now },
        )
    }
}
