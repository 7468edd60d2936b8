//! Chooses the waiting runs that there is room for, without locking any.

use tickline_core::admission::Admission;
use tickline_core::fleet::{Fleet, Need};
use tickline_core::limit::{ALL_TENANTS, Allowance};
use tickline_core::queue::{Entry, Page, Source, Turns};
use tickline_core::vocabulary::{Queue, Word};

use crate::db::Session;
use crate::{BATCH_ROWS, Error, Result};

/// The keys of a batch of them. It takes no room: admission does, once it has locked and checked them.
pub(super) async fn choose(
    session: &mut Session,
    line: &str,
    admission: &mut Admission,
    turns: &mut Turns,
) -> Result<Vec<String>> {
    let allowance = &mut admission.allowance;
    if !admission.fleet.has_any_room() || !allowance.has_room("", ALL_TENANTS) {
        return Ok(Vec::new());
    }
    let names = |handler| Queue::ALL.iter().map(move |&queue| Need { handler, queue }.name(None));
    let closed = allowance.exhausted().take(BATCH_ROWS / Queue::ALL.len()).flat_map(names).collect();
    let mut queues = Queues { session, line, closed, allowance, fleet: admission.fleet.clone() };
    let chosen = turns.choose(&mut queues, BATCH_ROWS).await?;
    admission.allowance.give_back();
    Ok(chosen.into_iter().map(|entry| entry.key).collect())
}

struct Queues<'a> {
    session: &'a mut Session,
    line: &'a str,
    closed: Vec<String>,
    allowance: &'a mut Allowance,
    fleet: Fleet,
}

/// A queue whose name says no need is the first release's. Its runs are always taken, and so filed anew.
impl Source for Queues<'_> {
    type Error = Error;

    async fn read(&mut self, page: Page<'_>, limit: usize) -> Result<Vec<Entry>> {
        let has_new_tenants = !matches!(page, Page::After(_));
        let entries = self.session.queue_page(self.line, page, &self.closed, limit).await?;
        if has_new_tenants {
            let tenants = entries.iter().map(|entry| entry.tenant).collect();
            self.session.learn_tenants(self.line, self.allowance, tenants).await?;
        }
        Ok(entries)
    }

    fn has_room(&self, queue: &str) -> bool {
        Need::parse(queue).is_none_or(|need| {
            // Runs whose handler has gone are taken too, so that their wait for it gets its end.
            let is_forsaken = || self.fleet.lacks(need) && queue == need.name(None);
            self.allowance.has_room(need.handler, ALL_TENANTS)
                && (self.fleet.has_room(need, self.allowance.covers(need.handler)) || is_forsaken())
        })
    }

    fn take(&mut self, entry: &Entry) -> bool {
        let Some(need) = Need::parse(&entry.queue) else { return true };
        let has_room = self.allowance.has_room(need.handler, entry.tenant);
        if has_room {
            self.allowance.take(need.handler, entry.tenant);
            self.fleet.place(need, self.allowance.covers(need.handler), None);
        }
        has_room
    }
}
