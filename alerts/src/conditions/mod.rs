//! Conditions: what is wrong for a time, is told when it begins, and is told again when it is over.

mod rules;

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use chrono::TimeDelta;
use tickline_core::definition::JobId;
use tickline_store::Line;
use tickline_store::alerts::{CalendarUser, Finding, Shares};

use self::rules::{Patience, compare};
use crate::desk::Desk;
use crate::news::{Event, Example, Group, Status};
use crate::round::names;
use crate::scope::Scope;

const EVENTS: [Event; 5] =
    [Event::NoWorker, Event::RunOverdue, Event::JobInvalid, Event::CalendarExpiring, Event::ClockDrift];
/// A condition must be seen twice, to begin and to end.
const CONFIRM: TimeDelta = TimeDelta::seconds(4);
const CALENDAR_WARNING: TimeDelta = TimeDelta::days(30);

fn scope(event: Event, finding: &Finding) -> Scope<'_> {
    let job = (event == Event::JobInvalid).then_some(finding.subject.as_str());
    Scope { event, line: &finding.line, job, labels: &finding.labels }
}

impl Desk<'_> {
    /// `lines` are those that the route covers.
    pub(crate) async fn look(&mut self, lines: &[Line]) -> Result<()> {
        let (route, now) = (self.route, self.now);
        for event in EVENTS {
            if !route.wants(event) {
                // It may have once. Nothing would clear those, and they have not recovered for that.
                let left = self.locked.conditions(event.name()).await?;
                self.locked.save_conditions(event.name(), &[], &left).await?;
                continue;
            }
            let (found, silenced) = match event {
                Event::CalendarExpiring => self.expiring_calendars().await?,
                _ => self.find(event, lines).await?,
            };
            let patience =
                Patience { raise: if event == Event::NoWorker { route.after } else { CONFIRM }, clear: CONFIRM };
            let is_silenced = |finding: &Finding| silenced.contains(&(finding.line.clone(), finding.subject.clone()));
            let changes = compare(self.locked.conditions(event.name()).await?, found, patience, is_silenced, now);
            self.locked.save_conditions(event.name(), &changes.changed, &changes.over).await?;
            self.tell_of(event, changes.news).await?;
        }
        Ok(())
    }

    /// What is wrong, and the line and subject of each finding that is silenced.
    async fn find(&mut self, event: Event, lines: &[Line]) -> Result<(Shares<Finding>, HashSet<(String, String)>)> {
        let (route, locked, now) = (self.route, &mut *self.locked, self.now);
        let mut found: Shares<Finding> = match event {
            Event::NoWorker => {
                locked.lines_without_workers(&names(lines, |l| !l.paused && l.track_results)).await?.into()
            }
            Event::RunOverdue => locked.overdue_lines(&names(lines, |l| !l.paused), now - route.after).await?.into(),
            Event::JobInvalid => locked.invalid_jobs(&names(lines, |_| true)).await?,
            _ => locked.drifting_clocks(&names(lines, |_| true), route.covers_all(), now).await?.into(),
        };
        found.rows.retain(|finding| route.takes(scope(event, finding)));
        let silenced = found.rows.iter().filter(|finding| self.is_silenced(scope(event, finding)));
        let silenced = silenced.map(|finding| (finding.line.clone(), finding.subject.clone())).collect();
        Ok((found, silenced))
    }

    /// As [`Self::find`]. A calendar belongs to no line, so routes and silences go by the jobs that use it.
    async fn expiring_calendars(&mut self) -> Result<(Shares<Finding>, HashSet<(String, String)>)> {
        fn of(job: &CalendarUser) -> Scope<'_> {
            Scope { event: Event::CalendarExpiring, line: &job.line, job: Some(&job.name), labels: &job.labels }
        }
        let (mut found, mut silenced) = (Vec::new(), HashSet::new());
        for calendar in self.locked.expiring_calendars(self.route.lines.as_deref(), self.now + CALENDAR_WARNING).await?
        {
            let users = calendar.users.iter().filter(|job| self.route.takes(of(job)));
            let Some(job) = users.min_by_key(|job| self.is_silenced(of(job))) else { continue };
            silenced.extend(self.is_silenced(of(job)).then(|| (String::new(), calendar.name.clone())));
            let detail = format!(
                "its last day is {}, and jobs such as {}/{} stop after that; add the coming holidays and extend valid_until",
                calendar.valid_until, job.line, job.name
            );
            found.push(Finding { subject: calendar.name, detail, labels: job.labels.clone(), ..Finding::default() });
        }
        Ok((found.into(), silenced))
    }

    async fn tell_of(&mut self, event: Event, mut news: Vec<(Status, Finding)>) -> Result<()> {
        // A line that was taken off the route has not recovered for that.
        news.retain(|(_, finding)| event == Event::CalendarExpiring || self.route.covers(&finding.line));
        let job_of = |finding: &Finding| scope(event, finding).job.map(|name| JobId::new(&finding.line, name));
        let jobs: BTreeSet<JobId> = news.iter().filter_map(|(_, finding)| job_of(finding)).collect();
        let jobs = self.locked.known_jobs(&jobs).await?;
        for (status, finding) in news {
            let job = job_of(&finding);
            let url = match (&finding.run_key, &job) {
                (Some(key), _) => self.route.link(&["runs", key]),
                (_, Some(job)) => self.route.link(&["jobs", &job.line, &job.name]),
                _ => None,
            };
            let owner = finding.labels.owner.or_else(|| jobs.get(&job?)?.definition.owner.clone());
            let example = Example { owner, url, ..Example::new(finding.subject.clone(), finding.detail) };
            self.tell(Group::of_one(event, status, &finding.line, example, self.now), &finding.subject)?;
        }
        Ok(())
    }
}
