//! What is wrong now. Each question reads an index's first entries or a small table, and locks nothing.

use chrono::TimeDelta;
use sqlx::FromRow;
use tickline_core::definition::Definition;
use tickline_core::vocabulary::State;
use tickline_core::{DRIFT_LIMIT_MS, Time};

use super::{LockedRoute, Shares};
use crate::Result;
use crate::db::{Builder, Clauses, by_name, list, no_zero_date, sql};
use crate::ledger::reads::backlog::{Backlog, Lack, UNSTARTED};

/// The most invalid jobs of one line that a route follows at once.
const MAX_INVALID_JOBS: usize = 20_000;
/// A late run is looked for among so many of a line's first in each state.
const SAMPLE: u32 = 500;
/// A service renews its note of a drift well within this time.
const DRIFT_NOTE_LIFE: TimeDelta = TimeDelta::seconds(30);
/// A calendar's users are looked for among so many of the jobs that name it.
const MAX_CALENDAR_USERS: usize = 5_000;

/// What routes and silences know a job by, beside its line and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, FromRow)]
pub struct Labels {
    pub owner: Option<String>,
    #[sqlx(try_from = "StoredTags")]
    pub tags: Vec<String>,
}

impl Labels {
    pub fn of(job: &Definition) -> Self {
        Self { owner: job.owner.clone(), tags: job.tag_list() }
    }
}

#[derive(sqlx::Type)]
#[sqlx(transparent)]
struct StoredTags(Option<String>);

impl From<StoredTags> for Vec<String> {
    fn from(tags: StoredTags) -> Self {
        Definition { tags: tags.0, ..Definition::default() }.tag_list()
    }
}

/// A calendar that is about to run out, or has.
#[derive(Clone, Debug)]
pub struct ExpiringCalendar {
    pub name: String,
    pub valid_until: String,
    /// Jobs that will need it after that day.
    pub users: Vec<CalendarUser>,
}

#[derive(Clone, Debug, FromRow)]
pub struct CalendarUser {
    pub line: String,
    pub name: String,
    #[sqlx(flatten)]
    pub labels: Labels,
}

/// One thing that is wrong.
#[derive(Clone, Debug, Default, PartialEq, Eq, FromRow)]
pub struct Finding {
    /// Empty for what belongs to no line.
    pub line: String,
    /// A job, a calendar or a host; empty for the line as a whole.
    pub subject: String,
    pub detail: String,
    /// Those of the job that it is about.
    #[sqlx(flatten)]
    pub labels: Labels,
    /// A run that shows it.
    #[sqlx(skip)]
    pub run_key: Option<String>,
}

impl Finding {
    fn of_line(line: &str, detail: String) -> Self {
        Self { line: line.to_owned(), detail, ..Self::default() }
    }
}

impl LockedRoute {
    /// Those of `lines` with a run that should have started before `before`, or a job that should have been planned.
    pub async fn overdue_lines(&mut self, lines: &[&str], before: Time) -> Result<Vec<Finding>> {
        let groups = self.session.occupied(&UNSTARTED, lines).await?;
        let overdue = |Backlog { line, lack, since, example_key, .. }| {
            let (what, remedy) = match lack {
                Lack::Release => ("been released", "check the dispatchers and Kafka"),
                Lack::Admission => ("been admitted", "check the dispatchers"),
                Lack::Worker => ("been started", "check the line's workers"),
                Lack::Handler => ("found a handler", "start a worker that has it"),
            };
            let detail = format!("runs due since {since} have not {what}; {remedy}. One is {example_key}");
            Finding { run_key: Some(example_key), ..Finding::of_line(&line, detail) }
        };
        let mut found: Vec<_> =
            self.session.backlogs(&groups, SAMPLE, before).await?.into_iter().map(overdue).collect();
        for (line, at) in self.next_scans(lines).await?.into_iter().filter(|(_, at)| *at < before) {
            found.push(Finding::of_line(
                &line,
                format!("a job has waited since {at} to be planned; check the scanners"),
            ));
        }
        Ok(found)
    }

    /// Those of `lines` that have work ahead and no worker online.
    pub async fn lines_without_workers(&mut self, lines: &[&str]) -> Result<Vec<Finding>> {
        let online = "SELECT DISTINCT line FROM tickline_heartbeats WHERE state = 'online'";
        let online: Vec<String> = self.session.values(online).await?;
        let bare: Vec<&str> = lines.iter().copied().filter(|line| !online.iter().any(|other| other == line)).collect();
        let ahead = [State::Sent, State::Released, State::Waiting, State::Retrying];
        let mut busy: Vec<String> =
            self.session.occupied(&ahead, &bare).await?.into_iter().map(|group| group.line).collect();
        busy.extend(self.next_scans(&bare).await?.into_iter().map(|(line, _)| line));
        Ok(busy.iter().map(|line| Finding::of_line(line, "it has work ahead; start a worker".into())).collect())
    }

    /// The invalid jobs of `lines` that are not paused.
    pub async fn invalid_jobs(&mut self, lines: &[&str]) -> Result<Shares<Finding>> {
        let select = |lines: &[&str]| {
            let mut select = Builder::new(
                "SELECT i.line, i.name AS subject, LEFT(COALESCE(j.error, ''), 300) AS detail, j.owner, j.tags \
                 FROM tickline_invalid_jobs i STRAIGHT_JOIN tickline_jobs j ON j.line = i.line AND j.name = i.name",
            );
            select.bind_list(" WHERE j.state = 'invalid' AND j.paused = 0 AND i.line IN ", lines);
            select.push(" ORDER BY i.line, i.name");
            select
        };
        self.session.in_shares(lines, MAX_INVALID_JOBS, select, |job: &Finding| &job.line).await
    }

    /// The hosts whose clock is off: those of the workers of `lines`, and with `services` those of the services.
    pub async fn drifting_clocks(&mut self, lines: &[&str], services: bool, now: Time) -> Result<Vec<Finding>> {
        let mut select = Builder::new("SELECT line, host, clock_offset_ms AS offset_ms FROM tickline_heartbeats");
        select
            .bind_list(" WHERE state IN ('online', 'draining') AND line IN ", lines)
            .bind(" AND clock_offset_ms NOT BETWEEN ", -DRIFT_LIMIT_MS)
            .bind(" AND ", DRIFT_LIMIT_MS)
            .bind(" UNION ALL SELECT '', host, offset_ms FROM tickline_clock_drifts WHERE ", services)
            .bind(" AND seen_at > ", now - DRIFT_NOTE_LIFE);
        let finding = |(line, subject, offset_ms): (String, String, i64)| {
            let way = if offset_ms > 0 { "ahead of" } else { "behind" };
            Finding {
                line,
                subject,
                detail: format!("{} ms {way} the database; check NTP on both", offset_ms.unsigned_abs()),
                ..Finding::default()
            }
        };
        Ok(self.session.map(select.build(), by_name!(line, host, offset_ms)).await?.into_iter().map(finding).collect())
    }

    /// The calendars whose last day is no later than that of `by`, with their users in `lines`, or in all lines.
    pub async fn expiring_calendars(&mut self, lines: Option<&[String]>, by: Time) -> Result<Vec<ExpiringCalendar>> {
        let select = sql!(
            "SELECT name, CAST(valid_until AS CHAR) AS last_day FROM tickline_calendars WHERE valid_until <= DATE({})",
            by
        );
        let calendars: Vec<(String, String)> = self.session.map(select, by_name!(name, last_day)).await?;
        let mut found = Vec::new();
        for (name, valid_until) in calendars {
            let select = sql!(
                "SELECT line, name, owner, tags FROM (SELECT line, name, owner, tags, paused, state, ends_at \
                 FROM tickline_jobs FORCE INDEX (by_calendar) WHERE calendar = {} AND {} LIMIT {}) j \
                 WHERE NOT paused AND state <> 'done' AND (ends_at IS NULL OR LEFT(ends_at, 10) > {}) ORDER BY line, name",
                name,
                lines.map_or(sql!("TRUE"), |lines| sql!("line IN {}", list(lines))),
                MAX_CALENDAR_USERS,
                valid_until
            );
            found.push(ExpiringCalendar { name, valid_until, users: self.session.all(select).await? });
        }
        Ok(found)
    }

    /// The silences that are in force.
    pub async fn silences(&mut self, now: Time) -> Result<Vec<crate::admin::Silence>> {
        self.session.silences_at(now).await
    }

    /// Those of `lines` that have a job to plan, with the earliest time.
    async fn next_scans(&mut self, lines: &[&str]) -> Result<Vec<(String, Time)>> {
        let mut select =
            Builder::new(format!("SELECT line, {} AS at FROM tickline_jobs", no_zero_date("MIN(scan_at)").0));
        select.bind_list(" WHERE line IN ", lines).push(" GROUP BY line HAVING at IS NOT NULL");
        self.session.map(select.build(), by_name!(line, at)).await
    }
}
