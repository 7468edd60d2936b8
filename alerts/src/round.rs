//! One route's round: gather the news, then send what is due.

use std::time::Duration;

use anyhow::{Context as _, Result};
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use tickline_core::{Time, failure};
use tickline_service::{Context, RepeatedTask};
use tickline_store::Line;
use tickline_store::alerts::LockedRoute;

use crate::Route;
use crate::conditions::{Patience, compare};
use crate::news::{Event, Example, Group, Status};
use crate::outbox::Refusal;
use crate::recipients::{Outboxes, Parcel};

const ROUND: Duration = Duration::from_secs(1);
const BUSY_PAUSE: Duration = Duration::from_millis(50);
const TIDY_EVERY: Duration = Duration::from_secs(60);
const READ_EVERY: TimeDelta = TimeDelta::seconds(2);
const LOOK_EVERY: TimeDelta = TimeDelta::seconds(5);
/// A failure's time is taken before its transaction commits, so reads overlap: a little each time, and now and then
/// by more than a transaction lasts.
const OVERLAP: TimeDelta = TimeDelta::seconds(2);
const REREAD_EVERY: TimeDelta = TimeDelta::seconds(15);
const REREAD_OVERLAP: TimeDelta = TimeDelta::minutes(2);
/// A condition must be seen twice, to begin and to end.
const CONFIRM: TimeDelta = TimeDelta::seconds(4);
const ERROR_CHARS: usize = 300;

/// What a route keeps in its row.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    /// What failed before the route existed is no news.
    born_at: Time,
    read_at: Time,
    reread_at: Time,
    looked_at: Time,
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
        let more =
            now - state.read_at >= READ_EVERY && self.read_failures(&mut locked, &mut state, &lines, now).await?;
        if now - state.looked_at >= LOOK_EVERY {
            self.look(&mut locked, &mut state.outboxes, &lines, now).await?;
            state.looked_at = now;
        }
        let parcel = state.outboxes.claim(context.store.now());
        state.commit(locked).await?;

        if let Some(parcel) = parcel {
            let (route, message) = (self.route.name.as_str(), &parcel.message);
            let outcome = self.route.channel.send(message, &parcel.audience).await;
            match &outcome {
                Ok(()) => tracing::info!(route, id = message.id, "alert sent"),
                Err(refusal) => tracing::warn!(route, id = message.id, error = refusal.why, "alert not delivered"),
            }
            self.unrecorded = Some((parcel, outcome));
            self.record(context).await?;
        }
        Ok(if more { BUSY_PAUSE } else { ROUND })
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

    /// Returns whether more are waiting.
    async fn read_failures(
        &self,
        locked: &mut LockedRoute,
        state: &mut State,
        lines: &[Line],
        now: Time,
    ) -> Result<bool> {
        let rereads = now - state.reread_at >= REREAD_EVERY;
        let from = if rereads { state.reread_at - REREAD_OVERLAP } else { state.read_at - OVERLAP };
        let failures = match self.route.wants(Event::RunFailed) {
            true => locked.take_failures(&names(lines, |_| true), from, state.born_at, now).await?,
            false => Vec::new().into(),
        };
        let more = !failures.cut_lines.is_empty();
        for run in failures.rows {
            let error = run.error.map(|error| failure::gist(&error).chars().take(ERROR_CHARS).collect());
            let detail = run.reason.into_iter().chain(error).collect::<Vec<_>>().join(": ");
            let example = Example { subject: run.run_key, detail };
            state
                .outboxes
                .add(Group::of_one(Event::RunFailed, Status::Firing, &run.line, example, run.finished_at), now);
        }
        if !more {
            state.read_at = now;
            state.reread_at = if rereads { now } else { state.reread_at };
        }
        Ok(more)
    }

    async fn look(&self, locked: &mut LockedRoute, outboxes: &mut Outboxes, lines: &[Line], now: Time) -> Result<()> {
        let route = &self.route;
        let events = [Event::NoWorker, Event::RunOverdue, Event::JobInvalid, Event::ClockDrift];
        for event in events.into_iter().filter(|event| route.wants(*event)) {
            let found = match event {
                Event::NoWorker => {
                    locked.lines_without_workers(&names(lines, |l| !l.paused && l.track_results)).await?.into()
                }
                Event::RunOverdue => {
                    locked.overdue_lines(&names(lines, |l| !l.paused), now - route.after).await?.into()
                }
                Event::JobInvalid => locked.invalid_jobs(&names(lines, |_| true)).await?,
                _ => locked.drifting_clocks(&names(lines, |_| true), route.covers_all(), now).await?.into(),
            };
            let patience =
                Patience { raise: if event == Event::NoWorker { route.after } else { CONFIRM }, clear: CONFIRM };
            let changes = compare(locked.conditions(event.name()).await?, found, patience, now);
            locked.save_conditions(event.name(), &changes.changed, &changes.over).await?;
            for (status, finding) in changes.news {
                // A line that was taken off the route has not recovered for that.
                if route.covers(&finding.line) {
                    let example = Example { subject: finding.subject, detail: finding.detail };
                    outboxes.add(Group::of_one(event, status, &finding.line, example, now), now);
                }
            }
        }
        Ok(())
    }
}

fn names(lines: &[Line], keep: impl Fn(&Line) -> bool) -> Vec<&str> {
    lines.iter().filter(|line| keep(line)).map(|line| line.name.as_str()).collect()
}

/// Removes the notes that no route needs any more.
pub(crate) struct Tidy;

impl RepeatedTask for Tidy {
    const WHAT: &'static str = "removing alerts' old notes";

    async fn run(&mut self, context: &Context) -> Result<Duration> {
        Ok(if context.store.purge_alert_notes(context.store.now()).await? { BUSY_PAUSE } else { TIDY_EVERY })
    }
}
