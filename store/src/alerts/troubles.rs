//! The failed runs and missed deadlines that a route follows until they are cleared.

use std::collections::{BTreeSet, HashMap};

use chrono::TimeDelta;
use sqlx::FromRow;
use tickline_core::Time;
use tickline_core::definition::{Definition, JobId};
use tickline_core::run::Run;

use super::{LockedRoute, Shares, Success, any};
use crate::config::by_line;
use crate::config::jobs::Read;
use crate::db::{Builder, Clauses, Raw, Sql, sql, unions};
use crate::{BATCH_ROWS, Result};

/// The most troubles of one line that are reviewed at once.
const REVIEWS_AT_ONCE: usize = 200;
/// Runs go on ending during a round. Those with a fire time beyond this were skipped or cancelled ahead.
const ROUND_AT_MOST: TimeDelta = TimeDelta::seconds(5);

/// A failed run, or a missed deadline.
#[derive(Clone, Debug, Default, PartialEq, Eq, FromRow)]
pub struct Trouble {
    pub event: String,
    /// The key of its first occurrence, which may have no run.
    pub subject: String,
    pub line: String,
    pub name: String,
    /// The run that tells more.
    pub run_key: Option<String>,
    pub fire_at: Time,
    pub last_fire_at: Time,
    pub occurrences: u32,
    pub detail: String,
    /// When the run failed, or the last of the deadlines passed.
    pub began_at: Time,
    /// False for a failure that only counts towards `alert_after`.
    pub raised: bool,
    pub told: bool,
}

impl Trouble {
    pub fn job(&self) -> JobId {
        JobId::new(&self.line, &self.name)
    }
}

/// A job as it is, or as it last was.
#[derive(Clone, Debug, Default)]
pub struct KnownJob {
    pub definition: Definition,
    pub exists: bool,
}

impl LockedRoute {
    /// Leaves out the jobs of which nothing is left.
    pub async fn known_jobs(&mut self, jobs: &BTreeSet<JobId>) -> Result<HashMap<JobId, KnownJob>> {
        let mut known = HashMap::new();
        for (line, mut names) in by_line(jobs) {
            for row in self.session.jobs(line, &names, Read::Timing).await? {
                known.insert(row.id, KnownJob { definition: row.definition, exists: true });
            }
            names.retain(|name| !known.contains_key(&JobId::new(line, name)));
            for (name, last) in self.session.last_versions(line, &names, false).await? {
                known.insert(JobId::new(line, &name), KnownJob { definition: last.definition, exists: false });
            }
        }
        Ok(known)
    }

    /// What is raised or told stays so.
    pub async fn save_troubles(&mut self, troubles: &[(&Trouble, Time)]) -> Result<()> {
        let row = |(t, review_at): &(&Trouble, Time)| {
            let names = sql!("{},{},{},{},{},{}", self.route, t.event, t.subject, t.line, t.name, t.run_key);
            let times = sql!("{},{},{},{}", t.fire_at, t.last_fire_at, t.began_at, review_at);
            sql!("({},{},{},{},{},{})", names, times, t.occurrences, t.detail, t.raised, t.told)
        };
        let head = Raw("INSERT INTO tickline_alert_troubles (route, event, subject, line, name, run_key, fire_at, \
            last_fire_at, began_at, review_at, occurrences, detail, raised, told)");
        let tail = Raw("ON DUPLICATE KEY UPDATE began_at = VALUES(began_at), review_at = VALUES(review_at), \
            detail = VALUES(detail), raised = raised OR VALUES(raised), told = told OR VALUES(told)");
        self.session.insert(head, troubles.iter().map(row).collect(), tail).await
    }

    pub async fn forget_troubles(&mut self, troubles: &[&Trouble]) -> Result<()> {
        for batch in troubles.chunks(BATCH_ROWS) {
            let those = any(batch.iter().map(|t| sql!("(event = {} AND subject = {})", t.event, t.subject)));
            let from = Raw("tickline_alert_troubles t FORCE INDEX (PRIMARY)");
            self.session.execute(sql!("DELETE t FROM {} WHERE route = {} AND {}", from, self.route, those)).await?;
        }
        Ok(())
    }

    /// Those that have waited longest, line by line.
    pub async fn troubles_to_review(&mut self, now: Time) -> Result<Shares<Trouble>> {
        let lines = sql!("SELECT line FROM tickline_alert_troubles WHERE route = {} GROUP BY route, line", self.route);
        let lines: Vec<String> = self.session.values(lines).await?;
        let select = |lines: &[&str]| {
            let mut select = Builder::new("SELECT * FROM tickline_alert_troubles FORCE INDEX (by_review)");
            select.bind(" WHERE route = ", &self.route).bind_list(" AND line IN ", lines);
            select.bind(" AND review_at <= ", now).push(" ORDER BY line, review_at");
            select
        };
        let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
        self.session.in_shares(&lines, REVIEWS_AT_ONCE, select, |trouble: &Trouble| &trouble.line).await
    }

    /// For each event and job, so many of the latest troubles that are told, and as many of the others.
    pub async fn last_troubles(&mut self, wanted: &[(&str, JobId, usize)]) -> Result<Vec<Trouble>> {
        let selects = |(event, job, most): &(&str, JobId, usize)| -> [Sql; 2] {
            [true, false].map(|told| {
                sql!(
                    "SELECT * FROM tickline_alert_troubles FORCE INDEX (by_job) WHERE route = {} AND event = {} \
                     AND line = {} AND name = {} AND told = {} ORDER BY began_at DESC LIMIT {}",
                    self.route,
                    event,
                    job.line,
                    job.name,
                    told,
                    most
                )
            })
        };
        let mut found = Vec::new();
        for statement in unions(wanted.iter().flat_map(selects)) {
            found.append(&mut self.session.all(statement).await?);
        }
        Ok(found)
    }

    /// For each job, the successes among so many of its last ended runs that have the given fire time or a later one.
    pub async fn successes(&mut self, jobs: &[(JobId, Time)], among: usize, now: Time) -> Result<Vec<Success>> {
        self.session.successes(jobs, among, now + ROUND_AT_MOST).await
    }

    /// For each trouble, the runs of its occurrences, reruns included, and whether each is discarded.
    pub async fn runs_in_trouble(&mut self, troubles: &[Trouble]) -> Result<Vec<Vec<(Run, bool)>>> {
        self.session.runs_in_trouble(troubles).await
    }
}
