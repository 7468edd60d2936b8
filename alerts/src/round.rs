//! One route's round: gather the news, then send what is due.

use std::time::Duration;

use anyhow::{Context as _, Result};
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use tickline_core::Time;
use tickline_service::{Context, RepeatedTask};
use tickline_store::Line;
use tickline_store::alerts::{LockedRoute, Trouble};

use crate::desk::Desk;
use crate::news::{Event, Message};
use crate::outbox::Refusal;
use crate::recipients::{Outboxes, Parcel};
use crate::{Route, troubles};

pub(crate) const ROUND: Duration = Duration::from_secs(1);
pub(crate) const BUSY_PAUSE: Duration = Duration::from_millis(50);
const READ_EVERY: TimeDelta = TimeDelta::seconds(2);
const LOOK_EVERY: TimeDelta = TimeDelta::seconds(5);
/// A failure's time is taken before its transaction commits, so reads overlap: a little each time, and now and then
/// by more than a transaction lasts.
const OVERLAP: TimeDelta = TimeDelta::seconds(2);
const REREAD_EVERY: TimeDelta = TimeDelta::seconds(15);
const REREAD_OVERLAP: TimeDelta = TimeDelta::minutes(2);

/// What a route keeps in its row.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    /// What failed before the route existed is no news.
    born_at: Time,
    read_at: Time,
    reread_at: Time,
    looked_at: Time,
    reviewed_at: Time,
    /// The id of the last missed deadline that was read.
    last_miss: u64,
    /// Whose turn it last was at PagerDuty.
    last_paged_line: String,
    #[serde(flatten)]
    outboxes: Outboxes,
}

impl State {
    fn of(locked: &LockedRoute, now: Time) -> Result<Self> {
        if locked.state.is_empty() {
            return Ok(Self { born_at: now, read_at: now, reread_at: now, ..Self::default() });
        }
        serde_json::from_str(&locked.state).context("cannot read the route's row of tickline_alert_routes; delete it")
    }

    async fn commit(&self, locked: LockedRoute) -> Result<()> {
        Ok(locked.commit(&serde_json::to_string(self)?, self.outboxes.last_error().as_deref()).await?)
    }
}

pub(crate) struct Round {
    route: Route,
    /// What was sent and its fate, until MySQL has them.
    unrecorded: Option<(Parcel, Result<(), Refusal>)>,
}

impl RepeatedTask for Round {
    const WHAT: &'static str = "sending alerts";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        self.record(context).await?;
        let mut lines = context.store.lines().await?;
        lines.retain(|line| self.route.covers(&line.name));
        let Some(mut locked) = context.store.lock_route(&self.route.name).await? else { return Ok(ROUND) };
        let now = context.store.now();
        let mut state = State::of(&locked, now)?;
        let more = self.gather(&mut locked, &mut state, &lines, now).await?;
        if self.route.pages()
            && state.outboxes.shared.is_ready(now)
            && let Some(page) = locked.take_page(&state.last_paged_line).await?
        {
            let message = Message::new(vec![serde_json::from_str(&page.news)?], now);
            state.outboxes.shared.put(Message { dedup_key: Some(page.dedup_key), ..message });
            state.last_paged_line = page.line;
        }
        let parcel = state.outboxes.claim(context.store.now());
        state.commit(locked).await?;

        let mut pause = ROUND;
        if let Some(parcel) = parcel {
            pause = pause.min(self.route.every.to_std()?);
            let (route, message) = (self.route.name.as_str(), &parcel.message);
            let outcome = self.route.channel.send(message, &parcel.audience).await;
            match &outcome {
                Ok(()) => tracing::info!(route, id = message.id, "alert sent"),
                Err(refusal) => tracing::warn!(route, id = message.id, error = refusal.why, "alert not delivered"),
            }
            self.unrecorded = Some((parcel, outcome));
            self.record(context).await?;
        }
        Ok(if more { BUSY_PAUSE } else { pause })
    }
}

impl Round {
    pub(crate) fn new(route: Route) -> Self {
        Self { route, unrecorded: None }
    }

    /// Waits for the lock even while the process is stopping: an outcome that is left out means a second message.
    async fn record(&mut self, context: &Context) -> Result<()> {
        while let Some((parcel, outcome)) = &self.unrecorded {
            let Some(locked) = context.store.lock_route(&self.route.name).await? else {
                tokio::time::sleep(BUSY_PAUSE).await;
                continue;
            };
            let now = context.store.now();
            let mut state = State::of(&locked, now)?;
            if let Some(message) = state.outboxes.record(parcel, outcome, self.route.every, now) {
                let (id, summary) = (&message.id, crate::text::subject(&message));
                let error = outcome.as_ref().err().map(|refusal| refusal.why.as_str());
                tracing::error!(
                    route = self.route.name,
                    id,
                    summary,
                    error,
                    "giving an alert up after a day of refusals"
                );
            }
            state.commit(locked).await?;
            self.unrecorded = None;
        }
        Ok(())
    }

    /// Puts the news into the outbox, or into the queue of pages. Returns whether more is waiting.
    async fn gather(&self, locked: &mut LockedRoute, state: &mut State, lines: &[Line], now: Time) -> Result<bool> {
        let (reads, looks) = (now - state.read_at >= READ_EVERY, now - state.looked_at >= LOOK_EVERY);
        let reviews = now - state.reviewed_at >= READ_EVERY;
        if !(reads || looks || reviews) {
            return Ok(false);
        }
        let (new, mut more) = if reads { self.read(locked, state, lines, now).await? } else { Default::default() };
        let mut desk = Desk::open(&self.route, locked, &mut state.outboxes, now).await?;
        desk.take_up(new).await?;
        if reviews {
            let is_behind = desk.review().await?;
            state.reviewed_at = if is_behind { state.reviewed_at } else { now };
            more |= is_behind;
        }
        if looks {
            desk.look(lines).await?;
            state.looked_at = now;
        }
        desk.close().await.map(|()| more)
    }

    /// The failures and missed deadlines that are new to the route, and whether more are waiting.
    async fn read(
        &self,
        locked: &mut LockedRoute,
        state: &mut State,
        lines: &[Line],
        now: Time,
    ) -> Result<(Vec<Trouble>, bool)> {
        let rereads = now - state.reread_at >= REREAD_EVERY;
        let from = if rereads { state.reread_at - REREAD_OVERLAP } else { state.read_at - OVERLAP };
        let failures = match self.route.wants(Event::RunFailed) {
            true => locked.take_failures(&names(lines, |_| true), from, state.born_at, now).await?,
            false => Vec::new().into(),
        };
        let (mut new, more_misses) = locked.take_misses(&mut state.last_miss).await?;
        new.retain(|miss| miss.began_at >= state.born_at);
        new.extend(failures.rows.into_iter().map(troubles::of_failure));
        let more = more_misses || !failures.cut_lines.is_empty();
        if !more {
            state.read_at = now;
            state.reread_at = if rereads { now } else { state.reread_at };
        }
        Ok((new, more))
    }
}

pub(crate) fn names(lines: &[Line], keep: impl Fn(&Line) -> bool) -> Vec<&str> {
    lines.iter().filter(|line| keep(line)).map(|line| line.name.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_the_first_release_left_unsent_is_sent_as_it_was() {
        let message = serde_json::json!({"id": "msg_1", "at": "2026-01-01T00:00:00Z", "groups": [{
            "event": "run_failed", "status": "firing", "line": "a", "count": 2, "first_at": "2026-01-01T00:00:00Z",
            "last_at": "2026-01-01T00:00:00Z", "examples": [{"subject": "a/j@1", "detail": "timed_out"}],
        }]});
        let stored =
            serde_json::json!({"born_at": "2025-01-01T00:00:00Z", "outbox": {"sending": message, "failures": 3}});
        let mut state: State = serde_json::from_str(&stored.to_string()).unwrap();
        let parcel = state.outboxes.claim(state.born_at).unwrap();
        assert_eq!(serde_json::to_value(parcel.message).unwrap(), message);
    }
}
