//! What a PagerDuty route has yet to send. It has one row for each alert, however often that comes and goes.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use tickline_core::Time;

use super::LockedRoute;
use crate::Result;
use crate::db::{Raw, by_name, sql};

/// Without it, a route that PagerDuty refuses would keep a row for each job that has ever failed.
const KEEP_UNSENT: TimeDelta = TimeDelta::days(7);

/// One event for PagerDuty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    pub dedup_key: String,
    pub line: String,
    pub resolves: bool,
    /// The route's own JSON.
    pub news: String,
}

impl LockedRoute {
    /// A trigger takes the place of all that waits under its key. A resolve goes behind a trigger that waits.
    pub async fn queue_pages(&mut self, pages: &[Page], now: Time) -> Result<()> {
        for line in BTreeSet::from_iter(pages.iter().map(|page| page.line.as_str())) {
            let old = sql!("route = {} AND line = {} AND queued_at < {}", self.route, line, now - KEEP_UNSENT);
            let delete = Raw("DELETE FROM tickline_alert_pages WHERE");
            self.session.execute(sql!("{} {} ORDER BY queued_at LIMIT {}", delete, old, 2 * pages.len())).await?;
        }
        let row = |Page { dedup_key, line, resolves, news }: &Page| {
            let (firing, resolved) = ((!resolves).then_some(news), resolves.then_some(news));
            sql!("({},{},{},{},{},{})", self.route, dedup_key, line, firing, resolved, now)
        };
        let head = Raw("INSERT INTO tickline_alert_pages (route, dedup_key, line, firing, resolved, queued_at)");
        let tail = "ON DUPLICATE KEY UPDATE firing = COALESCE(VALUES(firing), firing), resolved = VALUES(resolved)";
        self.session.insert(head, pages.iter().map(row).collect(), Raw(tail)).await
    }

    /// Takes the oldest page of the next line that has one, so that one line's flood holds up no other.
    pub async fn take_page(&mut self, after_line: &str) -> Result<Option<Page>> {
        for lines in [sql!("line > {}", after_line), sql!("TRUE")] {
            let select = sql!(
                "SELECT dedup_key, line, firing, resolved FROM tickline_alert_pages FORCE INDEX (by_line) \
                 WHERE route = {} AND {} ORDER BY line, queued_at LIMIT 1",
                self.route,
                lines
            );
            let mut found: Vec<(String, String, Option<String>, Option<String>)> =
                self.session.map(select, by_name!(dedup_key, line, firing, resolved)).await?;
            let Some((dedup_key, line, firing, resolved)) = found.pop() else { continue };
            let change = match firing.is_some() && resolved.is_some() {
                true => Raw("UPDATE tickline_alert_pages SET firing = NULL"),
                false => Raw("DELETE FROM tickline_alert_pages"),
            };
            self.session.execute(sql!("{} WHERE route = {} AND dedup_key = {}", change, self.route, dedup_key)).await?;
            let resolves = firing.is_none();
            return Ok(firing.or(resolved).map(|news| Page { dedup_key, line, resolves, news }));
        }
        Ok(None)
    }
}
