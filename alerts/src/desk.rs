//! What the parts of one round share: the route, its transaction, the silences, and the news so far.

use anyhow::Result;
use tickline_core::Time;
use tickline_store::admin::Silence;
use tickline_store::alerts::{LockedRoute, Page};

use crate::news::{Event, Group, Status};
use crate::recipients::Outboxes;
use crate::scope::Scope;
use crate::{Route, pagerduty};

pub(crate) struct Desk<'a> {
    pub(crate) route: &'a Route,
    pub(crate) locked: &'a mut LockedRoute,
    pub(crate) now: Time,
    outboxes: &'a mut Outboxes,
    silences: Vec<Silence>,
    pages: Vec<Page>,
}

impl<'a> Desk<'a> {
    pub(crate) async fn open(
        route: &'a Route,
        locked: &'a mut LockedRoute,
        outboxes: &'a mut Outboxes,
        now: Time,
    ) -> Result<Self> {
        Ok(Self { silences: locked.silences(now).await?, route, locked, now, outboxes, pages: Vec::new() })
    }

    pub(crate) fn is_silenced(&self, scope: Scope) -> bool {
        self.silences.iter().any(|silence| scope.is_silenced_by(silence))
    }

    /// `about` is the job, the calendar or the host, or empty for a line. PagerDuty has one alert for each.
    pub(crate) fn tell(&mut self, group: Group, about: &str) -> Result<()> {
        if !self.route.pages() {
            self.outboxes.add(group, self.now);
            return Ok(());
        }
        let (line, event): (String, Event) = (group.line.clone().unwrap_or_default(), group.event);
        self.pages.push(Page {
            dedup_key: pagerduty::dedup_key(&self.route.name, event, &line, about),
            line,
            resolves: group.status == Status::Resolved,
            news: serde_json::to_string(&group)?,
        });
        Ok(())
    }

    pub(crate) async fn close(self) -> Result<()> {
        Ok(self.locked.queue_pages(&self.pages, self.now).await?)
    }
}
