//! What will fire next, among any number of jobs.
//!
//! Each job's own timetable gives its times. The scanner's columns only tell which jobs need not be read.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use tickline_core::definition::JobId;
use tickline_core::plan::JobRow;
use tickline_core::policy::Policy;
use tickline_core::selection::{Agenda, PlainSchedule, Selection};
use tickline_core::timetable::Timetable;
use tickline_core::{Time, check};
use utoipa::ToSchema;

use super::Slice;
use super::jobs::search::{Condition, all_of, behind, job_condition};
use crate::config::by_line;
use crate::config::jobs::Read;
use crate::db::{Named, Raw, Session, Sql, list, sql};
use crate::{Result, Store};

/// Planning leaves no job's `scan_at` further behind its next fire time than this.
const SCANNED_WITHIN: TimeDelta = TimeDelta::seconds(50);
/// An edit that has only just been made may bear a time a little ahead of this process's estimate.
const CLOCK_SLACK: TimeDelta = TimeDelta::milliseconds(250);
/// A busy installation fills a page from this much time, so that is tried first.
const FIRST_LOOK: TimeDelta = TimeDelta::minutes(1);
/// Beyond this many jobs, reading the table in order is quicker than looking each one up from `by_scan`.
pub(super) const MOST_LOOKUPS: usize = 30_000;
const CANDIDATES_AT_ONCE: usize = 2_000;
const ROWS_AT_ONCE: usize = 200;
const MOST_SCHEDULES_LEFT_OUT: usize = 8;

/// An occurrence that is going to fire.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Upcoming {
    /// Its run may start later, by the job's jitter or for its parents.
    pub fire_at: DateTime<Utc>,
    /// The key that its run will have.
    pub key: String,
    pub line: String,
    pub name: String,
    pub handler: String,
    /// Null for a one-shot.
    pub schedule: Option<String>,
    pub timezone: String,
    pub owner: Option<String>,
    pub tags: Option<Vec<String>>,
}

impl Upcoming {
    fn of(JobRow { id, definition, .. }: &JobRow, fire_at: Time) -> Self {
        Self {
            fire_at,
            key: id.key(fire_at),
            line: id.line.clone(),
            name: id.name.clone(),
            handler: definition.handler.clone(),
            schedule: definition.schedule.clone(),
            timezone: definition.timezone.clone().unwrap_or_else(|| "UTC".to_owned()),
            owner: definition.owner.clone(),
            tags: definition.tags.as_ref().map(|_| definition.tag_list()),
        }
    }
}

impl Store {
    /// The occurrences from `now` to `until`: by time, then by line and name.
    pub async fn upcoming(
        &self,
        selection: &Selection,
        until: Time,
        after: Option<(Time, JobId)>,
        limit: usize,
        now: Time,
    ) -> Result<Slice<Upcoming, (Time, JobId)>> {
        let with_edited_calendars = self.jobs_with_edited_calendars().await?;
        let mut session = self.session().await?;
        let paused: Vec<String> = session.values("SELECT line FROM tickline_lines WHERE paused").await?;
        let mut lines = match &selection.lines {
            Some(lines) => lines.clone(),
            None => session.lines_with_jobs().await?,
        };
        lines.retain(|line| !paused.contains(line));
        let mut condition = job_condition(&Selection { lines: Some(lines), ..selection.clone() });
        condition.push(sql!(" AND NOT paused"));
        let agenda = Agenda::new(now, until, after, limit + 1);
        let mut search = Search { session, condition, agenda, now };

        for (line, names) in by_line(&with_edited_calendars) {
            let these = sql!("line = {} AND name IN {} AND {}", line, list(names), search.condition.whole());
            let jobs = search.session.job_ids(sql!("SELECT line, name FROM tickline_jobs WHERE {}", these)).await?;
            search.offer(jobs.into_iter().map(|job| (now, job)).collect()).await?;
        }
        let soon = until.min(search.agenda.start() + FIRST_LOOK);
        let mut is_complete = search.look_up(soon).await?;
        if is_complete && search.end() > soon {
            is_complete = search.look_up(search.end()).await?;
        }
        if !is_complete {
            search.read_table().await?;
        }

        let Search { mut session, agenda, .. } = search;
        let page = Slice::of(agenda.into_entries(), limit, Clone::clone);
        let mut rows = HashMap::new();
        for (line, names) in by_line(page.items.iter().map(|(_, job)| job)) {
            rows.extend(session.jobs(line, &names, Read::Timing).await?.into_iter().map(|row| (row.id.clone(), row)));
        }
        let items = page.items.iter().filter_map(|(at, job)| Some(Upcoming::of(rows.get(job)?, *at))).collect();
        Ok(Slice { items, next: page.next })
    }
}

/// A job, behind a time before which it does not fire.
type Candidate = (Time, JobId);

struct Search {
    session: Session,
    condition: Condition,
    agenda: Agenda,
    now: Time,
}

impl Search {
    /// The latest fire time that could still be on the page.
    fn end(&self) -> Time {
        self.agenda.end_for(&JobId::default())
    }

    /// Offers all jobs that may fire by `end`, unless there are too many to look up. Returns whether it did.
    async fn look_up(&mut self, end: Time) -> Result<bool> {
        let count = sql!(
            "SELECT 1 FROM tickline_jobs FORCE INDEX (by_scan) WHERE {} AND {} LIMIT 1 OFFSET {}",
            self.condition.range,
            is_scanned_by(end),
            MOST_LOOKUPS
        );
        if self.session.value::<bool>(count).await?.is_some() {
            return Ok(false);
        }
        let candidates = self.candidates(Raw("by_scan"), end, sql!("")).await?;
        self.offer(candidates).await.map(|()| true)
    }

    /// Reads the table once. As the page fills, each statement asks for less.
    async fn read_table(&mut self) -> Result<()> {
        let mut after: Option<JobId> = None;
        loop {
            let end = after.as_ref().map_or(self.end(), |job| self.agenda.end_for(job));
            // The rows of jobs that wait for the scanner give no time. Many such jobs share few schedules.
            let later = self.agenda.schedules_after(end, MOST_SCHEDULES_LEFT_OUT);
            let rest = sql!(
                "AND {} AND {} ORDER BY line, name LIMIT {}",
                behind(after.as_ref()),
                all_of(later.into_iter().map(|schedule| Some(lacks(schedule)))),
                CANDIDATES_AT_ONCE
            );
            let candidates = self.candidates(Raw("PRIMARY"), end, rest).await?;
            after = candidates.get(CANDIDATES_AT_ONCE - 1).map(|(_, job)| job.clone());
            self.offer(candidates).await?;
            if after.is_none() {
                return Ok(());
            }
        }
    }

    /// The jobs that may fire by `end`. `next_fire_at` says nothing of a job that has been edited since it was planned.
    async fn candidates(&mut self, index: Raw, end: Time, rest: Sql) -> Result<Vec<Candidate>> {
        let (now, start, last) = (self.now + CLOCK_SLACK, self.agenda.start(), check::last_timestamp());
        let select = sql!(
            "SELECT line, name, CAST(GREATEST(CAST({} AS DATETIME(3)), COALESCE(run_at, \
               TIMESTAMP '1970-01-01 00:00:00' + INTERVAL run_at_ms * 1000 MICROSECOND, \
               IF(scan_at > {}, next_fire_at, NULL), CAST({} AS DATETIME(3)))) AS DATETIME(3)) AS earliest \
             FROM tickline_jobs FORCE INDEX ({}) \
             WHERE (next_fire_at <= {} OR next_fire_at IS NULL OR scan_at <= {}) \
             AND (schedule IS NOT NULL OR run_at BETWEEN {} AND {} OR run_at_ms BETWEEN {} AND {}) AND {} AND {} {}",
            start,
            now,
            start,
            index,
            end.min(last),
            now,
            start.min(last),
            end.min(last),
            start.timestamp_millis(),
            end.timestamp_millis(),
            self.condition.whole(),
            is_scanned_by(end),
            rest
        );
        self.session.map(select, |row| Ok((row.named("earliest")?, row.job_id()?))).await
    }

    /// Reads the jobs, the earliest first, for as long as they could be on the page.
    async fn offer(&mut self, mut candidates: Vec<Candidate>) -> Result<()> {
        candidates.sort_unstable();
        for candidates in candidates.chunks(ROWS_AT_ONCE) {
            let wanted = candidates.iter().filter(|(earliest, job)| *earliest <= self.agenda.end_for(job));
            for (line, names) in by_line(wanted.map(|(_, job)| job).collect::<Vec<_>>()) {
                let rows = self.session.jobs(line, &names, Read::Timing).await?;
                let calendars = self.session.calendars_of(&rows).await?;
                let times = self.agenda.start()..=self.end();
                let ended = self.session.ended_ahead(line, &names, times).await?;
                for row in rows.iter().filter(|row| Policy::of(line, &row.definition).is_ok()) {
                    if let Ok(timetable) = Timetable::of(&row.definition, calendars.of(&row.definition)) {
                        self.agenda.offer(row, &timetable, |at| ended.contains(&row.id.key(at)));
                    }
                }
            }
        }
        Ok(())
    }
}

/// Holds for each job that fires by `end`. A job that is done or invalid has no `scan_at`.
pub(super) fn is_scanned_by(end: Time) -> Sql {
    sql!("scan_at <= {}", (end + SCANNED_WITHIN).min(check::last_timestamp()))
}

fn lacks(PlainSchedule { schedule, timezone, dialect }: &PlainSchedule) -> Sql {
    sql!(
        "NOT (schedule <=> {} AND timezone = {} AND dialect <=> {} AND calendar IS NULL AND starts_at IS NULL)",
        schedule,
        timezone.as_deref().unwrap_or("UTC"),
        dialect
    )
}
