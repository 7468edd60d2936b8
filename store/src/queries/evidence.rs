//! Everything that `why` weighs.

use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::limit::ALL_TENANTS;
use tickline_core::run::Run;
use tickline_core::timetable::{TICK, Timetable};
use tickline_core::vocabulary::{Reason, Source, State};
use tickline_core::workflow::Occurrence;

use super::Lines;
use super::lines::SCANNER_PATIENCE;
use super::pairing::{Known, Part};
use super::workflows::covers;
use crate::admin::{Ahead, Limit, LineHealth, StoredJob};
use crate::db::Session;
use crate::ledger::reads::occurrences::Counted;
use crate::{Result, Store};

/// What is known of a job at one moment.
#[derive(Debug)]
pub struct Evidence {
    pub job: Option<StoredJob>,
    /// `None` if the job is gone, or its schedule cannot be read.
    pub timetable: Option<Timetable>,
    pub line: LineHealth,
    /// A scanner keeps up with some line.
    pub any_planning: bool,
    /// Its latest run whose fire time is not after the time asked about. What was planned ahead and withdrawn is none.
    pub last: Option<Run>,
    /// Its next occurrence has been skipped on request.
    pub is_next_skipped: bool,
    /// Set if `last` has ended unstarted, and a retry could not start it either.
    pub holdup: Option<Holdup>,
    /// Its oldest run that is due and has not ended.
    pub open: Option<Run>,
    /// Set if `open` waits for a limit or a worker.
    pub wait: Option<Wait>,
    /// The handlers of the line's live workers.
    pub handlers: Vec<String>,
    pub limits: Vec<Limit>,
    /// How far the tracker has read the line's reports.
    pub seen_until: Time,
    /// When its first version that is still kept was stored.
    pub known_since: Option<Time>,
}

/// Where a run stands in its queue, and what holds it at this moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wait {
    pub ahead: Ahead,
    pub is_held_by_shared_limit: bool,
    pub is_held_by_tenant_limit: bool,
}

/// The job furthest up a run's workflow that has not succeeded for it, as far as the caller may look.
#[derive(Debug)]
pub struct Holdup {
    pub job: JobId,
    /// `None` if the job has never run.
    pub occurrence: Option<Occurrence>,
    /// False for a parent in a line that the caller may not read. Its run and its row are then left out.
    pub is_readable: bool,
    pub run: Option<Run>,
    pub row: Option<StoredJob>,
}

impl Store {
    /// Of the present, or with `at` of the runs that fired no later than that. `lines` are those of the caller.
    pub async fn evidence(&self, id: &JobId, at: Option<Time>, lines: Lines<'_>, now: Time) -> Result<Evidence> {
        let mut session = self.session().await?;
        let job = session.whole_job(id).await?;
        let (mut timetable, mut limits) = (None, Vec::new());
        if let Some(job) = &job {
            timetable = Timetable::of(&job.definition, session.calendar_of(&job.definition).await?).ok();
            limits = session.limits_on(&id.line, &job.definition.handler).await?;
        }
        let counted = if at.is_some() { Counted::InSchedule } else { Counted::Owed };
        let last = session.latest_run(id, counted, at.unwrap_or(now)).await?;
        let holdup = match last.as_ref().filter(|run| run.state.is_final() && !run.state.is_success()) {
            Some(run) => session.holdup(run, lines, now).await?,
            None => None,
        };
        let next = timetable.as_ref().and_then(|times| times.first_from(now + TICK).ok().flatten());
        let next = session.run_with(next.map(|at| id.key(at))).await?;
        let is_next_skipped = next.is_some_and(|run| run.reason == Some(Reason::SkipRequested));
        let open = session.oldest_open_run(id, at.unwrap_or(now)).await?;
        let wait = match open.as_ref().filter(|run| run.is_in_queue()) {
            Some(run) => Some(session.wait_of(run, now).await?),
            None => None,
        };
        let handlers = session.live_handlers(&id.line).await?;
        let planning = sqlx::query("SELECT 1 FROM tickline_line_status WHERE planned_until > ? LIMIT 1");
        let any_planning = session.value::<bool>(planning.bind(now - SCANNER_PATIENCE)).await?.is_some();
        let first = sqlx::query(
            "SELECT created_at FROM tickline_versions WHERE line = ? AND name = ? ORDER BY version LIMIT 1",
        );
        let known_since = session.value(first.bind(&id.line).bind(&id.name)).await?;
        let (line, seen_until) = (session.health(&id.line, now).await?, session.progress(&id.line).await?.seen_until);
        Ok(Evidence {
            job,
            timetable,
            line,
            any_planning,
            last,
            is_next_skipped,
            holdup,
            open,
            wait,
            handlers,
            limits,
            seen_until,
            known_since,
        })
    }
}

impl Session {
    async fn wait_of(&mut self, run: &Run, now: Time) -> Result<Wait> {
        let mut allowance = self.allowance(&run.job.line, now).await?;
        self.learn_tenants(&run.job.line, &mut allowance, vec![run.tenant_id()]).await?;
        let is_held_by_shared_limit = !allowance.has_room(&run.handler, ALL_TENANTS);
        let is_held_by_tenant_limit = !is_held_by_shared_limit && !allowance.has_room(&run.handler, run.tenant_id());
        Ok(Wait { ahead: self.ahead_of(run).await?, is_held_by_shared_limit, is_held_by_tenant_limit })
    }

    async fn holdup(&mut self, run: &Run, lines: Lines<'_>, now: Time) -> Result<Option<Holdup>> {
        let graph = self.graph([run.job.clone()], now).await?;
        let (mut holdup, mut next) = (None, Some(Part::of(run.clone())));
        // The count ends a cycle.
        for _ in 0..graph.nodes.len() {
            let is_past_parents = |run: &Run| {
                run.started_at.is_some() || run.source == Source::Manual || run.reason == Some(Reason::SkipRequested)
            };
            let Some(child) = next.take().filter(|child| !child.run_is(is_past_parents)) else { break };
            let Some(node) = graph.nodes.get(&child.occurrence.job) else { break };
            let mut unmet = Vec::new();
            for parent in &node.parents {
                let part = self.awaited_by(&graph, &mut Known::default(), &child, parent).await?;
                let state = part.as_ref().and_then(|part| Some(part.run.as_ref()?.state));
                if !state.is_some_and(State::is_success) {
                    unmet.push((state.is_some_and(|state| !state.is_final()), parent.clone(), part));
                }
            }
            // One that is still under way needs nobody's help.
            let Some((_, job, part)) = unmet.into_iter().min_by_key(|(is_open, ..)| *is_open) else { break };
            let (occurrence, is_readable) = (part.as_ref().map(|part| part.occurrence.clone()), covers(lines, &job));
            next = part.filter(|_| is_readable);
            let run = next.as_ref().and_then(|part| part.run.clone());
            holdup = Some(Holdup { job, occurrence, is_readable, run, row: None });
        }
        if let Some(holdup) = holdup.as_mut().filter(|holdup| holdup.is_readable) {
            holdup.row = self.whole_job(&holdup.job).await?;
        }
        Ok(holdup)
    }
}
