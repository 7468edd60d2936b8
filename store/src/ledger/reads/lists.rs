//! Lists of runs.

use chrono::TimeDelta;
use sqlx::mysql::MySqlRow;
use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::vocabulary::{State, Word};

use super::occurrences::Counted;
use super::runs::RunSummary;
use crate::db::{Builder, Clauses, Named, Session, by_name};
use crate::queries::{Lines, SCAN_ROWS, Slice};
use crate::{BATCH_ROWS, Result, Store};

/// A run that has only just been written may bear a time a little ahead of this process's estimate.
const CLOCK_SLACK: TimeDelta = TimeDelta::milliseconds(250);
const ROUNDS: usize = SCAN_ROWS / BATCH_ROWS;

/// Which runs to list.
#[derive(Default)]
pub struct RunFilter<'a> {
    pub lines: Lines<'a>,
    /// As users see it. Runs whose time has not come are listed only under their state.
    pub state: Option<State>,
    /// Leaves out the children of fan-outs.
    pub whole_jobs: bool,
}

/// A place in a list of runs: a `due_at` and a key.
pub type RunPosition = (Option<Time>, String);

/// A line's runs in one state, which are one stretch of an index.
pub(crate) struct Group {
    pub(crate) line: String,
    pub(crate) state: State,
}

impl Group {
    pub(crate) fn read(row: &MySqlRow) -> Result<Self> {
        Ok(Self { line: row.named("line")?, state: row.word("state")? })
    }
}

impl Store {
    /// One job's runs without their children, the latest fire time first.
    pub async fn runs_of(
        &self,
        job: &JobId,
        state: Option<State>,
        before: Option<RunPosition>,
        limit: usize,
    ) -> Result<Slice<RunSummary, RunPosition>> {
        let until = state.is_none_or(State::is_final).then(|| self.now() + CLOCK_SLACK);
        let before = before.map(|(_, key)| key).or(until.map(|until| job.key(until)));
        let mut session = self.session().await?;
        let keys = session.keys_before(job, state.map_or(Counted::All, Counted::InState), before, limit).await?;
        Ok(Slice {
            items: session.summaries(&Vec::from_iter(keys.items.iter().map(String::as_str))).await?,
            next: keys.next.map(|key| (None, key)),
        })
    }

    /// The runs of whole lines, the one that changed last first.
    pub async fn list_runs(
        &self,
        filter: &RunFilter<'_>,
        mut before: Option<RunPosition>,
        limit: usize,
    ) -> Result<Slice<RunSummary, RunPosition>> {
        let is_listed = |state: &State| match filter.state {
            Some(wanted) => shown(*state) == wanted,
            None => !matches!(state, State::Waiting | State::Sent),
        };
        let mut session = self.session().await?;
        let states = State::ALL.iter().copied().filter(is_listed).collect::<Vec<_>>();
        let groups = session.groups(&states, filter.lines).await?;
        let until = self.now() + CLOCK_SLACK;
        let mut found: Vec<(RunPosition, RunSummary)> = Vec::new();
        for round in 0..ROUNDS {
            let wanted = if round == 0 { limit + 1 } else { BATCH_ROWS };
            let mut positions: Vec<RunPosition> = Vec::new();
            for groups in groups.chunks(100) {
                let mut select = Builder::default();
                select.union(groups, |select, group| latest_in(select, group, until, before.as_ref(), wanted));
                positions.append(&mut session.map(select.build(), by_name!(due_at, run_key)).await?);
                positions.sort_unstable_by(|a, b| b.cmp(a));
                positions.dedup();
                positions.truncate(wanted);
            }
            let runs = session.summaries(&positions.iter().map(|(_, key)| key.as_str()).collect::<Vec<_>>()).await?;
            for run in runs.into_iter().filter(|run| !filter.whole_jobs || run.parent_key.is_none()) {
                found.extend(positions.iter().find(|(_, key)| *key == run.key).map(|at| (at.clone(), run)));
            }
            before = positions.last().filter(|_| positions.len() == wanted).cloned();
            if before.is_none() || found.len() > limit {
                break;
            }
        }
        let slice = Slice::of(found, limit, |(position, _)| position.clone());
        Ok(Slice { items: slice.items.into_iter().map(|(_, run)| run).collect(), next: slice.next.or(before) })
    }
}

impl Session {
    /// Each state and line that has runs, at the cost of one index dive for each.
    pub(crate) async fn groups(&mut self, states: &[State], lines: Lines<'_>) -> Result<Vec<Group>> {
        let mut select = Builder::new("SELECT state, line FROM tickline_runs FORCE INDEX (by_state)");
        select.bind_list(" WHERE state IN ", states.iter().map(|state| state.as_str())).among("line", lines);
        self.map(select.push(" GROUP BY state, line").build(), Group::read).await
    }
}

fn shown(state: State) -> State {
    match state {
        State::Queued => State::Released,
        State::Joining => State::Running,
        state => state,
    }
}

fn latest_in(select: &mut Builder, group: &Group, until: Time, before: Option<&RunPosition>, limit: usize) {
    select
        .bind("SELECT due_at, run_key FROM tickline_runs FORCE INDEX (by_state) WHERE state = ", group.state.as_str())
        .bind(" AND line = ", &group.line)
        .bind_some(" AND due_at <= ", group.state.is_final().then_some(until));
    if let Some((Some(at), key)) = before {
        select
            .bind(" AND (due_at IS NULL OR due_at < ", at)
            .bind(" OR due_at = ", at)
            .bind(" AND run_key < ", key)
            .push(")");
    } else {
        select.bind_some(" AND due_at IS NULL AND run_key < ", before.map(|(_, key)| key));
    }
    select.bind(" ORDER BY due_at DESC, run_key DESC LIMIT ", limit as u64);
}
