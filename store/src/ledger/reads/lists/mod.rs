//! Lists of runs.

mod by_change;
pub(crate) mod causes;
mod selected;

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::time::Instant;

use chrono::TimeDelta;
use sqlx::mysql::MySqlRow;
use tickline_core::definition::JobId;
use tickline_core::selection::Selection;
use tickline_core::vocabulary::{State, Word};
use tickline_core::{Time, check};

use super::occurrences::Counted;
use super::order::Order;
use super::runs::RunSummary;
use crate::db::{Builder, Clauses, Named, Raw, Session, Sql, list, sql};
use crate::queries::jobs::search::{PAGE_PATIENCE, all_of, column_test, name_condition};
use crate::queries::{Lines, Slice};
use crate::{BATCH_ROWS, Result, Store};

/// A run that has only just been written may bear a time a little ahead of this process's estimate.
const CLOCK_SLACK: TimeDelta = TimeDelta::milliseconds(250);
/// Of the runs that have failed.
const IS_DEAD_LETTER: Raw = Raw("kind = 'job' AND NOT discarded");

/// Which runs to list.
#[derive(Clone, Default)]
pub struct RunFilter {
    /// The handler and the tenant are those that the run had. The tag and the owner are its job's, now.
    pub selection: Selection,
    /// As users see it. Runs whose time has not come are listed only under their state.
    pub state: Option<State>,
    /// Leaves out the children of fan-outs, and what has been discarded.
    pub dead_letters: bool,
    /// The first and the last fire time.
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub worker: Option<String>,
    pub order: Order,
}

impl RunFilter {
    /// All but the lines, the state and the times, in a query on runs called `r`.
    fn test(&self) -> Sql {
        let Selection { tag, owner, handler, tenant, .. } = &self.selection;
        let of_job = Selection { tag: tag.clone(), owner: owner.clone(), ..Selection::default() };
        all_of([
            self.dead_letters.then(|| sql!("{}", IS_DEAD_LETTER)),
            // A subtask's handler is its map step's choice, which no version of the job tells.
            handler.as_ref().map(|handler| sql!("handler = {} AND kind NOT IN ('subtask', 'reduce')", handler)),
            tenant.as_ref().map(|tenant| sql!("tenant = {}", tenant)),
            self.worker.as_ref().map(|worker| sql!("worker = {}", worker)),
            Some(name_condition(&Selection { lines: None, ..self.selection.clone() }).whole()),
            is_of_job(&of_job),
        ])
    }
}

/// In a query on runs called `r`: its job exists, and has the columns that `selection` asks for, if it asks for any.
fn is_of_job(selection: &Selection) -> Option<Sql> {
    let job = Raw("FROM tickline_jobs j FORCE INDEX (PRIMARY) WHERE j.line = r.line AND j.name = r.name");
    column_test(selection).map(|test| sql!("(SELECT {} {})", test, job))
}

fn fires_between(from: Option<Time>, to: Option<Time>) -> Sql {
    let storable = |at: Time| at.clamp(Time::UNIX_EPOCH + TimeDelta::seconds(1), check::last_timestamp());
    all_of([from.map(|at| sql!("fire_at >= {}", storable(at))), to.map(|at| sql!("fire_at <= {}", storable(at)))])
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
    /// One job's runs without their children, by fire time.
    pub async fn runs_of(
        &self,
        job: &JobId,
        filter: &RunFilter,
        before: Option<RunPosition>,
        limit: usize,
    ) -> Result<Slice<RunSummary, RunPosition>> {
        let (began, mut session) = (Instant::now(), self.session().await?);
        let until = filter.state.is_none_or(State::is_final).then(|| job.key(self.now() + CLOCK_SLACK));
        // `$` sorts after the `#` of a manual run at that very time.
        let newest = until.into_iter().chain(filter.to.map(|to| job.key(to) + "$")).min();
        // Less its `Z`, a key sorts just before that run's own.
        let oldest = filter.from.map(|from| job.key(from).trim_end_matches('Z').to_owned());
        let order = filter.order;
        let (start, end) = if order == Order::Newest { (newest, oldest) } else { (oldest, newest) };
        let mut before = before.map(|(_, key)| key).into_iter().chain(start).max_by(|a, b| order.compare(a, b));
        let is_in_range = |key: &String| end.as_ref().is_none_or(|end| order.compare(key, end).is_lt());
        let (counted, test) = (filter.state.map_or(Counted::All, Counted::InState), filter.test());
        let (mut keys, mut wanted, mut is_rare) = (Vec::new(), limit, false);
        loop {
            let mut next = match filter.state.filter(|_| is_rare) {
                Some(state) => session.keys_in_state(job, state, order, before, wanted).await?,
                None => session.keys_from(job, counted, order, before, wanted).await?,
            };
            is_rare |= next.items.len() < wanted;
            next.items.retain(is_in_range);
            before = next.next.filter(is_in_range);
            let select = |keys| {
                let from = Raw("FROM tickline_runs r FORCE INDEX (PRIMARY)");
                sql!("SELECT run_key {} WHERE run_key IN {} AND {}", from, keys, test)
            };
            let meeting: HashSet<String> = session.map_in(&next.items, select, |row| row.named("run_key")).await?;
            keys.extend(next.items.into_iter().filter(|key| meeting.contains(key)));
            if before.is_none() || keys.len() >= limit || began.elapsed() >= PAGE_PATIENCE {
                break;
            }
            wanted = BATCH_ROWS;
        }
        let page = Slice::of(keys, limit, String::clone);
        Ok(Slice {
            items: session.summaries(&Vec::from_iter(page.items.iter().map(String::as_str))).await?,
            next: page.next.or(before).map(|key| (None, key)),
        })
    }

    /// The runs of many jobs, by their last change.
    pub async fn list_runs(
        &self,
        filter: &RunFilter,
        before: Option<RunPosition>,
        limit: usize,
    ) -> Result<Slice<RunSummary, RunPosition>> {
        let is_listed = |state: &State| match filter.state {
            Some(wanted) => state.shown() == wanted,
            None => !matches!(state, State::Waiting | State::Sent),
        };
        let states = State::ALL.iter().copied().filter(is_listed).collect::<Vec<_>>();
        let mut session = self.session().await?;
        let listing = by_change::Listing { filter, states, until: self.now() + CLOCK_SLACK, before, limit };
        let page = listing.read(&mut session).await?;
        let keys: Vec<&str> = page.items.iter().map(|(_, key)| key.as_str()).collect();
        Ok(Slice { items: session.summaries(&keys).await?, next: page.next })
    }
}

impl Session {
    /// As [`Self::keys_from`], for a state that few of the job's runs have. It reads that state's index for the line.
    async fn keys_in_state(
        &mut self,
        job: &JobId,
        shown: State,
        order: Order,
        reached: Option<String>,
        limit: usize,
    ) -> Result<Slice<String, String>> {
        let states: Vec<State> = State::ALL.iter().copied().filter(|state| state.shown() == shown).collect();
        let select = sql!(
            "SELECT run_key FROM tickline_runs FORCE INDEX (by_state) WHERE state IN {} AND line = {} \
             AND run_key > {} AND run_key < {} AND {} AND kind = 'job' AND name = {} ORDER BY run_key {} LIMIT {}",
            list(&states),
            job.line,
            format!("{job}@"),
            format!("{job}A"),
            all_of([reached.map(|key| sql!("run_key {} {}", order.behind(), key))]),
            job.name,
            order.direction(),
            limit + 1
        );
        Ok(Slice::of(self.map(select, |row| row.named("run_key")).await?, limit, String::clone))
    }

    /// Each state and line that has runs, at the cost of one index dive for each.
    pub(crate) async fn groups(&mut self, states: &[State], lines: Lines<'_>) -> Result<Vec<Group>> {
        let mut select = Builder::new("SELECT state, line FROM tickline_runs FORCE INDEX (by_state)");
        select.bind_list(" WHERE state IN ", states.iter().map(|state| state.as_str())).among("line", lines);
        self.map(select.push(" GROUP BY state, line").build(), Group::read).await
    }

    /// The keys of these jobs' runs that were skipped or cancelled ahead of their time, and that no planning brings back.
    pub(crate) async fn ended_ahead(
        &mut self,
        line: &str,
        names: &[&str],
        times: RangeInclusive<Time>,
    ) -> Result<HashSet<String>> {
        let select = sql!(
            "SELECT run_key FROM tickline_runs FORCE INDEX (by_job) WHERE line = {} AND name IN {} AND is_open = 0 \
             AND {} AND {}",
            line,
            list(names),
            fires_between(Some(*times.start()), Some(*times.end())),
            Sql(Counted::Standing.condition())
        );
        Ok(self.values(select).await?.into_iter().collect())
    }
}
