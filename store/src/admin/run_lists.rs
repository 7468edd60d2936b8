//! Lists of runs. They live on the indexes that the services need anyway, since another would slow every run.

use chrono::TimeDelta;
use tickline_core::Time;
use tickline_core::definition::JobId;
use tickline_core::vocabulary::{State, Word};

use super::{Lines, RunSummary, SCAN_ROWS, Slice, among, when};
use crate::ledger::reads::occurrences::Counted;
use crate::session::Session;
use crate::sql::{Sql, joined, list, sql};
use crate::table::runs::borrowed;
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
        Ok(Slice { items: session.summaries(&borrowed(&keys.items)).await?, next: keys.next.map(|key| (None, key)) })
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
                let selects =
                    groups.iter().map(|(state, line)| latest_in(*state, line, until, before.as_ref(), wanted));
                positions.append(&mut session.rows(joined(selects, " UNION ALL ")).await?);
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
    pub(super) async fn groups(&mut self, states: &[State], lines: Lines<'_>) -> Result<Vec<(State, String)>> {
        self.rows(sql!(
            "SELECT state, line FROM tickline_runs FORCE INDEX (by_state) WHERE state IN {} AND {} GROUP BY state, line",
            list(states),
            among(lines)
        ))
        .await
    }
}

fn shown(state: State) -> State {
    match state {
        State::Queued => State::Released,
        State::Joining => State::Running,
        state => state,
    }
}

fn latest_in(state: State, line: &str, until: Time, before: Option<&RunPosition>, limit: usize) -> Sql {
    let earlier = when(before, |(at, key)| match at {
        Some(at) => sql!("(due_at IS NULL OR due_at < {} OR (due_at = {} AND run_key < {}))", at, at, key),
        None => sql!("due_at IS NULL AND run_key < {}", key),
    });
    sql!(
        "(SELECT due_at, run_key FROM tickline_runs FORCE INDEX (by_state) WHERE state = {} AND line = {} AND {} AND {} \
         ORDER BY due_at DESC, run_key DESC LIMIT {})",
        state,
        line,
        when(state.is_final().then_some(until), |until| sql!("due_at <= {}", until)),
        earlier,
        limit
    )
}
