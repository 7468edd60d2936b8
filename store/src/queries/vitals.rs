//! What the gauges show of each line. It takes a few statements, and a few for each line on which runs wait. Their
//! cost is bounded, however many jobs and runs there are.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use tickline_core::Time;
use tickline_core::fleet::Need;
use tickline_core::vocabulary::State;

use crate::db::Session;
use crate::ledger::reads::backlog::{Backlog, Lack, UNSTARTED};
use crate::ledger::reads::lists::Group;
use crate::{Line, Result, Store};

/// How many of a line's runs in each state are looked at.
const SAMPLE: u32 = 50;
/// Enough to scale workers by, and few enough to count every few seconds.
const MOST_COUNTED: u32 = 10_000;
const WORKERS: &str = "SELECT line, CAST(SUM(state = 'online') AS UNSIGNED) AS online, \
    CAST(SUM(state = 'draining') AS UNSIGNED) AS draining, MIN(clock_offset_ms) AS behind, MAX(clock_offset_ms) AS ahead \
    FROM tickline_heartbeats FORCE INDEX (by_state) WHERE state IN ('online', 'draining') GROUP BY line";

#[derive(sqlx::FromRow)]
struct Workers {
    line: String,
    online: u32,
    draining: u32,
    behind: Option<i64>,
    ahead: Option<i64>,
}

/// One line's state. Each wait is that of the oldest thing which is past its time, and zero if there is none.
#[derive(Clone, Debug, Default)]
pub struct Vitals {
    pub waiting_for_scanner: TimeDelta,
    pub waiting_for_dispatcher: TimeDelta,
    pub waiting_for_workers: TimeDelta,
    /// The runs that more workers would start now, counted up to 10,000.
    pub waiting_runs: u32,
    /// False where plain consumers do the work, which send no heartbeats.
    pub is_tracked: bool,
    pub workers_online: u32,
    pub workers_draining: u32,
    /// The largest among its workers, in either direction.
    pub worker_clock_offset: TimeDelta,
}

impl Store {
    /// The vitals of every line, by name.
    pub async fn vitals(&self, now: Time) -> Result<BTreeMap<String, Vitals>> {
        let lines = self.lines().await?;
        let blank = |is_tracked| Vitals { is_tracked, ..Vitals::default() };
        let mut all: BTreeMap<_, _> = lines.iter().map(|line| (line.name.clone(), blank(line.track_results))).collect();
        let lengthen = |wait: &mut TimeDelta, due: Option<Time>| *wait = (now - due.unwrap_or(now)).max(*wait);
        for (line, due) in self.lines_to_plan().await? {
            // With no scanner, a new line has no row yet.
            lengthen(&mut all.entry(line).or_insert(blank(true)).waiting_for_scanner, due);
        }

        let groups: Vec<_> =
            self.lines_with(&UNSTARTED).await?.into_iter().map(|(line, state, _)| Group { line, state }).collect();
        let mut session = self.session().await?;
        for Backlog { line, lack, since, .. } in session.backlogs(&groups, SAMPLE, now).await? {
            let Some(vitals) = all.get_mut(&line) else { continue };
            match lack {
                Lack::Admission | Lack::Handler if lines.iter().any(|own| own.paused && own.name == line) => {}
                Lack::Release | Lack::Admission => lengthen(&mut vitals.waiting_for_dispatcher, Some(since)),
                Lack::Worker | Lack::Handler => lengthen(&mut vitals.waiting_for_workers, Some(since)),
            }
        }

        let is_waited_on = |line: &&Line| {
            let may_wait = |state| matches!(state, State::Waiting | State::Released | State::Queued);
            line.track_results && !line.paused && groups.iter().any(|of| of.line == line.name && may_wait(of.state))
        };
        for line in lines.iter().filter(is_waited_on) {
            let waiting_runs = session.waiting_runs(line, now).await?;
            all.entry(line.name.clone()).and_modify(|vitals| vitals.waiting_runs = waiting_runs);
        }

        for Workers { line, online, draining, behind, ahead } in session.all(WORKERS).await? {
            let Some(vitals) = all.get_mut(&line) else { continue };
            let offset = behind.into_iter().chain(ahead).map(i64::saturating_abs).max().unwrap_or(0);
            (vitals.workers_online, vitals.workers_draining) = (online, draining);
            vitals.worker_clock_offset = TimeDelta::milliseconds(offset);
        }
        Ok(all)
    }
}

impl Session {
    /// In Kafka and at workers, and in the queues whose workers are all full. What only a limit holds is left out.
    async fn waiting_runs(&mut self, line: &Line, now: Time) -> Result<u32> {
        let mut runs = self.count_unstarted(&line.name, now - TimeDelta::seconds(1), MOST_COUNTED).await?;
        let queues = self.queue_lengths(&line.name, MOST_COUNTED).await?;
        if !queues.is_empty() {
            let fleet = self.fleet(line, now).await?;
            let is_short = |name: &str| Need::parse(name).is_some_and(|need| fleet.is_short_of(need));
            runs += queues.iter().filter(|(name, _)| is_short(name)).map(|(_, runs)| runs).sum::<u32>();
        }
        Ok(runs.min(MOST_COUNTED))
    }
}
